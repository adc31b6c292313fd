"""Reads the same selection at an earlier time: last year, the period before, or usual periods."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from castclaw_gui.domain.grid import DAY_SECONDS, FULL_WEEKMASK, ONE_DAY, YEAR_SECONDS
from castclaw_gui.query.partition import Partition
from castclaw_gui.query.query_plan import MAX_PERIOD_DAYS
from castclaw_gui.query.slices import time_selection
from castclaw_gui.query.slices.slice import Slice
from castclaw_gui.query.sources.source import (
    NO_ROW,
    Times,
    find_exact_rows,
    find_rows_from,
    get_wall_times,
)

USUAL_WEEK_COUNT, USUAL_YEAR_COUNT = 4, 3
ONE_WEEK = 7 * ONE_DAY
type Shift = int | np.timedelta64 | pd.DateOffset
"""A number of rows, or a duration on the wall clock."""


def list_shifted_slices(cells: Slice, baseline: str) -> list[Slice]:
    """Return the earlier selections whose mean is `baseline`, in the periods of `cells`."""
    if baseline == "last_year":
        shifts = [_get_year_shift(cells)]
    elif baseline == "previous_period":
        shifts = [_get_period_shift(cells)]
    else:
        shifts = _list_usual_shifts(cells)
    return [_shift_slice(cells, shift) for shift in shifts]


def is_coarse(cells: Slice) -> bool:
    """Return whether a step is a week or longer, so that calendar dates do not recur."""
    return cells.grid.step_seconds >= 7 * DAY_SECONDS


def _get_year_shift(cells: Slice) -> Shift:
    grid = cells.grid
    if is_coarse(cells):
        return max(1, round(YEAR_SECONDS / grid.step_seconds))
    if grid.weekmask != FULL_WEEKMASK and cells.periods.sizes.max() <= 7:
        return 52 * ONE_WEEK
    return pd.DateOffset(years=1)


def _get_period_shift(cells: Slice) -> Shift:
    per, grid = cells.plan.query.per or "", cells.grid
    if is_coarse(cells):
        if per in MAX_PERIOD_DAYS:
            days = 30.44 * time_selection.MONTHS_PER_PERIOD.get(per, 7 / 30.44)
            return max(1, round(days * DAY_SECONDS / grid.step_seconds))
        return int(np.ptp(cells.rows)) + 1
    if per in time_selection.MONTHS_PER_PERIOD:
        return pd.DateOffset(months=time_selection.MONTHS_PER_PERIOD[per])
    if per == "hour":
        return np.timedelta64(1, "h")
    first_day, last_day = (time.astype("M8[D]") for time in (cells.times.min(), cells.times.max()))
    day_count = int(MAX_PERIOD_DAYS.get(per, (last_day - first_day).astype(int) + 1))
    start, end = cells.scope.start, cells.scope.end
    if per not in MAX_PERIOD_DAYS and start and end and start.day == end.day == 1 < day_count:
        return pd.DateOffset(months=12 * (end.year - start.year) + end.month - start.month)
    if grid.unit == "day" and day_count < 7:
        return 1 if per == "day" else int(np.ptp(cells.rows)) + 1
    return day_count * ONE_DAY


def _list_usual_shifts(cells: Slice) -> list[Shift]:
    """Return whole weeks or years that move every cell back among the actuals."""
    grid, source = cells.grid, cells.source
    season = (YEAR_SECONDS if is_coarse(cells) else 7 * DAY_SECONDS) / grid.step_seconds
    season = max(1, round(season)) if is_coarse(cells) else season
    end_row = min(source.dataset.get_end_row(source.column), int(cells.rows.min()))
    first = max(1, math.ceil((int(cells.rows.max()) + 1 - end_row) / season))
    if isinstance(season, int):
        return [season * (first + index) for index in range(USUAL_YEAR_COUNT)]
    return [(first + index) * ONE_WEEK for index in range(USUAL_WEEK_COUNT)]


def _move_times(times: Times, offset: np.timedelta64 | pd.DateOffset) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times) + offset


def _shift_slice(cells: Slice, shift: Shift) -> Slice:
    plan, source, grid = cells.plan, cells.source, cells.grid
    if isinstance(shift, int):
        return cells.read_at(source, cells.rows - shift)
    if cells.is_stepwise or plan.query.per == "hour":
        rows = find_exact_rows(grid, _move_times(cells.times, -shift))
        return cells.read_at(source, np.where(rows == NO_ROW, -1, rows))
    # Periods differ in length, so the earlier range is read whole and then assigned to them.
    bounds = get_wall_times(grid, np.array([cells.rows.min(), cells.rows.max() + 1]))
    scope = cells.scope
    if cells.get_completeness().all() and scope.start and scope.end:
        bounds = np.array([scope.start, scope.end], "M8[s]")
    rows = np.arange(*find_rows_from(grid, _move_times(bounds, -shift)))
    times = get_wall_times(grid, rows)
    moved = _move_times(times, shift).to_numpy("M8[s]")
    mask = time_selection.match_pattern(plan, source, scope, rows, times)
    mask &= time_selection.match_dates(scope, moved)
    if plan.query.per == "day":
        # 29 February has no day a year later.
        mask &= _move_times(moved, -shift) == times
    codes = cells.find_periods(rows[mask], times[mask], moved[mask])
    rows, times = rows[mask][codes >= 0], times[mask][codes >= 0]
    periods = Partition(codes[codes >= 0], cells.periods.count, 1)
    indices = source.find_cells(rows)
    return replace(cells, indices=indices, rows=rows, times=times, periods=periods).read_values()
