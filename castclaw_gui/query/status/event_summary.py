"""Words an event for the analyst: what it is, and how it came out."""

from typing import NamedTuple

from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import get_version_name

DECISION_TITLES: dict[ev.Decision, str] = {
    "keep": "Forecast ready",
    "revise": "Forecast improved",
    "escalate": "Needs your judgement",
}


class EventSummary(NamedTuple):
    """An event's title, and its outcome in a sentence."""

    title: str
    outcome: str


def summarize_event[P: ev.Payload](state: State, event: ev.Event[P]) -> EventSummary:
    """Return the summary of `event`, in which versions have their names instead of their ids."""
    payload: ev.Payload = event.payload
    match payload:
        case ev.Message():
            return EventSummary(payload.text, "")
        case ev.TaskSet():
            return EventSummary("Task", payload.text)
        case ev.QueryAnswered():
            return EventSummary(payload.interpretation, payload.text)
        case ev.Forecast():
            name = get_version_name(state, state.versions[payload.number - 1])
            if payload.verdict is None:
                return EventSummary(name, payload.text)
            standing = {"active": "Accepted", "rejected": "Rejected"}.get(payload.standing, "Tried")
            return EventSummary(f"{standing}: {name}", _describe_verdict(payload.verdict))
        case ev.EnsembleRevisionTested() | ev.PooledCorrectionTested():
            standing = "Accepted" if payload.verdict.outcome == "better" else "Rejected"
            return EventSummary(f"{standing}: {payload.title}", _describe_verdict(payload.verdict))
        case ev.RunStopped(stop="user"):
            return EventSummary("Stopped", "You stopped the run.")
        # A decision's cause is the version that was active.
        case ev.RunStopped() if event.cause and isinstance(
            forecast := state.events[event.cause - 1].payload, ev.Forecast
        ):
            outcome = f"In use: {get_version_name(state, state.versions[forecast.number - 1])}."
            return EventSummary(DECISION_TITLES[payload.decision], outcome)
    return EventSummary(payload.title, payload.text)


def _describe_verdict(verdict: Verdict) -> str:
    if verdict.change is None:
        return "There is too little history to test it."
    text = (
        f"Error {abs(verdict.change):.1%} {'lower' if verdict.change < 0 else 'higher'} over"
        f" {format_count(verdict.windows, 'past forecast')}"
    )
    is_unproven = verdict.change < 0 and verdict.outcome != "better"
    return text + ", which may be chance" * is_unproven + "."
