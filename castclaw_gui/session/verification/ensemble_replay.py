"""Recomputes a panel's ensemble from its members' stored outputs, and runs the members again."""

from dataclasses import replace
from functools import partial

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.panel_models.members import is_run_per_series
from castclaw_gui.forecasting.problem import Prediction
from castclaw_gui.panel.ensemble.composition import load_ensemble
from castclaw_gui.panel.ensemble.inputs import create_ensemble_inputs
from castclaw_gui.panel.ensemble.member_runs import MemberJob, decode_output
from castclaw_gui.panel.ensemble.member_table import AggregateTable, MemberTable, Segment
from castclaw_gui.panel.ensemble.scores import compute_expected_errors, compute_leaderboard
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.session.verification.model_reruns import ModelReruns
from castclaw_gui.session.verification.reproduction import (
    TOLERANCE,
    compute_series_margins,
    is_within_margin,
)
from castclaw_gui.session.verification.rerun_sample import draw_indices

SAMPLED_SERIES_COUNT = 2
"""For each job of a member that is run per series."""


class EnsembleReplay:
    """Recomputes the forecast of one `EnsembleBuilt` event, with its revisions as recorded."""

    def __init__(self, record: Record, panel: Panel, event: ev.Event[ev.EnsembleBuilt]) -> None:
        """Raise LookupError if the event's runs do not fit `panel`."""
        self._record, self._built, self.event_id = record, event.payload, event.id
        state, built = record.state.get_state_at(event.id), event.payload
        inputs = create_ensemble_inputs(panel, state)
        self._jobs = [
            self._read_job(table, run_id)
            for table, run_ids in (
                (inputs.table, built.runs),
                (inputs.aggregate_table, built.aggregate_runs),
            )
            for run_id in run_ids
        ]
        if not built.runs:
            raise LookupError("the ensemble has no members")
        self._ensemble = load_ensemble(state, inputs, built.runs, built.aggregate_runs)
        self._numbers = self._ensemble.compute_numbers(built.recipe)
        self._errors = np.column_stack(compute_expected_errors(self._ensemble, self._numbers))

    def _read_job(
        self, table: MemberTable | AggregateTable, run_id: int
    ) -> tuple[MemberTable | AggregateTable, ev.Event[ev.ModelRun], MemberJob]:
        runs = {event.id: event for event in self._record.state.list_events(ev.ModelRun)}
        run = runs[run_id].payload
        job, point = decode_output(run.model, self._record.load_arrays(run.arrays))
        if not (
            np.isin(job.origins, table.origins).all()
            and np.isin(job.series, range(len(table))).all()
            and point.shape[2] == table.problem.steps
        ):
            raise LookupError(f"the run of {run.model} in event {run_id} does not fit the task")
        return table, runs[run_id], job

    def is_leaderboard_equal(self) -> bool:
        """Return whether each stored score of the leaderboard is recomputed."""
        entries = compute_leaderboard(
            self._ensemble, self._built.recipe, self._numbers["point"], {}
        )
        scores = {entry.name: entry.scores for entry in entries}
        return all(
            np.isclose(score, scores.get(entry.name, {}).get(metric, np.nan), TOLERANCE, 1e-12)
            for entry in self._built.leaderboard
            for metric, score in entry.scores.items()
        )

    def is_batch_equal(self, batch: ev.SeriesChecked) -> bool:
        """Return whether the arrays and the expected errors of `batch` are recomputed."""
        stored = self._record.load_arrays(batch.arrays)
        indices = [outcome.orders.series for outcome in batch.outcomes]
        computed: Arrays = {name: values[indices] for name, values in self._numbers.items()}
        errors = np.array([(o.expected_error, o.absolute_error) for o in batch.outcomes], float)
        return is_within_margin(
            stored, computed, compute_series_margins(computed["point"])
        ) and np.allclose(errors, self._errors[indices], TOLERANCE, 1e-9, equal_nan=True)

    def rerun_members(self, reruns: ModelReruns, is_same_calendar: bool) -> None:
        """Run every job again, or a sample of each, and add the comparisons to `reruns`."""
        for table, event, job in self._jobs:
            if not reruns.has_comparison(event):
                segment = table.create_segment(job.origins)
                _, stored = decode_output(
                    job.member, self._record.load_arrays(event.payload.arrays)
                )
                if not reruns.is_full and _check_sample(reruns, event, job, segment, stored):
                    continue
                predict = partial(_predict_job, job, segment)
                history = segment.history[job.series]
                reruns.check_panel_run(event, stored, predict, history, is_same_calendar)


def _check_sample(
    reruns: ModelReruns,
    event: ev.Event[ev.ModelRun],
    job: MemberJob,
    segment: Segment,
    stored: Floats,
) -> bool:
    """Return whether `job` is reproduced at its last origin and at one other, drawn at random."""
    series_count, last_index = len(job.series), len(job.origins) - 1
    size = SAMPLED_SERIES_COUNT if is_run_per_series(job.member) else series_count
    series, origins = draw_indices(series_count, size), [*draw_indices(last_index, 1), last_index]
    sample = replace(job, series=job.series[series], origins=tuple(job.origins[i] for i in origins))
    predict = partial(_predict_job, sample, segment)
    if not reruns.check_panel_sample(event, stored[np.ix_(series, origins)], predict):
        return False
    reruns.skipped_count += series_count * len(job.origins) - len(series) * len(origins)
    return True


def _predict_job(job: MemberJob, segment: Segment, files: dict[int, bytes]) -> Prediction:
    return job.create_predictor(segment, files)()
