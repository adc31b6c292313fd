"""Finds columns whose cells only look like numbers or clock times: identifiers and durations."""

import re
from dataclasses import replace

import numpy as np

from castclaw_gui.data.cells.headings import (
    TIME_KINDS,
    classify_heading,
    has_only_kinds,
    split_words,
)
from castclaw_gui.data.cells.number_parser import is_missing, is_numeric
from castclaw_gui.data.cells.text_table import (
    TextColumn,
    TextTable,
    factorize_column,
    make_text_column,
    sample_cells,
)
from castclaw_gui.data.time.date_parser import is_date

DURATION = re.compile(r"(-?)(\d{1,6}):([0-5]\d)(?::([0-5]\d))?(\.\d+)?")
_STREET = (
    r"(?i)\d+\w?,? \S+ .*\b(st|street|rd|road|ave?|avenue|blvd|dr|drive|ln|lane|way|ct|court"
    r"|pl|place|sq|hwy)\b.*"
)
_PHONE = r"'?(\+|\(?0|\(\d{3}\))(?:[ ()-]{0,2}\d){7,14}"


def label_identifier_columns(table: TextTable) -> TextTable:
    """Mark street addresses, phone numbers and postcodes as labels, which measure nothing."""
    titles = {title for title, column in table.columns.items() if _is_identifier(title, column)}
    return replace(table, label_columns=table.label_columns | titles)


def _is_identifier(title: str, column: TextColumn) -> bool:
    cells = [cell for cell in sample_cells(column, 20) if not is_missing(cell)]
    title_kinds = classify_heading(title)
    if not cells or title_kinds & {"amount", "level", "measure", *TIME_KINDS}:
        return False
    if any(
        "address code" in classify_heading("".join(split_words(title)[-count:])) for count in (1, 2)
    ):
        return True
    # The heading alone does not decide: "Phone" may count the orders that came by phone.
    patterns = [_STREET]
    if "phone" in title_kinds:
        patterns += [_PHONE, r"(?:\d[ .-]?){9,15}"]
    if "address" in title_kinds:
        patterns.append(r".*[^\W\d]{3}.*")
    if len({len(cell) for cell in cells}) <= 2 and all(re.match(r"'?\+", cell) for cell in cells):
        patterns.append(_PHONE)
    match_count = sum(any(re.fullmatch(pattern, cell) for pattern in patterns) for cell in cells)
    return match_count >= 0.5 * len(cells) and is_numeric(column)


def convert_duration_columns(table: TextTable, notes: list[str]) -> TextTable:
    """Replace durations such as 0:03:20 with a count of their smallest unit.

    A clock time looks the same, so the heading must name a duration, the hours must pass 24, or
    the column must be the only possible measure beside dates that do not repeat.
    """
    samples = {
        title: cells
        for title, column in table.columns.items()
        if (cells := [cell for cell in sample_cells(column, 20) if not is_missing(cell)])
        and sum(bool(DURATION.fullmatch(cell)) for cell in cells) >= 0.8 * len(cells)
    }
    if not samples:
        return table
    other_columns = [column for title, column in table.columns.items() if title not in samples]
    has_numbers = any(map(is_numeric, other_columns))
    has_unique_dates = any(
        len(column.unique()) > 0.75 * len(column) and any(map(is_date, sample_cells(column, 5)))
        for column in other_columns
    )
    columns = dict(table.columns)
    for title, cells in samples.items():
        is_clock_title = has_only_kinds(title, *TIME_KINDS, "end")
        exceeds_day = any(re.match(r"-|\d{3}|[3-9]\d:|2[6-9]:", cell) for cell in cells)
        if (
            "duration" in classify_heading(title)
            or (exceeds_day and not is_clock_title)
            or (
                not has_numbers
                and (has_unique_dates or not is_clock_title)
                and len(other_columns) > 0
            )
        ):
            columns[title] = _parse_durations(title, columns[title], notes)
    return replace(table, columns=columns)


def _parse_durations(title: str, column: TextColumn, notes: list[str]) -> TextColumn:
    values, codes = factorize_column(column)
    parsed, example, has_seconds = [], "", False
    for value in values:
        if match := DURATION.fullmatch(value):
            fields = [int(field) for field in match.groups()[1:4] if field]
            total = sum(field * 60**power for power, field in enumerate(reversed(fields)))
            # Four decimals keep a fraction from being parsed as a thousands group.
            number = f"{match[1]}{total}{match[5].ljust(5, '0') if match[5] else ''}"
            example = example or f'"{value}" is {number}'
            has_seconds |= bool(match[4])
        parsed.append(number if match else value)
    unit = "seconds" if has_seconds else "the unit after the colon"
    notes.append(f'The durations in "{title}" were read in {unit}: {example}.')
    return make_text_column(parsed).take(np.asarray(codes))
