"""Runs one series of a panel, in a worker process and on an in-memory record."""

import json
import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from castclaw_gui.agent.baseline import apply_statements, ensure_active_version
from castclaw_gui.agent.loop import run_agent_loop
from castclaw_gui.agent.run import Run
from castclaw_gui.agent.steps.judging import publish_verdict
from castclaw_gui.agent.steps.model_execution import evaluate_recipe
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.context.stored_calendars import TaskCalendars
from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.recipe import PRIOR, Correction, Mix, Recipe
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluation.windows import Windows
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.executors import FileLoader, InProcessExecutor
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_rule
from castclaw_gui.forecasting.postprocess.corrections.registry import PATTERNS
from castclaw_gui.forecasting.problem import DECILES, Prediction, Problem, ScreenedTarget
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record


@dataclass(frozen=True, eq=False)
class SeriesInputs:
    """The inputs of one series' run."""

    key: str
    orders: ev.SeriesInstructions
    task: Task
    dataset: Dataset
    windows: Windows
    """The windows of the total."""
    inactive_mask: Mask
    """For each window, whether the series had yet to start, or had ended, at its origin."""
    pooled: Floats | None
    """The pooled model's forecasts from each origin that is modelled."""
    calendars: TaskCalendars
    """The holiday source. Any other country that the series looks up is stored with its events."""
    screened_target: ScreenedTarget | None = None


class BatchResult(NamedTuple):
    """The results of several series' runs."""

    outcomes: tuple[ev.SeriesOutcome, ...]
    arrays: Arrays
    """Each has the series as its first axis."""
    records: bytes
    """Their events, as compressed JSON."""
    outputs: Arrays
    """The model outputs that their recipes use, named by `format_output_name`."""
    models: tuple[str, ...]


class SeriesExecutor(InProcessExecutor):
    """An executor that returns the pooled model's forecasts, and zeros for an inactive series."""

    def __init__(self, inputs: SeriesInputs) -> None:
        super().__init__()
        self._inputs = inputs

    def prefetch_forecasts(self, *_: object) -> dict[str, float]:
        """Do nothing: the cores are busy with the other series."""
        return {}

    def predict(
        self,
        problem: Problem,
        model: str,
        origins: Sequence[int],
        load: FileLoader,
        cancel: threading.Event,
    ) -> Prediction:
        """Return the forecasts of `model` from `origins`, zero where the series is inactive."""
        inputs = self._inputs
        indices = np.searchsorted(inputs.windows.origins, origins)
        if inputs.pooled is not None and model == POOLED:
            point = inputs.pooled[indices - inputs.windows.first_modelled, : problem.steps]
            prediction = Prediction(point.astype(np.float64), None, (), {})
        else:
            prediction = super().predict(problem, model, origins, load, cancel)
        return replace(
            prediction, point=np.where(inputs.inactive_mask[indices, None], 0.0, prediction.point)
        )


def format_output_name(series_index: int, job_index: int, array_name: str) -> str:
    """Name an array by its series' index in the batch and its job's index in the recipe."""
    return f"{series_index}.{job_index}.{array_name}"


def run_batch(batch: Sequence[SeriesInputs]) -> BatchResult:
    """Run each series, and collect the results."""
    outcomes, numbers, records, series_outputs = zip(*map(_run_with_fallback, batch), strict=True)
    return BatchResult(
        outcomes,
        {
            name: np.stack([series_numbers[name] for series_numbers in numbers])
            for name in numbers[0]
        },
        zlib.compress(json.dumps(records).encode(), 1),
        {
            format_output_name(series_index, job_index, name): arrays[name]
            for series_index, outputs in enumerate(series_outputs)
            for job_index, (model, arrays) in enumerate(outputs)
            for name in ("point", "quantiles")
            # The pooled model's outputs are stored once, for all series.
            if name in arrays and model != POOLED
        },
        tuple(sorted({model for outputs in series_outputs for model, _ in outputs})),
    )


def read_final_recipe(events: list[dict[str, Any]]) -> Recipe | None:
    """Return the recipe that a series' run ended on; None if it failed or cannot be read."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        if any(event["kind"] == ev.RunStopped.kind for event in events):
            scored = [event for event in events if event["kind"] == ev.HeldOutScored.kind]
            recipe = (scored or [e for e in events if e.get("standing") == "active"])[-1]["recipe"]
            # The record leaves out defaults, and so each adjustment's kind.
            adjustments = [
                (Mix if "members" in adjustment else Correction).model_validate(adjustment)
                for adjustment in recipe.get("adjustments", ())
            ]
            if all(isinstance(a, Mix) or a.pattern in PATTERNS for a in adjustments):
                return Recipe.model_validate({**recipe, "adjustments": adjustments})
    return None


def create_evaluator(inputs: SeriesInputs) -> Evaluator:
    """Return the evaluator of a series, on the windows after its first value."""
    task, panel_windows, dataset = inputs.task, inputs.windows, inputs.dataset
    screened_target = inputs.screened_target
    values = dataset.columns[task.target][: panel_windows.origins[panel_windows.anchor]]
    if np.isnan(values).all():
        # An empty history is filled with zeros, so that the analyst's statements still apply.
        zero_filled = np.append(np.zeros(len(values)), dataset.columns[task.target][len(values) :])
        dataset, values = (
            replace(dataset, columns={**dataset.columns, task.target: zero_filled}),
            zero_filled,
        )
        screened_target = screened_target and replace(screened_target, values=zero_filled)
    first = int(np.searchsorted(panel_windows.origins, np.argmax(~np.isnan(values)), "right"))
    windows = Windows(
        panel_windows.origins[first:],
        panel_windows.rows[first:],
        panel_windows.anchor - first,
        max(0, panel_windows.first_modelled - first),
    )
    return Evaluator(task, dataset, inputs.calendars, windows, screened_target)


def compute_numbers(inputs: SeriesInputs, evaluator: Evaluator, recipe: Recipe) -> Arrays:
    """Return a series' stored arrays. `evaluator` must hold the recipe's model outputs."""
    evaluation, anchor = evaluator.evaluate(recipe, True), evaluator.windows.anchor
    first = inputs.windows.anchor - anchor
    point = np.zeros(inputs.windows.rows.shape)
    point[first:] = np.where(
        np.isnan(evaluation.point), _repeat_last_values(inputs)[first:], evaluation.point
    )
    bands = np.concatenate([evaluation.quantiles, evaluation.requested_quantiles], axis=-1)[anchor:]
    is_inactive = inputs.inactive_mask[inputs.windows.anchor :, None, None]
    validated = np.where(np.isnan(evaluation.validated[-1]), point[-1], evaluation.validated[-1])
    base = ((PRIOR, 1.0),) if inputs.task.prior_column else recipe.base
    unadjusted = validated
    if recipe.adjustments or base != recipe.base:
        start = recipe.with_base(base).model_copy(update={"combination": recipe.combination})
        unadjusted = evaluator.evaluate(start, True).validated[-1]
    return {
        "point": point,
        "quantiles": np.where(is_inactive, evaluation.point[anchor:, :, None], bands),
        "validated": validated,
        "unadjusted": np.where(np.isnan(unadjusted), validated, unadjusted),
    }


def compute_fallback_numbers(inputs: SeriesInputs) -> Arrays:
    """Return the stored arrays of a series whose run failed: its last value, with no band."""
    point, level_count = _repeat_last_values(inputs), len(DECILES) + len(inputs.task.quantiles)
    return {
        "point": point,
        "quantiles": np.full((*point[inputs.windows.anchor :].shape, level_count), np.nan),
        "validated": point[-1],
        "unadjusted": point[-1],
    }


def _run_with_fallback(
    inputs: SeriesInputs,
) -> tuple[ev.SeriesOutcome, Arrays, list[object], list[tuple[str, Arrays]]]:
    record, outcome = Record(None), ev.SeriesOutcome(key=inputs.key, orders=inputs.orders)
    try:
        run, recipe = _run_series(inputs, record)
        evaluator = run.evaluator
        numbers = compute_numbers(inputs, evaluator, recipe)
        outputs = [(j.model, evaluator.get_output(j)) for j in evaluator.list_jobs(recipe, True)]
        outcome = _summarize_run(inputs, run, outcome)
    except Exception as error:
        numbers, outputs = compute_fallback_numbers(inputs), []
        warning = f"Its run failed ({type(error).__name__}), so its last value is carried forward."
        outcome = outcome.model_copy(
            update={"decision": "escalate", "name": "its last value", "warnings": (warning,)}
        )
    events = [
        {"label": e.label, "cause": e.cause, "kind": e.payload.kind}
        | e.payload.model_dump(mode="json", exclude={"figure"}, exclude_defaults=True)
        for e in record.state.events
    ]
    return outcome, numbers, list(events), outputs


def _repeat_last_values(inputs: SeriesInputs) -> Floats:
    values, windows = inputs.dataset.columns[inputs.task.target], inputs.windows
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    level = np.where(inputs.inactive_mask, 0, np.nan_to_num(values[last[windows.origins - 1]]))
    return np.asarray(level[:, None] * np.ones(windows.rows.shape))


def _run_series(inputs: SeriesInputs, record: Record) -> tuple[Run, Recipe]:
    evaluator = create_evaluator(inputs)
    forced_models = (
        (POOLED,)
        if inputs.pooled is not None
        else ("naive",) * bool(inputs.inactive_mask[inputs.windows.anchor :].all())
    )
    run = Run(
        record,
        evaluator,
        SeriesExecutor(inputs),
        LanguageModel("off"),
        threading.Event(),
        forced_models,
    )
    task_set = ev.TaskSet(
        title="Task",
        number=1,
        origin=evaluator.anchor,
        task=inputs.task,
        dataset=record.store_blob(evaluator.dataset.to_bytes()),
        fresh=True,
    )
    cause = record.add_event(task_set).id
    recipe = _run_agent(inputs, run, cause)
    list(evaluate_recipe(run, recipe, cause, held_out=True))
    return run, recipe


def _summarize_run(inputs: SeriesInputs, run: Run, outcome: ev.SeriesOutcome) -> ev.SeriesOutcome:
    state = run.state
    assert state.stop_event
    stop, is_inactive = state.stop_event.payload, inputs.inactive_mask[-1]
    checks = {e.id: e.payload.check for e in state.list_events(ev.CheckCompleted)}
    questions = {checks.get(e.cause or 0, ""): e.payload for e in state.questions}
    return outcome.model_copy(
        update={
            "decision": "keep" if is_inactive else stop.decision,
            "name": run.active.forecast.name,
            "expected_error": stop.expected_error,
            "warnings": () if is_inactive else state.warnings,
            "questions": {} if is_inactive else questions,
        }
    )


def _run_agent(inputs: SeriesInputs, run: Run, cause: int) -> Recipe:
    for statement in inputs.orders.statements:
        title, text = statement.kind.capitalize(), statement.describe()
        run.record.add_event(ev.StatementAdded(title=title, text=text, statement=statement))
    if run.forced_models and not inputs.task.prior_column:
        recipe = apply_statements(Recipe(base=((run.forced_models[0], 1.0),)), run)
        list(
            publish_version(run, recipe, "start", f"From the {run.forced_models[0]} model.", cause)
        )
    list(ensure_active_version(run, cause))
    for correction, verdict in inputs.orders.shared:
        name = f"a {describe_rule(correction)}, judged on all short series together,"
        list(publish_verdict(run, run.recipe.with_adjustment(correction), name, verdict, cause))
    list(run_agent_loop(run, threading.Event()))
    if run.state.stop_event is None:
        raise ValueError("the series' constraints conflict, so its run has no decision")
    return run.state.score_event.payload.recipe if run.state.score_event else run.recipe
