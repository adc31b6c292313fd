"""The level that an ordinary period would have, from the same phase of the latest cycles."""

import numpy as np

from castclaw_gui.domain.dataset import Floats, take_rows
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Rows

CYCLE_COUNT = 4
"""The number of earlier cycles whose median is the ordinary level."""


def is_daily_or_finer(grid: Grid) -> bool:
    """Return whether a step is at most one day, which on a grid of working days it still is."""
    return (
        grid.step <= DAY_SECONDS if grid.unit == "second" else (grid.unit, grid.step) == ("day", 1)
    )


def get_cycle_length(grid: Grid) -> int:
    """Return the rows of a week or, on a grid that has no weekdays, 1."""
    return max(grid.seasons, default=1) if is_daily_or_finer(grid) else 1


def compute_median(values: Floats) -> Floats:
    """Return the median of the non-NaN `values` along axis 0, or NaN if there are none."""
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    low, high = (
        np.take_along_axis(ordered, np.maximum(index, 0)[None], 0)[0]
        for index in ((counts - 1) // 2, counts // 2)
    )
    return np.asarray((low + high) / 2)


class OrdinaryLevels:
    """Medians of `values`, in which special periods are NaN, over the cycles before an origin."""

    def __init__(self, values: Floats, cycle_length: int) -> None:
        self._cycle_length = cycle_length
        rows = np.arange(len(values) + cycle_length)
        lags = cycle_length * np.arange(1, CYCLE_COUNT + 1)[:, None]
        self._medians = compute_median(take_rows(values, rows - lags))

    def get_levels(self, rows: Rows, origins: Rows) -> Floats:
        """Return the level of each of `rows`, from the values before its entry in `origins`."""
        return take_rows(self._medians, origins + (rows - origins) % self._cycle_length)
