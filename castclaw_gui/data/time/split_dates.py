"""Parses dates whose year is in another cell than their quarter, month, week or day."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from castclaw_gui.data.cells.headings import TIME_KINDS, classify_heading, has_only_kinds
from castclaw_gui.data.cells.number_parser import is_number
from castclaw_gui.data.cells.text_table import (
    TextColumn,
    TextTable,
    factorize_column,
    fill_forward,
    make_text_column,
    map_cells,
    mask_nonempty,
    match_pattern,
    sample_cells,
)
from castclaw_gui.data.time.date_parser import is_date
from castclaw_gui.data.time.month_names import match_month_names, normalize_word
from castclaw_gui.data.time.timestamps import Timestamps, add_seconds
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.system.errors import InvalidInputError

FOUR_WEEK_LABEL = r"^W\d+ \(P\d+\)$"
"""The form in which one of a year's 13 periods is parsed: its first week, and its number."""
_YEAR = r"(?:^|\D)(?P<year>(?:1[6-9]|2[01])\d\d)(?:\D|$)"


def add_missing_years(table: TextTable, notes: list[str]) -> TextTable:
    """Prefix a label such as "Q2" or "Jan 30" with the year above or beside it."""
    columns = dict(table.columns)
    year = next(
        (
            title
            for title in columns
            if has_only_kinds(title, "year") and is_year_column(columns[title])
        ),
        None,
    )
    for index, (title, column) in enumerate(table.columns.items()):
        if index > 5 or title == year:
            continue
        cells = [c for c in column[:60].to_pylist() if re.search(r"[^\d.,\s-]|\d{4}$", c)]
        cells_with_year = [cell for cell in cells if re.search(_YEAR, cell)]
        cells_without_year = [cell for cell in cells if cell not in cells_with_year]
        if (
            cells_with_year
            and cells_with_year[0] == cells[0]
            and len(cells_without_year) > len(cells_with_year)
            and _has_subperiod_labels(cells_without_year)
        ):
            years = fill_forward(_extract_years(column))
            notes.append(f'A label without a year in "{title}" took the year above it.')
        elif (
            year
            and cells_without_year
            and not cells_with_year
            and _has_day_labels(column, columns[year])
        ):
            years = fill_forward(_extract_years(columns[year]))
        else:
            continue
        joined = pc.binary_join_element_wise(years, column, " ")
        columns[title] = pc.if_else(
            match_pattern(column, _YEAR) | ~mask_nonempty(column), column, joined
        )
    return replace(table, columns=columns)


def convert_offsets_to_dates(table: TextTable, notes: list[str]) -> TextTable:
    """Convert day or week offsets from 0 to dates, if the lines above give the start date."""
    title, column = next(iter(table.columns.items()))
    start_matches = re.findall(
        r"(?i)start\D{0,12}(\d{4})-?(\d\d)-?(\d\d)", " ".join(table.headings.get(title, ()))
    )
    if (
        not start_matches
        or not has_only_kinds(title, "day", "week")
        or not match_pattern(column, r"^\d{1,4}$").all()
    ):
        return table
    start, counts = "-".join(start_matches[-1]), map_cells(column, int, np.int64)
    if counts.min() or not is_date(start):
        return table
    days = np.datetime64(start) + counts * np.timedelta64(
        7 if "week" in classify_heading(title) else 1, "D"
    )
    notes.append(f'"{title}" was counted from the start date above it, {start}.')
    return replace(
        table, columns={**table.columns, title: make_text_column(days.astype(str).tolist())}
    )


def _extract_years(column: TextColumn) -> TextColumn:
    return pc.extract_regex(column, _YEAR).flatten()[0].fill_null("")


def _has_subperiod_labels(cells: list[str]) -> bool:
    return sum(not is_number(cell) and is_date(f"2000 {cell}") for cell in cells) >= 0.7 * len(
        cells
    )


def _has_day_labels(column: TextColumn, years: TextColumn) -> bool:
    """Return whether the number in a label such as "Jan 24" is a day, and not the year."""
    pairs = list(zip(column[:60].to_pylist(), fill_forward(years[:60]).to_pylist(), strict=True))
    days = [
        (cell, year)
        for cell, year in pairs
        if re.fullmatch(r"\d\d?\W+\w{3,}\.?|[^\W\d]{3,}\W+\d\d?", cell)
    ]
    repeats_year = all(re.search(rf"(?<!\d){year[2:4]}", cell) for cell, year in days)
    has_only_months = all(
        not classify_heading(cell) & {"week", "quarter", "period"} for cell, _ in days
    )
    return (
        len(days) > 0.8 * len(pairs)
        and has_only_months
        and not repeats_year
        and _has_subperiod_labels([c for c, _ in days])
    )


def is_year_column(column: TextColumn) -> bool:
    """Return whether most cells are calendar or financial years."""
    cells = sample_cells(column)
    return sum(
        bool(re.fullmatch(r"(FY ?)?\d{4}(\s?[年년]|[-/]\d\d)?", c)) for c in cells
    ) > 0.8 * len(cells) and (
        all(
            int(c[-2:]) == (int(c[-7:-3]) + 1) % 100
            for c in cells
            if re.search(r"\d{4}[-/]\d\d$", c)
        )
    )


def check_calendar_years(column: TextColumn, title: str) -> None:
    """Raise `InvalidInputError` if `column` has financial years such as "2019-20"."""
    if spans := [cell for cell in sample_cells(column) if re.search(r"\d[-/]\d|FY", cell)]:
        raise InvalidInputError(
            f'"{title}" holds financial years such as "{spans[0]}", so the calendar year of each '
            "row is not known; add a column of dates."
        )


def _list_distinct_integers(column: TextColumn) -> list[int]:
    """Return the distinct integers of a column that has almost no other values."""
    values = [value for value in factorize_column(column[:50_000])[0] if value]
    counts = [
        int(m[1]) for v in values[:400] if (m := re.fullmatch(r"\D{0,8}(\d{1,3})(\.0)?\D{0,3}", v))
    ]
    return counts if len(counts) >= 0.7 * len(values) else []


def find_subperiod_column(table: TextTable, year: str) -> dict[str, TextColumn]:
    """Return the column that subdivides `year`, formatted to parse as a date after the year."""
    names = list(table.columns)
    columns_by_kind: dict[str, tuple[str, TextColumn]] = {}
    for title in names[: names.index(year) + 12] + names[-2:]:
        if title != year and (
            part := _parse_subperiod_column(
                table, title, names.index(title) == names.index(year) + 1
            )
        ):
            columns_by_kind.setdefault(part[0], (title, part[1]))
    order = ["month", "week", "quarter"]
    if "week" in columns_by_kind and not any(has_only_kinds(title, "day") for title in names):
        order = ["week"]
    for kind in order:
        if kind in columns_by_kind:
            title, column = columns_by_kind[kind]
            return {title: fill_forward(column) if mask_nonempty(column).mean() < 0.3 else column}
    return {}


def _parse_subperiod_column(
    table: TextTable, title: str, is_adjacent: bool
) -> tuple[str, TextColumn] | None:
    column = table.columns[title]
    if _has_thirteen_periods(title, column):
        numbers = map_cells(column, lambda c: int(re.sub(r"\D", "", c) or 0), np.int64)
        return "week", make_text_column([f"W{4 * n - 3} (P{n})" if n else "" for n in numbers])
    cells = sample_cells(column)
    # The last cell may be a footer, and a longer column may have one damaged cell.
    text_count = sum(not re.fullmatch(r"\d+(\.0)?", cell) for cell in cells[:-1] or cells)
    if cells and text_count <= (len(cells) > 12):
        counts = _list_distinct_integers(column)
        integer_column = pc.replace_substring_regex(column, r"\.0$", "")
        is_unnamed = is_adjacent and (
            title.startswith("column ") or has_only_kinds(title, "period")
        )
        for kind, max_count, prefix in (("quarter", 4, "Q"), ("month", 13, "M"), ("week", 53, "W")):
            if (
                counts
                and max(counts) <= max_count
                and (
                    has_only_kinds(title, kind)
                    or (
                        is_unnamed
                        and (
                            _is_full_range(counts, max_count)
                            or (kind == "month" and _is_followed_by_days(table, title))
                        )
                    )
                )
            ):
                return kind, pc.replace_substring_regex(integer_column, r"^(\d)", rf"{prefix}\1")
        return None
    cells = [cell for cell in dict.fromkeys(cells) if not re.fullmatch(r"[-+.,\d]+", cell)]
    dates = [cell for cell in cells if is_date(f"2000 {cell}") and not is_date(cell)]
    if len(dates) < max(0.6 * len(cells), 2 - has_only_kinds(title, *TIME_KINDS)):
        return None
    months = match_month_names(normalize_word(cell).strip(".") for cell in dates)
    if any(
        normalize_word(cell).strip(".") in months or re.match(r"M\d|\d+\s?[月월]", cell)
        for cell in dates
    ):
        return "month", column
    return ("week" if len(dates) > 4 else "quarter"), column


def _has_thirteen_periods(title: str, column: TextColumn) -> bool:
    """Return whether `column` numbers periods to 13. Month 13, in contrast, is a year's total."""
    return (
        has_only_kinds(title, "period")
        and "month" not in classify_heading(title)
        and bool(match_pattern(column, r"(?i)^(p ?)?\d\d?$|^$").all())
        and set(_list_distinct_integers(column)) == set(range(1, 14))
    )


def _is_full_range(counts: list[int], max_count: int) -> bool:
    return min(counts) == 1 and max(counts) >= max_count - (max_count > 4)


def _is_followed_by_days(table: TextTable, month: str) -> bool:
    """Return whether the column after `month` counts days, which confirms it as the month."""
    next_columns = list(table.columns.values())[list(table.columns).index(month) + 1 :]
    days = _list_distinct_integers(next_columns[0]) if next_columns else []
    return len(days) > 4 and min(days) >= 1 and max(days) <= 31 and len(days) > max(days) / 2


def add_day_column(
    table: TextTable, timestamps: Timestamps, sources: list[str]
) -> tuple[Timestamps, list[str]]:
    """Add a day-of-month or day-of-year column to `timestamps`, and return its name too."""
    if timestamps.levels is None or timestamps.levels.max() not in (2, 5):
        return timestamps, []
    names = list(table.columns)
    for title in names:
        is_adjacent = (
            title.startswith("column ") and names.index(title) == names.index(sources[-1]) + 1
        )
        if (
            title in sources
            or "week" in classify_heading(title)
            or not (has_only_kinds(title, "day") or is_adjacent)
        ):
            continue
        counts = _list_distinct_integers(table.columns[title])
        has_duplicates = len(np.unique(timestamps.wall)) < 0.6 * len(timestamps.wall)
        if (
            counts
            and (has_duplicates or not is_adjacent)
            and min(counts) >= 1
            and max(counts) <= (31 if timestamps.levels.max() == 2 else 366)
        ):
            days = map_cells(
                table.columns[title],
                lambda c: m[0] if (m := re.search(r"\d+", c)) else np.nan,
                np.float64,
            )
            wall = add_seconds(timestamps.wall, (days - 1) * DAY_SECONDS)
            unit = "M8[M]" if timestamps.levels.max() == 2 else "M8[Y]"
            wall[wall.astype(unit) != timestamps.wall.astype(unit)] = np.datetime64("NaT", "s")
            return Timestamps(wall), [title]
    return timestamps, []
