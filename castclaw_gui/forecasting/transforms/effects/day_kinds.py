"""Classifies the days on and around public holidays."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np

from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.problem import CALENDAR_MARGIN_DAY_COUNT, HolidayCalendar
from castclaw_gui.forecasting.transforms.effects.day_table import get_weekdays

MIN_LONG_BREAK_DAY_COUNT = 6
REACH_DAY_COUNT, LONG_BREAK_REACH_DAY_COUNT = 2, 12
"""How many days before and after a break may feel it."""
YEAR_END_DAYS = (1220, 105)
"""The first and last day of the slow season around Christmas, as 100 * month + day."""


class DayKind(IntEnum):
    """The relation of a day to a break: a run of days off that includes a holiday."""

    ORDINARY = 0
    HOLIDAY = 1
    SUBSTITUTE = 2
    """A day off in lieu of a holiday, or in exchange for a make-up day."""
    BREAK_WEEKEND = 3
    BRIDGE = 4
    """A single working day between a break and other days off, or one in Christmas week."""
    YEAR_END_EVE = 5
    """24 or 31 December, where Christmas is a holiday and this day is not."""
    EVE = 6
    RETURN = 7
    """The first working day after a holiday."""
    NEARBY = 8
    MAKE_UP = 9
    """A weekend day that is worked."""


MINOR_KINDS = (DayKind.ORDINARY, DayKind.EVE, DayKind.RETURN, DayKind.NEARBY)
"""The kinds that keep roughly the pattern of their weekday."""


@dataclass(frozen=True, eq=False)
class DayKinds:
    """Describes consecutive days. Each array has one item per day."""

    kinds: Rows
    names: Rows
    """Identifies the name of the nearest holiday."""
    offsets: Rows
    """The days since the first day of that holiday."""
    distances: Rows
    """The days to the nearest break."""
    spans: Rows
    """How many holidays, without substitutes, that break has."""
    is_festival: Mask
    """Whether the nearest holiday lasts several days."""
    is_weekend: Mask
    is_year_end: Mask
    """Whether the day is from Christmas Eve to New Year's Day, where Christmas is a holiday."""
    is_major: Mask
    is_minor: Mask
    """Whether the nearest holiday is among the calendar's `major_days`, or its `minor_days`."""


def classify_days(calendar: HolidayCalendar, table_days: Rows) -> DayKinds:
    """Classify the consecutive `table_days`, which count from 1970-01-01."""
    # A table ends up to six days after the horizon, and the calendar's margin starts there.
    margin = CALENDAR_MARGIN_DAY_COUNT - 7
    days = np.arange(table_days[0] - margin, table_days[-1] + margin + 1)
    names, is_substitute = _read_holidays(calendar, days)
    is_holiday = (names >= 0) | is_substitute
    is_make_up, is_major, is_minor = (
        np.isin(days, np.array(dates, "M8[D]").astype(np.int64))
        for dates in (calendar.workdays, calendar.major_days, calendar.minor_days)
    )
    is_weekend = np.isin(get_weekdays(days), calendar.weekend)
    is_off = is_holiday | (is_weekend & ~is_make_up)
    runs = np.cumsum(np.append(True, is_off[1:] != is_off[:-1]))
    is_break = np.bincount(runs, is_holiday)[runs] > 0
    nearest_break, nearest_holiday = _find_nearest(is_break), _find_nearest(names >= 0)
    indices = np.arange(len(days))
    distances = np.where(is_break.any(), np.abs(indices - nearest_break), len(days))
    is_long = (np.bincount(runs)[runs] >= MIN_LONG_BREAK_DAY_COUNT)[nearest_break]
    month_days = _get_month_days(days)
    is_year_end = (month_days >= YEAR_END_DAYS[0]) | (month_days <= YEAR_END_DAYS[1])
    is_year_end &= (is_holiday & (month_days == 1225)).any()
    is_single = (np.bincount(runs)[runs] == 1) & ~is_off
    conditions = {
        DayKind.SUBSTITUTE: is_substitute,
        DayKind.HOLIDAY: is_holiday,
        DayKind.YEAR_END_EVE: is_year_end & np.isin(month_days, (1224, 1231)),
        DayKind.BREAK_WEEKEND: is_break,
        DayKind.MAKE_UP: is_make_up,
        DayKind.BRIDGE: (is_single & (distances == 1))
        | (is_year_end & (month_days > 1225) & ~is_off),
        DayKind.EVE: np.append(is_holiday[1:], False),
        DayKind.RETURN: np.append(False, is_holiday[:-1]),
        DayKind.NEARBY: is_year_end
        | (distances <= np.where(is_long, LONG_BREAK_REACH_DAY_COUNT, REACH_DAY_COUNT)),
    }
    first_days = np.maximum.accumulate(np.where(names != np.roll(names, 1), indices, 0))
    inner = slice(margin, -margin)
    return DayKinds(
        np.select(list(conditions.values()), list(conditions), DayKind.ORDINARY)[inner],
        names[nearest_holiday][inner],
        (indices - first_days[nearest_holiday])[inner],
        distances[inner],
        np.bincount(runs, names >= 0)[runs][nearest_break][inner].astype(np.int64),
        (np.bincount(first_days)[first_days] > 1)[nearest_holiday][inner],
        is_weekend[inner],
        (is_year_end & ((month_days >= 1224) | (month_days == 101)))[inner],
        is_major[nearest_holiday][inner],
        is_minor[nearest_holiday][inner],
    )


@lru_cache(8)
def list_observances(calendar: HolidayCalendar) -> tuple[dict[int, str], list[int]]:
    """Return the holidays' names by day number, and apart from them the substitute days.

    The names' language varies, so a substitute is told by its form: its name holds a year (that of
    the exchanged day), or extends the name of a holiday of the previous or next seven days.
    """
    day_numbers = np.array(list(calendar.holidays), "M8[D]").astype(np.int64).tolist()
    names = dict(zip(day_numbers, (n.split("; ") for n in calendar.holidays.values()), strict=True))
    holidays, substitutes = {}, []
    for day, own_names in names.items():
        nearby = [n for other in range(day - 7, day + 8) for n in names.get(other, ())]
        originals = [
            name
            for name in own_names
            if not re.search(r"\d{4}", name)
            and not any(name.startswith((f"{n} (", f"{n}（")) for n in nearby)
        ]
        if originals:
            holidays[day] = originals[0]
        else:
            substitutes.append(day)
    return holidays, substitutes


def _read_holidays(calendar: HolidayCalendar, days: Rows) -> tuple[Rows, Mask]:
    """Return the identifier of each day's holiday or -1, and a mask of the substitute days."""
    holidays, substitutes = list_observances(calendar)
    names, identifiers = np.full(len(days), -1), dict[str, int]()
    for day, name in sorted(holidays.items()):
        if days[0] <= day <= days[-1]:
            names[day - days[0]] = identifiers.setdefault(name, len(identifiers))
    return names, np.isin(days, substitutes)


def _find_nearest(mask: Mask) -> Rows:
    """Return the index of the nearest true item for each item; the earlier one in a tie."""
    indices = np.flatnonzero(mask)
    if not len(indices):
        return np.zeros(len(mask), np.int64)
    return indices[np.searchsorted((indices[1:] + indices[:-1]) / 2, np.arange(len(mask)))]


def _get_month_days(days: Rows) -> Rows:
    """Return 100 * month + day of month."""
    months = days.astype("M8[D]").astype("M8[M]")
    first_days = months.astype("M8[D]").astype(np.int64)
    return np.asarray(100 * (months.astype(np.int64) % 12 + 1) + days - first_days + 1)
