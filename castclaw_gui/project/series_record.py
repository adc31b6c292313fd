"""The record of one series of an ensemble, which has no run of its own."""

from typing import Any

from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.planning.series_causes import describe_cause
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State


def list_ensemble_events(state: State, batch_id: int, index: int) -> list[dict[str, Any]]:
    """Return the record of outcome `index` of the event `batch_id`, like a series run's events."""
    event = state.events[batch_id - 1]
    built_event = state.events[(event.cause or batch_id) - 1]
    batch, built = event.payload, built_event.payload
    state = state.get_state_at(batch_id)
    if not (
        isinstance(batch, ev.SeriesChecked) and isinstance(built, ev.EnsembleBuilt) and state.task
    ):
        return []
    outcome, task = batch.outcomes[index], state.task
    models = dict.fromkeys(
        run.payload.model for run in state.list_events(ev.ModelRun) if run.id in built.runs
    )
    entries: list[dict[str, Any]] = [
        {
            "kind": ev.ModelRun.kind,
            "label": ev.ModelRun.usual_label,
            "title": f"Ran {model}",
            "text": "It ran on all series that it suits.",
            "model": model,
        }
        for model in models
    ]
    kinds = ev.ModelFailed, ev.EnsembleRevisionTested, ev.PooledCorrectionTested
    texts = [
        (e.payload.title, e.payload.text)
        for e in (*state.list_events_of_types(kinds, state.fresh_start_id), built_event)
    ]
    check_text = "No check marked it."
    if outcome.cause:
        check_text = describe_cause(outcome.cause, outcome.cause_size)
    decision_text = f"Forecast: {outcome.name}."
    if outcome.expected_error is not None:
        error = format_number(outcome.expected_error)
        decision_text += f" Its expected {task.metric.upper()} is {error}."
    texts += [("Checks", check_text), (f"Decision: {outcome.decision}", decision_text)]
    label = ev.Payload.usual_label
    return entries + [{"label": label, "title": title, "text": text} for title, text in texts]


def find_active_ensemble(state: State) -> ev.Event[ev.EnsembleBuilt] | None:
    """Return the event of the ensemble on which the active version rests, if it has one."""
    earlier = state.active and state.get_state_at(state.active.event.id)
    totals = earlier and earlier.find_last_event(ev.TotalsComputed, state.fresh_start_id)
    if not totals:
        return None
    batch_id = int(state.blobs.load_arrays(totals.payload.arrays)["places"][0, 0])
    built_id = state.events[batch_id - 1].cause
    return next((e for e in state.list_events(ev.EnsembleBuilt) if e.id == built_id), None)
