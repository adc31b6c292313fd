"""pyqtgraph axes for values, categories and the rows of a time grid."""

import math
from datetime import datetime, time
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from castclaw_gui.charts.axes import Axis, CategoryAxis, TimeAxis
from castclaw_gui.charts.items.appearance import Appearance
from castclaw_gui.charts.items.text_items import elide_text
from castclaw_gui.charts.items.zoom_levels import DAY_FORMAT, ZOOM_LEVELS

TickLevels = list[tuple[float, list[float]]]
"""pyqtgraph's format: the spacing and the positions of each level of ticks."""

LABEL_GAP_POINTS = 8
MAX_LABEL_WIDTH_POINTS = 110
MAX_CATEGORY_TICK_COUNT = 13
VALUE_TICK_SPACING_POINTS = 55
"""Ticks are at most this far apart on the value axis."""


class StyledAxisItem(pg.AxisItem):
    """An axis with one level of ticks that paints on any device, with or without a view."""

    picture: Any
    _bounds = QRectF()

    def __init__(self, orientation: str, appearance: Appearance) -> None:
        super().__init__(orientation=orientation)
        self.appearance = appearance
        self.autoSIPrefix = False
        self.setPen(appearance.create_pen(appearance.axis_colour, 0.4))
        self.setTextPen(appearance.axis_colour)
        self.setStyle(
            tickFont=appearance.font,
            tickLength=round(2.5 * appearance.scale),
            tickTextOffset=round(appearance.scale),
            tickAlpha=255,
            maxTickLevel=0,
            autoExpandTextSpace=False,
        )

    def deviceTransform_(self) -> Any:
        """Return the scene transform. pyqtgraph's own needs a view, which an export lacks."""
        return self.sceneTransform()

    def boundingRect(self) -> QRectF:
        """Return the area with a margin for end labels, which pyqtgraph would otherwise drop."""
        return self._bounds

    def set_area(self, area: QRectF, grid_width: float = 0) -> None:
        """Place the axis in `area`. Grid lines extend `grid_width` pixels to its right."""
        scale = self.appearance.scale
        x, y = MAX_LABEL_WIDTH_POINTS * scale, scale * (5 if grid_width else 1)
        bounds = QRectF(0, 0, area.width() + grid_width, area.height()).adjusted(-x, -y, x, y)
        if bounds != self._bounds:
            self.prepareGeometryChange()
            self._bounds = bounds
        if self.orientation == "left":
            self.setWidth(area.width())
        else:
            self.setHeight(area.height())
        self.setGeometry(area)

    def paint(self, painter: QPainter, *_: object) -> None:
        """Paint directly. pyqtgraph records a QPicture, which rescales at a PDF's resolution."""
        if self.picture is None:  # pyqtgraph resets this attribute to invalidate its cache.
            self.picture = self.generateDrawSpecs(painter)
        if self.picture:
            area = self.mapRectFromParent(self.parentItem().rect())
            for rect, _flags, _text in self.picture[2]:
                rect.moveLeft(max(area.left(), min(rect.left(), area.right() - rect.width())))
            self.drawPicture(painter, *self.picture)


class ValueAxisItem(StyledAxisItem):
    """The y axis, with grid lines and thousands separators."""

    def __init__(self, appearance: Appearance) -> None:
        super().__init__("left", appearance)
        self.setPen(QPen(Qt.PenStyle.NoPen))
        self.setTickPen(appearance.create_pen(appearance.grid_colour, 0.4))
        self.setGrid(255)

    def tickSpacing(self, low: float, high: float, size: float) -> Any:
        """Return pyqtgraph's round spacing, at a density that is independent of the resolution."""
        interval_count = size / self.appearance.scale / VALUE_TICK_SPACING_POINTS
        # pyqtgraph makes at least 2.25 * sqrt(size / 300) intervals.
        nominal_size, span = 300 * (interval_count / 2.25) ** 2, high - low
        min_spacing = span * self.appearance.font.pixelSize() * 1.1 / max(size, 1)
        # On a short axis even that many labels overlap.
        while (levels := super().tickSpacing(0, span, nominal_size))[0][0] < min_spacing:
            span *= 1.5
        return levels

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        """Format `values` with the digits that distinguish them."""
        decimals = max(0, -math.floor(math.log10(spacing) + 1e-9))
        if decimals <= 6 and max(map(abs, values), default=0) < 1e12:
            return [f"{value:z,.{decimals}f}" for value in values]
        return [f"{round(value / spacing) * spacing:.12g}" for value in values]

    def measure_width(self, height: float) -> float:
        """Return the width in pixels that the labels need on an axis `height` pixels long."""
        widths = [
            self.appearance.font_metrics.horizontalAdvance(label)
            for spacing, values in self.tickValues(*self.range, height)
            for label in self.tickStrings(values, 1, spacing)
        ]
        return max(widths, default=0) + 5 * self.appearance.scale


class CategoryAxisItem(StyledAxisItem):
    """An x axis whose integer positions have names."""

    def __init__(self, axis: CategoryAxis, appearance: Appearance) -> None:
        super().__init__("bottom", appearance)
        self._axis = axis
        longest_names = sorted(axis.names, key=len)[-MAX_CATEGORY_TICK_COUNT:]
        widths = map(
            appearance.font_metrics.horizontalAdvance, map(self._elide_name, longest_names)
        )
        self._label_width = max(widths, default=0) + LABEL_GAP_POINTS * appearance.scale

    def tickSpacing(self, start: float, end: float, size: float) -> list[tuple[int, int]]:
        """Return the smallest integer spacing at which labels do not overlap."""
        tick_count = min(MAX_CATEGORY_TICK_COUNT, size / self._label_width)
        return [(max(1, math.ceil((end - start) / tick_count)), 0)]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        """Return the names at `values`."""
        return [self._elide_name(self._axis.format_label(value)) for value in values]

    def _elide_name(self, name: str) -> str:
        max_width = MAX_LABEL_WIDTH_POINTS * self.appearance.scale
        return elide_text(name, self.appearance.font, max_width)


class _CachedTicks(NamedTuple):
    start: float
    end: float
    labels: dict[float, str]


def _format_tick(moment: datetime, pattern: str) -> str:
    if pattern == DAY_FORMAT or ("%H" in pattern and moment.time() == time.min):
        return f"{moment.day} {moment:%b}"  # strftime has no portable day without a leading zero.
    return moment.strftime(pattern)


class TimeAxisItem(StyledAxisItem, pg.DateAxisItem):
    """An x axis of grid rows. pyqtgraph picks round wall-clock times, which map back to rows."""

    def __init__(self, axis: TimeAxis, appearance: Appearance) -> None:
        super().__init__("bottom", appearance)
        self._axis = axis
        self._cache: dict[object, _CachedTicks] = {}
        # Wall-clock times are passed as if they were UTC, so the system's zone has no effect.
        self.utcOffset = 0
        self.fontMetrics = appearance.font_metrics
        self.zoomLevels = {
            spacing: level
            for spacing, level in ZOOM_LEVELS.items()
            if spacing >= 0.7 * axis.grid.step_seconds
        }

    def linkToView(self, view: pg.ViewBox) -> None:
        """Link to `view` without DateAxisItem's limits, which are in seconds and not in rows."""
        pg.AxisItem.linkToView(self, view)

    def tickValues(self, start: float, end: float, size: float) -> TickLevels:
        """Return the rows of round local times, far enough apart for their labels."""
        seconds_per_pixel = (end - start) * self._axis.grid.step_seconds / size
        while True:
            self.setZoomLevelForDensity(seconds_per_pixel)
            rows = [row for row in self._get_labels(start, end) if start <= row <= end]
            # Skipped days, such as weekends, move ticks closer together.
            min_gap = min((b - a for a, b in pairwise(rows)), default=math.inf)
            label_width = self.fontMetrics.horizontalAdvance(self.zoomLevel.exampleText)
            min_pixels = label_width + LABEL_GAP_POINTS * self.appearance.scale
            if min_gap * size / (end - start) >= min_pixels:
                return [(self.minSpacing, rows)]
            if self.zoomLevel is self.zoomLevels[math.inf]:
                return [(self.minSpacing, rows[:1])]
            seconds_per_pixel *= 1.3

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        """Return the local time of each row that `tickValues` last returned."""
        return [self._cache[self.zoomLevel].labels[row] for row in values]

    def _get_labels(self, start: float, end: float) -> dict[float, str]:
        """Return the current level's labels by row, computed for a view's width on each side."""
        cached = self._cache.get(self.zoomLevel)
        if cached is None or start < cached.start or end > cached.end:
            start, end = 2 * start - end, 2 * end - start
            cached = _CachedTicks(start, end, self._compute_labels(start, end))
            self._cache[self.zoomLevel] = cached
        return cached.labels

    def _compute_labels(self, start: float, end: float) -> dict[float, str]:
        grid, pattern = self._axis.grid, self.zoomLevel.tickSpecs[0].format
        # A tick maps to the first row at or after it, so start from the row before the range.
        bounds = [self._axis.clamp_row(x) for x in (math.ceil(start) - 1, math.floor(end))]
        low, high = grid.get_wall_times(bounds).to_numpy().astype("M8[s]").astype(np.int64).tolist()
        [(_, timestamps)] = self.zoomLevel.tickValues(low, high, self.minSpacing)
        rows = self._find_rows(timestamps)
        labels = (_format_tick(moment, pattern) for moment in grid.get_wall_times(rows))
        return dict(zip(rows.tolist(), labels, strict=True))

    def _find_rows(self, timestamps: list[float]) -> np.ndarray:
        grid = self._axis.grid
        moments = pd.DatetimeIndex(np.array(timestamps, np.int64).astype("M8[s]"))
        if grid.zone:
            is_dst = np.ones(len(moments), bool)
            moments = moments.tz_localize(grid.zone, is_dst, "shift_forward").tz_convert(None)
        return np.unique(grid.find_rows(moments.to_numpy()))


def create_x_axis_item(axis: Axis, appearance: Appearance) -> StyledAxisItem:
    """Create the item that draws `axis`."""
    if isinstance(axis, TimeAxis):
        return TimeAxisItem(axis, appearance)
    return CategoryAxisItem(axis, appearance)
