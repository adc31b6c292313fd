"""The form of the task."""

from collections.abc import Callable
from typing import get_args

from pydantic import ValidationError
from PySide6.QtWidgets import QWidget

from castclaw_gui.charts.forecast_charts import get_plotted_column
from castclaw_gui.domain.commands import Granularity, Metric, TaskCommand
from castclaw_gui.domain.task import Task
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues

LIST_SEPARATORS = {"models": ",", "calendars": ",", "quantiles": ",", "split": ":"}


class TaskForm(FormDialog):
    """Edits the task. Only changed fields are sent, so the others stay marked as proposed."""

    def __init__(
        self, parent: QWidget, state: State, callback: Callable[[TaskCommand], object]
    ) -> None:
        assert state.dataset
        description = self.tr("Lengths are in steps of {}. The Data tab sets each column's role.")
        description = description.format(state.dataset.grid.format_duration(1))
        super().__init__(
            parent,
            self.tr("Task"),
            description,
            self.tr("Forecast"),
            lambda values: callback(self._build_command(values)),
        )
        task = state.task or Task(target=get_plotted_column(state) or "", horizon=0)
        self.add_choice_field(
            "target", self.tr("Target"), {name: name for name in state.columns}, task.target
        )
        references = {None: self.tr("nothing")} | {name: name for name in state.columns}
        self.add_choice_field("reference", self.tr("Compared with"), references, task.reference)
        self.add_number_field("horizon", self.tr("Horizon"), task.horizon or None, is_integer=True)
        self.add_number_field("gap", self.tr("Gap"), task.gap, is_integer=True)
        issued = f"{task.issued_at:%H:%M}" if task.issued_at else ""
        self.add_text_field(
            "issued_at", self.tr("Issued at"), issued, self.tr("such as 09:00, for the next day")
        )
        periods = {task.granularity: task.granularity or self.tr("as in the file")}
        self.add_choice_field(
            "granularity", self.tr("Granularity"), periods | {g: g for g in get_args(Granularity)}
        )
        aggregates = {"sum": self.tr("sum"), "mean": self.tr("mean")}
        self.add_choice_field(
            "aggregate", self.tr("A coarser period is the"), aggregates, task.aggregate
        )
        self.add_number_field(
            "lookback", self.tr("Lookback"), task.lookback, self.tr("each model's own"), True
        )
        self.add_choice_field(
            "metric", self.tr("Metric"), {m: m.upper() for m in get_args(Metric)}, task.metric
        )
        self.add_text_field(
            "country",
            self.tr("Holidays"),
            task.country or "",
            self.tr("a country's code, such as DE"),
        )
        self.add_text_field(
            "calendars",
            self.tr("Calendars"),
            ", ".join(task.calendars),
            self.tr("from the library"),
        )
        self.add_text_field(
            "models", self.tr("Models"), ", ".join(task.models), self.tr("all that suit the series")
        )
        levels, split = (
            ", ".join(f"{q:g}" for q in task.quantiles),
            ":".join(f"{p:g}" for p in task.split or ()),
        )
        self.add_text_field(
            "quantiles", self.tr("Further quantiles"), levels, self.tr("such as 2.5, 97.5")
        )
        self.add_text_field("split", self.tr("Split"), split, self.tr("such as 7:1:2"))
        placeholder = self.tr("the most recent")
        self.add_number_field(
            "validation_windows",
            self.tr("Validation windows"),
            task.validation_windows,
            placeholder,
            True,
        )
        self.add_number_field("budget", self.tr("Action limit"), task.budget, is_integer=True)
        self.add_boolean_field("floor", self.tr("Never below zero"), task.floor)
        self.add_boolean_field("ceiling", self.tr("Never above 100%"), task.ceiling is not None)
        self.add_boolean_field("cumulative", self.tr("A running total"), task.cumulative)
        keeps_closures = state.settings.closed is not False
        self.add_boolean_field("closed", self.tr("Keep to closing times"), keeps_closures)
        self._initial_values = self.get_values() | ({} if state.task else {"target": None})

    def _build_command(self, values: FormValues) -> TaskCommand:
        changes = {
            name: value for name, value in values.items() if value != self._initial_values[name]
        }
        if changes.get("country") == "":
            changes["country"] = "none"
        unset = tuple(name for name, value in changes.items() if value in (None, ""))
        arguments = {
            name: [part.strip() for part in value.split(LIST_SEPARATORS[name])]
            if name in LIST_SEPARATORS
            else value
            for name, value in changes.items()
            if name not in unset
        }
        try:
            return TaskCommand(**arguments, unset=unset or None)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            title = self.fields[name].accessibleName()
            raise InvalidInputError(
                self.tr("{}: “{}” cannot be read.").format(title, changes[name])
            ) from None
