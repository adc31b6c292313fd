"""Keeps what is known of a period that has begun, where data is resampled to longer periods.

If the data ends four months into a year, two columns give, for every year, its first four months
and an estimate of the other eight that reads nothing later. So validation windows get the same
knowledge as the forecast.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from castclaw_gui.domain.calendars.closed_periods import ClosedPeriods
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Grid, Rows

RECENT_CYCLE_COUNT = 4
MIN_GROWTH_DAY_COUNT = 28
"""Growth on last year is measured on the period so far, but on at least so many days."""
MAX_GROWTH = 3
GROWTH_SMOOTHING = 0.05
"""This fraction of last year's mean is added to both terms of the growth ratio."""


def get_column_names(target: str) -> tuple[str, str]:
    """Return the names of the columns with each period's observed part and estimated rest."""
    return f"{target} (so far)", f"{target} (estimated rest)"


def add_period_columns(
    source: Dataset,
    resampled: Dataset,
    target: str,
    aggregation: Literal["sum", "mean"],
    closed: ClosedPeriods | None = None,
) -> Dataset:
    """Return `resampled` with the two columns, if `source` ends inside one of its periods.

    In a sum, a `closed` row without a value counts as zero.
    """
    end_row = source.get_end_row(target)
    if source.grid == resampled.grid or not end_row:
        return resampled
    edges = find_period_edges(source.grid, resampled.grid, len(resampled))
    period_count = int(np.searchsorted(edges, end_row))
    if period_count == len(edges) or resampled.get_end_row(target) >= period_count:
        return resampled
    if edges[period_count] == end_row:
        return resampled
    starts, ends = edges[:period_count], edges[1 : period_count + 1]
    cuts = np.minimum(starts + end_row - starts[-1], ends)
    values = source.get_series_values(target) if source.parts else source.columns[target][None]
    values = values[:, :end_row]
    if closed and aggregation == "sum":
        is_closed = closed.get_mask(source.grid, np.arange(end_row))
        values = np.where(np.isnan(values) & is_closed, 0, values)
    means = _RangeMeans(values)
    observed = means.get(starts, cuts) * (cuts - starts)
    rest = _estimate_rest(means, source.grid, cuts, ends, int(end_row - starts[-1]))
    padding = (0, 0), (0, len(resampled) - period_count)
    tables = {
        name: np.pad(
            np.where(np.isnan(observed + rest), np.nan, table)
            / (ends - starts if aggregation == "mean" else 1),
            padding,
            constant_values=np.nan,
        )
        for name, table in zip(get_column_names(target), (observed, rest), strict=True)
    }
    totals = {
        name: np.where(np.isnan(table).all(axis=0), np.nan, np.nansum(table, axis=0))
        for name, table in tables.items()
    }
    parts = resampled.parts and replace(
        resampled.parts,
        columns={**resampled.parts.columns, **tables},
        summed=(*resampled.parts.summed, *tables),
    )
    return replace(resampled, columns={**resampled.columns, **totals}, parts=parts)


def find_period_edges(source: Grid, grid: Grid, period_count: int) -> Rows:
    """Return the first row of `source` in each period of `grid`, and in the one after the last."""
    periods = np.arange(period_count + 1)
    if grid.unit == "second":
        return source.find_rows(
            np.datetime64(grid.start, "s") + (periods * grid.step).astype("m8[s]")
        )
    margin = int(2 * grid.step_seconds / source.step_seconds) + 1
    rows = np.arange(-margin, int(period_count * grid.step_seconds / source.step_seconds) + margin)
    times = np.maximum.accumulate(source.get_wall_times(rows).to_numpy("M8[s]"))
    return np.searchsorted(times, grid.get_period_starts(periods)) - margin


class _RangeMeans:
    """Gives the mean of each series over ranges of rows, from cumulative sums."""

    def __init__(self, values: Floats) -> None:
        self._sums = np.pad(np.nancumsum(values, axis=1), ((0, 0), (1, 0)))
        self._counts = np.pad(np.cumsum(~np.isnan(values), axis=1), ((0, 0), (1, 0)))

    def get(self, starts: Rows, ends: Rows) -> Floats:
        """Return series by ranges; NaN for a range that has no value, or is mostly outside."""
        first, last = (np.clip(rows, 0, self._sums.shape[1] - 1) for rows in (starts, ends))
        counts = self._counts[:, last] - self._counts[:, first]
        is_known = (counts > 0) & (2 * (last - first) >= ends - starts)
        sums = self._sums[:, last] - self._sums[:, first]
        return np.where(is_known, sums / np.maximum(counts, 1), np.nan)


def _estimate_rest(
    means: _RangeMeans, grid: Grid, cuts: Rows, ends: Rows, elapsed_count: int
) -> Floats:
    """Return the sum from `cuts` to `ends`: from recent weeks, and from last year with growth."""
    day_rows, lengths = DAY_SECONDS / grid.step_seconds, ends - cuts
    cycle = max(1, round(7 * day_rows))
    cycle_count, remainders = np.divmod(lengths, cycle)
    cycle_starts = cuts - cycle * np.arange(1, RECENT_CYCLE_COUNT + 1)[:, None]
    by_cycle = np.stack(
        [
            means.get(start, start + cycle) * cycle * cycle_count
            + np.where(remainders, means.get(start, start + remainders) * remainders, 0)
            for start in cycle_starts
        ]
    )
    known_counts = np.count_nonzero(~np.isnan(by_cycle), axis=0)
    recent = np.where(
        known_counts, np.nansum(by_cycle, axis=0) / np.maximum(known_counts, 1), np.nan
    )

    lag = round((364 * DAY_SECONDS if cycle > 1 else YEAR_SECONDS) / grid.step_seconds)
    span = max(elapsed_count, round(MIN_GROWTH_DAY_COUNT * day_rows), 3)
    smoothing = GROWTH_SMOOTHING * np.abs(means.get(cuts - lag, cuts))
    now, before = (means.get(end - span, end) + smoothing for end in (cuts, cuts - lag))
    is_positive = (now > 0) & (before > 0)
    growth = np.clip(now / np.where(is_positive, before, np.nan), 1 / MAX_GROWTH, MAX_GROWTH)
    last_year = means.get(cuts - lag, ends - lag)
    yearly = lengths * np.where(is_positive, last_year * growth, last_year + now - before)

    # The season matters more, and the latest weeks less, the longer the rest is.
    weight = 1 if cycle == 1 and day_rows < 0.1 else np.minimum(lengths / day_rows / 90, 1) ** 0.5
    estimate = np.where(np.isnan(yearly), recent, recent + weight * (yearly - recent))
    return np.where(lengths, estimate, 0)
