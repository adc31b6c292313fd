"""The figures of any node by period, from the slices and aggregates that answer a query."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from castclaw_gui.data.panel_builder import sum_series
from castclaw_gui.domain.column_names import qualify_column
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Grid, Rows
from castclaw_gui.domain.query import Aggregate, Query, QueryPeriod
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.series_results import SeriesResults
from castclaw_gui.query.forecast_stages import has_overrides
from castclaw_gui.query.partition import Partition
from castclaw_gui.query.pivot.nodes import Node
from castclaw_gui.query.pivot.statement_index import CellStatement, StatementIndex
from castclaw_gui.query.query_plan import MAX_PERIOD_DAYS, Plan, plan_query
from castclaw_gui.query.series_groups import SeriesGroups
from castclaw_gui.query.slices.aggregates import Aggregator
from castclaw_gui.query.slices.shifts import list_shifted_slices
from castclaw_gui.query.slices.slice import Slice, assign_periods
from castclaw_gui.query.slices.time_selection import get_period_starts
from castclaw_gui.query.sources.measures import read_measure, read_version_measure
from castclaw_gui.query.sources.source import Source, get_wall_times
from castclaw_gui.query.sources.uplift import has_uplift
from castclaw_gui.query.units import is_amount
from castclaw_gui.query.wording.phrases import format_period

type PivotMeasure = Literal[
    "actual",
    "last_year",
    "baseline",
    "uplift",
    "statistical",
    "overrides",
    "final",
    "reference",
    "gap",
]

DIFFERENCE_BASES: dict[PivotMeasure, PivotMeasure] = {
    "overrides": "statistical",
    "gap": "reference",
}
"""The measures that are the final forecast minus another."""
MAX_PAST_COLUMN_COUNT = 28
"""The columns reach one year back, but no more than this many periods."""
RELATIVE_TOLERANCE = 1e-9
"""A smaller relative difference from the statistical forecast is a rounding error."""


@dataclass(frozen=True)
class PivotColumn:
    """A period, or the part of it that the data and the horizon cover."""

    label: str
    scope: Scope
    is_future: bool
    """Whether any of its steps is forecast."""
    is_partial: bool


@dataclass(frozen=True, eq=False)
class NodeFigures:
    """A node's value for each measure and column, and the statements on each column."""

    values: dict[PivotMeasure, Floats]
    statements: dict[int, list[CellStatement]]


def list_periods(grid: Grid) -> list[QueryPeriod]:
    """Return the calendar periods that are longer than one step of `grid`."""
    periods: tuple[QueryPeriod, ...] = (
        "day", "week", "month", "quarter", "year", "fiscal_quarter", "fiscal_year",
    )  # fmt: skip
    return [p for p in periods if MAX_PERIOD_DAYS[p] * DAY_SECONDS > 1.5 * grid.step_seconds]


class PivotTable:
    """The active forecast of a panel by `period` or, with None, by step.

    The constructor reads each measure for all series. A node is summed on its first use.
    """

    def __init__(self, results: SeriesResults, period: QueryPeriod | None) -> None:
        self.results, state = results, results.state
        source = read_measure(state, "forecast")
        assert source.dataset.parts and state.task
        self.state, self.parts, self.period = state, source.dataset.parts, period
        self.aggregate: Aggregate = "sum" if is_amount(state, source) else "mean"
        final = _build_series_slice(plan_query(state, Query(per=period), source), source)
        self.columns = _list_columns(final)
        self.first_future_index = [column.is_future for column in self.columns].index(True)
        self._slices: dict[PivotMeasure, Slice] = {
            "final": final,
            "last_year": list_shifted_slices(final, "last_year")[0],
        }
        names: dict[PivotMeasure, str] = {"actual": "actual"}
        # Format 1 did not store the values before a version's overrides.
        if results.stages or not (state.active and has_overrides(state, state.active)):
            names["statistical"] = "without_overrides"
        if has_uplift(state):
            names |= {"baseline": "baseline", "uplift": "uplift"}
        if state.task.reference:
            names["reference"] = qualify_column(state.task.reference)
        for measure, name in names.items():
            read = read_measure if measure in ("actual", "reference") else read_version_measure
            other = read(state, name).align_to(source.dataset)
            self._slices[measure] = final.read_at(other, final.rows)
        self._statement_index = StatementIndex(final, results)
        self._figures = dict[Node, NodeFigures]()

    @property
    def measures(self) -> list[PivotMeasure]:
        """The measures that the project has, in display order."""
        measures: tuple[PivotMeasure, ...] = get_args(PivotMeasure.__value__)
        return [m for m in measures if DIFFERENCE_BASES.get(m, m) in self._slices]

    def get_horizon_values(self, node: Node, measure: PivotMeasure) -> Floats | None:
        """Return `measure` of `node` at each forecast step; None if it is not stored."""
        if (cells := self._slices.get(measure)) is None:
            return None
        is_future = self._slices["final"].indices >= self._slices["final"].source.history_count
        return sum_series(cells.values[node.members][:, is_future])

    def get_figures(self, node: Node) -> NodeFigures:
        """Return the figures of `node`, which are cached."""
        if node not in self._figures:
            self._figures[node] = NodeFigures(
                self._compute_values(node.members),
                self._statement_index.find_statements(node.members),
            )
        return self._figures[node]

    def _compute_values(self, members: Rows) -> dict[PivotMeasure, Floats]:
        values = {
            measure: self._aggregate_series(cells, members)
            for measure, cells in self._slices.items()
        }
        if "statistical" in values:
            is_future = [column.is_future for column in self.columns]
            values["statistical"] = np.where(is_future, values["statistical"], np.nan)
            change = values["final"] - values["statistical"]
            is_changed = np.abs(change) > RELATIVE_TOLERANCE * np.abs(values["statistical"])
            values["overrides"] = np.where(is_changed, change, np.nan)
        if "reference" in values:
            values["gap"] = values["final"] - values["reference"]
        return values

    def _aggregate_series(self, cells: Slice, members: Rows) -> Floats:
        if cells.source.is_additive:
            total = sum_series(cells.values[members])
        elif len(members) == len(cells.values):
            total = cells.values[0]
        else:
            # A column without keys describes only the total.
            return np.full(len(self.columns), np.nan)
        aggregator = Aggregator(replace(cells, values=total[None]), self.aggregate)
        return np.asarray(aggregator.aggregate_values()[0])


def _build_series_slice(plan: Plan, source: Source) -> Slice:
    """Return the past periods and the horizon of the forecast `source`, one group per series."""
    grid, period = source.dataset.grid, plan.query.per
    period_seconds = MAX_PERIOD_DAYS[period] * DAY_SECONDS if period else grid.step_seconds
    past_seconds = min(YEAR_SECONDS, MAX_PAST_COLUMN_COUNT * period_seconds)
    first_index = max(0, source.history_count - math.ceil(past_seconds / grid.step_seconds - 0.01))
    # The margin lets the first period start at its first step.
    margin = math.ceil(period_seconds / grid.step_seconds) if period else 0
    indices = np.arange(max(0, first_index - margin), len(source.rows))
    times = get_wall_times(grid, source.rows[indices])
    if period:
        starts = get_period_starts(plan, times)
        is_shown = starts >= starts[first_index - indices[0]]
        indices, times = indices[is_shown], times[is_shown]
    series_count = len(source.values)
    groups = SeriesGroups(Partition(np.arange(series_count), series_count, 0), {})
    steps = Partition(np.arange(len(indices)), len(indices), 1)
    cells = Slice(
        plan,
        source,
        groups,
        Scope(),
        indices,
        source.rows[indices],
        times,
        np.empty(0),
        steps,
        True,
    ).read_values()
    return assign_periods(cells) if period else cells


def _list_columns(cells: Slice) -> list[PivotColumn]:
    grid, plan = cells.grid, cells.plan
    first = cells.periods.first_indices
    last = first + cells.periods.sizes - 1
    starts = grid.get_wall_times(cells.rows[first]).to_pydatetime()
    ends = grid.get_wall_times(cells.rows[last] + 1).to_pydatetime()
    is_partial = np.zeros(len(first), bool)
    if plan.query.per:
        # No series has a value in the gap between the last actual and the horizon.
        is_partial[cells.periods.codes[np.isnan(cells.values).all(axis=0)]] = True
        for edge, step in ((first, -1), (last, 1)):
            outside = get_period_starts(plan, get_wall_times(grid, cells.rows[edge] + step))
            is_partial |= outside == get_period_starts(plan, cells.times[edge])
    return [
        PivotColumn(
            format_period(plan, grid, time),
            Scope(start=starts[index], end=ends[index]),
            bool(cells.indices[last[index]] >= cells.source.history_count),
            bool(is_partial[index]),
        )
        for index, time in enumerate(cells.get_labels()["time"])
    ]
