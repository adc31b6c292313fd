"""The analyst's own blend of models and columns, which stays in force until it is undone."""

import numpy as np

from castclaw_gui.agent.model_selection import list_usable_models
from castclaw_gui.agent.run import Run
from castclaw_gui.domain.column_names import COLUMN_PREFIX, find_column, format_name_list
from castclaw_gui.domain.operations import Blend
from castclaw_gui.domain.recipe import (
    PRIOR,
    Combination,
    Mix,
    Recipe,
    Weights,
    describe_members,
)
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.system.errors import InvalidInputError

ACTIVE_MEMBER = "forecast"
"""The member of a blend that denotes the active forecast."""
WEIGHT_SUM_TOLERANCE = 0.02
"""Admits rounded weights, such as three times 33%."""


def adopt_blend(run: Run, blend: Blend, cause: int) -> None:
    """Record `blend` as the recipe to publish. Raise `InvalidInputError` if it cannot be made."""
    if run.evaluator.task.by:
        raise InvalidInputError("A blend of your own needs a forecast of one series.")
    weights = _resolve_weights(run, blend)
    members = tuple(item for item in weights if item[0] != ACTIVE_MEMBER)
    if not members:
        raise InvalidInputError("Name a model or a column to blend with.")
    columns = tuple((name.removeprefix(COLUMN_PREFIX), weight) for name, weight in weights)
    task = run.evaluator.task
    if task.other_priors and {n for n, _ in weights} <= {
        COLUMN_PREFIX + column for column in task.supplied_columns
    }:
        _propose_own_weights(run, columns, cause)
        return
    if members == weights:
        recipe = run.recipe.with_base(members) if run.state.active else Recipe(base=members)
    elif run.state.active:
        share = sum(weight for _, weight in members)
        mix = Mix(members=tuple((name, weight / share) for name, weight in members), share=share)
        recipe = run.recipe.with_adjustment(mix)
    else:
        raise InvalidInputError("There is no forecast to blend with yet.")
    _require_members(run, recipe)
    text = f"Your own choice, which has not passed a test: {describe_members(weights)}."
    adopted = ev.RecipeAdopted(title="Your blend", text=text, recipe=recipe, is_pinned=True)
    run.record.add_event(adopted, cause)


def _propose_own_weights(run: Run, weights: Weights, cause: int) -> None:
    """Record `weights` of the supplied forecasts as a candidate, pinned if the last blend was."""
    recipe = run.recipe if run.state.active else run.evaluator.create_recipe(((PRIOR, 1.0),))
    adopted = ev.RecipeAdopted(
        title="Your blend",
        text=f"Your own choice, to be tested: {describe_members(weights)}.",
        recipe=recipe.with_combination(Combination(weights=weights)),
        is_pinned=run.state.pinned_recipe is not None,
        is_candidate=True,
    )
    run.record.add_event(adopted, cause)


def carry_over_blend(run: Run, recipe: Recipe) -> None:
    """Adopt the blend `recipe` of the preceding task again, or record why it has lapsed."""
    payload: ev.Payload
    try:
        _require_members(run, recipe)
        text = "Your own blend, carried over."
        payload = ev.RecipeAdopted(title="Your blend", text=text, recipe=recipe, is_pinned=True)
    except InvalidInputError as error:
        payload = ev.ReplySent(title="Note", text=f"Your blend no longer applies. {error}")
    run.record.add_event(payload, run.state.fresh_start_id)


def _resolve_weights(run: Run, blend: Blend) -> Weights:
    """Return the members of `blend` by their names in a recipe, with weights that sum to 1."""
    names = [_resolve_member(run, member) for member in blend.members]
    weights = blend.weights or (1 / max(1, len(names)),) * len(names)
    if len(weights) != len(names) or len(set(names)) != len(names):
        raise InvalidInputError("Name each member of the blend once, with one weight each.")
    total = sum(weights)
    if min(abs(total - 1), abs(total / 100 - 1)) > WEIGHT_SUM_TOLERANCE:
        percent = 100 * total if max(weights, default=0) <= 1 else total
        raise InvalidInputError(f"The blend's weights add up to {percent:g}%, not to 100%.")
    return tuple((n, weight / total) for n, weight in zip(names, weights, strict=True) if weight)


def _resolve_member(run: Run, member: str) -> str:
    state, task = run.state, run.evaluator.task
    if member == ACTIVE_MEMBER:
        return member
    if member == PRIOR and not task.prior_column:
        raise InvalidInputError("The project has no supplied forecast to blend with.")
    if column := task.prior_column if member == PRIOR else find_column(member, state.columns):
        return COLUMN_PREFIX + column
    models = model_registry.resolve_model_names([member], state.embedded_models)
    if len(models) > 1:
        raise InvalidInputError(f"Name one of {format_name_list(models)} in place of {member}.")
    return models[0]


def _require_members(run: Run, recipe: Recipe) -> None:
    """Raise `InvalidInputError` unless each member of `recipe` can forecast the whole horizon."""
    task, cells = run.evaluator.task, run.evaluator.all_cells
    if unusable := set(recipe.models) - set(list_usable_models(run.context)):
        raise InvalidInputError(
            f"{format_name_list(sorted(unusable))} cannot forecast this series."
        )
    if recipe.is_supplied and not task.prior_column:
        raise InvalidInputError("The task has no supplied forecast.")
    if removed := sorted(dict(recipe.own_weights).keys() - set(task.supplied_columns)):
        raise InvalidInputError(f"{removed[0]} is no longer a supplied forecast.")
    mixed = [member for a in recipe.adjustments if isinstance(a, Mix) for member in a.members]
    columns = (
        name.removeprefix(COLUMN_PREFIX)
        for name, _ in (*recipe.base, *mixed)
        if name.startswith(COLUMN_PREFIX)
    )
    is_forecast_step = (cells.windows.rows >= 0)[cells.windows.anchor :]
    for column in columns:
        # A column that is not known ahead would give each past window its own future.
        if (
            column not in run.evaluator.dataset.columns
            or column in (task.target, *task.past)
            or np.isnan(cells.get_column(column)[cells.windows.anchor :][is_forecast_step]).any()
        ):
            raise InvalidInputError(
                f"{column} is not known ahead for the whole horizon, so it cannot be blended."
            )
