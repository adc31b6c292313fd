"""Converts a table to a strip for each row, under a header that repeats on each page."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import cast

from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project.events import Label
from castclaw_gui.report.document import Cell, Column, ReportTable
from castclaw_gui.report.value_format import limit_sentences
from castclaw_gui.report.writers.pdf.canvas import (
    CAPTION,
    LABEL_WIDTH,
    MUTED_COLOUR,
    SMALL,
    Box,
    Canvas,
    TextStyle,
)
from castclaw_gui.report.writers.pdf.strips import (
    MAX_STRIP_LINE_COUNT,
    Strip,
    create_text_strip,
    draw_caption,
    measure_caption,
)

HEADER_STYLE, HASH_STYLE = (
    TextStyle(7.2, MUTED_COLOUR, bold=True),
    TextStyle(6, MUTED_COLOUR, monospace=True),
)
TOTAL_STYLE = replace(SMALL, bold=True)
COLUMN_GAP, CELL_PADDING, MAX_NAME_WIDTH, MAX_HEADER_WIDTH = 9, 2.2, 105, 56
MIN_TEXT_WIDTH, MAX_CELL_LENGTH = 70, 3000
OMISSION_TEXT = "The workbook and the JSON report have the rest."


def create_table_strips(canvas: Canvas, table: ReportTable, width: float) -> list[Strip]:
    """Create the strips of `table`: its title, note, header and printed rows."""
    if not (printed_count := len(table.list_printed_rows())):
        return []
    note, selection = table.note, table.printed_rows
    if printed_count < len(table.rows):
        is_prefix = isinstance(selection, slice) and selection.start is None
        side = "the first " if is_prefix else "" if isinstance(selection, Sequence) else "the last "
        note += (
            f" These are {side}{printed_count:,} of {len(table.rows):,} rows;"
            " the workbook and the JSON report have all."
        )
    title = Strip(
        measure_caption(canvas, table.title, width) + 0.5,
        lambda y: draw_caption(canvas, Box(0, y, width, 0), table.title, table.label),
        11,
    )
    notes = [create_text_strip(canvas, note.strip(), CAPTION, width, 0)] if note else []
    captions = [replace(strip, is_kept_with_next=True) for strip in (title, *notes)]
    return [*captions, *create_grid_strips(canvas, table, width)]


def create_grid_strips(canvas: Canvas, table: ReportTable, width: float) -> list[Strip]:
    """Create the strips of the header and the printed rows of `table`."""
    columns = [column for column in table.columns if column.is_printed]
    texts = [
        [
            _format_cell(cell, column)
            for cell, column in zip(row, table.columns, strict=True)
            if column.is_printed
        ]
        for row in table.list_printed_rows()
    ]
    styles = [SMALL] * (len(texts) - 1) + [TOTAL_STYLE if table.has_total_row else SMALL]
    widths = _compute_column_widths(canvas, columns, texts, styles, width)
    names = [column.name for column in columns]
    [header] = _create_row_strips(canvas, columns, widths, names, HEADER_STYLE)
    rows = [
        replace(strip, header=header)
        for row, style in zip(texts, styles, strict=True)
        for strip in _create_row_strips(canvas, columns, widths, row, style)
    ]
    # Prevent a single row at the bottom or the top of a page.
    for index in {0, len(rows) - 2} if len(rows) > 1 else ():
        rows[index] = replace(rows[index], is_kept_with_next=True)
    return [replace(header, is_kept_with_next=True), *rows]


def _format_cell(cell: Cell, column: Column) -> str:
    if cell is None or (isinstance(cell, float) and not math.isfinite(cell)):
        return "–"
    if isinstance(cell, str):
        if column.kind == "hash":
            return f"{cell[:32]}\n{cell[32:]}"
        return limit_sentences(cell, MAX_CELL_LENGTH, OMISSION_TEXT)
    return (
        format_number(cell)
        if isinstance(cell, float) and not column.pattern
        else format(cell, column.pattern)
    )


def _compute_column_widths(
    canvas: Canvas,
    columns: list[Column],
    texts: list[list[str]],
    styles: list[TextStyle],
    width: float,
) -> list[float]:
    """Return the widths. Text columns, or else number columns, share the spare width."""
    widths: list[float] = []
    kinds: list[str] = [column.kind for column in columns]
    for index, column in enumerate(columns):
        fixed_widths = {
            "label": LABEL_WIDTH,
            "hash": canvas.measure_text("0" * 32, HASH_STYLE) + 1,
            "text": MIN_TEXT_WIDTH,
        }
        if column.kind in fixed_widths:
            widths.append(fixed_widths[column.kind])
            continue
        cells = {(row[index], style) for row, style in zip(texts, styles, strict=True)}
        header_width = min(canvas.measure_text(column.name, HEADER_STYLE), MAX_HEADER_WIDTH)
        content_width = max(header_width, *(canvas.measure_text(*cell) for cell in cells)) + 1
        max_width = MAX_NAME_WIDTH * (1 if "text" in kinds else 1.6)
        widths.append(min(content_width, max_width) if column.kind == "name" else content_width)
    available_width = width - COLUMN_GAP * (len(columns) - 1)
    stretch_kind = next((kind for kind in ("text", "number") if kind in kinds), kinds[-1])
    if (spare_width := available_width - sum(widths)) < 0:
        # Words wrap before numbers do.
        is_wrapped = [kind in ("name", "text") for kind in kinds]
        word_width = sum(compress(widths, is_wrapped))
        if word_width + spare_width < 0.4 * word_width or not word_width:
            return [w * available_width / sum(widths) for w in widths]
        return [
            w * (1 + spare_width / word_width * f) for w, f in zip(widths, is_wrapped, strict=True)
        ]
    shares = [
        (kind == stretch_kind) * (_get_text_share(texts, index) if kind == "text" else 1)
        for index, kind in enumerate(kinds)
    ]
    return [w + spare_width * share / sum(shares) for w, share in zip(widths, shares, strict=True)]


def _get_text_share(texts: list[list[str]], index: int) -> int:
    """Return the length of the longest cell of the column `index`, within bounds."""
    return min(max(10, *(len(row[index]) for row in texts)), 100)


def _create_row_strips(
    canvas: Canvas, columns: list[Column], widths: list[float], texts: list[str], style: TextStyle
) -> list[Strip]:
    is_header = style is HEADER_STYLE
    styles = [HASH_STYLE if c.kind == "hash" and not is_header else style for c in columns]
    cells = [
        [text] if column.kind == "label" else canvas.wrap_text(text, s, w, 4 if is_header else None)
        for column, text, s, w in zip(columns, texts, styles, widths, strict=True)
    ]
    line_count = max(map(len, cells))

    def create_strip(start: int) -> Strip:
        parts = [lines[start : start + MAX_STRIP_LINE_COUNT] for lines in cells]
        is_last = start + MAX_STRIP_LINE_COUNT >= line_count
        top = 0 if start else CELL_PADDING
        height = top + CELL_PADDING * is_last
        height += max(len(lines) * s.leading for lines, s in zip(parts, styles, strict=True))

        def draw_row(y: float) -> None:
            x = 0.0
            for column, lines, cell_style, width in zip(
                columns, parts, styles, widths, strict=True
            ):
                if column.kind == "label" and not is_header and lines:
                    canvas.draw_label(x, y + top, cast(Label, lines[0]))
                else:
                    align = column.kind == "number"
                    offset = (line_count - len(lines)) * style.leading * is_header
                    canvas.draw_lines(x + width * align, y + top + offset, lines, cell_style, align)
                x += width + COLUMN_GAP
            if is_header or style is TOTAL_STYLE:
                canvas.draw_rule(0, y + height * is_header, x - COLUMN_GAP, MUTED_COLOUR, 0.6)
            elif is_last:
                canvas.draw_rule(0, y + height, x - COLUMN_GAP)

        return Strip(height, draw_row, 2 * is_header)

    return list(map(create_strip, range(0, line_count, MAX_STRIP_LINE_COUNT)))
