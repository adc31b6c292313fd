"""Scores the naive, statistical and final forecasts at each level and lag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count, format_timestamp
from castclaw_gui.domain.planning.hierarchy import get_hierarchy
from castclaw_gui.domain.query import Query
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.accuracy_figures import drop_early_windows
from castclaw_gui.query.cycle.cycles import list_cycles
from castclaw_gui.query.cycle.levels import describe_level, label_level
from castclaw_gui.query.partition import Partition, divide_or_nan
from castclaw_gui.query.query_plan import Plan, plan_query
from castclaw_gui.query.query_result import QueryResult
from castclaw_gui.query.series_groups import SeriesGroups, group_series
from castclaw_gui.query.slices.time_selection import match_cells
from castclaw_gui.query.sources import measures, version_lookup
from castclaw_gui.query.sources.source import Source, read_column_at
from castclaw_gui.query.track_record.issued import get_naive_rows
from castclaw_gui.query.wording import phrases
from castclaw_gui.system.errors import InvalidInputError

STAGES = ("naive", "statistical", "final")
MAX_LISTED_LAG_COUNT = 6


@dataclass(frozen=True, eq=False)
class ScoredForecasts:
    """Past forecasts with their actuals, and where they come from."""

    source: Source
    statistical: Floats | None
    """The values before overrides; None for past windows, which have no override."""
    basis: str
    """Such as "frozen cycles" or "validation windows"."""
    description: str


def answer_accuracy(state: State, query: Query) -> QueryResult:
    """Return WAPE, bias and value added for each level, or for each group of one level."""
    return _score_forecasts(state, query, _read_scored_forecasts(state, query))


def score_levels(state: State, versions: Sequence[Version]) -> QueryResult:
    """Return WAPE, bias and value added at each level, for the issued `versions`."""
    scored = _read_versions(state, versions, "issued forecasts", "")
    return _score_forecasts(state, Query(review="accuracy"), scored)


def _read_versions(
    state: State, versions: Sequence[Version], basis: str, description: str
) -> ScoredForecasts:
    final = measures.read_past_forecasts(state, versions)
    statistical = measures.read_past_forecasts(state, versions, keeps_overrides=False)
    return ScoredForecasts(final, statistical.values, basis, description)


def _score_forecasts(state: State, query: Query, scored: ScoredForecasts) -> QueryResult:
    source = scored.source
    plan = plan_query(state, query, source)
    if query.per not in (None, "horizon") or set(plan.time_groups) - {"lead"}:
        raise InvalidInputError("Accuracy is given by keys and by lag (lead), not by period.")
    tables, lags = _select_cells(plan, scored)
    by_level = _list_level_groups(plan, source)
    is_by_lag, is_by_group = bool(plan.time_groups), bool(plan.key_names)
    frames = []
    for level, groups in by_level.items():
        frame = _score_level(tables, groups, lags if is_by_lag else None, is_by_group)
        frames.append(label_level(frame, level))
    table = pd.concat(frames, ignore_index=True)
    table.insert(table.columns.get_loc("naive_wape"), "basis", scored.basis)
    if query.rank:
        table = table.sort_values("final_wape", ascending=query.rank == "lowest", kind="stable")
    outer_levels = dict.fromkeys([*list(by_level)[:1], *list(by_level)[-1:]])
    override_note = _describe_unscored_overrides(plan, scored)
    sentences = [
        _describe_lags(level, _score_level(tables, by_level[level], lags, False))
        for level in (outer_levels if is_by_lag else ())
    ]
    for level in outer_levels:
        scores = _score_level(tables, by_level[level], None, False).iloc[0]
        sentences.append(_describe_level(level, scores, includes_overrides=not override_note))
    selection = phrases.describe_selection(plan.query.scope)
    interpretation = (
        "WAPE (the summed misses) and bias in percent of the"
        f" actuals{f' {selection}' * bool(selection)}, and value"
        " added in points of WAPE, "
        + (f"for each group at the level “{next(iter(by_level))}”" if is_by_group else "by level")
        + " and by lag" * is_by_lag
        + f", from {scored.basis}. The naive forecast repeats the last season."
    )
    return QueryResult(
        query,
        table.head(query.limit or len(table)).reset_index(drop=True),
        interpretation,
        " ".join(filter(None, [scored.description, override_note, *sentences])),
        {},
    )


def _read_scored_forecasts(state: State, query: Query) -> ScoredForecasts:
    """Return the frozen cycles that have actuals or, without any, past windows of the version."""
    version = version_lookup.get_version(state, query.version)
    cycles = [version] if query.version is not None else list_cycles(state)
    if cycles := [cycle for cycle in cycles if _has_actuals(state, cycle)]:
        labels = " to ".join(dict.fromkeys((cycles[0].label, cycles[-1].label)))
        basis = "frozen cycles" if query.version is None else "one version"
        count = format_count(len(cycles), "frozen cycle") + ", " if query.version is None else ""
        text = f"From {count}{labels}, against the actuals since."
        return _read_versions(state, cycles, basis, text)
    held_out = measures.read_backtest(state, version)
    source = held_out or drop_early_windows(measures.read_validation(state, version))
    assert source.origins is not None
    kind = "held-out window" if held_out else "validation window"
    window_count = len(np.unique(source.origins[~np.isnan(source.values).all(axis=0)]))
    text = (
        f"From {format_count(window_count, kind)} of {version.label}, as no frozen cycle has"
        " actuals yet; overrides cannot be scored on them."
    )
    return ScoredForecasts(source, None, f"{kind}s", text)


def _has_actuals(state: State, version: Version) -> bool:
    assert state.dataset and state.task
    dataset = state.dataset
    data_end = dataset.grid.get_wall_times([dataset.get_end_row(state.task.target)])[0]
    is_backtest = version.task.payload.task.windows or version.task.payload.task.split
    gap = version.task.payload.task.gap
    return not is_backtest and version_lookup.get_data_end(state, version, gap) < data_end


def _select_cells(plan: Plan, scored: ScoredForecasts) -> tuple[dict[str, Floats], np.ndarray]:
    """Return `actual` and each stage as series by selected cells, and the lag of each cell."""
    source = scored.source
    assert source.actual is not None and source.origins is not None
    indices = match_cells(plan, source, plan.query.scope, source.rows)[0]
    indices = indices[~np.isnan(source.actual + source.values).all(axis=0)[indices]]
    if not len(indices):
        raise InvalidInputError(f"No selected step has an actual and a value of {source.label}.")
    dataset, rows, origins = source.dataset, source.rows[indices], source.origins[indices]
    naive = read_column_at(dataset, source.column, get_naive_rows(dataset.grid, rows, origins))
    last_values = np.nan_to_num(read_column_at(dataset, source.column, origins - 1))
    tables = {
        "actual": source.actual[:, indices],
        "naive": np.where(np.isnan(naive), last_values, naive),
        "statistical": source.values[:, indices],
    }
    if scored.statistical is not None:
        tables |= {"statistical": scored.statistical[:, indices], "final": tables["statistical"]}
    is_scored = ~np.isnan(sum(tables.values()))
    masked = {name: np.where(is_scored, table, np.nan) for name, table in tables.items()}
    return masked, rows - origins + 1


def _list_level_groups(plan: Plan, source: Source) -> dict[str, SeriesGroups]:
    """Return the groups of the plan's keys or, without any, of each level of the selection."""
    parts = source.dataset.parts
    key_lists = [plan.key_names]
    if parts and not plan.key_names:
        key_lists = [list(level.dimensions) for level in get_hierarchy(parts).levels]
    distinct: dict[bytes, tuple[str, SeriesGroups]] = {}
    for key_names in key_lists:
        groups = group_series(parts, plan.query.scope, key_names)
        distinct.setdefault(
            groups.partition.codes.tobytes(), (describe_level(parts, key_names), groups)
        )
    return dict(distinct.values())


def _score_level(
    tables: dict[str, Floats], groups: SeriesGroups, lags: np.ndarray | None, is_by_group: bool
) -> pd.DataFrame:
    """Return the scores of `groups`, pooled unless `is_by_group`, for each of `lags` or for all."""
    sums = {name: groups.combine_series(table) for name, table in tables.items()}
    actual = sums["actual"]
    lag_values, codes = np.unique(
        np.zeros(actual.shape[1], np.int64) if lags is None else lags, return_inverse=True
    )
    partition = Partition(codes, len(lag_values), 1)

    def add_up(values: Floats) -> Floats:
        by_lag = np.nan_to_num(partition.sum_values(values))
        return np.asarray(by_lag.ravel() if is_by_group else by_lag.sum(axis=0))

    volume, wapes, biases = add_up(np.abs(actual)), {}, {}
    for stage in STAGES:
        errors = sums.get(stage, sums["statistical"]) - actual
        wapes[f"{stage}_wape"] = 100 * divide_or_nan(add_up(np.abs(errors)), volume)
        biases[f"{stage}_bias"] = 100 * divide_or_nan(add_up(errors), volume)
    naive, statistical, final = wapes.values()
    columns = wapes | {
        "statistical_value_added": naive - statistical,
        "override_value_added": statistical - final if "final" in sums else np.nan,
    }
    columns |= biases | {"actual_count": add_up(1.0 - np.isnan(actual)).astype(np.int64)}
    labels = {} if lags is None else {"lag": np.resize(lag_values, len(volume))}
    keys = {
        name + " (key)" * (name in ("lag", "basis") or name in columns): np.repeat(
            values, len(lag_values)
        )
        for name, values in (groups.keys if is_by_group else {}).items()
    }
    return pd.DataFrame(keys | labels | columns)


def _describe_unscored_overrides(plan: Plan, scored: ScoredForecasts) -> str:
    """Return why no override of the selection is scored, or "" if one is or none can exist."""
    source, scope = scored.source, plan.query.scope
    if scored.statistical is None:
        return ""
    assert source.actual is not None
    is_selected = group_series(source.dataset.parts, scope, ()).partition.codes >= 0
    indices = match_cells(plan, source, scope, source.rows)[0]
    cells = np.ix_(np.flatnonzero(is_selected), indices)
    is_overridden = np.abs(source.values[cells] - scored.statistical[cells]) > 0
    if not is_overridden.any():
        return "No override was in force there, so there is none to score."
    if not np.isnan(source.actual[cells][is_overridden]).all():
        return ""
    first_row = source.rows[indices][is_overridden.any(axis=0)].min()
    start = format_timestamp(source.dataset.grid.format_labels([first_row])[0])
    return (
        f"Overrides cannot be scored yet: no overridden period has an actual. The first is {start}."
    )


def _describe_lags(level: str, scores: pd.DataFrame) -> str:
    """Return the WAPE at the first lags of `scores` and at the last, or "" if none has one."""
    wapes = scores.set_index("lag")["final_wape"].dropna()
    texts = [f"{wape:.1f}% at lag {lag}" for lag, wape in wapes.items()]
    if len(texts) > MAX_LISTED_LAG_COUNT:
        texts[MAX_LISTED_LAG_COUNT - 1 : -1] = ["…"]
    remark = ", the only lag with actuals" * (len(scores) == 1)
    return f"By lag at the level “{level}”, WAPE is {', '.join(texts)}{remark}." if texts else ""


def _describe_level(level: str, scores: pd.Series, *, includes_overrides: bool) -> str:
    if np.isnan(scores["final_wape"]):
        return f"At the level “{level}” the actuals are all zero, so there is no WAPE."

    def describe_gain(points: float) -> str:
        verb = "added" if points > 0 else "lost"
        return f"{verb} {abs(points):.1f} points" if abs(points) >= 0.05 else "changed nothing"

    text = (
        f"At the level “{level}”, WAPE is {scores['final_wape']:.1f}% and bias"
        f" {scores['final_bias']:+z.1f}%: against the naive forecast's {scores['naive_wape']:.1f}%,"
        f" the statistical forecast {describe_gain(scores['statistical_value_added'])}"
    )
    if np.isnan(override_gain := scores["override_value_added"]) or not includes_overrides:
        return f"{text}."
    return f"{text}, and overrides {describe_gain(override_gain)}."
