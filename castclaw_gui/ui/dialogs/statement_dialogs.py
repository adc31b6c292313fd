"""The forms of a constraint, a hypothesis, an override and an abnormal period."""

from collections.abc import Callable
from datetime import datetime, time, timedelta

from PySide6.QtWidgets import QWidget

from castclaw_gui.charts.forecast_charts import get_plotted_column
from castclaw_gui.domain.commands import Abnormal, Constraint, Hypothesis, Override
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues

EditableStatement = Constraint | Hypothesis | Override | Abnormal


class StatementForm(FormDialog):
    """Edits `draft`. Attributes without a field, such as a covariate condition, are kept."""

    def __init__(
        self,
        parent: QWidget,
        state: State,
        draft: EditableStatement,
        callback: Callable[[EditableStatement], object],
    ) -> None:
        title, description = {
            "constraint": (
                self.tr("Constraint"),
                self.tr("Every version of the forecast will obey it."),
            ),
            "hypothesis": (
                self.tr("Hypothesis"),
                self.tr(
                    "It is tested on past periods, and changes the forecast only if it passes."
                ),
            ),
            "override": (
                self.tr("Override"),
                self.tr(
                    "Your own change. It is recorded, and shown apart from the tested forecast."
                ),
            ),
            "abnormal": (
                self.tr("Abnormal period"),
                self.tr("Leaving it out of the history is tested like any other revision."),
            ),
        }[draft.kind]
        super().__init__(
            parent,
            title,
            description,
            self.tr("Apply"),
            lambda values: callback(self._build_statement(values)),
        )
        assert state.dataset
        self._draft, self._grid = draft, state.dataset.grid
        end = state.dataset.get_end_row(get_plotted_column(state) or "")
        horizon_start, horizon_end = self._grid.get_wall_times(
            [end, end + (state.task.horizon if state.task else 1)]
        ).to_pydatetime()
        if isinstance(draft, Abnormal):
            self._add_period_fields(draft.start, draft.end, horizon_start, horizon_end)
            self.add_text_field("reason", self.tr("Reason"), draft.reason)
            return
        if isinstance(draft, Constraint):
            self._add_constraint_fields(draft, state.columns)
        else:
            self._add_change_fields(draft, horizon_start)
        self._add_period_fields(draft.scope.start, draft.scope.end, horizon_start, horizon_end)
        if self._grid.unit == "second":
            self.add_hours_field(draft.scope.hours)
        if self._grid.step_seconds < 3 * 86_400:
            self.add_weekdays_field(draft.scope.weekdays)

    def _add_period_fields(
        self, start: datetime | None, end: datetime | None, *defaults: datetime
    ) -> None:
        self.add_datetime_field("start", self.tr("From"), start, defaults[0])
        self.add_datetime_field("end", self.tr("Until, not including"), end, defaults[1])

    def _add_constraint_fields(self, draft: Constraint, columns: list[str]) -> None:
        self.add_number_field("min", self.tr("At least"), draft.min)
        self.add_number_field("max", self.tr("At most"), draft.max)
        column_choices = {None: self.tr("none")} | {name: name for name in columns}
        self.add_choice_field(
            "min_column", self.tr("At least the column"), column_choices, draft.min_column
        )
        self.add_choice_field(
            "max_column", self.tr("At most the column"), column_choices, draft.max_column
        )
        self.add_number_field("max_step", self.tr("Largest step"), draft.max_step)
        self.add_number_field("total_min", self.tr("Total at least"), draft.total_min)
        self.add_number_field("total_max", self.tr("Total at most"), draft.total_max)
        periods = {
            "horizon": self.tr("the horizon"),
            "day": self.tr("each day"),
            "week": self.tr("each week"),
            "month": self.tr("each month"),
        }
        self.add_choice_field("per", self.tr("Total over"), periods, draft.per)
        self.add_boolean_field("whole", self.tr("Whole numbers"), draft.whole)

    def _add_change_fields(self, draft: Hypothesis | Override, horizon_start: datetime) -> None:
        if isinstance(draft, Hypothesis):
            self.add_text_field("text", self.tr("In your words"), draft.text)
            directions = {
                "higher": self.tr("higher"),
                "lower": self.tr("lower"),
                None: self.tr("different"),
            }
            self.add_choice_field(
                "direction", self.tr("Actuals will be"), directions, draft.direction
            )
        else:
            self.add_number_field("value", self.tr("Set to"), draft.value)
        placeholder = (
            self.tr("optional") if isinstance(draft, Hypothesis) else self.tr("negative to lower")
        )
        self.add_number_field("percent", self.tr("By percent"), draft.percent, placeholder)
        self.add_number_field("amount", self.tr("By amount"), draft.amount, placeholder)
        if isinstance(draft, Override):
            self.add_datetime_field(
                "reference_day",
                self.tr("Like the past day"),
                datetime.combine(draft.reference_day, time()) if draft.reference_day else None,
                horizon_start - timedelta(days=7),
                "ddd yyyy-MM-dd",
            )
            self.add_text_field("reason", self.tr("Reason"), draft.reason)

    def _build_statement(self, values: FormValues) -> EditableStatement:
        draft, start, end = self._draft, values["start"], values["end"]
        if start and end and start >= end:
            raise InvalidInputError(self.tr("The period must end after it starts."))
        if isinstance(draft, Abnormal):
            if not (start and end):
                raise InvalidInputError(self.tr("Give the start and the end of the period."))
            return Abnormal(**values, recurrence=draft.recurrence)
        if values.get("reference_day"):
            values["reference_day"] = values["reference_day"].date()
        scope_fields = {name: values.pop(name) for name in Scope.model_fields if name in values}
        statement = draft.model_copy(
            update=values | {"scope": draft.scope.model_copy(update=scope_fields)}
        )
        sizes = [values[n] for n in ("value", "percent", "amount") if values.get(n) is not None]
        if isinstance(statement, Constraint) and statement == Constraint(
            scope=statement.scope, per=statement.per
        ):
            raise InvalidInputError(self.tr("Give at least one limit."))
        if isinstance(statement, Override) and not (
            len(sizes) + bool(statement.reference_day) == 1 and statement.reason
        ):
            raise InvalidInputError(
                self.tr("Give one of the three numbers or a past day, and a reason.")
            )
        if isinstance(statement, Hypothesis):
            if len(sizes) > 1 or min(sizes, default=1) <= 0:
                raise InvalidInputError(self.tr("Give at most one size, above zero."))
            text = (
                statement.text
                or f"{statement.direction or 'different'} {statement.scope.describe()}".strip()
            )
            return statement.model_copy(update={"text": text})
        return statement
