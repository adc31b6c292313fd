"""Reads the sheets of a spreadsheet workbook as cells of text."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial

from castclaw_gui.data.cells.text_table import SheetCells, format_count, transpose_rows
from castclaw_gui.data.formats.delimited import parse_delimited
from castclaw_gui.domain.column_names import normalize_name
from castclaw_gui.domain.size_limits import check_decompressed_size, check_shape
from castclaw_gui.system.errors import InvalidInputError

DAY_ONE_DATES = (date(1900, 1, 1), date(1904, 1, 2))
"""The date of the serial number 1, in the 1900 and the 1904 date system."""


def open_workbook(
    content: bytes, name: str, requested_sheet: str | None, notes: Sequence[str] = ()
) -> dict[str, Callable[[], SheetCells]]:
    """Return a loader for each visible sheet, and for a hidden one that is `requested_sheet`."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    error = InvalidInputError(
        f"{name} is not a workbook that can be opened; it may have a password."
    )
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError:
        raise error from None
    # In an archive, a sheet is named FILE/SHEET.
    requested_title = normalize_name((requested_sheet or "").rpartition("/")[2])
    titles = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible
        or normalize_name(sheet.name) == requested_title
    ] or book.sheet_names
    if (hidden_count := len(book.sheet_names) - len(titles)) and not requested_sheet:
        notes = (
            *notes,
            f"Skipped {format_count(hidden_count, 'hidden sheet')}; --sheet reads one.",
        )

    def load_cells(title: str) -> SheetCells:
        try:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        except CalamineError:
            raise error from None
        check_shape(sheet.total_height, sheet.total_width, name)
        check_decompressed_size(sheet.total_height * sheet.total_width, len(content), name)
        values = sheet.to_python(skip_empty_area=False)
        day_one = _find_clock_overflow_date(values)
        rows = [[_format_cell(value, day_one) for value in row] for row in values]
        if sheet.width == 1:  # A CSV file that a spreadsheet opened with the wrong separator.
            return replace(
                parse_delimited("\n".join(row[-1] for row in rows), name), notes=tuple(notes)
            )
        return SheetCells(transpose_rows(rows), notes=tuple(notes))

    return {title: partial(load_cells, title) for title in titles}


def _find_clock_overflow_date(rows: Sequence[Sequence[object]]) -> date | None:
    """Return the date that stands for 24:00 in a sheet with clock times, if there is one.

    24:00 is stored as the serial number 1, which the reader returns as a date. It is a real date
    if the sheet has other dates in that year.
    """
    if not any(time in map(type, row) for row in rows):
        return None
    days = {
        value.date() if isinstance(value, datetime) else value
        for row in rows
        for value in row
        if isinstance(value, date) and value.year <= DAY_ONE_DATES[-1].year
    }
    return next((day for day in DAY_ONE_DATES if days == {day}), None)


def _format_cell(value: object, day_one: date | None) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A fourth decimal keeps 1.234 from being parsed as 1,234.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if day_one and isinstance(value, date) and value.toordinal() == day_one.toordinal():
        clock = value.time() if isinstance(value, datetime) else time()
        value = timedelta(days=1, hours=clock.hour, minutes=clock.minute, seconds=clock.second)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)
