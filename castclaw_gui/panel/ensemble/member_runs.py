"""Runs the ensemble's members in jobs, and stores each job's output once."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial

import numpy as np

from castclaw_gui.agent.model_selection import FALLBACK_MODEL
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.steps.model_execution import create_model_run, record_model_failure
from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Grid, Rows
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.panel_models.members import is_run_per_series, predict_member
from castclaw_gui.forecasting.panel_models.weights import list_default_members
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.problem import Prediction
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.panel.batches import RunPausedError
from castclaw_gui.panel.ensemble.member_table import AggregateTable, MemberTable, Segment
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.value_keys import compute_key

PRETRAINED_JOB_SIZE, FITTED_JOB_SIZE = 400, 40
"""The series times the origins in one job of a slow member, apart from a validation sample."""
MAX_JOB_COUNT = 100
"""For one member and segment. Each job is an event, and sends the table to the worker."""
FLOAT32_LIMIT = 1e30


@dataclass(frozen=True, eq=False)
class MemberJob:
    """A request for one member's forecasts of `series` from `origins`."""

    member: str
    series: Rows
    origins: tuple[int, ...]
    samples_validation: bool
    """Whether a slow member forecasts the validation windows of only a sample of series."""

    def create_predictor(
        self, segment: Segment, stored_files: Mapping[int, bytes] | None = None
    ) -> Callable[[], Prediction]:
        """Return a picklable call of the job. `stored_files` has ONNX files by cutoff."""
        series_mask = np.zeros(len(segment.history), bool)
        series_mask[self.series] = True
        inputs = self.member, segment.problem, segment.history, self.origins, series_mask
        options = stored_files, segment.screened_targets, self.samples_validation
        return partial(predict_member, *inputs, *options)

    def encode_output(self, point: Floats) -> Arrays:
        """Return the arrays that store `point`: each first step, and float32 offsets from it."""
        point = np.where(np.isfinite(point), point, np.nan)
        first = np.nan_to_num(point[..., 0])
        offsets = point - first[..., None]
        if 1 / FLOAT32_LIMIT < np.nanmax(np.abs(offsets), initial=0) < FLOAT32_LIMIT:
            offsets = offsets.astype(np.float32)
        return {
            "series": self.series,
            "origins": np.array(self.origins),
            "sampled": np.array(int(self.samples_validation)),
            "first": first,
            "offsets": offsets,
        }


def decode_output(member: str, arrays: Arrays) -> tuple[MemberJob, Floats]:
    """Return the job and the forecasts that `MemberJob.encode_output` stored as `arrays`."""
    job = MemberJob(
        member, arrays["series"], tuple(arrays["origins"].tolist()), bool(arrays["sampled"])
    )
    return job, arrays["first"][..., None] + arrays["offsets"]


def list_members(task: Task, grid: Grid) -> tuple[str, ...]:
    """Return the members that `task` names, or else the default ones."""
    named = model_registry.resolve_model_names(name for name in task.models if name != POOLED)
    return (POOLED,) * (POOLED in task.models) + named or list_default_members(grid)


def load_member_points(
    state: State, table: MemberTable | AggregateTable, run_ids: Iterable[int]
) -> dict[str, Floats]:
    """Return each member's forecasts, as series by origins by steps, from the runs `run_ids`."""
    points: dict[str, Floats] = {}
    for run_id in run_ids:
        model_run = state.events[run_id - 1].payload
        assert isinstance(model_run, ev.ModelRun)
        job, point = decode_output(model_run.model, state.blobs.load_arrays(model_run.arrays))
        if job.member not in points:
            shape = len(table), len(table.origins), table.problem.steps
            points[job.member] = np.full(shape, np.nan)
        points[job.member][np.ix_(job.series, np.searchsorted(table.origins, job.origins))] = point
    return points


def _iter_jobs(
    table: MemberTable | AggregateTable, member: str, anchor: int, samples_validation: bool
) -> Iterator[MemberJob]:
    series = np.arange(len(table))
    for origins in table.origin_groups:
        job_count = 1
        if is_run_per_series(member):
            is_pretrained = model_registry.get_spec(member).fitting == "pretrained"
            size = PRETRAINED_JOB_SIZE if is_pretrained else FITTED_JOB_SIZE
            origin_count = sum(origin >= anchor or not samples_validation for origin in origins)
            forecast_count = max(len(series) * origin_count, 1)
            job_count = min(int(np.ceil(forecast_count / size)), len(series), MAX_JOB_COUNT)
        yield from (
            MemberJob(member, part, origins, samples_validation)
            for part in np.array_split(series, job_count)
        )


def ensure_member_runs(
    run: Run,
    table: MemberTable | AggregateTable,
    members: Sequence[str],
    input_key: str,
    pause: threading.Event,
    cause: int,
) -> Steps[tuple[int, ...]]:
    """Run each job of `members` that has no stored output, and return the ids of all their runs.

    `input_key` identifies the panel's input. A member that fails is left out; if all do,
    `FALLBACK_MODEL` runs. Raise RunPausedError if `pause` is set.
    """
    state, noun = run.state, "series" if isinstance(table, MemberTable) else "aggregates"
    failed = {e.payload.model for e in state.list_events(ev.ModelFailed, state.fresh_start_id)}
    stored_ids = {event.payload.key: event.id for event in state.list_events(ev.ModelRun)}
    # Every series needs some member's validation forecasts, for its error and its band.
    is_sampled = not all(map(is_run_per_series, members))
    table_key = compute_key(input_key, isinstance(table, MemberTable))
    jobs = {
        compute_key(
            table_key, member, job.series.tolist(), job.origins, job.samples_validation
        ): job
        for member in sorted(members, key=is_run_per_series)
        for job in _iter_jobs(table, member, run.evaluator.anchor, is_sampled)
    }
    pending, segment = [key for key in jobs if key not in stored_ids], None
    for index, key in enumerate(pending):
        if (job := jobs[key]).member in failed:
            continue
        if run.cancel.is_set() or pause.is_set():
            raise CancelledError if run.cancel.is_set() else RunPausedError
        start_time = time.perf_counter()
        if not (segment and segment.origins == job.origins):
            segment = table.create_segment(job.origins)
        try:
            prediction = run.compute.call(job.create_predictor(segment), run.cancel)
        except CancelledError:
            raise
        except Exception as error:
            failed.add(job.member)
            yield from record_model_failure(run, job.member, error, cause)
            continue
        arrays, origin_count = job.encode_output(prediction.point), len(job.origins)
        model_run = create_model_run(
            run, job.member, key, origin_count, prediction, start_time, arrays
        )
        title = f"Ran {job.member} on the {noun}, part {index + 1} of {len(pending)}"
        update = {"title": title, "pending_count": len(pending) - index - 1}
        stored_ids[key] = (
            yield from run.record_event(model_run.model_copy(update=update), cause)
        ).id
    run_ids = tuple(stored_ids[key] for key, job in jobs.items() if job.member not in failed)
    if run_ids or FALLBACK_MODEL in members:
        return run_ids
    fallback = (FALLBACK_MODEL,)
    return (yield from ensure_member_runs(run, table, fallback, input_key, pause, cause))
