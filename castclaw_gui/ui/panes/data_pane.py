"""The dataset as it was read, and the role of each column."""

from PySide6.QtWidgets import QComboBox

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.forecast_charts import get_plotted_column
from castclaw_gui.data.panel_builder import aggregate_panel
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.project.state import State
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.panes.value_editor import ValueEditor, load_corrected_dataset
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_label, with_accessible_name


def _get_column_roles(state: State) -> dict[str, str]:
    """Map each column in use to the task field that names it."""
    settings = state.task or state.settings
    roles = dict.fromkeys(settings.known or (), "known") | dict.fromkeys(
        settings.past or (), "past"
    )
    target = settings.target or (state.data and state.data.target)
    roles |= dict.fromkeys(settings.supplied_columns, "added_priors")
    return roles | {
        settings.reference or "": "reference",
        target or "": "target",
    }


class DataPane(Pane):
    """Shows the dataset, changes the roles of its columns, and corrects its values."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__(view_model)
        self._role_captions = {
            "target": self.tr("the target"),
            "added_priors": self.tr("a supplied forecast"),
            "reference": self.tr("a reference, such as a budget"),
            "known": self.tr("a driver, known ahead"),
            "past": self.tr("a driver, known afterwards"),
            "": self.tr("not used"),
        }
        self._notes, self.table = create_label(role="muted"), TableView(self.tr("The data as read"))
        self.columns = with_accessible_name(QComboBox(minimumContentsLength=22), self.tr("Column"))
        self.columns.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.role = with_accessible_name(QComboBox(), self.tr("Role of the column"))
        for field, caption in self._role_captions.items():
            self.role.addItem(caption, field)
        self.columns.currentIndexChanged.connect(self._show_role)
        self.role.activated.connect(self._assign_role)
        self.table.clicked.connect(
            lambda index: self.columns.setCurrentIndex(max(0, index.column() - 1))
        )
        toolbar = create_row(
            self.columns, create_label(self.tr("is"), is_wrapped=False), self.role, None
        )
        self.editor = ValueEditor(view_model, self.table, self.columns)
        create_column(self, self._notes, toolbar, self.editor, self.table, margin=6)

    def refresh(self) -> None:
        """Show the current dataset and its column roles."""
        state = self.view_model.state
        self._notes.setText(state.data.text if state.data else "")
        self.compute_in_background(
            (state.data, state.task, state.settings),
            lambda: self._build_content(state),
            self._show_content,
        )

    def _build_content(self, state: State) -> TableContent:
        if state.data is None:
            return TableContent()
        dataset, roles = load_corrected_dataset(state), _get_column_roles(state)
        if dataset.parts:
            summed_names = get_plotted_column(state), state.settings.reference
            dataset = aggregate_panel(dataset, dataset.parts, *summed_names)
        axis, columns = TimeAxis(dataset.grid), dataset.columns
        headers = (f"{name}\n{self._role_captions[roles.get(name, '')]}" for name in columns)
        return TableContent(
            (self.tr("Time"), *headers),
            len(dataset),
            lambda index: (
                axis.format_label(index),
                *(float(values[index]) for values in columns.values()),
            ),
        )

    def _show_content(self, content: TableContent) -> None:
        is_resized, selected_column = (
            content.row_count != self.table.table_model.content.row_count,
            self.columns.currentText(),
        )
        self.table.show_content(content)
        if is_resized:
            self.table.scrollToBottom()
        self.columns.clear()
        self.columns.addItems(self.view_model.state.columns)
        self.columns.setCurrentText(selected_column)
        self._show_role()
        self.editor.refresh()

    def _show_role(self) -> None:
        field = _get_column_roles(self.view_model.state).get(self.columns.currentText(), "")
        self.role.setCurrentIndex(self.role.findData(field))

    def _assign_role(self) -> None:
        name, field, roles = (
            self.columns.currentText(),
            self.role.currentData(),
            _get_column_roles(self.view_model.state),
        )
        old_field = roles.get(name, "")
        self._show_role()
        if field == old_field:
            return
        if old_field == "target":
            self.view_model.failed.emit(self.tr("Make another column the target first."))
            return
        changes: dict[str, object] = {
            kind: [n for n, role in (roles | {name: field}).items() if role == kind]
            for kind in {old_field, field} & {"known", "past"}
        }
        if old_field == "reference":
            changes["unset"] = [old_field]
        if field in ("target", "reference"):
            changes[field] = name
        elif field in ("added_priors", ""):
            changes[field or "unused"] = [name]
        self.view_model.send_commands(TaskCommand.model_validate(changes))
