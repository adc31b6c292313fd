"""Selects the models that a run may use."""

from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.recipe import PRIOR, Recipe
from castclaw_gui.forecasting.blend import compute_starting_weights
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State

FALLBACK_MODEL = "seasonal-naive"
"""Used if no other model works. Every forecast is compared with it."""
NAIVE_RECIPE = Recipe(base=((FALLBACK_MODEL, 1.0),))


def list_usable_models(context: RunContext) -> tuple[str, ...]:
    """Return the models that can run on this machine, suit the series and have not failed."""
    state = context.state
    failed = {e.payload.model for e in state.list_events(ev.ModelFailed, state.fresh_start_id)}
    suitable = model_registry.list_usable_models(
        context.evaluator.get_problem()[0], _list_stored_models(state)
    )
    return context.forced_models or tuple(name for name in suitable if name not in failed)


def list_task_models(context: RunContext, names: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Return the usable models among `names` or, if that is empty, among the task's."""
    if context.forced_models:
        return context.forced_models
    stored = _list_stored_models(context.state)
    requested = tuple(name for name in names or context.evaluator.task.models if name != PRIOR)
    resolved = (
        model_registry.resolve_model_names(requested, stored)
        if requested
        else model_registry.list_default_models(stored)
    )
    usable = list_usable_models(context)
    return tuple(name for name in resolved if name in usable)


def get_starting_weights(context: RunContext) -> dict[str, float]:
    """Return the starting blend of the task's usable models, or of `FALLBACK_MODEL` if none."""
    names = list_task_models(context) or (FALLBACK_MODEL,)
    return compute_starting_weights(context.evaluator.get_problem()[0], names)


def list_unused_models(context: RunContext) -> list[str]:
    """Return the task's fitted models that are not in the active recipe, cheapest first."""
    specs = {name: model_registry.get_spec(name) for name in list_task_models(context)}
    return sorted(
        (n for n in specs if n not in context.recipe.models and specs[n].fitting != "origin"),
        key=lambda n: specs[n].cost,
    )


def list_untried_models(context: RunContext) -> list[str]:
    """Return the models for "try another model": the task's, then darts' if the task names none."""
    is_unrestricted = not context.forced_models and not context.evaluator.task.models
    darts_models = list_task_models(context, ("darts",)) if is_unrestricted else ()
    unused_darts_models = (name for name in darts_models if name not in context.recipe.models)
    return [*list_unused_models(context), *unused_darts_models]


def _list_stored_models(state: State) -> set[str]:
    """Return the models whose files the project holds. Those run with or without torch."""
    runs = state.list_events(ev.ModelRun, state.fresh_start_id)
    return {*state.embedded_models, *(e.payload.model for e in runs if e.payload.files)}
