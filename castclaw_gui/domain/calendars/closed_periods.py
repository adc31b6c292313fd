"""The times of the week and of the year at which a series is regularly closed."""

import calendar
from datetime import date, timedelta
from itertools import groupby
from typing import Annotated

import numpy as np
import numpy.typing as npt
from pydantic import Field

from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Mask, Rows
from castclaw_gui.system.value import Value

WEEK_SECONDS = 7 * DAY_SECONDS
YEAR_DAY_COUNT = 366
"""Days of the year are numbered as in a leap year, so a date always has the same number."""
MAX_DESCRIBED_RANGE_COUNT = 4

WeekSecond = Annotated[int, Field(ge=0, le=WEEK_SECONDS)]
YearDay = Annotated[int, Field(ge=0, le=YEAR_DAY_COUNT)]


def get_week_seconds(times: npt.NDArray[np.datetime64]) -> Rows:
    """Return the seconds since Monday 00:00 of each of the wall-clock `times`."""
    return (times.astype("M8[s]").astype(np.int64) + 3 * DAY_SECONDS) % WEEK_SECONDS


def get_year_days(times: npt.NDArray[np.datetime64]) -> Rows:
    """Return the day of the year of each of `times`, from 0, with 1 March always as 60."""
    months = times.astype("M8[M]")
    first_days = np.cumsum((0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30))
    day_offsets = (times.astype("M8[D]") - months).astype(np.int64)
    return np.asarray(first_days[months.astype(np.int64) % 12] + day_offsets)


def get_midpoints(grid: Grid, rows: Rows) -> npt.NDArray[np.datetime64]:
    """Return the wall-clock time of each of `rows`; for a week or longer, its middle."""
    starts = grid.get_period_starts(rows)
    if grid.step_seconds < WEEK_SECONDS * 0.9:
        return starts
    return np.asarray(starts + (grid.get_period_starts(rows + 1) - starts) // 2)


class ClosedPeriods(Value):
    """Half-open ranges of local time in which nothing happens."""

    weekly: tuple[tuple[WeekSecond, WeekSecond], ...] = ()
    """In seconds since Monday 00:00."""
    yearly: tuple[tuple[YearDay, YearDay], ...] = ()
    """In days of the year, as `get_year_days` numbers them."""
    holds_value: bool = False
    """Whether the series keeps its last value while closed, as a price does. Otherwise it is 0."""

    def get_mask(self, grid: Grid, rows: Rows) -> Mask:
        """Return which of `rows`, an array of any shape, are closed."""
        return self.contains_times(get_midpoints(grid, rows.ravel())).reshape(rows.shape)

    def contains_times(self, times: npt.NDArray[np.datetime64]) -> Mask:
        """Return which of the wall-clock `times` are closed."""
        mask = _is_in_ranges(get_week_seconds(times), self.weekly)
        if self.yearly:
            mask |= _is_in_ranges(get_year_days(times), self.yearly)
        return mask

    def describe(self) -> str:
        """Return the closed periods as a phrase, such as "Sun; outside 09:00–17:00 Mon–Sat"."""
        seasons = list(self.yearly)
        if len(seasons) > 1 and (seasons[0][0], seasons[-1][1]) == (0, YEAR_DAY_COUNT):
            seasons = [*seasons[1:-1], (seasons[-1][0], seasons[0][1])]
        parts = [f"{_format_year_day(a)} to {_format_year_day(b - 1)}" for a, b in seasons]
        open_parts = []
        for hours, group in groupby(range(7), self._list_open_ranges):
            first, *later = (calendar.day_abbr[day] for day in group)
            days = f"{first}–{later[-1]}" if later else first
            if not hours:
                parts.append(days)
            elif hours != [(0, DAY_SECONDS)]:
                ranges = [f"{_format_clock(a)}–{_format_clock(b)}" for a, b in hours]
                ranges[MAX_DESCRIBED_RANGE_COUNT:] = ["more"] * (
                    len(ranges) > MAX_DESCRIBED_RANGE_COUNT
                )
                open_parts.append(" and ".join(ranges) + f" {days}" * (len(later) < 6))
        return "; ".join([*parts, *[f"outside {', '.join(open_parts)}"] * bool(open_parts)])

    def _list_open_ranges(self, weekday: int) -> list[tuple[int, int]]:
        """Return the ranges of `weekday` that are open, in seconds since its midnight."""
        closed = np.clip(np.ravel(self.weekly) - weekday * DAY_SECONDS, 0, DAY_SECONDS)
        edges = [0, *map(int, closed), DAY_SECONDS]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]


def describe_closures(closed: ClosedPeriods | None, grid: Grid) -> str | None:
    """Return `closed` and the weekdays that `grid` omits as a phrase, or None if there are none."""
    omitted = [calendar.day_abbr[day] for day, flag in enumerate(grid.weekmask) if flag == "0"]
    parts = closed.describe() if closed else "", ", ".join(omitted)
    return "; ".join(filter(None, parts)) or None


def _is_in_ranges(values: Rows, ranges: tuple[tuple[int, int], ...]) -> Mask:
    """Return which of `values` lie in the ascending, disjoint `ranges`."""
    return np.asarray(np.searchsorted(np.ravel(ranges), values, side="right") % 2 == 1)


def _format_year_day(year_day: int) -> str:
    day = date(2000, 1, 1) + timedelta(days=year_day)
    return f"{day.day} {calendar.month_abbr[day.month]}"


def _format_clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
