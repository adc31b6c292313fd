"""Answers the queries `leaderboard` and `removal` with a table and its wording."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from castclaw_gui.domain.column_names import COLUMN_PREFIX, find_column, format_name_list
from castclaw_gui.domain.commands import Metric
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.query import Query
from castclaw_gui.project.series_record import find_active_ensemble
from castclaw_gui.project.state import State
from castclaw_gui.query.leaderboard import removal
from castclaw_gui.query.leaderboard.entries import compute_leaderboard, get_default_metric
from castclaw_gui.query.leaderboard.forecasters import (
    Basis,
    Forecaster,
    PastForecasts,
    load_past_forecasts,
)
from castclaw_gui.query.leaderboard.scoring import (
    Breakdown,
    Standing,
    compute_standings,
    list_breakdowns,
    select_shared_cells,
)
from castclaw_gui.query.query_plan import get_block
from castclaw_gui.query.query_result import QueryResult
from castclaw_gui.query.selection import select_series
from castclaw_gui.query.series_groups import match_key_values
from castclaw_gui.query.wording.phrases import describe_selection
from castclaw_gui.system.errors import InvalidInputError

LEADERBOARD_FIELDS: tuple[str, ...] = ("measures", "metrics", "group_by", "per", "blocks", "rank")
"""The fields of a `Query` that both reviews take besides scope and limit."""
BASIS_NAMES = {"validation": "recent", "held_out": "held-out", "history": "past"}
MAX_NAMED_COUNT = 4


def answer_leaderboard(state: State, query: Query) -> QueryResult:
    """Return the forecasters that `query.measures` name, by default all, in order of error.

    Supplied forecasts alone are compared over their whole shared history.
    """
    if find_active_ensemble(state):
        return _answer_ensemble(state, query)
    past = _require_past_forecasts(state)
    forecasters = _select_forecasters(past, query.measures)
    baseline = _find_forecasters(past, query.compare_to)[0] if query.compare_to else None
    forecasters += [baseline] if baseline and baseline not in forecasters else []
    is_supplied = all(item.kind == "supplied" for item in forecasters)
    basis: Basis = "history" if is_supplied else past.default_basis
    query_mask = _get_query_mask(state, past, query)
    mask = past.get_basis_mask(basis) & query_mask
    metric, breakdown = _get_metric(query, get_default_metric(past)), _get_breakdown(past, query)
    overall = compute_standings(past, forecasters, mask, metric, None, baseline)
    period, start = _describe_period(past, forecasters, mask, BASIS_NAMES[basis])
    standings = overall
    sentences = [_describe_ranking(overall, metric, describe_selection(query.scope), period)]
    if is_supplied and overall:
        sentences += _describe_reversal(past, forecasters, query_mask, metric, overall[0])
    if breakdown:
        standings = compute_standings(past, forecasters, mask, metric, breakdown, baseline)
        sentences.append(_describe_leaders(standings, breakdown))
    if partial := [standing.forecaster.name for standing in overall if standing.is_partial]:
        sentences.append(f"Scored on fewer steps, and listed last: {', '.join(partial)}.")
    scored = {standing.forecaster for standing in overall}
    if absent := [item.name for item in forecasters if item not in scored]:
        sentences.append(f"Without a value on these steps: {', '.join(absent)}.")
    other_name = baseline.name if baseline else "the best of the others"
    interpretation = (
        f"{metric.upper()} of each forecast on the same steps{_describe_breakdown(breakdown)}, with"
        f" a 95% interval for its difference from {other_name}."
    )
    table = _build_table(standings, query, breakdown, start)
    headings = {"value": metric.upper(), "other": f"their {metric.upper()}"}
    return QueryResult(query, table, interpretation, " ".join(sentences), {}, headings)


def answer_removal(state: State, query: Query) -> QueryResult:
    """Return the combination's error without each supplied forecast in `query.measures`."""
    past = _require_past_forecasts(state)
    names = [name for name in query.measures if name != "forecast"] or ["supplied"]
    removed = [item for name in names for item in _find_forecasters(past, name)]
    members = removal.select_members(past)
    if other := next((item for item in removed if item not in members), None):
        raise InvalidInputError(f"{other.name} is not among the forecasts that are combined.")
    if len(members) < 2:
        raise InvalidInputError(
            f"{removed[0].name} is the only forecast so far; add another, or run our models."
        )
    default_metric = get_default_metric(past)
    metric = _get_metric(query, "mae" if default_metric == "pinball" else default_metric)
    mask = removal.get_test_mask(past, members) & _get_query_mask(state, past, query)
    breakdown = _get_breakdown(past, query)
    standings = list(removal.iterate_removals(past, removed, mask, metric, None))
    standings.sort(key=lambda standing: -standing.difference)
    period, start = _describe_period(past, members, mask, "past")
    delivered = [item for item in past.forecasters if item.kind == "delivered"]
    own_mask = past.get_basis_mask(past.default_basis) & _get_query_mask(state, past, query)
    sentences = [
        f"The current forecast's {metric.upper()} is {format_number(standing.error)}."
        for standing in compute_standings(past, delivered, own_mask, metric)
    ]
    sentences.append(
        f"The test is a separate combination of {_join_names([item.name for item in members])}"
        f" {describe_selection(query.scope)}".strip()
        + f" over {period}."
    )
    sentences += [_describe_removal(standing, metric) for standing in standings]
    if breakdown:
        standings = list(removal.iterate_removals(past, removed, mask, metric, breakdown))
    interpretation = (
        f"{metric.upper()} of the combination without and with each forecast"
        f"{_describe_breakdown(breakdown)}, with weights learnt only from earlier errors, and a 95%"
        " interval for the difference."
    )
    table = _build_table(standings, query, breakdown, start).drop(
        columns=["kind", "versus", "is_used"]
    )
    headings = {"value": f"{metric.upper()} without it", "other": "test combination"}
    return QueryResult(query, table, interpretation, " ".join(sentences), {}, headings)


def describe_default_period(state: State) -> str:
    """Return the count and dates of the windows on which all forecasters are ranked."""
    past = _require_past_forecasts(state)
    mask = past.get_basis_mask(past.default_basis) & _get_query_mask(state, past, Query())
    return _describe_period(past, past.forecasters, mask, BASIS_NAMES[past.default_basis])[0]


def _describe_reversal(
    past: PastForecasts,
    forecasters: Sequence[Forecaster],
    query_mask: Mask,
    metric: Metric,
    leader: Standing,
) -> list[str]:
    """Return a sentence if another forecaster than `leader` is best on the default windows."""
    mask = past.get_basis_mask(past.default_basis) & query_mask
    standings = [s for s in compute_standings(past, forecasters, mask, metric) if not s.is_partial]
    former = next((s for s in standings if s.forecaster is leader.forecaster), None)
    if former is None or not (best := standings[0]).error < former.error:
        return []
    period = _describe_period(past, forecasters, mask, BASIS_NAMES[past.default_basis])[0]
    return [
        f"The order is different over {period}: {best.forecaster.name}"
        f" {format_number(best.error)}, {former.forecaster.name} {format_number(former.error)}."
    ]


def _answer_ensemble(state: State, query: Query) -> QueryResult:
    """Return the stored scores of a panel's ensemble, which have no breakdown."""
    if query.model_copy(update={"limit": None, "rank": None}) != Query(review="leaderboard"):
        raise InvalidInputError("The models of many series are compared only over all steps.")
    assert state.task
    entries, metric = compute_leaderboard(state), state.task.metric.upper()
    table = pd.DataFrame(
        [(entry.name, entry.error, entry.is_used) for entry in entries[: query.limit]],
        columns=["name", "value", "is_used"],
    )
    summary = f"{entries[0].name} is best, with {metric} {format_number(entries[0].error)}."
    summary += " That is for single series; their total may rank differently."
    interpretation = f"{metric} per series of each model, on the same past forecasts."
    return QueryResult(query, table, interpretation, summary, {}, {"value": metric})


def _require_past_forecasts(state: State) -> PastForecasts:
    if (past := load_past_forecasts(state)) is None:
        raise InvalidInputError("There is no forecast yet; say first what to forecast.")
    return past


def _find_forecasters(past: PastForecasts, name: str) -> list[Forecaster]:
    """Return the forecaster `name`, or all those of the kind `supplied`, `models` or `forecast`."""
    by_name: dict[str, Forecaster] = {}
    for item in past.forecasters:
        by_name.setdefault(item.name, item)
    kind = {"supplied": "supplied", "models": "model", "forecast": "delivered"}.get(name)
    if not kind and (match := find_column(name.removeprefix(COLUMN_PREFIX), by_name)):
        return [by_name[match]]
    if forecasters := [item for item in past.forecasters if item.kind == kind]:
        return forecasters
    subject = "No forecast was supplied" if kind == "supplied" else f'There is no forecast "{name}"'
    raise InvalidInputError(f"{subject}; there are {format_name_list(by_name)}.")


def _select_forecasters(past: PastForecasts, names: Sequence[str]) -> list[Forecaster]:
    """Return the forecasters in `names`, or all if those are not enough for a comparison."""
    named = list(dict.fromkeys(item for name in names for item in _find_forecasters(past, name)))
    return named if len(named) > 1 else list(past.forecasters)


def _get_metric(query: Query, default: Metric) -> Metric:
    if len(query.metrics) > 1 or {"bias", "coverage"}.intersection(query.metrics):
        raise InvalidInputError("Forecasts are ranked by one error metric, such as mae or rmse.")
    return cast(Metric, query.metrics[0]) if query.metrics else default


def _get_breakdown(past: PastForecasts, query: Query) -> Breakdown | None:
    names = {*query.group_by, query.per} - {None, "horizon"}
    valid_names = list_breakdowns(past.cells.dataset.grid)
    if len(names) > 1 or not names <= set(valid_names):
        raise InvalidInputError(f"Forecasts are compared by one of {', '.join(valid_names)}.")
    return next((name for name in valid_names if name in names), None)


def _get_query_mask(state: State, past: PastForecasts, query: Query) -> Mask:
    """Return whether each cell, as series by windows by steps, is in the scope of `query`."""
    scope, parts = query.scope, past.cells.dataset.parts
    names = [
        *query.blocks,
        *([scope.block.name] if scope.block and not scope.block.is_defined else []),
    ]
    if len(names) > 1:
        raise InvalidInputError("Forecasts are compared in one block at a time.")
    if names:
        scope = scope.model_copy(update={"block": get_block(state, names[0])})
    if scope.hours and past.cells.dataset.grid.unit != "second":
        raise InvalidInputError("Hours cannot be selected: a step of the data is a day or more.")
    scope = match_key_values(scope, parts)
    is_selected = select_series(parts, scope) if parts else np.ones(1, bool)
    return is_selected[:, None, None] & past.cells.get_scope_mask(scope)


def _describe_period(
    past: PastForecasts, forecasters: Sequence[Forecaster], mask: Mask, adjective: str
) -> tuple[str, pd.Timestamp]:
    """Return the count and dates of the windows that are scored, and their first time."""
    selections = select_shared_cells(past, forecasters, mask)
    is_scored = next(cells for cells, is_partial in selections if not is_partial).any(axis=0)
    if not is_scored.any():
        raise InvalidInputError("No selected step has both an actual and a past forecast.")
    times = past.cells.local_times[is_scored]
    first, last = pd.Timestamp(times.min()), pd.Timestamp(times.max())
    count = format_count(is_scored.any(axis=1).sum(), f"{adjective} forecast")
    return f"{count}, {first.date()} to {last.date()}", first


def _build_table(
    standings: Sequence[Standing], query: Query, breakdown: Breakdown | None, start: pd.Timestamp
) -> pd.DataFrame:
    if not standings:
        raise InvalidInputError("No selected step has an error under this metric.")
    table = pd.DataFrame(
        {
            "group": standing.group,
            "name": standing.forecaster.name,
            "kind": standing.forecaster.kind,
            "time": start,
            "value": standing.error,
            "versus": standing.versus or None,
            "other": standing.other_error,
            "difference": standing.difference,
            "margin": standing.margin,
            "percent": standing.percent,
            "is_significant": standing.is_significant,
            "window_count": standing.window_count,
            "is_used": standing.forecaster.is_used,
        }
        for standing in standings
    )
    if query.limit:
        by_group = table.groupby("group", sort=False)
        is_reversed = query.rank == ("highest" if query.review == "leaderboard" else "lowest")
        table = (by_group.tail if is_reversed else by_group.head)(query.limit)
    table = table.rename(columns={"group": breakdown}) if breakdown else table.drop(columns="group")
    return table.reset_index(drop=True)


def _describe_breakdown(breakdown: Breakdown | None) -> str:
    return f", by {breakdown}{' time' * (breakdown == 'lead')}" if breakdown else ""


def _describe_margin(standing: Standing) -> str:
    """Return the size of the difference with its interval, and whether it is beyond chance."""
    size = format_number(float(f"{abs(standing.difference):.3g}"))
    if np.isnan(standing.margin):
        return f"{size}, on too few forecasts to tell"
    percent = f" ({abs(standing.percent):.1f}%)" if np.isfinite(standing.percent) else ""
    verdict = "a clear difference" if standing.is_significant else "which could be chance"
    return f"{size} ± {format_number(float(f'{standing.margin:.2g}'))}{percent}, {verdict}"


def _describe_ranking(
    standings: Sequence[Standing], metric: Metric, selection: str, period: str
) -> str:
    if not standings:
        return ""
    best, *runners_up = (standing for standing in standings if not standing.is_partial)
    subject = "The " * (best.forecaster.kind == "delivered") + best.forecaster.name
    text = (
        f"{subject} is best{f' {selection}' * bool(selection)}, with {metric.upper()}"
        f" {format_number(best.error)} over {period}."
    )
    if best.versus and best.difference < 0:
        text += f" It leads {best.versus} by {_describe_margin(best)}."
    elif best.versus:
        text += f" It is level with {best.versus}."
    errors = [f"{s.forecaster.name} {format_number(s.error)}" for s in runners_up[:MAX_NAMED_COUNT]]
    return text + f" Next: {', '.join(errors)}." * bool(errors)


def _describe_leaders(standings: Sequence[Standing], breakdown: Breakdown) -> str:
    leaders = {standing.group: standing for standing in reversed(standings)}
    counts = Counter(standing.forecaster.name for standing in leaders.values())
    groups = format_count(len(leaders), "lead time" if breakdown == "lead" else breakdown)
    wins = [f"{name} in {count}" for name, count in counts.most_common(MAX_NAMED_COUNT)]
    return f"Of {groups}, the best is {_join_names(wins)}."


def _describe_removal(standing: Standing, metric: Metric) -> str:
    name = standing.forecaster.name
    if not standing.versus:
        return f"Without {name}, no forecast of these steps would be left to compare."
    return (
        f"Without {name}, {metric.upper()} would {'rise' if standing.difference > 0 else 'fall'}"
        f" from {format_number(standing.other_error)} to {format_number(standing.error)}: by"
        f" {_describe_margin(standing)}."
    )


def _join_names(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
