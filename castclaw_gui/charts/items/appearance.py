"""Converts chart styles to Qt pens, brushes and fonts for one output device."""

from dataclasses import dataclass
from functools import cached_property

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetricsF, QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsSimpleTextItem

from castclaw_gui.charts.items.text_items import create_font
from castclaw_gui.charts.styles import Style

FONT_SIZE_POINTS = 6.9
POINTS_PER_STYLE_WIDTH = 0.72
MAX_HAIRLINE_WIDTH = 1.4
"""On a raster device, a pen up to this many pixels wide becomes one pixel, Qt's fast path."""


@dataclass(frozen=True)
class Appearance:
    """The resolution and colour scheme of an output device."""

    scale: float
    """Logical pixels per point."""
    is_dark: bool = False
    is_vector: bool = False
    """Whether the output is a PDF or an SVG, which must contain no bitmap."""
    pixel_ratio: float = 1
    """Device pixels per logical pixel."""

    @cached_property
    def font(self) -> QFont:
        """The font of all text in a chart."""
        return create_font(round(FONT_SIZE_POINTS * self.scale))

    @cached_property
    def font_metrics(self) -> QFontMetricsF:
        """The metrics of `font`."""
        return QFontMetricsF(self.font)

    @property
    def text_colour(self) -> str:
        """The colour of the legend's text."""
        return "#e4e7eb" if self.is_dark else "#1b2430"

    @property
    def axis_colour(self) -> str:
        """The colour of axis lines, tick labels and span labels."""
        return "#9aa4b1" if self.is_dark else "#5b6675"

    @property
    def grid_colour(self) -> str:
        """The colour of grid lines."""
        return "#2a2e36" if self.is_dark else "#e6e9ee"

    def create_pen(self, colour: str, width_points: float, dash: tuple[int, ...] = ()) -> QPen:
        """Create a pen. `dash` alternates dash and gap lengths, in pen widths."""
        width = width_points * self.scale * self.pixel_ratio
        dash_scale = 1.0
        if not self.is_vector and width <= MAX_HAIRLINE_WIDTH:
            width, dash_scale = 1, 1.5
        pen: QPen = pg.mkPen(colour, width=width, cosmetic=not self.is_vector)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        # Square caps close the joins of a line that is drawn as segments.
        pen.setCapStyle(Qt.PenCapStyle.FlatCap if dash else Qt.PenCapStyle.SquareCap)
        if dash:
            pen.setDashPattern([length * dash_scale for length in dash])
        return pen

    def create_line_pen(self, style: Style) -> QPen:
        """Create the pen for a line in `style`."""
        width_points = style.width * POINTS_PER_STYLE_WIDTH
        return self.create_pen(style.get_colour(self.is_dark), width_points, style.dash)

    def create_brush(self, style: Style, opacity: float = 1) -> QBrush:
        """Create a brush in the colour of `style`."""
        colour = QColor(style.get_colour(self.is_dark))
        colour.setAlphaF(opacity)
        return QBrush(colour)

    def create_label(self, parent: QGraphicsItem) -> QGraphicsSimpleTextItem:
        """Create an empty plain-text label in the colour of the axes."""
        label = QGraphicsSimpleTextItem(parent)
        label.setFont(self.font)
        label.setBrush(QColor(self.axis_colour))
        return label
