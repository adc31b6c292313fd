"""Resamples a dataset to longer periods, such as daily totals of hourly values."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import batched
from typing import Literal

import numpy as np
import pandas as pd

from castclaw_gui.domain.calendars.closed_periods import ClosedPeriods
from castclaw_gui.domain.calendars.unequal_periods import FiscalPeriods
from castclaw_gui.domain.dataset import Dataset, Floats, Vintages
from castclaw_gui.domain.grid import Grid, Rows
from castclaw_gui.system.errors import InvalidInputError

PERIODS: dict[str, tuple[str, Literal["second", "day", "month"], int]] = {
    "hour": ("h", "second", 3600),
    "day": ("D", "day", 1),
    "week": ("W", "day", 7),
    "month": ("M", "month", 1),
    "quarter": ("Q", "month", 3),
    "year": ("Y", "month", 12),
}
MAX_BATCH_CELL_COUNT = 2_000_000
"""Limits the memory for the published states of a column that are resampled together."""


def resample_dataset(
    dataset: Dataset,
    period: str,
    target: str,
    aggregation: Literal["sum", "mean"],
    closed: ClosedPeriods | None = None,
    *like_target: str | None,
) -> Dataset:
    """Aggregate `target` and `like_target` to each `period` by `aggregation`; average the rest.

    A column with issue times keeps, for each origin, the aggregates of what had been published.
    A period that lacks a value of the target outside `closed` is NaN, as its total would be too
    low. Weeks start on Monday.
    """
    alias, unit, step = PERIODS[period]
    source_grid = dataset.grid
    first = source_grid.get_wall_times([0])[0]
    start = first.to_period(alias).start_time
    if unit == "second":
        grid = source_grid.model_copy(
            update={"start": source_grid.start - (first - start), "step": step}
        )
    else:
        grid = _merge_fiscal_periods(source_grid, unit, step) or Grid(
            start=start.to_pydatetime(), unit=unit, step=step
        )
    if source_grid.frequency == grid.frequency:
        return dataset
    if source_grid.step_seconds > grid.step_seconds:
        raise InvalidInputError(
            f"The data has one value every {source_grid.format_duration(1)}, so none for each"
            f" {period}."
        )
    margin = int(2 * grid.step_seconds / source_grid.step_seconds) + 1
    rows = np.arange(-margin, len(dataset) + margin)
    edges = np.arange(int(rows[-1] * source_grid.step_seconds / grid.step_seconds) + 3)
    times = source_grid.get_times(rows) if unit == "second" else source_grid.get_wall_times(rows)
    starts = grid.get_times(edges) if unit == "second" else pd.Index(grid.get_period_starts(edges))
    periods = starts.searchsorted(times, side="right") - 1
    length = periods[margin + len(dataset) - 1] + 1

    is_closed = (closed or ClosedPeriods()).get_mask(source_grid, rows)

    def resample_values(name: str, values: Floats) -> Floats:
        """Resample `values`, which has one row for each series."""
        padded = np.pad(values.T, ((margin, margin), (0, 0)), constant_values=np.nan)
        groups = pd.DataFrame(padded).groupby(periods)
        table = groups.agg(aggregation if name in (target, *like_target) else "mean")
        if name in (target, *like_target):
            is_missing = pd.DataFrame(np.isnan(padded) & ~is_closed[:, None])
            table = table.mask(is_missing.groupby(periods).any())
            # Closed periods after the last value, as in a file of future covariates, are not data.
            table = table.where(groups.count()[::-1].cummax() > 0)
        return np.asarray(table.reindex(range(length)).to_numpy(float).T)

    columns = {
        name: resample_values(name, values[None])[0] for name, values in dataset.columns.items()
    }
    first_rows = rows[np.searchsorted(periods, np.arange(length))]
    vintages = {
        name: _resample_vintages(dataset, name, first_rows, partial(resample_values, name))
        for name in dataset.vintages
    }
    if dataset.parts is None:
        return Dataset(grid, columns, vintages)
    tables = {
        name: resample_values(name, dataset.get_series_values(name))
        for name in dataset.parts.columns
    }
    return Dataset(grid, columns, vintages, replace(dataset.parts, columns=tables))


def _resample_vintages(
    dataset: Dataset, name: str, first_rows: Rows, resample: Callable[[Floats], Floats]
) -> Vintages:
    """Return the vintages of column `name` for the periods that start at `first_rows`."""
    source, values = dataset.vintages[name], np.full(len(dataset), np.nan)
    known_from = np.searchsorted(first_rows, source.known_from)
    origins, starts = np.unique(known_from, return_index=True)
    ends, previous = np.append(starts[1:], len(known_from)), np.full(len(first_rows), np.nan)
    parts = [(origins[:0], origins[:0], previous[:0])]
    batch_size = max(1, MAX_BATCH_CELL_COUNT // len(dataset))
    for batch in batched(zip(origins, starts, ends, strict=True), batch_size, strict=False):
        snapshots = np.empty((len(batch), len(dataset)))
        for index, (_, start, end) in enumerate(batch):
            values[source.rows[start:end]] = source.values[start:end]
            snapshots[index] = values
        for (origin, _, _), current in zip(batch, resample(snapshots), strict=True):
            changed = np.flatnonzero((current != previous) & ~np.isnan(current))
            parts.append((changed, np.full(len(changed), origin), current[changed]))
            previous = current
    return Vintages(*map(np.concatenate, zip(*parts, strict=True)))


def _merge_fiscal_periods(grid: Grid, unit: str, step: int) -> Grid | None:
    """Return the grid of fiscal quarters or years, if `step` months are whole periods of `grid`."""
    if not (unit == "month" and isinstance(grid.periods, FiscalPeriods)):
        return None
    count, remainder = divmod(step * grid.periods.periods_per_year, 12)
    if remainder:
        return None
    return Grid.from_periods(grid.periods.merge_periods(count), grid.first_period_index // count)


def get_period_seconds(period: str) -> float:
    """Return the mean length of `period` in seconds."""
    _, unit, step = PERIODS[period]
    return Grid(start=datetime.min, unit=unit, step=step).step_seconds
