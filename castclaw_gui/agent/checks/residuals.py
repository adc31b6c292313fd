"""Searches the errors of the earlier windows for a pattern that a correction could remove."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from castclaw_gui.agent.actions.llm_advice import AdviceAction
from castclaw_gui.agent.actions.revision import RevisionAction
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.postprocess.corrections import fitting
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_rule
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs
from castclaw_gui.forecasting.postprocess.corrections.registry import propose_corrections
from castclaw_gui.project import events as ev

MIN_SUGGESTION_WINDOW_COUNT = 4
FOLD_COUNT = 4
MIN_NORMALIZED_GAIN = 0.8
"""The minimum self-normalised gain of a proposed pattern: about t = 2.4 for its coefficient."""
MIN_EXTENSION_GAIN_SUM = 2.4
"""A pattern extends a partial validation only if it removes this many windows' mean loss."""
MAX_SUGGESTION_COUNT = 3
MAX_COVARIATE_COUNT = 30
COMPLEXITY_DISCOUNT = 0.9
"""The factor on the gain for each regressor, so that the simpler of two equal patterns wins."""
SINGLE_YEAR_DISCOUNT, MIN_MONTH_DAY_COUNT = 0.5, 690
"""The factor for a run of months in errors of under two years. The same errors chose the months, so
cross-validation overstates their gain, and they would take a plain bias's significance level."""

_GAINS = WeakKeyDictionary[CorrectionInputs, dict[Correction, float]]()
"""An override or a constraint leaves a version's `correction_inputs`, and so these, unchanged."""


def check_residuals(context: RunContext) -> Finding:
    """Cross-validate each candidate correction, and propose those with the highest gains."""
    window_indices, version = np.flatnonzero(context.suggestion_mask), context.active.id
    if len(window_indices) < MIN_SUGGESTION_WINDOW_COUNT or not context.is_testable:
        windows = format_count(context.independent_window_count, "separate past window")
        return Finding(
            f"{version} has {windows}: too little history to tell whether its errors have a"
            " pattern.",
            "doubt",
        )
    error = context.evaluation.correction_inputs.error[window_indices]
    gains = _estimate_gains(context, window_indices)
    for event in context.state.list_events(ev.LibraryItemRetrieved, context.state.fresh_start_id):
        if (
            not event.payload.helped
            and isinstance(rule := event.payload.rule, Correction)
            and rule in gains
        ):
            gains[rule] /= 2
    is_partial = context.evaluator.windows.is_partial
    min_gain = MIN_EXTENSION_GAIN_SUM / context.independent_window_count if is_partial else 0
    best = sorted((c for c in gains if gains[c] > min_gain), key=lambda c: -gains[c])[
        :MAX_SUGGESTION_COUNT
    ]
    text = (
        f"On the {len(window_indices)} {'latest' if is_partial else 'earlier'} windows, actuals"
        f" differed from {version} by"
        f" {format_number(float(compute_mean(np.abs(error))))} on average, with a bias of"
        f" {format_number(float(compute_mean(-error)))}."
    )
    text += (
        "".join(f" A {describe_rule(c)} could remove {gains[c]:.1%} of the error." for c in best)
        or " The errors show no pattern."
    )
    actions = tuple(
        RevisionAction(context.recipe.with_adjustment(c), f"a {describe_rule(c)}", gains[c])
        for c in best
    )
    advice_actions = (AdviceAction(),) if context.has_language_model() else ()
    return Finding(
        text,
        "doubt" if best else "ok",
        (*actions, *advice_actions),
        figure=_create_error_chart(context, window_indices),
        needs_more_windows=bool(best),
    )


def _estimate_gains(context: RunContext, window_indices: np.ndarray) -> dict[Correction, float]:
    """Return the gain of each candidate that the active recipe lacks."""
    cached = _GAINS.setdefault(context.evaluation.correction_inputs, {})
    inputs = context.evaluation.correction_inputs.truncate_windows(window_indices[-1] + 1)
    candidates = [
        c
        for c in _generate_candidates(context, window_indices)
        if c not in context.recipe.adjustments
    ]
    cached |= {
        c: _estimate_gain(context, inputs, c, window_indices) for c in candidates if c not in cached
    }
    return {c: cached[c] for c in candidates}


def _generate_candidates(context: RunContext, window_indices: np.ndarray) -> Iterator[Correction]:
    """Yield the registered patterns' corrections, then level corrections with a scope."""
    cells, grid = context.evaluator.cells, context.evaluator.dataset.grid
    error = context.evaluation.correction_inputs.error[window_indices]
    limit = 4 * np.nanmedian(np.abs(error))
    error = np.clip(error, -limit, limit) if limit > 0 else error
    retrieved = context.state.find_last_event(ev.ContextRetrieved, context.state.fresh_start_id)
    columns = context.evaluator.task.known if retrieved or not context.recipe.is_supplied else ()
    yield from propose_corrections(grid, columns[:MAX_COVARIATE_COUNT])
    if grid.unit == "second":
        yield Correction(
            pattern="level",
            scope=Scope(hours=_find_biased_phases(cells.hours[window_indices] // 1, error, 24, 16)),
        )
    if grid.step_seconds < 3 * 86_400:
        yield Correction(
            pattern="level",
            scope=Scope(weekdays=_find_biased_phases(cells.weekdays[window_indices], error, 7, 5)),
        )
    else:
        months = _find_biased_phases(cells.months[window_indices] - 1, error, 12, 6)
        yield Correction(pattern="level", scope=Scope(months=tuple(month + 1 for month in months)))
    for advice in context.state.list_events(ev.AdviceReceived, context.state.fresh_start_id):
        yield from (Correction(pattern="level", scope=h.scope) for h in advice.payload.hypotheses)
    if retrieved and (country := retrieved.payload.country):
        yield Correction(pattern="level", scope=Scope(holidays=True), country=country)


def _find_biased_phases(
    phases: Floats, error: Floats, cycle: int, max_length: int
) -> tuple[int, ...]:
    """Return the consecutive `phases` of a cycle whose common error explains the most variance."""
    is_known = ~np.isnan(error)
    indices = phases[is_known].astype(int)
    sums, counts = (
        np.bincount(indices, error[is_known], cycle),
        np.bincount(indices, minlength=cycle),
    )
    runs = (np.arange(max_length)[:, None] + np.arange(cycle)) % cycle
    scores = sums[runs].cumsum(axis=0) ** 2 / np.maximum(counts[runs].cumsum(axis=0), 1)
    last_index, first_phase = divmod(int(scores.argmax()), cycle)
    return tuple(sorted(runs[: last_index + 1, first_phase].tolist()))


def _estimate_gain(
    context: RunContext,
    inputs: CorrectionInputs,
    correction: Correction,
    window_indices: np.ndarray,
) -> float:
    """Return the fraction of the loss that `correction` removes in cross-validation.

    Return 0 if that is not significant.
    """
    regressors, error = (
        fitting.build_design_matrix(correction, inputs)[window_indices],
        inputs.error[window_indices],
    )
    power = 2 if context.evaluator.task.has_squared_metric else 1
    folds, residuals = np.arange(len(window_indices)) % FOLD_COUNT, error.copy()
    for fold in range(FOLD_COUNT):
        is_held_out = folds == fold
        residuals[is_held_out] -= regressors[is_held_out] @ fitting.fit_coefficients(
            regressors[~is_held_out], error[~is_held_out], is_robust=power == 1
        )
    loss_reductions = np.nansum(np.abs(error) ** power - np.abs(residuals) ** power, axis=1)
    if loss_reductions.sum() <= MIN_NORMALIZED_GAIN * np.sqrt(loss_reductions @ loss_reductions):
        return 0.0
    gain = float(loss_reductions.sum() / np.nansum(np.abs(error) ** power))
    if correction == Correction(pattern="level"):
        return gain
    if correction.scope.months and np.ptp(inputs.cells.days[window_indices]) < MIN_MONTH_DAY_COUNT:
        gain *= SINGLE_YEAR_DISCOUNT
    return gain * COMPLEXITY_DISCOUNT ** min(regressors.shape[-1], 3)


def _create_error_chart(context: RunContext, window_indices: np.ndarray) -> ev.EvidenceChart:
    cells, error = (
        context.evaluator.cells,
        context.evaluation.correction_inputs.error[window_indices],
    )
    if context.evaluator.dataset.grid.unit == "second":
        hours = cells.hours[window_indices] // 1
        values = np.array([compute_mean(error[hours == hour]) for hour in range(24)])
        return ev.EvidenceChart.from_arrays(
            "Actual less forecast, by hour", "bar", [f"{h:02}" for h in range(24)], {"mean": values}
        )
    steps = range(1, error.shape[1] + 1)
    return ev.EvidenceChart.from_arrays(
        "Actual less forecast, by step",
        "bar",
        map(str, steps),
        {"mean": compute_mean(error, axis=0)},
    )


CHECK = Check("residuals", "residuals", check_residuals)
