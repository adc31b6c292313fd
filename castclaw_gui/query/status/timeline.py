"""The record as a short list: each request with its outcome, then its findings and decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.status.event_summary import summarize_event
from castclaw_gui.query.status.movement import find_edit_stop_ids, is_movement_reply

Event = ev.Event[ev.Payload]
_OUTCOME_TYPES = (
    ev.QueryAnswered,
    ev.TaskSet,
    ev.HypothesisTested,
    ev.ForecastSubmitted,
    ev.FileExported,
    ev.DataRead,
    ev.QuestionAsked,
    ev.ReplySent,
)
"""The events that can be a request's outcome, the most informative first."""


@dataclass(frozen=True)
class TimelineRow:
    """One row of the timeline."""

    event: Event | None
    """The event that selecting the row shows. None for the heading of a stage."""
    title: str
    outcome: str = ""
    is_warning: bool = False
    steps: tuple[Event, ...] = ()
    """For a request, all its events."""


def build_step_row(state: State, event: Event) -> TimelineRow:
    """Return the row of the single `event`."""
    return TimelineRow(event, *summarize_event(state, event), is_warning(event.payload))


def is_warning(payload: ev.Payload) -> bool:
    """Return whether `payload` asks for the analyst's attention."""
    if isinstance(payload, ev.CheckCompleted):
        return payload.severity in ("warning", "escalate")
    if isinstance(payload, ev.OutputsDelivered):
        return bool(payload.alerts)
    return isinstance(payload, ev.ModelFailed | ev.QuestionAsked)


def list_summary_rows(state: State, request_ids: Sequence[int]) -> list[TimelineRow]:
    """Return a row for each request that starts at one of `request_ids`, and its findings."""
    rows, edit_stop_ids, reported_warnings = [], find_edit_stop_ids(state), set[str]()
    for start, stop in pairwise(sorted({1, *request_ids, len(state.events) + 1})):
        steps = state.events[start - 1 : stop - 1]
        lead = next((e for e in steps if isinstance(e.payload, ev.Message)), steps[0])
        outcome = _find_outcome(state, steps)
        text = outcome.payload.text if outcome else ""
        title = summarize_event(state, lead).title
        rows.append(TimelineRow(outcome or lead, title, text, steps=steps))
        rows += [
            build_step_row(state, event)
            for event in _iter_findings(steps, reported_warnings)
            if event is not outcome and event.id not in edit_stop_ids
        ]
    return rows


def _find_outcome(state: State, steps: Sequence[Event]) -> Event | None:
    last_by_type = {type(event.payload): event for event in steps}
    reply = last_by_type.get(ev.ReplySent)
    if reply and is_movement_reply(state, reply.payload):
        return reply
    outcomes = [last_by_type[kind] for kind in _OUTCOME_TYPES if kind in last_by_type]
    outcomes += [e for e in steps if e.label == "user input" and type(e.payload) is not ev.Message]
    return next((event for event in outcomes if event.payload.text), None)


def _iter_findings(steps: Sequence[Event], reported_warnings: set[str]) -> Iterator[Event]:
    """Yield the findings and decisions of `steps`, except those in `reported_warnings`."""
    asking_ids = {e.cause for e in steps if isinstance(e.payload, ev.QuestionAsked)}
    for event in steps:
        match payload := event.payload:
            case ev.CheckCompleted() | ev.ModelFailed() if is_warning(payload):
                identity = getattr(payload, "check", payload.text)
                if identity not in reported_warnings and event.id not in asking_ids:
                    yield event
                reported_warnings.add(identity)
            case ev.CheckCompleted(check=check):
                reported_warnings.discard(check)
            case ev.TaskSet(fresh=True):
                reported_warnings.clear()
            case ev.Forecast() if payload.verdict or payload.standing == "scenario":
                yield event
            case ev.OutputsDelivered() if payload.alerts:
                yield event
            case (
                ev.DataRead()
                | ev.QuestionAsked()
                | ev.HypothesisTested()
                | ev.EnsembleRevisionTested()
                | ev.PooledCorrectionTested()
                | ev.AnalysisCompleted()
                | ev.HeldOutScored()
                | ev.RunStopped()
            ):
                yield event
