"""Draws on a PDF page, in points. All text is plain, so markup has no effect."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QImage,
    QPainter,
    QPen,
    QTextLayout,
    QTextOption,
)

from castclaw_gui.charts.axes import CategoryAxis
from castclaw_gui.charts.chart import Chart
from castclaw_gui.charts.items.appearance import Appearance
from castclaw_gui.charts.items.chart_item import paint_chart
from castclaw_gui.charts.items.text_items import (
    MAX_LINE_LENGTH,
    create_font,
    replace_control_characters,
)
from castclaw_gui.project.events import Label

PIXELS_PER_POINT = 10
TEXT_COLOUR, MUTED_COLOUR, RULE_COLOUR = "#1b2430", "#5b6675", "#d5dae1"
TINT_COLOUR, ACCENT_COLOUR = "#f3f5f8", "#0b4f94"
LABEL_COLOURS: dict[Label, tuple[str, str]] = {
    "user input": ("#0a5c45", "#ddf3ea"),
    "model output": ("#0b4f94", "#dfecfa"),
    "retrieved context": ("#7a4b00", "#fbeed2"),
    "derived analysis": ("#4a5261", "#e9ebef"),
}
"""The foreground and background of each label."""
LABEL_WIDTH = 61.0
_CHINESE_CHARACTER = re.compile(r"[\u3400-\u9fff]")


class Box(NamedTuple):
    """A rectangle on the page, in points."""

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class TextStyle:
    """The size in points, the colour and the weight of text."""

    size: float
    colour: str = TEXT_COLOUR
    bold: bool = False
    monospace: bool = False

    @property
    def leading(self) -> float:
        """The distance between baselines."""
        return self.size * 1.32


BODY, SMALL, CAPTION = TextStyle(9.5), TextStyle(8), TextStyle(7.2, MUTED_COLOUR)
STRONG = TextStyle(9.5, bold=True)


class Canvas:
    """Measures and draws text, shapes and charts with a painter on a PDF."""

    def __init__(self, painter: QPainter) -> None:
        self._painter = painter
        self._fonts: dict[TextStyle, tuple[QFont, QFontMetricsF]] = {}
        self.chinese_characters: set[str] = set()
        """Those of all wrapped text and of all drawn charts."""

    def measure_text(self, text: str, style: TextStyle) -> float:
        """Return the width of one line."""
        metrics = self._get_font(style)[1]
        return metrics.horizontalAdvance(text[:MAX_LINE_LENGTH]) / PIXELS_PER_POINT

    def wrap_text(
        self, text: str, style: TextStyle, width: float, max_lines: int | None = None
    ) -> list[str]:
        """Split `text` into lines. With `max_lines`, elide the last of those if text remains."""
        text = replace_control_characters(text[: max_lines and max_lines * MAX_LINE_LENGTH])
        self.chinese_characters.update(_CHINESE_CHARACTER.findall(text))
        lines = [
            line
            for paragraph in text.split("\n")
            for line in self._split_lines(paragraph, style, width)
        ]
        if max_lines and len(lines) > max_lines:
            remainder = " ".join(lines[max_lines - 1 : max_lines + 1]) + "…"
            metrics = self._get_font(style)[1]
            lines[max_lines - 1 :] = [
                metrics.elidedText(remainder, Qt.TextElideMode.ElideRight, width * PIXELS_PER_POINT)
            ]
        return lines

    def elide_text(self, text: str, style: TextStyle, width: float) -> str:
        """Return `text` as one line that fits in `width`."""
        return self.wrap_text(text, style, width, 1)[0]

    def draw_text(self, x: float, y: float, text: str, style: TextStyle, align: float = 0) -> None:
        """Draw one line with its top at `y`. `align` is 0 to start at `x`, and 1 to end there."""
        left = x - align * self.measure_text(text, style) if align else x
        self._painter.setFont(self._get_font(style)[0])
        self._painter.setPen(QColor(style.colour))
        self._painter.drawText(QPointF(left, y + style.size) * PIXELS_PER_POINT, text)

    def draw_lines(
        self, x: float, y: float, lines: list[str], style: TextStyle, align: float = 0
    ) -> None:
        """Draw consecutive lines of text."""
        for index, line in enumerate(lines):
            self.draw_text(x, y + index * style.leading, line, style, align)

    def draw_label(self, x: float, y: float, label: Label) -> None:
        """Draw the badge that names an item's provenance."""
        foreground, background = LABEL_COLOURS[label]
        self.fill_box(Box(x, y + 0.6, LABEL_WIDTH, 9.6), background, radius=4.8)
        self.draw_text(x + LABEL_WIDTH / 2, y + 1.4, label, TextStyle(6.2, foreground), 0.5)

    def fill_box(self, box: Box, colour: str, radius: float = 0) -> None:
        """Fill `box`, with corners rounded by `radius`."""
        self._painter.setPen(Qt.PenStyle.NoPen)
        self._painter.setBrush(QColor(colour))
        radius *= PIXELS_PER_POINT
        self._painter.drawRoundedRect(_convert_to_pixels(box), radius, radius)

    def draw_rule(
        self, x: float, y: float, width: float, colour: str = RULE_COLOUR, thickness: float = 0.4
    ) -> None:
        """Draw a horizontal line."""
        pen = QPen(QColor(colour), thickness * PIXELS_PER_POINT)
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        self._painter.setPen(pen)
        rect = _convert_to_pixels(Box(x, y, width, 0))
        self._painter.drawLine(QLineF(rect.topLeft(), rect.topRight()))

    def draw_image(self, image: QImage, box: Box) -> None:
        """Draw `image`, scaled to `box`."""
        self._painter.drawImage(_convert_to_pixels(box), image)

    def draw_chart(self, chart: Chart, box: Box) -> None:
        """Draw `chart` as vectors, without its title and note."""
        categories = chart.axis.names if isinstance(chart.axis, CategoryAxis) else ()
        for text in (chart.unit, *categories, *(mark.name for mark in chart.marks)):
            self.chinese_characters.update(_CHINESE_CHARACTER.findall(text[:MAX_LINE_LENGTH]))
        appearance = Appearance(PIXELS_PER_POINT, is_vector=True)
        paint_chart(self._painter, chart, appearance, _convert_to_pixels(box))

    def _get_font(self, style: TextStyle) -> tuple[QFont, QFontMetricsF]:
        if style not in self._fonts:
            font = create_font(round(style.size * PIXELS_PER_POINT), style.bold, style.monospace)
            self._fonts[style] = font, QFontMetricsF(font, self._painter.device())
        return self._fonts[style]

    def _split_lines(self, text: str, style: TextStyle, width: float) -> Iterator[str]:
        if self.measure_text(text, style) <= width:
            yield text
            return
        layout = QTextLayout(text, self._get_font(style)[0], self._painter.device())
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        layout.setTextOption(option)
        encoded = text.encode("utf-16-le", "replace")  # Qt's offsets count UTF-16 code units.
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            line.setLineWidth(width * PIXELS_PER_POINT)
            start = 2 * line.textStart()
            yield encoded[start : start + 2 * line.textLength()].decode("utf-16-le").rstrip()
        layout.endLayout()


def _convert_to_pixels(box: Box) -> QRectF:
    return QRectF(*(length * PIXELS_PER_POINT for length in box))
