"""Evaluates a query: selects and sums series, aggregates over time, compares, then ranks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd
from threadpoolctl import ThreadpoolController

from castclaw_gui.domain.column_names import COLUMN_PREFIX
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.query.accuracy_figures import compute_accuracy_figures
from castclaw_gui.query.explanation.causes import compute_cause_figures
from castclaw_gui.query.explanation.previous import resolve_previous_forecast
from castclaw_gui.query.figures import Figures
from castclaw_gui.query.lead_time_figures import compute_lead_time_figures
from castclaw_gui.query.query_plan import Plan, plan_query
from castclaw_gui.query.slices.slice import build_slice
from castclaw_gui.query.sources.measures import read_measure
from castclaw_gui.query.sources.source import Source
from castclaw_gui.query.threshold_figures import compute_threshold_figures
from castclaw_gui.query.value_figures import compute_value_figures

_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class QueryEvaluation:
    """The table of a query, with the plan and the figures that it was built from."""

    plan: Plan
    figures: list[Figures]
    table: pd.DataFrame
    """Its columns are those of `QueryResult.table`."""
    figure_indices: pd.Index
    """For each row of `table`, its index in `figures`."""


def evaluate_query(state: State, query: Query) -> QueryEvaluation:
    """Return the evaluation of `query`. Raise `InvalidInputError` if `state` cannot answer it."""
    query = query.model_copy(update={"measures": tuple(dict.fromkeys(query.measures))})
    names = ("actual",) if query.metrics else query.measures
    sources = [read_measure(state, name, query.version) for name in names]
    plan = plan_query(state, query, sources[0])
    if query.explain and query.compare_to == "previous":
        plan = resolve_previous_forecast(plan, sources[0])
    # The matrices are small, so a second BLAS thread only spins and slows the first.
    with _THREAD_POOLS.limit(limits=1, user_api="blas"):
        figures = list(_compute_figures(plan, sources))
    frames = [item.to_frame() for item in figures]
    table = pd.concat(frames, keys=range(len(frames)))
    table = _sort_rows(plan, table).droplevel(1)
    return QueryEvaluation(plan, figures, table.reset_index(drop=True), table.index)


def _compute_figures(plan: Plan, sources: list[Source]) -> Iterator[Figures]:
    query = plan.query
    for name, source in zip(query.measures, sources, strict=False):
        for block in plan.blocks or (None,):
            labels = {"measure": name.removeprefix(COLUMN_PREFIX)} if len(sources) > 1 else {}
            scope = query.scope
            if block:
                labels["block"], scope = block.name, scope.model_copy(update={"block": block})
            scope = _limit_to_horizon(plan, source, scope)
            for figures in _compute_scope_figures(plan, source, scope):
                yield replace(figures, labels=labels | figures.labels)


def _limit_to_horizon(plan: Plan, source: Source, scope: Scope) -> Scope:
    """Return `scope`, from the forecast's first step if it is a column shown beside a forecast."""
    query, version = plan.query, plan.state.active
    is_beside = "forecast" in query.measures and source.version is None and source.origins is None
    if not (version and is_beside) or query.metrics or scope.start or scope.end or scope.days:
        return scope
    forecast = build_slice(plan, read_measure(plan.state, "forecast", query.version), scope)
    bounds = forecast.grid.get_wall_times([forecast.rows[0], forecast.rows[-1] + 1]).to_pydatetime()
    return scope.model_copy(update={"start": bounds[0], "end": bounds[1]})


def _compute_scope_figures(plan: Plan, source: Source, scope: Scope) -> Iterator[Figures]:
    query = plan.query
    if query.metrics:
        return compute_accuracy_figures(plan, scope)
    cells = build_slice(plan, source, scope)
    if query.explain:
        return compute_cause_figures(cells)
    if query.service_level:
        return compute_lead_time_figures(cells)
    if query.chance or query.count:
        return compute_threshold_figures(cells)
    return compute_value_figures(cells)


def _sort_rows(plan: Plan, table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` ranked, or else with the figures of each group and period together."""
    query = plan.query
    if not (query.rank or query.limit):
        is_interleaved = table.index[-1][0] > 0 and len(query.measures) == 1
        return table.sort_index(level=1) if is_interleaved else table
    if query.rank:
        table = table.sort_values(query.rank_by, ascending=query.rank == "lowest", kind="stable")
    # Different aggregates and metrics are not comparable, so each is ranked on its own.
    label_names = [name for name in ("aggregate", "metric") if name in table]
    if not label_names:
        return table.head(query.limit or len(table))
    first_figures = pd.Series(table.index.get_level_values(0), table.index)
    groups = first_figures.groupby([table[name] for name in label_names])
    is_kept = (groups.cumcount() < (query.limit or len(table))).to_numpy()
    return table[is_kept].iloc[groups.transform("min")[is_kept].argsort(kind="stable")]
