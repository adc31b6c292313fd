"""Locates the table in a sheet, and determines its column names."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from castclaw_gui.data.cells.headings import TIME_KINDS, classify_heading, has_only_kinds
from castclaw_gui.data.cells.number_parser import is_missing, is_number
from castclaw_gui.data.cells.text_table import (
    UNCACHED_FORMULA,
    SheetCells,
    TextTable,
    format_count,
    mask_nonempty,
    match_pattern,
)
from castclaw_gui.data.table.column_types import (
    DURATION,
    convert_duration_columns,
    label_identifier_columns,
)
from castclaw_gui.data.table.formulas import build_formula_error, check_uncached_formulas
from castclaw_gui.data.table.unpivot import find_single_period_column, parse_period_header
from castclaw_gui.data.time.date_parser import is_date
from castclaw_gui.domain.grid import Mask
from castclaw_gui.system.errors import InvalidInputError

Row = list[str]

SEARCH_LINE_COUNTS = (40, 1_500)
"""The number of lines searched for the table's start, in the first and the second pass."""
MAX_SEARCH_COLUMN_COUNT = 40
_UNIT = re.compile(
    r"[\[(].*[\])]|.?[%°$€£].{0,6}|[kmgt]?(w|wh|g|m|l|v|a|j|t|pa)(/\w+)?|hpa|deg ?[cf]?|units?|pcs|"
    r"eur|usd|gbp|(eur|usd|gbp)/\w+|percent|index|number|count|[ymd]{2,4}[-./ymd]*|-",
    re.IGNORECASE,
)


def extract_table(
    cells: SheetCells, name: str, notes: list[str], *, is_single_period: bool = False
) -> TextTable:
    """Return the first data table in `cells`. Raise `InvalidInputError` if there is none.

    With `is_single_period`, expect a header in which exactly one cell is a period.
    """
    if not any(mask_nonempty(column).any() for column in cells.columns):
        raise InvalidInputError(f"{name} is empty.")
    notes += cells.notes
    try:
        parse_header = _parse_single_period_header if is_single_period else _parse_header
        start, names = parse_header(cells, name)
    except InvalidInputError as error:
        if any(match_pattern(column, UNCACHED_FORMULA).any() for column in cells.columns):
            raise build_formula_error(name) from None
        raise InvalidInputError(" ".join((str(error), *cells.notes))) from None
    is_nonempty = np.logical_or.reduce([mask_nonempty(column) for column in cells.columns])
    _report_skipped_lines(int(is_nonempty[:start].sum()) - any(names), notes)
    stop = _find_data_end(cells, start, is_nonempty, names, notes)
    multi_cell_rows = np.flatnonzero(
        sum(mask_nonempty(column[start:stop]).astype(np.int8) for column in cells.columns[:100]) > 1
    )
    if len(multi_cell_rows) and (
        trailing_line_count := int(is_nonempty[start + multi_cell_rows[-1] + 1 : stop].sum())
    ):
        notes.append(
            f"Skipped {format_count(trailing_line_count, 'line')} without values below the data."
        )
        stop = start + int(multi_cell_rows[-1]) + 1
    rows_above = cells.get_rows(max(start - 30, 0), start)
    columns, headings, title_counts = {}, {}, Counter[str]()
    for index, (title, sheet_column) in enumerate(zip(names, cells.columns, strict=True)):
        column = sheet_column[start:stop].fill_null("")
        if not title and not mask_nonempty(column).any():
            continue
        title = " ".join(title.split()) or f"column {index + 1}"
        title_counts[title] += 1
        title = title if title_counts[title] == 1 else f"{title} ({title_counts[title]})"
        columns[title], headings[title] = (
            column,
            tuple(row[index] for row in rows_above if row[index]),
        )
    table = TextTable(columns, np.arange(start, stop) + 1, cells.decimal_hint, headings=headings)
    table = convert_duration_columns(table.filter_rows(is_nonempty[start:stop]), notes)
    check_uncached_formulas(table, name, notes)
    return label_identifier_columns(table)


def _report_skipped_lines(count: int, notes: list[str]) -> None:
    if count > 0:
        notes.append(f"Skipped {format_count(count, 'line')} of titles or notes above the data.")


def _parse_single_period_header(cells: SheetCells, name: str) -> tuple[int, Row]:
    """Return the index of the first data line, and the header that has one period column."""
    rows = cells.get_rows(0, SEARCH_LINE_COUNTS[0])
    for index, (row, below) in enumerate(pairwise(rows)):
        for column in find_single_period_column(row):
            if any(below) and (is_number(below[column]) or is_missing(below[column])):
                return index + 1, row
    raise InvalidInputError(f"{name} has no column of dates or times.")


def _parse_header(cells: SheetCells, name: str) -> tuple[int, Row]:
    """Return the index of the first data line, and a name for each column."""
    for line_count in SEARCH_LINE_COUNTS:
        rows = cells.get_rows(0, line_count, MAX_SEARCH_COLUMN_COUNT)
        data_start = _find_data_start(
            rows, is_complete=len(cells) <= line_count or line_count == SEARCH_LINE_COUNTS[-1]
        )
        limit = len(rows) if data_start is None else data_start[0] + 1
        for index in range(min(limit, len(cells) - 1)):
            if sum(any(map(str.isdigit, cell)) for cell in rows[index]) < 1 + (
                len(rows[index]) < 3
            ):
                continue
            if period_header := parse_period_header(
                cells.get_rows(max(index - 1, 0), index + 3), min(index, 1)
            ):
                return index + period_header[0], period_header[1]
        if data_start is not None:
            start, anchor = data_start
            rows_above = cells.get_rows(max(start - 15, 0), start)
            names = _choose_column_names(rows_above, cells.get_rows(start, start + 20), anchor)
            is_nonempty = np.logical_or.reduce([mask_nonempty(column) for column in cells.columns])
            stop = _find_data_end(cells, start, is_nonempty, names, [])
            first_table = replace(cells, columns=[column[:stop] for column in cells.columns])
            return start, _align_column_names(names, first_table, start, name)
    if sum(any(row) for row in rows) == 1:
        raise InvalidInputError(f"{name} has one line and no rows of data below it.")
    if any(is_date(cell) for row in rows[:40] for cell in row):
        raise InvalidInputError(f"{name} has dates but no column of numbers.")
    raise InvalidInputError(f"{name} has no column of dates or times.")


def _find_data_start(rows: list[Row], is_complete: bool) -> tuple[int, int] | None:
    """Return the index of the line after the header, and of the column that marks data rows."""
    columns = list(zip(*rows, strict=True))
    date_flags = [[is_date(cell) for cell in column] for column in columns]
    number_flags = [[is_number(cell) for cell in column] for column in columns]
    if not any(2 * sum(flags) >= max(map(sum, date_flags)) for flags in number_flags):
        # With no column of numbers, the values may be durations.
        number_flags = [
            [bool(is_number(c) or DURATION.fullmatch(c)) for c in col] for col in columns
        ]
    max_value_count = max(
        sum(n or d for n, d in zip(*pair, strict=True))
        for pair in zip(number_flags, date_flags, strict=True)
    )
    if not max_value_count:
        return None
    anchor = next(
        (i for i, flags in enumerate(date_flags) if 2 * sum(flags) >= max_value_count), None
    )
    is_numeric_anchor = anchor is None
    if anchor is None:
        anchor = next(
            i
            for i in range(len(columns))
            if 2 * (sum(number_flags[i]) + sum(date_flags[i])) >= max_value_count
        )
        has_anchor = np.array(number_flags[anchor]) | np.array(date_flags[anchor])
    else:
        has_anchor = np.array(date_flags[anchor]) | [
            bool(re.fullmatch(r"\d{4,5}", c)) for c in columns[anchor]
        ]
    other_number_flags = np.delete(np.array(number_flags), anchor, axis=0)
    has_values = has_anchor & (
        [sum(map(bool, r)) > 1 for r in rows]
        if is_numeric_anchor
        else other_number_flags.any(axis=0)
    )
    headings = [i for i, row in enumerate(rows) if not has_anchor[i] and _is_heading(row, anchor)]
    sections = list(pairwise([-1, *headings, len(rows)]))
    sizes = [
        int(has_anchor[a + 1 : b].sum()) * bool(has_values[a + 1 : b].any()) for a, b in sections
    ]
    if max(sizes) < (1 if is_complete else 20):
        # The first rows may all be empty, as where a series starts later than its dates.
        return (
            (headings[-1] + 1, anchor)
            if headings and has_anchor[headings[-1] :].sum() > 500
            else None
        )
    # A small table of details may stand above the data, under headings of its own.
    main_header = rows[sections[sizes.index(max(sizes))][0]]
    header_index = next(
        rows_above
        for (rows_above, _), size in zip(sections, sizes, strict=True)
        if size >= max(min(3, max(sizes)), max(sizes) / 4)
        or (size and rows_above >= 0 and rows[rows_above] == main_header)
    )
    first = header_index + 1 + int(np.argmax(has_anchor[header_index + 1 :]))
    if (
        header_index < 0
        and first + 1 < len(rows)
        and sum(map(bool, rows[first])) * 4 < sum(map(bool, rows[first + 1]))
    ):
        first += 1  # A title such as "1950 2024".
    # Below the headings may come a total or a row with a faulty date, which belong to the data.
    while (
        first > header_index + 1
        and header_index >= 0
        and other_number_flags[:, first - 1].any()
        and first - header_index < 4
    ):
        first -= 1
    return first, anchor


def _is_heading(row: Row, anchor: int) -> bool:
    cells = [cell for cell in row if not is_missing(cell)]
    number_cells = [cell for cell in cells if is_number(cell)]
    if not number_cells:
        return len(cells) > 1 or (bool(cells) and not row[anchor] and anchor == 0)
    # Hours, months or days across the columns.
    counts = [int(cell) for cell in number_cells if cell.isdecimal()]
    is_consecutive = len(counts) >= 4 and counts[0] <= 1 and set(np.diff(counts[:12])) == {1}
    has_time_heading = has_only_kinds(row[anchor], *TIME_KINDS) and len(cells) > 1
    return is_consecutive or (has_time_heading and not is_number(row[anchor]))


def _choose_column_names(rows_above: list[Row], body: list[Row], anchor: int) -> Row:
    """Return the column names, from the lines directly above the data."""
    while rows_above and not any(rows_above[-1]):
        rows_above = rows_above[:-1]
    blank_indices = [index for index, row in enumerate(rows_above) if not any(row)]
    top = blank_indices[-1] + 1 if blank_indices else 0
    if (
        top > 1
        and not any(row[anchor] for row in rows_above[top:])
        and has_only_kinds(rows_above[top - 2][anchor], "date")
    ):
        top -= 2  # The empty line is one of the heading's own.
    block = [[row[0].lstrip("#% "), *row[1:]] for row in rows_above[top:] if any(row)]
    used_indices = [i for i, column in enumerate(zip(*body, strict=True)) if any(column)]

    def score_header(row: Row) -> float:
        cells = [row[i] for i in used_indices if row[i] and i != anchor]
        if not cells or (is_number(row[anchor]) and all(map(is_number, cells))):
            return 0
        if (
            all(_UNIT.fullmatch(cell) for cell in cells)
            and not classify_heading(row[anchor]) & TIME_KINDS
        ):
            return 0.1
        text_cells = {c for c in cells if not (_UNIT.fullmatch(c) or is_number(c) or is_date(c))}
        time_score = (
            has_only_kinds(row[anchor], *TIME_KINDS)
            or any(has_only_kinds(c, *TIME_KINDS) for c in cells[:MAX_SEARCH_COLUMN_COUNT]) / 3
        )
        return (
            len(text_cells)
            + len(set(cells) - text_cells) / 4
            + time_score * (0.5 + len(used_indices) / 2)
        )

    scores = [score_header(row) for row in block]
    if not any(scores):
        return [""] * len(body[0])
    best_index = len(block) - 1 if scores[-1] == max(scores) else scores.index(max(scores))
    return _complete_column_names(block, best_index, used_indices, anchor)


def _complete_column_names(
    block: list[Row], best_index: int, used_indices: list[int], anchor: int
) -> Row:
    """Combine missing or repeated names with the second header row."""
    names = list(block[best_index])
    counts = Counter(names[i] for i in used_indices)
    ambiguous_indices = {i for i in used_indices if not names[i] or counts[names[i]] > 1}
    below = block[best_index + 1] if best_index + 1 < len(block) else None
    if below and any(below[i] and i != anchor for i in ambiguous_indices):
        upper, lower = names, below
        ambiguous_indices |= {i - 1 for i in ambiguous_indices if not names[i] and i - 1 > anchor}
    elif best_index and any(block[best_index - 1][1:]):
        upper, lower = block[best_index - 1], names
    else:
        upper, lower = [""] * len(names), names
    group, result = "", list(names)
    for index in range(len(names)):
        group = upper[index] or group
        if index in ambiguous_indices:
            result[index] = f"{group if lower[index] else upper[index]} {lower[index]}".strip()
        group = "" if index == anchor else group
    if not classify_heading(result[anchor]) & TIME_KINDS:
        result[anchor] = next(
            (r[anchor] for r in block if has_only_kinds(r[anchor], *TIME_KINDS)), result[anchor]
        )
    return result


def _align_column_names(names: Row, cells: SheetCells, start: int, name: str) -> Row:
    """Return `names` aligned with the data. Raise if a row has more fields than the header."""
    if not any(names):
        return names
    width = max(index for index, title in enumerate(names) if title) + 1
    for column in cells.columns[width : width + 1]:
        has_extra_field = match_pattern(column[start:], r"^\d") & match_pattern(
            cells.columns[width - 1][start:], r"\d$"
        )
        if column[start - 1].is_valid or not has_extra_field.any():
            continue
        if cells.get_rows(start, start + 3, 1) == [["1"], ["2"], ["3"]] and width == len(names) - 1:
            return ["", *names[:-1]]  # R leaves its row numbers without a heading.
        raise InvalidInputError(
            f"Line {start + int(has_extra_field.argmax()) + 1:,} of {name} has more fields "
            "than the heading; "
            "a number or text with a comma in it needs quotation marks."
        )
    return names


def _find_data_end(
    cells: SheetCells, start: int, is_nonempty: Mask, names: Row, notes: list[str]
) -> int:
    """Return the index at which another table starts, after an empty line, or the line count."""
    block_starts = np.flatnonzero(~is_nonempty[start:-1] & is_nonempty[start + 1 :]) + start + 1
    for line in block_starts[:200].tolist():
        rows = [
            row
            for row in cells.get_rows(line, line + 12, MAX_SEARCH_COLUMN_COUNT)
            if sum(map(bool, row)) > 1
        ]
        rows = [row for row in rows if not row[0].startswith("#")][:8]
        if len(rows) < 2 or set(rows[0]) - {""} <= set(names) or not any(map(is_number, rows[-1])):
            continue
        if not any(is_number(cell) or is_date(cell) for cell in rows[0]):
            notes.append(f"Another table starts at line {line + 1:,}; only the first was read.")
            return int(line)
    return len(cells)
