"""Parses a time of day that has separate columns: clock times, hours or numbered periods."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from castclaw_gui.data.cells.headings import classify_heading, has_only_kinds, split_words
from castclaw_gui.data.cells.text_table import TextColumn, TextTable, Times, map_cells, sample_cells
from castclaw_gui.data.time.date_parser import is_date
from castclaw_gui.data.time.time_zones import list_clock_changes, rank_zones
from castclaw_gui.data.time.timestamps import (
    Timestamps,
    add_seconds,
    correct_midnights,
    has_interval_ends,
    parse_clock_seconds,
)
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, ONE_DAY
from castclaw_gui.system.errors import InvalidInputError

_CLOCK = (
    r"\D{0,4}\d\d?([:h]\d\d|\.\d\d\.\d\d|\s*[-–~]\s*\d\d?\b|\s*[AaPp]\.?[Mm]|\s*[h时時시]$).{0,24}"
)
_COUNT = r"\D{0,8}?(\d{1,4})(?:\.0)?\D{0,3}"
_PERIOD_COUNTS_PER_DAY = (24, 48, 96, 144, 288)


def find_clock_columns(table: TextTable, date_titles: list[str], days: Timestamps) -> list[str]:
    """Return the columns that subdivide the day, coarsest first; none if `days` are unique."""
    if len(np.unique(days.wall[:5_000])) > 0.75 * len(days.wall[:5_000]):
        return []
    clocks, counts = [], []
    for title, column in table.columns.items():
        cells = [] if title in date_titles else sample_cells(column, 30)
        if len(set(cells)) < 2:
            continue
        has_clock_heading = has_only_kinds(title, "clock", "hour", "period", "minute", "end")
        if _is_mostly_matched(_CLOCK, cells) or (
            has_clock_heading and _is_mostly_matched(r"\d\d?\.[0-5]\d", cells)
        ):
            has_clock_cells = ":" in cells[0] or (
                _is_adjacent(table, title, date_titles) and not is_date(cells[0])
            )
            if has_clock_heading or (
                has_clock_cells and not classify_heading(title) & {"level", "amount"}
            ):
                clocks.append(title)
        elif _is_mostly_matched(_COUNT, cells) and (
            (has_clock_heading and "hours" not in split_words(title))
            or _is_unnamed_hour(table, title, date_titles)
        ):
            counts.append(title)
    hours = [t for t in counts if classify_heading(t) & {"hour", "clock"}]
    if clocks:
        clock = min(
            clocks,
            key=lambda t: (
                not classify_heading(t) & {"clock", "hour", "period"},
                "end" in classify_heading(t),
            ),
        )
        return [clock]
    if not hours:
        return [t for t in counts if "minute" not in classify_heading(t)][:1]
    finer = [t for t in counts if t != hours[0] and classify_heading(t) & {"minute", "period"}]
    if (
        finer
        and "minute" not in classify_heading(finer[0])
        and np.nanmax(_parse_counts(table.columns[finer[0]])) > 12
    ):
        return finer[:1]
    return [hours[0], *finer[:1]]


def _is_mostly_matched(pattern: str, cells: list[str]) -> bool:
    return sum(bool(re.fullmatch(pattern, cell)) for cell in cells) >= 0.8 * len(cells)


def _is_adjacent(table: TextTable, title: str, date_titles: list[str]) -> bool:
    names = list(table.columns)
    return names.index(title) - names.index(date_titles[-1]) == 1


def _is_unnamed_hour(table: TextTable, title: str, date_titles: list[str]) -> bool:
    """Return whether column `title` counts through every day, whatever its heading."""
    if not _is_adjacent(table, title, date_titles):
        return False
    counts = _parse_counts(table.columns[title][:600])
    return bool(
        np.mean(np.diff(counts) == 1) > 0.9
        and np.nanmax(counts) - np.nanmin(counts) + 1 in _PERIOD_COUNTS_PER_DAY
    )


def _parse_counts(column: TextColumn) -> Floats:
    return map_cells(
        column, lambda c: m[1] if (m := re.fullmatch(_COUNT, c)) else np.nan, np.float64
    )


def add_time_of_day(
    days: Timestamps, columns: Mapping[str, TextColumn], zone: str | None, notes: list[str]
) -> Timestamps:
    """Return `days` with the time of day that `columns` give."""
    (title, column), *finer = columns.items()
    days = replace(days, zone_hint=f"{days.zone_hint} {title}")
    if not _is_mostly_matched(_COUNT, sample_cells(column)) or _is_mostly_matched(
        r"\d\d?\s*[AaPp]\.?[Mm]\.?", sample_cells(column)
    ):
        seconds = map_cells(column, lambda c: parse_clock_seconds(c) if c else np.nan, np.float64)
        return _add_clock_seconds(days, seconds, title)
    counts = _parse_counts(column)
    low, high = np.nanmin(counts), np.nanmax(counts)
    if high >= 300 and high <= 2400 and not (counts % 100 >= 60).any():
        return _add_clock_seconds(days, counts // 100 * 3600 + counts % 100 * 60, title)
    extra_seconds = np.zeros(len(counts))
    for name, part in finer:
        steps = _parse_counts(part)
        extra_seconds = (
            steps * 60
            if "minute" in classify_heading(name)
            else (steps - np.nanmin(steps)) * 3600 / len(np.unique(steps[~np.isnan(steps)]))
        )
    if (
        high <= 23
        and "end" not in classify_heading(title)
        and (low == 0 or "period" not in classify_heading(title))
    ):
        return replace(days, wall=add_seconds(days.wall, counts * 3600 + extra_seconds))
    periods_per_day = next((n for n in _PERIOD_COUNTS_PER_DAY if high <= n + n // 24), None)
    if periods_per_day is None:
        raise InvalidInputError(
            f'"{title}" runs to {high:.0f}, which is no number of periods in a day.'
        )
    if low > 0:
        notes.append(
            f'"{title}" counts periods of {1440 // periods_per_day} minutes;'
            " the first starts at midnight."
        )
    wall = _add_elapsed_periods(days, counts - (low > 0), periods_per_day, zone)
    return replace(
        days,
        wall=add_seconds(wall, extra_seconds),
        zone_hint=days.zone_hint + " GB" * (periods_per_day == 48),
    )


def _add_clock_seconds(days: Timestamps, seconds: Floats, title: str) -> Timestamps:
    seconds = correct_midnights(days.wall, seconds)
    return replace(
        days,
        wall=add_seconds(days.wall, seconds),
        is_interval_end=has_interval_ends(seconds) or "end" in classify_heading(title),
    )


def _add_elapsed_periods(
    days: Timestamps, counts: Floats, periods_per_day: int, zone: str | None
) -> Times:
    """Return the wall times of periods counted from midnight, allowing for clock changes."""
    step = DAY_SECONDS // periods_per_day
    wall = add_seconds(days.wall, counts * step)
    period_counts = pd.Series(counts).groupby(days.wall).nunique()
    irregular_days = period_counts[np.abs(period_counts - periods_per_day) == periods_per_day // 24]
    if irregular_days.empty:
        return wall
    for name in [zone] if zone else rank_zones(days.zone_hint + " GB" * (periods_per_day == 48)):
        changes = list_clock_changes(
            name, irregular_days.index.min(), irregular_days.index.max() + ONE_DAY
        )
        dates = [(change_time.astype("M8[D]"), shift) for change_time, shift in changes]
        dates = [
            day
            for day, shift in dates
            if irregular_days.get(pd.Timestamp(day)) == periods_per_day - shift // step
        ]
        for day in dates:
            rows = np.flatnonzero((days.wall == day) & ~np.isnan(counts))
            ranks = np.unique(counts[rows], return_inverse=True)[1]
            midnight = pd.Timestamp(day).tz_localize(
                name, ambiguous=True, nonexistent="shift_forward"
            )
            wall[rows] = (midnight + pd.to_timedelta(ranks * step, unit="s")).tz_localize(None)
        if dates:
            break
    return wall
