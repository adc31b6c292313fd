"""pyqtgraph's legend, laid out in columns below the plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import drawSymbol
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from castclaw_gui.charts.chart import BandMark, BarMark, ChartMark, ScatterMark
from castclaw_gui.charts.items.appearance import Appearance
from castclaw_gui.charts.items.layers import MARKER_SIZE_POINTS
from castclaw_gui.charts.items.text_items import elide_text, escape_markup
from castclaw_gui.charts.styles import BAND_OPACITY, BAR_OPACITY, STYLES

SAMPLE_WIDTH_POINTS, SAMPLE_GAP_POINTS, COLUMN_GAP_POINTS = 17, 3, 8
ENTRY_PADDING_POINTS = SAMPLE_WIDTH_POINTS + SAMPLE_GAP_POINTS + COLUMN_GAP_POINTS
ROW_HEIGHT_POINTS = 10
MAX_NAME_WIDTH_POINTS = 170
HIDDEN_ENTRY_OPACITY = 0.35


class _MarkSample(pg.ItemSample):
    """A legend sample that scales with the device. pyqtgraph's is fixed at 20 pixels."""

    def __init__(self, mark: ChartMark, appearance: Appearance) -> None:
        super().__init__(None)
        self._kind, self._style, self._appearance = type(mark), STYLES[mark.role], appearance
        self.setFixedWidth(SAMPLE_WIDTH_POINTS * appearance.scale)
        self.setFixedHeight(ROW_HEIGHT_POINTS * appearance.scale)

    def boundingRect(self) -> QRectF:
        return QRectF(self.rect())

    def paint(self, painter: QPainter, *_: object) -> None:
        style, appearance, rect = self._style, self._appearance, self.rect()
        if self._kind in (BandMark, BarMark):
            opacity = BAND_OPACITY if self._kind is BandMark else BAR_OPACITY
            inset = 2 * appearance.scale
            brush = appearance.create_brush(style, opacity)
            painter.fillRect(rect.adjusted(0, inset, 0, -inset), brush)
        elif self._kind is ScatterMark:
            painter.translate(rect.center())
            pen, brush = pg.mkPen(None), appearance.create_brush(style)
            drawSymbol(painter, style.symbol, MARKER_SIZE_POINTS * appearance.scale, pen, brush)
        else:
            painter.setPen(appearance.create_line_pen(style))
            painter.drawLine(QLineF(0, rect.center().y(), rect.width(), rect.center().y()))

    def mouseClickEvent(self, event: object) -> None:
        """Ignore the click, with which pyqtgraph would hide the mark."""


@dataclass(frozen=True)
class LegendLayout:
    """A legend's entries and columns. An equal layout needs no new item."""

    marks: tuple[ChartMark, ...]
    names: tuple[str, ...]
    column_count: int


def fit_legend(
    marks: Sequence[ChartMark], appearance: Appearance, max_width: float
) -> LegendLayout:
    """Return the layout with the most columns that fits in `max_width` pixels."""
    scale, padding = appearance.scale, ENTRY_PADDING_POINTS * appearance.scale
    name_width = min(MAX_NAME_WIDTH_POINTS * scale, max_width - padding)
    names = tuple(elide_text(mark.name, appearance.font, name_width) for mark in marks)
    widths = [appearance.font_metrics.horizontalAdvance(name) + padding for name in names]
    column_count = _fit_column_count(widths, max_width + COLUMN_GAP_POINTS * scale)
    return LegendLayout(tuple(marks), names, column_count)


class ChartLegendItem(pg.LegendItem):
    """A legend that cannot be moved. The entries of `hidden_names` are faded."""

    def __init__(
        self, entries: LegendLayout, appearance: Appearance, hidden_names: frozenset[str]
    ) -> None:
        self.entries, scale, column_count = entries, appearance.scale, entries.column_count
        super().__init__(
            size=(0, 0),
            horSpacing=SAMPLE_GAP_POINTS * scale,
            frame=False,
            labelTextColor=appearance.text_colour,
            labelTextSize=f"{appearance.font.pixelSize()}px",
            colCount=column_count,
        )
        self.setFlag(self.GraphicsItemFlag.ItemIgnoresTransformations, False)
        self.layout.setContentsMargins(0, 0, 0, 0)
        for mark, name in zip(entries.marks, entries.names, strict=True):
            self.addItem(_MarkSample(mark, appearance), escape_markup(name))
            label = self.items[-1][1]
            if mark.name in hidden_names:
                for item in self.items[-1]:
                    item.setOpacity(HIDDEN_ENTRY_OPACITY)
            label.item.document().setDocumentMargin(0)
            label.item.setFont(appearance.font)
            label.updateMin()
            label.setMaximumHeight(label.minimumHeight())
            self.layout.setAlignment(label, Qt.AlignmentFlag.AlignVCenter)
        for column in range(column_count - 1):
            self.layout.setColumnSpacing(2 * column + 1, COLUMN_GAP_POINTS * scale)
        self.layout.invalidate()
        self.resize(self.layout.preferredSize())
        self.layout.activate()

    def find_entry_name(self, position: QPointF) -> str | None:
        """Return the name of the mark whose entry contains the scene `position`, or None."""
        for mark, (sample, label) in zip(self.entries.marks, self.items, strict=True):
            if sample.sceneBoundingRect().united(label.sceneBoundingRect()).contains(position):
                return mark.name
        return None

    def hoverEvent(self, event: object) -> None:
        """Do not claim drags, with which pyqtgraph would move the legend."""

    def mouseDragEvent(self, event: object) -> None:
        """Ignore the drag."""


def _fit_column_count(widths: list[float], max_width: float) -> int:
    for count in range(len(widths), 1, -1):
        if sum(max(widths[column::count]) for column in range(count)) <= max_width:
            return count
    return 1
