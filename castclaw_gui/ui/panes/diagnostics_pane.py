"""The components of the series."""

from castclaw_gui.charts import backtest_charts, diagnostic_charts
from castclaw_gui.charts.chart import Chart
from castclaw_gui.domain.commands import CheckCommand
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.ui.layouts import create_column, create_row, create_scroll_area
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.plots.gallery import ChartGallery
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label


def _build_charts(state: State) -> list[Chart | None]:
    backtest = backtest_charts.get_scored_windows(state)
    figures = (
        e.payload.figure
        for e in reversed(state.list_events(ev.AnalysisCompleted, state.fresh_start_id))
    )
    similar = next(filter(None, figures), None)
    return [
        diagnostic_charts.build_figure_chart(similar) if similar else None,
        *diagnostic_charts.build_profile_charts(state),
        *diagnostic_charts.build_decomposition_charts(state),
        backtest_charts.build_residual_chart(backtest) if backtest else None,
    ]


class DiagnosticsPane(Pane):
    """Shows the profile, decomposition and residual charts."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__(view_model)
        self._profile_label, self.gallery = create_label(), ChartGallery()
        self._similar_button = create_button(
            self.tr("Lay a similar period over the forecast"),
            lambda: view_model.send_commands(CheckCommand(check="similar")),
        )
        create_column(
            self,
            create_scroll_area(
                self._profile_label,
                create_row(self._similar_button, None),
                self.gallery,
                None,
            ),
        )

    def refresh(self) -> None:
        """Show the profile and the charts of the viewed state."""
        state = self.view_model.viewed_state
        checks = (
            e.payload for e in reversed(state.list_events(ev.CheckCompleted, state.fresh_start_id))
        )
        self._profile_label.setText(next((c.text for c in checks if c.check == "profile"), ""))
        self._similar_button.setEnabled(bool(self.view_model.state.active))
        key = (
            state.active,
            state.get_last_id(ev.DataRead, ev.TaskSet, ev.AnalysisCompleted, ev.HeldOutScored),
        )
        self.compute_in_background(key, lambda: _build_charts(state), self.gallery.show_charts)
