"""Scores forecasts against the actuals, all on the same cells."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.planning.hierarchy import TOTAL_NAME
from castclaw_gui.domain.query import BASELINES, ErrorMetric, Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.query.cycle.levels import SERIES_LEVEL, describe_level
from castclaw_gui.query.figures import Figures, build_comparison_columns
from castclaw_gui.query.partition import divide_or_nan
from castclaw_gui.query.query_plan import Plan
from castclaw_gui.query.slices import comparison as comparing
from castclaw_gui.query.slices.slice import Slice, assign_periods, build_slice
from castclaw_gui.query.slices.time_selection import match_cells
from castclaw_gui.query.sources import measures, version_lookup
from castclaw_gui.query.sources.source import Source, read_column_at
from castclaw_gui.system.errors import InvalidInputError


def compute_accuracy_figures(plan: Plan, scope: Scope) -> Iterator[Figures]:
    """Yield each metric of each measure of the query, on the cells that all of them have."""
    query = plan.query
    if query.compare_to in BASELINES and query.compare_to not in plan.state.columns:
        raise InvalidInputError(
            "Scores are compared with those of another forecast, or of a period that you name."
        )
    sides, actual = _read_sides(plan, scope)
    names, other = list(query.metrics), None
    if query.compare_scope:
        other_sides, other_actual = _read_sides(plan, comparing.merge_scopes(sides[0]))
        other = other_sides[-1]
    elif len(sides) > len(query.measures):
        other, other_actual = sides[-1], actual
    if "mape" in names and np.isnan(_compute_scores("mape", sides[0], actual)).any():
        plan.add_note("MAPE is undefined where an actual is near zero; WAPE is not.")
        names.append("wape")
    for measure, cells in zip(query.measures, sides, strict=False):
        for metric in dict.fromkeys(names):
            columns = {"value": _compute_scores(metric, cells, actual)}
            if other:
                pair = comparing.pair_slices if query.compare_scope else comparing.pair_cells
                scores = pair(cells, other).pair_values(
                    _compute_scores(metric, other, other_actual)
                )
                columns |= build_comparison_columns(columns["value"], scores)
            columns["step_count"] = cells.periods.count_values(actual).astype(np.int64)
            labels = {"measure": measure} if len(query.measures) > 1 else {}
            if plan.state.task and plan.state.task.by:
                parts = cells.source.dataset.parts
                level = describe_level(parts, plan.key_names) if parts else TOTAL_NAME
                is_one_series = parts and cells.groups.partition.sizes.max() == 1
                labels["level"] = SERIES_LEVEL if is_one_series else level
                plan.add_note(f"These are errors at the level “{labels['level']}”.")
            yield Figures(cells, columns, labels | {"metric": metric}, other)


def _list_names(query: Query) -> list[tuple[str, int | None]]:
    """Return the name and version of each measure, then of the one that is compared with."""
    names = [(name, query.version) for name in query.measures]
    if query.compare_version is not None:
        return [*names, (query.compare_to or "forecast", query.compare_version)]
    if query.compare_to and query.compare_to != "actual":
        return [*names, (query.compare_to, query.version)]
    return names


def _read_sides(plan: Plan, scope: Scope) -> tuple[list[Slice], Floats]:
    """Return a slice for each of `_list_names`, and their actuals as groups by cells."""
    state, names = plan.state, _list_names(plan.query)
    has_overrides = any(name == "without_overrides" for name, _ in names)
    sources = [_read_scored_source(plan, scope, *name, has_overrides) for name in names]
    base = next((source for source in sources if source.origins is not None), sources[0])
    dataset, target = base.dataset, measures.read_measure(state, "actual").column
    actual = read_column_at(dataset, target, base.rows) if base.actual is None else base.actual
    tables = [read_at_cells(source.align_to(dataset), base) for source in sources]
    is_scored = ~np.isnan(actual + sum(tables))
    if has_overrides:
        is_scored &= (tables[0] != tables[-1]).any(axis=0)
        plan.add_note("Only the steps that an override changed are scored.")
    cells = build_slice(plan, replace(base, values=np.where(is_scored, actual, np.nan)), scope)
    is_kept = ~np.isnan(cells.values).all(axis=0)
    if not is_kept.any():
        raise InvalidInputError(
            "No step that an override changed has an actual yet."
            if has_overrides
            else f"No selected step has both an actual and a value of {base.label}."
        )
    kept = {name: getattr(cells, name)[..., is_kept] for name in ("indices", "rows", "times")}
    cells = assign_periods(replace(cells, values=cells.values[:, is_kept], **kept))
    sides = []
    for source, table in zip(sources, tables, strict=True):
        bands = source.bands if source is base else None
        values = np.where(is_scored, table, np.nan)
        scored = replace(base, label=source.label, values=values, bands=bands, column=target)
        sides.append(replace(cells, source=scored).read_values())
    return sides, cells.values


def read_at_cells(source: Source, base: Source) -> Floats:
    """Return `source` at the cells of `base`, as it was published at each of their origins."""
    dataset, name = source.dataset, source.data_column or ""
    if base.origins is None or dataset.parts or name not in dataset.vintages:
        indices = source.find_cells(base.rows, base.origins)
        return np.where(indices >= 0, source.values[:, indices], np.nan)
    values = np.empty((1, len(base.rows)))
    for origin in np.unique(base.origins):
        mask = base.origins == origin
        values[0, mask] = dataset.get_published_values(name, base.rows[mask], origin)
    return values


def _read_scored_source(
    plan: Plan, scope: Scope, name: str, number: int | None, has_overrides: bool
) -> Source:
    state = plan.state
    if measures.is_column_measure(state, name) or name in ("issued", "backtest"):
        return measures.read_measure(state, name, number)
    version = version_lookup.get_version(state, number)
    if name == "previous":
        return measures.read_past_forecasts(
            state, [version_lookup.get_previous_version(state, version)]
        )
    is_named = number is not None or plan.query.compare_version is not None
    past_versions = [version] if is_named else version_lookup.list_past_versions(state, version)
    if has_overrides:
        versions = past_versions or [version]
        return measures.read_past_forecasts(state, versions, keeps_overrides=name == "forecast")
    candidates = measures.iterate_scored_sources(state, version, past_versions)
    if not (scope.start or scope.end or scope.days):
        return drop_early_windows(next(candidates))

    def count_steps(source: Source) -> int:
        assert source.actual is not None
        rows = np.unique(source.rows[~np.isnan(source.actual + source.values).all(axis=0)])
        return len(match_cells(plan, source, scope, rows)[0])

    return max(candidates, key=count_steps)


def drop_early_windows(source: Source) -> Source:
    """Return validation windows without the first third, on which candidates were fitted."""
    if not source.is_replay or source.is_partial:
        return source
    assert source.origins is not None
    origins = np.unique(source.origins)
    is_early = source.origins < origins[len(origins) // 3] if len(origins) else False
    return replace(source, values=np.where(is_early, np.nan, source.values))


def _compute_scores(metric: ErrorMetric, cells: Slice, actual: Floats) -> Floats:
    """Return `metric` as groups by periods. Percentages range from 0 to 100."""
    average = cells.periods.average_values
    if metric == "bias":
        return average(cells.values - actual)
    if metric == "coverage":
        if cells.paths is None:
            return np.full((len(actual), cells.periods.count), np.nan)
        quantiles = cells.paths.get_quantiles(np.arange(len(cells.rows)))
        low, high = quantiles[..., 0], quantiles[..., 8]
        is_covered = (low <= actual) & (actual <= high)
        return 100 * average(np.where(np.isnan(actual + low), np.nan, is_covered))
    scores = average(metrics.compute_losses(metric, actual, cells.values, np.empty(0)))
    if metric == "rmse":
        return np.sqrt(scores)
    if metric == "wape":
        return 100 * divide_or_nan(scores, average(np.abs(actual)))
    if metric == "mape":
        smallest = cells.periods.reduce(np.fmin, np.abs(actual))
        is_defined = smallest > metrics.NEAR_ZERO_FRACTION * average(np.abs(actual))
        return np.where(is_defined, scores, np.nan)
    return scores
