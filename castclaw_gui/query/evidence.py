"""Collects the passages that answer a question from the record, without a language model."""

from castclaw_gui.domain.commands import QuestionCommand
from castclaw_gui.llm.answer_wording import extract_topic_stems
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import SeriesResults, load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.cycle.exceptions import rank_series
from castclaw_gui.query.selection import select_series

Evidence = list[tuple[int, str]]
"""Passages, each with the id of the event that supports it."""
MAX_DESCRIBED_SERIES_COUNT = 3
DECISION_NAMES = {"keep": "kept", "revise": "revised", "escalate": "escalated"}
_SEARCHABLE_PAYLOADS = (
    ev.TaskSet,
    ev.StatementAdded,
    ev.StatementWithdrawn,
    ev.Forecast,
    ev.CheckCompleted,
    ev.HypothesisTested,
    ev.ContextRetrieved,
    ev.AnalysisCompleted,
    ev.ModelFailed,
    ev.RunStopped,
)


def collect_evidence(question: QuestionCommand, state: State) -> Evidence:
    """Return the passages that answer `question`; empty if `state` has none."""
    if question.topic == "data":
        return [
            (e.id, e.payload.text) for e in state.list_events(ev.DataRead, state.data_start_id - 1)
        ] + _get_check_passages(state, "data", "profile")
    if question.topic == "version":
        return _describe_versions(question, state)
    if state.active is None:
        return []
    if question.scope.keys and (results := load_series_results(state)):
        return _describe_series(question, results)
    if question.topic == "decision":
        return _describe_decision(question, state, state.active)
    return _search_record(question, state, state.active)


def _get_check_passages(state: State, *names: str) -> Evidence:
    latest = {
        e.payload.check: e for e in state.list_events(ev.CheckCompleted, state.fresh_start_id)
    }
    return [(latest[name].id, latest[name].payload.text) for name in names if name in latest]


def _describe_versions(question: QuestionCommand, state: State) -> Evidence:
    versions = [
        version for version in state.versions if version.forecast.number == question.version
    ]
    if question.version is None:
        versions = [version for version in state.versions if version.status != "stale"][-6:]
    elif state.versions and not versions:
        last = state.versions[-1]
        return [(last.event.id, f"There is no such version; the latest is {last.id}.")]
    return [
        (
            version.event.id,
            (
                f"{version.id} ({version.forecast.name}) is"
                f" {'a ' * (version.status == 'scenario')}{version.status}."
                f" {version.forecast.text}"
            ),
        )
        for version in versions
    ]


def _describe_decision(question: QuestionCommand, state: State, active: Version) -> Evidence:
    stop = state.find_last_event(ev.RunStopped, state.fresh_start_id)
    passages = [(stop.id, f"{stop.payload.text} {stop.payload.summary}")] if stop else []
    if "model" in extract_topic_stems(question.text):
        runs = {e.payload.model: e.id for e in state.list_events(ev.ModelRun, state.fresh_start_id)}
        text = f"{active.id} is {active.forecast.name}. The models that ran: {', '.join(runs)}."
        passages = [(max(runs.values()), text)] if runs else passages
    return [*passages, (active.event.id, f"{active.id}: {active.forecast.text}")]


def _describe_series(question: QuestionCommand, results: SeriesResults) -> Evidence:
    """Return the decision, model and remarks of the selected series, flagged ones first."""
    is_selected = select_series(results.parts, question.scope)
    indices = [index for index in rank_series(results.state) if is_selected[index]]
    passages = []
    for index in indices[:MAX_DESCRIBED_SERIES_COUNT]:
        outcome, name = results.outcomes[index], results.parts.get_series_name(index)
        remarks = [*results.list_remarks(index), *(q.text for q in outcome.questions.values())]
        text = " ".join(dict.fromkeys(remarks)) or "It has no remark."
        heading = f"{name} was {DECISION_NAMES[outcome.decision]}, and comes from {outcome.name}."
        passages.append((results.locations[index][0], f"{heading} {text}"))
    return passages


def _search_record(question: QuestionCommand, state: State, active: Version) -> Evidence:
    """Return the events that best match the terms of `question`."""
    query_terms = extract_topic_stems(question.text)
    if not query_terms - {"forec"}:
        return _describe_decision(question, state, active)
    latest = {
        (event.payload.title, getattr(event.payload, "statement", None)): event
        for event in state.events[state.fresh_start_id - 1 :]
        if isinstance(event.payload, _SEARCHABLE_PAYLOADS)
    }
    match_counts = {
        event.id: len(
            query_terms & extract_topic_stems(f"{event.payload.title} {event.payload.text}")
        )
        for event in latest.values()
    }
    best_ids = [
        event_id
        for event_id, match_count in match_counts.items()
        if match_count == max(match_counts.values()) > 0
    ]
    return [
        (event_id, state.events[event_id - 1].payload.text) for event_id in sorted(best_ids)[-3:]
    ]
