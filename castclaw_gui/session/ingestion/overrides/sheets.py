"""Loads the sheets of a file as rows of text, with percentages and merged cells as displayed."""

import io
import re
import zipfile
from decimal import Decimal

from castclaw_gui.data.cells.text_table import DecimalHint, SheetCells, TextTable
from castclaw_gui.data.formats.containers import list_sheets
from castclaw_gui.domain.column_names import remove_invisible_characters
from castclaw_gui.domain.size_limits import check_decompressed_size

Row = list[str]
BUILT_IN_PERCENT_FORMATS = {"9", "10"}


def load_sheets(content: bytes, name: str) -> dict[str, tuple[list[Row], DecimalHint]]:
    """Return the rows and the decimal hint of each visible sheet, by title."""
    sheets = {}
    for title, load_sheet in list_sheets(content, name, None).items():
        cells, rows = load_sheet(), []
        if isinstance(cells, TextTable):
            rows = [list(cells.columns)]
            cells = SheetCells(list(cells.columns.values()), cells.decimal_hint)
        rows += [list(map(_trim_cell, row)) for row in cells.get_rows(0, len(cells))]
        sheets[title] = rows, cells.decimal_hint
    if zipfile.is_zipfile(stream := io.BytesIO(content)):
        with zipfile.ZipFile(stream) as archive:
            if "xl/styles.xml" in archive.namelist():
                size = sum(member.file_size for member in archive.infolist())
                check_decompressed_size(size, len(content), name)
                percent_cells = _find_percent_cells(archive)
                for title, (rows, _) in sheets.items():
                    _restore_percent_signs(rows, percent_cells)
                    _fill_merged_cells(rows, content, title)
    return sheets


def _trim_cell(cell: str) -> str:
    """Remove white space, and invisible characters unless they may join emoji or letters."""
    return (cell if "\u200d" in cell.strip()[1:-1] else remove_invisible_characters(cell)).strip()


def _read_attributes(tag: str) -> dict[str, str]:
    return dict(re.findall(r'\s(\w+)="([^"]*)"', tag))


def _find_percent_cells(archive: zipfile.ZipFile) -> set[tuple[str, str]]:
    """Return the reference and the value of each cell with a percent format, in any sheet."""
    styles = archive.read("xl/styles.xml").decode(errors="replace")
    format_ids = BUILT_IN_PERCENT_FORMATS | {
        attributes.get("numFmtId")
        for attributes in map(_read_attributes, re.findall(r"<numFmt [^<>]*>", styles))
        if "%" in re.sub(r"&quot;.*?&quot;|\\.", "", attributes.get("formatCode", ""))
    }
    cell_styles = styles.partition("<cellXfs")[2].partition("</cellXfs>")[0]
    style_indices = {
        str(index)
        for index, tag in enumerate(re.findall(r"<xf\b[^<>]*>", cell_styles))
        if _read_attributes(tag).get("numFmtId") in format_ids
    }
    cells = set()
    for member in archive.namelist() if style_indices else ():
        if member.startswith("xl/worksheets/"):
            sheet = archive.read(member).decode(errors="replace")
            for tag, value in re.findall(r"<c( [^<>]*)>(?:<f[^<]*(?:</f>)?)?<v>([^<]+)<", sheet):
                if (attributes := _read_attributes(tag)).get("s") in style_indices:
                    cells.add((attributes.get("r", ""), _format_percentage(value)))
    return cells


def _format_percentage(fraction: str) -> str:
    """Return the number `fraction` as a percentage, or "" if it is no number."""
    if not re.fullmatch(r"-?\d{1,20}(\.\d+)?([eE][-+]?\d\d?)?", fraction):
        return ""
    return f"{Decimal(fraction) * 100:.10f}%"


def _restore_percent_signs(rows: list[Row], percent_cells: set[tuple[str, str]]) -> None:
    from xlsxwriter.utility import xl_rowcol_to_cell

    for row_index, row in enumerate(rows if percent_cells else ()):
        for index, text in enumerate(map(_format_percentage, row)):
            if text and (xl_rowcol_to_cell(row_index, index), text) in percent_cells:
                row[index] = text


def _fill_merged_cells(rows: list[Row], content: bytes, title: str) -> None:
    """Repeat each merged cell down its first column."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if title not in book.sheet_names:
        return
    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
