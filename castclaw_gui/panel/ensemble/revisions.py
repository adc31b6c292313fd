"""Fits each revision of a panel's forecast, and judges it on series that did not fit it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.planning.ensemble_recipe import EnsembleRecipe
from castclaw_gui.domain.recipe import Correction, Weights
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.forecasting.panel_models.weights import blend_members
from castclaw_gui.forecasting.postprocess.corrections.fitting import fit_coefficients
from castclaw_gui.panel.ensemble.composition import Ensemble, build_regressor
from castclaw_gui.panel.ensemble.inputs import EnsembleInputs
from castclaw_gui.panel.ensemble.pooled_gate import (
    MIN_SERIES_COUNT,
    compare_panel_losses,
    compute_loss_scales,
    split_series,
)
from castclaw_gui.panel.reconciliation.level_losses import (
    average_levels,
    compute_level_losses,
    has_worse_level,
)

WEIGHT_FACTORS = (1 / 3, 3.0)
"""The alternatives to a member's default weight."""
MIN_FACTOR_GAIN = 0.002
"""A factor that lowers the training loss by a smaller fraction is not taken."""
MAX_TRAINING_CELL_COUNT = 100_000


@dataclass(frozen=True, eq=False)
class RevisionJudge:
    """Judges candidates against the forecast `point` on the validation windows."""

    inputs: EnsembleInputs
    point: Floats
    """Series by all windows by steps."""

    @property
    def _anchor(self) -> int:
        return self.inputs.windows.anchor

    @property
    def _power(self) -> int:
        return 1 + self.inputs.panel.task.has_squared_metric

    @cached_property
    def _error(self) -> Floats:
        error = (self.inputs.actual - self.point)[:, : self._anchor]
        error[:, : self.inputs.windows.first_modelled] = np.nan
        return np.asarray(error)

    @cached_property
    def _prior_losses(self) -> Floats:
        """Series by windows: the mean loss of the naive forecast before each origin."""
        losses = np.abs(np.diff(self.inputs.demand, prepend=np.nan)) ** self._power
        last_rows = self.inputs.windows.origins[: self._anchor] - 1
        counts = np.cumsum(~np.isnan(losses), axis=1)[:, last_rows]
        return np.asarray(np.nancumsum(losses, axis=1)[:, last_rows] / np.maximum(counts, 1))

    @cached_property
    def _scale(self) -> Floats:
        """The typical error in each window of each series, by which a fit divides."""
        scales = compute_loss_scales(np.abs(self._error) ** self._power, self._prior_losses)
        return np.asarray(scales ** (1 / self._power))

    def judge_correction(
        self, correction: Correction, is_member: Mask, attempt: int
    ) -> tuple[Correction, Verdict]:
        """Judge `correction` on the series `is_member`, and return it with a size.

        A size that is not stated is fitted as one proportion.
        """
        in_scope = self.inputs.get_scope_mask(correction.scope)[:, : self._anchor]
        error = np.where(in_scope & is_member[:, None, None], self._error, np.nan)
        if correction.size is None:
            correction = correction.model_copy(update={"pattern": "scale"})
        regressor = build_regressor(correction, self.point[:, : self._anchor], in_scope)
        if correction.size is not None:
            return correction, self._compare(error, error - regressor * correction.size, attempt)

        def fit_size(is_training: Mask) -> float:
            indices = np.flatnonzero(is_training & ~np.isnan(error + self._scale))
            indices = indices[:: len(indices) // MAX_TRAINING_CELL_COUNT + 1]
            x, y = ((values / self._scale).ravel()[indices] for values in (regressor, error))
            size = float(fit_coefficients(x[:, None], y, self._power == 1)[0])
            return size * (size * correction.sign >= 0)

        size, after = self._cross_fit(error, fit_size, lambda size: error - regressor * size)
        return correction.model_copy(update={"size": size}), self._compare(error, after, attempt)

    def judge_weights(self, ensemble: Ensemble, attempt: int) -> tuple[Weights, Verdict]:
        """Fit a factor on each member's weight, and judge the factors against the default blend."""
        actual = np.where(ensemble.is_comparable, self.inputs.actual[:, : self._anchor], np.nan)

        def fit_factors(is_training: Mask) -> Weights:
            cells = np.nonzero(is_training & ~np.isnan(actual + self._scale))
            series, window, step = (a[:: len(a) // MAX_TRAINING_CELL_COUNT + 1] for a in cells)
            points = {m: p[series, window, step, None] for m, p in ensemble.points.items()}
            weights = {m: weight[series, window] for m, weight in ensemble.weights.items()}
            target, scale = actual[series, window, step], self._scale[series, window, 0]

            def compute_loss(factors: dict[str, float]) -> float:
                blend = blend_members(
                    points, {m: w * factors.get(m, 1) for m, w in weights.items()}
                )
                return float((np.abs((target - blend[:, 0]) / scale) ** self._power).sum())

            factors: dict[str, float] = {}
            best_loss = compute_loss(factors)
            for member in points:
                loss, factor = min((compute_loss(factors | {member: f}), f) for f in WEIGHT_FACTORS)
                if loss < best_loss * (1 - MIN_FACTOR_GAIN):
                    factors[member], best_loss = factor, loss
            return tuple(factors.items())

        def compute_error(factors: Weights) -> Floats:
            point = (
                ensemble.compose_point(EnsembleRecipe(factors=factors)) if factors else self.point
            )
            return actual - point[:, : self._anchor]

        before = compute_error(())
        factors, after = self._cross_fit(before, fit_factors, compute_error)
        return factors, self._compare(before, after, attempt)

    def judge_reconciliation(self, reconciled: Floats, attempt: int) -> Verdict:
        """Judge `reconciled` on every level, in the scored windows. No level may get worse."""
        actual = self.inputs.actual.copy()
        actual[:, : self.inputs.windows.scored.start] = np.nan
        actual, point, reconciled = (a[:, : self._anchor] for a in (actual, self.point, reconciled))
        levels = self.inputs.aggregate_table.aggregates.levels
        active, candidate = compute_level_losses(
            levels, actual, point, reconciled, self._power == 2
        )
        verdict = self._compare_losses(average_levels(active), average_levels(candidate), attempt)
        if verdict.outcome == "better" and has_worse_level(candidate):
            return verdict.model_copy(update={"outcome": "no_better"})
        return verdict

    def _cross_fit[T](
        self, error: Floats, fit: Callable[[Mask], T], compute_error: Callable[[T], Floats]
    ) -> tuple[T, Floats]:
        """Return the fit on all cells of `error`, and the errors of fits that did not see them.

        Each half of the series is judged by the other's fit. If the series are too few, the first
        third of the windows fits, and those that start after it judge.
        """
        is_valid, after = ~np.isnan(error), np.full(error.shape, np.nan)
        is_member, is_window = is_valid.any(axis=(1, 2)), is_valid.any(axis=(0, 2))
        if is_member.sum() >= MIN_SERIES_COUNT:
            first, second = (half[:, None, None] for half in split_series(is_member))
            folds = [(first, second), (second, first)]
        else:
            is_early = is_window & (np.cumsum(is_window) <= max(int(is_window.sum()) // 3, 1))
            counts = self.inputs.windows.completed_counts[: self._anchor]
            is_late = counts > np.flatnonzero(is_early).max(initial=self._anchor * ~is_early.any())
            folds = [(is_early[:, None], is_late[:, None])]
        for is_training, is_judged in folds:
            np.copyto(after, compute_error(fit(is_training)), where=is_judged)
        return fit(is_valid), after

    def _compare(self, before: Floats, after: Floats, attempt: int) -> Verdict:
        active, candidate = (np.abs(error) ** self._power for error in (before, after))
        return self._compare_losses(active, candidate, attempt, self._prior_losses)

    def _compare_losses(
        self, active: Floats, candidate: Floats, attempt: int, prior_losses: Floats | None = None
    ) -> Verdict:
        evaluator, rows = self.inputs.panel.evaluator, self.inputs.windows.rows[: self._anchor]
        verdict = compare_panel_losses(
            active, candidate, rows, attempt, evaluator.task.metric == "rmse", prior_losses
        )
        if len(rows := rows[~np.isnan(active + candidate).all(axis=0) & (rows >= 0)]):
            first, last = evaluator.dataset.grid.format_labels([rows.min(), rows.max()])
            return verdict.model_copy(update={"first": first, "last": last})
        return verdict
