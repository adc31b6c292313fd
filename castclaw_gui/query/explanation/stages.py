"""What corrections, overrides and limits added to a version, read from its stored outputs."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Mix, Recipe
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_rule
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import describe_adjustment
from castclaw_gui.project.versions import Version
from castclaw_gui.query.sources.version_arrays import load_version_arrays

type Cause = tuple[str, str]
"""The kind of cause, and the name of the driver or correction, or ""."""


def compute_stage_effects(state: State, version: Version) -> dict[Cause, Floats]:
    """Return what each stage after the models added to `version`, as series by steps."""
    arrays = load_version_arrays(state, version)
    total, step_count = arrays.total, len(arrays.total.rows)
    if arrays.series:
        point = arrays.series["point"][:, -1, :step_count]
        validated, unadjusted = (
            arrays.series.get(name, point)[:, :step_count] for name in ("validated", "unadjusted")
        )
        return {("corrections", ""): validated - unadjusted, ("overrides", ""): point - validated}
    overrides = total.point - total.validated
    limits = np.where(overrides == 0, total.point - total.unconstrained, 0)
    effects = {("overrides", ""): overrides, ("overrides", "limits"): limits}
    forecast = version.forecast
    if forecast.recipe.adjustments or forecast.what_if or forecast.scenario:
        effects |= _evaluate_adjustments(state, version, total.validated - limits)
    return {cause: np.nan_to_num(effect)[None] for cause, effect in effects.items()}


def replay_recipes(state: State, version: Version, recipes: Sequence[Recipe]) -> list[Floats]:
    """Return the point forecast of each of `recipes` on the data of `version`, of one series.

    Return an empty list if the record lacks a model output that one of them needs.
    """
    version_state = state.get_state_at(version.event.id)
    calendars = load_calendars(version_state)
    is_held_out = version.forecast.change == "final"
    evaluator = Evaluator(version.task.payload.task, state.load_version_dataset(version), calendars)
    evaluator.set_window_count(version_state.window_count)
    outputs = {event.payload.key: event.payload.arrays for event in state.list_events(ev.ModelRun)}
    points = []
    for recipe in recipes:
        for job in evaluator.list_jobs(recipe, is_held_out):
            if job.key not in outputs:
                return []
            evaluator.set_output(job, state.blobs.load_arrays(outputs[job.key]))
        evaluation = evaluator.evaluate(recipe, is_held_out)
        points.append(np.asarray(evaluation.point[-1][evaluation.cells.windows.rows[-1] >= 0]))
    return points


def _evaluate_adjustments(state: State, version: Version, final: Floats) -> dict[Cause, Floats]:
    """Return the effect of each adjustment and of a what-if; none if outputs are missing."""
    forecast, recipe = version.forecast, version.forecast.recipe.without_statements()
    recipes = [
        recipe.model_copy(update={"adjustments": recipe.adjustments[:count]})
        for count in range(len(recipe.adjustments) + 1)
    ]
    if version.task.payload.task.by or not (points := replay_recipes(state, version, recipes)):
        return {}
    effects: dict[Cause, Floats] = {}
    for adjustment, effect in zip(recipe.adjustments, np.diff(points, axis=0), strict=True):
        task = version.task.payload.task
        is_mix = isinstance(adjustment, Mix)
        name = describe_adjustment(adjustment, task) if is_mix else describe_rule(adjustment)
        cause = "corrections", name
        effects[cause] = effects.get(cause, 0) + effect
    if forecast.what_if:
        effects["drivers", forecast.what_if.column] = final - points[-1]
    elif scenario := forecast.scenario:
        columns = dict.fromkeys(change.column for change in scenario.changes)
        effects["drivers", ", ".join(columns) or scenario.name] = final - points[-1]
    return effects
