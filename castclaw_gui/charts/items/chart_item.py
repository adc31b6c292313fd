"""A whole chart as one pyqtgraph item: view box, marks, axes and legend."""

import pyqtgraph as pg
import shiboken6
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene

from castclaw_gui.charts.chart import BandMark, Chart, ChartMark, LineMark, ScatterMark, SpanMark
from castclaw_gui.charts.items.appearance import Appearance
from castclaw_gui.charts.items.axis_items import ValueAxisItem, create_x_axis_item
from castclaw_gui.charts.items.layers import create_layers
from castclaw_gui.charts.items.legend import ChartLegendItem, fit_legend
from castclaw_gui.charts.items.text_items import elide_text
from castclaw_gui.charts.viewport import Viewport

HEADER_HEIGHT_POINTS, X_AXIS_HEIGHT_POINTS = 11, 14
VECTOR_BUCKET_COUNT = 800


class ChartItem(pg.GraphicsWidget):
    """Draws `chart` without its title and note. The y range always fits the visible data.

    It replaces `pg.PlotItem`, which creates widgets and so works only on the GUI thread.
    Charts with the same `min_axis_width`, in points, line up.
    """

    def __init__(
        self,
        chart: Chart,
        appearance: Appearance,
        view_box: pg.ViewBox | None = None,
        min_axis_width: float = 0,
    ) -> None:
        super().__init__()
        self._chart, self._appearance, self._min_axis_width = chart, appearance, min_axis_width
        self.view_box = view_box or pg.ViewBox(enableMenu=False)
        self.x_axis = create_x_axis_item(chart.axis, appearance)
        self.y_axis = ValueAxisItem(appearance)
        self.legend: ChartLegendItem | None = None
        self._legend_key: object = None
        self._unit_label, self._axis_title = (
            appearance.create_label(self),
            appearance.create_label(self),
        )
        self._axis_title.setText(chart.axis.title)
        self.view_box.setZValue(1)
        self.view_box.setParentItem(self)
        self.view_box.setRange(xRange=chart.view or chart.extent, yRange=(0, 1), padding=0)
        for axis in (self.x_axis, self.y_axis):
            axis.setParentItem(self)
            axis.linkToView(self.view_box)
        self._layers = list(create_layers(chart.visible_marks, appearance, self.view_box))
        self.view_box.childGroup.setZValue(1)
        self.view_box.sigXRangeChanged.connect(self._refresh)

    def set_area(self, area: QRectF) -> None:
        """Lay the chart out in `area`, in scene pixels."""
        self.setGeometry(area)
        self._refresh()

    def _refresh(self) -> None:
        if self.rect().isEmpty():
            return
        x_range = tuple(self.view_box.viewRange()[0])
        self.view_box.setYRange(*self._chart.compute_y_range(*x_range), padding=0)
        y_range = tuple(self.view_box.viewRange()[1])
        self.x_axis.setRange(*x_range)
        self.y_axis.setRange(*y_range)
        area = self._lay_out(Viewport(x_range, y_range, 1, 1, 1))
        pixel_count = round(area.width() * self._appearance.pixel_ratio)
        bucket_count = VECTOR_BUCKET_COUNT if self._appearance.is_vector else pixel_count
        viewport = Viewport(x_range, y_range, area.width(), area.height(), bucket_count)
        for layer in self._layers:
            layer.update(viewport)

    def _lay_out(self, viewport: Viewport) -> QRectF:
        """Position the labels, the legend and the axes. Return the view box's area."""
        scale, width, height = self._appearance.scale, self.width(), self.height()
        top, axis_height = round(HEADER_HEIGHT_POINTS * scale), round(X_AXIS_HEIGHT_POINTS * scale)
        title_width = self._axis_title.boundingRect().width()
        unit_width = max(0.55 * width, width - title_width - 10 * scale)
        self._unit_label.setText(elide_text(self._chart.unit, self._appearance.font, unit_width))
        self._axis_title.setX(width - title_width)
        indent = max(self._min_axis_width, 20) * scale
        self._update_legend(viewport, width - indent)
        legend_height = self.legend.height() + scale if self.legend else 0
        plot_height = max(1, round(height - top - axis_height - legend_height))
        left = round(max(self._min_axis_width * scale, self.y_axis.measure_width(plot_height)))
        area = QRectF(left, top, max(1, width - left), plot_height)
        self.view_box.setGeometry(area)
        self.view_box.updateMatrix()
        self.y_axis.set_area(QRectF(0, top, left, plot_height), area.width())
        self.x_axis.set_area(QRectF(left, area.bottom(), area.width(), axis_height))
        if self.legend:
            self.legend.setPos(indent, area.bottom() + axis_height + scale)
        return area

    def _update_legend(self, viewport: Viewport, max_width: float) -> None:
        hidden_names = self._chart.hidden_names
        marks = [
            mark
            for mark in self._chart.marks
            if mark.name in hidden_names or _has_legend_entry(mark, viewport)
        ]
        # The forecast is drawn last, so that it is on top, but is listed first.
        marks.sort(key=lambda mark: (mark.role != "active", isinstance(mark, BandMark)))
        if (marks, max_width) == self._legend_key:
            return
        self._legend_key = marks, max_width
        entries = fit_legend(marks, self._appearance, max_width)
        if self.legend:
            if self.legend.entries == entries:
                return
            delete_item(self.legend)
        self.legend = ChartLegendItem(entries, self._appearance, hidden_names) if marks else None
        if self.legend:
            self.legend.setParentItem(self)


def _has_legend_entry(mark: ChartMark, viewport: Viewport) -> bool:
    if not mark.name or isinstance(mark, SpanMark):
        return False
    if not isinstance(mark, LineMark | ScatterMark):
        return True
    y, (low, high) = mark.y[viewport.get_visible_slice(mark.x)], viewport.y_range
    # The last values nearly always decide it, which avoids a pass over a long history.
    return any(((low <= values) & (values <= high)).any() for values in (y[-64:], y))


def delete_item(item: QGraphicsItem) -> None:
    """Destroy `item` and its children now, so that no garbage collection does on another thread."""
    shiboken6.delete(item)


def paint_chart(painter: QPainter, chart: Chart, appearance: Appearance, area: QRectF) -> None:
    """Paint `chart` into `area`, in the painter's pixels.

    No widget is involved, and the items are created and destroyed on the calling thread.
    """
    scene = QGraphicsScene()
    scene.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
    painter.save()
    try:
        scene.addItem(item := ChartItem(chart, appearance))
        item.set_area(source := QRectF(0, 0, area.width(), area.height()))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(Qt.BrushStyle.NoBrush)  # pyqtgraph's items inherit the brush.
        scene.render(painter, area, source)
    finally:
        painter.restore()
        shiboken6.delete(scene)
