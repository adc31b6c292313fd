"""Checks the forecast of every series at once, and gives each at most one cause for a review."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from castclaw_gui.domain.dataset import Floats, take_rows
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Mask, Rows
from castclaw_gui.domain.planning.series_causes import SeriesCause
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.panel.ensemble.composition import Ensemble
from castclaw_gui.panel.ensemble.inputs import EnsembleInputs
from castclaw_gui.query.partition import divide_or_nan

MIN_VALUE_COUNT = 12
"""A series with fewer values, or fewer validated rows, is not judged by them."""
MIN_ERROR_MULTIPLE, MIN_RELATIVE_SIZE = 3, 0.25
"""A difference counts if it exceeds this multiple of the series' MAE, and this fraction."""
BREAK_ROW_COUNT = 3
MIN_BIAS_SHARE, MIN_BIAS_HORIZON_COUNT = 0.95, 3
"""A bias is persistent if it is this share of the MAE, over at least so many horizons."""
MAX_NAIVE_RATIO = 1.75
MIN_MEMBER_SHARE = 0.02
"""A member with less of a series' weight is not counted as disagreeing."""

Finding = tuple[Mask, Floats]
"""The series that a check marks, and each series' signed ratio."""


def forecast_seasonal_naive(inputs: EnsembleInputs, season: int) -> Floats:
    """Return the latest demand a multiple of `season` earlier, as series by windows by steps."""
    rows, origins = inputs.windows.rows, inputs.windows.origins[:, None]
    lags = ((rows - origins) // season + 1) * season
    return take_rows(inputs.demand, np.where(rows >= 0, rows - lags, -1))


def _compute_ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Return `numerator` relative to the magnitude of `denominator`; NaN where that is 0."""
    return divide_or_nan(numerator, np.abs(denominator))


@dataclass(frozen=True, eq=False)
class SeriesChecks:
    """Checks the last window of `point`, from the rows before its origin."""

    ensemble: Ensemble
    point: Floats
    """Series by all windows by steps."""

    def find_causes(self) -> list[tuple[SeriesCause | None, float | None]]:
        """Return each series' first cause, if any, with its size."""
        checks: dict[SeriesCause, Finding] = {
            "model_failure": self._check_failure(),
            "level_break": self._check_break(),
            "outside_range": self._check_range(),
            "unlike_last_year": self._check_last_year(),
            "persistent_bias": self._check_bias(),
            "loses_to_naive": self._check_skill(),
            "members_disagree": self._check_members(),
        }
        is_judged = ~self._inputs.panel.inactive_mask[:, -1]
        is_judged &= np.count_nonzero(~np.isnan(self._inputs.demand), axis=1) >= MIN_VALUE_COUNT
        causes: list[tuple[SeriesCause | None, float | None]] = [(None, None)] * len(is_judged)
        for cause in reversed(get_args(SeriesCause)):
            is_marked, sizes = checks[cause]
            for index in np.flatnonzero(is_marked & is_judged).tolist():
                causes[index] = cause, float(sizes[index]) if np.isfinite(sizes[index]) else None
        return causes

    @property
    def _inputs(self) -> EnsembleInputs:
        return self.ensemble.inputs

    @cached_property
    def _past_rows(self) -> Rows:
        """The rows of each window, or -1 for those that are not known at the last origin."""
        windows = self._inputs.windows
        return np.where(windows.rows < windows.origins[-1], windows.rows, -1)

    @cached_property
    def _error(self) -> Floats:
        """The forecast minus the actual."""
        actual = take_rows(self._inputs.demand, self._past_rows)
        is_inactive = self._inputs.panel.inactive_mask[..., None]
        return np.where(is_inactive | ~self.ensemble.has_forecast, np.nan, self.point - actual)

    @cached_property
    def _mae(self) -> Floats:
        return compute_mean(np.abs(self._error), (1, 2))

    @cached_property
    def _level(self) -> Floats:
        """The mean magnitude of the actuals in the validated cells."""
        return compute_mean(np.abs(self.point - self._error), (1, 2))

    @cached_property
    def _validated_row_counts(self) -> Rows:
        is_validated = np.zeros((len(self.point), self._inputs.windows.origins[-1] + 1), bool)
        for rows, error in zip(self._past_rows, np.moveaxis(self._error, 1, 0), strict=True):
            is_validated[:, rows] |= ~np.isnan(error)
        return np.asarray(is_validated.sum(axis=1))

    @cached_property
    def _forecast(self) -> Floats:
        """Series by steps; NaN where a series is closed or the window is padded."""
        return np.where(self._inputs.get_open_mask(-1), self.point[:, -1], np.nan)

    def _is_large(self, difference: Floats, reference: Floats, mae: Floats) -> Mask:
        limit = np.maximum(MIN_ERROR_MULTIPLE * mae, MIN_RELATIVE_SIZE * np.abs(reference))
        return np.asarray(np.abs(difference) > limit)

    def _check_failure(self) -> Finding:
        return ~self.ensemble.has_forecast[:, -1].any(axis=1), np.full(len(self.point), np.nan)

    def _check_break(self) -> Finding:
        """The latest rows all lie far to one side of the latest forecast that preceded them."""
        windows = self._inputs.windows
        first_row = windows.origins[-1] - BREAK_ROW_COUNT
        is_recent = self._past_rows >= max(first_row, 0)
        cells = {self._past_rows[w, s]: (w, s) for w, s in np.argwhere(is_recent)}
        window, step = np.array([*cells.values()], int).reshape(-1, 2).T
        surprise, expected = -self._error[:, window, step], self.point[:, window, step]
        mae = compute_mean(np.abs(self._error[:, ~is_recent]), 1)[:, None]
        is_marked = self._is_large(surprise, expected, mae / 2).all(axis=1)
        is_marked &= np.abs(np.sign(surprise).sum(axis=1)) == BREAK_ROW_COUNT
        surprise, expected = compute_mean(surprise, 1), compute_mean(expected, 1)
        is_marked &= self._is_large(surprise, expected, mae[:, 0])
        return is_marked, _compute_ratio(surprise, expected)

    def _check_range(self) -> Finding:
        """A step lies beyond the history's range, by more than the width of that range."""
        demand = self._inputs.demand
        low, high = np.fmin.reduce(demand, axis=1)[:, None], np.fmax.reduce(demand, axis=1)[:, None]
        bound = np.clip(self._forecast, low, high)
        limit = np.maximum(high - low, MIN_RELATIVE_SIZE * np.abs(bound))
        is_marked = (np.abs(self._forecast - bound) > limit).any(axis=1)
        return is_marked & ~self._inputs.is_cumulative, np.full(len(demand), np.nan)

    def _check_last_year(self) -> Finding:
        """The forecast is far from last year's period, by more than the latest actuals were."""
        inputs, step_seconds = self._inputs, self._inputs.panel.evaluator.dataset.grid.step_seconds
        year_seconds = 364 * DAY_SECONDS if step_seconds <= 7 * DAY_SECONDS else YEAR_SECONDS
        year = max(1, round(year_seconds / step_seconds))
        last_year = forecast_seasonal_naive(inputs, year)[:, -1]
        reference = compute_mean(last_year + 0 * self._forecast, 1)
        difference = compute_mean(self._forecast - last_year, 1)
        rows = inputs.windows.origins[-1] - np.arange(max(1, year // 4)) - 1
        trend = compute_mean(
            take_rows(inputs.demand, rows) - take_rows(inputs.demand, rows - year), 1
        )
        is_marked = self._is_large(difference, reference, self._mae)
        is_marked &= self._is_large(difference - np.nan_to_num(trend), reference, self._mae)
        return is_marked & ~inputs.is_cumulative, _compute_ratio(difference, reference)

    def _check_bias(self) -> Finding:
        bias, horizon = compute_mean(self._error, (1, 2)), self._inputs.panel.task.horizon
        is_marked = np.abs(bias) > np.maximum(
            MIN_BIAS_SHARE * self._mae, MIN_RELATIVE_SIZE / 2 * self._level
        )
        min_row_count = max(MIN_VALUE_COUNT, MIN_BIAS_HORIZON_COUNT * horizon)
        return is_marked & (self._validated_row_counts >= min_row_count), _compute_ratio(
            bias, self._level
        )

    def _check_skill(self) -> Finding:
        naive = forecast_seasonal_naive(self._inputs, self._inputs.panel.evaluator.season)
        naive_error = naive - (self.point - self._error)
        mae, naive_mae = (
            compute_mean(np.abs(error), (1, 2))
            for error in (self._error + 0 * naive_error, naive_error)
        )
        is_marked = (mae > MAX_NAIVE_RATIO * naive_mae) & (mae - naive_mae > 0.05 * self._level)
        return is_marked & (self._validated_row_counts >= MIN_VALUE_COUNT), _compute_ratio(
            mae - naive_mae, naive_mae
        )

    def _check_members(self) -> Finding:
        """The members' means over the horizon lie far apart."""
        ensemble = self.ensemble
        min_weight = MIN_MEMBER_SHARE * sum(weight[:, -1] for weight in ensemble.weights.values())
        means = np.array(
            [
                np.where(
                    ensemble.weights[m][:, -1] > min_weight,
                    compute_mean(p[:, -1] + 0 * self._forecast, 1),
                    np.nan,
                )
                for m, p in ensemble.points.items()
            ]
        )
        centre = compute_mean(means, 0)
        spread = np.sqrt(compute_mean((means - centre) ** 2, 0))
        return self._is_large(spread, centre, self._mae / 2), _compute_ratio(spread, centre)
