"""Composes the forecast of every series from the members' stored outputs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.planning.ensemble_recipe import EnsembleRecipe
from castclaw_gui.domain.recipe import Correction, Weights
from castclaw_gui.forecasting.panel_models.members import is_run_per_series
from castclaw_gui.forecasting.panel_models.quantiles import compute_panel_quantiles
from castclaw_gui.forecasting.panel_models.weights import blend_members, compute_default_weights
from castclaw_gui.forecasting.problem import DECILES
from castclaw_gui.panel.ensemble.inputs import EnsembleInputs
from castclaw_gui.panel.ensemble.member_runs import load_member_points
from castclaw_gui.panel.reconciliation.central_total import (
    compute_correction_shares,
    raise_to_total,
)
from castclaw_gui.panel.reconciliation.least_squares import reconcile_forecasts
from castclaw_gui.project.state import State


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The members' forecasts, with their effects. Each is series by windows by steps."""

    inputs: EnsembleInputs
    points: Mapping[str, Floats]
    """By member; NaN where it has no forecast."""
    weights: Mapping[str, Floats]
    """By member, its default weight, as series by windows."""
    aggregate_point: Floats | None
    """The blend of the members on the aggregates, if they were forecast."""

    @cached_property
    def has_forecast(self) -> Mask:
        """Whether any member forecast each cell."""
        return np.asarray(np.any([~np.isnan(point) for point in self.points.values()], axis=0))

    @cached_property
    def is_comparable(self) -> Mask:
        """Whether a validation cell has an actual and each slow member, which runs on a sample."""
        anchor = self.inputs.windows.anchor
        mask = (self.has_forecast & ~np.isnan(self.inputs.actual))[:, :anchor]
        for member, point in self.points.items():
            if is_run_per_series(member) and (is_sampled := ~np.isnan(point[:, :anchor])).any():
                mask = mask & is_sampled
        return np.asarray(mask)

    @cached_property
    def central_shares(self) -> Floats:
        """By window, how far the series rise to the total's forecast, which is the first aggregate.

        No later row decides it, so the validation errors and the bands include the correction.
        """
        panel = self.inputs.panel
        if self.aggregate_point is None or not panel.task.central_total:
            return np.zeros(len(self.inputs.windows.origins))
        point = blend_members(self.points, self.weights) * ~panel.inactive_mask[..., None]
        actual, windows = self.inputs.actual, self.inputs.windows
        total_point = self.aggregate_point[0]
        return compute_correction_shares(point, total_point, actual, windows.rows, windows.origins)

    def scale_weights(self, factors: Weights) -> dict[str, Floats]:
        """Return the default weights, each multiplied by its member's entry in `factors`."""
        return {m: weight * dict(factors).get(m, 1.0) for m, weight in self.weights.items()}

    def compose_point(self, recipe: EnsembleRecipe) -> Floats:
        """Return the forecast of `recipe`, with its revisions in the validation windows too."""
        inputs = self.inputs
        point = blend_members(self.points, self.scale_weights(recipe.factors))
        point = np.where(self.has_forecast, point, inputs.last_values[..., None])
        shares = self.central_shares[:, None]
        if self.aggregate_point is not None and (recipe.is_reconciled or shares.any()):
            reconciled = reconcile_forecasts(
                inputs.aggregate_table.aggregates,
                np.where(inputs.panel.inactive_mask[..., None], 0, point),
                self.aggregate_point,
                inputs.panel.task.floor,
            )
            point = reconciled if recipe.is_reconciled else point
            if shares.any():
                raised = raise_to_total(
                    reconciled, self.aggregate_point[0], inputs.demand, inputs.windows.origins
                )
                point = np.where(shares > 0, point + shares * (raised - point), point)
        for correction in recipe.corrections:
            regressor = build_regressor(correction, point, inputs.get_scope_mask(correction.scope))
            point = point + regressor * (correction.size or 0)
        return inputs.apply_bounds(inputs.complete_periods(point))

    def compute_quantiles(self, point: Floats, first_window: int) -> Floats:
        """Return the quantiles around `point` in the windows from `first_window`, unbounded."""
        inputs, evaluator = self.inputs, self.inputs.panel.evaluator
        levels = np.append(DECILES, np.array(evaluator.task.quantiles) / 100)
        is_forecast = self.has_forecast & ~inputs.panel.inactive_mask[..., None]
        is_forecast[:, first_window:] = ~inputs.panel.inactive_mask[:, first_window:, None]
        return compute_panel_quantiles(
            np.where(is_forecast, point, np.nan),
            inputs.demand,
            inputs.windows.origins,
            inputs.windows.rows,
            levels,
            evaluator.season,
            first_window,
        )

    def compute_numbers(self, recipe: EnsembleRecipe) -> Arrays:
        """Return the arrays that `SeriesChecked` stores for `recipe`."""
        anchor, default = self.inputs.windows.anchor, self.compose_point(EnsembleRecipe())
        revised = default if recipe == EnsembleRecipe() else self.compose_point(recipe)
        return {
            "point": np.concatenate([default[:, :anchor], revised[:, anchor:]], axis=1),
            "quantiles": self.inputs.bound_quantiles(self.compute_quantiles(revised, anchor)),
            "validated": revised[:, -1],
            "unadjusted": default[:, -1],
        }


def build_regressor(correction: Correction, point: Floats, in_scope: Mask) -> Floats:
    """Return the change of `point` for each unit of the size of a level or scale `correction`."""
    return np.where(in_scope, np.abs(point) if correction.pattern == "scale" else 1.0, 0.0)


def load_ensemble(
    state: State, inputs: EnsembleInputs, run_ids: Iterable[int], aggregate_run_ids: Iterable[int]
) -> Ensemble:
    """Return the ensemble of the `ModelRun` events with these ids."""
    table, origins = inputs.table, inputs.windows.origins.tolist()
    baselines = load_member_points(state, table, run_ids)
    points = {member: table.restore_effects(point) for member, point in baselines.items()}
    weights = compute_default_weights(points, table.problem, table.history, origins)
    aligned = {
        member: inputs.align_to_windows(inputs.accumulate_increments(point))
        for member, point in points.items()
    }
    ensemble = Ensemble(inputs, aligned, weights, None)
    if not (aggregate_run_ids := tuple(aggregate_run_ids)):
        return ensemble
    sums = inputs.aggregate_table
    uplift = blend_members(points, weights) - blend_members(baselines, weights)
    uplift = sums.aggregates.sum_series(uplift * ~inputs.panel.inactive_mask[..., None])
    points = {m: p + uplift for m, p in load_member_points(state, sums, aggregate_run_ids).items()}
    history = sums.sum_histories(table.history)
    blend = blend_members(points, compute_default_weights(points, sums.problem, history, origins))
    blend[np.isnan(list(points.values())).all(axis=0)] = np.nan
    blend[sums.aggregates.find_breaks(table.history, sums.has_ended, origins)] = np.nan
    return replace(ensemble, aggregate_point=inputs.align_to_windows(blend))
