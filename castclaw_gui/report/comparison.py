"""Compares a project's state before and after an intervention, as plain data."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from castclaw_gui.charts.chart import Chart, LineMark
from castclaw_gui.charts.forecast_charts import (
    build_difference_chart,
    build_forecast_chart,
    build_version_lines,
)
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event, Label, Payload
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import get_version_name, quote_version_name
from castclaw_gui.query.status.event_summary import summarize_event
from castclaw_gui.query.status.trust import compute_trust
from castclaw_gui.system.errors import InvalidInputError

EVIDENCE_PAYLOADS = (
    ev.CheckCompleted,
    ev.ContextRetrieved,
    ev.LibraryItemRetrieved,
    ev.AnalysisCompleted,
    ev.HypothesisTested,
    ev.PooledCorrectionTested,
    ev.EnsembleRevisionTested,
    ev.EnsembleBuilt,
    ev.EffectsEstimated,
    ev.HeldOutScored,
    ev.AdviceReceived,
    ev.ModelFailed,
)
LabelledTexts = dict[object, tuple[str, Label]]
"""Texts with their labels, by the key that matches them across the two states."""


@dataclass(frozen=True)
class ItemPair:
    """One item's text before and after an intervention. It is empty where the item is absent."""

    before: str
    after: str
    label: Label

    @property
    def change(self) -> Literal["same", "changed", "new", "gone"]:
        """How `after` differs from `before`."""
        if self.before == self.after:
            return "same"
        return "new" if not self.before else "changed" if self.after else "gone"


@dataclass(frozen=True, eq=False)
class InterventionComparison:
    """The states before and after an intervention, and their differences."""

    intervention: Event[Payload]
    before: State
    after: State
    summary: str
    """One sentence on how the forecast changed."""
    topics: dict[str, list[ItemPair]]
    """The pairs by heading: Forecast, Statements, Evidence, Warnings and Open questions."""
    chart: Chart | None
    difference: Chart | None


def list_interventions(state: State) -> list[Event[Payload]]:
    """Return the first event of each intervention: a message, or a file with its message."""
    file_event_ids = {event.id for event in state.list_events_of_types((ev.FileAdded, ev.DataRead))}
    return [
        event
        for event in state.list_events_of_types((ev.Message, ev.FileAdded))
        if event.id - 1 not in file_event_ids
    ]


def compare_intervention(state: State, event_id: int) -> InterventionComparison:
    """Compare the states around the intervention that `event_id` belongs to.

    The first is just before that intervention, and the second just before the next one.
    """
    intervention_events = list_interventions(state)
    intervention = next(
        (
            intervention
            for intervention in reversed(intervention_events)
            if intervention.id <= event_id
        ),
        None,
    )
    if intervention is None or event_id > len(state.events):
        raise InvalidInputError(
            f"There is no event {event_id}; the record has {len(state.events):,}."
        )
    last_event_id = next(
        (later.id - 1 for later in intervention_events if later.id > intervention.id),
        len(state.events),
    )
    before, after = state.get_state_at(intervention.id - 1), state.get_state_at(last_event_id)
    old, new = _collect_topics(before), _collect_topics(after)
    topics = {name: _pair_items(old[name], new[name]) for name in new}
    chart, difference = build_forecast_chart(after, ()), None
    if chart and before.active and after.active and before.active.id != after.active.id:
        previous_version = after.versions[before.active.forecast.number - 1]
        difference = build_difference_chart(after, previous_version, after.active)
        lines = [
            replace(line, name="Before", role="superseded")
            for line in build_version_lines(after, previous_version)
        ]
        chart = replace(chart, marks=(*lines, *chart.marks))
    return InterventionComparison(
        intervention,
        before,
        after,
        _summarize_change(before, after, difference),
        topics,
        chart,
        difference,
    )


def get_current_evidence(state: State) -> dict[object, Event[Payload]]:
    """Return each subject's latest finding since the intervention that made versions stale."""
    start_id = max(
        (
            intervention.id
            for intervention in list_interventions(state)
            if intervention.id <= state.fresh_start_id
        ),
        default=0,
    )
    return {
        _get_subject_key(event.payload): event
        for event in state.list_events_of_types(EVIDENCE_PAYLOADS, start_id)
    }


def _get_subject_key(payload: Payload) -> object:
    """Return the key that `payload` shares with the earlier findings that it replaces."""
    match payload:
        case ev.HypothesisTested():
            return payload.statement
        case ev.CheckCompleted():
            return payload.kind, payload.check
        case ev.ModelFailed():
            return payload.kind, payload.model
        case ev.ContextRetrieved() | ev.PooledCorrectionTested() | ev.HeldOutScored():
            return payload.kind
        case ev.LibraryItemRetrieved():
            return payload.kind, payload.text
    # An analysis or advice stores no subject code, so its title serves as an opaque key.
    return payload.kind, payload.title, getattr(payload, "code", "")


def _pair_items(old: LabelledTexts, new: LabelledTexts) -> list[ItemPair]:
    """Pair the items of `old` and `new` by key, with those that differ first."""
    pairs = (
        ItemPair(old[key][0] if key in old else "", new[key][0] if key in new else "", label)
        for key, (_, label) in (old | new).items()
    )
    return sorted(pairs, key=lambda pair: pair.change == "same")


def _collect_topics(state: State) -> dict[str, LabelledTexts]:
    forecast: LabelledTexts = {}
    if task := state.task_event:
        forecast["task"] = task.payload.text, task.label
    if active := state.active:
        forecast["version"] = f"{get_version_name(state, active)} ({active.id})", active.event.label
        forecast["error"] = compute_trust(state).text, "derived analysis"
    if stop := state.stop_event:
        forecast["decision"] = summarize_event(state, stop).title, stop.label
    return {
        "Forecast": forecast,
        "Statements": {
            statement: (f"{statement.kind.capitalize()}: {statement.describe()}", "user input")
            for statement in state.statements
        },
        "Evidence": {
            key: (f"{event.payload.title}. {event.payload.text}", event.label)
            for key, event in get_current_evidence(state).items()
        },
        "Warnings": {text: (text, "derived analysis") for text in state.warnings},
        "Open questions": {
            event.payload.text: (event.payload.text, event.label) for event in state.questions
        },
    }


def _summarize_change(before: State, after: State, difference: Chart | None) -> str:
    old, new = before.active, after.active
    old_name = quote_version_name(before, old) if old else ""
    if new is None:
        return (
            f"{old_name} went stale, and nothing replaces it yet."
            if old
            else "There is no forecast yet."
        )
    new_name = quote_version_name(after, new)
    if old is None:
        return f"There was no forecast before; it is now {new_name}."
    if old.id == new.id:
        return f"The forecast did not change: it is still {new_name}."
    subject = f"{new_name} replaces {'its earlier version' if old_name == new_name else old_name}"
    if difference is None:
        return f"{subject}; they have no step in common."
    absolute_change = np.abs(
        next(mark.y for mark in difference.marks if isinstance(mark, LineMark))
    )
    if not (absolute_change > 0).any():
        return f"{subject}, with the same values on the steps that they share."
    return (
        f"{subject}: it differs on {np.count_nonzero(absolute_change > 0):,}"
        f" of the {format_count(len(absolute_change), 'step')} that they share,"
        f" by {format_number(np.nanmax(absolute_change))} at most."
    )
