"""Verifies a project's hashes, its versions, and its models' outputs or a sample of them."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from castclaw_gui.project import events as ev
from castclaw_gui.project.blob_validation import iter_blob_names
from castclaw_gui.project.event_store import EventStore, compute_event_hash
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.session.verification.model_reruns import ModelReruns
from castclaw_gui.session.verification.replay import ReplayResult, TaskReplay
from castclaw_gui.session.verification.reproduction import OutputComparison
from castclaw_gui.session.verification.scenario_replay import check_weather_replays
from castclaw_gui.system.errors import InvalidInputError

VerificationLevel = Literal["none", "hashes", "versions", "sample", "models"]
ReplayablePayload = (
    ev.Forecast
    | ev.HeldOutScored
    | ev.EnsembleBuilt
    | ev.SeriesChecked
    | ev.TotalsComputed
    | ev.EffectsEstimated
    | ev.ScenarioPlanned
)
STATUS_ORDER = "reproduced", "approximate", "unconfirmed", "different"
FAULT_TEXTS: dict[ReplayResult, str] = {
    "different": "comes out differently when it is made again",
    "no_output": "rests on a model output that the project does not hold",
}


@dataclass(frozen=True)
class Verification:
    """Holds the faults that verification detected, and the level that it reached."""

    level: VerificationLevel
    """The last level that was passed in full."""
    faults: list[str]
    """What is wrong with the project, a sentence each."""
    unconfirmed_events: list[ev.Event[ev.Payload]] = field(default_factory=list)
    """Format 1 events that differ, and select holidays that the installed library may not give."""
    models: dict[str, OutputComparison] = field(default_factory=dict)
    """By model, the worst comparison of its runs."""
    skipped_count: int = 0
    """The stored model forecasts that were outside the sample, and so were not run again."""


def verify_project(path: Path, *, is_full: bool = True) -> Verification:
    """Verify the project at `path` without changing it.

    Unless `is_full`, the models are run again only for the active version's own origin and a
    random sample of the others.
    """
    Record.require_file(path)
    with closing(EventStore(path)) as event_store:
        if altered := list(_iter_hash_faults(event_store)):
            return Verification("none", altered)
    with closing(Record(path)) as record:
        if missing := list(_iter_missing_blob_faults(record)):
            return Verification("none", missing)
        return _verify_numbers(record, ModelReruns(record, is_full))


def list_faults(path: Path) -> list[str]:
    """Return one sentence for each fault of the project at `path`."""
    return verify_project(path).faults


def _iter_hash_faults(event_store: EventStore) -> Iterator[str]:
    previous_hash, expected_id = "", 1
    for row in event_store.read_rows():
        if row.id != expected_id:
            yield f"Event {expected_id} is missing."
        elif compute_event_hash(previous_hash, row) != row.hash:
            yield f"Event {row.id} ({row.kind}) was altered."
        previous_hash, expected_id = row.hash, row.id + 1
    for name in event_store.list_blob_names():
        try:
            event_store.read_blob(name)
        except InvalidInputError:
            yield f"The blob {name} was altered."


def _iter_missing_blob_faults(record: Record) -> Iterator[str]:
    assert record.event_store
    stored_names = set(record.event_store.list_blob_names())
    for event in record.state.events:
        for name in iter_blob_names(event.payload):
            if name not in stored_names:
                yield f"The blob {name} of event {event.id} is missing."


def _verify_numbers(record: Record, reruns: ModelReruns) -> Verification:
    state, results = record.state, list(_replay_events(record, reruns))
    reruns.check_sample()
    version_faults = [
        *(
            f"{event.payload.title} (event {event.id}) {FAULT_TEXTS[result]}."
            for event, result in results
            if result in FAULT_TEXTS
        ),
        *_check_expected_errors(state),
        *check_weather_replays(state),
    ]
    unconfirmed_events = [event for event, result in results if result == "calendar"]
    models: dict[str, OutputComparison] = {}
    model_faults = []
    for (event_id, model), comparisons in reruns.comparisons.items():
        worst = max(comparisons, key=_rank_comparison)
        models[model] = max(models.get(model, worst), worst, key=_rank_comparison)
        if worst.status == "different":
            model_faults.append(
                f"The stored output of {model} (event {event_id}) comes out differently when the"
                " model is run again."
            )
    level: VerificationLevel = "sample" if reruns.skipped_count else "models"
    if version_faults or unconfirmed_events:
        level = "hashes"
    elif any(c.status in ("unconfirmed", "different") for c in models.values()):
        level = "versions"
    faults = version_faults + model_faults
    return Verification(level, faults, unconfirmed_events, models, reruns.skipped_count)


def _rank_comparison(comparison: OutputComparison) -> int:
    return STATUS_ORDER.index(comparison.status)


def _replay_events(
    record: Record, reruns: ModelReruns
) -> Iterator[tuple[ev.Event[ev.Payload], ReplayResult]]:
    replay, totals_event = None, None
    for event in record.state.events:
        payload = event.payload
        if isinstance(payload, ev.TaskSet | ev.CalendarStored):
            replay = None
        elif isinstance(payload, ReplayablePayload):
            if replay is None:
                replay = TaskReplay(record, record.state.get_state_at(event.id), reruns)
                # A version of many series is evaluated on the latest totals.
                if (
                    totals_event
                    and totals_event.id > record.state.get_state_at(event.id).fresh_start_id
                ):
                    replay.check_event(totals_event)
            totals_event = event if isinstance(payload, ev.TotalsComputed) else totals_event
            yield event, replay.check_event(event)


def _check_expected_errors(state: State) -> Iterator[str]:
    """Yield a fault for each expected error that is not an earlier stored score."""
    scores: set[float | None] = {None}
    metric = ""
    for event in state.events:
        match event.payload:
            case ev.TaskSet(task=task):
                metric = task.metric
            case ev.Forecast(scores=stored, horizon_error=horizon_error):
                scores |= {stored.get(metric), horizon_error}
            case ev.HeldOutScored(scores=stored):
                scores.add(stored.get(metric))
            case ev.RunStopped(expected_error=error) if error not in scores:
                yield f"The expected error in event {event.id} is not a score of any version."
