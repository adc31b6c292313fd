"""The whole series in a strip, with the range that a plot shows."""

from dataclasses import replace

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QMouseEvent

from castclaw_gui.charts.chart import LineMark
from castclaw_gui.charts.items.chart_item import delete_item
from castclaw_gui.charts.items.layers import create_layers
from castclaw_gui.charts.viewport import Viewport
from castclaw_gui.ui import theme
from castclaw_gui.ui.plots.plot import Plot
from castclaw_gui.ui.plots.themed_view import ThemedView, get_highlight_colour

PADDING_PIXELS = 8


class OverviewStrip(ThemedView):
    """Shows the history of `plot`. A click or a drag centres the plot on the pointer."""

    def __init__(self, plot: Plot) -> None:
        super().__init__()
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFixedHeight(30)
        self.setAccessibleName(self.tr("Overview of the whole series"))
        self._plot = plot
        self._key: object = None
        self._view_box: pg.ViewBox | None = None
        self.region: pg.LinearRegionItem | None = None
        plot.x_range_changed.connect(self._move_region)

    def rebuild_items(self) -> None:
        """Draw the plot's history, unless it is already drawn."""
        chart, limits = self._plot.chart, self._plot.x_limits
        lines = tuple(
            replace(mark, role="faint")
            for mark in (chart.marks if chart else ())
            if isinstance(mark, LineMark) and mark.role == "history"
        )
        # A history is a view of the dataset's array. Keeping `_lines` prevents the reuse of its id.
        arrays = [(line.name, len(line.y), id(line.y.base)) for line in lines]
        key = arrays, limits, self.size(), self.get_appearance()
        if key == self._key:
            self._move_region(*self._plot.x_range)
            return
        self._key, self._lines = key, lines
        if self._view_box is not None:
            delete_item(self._view_box)
        self._view_box = self.region = None
        if chart is None:
            return
        self._view_box = view_box = pg.ViewBox(enableMouse=False, enableMenu=False)
        view_box.setFlag(view_box.GraphicsItemFlag.ItemClipsChildrenToShape, False)
        self.addItem(view_box)
        width, height = max(1, self.width() - 2 * PADDING_PIXELS), self.height() - 4
        view_box.setGeometry(QRectF(PADDING_PIXELS, 2, width, height))
        view_box.setRange(xRange=limits, yRange=(0, 1), padding=0)
        y_range = replace(chart, marks=lines).compute_y_range(*limits)
        pixel_count = round(width * self.devicePixelRatioF())
        for layer in create_layers(lines, self.get_appearance(), view_box):
            layer.update(Viewport(limits, y_range, width, height, pixel_count))
        for item in view_box.childItems():
            if isinstance(item, pg.PlotCurveItem):
                item.setCacheMode(item.CacheMode.DeviceCoordinateCache)
        self.region = pg.LinearRegionItem(
            self._plot.x_range,
            brush=get_highlight_colour(),
            pen=pg.mkPen(theme.get_colours().accent, width=2),
            movable=False,
        )
        view_box.addItem(self.region, ignoreBounds=True)
        view_box.childGroup.setZValue(1)

    def resize_items(self) -> None:
        """Downsample the history for the new width."""
        self.rebuild_items()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Centre the plot on the pointer."""
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Centre the plot on the pointer while a button is pressed."""
        if event.buttons() and self._view_box is not None:
            x = self._view_box.mapSceneToView(event.position()).x()
            start, end = self._plot.x_range
            self._plot.set_x_range(x - (end - start) / 2, x + (end - start) / 2)

    def _move_region(self, start: float, end: float) -> None:
        if self.region is not None:
            self.region.setRegion((start, end))
