"""One layer of pyqtgraph items for each kind of mark."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Protocol

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsSimpleTextItem

from castclaw_gui.charts.chart import (
    BandMark,
    BarMark,
    ChartMark,
    LevelMark,
    LineMark,
    ScatterMark,
    SpanMark,
    to_floats,
)
from castclaw_gui.charts.items.appearance import Appearance
from castclaw_gui.charts.items.text_items import elide_text
from castclaw_gui.charts.styles import BAND_OPACITY, BAR_OPACITY, SPAN_OPACITY, STYLES, Style
from castclaw_gui.charts.viewport import Viewport, find_isolated_points
from castclaw_gui.domain.dataset import Floats

MARKER_SIZE_POINTS = 4.6
MAX_SYMBOL_COUNT = 40
"""More visible markers than this are drawn as small dots."""
MAX_DOTTED_X_SPAN = 14
"""A line shows a symbol at each point when the view is at most this wide."""
MAX_JOINED_POINT_COUNT = 60
"""A thick raster line with more points is drawn as segments, since Qt's joins are slow."""
HAIRLINE_LENGTH_RATIO, ALIASED_LENGTH_RATIO = 25, 60
"""A raster line's length, in view widths, above which it is one pixel wide, and then aliased."""
MIN_LABELLED_SPAN_POINTS = 26


class Layer(Protocol):
    """The items that draw one mark."""

    def update(self, viewport: Viewport) -> None:
        """Give the items the data that is visible in `viewport`."""


class _Curve(pg.PlotCurveItem):
    """A curve whose bounds are the viewport, which saves pyqtgraph computing them each frame."""

    _bounds = QRectF()

    def __init__(self, style: Style, appearance: Appearance, parent: QGraphicsItem) -> None:
        self._pen, self._is_vector = appearance.create_line_pen(style), appearance.is_vector
        self._hairline_pen = QPen(self._pen)
        self._hairline_pen.setWidth(1)
        super().__init__(pen=self._pen, connect="finite", antialias=True)
        self.setParentItem(parent)

    def boundingRect(self) -> QRectF:
        return self._bounds

    def set_points(self, x: Floats, y: Floats, viewport: Viewport) -> None:
        is_visible = len(x) > 1 and bool(x[-1] >= 0 and x[0] <= viewport.width)
        self.setVisible(is_visible)
        if is_visible:
            if not self._is_vector:
                self._select_raster_options(y, viewport.width)
            self.setData(x, y)
            self._bounds = QRectF(0, 0, viewport.width, viewport.height)

    def _select_raster_options(self, y: Floats, width: float) -> None:
        """Avoid what Qt rasterises slowly: long thick strokes and their joins."""
        length_ratio = float(np.nansum(np.abs(np.diff(y)))) / width
        pen = self._hairline_pen if length_ratio > HAIRLINE_LENGTH_RATIO else self._pen
        # A dash pattern restarts in each segment, so only solid lines are segmented.
        is_segmented = (
            pen.widthF() > 1 and not pen.dashPattern() and len(y) > MAX_JOINED_POINT_COUNT
        )
        self.opts.update(
            pen=pen,
            antialias=length_ratio <= ALIASED_LENGTH_RATIO,
            segmentedLineMode="on" if is_segmented else "off",
        )


class _Symbols:
    """A scatter item that is created when it first has a visible point."""

    def __init__(self, style: Style, appearance: Appearance, parent: QGraphicsItem) -> None:
        self._style, self._appearance, self._parent = style, appearance, parent
        self._item: pg.ScatterPlotItem | None = None

    def set_points(self, x: Floats, y: Floats, size_points: float, viewport: Viewport) -> None:
        visible = np.isfinite(y) & (x >= 0) & (x <= viewport.width)
        if not visible.any():
            self.hide()
            return
        if self._item is None:
            self._item = self._create_item()
        self._item.setData(x[visible], y[visible], size=size_points * self._appearance.scale)
        self._item.show()

    def hide(self) -> None:
        if self._item is not None:
            self._item.hide()

    def _create_item(self) -> pg.ScatterPlotItem:
        item = pg.ScatterPlotItem(
            symbol=self._style.symbol,
            pen=QPen(Qt.PenStyle.NoPen),
            brush=self._appearance.create_brush(self._style),
            antialias=True,
            useCache=not self._appearance.is_vector,
        )
        item.setZValue(0.5)
        item.setParentItem(self._parent)
        return item


def _create_bars(
    style: Style, opacity: float, appearance: Appearance, parent: QGraphicsItem
) -> pg.BarGraphItem:
    brush = appearance.create_brush(style, opacity)
    bars = pg.BarGraphItem(x0=[], x1=[], y0=[], y1=[], brush=brush, pen=QPen(Qt.PenStyle.NoPen))
    bars.setParentItem(parent)
    return bars


class _LineLayer:
    def __init__(self, line: LineMark, appearance: Appearance, parent: QGraphicsItem) -> None:
        self._line = line
        self._curve = _Curve(STYLES[line.role], appearance, parent)
        self._symbols = _Symbols(STYLES[line.role], appearance, parent)

    def update(self, viewport: Viewport) -> None:
        line, (start, end) = self._line, viewport.x_range
        if not viewport.overlaps(line.x):
            self._curve.hide()
            self._symbols.hide()
            return
        x, y = viewport.map_points(line.x, line.y)
        self._curve.set_points(x, y, viewport)
        is_dotted = end - start <= MAX_DOTTED_X_SPAN and line.role != "bound"
        mask = np.isfinite(y) if is_dotted else find_isolated_points(y)
        size_points = 3.6 if is_dotted or len(x) == 1 else 1.9
        self._symbols.set_points(x[mask], y[mask], size_points, viewport)


class _BandLayer:
    def __init__(self, band: BandMark, appearance: Appearance, parent: QGraphicsItem) -> None:
        self._band = band
        self._edges = [pg.PlotCurveItem(connect="finite") for _ in range(2)]
        brush = appearance.create_brush(STYLES[band.role], BAND_OPACITY)
        self._fill = pg.FillBetweenItem(*self._edges, brush=brush)
        self._fill.setZValue(0)
        self._fill.setParentItem(parent)
        for edge in self._edges:
            edge.blockSignals(True)  # The path is updated once, after both edges.
            edge.hide()
            edge.setParentItem(self._fill)

    def update(self, viewport: Viewport) -> None:
        x, low, high = viewport.compute_envelope(self._band.x, self._band.low, self._band.high)
        gaps = np.where(np.isfinite(low + high), 0, np.nan)
        # An isolated step becomes two points half a step apart, so that it has an area.
        isolated = find_isolated_points(gaps)
        counts = 1 + isolated
        x = (x + 0.25 * isolated).repeat(counts)
        x[(np.cumsum(counts) - 2)[isolated]] -= 0.5
        for edge, y in zip(self._edges, (low, high), strict=True):
            edge.setData(viewport.map_x(x), viewport.map_y(y + gaps).repeat(counts))
        self._fill.updatePath()


class _MarkerLayer:
    def __init__(self, markers: ScatterMark, appearance: Appearance, parent: QGraphicsItem) -> None:
        self._markers = markers
        self._symbols = _Symbols(STYLES[markers.role], appearance, parent)

    def update(self, viewport: Viewport) -> None:
        x, y = viewport.map_points(self._markers.x, self._markers.y)
        size_points = MARKER_SIZE_POINTS if np.isfinite(y).sum() < MAX_SYMBOL_COUNT else 2
        self._symbols.set_points(x, y, size_points, viewport)


class _BarLayer:
    def __init__(self, bars: BarMark, appearance: Appearance, parent: QGraphicsItem) -> None:
        self._bars, self._scale = bars, appearance.scale
        self._item = _create_bars(STYLES[bars.role], BAR_OPACITY, appearance, parent)

    def update(self, viewport: Viewport) -> None:
        x, y = viewport.map_points(self._bars.x, self._bars.y)
        base = np.zeros(len(x)) if self._bars.base is None else self._bars.base
        baseline = viewport.map_points(self._bars.x, base)[1][np.isfinite(y)]
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        start, end = viewport.x_range
        half_width = max(0.3 * self._scale, self._bars.width * viewport.width / (end - start)) / 2
        self._item.setOpts(x0=x - half_width, x1=x + half_width, y0=baseline, y1=y)


class _RuleLayer:
    """A horizontal level, or a span of zero width."""

    def __init__(
        self, rule: LevelMark | SpanMark, appearance: Appearance, parent: QGraphicsItem
    ) -> None:
        self._rule = rule
        self._curve = _Curve(STYLES[rule.role], appearance, parent)

    def update(self, viewport: Viewport) -> None:
        if isinstance(self._rule, LevelMark):
            x, y = to_floats([0, viewport.width]), viewport.map_y(self._rule.y).repeat(2)
        else:
            x, y = viewport.map_x(self._rule.start).repeat(2), to_floats([0, viewport.height])
        self._curve.set_points(x, y, viewport)


class _SpanLayer:
    """Spans of one role as a single item, since a chart can have hundreds of holidays."""

    def __init__(
        self, spans: list[SpanMark], appearance: Appearance, parent: QGraphicsItem
    ) -> None:
        self._spans, self._appearance = spans, appearance
        self._ranges = to_floats([(span.start, span.end) for span in spans])
        self._item = _create_bars(STYLES[spans[0].role], SPAN_OPACITY, appearance, parent)
        self._labels: list[QGraphicsSimpleTextItem] = []

    def update(self, viewport: Viewport) -> None:
        left, right = viewport.map_x(np.clip(self._ranges, *viewport.x_range)).T
        visible, scale = right > left, self._appearance.scale
        top = np.zeros(visible.sum())
        self._item.setOpts(x0=left[visible], x1=right[visible], y0=top, y1=top + viewport.height)
        indexes = np.flatnonzero(right - left > MIN_LABELLED_SPAN_POINTS * scale)
        while len(self._labels) < len(indexes):
            self._labels.append(self._appearance.create_label(self._item))
        for position, label in enumerate(self._labels):
            label.setVisible(position < len(indexes))
        for label, index in zip(self._labels, indexes, strict=False):
            width = right[index] - left[index] - 5 * scale
            label.setText(self._wrap_name(self._spans[index].name, width))
            label.setPos(left[index] + 3 * scale, 2 * scale)

    def _wrap_name(self, name: str, width: float) -> str:
        font = self._appearance.font
        first_line = elide_text(name, font, width)
        if first_line == name or " " not in first_line:
            return first_line
        first_line = first_line.rpartition(" ")[0]
        return f"{first_line}\n{elide_text(name[len(first_line) + 1 :], font, width)}"


def create_layers(
    marks: Sequence[ChartMark], appearance: Appearance, parent: QGraphicsItem
) -> Iterator[Layer]:
    """Create the layers of `marks` under `parent`, whose coordinates are viewport pixels."""
    spans = [mark for mark in marks if isinstance(mark, SpanMark) and mark.start != mark.end]
    for _, group in groupby(spans, lambda span: span.role):
        yield _SpanLayer(list(group), appearance, parent)
    for mark in marks:
        match mark:
            case LineMark():
                yield _LineLayer(mark, appearance, parent)
            case BandMark():
                yield _BandLayer(mark, appearance, parent)
            case ScatterMark():
                yield _MarkerLayer(mark, appearance, parent)
            case BarMark():
                yield _BarLayer(mark, appearance, parent)
            case _ if isinstance(mark, LevelMark) or mark.start == mark.end:
                yield _RuleLayer(mark, appearance, parent)
