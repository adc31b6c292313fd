"""Repairs the worksheets of an xlsx file before the workbook reader opens it."""

import io
import re
import zipfile
from collections.abc import Collection
from functools import reduce
from itertools import pairwise

from castclaw_gui.data.cells.text_table import UNCACHED_FORMULA, format_count
from castclaw_gui.domain.size_limits import MAX_COLUMN_COUNT, check_shape

MAX_STRAY_CELL_COUNT = 100
MIN_COLUMN_GAP, MIN_ROW_GAP = 200, 10_000
"""A cell is stray if at least this many empty columns, or rows, separate it from the table."""
_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>(?:(?!<c ).)*?</c>', re.DOTALL)
_FORMULA = rb'<c (r="[A-Z]+\d+")[^>/]*><f(?: [^<>]*)?(?:/>|>[^<]*</f>)'
_NO_VALUE = rb"(?:<v ?/>|<v></v>)?</c>"


def repair_worksheets(content: bytes, name: str, notes: list[str]) -> bytes:
    """Return the workbook without stray cells, and with formulas that have no value marked.

    The reader allocates each sheet as a full rectangle, so one distant cell could exhaust the
    memory. It also cannot tell a formula without a saved value from an empty cell.
    """
    archive, repaired = zipfile.ZipFile(io.BytesIO(content)), {}
    parts = archive.namelist()
    is_stale = "xl/workbook.xml" in parts and b'fullCalcOnLoad="1"' in archive.read(
        "xl/workbook.xml"
    )
    for part in parts:
        if part.startswith("xl/worksheets/") and part.endswith(".xml"):
            original = archive.read(part)
            sheet = _mark_uncached_formulas(_remove_stray_cells(original, name, notes), is_stale)
            if sheet != original:
                repaired[part] = sheet
    if not repaired:
        return content
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as output:
        for part in dict.fromkeys(parts):
            output.writestr(part, repaired.get(part) or archive.read(part))
    return stream.getvalue()


def _parse_column(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - 64, letters, 0)


def _measure_extent(sheet: bytes) -> tuple[int, int]:
    """Return the numbers of the last row and the last column that have content."""
    letters = set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', sheet))
    last = re.search(rb'r="[A-Z]+(\d+)"', sheet[sheet.rfind(b"<c ", 0, sheet.rfind(b"</c>")) :])
    return int(last[1]) if last else 0, max(map(_parse_column, letters), default=1)


def _find_last_before_gap(numbers: Collection[int], min_gap: int) -> int:
    gaps = (before for before, after in pairwise(sorted(numbers)) if after - before > min_gap)
    return next(gaps, max(numbers, default=0))


def _remove_stray_cells(sheet: bytes, name: str, notes: list[str]) -> bytes:
    row_count, column_count = _measure_extent(sheet)
    if column_count > MAX_COLUMN_COUNT or row_count * column_count > 10 * sheet.count(b"</c>"):
        cells = [(int(cell[2]), _parse_column(cell[1]), cell) for cell in _CELL.finditer(sheet)]
        last_row = _find_last_before_gap({row for row, _, _ in cells}, MIN_ROW_GAP)
        last_column = _find_last_before_gap({column for _, column, _ in cells}, MIN_COLUMN_GAP)
        strays = [cell for row, column, cell in cells if row > last_row or column > last_column]
        if 0 < len(strays) <= min(MAX_STRAY_CELL_COUNT, len(cells) / 5):
            for cell in reversed(strays):
                sheet = sheet[: cell.start()] + sheet[cell.end() :]
            address = (strays[0][1] + strays[0][2]).decode("ascii")
            notes.append(
                f"Skipped {format_count(len(strays), 'cell')} far outside the table, from {address}"
                " on."
            )
            row_count, column_count = _measure_extent(sheet)
    check_shape(row_count, column_count, name)
    return sheet


def _mark_uncached_formulas(sheet: bytes, is_stale: bool) -> bytes:
    """`is_stale` says that the workbook asks to be recalculated when it is opened."""
    if b"</f>" not in sheet:
        return sheet
    value = _NO_VALUE
    # Some writers save 0 for every formula, and leave the calculation to the spreadsheet.
    if is_stale and not re.search(_FORMULA + rb"<v>(?!0?</v>)", sheet):
        value = rb"(?:<v>0</v>)?" + _NO_VALUE
    marker = rb'<c \1 t="inlineStr"><is><t>%s</t></is></c>' % UNCACHED_FORMULA.encode()

    def mark_cell(cell: re.Match[bytes]) -> bytes:
        # A formula that gave an empty text has been calculated.
        return cell[0] if b't="str"' in cell[0] else cell.expand(marker)

    return re.sub(_FORMULA + value, mark_cell, sheet)
