"""Reads what a query compares with, and pairs it with the query's own rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.query import BASELINES
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.query.slices.shifts import list_shifted_slices
from castclaw_gui.query.slices.slice import Slice, build_slice
from castclaw_gui.query.sources.measures import read_measure
from castclaw_gui.query.sources.source import Source, take_or_nan
from castclaw_gui.system.errors import InvalidInputError


@dataclass(frozen=True, eq=False)
class Comparison:
    """The query's own cells, and the selections whose mean they are compared with."""

    primary: Slice
    baselines: list[Slice]
    group_indices: Rows
    period_indices: Rows
    """Like `group_indices`, the counterpart in `baselines` of each of the query's own, or -1."""

    def pair_values(self, values: Floats) -> Floats:
        """Return `values`, which are groups by periods of `baselines`, in the query's own order."""
        return take_or_nan(take_or_nan(values, self.group_indices), self.period_indices, 1)

    def compute_other(self, compute: Callable[[Slice], Floats]) -> Floats:
        """Return the mean over `baselines` of `compute`, in the query's own groups and periods."""
        return self.pair_values(compute_mean(np.stack([compute(s) for s in self.baselines]), 0))


def read_comparison(cells: Slice) -> Comparison:
    """Return the comparison that the query of `cells` names."""
    plan, query, source = cells.plan, cells.plan.query, cells.source
    baseline = query.compare_to if query.compare_to not in plan.state.columns else None
    if query.compare_version is not None or (query.compare_to and baseline not in BASELINES):
        name = query.compare_to if baseline not in BASELINES else None
        version = query.compare_version
        if version is None and name in ("without_overrides", "previous", "backtest"):
            version = query.version
        source = read_measure(plan.state, name or "forecast", version).align_to(source.dataset)
    if query.compare_scope:
        other = build_slice(plan, source, merge_scopes(cells))
        comparison = pair_slices(cells, other.split_into_steps() if cells.is_stepwise else other)
    else:
        other = cells.read_at(source, cells.rows, cells.origins)
        comparison = pair_cells(cells, other)
    if baseline in BASELINES:
        baselines = list_shifted_slices(comparison.baselines[0], baseline)
        comparison = replace(comparison, baselines=baselines)
    if all(np.isnan(other.values).all() for other in comparison.baselines):
        raise InvalidInputError(_describe_missing(comparison))
    if baseline in BASELINES or query.compare_scope:
        return comparison
    return _keep_common_cells(comparison)


def pair_cells(primary: Slice, other: Slice) -> Comparison:
    """Return the comparison of two slices that have the same groups and periods."""
    return Comparison(
        primary, [other], np.arange(len(primary.values)), np.arange(primary.periods.count)
    )


def merge_scopes(cells: Slice) -> Scope:
    """Return the scope of `cells`, with the fields that the query's `compare_scope` sets."""
    query = cells.plan.query
    assert query.compare_scope
    primary, other = (
        query.scope.model_copy(update={"block": cells.scope.block}),
        query.compare_scope,
    )
    fields: dict[str, Any] = {}
    if other.start or other.end or other.days or (other.months and not primary.months):
        fields |= {"start": None, "end": None, "days": (), "months": (), "event": ""}
    if other.hours or other.block:
        fields |= {"hours": (), "block": None}
    fields |= {name: value for name, value in other if value}
    fields["keys"] = tuple((dict(primary.keys) | dict(other.keys)).items())
    return primary.model_copy(update=fields)


def pair_slices(primary: Slice, other: Slice) -> Comparison:
    """Return the comparison of two selections.

    Periods of the same dates are paired by their labels, and others in order. A single period or
    group of `other` is paired with each of `primary`.
    """
    scope = primary.plan.query.compare_scope
    assert scope
    period_indices = np.arange(primary.periods.count) * (other.periods.count > 1)
    is_same_dates = not (scope.start or scope.end or scope.days or scope.months or scope.weekdays)
    if other.periods.count > 1 and not primary.is_stepwise and is_same_dates:
        first = primary.periods.first_indices
        by_label = other.find_periods(
            primary.rows[first], primary.times[first], primary.times[first]
        )
        period_indices = by_label if (by_label >= 0).any() else period_indices
    names = [name for name in primary.groups.keys if name not in dict(scope.keys)]
    group_indices = np.zeros(len(primary.values), np.int64)
    if names:
        primary_keys, keys = (
            pd.MultiIndex.from_arrays([side.groups.keys[name] for name in names])
            for side in (primary, other)
        )
        if not keys.is_unique:
            raise InvalidInputError("Compare with one value of the key that is grouped by.")
        group_indices = keys.get_indexer(primary_keys)
    return Comparison(primary, [other], group_indices, period_indices)


def _keep_common_cells(comparison: Comparison) -> Comparison:
    """Return both sides on the steps that both have, in each period where there are any."""
    primary, [other] = comparison.primary, comparison.baselines
    is_common = ~np.isnan(primary.values + other.values)
    has_common = primary.periods.reduce(np.fmax, is_common * 1.0)[:, primary.periods.codes] > 0
    is_dropped = has_common & ~is_common
    if not is_dropped.any():
        return comparison
    count = format_count(is_common.any(axis=0).sum(), "step")
    primary.plan.add_note(f"Only the {count} that both have a value for are compared.")
    primary, other = (
        replace(s, values=np.where(is_dropped, np.nan, s.values)) for s in (primary, other)
    )
    return replace(comparison, primary=primary, baselines=[other])


def _describe_missing(comparison: Comparison) -> str:
    source: Source = comparison.baselines[0].source
    text = f"There is nothing to compare with: {source.label} has no value for that period"
    if not len(source.rows):
        return f"{text}."
    first, last = source.dataset.grid.format_labels([source.rows.min(), source.rows.max()])
    return f"{text}; it runs from {first} to {last}."
