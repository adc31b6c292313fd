"""Runs the series that have no recorded outcome in parallel, and saves each batch."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from functools import partial
from itertools import batched
from typing import Any

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.steps.model_execution import create_model_run
from castclaw_gui.domain.arrays import pack_arrays
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting import pooled
from castclaw_gui.forecasting.environment import get_environment
from castclaw_gui.forecasting.problem import Prediction
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.series_run import run_batch
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_arrays import OutcomeLocation
from castclaw_gui.project.state import State
from castclaw_gui.system.worker_process import POLL_SECONDS

MAX_BATCH_SIZE = 50


class RunPausedError(Exception):
    """The run was paused for another request. Saved batches are not run again."""


def create_pooled_predictor(
    panel: Panel, stored: dict[int, bytes] | None = None
) -> Callable[[], Prediction]:
    """Return a picklable call of the pooled model on `panel`, with any `stored` model files."""
    windows = panel.evaluator.windows
    origins = windows.origins[windows.first_modelled :].tolist()
    problem = panel.evaluator.get_problem()[0]
    # Screening every series at every origin would take longer than the model.
    indices = {rows.series for rows in panel.task.excluded_rows if rows.series is not None}
    targets = {i: target for i in sorted(indices) if (target := panel.create_screened_target(i))}
    return partial(pooled.predict_panel, problem, panel.lifecycles.demand, origins, stored, targets)


def ensure_pooled_forecasts(run: Run, panel: Panel, cause: int) -> Steps[Floats | None]:
    """Return the pooled model's point forecasts, running it if needed; None for other models."""
    if panel.task.models != (pooled.POOLED,):
        return None
    runs = run.state.list_events(ev.ModelRun, run.state.fresh_start_id)
    model_run = next((event for event in runs if event.payload.model == pooled.POOLED), None)
    if model_run is None:
        start_time, windows = time.perf_counter(), run.evaluator.windows
        prediction = run.compute.call(create_pooled_predictor(panel), run.cancel)
        key, origin_count = (
            run.evaluator.get_problem()[1],
            len(windows.origins) - windows.first_modelled,
        )
        model_run = yield from run.record_event(
            create_model_run(run, pooled.POOLED, key, origin_count, prediction, start_time), cause
        )
    return run.record.load_arrays(model_run.payload.arrays)["point"]


def run_pending_series(
    run: Run,
    panel: Panel,
    orders: Sequence[ev.SeriesInstructions],
    pause: threading.Event,
    cause: int,
) -> Steps[list[OutcomeLocation]]:
    """Run each of `orders` that has no saved outcome, and return every outcome's location."""
    locations = _find_saved_outcomes(run.state, panel.task)
    if pending := [order for order in orders if order not in locations]:
        if panel.task.country:
            # Stored before the first batch, and handed to every worker.
            run.get_holidays(panel.task.country)
        pooled_point = yield from ensure_pooled_forecasts(run, panel, cause)
        batch_size = 1 if pooled_point is None else min(MAX_BATCH_SIZE, len(pending) // 8 + 1)
        batches = (
            panel.create_series_inputs(batch_orders, pooled_point, run.calendars)
            for batch_orders in batched(pending, batch_size, strict=False)
        )
        completed_count = len(orders) - len(pending)
        for batch in _run_in_parallel(batches, run.cancel, pause):
            completed_count += len(batch.outcomes)
            checked = ev.SeriesChecked(
                title=f"Checked {completed_count:,} of {len(orders):,} series",
                outcomes=batch.outcomes,
                arrays=run.record.store_blob(pack_arrays(batch.arrays)),
                content=run.record.store_blob(batch.records),
                outputs=run.record.store_blob(pack_arrays(batch.outputs)),
                environment=get_environment(batch.models),
                left=len(orders) - completed_count,
            )
            yield from run.record_event(checked, cause)
        locations = _find_saved_outcomes(run.state, panel.task)
    return [locations[order] for order in orders]


def _find_saved_outcomes(state: State, task: Task) -> dict[ev.SeriesInstructions, OutcomeLocation]:
    """Return the location of each saved outcome of `task`, by its instructions.

    They are matched by value, since the keys of format 1 change whenever a value gains a field.
    """
    locations, is_same_task = dict[ev.SeriesInstructions, OutcomeLocation](), False
    for event in state.list_events_of_types(
        (ev.TaskSet, ev.SeriesChecked), state.fresh_start_id - 1
    ):
        if isinstance(event.payload, ev.TaskSet):
            is_same_task = event.payload.task == task
        elif is_same_task and isinstance(event.payload, ev.SeriesChecked):
            locations |= {o.orders: (event.id, i) for i, o in enumerate(event.payload.outcomes)}
    return locations


def _run_in_parallel(
    batches: Iterator[Any], cancel: threading.Event, pause: threading.Event
) -> Iterator[Any]:
    """Yield the result of each of `batches` from worker processes, in order.

    This uses joblib's executor, since `joblib.Parallel` cannot be interrupted while it waits.
    """
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    single_thread_environment = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    workers, running = (
        ProcessPoolExecutor(cpu_count(), env=single_thread_environment),
        deque[Future[Any]](),
    )
    try:
        while True:
            while len(running) < 2 * cpu_count() and (batch := next(batches, None)):
                running.append(workers.submit(run_batch, batch))
            if not running:
                return
            if cancel.is_set() or pause.is_set():
                raise CancelledError if cancel.is_set() else RunPausedError
            if wait([running[0]], POLL_SECONDS).done:
                yield running.popleft().result()
    finally:
        # Shutdown fails on a batch that is not yet dispatched; the queue has room for all of them.
        while not all(future.running() or future.done() for future in running):
            time.sleep(0.001)
        workers.shutdown(kill_workers=True)
