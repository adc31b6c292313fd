"""What each driver adds to the forecast, against a chosen baseline."""

from PySide6.QtWidgets import QComboBox

from castclaw_gui.charts.chart import Chart
from castclaw_gui.charts.contribution_chart import (
    Baseline,
    build_contribution_chart,
    get_step_period,
)
from castclaw_gui.ui.layouts import create_column, create_row, create_scroll_area
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.plots.gallery import CaptionedPlot
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_label, with_accessible_name

BASELINES: tuple[Baseline, ...] = "previous_period", "usual", "previous"


class DriversPane(Pane):
    """Shows the contribution chart below the choice of its baseline."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__(view_model)
        self.baseline = with_accessible_name(QComboBox(), self.tr("Compare with"))
        self.baseline.addItems(["", self.tr("the usual"), self.tr("the last issued forecast")])
        self.baseline.currentIndexChanged.connect(self.refresh)
        self.figure, self._notice = CaptionedPlot(300), create_label(role="muted")
        label = create_label(self.tr("Compared with"), is_wrapped=False)
        items = create_row(label, self.baseline, None), self._notice, self.figure
        create_column(self, create_scroll_area(*items, None))

    def refresh(self) -> None:
        """Show the contributions of the viewed state's active version."""
        state, baseline = self.view_model.viewed_state, BASELINES[self.baseline.currentIndex()]
        self.baseline.setItemText(0, self.tr("the {} before").format(get_step_period(state)))
        self.compute_in_background(
            (state.active and state.active.event.id, baseline),
            lambda: build_contribution_chart(state, baseline),
            self._show_chart,
        )

    def _show_chart(self, chart: Chart | None) -> None:
        self._notice.setText(self.tr("There are no forecast steps to compare in this way."))
        self._notice.setVisible(chart is None)
        self.figure.show_chart(chart)
