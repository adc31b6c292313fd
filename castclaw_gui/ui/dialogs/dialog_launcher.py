"""One method for each action of the menus and buttons."""

from functools import partial
from pathlib import Path
from typing import get_args

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QApplication, QWidget

from castclaw_gui.charts.forecast_charts import get_plotted_column
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.operations import NameVersion
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.brief_note import get_note
from castclaw_gui.query.cycle.layouts import list_layouts
from castclaw_gui.report.writers.file_dialect import FileDialect
from castclaw_gui.report.writers.shaped_writer import (
    SHAPE_DESCRIPTIONS,
    Shape,
    format_clipboard_text,
    list_shapes,
)
from castclaw_gui.session import statements
from castclaw_gui.session.dialogue.export_target import get_plan_file_name
from castclaw_gui.session.ingestion import source_registry, trusted_paths
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.dialogs.brief_dialog import BriefForm
from castclaw_gui.ui.dialogs.comparison_dialog import ComparisonDialog
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues
from castclaw_gui.ui.dialogs.statement_dialogs import EditableStatement, StatementForm
from castclaw_gui.ui.dialogs.task_dialog import TaskForm
from castclaw_gui.ui.file_dialog import prompt_for_path
from castclaw_gui.ui.view_model import ProjectViewModel

UNRESTRICTED_SCOPE = Scope()


class DialogLauncher(QObject):
    """Opens the dialog of an action, and sends the resulting request."""

    def __init__(self, view_model: ProjectViewModel, parent: QWidget) -> None:
        super().__init__(parent)
        self._view_model, self._parent, self._last_reason = view_model, parent, ""

    def edit_task(self) -> None:
        """Open the task form."""
        TaskForm(self._parent, self._view_model.state, self._view_model.send_commands).open()

    def add_constraint(self, scope: Scope = UNRESTRICTED_SCOPE) -> None:
        """Open the form of a new constraint on `scope`."""
        self._open_statement_form(cmd.Constraint(scope=scope))

    def add_hypothesis(self, scope: Scope = UNRESTRICTED_SCOPE) -> None:
        """Open the form of a new hypothesis on `scope`."""
        self._open_statement_form(cmd.Hypothesis(text="", scope=scope, direction="higher"))

    def add_override(self, scope: Scope = UNRESTRICTED_SCOPE) -> None:
        """Open the form of a new override on `scope`."""
        self._open_statement_form(cmd.Override(scope=scope))

    def mark_abnormal(self, scope: Scope = UNRESTRICTED_SCOPE) -> None:
        """Open the form that marks `scope`, by default the last observed step, as abnormal."""
        state = self._view_model.state
        assert state.dataset
        last = state.dataset.get_end_row(get_plotted_column(state) or "")
        start, end = state.dataset.grid.get_wall_times([last - 1, last]).to_pydatetime()
        self._open_statement_form(cmd.Abnormal(start=scope.start or start, end=scope.end or end))

    def _open_statement_form(self, draft: EditableStatement) -> None:
        StatementForm(
            self._parent, self._view_model.state, draft, self._view_model.send_commands
        ).open()

    def edit_statement(self, statement: EditableStatement) -> None:
        """Open the form of `statement`, and replace the statement if it is changed."""

        def replace_statement(edited: cmd.Statement) -> None:
            if edited != statement:
                self._view_model.send_commands(cmd.Withdraw(what=statement), edited)

        StatementForm(self._parent, self._view_model.state, statement, replace_statement).open()

    def ask_about_scope(self, scope: Scope) -> None:
        """Ask the agent what drives the values in `scope`."""
        text = self.tr("What explains the values {}?").format(scope.describe())
        self._view_model.send_commands(Query(explain=True, scope=scope), text=text)

    def name_version(self) -> None:
        """Prompt for a name of the selected version, or else of the active one."""
        version_id = next(iter(self._view_model.selected_version_ids), None)
        form = FormDialog(
            self._parent,
            self.tr("Name the version"),
            self.tr("The name shows wherever the version does, and questions can use it."),
            self.tr("Name"),
            lambda values: self._view_model.send_commands(
                NameVersion(name=values["name"] or "", version=version_id)
            ),
        )
        form.add_text_field("name", self.tr("Name"))
        form.open()

    def run_check(self) -> None:
        """Open the form that runs one check or all of them."""
        description = self.tr("The agent says whether the forecast changed.")
        form = FormDialog(
            self._parent,
            self.tr("Run a check"),
            description,
            self.tr("Check"),
            lambda values: self._view_model.send_commands(cmd.CheckCommand(**values)),
        )
        checks = {None: self.tr("everything")} | {name: name for name in get_args(cmd.CheckName)}
        form.add_choice_field("check", self.tr("Check"), checks)
        form.open()

    def resume_run(self) -> None:
        """Resume an unfinished run, or else run the checks again."""
        if self._view_model.state.is_unfinished:
            self._view_model.send_request(Request())
        else:
            self._view_model.send_commands(cmd.CheckCommand())

    def refresh_sources(self) -> None:
        """Read every source file again, after confirmation if any path is untrusted."""
        state = self._view_model.state
        if not trusted_paths.list_untrusted_paths(state):
            self._view_model.refresh_sources()
            return
        paths = source_registry.list_source_paths(state)
        description = self.tr(
            "You have not given the project these files on this machine. It will read them and"
            " keep a copy, so go on only if they are the ones that you mean.\n\n{}"
        ).format("\n".join(map(str, paths)))
        title, accept_text = self.tr("Refresh every source"), self.tr("Read these files")
        FormDialog(
            self._parent,
            title,
            description,
            accept_text,
            lambda _: self._view_model.refresh_sources(paths),
        ).open()

    def override_cells(self, cells: list[cmd.Override], description: str = "") -> FormDialog:
        """Open and return a form that sends `cells` with a reason, and with any locks on them.

        The value or amount of a single cell can be edited.
        """
        titles = {"value": self.tr("Set to"), "amount": self.tr("By amount")}
        names = [n for n in titles if len(cells) == 1 and getattr(cells[0], n) is not None]

        def submit_values(values: FormValues) -> None:
            if not values["reason"]:
                raise InvalidInputError(self.tr("Give a reason; it goes into the record."))
            if any(values[name] is None for name in names):
                raise InvalidInputError(self.tr("Enter a number."))
            self._last_reason = reason = values["reason"]
            update = {name: values[name] for name in (*names, "reason")}
            locks = [Lock(scope=cell.scope, reason=reason) for cell in cells if values.get("lock")]
            overrides = [cell.model_copy(update=update) for cell in cells]
            text = self.tr("Override {:,} cells: {}").format(len(cells), reason)
            self._view_model.send_commands(*overrides, *locks, text=text * (len(cells) > 1))

        default_description = self.tr("{:,} pasted values become your own overrides.")
        description = description or default_description.format(len(cells))
        form = FormDialog(
            self._parent, self.tr("Override"), description, self.tr("Apply"), submit_values
        )
        for name in names:
            form.add_number_field(name, titles[name], getattr(cells[0], name))
        form.add_text_field("reason", self.tr("Reason"), self._last_reason)
        if (task := self._view_model.state.task) and task.by:
            form.add_boolean_field("lock", self.tr("Lock these values"), False)
        form.fields["reason"].setFocus(Qt.FocusReason.TabFocusReason)
        form.open()
        return form

    def can_undo(self) -> bool:
        """Return whether there is an intervention to undo."""
        return statements.find_undoable_event(self._view_model.state) is not None

    def undo_intervention(self) -> None:
        """Undo the last intervention."""
        self._view_model.send_commands(cmd.Undo())

    def show_comparison(self, event_id: int) -> None:
        """Show the project before and after the intervention at `event_id`."""
        ComparisonDialog(
            self._parent, self._view_model.state, event_id, partial(self.export_report, event_id)
        ).show()

    def copy_table(self) -> None:
        """Copy the forecast to the clipboard, with the locale's decimal separator."""
        spelling = FileDialect(decimal=self._parent.locale().decimalPoint())
        QApplication.clipboard().setText(
            format_clipboard_text(self._view_model.state, "long", spelling)
        )

    def export_table(self) -> None:
        """Prompt for a shape, a saved layout or the plan workbook and a path, and export it."""

        def submit_values(values: FormValues) -> None:
            kind, shape, layout = values["shape"]
            if not 0 <= (values["decimals"] or 0) <= 12:
                raise InvalidInputError(f"Decimals must be from 0 to 12, not {values['decimals']}.")
            name_filter, name = self.tr("CSV (*.csv)"), "forecast.csv"
            if kind == "plan":
                name_filter, name = self.tr("Excel workbook (*.xlsx)"), get_plan_file_name(state)
            title = self.tr("Export the forecast")
            self._prompt_for_export(
                title, name_filter, name, shape, None, layout, kind, values["decimals"]
            )

        state = self._view_model.state
        description = self.tr("Choose how the rows and columns are arranged.")
        form = FormDialog(
            self._parent,
            self.tr("Export the forecast"),
            description,
            self.tr("Export…"),
            submit_values,
        )
        shapes = [] if state.task and state.task.windows else list_shapes(state)
        layouts = list_layouts(state)
        choices: dict[tuple[str, Shape | None, str | None], str] = {
            **{("csv", shape, None): SHAPE_DESCRIPTIONS[shape] for shape in shapes},
            ("csv", None, None): self.tr("For programs: ISO 8601 times and commas"),
            **{("csv", None, name): self.tr("Layout: {}").format(name) for name in layouts},
        }
        if shapes:
            choices["plan", None, None] = self.tr("Excel workbook: the plan, with totals")
        default = "csv", None, next(reversed(layouts), "")
        is_plan_default = state.task and state.task.by and not layouts
        form.add_choice_field(
            "shape", self.tr("Shape"), choices, ("plan", None, None) if is_plan_default else default
        )
        form.add_number_field("decimals", self.tr("Decimals"), None, self.tr("automatic"), True)
        form.open()

    def export_brief(self) -> None:
        """Ask for the analyst's note and a path, and export the brief."""

        def prompt_for_brief(note: str) -> None:
            self._view_model.agent_thread.submit_job(
                lambda controller: controller.record_note(note)
            )
            title, name_filter = self.tr("Export the brief"), self.tr("PDF (*.pdf)")
            self._prompt_for_export(title, name_filter, "brief.pdf", None, kind="brief")

        BriefForm(self._parent, get_note(self._view_model.state), prompt_for_brief).open()

    def export_report(self, around: int | None = None) -> None:
        """Prompt for a path, and export the report, or the comparison at the event `around`."""
        name_filters = self.tr("PDF report (*.pdf);;Excel workbook (*.xlsx);;JSON (*.json)")
        name = "before and after.pdf" if around else "report.pdf"
        self._prompt_for_export(self.tr("Export the report"), name_filters, name, None, around)

    def _prompt_for_export(
        self,
        title: str,
        name_filters: str,
        name: str,
        shape: Shape | None,
        around: int | None = None,
        layout: str | None = None,
        kind: str = "",
        decimals: int | None = None,
    ) -> None:
        kind = kind or Path(name).suffix[1:]

        def submit_export(path: Path) -> None:
            self._view_model.agent_thread.submit_job(
                lambda controller: controller.export_file(
                    path, kind, shape, around, layout, decimals
                )
            )

        assert self._view_model.path
        prompt_for_path(
            self._parent.window(),
            title,
            name_filters,
            submit_export,
            name if kind == "plan" else f"{self._view_model.path.stem} {name}",
        )
