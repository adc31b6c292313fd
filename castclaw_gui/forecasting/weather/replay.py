"""Replays each past year's weather on the calendar of the year ahead."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Mask, Rows
from castclaw_gui.domain.planning.weather_replay import WeatherReplay, WeatherYear
from castclaw_gui.forecasting.weather.climatology import MIN_YEAR_FRACTION
from castclaw_gui.forecasting.weather.response import WeatherResponse
from castclaw_gui.system.errors import InvalidInputError

MAX_YEAR_COUNT = 30
WEATHER_SHIFTS_DAYS = (0, -3, -2, -1, 1, 2, 3)
"""Each past heatwave then falls on every day of the week."""
NOISE_SHIFTS_WEEKS = (0, -2, -1, 1, 2)
"""Whole weeks, so that an error keeps its weekday, its time of day and its season."""
HIGH_QUANTILE = 0.9
MIN_COVERED_FRACTION = 0.95
"""The part of a past year that must have values for it to be replayed."""


@dataclass(frozen=True, eq=False)
class YearAhead:
    """The rows of the twelve months from `origin`."""

    grid: Grid
    origin: int
    times: pd.DatetimeIndex

    @classmethod
    def from_origin(cls, grid: Grid, origin: int) -> YearAhead:
        """Return the year whose first row is `origin`."""
        end = grid.get_wall_times([origin])[0] + pd.DateOffset(years=1)
        return cls(grid, origin, grid.get_wall_times(np.arange(origin, grid.find_row(end))))

    def find_past_rows(self, year_count: int, day_count: int) -> Rows:
        """Return the rows of the same dates `year_count` years earlier, plus `day_count` days."""
        past_start = self.times[0] - pd.DateOffset(years=year_count) + pd.Timedelta(day_count, "D")
        return self.shift_rows((self.times[0] - past_start).days)

    def shift_rows(self, day_count: int) -> Rows:
        """Return the rows `day_count` days earlier, moved into the history by whole weeks."""
        week_length = round(7 * DAY_SECONDS / self.grid.step_seconds)
        rows = self.origin + np.arange(len(self.times)) - round(day_count * week_length / 7)
        rows = np.where(rows < 0, rows % week_length, rows)
        last_week_rows = self.origin - week_length + (rows - self.origin) % week_length
        return np.where(rows < self.origin, rows, last_week_rows)


def replay_weather(
    data: Dataset,
    target: str,
    columns: Sequence[str],
    holidays: Sequence[date],
    is_energy: bool,
) -> WeatherReplay:
    """Return the peak and the energy of the year after the last value of `target`.

    Only the rows before that origin are read. `holidays` must reach through the year ahead.
    """
    grid, origin = data.grid, data.get_end_row(target)
    ahead = YearAhead.from_origin(grid, origin)
    history = data.columns[target][:origin]
    weather = np.array([data.columns[name][:origin] for name in columns])
    year_counts = _list_year_counts(ahead, ~np.isnan(weather).any(axis=0))
    if not year_counts or np.count_nonzero(~np.isnan(history)) < MIN_YEAR_FRACTION * len(
        ahead.times
    ):
        raise InvalidInputError(
            f"A weather replay needs a whole year of {target} and of {', '.join(columns)}."
        )
    response = WeatherResponse(grid, history, weather, holidays, len(ahead.times))
    noise_rows = [
        ahead.shift_rows(7 * (round(year_count * 365.25 / 7) + week_count))
        for year_count in _list_year_counts(ahead, ~np.isnan(history)) or [1]
        for week_count in NOISE_SHIFTS_WEEKS
    ][-4 * len(NOISE_SHIFTS_WEEKS) :]
    noise = np.nan_to_num(response.errors)[np.array(noise_rows)]
    noise -= noise.mean()
    floor = 0 if np.nanmin(history) >= 0 else -np.inf
    hours = grid.step / 3600 if grid.unit == "second" else 24
    # The year's first and last days may be of one calendar month, which is listed once.
    months = list(dict.fromkeys(ahead.times.month[len(ahead.times) // 24 :]))[:12]
    month_masks = [ahead.times.month == month for month in months]
    years, peaks, energies = [], [], []
    for year_count in year_counts:
        expected = np.array(
            [response.predict(ahead.find_past_rows(year_count, n)) for n in WEATHER_SHIFTS_DAYS]
        )
        monthly_peaks, totals = [], []
        for values in expected:
            paths = np.maximum(values + noise, floor)
            monthly_peaks.append(np.column_stack([paths[:, m].max(axis=1) for m in month_masks]))
            totals.append(paths.sum(axis=1) * (hours if is_energy else 1))
        peaks.append(np.concatenate(monthly_peaks).max(axis=1))
        energies.append(np.concatenate(totals))
        actual = history[ahead.find_past_rows(year_count, 0)]
        is_observed = np.mean(~np.isnan(actual)) >= MIN_YEAR_FRACTION
        peak_shift = np.argsort(expected.max(axis=1))[len(expected) // 2]
        years.append(
            WeatherYear(
                label=_format_year(ahead.times, year_count),
                peak=np.median(peaks[-1]),
                peak_time=ahead.times[np.argmax(expected[peak_shift])].to_pydatetime(),
                energy=np.median(energies[-1]),
                actual_peak=np.nanmax(actual) if is_observed else None,
                monthly_peaks=np.median(np.concatenate(monthly_peaks), axis=0).tolist(),
            )
        )
    return WeatherReplay(
        columns=tuple(columns),
        start=ahead.times[0].to_pydatetime(),
        end=ahead.times[-1].to_pydatetime(),
        is_energy=is_energy,
        years=tuple(years),
        path_count=np.size(peaks),
        normal_peak=np.median(peaks),
        high_peak=np.quantile(peaks, HIGH_QUANTILE),
        normal_energy=np.median(energies),
        high_energy=np.quantile(energies, HIGH_QUANTILE),
        months=tuple(calendar.month_abbr[month] for month in months),
        mean_error=np.nanmean(np.abs(response.errors)),
        holidays=tuple(holidays),
    )


def _list_year_counts(ahead: YearAhead, is_observed: Mask) -> list[int]:
    """Return, oldest first, how many years back each sufficiently observed year starts."""
    counts = []
    for count in range(MAX_YEAR_COUNT, 0, -1):
        start = ahead.origin - round(count * 365.25 * DAY_SECONDS / ahead.grid.step_seconds)
        observed_count = is_observed[max(start, 0) : max(start + len(ahead.times), 0)].sum()
        if observed_count >= MIN_COVERED_FRACTION * len(ahead.times):
            counts.append(count)
    return counts


def _format_year(times: pd.DatetimeIndex, year_count: int) -> str:
    """Return the calendar year that holds nearly all of the weather year, or else both."""
    years = times.year - year_count
    if np.mean(years == (middle := years[len(years) // 2])) > 0.95:
        return str(middle)
    return f"{years[0]}/{years[-1] % 100:02}"
