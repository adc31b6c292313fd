"""The Data tab's list of suspect and edited values, and the controls that edit them."""

from datetime import datetime
from math import isfinite
from typing import Literal, NamedTuple

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QModelIndex
from PySide6.QtWidgets import QComboBox, QLineEdit, QSizePolicy, QWidget

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.data import value_edits
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.value_edit import ExcludedRows
from castclaw_gui.project.state import State
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, with_accessible_name

MAX_VISIBLE_ROW_COUNT = 4


class FlaggedValue(NamedTuple):
    """Rows of the data as read, with the cells that the list shows for them."""

    column: str
    rows: ExcludedRows
    value: float
    status: str


def load_corrected_dataset(state: State) -> Dataset:
    """Return the data as read, with the analyst's corrections."""
    assert state.data
    dataset = state.blobs.load_dataset(state.data.dataset)
    return value_edits.apply_edits(dataset, state.settings.value_edits or ())[0]


class ValueEditor(QWidget):
    """Edits the rows that are selected in `table`, in the column that `columns` shows."""

    def __init__(self, view_model: ProjectViewModel, table: TableView, columns: QComboBox) -> None:
        super().__init__()
        self._view_model, self._table, self._columns = view_model, table, columns
        self._values: list[FlaggedValue] = []
        self._series: int | None = None
        self.flagged = TableView(self.tr("Suspect and corrected values"), is_stretched=True)
        self.flagged.clicked.connect(self._select_flagged_rows)
        self.flagged.activated.connect(self._select_flagged_rows)
        table.clicked.connect(self._clear_flagged_selection)
        self.value = with_accessible_name(
            QLineEdit(placeholderText=self.tr("New value")), self.tr("New value")
        )
        self.value.setMaximumWidth(130)
        self.value.returnPressed.connect(lambda: self._send_edit("replace"))
        toolbar = create_row(
            self.value,
            create_button(self.tr("Correct"), lambda: self._send_edit("replace")),
            create_button(self.tr("Leave out"), lambda: self._send_edit("exclude")),
            create_button(self.tr("Use as real"), lambda: self._send_edit("confirm")),
            None,
        )
        create_column(self, self.flagged, toolbar)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def refresh(self) -> None:
        """List the values that the current task excludes, and those that the analyst edited."""
        state = self._view_model.state
        self._values, self._series = self._list_flagged_values(state), None
        self.flagged.setVisible(bool(self._values))
        if not (self._values and state.data):
            return
        dataset = state.blobs.load_dataset(state.data.dataset)
        axis = TimeAxis(dataset.grid)

        def get_cells(index: int) -> tuple[str, str, float, str]:
            column, rows, value, status = self._values[index]
            period = " – ".join(dict.fromkeys(map(axis.format_label, (rows.start, rows.stop - 1))))
            series = value_edits.get_series_name(dataset, rows.series)
            return period, f"{column} ({series})" if series else column, value, status

        headers = self.tr("Time"), self.tr("Column"), self.tr("Value"), self.tr("Status")
        self.flagged.show_content(TableContent(headers, len(self._values), get_cells))
        row_count = min(len(self._values), MAX_VISIBLE_ROW_COUNT)
        header_height = self.flagged.horizontalHeader().sizeHint().height()
        self.flagged.setFixedHeight(header_height + row_count * self.flagged.rowHeight(0) + 4)

    def _list_flagged_values(self, state: State) -> list[FlaggedValue]:
        if not (state.data and state.task and state.dataset):
            return []
        source, dataset = state.blobs.load_dataset(state.data.dataset), state.dataset
        target, edits = state.task.target, state.settings.value_edits or ()
        reviewed = value_edits.list_reviewed_rows(dataset, target, edits)
        flagged = []
        for rows in state.task.excluded_rows:
            times: list[datetime] = list(dataset.grid.get_wall_times([rows.start, rows.stop]))
            start, stop = (
                (rows.start, rows.stop)
                if source.grid == dataset.grid
                else map(source.grid.find_row, times)
            )
            flagged.append(
                FlaggedValue(
                    target,
                    ExcludedRows(start=start, stop=stop, series=rows.series),
                    value_edits.get_column_values(dataset, target, rows.series)[rows.start],
                    self.tr("Left out")
                    if (rows.series, rows.start) in reviewed
                    else self.tr("Suspect: left out until you decide"),
                )
            )
        for edit in edits:
            edited_rows = value_edits.find_edited_rows(source, edit).tolist()
            if edited_rows and edit.column and edit.action != "exclude":
                series = value_edits.find_series(source, edit.series)
                statuses = {
                    "replace": self.tr("Corrected to {value:,.10g}").format(value=edit.value or 0),
                    "delete": self.tr("Deleted"),
                    "confirm": self.tr("Confirmed as real"),
                }
                flagged.append(
                    FlaggedValue(
                        edit.column,
                        ExcludedRows(start=edited_rows[0], stop=edited_rows[-1] + 1, series=series),
                        value_edits.get_column_values(source, edit.column, series)[edited_rows[0]],
                        statuses[edit.action],
                    )
                )
        return flagged

    def _select_flagged_rows(self, index: QModelIndex) -> None:
        flagged, model = self._values[index.row()], self._table.table_model
        first, last = (
            model.index(max(0, min(row, model.rowCount() - 1)), 0)
            for row in (flagged.rows.start, flagged.rows.stop - 1)
        )
        flags = QItemSelectionModel.SelectionFlag
        self._table.selectionModel().select(
            QItemSelection(first, last), flags.ClearAndSelect | flags.Rows
        )
        self._table.scrollTo(first)
        self._columns.setCurrentText(flagged.column)
        self._series = flagged.rows.series

    def _clear_flagged_selection(self) -> None:
        self.flagged.clearSelection()
        self._series = None

    def _send_edit(self, action: Literal["replace", "exclude", "confirm"]) -> None:
        state, rows = self._view_model.state, self._table.get_selected_rows()
        column, error = self._columns.currentText(), ""
        value, is_number = self.locale().toDouble(self.value.text())
        if not rows or rows[-1] - rows[0] >= len(rows):
            error = self.tr("Select one row, or adjacent rows, in the table first.")
        elif action == "replace" and len(rows) > 1:
            error = self.tr("Select the one row to correct.")
        elif action == "replace" and not (is_number and isfinite(value)):
            error = self.tr("Enter the new value as a number.")
        elif action != "replace" and not (state.task and column == state.task.target):
            error = self.tr("Only values of the target can be left out or confirmed.")
        if error:
            self._view_model.failed.emit(error)
            return
        dataset, series = load_corrected_dataset(state), self._series
        if series is None:
            series = value_edits.find_series(dataset, self._view_model.selected_series)
        selection = ExcludedRows(start=rows[0], stop=rows[-1] + 1, series=series)
        command = value_edits.create_edit_command(
            dataset, column, [selection], action, value if action == "replace" else None
        )
        if action != "replace" and state.task and state.task.granularity:
            # The task's rows are totals of these, so they hold other values.
            edits = (e.model_copy(update={"original": None}) for e in command.value_edits or ())
            command = command.model_copy(update={"value_edits": tuple(edits)})
        self.value.clear()
        self._view_model.send_commands(command)
