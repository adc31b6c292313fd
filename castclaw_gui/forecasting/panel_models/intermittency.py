"""Detects and forecasts intermittent demand. Arrays are series by rows, with NaN for gaps."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.zoo.statistical.seasonality import (
    MIN_CYCLE_COUNT,
    average_observed,
    estimate_seasonal_terms,
)

ZERO_PROBABILITY_RANGE = (0.2, 0.4)
"""Over this range of unpredictable zeros, a series goes from regular to fully intermittent."""
PRIOR_VALUE_COUNT = 4
"""The weight of a prior probability, in values."""
LEADING_ZERO_COUNT = 4
"""A history starts at its first sale, which overstates the rate without some zeros before it."""
SMOOTHING_RATES = (0.02, 0.05, 0.15)
NOISE_FACTOR = 3.0
"""Higher than for regular series, since a few large orders look like a seasonal pattern."""


def measure_intermittency(history: Floats, seasons: tuple[int, ...]) -> Floats:
    """Return for each series a value from 0, for regular demand, to 1, for intermittent demand.

    Zeros that recur with one of `seasons`, such as a shop's Sundays, do not count. A short
    series resembles the panel's typical one.
    """
    is_zero = np.where(np.isnan(history), np.nan, history == 0)
    zero_rates = average_observed(is_zero)
    zero_rates = zero_rates[~np.isnan(zero_rates)]
    probability = zero_rate = _estimate_probability(
        is_zero, float(np.median(zero_rates)) if len(zero_rates) else 0.0
    )
    for season in seasons:
        after_sale = np.where(is_zero[:, :-season] == 0, is_zero[:, season:], np.nan)
        probability = np.minimum(probability, _estimate_probability(after_sale, zero_rate))
    return np.asarray(np.interp(probability, ZERO_PROBABILITY_RANGE, (0, 1)))


def _estimate_probability(outcomes: Floats, prior: Floats | float) -> Floats:
    """Return the mean of each series' `outcomes`, which are 0, 1 or NaN, shrunk to `prior`."""
    count = np.count_nonzero(~np.isnan(outcomes), axis=1) + PRIOR_VALUE_COUNT
    return np.asarray((np.nansum(outcomes, axis=1) + PRIOR_VALUE_COUNT * prior) / count)


def forecast_rate(history: Floats, seasons: tuple[int, ...], steps: int) -> Floats:
    """Return the mean demand, as series by `steps`: smoothed rates times a seasonal profile.

    Smoothing the rate itself lets demand die out, as in Teunter, Syntetos and Babai (2011).
    """
    row_count, size = history.shape[1], average_observed(np.abs(history))[:, None]
    profile = np.ones((len(history), row_count + steps))
    for season in (s for s in seasons if row_count >= MIN_CYCLE_COUNT * s):
        deviations = np.abs(history) / np.where(size > 0, size, 1) / profile[:, :row_count] - 1
        terms = estimate_seasonal_terms(deviations, season, steps, 1.0, NOISE_FACTOR)
        profile *= np.maximum(1 + terms, 0.02)
    is_observed = ~np.isnan(history)
    offsets = is_observed.argmax(axis=1)[:, None] - np.arange(row_count)
    is_sparse = (history == 0).any(axis=1) | (is_observed.sum(axis=1) <= LEADING_ZERO_COUNT)
    is_leading = is_sparse[:, None] & (offsets > 0) & (offsets <= LEADING_ZERO_COUNT)
    history = np.where(is_leading, 0, history)
    exposure = np.where(np.isnan(history), np.nan, profile[:, :row_count])
    ages = np.arange(row_count)[::-1]
    rates = [
        average_observed(history, weights) / average_observed(exposure, weights)
        for weights in ((1 - rate) ** ages for rate in SMOOTHING_RATES)
    ]
    return np.asarray(np.mean(rates, axis=0)[:, None] * profile[:, row_count:])
