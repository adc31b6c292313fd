"""Raises the series to the forecast of their total, where the sum of their medians falls short.

The median of a skewed series is below its mean, so a sum of medians understates the total. The
total is much less skewed, and its own forecast does not have that bias.
"""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_mean

SHORTFALL_RANGE = 0.04, 0.08
"""Between these fractions of the sum, the share of the correction rises from 0 to 1."""
VOLATILITY_ROW_COUNT = 36


def compute_correction_shares(
    point: Floats, total_point: Floats, actual: Floats, rows: Rows, origins: Rows
) -> Floats:
    """Return the share of the correction in each window, from the rows before its origin.

    The sum of `point` must fall short of `total_point` in the window, and of both `total_point`
    and `actual` in earlier ones: skew persists, unlike a disagreement about the trend. The share
    is 0 where the total has no forecast, or a series has a negative one.
    """
    sums, has_total = np.nansum(point, axis=0), ~np.isnan(total_point)
    gaps, errors = total_point - sums, np.nansum(actual - point, axis=0)
    shortfalls = np.zeros(len(origins))
    for window, origin in enumerate(origins):
        is_past = has_total & (rows >= 0) & (rows < origin)
        volume, past_volume = sums[window][has_total[window]].sum(), sums[is_past].sum()
        if volume > 0 and past_volume > 0 and not (point[:, window] < 0).any():
            past_shortfall = min(gaps[is_past].sum(), errors[is_past].sum()) / past_volume
            shortfalls[window] = min(np.nansum(gaps[window]) / volume, past_shortfall)
    return np.asarray(np.interp(shortfalls, SHORTFALL_RANGE, (0, 1)))


def raise_to_total(point: Floats, total_point: Floats, demand: Floats, origins: Rows) -> Floats:
    """Return `point`, series by windows by steps, with each window's sum raised to `total_point`.

    Series share the shortfall by their variance before the origin, since a volatile series has
    the most skew and loses the least accuracy. Each keeps its shape, so a forecast of 0 stays 0.
    """
    changes = np.abs(np.diff(demand, prepend=np.nan))
    recent = (changes[:, max(0, origin - VOLATILITY_ROW_COUNT) : origin] for origin in origins)
    volatilities = np.nan_to_num(np.stack([compute_mean(rows, 1) for rows in recent], axis=1))
    levels = np.nan_to_num(compute_mean(point, 2))
    # The bound keeps a series that has nearly ended from taking a share by its former volatility.
    factors = np.minimum(volatilities, levels) ** 2 / np.where(levels > 0, levels, np.inf)
    weights = factors[..., None] * point
    weight_sums = np.nansum(weights * ~np.isnan(total_point), axis=(0, 2))
    shortfalls = np.maximum(np.nansum(total_point - np.nansum(point, axis=0), axis=1), 0)
    sizes = shortfalls / np.where(weight_sums > 0, weight_sums, np.inf)
    return np.asarray(point + weights * sizes[:, None])
