"""The record before and after an intervention, side by side."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from castclaw_gui.project.state import State
from castclaw_gui.report.comparison import InterventionComparison, compare_intervention
from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.dialogs.form import TransientDialog
from castclaw_gui.ui.layouts import (
    create_column,
    create_grid_layout,
    create_row,
    create_scroll_area,
)
from castclaw_gui.ui.plots.gallery import ChartGallery
from castclaw_gui.ui.widgets import create_button, create_label

MAX_PAIR_COUNT = 20


class ComparisonDialog(TransientDialog):
    """Compares `state` before and after the intervention at `event_id`."""

    def __init__(
        self, parent: QWidget, state: State, event_id: int, export_report: Callable[[], None]
    ) -> None:
        super().__init__(parent, self.tr("Before and after"))
        self.resize(parent.size() * 0.8)
        self._intervention_label, self.summary, self._gallery = (
            create_label(is_bold=True),
            create_label(),
            ChartGallery(),
        )
        self._grid = create_grid_layout(16, 5)
        page = create_scroll_area(
            self._intervention_label, self.summary, self._gallery, self._grid, None
        )
        buttons = create_row(
            None,
            create_button(self.tr("Export as PDF…"), export_report),
            create_button(self.tr("Close"), self.close),
        )
        create_column(self, page, buttons, margin=10)
        self._runner = BackgroundRunner(self)
        self._runner.failed.connect(self.summary.setText)
        self.finished.connect(self._runner.close)
        self._runner.submit(lambda: compare_intervention(state, event_id), self._show_comparison)

    def _show_comparison(self, comparison: InterventionComparison) -> None:
        intervention, grid = comparison.intervention.payload, self._grid
        self._intervention_label.setText(intervention.text or intervention.title)
        self.summary.setText(comparison.summary)
        self._gallery.show_charts([comparison.chart, comparison.difference])
        for topic, pairs in comparison.topics.items():
            heading_row = grid.rowCount()
            for column_index, template in enumerate((self.tr("{}, before"), self.tr("{}, after"))):
                grid.addWidget(
                    create_label(template.format(topic), is_bold=True), heading_row, column_index
                )
                grid.setColumnStretch(column_index, 1)
            texts = [(p.before, p.after, p.change == "same") for p in pairs[:MAX_PAIR_COUNT]]
            for row_index, (*cell_texts, is_unchanged) in enumerate(
                texts or [("", "", True)], heading_row + 1
            ):
                for column_index, text in enumerate(cell_texts):
                    cell = create_label(str(text) or "–", "muted" if is_unchanged else "")
                    cell.setAlignment(Qt.AlignmentFlag.AlignTop)
                    grid.addWidget(cell, row_index, column_index)
