"""A regression of the target on the calendar and the weather, which holds at any lead time."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Rows
from castclaw_gui.forecasting.model_input import fill_gaps
from castclaw_gui.forecasting.weather.climatology import (
    build_harmonics,
    get_slot_count,
    get_year_length,
)

KNOT_QUANTILES = (0.03, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
"""The outer knots let the response level off, as when every air conditioner is already on."""
SMOOTHING_HALF_LIVES_DAYS = (0.25, 1.5)
"""Buildings store heat, so a load also follows the weather of the past hours and days."""
HARMONIC_COUNT = 3
PENALTY = 1.0
FOLD_COUNT = 5
MAX_FITTED_YEAR_COUNT = 4


class WeatherResponse:
    """Fits one ridge regression for each time of day, on the latest years of `history`.

    The response to weather is piecewise linear, so it keeps rising in extreme weather. A trend is
    fitted, and the year ahead keeps the level of the latest year.

    Attributes:
        errors: By row of the history, the residual of a fit that left out the row's week.
    """

    def __init__(
        self,
        grid: Grid,
        history: Floats,
        weather: Floats,
        holidays: Sequence[date],
        step_count: int,
    ) -> None:
        origin, year_length = len(history), get_year_length(grid)
        rows = np.arange(origin + step_count)
        times, slot_count = grid.get_wall_times(rows), get_slot_count(grid)
        is_holiday = times.normalize().isin(pd.DatetimeIndex(holidays))
        self._is_day_off = np.asarray(is_holiday | (times.weekday >= 5))[:, None]
        self._calendar = _build_calendar_terms(times, is_holiday, (rows - origin) / year_length)
        self._weather = _build_weather_terms(weather, grid)
        day_fractions = (times - times.normalize()).total_seconds() / DAY_SECONDS
        self._slots = np.asarray(day_fractions * slot_count + 1e-6).astype(np.int64)
        self._future_rows = rows[origin:]
        is_fitted = ~np.isnan(history + weather.sum(axis=0))
        is_fitted &= rows[:origin] >= origin - MAX_FITTED_YEAR_COUNT * year_length
        folds = rows[:origin] * grid.step_seconds // (7 * DAY_SECONDS) % FOLD_COUNT
        self.errors = np.full(origin, np.nan)
        self._level = float(np.nanmean(history))
        self._coefficients: dict[int, Floats] = {}
        for slot in np.unique(self._slots).tolist():
            fitted = np.flatnonzero(is_fitted & (self._slots[:origin] == slot))
            terms, values = self._build_terms(fitted, fitted), history[fitted] - self._level
            gram, moments = terms.T @ terms + PENALTY * np.eye(terms.shape[1]), terms.T @ values
            gram[0, 0] -= PENALTY * (1 - 1e-6)
            self._coefficients[slot] = np.linalg.solve(gram, moments)
            for fold in range(FOLD_COUNT):
                is_left_out = folds[fitted] == fold
                part, part_values = terms[is_left_out], values[is_left_out]
                solution = np.linalg.solve(gram - part.T @ part, moments - part.T @ part_values)
                self.errors[fitted[is_left_out]] = part_values - part @ solution

    def predict(self, weather_rows: Rows) -> Floats:
        """Return the expected year ahead, under the weather of the history's `weather_rows`."""
        expected, slots = np.empty(len(weather_rows)), self._slots[self._future_rows]
        for slot, coefficients in self._coefficients.items():
            steps = np.flatnonzero(slots == slot)
            terms = self._build_terms(self._future_rows[steps], weather_rows[steps])
            expected[steps] = self._level + terms @ coefficients
        return expected

    def _build_terms(self, rows: Rows, weather_rows: Rows) -> Floats:
        weather = self._weather[weather_rows]
        # The factor shrinks a day off's own response towards that of working days.
        return np.hstack([self._calendar[rows], weather, 0.3 * weather * self._is_day_off[rows]])


def _build_calendar_terms(times: pd.DatetimeIndex, is_holiday: np.ndarray, years: Floats) -> Floats:
    """Return the intercept, then the other terms. `years` is the time since the origin."""
    is_workday = np.asarray(times.weekday < 5)
    is_year_end = (times.dayofyear >= 358) | (times.dayofyear <= 3)
    terms = (
        np.ones(len(times)),
        np.where(years < 0, years, -0.5),
        *(times.weekday == weekday for weekday in range(7)),
        is_holiday & is_workday,
        is_holiday & ~is_workday,
        is_year_end & is_workday & ~is_holiday,
        is_year_end,
    )
    harmonics = build_harmonics(years, HARMONIC_COUNT)
    # Scaling up a term weakens its penalty, which rare days need.
    return np.hstack([3 * np.column_stack(terms), harmonics, harmonics * ~is_workday[:, None]])


def _build_weather_terms(weather: Floats, grid: Grid) -> Floats:
    """Return, by row, each standardized column and its moving averages, with their hinges."""
    terms, steps_per_day = [], DAY_SECONDS / grid.step_seconds
    for column in weather:
        series = pd.Series(fill_gaps(column, get_slot_count(grid)))
        half_lives = (days * steps_per_day for days in SMOOTHING_HALF_LIVES_DAYS)
        averages = (series.ewm(halflife=steps).mean() for steps in half_lives if steps >= 1)
        for version in (series, *averages):
            values = (version.to_numpy() - version.mean()) / (version.std() or 1)
            knots = np.unique(np.quantile(values, KNOT_QUANTILES))
            terms += [values, *(np.maximum(values - knot, 0) for knot in knots)]
    return np.column_stack(terms)
