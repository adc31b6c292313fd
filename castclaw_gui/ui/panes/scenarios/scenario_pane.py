"""The tab that compares the scenarios with the forecast, and shows the weather replay."""

from math import nan
from pathlib import Path

from castclaw_gui.charts.chart import Chart
from castclaw_gui.charts.scenario_charts import build_replay_chart, build_scenario_chart
from castclaw_gui.domain.commands import RemoveScenario, ReplayWeather
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.operations import Export
from castclaw_gui.project import events as ev
from castclaw_gui.query.scenarios.comparison import (
    ScenarioFigures,
    compare_scenarios,
    format_difference,
)
from castclaw_gui.query.scenarios.definitions import list_named_scenarios
from castclaw_gui.query.scenarios.weather_report import find_replay_event
from castclaw_gui.ui.dialogs.scenario_dialog import open_scenario_dialog
from castclaw_gui.ui.file_dialog import prompt_for_path
from castclaw_gui.ui.layouts import create_column, create_row, create_scroll_area
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.plots.gallery import CaptionedPlot
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label

PLOT_HEIGHT = 220


class ScenarioPane(Pane):
    """Shows a table and a chart of the scenarios, then those of the weather replay."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__(view_model)
        self._figures: list[ScenarioFigures] = []
        self._new_button = create_button(
            self.tr("New scenario…"), lambda: open_scenario_dialog(self)
        )
        self._export_button = create_button(self.tr("Export…"), self._export_selected)
        self._remove_button = create_button(self.tr("Remove"), self._remove_selected)
        self._replay_button = create_button(
            self.tr("Replay past weather"),
            lambda: view_model.send_commands(ReplayWeather()),
            tooltip=self.tr("Next year's normal and 1-in-10 peak and energy"),
        )
        self._hint = create_label(
            self.tr("A scenario is the forecast with other values of the columns known ahead."),
            "muted",
        )
        self.table, self.plot = TableView(self.tr("Scenarios"), True), CaptionedPlot(PLOT_HEIGHT)
        self._replay_label, self.replay_table = create_label(), TableView(self.tr("Weather years"))
        self.replay_plot = CaptionedPlot(PLOT_HEIGHT)
        self.table.selectionModel().selectionChanged.connect(self._refresh_buttons)
        buttons = self._new_button, self._export_button, self._remove_button
        replay_widgets = self._replay_label, self.replay_table, self.replay_plot
        create_column(
            self,
            create_row(*buttons, None, self._replay_button, margin=6),
            create_scroll_area(self._hint, self.table, self.plot, *replay_widgets, None),
        )

    def refresh(self) -> None:
        """Show the scenarios and the weather replay of the viewed state."""
        state = self.view_model.viewed_state
        key = state.get_last_id(ev.Forecast, ev.VersionNamed, ev.AnalysisCompleted, ev.TaskSet)
        payload = find_replay_event(state)

        def show_results(results: tuple[list[ScenarioFigures], Chart | None]) -> None:
            self._show_scenarios(*results)
            self._show_replay(payload, state.task.target if state.task else "")

        self._refresh_buttons()
        self.compute_in_background(
            key, lambda: (compare_scenarios(state), build_scenario_chart(state)), show_results
        )

    def _show_scenarios(self, figures: list[ScenarioFigures], chart: Chart | None) -> None:
        self._figures = figures if chart else []
        is_total = figures and figures[0].aggregate == "total"
        headers = (
            self.tr("Scenario"),
            self.tr("Total") if is_total else self.tr("Mean"),
            self.tr("Change"),
            self.tr("Peak"),
            self.tr("Change"),
            self.tr("What differs"),
        )
        rows = [
            (
                row.name,
                row.value,
                format_difference(row.difference) * bool(row.changes),
                row.peak,
                format_difference(row.peak_difference) * bool(row.changes),
                row.changes,
            )
            for row in self._figures
        ]
        _show_rows(self.table, TableContent.from_rows(headers, rows, format_number))
        self._hint.setVisible(not chart)
        self.plot.show_chart(chart)
        self._refresh_buttons()

    def _show_replay(self, payload: ev.AnalysisCompleted | None, target: str) -> None:
        headers, *cells = payload.table if payload and payload.table else [()]
        rows = [[nan if cell is None else cell for cell in row] for row in cells]
        content = TableContent.from_rows(list(map(str, headers)), rows, format_number)
        _show_rows(self.replay_table, content)
        self._replay_label.setText(payload.text if payload else "")
        replay = payload.weather_replay if payload else None
        self.replay_plot.show_chart(build_replay_chart(replay, target) if replay else None)

    def _get_selected(self) -> ScenarioFigures | None:
        """Return the selected scenario or, without a selection, the only one."""
        indices = self.table.get_selected_rows() or [1] * (len(self._figures) == 2)
        return self._figures[indices[0]] if len(indices) == 1 and indices[0] else None

    def _refresh_buttons(self) -> None:
        state, selected = self.view_model.state, self._get_selected()
        self._new_button.setEnabled(bool(state.active and state.task and state.task.known))
        self._replay_button.setEnabled(bool(state.task and (state.task.known or state.task.past)))
        self._export_button.setEnabled(bool(selected))
        self._remove_button.setEnabled(
            bool(selected and selected.name.casefold() in list_named_scenarios(state))
        )

    def _remove_selected(self) -> None:
        if selected := self._get_selected():
            self.view_model.send_commands(RemoveScenario(name=selected.name))

    def _export_selected(self) -> None:
        if not (selected := self._get_selected()):
            return

        def send_export(path: Path) -> None:
            self.view_model.send_commands(Export(path=str(path), version=selected.version))

        name_filters = self.tr("CSV (*.csv);;Excel workbook (*.xlsx);;PDF report (*.pdf)")
        title, file_name = self.tr("Export the scenario"), f"scenario {selected.version}.csv"
        prompt_for_path(self.window(), title, name_filters, send_export, file_name)


def _show_rows(table: TableView, content: TableContent) -> None:
    """Show `content` at its full height, or hide `table` if it has no rows."""
    table.show_content(content)
    table.setVisible(bool(content.row_count))
    rows_height = table.verticalHeader().defaultSectionSize() * (content.row_count + 1)
    table.setFixedHeight(table.horizontalHeader().sizeHint().height() + rows_height)
