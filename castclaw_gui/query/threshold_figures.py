"""Computes how likely, or how often, values are above or below a threshold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.query import Aggregate
from castclaw_gui.forecasting.postprocess.marginals import PATH_COUNT
from castclaw_gui.query.bands.sample_paths import get_permutation
from castclaw_gui.query.figures import Figures
from castclaw_gui.query.slices.aggregates import Aggregator
from castclaw_gui.query.slices.comparison import Comparison, read_comparison
from castclaw_gui.query.slices.slice import Slice
from castclaw_gui.query.sources.source import take_or_nan
from castclaw_gui.system.errors import InvalidInputError

RELATIVE_TOLERANCE = 1e-6
"""Paths have single precision. One that rests on a hard bound must not count as passing it."""


def compute_threshold_figures(cells: Slice) -> Iterator[Figures]:
    """Yield the query's chance or count: of each aggregate or, without any, of single steps."""
    query = cells.plan.query
    if query.chance and not (cells.source.bands and cells.source.bands.errors):
        raise InvalidInputError(f"A chance needs a band, and {cells.source.label} has none.")
    if not query.aggregates:
        yield _check_chance(_compute_for_steps(cells))
    for name in dict.fromkeys(query.aggregates):
        figures = _check_chance(_compute_for_aggregate(cells, name))
        yield replace(figures, labels={"aggregate": name} if len(query.aggregates) > 1 else {})


def _check_chance(figures: Figures) -> Figures:
    if figures.cells.plan.query.chance and np.isnan(figures.columns["value"]).all():
        raise InvalidInputError(
            f"There is too little history for a band around {figures.cells.source.label}, so no"
            " chance can be given."
        )
    return figures


def _get_sign(cells: Slice) -> int:
    query = cells.plan.query
    return 1 if (query.chance or query.count) == "above" else -1


def _read_threshold(cells: Slice, name: Aggregate) -> tuple[Slice, Comparison | None, Floats]:
    """Return `cells` as they are compared, the comparison if any, and each period's threshold.

    With both a comparison and a threshold, the threshold applies to the difference.
    """
    query = cells.plan.query
    threshold = np.full((len(cells.values), cells.periods.count), query.threshold or 0.0)
    if not query.is_comparison:
        return cells, None, threshold
    comparison = read_comparison(cells)
    other = comparison.compute_other(lambda side: Aggregator(side, name).aggregate_values())
    return comparison.primary, comparison, threshold + other


def _get_other(comparison: Comparison | None) -> Slice | None:
    return comparison.baselines[0] if comparison else None


def _get_fraction(margins: Floats) -> Floats:
    """Return the fraction of positive `margins` on the last axis; NaN if any is NaN."""
    tolerance = RELATIVE_TOLERANCE * np.ptp(margins, axis=-1, keepdims=True)
    return np.where(np.isnan(margins).any(axis=-1), np.nan, (margins > tolerance).mean(axis=-1))


def _compute_for_steps(cells: Slice) -> Figures:
    steps, comparison, threshold = _read_threshold(cells.split_into_steps(), "sum")
    sign, periods, other = _get_sign(cells), cells.periods, _get_other(comparison)
    margins = sign * (steps.values - threshold)
    step_counts = periods.count_values(margins).astype(np.int64)
    if cells.plan.query.count:
        counts = periods.sum_values(np.where(np.isnan(margins), np.nan, margins > 0))
        return Figures(cells, {"value": counts, "step_count": step_counts}, other=other)
    assert steps.paths
    chances = np.empty(step_counts.shape)
    for period in range(periods.count):
        members = periods.get_members(period)
        samples = steps.paths.sample_extreme(members, sign, threshold[:, members])
        chances[:, period] = _get_fraction(sign * samples.to_array())
    columns = {"value": chances, "step_count": step_counts}
    if (periods.sizes == 1).all():
        columns |= {"forecast": steps.values, "other": threshold}
    return Figures(cells, columns, other=other)


def _compute_for_aggregate(cells: Slice, name: Aggregate) -> Figures:
    cells, comparison, threshold = _read_threshold(cells, name)
    aggregator, sign = Aggregator(cells, name), _get_sign(cells)
    values, other = aggregator.aggregate_values(), _get_other(comparison)
    if cells.plan.query.count:
        margins = sign * (values - threshold)
        columns = {
            "value": (margins > 0).sum(axis=1, keepdims=True) * 1.0,
            "period_count": (margins == margins).sum(axis=1, keepdims=True),
        }
        labels = {"time": cells.get_labels()["time"][:1]}
        return Figures(cells, columns, other=other, period_labels=labels)
    chances = np.empty(values.shape)
    for period in range(cells.periods.count):
        margins = aggregator.sample_period(period).to_array() - threshold[:, [period]]
        if comparison:
            margins -= _sample_other_errors(comparison, name, period)
        chances[:, period] = _get_fraction(sign * margins)
    columns = {"value": chances, "forecast": values, "other": threshold}
    return Figures(cells, columns | {"is_complete": cells.get_completeness()}, other=other)


def _sample_other_errors(comparison: Comparison, name: Aggregate, period: int) -> Floats:
    """Return each path's deviation of the other side from its point, if it is the same forecast.

    Other steps of the same series lie on the same paths. Other series are taken as independent.
    """
    primary, other = comparison.primary, comparison.baselines[0]
    other_period = int(comparison.period_indices[period])
    is_paired = 0 <= other_period < other.periods.count and other.periods.sizes[other_period]
    if other.source is not primary.source or len(comparison.baselines) > 1 or not is_paired:
        return np.zeros((1, PATH_COUNT))
    aggregator = Aggregator(other, name)
    errors = aggregator.sample_period(other_period).to_array()
    errors -= aggregator.aggregate_values()[:, [other_period]]
    if not np.array_equal(primary.groups.partition.codes, other.groups.partition.codes):
        errors = errors[:, get_permutation(0)]
    return take_or_nan(errors, comparison.group_indices)
