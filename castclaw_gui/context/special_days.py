"""Builds known-ahead covariates from bridge days, working days and calendar events."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import date

import numpy as np

from castclaw_gui.context import user_calendars
from castclaw_gui.context.holiday_flags import DateArray, list_holidays
from castclaw_gui.context.holiday_rules import load_holiday_year
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, ONE_DAY, Grid

MAX_EVENT_COLUMN_COUNT, MAX_RECURRING_COLUMN_COUNT = 4, 12
"""In a calendar with more kinds of event than the first, only kinds that recur get a column."""


def _to_date_array(dates: Iterable[date]) -> DateArray:
    return np.array(sorted(dates), "M8[D]")


def _list_weekend_workdays(country: str, years: range) -> set[date]:
    return {day for year in years for day in load_holiday_year(country, year).weekend_workdays}


def list_special_days(country: str, first: date, last: date) -> dict[str, DateArray]:
    """Return the dates of each kind of special day of `country` around `first` to `last`."""
    years = range(first.year - 1, last.year + 2)
    calendar, workdays = list_holidays(country, years), _list_weekend_workdays(country, years)
    weekend = load_holiday_year(country, last.year).weekend
    all_days = np.arange(np.datetime64(first) - ONE_DAY, np.datetime64(last) + 2 * ONE_DAY, ONE_DAY)
    is_holiday, is_weekend_workday = (
        np.isin(all_days, _to_date_array(d)) for d in (calendar, workdays)
    )
    is_workday = (
        ~np.isin((all_days.astype(int) + 3) % 7, list(weekend)) | is_weekend_workday
    ) & ~is_holiday
    is_bridge_day = (
        is_workday[1:-1] & ~is_workday[:-2] & ~is_workday[2:] & (is_holiday[:-2] | is_holiday[2:])
    )
    # A holiday that falls in one month or another shifts business between the two.
    months = defaultdict(set)
    for day, name in list_holidays(country, range(first.year - 8, last.year + 2)).items():
        months[name].add(day.month)
    return {
        "bridge days": all_days[1:-1][is_bridge_day],
        "make-up working days": all_days[is_weekend_workday],
        "working days": all_days[is_workday],
        "moving holidays": _to_date_array(
            d for d, name in calendar.items() if len(months[name]) > 1
        ),
    }


def _merge_rare_events(
    name: str, calendar: Mapping[str, Collection[date]]
) -> dict[str, Collection[date]]:
    """Return the dates of each column of `calendar`. Merged kinds share the column `name`."""
    if len(calendar) <= MAX_EVENT_COLUMN_COUNT:
        return dict(calendar)
    gap_counts = {
        kind: np.count_nonzero(np.diff(_to_date_array(days)) > ONE_DAY)
        for kind, days in calendar.items()
    }
    recurring = [kind for kind, count in gap_counts.items() if count and kind != name]
    kept = sorted(recurring, key=lambda kind: -gap_counts[kind])[:MAX_RECURRING_COLUMN_COUNT]
    others = {day for kind, days in calendar.items() if kind not in kept for day in days}
    return {**{kind: calendar[kind] for kind in kept}, name: others}


def build_calendar_columns(
    grid: Grid, length: int, country: str | None, calendars: Iterable[str]
) -> tuple[dict[str, Floats], list[str]]:
    """Return a column for each kind of day, counting those days per row, and coverage warnings."""
    starts = grid.get_period_starts(np.arange(length + 1)).astype("M8[D]")
    is_weekly_or_coarser = grid.step_seconds >= 7 * DAY_SECONDS
    ends = starts[1:] if is_weekly_or_coarser else starts[:-1] + ONE_DAY
    first, last = starts[0].item(), (ends[-1] - ONE_DAY).item()
    kinds, warnings = dict[str, DateArray](), list[str]()
    if country:
        selected_kinds = (
            ("working days", "moving holidays")
            if is_weekly_or_coarser
            else ("bridge days", "make-up working days")
        )
        kinds |= {
            name: days
            for name, days in list_special_days(country, first, last).items()
            if name in selected_kinds
        }
        weekend_workdays = _list_weekend_workdays(country, range(last.year - 15, last.year + 1))
        years = {day.year for day in weekend_workdays if day.year <= last.year}
        if len(years) > 10 and max(years) < last.year:
            warnings.append(
                _format_coverage_warning(f"The make-up working days of {country} are", max(years))
            )
    for name, calendar in (user_calendars.get_calendar(name, grid.zone) for name in calendars):
        events = _merge_rare_events(name, calendar)
        kinds |= {event: _to_date_array(days) for event, days in events.items()}
        if user_calendars.get_last_year(calendar) < last.year:
            warnings.append(
                _format_coverage_warning(
                    f"The calendar {name} is", user_calendars.get_last_year(calendar)
                )
            )
    counts = {
        name: (np.searchsorted(days, ends) - np.searchsorted(days, starts[:-1])) * 1.0
        for name, days in kinds.items()
    }
    return {name: values for name, values in counts.items() if np.ptp(values)}, warnings


def _format_coverage_warning(subject: str, year: int) -> str:
    return f"{subject} known only to {year}, and later days count as ordinary ones."
