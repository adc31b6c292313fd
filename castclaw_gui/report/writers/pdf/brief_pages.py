"""Lays a brief out within its page limit, by omitting whole sentences and rows."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from castclaw_gui.charts.chart import Chart
from castclaw_gui.report.brief.document import Brief, BriefTable, Passage
from castclaw_gui.report.document import Paper
from castclaw_gui.report.writers.pdf import fonts
from castclaw_gui.report.writers.pdf.canvas import (
    ACCENT_COLOUR,
    CAPTION,
    MUTED_COLOUR,
    Box,
    Canvas,
    TextStyle,
)
from castclaw_gui.report.writers.pdf.pages import TOP_MARGIN, Page, render_pages, split_into_pages
from castclaw_gui.report.writers.pdf.strips import (
    GUTTER,
    Strip,
    create_callout_strips,
    create_text_strip,
    create_tile_strip,
)
from castclaw_gui.report.writers.pdf.table_strips import create_grid_strips

HEADING_STYLE, PASSAGE_STYLE = TextStyle(10.5, ACCENT_COLOUR, bold=True), TextStyle(9)
MIN_CHART_HEIGHT, PREFERRED_CHART_HEIGHT, MAX_CHART_HEIGHT = 130, 205, 300
MAX_INSET_HEIGHT = 130
"""A taller table joins the first page only if all tables do."""
LOGO_WIDTH, LOGO_HEIGHT, LOGO_PIXELS_PER_POINT = 120, 38, 6
ITEM_GAP = 3.5


def render_brief_pdf(brief: Brief, paper: Paper) -> bytes:
    """Return `brief` as a PDF of at most `brief.max_page_count` pages of size `paper`."""

    def lay_out_pages(canvas: Canvas, width: float, bottom: float) -> list[Page]:
        tables = list(brief.tables)
        first_page = _lay_out_first_page(canvas, brief, tables, width, bottom)
        return [
            first_page,
            *_lay_out_tables(canvas, tables, brief.max_page_count - 1, width, bottom),
        ]

    return render_pages(brief.title, "brief", brief.reference, paper, lay_out_pages)


def _measure_strips(strips: list[Strip]) -> float:
    return sum(strip.space_before + strip.height for strip in strips)


def _describe_omission(count: int) -> str:
    return f"And {count:,} more, in the execution report or its workbook."


def _lay_out_first_page(
    canvas: Canvas, brief: Brief, tables: list[BriefTable], width: float, bottom: float
) -> Page:
    """Return the first page. The tables that it has room for are removed from `tables`."""
    headline_style = TextStyle(13 if len(brief.headline) < 200 else 10.5)
    upper_strips = [
        _create_masthead(canvas, brief, width),
        create_text_strip(canvas, brief.headline, headline_style, width, 11),
    ]
    upper_strips += [create_tile_strip(canvas, brief.tiles, width, 10)] if brief.tiles else []
    note_strips = create_callout_strips(canvas, "Analyst's note", brief.note, None, "plain", width)
    note_strips *= bool(brief.note)
    if canvas.chinese_characters and (font_warning := fonts.describe_missing_font()):
        upper_strips.append(create_text_strip(canvas, font_warning, CAPTION, width, 3))
    free_height = bottom - TOP_MARGIN - 11 - _measure_strips([*upper_strips, *note_strips])
    passages, column_width = (brief.trust, brief.change, brief.risks), (width - GUTTER) / 2
    widths, counts = (column_width, column_width, width), [len(p.items) for p in passages]
    offsets, create_passage = (0, column_width + GUTTER, 0), partial(_create_passage, canvas)
    while True:
        trust, change, risks = map(create_passage, passages, offsets, widths, counts, strict=False)
        lower_strips = [_join_columns(trust, change), *[risks] * bool(brief.risks.items)]
        chart_height = free_height - _measure_strips(lower_strips)
        # The first item of each passage takes precedence over the chart.
        min_height = MIN_CHART_HEIGHT if max(counts) > 1 else 0
        if chart_height >= min_height or not any(counts):
            break
        # A risk's line has twice the width, and so twice the text, of a column's.
        sizes = trust.height, change.height, 2 * risks.height
        counts[max(range(3), key=lambda i: (counts[i] > 1, counts[i] > 0, sizes[i]))] -= 1
    bodies = [_create_table_strips(canvas, width, entry, _count_rows(entry)) for entry in tables]
    spare_height = chart_height - PREFERRED_CHART_HEIGHT
    has_room_for_all = sum(map(_measure_strips, bodies)) <= spare_height
    for entry, strips in zip(list(tables), bodies, strict=True):
        table_height = _measure_strips(strips)
        is_short = table_height <= min(chart_height - PREFERRED_CHART_HEIGHT, MAX_INSET_HEIGHT)
        if has_room_for_all or (is_short and brief.max_page_count == 2):
            tables.remove(entry)
            lower_strips, chart_height = [*lower_strips, *strips], chart_height - table_height
    if brief.chart and chart_height > MIN_CHART_HEIGHT / 2:
        height = min(chart_height, MAX_CHART_HEIGHT)
        upper_strips.append(_create_chart_strip(canvas, brief.chart, width, height))
    return split_into_pages([*upper_strips, *note_strips, *lower_strips], 2 * bottom)[0]


def _create_masthead(canvas: Canvas, brief: Brief, width: float) -> Strip:
    logo = QImage.fromData(brief.logo)
    scale = 0 if logo.isNull() else min(LOGO_WIDTH / logo.width(), LOGO_HEIGHT / logo.height())
    box = Box(width - scale * logo.width(), 0, scale * logo.width(), scale * logo.height())
    if 0 < scale * LOGO_PIXELS_PER_POINT < 1:
        pixel_width = max(1, round(box.width * LOGO_PIXELS_PER_POINT))
        logo = logo.scaledToWidth(pixel_width, Qt.TransformationMode.SmoothTransformation)
    text_width = box.x - GUTTER * bool(scale)
    is_long = canvas.measure_text(brief.title, TextStyle(20, bold=True)) > text_width
    title_style = TextStyle(14 if is_long else 20, bold=True)
    title = create_text_strip(canvas, brief.title, title_style, text_width, 0, max_lines=3)
    byline = create_text_strip(canvas, brief.byline, TextStyle(9, MUTED_COLOUR), text_width, 0)
    height = max(title.height + byline.height, box.height) + 7

    def draw_strip(y: float) -> None:
        title.draw(y)
        byline.draw(y + title.height)
        if scale:
            canvas.draw_image(logo, box._replace(y=y))
        canvas.draw_rule(0, y + height, width, ACCENT_COLOUR, 1.2)

    return Strip(height, draw_strip)


def _create_chart_strip(canvas: Canvas, chart: Chart, width: float, height: float) -> Strip:
    return Strip(height, lambda y: canvas.draw_chart(chart, Box(0, y, width, height)), 10)


def _draw_heading(canvas: Canvas, x: float, title: str, width: float, y: float) -> None:
    canvas.draw_text(x, y, canvas.elide_text(title, HEADING_STYLE, width), HEADING_STYLE)


def _create_passage(canvas: Canvas, passage: Passage, x: float, width: float, count: int) -> Strip:
    """Create a strip of the first `count` items of `passage`, which starts at `x`."""
    items = [(text, PASSAGE_STYLE) for text in passage.items[:count]]
    if omitted_count := len(passage.items) - count:
        items.append((_describe_omission(omitted_count), CAPTION))
    paragraphs = [(canvas.wrap_text(text, style, width), style) for text, style in items]

    def draw_strip(y: float) -> None:
        _draw_heading(canvas, x, passage.title, width, y)
        canvas.draw_rule(x, y + 15, width)
        y += 16
        for lines, style in paragraphs:
            canvas.draw_lines(x, y + ITEM_GAP, lines, style)
            y += ITEM_GAP + len(lines) * style.leading

    height = 16 + sum(ITEM_GAP + len(lines) * style.leading for lines, style in paragraphs)
    return Strip(height, draw_strip, 12)


def _join_columns(left: Strip, right: Strip) -> Strip:
    def draw_strip(y: float) -> None:
        left.draw(y)
        right.draw(y)

    return Strip(max(left.height, right.height), draw_strip, left.space_before)


def _count_rows(entry: BriefTable) -> int:
    return len(entry.table.rows) - entry.table.has_total_row


def _lay_out_tables(
    canvas: Canvas, tables: list[BriefTable], max_page_count: int, width: float, bottom: float
) -> list[Page]:
    """Return the pages of the tables, after shortening the tallest until all of them fit."""
    counts = list(map(_count_rows, tables))
    create_strips = partial(_create_table_strips, canvas, width)
    bodies = list(map(create_strips, tables, counts, strict=False))
    while True:
        pages = split_into_pages([strip for body in bodies for strip in body], bottom)
        if len(pages) <= max_page_count or not any(counts):
            return pages
        index = max(
            range(len(tables)),
            key=lambda i: (
                counts[i] > tables[i].min_row_count,
                counts[i] > 1,
                counts[i] > 0,
                -tables[i].min_row_count * (counts[i] <= tables[i].min_row_count),
                _measure_strips(bodies[i]),
            ),
        )
        counts[index] -= 1
        bodies[index] = create_strips(tables[index], counts[index])


def _create_table_strips(
    canvas: Canvas, width: float, entry: BriefTable, row_count: int
) -> list[Strip]:
    table = entry.table
    indexes = [*range(row_count), *[len(table.rows) - 1] * table.has_total_row]
    strips = [Strip(14.5, partial(_draw_heading, canvas, 0, table.title, width), 14)]
    strips += [create_text_strip(canvas, table.note, CAPTION, width, 0)] * bool(table.note)
    if row_count:
        strips += create_grid_strips(canvas, replace(table, printed_rows=indexes), width)
    if omitted_count := len(table.rows) - len(indexes) + entry.omitted_count:
        strips.append(
            create_text_strip(canvas, _describe_omission(omitted_count), CAPTION, width, 3)
        )
    return [*(replace(strip, is_kept_with_next=True) for strip in strips[:-1]), strips[-1]]
