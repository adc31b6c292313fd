"""The action that replaces a blend which clearly loses to seasonal naive."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from castclaw_gui.agent.model_selection import NAIVE_RECIPE
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.agent.steps.judging import judge_candidate, publish_verdict
from castclaw_gui.domain.grid import Mask
from castclaw_gui.forecasting.evaluation.horizon_error import compute_point_losses
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluator import Evaluation

MIN_WINNING_FRACTION = 2 / 3
"""The fraction of the validation windows that the reference must win."""
FEW_WINDOW_COUNT, FEW_WINDOW_RATIO = 3, 2.0
"""With fewer independent windows, the blend's error must be this multiple of the reference's."""
NEGLIGIBLE_ERROR_FRACTION = 1e-3
"""A blend whose error is below this fraction of the actuals is never replaced."""


def _get_comparable_mask(context: RunContext) -> Mask:
    """Return the windows that have two cycles of history, or all if the forecast has fewer.

    Models learn a season from two cycles, so their errors on less say nothing of the forecast.
    """
    evaluator = context.evaluator
    lengths = evaluator.cells.windows.origins - np.argmax(~np.isnan(evaluator.history))
    has_two_cycles = lengths >= 2 * evaluator.season
    return np.asarray(has_two_cycles | ~has_two_cycles[-1])


def measure_clear_gain(context: RunContext, reference: Evaluation) -> float:
    """Return the fraction of the active version's error that `reference` removes, if clearly.

    Over n independent windows the ratio of the errors must exceed 1 + 1 / sqrt(n); else return 0.
    """
    active, cells = context.evaluation, reference.cells
    is_used = ~np.isnan(active.correction_inputs.error + reference.correction_inputs.error)
    is_used &= _get_comparable_mask(context)[:, None]
    active_losses, reference_losses = (
        compute_mean(np.where(is_used, compute_point_losses(cells, e.point), np.nan), axis=1)
        for e in (active, reference)
    )
    is_scored = ~np.isnan(active_losses + reference_losses)
    errors, actuals = np.abs(cells.actual - active.point)[is_used], np.abs(cells.actual[is_used])
    if not is_scored.any() or errors.sum() <= NEGLIGIBLE_ERROR_FRACTION * actuals.sum():
        return 0.0
    active_losses, reference_losses = active_losses[is_scored], reference_losses[is_scored]
    power = 0.5 if cells.task.has_squared_metric else 1
    ratio = float(reference_losses.mean() / active_losses.mean()) ** power
    count = len(np.unique(cells.windows.rows[is_used])) / cells.task.horizon
    min_ratio = FEW_WINDOW_RATIO if count < FEW_WINDOW_COUNT else 1 + 1 / np.sqrt(count)
    is_consistent = np.mean(reference_losses < active_losses) >= MIN_WINNING_FRACTION
    return 1 - ratio if is_consistent and ratio * min_ratio < 1 else 0.0


@dataclass(frozen=True)
class ReplacementAction:
    """Makes seasonal naive the base. The blend never passed a test, so it needs none to lose."""

    code: ClassVar[str] = "replacement"
    is_repeated_on_update: ClassVar[bool] = True
    gain: float
    text: str = "Replace the blend by repeating the last cycle"
    cost: float = 1

    def get_evidence(self, context: RunContext) -> object:
        """Return the base that it would replace."""
        return context.recipe.base

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Record seasonal naive as the active version, with the transforms if it wins with them."""
        candidate = run.recipe.with_base(NAIVE_RECIPE.base)
        verdict = yield from judge_candidate(run, candidate, cause, is_suggested=False)
        if not measure_clear_gain(run.context, run.evaluator.evaluate(candidate)):
            candidate = candidate.model_copy(update={"transforms": (), "without_outliers": False})
            verdict = yield from judge_candidate(run, candidate, cause, is_suggested=False)
        if measure_clear_gain(run.context, run.evaluator.evaluate(candidate)):
            verdict = verdict.model_copy(update={"outcome": "better"})
        yield from publish_verdict(run, candidate, "repeating the last cycle", verdict, cause)


ACTION = ReplacementAction
