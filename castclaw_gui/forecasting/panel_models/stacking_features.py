"""The statistical baseline that the pooled model corrects, and the features that describe it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from castclaw_gui.domain.dataset import Floats, take_rows
from castclaw_gui.forecasting.panel_models.autoregression import forecast_autoregression
from castclaw_gui.forecasting.zoo.statistical import smoothing
from castclaw_gui.forecasting.zoo.statistical.seasonality import (
    Decomposition,
    average_observed,
    compute_mean_changes,
    decompose_series,
    fill_forward,
)

LEVEL_SPANS, SLOPE_SPANS = (3, 8, 24, 96), (3, 6, 16, 48, 400)
MIN_AUTOREGRESSION_CYCLE_COUNT = 7


@dataclass(frozen=True, eq=False)
class StackingFeatures:
    """The features of `history`, which is series by rows. Forecasts are series by `steps`."""

    history: Floats
    seasons: tuple[int, ...]
    steps: int
    uses_autoregression: bool

    @cached_property
    def _forecasts(self) -> list[Floats]:
        models = [smoothing.forecast_theta, smoothing.forecast_ets]
        models += [forecast_autoregression] * self.uses_autoregression
        return [model(self.history, self.seasons, self.steps) for model in models]

    @cached_property
    def _value_counts(self) -> Floats:
        return np.sum(~np.isnan(self.history), axis=1, keepdims=True, dtype=float)

    @cached_property
    def baseline(self) -> Floats:
        """The mean of Theta and ETS, or the autoregression if it is used and has cycles enough."""
        min_count = MIN_AUTOREGRESSION_CYCLE_COUNT * min(self.seasons, default=1)
        is_long = self.uses_autoregression & (self._value_counts >= min_count)
        return np.where(is_long, self._forecasts[-1], np.mean(self._forecasts[:2], axis=0))

    @cached_property
    def scale(self) -> Floats:
        """Each series' mean absolute seasonal change, as a column; NaN if it is constant."""
        season = min(self.seasons, default=1)
        seasonal, stepwise = (compute_mean_changes(self.history, lag) for lag in (season, 1))
        # A few pairs of rows give no reliable scale.
        scale = np.where(self._value_counts[:, 0] > season + 3, seasonal, stepwise)
        return np.where(scale > 0, scale, np.nan)[:, None]

    def build_table(self) -> Floats:
        """Return series by steps by features, which may be NaN or infinite."""
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            columns = [(f - self.baseline) / self.scale for f in self._iter_forecasts()]
            columns += self._iter_descriptors()
            return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype="f4")

    @cached_property
    def _decomposition(self) -> Decomposition:
        return decompose_series(self.history, self.seasons, self.steps, 1.0)

    def _iter_forecasts(self) -> Iterator[Floats]:
        """Yield the statistical models' forecasts, and those of simple rules."""
        parts, steps = self._decomposition, np.arange(self.steps)
        filled = fill_forward(self.history, min(self.seasons, default=1))
        adjusted, end = fill_forward(parts.adjusted), filled.shape[1]
        yield from (*self._forecasts, filled[:, -1:], parts.restore_seasons(adjusted[:, -1:]))
        yield smoothing.forecast_seasonal_naive(self.history, self.seasons, self.steps)
        yield parts.restore_seasons(np.median(adjusted[:, -5:], axis=1, keepdims=True))
        for span in LEVEL_SPANS:
            yield parts.restore_seasons(average_observed(parts.adjusted[:, -span:])[:, None])
        for season in self.seasons:
            cycles = [take_rows(filled, end + steps % season - k * season) for k in (1, 2, 3)]
            yield from (cycles[0], average_observed(np.array(cycles), axis=0))
            growth = filled[:, season:] - filled[:, :-season]
            for span in (1, max(2, season // 4), season, 3 * season):
                rate = average_observed(growth[:, -span:])[:, None]
                yield cycles[0] + (steps // season + 1) * rate
            recent_rows = end + np.arange(-min(season, 6), 0)
            recent = take_rows(filled, recent_rows)
            shifted_cycles = [
                cycle
                + average_observed(recent - take_rows(filled, recent_rows - k * season))[:, None]
                for k, cycle in enumerate(cycles, 1)
            ]
            yield average_observed(np.array(shifted_cycles), axis=0)

    def _iter_descriptors(self) -> Iterator[Floats]:
        """Yield the lead time, and the series' trend, seasonality and noise."""
        parts, lead_times = self._decomposition, np.arange(1.0, self.steps + 1)
        yield from (lead_times, self._value_counts, self.baseline / self.scale)
        for span in SLOPE_SPANS:
            slopes = smoothing.estimate_slopes(parts.adjusted[:, -span:])
            yield slopes[:, None] * lead_times / self.scale
        level = average_observed(parts.adjusted[:, -3:])[:, None]
        yield (parts.restore_seasons(level) - level) / self.scale
        changes = np.diff(parts.adjusted) / self.scale
        noise, variance = average_observed(np.abs(changes)), average_observed(changes**2)
        statistics = (
            changes[:, -1],
            noise,
            average_observed(np.abs(changes[:, -8:])),
            average_observed(changes[:, 1:] * changes[:, :-1]) / variance,
            average_observed(np.sign(changes)),
            np.sqrt(variance) / noise,
        )
        yield from (statistic[:, None] for statistic in statistics)
