"""Computes plain figures: values and aggregates with their bands, shares and comparisons."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.query import Aggregate
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.query.bands.sample_paths import Samples
from castclaw_gui.query.figures import Figures, build_comparison_columns, build_quantile_columns
from castclaw_gui.query.partition import divide_or_nan
from castclaw_gui.query.series_groups import group_series
from castclaw_gui.query.slices.aggregates import EXTREME_FUNCTIONS, Aggregator
from castclaw_gui.query.slices.comparison import Comparison, read_comparison
from castclaw_gui.query.slices.slice import Slice
from castclaw_gui.system.errors import InvalidInputError

DECILE_LEVELS = tuple(range(10, 100, 10))


def compute_value_figures(cells: Slice) -> Iterator[Figures]:
    """Yield the figures of each aggregate of the query, or of its single steps."""
    query = cells.plan.query
    comparison = read_comparison(cells) if query.is_comparison else None
    cells = comparison.primary if comparison else cells
    for name in dict.fromkeys(query.aggregates or ("sum",)):
        aggregator = Aggregator(cells, name)
        columns = _compute_columns(aggregator, comparison)
        figures = Figures(
            cells,
            columns,
            {"aggregate": name} if len(query.aggregates) > 1 else {},
            comparison.baselines[0] if comparison else None,
        )
        yield _average_periods(figures, aggregator) if query.average_periods else figures


def _get_levels(cells: Slice) -> tuple[float, ...]:
    return cells.source.bands.levels if cells.source.bands else DECILE_LEVELS


def _compute_columns(aggregator: Aggregator, comparison: Comparison | None) -> dict[str, Any]:
    cells, name = aggregator.cells, aggregator.name
    query, columns = cells.plan.query, dict[str, Any]()

    def compute_value(side: Slice) -> Floats:
        return _compute_value(side, name)

    if cells.source.actual is not None:
        actual = replace(cells, values=cells.read_cells(cells.source.actual))
        columns["actual"] = Aggregator(actual, name).aggregate_values()
    columns["value"] = compute_value(cells)
    if not query.share:
        levels = _get_levels(cells)
        columns |= build_quantile_columns(aggregator.compute_quantiles(levels), levels)
    if query.quantile and (not cells.source.bands or np.isnan(columns["value"]).all()):
        raise InvalidInputError(f"There is no band for {cells.source.label}, so no quantile.")
    if comparison:
        columns |= build_comparison_columns(
            columns["value"], comparison.compute_other(compute_value)
        )
        if not cells.is_stepwise and any(
            np.isnan(s.values).any() for s in comparison.baselines[:1]
        ):
            cells.plan.add_note("What is compared with lacks values for some steps.")
    if not cells.is_stepwise:
        columns["is_complete"] = cells.get_completeness()
    if EXTREME_FUNCTIONS.keys() & set(query.aggregates):
        extreme_cells = np.full(columns["value"].size, -1)
        if name in EXTREME_FUNCTIONS:
            extreme_cells = aggregator.find_extreme_cells().ravel()
        times = cells.grid.get_times(cells.rows[extreme_cells])
        columns["extreme_time"] = times.where(extreme_cells >= 0)
    return columns


def _compute_value(cells: Slice, name: Aggregate) -> Floats:
    """Return the aggregate `name` of `cells`, or its quantile or share if the query asks."""
    query, aggregator = cells.plan.query, Aggregator(cells, name)
    if query.quantile and cells.source.bands:
        return aggregator.compute_quantiles([query.quantile])[..., 0]
    if not query.share:
        return aggregator.aggregate_values()
    parts = cells.source.dataset.parts
    if parts is None:
        raise InvalidInputError("A share needs many series; this has only one, or only a total.")
    # Groups are shares of the selected series, and a plain selection is a share of all.
    scope = Scope(keys=cells.scope.keys, series=cells.scope.series)
    grouped_keys = tuple(item for item in scope.keys if item[0] not in cells.groups.keys)
    scope = scope.model_copy(update={"keys": grouped_keys}) if cells.groups.keys else Scope()
    whole = replace(cells, groups=group_series(parts, scope, ())).read_values()
    total = Aggregator(whole, name).aggregate_values()
    return 100 * divide_or_nan(aggregator.aggregate_values(), total)


def _average_periods(figures: Figures, aggregator: Aggregator) -> Figures:
    """Return the mean over the complete periods of `figures`, as one period."""
    cells, columns = figures.cells, figures.columns
    is_used = columns["is_complete"].any(axis=0)
    if not is_used.any():
        raise InvalidInputError(f"The selection holds no complete {cells.plan.query.per}.")
    means: dict[str, Any] = {
        name: compute_mean(np.where(columns["is_complete"], columns[name], np.nan), 1)[:, None]
        for name in ("actual", "value", "other")
        if name in columns
    }
    other, levels = means.pop("other", None), _get_levels(cells)
    quantiles = np.full((len(cells.values), 1, len(levels)), np.nan)
    if cells.source.bands and cells.source.bands.errors:
        weights = divide_or_nan(
            columns["is_complete"], columns["is_complete"].sum(1, keepdims=True)
        )
        samples = [
            np.where(weights[:, [p]] == 0, 0, aggregator.sample_period(p).to_array())
            * weights[:, [p]]
            for p in np.flatnonzero(is_used).tolist()
        ]
        quantiles = Samples.from_array(np.sum(samples, axis=0)).compute_quantiles(levels)[:, None]
    means |= build_quantile_columns(quantiles, levels)
    if other is not None:
        means |= build_comparison_columns(means["value"], other)
    means["period_count"] = columns["is_complete"].sum(axis=1, keepdims=True)
    labels = {"time": cells.get_labels()["time"][is_used][:1]}
    return replace(figures, columns=means, period_labels=labels)
