"""Windows of a series for the trained models: gap-filled, and scaled by each origin's past."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Rows
from castclaw_gui.forecasting.model_input import ModelInput, fill_gaps, select_covariates

Float32Array = npt.NDArray[np.float32]
CovariateStatistics = dict[int, tuple[float, float]]
"""The mean and the standard deviation of each selected covariate, by its index."""

Scaling = Literal["week", "day", "robust"]
"""Forecasts are relative to the last week's mean, the last day's, or the last two days' median.
Models differ in this, so that the blend's members err differently."""

MAX_COVARIATE_COUNT = 12


@dataclass(frozen=True, eq=False)
class FeatureLayout:
    """The cycle lengths and scaling statistics of a fit, from the rows before its cutoff."""

    short_cycle: int
    """The shortest cycle in steps, or a few steps where there is none."""
    long_cycle: int
    """The week on a grid finer than a day; otherwise the same as `short_cycle`."""
    max_lag: int
    """The rows before an origin that features may read."""
    level_row_count: int
    """The rows before an origin that give the level that forecasts are measured from."""
    centre: float
    spread: float
    known: CovariateStatistics
    past: CovariateStatistics
    years: float
    is_robust: bool

    @classmethod
    def from_input(cls, model_input: ModelInput, scaling: Scaling) -> FeatureLayout:
        """Compute the layout of `model_input` for `scaling`."""
        seasons = [season for season in model_input.seasons if 4 * season <= len(model_input)] or [
            4
        ]
        short, long = seasons[0], seasons[-1]
        max_lag = min(max(4 * long, 56), model_input.lookback or len(model_input))
        values = model_input.target[~np.isnan(model_input.target)]
        centre = float(np.median(values))
        spread = float(np.abs(values - centre).mean()) or abs(centre) or 1.0
        known, past = (
            _compute_covariate_statistics(columns, model_input.target)
            for columns in (model_input.known, model_input.past)
        )
        years = len(model_input) * model_input.grid.step_seconds / YEAR_SECONDS
        days = {"week": 0, "day": 1, "robust": 2}[scaling]
        level_row_count = days * short if days and short < long else max(long, 14)
        is_robust = scaling == "robust"
        return cls(
            short, long, max_lag, level_row_count, centre, spread, known, past, years, is_robust
        )


def _compute_covariate_statistics(columns: Floats, target: Floats) -> CovariateStatistics:
    selected = {
        index: columns[index, : len(target)]
        for index in select_covariates(columns, target, MAX_COVARIATE_COUNT)
    }
    return {index: (float(np.nanmean(x)), float(np.nanstd(x))) for index, x in selected.items()}


def sample_offsets(start: int, stop: int, max_count: int = 96) -> Rows:
    """Return at most `max_count` evenly spaced offsets in [start, stop), including the last."""
    return np.linspace(stop - 1, start, min(max_count, stop - start)).round().astype(np.int64)[::-1]


def _compute_row_medians(values: Floats) -> Floats:
    return np.asarray(np.median(values, axis=1, keepdims=True))


class Samples:
    """The windows at some origins. An offset counts steps from the origin: -1 is the last value."""

    def __init__(self, model_input: ModelInput, layout: FeatureLayout, origins: Rows) -> None:
        self.model_input, self.layout, self.origins = model_input, layout, origins
        self._first_row = max(0, int(origins.min()) - layout.max_lag)
        last = self._get_values(sample_offsets(-layout.level_row_count, 0, 168))
        if layout.is_robust:
            self.level = _compute_row_medians(last)
            week = self._get_values(sample_offsets(-max(layout.long_cycle, 14), 0, 168))
            self.scale = 1.5 * (
                0.9 * _compute_row_medians(np.abs(week - _compute_row_medians(week)))
                + 0.1 * layout.spread
            )
        else:
            self.level = last.mean(axis=1, keepdims=True)
            history = self._get_values(sample_offsets(-layout.max_lag, 0, 250))
            deviation = np.abs(history - _compute_row_medians(history)).mean(axis=1, keepdims=True)
            self.scale = 2 * (0.8 * deviation + 0.2 * layout.spread)

    def _get_rows(self, offsets: npt.ArrayLike) -> Rows:
        return np.maximum(self.origins[:, None] + np.maximum(offsets, -self.layout.max_lag), 0)

    def _get_values(self, offsets: npt.ArrayLike) -> Floats:
        return np.asarray(self.model_input.values[self._get_rows(offsets)])

    def _scale_values(self, values: Floats) -> Floats:
        """Scale `values`. asinh damps spikes (Uniejewski et al., 2018), but biases a mean."""
        scaled = (values - self.level) / self.scale
        return np.asarray(scaled if self.model_input.mean else np.arcsinh(scaled))

    def get_target(self, offsets: npt.ArrayLike) -> Floats:
        """Return the scaled target as origins by `offsets`, which must be negative."""
        return self._scale_values(self._get_values(offsets))

    def get_outcome(self, offsets: Rows) -> Floats:
        """Return the scaled actuals at `offsets`, with NaN where they are missing."""
        return self._scale_values(self.model_input.target[self._get_rows(offsets)])

    def get_filled_outcome(self) -> Floats:
        """Return the scaled, gap-filled actuals of every step of the horizon."""
        return self._scale_values(self._get_values(np.arange(self.model_input.steps)))

    def invert_scaling(self, scaled: Floats) -> Floats:
        """Return `scaled` in the target's units."""
        bounded = scaled if self.model_input.mean else np.sinh(np.clip(scaled, -4, 4))
        return np.asarray(self.level + self.scale * bounded)

    def get_relative_level_and_scale(self) -> Floats:
        """Return origins by 2: the level and the scale, relative to the whole series."""
        level = np.arcsinh((self.level - self.layout.centre) / self.layout.spread / 2)
        return np.hstack([level, np.log(self.scale / self.layout.spread / 2)])

    def get_known(self, offsets: npt.ArrayLike) -> Floats:
        """Return the standardised known covariates, as covariates by origins by `offsets`."""
        return self._known[:, self._get_rows(offsets) - self._first_row]

    def get_past(self, offsets: npt.ArrayLike) -> Floats:
        """Return the standardised past covariates, as covariates by origins by `offsets`."""
        return self._past[:, self._get_rows(offsets) - self._first_row]

    def get_calendar(self, offsets: npt.ArrayLike) -> Floats:
        """Return the day fraction, weekday, year fraction and holiday flag at `offsets`."""
        return self._calendar[:, self._get_rows(offsets) - self._first_row]

    @cached_property
    def _known(self) -> Floats:
        return self._standardize_columns(self.model_input.known, self.layout.known)

    @cached_property
    def _past(self) -> Floats:
        return self._standardize_columns(self.model_input.past, self.layout.past)

    def _standardize_columns(self, columns: Floats, statistics: CovariateStatistics) -> Floats:
        result = columns[list(statistics), self._first_row :]
        for column, (mean, deviation) in zip(result, statistics.values(), strict=True):
            column[:] = fill_gaps((column - mean) / deviation, self.model_input.season)
        return np.clip(result, -6, 6)

    @cached_property
    def _calendar(self) -> Floats:
        rows = np.arange(self._first_row, len(self.model_input) + self.model_input.steps)
        local_times = (
            self.model_input.grid.get_wall_times(rows + self.model_input.start)
            .to_numpy()
            .astype("M8[s]")
        )
        days, seconds = np.divmod(local_times.astype(np.int64), DAY_SECONDS)
        year = (local_times - local_times.astype("M8[Y]")).astype(np.int64) // DAY_SECONDS / 365.25
        return np.stack(
            [seconds / DAY_SECONDS, (days + 3) % 7, year, self.model_input.holidays[rows]]
        )
