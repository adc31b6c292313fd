"""Recognises half months, weeks from 1 January and fiscal periods in a file's dates."""

import calendar
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from castclaw_gui.data.cells.text_table import Times
from castclaw_gui.domain.calendars.unequal_periods import (
    FiscalPeriods,
    JanuaryWeeks,
    MonthParts,
    UnequalPeriods,
    find_period_indices,
)
from castclaw_gui.domain.grid import ONE_DAY, Rows, get_month_end

MIN_DATE_COUNT = 5
MAX_SHIFT_DAY_COUNT = 4
"""A payday moves by up to this many days for a weekend and a holiday."""
FISCAL_PATTERNS = ((4,), (13,), (4, 4, 5), (4, 5, 4), (5, 4, 4))
"""The weeks of consecutive periods."""
MIN_LONG_YEAR_INTERVAL = 4
PROJECTED_YEAR_COUNT = 50
"""Years of 53 weeks are projected this far past the data."""


@dataclass(frozen=True)
class PeriodHints:
    """What the time column's heading and labels say about the periods."""

    is_end: bool | None = None
    """Whether a date is the last day of its period. None if the heading does not say."""
    has_january_weeks: bool = False


def detect_unequal_periods(dates: Times, hints: PeriodHints) -> UnequalPeriods | None:
    """Return the calendar of the sorted, distinct `dates`, unless a constant step fits as well."""
    if len(dates) < MIN_DATE_COUNT:
        return None
    step = float(np.median(np.diff(dates).astype(np.int64)))
    if step == 7:
        return _detect_january_weeks(dates, hints.has_january_weeks)
    if 9 <= step <= 19:
        return _detect_month_parts(dates, 2 if step > 12 else 3, hints.is_end)
    return _detect_fiscal_periods(dates, hints.is_end) if 28 <= step <= 98 else None


def find_nearest_periods(periods: UnequalPeriods, dates: Times) -> Rows:
    """Return the index of the period whose label is nearest to each of `dates`."""
    distinct_dates, codes = np.unique(dates, return_inverse=True)
    indices = find_period_indices(periods, distinct_dates)
    before, after = periods.get_dates(indices - 1), periods.get_dates(indices)
    return np.asarray(indices - (distinct_dates - before < after - distinct_dates))[codes]


def describe_periods(periods: UnequalPeriods, last_index: int) -> str:
    """Return the note that says how dates were read, in data that ends at period `last_index`."""
    side = "last" if periods.is_end else "first"
    if isinstance(periods, MonthParts):
        days = " and ".join("the last day" if day == 31 else f"day {day}" for day in periods.days)
        return f"The rows are {periods.name}s, dated by their {side} day: {days} of each month."
    if isinstance(periods, JanuaryWeeks):
        return (
            f"Weeks are counted from 1 January, and week {periods.periods_per_year} ends on"
            " 31 December."
        )
    count = periods.periods_per_year
    pattern = "-".join(map(str, periods.weeks[: 3 if count == 12 else 1]))
    note = (
        f"The rows are {periods.name}s of {pattern} weeks, dated by their {side} day, in years"
        f" counted from {np.datetime64(periods.first_day, 'D')}."
    )
    if later := [index for index in periods.long_periods if index > last_index]:
        date = periods.get_dates(np.array(later[:1]))[0]
        return f"{note} The next 53rd week is expected in the period of {date}."
    return f"{note} No 53rd week is expected, as the file shows no rule for one."


def _get_offsets(periods: UnequalPeriods, dates: Times) -> Rows:
    """Return the absolute distance in days from each of `dates` to the nearest label."""
    return np.abs(
        (dates - periods.get_dates(find_nearest_periods(periods, dates))).astype(np.int64)
    )


def _count_regular_dates(dates: Times, step: int) -> int:
    """Return how many of `dates` lie on the best grid with a constant `step` in days."""
    return int(np.bincount(dates.astype(np.int64) % step).max())


def _detect_january_weeks(dates: Times, is_stated: bool) -> JanuaryWeeks | None:
    if not is_stated and _count_regular_dates(dates, 7) == len(dates):
        return None
    has_year_end = len(np.unique(dates.astype("M8[Y]"))) > 1
    candidates = (
        *[JanuaryWeeks(periods_per_year=52, is_end=is_end) for is_end in (False, True)]
        * has_year_end,
        *(JanuaryWeeks(is_end=is_end) for is_end in (False, True)),
    )
    return next((weeks for weeks in candidates if not _get_offsets(weeks, dates).any()), None)


def _detect_month_parts(dates: Times, count: int, is_end: bool | None) -> MonthParts | None:
    days = (dates - dates.astype("M8[M]")).astype(np.int64) + 1
    best, best_count = None, max(_count_regular_dates(dates, step) for step in (10, 14, 15))
    for labels in (np.where(dates == get_month_end(dates), 31, days), days):
        common = np.sort(np.argsort(-np.bincount(labels), kind="stable")[:count])
        lengths = np.diff(common, append=common[0] + 30.5)
        if common[0] < 1 or np.abs(lengths - 30.5 / count).max() > 6 / count + 0.5:
            continue
        parts = MonthParts(
            days=common.tolist(), is_end=bool(common[-1] >= 30) if is_end is None else is_end
        )
        offsets = _get_offsets(parts, dates)
        exact_count = int(np.count_nonzero(offsets == 0))
        if (
            exact_count > best_count
            and exact_count >= 0.55 * len(dates)
            and np.mean(offsets <= MAX_SHIFT_DAY_COUNT) >= 0.97
        ):
            best, best_count = parts, exact_count
    return best


def _detect_fiscal_periods(dates: Times, is_end: bool | None) -> FiscalPeriods | None:
    if _count_regular_dates(dates, 7) < len(dates) or _is_nth_weekday(dates):
        return None
    week_counts = np.diff(dates).astype(np.int64) // 7
    matches = [
        (len(long_periods) + skipped_count, pattern, long_periods)
        for pattern in FISCAL_PATTERNS
        for long_periods, skipped_count in _match_pattern(week_counts, pattern)
    ]
    if not matches:
        return None
    _, pattern, long_periods = min(matches)
    if pattern == (4,) and not long_periods:
        return None
    if is_end is None:
        is_end = dates[0].item().weekday() in (calendar.FRIDAY, calendar.SATURDAY)
    weeks = np.tile(pattern, 52 // sum(pattern))
    # Positions count from the period after the first boundary. A year begins with the period after
    # a long one or else with the file's first row, and period 0 is at or before that row.
    first = -((-long_periods[0] - 1 - is_end) % len(weeks)) if long_periods else 0
    first -= is_end
    boundary = int(dates[0].astype(np.int64)) + is_end
    periods = FiscalPeriods(
        first_day=boundary - 7 * int(weeks[np.arange(first, 0)].sum()),
        weeks=np.roll(weeks, -first).tolist(),
        long_periods=tuple(position - first for position in long_periods),
        is_end=is_end,
    )
    return _project_long_years(periods, int(find_period_indices(periods, dates[-1:])[0]))


def _is_nth_weekday(dates: Times) -> bool:
    """Return whether `dates` follow calendar months, as each month's first or last Friday does."""
    months = dates.astype("M8[M]")
    week_numbers = (
        (dates - months).astype(np.int64) // 7,
        (get_month_end(dates) - dates).astype(np.int64) // 7,
    )
    return any(np.ptp(numbers) == 0 for numbers in week_numbers)


def _match_pattern(week_counts: Rows, pattern: tuple[int, ...]) -> Iterator[tuple[list[int], int]]:
    """Yield the long periods' positions and the count of absent rows, if `pattern` fits."""
    long_periods, position = list[int](), 0
    for remaining in week_counts.tolist():
        while remaining > 1:
            remaining -= pattern[position % len(pattern)]
            position += 1
        if remaining < 0:
            return
        long_periods += [position - 1] * remaining
    skipped_count = position - len(week_counts)
    min_interval = MIN_LONG_YEAR_INTERVAL * 52 // sum(pattern) * len(pattern)
    if (
        skipped_count <= 0.2 * len(week_counts)
        and (np.diff(long_periods) >= min_interval).all()
        and not (long_periods and len(week_counts) < 8)
    ):
        yield long_periods, skipped_count


def _project_long_years(periods: FiscalPeriods, last_index: int) -> FiscalPeriods:
    """Add the 53rd weeks after period `last_index`, if the observed ones follow a rule.

    Under the usual rules, such as "ends on the Saturday nearest to 31 January", every year begins
    within the same seven dates.
    """
    count = periods.periods_per_year
    if not periods.long_periods:
        return periods
    # The last label fixes the start of its own period or, as an end, that of the next one.
    unobserved_index = last_index + periods.is_end
    year_count = unobserved_index // count + 1
    starts = periods.model_copy(update={"is_end": False}).get_dates(count * np.arange(year_count))
    month = (starts[-1] + 15 * ONE_DAY).astype("M8[M]")
    years = np.arange(1 - year_count, PROJECTED_YEAR_COUNT)
    month_starts = (month + (12 * years).astype("m8[M]")).astype("M8[D]")
    offsets = (starts - month_starts[:year_count]).astype(np.int64)
    rules = [
        first
        for first in (-3, -6, 0, *range(-22, 23))
        if first <= offsets.min() and offsets.max() < first + 7
    ]
    if not rules:
        return periods
    earliest = month_starts.astype(np.int64) + rules[0]
    expected_starts = earliest + (periods.first_day - earliest) % 7
    projected = count * (np.flatnonzero(np.diff(expected_starts) > 364) + 1) - 1
    later = projected[projected >= unobserved_index].tolist()
    return periods.model_copy(update={"long_periods": (*periods.long_periods, *later)})
