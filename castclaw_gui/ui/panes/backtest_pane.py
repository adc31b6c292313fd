"""A version's results on past windows, and the leaderboard."""

from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider

from castclaw_gui.charts import backtest_charts
from castclaw_gui.charts.chart import Chart
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import get_version_name
from castclaw_gui.ui.layouts import create_column, create_row, create_scroll_area
from castclaw_gui.ui.panes.leaderboard_view import LeaderboardView
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.plots.gallery import CaptionedPlot, ChartGallery
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label, with_accessible_name


class BacktestContent(NamedTuple):
    """The backtest and its error charts."""

    backtest: backtest_charts.ScoredWindows | None
    charts: list[Chart | None]


def _compute_content(state: State, version_ids: tuple[str, ...]) -> BacktestContent:
    backtest = backtest_charts.get_scored_windows(
        state, next((v for v in state.versions if (v.id,) == version_ids), None)
    )
    charts = backtest and [
        backtest_charts.build_error_chart(backtest, "step"),
        backtest_charts.build_error_chart(backtest, "hour"),
        backtest_charts.build_error_chart(backtest, "weekday"),
        backtest_charts.build_coverage_chart(backtest),
    ]
    return BacktestContent(backtest, charts or [])


class BacktestPane(Pane):
    """Shows each past window, the error charts and the leaderboard."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__(view_model)
        self._backtest: backtest_charts.ScoredWindows | None = None
        self._caption, self.figure, self.gallery = (
            create_label(role="muted"),
            CaptionedPlot(190),
            ChartGallery(),
        )
        self.slider = with_accessible_name(QSlider(Qt.Orientation.Horizontal), self.tr("Window"))
        self.slider.valueChanged.connect(self._show_window)
        earlier_button = create_button(
            self.tr("Earlier"), lambda: self.slider.setValue(self.slider.value() - 1)
        )
        later_button = create_button(
            self.tr("Later"), lambda: self.slider.setValue(self.slider.value() + 1)
        )
        self.leaderboard = LeaderboardView(view_model)
        items = (
            self._caption,
            self.figure,
            create_row(earlier_button, self.slider, later_button),
            self.gallery,
        )
        create_column(self, create_scroll_area(self.leaderboard, *items, None))

    def refresh(self) -> None:
        """Show the backtest of the selected version, or else of the active one."""
        state, version_ids = self.view_model.viewed_state, self.view_model.selected_version_ids
        key = state.active, state.get_last_id(ev.ModelRun, ev.HeldOutScored), version_ids
        self.compute_in_background(
            key, lambda: _compute_content(state, version_ids), self._show_content
        )

    def _show_content(self, content: BacktestContent) -> None:
        self._backtest = backtest = content.backtest
        self._caption.setText(
            self.tr("{} on {}. Each was forecast from the rows before it.").format(
                get_version_name(self.view_model.viewed_state, backtest.version),
                backtest.describe(),
            )
            if backtest
            else self.tr("No past window has been forecast yet.")
        )
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(len(backtest.origins) - 1 if backtest else 0)
            self.slider.setValue(self.slider.maximum())
        self._step_runner.start_steps(self._iter_content_steps(content))

    def _iter_content_steps(self, content: BacktestContent) -> Iterator[None]:
        self.figure.show_caption(self._build_window_chart())
        yield
        yield from self.figure.plot.iter_chart_steps(self._build_window_chart())
        yield
        self.gallery.show_charts(content.charts)

    def _show_window(self) -> None:
        self.figure.show_chart(self._build_window_chart())

    def _build_window_chart(self) -> Chart | None:
        backtest, index = self._backtest, self.slider.value()
        return backtest_charts.build_window_chart(backtest, index) if backtest else None
