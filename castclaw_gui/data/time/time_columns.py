"""Finds the columns that give each row's time, and combines them into timestamps."""

import re
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pyarrow.compute as pc

from castclaw_gui.data.cells.headings import (
    TIME_KINDS,
    classify_heading,
    has_only_kinds,
    split_words,
)
from castclaw_gui.data.cells.number_parser import FLAGGED_NUMBER, is_missing
from castclaw_gui.data.cells.text_table import (
    TextColumn,
    TextTable,
    fill_forward,
    map_cells,
    mask_nonempty,
    match_pattern,
    sample_cells,
)
from castclaw_gui.data.time.date_parser import is_date
from castclaw_gui.data.time.serial_dates import detect_serial_format, parse_serial_timestamps
from castclaw_gui.data.time.split_dates import (
    FOUR_WEEK_LABEL,
    add_day_column,
    add_missing_years,
    check_calendar_years,
    convert_offsets_to_dates,
    find_subperiod_column,
    is_year_column,
)
from castclaw_gui.data.time.time_of_day import add_time_of_day, find_clock_columns
from castclaw_gui.data.time.timestamps import Timestamps, parse_timestamps
from castclaw_gui.domain.column_names import format_name_list, require_column
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.system.errors import InvalidInputError

CREATION_PATTERN = re.compile("creat|realtime", re.IGNORECASE)
"""Matches the headings that may be of a record's own time, and not of an issue."""
MAX_SERIAL_ISSUE_DISTANCE = np.timedelta64(60, "D")
"""Numbers that are further from the rows' times are values, whatever their heading."""


@dataclass(frozen=True)
class RowTimes:
    """The time of each row of a table, and the columns that gave it."""

    timestamps: Timestamps
    source_columns: tuple[str, ...]
    """The columns that gave the time."""
    excluded_columns: frozenset[str]
    """The source columns, and other columns that are not data, such as further dates."""
    issue_times: Timestamps | None = None


def parse_row_times(
    table: TextTable, name: str, options: ReadOptions, notes: list[str]
) -> RowTimes:
    """Return each row's time and issue time. Raise `InvalidInputError` if no column has times."""
    table = convert_offsets_to_dates(add_missing_years(table, notes), notes)
    date_titles = [
        title for title, column in table.columns.items() if _is_date_column(title, column)
    ]
    serial_formats = {
        t: serial_format
        for t in table.columns
        if t not in date_titles and (serial_format := _detect_serial_column(table, t))
    }
    issue_title = _find_issue_column(table, date_titles, options)
    candidates = [title for title in [*date_titles, *serial_formats] if title != issue_title]
    if options.time:
        time_title = require_column(options.time, table.columns)
        if time_title not in date_titles and (
            serial_format := detect_serial_format(table.columns[time_title], time_title)
        ):
            serial_formats[time_title] = serial_format
    else:
        time_title = _choose_time_column(table, candidates, serial_formats, name)
    timestamps, sources = _assemble_timestamps(
        table, time_title, serial_formats.get(time_title), options, notes
    )
    timestamps = replace(timestamps, zone_hint=" ".join((timestamps.zone_hint, *sources)))
    if localized := _infer_offsets_from_utc_column(
        table, time_title, timestamps, date_titles, options
    ):
        timestamps, sources = localized
    excluded_columns = {
        *date_titles,
        *sources,
        *(t for t in serial_formats if classify_heading(t) & TIME_KINDS),
    }
    excluded_columns |= _find_decimal_year_columns(table, timestamps)
    excluded_columns |= _find_unaligned_columns(table, time_title, date_titles, notes)
    issued = None
    if issue_title := issue_title or _find_serial_issue_column(table, sources, timestamps, options):
        issued = _parse_column(
            table.columns[issue_title],
            issue_title,
            detect_serial_format(table.columns[issue_title], issue_title),
            options,
            [],
        )
        notes.append(f'"{issue_title}" says when each value was issued; none is used before then.')
        excluded_columns.add(issue_title)
    elif unused := [t for t in date_titles if t not in sources and t != time_title]:
        notes.append(
            f'The time was taken from "{sources[0]}", not from {format_name_list(unused, 4)}.'
        )
    return RowTimes(timestamps, sources, frozenset(excluded_columns), issued)


def _find_decimal_year_columns(table: TextTable, timestamps: Timestamps) -> set[str]:
    """Return the columns that repeat the time as a fractional year, such as 2024.042."""
    years = timestamps.wall[:20].astype("M8[Y]").astype(str)
    return {
        title
        for title, column in list(table.columns.items())[:8]
        if all(c.startswith(f"{y}.") for c, y in zip(column[:20].to_pylist(), years, strict=True))
    }


def _is_date_column(title: str, column: TextColumn) -> bool:
    cells = [cell for cell in sample_cells(column, 24) if not is_missing(cell)]
    date_cells = list(filter(is_date, cells))
    if date_cells and all(map(FLAGGED_NUMBER.fullmatch, date_cells)):
        return _has_flagged_years(title, column)
    date_count = len(date_cells)
    year_count = sum(bool(re.fullmatch(r"\d{4,5}", cell)) for cell in cells)
    return (
        date_count > 0
        and date_count + year_count >= 0.5 * len(cells)
        and date_count >= 0.2 * len(cells)
    )


def _has_flagged_years(title: str, column: TextColumn) -> bool:
    """Return whether cells such as "2019 p" are provisional years, and not flagged values."""
    if has_only_kinds(title, *TIME_KINDS):
        return True
    numbers = [
        int(match[0]) for cell in column[:200].to_pylist() if (match := re.match(r"\d+", cell))
    ]
    is_consecutive = len(numbers) > 1 and np.isin(np.diff(numbers), (-1, 0, 1)).mean() >= 0.7
    return bool(is_consecutive and not classify_heading(title) & {"amount", "level", "measure"})


def _detect_serial_column(table: TextTable, title: str) -> str | None:
    """Return a column's serial format if it has a time heading, or is a sorted leading column."""
    column = table.columns[title]
    has_time_heading = has_only_kinds(title, *TIME_KINDS) or "date" in classify_heading(title)
    if re.search(r"\w to date$", " ".join(split_words(title))) and any(
        _is_date_column(*item) for item in table.columns.items()
    ):
        return None  # "Sales to date" is a running total.
    if not has_time_heading and title not in list(table.columns)[:3]:
        return None
    serial_format = detect_serial_format(column, title)
    if serial_format is None or has_time_heading:
        return serial_format
    if classify_heading(title) & {"amount", "level", "measure", "code", "record"}:
        return None
    if serial_format == "year" and title == "column 1" and len(column.unique()) < len(column) / 12:
        return serial_format
    cells = [c for c in column[:200].to_pylist() if re.fullmatch(r"\d+(\.\d+)?", c)]
    values = [float(c) for c in cells if serial_format != "month" or len(c) == 6]
    steps = np.diff(np.unique(values))
    if len(steps) < 2 or len(set(np.sign(np.diff(values))) - {0}) > 1 + (
        serial_format == "year" and len(values) > 2 * len(steps)
    ):
        return None
    is_regular = np.mean(np.abs(steps - np.median(steps)) <= 0.11 * np.median(steps)) >= 0.7
    return (
        serial_format if is_regular and (serial_format != "excel" or min(values) > 20_000) else None
    )


def _find_issue_column(
    table: TextTable, date_titles: list[str], options: ReadOptions
) -> str | None:
    if options.issued:
        return require_column(options.issued, table.columns)
    time = options.time and require_column(options.time, table.columns)
    varying = (
        [t for t in date_titles if len(table.columns[t].unique()) > 1]
        if len(date_titles) > 1
        else []
    )
    if any("record" in classify_heading(title) for title in table.columns):
        return None
    for title, other in permutations(
        [t for t in varying if not classify_heading(t) & {"late", "end"}], 2
    ):
        if (
            title != time
            and "issue" not in classify_heading(other)
            and _is_issue_column(table, title, other, options)
        ):
            return title
    return None


def _find_serial_issue_column(
    table: TextTable, sources: tuple[str, ...], timestamps: Timestamps, options: ReadOptions
) -> str | None:
    """Return a column with an issue heading whose numbers are serial times near `timestamps`."""
    for title, column in table.columns.items():
        if (
            title in sources
            or "issue" not in classify_heading(title)
            or CREATION_PATTERN.search(title)
        ):
            continue
        serial_format = detect_serial_format(column, title)
        if serial_format not in (None, "year", "month") and _is_issue_column(
            table, title, sources[0], options
        ):
            issued = _parse_column(column, title, serial_format, options, []).wall
            if np.mean(np.abs(timestamps.wall - issued) <= MAX_SERIAL_ISSUE_DISTANCE) > 0.9:
                return title
    return None


def _is_issue_column(table: TextTable, title: str, other: str, options: ReadOptions) -> bool:
    """Return whether column `title` gives the issue time of the values for column `other`."""
    column, times = table.columns[title], table.columns[other]
    has_repeated_times, has_repeated_issues = (
        len(c.unique()) < 0.9 * len(c) for c in (times, column)
    )
    if "issue" in classify_heading(title) and not CREATION_PATTERN.search(title):
        return has_repeated_issues or not has_repeated_times
    pairs = pc.binary_join_element_wise(column, times, " ")
    if not (has_repeated_times and has_repeated_issues and len(pairs.unique()) == len(pairs)):
        return False
    # Names such as "date" and "forecast date" are used both ways round: the earlier is the issue.
    issued, valid_times = (
        parse_timestamps(table.columns[t], t, options.date_order, []).wall for t in (title, other)
    )
    heading_kinds = (classify_heading(title) | classify_heading(other)) & {"issue", "forecast"}
    return "issue" in classify_heading(title) or bool(
        heading_kinds and np.mean(issued <= valid_times) > 0.9
    )


def _choose_time_column(
    table: TextTable, candidates: list[str], serial_formats: dict[str, str], name: str
) -> str:
    if not candidates:
        raise InvalidInputError(
            f"{name} has no column of dates or times; it has {format_name_list(table.columns)}."
        )
    if len(candidates) == 1:
        return candidates[0]
    sizes = {title: len(table.columns[title].unique()) for title in candidates}
    years = [title for title in candidates if serial_formats.get(title) == "year"]
    if (
        years
        and find_subperiod_column(table, years[0])
        and set(candidates)
        <= {*years, *(t for t in serial_formats if serial_formats[t] == "fraction")}
    ):
        return years[0]

    def get_sort_key(title: str) -> tuple[bool, ...]:
        title_kinds = classify_heading(title)
        return (
            sizes[title] == 1,
            title in serial_formats and not title_kinds & TIME_KINDS,
            "late" in title_kinds,
            "issue" in title_kinds and "creat" not in title.lower(),
            sizes[title] * 1.5 <= max(sizes.values()),
            "end" in title_kinds,
            title in serial_formats,
        )

    return min(candidates, key=get_sort_key)


def _parse_column(
    column: TextColumn,
    title: str,
    serial_format: str | None,
    options: ReadOptions,
    notes: list[str],
) -> Timestamps:
    if serial_format:
        return parse_serial_timestamps(column, title, serial_format, options.date_order, notes)
    if match_pattern(column[:1000], r"^\d{5}$").any():
        # A spreadsheet shows some cells of a column as dates and others as their numbers.
        days = map_cells(column, lambda c: int(c) if re.fullmatch(r"\d{5}", c) else -1, np.int64)
        dates = np.datetime64("1899-12-30") + days.astype("m8[D]")
        column = pc.if_else(days < 0, column, dates.astype(str))
    return parse_timestamps(column, title, options.date_order, notes, options.weeks)


def _assemble_timestamps(
    table: TextTable,
    time_title: str,
    serial_format: str | None,
    options: ReadOptions,
    notes: list[str],
) -> tuple[Timestamps, tuple[str, ...]]:
    column, sources = table.columns[time_title], [time_title]
    if mask_nonempty(column).mean() < 0.7:
        column = fill_forward(column)
        notes.append(f'An empty cell in "{time_title}" took the value above it.')
    parts = (
        find_subperiod_column(table, time_title)
        if serial_format == "year" or is_year_column(column)
        else {}
    )
    if parts:
        year = pc.replace_substring_regex(column, r"^\D*(\d{4}).*$", r"\1")
        column = pc.binary_join_element_wise(year, *parts.values(), " ")
        if serial_format != "year" or any(
            re.search(r"\d\D+\d", cell) for cell in sample_cells(table.columns[time_title])
        ):
            check_calendar_years(table.columns[time_title], time_title)
        # A row with a year and nothing else is the year's total.
        column = pc.if_else(
            match_pattern(column, r"^\d{4}\D*$") & ~match_pattern(column, r"\pL{3}|[IVX]"),
            "",
            column,
        )
        if any(match_pattern(part, FOUR_WEEK_LABEL).any() for part in parts.values()):
            options = options.model_copy(update={"weeks": "iso"})
            notes.append("The year has 13 periods, so each was taken as four weeks.")
        sources += parts
        serial_format = None
    timestamps = _parse_column(column, time_title, serial_format, options, notes)
    if np.isnat(timestamps.wall).all():
        example = "".join(sample_cells(column)[:1])[:40]
        raise InvalidInputError(
            f'The column "{time_title}" holds no dates that can be read;'
            f' it starts with "{example}".'
        )
    timestamps, day = add_day_column(table, timestamps, sources)
    sources += day
    valid_seconds = timestamps.wall[~np.isnat(timestamps.wall)].astype(np.int64)
    if (
        timestamps.levels is None
        and not (valid_seconds % DAY_SECONDS).any()
        and (clock := find_clock_columns(table, sources, timestamps))
    ):
        timestamps = add_time_of_day(
            timestamps, {t: table.columns[t] for t in clock}, options.timezone, notes
        )
        sources += clock
    elif "end" in classify_heading(time_title):
        timestamps = replace(timestamps, is_interval_end=True)
    return timestamps, tuple(sources)


def _infer_offsets_from_utc_column(
    table: TextTable,
    time_title: str,
    timestamps: Timestamps,
    date_titles: list[str],
    options: ReadOptions,
) -> tuple[Timestamps, tuple[str, ...]] | None:
    """Derive UTC offsets from the difference between a UTC column and a local-time column."""
    is_utc = "utc" in classify_heading(time_title) and not re.search(r"[-+]\s?0?[1-9]", time_title)
    for title in date_titles:
        if ("utc" in classify_heading(title)) == is_utc or ("end" in classify_heading(title)) != (
            "end" in classify_heading(time_title)
        ):
            continue
        if title == time_title or not any(
            ":" in cell for cell in sample_cells(table.columns[title])
        ):
            continue
        other = parse_timestamps(table.columns[title], title, options.date_order, [])
        local, utc = (other, timestamps) if is_utc else (timestamps, other)
        offsets = (local.wall - utc.wall) / np.timedelta64(1, "s")
        distinct_offsets = np.unique(offsets[~np.isnan(offsets)])
        if (
            0 < len(distinct_offsets) <= 2
            and np.abs(distinct_offsets).max() <= 14 * 3600
            and not (distinct_offsets % 900).any()
        ):
            source = title if is_utc else time_title
            return replace(
                local, offsets=offsets, is_interval_end=timestamps.is_interval_end, zone_hint=source
            ), (source,)
    return None


def _find_unaligned_columns(
    table: TextTable, time_title: str, date_titles: list[str], notes: list[str]
) -> set[str]:
    """Return the columns of adjacent tables that repeat the time heading with other times."""
    stem = re.sub(r"( \(\d+\)|[._]\d+)$", "", time_title)
    duplicate_titles = [
        t for t in date_titles if re.fullmatch(re.escape(stem) + r"( \(\d+\)|[._]\d+)?", t)
    ]
    if all(
        table.columns[duplicate].equals(table.columns[time_title]) for duplicate in duplicate_titles
    ):
        return set()
    unaligned_titles, is_aligned = [], True
    for title, column in table.columns.items():
        if title in duplicate_titles:
            is_aligned = column.equals(table.columns[time_title])
        elif not is_aligned:
            unaligned_titles.append(title)
    if unaligned_titles:
        notes.append(
            f"Left out {format_name_list(unaligned_titles, 4)}, whose rows have dates of their own."
        )
    return set(unaligned_titles)
