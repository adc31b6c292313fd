"""Scores the final recipe on a backtest's or a split's windows, and forecasts past the end."""

import numpy as np

from castclaw_gui.agent.run import ModelFailedError, Run, Steps
from castclaw_gui.agent.steps.model_execution import evaluate_recipe, run_starting_blend
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.domain.arrays import pack_arrays
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.combination.descriptions import describe_missing_forecasts
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.evaluator import Evaluation, Evaluator
from castclaw_gui.project import events as ev
from castclaw_gui.project.versions import HeldOutArrays


def extract_held_out_windows(task: Task, evaluation: Evaluation) -> HeldOutArrays:
    """Return the actuals and forecasts of the task's backtest or test windows."""
    windows = evaluation.cells.windows
    indices = slice(-task.windows, None) if task.windows else slice(windows.anchor, -1)
    actual = evaluation.cells.dataset.get_values(task.target, windows.rows[indices])
    return HeldOutArrays(
        windows.origins[indices],
        windows.rows[indices],
        actual,
        evaluation.point[indices],
        evaluation.quantiles[indices],
        evaluation.requested_quantiles[indices],
    )


def compute_held_out_scores(evaluator: Evaluator, held_out: HeldOutArrays) -> dict[str, float]:
    """Return every score that the held-out windows allow, by name."""
    cells = evaluator.all_cells
    index = np.searchsorted(cells.windows.origins, held_out.origins)
    scores = metrics.compute_scores(
        held_out.actual, held_out.point, held_out.quantiles, evaluator.naive_error
    )
    return scores | metrics.compute_load_scores(
        held_out.actual, held_out.point, cells.days[index], cells.hours[index]
    )


def evaluate_held_out(run: Run) -> Steps[tuple[str, ...]]:
    """Score the held-out windows, publish a split's final forecast, and return warnings."""
    task, cause = run.evaluator.task, run.active.event.id
    if not (task.windows or task.split):
        return ()
    recipe, scored_recipes = (
        run.recipe,
        {
            e.payload.recipe.without_statements()
            for e in run.state.list_events(ev.HeldOutScored, run.state.fresh_start_id)
        },
    )
    is_required = (run.evaluator.windows.rows >= 0)[run.evaluator.windows.anchor :]
    try:
        recipe = yield from _replace_failed_blend(run, cause)
        evaluation = yield from evaluate_recipe(run, recipe, cause, held_out=True)
        if (
            recipe.is_supplied
            and np.isnan(evaluation.point[-len(is_required) :][is_required]).any()
        ):
            recipe = recipe.model_copy(
                update={"fallback": (yield from run_starting_blend(run, recipe, cause))}
            )
            evaluation = yield from evaluate_recipe(run, recipe, cause, held_out=True)
    except ModelFailedError:
        return (
            (
                "The held-out windows could not be forecast, so this is the forecast of the first"
                " of them."
            ),
        )
    if not task.windows and (run.active.forecast.change != "final"):
        yield from publish_version(
            run,
            recipe,
            "final",
            f"The recipe of {run.active.id}, forecasting past the end from all rows.",
            cause,
        )
    # Every version of a panel has the same recipe, whatever its statements.
    scored = run.state.score_event
    if scored is None or (task.by and scored.id < run.active.event.id):
        yield from _record_scores(run, recipe, evaluation, cause)
    anchor, stop = evaluation.cells.windows.anchor, None if task.windows else -1
    periods = {
        "held-out step": slice(anchor, stop),
        "future step": slice(-1, 0 if task.windows else None),
    }
    warnings = [
        text
        for unit, windows in periods.items()
        if recipe.combination
        and (text := describe_missing_forecasts(evaluation.cells, windows, unit))
    ]
    future_fallback_count, fallback_count = (
        evaluation.is_fallback[-1].sum() * (not task.windows),
        evaluation.is_fallback.sum(),
    )
    if future_fallback_count:
        warnings.append(
            f"Your forecast has no value for {format_count(future_fallback_count, 'step')} past the"
            " end of"
            f" the data. Those"
            " come from our models, and the test score does not speak for them."
        )
    if fallback_count > future_fallback_count:
        warnings.append(
            f"Your forecast has no value for"
            f" {format_count(fallback_count - future_fallback_count, 'held-out step')}, so our"
            " models stand in there."
        )
    if scored_recipes - {recipe.without_statements()}:
        warnings.append(
            "The held-out rows were scored before this recipe was settled, so they are no longer"
            " unseen."
        )
    return tuple(warnings)


def _replace_failed_blend(run: Run, cause: int) -> Steps[Recipe]:
    """Run the active recipe on the held-out windows, and return it.

    If a model fails or diverges there, the blend is formed again without it, and becomes active.
    """
    while True:
        try:
            yield from evaluate_recipe(run, run.recipe, cause, held_out=True)
        except ModelFailedError:
            if run.recipe.is_supplied or len(run.recipe.models) == 1:
                raise
            weights = yield from run_starting_blend(run, run.recipe, cause)
            reason = "The starting blend, without a model that failed on the held-out windows."
            yield from publish_version(run, run.recipe.with_base(weights), "start", reason, cause)
        else:
            return run.recipe


def _record_scores(run: Run, recipe: Recipe, evaluation: Evaluation, cause: int) -> Steps[None]:
    task = run.evaluator.task
    held_out = extract_held_out_windows(task, evaluation)
    scores = compute_held_out_scores(run.evaluator, held_out)
    score_texts = [
        f"{name.upper()} {format_number(scores[name])}"
        for name in dict.fromkeys((task.metric, "mae", "mse"))
        if name in scores
    ]
    band = (
        f" The 80% band held {scores['coverage']:.0f}% of the actuals."
        if "coverage" in scores
        else ""
    )
    windows = format_count(len(held_out.origins), "held-out window")
    scored = ev.HeldOutScored(
        title="Backtest" if task.windows else "Test score",
        text=f"On {windows}: {', '.join(score_texts)}.{band}",
        recipe=recipe,
        arrays=run.record.store_blob(pack_arrays(held_out.to_arrays())),
        scores=scores,
    )
    yield from run.record_event(scored, cause)
