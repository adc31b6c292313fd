"""The seasonal component of STL (Cleveland et al., 1990).

statsmodels computes the same, but takes a second to import.
"""

import math

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows

SEASONAL_SPAN = 11
"""The number of cycles that are averaged at each phase."""
ITERATION_COUNT = 2


def extract_seasonal(values: Floats, season: int) -> Floats:
    """Return the slowly changing cycle of `season` rows in `values`."""
    row_count, trend = len(values), np.zeros(len(values))
    trend_span = math.ceil(1.5 * season / (1 - 1.5 / SEASONAL_SPAN)) | 1
    knots = np.append(np.arange(0, row_count - 1, max(1, season // 6)), row_count - 1)

    def smooth_series(series: Floats, span: int) -> Floats:
        return np.interp(np.arange(row_count), knots, _fit_loess(series, knots, span, True))

    for _ in range(ITERATION_COUNT):
        low_pass = cycles = _smooth_phases(values - trend, season)
        for length in (season, season, 3):
            low_pass = np.convolve(low_pass, np.full(length, 1 / length), "valid")
        seasonal = cycles[season:-season] - smooth_series(low_pass, (season + 1) | 1)
        trend = smooth_series(values - seasonal, trend_span)
    return seasonal


def _smooth_phases(values: Floats, season: int) -> Floats:
    """Smooth the values of each phase, and extend them by one cycle at both ends."""
    cycle_count, remainder = divmod(len(values), season)
    result = np.empty(len(values) + 2 * season)
    for phases, count in (
        (np.arange(remainder), cycle_count + 1),
        (np.arange(remainder, season), cycle_count),
    ):
        rows = phases[:, None] + season * np.arange(count + 2)
        positions = np.arange(-1, count + 1)
        result[rows] = _fit_loess(values[rows[:, :count]], positions, SEASONAL_SPAN, False)
    return result


def _fit_loess(values: Floats, positions: Rows, span: int, is_linear: bool) -> Floats:
    """Return at `positions` the tricube-weighted mean, or line, of the `span` nearest values."""
    count = values.shape[-1]
    width = min(span, count)
    rows = np.clip(positions - span // 2, 0, count - width)[:, None] + np.arange(width)
    offsets = rows - positions[:, None]
    radius = np.abs(offsets).max(axis=1, keepdims=True) + (span - width) // 2
    weights = (1 - (np.abs(offsets) / radius) ** 3) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    if is_linear:
        centre = (weights * offsets).sum(axis=1, keepdims=True)
        variance = (weights * (offsets - centre) ** 2).sum(axis=1, keepdims=True)
        weights *= 1 - centre * (offsets - centre) / np.maximum(variance, 1e-12)
    return np.asarray((values[..., rows] * weights).sum(axis=-1))
