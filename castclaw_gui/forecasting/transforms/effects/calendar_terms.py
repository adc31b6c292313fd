"""Candidate terms that need no column: days of the month, and feasts in weeks and months."""

from collections import defaultdict
from datetime import date
from functools import cache

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.problem import HolidayCalendar
from castclaw_gui.forecasting.transforms.effects.day_kinds import list_observances
from castclaw_gui.forecasting.transforms.effects.day_table import get_weekdays
from castclaw_gui.forecasting.transforms.effects.regression import Term

DATE_PENALTY, RULE_PENALTY = 20.0, 23.0
"""A plain date wins a tie against a rule about weekdays or working days."""
MIN_MONTH_DAY_COUNT = 3
FEAST_PENALTY, WINDOW_PENALTY = 14.0, 19.0
WEEK_WINDOWS = tuple((day, day) for day in (-14, -7, -3, -2, -1, 1, 4, 5, 7, 13, 14))
SPREAD_WINDOWS = (
    (-21, -1),
    (-14, -1),
    (-7, -1),
    (-2, 1),
    (-3, 3),
    (-1, 5),
    (0, 6),
    (0, 14),
    (-7, 14),
)
"""The first and last day, relative to a feast, over which its effect may be spread."""
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
ORDINALS = ("first", "second", "third", "fourth", "fifth")
LAST_ORDINALS = ("last", *(f"{ordinal} last" for ordinal in ORDINALS[1:]))
FIRST_FEAST_YEAR, LAST_FEAST_YEAR = 1900, 2200
MIN_RECURRENCE_DAY_COUNT = 20
"""Days of one name that are closer than this belong to one occurrence."""
EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


def build_month_day_terms(edges: Rows, calendar: HolidayCalendar | None) -> list[Term]:
    """Return terms that count each monthly pattern in the periods between the days `edges`."""
    first_month, last_month = edges[[0, -1]].astype("M8[D]").astype("M8[M]").astype(np.int64)
    months = np.arange(first_month - 1, last_month + 3)
    boundaries = months.astype("M8[M]").astype("M8[D]").astype(np.int64)
    starts, ends, is_quarter_end = boundaries[:-1], boundaries[1:] - 1, months[:-1] % 3 == 2
    dates = {f"day {n} of the month": np.minimum(starts + n - 1, ends) for n in range(1, 31)}
    dates |= {f"the {name} day of the month": ends - n for n, name in enumerate(LAST_ORDINALS)}
    dates["the turn of the month"] = np.append(starts, ends)
    dates["the last day of the quarter"] = ends[is_quarter_end]
    rules = _list_working_day_rules(starts, ends, calendar or HolidayCalendar({}))
    month_ends = rules["the last working day of the month"]
    rules["the last working day of the quarter"] = month_ends[is_quarter_end]
    for weekday, name in enumerate(WEEKDAY_NAMES):
        firsts = starts + (weekday - get_weekdays(starts)) % 7
        rules |= {f"the {ORDINALS[n]} {name} of the month": firsts + 7 * n for n in range(4)}
        rules[f"the last {name} of the month"] = ends - (get_weekdays(ends) - weekday) % 7
    return [
        Term(name, _count_days(days, edges), penalty, min_occurrence_count=MIN_MONTH_DAY_COUNT)
        for patterns, penalty in ((dates, DATE_PENALTY), (rules, RULE_PENALTY))
        for name, days in patterns.items()
    ]


def _list_working_day_rules(starts: Rows, ends: Rows, calendar: HolidayCalendar) -> dict[str, Rows]:
    """Return the days of each pattern of working days in the months from `starts` to `ends`."""
    days = np.arange(starts[0] - 31, ends[-1] + 31)
    holidays = np.array(list(calendar.holidays), "M8[D]").astype(np.int64)
    workdays = days[~np.isin(get_weekdays(days), calendar.weekend) & ~np.isin(days, holidays)]

    def find_workdays(dates: Rows, offset: int) -> Rows:
        """Offset 0 is the first working day on or after each date, and -1 the last before it."""
        return np.take(workdays, np.searchsorted(workdays, dates) + offset, mode="clip")

    rules = {}
    for offset, (first, last) in enumerate(zip(ORDINALS, LAST_ORDINALS, strict=True)):
        rules[f"the {first} working day of the month"] = find_workdays(starts, offset)
        rules[f"the {last} working day of the month"] = find_workdays(ends + 1, -1 - offset)
    for number in range(1, 29):
        date_name = f"day {number} of the month"
        rules[f"the working day on or before {date_name}"] = find_workdays(starts + number, -1)
        rules[f"the working day on or after {date_name}"] = find_workdays(starts + number - 1, 0)
    return rules


def build_feast_terms(
    edges: Rows, calendar: HolidayCalendar | None, is_weekly: bool
) -> tuple[list[Term], list[Term]]:
    """Return the terms of the feasts that `calendar` observes, and those of the other feasts.

    The feasts are its holidays, and Christmas, Easter and the lunar new year in any case. A term is
    the share of a window around the feast that falls in each period between the days `edges`.
    """
    # A week may be dated by its last day, so the feast's own week has two candidates.
    own_windows = ((0, 0), (6, 6)) if is_weekly else ((0, 0),)
    windows = (*own_windows, *WEEK_WINDOWS * is_weekly, *SPREAD_WINDOWS)
    holidays, common_feasts = _list_holidays(calendar), _list_common_feasts(edges)
    holiday_days = [day for days in holidays.values() for day in days]
    terms: dict[bool, list[Term]] = {True: [], False: []}
    for name, days in (holidays | common_feasts).items():
        is_near = np.abs(np.subtract.outer(days, holiday_days)) <= 2
        is_observed = bool(
            is_near.any(axis=1).sum() >= max(1, len(days) / 3) or name == "Christmas"
        )
        for first, last in windows:
            window_days = np.add.outer(np.array(days, int), np.arange(first, last + 1)).ravel()
            shares = _count_days(window_days, edges) / (last - first + 1)
            is_own = (first, last) in own_windows
            # In a tie, Easter wins against Good Friday.
            penalty = (FEAST_PENALTY if is_own else WINDOW_PENALTY) + (name not in common_feasts)
            min_count = 1 if is_own and is_observed else 2
            terms[is_observed].append(Term(name, shares, penalty, min_occurrence_count=min_count))
    return terms[True], terms[False]


def _count_days(days: Rows, edges: Rows) -> Floats:
    """Return how many of `days` lie in each period between the ascending `edges`."""
    periods = np.searchsorted(edges, days, "right")
    return np.bincount(periods, minlength=len(edges) + 1)[1:-1].astype(float)


def _list_holidays(calendar: HolidayCalendar | None) -> dict[str, list[int]]:
    """Return the first day of each occurrence of each holiday, by name."""
    holidays: defaultdict[str, list[int]] = defaultdict(list)
    for day, name in sorted(list_observances(calendar)[0].items()) if calendar else ():
        if not holidays[name] or day - holidays[name][-1] >= MIN_RECURRENCE_DAY_COUNT:
            holidays[name].append(day)
    return holidays


def _list_common_feasts(edges: Rows) -> dict[str, list[int]]:
    feasts: defaultdict[str, list[int]] = defaultdict(list)
    first, last = (edges[[0, -1]].astype("M8[D]").astype("M8[Y]").astype(np.int64) + 1970).tolist()
    for year in range(max(first - 1, FIRST_FEAST_YEAR), min(last + 1, LAST_FEAST_YEAR) + 1):
        for name, feast in _compute_common_feasts(year).items():
            feasts[name].append(feast.toordinal() - EPOCH_ORDINAL)
    return feasts


@cache
def _compute_common_feasts(year: int) -> dict[str, date]:
    from dateutil.easter import easter
    from holidays import country_holidays

    new_year = country_holidays("CN", years=year, language="en_US").get_named("Spring Festival")
    feasts = {"Christmas": date(year, 12, 25), "Easter": easter(year)}
    return feasts | ({"the lunar new year": min(new_year)} if new_year else {})
