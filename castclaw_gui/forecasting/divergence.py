"""Detects forecasts that leave the range which the history can justify."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.problem import Problem

MAX_EXCESS_RATIO = 1.5
"""How far a forecast may pass the history's extremes, in units of its range, besides any trend."""
MIN_RANGE_FRACTION = 0.25
"""The range is at least this fraction of the largest magnitude."""


def find_divergent_value(problem: Problem, origins: Sequence[int], point: Floats) -> float | None:
    """Return the first value of `point`, origins by steps, that is out of bounds, or None.

    The bounds come from the rows before the anchor, or before the origin if that is later.
    """
    ends = np.maximum(origins, problem.anchor)
    for end in np.unique(ends).tolist():
        low, high = _compute_bounds(problem, end)
        values = point[ends == end]
        if len(outside := values[(values < low) | (values > high)]):
            return float(outside[np.argmax(np.abs(outside))])
    return None


def _compute_bounds(problem: Problem, end: int) -> tuple[float, float]:
    """Return the range of the rows before `end`, widened for growth and for covariates."""
    history = problem.dataset.columns[problem.target][:end]
    history = history[~np.isnan(history)]
    if len(history) < 2:
        return -np.inf, np.inf
    low, high, magnitude = history.min(), history.max(), np.abs(history).max()
    span = max(high - low, MIN_RANGE_FRACTION * magnitude) or np.inf
    margin = span * (MAX_EXCESS_RATIO + 2 * problem.steps / len(history))
    # Exponential growth: the latest rate of new extremes may continue through the horizon.
    lag = min(problem.steps, len(history) // 2)
    if earlier_magnitude := np.abs(history[:-lag]).max():
        log_growth = np.log(magnitude / earlier_magnitude) * problem.steps / lag
        margin += 2 * magnitude * np.expm1(min(log_growth, 50))
    range_ratios = [1.0]
    for name in problem.known:
        column = problem.dataset.columns[name][: end + problem.steps]
        past_range, whole_range = (
            np.fmax.reduce(values) - np.fmin.reduce(values) for values in (column[:end], column)
        )
        if past_range > 0:
            range_ratios.append(whole_range / past_range)
    margin *= max(range_ratios)
    return float(low - margin), float(high + margin)
