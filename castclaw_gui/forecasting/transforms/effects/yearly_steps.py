"""Detects changes of level that recur on the same date of every year, such as a season's start."""

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows

MIN_YEAR_COUNT = 2
MIN_LOG_SIZE = 0.15
MIN_Z_SCORE = 4.0
"""A step is this many robust standard deviations of the changes from one week to the next."""
MIN_DURATION_DAY_COUNT = 21
MIN_SIZE_FRACTION = 0.6
"""The fraction of a step that shows in every year, lasts, and arrives within one day."""


def estimate_step_effects(series: Floats, days: Rows) -> dict[str, Floats]:
    """Return each step's logarithmic effect on `days`, by its description.

    `series` has the values of the first of `days`. An effect jumps on its date and decays linearly
    through the year, so a rise and an equal fall add up to a constant between their dates.
    """
    logs = pd.Series(np.log(np.where(series > 0, series, np.nan)))
    weekly_changes = logs.diff(7)
    changes = weekly_changes.rolling(7, min_periods=4).mean().shift(-6)
    min_size = max(MIN_LOG_SIZE, MIN_Z_SCORE * 1.48 * changes.dropna().abs().median())
    if not (changes.abs() >= min_size).any():
        return {}
    levels = logs.rolling(MIN_DURATION_DAY_COUNT, min_periods=MIN_DURATION_DAY_COUNT // 2).median()
    lasting_changes = levels.shift(-MIN_DURATION_DAY_COUNT + 1) - levels.shift(1)
    dates = pd.DatetimeIndex(days.astype("M8[D]"))
    date_keys = np.asarray(32 * dates.month + dates.day)
    keys = date_keys[: len(series)]
    sizes = changes.groupby(keys).mean()[changes.groupby(keys).count() >= MIN_YEAR_COUNT]
    candidates = sizes[sizes.abs() >= min_size].sort_values(key=np.abs, ascending=False)
    effects, is_taken = {}, np.zeros(len(days), bool)
    for key, size in candidates.items():
        rows = np.flatnonzero(keys == key)
        if is_taken[rows].any():
            continue
        is_taken[np.clip(rows[:, None] + np.arange(-7, 8), 0, len(days) - 1)] = True
        fractions = np.array(
            [
                (changes[rows] / size).min(),
                (lasting_changes[rows] / size).min(),
                weekly_changes.diff()[rows].mean() / size,
            ]
        )
        # A date that is a holiday has no value, and so no change within one day.
        if np.isfinite(fractions[1]) and np.nanmin(fractions) >= MIN_SIZE_FRACTION:
            starts = np.flatnonzero(date_keys == key)
            starts = np.append(starts[0] - 365, starts)
            indices = np.arange(len(days))
            ages = indices - starts[np.searchsorted(starts, indices, "right").clip(1) - 1]
            date = dates[rows[0]]
            effects[f"the yearly step on {date.day} {date:%B}"] = size * (0.5 - ages / 365.25)
    return effects
