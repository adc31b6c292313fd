"""Calendars whose periods differ in length. Each maps a period index to the date that labels it."""

from typing import Annotated, Literal

import numpy as np
import numpy.typing as npt
from pydantic import Field, model_validator

from castclaw_gui.system.value import Value

Indices = npt.NDArray[np.int64]
Dates = npt.NDArray[np.datetime64]


class MonthParts(Value):
    """Half months or thirds of a month. Index 0 is the first part of January 1970."""

    kind: Literal["month_parts"] = "month_parts"
    days: Annotated[
        tuple[Annotated[int, Field(ge=1, le=31)], ...], Field(min_length=2, max_length=3)
    ]
    """The day of the month of each label. A day that a month lacks means its last day."""
    is_end: bool = False
    """Whether a label is the last day of its period instead of the first."""

    @model_validator(mode="after")
    def _check_days(self) -> MonthParts:
        if np.diff(np.minimum(self.days, 28)).min() <= 0:
            raise ValueError(f"days {self.days} must ascend in a month of 28 days")
        return self

    @property
    def periods_per_year(self) -> int:
        """The number of periods in a year."""
        return 12 * len(self.days)

    @property
    def name(self) -> str:
        """The singular name of a period."""
        return "half month" if len(self.days) == 2 else "ten-day period"

    def get_dates(self, indices: Indices) -> Dates:
        """Return the label of each period in `indices`."""
        months, parts = np.divmod(indices, len(self.days))
        first_days, next_first_days = ((months + n).astype("M8[M]").astype("M8[D]") for n in (0, 1))
        day_counts = np.minimum(
            np.array(self.days)[parts], (next_first_days - first_days).astype(np.int64)
        )
        return np.asarray(first_days + (day_counts - 1).astype("m8[D]"))


class JanuaryWeeks(Value):
    """Weeks that are counted from each 1 January. Index 0 is the first week of 1970."""

    kind: Literal["january_weeks"] = "january_weeks"
    periods_per_year: Literal[52, 53] = 53
    """The last week ends on 31 December, so week 53 has 1 or 2 days, or week 52 has 8 or 9."""
    is_end: bool = False

    @property
    def name(self) -> str:
        """The singular name of a period."""
        return "week"

    def get_dates(self, indices: Indices) -> Dates:
        """Return the label of each period in `indices`."""
        years, weeks = np.divmod(indices + self.is_end, self.periods_per_year)
        offsets = (7 * weeks - self.is_end).astype("m8[D]")
        return np.asarray(years.astype("M8[Y]").astype("M8[D]") + offsets)


class FiscalPeriods(Value):
    """Periods of whole weeks in years of 52 or 53 weeks. Index 0 begins a fiscal year."""

    kind: Literal["fiscal"] = "fiscal"
    first_day: Annotated[int, Field(ge=-(10**6), le=3 * 10**6)]
    """The first day of period 0, in days since 1970-01-01."""
    weeks: Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(min_length=1)]
    """The usual length of each period of a year."""
    long_periods: tuple[Annotated[int, Field(ge=0, le=10**6)], ...] = ()
    """The ascending indices of the periods that have an extra week."""
    is_end: bool = False

    @model_validator(mode="after")
    def _check_weeks(self) -> FiscalPeriods:
        if sum(self.weeks) != 52:
            raise ValueError(f"weeks {self.weeks} must add up to 52")
        if (np.diff(self.long_periods) <= 0).any():
            raise ValueError("long_periods must ascend")
        return self

    @property
    def periods_per_year(self) -> int:
        """The number of periods in a year."""
        return len(self.weeks)

    @property
    def name(self) -> str:
        """The singular name of a period."""
        return {1: "fiscal year", 4: "fiscal quarter"}.get(len(self.weeks), "fiscal period")

    def get_dates(self, indices: Indices) -> Dates:
        """Return the label of each period in `indices`."""
        indices = indices + self.is_end
        years, periods = np.divmod(indices, len(self.weeks))
        week_counts = (
            52 * years
            + np.cumsum((0, *self.weeks))[periods]
            + np.searchsorted(self.long_periods, indices)
        )
        return np.asarray((self.first_day + 7 * week_counts - self.is_end).astype("M8[D]"))

    def merge_periods(self, count: int) -> FiscalPeriods:
        """Return the calendar in which each `count` periods, a divisor of a year's, are one."""
        return FiscalPeriods(
            first_day=self.first_day,
            weeks=np.reshape(self.weeks, (-1, count)).sum(axis=1).tolist(),
            long_periods=tuple(index // count for index in self.long_periods),
            is_end=self.is_end,
        )


UnequalPeriods = Annotated[MonthParts | JanuaryWeeks | FiscalPeriods, Field(discriminator="kind")]


def find_period_indices(periods: UnequalPeriods, dates: Dates) -> Indices:
    """Return the index of the first period whose label is on or after each of `dates`."""
    origin = periods.get_dates(np.zeros(1, np.int64))
    # A year has over 360 days, so the index lies within these bounds.
    high = np.abs((dates - origin).astype(np.int64)) * periods.periods_per_year // 360 + 3
    low = -high
    while (high - low > 1).any():
        middle = (low + high) // 2
        is_before = periods.get_dates(middle) < dates
        low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
    return np.asarray(high)
