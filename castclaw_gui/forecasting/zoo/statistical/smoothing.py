"""Exponential smoothing and naive forecasts of many series at once.

Each function maps a history, as series by rows with NaN for gaps, to series by steps. Instead of
optimising parameters, it averages the forecasts of a grid of them by their likelihood.
"""

from itertools import product

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.zoo.statistical.seasonality import (
    average_observed,
    compute_mean_changes,
    decompose_series,
    fill_forward,
)

LEVEL_RATES = (0.03, 0.1, 0.2, 0.35, 0.55, 0.8, 1.0)
THETA_DRIFT_SHARES = (0.0, 0.5, 1.0)
"""Of the regression line's slope."""
TREND_SETTINGS = ((0.0, 0.0), (0.0, 1.0), (0.05, 0.98), (0.2, 0.9))
"""The trend's smoothing rate, as a share of the level's, and its damping factor."""
THETA_SEASON_DECAY, ETS_SEASON_DECAY = 0.85, 0.7
MAX_SMOOTHED_ROW_COUNT = 200
LOSS_DECAY = 0.99
"""The weight of a row's error in the likelihood, relative to the next row's."""


def forecast_theta(history: Floats, seasons: tuple[int, ...], steps: int) -> Floats:
    """Forecast by the Theta method: a smoothed level that drifts with the regression line."""
    parts = decompose_series(history, seasons, steps, THETA_SEASON_DECAY)
    rates, shares = np.array(list(product(LEVEL_RATES, THETA_DRIFT_SHARES))).T[:, :, None]
    values = parts.adjusted[:, -MAX_SMOOTHED_ROW_COUNT:]
    drifts = shares * estimate_slopes(values)
    return parts.restore_seasons(_smooth_series(values, rates, 0 * rates, rates**0, drifts, steps))


def forecast_ets(history: Floats, seasons: tuple[int, ...], steps: int) -> Floats:
    """Forecast by a smoothed level and damped trend, with the seasonal pattern of recent cycles."""
    parts = decompose_series(history, seasons, steps, ETS_SEASON_DECAY)
    settings = [(rate, *trend) for rate, trend in product(LEVEL_RATES, TREND_SETTINGS)]
    rates, shares, dampings = np.array(settings).T[:, :, None]
    values = parts.adjusted[:, -MAX_SMOOTHED_ROW_COUNT:]
    trends = (dampings > 0) * estimate_slopes(values)
    return parts.restore_seasons(
        _smooth_series(values, rates, rates * shares, dampings, trends, steps)
    )


def forecast_naive(history: Floats, seasons: tuple[int, ...], steps: int) -> Floats:
    """Repeat the last value."""
    return np.repeat(fill_forward(history)[:, -1:], steps, axis=1)


def forecast_seasonal_naive(history: Floats, seasons: tuple[int, ...], steps: int) -> Floats:
    """Repeat the one of `seasons` with the lowest error, or the last value if none is complete."""
    forecast, min_error = forecast_naive(history, seasons, steps), np.full(len(history), np.nan)
    for season in (s for s in seasons if s <= history.shape[1]):
        cycle = fill_forward(history, season)[:, np.arange(steps) % season - season]
        error = compute_mean_changes(history, season)
        is_better = ~np.isnan(cycle).any(axis=1) & (np.isnan(min_error) | (error < min_error))
        forecast[is_better], min_error[is_better] = cycle[is_better], error[is_better]
    return forecast


def estimate_slopes(values: Floats) -> Floats:
    """Return the slope of each series' regression line, or 0 if it has under three values."""
    rows = np.where(np.isnan(values), np.nan, np.arange(values.shape[1]))
    rows -= average_observed(rows)[:, None]
    variance = average_observed(rows**2)
    has_slope = np.count_nonzero(~np.isnan(values), axis=1) > 2
    return np.where(has_slope, average_observed(rows * values), 0) / np.where(
        has_slope, variance, 1
    )


def _smooth_series(
    values: Floats, rates: Floats, trend_rates: Floats, dampings: Floats, trends: Floats, steps: int
) -> Floats:
    """Run Holt's damped method with each row of settings. `trends` is settings by series."""
    is_observed = ~np.isnan(values)
    counts = np.cumsum(is_observed, axis=1)
    levels, losses = np.zeros((2, *trends.shape))
    trends = trends.copy()
    columns = (np.ascontiguousarray(a.T) for a in (np.nan_to_num(values), is_observed, counts))
    for value, has_value, count in zip(*columns, strict=True):
        trends *= np.where(count > 1, dampings, 1)
        levels += trends
        errors = (value - levels) * has_value
        # Until 1 / count falls below its rate, a level is the mean of the values so far.
        levels += np.maximum(rates, 1 / np.maximum(count, 1)) * errors
        errors *= count > 1
        trends += trend_rates * errors
        losses *= LOSS_DECAY
        losses += np.abs(errors)
    sizes = (1 - LOSS_DECAY ** counts[:, -1]) / (1 - LOSS_DECAY)
    losses += 1e-100
    weights = (losses.min(axis=0) / losses) ** sizes
    weights /= weights.sum(axis=0)
    growth = np.cumsum(dampings ** np.arange(1, steps + 1), axis=1)
    forecast = (weights * levels).sum(axis=0)[:, None] + (weights * trends).T @ growth
    return np.where(counts[:, -1:] > 0, forecast, np.nan)
