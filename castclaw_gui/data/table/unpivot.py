"""Unpivots tables that have one column for each period into one row for each period."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from castclaw_gui.data.cells.headings import TIME_KINDS, classify_heading, has_only_kinds
from castclaw_gui.data.cells.number_parser import FLAGGED_NUMBER, is_number, is_numeric
from castclaw_gui.data.cells.text_table import (
    TextColumn,
    TextTable,
    factorize_column,
    fill_forward,
    format_count,
    make_text_column,
    map_cells,
    mask_nonempty,
    match_pattern,
    sample_cells,
)
from castclaw_gui.data.time.date_parser import is_date
from castclaw_gui.data.time.month_names import match_month_names, normalize_word
from castclaw_gui.data.time.serial_dates import is_serial_label
from castclaw_gui.data.time.timestamps import parse_clock_seconds
from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.size_limits import check_shape
from castclaw_gui.system.errors import InvalidInputError

VALUE_COLUMN = "value"
SECTION_COLUMN = "section"
MAX_KEY_COLUMN_COUNT = 30
"""The maximum number of columns to the left of the periods."""
_YEAR_RANGE = r"^\D*(\d{4})\s?[-/–]\s?\d\d(\d\d)?$"
_DIGIT_PERIOD = r"\D?(\d{6}|\d{8})"
_YEAR = re.compile(r"(\D*)((?:1[6-9]|2[01])\d\d)(?:\.0)?(\s*[\[(].*[\])]|\D*)")


def parse_period_header(rows: list[list[str]], row_index: int) -> tuple[int, list[str]] | None:
    """Return the header's line count and names if `rows[row_index]` lists periods, or None."""
    row, below = rows[row_index], rows[row_index + 1]
    years = [i for i, cell in enumerate(row) if _YEAR.fullmatch(cell)]
    if years and not any(is_number(cell) for cell in below[years[0] :]):
        # Years above their quarters or months.
        filled_row = fill_forward(make_text_column(row)).to_pylist()
        combined_row = [
            f"{year} {part}" if i >= years[0] and part else part or row[i]
            for i, (year, part) in enumerate(zip(filled_row, below, strict=True))
        ]
        if (
            any(below[years[0] :])
            and _find_period_columns(combined_row)
            and _find_period_columns(combined_row) != _find_period_columns(row)
        ):
            return 2, combined_row
    periods = _find_period_columns(row)
    if not periods or (_find_period_columns(below) and not all(map(is_number, periods.values()))):
        return None
    if any(is_date(row[i]) and is_date(below[i]) and not is_number(below[i]) for i in periods):
        return None  # A column of dates, beside a first value that looks like a year.
    other_cells = [cell for index, cell in enumerate(row) if index not in periods]
    if any(is_date(cell) or is_number(cell) for cell in other_cells[: min(periods)]):
        return None
    if len(periods) < 3 and any(is_number(cell) for cell in other_cells):
        return None
    return 1, row


def _find_period_columns(names: list[str]) -> dict[int, str]:
    """Return the headings that are dates or complete periods, by column index."""
    periods = {i: name for i, name in enumerate(names) if is_date(name)}
    if all(map(FLAGGED_NUMBER.fullmatch, periods.values())):
        periods = {}  # They count as years below if they are in order.
    years = {
        i: m for i, name in enumerate(names) if i not in periods and (m := _YEAR.fullmatch(name))
    }
    # Y2020 may have its flags beside it in Y2020F.
    flags = {i for i in years if i - 1 in years and names[i].startswith(names[i - 1])}
    years = {i: m for i, m in years.items() if i not in flags}
    if len({m[1] for m in years.values()}) == 1 and (
        periods or _has_regular_years([int(m[2]) for m in years.values()])
    ):
        periods |= {i: m[2] for i, m in years.items()}
    digits = {i: m[1] for i, name in enumerate(names) if (m := re.fullmatch(_DIGIT_PERIOD, name))}
    if len(digits) > 2 and is_serial_label(list(digits.values())):
        periods |= digits
    serial = {i: name for i, name in enumerate(names) if re.fullmatch(r"[345]\d{4}", name)}
    if len(serial) > 5 and set(np.diff([int(n) for n in serial.values()])) <= {
        1,
        7,
        28,
        29,
        30,
        31,
    }:
        periods |= serial
    trailing_names = [name for name in names[min(periods, default=0) :] if name]
    has_enough_periods = len(set(periods.values())) >= max(
        2, 0.6 * (len(trailing_names) - len(flags))
    )
    return (
        dict(sorted(periods.items()))
        if has_enough_periods and min(periods) <= MAX_KEY_COLUMN_COUNT
        else {}
    )


def find_single_period_column(names: list[str]) -> dict[int, str]:
    """Return the only heading that is a period, by column index, if labels precede it."""
    periods = {}
    for index, name in enumerate(names):
        if is_date(name) and not FLAGGED_NUMBER.fullmatch(name):
            periods[index] = name
        elif match := _YEAR.fullmatch(name):
            periods[index] = match[2]
        elif (match := re.fullmatch(_DIGIT_PERIOD, name)) and is_serial_label([match[1]]):
            periods[index] = match[1]
        elif is_number(name):
            return {}
    return periods if len(periods) == 1 and 0 < min(periods) <= MAX_KEY_COLUMN_COUNT else {}


def _has_regular_years(years: list[int]) -> bool:
    steps = np.diff(years)
    if not len(steps) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return bool(np.isin(np.abs(steps), (1, 2, 5, 10)).mean() >= 0.7)


def _find_subperiod_columns(names: list[str]) -> tuple[str, dict[int, str]] | None:
    """Return the unit and the headings that subdivide a row's year, month or day, or None."""
    clocks = {
        i: f"{m[1]}:{m[2]}"
        for i, name in enumerate(names)
        if (m := re.fullmatch(r"\D{0,8}?(\d\d?):?(\d\d)", name)) and len(m[1] + m[2]) > 3
    } | {
        i: n for i, n in enumerate(names) if re.match(r"\d\d?(:\d\d|\s*[-–]\s*\d|\s*[APap][Mm])", n)
    }
    if len(clocks) >= 8 and not np.isnan([parse_clock_seconds(c) for c in clocks.values()]).any():
        return "time of day", dict(sorted(clocks.items()))
    numbered = {
        i: m for i, n in enumerate(names) if (m := re.fullmatch(r"(\D{0,16})(\d{1,3})(\D{0,8})", n))
    }
    prefixes = [m[1] for m in numbered.values()]
    prefix = max(set(prefixes), key=prefixes.count, default="")
    counts = {i: m[2] for i, m in numbered.items() if m[1] == prefix}
    word = prefix + min((numbered[i][3] for i in counts), key=len, default="")
    if kind := _classify_numbered_columns(
        word, sorted({int(count) for count in counts.values()}), names
    ):
        return kind, counts
    if names == [f"column {n}" for n in range(1, 14)]:
        return "month", {n: str(n) for n in range(1, 13)}
    if len(names) > 6 and (
        any("year" in classify_heading(n) for n in names) or names[0].startswith("column")
    ):
        normalized_names = {i: normalize_word(name).strip(".") for i, name in enumerate(names)}
        month_numbers = match_month_names(
            w
            for w in normalized_names.values()
            if w.isalpha() and not classify_heading(w) and w != "total"
        )
        months = {
            i: str(month_numbers[word])
            for i, word in normalized_names.items()
            if word in month_numbers
        }
        if len(set(months.values())) >= 6:
            return "month", months
    return None


def _classify_numbered_columns(word: str, counts: list[int], names: list[str]) -> str | None:
    if len(counts) < 4 or counts[0] > 1 or counts[-1] - counts[0] + 1 != len(counts):
        return None
    time_kinds = classify_heading(word) & TIME_KINDS
    letter = normalize_word(word).strip(" _-.")
    if not time_kinds and letter not in ("", "h", "t", "p", "q", "m", "d", "w", "kwh", "value"):
        return None
    has_year_column = any(has_only_kinds(name, "year") for name in names) and not any(
        "date" in classify_heading(n) for n in names
    )
    has_month_column = any(has_only_kinds(name, "month") for name in names)
    if len(counts) == 31 and (has_month_column or "day" in time_kinds):
        return "day"
    if has_year_column and not has_month_column:
        return {4: "quarter", 12: "month", 52: "week", 53: "week"}.get(len(counts))
    return "period" if len(counts) in (24, 25, 48, 50, 96, 100, 144, 288) else None


def unpivot_table(
    table: TextTable, name: str, notes: list[str], *, is_single_period: bool = False
) -> TextTable:
    """Return `table` with one row for each period, or unchanged if no columns are periods.

    Two or more columns must be periods or, with `is_single_period`, exactly one.
    """
    names = list(table.columns)
    find_periods = find_single_period_column if is_single_period else _find_period_columns
    if (periods := find_periods(names)) and not _has_code_headings(table, periods):
        kind = "date"
    elif (parts := _find_subperiod_columns(names)) and not _has_complete_times(table, parts[1]):
        kind, periods = parts
    else:
        return table
    check_shape(len(table) * len(periods), 2, name)
    period_titles = [names[index] for index in periods]
    table = _drop_duplicate_rows(table, period_titles, notes)
    other_columns = {n: c for i, (n, c) in enumerate(table.columns.items()) if i not in periods}
    # A numeric column to the right of the periods is a summary, which would leak later values.
    summaries = [
        n
        for n in other_columns
        if is_numeric(other_columns[n])
        and (names.index(n) > min(periods) or "total" in classify_heading(n))
    ]
    rows = np.repeat(np.arange(len(table)), len(periods))
    period_indices = np.tile(np.arange(len(periods)), len(table))
    values = pa.concat_arrays([table.columns[names[i]] for i in periods]).take(
        period_indices * len(table) + rows
    )
    between = names[min(periods) : max(periods)]
    kept = {
        n: column for n, column in other_columns.items() if n not in summaries and n not in between
    }
    if SECTION_COLUMN not in table.columns and (
        sections := _find_sections(table, period_titles, kept)
    ):
        kept[SECTION_COLUMN] = sections
    check_shape(len(rows), len(kept) + 2, name)
    first, last = period_titles[0], period_titles[-1]
    note = (
        f'The column "{first}" was read as one period'
        if len(periods) == 1
        else f'The {len(periods):,} columns from "{first}" to "{last}" were unrolled'
        " into one series"
    )
    notes.append(note + (f", leaving out {format_name_list(summaries, 6)}." if summaries else "."))
    columns = {
        n if n not in (kind, VALUE_COLUMN) else f"{n} (2)": column.take(rows)
        for n, column in kept.items()
    }
    labels = frozenset(columns)
    if kind == "month":
        columns = _assign_calendar_years(
            columns, [int(month) for month in periods.values()], period_indices, name
        )
    columns |= {
        kind: make_text_column(list(periods.values())).take(period_indices),
        VALUE_COLUMN: values,
    }
    result = replace(
        table,
        columns=columns,
        line_numbers=table.line_numbers[rows],
        label_columns=table.label_columns | labels,
    )
    return result.filter_rows(mask_nonempty(values))


def _join_cells(columns: Iterable[TextColumn]) -> TextColumn:
    return pc.binary_join_element_wise(*columns, "\x1f")


def _drop_duplicate_rows(table: TextTable, period_titles: list[str], notes: list[str]) -> TextTable:
    """Keep one of the rows that have the same labels and the same varying values."""
    codes = factorize_column(_join_cells(table.columns.values()))[1]
    is_duplicate = pd.Index(codes).duplicated()
    for row in np.flatnonzero(is_duplicate):
        # Two lines with one constant amount, such as rents, can both be real.
        is_duplicate[row] = len({table.columns[title][row].as_py() for title in period_titles}) > 3
    if is_duplicate.any():
        notes.append(
            f"Left out {format_count(int(is_duplicate.sum()), 'row')} that repeated an earlier one,"
            " "
            f"from line {table.line_numbers[is_duplicate][0]:,} on."
        )
    return table.filter_rows(~is_duplicate)


def _find_sections(
    table: TextTable, period_titles: list[str], keys: dict[str, TextColumn]
) -> TextColumn | None:
    """Return each row's section heading, if the keys repeat and the headings tell them apart.

    A section heading is a row that has a label and no values.
    """
    has_values = np.logical_or.reduce(
        [mask_nonempty(table.columns[title]) for title in period_titles]
    )
    if not keys or has_values.all():
        return None
    labels = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*keys.values(), " "))
    sections = fill_forward(pc.if_else(has_values, "", labels))
    label_count, pair_count = (
        len(column.filter(has_values).unique())
        for column in (labels, _join_cells([labels, sections]))
    )
    return sections if pair_count > label_count else None


def _assign_calendar_years(
    columns: dict[str, TextColumn], months: list[int], period_indices: Rows, name: str
) -> dict[str, TextColumn]:
    """Replace a range such as "2019-20" with each month's year: January to March are in 2020."""
    if months in (sorted(months), sorted(months, reverse=True)):
        return columns
    for title, column in columns.items():
        if match_pattern(column, _YEAR_RANGE).mean() > 0.5:
            first = map_cells(
                column, lambda c: m[1] if (m := re.search(_YEAR_RANGE, c)) else 0, np.int64
            )
            years = first + (np.array(months) < months[0])[period_indices]
            return columns | {title: make_text_column(years.astype(str).tolist())}
    raise InvalidInputError(
        f"The months in {name} run over the turn of the year, so the calendar year of each is not "
        'known; write the years like "2019-20".'
    )


def _has_code_headings(table: TextTable, periods: dict[int, str]) -> bool:
    """Return whether headings such as 2001 and 2002 are identifiers beside a date column."""
    first_cells = sample_cells(next(iter(table.columns.values())), 10)
    has_dates = len(set(first_cells)) > 2 and all(
        is_date(c) and re.search(r"\d{4}|\d\D\d+\D\d", c) for c in first_cells
    )
    return has_dates and not any(map(is_date, periods.values()))


def _has_complete_times(table: TextTable, parts: dict[int, str]) -> bool:
    """Return whether the rows already have complete times, so that `parts` are not subperiods."""
    columns = list(table.columns.values())
    other_columns = [column for i, column in enumerate(columns) if i not in parts]
    if len(parts) == 12 and len(other_columns) == 1:  # Months need a column with each year once.
        years = [
            cell
            for cell in sample_cells(other_columns[0])
            if _YEAR.fullmatch(cell) or re.search(_YEAR_RANGE, cell)
        ]
        return len(set(years)) < 0.7 * len(sample_cells(other_columns[0]))
    clocks = [
        {m[0] for cell in sample_cells(c) if (m := re.search(r"\d:\d\d", cell))}
        for c in other_columns
    ]
    return any(len(distinct_clocks) > 2 for distinct_clocks in clocks)
