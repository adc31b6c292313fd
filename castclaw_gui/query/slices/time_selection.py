"""Selects the cells of a measure that lie in a scope."""

from datetime import datetime

import numpy as np
import pandas as pd

from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.domain.column_names import require_column
from castclaw_gui.domain.grid import Grid, Mask, Rows
from castclaw_gui.domain.scope import Condition, Scope
from castclaw_gui.query.query_plan import MAX_PERIOD_DAYS, Plan
from castclaw_gui.query.sources.source import (
    Source,
    Times,
    find_rows_from,
    get_wall_times,
    has_fiscal_steps,
)
from castclaw_gui.system.errors import InvalidInputError

MONTHS_PER_PERIOD = {"month": 1, "quarter": 3, "fiscal_quarter": 3, "year": 12, "fiscal_year": 12}


def get_period_starts(plan: Plan, times: Times) -> Times:
    """Return the local start of the calendar period of the query that holds each of `times`."""
    per = plan.query.per or ""
    if per in ("hour", "day"):
        return times.astype("M8[h]" if per == "hour" else "M8[D]").astype("M8[s]")
    # Calendar arithmetic is slow, so it is done once for each day.
    codes, days = pd.factorize(times.astype("M8[D]").view(np.int64))
    if per == "week":
        return np.asarray((days - (days + 3) % 7).view("M8[D]").astype("M8[s]")[codes])
    months = days.view("M8[D]").astype("M8[M]").view(np.int64)
    offset = (plan.query.fiscal_year_end or 0) * per.startswith("fiscal")
    starts = months - (months - offset) % MONTHS_PER_PERIOD[per]
    return np.asarray(starts.view("M8[M]").astype("M8[s]")[codes])


def find_row_bound(grid: Grid, bound: datetime) -> int:
    """Return the first row at or after `bound`. Its `fold` picks between two equal wall times."""
    times = pd.DatetimeIndex(np.array([bound.replace(tzinfo=None)], "M8[s]"))
    row = int(find_rows_from(grid, times, not bound.fold)[0])
    if has_fiscal_steps(grid) and bound == datetime(bound.year, bound.month, 1):
        return row - 1 + int((get_wall_times(grid, np.array([row - 1, row])) < times[0]).sum())
    return row


def match_range(grid: Grid, scope: Scope, rows: Rows) -> Mask:
    """Return whether each of `rows` is from the start of `scope` and before its end."""
    mask = np.ones(len(rows), bool)
    if scope.start:
        mask &= rows >= find_row_bound(grid, scope.start)
    if scope.end:
        mask &= rows < find_row_bound(grid, scope.end)
    return mask


def match_dates(scope: Scope, times: Times) -> Mask:
    """Return whether each of `times` is in the months and on the days that `scope` lists."""
    mask = Block(name="", months=scope.months).get_mask(times)
    if scope.days:
        mask &= np.isin(times.astype("M8[D]"), np.array(scope.days, "M8[D]"))
    return mask


def match_pattern(plan: Plan, source: Source, scope: Scope, rows: Rows, times: Times) -> Mask:
    """Return whether each of `rows` has the hours, weekdays, holidays and condition of `scope`."""
    mask = Block(name="", hours=scope.hours, weekdays=scope.weekdays).get_mask(times)
    if scope.block:
        mask &= scope.block.get_mask(times)
    if scope.holidays and len(rows):
        if not (country := plan.state.task and plan.state.task.country):
            raise InvalidInputError("No holidays are in use; name the country first.")
        calendars, grid = load_calendars(plan.state), source.dataset.grid
        holidays = calendars.get_holidays(country, grid, int(rows.max()) + 1)
        mask &= np.isin(times.astype("M8[D]"), np.array(list(holidays), "M8[D]"))
    if scope.condition:
        mask &= _match_condition(source, scope.condition, rows)
    return mask


def _match_condition(source: Source, condition: Condition, rows: Rows) -> Mask:
    dataset, threshold, is_high = source.dataset, condition.threshold, condition.side == "high"
    column = require_column(condition.column, dataset.columns)
    if threshold is None:
        threshold = pd.Series(dataset.columns[column]).quantile(2 / 3 if is_high else 1 / 3)
    values = dataset.get_values(column, rows)
    return values > threshold if is_high else values < threshold


def match_cells(plan: Plan, source: Source, scope: Scope, rows: Rows) -> tuple[Rows, Times]:
    """Return the indices of the `rows` that are in `scope`, and their local times."""
    indices = np.flatnonzero(match_range(source.dataset.grid, scope, rows))
    times = get_wall_times(source.dataset.grid, rows[indices])
    mask = match_dates(scope, times) & match_pattern(plan, source, scope, rows[indices], times)
    return indices[mask], times[mask]


def select_cells(plan: Plan, source: Source, scope: Scope) -> tuple[Scope, Rows, Times]:
    """Return `scope` with the start that applies, and the indices and times of its cells.

    A forecast starts at its first step. It goes back into the actuals for a period that has
    begun, and for a scope that lies wholly before it.
    """
    count = source.history_count
    indices, times = match_cells(plan, source, scope, source.rows[count:])
    if count and len(indices) and plan.query.per and not (scope.start or scope.days):
        if plan.query.per in MAX_PERIOD_DAYS:
            scope = _set_start(scope, get_period_starts(plan, times[:1])[0])
        elif scope.months:
            scope = _set_start(scope, _find_first_month(times[0], scope.months))
    has_history = plan.query.per and (scope.start or scope.days)
    if count and (has_history if len(indices) else scope.end or scope.days):
        indices, times = match_cells(plan, source, scope, source.rows)
        count = 0
    if len(indices):
        return scope, indices + count, times
    rows = source.rows[source.history_count :]
    if not len(rows):
        raise InvalidInputError(f"There are no values of {source.label}.")
    first, last = source.dataset.grid.format_labels([rows.min(), rows.max()])
    raise InvalidInputError(f"No step is selected; {source.label} runs from {first} to {last}.")


def _set_start(scope: Scope, start: np.datetime64) -> Scope:
    return scope.model_copy(update={"start": start.astype("M8[s]").item()})


def _find_first_month(time: np.datetime64, months: tuple[int, ...]) -> np.datetime64:
    """Return the first month of the unbroken run of `months` that holds `time`."""
    month = time.astype("M8[M]")
    earlier = (month.astype(np.int64) - np.arange(1, 12)) % 12 + 1
    return np.datetime64(
        month - np.timedelta64(int(np.cumprod(np.isin(earlier, months)).sum()), "M")
    )
