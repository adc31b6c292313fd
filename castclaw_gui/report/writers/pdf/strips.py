"""Converts blocks to strips: full-width pieces that a page break never splits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched

from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project.events import Label
from castclaw_gui.query.status.status import StatusTile
from castclaw_gui.report.document import ChartBlock, KeyFigures, Tone
from castclaw_gui.report.writers.pdf.canvas import (
    ACCENT_COLOUR,
    BODY,
    CAPTION,
    LABEL_WIDTH,
    MUTED_COLOUR,
    STRONG,
    TINT_COLOUR,
    Box,
    Canvas,
    TextStyle,
)

TONE_COLOURS = {
    "plain": ("#9aa4b2", TINT_COLOUR),
    "good": ("#00805f", "#eaf6f1"),
    "warning": ("#c77700", "#fdf5e6"),
}
GUTTER = 18
MAX_STRIP_LINE_COUNT = 12
"""A longer paragraph or row is split into several strips, so that it can span pages."""


@dataclass(frozen=True)
class Strip:
    """A full-width piece of a page, which a page break never splits."""

    height: float
    draw: Callable[[float], None]
    """Takes the y of its top. x counts from the left margin."""
    space_before: float = 0
    """The gap above it, unless it is the first on a page."""
    is_kept_with_next: bool = False
    """Whether the next strip must be on the same page."""
    header: Strip | None = None
    """The strip that is repeated above it if it is the first on a page."""


def create_text_strip(
    canvas: Canvas,
    text: str,
    style: TextStyle,
    width: float,
    space_before: float,
    max_lines: int | None = None,
) -> Strip:
    """Create a strip of wrapped text."""
    lines = canvas.wrap_text(text, style, width, max_lines)
    return Strip(
        len(lines) * style.leading, lambda y: canvas.draw_lines(0, y, lines, style), space_before
    )


def create_title_strip(canvas: Canvas, text: str, width: float) -> Strip:
    """Create a section's underlined title."""

    def draw_strip(y: float) -> None:
        canvas.draw_text(0, y, text, TextStyle(13, ACCENT_COLOUR, bold=True))
        canvas.draw_rule(0, y + 19, width, ACCENT_COLOUR, 0.8)

    return Strip(19, draw_strip, 22, is_kept_with_next=True)


def draw_caption(canvas: Canvas, box: Box, title: str, label: Label | None) -> None:
    """Draw a block's title, with its provenance label at the right."""
    canvas.draw_lines(box.x, box.y, _wrap_caption(canvas, title, box.width), STRONG)
    if label:
        canvas.draw_label(box.x + box.width - LABEL_WIDTH, box.y + 0.8, label)


def _wrap_caption(canvas: Canvas, title: str, width: float) -> list[str]:
    return canvas.wrap_text(title, STRONG, width - LABEL_WIDTH - 8, 3)


def measure_caption(canvas: Canvas, title: str, width: float) -> float:
    """Return the height of what `draw_caption` draws."""
    return len(_wrap_caption(canvas, title, width)) * STRONG.leading


def create_callout_strips(
    canvas: Canvas, title: str, text: str, label: Label | None, tone: Tone, width: float
) -> list[Strip]:
    """Create a titled paragraph on a tinted background."""
    border, background = TONE_COLOURS[tone]
    batches = list(
        batched(canvas.wrap_text(text, BODY, width - 20), MAX_STRIP_LINE_COUNT, strict=False)
    )

    def create_strip(index: int) -> Strip:
        top = 0 if index else 7.5 + measure_caption(canvas, title, width - 18)
        height = top + len(batches[index]) * BODY.leading + 6 * (index == len(batches) - 1)

        def draw_strip(y: float) -> None:
            canvas.fill_box(Box(0, y, width, height), background)
            canvas.fill_box(Box(0, y, 2.5, height), border)
            if not index:
                draw_caption(canvas, Box(11, y + 6, width - 18, 0), title, label)
            canvas.draw_lines(11, y + top, list(batches[index]), BODY)

        return Strip(height, draw_strip, 0 if index else 8)

    return list(map(create_strip, range(len(batches))))


def create_key_figures_strips(canvas: Canvas, block: KeyFigures, width: float) -> list[Strip]:
    """Create a caption, and a tile for each key figure."""
    tiles = [
        StatusTile(f.name, "–" if f.value is None else format_number(f.value) + f.unit, f.detail)
        for f in block.figures
    ]
    caption = Strip(
        13, lambda y: draw_caption(canvas, Box(0, y, width, 0), block.title, block.label), 12, True
    )
    return [caption, create_tile_strip(canvas, tiles, width, 3)]


def create_tile_strip(
    canvas: Canvas, tiles: Sequence[StatusTile], width: float, space_before: float
) -> Strip:
    """Create a row of tiles. Each is as much wider than the others as its value needs."""
    large_style, name_style = TextStyle(17, ACCENT_COLOUR, True), TextStyle(8, MUTED_COLOUR)
    free_width = width + 6 - 20 * len(tiles)
    sizes = [max(canvas.measure_text(tile.value, large_style), 70) for tile in tiles]
    widths = [free_width * size / sum(sizes) for size in sizes]
    value_style = TextStyle(17 * min(1, free_width / sum(sizes)), ACCENT_COLOUR, True)
    names = [
        canvas.wrap_text(t.label, name_style, w, 2) for t, w in zip(tiles, widths, strict=True)
    ]
    details = [canvas.wrap_text(t.detail, CAPTION, w) for t, w in zip(tiles, widths, strict=True)]
    value_top = 5 + name_style.leading * max(map(len, names))
    height = value_top + 26.5 + CAPTION.leading * max(map(len, details))

    def draw_strip(y: float) -> None:
        x = 0.0
        for index, tile in enumerate(tiles):
            canvas.fill_box(Box(x, y, widths[index] + 14, height), TINT_COLOUR, radius=3)
            canvas.draw_lines(x + 7, y + 5, names[index], name_style)
            canvas.draw_text(x + 7, y + value_top + 17 - value_style.size, tile.value, value_style)
            canvas.draw_lines(x + 7, y + value_top + 22, details[index], CAPTION)
            x += widths[index] + 20

    return Strip(height, draw_strip, space_before)


def create_chart_strip(
    canvas: Canvas, row: Sequence[ChartBlock], width: float, chart_height: float
) -> Strip:
    """Create a strip of one chart, or of two side by side."""
    column_width = (width - GUTTER * (len(row) - 1)) / len(row)
    notes = [
        canvas.wrap_text(chart_block.chart.note, CAPTION, column_width)
        if chart_block.chart.note
        else []
        for chart_block in row
    ]
    top = 2.5 + max(measure_caption(canvas, block.chart.title, column_width) for block in row)

    def draw_strip(y: float) -> None:
        for index, chart_block in enumerate(row):
            x = index * (column_width + GUTTER)
            draw_caption(
                canvas, Box(x, y, column_width, 0), chart_block.chart.title, chart_block.label
            )
            canvas.draw_chart(chart_block.chart, Box(x, y + top, column_width, chart_height))
            canvas.draw_lines(x, y + top + 2 + chart_height, notes[index], CAPTION)

    return Strip(top + 2 + chart_height + CAPTION.leading * max(map(len, notes)), draw_strip, 13)
