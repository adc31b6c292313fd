"""Selects the rows that are excluded as data errors at an origin, from the rows before it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Mask, Rows
from castclaw_gui.domain.task import Task
from castclaw_gui.domain.value_edit import ExcludedRows
from castclaw_gui.forecasting import suspect_values

MAX_EVENT_FRACTION = 0.25
"""A covariate marks events if it leaves its median on at most this fraction of the rows."""


def list_series_rows(ranges: Iterable[ExcludedRows], series: int | None) -> Rows:
    """Return the rows of those `ranges` that belong to `series`."""
    rows = [row for r in ranges if r.series == series for row in range(r.start, r.stop)]
    return np.array(rows, np.int64)


@dataclass(frozen=True, eq=False)
class SeriesScreener:
    """Screens one series at any origin. Origins from `anchor` use the task's `excluded_rows`."""

    task: Task
    dataset: Dataset
    """The series' own columns, with no row masked."""
    holidays: Mask | None
    anchor: int
    series: int | None = None
    """In a panel, the index of the series."""
    _rows_by_origin: dict[int, Rows] = field(default_factory=dict, init=False)

    def list_confirmed_rows(self, origin: int) -> Rows:
        """Return the rows before `origin` that the analyst has confirmed as real."""
        screening = self.task.screening
        rows = list_series_rows(screening.confirmed if screening else (), self.series)
        return rows[rows < origin]

    def list_excluded_rows(self, origin: int) -> Rows:
        """Return the ascending rows before `origin` that its forecast must not read."""
        if origin not in self._rows_by_origin:
            if origin >= self.anchor:
                rows = list_series_rows(self.task.excluded_rows, self.series)
            else:
                rows = self.detect_excluded_rows(origin)
            self._rows_by_origin[origin] = rows[rows < origin]
        return self._rows_by_origin[origin]

    def detect_excluded_rows(self, origin: int) -> Rows:
        """Return the analyst's excluded rows, and the unconfirmed suspect ones at `origin`."""
        screening, confirmed = self.task.screening, self.list_confirmed_rows(origin)
        groups = [list_series_rows(screening.excluded if screening else (), self.series)]
        groups += [r for r in self._detect_suspect_rows(origin) if not np.isin(r, confirmed).any()]
        return np.unique(np.concatenate(groups))

    def _detect_suspect_rows(self, origin: int) -> Iterator[Rows]:
        """Yield the trailing zeros as one group, and each outlier as its own."""
        task, grid = self.task, self.dataset.grid
        values = self.dataset.columns[task.target][:origin]
        get_special_mask = cache(lambda: self._mark_special_rows(values))
        # In a panel, trailing zeros are a stock-out or the end of a product.
        zero_run_start = (
            suspect_values.detect_trailing_zeros(values, grid, get_special_mask)
            if self.series is None
            else None
        )
        if zero_run_start:
            yield np.arange(zero_run_start, origin)
        yield from suspect_values.detect_gross_outliers(
            values[:zero_run_start], grid, get_special_mask, "price" in task.target.lower()
        )[:, None]

    def _mark_special_rows(self, values: Floats) -> Mask:
        """Return the rows of `values` on which the calendar or a column explains an extreme."""
        task, dataset, origin = self.task, self.dataset, len(values)
        rows, is_special = np.arange(origin), np.zeros(origin, bool)
        if self.holidays is not None:
            day = get_day_step_count(dataset)
            flags = np.pad(self.holidays[: origin + day], (day, origin + day))
            is_special |= flags[rows] | flags[rows + day] | flags[rows + 2 * day]
        if task.closed:
            is_special |= task.closed.get_mask(dataset.grid, rows)
        for name in (*task.known, *task.past, *task.calendar_columns):
            is_special |= _mark_events(dataset.get_published_values(name, rows, origin), values)
        for name in task.supplied_columns:
            supplied = dataset.get_published_values(name, rows, origin)
            is_special |= np.abs(supplied - values) <= np.abs(values) / 2
        return is_special


def get_day_step_count(dataset: Dataset) -> int:
    """Return the number of steps in a day, and at least 1."""
    return max(1, round(DAY_SECONDS / dataset.grid.step_seconds))


def _mark_events(covariate: Floats, target: Floats) -> Mask:
    """Return the rows on which `covariate` marks an event, such as a promotion or a closure."""
    observed = covariate[~np.isnan(covariate)]
    usual = np.median(observed) if len(observed) else np.nan
    is_event = np.abs(covariate - usual) > 0
    # An unfilled row has zeros in every column, so only a 0/1 flag explains a zero by a zero.
    if usual != 1:
        is_event &= (covariate != 0) | (target != 0)
    return np.asarray(is_event & (is_event.sum() <= MAX_EVENT_FRACTION * len(observed)))
