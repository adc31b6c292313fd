"""Charts with their titles and notes."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from PySide6.QtWidgets import QWidget

from castclaw_gui.charts.chart import Chart
from castclaw_gui.ui.layouts import create_column, create_grid_layout
from castclaw_gui.ui.plots.plot import Plot
from castclaw_gui.ui.step_runner import StepRunner
from castclaw_gui.ui.widgets import ElidedLabel, create_label, set_font_style

COLUMN_COUNT = 2


class CaptionedPlot(QWidget):
    """A plot between its title and its note. It is hidden while it has no chart."""

    def __init__(self, min_height: int = 170) -> None:
        super().__init__()
        self._title, self.plot, self._note = (
            ElidedLabel(),
            Plot(min_height),
            create_label(role="muted"),
        )
        set_font_style(self._title, is_bold=True)
        create_column(self, self._title, self.plot, self._note, spacing=2).setStretch(1, 1)
        self.hide()

    def show_chart(self, chart: Chart | None) -> None:
        """Show `chart` with its title and note."""
        self.plot.show_chart(chart)
        self.show_caption(chart)

    def show_caption(self, chart: Chart | None) -> None:
        """Show the title and the note of `chart`, and leave the plot unchanged."""
        self.setVisible(chart is not None)
        if chart:
            self._title.set_full_text(chart.title)
            self._note.setText(chart.note)


class ChartGallery(QWidget):
    """A grid of captioned plots."""

    def __init__(self) -> None:
        super().__init__()
        self.figures: list[CaptionedPlot] = []
        self._step_runner = StepRunner(self)
        self._grid = create_grid_layout(14, 14)
        create_column(self, self._grid)
        for index in range(COLUMN_COUNT):
            self._grid.setColumnStretch(index, 1)

    def show_charts(self, charts: Sequence[Chart | None]) -> None:
        """Show the charts that are not None, over the next iterations of the event loop."""
        self._step_runner.start_steps(self._iter_chart_steps([chart for chart in charts if chart]))

    def _iter_chart_steps(self, charts: Sequence[Chart]) -> Iterator[None]:
        for index in range(len(self.figures), len(charts)):
            self.figures.append(CaptionedPlot())
            self._grid.addWidget(self.figures[-1], *divmod(index, COLUMN_COUNT))
            yield
        # The captions determine the sizes of the plots, so they come first.
        for figure, chart in zip_longest(self.figures, charts):
            figure.show_caption(chart)
            yield
        for figure, chart in zip_longest(self.figures, charts):
            yield from figure.plot.iter_chart_steps(chart)
            yield
