"""Records a recipe as a forecast version."""

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.steps.model_execution import evaluate_recipe
from castclaw_gui.domain.commands import Constraint, Scenario
from castclaw_gui.domain.recipe import Recipe, Weights
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.postprocess.constraint_solver import list_violated_constraints
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_recipe
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event
from castclaw_gui.project.versions import ForecastArrays


def publish_version(
    run: Run,
    recipe: Recipe,
    change: ev.Change,
    reason: str,
    cause: int | None,
    standing: ev.Standing = "active",
    verdict: Verdict | None = None,
    against: tuple[Constraint, ...] = (),
    scenario: Scenario | None = None,
    response: Weights = (),
    includes_excluded_rows: bool = False,
) -> Steps[Event[ev.Forecast]]:
    """Record `recipe` as the next version, with the constraints in `against` that it violates."""
    evaluation = yield from evaluate_recipe(run, recipe, cause, held_out=change == "final")
    number, scored = len(run.state.versions) + 1, evaluation.cells.windows.scored
    scored_arrays = (
        evaluation.cells.actual[scored],
        evaluation.point[scored],
        evaluation.quantiles[scored],
    )
    scores = metrics.compute_scores(*scored_arrays, run.evaluator.naive_error)
    forecast = ev.Forecast(
        title=f"Forecast v{number}"
        + {"active": "", "rejected": " rejected", "scenario": ", a scenario"}[standing],
        text=reason,
        number=number,
        name=describe_recipe(recipe),
        recipe=recipe,
        change=change,
        standing=standing,
        arrays=run.record.store_blob(ForecastArrays.from_evaluation(evaluation).to_bytes()),
        scores=scores,
        horizon_error=run.evaluator.estimate_horizon_error(evaluation, scores),
        verdict=verdict,
        scenario=scenario,
        response=response,
        includes_excluded_rows=includes_excluded_rows,
        breaks=tuple(
            c.describe()
            for c in list_violated_constraints(evaluation.point[-1], against, evaluation.cells)
        ),
    )
    is_user_input = (change == "override" and standing == "active") or (
        change == "first" and recipe.is_supplied
    )
    is_derived = recipe.is_supplied or change in ("constraint", "override")
    return (
        yield from run.record_event(
            forecast,
            cause,
            "user input" if is_user_input else "derived analysis" if is_derived else None,
        )
    )
