"""The phrases for times, selections and quantities that answers share."""

import math
import re

import pandas as pd

from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.grid import DAY_SECONDS, Grid
from castclaw_gui.domain.operations import describe_block
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.figures import Figures
from castclaw_gui.query.query_plan import MAX_PERIOD_DAYS, Plan
from castclaw_gui.query.slices.slice import Slice
from castclaw_gui.query.units import is_energy_unit, split_unit

AGGREGATE_NAMES = {
    "sum": "total",
    "mean": "average",
    "min": "minimum",
    "max": "maximum",
    "range": "range",
    "energy": "energy",
}
METRIC_NAMES = {"bias": "bias", "coverage": "share inside the 80% band", "smape": "sMAPE"}
BASELINE_NAMES = {
    "last_year": "a year earlier",
    "previous_period": "the period before",
    "usual": "usual",
}


def format_step(grid: Grid, time: pd.Timestamp) -> str:
    """Return the step at `time` as precisely as `grid` needs, such as "Mar 2018"."""
    if grid.unit == "month":
        is_year = grid.step == 12 and time.month == (12 if grid.month_end else 1)
        return f"{time.year}" if is_year else f"{time:%b %Y}"
    return _format_day(time) + f" {time:%H:%M}" * (grid.unit == "second")


def _format_day(time: pd.Timestamp) -> str:
    return f"{time:%a} {time.day} {time:%b %Y}"


def format_period(plan: Plan, grid: Grid, time: pd.Timestamp) -> str:
    """Return the period of the query that starts at `time`, such as "Q2 2018" or "FY2018"."""
    per, end_month = plan.query.per, plan.query.fiscal_year_end or 12
    fiscal_year = f"FY{time.year + (time.month > end_month)}"
    names = {
        "day": _format_day(time),
        "week": f"Week of {time.day} {time:%b %Y}",
        "month": f"{time:%b %Y}",
        "quarter": f"Q{time.quarter} {time.year}",
        "year": f"{time.year}",
        "fiscal_quarter": f"Q{(time.month - end_month - 1) % 12 // 3 + 1} {fiscal_year}",
        "fiscal_year": fiscal_year,
    }
    return names.get(per or "", format_step(grid, time))


def format_span(cells: Slice) -> str:
    """Return the first to the last step of `cells`, as days if these are whole."""
    first, last, after = cells.grid.get_wall_times(
        [cells.rows.min(), cells.rows.max(), cells.rows.max() + 1]
    )
    start, end = format_step(cells.grid, first), format_step(cells.grid, last)
    if cells.grid.step_seconds < DAY_SECONDS and len(cells.rows) > 1:
        has_hours = cells.scope.hours or cells.scope.block
        if has_hours or (first == first.normalize() and after == after.normalize()):
            start, end = _format_day(first), _format_day(last)
        elif first.date() == last.date():
            end = f"{last:%H:%M}"
    return start if start == end else f"{start} to {end}"


def describe_selection(scope: Scope) -> str:
    """Return the series and the recurring pattern of `scope`, without its time range."""
    pattern = scope.model_copy(update={"start": None, "end": None, "block": None}).describe()
    block = f"in {describe_block(scope.block)}" if scope.block else ""
    return " ".join(filter(None, (pattern, block)))


def format_selection_name(scope: Scope) -> str:
    """Return the description of `scope` without its leading preposition."""
    return re.sub("^(for|in|on|at) ", "", describe_selection(scope))


def describe_other(figures: Figures) -> str:
    """Return a noun phrase for what `figures` are compared with."""
    primary, other, query = figures.cells, figures.other, figures.cells.plan.query
    assert other
    parts = [other.source.label] if other.source.label != primary.source.label else []
    if name := primary.plan.other_name:
        return f"{name}, for {format_span(other)}" if query.compare_scope else name
    if scope := query.compare_scope:
        if scope.start or scope.end or scope.days or scope.months:
            parts.append(format_span(other))
        selection = scope.model_copy(update={"days": (), "months": ()})
        parts.append(format_selection_name(selection))
    if query.compare_to in BASELINE_NAMES and query.compare_to not in primary.plan.state.columns:
        is_dated = query.compare_to != "usual" and query.per not in MAX_PERIOD_DAYS
        parts.append(format_span(other) if is_dated else BASELINE_NAMES[query.compare_to or ""])
    return " ".join(filter(None, parts)) or other.source.label


def get_unit(cells: Slice, aggregate: str = "") -> str:
    """Return the unit of the values of `cells` after `aggregate`, or "" if it is unknown."""
    unit = split_unit(cells.source.column)[1]
    if aggregate == "energy" and unit and not is_energy_unit(unit):
        return unit + ("h" if unit.endswith("W") else " h")
    return unit


def format_quantity(value: float, unit: str = "", *, is_signed: bool = False) -> str:
    """Return `value` with its `unit`."""
    if not math.isfinite(value):
        return "no value"
    number = "+" * (is_signed and value > 0) + format_number(value + 0.0)
    return number + ("%" if unit == "%" else f" {unit}" * bool(unit))
