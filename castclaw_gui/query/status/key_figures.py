"""The key figures of the active forecast, each the answer to a query."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from castclaw_gui.domain.column_names import COLUMN_PREFIX, qualify_column
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Rows
from castclaw_gui.domain.query import Aggregate, Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.query.figures import Figures
from castclaw_gui.query.query_evaluator import evaluate_query
from castclaw_gui.query.slices.aggregates import Aggregator
from castclaw_gui.query.sources.measures import read_measure
from castclaw_gui.query.sources.source import take_or_nan
from castclaw_gui.query.units import is_amount
from castclaw_gui.query.wording.phrases import format_quantity, format_span, format_step, get_unit
from castclaw_gui.system.errors import InvalidInputError

AGGREGATE_FUNCTIONS: dict[Aggregate, Callable[[Floats], float]] = {
    "sum": np.sum,
    "mean": np.mean,
    "max": np.max,
}
MIN_LAST_YEAR_HORIZON_SECONDS = 7 * DAY_SECONDS
"""Beside a supplied forecast, a shorter horizon is not compared with last year."""
MAX_LAST_YEAR_HORIZON_SECONDS = 367 * DAY_SECONDS
"""A longer horizon would be compared with a part of itself."""


@dataclass(frozen=True)
class Comparison:
    """The forecast's total or mean against that of a column, or of last year."""

    name: str
    """The column's name, or "last year"."""
    other: float
    difference: float
    """The forecast minus `other`."""
    percent: float
    """NaN where `other` is zero."""


@dataclass(frozen=True)
class KeyFigures:
    """The forecast over its horizon. With many series, it is that of their total."""

    period: str
    """Such as "Jan 2017 to Dec 2017"."""
    unit: str
    aggregate: Aggregate
    """ "sum" for an amount, "mean" for a level such as a price, and "max" for a running total."""
    step_count: int
    value: float
    band: tuple[float, float] | None
    """The 80% band of `value`."""
    peak: float
    peak_time: str
    comparisons: tuple[Comparison, ...]
    """The budget, each supplied forecast, then last year: those that cover the whole horizon."""

    def format_difference(self, comparison: Comparison) -> str:
        """Return the signed difference: a percentage of an amount, or in a level's unit."""
        if self.aggregate != "mean" and comparison.other > 0:
            return f"{round(comparison.percent, 1) + 0.0:+.1f}%"
        return format_quantity(round_like(comparison.difference, self.value), is_signed=True)


def round_like(value: float, reference: float) -> float:
    """Return `value` with no more decimals than `format_number` gives `reference`."""
    magnitude = max(abs(reference), abs(value))
    if not 0 < magnitude < math.inf:
        return value
    return round(value, max(3 - math.floor(math.log10(magnitude)), 0)) + 0.0


def choose_aggregate(state: State) -> Aggregate:
    """Return the aggregate that sums up the target over a horizon."""
    assert state.task
    if state.task.cumulative:
        # The last value of a running total is its maximum.
        return "max"
    return "sum" if is_amount(state, read_measure(state, "actual")) else "mean"


def compute_key_figures(state: State, scope: Scope | None = None) -> KeyFigures:
    """Return the key figures of the series in `scope`, by default all, in the active version."""
    assert state.active and state.task
    task, aggregate = state.task, choose_aggregate(state)
    query = Query(aggregates=(aggregate,), scope=scope or Scope())
    evaluation = evaluate_query(state, query)
    cells, main = evaluation.figures[0].cells, evaluation.table.iloc[0]
    peak = Aggregator(cells, "max")
    peak_index = peak.find_extreme_cells().item()
    peak_time = cells.grid.get_times(cells.rows[peak_index])[0] if peak_index >= 0 else pd.NaT
    names = [qualify_column(name) for name in (task.reference, *task.supplied_columns) if name]
    horizon_seconds = len(cells.rows) * cells.grid.step_seconds
    shortest = MIN_LAST_YEAR_HORIZON_SECONDS * bool(task.supplied_columns)
    if shortest <= horizon_seconds <= MAX_LAST_YEAR_HORIZON_SECONDS:
        names.append("last_year")
    comparisons = (_compare_with(state, query, name) for name in dict.fromkeys(names))
    band = float(main.get("q10", math.nan)), float(main.get("q90", math.nan))
    return KeyFigures(
        format_span(cells),
        get_unit(cells),
        aggregate,
        len(cells.rows),
        float(main["value"]),
        band if np.isfinite(band).all() else None,
        peak.aggregate_values().item(),
        format_step_in_horizon(cells.grid, cells.rows, peak_time),
        tuple(filter(None, comparisons)),
    )


def format_step_in_horizon(grid: Grid, rows: Rows, time: pd.Timestamp) -> str:
    """Return the step at `time`, without the date if all of `rows` are on one day."""
    if pd.isna(time):
        return ""
    first, last = grid.get_wall_times([rows.min(), rows.max()])
    is_one_day = grid.unit == "second" and first.date() == last.date()
    return f"{time:%H:%M}" if is_one_day else format_step(grid, time)


def _compare_covered_series(figures: Figures, name: str) -> Comparison | None:
    """Return the comparison on the series that the column `name` covers, or None if it has all."""
    cells = figures.cells
    assert figures.other
    forecast = cells.source.values[:, cells.indices]
    if len(forecast) == 1:
        return None
    other = take_or_nan(figures.other.source.values, figures.other.indices, 1)
    is_selected = cells.groups.partition.codes >= 0
    is_covered = is_selected & ~np.isnan(other).any(axis=1)
    if not np.nan_to_num(forecast[is_selected & ~is_covered]).any():
        return None
    reduce = AGGREGATE_FUNCTIONS[cells.plan.query.aggregates[0]]
    value, total = (float(reduce(np.nansum(t[is_covered], axis=0))) for t in (forecast, other))
    return Comparison(
        f"{name} ({is_covered.sum():,} of {is_selected.sum():,} series)",
        total if is_covered.any() else math.nan,
        value - total,
        100 * (value - total) / abs(total) if total else math.nan,
    )


def _compare_with(state: State, query: Query, name: str) -> Comparison | None:
    try:
        evaluation = evaluate_query(state, query.model_copy(update={"compare_to": name}))
    except InvalidInputError:
        return None
    row, figures = evaluation.table.iloc[0], evaluation.figures[0]
    if figures.other is None or np.isnan(figures.other.values).any() or np.isnan(row["other"]):
        return None
    label = "last year" if name == "last_year" else name.removeprefix(COLUMN_PREFIX)
    if name != "last_year" and (partial := _compare_covered_series(figures, label)):
        return partial if np.isfinite(partial.other) else None
    values = (float(row[column]) for column in ("other", "difference", "percent"))
    return Comparison(label, *values)
