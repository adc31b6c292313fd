"""The forecast as a table."""

from math import isfinite

import numpy as np
from PySide6.QtCore import QModelIndex

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.forecast_charts import build_comparison_lines, compute_unedited_forecast
from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.report.value_format import choose_number_format
from castclaw_gui.report.writers.csv_writer import get_quantile_columns
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label


class NumbersPane(Pane):
    """Shows the forecast and its quantiles, and overrides selected or pasted rows."""

    def __init__(self, view_model: ProjectViewModel, dialogs: DialogLauncher) -> None:
        super().__init__(view_model)
        self._dialogs, self.table = dialogs, TableView(self.tr("Forecast values"))
        self._buttons = (
            create_button(self.tr("Override…"), self._override_rows),
            create_button(self.tr("Copy table"), dialogs.copy_table),
            create_button(self.tr("Export…"), dialogs.export_table),
        )
        toolbar = create_row(
            create_label(self.tr("Select rows to override them, or paste a column."), "muted"),
            *self._buttons,
        )
        toolbar.setStretch(0, 1)
        create_column(self, toolbar, self.table, margin=6)
        self.table.activated.connect(self._override_rows)
        self.table.pasted.connect(self._paste_overrides)

    def refresh(self) -> None:
        """Show the active version of the viewed state."""
        state = self.view_model.viewed_state
        for action_button in self._buttons:
            action_button.setEnabled(bool(state.active) and not self.view_model.viewed_event_id)
        self.compute_in_background(
            (state.active, state.task), lambda: self._build_content(state), self.table.show_content
        )

    def _build_content(self, state: State) -> TableContent:
        if state.active is None:
            return TableContent()
        numbers, axis = (
            state.load_forecast_arrays(state.active),
            TimeAxis(state.load_version_dataset(state.active).grid),
        )
        columns = {self.tr("Forecast"): numbers.point}
        unedited = compute_unedited_forecast(state, state.active)
        if not np.allclose(numbers.point, unedited, equal_nan=True):
            columns[self.tr("Before your changes")] = unedited
        for line in build_comparison_lines(state):
            # Pad a name that repeats a heading, so that it does not replace that column.
            columns[line.name + " " * (line.name in columns)] = line.y[-len(numbers.rows) :]
        columns |= get_quantile_columns(state, numbers)
        times = axis.format_labels(numbers.rows)
        return TableContent(
            (self.tr("Time"), *columns),
            len(times),
            lambda index: (times[index], *(float(values[index]) for values in columns.values())),
            f"{{:{choose_number_format(numbers.point)}}}".format,
        )

    def _override_rows(self, _: QModelIndex | None = None) -> None:
        state, selected_rows = self.view_model.state, self.table.get_selected_rows()
        if state.active and not self.view_model.viewed_event_id:
            rows, grid = (
                state.load_forecast_arrays(state.active).rows,
                state.load_version_dataset(state.active).grid,
            )
            rows = rows[selected_rows] if selected_rows else rows
            start, end = grid.get_wall_times([rows[0], rows[-1] + 1]).to_pydatetime()
            self._dialogs.add_override(Scope(start=start, end=end))

    def _paste_overrides(self, text: str) -> None:
        """Override rows with the lines of `text`, from the first selected row. Skip empty lines."""
        state, first = self.view_model.state, min(self.table.get_selected_rows(), default=0)
        if state.active is None or self.view_model.viewed_event_id:
            return
        rows, grid = (
            state.load_forecast_arrays(state.active).rows[first:],
            state.load_version_dataset(state.active).grid,
        )
        cells = [line.strip() for line in text.rstrip().splitlines()]
        parsed = {index: self.locale().toDouble(cell) for index, cell in enumerate(cells) if cell}
        if (
            not parsed
            or len(cells) > len(rows)
            or not all(is_valid and isfinite(number) for number, is_valid in parsed.values())
        ):
            template = self.tr("Paste one column of up to {:,} numbers, with no heading.")
            self.view_model.failed.emit(template.format(len(rows)))
            return
        starts, ends = (grid.get_wall_times(rows + k).to_pydatetime() for k in (0, 1))
        self._dialogs.override_cells(
            [
                Override(scope=Scope(start=starts[index], end=ends[index]), value=number)
                for index, (number, _) in parsed.items()
            ]
        )
