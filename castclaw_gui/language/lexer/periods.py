"""Calendar periods and their arithmetic."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.lexer.quantities import Duration

ONE_DAY = timedelta(days=1)
UNIT_SECONDS = {
    "second": 1,
    "minute": 60,
    "hour": 3600,
    "day": DAY_SECONDS,
    "working day": DAY_SECONDS * 7 / 5,
    "week": 7 * DAY_SECONDS,
    "month": YEAR_SECONDS / 12,
    "quarter": YEAR_SECONDS / 4,
    "year": YEAR_SECONDS,
}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


class Period(NamedTuple):
    """A half-open time interval in naive local time."""

    start: datetime
    end: datetime

    def shift(self, unit: str, count: int) -> Period:
        """Return the period `count` times `unit` later."""
        return Period(*(edge + create_offset(unit, count) for edge in self))

    def align(self, unit: str, moment: datetime) -> Period:
        """Return the first repetition of the period, once per `unit`, that ends after `moment`."""
        count = math.floor((moment - self.end).total_seconds() / UNIT_SECONDS[unit]) - 1
        return next(p for n in itertools.count(count) if (p := self.shift(unit, n)).end > moment)


@dataclass(frozen=True)
class DateReference:
    """A date expression such as "Friday", resolved as future, as past and as recurring."""

    future: Period
    past: Period
    recurrence: Scope | None = None
    length: Duration | None = None
    """As a horizon or lookback, "next week" and "last week" are one week long."""
    cycle: str | None = None
    """The unit by which the date repeats, if the expression leaves open which one it is."""
    is_holiday: bool = False
    doubt: str = ""
    """What was assumed in order to resolve it."""

    def map_periods(self, convert: Callable[[Period], Period]) -> DateReference:
        """Return the date whose future and past periods are those that `convert` gives."""
        return DateReference(convert(self.future), convert(self.past))


@dataclass(frozen=True)
class Clock:
    """The reference times against which relative dates are resolved."""

    last: datetime
    """The time of the last observation."""
    now: datetime
    """The time of the first row after it."""
    end: datetime
    """The end of the horizon or, with no task, `now`."""
    step_seconds: float
    fiscal_year_end: int | None


def create_offset(unit: str, count: float) -> relativedelta:
    """Return the calendar offset of `count` times `unit`."""
    if unit in ("month", "quarter", "year"):
        months = count * {"month": 1, "quarter": 3, "year": 12}[unit]
        return relativedelta(months=int(months), days=round(months % 1 * 30))
    seconds = {"second": 1, "minute": 60, "hour": 3600, "week": 604_800}.get(unit, 86_400)
    return relativedelta(seconds=round(count * seconds))


def get_calendar_period(
    timestamp: datetime, unit: str, offset: int = 0, year_end_month: int | None = None
) -> Period:
    """Return the calendar `unit` that contains `timestamp`, shifted by `offset` periods."""
    day = datetime.combine(timestamp.date(), time())
    month, month_index = day.replace(day=1), (day.month - 1 - (year_end_month or 0)) % 12
    start = {
        "hour": day.replace(hour=timestamp.hour),
        "day": day,
        "week": day - day.weekday() * ONE_DAY,
        "month": month,
        "quarter": month - relativedelta(months=month_index % 3),
        "year": month - relativedelta(months=month_index),
    }[unit] + create_offset(unit, offset)
    return Period(start, start + create_offset(unit, 1))


def find_calendar_unit(start: datetime, end: datetime) -> str | None:
    """Return the unit, or "half" of a year, of which the interval is exactly one period."""
    months = {1: "month", 3: "quarter", 6: "half", 12: "year"}
    if start.day == 1 and (
        unit := next((months[n] for n in months if start + relativedelta(months=n) == end), None)
    ):
        return unit
    return next((u for u in ("day", "week") if get_calendar_period(start, u) == (start, end)), None)
