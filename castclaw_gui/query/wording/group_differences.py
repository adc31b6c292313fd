"""Names the groups of series that make a difference from last year, a budget or a version."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from castclaw_gui.domain.column_names import qualify_column
from castclaw_gui.domain.planning.hierarchy import get_hierarchy
from castclaw_gui.domain.query import Query
from castclaw_gui.project.state import State
from castclaw_gui.query.query_evaluator import QueryEvaluation, evaluate_query
from castclaw_gui.query.wording.phrases import format_quantity, format_step
from castclaw_gui.system.errors import InvalidInputError

MAX_DIMENSION_COUNT, MAX_GROUP_COUNT = 3, 3
MIN_REFERENCE_GAP_PERCENT, MIN_SHORTFALL_PERCENT = 15, 10


def _iter_group_tables(state: State, query: Query) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the coarsest dimensions with the table of `query` by each, largest difference first."""
    if not (state.task and state.task.by and state.dataset and (parts := state.dataset.parts)):
        return
    hierarchy = get_hierarchy(parts)
    names = sorted(parts.dimensions, key=lambda name: hierarchy.get_level([name]).node_count)
    for name in names[:MAX_DIMENSION_COUNT]:
        with suppress(InvalidInputError):
            table = evaluate_query(state, query.model_copy(update={"group_by": (name,)})).table
            # The key column comes first, and may have the name of a figure's column.
            table = table.set_index(table.columns[0]).dropna(subset="difference")
            if len(table) > 1 and table.index.is_unique:
                yield name, table.sort_values("difference", key=abs, ascending=False)


def iter_group_sentences(evaluation: QueryEvaluation) -> Iterator[str]:
    """Yield, for the explanation of one total, the groups that contribute most to it."""
    plan = evaluation.plan
    if plan.query.explain and not plan.key_names and plan.query.aggregates == ("sum",):
        query = plan.query.model_copy(update={"explain": False})
        for name, table in _iter_group_tables(plan.state, query):
            parts = [
                f"{group} {format_quantity(difference, is_signed=True)}"
                for group, difference in table["difference"].head(MAX_GROUP_COUNT).items()
            ]
            yield f"By {name}{', most' * (len(table) > len(parts))}: {', '.join(parts)}."


def describe_reference_gaps(state: State) -> str:
    """Return the groups whose forecast is far from the task's reference, or ""."""
    if not (state.active and state.task and (reference := state.task.reference)):
        return ""
    parts = []
    for _, table in _iter_group_tables(
        state, Query(per="horizon", compare_to=qualify_column(reference))
    ):
        percents = table["percent"][table["percent"].abs() >= MIN_REFERENCE_GAP_PERCENT]
        parts += [f"{group} {p:+.1f}%" for group, p in percents.head(MAX_GROUP_COUNT).items()]
    return f"Far from {reference}: {', '.join(parts)}." * bool(parts)


def describe_reference_shortfalls(state: State) -> str:
    """Return the steps, then the groups, that are furthest below the task's reference, or ""."""
    if not (state.active and state.task and (reference := state.task.reference)):
        return ""
    query, steps, groups = Query(compare_to=qualify_column(reference)), [], []
    with suppress(InvalidInputError):
        grid = state.load_version_dataset(state.active).grid
        table = _select_shortfalls(evaluate_query(state, query).table).sort_values("time")
        for time, percent in zip(table["time"], table["percent"], strict=True):
            steps.append(f"{format_step(grid, time)} {percent:+.1f}%")
    for _, table in _iter_group_tables(state, query.model_copy(update={"per": "horizon"})):
        percents = _select_shortfalls(table)["percent"]
        groups += [f"{group} {percent:+.1f}%" for group, percent in percents.items()]
    listing = "; ".join(", ".join(parts) for parts in (steps, groups) if parts)
    return f"Well below {reference}: {listing}." * bool(listing)


def _select_shortfalls(table: pd.DataFrame) -> pd.DataFrame:
    shortfalls: pd.DataFrame = table[table["percent"] <= -MIN_SHORTFALL_PERCENT]
    return shortfalls.sort_values("difference").head(MAX_GROUP_COUNT)
