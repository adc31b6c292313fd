"""Splits a difference into drivers, calendar, level, corrections and overrides.

Corrections and overrides are read from the record. Drivers and the calendar are estimated by a
regression, and the level is the remainder, so the parts add up to the difference exactly.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.query import Aggregate
from castclaw_gui.query.cycle.changes import UNCHANGED_OVERRIDES
from castclaw_gui.query.cycle.cycles import has_same_overrides
from castclaw_gui.query.explanation import regression
from castclaw_gui.query.explanation.stages import Cause, compute_stage_effects
from castclaw_gui.query.figures import Figures
from castclaw_gui.query.slices.aggregates import EXTREME_FUNCTIONS, Aggregator
from castclaw_gui.query.slices.comparison import Comparison, read_comparison
from castclaw_gui.query.slices.slice import Slice
from castclaw_gui.query.sources.measures import read_validation
from castclaw_gui.query.sources.source import read_column_at, take_or_nan
from castclaw_gui.system.errors import InvalidInputError

CAUSE_KINDS = ("drivers", "calendar", "level", "corrections", "overrides")
NEW_DATA = "new data"
"""The detail of the level between versions that were made from different data."""
CAUSE_NAMES = {
    "drivers": "the drivers",
    "calendar": "the calendar",
    "level": "the level",
    NEW_DATA: "new data",
    "corrections": "corrections",
    "overrides": "your overrides",
    "unchanged": UNCHANGED_OVERRIDES,
    "limits": "your limits",
}
MAX_GROUP_COUNT = 200
MIN_ROW_COUNT = 8
type Effects = dict[Slice, dict[Cause, Floats]]
"""For each side of a comparison, what each cause adds, as groups by cells."""


def compute_cause_figures(cells: Slice) -> Iterator[Figures]:
    """Yield the part of each cause in the difference of `cells` from what it is compared with."""
    query = cells.plan.query
    if len(query.aggregates) > 1 or query.aggregates == ("range",):
        raise InvalidInputError("Explain one sum, mean, minimum or maximum at a time.")
    if len(cells.values) > MAX_GROUP_COUNT:
        raise InvalidInputError(f"At most {MAX_GROUP_COUNT} series are explained at a time.")
    comparison, [name] = read_comparison(cells), query.aggregates
    primary = comparison.primary
    value = Aggregator(primary, name).aggregate_values()
    other = comparison.compute_other(lambda side: Aggregator(side, name).aggregate_values())
    primary_effects, other_effects = _compute_effects(comparison)
    parts: dict[Cause, Floats] = {(kind, ""): np.zeros(value.shape) for kind in CAUSE_KINDS}
    for cause in dict.fromkeys([*primary_effects[primary], *next(iter(other_effects.values()))]):
        parts[cause] = _aggregate_effect(name, primary_effects, cause, primary)
        parts[cause] -= comparison.compute_other(
            partial(_aggregate_effect, name, other_effects, cause)
        )
    if _has_unchanged_overrides(comparison):
        parts["overrides", "unchanged"] = parts.pop(("overrides", ""))
        parts["overrides", ""] = np.zeros(value.shape)
    remainder = value - other - sum(np.nan_to_num(part) for part in parts.values())
    parts["level", NEW_DATA * _has_other_data(comparison)] = remainder
    named_kinds = {kind for (kind, detail), part in parts.items() if detail and part.any()}
    for (kind, detail), part in sorted(parts.items(), key=lambda p: CAUSE_KINDS.index(p[0][0])):
        if part.any() or not (detail or kind in named_kinds):
            columns = {
                "value": part,
                "explained": value,
                "other": other,
                "difference": value - other,
            }
            yield Figures(
                primary, columns, {"cause": kind, "detail": detail}, comparison.baselines[0]
            )


def describe_cause(kind: str, detail: str) -> str:
    """Return a noun phrase for the cause `kind`, or for its `detail`."""
    if kind == "corrections" and detail:
        return f"the correction “{detail}”"
    return detail if kind == "drivers" and detail else CAUSE_NAMES.get(detail or kind, kind)


def _has_other_data(comparison: Comparison) -> bool:
    """Return whether both sides are versions, and were made from different datasets."""
    new, old = comparison.primary.source.version, comparison.baselines[0].source.version
    return bool(new and old and new.task.payload.dataset != old.task.payload.dataset)


def _has_unchanged_overrides(comparison: Comparison) -> bool:
    """Return whether both sides are the same rows of two versions with the same overrides."""
    primary, other = comparison.primary, comparison.baselines[0]
    new, old = primary.source.version, other.source.version
    return bool(
        new
        and old
        and _has_other_data(comparison)
        and primary.source.bands
        and other.source.bands
        and np.array_equal(primary.rows, other.rows)
        and primary.rows[0] >= primary.source.rows[primary.source.history_count]
        and has_same_overrides(primary.plan.state, new, old)
    )


def _aggregate_effect(name: Aggregate, effects: Effects, cause: Cause, cells: Slice) -> Floats:
    """Return what `cause` contributes to the aggregate `name` of `cells`."""
    aggregator = Aggregator(cells, name)
    effect = np.where(np.isnan(cells.values), np.nan, effects[cells].get(cause, 0))
    if name not in EXTREME_FUNCTIONS:
        return aggregator.aggregate_values(effect)
    padded = np.pad(effect, ((0, 0), (0, 1)), constant_values=np.nan)
    return np.take_along_axis(padded, aggregator.find_extreme_cells(), 1)


def _compute_effects(comparison: Comparison) -> tuple[Effects, Effects]:
    """Return the effects by cell of the query's own side, and of each other side."""
    primary, first = comparison.primary, comparison.baselines[0]
    effects = {side: _read_stage_effects(side) for side in (primary, *comparison.baselines)}
    is_same_cells = np.array_equal(primary.rows, first.rows) and primary.groups is first.groups
    if is_same_cells and first.source.version is None:
        estimates = {primary: _estimate_gap_effects(primary, first)}
    elif primary.groups.partition.count == first.groups.partition.count:
        model = _fit_target(primary)
        estimates = {side: model.compute_effects(side, True) for side in effects if model}
    else:
        estimates = {}
    for side, estimate in estimates.items():
        for cause, effect in estimate.items():
            effects[side][cause] = effects[side].get(cause, 0) + effect
    return {primary: effects.pop(primary)}, effects


def _read_stage_effects(cells: Slice) -> dict[Cause, Floats]:
    source = cells.source
    if source.version is None:
        return {}
    state, steps = cells.plan.state, cells.indices - source.history_count
    effects = {}
    for cause, effect in compute_stage_effects(state, source.version).items():
        if source.bands or cause != ("overrides", ""):
            stage = source.align_values(effect, np.arange(effect.shape[1]))
            by_cell = np.nan_to_num(take_or_nan(stage.values, steps, 1))
            effects[cause] = cells.groups.combine_series(by_cell)
    return effects


def _fit_target(cells: Slice) -> regression.EffectModel | None:
    dataset, column = cells.source.dataset, cells.source.column
    end_row = cells.source.history_count or dataset.get_end_row(column)
    rows = regression.list_history_rows(cells, end_row)
    if len(rows) < MIN_ROW_COUNT:
        return None
    history = read_column_at(dataset, column, rows)
    target = cells.groups.combine_series(history, cells.source.is_additive)
    return regression.fit_effect_model(cells, rows, target, has_level=True)


def _estimate_gap_effects(primary: Slice, other: Slice) -> dict[Cause, Floats]:
    """Return how the drivers and the calendar usually move the gap between two measures."""
    state, version = primary.plan.state, primary.source.version
    if (
        version
        and (prior := version.task.payload.task.prior_column)
        and other.source.data_column == prior
    ):
        is_panel = bool(version.task.payload.task.by)
        if version.forecast.recipe.is_supplied or is_panel:
            # The forecast starts from that column, so the record holds the whole difference.
            return {}
    past = read_validation(state, version) if version else primary.source
    indices = np.arange(len(past.rows))[-regression.MAX_ROW_COUNT :]
    if len(indices) < MIN_ROW_COUNT:
        return {}
    rows = past.rows[indices]
    gap = primary.groups.combine_series(past.values[:, indices], past.is_additive)
    gap = gap - primary.read_at(other.source, rows).values
    model = regression.fit_effect_model(primary, rows, gap, has_level=False)
    return model.compute_effects(primary, has_intercept=False)
