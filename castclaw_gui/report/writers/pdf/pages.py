"""Lays a report out on pages."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF
from PySide6.QtGui import QPageSize, QPainter, QPdfWriter

from castclaw_gui import __version__
from castclaw_gui.charts.items.text_items import list_font_families
from castclaw_gui.report.document import (
    ChartBlock,
    KeyFigures,
    Paper,
    Report,
    ReportTable,
    Section,
    TextBlock,
)
from castclaw_gui.report.writers.pdf import fonts, strips, text_extraction
from castclaw_gui.report.writers.pdf.canvas import (
    ACCENT_COLOUR,
    CAPTION,
    MUTED_COLOUR,
    PIXELS_PER_POINT,
    Canvas,
    TextStyle,
)
from castclaw_gui.report.writers.pdf.strips import Strip, create_text_strip
from castclaw_gui.report.writers.pdf.table_strips import create_table_strips
from castclaw_gui.system.errors import InvalidInputError

SIDE_MARGIN, TOP_MARGIN, BOTTOM_MARGIN = 46, 44, 54
MIN_CHART_HEIGHT, MAX_CHART_HEIGHT = 132, 270
Page = list[tuple[float, Strip]]


def render_pdf(report: Report, paper: Paper) -> bytes:
    """Return `report` as a PDF on pages of size `paper`."""
    reference = (
        f"Record to event {report.event:,}, {report.time:%Y-%m-%d %H:%M %z}, {report.hash[:12]}"
    )
    lay_out = partial(_lay_out_report, report)
    return render_pages(report.title, report.kind.lower(), reference, paper, lay_out)


def render_pages(
    title: str,
    kind: str,
    reference: str,
    paper: Paper,
    lay_out: Callable[[Canvas, float, float], list[Page]],
) -> bytes:
    """Return a PDF with `title` and `reference` in its footer.

    `lay_out` takes the canvas, the width of the text and the y of its bottom.
    """
    fonts.ensure_application()
    if not list_font_families():
        raise InvalidInputError(fonts.NO_FONT_MESSAGE)
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer, size = QPdfWriter(buffer), QPageSize(QPageSize.PageSizeId[paper])
    writer.setPageSize(size)
    writer.setPageMargins(QMarginsF(0, 0, 0, 0))
    writer.setResolution(72 * PIXELS_PER_POINT)
    writer.setTitle(f"{title}: {kind}")
    writer.setCreator(f"CastClaw {__version__}")
    width, height = size.sizePoints().width() - 2 * SIDE_MARGIN, size.sizePoints().height()
    with QPainter(writer) as painter:
        painter.translate(SIDE_MARGIN * PIXELS_PER_POINT, 0)
        canvas = Canvas(painter)
        pages = lay_out(canvas, width, height - BOTTOM_MARGIN)
        for number, page in enumerate(pages, 1):
            if number > 1:
                writer.newPage()
            for y, strip in page:
                strip.draw(y)
            _draw_footer(
                canvas,
                title,
                reference,
                f"Page {number} of {len(pages)}",
                width,
                height - BOTTOM_MARGIN + 14,
            )
    return text_extraction.repair_unicode_maps(
        bytes(buffer.data().data()), canvas.chinese_characters
    )


def _lay_out_report(report: Report, canvas: Canvas, width: float, bottom: float) -> list[Page]:
    summary_section, *body_sections = report.sections
    summary_strips = [
        create_text_strip(
            canvas,
            f"CASTCLAW  ·  {report.kind.upper()}",
            TextStyle(7.5, ACCENT_COLOUR, True),
            width,
            0,
        ),
        create_text_strip(canvas, report.title, TextStyle(21, bold=True), width, 2, max_lines=2),
        create_text_strip(
            canvas, report.subtitle, TextStyle(9.5, MUTED_COLOUR), width, 1, max_lines=2
        ),
    ]
    bodies = [
        (section.title, body)
        for section in body_sections
        if (body := list(_create_block_strips(canvas, section, width, MIN_CHART_HEIGHT)))
    ]
    section_strips = [
        strip
        for number, (title, body) in enumerate(bodies, 1)
        for strip in (strips.create_title_strip(canvas, f"{number}  {title}", width), *body)
    ]
    summary = list(_create_block_strips(canvas, summary_section, width, 0))
    if canvas.chinese_characters and (font_warning := fonts.describe_missing_font()):
        summary_strips.append(create_text_strip(canvas, font_warning, CAPTION, width, 3))
    # The summary's charts share the height that its text leaves free.
    free_height = (
        bottom
        - TOP_MARGIN
        - 1
        - sum(strip.space_before + strip.height for strip in (*summary_strips, *summary))
    )
    chart_count = max(1, sum(isinstance(block, ChartBlock) for block in summary_section.blocks))
    summary_strips += _create_block_strips(
        canvas,
        summary_section,
        width,
        min(max(free_height / chart_count, MIN_CHART_HEIGHT), MAX_CHART_HEIGHT),
    )
    first_page = split_into_pages(summary_strips, bottom)[0]
    # What the first page has no room for shares a page with the first section.
    overflow = summary_strips[len(first_page) :]
    return [first_page, *split_into_pages([*overflow, *section_strips], bottom)]


def _create_block_strips(
    canvas: Canvas, section: Section, width: float, chart_height: float
) -> Iterator[Strip]:
    pending_pictures: list[ChartBlock] = []
    for block, next_block in zip_longest(section.blocks, section.blocks[1:]):
        match block:
            case ReportTable():
                yield from create_table_strips(canvas, block, width)
            case TextBlock():
                yield from strips.create_callout_strips(
                    canvas, block.title, block.text, block.label, block.tone, width
                )
            case KeyFigures():
                yield from strips.create_key_figures_strips(canvas, block, width)
            case ChartBlock():
                pending_pictures.append(block)
                if (
                    block.is_wide
                    or len(pending_pictures) == 2
                    or not isinstance(next_block, ChartBlock)
                ):
                    yield strips.create_chart_strip(canvas, pending_pictures, width, chart_height)
                    pending_pictures = []


def split_into_pages(content: list[Strip], bottom: float) -> list[Page]:
    """Return the strips of each page, each with the y of its top."""
    pages: list[Page] = []
    y = bottom
    group: list[Strip] = []
    for strip in content:
        group.append(strip)
        if strip.is_kept_with_next and sum(s.space_before + s.height for s in group) < bottom / 3:
            continue
        if y + sum(s.space_before + s.height for s in group) > bottom:
            pages.append([])
            group[:0] = filter(None, [group[0].header])
            y = TOP_MARGIN - group[0].space_before
        for member in group:
            pages[-1].append((y + member.space_before, member))
            y += member.space_before + member.height
        group = []
    return pages


def _draw_footer(
    canvas: Canvas, title: str, reference: str, page: str, width: float, y: float
) -> None:
    canvas.draw_rule(0, y, width)
    canvas.draw_text(
        0,
        y + 4,
        f"{canvas.elide_text(title, CAPTION, width * 0.36)}  ·  {reference}",
        CAPTION,
    )
    canvas.draw_text(width, y + 4, page, CAPTION, 1)
