"""The selected cells of one measure, summed by group of series and assigned to periods."""

import calendar
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Mask, Rows
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.bands.sample_paths import SamplePaths
from castclaw_gui.query.partition import Partition
from castclaw_gui.query.query_plan import MAX_PERIOD_DAYS, Plan
from castclaw_gui.query.series_groups import SeriesGroups, group_series
from castclaw_gui.query.slices import time_selection
from castclaw_gui.query.sources.source import (
    Source,
    Times,
    attach_time_zone,
    get_wall_times,
    take_or_nan,
)
from castclaw_gui.system.errors import InvalidInputError


@dataclass(frozen=True, eq=False)
class Slice:
    """Cells of `source`. A period is a result row's set of cells, which may be a single step."""

    plan: Plan
    source: Source
    groups: SeriesGroups
    scope: Scope
    indices: Rows
    """The index of each cell in `source`, or -1 if it has no value there."""
    rows: Rows
    times: Times
    values: Floats
    """Groups by cells."""
    periods: Partition
    is_stepwise: bool

    @property
    def grid(self) -> Grid:
        """The grid of `rows`."""
        return self.source.dataset.grid

    @property
    def origins(self) -> Rows | None:
        """The origin of each cell's window, if the source has windows."""
        return None if self.source.origins is None else self.source.origins[self.indices]

    @cached_property
    def paths(self) -> SamplePaths | None:
        """The sample paths of the cells, or None if the source has no bands."""
        bands, band_cells = self.source.bands, self.indices - self.source.history_count
        return SamplePaths(bands, self.groups, band_cells, self.values) if bands else None

    def read_cells(self, values: Floats, is_additive: bool = True) -> Floats:
        """Return `values`, which are series by the source's cells, as groups by selected cells."""
        return self.groups.combine_series(take_or_nan(values, self.indices, 1), is_additive)

    def split_into_steps(self) -> Slice:
        """Return the same cells, each as its own period."""
        periods = Partition(np.arange(len(self.rows)), len(self.rows), 1)
        return replace(self, periods=periods, is_stepwise=True)

    def read_at(self, source: Source, rows: Rows, origins: Rows | None = None) -> Slice:
        """Return the slice of `source` whose cells are at `rows`, one for each of these cells."""
        indices = source.find_cells(rows, origins)
        times = self.times if rows is self.rows else get_wall_times(self.grid, rows)
        return replace(self, source=source, indices=indices, rows=rows, times=times).read_values()

    def read_values(self) -> Slice:
        """Return the slice with the values that `indices` select."""
        self._note_excluded_rows()
        return replace(self, values=self.read_cells(self.source.values, self.source.is_additive))

    def _note_excluded_rows(self) -> None:
        """Add a note to the plan if a selected actual is one that the task excludes as an error."""
        source, task, dataset = self.source, self.plan.state.task, self.plan.state.dataset
        if not (task and task.excluded_rows and dataset and dataset.grid == self.grid):
            return
        actual_count = (
            len(source.rows) if source.data_column == task.target else source.history_count
        )
        actual_rows = self.rows[(self.indices >= 0) & (self.indices < actual_count)]
        codes = self.groups.partition.codes
        excluded_rows = [
            row
            for rows in task.excluded_rows
            if rows.series not in range(len(codes)) or codes[rows.series] >= 0
            for row in range(rows.start, rows.stop)
        ]
        if len(matches := np.intersect1d(actual_rows, excluded_rows)):
            others = f" and {format_count(len(matches) - 1, 'more step')}" * (len(matches) > 1)
            self.plan.add_note(
                f"This includes the value of {self.grid.format_labels(matches[:1])[0]}{others},"
                " which the forecast leaves out as a data error; it can be corrected in the data."
            )

    def find_periods(self, rows: Rows, times: Times, period_times: Times) -> Rows:
        """Return the period to which other cells belong, or -1. `period_times` date them."""
        first = self.periods.first_indices
        primary_keys = _compute_keys(
            self, self.rows[first], self.times[first], self.times[first], None
        )
        keys = _compute_keys(self, rows, times, period_times, None)
        index = pd.MultiIndex.from_frame(primary_keys)
        if not index.is_unique:
            return np.full(len(rows), -1)
        return np.asarray(index.get_indexer(pd.MultiIndex.from_frame(keys)))

    def get_labels(self) -> dict[str, Any]:
        """Return the time groups, the `origin` and the `time` of each period."""
        first, per = self.periods.first_indices, self.plan.query.per
        rows, times = self.rows[first], self.times[first]
        origins = None if self.origins is None else self.origins[first]
        keys = _compute_keys(self, rows, times, times, origins) if self.plan.time_groups else {}
        labels = {name: np.asarray(keys[name]) for name in self.plan.time_groups}
        if "weekday" in labels:
            labels["weekday"] = np.array(calendar.day_name, object)[labels["weekday"]]
        if origins is not None and not (self.plan.query.metrics or self.plan.time_groups):
            labels["origin"] = self.grid.get_times(origins)
        if self.is_stepwise or per not in MAX_PERIOD_DAYS:
            return labels | {"time": self.grid.get_times(rows)}
        starts = time_selection.get_period_starts(self.plan, times)
        if per == "hour":
            return labels | {"time": self.grid.get_times(rows) - (times - starts)}
        return labels | {"time": attach_time_zone(self.grid, pd.DatetimeIndex(starts))}

    def get_completeness(self) -> Mask:
        """Return whether every selected step of a period has a value, as groups by periods."""
        is_complete = self.periods.count_values(self.values) == self.periods.sizes
        is_calendar = self.plan.query.per in MAX_PERIOD_DAYS
        if self.source.origins is not None and not is_calendar:
            return np.asarray(is_complete)
        # A scope's pattern repeats weekly, so a week's margin reveals any step without a cell.
        margin = math.ceil(7 * DAY_SECONDS / self.grid.step_seconds) + 1
        first = int(self.rows.min()) - margin * bool(is_calendar or self.scope.start)
        last = int(self.rows.max()) + margin * bool(is_calendar or self.scope.end)
        is_absent, rows = np.ones(last + 1 - first, bool), self.source.rows
        is_absent[rows[(rows >= first) & (rows <= last)] - first] = False
        absent_rows = first + np.flatnonzero(is_absent)
        indices, times = time_selection.match_cells(self.plan, self.source, self.scope, absent_rows)
        if len(indices):
            periods = self.find_periods(absent_rows[indices], times, times)
            is_complete[:, periods[periods >= 0]] = False
        if is_calendar and self.origins is not None and _has_repeats(self.rows):
            # Each window has its own rows, and is complete only if it spans the period.
            order, starts = self.periods.order, self.periods.starts
            for edge, step in ((starts, -1), (starts + self.periods.sizes - 1, 1)):
                cells = order[edge]
                neighbours = get_wall_times(self.grid, self.rows[cells] + step)
                is_complete &= time_selection.get_period_starts(
                    self.plan, neighbours
                ) != time_selection.get_period_starts(self.plan, self.times[cells])
        return np.asarray(is_complete)


def build_slice(plan: Plan, source: Source, scope: Scope) -> Slice:
    """Return the cells of `source` in `scope`, in the groups and periods of `plan`."""
    groups = group_series(source.dataset.parts, scope, plan.key_names)
    scope, indices, times = time_selection.select_cells(plan, source, scope)
    rows, steps = source.rows[indices], Partition(np.arange(len(indices)), len(indices), 1)
    cells = Slice(plan, source, groups, scope, indices, rows, times, np.empty(0), steps, True)
    return assign_periods(cells.read_values()) if plan.query.per else cells.read_values()


def assign_periods(cells: Slice) -> Slice:
    """Return `cells` with one period for each combination of time group and calendar period."""
    plan, origins = cells.plan, cells.origins
    keys = _compute_keys(cells, cells.rows, cells.times, cells.times, origins)
    is_pooled = plan.query.metrics or plan.time_groups
    # Overlapping windows stay apart, so that no step is counted twice.
    if origins is not None and not is_pooled and (plan.splits_windows or _has_repeats(cells.rows)):
        keys.insert(0, "origin", origins)
    codes = np.zeros(len(keys), np.int64)
    for _, column in keys.items():
        column_codes, values = _encode_in_order(column.to_numpy())
        codes = (
            _encode_in_order(codes * len(values) + column_codes)[0] if codes.any() else column_codes
        )
    return replace(cells, periods=Partition(codes, int(codes.max()) + 1, 1), is_stepwise=False)


def _encode_in_order(values: Rows) -> tuple[Rows, Rows]:
    """Return the index of each of `values` among the distinct ones, and those ascending."""
    steps = np.diff(values, prepend=values[0])
    if (steps < 0).any():
        codes, distinct = pd.factorize(values, sort=True)
        return codes, distinct
    return np.cumsum(steps > 0), np.append(values[0], values[steps > 0])


def _has_repeats(rows: Rows) -> bool:
    return not pd.Index(rows).is_unique


def _compute_keys(
    cells: Slice, rows: Rows, times: Times, period_times: Times, origins: Rows | None
) -> pd.DataFrame:
    """Return the integers that are equal for the cells of one period."""
    plan, keys = cells.plan, {}
    for name in plan.time_groups:
        if name == "hour":
            keys[name] = times.view(np.int64) // 3600 % 24
        elif name == "weekday":
            keys[name] = (times.view(np.int64) // DAY_SECONDS + 3) % 7
        elif origins is not None:
            keys[name] = rows - origins + 1
        elif cells.source.origins is not None:
            keys[name] = np.zeros(len(rows), np.int64)
        elif cells.source.version:
            keys[name] = rows - cells.source.rows[cells.source.history_count] + 1
        else:
            raise InvalidInputError(
                f"Only a forecast has lead times; {cells.source.label} has none."
            )
    if plan.query.per == "hour":
        # The hour that a clock change repeats is two periods.
        starts = rows * cells.grid.step - times.view(np.int64) % 3600
    elif plan.query.per in MAX_PERIOD_DAYS:
        starts = time_selection.get_period_starts(plan, period_times).view(np.int64)
    else:
        starts = np.zeros(len(rows), np.int64)
    return pd.DataFrame(keys | {"period": starts}, copy=False)
