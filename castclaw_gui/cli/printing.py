"""Prints the progress and the result of a request."""

import sys

from castclaw_gui.api.project import RunResult
from castclaw_gui.api.run_summary import REPLY_TYPES, describe_pending_change
from castclaw_gui.cli.terminal import print_json, sanitize_text
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event, Payload
from castclaw_gui.query.cycle.exceptions import describe_exceptions, list_exceptions
from castclaw_gui.query.explanation.contributions import pivot_contributions
from castclaw_gui.query.status.event_summary import summarize_event
from castclaw_gui.query.status.movement import is_movement_reply
from castclaw_gui.query.status.status import compute_status
from castclaw_gui.query.track_record.update_review import list_update_review
from castclaw_gui.report.answer_layout import AnswerLayout, build_answer_layout, format_text_table
from castclaw_gui.session.dialogue.answer_table import load_answer_table

SILENT_PAYLOAD_TYPES = (
    ev.FileAdded,
    ev.Message,
    ev.CommandsParsed,
    ev.QuestionAsked,
    ev.RunStopped,
    ev.ActionStarted,
    *REPLY_TYPES,
)


def print_event_json(event: Event[Payload]) -> None:
    """Print `event` on standard output as one line of JSON."""
    header = {
        "id": event.id,
        "time": event.time.isoformat(),
        "kind": event.payload.kind,
        "label": event.label,
        "cause": event.cause,
    }
    print_json(header | event.payload.model_dump(mode="json"))


def print_progress(event: Event[Payload]) -> None:
    """Print `event` on standard error, unless the result reports it."""
    if not isinstance(event.payload, SILENT_PAYLOAD_TYPES):
        line = f"{event.time:%H:%M:%S} {event.payload.title}. {event.payload.text}"
        print(sanitize_text(line), file=sys.stderr, flush=True)


def print_questions(result: RunResult) -> None:
    """Print the pending changes and the open questions on standard error."""
    lines = list(map(describe_pending_change, result.pending))
    lines += [question.format_for_command_line() for question in result.questions]
    print(sanitize_text("\n".join(lines)), file=sys.stderr)


def _describe_run(result: RunResult, stop: Event[ev.RunStopped]) -> list[str]:
    """Return the status, then the decision. After an edit, return only the new warnings."""
    state = result.state
    replies = state.list_events(ev.ReplySent, stop.id)
    if any(is_movement_reply(state, reply.payload) for reply in replies):
        earlier_warnings = state.get_state_at(result.start_event_id).warnings
        return [f"Warning: {text}" for text in result.warnings if text not in earlier_warnings]
    status = compute_status(state)
    lines = [status.headline, status.trust.text] if status else []
    questions = " ".join(question.text for question in result.questions)
    lines += [f"Warning: {text}" for text in result.warnings if text not in questions]
    if exceptions := list_exceptions(state):
        lines.append(describe_exceptions(exceptions))
    return [*lines, f"{summarize_event(state, stop).title}. {result.summary}"]


def print_result(result: RunResult) -> None:
    """Print the replies, the decision if the request reached one, and the open questions."""
    state = result.state
    lines = [*list_update_review(state, result.start_event_id), *result.replies]
    for answer in (e.payload for e in state.list_events(ev.QueryAnswered, result.start_event_id)):
        if not answer.is_intermediate and len((table := load_answer_table(state, answer)).rows) > 1:
            lines.append(format_text_table(build_answer_layout(table)))
            if table.contributions:
                lines.append(
                    format_text_table(AnswerLayout(*pivot_contributions(table.contributions)))
                )
    if stop := state.find_last_event(ev.RunStopped, result.start_event_id):
        lines += _describe_run(result, stop)
    lines += map(describe_pending_change, result.pending)
    lines += [question.format_for_command_line() for question in result.questions]
    print(sanitize_text("\n".join(lines)))
