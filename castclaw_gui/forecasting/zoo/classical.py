"""Exponential smoothing, Theta, ARIMA and MSTL.

A model's scale, and ARIMA's terms, are chosen at the cutoff; its state follows the data to each
origin. They avoid statsforecast, whose import and fits would double the time of a small run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.zoo import simple
from castclaw_gui.forecasting.zoo.protocol import MIN_UNSHRUNK_CYCLE_COUNT, Fitted, Job, Outlook
from castclaw_gui.forecasting.zoo.statistical import arima, smoothing, stl

MAX_FIT_ROW_COUNT = 600
"""Exponential smoothing gives older rows a negligible weight."""
MIN_ROW_COUNT = 8
"""Model selection needs at least this many values."""


@dataclass(frozen=True)
class StatisticalForecaster:
    """Fits a model after scaling and deseasonalising."""

    label: str
    fit_values: Callable[[Floats, int], Callable[[Floats, int], Floats]]
    """Maps values and a season length to a function of a history and a step count."""
    needs_log_transform: bool = False
    """Whether it needs logarithms to model variation that grows with the level."""
    max_season_length: int = 12
    """A longer cycle would take too many parameters, and is taken out by STL first."""
    min_row_count: int = MIN_ROW_COUNT
    """With a shorter context, `fit_fallback` serves."""
    needs_fitted_phase: bool = False
    """Whether a history must begin at the same phase of the cycle as the fitted values."""

    def __call__(self, job: Job) -> Fitted:
        history = job.seen.values
        if len(job.seen.context) < self.min_row_count or np.ptp(history[-MAX_FIT_ROW_COUNT:]) == 0:
            return fit_fallback(job)
        seasons = [season for season in job.seen.seasons if 2 * season <= len(job.seen.context)]
        longest_season = max(seasons, default=1)
        removed_seasons, model_season = (
            (seasons, 1) if longest_season > self.max_season_length else ([], longest_season)
        )
        first_row = max(0, len(history) - max(MAX_FIT_ROW_COUNT, 8 * longest_season))
        skipped_count = max(0, len(history) - first_row - MAX_FIT_ROW_COUNT)
        unit, is_positive = np.abs(history[first_row:]).mean(), history[first_row:].min() > 0
        is_log_transformed = (
            self.needs_log_transform or bool(removed_seasons)
        ) and _is_multiplicative(history[first_row:], job.seen.season)

        def transform_values(values: Floats, steps: int) -> tuple[Floats, Floats]:
            return _remove_seasonality(
                np.log(values / unit) if is_log_transformed else values / unit,
                removed_seasons,
                steps,
                job.seen.shrinks_seasons,
            )

        forecast_values = self.fit_values(
            transform_values(history[first_row:], 0)[0][skipped_count:], model_season
        )

        def forecast_origin(model_input: ModelInput) -> Outlook:
            if is_positive and model_input.values[first_row:].min() <= 0:
                # A form that was chosen for positive values cannot follow them through zero.
                return self(replace(job, seen=model_input, check=lambda: None)).forecast(
                    model_input
                )
            start = max(first_row, len(model_input) - len(model_input.context))
            if self.needs_fitted_phase:
                start += (first_row - start) % model_season
            values, cycles = transform_values(model_input.values[start:], model_input.steps)
            total = cycles + forecast_values(
                values[max(0, first_row + skipped_count - start) :], model_input.steps
            )
            return Outlook(unit * (np.exp(total) if is_log_transformed else total))

        summary = self.label + " on logarithms" * is_log_transformed
        if removed_seasons:
            summary += (
                ", less the cycles of"
                f" {' and '.join(map(job.seen.grid.format_duration, removed_seasons))}"
            )
        return Fitted(forecast_origin, summary)


def _fit_ets(_: Floats, season: int) -> Callable[[Floats, int], Floats]:
    return lambda history, steps: smoothing.forecast_ets(history[None], (season,), steps)[0]


def _fit_theta(_: Floats, season: int) -> Callable[[Floats, int], Floats]:
    return lambda history, steps: smoothing.forecast_theta(history[None], (season,), steps)[0]


ETS = StatisticalForecaster("exponential smoothing", _fit_ets)
THETA = StatisticalForecaster("Theta", _fit_theta)
ARIMA = StatisticalForecaster("ARIMA", arima.fit_arima, needs_log_transform=True)
MSTL = StatisticalForecaster("smoothing", _fit_ets, needs_log_transform=True, max_season_length=1)


def fit_fallback(job: Job) -> Fitted:
    """Continue a handful of values from the last one, at their slope if they are monotonic."""

    def forecast_origin(model_input: ModelInput) -> Outlook:
        if 1 < model_input.season <= len(model_input.context):
            return simple.fit_seasonal_naive(replace(job, seen=model_input)).forecast(model_input)
        changes = np.diff(model_input.context[-MIN_ROW_COUNT:])
        is_monotonic = len(changes) > 1 and abs(np.sign(changes).sum()) == len(changes)
        slope = changes.mean() if is_monotonic else 0.0
        return Outlook(
            model_input.context[-1] + slope * np.cumsum(0.95 ** np.arange(model_input.steps))
        )

    return Fitted(forecast_origin, "too little variation to fit: the last values, continued")


def _is_multiplicative(values: Floats, season: int) -> bool:
    """Return whether the Box-Cox likelihood prefers relative to absolute changes."""
    if values.min() <= 0 or len(values) < season + 4:
        return False

    def compute_spread(series: Floats) -> float:
        return float(np.diff(series[season:] - series[:-season] if season > 1 else series).std())

    return bool(
        compute_spread(np.log(values)) * np.exp(np.log(values).mean()) < compute_spread(values)
    )


def _remove_seasonality(
    values: Floats, seasons: list[int], steps: int, shrinks_seasons: bool
) -> tuple[Floats, Floats]:
    """Return `values` minus `seasons`, and their continuation (Bandara et al., 2021: MSTL)."""
    future_seasonal = np.zeros(steps)
    for season in seasons:
        # With few cycles, STL takes part of a trend and of the noise for seasonality.
        cycle_count, changes = len(values) / season, values[season:] - values[:-season]
        is_short = shrinks_seasons and 1 < cycle_count < MIN_UNSHRUNK_CYCLE_COUNT
        drift = changes.mean() / season * np.arange(len(values)) if is_short else 0
        seasonal = stl.extract_seasonal(values - drift, season)
        if is_short and seasonal.var():
            seasonal *= max(0, 1 - changes.var() / 2 / cycle_count / seasonal.var())
        values = values - seasonal
        future_seasonal += np.resize(seasonal[-season:], steps)
    return values, future_seasonal
