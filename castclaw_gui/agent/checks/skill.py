"""Compares the forecast with seasonal naive, and proposes other models."""

import numpy as np

from castclaw_gui.agent.actions.action import Action
from castclaw_gui.agent.actions.challenge import ChallengeAction
from castclaw_gui.agent.actions.model_trial import ModelTrialAction
from castclaw_gui.agent.actions.replacement import ReplacementAction, measure_clear_gain
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.gate import MIN_WINDOW_COUNT
from castclaw_gui.agent.model_selection import (
    FALLBACK_MODEL,
    NAIVE_RECIPE,
    list_task_models,
    list_unused_models,
)
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.recipe import PRIOR
from castclaw_gui.forecasting.evaluation.metrics import compute_mean

MIN_SKILL = 0.03
TIE_TOLERANCE = 0.01
MAX_TRIAL_COUNT = 2
COMBINATION_CHALLENGE_GAIN = 1.0
"""Combining removes most of the bias that a correction could, so our models are tested before any
corrections use up the gate's significance."""


def compute_skill(context: RunContext, windows: Mask | None = None) -> float:
    """Return the fraction of seasonal naive's validation loss that the active version removes.

    If `windows` is set, only the windows in that mask are used.
    """
    evaluator = context.evaluator
    active, naive = (
        evaluator.evaluate(recipe).correction_inputs.error[:-1]
        for recipe in (context.recipe, NAIVE_RECIPE)
    )
    is_used = ~np.isnan(active + naive) & (True if windows is None else windows[:, None])
    power = 2 if evaluator.task.has_squared_metric else 1
    active, naive = (
        compute_mean(np.abs(error[is_used]) ** power) ** (1 / power) for error in (active, naive)
    )
    return float(1 - active / naive) if naive > 0 else np.nan


def _propose_replacement(context: RunContext) -> ReplacementAction | None:
    """Return the action that replaces the blend, if seasonal naive clearly beats it."""
    recipe, is_chosen = context.recipe, context.evaluator.task.models or context.forced_models
    if is_chosen or recipe.is_supplied or recipe.base == NAIVE_RECIPE.base:
        return None
    gain = measure_clear_gain(context, context.evaluator.evaluate(NAIVE_RECIPE))
    return ReplacementAction(gain) if gain else None


def check_skill(context: RunContext) -> Finding | None:
    """Report the skill against seasonal naive, and propose other models where it is low."""
    skill, actions = compute_skill(context), list[Action]()
    if (replacement := _propose_replacement(context)) is not None:
        text = f"Repeating the last cycle clearly beats {context.active.id} in validation."
        return Finding(text, "warning", (replacement,), needs_more_windows=True)
    if np.isnan(skill):
        return None
    margin = f"{abs(skill):.0%} {'below' if skill > 0 else 'above'}"
    text = (
        f"On the validation windows, {context.active.id}'s error is"
        f" {'about' if abs(skill) < TIE_TOLERANCE else margin} that of repeating the last cycle."
    )
    if context.recipe.is_supplied:
        if (
            context.evaluator.task.models != (PRIOR,)
            and context.validation_mask.sum() >= MIN_WINDOW_COUNT
        ):
            gain = (
                COMBINATION_CHALLENGE_GAIN if context.recipe.combination else ChallengeAction.gain
            )
            actions.append(ChallengeAction(gain=gain))
    elif (
        context.is_testable
        and context.suggestion_mask.sum() >= MIN_WINDOW_COUNT
        and compute_skill(context, context.suggestion_mask) < MIN_SKILL
    ):
        actions += [
            ModelTrialAction(name, gain=0.02, cost=3)
            for name in list_unused_models(context)[:MAX_TRIAL_COUNT]
        ]
        is_fallback_allowed = (
            not context.evaluator.task.models or FALLBACK_MODEL in list_task_models(context)
        )
        if (
            is_fallback_allowed
            and (early_skill := compute_skill(context, context.suggestion_mask)) < 0
        ):
            actions.append(
                ModelTrialAction(FALLBACK_MODEL, gain=min(-early_skill, 0.5), cost=1, share=0.5)
            )
    if context.recipe.base == NAIVE_RECIPE.base and not context.evaluator.task.models:
        return Finding("Repeating the last cycle beat the blend of models.", actions=tuple(actions))
    if skill <= 0:
        text += " It does not beat the naive forecast."
        return Finding(text, "warning", tuple(actions), needs_more_windows=True)
    return Finding(text, actions=tuple(actions), needs_more_windows=bool(actions))


CHECK = Check("models", "skill", check_skill)
