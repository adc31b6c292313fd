"""Puts a candidate through the gate, and records the outcome."""

import numpy as np

from castclaw_gui.agent import gate
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.steps.model_execution import evaluate_recipe
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.agent.steps.validation import extend_validation, list_look_counts
from castclaw_gui.domain.grid import DAY_SECONDS, Mask
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.domain.scope import Scope
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.evaluation.horizon_error import compute_point_losses
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event

EXTENSION_REASON = "The test of a candidate needs them."


def judge_candidate(
    run: Run, candidate: Recipe, cause: int, is_suggested: bool, where: Mask | None = None
) -> Steps[Verdict]:
    """Compare `candidate` with the active version in the cells `where`, or where they differ.

    If `is_suggested`, past errors suggested it, and only the later windows are used. A partial
    validation is extended first, so no candidate passes on fewer windows than the default.
    """
    yield from extend_validation(run, cause, EXTENSION_REASON)
    return (yield from compare_candidate(run, candidate, cause, is_suggested, where))


def judge_sequentially(run: Run, candidate: Recipe, cause: int) -> Steps[Verdict]:
    """Judge `candidate` on all windows, and on older ones too while it is promising but unproven.

    The looks share the attempt's significance level. Their number is fixed before the first.
    """
    yield from extend_validation(run, cause, EXTENSION_REASON)
    counts = list_look_counts(run.evaluator)
    for count in counts:
        yield from extend_validation(run, cause, EXTENSION_REASON, count)
        verdict = gate.reduce_significance_level(
            (yield from compare_candidate(run, candidate, cause, False)), count / sum(counts)
        )
        if verdict.outcome == "better" or not gate.is_promising(verdict):
            break
    return verdict


def find_futility_verdict(run: Run, candidate: Recipe, cause: int) -> Steps[Verdict | None]:
    """Return a rejection if a partial validation promises no gain from `candidate`, else None."""
    if not run.evaluator.windows.is_partial:
        return None
    verdict = yield from compare_candidate(run, candidate, cause, False)
    if gate.is_promising(verdict):
        return None
    outcome = "worse" if verdict.outcome == "worse" else "no_better"
    return verdict.model_copy(update={"outcome": outcome, "change": verdict.change or 0.0})


def compare_candidate(
    run: Run, candidate: Recipe, cause: int, is_suggested: bool, where: Mask | None = None
) -> Steps[Verdict]:
    """Return the verdict of `judge_candidate` on the current windows, without extending them."""
    candidate_evaluation, active_evaluation = (
        (yield from evaluate_recipe(run, candidate, cause)),
        run.context.evaluation,
    )
    windows = candidate_evaluation.cells.windows
    # A period that either recipe marks as abnormal is excluded for both.
    is_excluded = np.isnan(
        candidate_evaluation.correction_inputs.error
        + active_evaluation.correction_inputs.error
        + candidate_evaluation.compute_losses()
        + active_evaluation.compute_losses()
    )
    active_losses, candidate_losses = (
        metrics.compute_mean(np.where(is_excluded, np.nan, e.compute_losses()), axis=1)[:-1]
        for e in (active_evaluation, candidate_evaluation)
    )
    is_compared = (
        (candidate_evaluation.point != active_evaluation.point) & ~is_excluded
        if where is None
        else where
    )
    is_used = is_compared[:-1].any(axis=1) & ~np.isnan(active_losses)
    if is_suggested and run.context.suggestion_mask.any():
        is_used &= windows.completed_counts[:-1] > np.flatnonzero(run.context.suggestion_mask)[-1]
    rows = windows.rows[:-1][is_used]
    return gate.compare_window_losses(
        active_losses[is_used],
        candidate_losses[is_used],
        rows,
        run.evaluator,
        lambda first: 1 + _count_earlier_attempts(run, first, candidate),
    )


def judge_on_precedents(run: Run, candidate: Recipe, cause: int, scope: Scope) -> Steps[Verdict]:
    """Compare `candidate` with the active version on each past day, or longer step, in `scope`."""
    evaluations = (
        (yield from evaluate_recipe(run, run.recipe, cause)),
        (yield from evaluate_recipe(run, candidate, cause)),
    )
    cells = evaluations[0].cells
    losses = [compute_point_losses(cells, evaluation.point) for evaluation in evaluations]
    mask = cells.get_scope_mask(scope) & ~np.isnan(losses[0] + losses[1])
    mask &= ~run.evaluator.get_abnormal_mask(candidate.without, cells)
    # A learnt size is zero on the first days, which then say nothing of the candidate.
    is_changed = mask & (evaluations[0].point != evaluations[1].point)
    if len(np.unique(cells.days[is_changed])) >= gate.MIN_WINDOW_COUNT:
        mask = is_changed
    days, indices = np.unique(cells.days[mask], return_inverse=True)
    active_losses, candidate_losses = (
        np.bincount(indices, values[mask]) / np.bincount(indices) for values in losses
    )
    max_gap = 1.5 * max(1, cells.dataset.grid.step_seconds / DAY_SECONDS)
    return gate.compare_window_losses(
        active_losses,
        candidate_losses,
        cells.windows.rows[mask],
        run.evaluator,
        lambda first: 1 + _count_earlier_attempts(run, first, candidate),
        group_count=1 + int(np.count_nonzero(np.diff(days) > max_gap)),
    )


def _count_earlier_attempts(run: Run, first: str, candidate: Recipe) -> int:
    """Count the other candidates for this target whose test period reaches the time `first`."""
    tried = {
        version.forecast.recipe.without_statements()
        for version in run.state.versions
        if (verdict := version.forecast.verdict)
        and verdict.p_value is not None
        and verdict.last >= first
        and version.task.payload.task.target == run.evaluator.task.target
    }
    return len(tried - {candidate.without_statements()})


def publish_verdict(
    run: Run, candidate: Recipe, name: str, verdict: Verdict, cause: int
) -> Steps[Event[ev.Forecast]]:
    """Record `candidate` as the active version if `verdict` is a pass, else as rejected."""
    has_passed = verdict.outcome == "better"
    outcome = f"replaces {run.active.id}" if has_passed else f"was rejected against {run.active.id}"
    reason = (
        f"{name[0].upper()}{name[1:]} {outcome}: {verdict.describe(run.evaluator.task.metric)}."
    )
    return (
        yield from publish_version(
            run,
            candidate,
            "revision",
            reason,
            cause,
            "active" if has_passed else "rejected",
            verdict,
        )
    )
