"""Summarizes what a request did, from the events that it added."""

from typing import Any

from castclaw_gui.api.routine import summarize_routine
from castclaw_gui.domain.commands import QuestionCommand
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_error import compute_series_error
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.cycles import list_cycles
from castclaw_gui.query.cycle.exceptions import list_exceptions, rank_series
from castclaw_gui.query.leaderboard.entries import list_leaderboard_records
from castclaw_gui.query.scenarios.comparison import compare_scenarios
from castclaw_gui.query.scenarios.weather_report import find_weather_replay, list_replay_replies
from castclaw_gui.query.track_record.tables import summarize_track_record
from castclaw_gui.query.track_record.update_review import list_update_review
from castclaw_gui.session.dialogue.answer_table import format_answer, load_answer_table

REPLY_TYPES = (
    ev.ReplySent,
    ev.QueryAnswered,
    ev.BlockDefined,
    ev.FiscalYearSet,
    ev.VersionNamed,
    ev.ForecastSubmitted,
    ev.ExceptionsReviewed,
    ev.LayoutSaved,
    ev.OutputsRemembered,
    ev.OutputsDelivered,
)


def needs_answer(state: State, start_event_id: int) -> bool:
    """Return whether an open question blocks the request that began after `start_event_id`."""
    has_run = state.get_last_id(ev.RunStopped, ev.QueryAnswered) > start_event_id or any(
        event.payload.evidence for event in state.list_events(ev.ReplySent, start_event_id)
    )
    # The changes that remain once some were accepted singly block nothing.
    answered_id = (message := state.find_last_event(ev.Message)) and message.payload.answers
    is_acceptance = any(
        e.id == answered_id and e.payload.pending for e in state.list_events(ev.QuestionAsked)
    )
    is_new_pending = not is_acceptance and any(
        e.payload.pending and e.id > start_event_id for e in state.questions
    )
    return bool(state.questions) and (
        state.active is None
        or (state.get_last_id(ev.QuestionAsked) > start_event_id and not has_run)
        or is_new_pending
    )


def describe_pending_change(change: ev.PendingChange) -> str:
    """Return the preview of `change` and, on a line of its own, the passage that it comes from."""
    return f"Pending: {change.text}" + f"\n  Source: “{change.source}”" * bool(change.source)


def list_replies(state: State, start_event_id: int) -> list[str]:
    """Return the text of each reply to the request that began after `start_event_id`."""
    payloads = (e.payload for e in state.list_events_of_types(REPLY_TYPES, start_event_id))
    return list_replay_replies(state, start_event_id) + [
        format_answer(payload) if isinstance(payload, ev.QueryAnswered) else payload.text
        for payload in payloads
        if not (isinstance(payload, ev.QueryAnswered) and payload.is_intermediate)
    ]


def list_answers(state: State, start_event_id: int) -> list[dict[str, Any]]:
    """Return the `text`, `query` and `rows` of each answer after `start_event_id`."""
    answers = []
    for event in state.list_events_of_types(REPLY_TYPES, start_event_id):
        match event.payload:
            case ev.QueryAnswered() as answer:
                table = load_answer_table(state, answer)
                text, rows = format_answer(answer), table.to_records()
                steps = [contribution.model_dump() for contribution in table.contributions]
                query = answer.query.model_dump(mode="json")
            case ev.ReplySent(question=QuestionCommand() as question, text=text):
                query, rows, steps = question.model_dump(mode="json"), [], []
            case _:
                continue
        answers.append({"text": text, "query": query, "rows": rows, "contributions": steps})
    return answers


def summarize_run(state: State, start_event_id: int) -> dict[str, Any]:
    """Return the JSON summary of the request that began after `start_event_id`."""
    stop = state.find_last_event(ev.RunStopped, state.fresh_start_id)
    return {
        "task": state.task and state.task.model_dump(mode="json"),
        "decision": stop and stop.payload.decision,
        "stop": stop and stop.payload.stop,
        "summary": stop and f"{stop.payload.text} {stop.payload.summary}".strip(),
        "expected_error": stop and stop.payload.expected_error,
        "error_level": state.task and ("total" if state.task.by else "series"),
        "series_expected_error": stop and compute_series_error(state),
        "held_out": state.score_event and state.score_event.payload.scores,
        "versions": [
            {"id": v.id, "label": v.event.label, "reason": v.forecast.text, "status": v.status}
            | {"alias": v.alias or None}
            | v.forecast.model_dump(
                mode="json", include={"name", "change", "scores", "verdict", "breaks"}
            )
            for v in state.versions
        ],
        "hypotheses": [
            {
                "text": event.payload.statement.describe(),
                "outcome": event.payload.outcome,
                "reason": event.payload.text,
            }
            for event in state.list_events(ev.HypothesisTested, state.fresh_start_id)
        ],
        "series": _summarize_series(state),
        "leaderboard": list_leaderboard_records(state),
        "exceptions": _summarize_exceptions(state),
        "cycles": [{"id": cycle.id, "alias": cycle.alias or None} for cycle in list_cycles(state)],
        "update_review": list_update_review(state, start_event_id),
        "track_record": summarize_track_record(state),
        "analyses": [
            event.payload.model_dump(mode="json", include={"title", "text", "table"})
            for event in state.list_events(ev.AnalysisCompleted, start_event_id)
        ],
        "scenarios": [
            vars(row) | {"peak_time": row.peak_time.isoformat()}
            for row in compare_scenarios(state)[1:]
        ],
        "weather_replay": (replay := find_weather_replay(state))
        and replay.model_dump(mode="json", exclude={"holidays"}),
        "replies": list_replies(state, start_event_id),
        "answers": list_answers(state, start_event_id),
        **summarize_routine(state, start_event_id),
        "warnings": list(state.warnings),
        "questions": [
            event.payload.question.format_for_command_line() for event in state.questions
        ],
        "pending": [change.model_dump() for change in state.pending],
    }


def _summarize_exceptions(state: State) -> list[dict[str, Any]] | None:
    if not (state.active and state.task and state.task.by):
        return None
    names = "cause", "description", "error_at_stake", "abc_class", "is_reviewed"
    return [
        {"key": dict(zip(state.task.by, exception.key, strict=True))}
        | {name: getattr(exception, name) for name in names}
        for exception in list_exceptions(state)
    ]


def _summarize_series(state: State) -> list[dict[str, Any]] | None:
    if not (results := load_series_results(state)):
        return None
    return [
        {
            "key": dict(zip(results.parts.by, results.parts.keys[index], strict=True)),
            "remarks": results.list_remarks(index),
        }
        | results.outcomes[index].model_dump(include={"decision", "name", "expected_error"})
        for index in rank_series(state)
    ]
