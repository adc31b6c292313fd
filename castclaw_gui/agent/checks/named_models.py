"""Checks that each model that the analyst named, or installed as a checkpoint, has been run."""

from castclaw_gui.agent.actions.action import REQUESTED_GAIN
from castclaw_gui.agent.actions.model_trial import ModelTrialAction
from castclaw_gui.agent.actions.revision import RevisionAction
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.model_selection import (
    FALLBACK_MODEL,
    get_starting_weights,
    list_task_models,
)
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.recipe import Mix
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project.events import ModelFailed, Severity

CHECKPOINT_GAIN = 0.1
"""Ranks the trial before small corrections, which would use up the budget and the significance."""


def _propose_checkpoints(context: RunContext) -> Finding | None:
    """Propose a share for each installed checkpoint that the active recipe lacks."""
    recipe, share = context.recipe, ModelTrialAction.share
    names = [
        name
        for name in list_task_models(context)
        if model_registry.get_spec(name).is_checkpoint and name not in recipe.models
    ]
    if not names or recipe.is_supplied:
        return None
    # This proposal reads no errors, so every window may judge it.
    trials = tuple(
        RevisionAction(
            recipe.with_adjustment(Mix(members=((name, 1.0),), share=share)),
            f"a {share:.0%} share for {name}",
            CHECKPOINT_GAIN,
            is_tested_once=True,
            is_suggested=False,
        )
        for name in names
    )
    return Finding(f"The forecast has no share for {', '.join(names)}.", "ok", trials)


def check_named_models(context: RunContext) -> Finding | None:
    """Warn of named models that do not suit the series, and propose those outside the blend.

    A family's name does not request each of its members, so only model names count.
    """
    task, problem = context.evaluator.task, context.evaluator.get_problem()[0]
    if context.forced_models:
        return None
    if not task.models:
        return _propose_checkpoints(context)
    names = {name.strip().lower() for name in task.models}
    named = [
        spec
        for spec in model_registry.get_available_specs(context.state.embedded_models).values()
        if spec.name in names
    ]
    texts = [
        f"{spec.name} was left out, as {reason}."
        for spec in named
        if (reason := model_registry.describe_incompatibility(spec, problem))
    ]
    severity: Severity = "warning" if texts else "ok"
    usable = list_task_models(context) or (FALLBACK_MODEL,)
    # FALLBACK_MODEL always runs, as the benchmark. A stored blend may have other members than the
    # one that this release would start from.
    covered = {FALLBACK_MODEL, *get_starting_weights(context), *dict(context.recipe.base)}
    unused = [spec.name for spec in named if spec.name in usable and spec.name not in covered]
    if unused:
        texts.append(f"The starting blend has no share for {', '.join(unused)}.")
    assert context.state.task
    trials = tuple(
        ModelTrialAction(name, REQUESTED_GAIN, 3) for name in unused if context.state.task.budget
    )
    return Finding(" ".join(texts), severity, trials) if texts else _propose_checkpoints(context)


CHECK = Check("named", "named models", check_named_models, event_types=(ModelFailed,))
