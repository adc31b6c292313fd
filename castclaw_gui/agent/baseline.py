"""The changes that do not go through the gate.

They are the first version, the starting blend, constraint repairs and the analyst's overrides.
"""

from contextlib import suppress

import numpy as np

from castclaw_gui.agent.active_constraints import partition_constraints
from castclaw_gui.agent.gate import MIN_GAIN
from castclaw_gui.agent.model_selection import get_starting_weights
from castclaw_gui.agent.run import ModelFailedError, Run, Steps
from castclaw_gui.agent.steps.judging import compare_candidate, judge_candidate
from castclaw_gui.agent.steps.model_execution import evaluate_recipe, run_starting_blend
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.agent.steps.suspect_scenario import ensure_suspect_scenario
from castclaw_gui.agent.steps.validation import (
    add_window_count_event,
    extend_validation,
    list_slow_models,
    select_initial_count,
    use_window_count,
)
from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.recipe import PRIOR, Combination, Recipe, describe_members
from castclaw_gui.forecasting.postprocess.constraint_solver import list_violated_constraints
from castclaw_gui.project import data_versions
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State

BLEND_REASON = "The starting blend: fixed weights on diverse models, chosen before any was scored."


def apply_statements(recipe: Recipe, run: Run) -> Recipe:
    """Return `recipe` with the current statements, and without those that were withdrawn."""
    state = run.state
    withdrawn_adjustments = [
        state.versions[test.version - 1].forecast.recipe.adjustments[-1:]
        for test in (
            e.payload for e in state.list_events(ev.HypothesisTested, state.fresh_start_id)
        )
        if test.version
        and test.outcome == "supported"
        and test.statement.kind == "hypothesis"
        and test.statement not in state.statements
    ]
    constraints = partition_constraints(run.context)[0]
    # A recipe that already rounds keeps its method, so that an unrelated edit moves no value.
    was_rounded = any(constraint.whole for constraint in recipe.constraints)
    is_rounded = any(constraint.whole for constraint in constraints)
    return recipe.model_copy(
        update={
            "constraints": constraints,
            "keeps_totals": is_rounded and (recipe.keeps_totals or not was_rounded),
            "overrides": tuple(s for s in state.statements if isinstance(s, Override)),
            "without": tuple(period for period in recipe.without if period in state.statements),
            "adjustments": tuple(
                a for a in recipe.adjustments if (a,) not in withdrawn_adjustments
            ),
        }
    )


def ensure_active_version(run: Run, cause: int) -> Steps[None]:
    """Ensure that there is an active version that is evaluated and satisfies every statement."""
    previous_state = data_versions.get_preceding_state(run.state)
    previous_version = previous_state.active if run.evaluator.task.fitted else None
    if run.state.active is None:
        previous_recipe = previous_version.forecast.recipe if previous_version else None
        if run.evaluator.task.prior_column:
            yield from _publish_supplied_forecast(run, cause, previous_recipe)
        else:
            yield from _publish_first_blend(run, cause, previous_recipe)
    if run.state.window_count == 0:
        # Pending constraints and overrides need no model, so they do not wait for validation.
        yield from publish_statement_changes(run)
        yield from extend_validation(run, cause, count=select_initial_count(run, run.recipe))
    if run.recipe.combination == Combination() and not any(
        e.payload.change == "start"
        for e in run.state.list_events(ev.Forecast, run.state.fresh_start_id)
    ):
        yield from _publish_learnt_combination(run, cause)
    # An update that was interrupted after its first version must still carry the recipe over.
    is_carried = previous_version and not previous_state.pinned_recipe
    if is_carried and not _is_carry_over_complete(run.state):
        yield from publish_statement_changes(run)
        yield from _carry_over_recipe(run, previous_state, cause)
    yield from publish_statement_changes(run)
    yield from evaluate_recipe(run, run.recipe, cause)
    forecasts = run.state.list_events(ev.Forecast, run.state.fresh_start_id)
    if not (run.evaluator.task.prior_column or run.state.pinned_recipe) and not any(
        e.payload.change in ("start", "carried") or e.payload.verdict for e in forecasts
    ):
        yield from _publish_starting_blend(run, run.recipe, cause)
    for adopted in run.state.list_events(ev.RecipeAdopted, run.state.fresh_start_id)[-1:]:
        if adopted.id not in run.state.cause_ids:
            recipe = apply_statements(adopted.payload.recipe, run)
            if recipe.combination:
                recipe = yield from _set_fallback(run, recipe, cause)
            yield from evaluate_recipe(run, recipe, cause)
            if adopted.payload.is_candidate:
                yield from _test_own_weights(run, recipe, adopted)
            else:
                text = adopted.payload.text
                yield from publish_version(run, recipe, "override", text, adopted.id)
    yield from ensure_suspect_scenario(run, cause)


def _test_own_weights(run: Run, recipe: Recipe, adopted: ev.Event[ev.RecipeAdopted]) -> Steps[None]:
    """Judge the analyst's weights. Unless they pass or are pinned, they become a scenario."""
    verdict = yield from judge_candidate(run, recipe, adopted.id, is_suggested=False)
    score = verdict.describe(run.evaluator.task.metric)
    reason = (
        f"Your {describe_members(recipe.own_weights)} was tested against the forecast: {score}."
    )
    change: ev.Change = "override" if adopted.payload.is_pinned else "revision"
    standing: ev.Standing = "active"
    if adopted.payload.is_pinned or verdict.outcome == "better":
        reason += " It is now the forecast."
    else:
        standing = "scenario"
        number = len(run.state.versions) + 1
        reason += f" The forecast is unchanged. To use your weights anyway, say “adopt v{number}”."
    event = yield from publish_version(run, recipe, change, reason, adopted.id, standing, verdict)
    reply = ev.ReplySent(title="Your blend", text=reason, evidence=(event.id,))
    yield from run.record_event(reply, adopted.id)


def _publish_learnt_combination(run: Run, cause: int) -> Steps[None]:
    """Replace the mean of the supplied forecasts by learnt weights, unless the gate rejects them.

    The mean has passed no test, and has no defence against a forecast that fails later.
    """
    recipe = run.recipe.with_combination(Combination(is_learnt=True))
    verdict = yield from compare_candidate(run, recipe, cause, is_suggested=False)
    is_worse = verdict.outcome == "worse" and (verdict.change or 0) >= MIN_GAIN
    # The verdict is not stored: it accepts nothing, so it uses none of the gate's significance.
    score = verdict.model_copy(update={"outcome": "better"}).describe(run.evaluator.task.metric)
    outcome = "was rejected against" if is_worse else "replaces"
    reason = f"A combination with weights learnt from past errors {outcome} the mean: {score}."
    standing: ev.Standing = "rejected" if is_worse else "active"
    yield from publish_version(run, recipe, "start", reason, cause, standing)


def _is_carry_over_complete(state: State) -> bool:
    changes = (e.payload.change for e in state.list_events(ev.Forecast, state.fresh_start_id))
    return "carried" in changes or bool(
        state.find_last_event(ev.CheckCompleted, state.fresh_start_id)
    )


def _publish_starting_blend(run: Run, recipe: Recipe, cause: int) -> Steps[None]:
    weights = yield from run_starting_blend(run, recipe, cause)
    if weights != recipe.base:
        yield from publish_version(run, recipe.with_base(weights), "start", BLEND_REASON, cause)


def _carry_over_recipe(run: Run, previous_state: State, cause: int) -> Steps[None]:
    """After an update, keep the adjustments that passed the gate if they still lower the error.

    The analyst's hypotheses are left out, and tested again later.
    """
    assert previous_state.active
    previous_recipe = previous_state.active.forecast.recipe
    hypothesis_versions = [
        previous_state.versions[n - 1]
        for e in previous_state.list_events(ev.HypothesisTested, previous_state.fresh_start_id)
        if (n := e.payload.version)
        and e.payload.outcome == "supported"
        and e.payload.statement.kind == "hypothesis"
    ]
    hypothesis_adjustments = {
        version.forecast.recipe.adjustments[-1] for version in hypothesis_versions
    }
    updates = {
        "adjustments": tuple(
            a for a in previous_recipe.adjustments if a not in hypothesis_adjustments
        ),
        "without": (),
        "transforms": run.recipe.transforms,
        "constraints": (),
        "fallback": (),
    }
    recipe = apply_statements(previous_recipe.model_copy(update=updates), run)
    if not run.recipe.is_supplied:
        recipe = recipe.model_copy(update={"base": run.recipe.base})
    elif previous_recipe.is_supplied:
        # The analyst's weights that passed the gate are carried over; learnt ones were just judged.
        combination = (recipe if recipe.own_weights else run.recipe).combination
        recipe = recipe.model_copy(
            update={"fallback": run.recipe.fallback, "combination": combination}
        )
    if recipe.without_statements() == run.recipe.without_statements():
        return
    with suppress(ModelFailedError):
        is_partial = run.evaluator.windows.is_partial
        verdict = yield from compare_candidate(run, recipe, cause, is_suggested=not is_partial)
        change = verdict.recent_change or verdict.change
        # The sign of a difference on a few windows is mostly noise.
        is_better = verdict.outcome != "worse" if is_partial else change is None or change < 0
        outcome = "carried over" if is_better else "dropped"
        reason = f"The recipe of {previous_state.active.id}, {outcome}"
        if change is not None:
            reason += (
                f": its {run.evaluator.task.metric.upper()} is {abs(change):.1%}"
                f" {'below' if change < 0 else 'above'} that of {run.active.id}"
            )
        yield from publish_version(
            run, recipe, "carried", f"{reason}.", cause, "active" if is_better else "rejected"
        )


def _select_update_count(run: Run, recipe: Recipe, previous_recipe: Recipe) -> int:
    """Return the window count of an update that starts from `recipe`."""
    base = previous_recipe.base if recipe.is_supplied else recipe.base
    updates = {"base": base, "adjustments": previous_recipe.adjustments}
    return select_initial_count(run, recipe.model_copy(update=updates))


def _publish_first_blend(run: Run, cause: int, previous_recipe: Recipe | None) -> Steps[None]:
    """Publish the starting blend, before any validation unless its outputs are cheap to get.

    They are cheap for a single quick model, and after an update, which reuses stored ones.
    """
    evaluator, weights = run.evaluator, tuple(get_starting_weights(run.context).items())
    recipe = apply_statements(evaluator.create_recipe(weights), run)
    count = evaluator.windows.default_count
    if previous_recipe:
        count = _select_update_count(run, recipe, previous_recipe)
    elif evaluator.has_own_windows and (len(weights) > 1 or list_slow_models(recipe)):
        count = 0
    with use_window_count(run, count):
        recipe = recipe.with_base((yield from run_starting_blend(run, recipe, cause)))
        add_window_count_event(run, cause)
        yield from publish_version(
            run, recipe, "start" if previous_recipe else "first", BLEND_REASON, cause
        )


def _set_fallback(run: Run, recipe: Recipe, cause: int) -> Steps[Recipe]:
    """Return `recipe` with the starting blend as its fallback, only if it lacks a step."""
    recipe, evaluator = recipe.model_copy(update={"fallback": ()}), run.evaluator
    supplied = evaluator.evaluate(recipe.model_copy(update={"adjustments": ()})).correction_inputs
    if not np.isnan(supplied.point[-1][evaluator.cells.windows.rows[-1] >= 0]).any():
        return recipe
    fallback = yield from run_starting_blend(run, recipe, cause)
    return recipe.model_copy(update={"fallback": fallback})


def _publish_supplied_forecast(run: Run, cause: int, previous_recipe: Recipe | None) -> Steps[None]:
    recipe, evaluator = run.evaluator.create_recipe(((PRIOR, 1.0),)), run.evaluator
    reason = f"Your own forecast, {evaluator.task.prior_column}, as you supplied it."
    if evaluator.task.other_priors:
        recipe = recipe.with_combination(Combination())
        reason = (
            f"The mean of the supplied forecasts: {', '.join(evaluator.task.supplied_columns)}."
        )
    if previous_recipe:
        with use_window_count(run, _select_update_count(run, recipe, previous_recipe)):
            add_window_count_event(run, cause)
    recipe = yield from _set_fallback(run, recipe, cause)
    constraints = partition_constraints(run.context)[0]
    if not list_violated_constraints(
        (yield from evaluate_recipe(run, recipe, cause)).point[-1], constraints, evaluator.cells
    ):
        is_rounded = any(constraint.whole for constraint in constraints)
        recipe = recipe.model_copy(update={"constraints": constraints, "keeps_totals": is_rounded})
    yield from publish_version(run, recipe, "first", reason, cause, against=constraints)


def publish_statement_changes(run: Run) -> Steps[None]:
    """Publish a version with the current statements, if they differ from the active recipe's."""
    cause = run.state.get_last_id(ev.StatementAdded, ev.StatementWithdrawn, ev.TaskSet)
    old, new, version = run.recipe, apply_statements(run.recipe, run), run.active.id
    if new == old:
        return
    before, after = (
        (yield from evaluate_recipe(run, old, cause)),
        (yield from evaluate_recipe(run, new, cause)),
    )
    changed_count = np.count_nonzero(np.nan_to_num(before.point[-1] - after.point[-1]))
    effect = (
        f"{format_count(changed_count, 'step')} changed." if changed_count else "No value changed."
    )
    added = [s.describe() for s in new.statements if s not in old.statements]
    if violations := list_violated_constraints(before.point[-1], new.constraints, before.cells):
        reason = (
            f"{version} repaired, as it broke a constraint"
            f" ({'; '.join(c.describe() for c in violations)})."
        )
    else:
        reason = (
            f"{version} with: {'; '.join(added)}."
            if added
            else f"{version} without what was withdrawn."
        )
    change: ev.Change = (
        "constraint"
        if new.overrides == old.overrides and new.without_statements() == old.without_statements()
        else "override"
    )
    yield from publish_version(run, new, change, f"{reason} {effect}", cause)
