"""Forecasts at any origin, from the input that `build_model_input` truncates there."""

import copy
import hashlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from castclaw_gui.forecasting import fit_schedule
from castclaw_gui.forecasting.environment import get_revision
from castclaw_gui.forecasting.model_input import ModelInput, build_model_input
from castclaw_gui.forecasting.problem import Fit, Prediction, Problem
from castclaw_gui.forecasting.transforms.protocol import TransformedInput
from castclaw_gui.forecasting.transforms.registry import apply_transforms
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job, Outlook
from castclaw_gui.forecasting.zoo.spec import ModelSpec
from castclaw_gui.system.concurrency import check_cancelled, get_thread_count, run_tasks

MAX_CACHED_FIT_COUNT = 12
"""Per model. An evicted fit is rebuilt from its ONNX file on demand."""
MAX_CACHED_INPUT_CELL_COUNT = 20_000_000
"""Limits the transformed inputs that are cached for the next model, in rows times columns."""
MAX_BATCH_SIZE = 32
"""The most origins that a model receives at once. Cancellation waits for the current batch."""

_input_lock = threading.Lock()
"""Serialises the building of inputs, since screeners and transforms have caches of their own."""


class FitSlot(NamedTuple):
    """Identifies the fit that serves an origin."""

    model: str
    cutoff: int
    stride: int


@dataclass(eq=False)
class _Task:
    """The pending origins that one fit serves, and the result of forecasting them."""

    spec: ModelSpec
    slot: FitSlot
    origins: list[int]
    fitted: tuple[Fit, Fitted] | None = None
    key: str = ""
    stored: bytes | None = None
    seconds: float = 0.0


class Engine:
    """Fits and runs the models of one problem, and caches the fits and forecasts.

    `load_file` returns the stored ONNX file for a fit key, or None. Only the calling thread uses
    it. Each fit and forecast is a function of its input alone, so no result depends on timing.
    """

    def __init__(self, problem: Problem, load_file: Callable[[str], bytes | None]) -> None:
        self._problem, self._load_file = problem, load_file
        observed_rows = np.flatnonzero(~np.isnan(problem.dataset.columns[problem.target]))
        self._start_row = int(observed_rows[0]) if len(observed_rows) else len(problem.dataset)
        self._fits: dict[FitSlot, tuple[Fit, Fitted]] = {}
        self._forecasts: dict[tuple[str, int], tuple[Fit, Outlook]] = {}
        self._errors: dict[str, dict[int, Exception]] = {}
        """By model and origin, the failures that `predict` has yet to raise."""
        self._fits_lock = threading.Lock()
        self._pending_files: dict[str, bytes] = {}
        self._transformed_inputs: dict[tuple[int, bool], TransformedInput] = {}
        self._unchanged_inputs: set[tuple[int, bool]] = set()
        self._fit_engine: Engine | None = None
        """For a scenario, the engine of the unchanged problem, which fits the models."""

    def with_scenario(self, problem: Problem) -> Engine:
        """Return an engine that shares these fits, for this problem with `scenario_values`."""
        engine = copy.copy(self)
        engine._problem, engine._fit_engine = problem, self
        engine._forecasts, engine._transformed_inputs, engine._unchanged_inputs = {}, {}, set()
        engine._errors = {}
        return engine

    def predict(
        self, model: str, origins: Sequence[int], cancel: threading.Event | None = None
    ) -> Prediction:
        """Return the forecasts of `model` at `origins`. Raise CancelledError if `cancel` is set."""
        if not self._errors.get(model):
            self.prefetch_forecasts({model: origins}, cancel)
        if errors := self._errors.pop(model, None):
            raise errors[min(errors)]
        results = [self._forecasts[model, int(origin)] for origin in origins]
        fits = tuple(dict.fromkeys(fit for fit, _ in results))
        deciles = [outlook.quantiles for _, outlook in results if outlook.quantiles is not None]
        return Prediction(
            np.array([outlook.point for _, outlook in results]).reshape(-1, self._problem.steps),
            np.array(deciles) if deciles else None,
            fits,
            {f.key: self._pending_files.pop(f.key) for f in fits if f.key in self._pending_files},
        )

    def prefetch_forecasts(
        self, origins_by_model: Mapping[str, Sequence[int]], cancel: threading.Event | None = None
    ) -> dict[str, float]:
        """Compute the forecasts on all cores, for `predict` to return or to raise their error.

        Return the seconds that each model's tasks took.
        """
        tasks: list[_Task] = []
        for model, origins in origins_by_model.items():
            self._errors[model] = {}
            try:
                tasks += self._plan_tasks(model_registry.get_spec(model), origins, cancel)
            except CancelledError:
                raise
            except Exception as error:
                self._errors[model][0] = error
        if tasks:
            self._run_tasks(tasks, cancel)
        return {
            model: sum(task.seconds for task in tasks if task.spec.name == model)
            for model in origins_by_model
        }

    def _plan_tasks(
        self, spec: ModelSpec, origins: Sequence[int], cancel: threading.Event | None
    ) -> list[_Task]:
        """Group the `origins` that have no cached forecast by fit, and load the stored fits."""
        tasks: dict[FitSlot, _Task] = {}
        for origin in dict.fromkeys(map(int, origins)):
            if origin <= self._start_row:
                raise ValueError("there is no value before the origin")
            if (spec.name, origin) not in self._forecasts:
                slot = self._get_slot(spec, origin)
                tasks.setdefault(slot, _Task(spec, slot, [], self._fits.get(slot)))
                tasks[slot].origins.append(origin)
        for slot, task in tasks.items():
            if cancel and cancel.is_set():
                raise CancelledError
            task.key = _compute_model_key(spec)
            if task.fitted or spec.fitting == "origin":
                continue
            if slot.cutoff:
                task.key = self._get_fit_input(task).compute_key(task.key, slot.stride)
            task.stored = self._pending_files.get(task.key) or self._load_file(task.key)
        return list(tasks.values())

    def _run_tasks(self, tasks: list[_Task], cancel: threading.Event | None) -> None:
        """Run the tasks that release the GIL concurrently, the slowest model first.

        NumPy, LightGBM and onnxruntime release it. The other libraries hold it, or are not
        thread-safe.
        """
        thread_count = get_thread_count()
        batch_size = min(2 * thread_count, MAX_BATCH_SIZE)
        trained = sorted((t for t in tasks if t.spec.family == "ml"), key=lambda t: -t.spec.cost)
        pretrained = [task for task in tasks if task.spec.family == "foundation"]
        serial = [task for task in tasks if task.spec.family not in ("ml", "foundation")]

        def bind_tasks(group: list[_Task]) -> list[Callable[[], None]]:
            return [partial(self._run_task, task, batch_size) for task in group]

        def run_local_tasks() -> None:
            for task in trained + serial:
                # `_run_task` meets the same error, and records it.
                with suppress(Exception):
                    task.spec.load_forecaster()
            # The outer limit reaches only the libraries that were loaded before it.
            with threadpool_limits(1, "blas"):
                run_tasks(bind_tasks(trained), bind_tasks(serial), thread_count, cancel)

        # A pretrained model runs in the sandbox, also while the others' libraries are imported.
        # Idle BLAS threads spin: on matrices this small they cost time, on a busy machine tenfold.
        with threadpool_limits(1, "blas"):
            run_tasks(bind_tasks(pretrained), [run_local_tasks], thread_count, cancel)

    def _run_task(self, task: _Task, batch_size: int) -> None:
        """Cache the forecasts of `task`, or its error. Skip it if an earlier origin has failed."""
        errors, start_time = self._errors[task.spec.name], time.perf_counter()
        if min(list(errors), default=task.origins[0]) < task.origins[0]:
            return
        try:
            if task.spec.fitting == "origin":
                for origin in task.origins:
                    self._forecast_origins(task, [origin], *self._fit_at_origin(task, origin))
            else:
                fit, fitted = task.fitted or self._fit_model(task)
                size = batch_size if fitted.forecast_batch else 1
                for origins in batched(task.origins, size, strict=False):
                    self._forecast_origins(task, origins, fit, fitted)
        except CancelledError:
            raise
        except Exception as error:
            errors[task.origins[0]] = error
        task.stored, task.seconds = None, time.perf_counter() - start_time

    def _forecast_origins(
        self, task: _Task, origins: Sequence[int], fit: Fit, fitted: Fitted
    ) -> None:
        check_cancelled()
        inputs = [self._get_input(origin) for origin in origins]
        parts = [part for item in inputs for part in (item, item.bypass) if part]
        model_inputs = [part.model_input for part in parts]
        outlooks = (
            fitted.forecast_batch(model_inputs)
            if fitted.forecast_batch
            else map(fitted.forecast, model_inputs)
        )
        restored = (part.restore(outlook) for part, outlook in zip(parts, outlooks, strict=True))
        for origin, item in zip(origins, inputs, strict=True):
            outlook = next(restored)
            if item.bypass:
                outlook = _combine_outlooks(outlook, next(restored), item.bypass_weight)
            if not np.isfinite(outlook.point).all():
                raise ValueError("the forecast is not finite")
            self._forecasts[task.spec.name, origin] = fit, outlook

    def _fit_at_origin(self, task: _Task, origin: int) -> tuple[Fit, Fitted]:
        """Return a model without fitted state, whose origins therefore share one Fit."""

        def fit_model(model_input: ModelInput) -> Fitted:
            job = Job(task.spec.name, model_input, 1, None, check_cancelled)
            return task.spec.load_forecaster()(job)

        summary = fit_model(self._get_input(origin).model_input).summary
        fit = Fit(model=task.spec.name, cutoff=0, key=task.key, summary=summary)
        return fit, Fitted(lambda seen: fit_model(seen).forecast(seen), summary)

    def _get_slot(self, spec: ModelSpec, origin: int) -> FitSlot:
        if spec.fitting != "cutoff":
            return FitSlot(spec.name, 0, 1)
        if spec.is_trained:
            return FitSlot(
                spec.name,
                *fit_schedule.get_cutoff_and_stride(self._problem, origin, self._start_row),
            )
        return FitSlot(
            spec.name, fit_schedule.get_cutoff(self._problem, origin, self._start_row), 1
        )

    def _get_fit_input(self, task: _Task) -> ModelInput:
        cutoff, engine = task.slot.cutoff, self._fit_engine or self
        return engine._get_input(cutoff or task.origins[0], bool(cutoff)).model_input

    def _fit_model(self, task: _Task) -> tuple[Fit, Fitted]:
        """Fit the model of `task`, and cache it."""
        model, cutoff, stride = task.slot
        job = Job(model, self._get_fit_input(task), stride, task.stored, check_cancelled)
        fitted = task.spec.load_forecaster()(job)
        sha256 = hashlib.sha256(fitted.trained).hexdigest() if fitted.trained else fitted.sha256
        fit = Fit(model=model, cutoff=cutoff, key=task.key, onnx=sha256, summary=fitted.summary)
        with self._fits_lock:
            if fitted.trained and job.stored is None:
                self._pending_files[task.key] = fitted.trained
            self._fits[task.slot] = fit, fitted
            for slot in [s for s in self._fits if s.model == model][:-MAX_CACHED_FIT_COUNT]:
                del self._fits[slot]
        return fit, fitted

    def _get_input(self, origin: int, is_for_fit: bool = False) -> TransformedInput:
        """Return the transformed input at `origin`, which the next model finds in the cache.

        Every model visits the origins in the same order, so evicting the oldest would never hit.
        """
        with _input_lock:
            return self._build_input(origin, is_for_fit)

    def _build_input(self, origin: int, is_for_fit: bool) -> TransformedInput:
        problem, key = self._problem, (origin, is_for_fit)
        if key in self._transformed_inputs:
            return self._transformed_inputs[key]
        model_input = replace(build_model_input(problem, origin), is_for_fit=is_for_fit)
        codes = () if key in self._unchanged_inputs else problem.transforms
        transformed = apply_transforms(codes, model_input)
        # Besides the columns, an entry holds the target, its filled copy and its effects.
        cell_count = len(problem.dataset) * (4 + len(problem.known) + len(problem.past))
        if transformed.model_input is model_input:
            self._unchanged_inputs.add(key)
        elif len(self._transformed_inputs) * cell_count < MAX_CACHED_INPUT_CELL_COUNT:
            self._transformed_inputs[key] = transformed
        return transformed


def _combine_outlooks(first: Outlook, second: Outlook, second_weight: float) -> Outlook:
    """Return the weighted mean of the points, and of the quantiles."""
    quantiles = first.quantiles
    if quantiles is not None and second.quantiles is not None:
        quantiles = quantiles + second_weight * (second.quantiles - quantiles)
    return Outlook(first.point + second_weight * (second.point - first.point), quantiles)


def _compute_model_key(spec: ModelSpec) -> str:
    return hashlib.sha256(f"{spec.name} {get_revision(spec.name)}".encode()).hexdigest()
