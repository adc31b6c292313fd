"""Estimates what each day would have been as an ordinary one, from the ordinary days near it."""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask

LEVEL_DECAY_DAY_COUNT = 5.0
PROFILE_DECAY_WEEK_COUNT = 4.0
HOLE_DAY_COUNT = 5
"""A special day lies this deep among others, so the noise is measured without those neighbours."""
KERNEL_DECAY_COUNT = 5
"""The kernel is cut off after this many decay lengths."""


@dataclass(frozen=True, eq=False)
class WeeklyBaseline:
    """What each day would have been as an ordinary one. Arrays are days by slots."""

    profile: Floats
    """The usual value of the weekday in that season."""
    level: Floats
    """The deviation of the nearby ordinary days from their profile."""
    residuals: Floats
    """Each ordinary day's deviation from a level that excludes it; NaN on other days."""


def smooth_rows(values: Floats, decay_length: float, hole_size: int = 0) -> Floats:
    """Return the exponentially weighted mean around each row, or NaN if no value is near.

    The `hole_size` rows that are centred on each row are left out.
    """
    from scipy.ndimage import convolve1d

    radius = int(KERNEL_DECAY_COUNT * decay_length)
    kernel = np.exp(-np.abs(np.arange(-radius, radius + 1)) / decay_length)
    kernel[radius - hole_size // 2 : radius + (hole_size + 1) // 2] = 0
    is_observed = ~np.isnan(values)
    totals, weights = (
        convolve1d(part, kernel, axis=0, mode="constant")
        for part in (np.where(is_observed, values, 0.0), is_observed.astype(float))
    )
    return np.asarray(totals / np.where(weights > 0, weights, np.nan))


def compute_weekly_baseline(table: Floats, is_ordinary: Mask) -> WeeklyBaseline:
    """Fit the ordinary days of `table`, which has whole weeks. The last profile is carried on."""
    ordinary = np.where(is_ordinary[:, None], table, np.nan)
    level = np.zeros_like(table)
    for _ in range(2):
        weeks = (ordinary - level).reshape(-1, 7 * table.shape[1])
        profile = _fill_forward(smooth_rows(weeks, PROFILE_DECAY_WEEK_COUNT)).reshape(table.shape)
        level = np.nan_to_num(smooth_rows(ordinary - profile, LEVEL_DECAY_DAY_COUNT))
    distant_level = smooth_rows(ordinary - profile, LEVEL_DECAY_DAY_COUNT, HOLE_DAY_COUNT)
    return WeeklyBaseline(profile, level, ordinary - profile - distant_level)


def _fill_forward(values: Floats) -> Floats:
    rows = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)
