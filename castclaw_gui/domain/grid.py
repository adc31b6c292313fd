"""A regular time grid, which maps row indices to local times and back."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
import numpy.typing as npt
import pandas as pd
from pydantic import AfterValidator, Field, NaiveDatetime

from castclaw_gui.domain.calendars.unequal_periods import UnequalPeriods, find_period_indices
from castclaw_gui.system.value import Value

Rows = npt.NDArray[np.int64]
Mask = npt.NDArray[np.bool_]

DAY_SECONDS = 86_400
YEAR_SECONDS = 365.25 * DAY_SECONDS
FULL_WEEKMASK = "1111111"
ONE_SECOND, ONE_DAY, ONE_MONTH = (np.timedelta64(1, unit) for unit in ("s", "D", "M"))


def get_month_end(times: Any) -> Any:
    """Return the last day of the month of each NumPy datetime in `times`."""
    return (times.astype("M8[M]") + ONE_MONTH).astype("M8[D]") - ONE_DAY


def validate_time_zone(name: str) -> str:
    """Return `name` if it is a time zone, and raise `ValueError` otherwise.

    The prefix "dateutil/" is rejected, because pandas would read the rest as a file path.
    """
    if not re.fullmatch(r"(?!dateutil)[\w+:-]{1,30}(/[\w+-]{1,30}){0,2}", name, re.ASCII):
        raise ValueError(f"{name[:60]!r} is not a valid time zone name")
    try:
        pd.Timestamp(0, tz=name)
    except (KeyError, OSError) as error:
        raise ValueError(f"unknown time zone {name!r}") from error
    return name


@lru_cache(64)
def _find_period_index(periods: UnequalPeriods, label: datetime) -> int:
    return int(find_period_indices(periods, np.array([label], "M8[D]"))[0])


class Grid(Value):
    """A regular time grid with row 0 at `start`, unbounded in both directions."""

    start: NaiveDatetime
    """A naive time: UTC if `zone` is set, and wall time otherwise."""
    unit: Literal["second", "day", "month"]
    step: Annotated[int, Field(ge=1, le=10**12)] = 1
    weekmask: Annotated[str, Field(pattern="^[01]{7}$")] = FULL_WEEKMASK
    """The days that a daily grid has, Monday first."""
    month_end: bool = False
    zone: Annotated[str, AfterValidator(validate_time_zone)] | None = None
    """Set only on grids finer than a day."""
    zone_assumed: bool = False
    """Whether `zone` was inferred from the file's clock changes, which other zones may share."""
    periods: Annotated[UnequalPeriods | None, Field(exclude_if=lambda value: value is None)] = None
    """Set if periods differ in length. Then `unit` is "day", and `step` is only their usual length.

    None is not serialized, so that the datasets of released projects keep their hashes."""

    @classmethod
    def from_periods(cls, periods: UnequalPeriods, first_index: int) -> Grid:
        """Return the grid of `periods` whose row 0 is the period `first_index`."""
        start = periods.get_dates(np.array([first_index])).astype("M8[s]").item()
        step = round(364 / periods.periods_per_year)
        return cls(start=start, unit="day", step=step, periods=periods)

    @property
    def first_period_index(self) -> int:
        """The index of row 0 in `periods`."""
        assert self.periods
        return _find_period_index(self.periods, self.start)

    @property
    def labels_period_ends(self) -> bool:
        """Whether the time of a row is the last day of its period."""
        return self.periods.is_end if self.periods else self.month_end

    def get_times(self, rows: npt.ArrayLike) -> pd.DatetimeIndex:
        """Return the local time of each of `rows`, zone-aware if `zone` is set."""
        steps = np.asarray(rows, dtype=np.int64).ravel() * self.step
        start = np.datetime64(self.start, "s")
        if self.unit == "second":
            index = pd.DatetimeIndex(start + steps.astype("m8[s]"))
            return index.tz_localize("UTC").tz_convert(self.zone) if self.zone else index
        day = start.astype("M8[D]")
        if self.periods:
            days = self.periods.get_dates(self.first_period_index + steps // self.step)
        elif self.unit == "day":
            days = np.busday_offset(day, steps, weekmask=self.weekmask)
        else:
            month = start.astype("M8[M]")
            months = month + steps.astype("m8[M]")
            days = get_month_end(months)
            if not self.month_end:
                days = np.minimum(days, months.astype("M8[D]") + (day - month.astype("M8[D]")))
        return pd.DatetimeIndex(days.astype("M8[s]") + (start - day))

    def get_wall_times(self, rows: npt.ArrayLike) -> pd.DatetimeIndex:
        """Return the naive local time of each of `rows`."""
        return self.get_times(rows).tz_localize(None)

    def get_start_months(self, times: npt.NDArray[np.datetime64]) -> npt.NDArray[np.datetime64]:
        """Return the month in which the period of each of `times` begins, on a month grid."""
        months = times.astype("M8[M]")
        months -= (self.step - 1) * self.month_end * ONE_MONTH
        return months

    def get_period_starts(self, rows: npt.ArrayLike) -> npt.NDArray[np.datetime64]:
        """Return the naive local time at which the period of each of `rows` begins."""
        if self.periods and self.periods.is_end:
            times = self.get_wall_times(np.subtract(rows, 1)).to_numpy("M8[s]") + ONE_DAY
        else:
            times = self.get_wall_times(rows).to_numpy("M8[s]")
        if self.unit == "second":
            return np.asarray(times)
        days = self.get_start_months(times) if self.unit == "month" else times.astype("M8[D]")
        return np.asarray(days.astype("M8[s]"))

    def find_row(self, wall_time: datetime) -> int:
        """Return the index of the first row at or after the naive local time `wall_time`."""
        elapsed_seconds = (wall_time - self.start).total_seconds()

        def is_earlier(row: int) -> bool:
            # A zone's offset is under a day, so only nearer rows need the slow conversion.
            difference = row * self.step - elapsed_seconds
            if self.unit == "second" and (not self.zone or abs(difference) > DAY_SECONDS):
                return difference < 0
            return bool(self.get_wall_times([row])[0] < wall_time)

        low, high = -1, 1
        while not is_earlier(low):
            low *= 2
        while is_earlier(high):
            high *= 2
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if is_earlier(middle) else (low, middle)
        return high

    def find_rows(self, times: npt.ArrayLike) -> Rows:
        """Return the first row at or after each of `times`, which are UTC if `zone` is set."""
        timestamps = np.asarray(times, dtype="M8[s]")
        start = np.datetime64(self.start, "s")
        if self.unit == "second":
            return np.asarray(-((start - timestamps).astype(np.int64) // self.step))
        if self.periods:
            indices = find_period_indices(self.periods, timestamps.astype("M8[D]"))
            units = (indices - self.first_period_index) * self.step
        elif self.unit == "day":
            days = start.astype("M8[D]"), timestamps.astype("M8[D]")
            units = np.busday_count(*days, weekmask=self.weekmask)
        else:
            units = (timestamps.astype("M8[M]") - start.astype("M8[M]")).astype(np.int64)
        rows: Rows = units // self.step - 1
        for _ in range(2):
            rows = rows + (self.get_times(rows).to_numpy() < timestamps)
        return rows

    def format_labels(self, rows: npt.ArrayLike) -> list[str]:
        """Return the ISO 8601 local time of each of `rows`; dates if there is no time of day."""
        times = self.get_times(rows)
        if self.unit != "second" and self.start.time() == datetime.min.time():
            return [time.date().isoformat() for time in times]
        return [time.isoformat() for time in times]

    def is_valid_row(self, row: int) -> bool:
        """Return whether the time of `row` is no later than the year 9999."""
        return (
            row * self.step_seconds < 10_000 * YEAR_SECONDS
            and self.get_wall_times([row])[0].year <= 9999
        )

    @property
    def step_seconds(self) -> float:
        """The mean length of a step, in seconds."""
        if self.periods and self.step != 7:
            return YEAR_SECONDS / self.periods.periods_per_year
        day = DAY_SECONDS * 7 / self.weekmask.count("1")
        return self.step * {"second": 1, "day": day, "month": YEAR_SECONDS / 12}[self.unit]

    @property
    def seasons(self) -> tuple[int, ...]:
        """The calendar's cycles in steps, shortest first: day and week, week, or year."""
        if self.unit == "second":
            return tuple(
                c // self.step for c in (DAY_SECONDS, 7 * DAY_SECONDS) if c % self.step == 0
            )
        if self.unit == "day" and self.step == 1:
            return (self.weekmask.count("1"),)
        if self.periods and self.periods.kind == "month_parts":
            return len(self.periods.days), self.periods.periods_per_year
        per_year = (
            self.periods.periods_per_year
            if self.periods
            else round(YEAR_SECONDS / self.step_seconds)
        )
        return (per_year,) if per_year > 1 else ()

    @property
    def _period(self) -> tuple[int, str]:
        units = {
            "second": ((3600, "hour"), (60, "minute"), (1, "second")),
            "day": ((7, "week"), (1, "day")),
            "month": ((12, "year"), (1, "month")),
        }[self.unit]
        return next((self.step // size, name) for size, name in units if self.step % size == 0)

    @property
    def frequency(self) -> str:
        """The usual step as an ISO 8601 duration."""
        names = {24: "P0.5M", 12: "P1M", 4: "P3M", 1: "P1Y"}
        if self.periods and self.periods.periods_per_year in names:
            return names[self.periods.periods_per_year]
        count, name = self._period
        return f"P{'T' * (self.unit == 'second')}{count}{name[0].upper()}"

    def get_duration(self, steps: int) -> tuple[int, str]:
        """Return the length of `steps` as a count and a singular unit, such as (24, "hour")."""
        if self.periods:
            return steps, self.periods.name
        count, name = self._period
        if (count, name) == (3, "month"):
            count, name = 1, "quarter"
        elif self.weekmask != FULL_WEEKMASK:
            name = "working day"
        total = steps * count
        if name == "minute" and total >= 60 and total % 60 == 0:
            total, name = total // 60, "hour"
        return total, name

    def format_duration(self, steps: int) -> str:
        """Return the length of `steps` as text: "1 day" or "24 hours"."""
        count, unit = self.get_duration(steps)
        return f"{count:,} {unit}{'s' * (count != 1)}"

    def format_period(self, steps: int = 1) -> str:
        """Return the length of `steps` as text, omitting a count of 1: "day" or "15 minutes"."""
        count, unit = self.get_duration(steps)
        return unit if count == 1 else self.format_duration(steps)
