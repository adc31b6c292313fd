"""The form that defines a scenario: changes of covariates, a file, a period and a name."""

from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from castclaw_gui.domain.commands import Scenario, WhatIf
from castclaw_gui.domain.scope import Scope
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.statements import get_horizon
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues
from castclaw_gui.ui.file_dialog import prompt_for_path
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.view_model import find_view_model
from castclaw_gui.ui.widgets import create_button, create_label

MAX_CHANGE_COUNT = 6


class ScenarioForm(FormDialog):
    """Sends a scenario whose changes apply in `scope` or, without one, in a chosen period."""

    def __init__(self, parent: QWidget, scope: Scope | None) -> None:
        description = parent.tr(
            "The result stands beside the forecast. With a name, it is kept up to date."
        )
        super().__init__(parent, parent.tr("What if"), description, parent.tr("Show"), self._submit)
        self._view_model, self._scope = find_view_model(parent), scope
        self._suffixes: list[str] = []
        self._path: Path | None = None
        self.add_text_field("name", self.tr("Name"), "", self.tr("optional, such as Cold snap"))
        if scope is None:
            start, end, _ = get_horizon(self._view_model.state)
            self.add_datetime_field("start", self.tr("From"), None, start)
            self.add_datetime_field("end", self.tr("Until"), None, end)
        self._file_label = create_label(role="muted", is_wrapped=False)
        self._add_button = create_button(self.tr("Change another"), self._add_change)
        file_button = create_button(self.tr("Take values from a file…"), self._choose_file)
        self._buttons = QWidget()
        create_column(
            self._buttons, create_row(self._add_button, file_button, self._file_label, None)
        )
        self._add_change()

    def _add_change(self) -> None:
        """Add the fields of one change: "column", "how" and "size", numbered from the second."""
        task, index = self._view_model.state.task, len(self._suffixes)
        assert task
        if index:
            self.form_layout.takeRow(self._buttons)
        self._suffixes.append(suffix := f"_{index + 1}" * bool(index))
        columns, default = {name: name for name in task.known}, task.known[index % len(task.known)]
        change_types = {
            "amount": self.tr("changes by"),
            "percent": self.tr("changes by percent"),
            "value": self.tr("is"),
        }
        self.add_choice_field(f"column{suffix}", self.tr("Covariate"), columns, default)
        self.add_choice_field(f"how{suffix}", self.tr("It"), change_types)
        self.add_number_field(
            f"size{suffix}", self.tr("Number"), None, self.tr("negative to lower")
        )
        self.form_layout.addRow(self._buttons)
        self._add_button.setEnabled(len(self._suffixes) < MAX_CHANGE_COUNT)
        # The new fields count towards the size only once the event loop has shown them.
        QTimer.singleShot(0, self, self.adjustSize)

    def _choose_file(self) -> None:
        def set_path(path: Path) -> None:
            self._path = path
            self._file_label.setText(path.name)

        prompt_for_path(self, self.tr("The scenario's values"), self.tr("All files (*)"), set_path)

    def _submit(self, values: FormValues) -> None:
        scope = self._scope or Scope(start=values.get("start"), end=values.get("end"))
        if scope.start and scope.end and scope.end <= scope.start:
            raise InvalidInputError(self.tr("The period ends before it starts."))
        changes = tuple(
            WhatIf(column=values[f"column{suffix}"], scope=scope, **{values[f"how{suffix}"]: size})
            for suffix in self._suffixes
            if (size := values[f"size{suffix}"]) is not None
        )
        if not (changes or self._path):
            raise InvalidInputError(self.tr("Give a number, or choose a file."))
        scenario = Scenario(name=values["name"], changes=changes)
        file = Attachment(self._path) if self._path else None
        self._view_model.send_request(
            Request(commands=[scenario], source="widget", scenario_file=file)
        )


def open_scenario_dialog(parent: QWidget, scope: Scope | None = None) -> None:
    """Open the form of a scenario, whose changes apply in `scope` if it is given."""
    ScenarioForm(parent, scope).open()
