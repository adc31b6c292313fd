"""Parses a column of dates and times. The whole column resolves ambiguous cells."""

import re
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from castclaw_gui.data.cells.text_table import (
    TextColumn,
    Times,
    factorize_column,
    map_cells,
    sample_cells,
)
from castclaw_gui.data.time.date_order import (
    ORDER_NAMES,
    build_dates,
    check_years,
    infer_date_order,
    repair_swapped_dates,
)
from castclaw_gui.data.time.date_parser import (
    CLOCK,
    ORDERS,
    RANGE_END,
    detect_month_names,
    get_week_start,
    parse_label,
    tokenize_label,
)
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Mask
from castclaw_gui.domain.read_options import WeekNumbering

PERIOD_LEVELS = ("day", "week", "month", "quarter", "half", "year")
WEEK_NUMBERING_NOTES = {
    "iso": ["Weeks were read as ISO weeks; each stands for its Monday."],
    "sunday": ["By the years that have a week 53, weeks were read as starting on Sunday."],
    "january": [],  # The grid has its own note.
}
_ZONE = r"\s*(?:Z\b|(?:UTC|GMT)?\s?[-+]\d\d?(?::?\d\d)?\b|\(?[A-Z]{1,3}[TC]\b\)?)"
_DATE_CLOCK_ZONE = (
    rf"^(?P<before>(?:.*?\D)??)(?P<clock>{CLOCK})(?P<zone>(?:{_ZONE})?)(?P<after>(?:\D.*)?)$"
)


@dataclass(frozen=True)
class Timestamps:
    """The parsed cells of a time column."""

    wall: Times
    """The wall-clock times, with NaT for a cell that is not a time."""
    offsets: Floats | None = None
    """The UTC offsets in seconds, if the file states them."""
    levels: npt.NDArray[np.int8] | None = None
    """Each row's index in `PERIOD_LEVELS`, if any period is longer than a day."""
    is_interval_end: bool = False
    """Whether each time is the end of its interval."""
    zone_hint: str = ""
    """Text that may name the zone."""
    has_january_weeks: bool = False
    """Whether the cells number weeks from 1 January."""

    def filter_rows(self, row_mask: Mask) -> Timestamps:
        """Return the timestamps where `row_mask` is true."""
        return replace(
            self,
            wall=self.wall[row_mask],
            offsets=None if self.offsets is None else self.offsets[row_mask],
            levels=None if self.levels is None else self.levels[row_mask],
        )


def parse_timestamps(
    column: TextColumn,
    name: str,
    order: str | None,
    notes: list[str],
    weeks: WeekNumbering | None = None,
) -> Timestamps:
    """Parse `column` in the date `order` and the numbering `weeks`. None means inferred."""
    if not pc.all(pc.string_is_ascii(column)).as_py():
        # Exports put no-break spaces and invisible direction marks into dates.
        column = pc.replace_substring_regex(column, r"\p{Cf}", "")
        column = pc.replace_substring_regex(column, r"\pZ", " ")
    cells = sample_cells(column)
    if timestamps := _parse_iso(column, cells):
        return timestamps
    if any(re.search(RANGE_END, cell) for cell in cells):
        column = pc.replace_substring_regex(column, RANGE_END, "")
        notes.append(f'"{name}" holds intervals; each stands for its start.')
    if not any(":" in cell for cell in cells):
        return _parse_dates(column, name, order, False, notes, weeks)
    days, clocks, zones = _split_date_clock_zone(column)
    seconds = map_cells(clocks, parse_clock_seconds, np.float64)
    timestamps = _parse_dates(
        days, name, order, bool(np.nanmax(seconds) > np.nanmin(seconds)), notes, weeks
    )
    seconds = correct_midnights(timestamps.wall, seconds)
    names, codes = factorize_column(zones)
    offsets = np.array([_parse_utc_offset(zone) for zone in names])
    # "00:00-01:00" is an interval, not an offset, if the second part keeps changing.
    offset_count = len(np.unique(offsets[~np.isnan(offsets)]))
    has_offsets = offset_count == 1 or 1 < offset_count < min(5, len(clocks.unique()))
    return replace(
        timestamps,
        wall=add_seconds(timestamps.wall, seconds),
        offsets=offsets[codes] if has_offsets and np.isnan(offsets[codes]).mean() < 0.5 else None,
        is_interval_end=has_interval_ends(seconds),
        zone_hint=" ".join(names[:4]),
    )


def _parse_iso(column: TextColumn, cells: list[str]) -> Timestamps | None:
    """Parse ISO 8601 on the fast path. Return None if any cell has another format."""
    iso_matches = [
        re.fullmatch(r"\d{4}-\d\d-\d\d(?:[T ][\d:]+(\.\d+)?(Z|[-+][\d:]+)?)?", c) for c in cells
    ]
    if not iso_matches or not all(iso_matches):
        return None
    unit = "ns" if any(match and match[1] for match in iso_matches) else "s"

    def to_times(texts: TextColumn, zone: str | None = None) -> Times:
        return np.asarray(texts.cast(pa.timestamp(unit, zone)), dtype="M8[s]")

    try:
        if not (suffix := iso_matches[0] and iso_matches[0][2]):
            return Timestamps(to_times(column))
        utc, wall = (
            to_times(column, "UTC"),
            to_times(pc.utf8_slice_codeunits(column, 0, -len(suffix))),
        )
    except pa.ArrowInvalid:
        return None
    offsets = (wall - utc).astype(np.float64)
    return Timestamps(wall, offsets) if len(pd.unique(offsets)) <= 2 else None


def add_seconds(times: Times | np.datetime64, seconds: Floats) -> Times:
    """Return `times` plus `seconds`, with NaT where `seconds` is NaN."""
    return np.asarray(times + np.round(seconds).astype("m8[s]"))


def correct_midnights(days: Times, seconds: Floats) -> Floats:
    """Return `seconds` with 24:00 for each 00:00 that follows 23:00 on the same date."""
    is_day_end = np.r_[
        False, (seconds[1:] == 0) & (seconds[:-1] >= 0.8 * DAY_SECONDS) & (days[1:] == days[:-1])
    ]
    return (
        np.where(is_day_end, DAY_SECONDS, seconds)
        if is_day_end.sum() > 0.8 * (seconds == 0).sum()
        else seconds
    )


def has_interval_ends(seconds: Floats) -> bool:
    """Return whether times mark interval ends: 24:00 is more frequent than 00:00."""
    return bool((seconds == DAY_SECONDS).sum() > (seconds == 0).sum())


def parse_clock_seconds(text: str) -> float:
    """Return the seconds since midnight of a time or an interval such as "00 - 01", or NaN."""
    if not text:
        return 0
    match = re.match(r"\D{0,5}?(\d\d?)(?:[:.h](\d\d)(?:[:.](\d\d(?:\.\d+)?))?)?(?!\d)", text)
    if not match:
        return np.nan
    hour, minute, second = (float(part or 0) for part in match.groups())
    if meridiem := re.match(r"\s*([ap])\.?\s?m", text[match.end() :], re.IGNORECASE):
        hour = hour % 12 + 12 * (meridiem[1] in "pP")
    seconds = hour * 3600 + minute * 60 + second
    return seconds if seconds <= DAY_SECONDS and minute < 60 else np.nan


def _split_date_clock_zone(column: TextColumn) -> tuple[TextColumn, TextColumn, TextColumn]:
    """Split into date, clock and zone, whose few distinct values are fast to parse."""
    cells = sample_cells(column)
    if all(re.fullmatch(rf"\S+ {CLOCK}", cell) for cell in cells[1:-1]):
        halves = pc.split_pattern(column, " ", max_splits=1)
        if len(halves.values) == 2 * len(column):
            days, clocks = pc.list_element(halves, 0), pc.list_element(halves, 1)
            if all(re.fullmatch(CLOCK, clock) for clock in clocks.unique().to_pylist()):
                return days, clocks, pa.repeat("", len(column))
    if any(not cell.isascii() for cell in cells):
        for words, meridiem in (("上午|午前|오전", "AM"), ("下午|午後|오후", "PM")):
            column = pc.replace_substring_regex(
                column, rf"(?:{words}) ?([\d:]+)", rf" \1 {meridiem}"
            )
    before, clocks, zones, after = pc.extract_regex(column, _DATE_CLOCK_ZONE).flatten()
    days = pc.binary_join_element_wise(before, after, " ")
    return pc.coalesce(days, column), clocks.fill_null(""), zones.fill_null("")


def _parse_utc_offset(zone: str) -> float:
    if match := re.search(r"([-+])(\d\d?):?(\d\d)?$", zone):
        return int(match[1] + "1") * (int(match[2]) * 3600 + int(match[3] or 0) * 60)
    return 0 if zone.strip(" ()") in ("Z", "UTC") else np.nan


def _parse_dates(
    column: TextColumn,
    name: str,
    order: str | None,
    has_clock: bool,
    notes: list[str],
    weeks: WeekNumbering | None,
) -> Timestamps:
    cells, codes = factorize_column(column)
    tokenized = [tokenize_label(cell) for cell in cells]
    if sum(map(_is_year_range, tokenized)) > max(0.8 * len(tokenized) - 1, 1):
        tokenized = [(numbers[:1], words) for numbers, words in tokenized]
        notes.append(f'A year such as "{cells[0]}" stands for 1 January of the year it starts in.')
    numbered = [numbers for numbers, words in tokenized if words == ["kw"] and len(numbers) == 2]
    if len(numbered) > 4 and all(int(min(numbers, key=len)) <= 4 for numbers in numbered):
        # KW is a week in German and a quarter in Dutch.
        tokenized = [(numbers, ["q"] if words == ["kw"] else words) for numbers, words in tokenized]
    months = detect_month_names(tokenized)
    labels = [parse_label(numbers, words, months) for numbers, words in tokenized]
    check_years(labels, name, cells)
    dates_by_order = {key: build_dates(labels, index) for index, key in enumerate(ORDERS)}
    chosen_order = order or infer_date_order(dates_by_order, labels, cells, name, has_clock)
    days = dates_by_order[chosen_order]
    is_ambiguous = np.array(
        [bool(parsed and len(set(parsed.interpretations)) > 1) for parsed in labels]
    )
    if is_ambiguous.any():
        first = int(np.argmax(is_ambiguous & ~np.isnat(days)))
        notes.append(
            f'Dates were read {ORDER_NAMES[chosen_order]}: "{cells[first].strip()}"'
            f" is {days[first]}."
        )
        days = repair_swapped_dates(days, is_ambiguous, notes)
    seconds = np.array([parsed.seconds if parsed else 0 for parsed in labels], dtype=np.float64)
    levels = np.array(
        [PERIOD_LEVELS.index(parsed.level) if parsed else 0 for parsed in labels], dtype=np.int8
    )
    numbered_weeks = [parsed.week for parsed in labels if parsed and parsed.week]
    if numbered_weeks:
        weeks = weeks or _infer_week_numbering(numbered_weeks)
        notes += WEEK_NUMBERING_NOTES[weeks]
        starts = [
            get_week_start(*parsed.week, weeks) if parsed and parsed.week else day
            for parsed, day in zip(labels, days, strict=True)
        ]
        days = np.array(starts, dtype="M8[D]")
    if tokenized[0][0] and (
        era := [n for n in tokenized[0][0][:3] if len(n) == 4 and "2400" < n < "2700"]
    ):
        notes.append(f"The year {era[0]} was read as {int(era[0]) - 543}, by the Buddhist era.")
    wall = add_seconds(days.astype("M8[s]"), seconds)[codes]
    return Timestamps(
        wall,
        levels=levels[codes] if levels.any() else None,
        is_interval_end=has_interval_ends(seconds),
        has_january_weeks=bool(numbered_weeks) and weeks == "january",
    )


def _infer_week_numbering(weeks: list[tuple[int, int]]) -> WeekNumbering:
    """Return the numbering under which the right years of `weeks` have a week 53."""
    long_years = {year for year, week in weeks if week == 53}
    for numbering in ("iso", "sunday"):
        if all(
            get_week_start(year, 53, numbering) < get_week_start(year + 1, 1, numbering)
            for year in long_years
        ):
            return numbering
    ended_years = {year for year, week in weeks if week == 52} & {year - 1 for year, _ in weeks}
    return "january" if len(ended_years - long_years) < len(long_years) / 2 else "iso"


def _is_year_range(label_tokens: tuple[list[str], list[str]]) -> bool:
    numbers = label_tokens[0]
    if len(numbers) != 2 or len(numbers[0]) != 4:
        return False
    return numbers[1] in (str(int(numbers[0]) + 1), str(int(numbers[0]) + 1)[2:])
