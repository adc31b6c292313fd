"""Runs the models that a recipe needs, and records their outputs."""

import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from castclaw_gui.agent.model_selection import (
    FALLBACK_MODEL,
    get_starting_weights,
    list_task_models,
)
from castclaw_gui.agent.run import ModelFailedError, Run, Steps
from castclaw_gui.domain.arrays import Arrays, pack_arrays
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.recipe import Recipe, Weights
from castclaw_gui.forecasting import fingerprints
from castclaw_gui.forecasting.divergence import find_divergent_value
from castclaw_gui.forecasting.environment import get_environment
from castclaw_gui.forecasting.evaluator import Evaluation, PredictionJob
from castclaw_gui.forecasting.model_keys import SCENARIO_KEY_PREFIX
from castclaw_gui.forecasting.problem import Prediction, Problem
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.worker_process import WorkerExitedError

MAX_REUSED_RUN_COUNT = 8
"""The number of a model's latest runs that are searched for reusable outputs."""


class _JobPlan(NamedTuple):
    """The origins of a job that no earlier output covers, and what the others reuse."""

    new_origins: list[int]
    input_hashes: list[int]
    reusable_outputs: dict[int, Arrays]


def evaluate_recipe(
    run: Run, recipe: Recipe, cause: int | None, held_out: bool = False
) -> Steps[Evaluation]:
    """Evaluate `recipe`, after running each of its models whose output is not yet recorded."""
    jobs = run.evaluator.list_pending_jobs(recipe, held_out)
    for job, output in zip(jobs, (yield from ensure_outputs(run, jobs, cause)), strict=True):
        run.evaluator.set_output(job, output)
    return run.evaluator.evaluate(recipe, held_out)


def ensure_outputs(
    run: Run, jobs: Sequence[PredictionJob], cause: int | None
) -> Steps[list[Arrays]]:
    """Return the recorded outputs of `jobs`, after running at once all that have none."""
    model_runs = {e.payload.key: e.payload for e in run.state.list_events(ev.ModelRun)[::-1]}
    pending_jobs = {job.key: job for job in jobs if job.key not in model_runs}
    plans = {job: _plan_job(run, job) for job in pending_jobs.values()}
    seconds = _prefetch_forecasts(run, plans)
    for job, plan in plans.items():
        start_time = time.perf_counter() - seconds.pop((job.problem, job.model), 0)
        model_runs[job.key] = yield from _run_model(run, job, plan, start_time, cause)
    if plans:
        # The forecasts were computed together, so they share one commit.
        yield from run.record.save()
    return [run.record.load_arrays(model_runs[job.key].arrays) for job in jobs]


def ensure_output(run: Run, job: PredictionJob, cause: int | None) -> Steps[Arrays]:
    """Return the recorded output of `job`, after running its model if there is none."""
    return (yield from ensure_outputs(run, [job], cause))[0]


def run_starting_blend(run: Run, recipe: Recipe, cause: int) -> Steps[Weights]:
    """Run the starting blend on the history of `recipe`, and return its weights.

    A model that fails is left out, and the blend is formed again.
    """
    while True:
        allowed = list_task_models(run.context) or (FALLBACK_MODEL,)
        weights = tuple(get_starting_weights(run.context).items())
        try:
            yield from evaluate_recipe(run, recipe.with_base(weights), cause)
        except ModelFailedError:
            if allowed == (FALLBACK_MODEL,) and not list_task_models(
                run.context, (FALLBACK_MODEL,)
            ):
                raise InvalidInputError("No model could forecast this series.") from None
        else:
            return weights


def _plan_job(run: Run, job: PredictionJob) -> _JobPlan:
    input_hashes = fingerprints.compute_fingerprints(job.problem, job.origins).tolist()
    # The new run is recorded with this environment, so it may hold no output of another.
    environment = get_environment([job.model])
    earlier_runs = [
        e.payload
        for e in run.state.list_events(ev.ModelRun)
        # The runs of scenarios must not displace the ones that an update reuses.
        if e.payload.environment == environment
        and not e.payload.key.startswith(SCENARIO_KEY_PREFIX)
    ]
    reusable_outputs = fingerprints.index_by_fingerprint(
        run.record.load_arrays(payload.arrays) for payload in earlier_runs[-MAX_REUSED_RUN_COUNT:]
    )
    pairs = zip(job.origins, input_hashes, strict=True)
    new_origins = [origin for origin, input_hash in pairs if input_hash not in reusable_outputs]
    return _JobPlan(new_origins, input_hashes, reusable_outputs)


def _prefetch_forecasts(
    run: Run, plans: dict[PredictionJob, _JobPlan]
) -> dict[tuple[Problem, str], float]:
    """Run each problem's models at once, and return the seconds of each problem and model."""
    requests = defaultdict[Problem, dict[str, list[int]]](dict)
    for job, plan in plans.items():
        if plan.new_origins:
            requests[job.problem].setdefault(job.model, []).extend(plan.new_origins)
    seconds: dict[tuple[Problem, str], float] = {}
    for problem, origins_by_model in requests.items():
        if run.cancel.is_set():
            raise CancelledError
        # If a model ends the worker, running each one alone tells which.
        with suppress(WorkerExitedError):
            durations = run.compute.prefetch_forecasts(
                problem, origins_by_model, run.record.find_model_file, run.cancel
            )
            seconds |= {(problem, model): duration for model, duration in durations.items()}
    return seconds


def _run_model(
    run: Run, job: PredictionJob, plan: _JobPlan, start_time: float, cause: int | None
) -> Steps[ev.ModelRun]:
    """Run `job` from the new origins of `plan`, and add the result to the record."""
    if run.cancel.is_set():
        raise CancelledError
    new_origins, input_hashes, reusable_outputs = plan
    try:
        prediction = Prediction(np.empty(0), None, (), {})
        if new_origins:
            prediction = run.compute.predict(
                job.problem, job.model, new_origins, run.record.find_model_file, run.cancel
            )
            if not np.isfinite(prediction.point[-1]).all():
                raise ValueError("its forecast has steps that are not numbers")
        arrays = fingerprints.merge_forecasts(
            reusable_outputs, input_hashes, prediction.to_arrays()
        )
        _reject_divergence(run, job, arrays["point"])
    except CancelledError:
        raise
    except Exception as error:
        yield from record_model_failure(run, job.model, error, cause)
        raise ModelFailedError from error
    model_run = create_model_run(
        run, job.model, job.key, len(new_origins), prediction, start_time, arrays
    )
    return run.add_event(model_run, cause).payload


def record_model_failure(run: Run, model: str, error: Exception, cause: int | None) -> Steps[None]:
    """Record that `model` raised `error`, which excludes it for the rest of the task."""
    text = f"{model} failed and was left out: {str(error).rstrip('.') or type(error).__name__}."
    yield from run.record_event(
        ev.ModelFailed(title=f"{model} failed", text=text, model=model), cause
    )


def _reject_divergence(run: Run, job: PredictionJob, point: Floats) -> None:
    """Raise ValueError if the model's forecasts `point` diverge at any origin of `job`.

    A model of the active recipe has passed before the anchor, and is not dropped for a scenario.
    """
    is_extension = run.evaluator.windows.count != run.state.window_count
    is_exempt = (
        run.state.active
        and job.model in run.recipe.models
        and (not is_extension or run.state.pinned_recipe)
    )
    if (
        job.model in run.forced_models
        or model_registry.get_spec(job.model).fitting == "origin"
        or (is_exempt and job.origins[0] <= run.evaluator.anchor)
    ):
        return
    if (value := find_divergent_value(job.problem, job.origins, point)) is not None:
        raise ValueError(
            f"its forecast diverges to {format_number(value)}, far outside the history's range"
        )


def create_model_run(
    run: Run,
    model: str,
    key: str,
    origin_count: int,
    prediction: Prediction,
    start_time: float,
    arrays: Arrays | None = None,
) -> ev.ModelRun:
    """Store the prediction's blobs, and return the payload that describes them.

    `arrays`, if set, are its forecasts merged with those reused from earlier runs.
    """
    text = (
        f"{model} forecast from {format_count(origin_count, 'origin')}, each from the rows before"
        " it."
    )
    if (
        reused_count := arrays
        and len(arrays.get("seen", ()))
        and len(arrays["seen"]) - origin_count
    ):
        text += f" For {reused_count:,} more, nothing that it sees had changed."
    return ev.ModelRun(
        title=f"Ran {model}",
        text=text,
        model=model,
        key=key,
        arrays=run.record.store_blob(pack_arrays(arrays or prediction.to_arrays())),
        fits=prediction.fits,
        files=tuple(map(run.record.store_blob, prediction.files.values())),
        seconds=round(time.perf_counter() - start_time, 3),
        environment=get_environment([model]),
    )
