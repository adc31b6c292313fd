"""Answers that are given during a run, from a fork of the record, and recorded after it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from castclaw_gui.language.lexer.interpretation import Interpretation
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.session.dialogue.command_kinds import ReadOnlyCommand, is_read_only
from castclaw_gui.session.message_commands import interpret_request
from castclaw_gui.session.request import Request, is_answer, list_questions_kept_open


@dataclass(frozen=True, eq=False)
class ConcurrentAnswer:
    """The state of a fork, whose events after `start_event_id` are a message and its answers."""

    state: State
    start_event_id: int


def interpret_read_only(
    request: Request, state: State, model: LanguageModel, cancel: threading.Event
) -> Interpretation | None:
    """Return the interpretation of a request that is only a read-only message, or else None."""
    if not (state.data and request.message) or request.commands or is_answer(request, state):
        return None
    interpretation = interpret_request(request, state, None, cancel)
    if not all(isinstance(command, ReadOnlyCommand) for command in interpretation.commands):
        return None
    interpretation = interpret_request(request, state, model, cancel)
    is_understood = is_read_only(interpretation.commands) and not interpretation.questions
    return interpretation if is_understood else None


def record_concurrent_answer(
    record: Record, answer: ConcurrentAnswer
) -> Sequence[ev.Event[ev.Payload]]:
    """Append and save the new events of `answer`, if it is of a fork of `record`. Return them."""
    state, fork, start_id = record.state, answer.state, answer.start_event_id
    if state.events[start_id - 1 : start_id] != fork.events[start_id - 1 : start_id]:
        return ()

    def shift_id(event_id: int) -> int:
        return event_id + (len(state.events) - start_id) * (event_id > start_id)

    commands = fork.list_events(ev.CommandsParsed)[-1].payload.commands
    for event in fork.events[start_id:]:
        update: dict[str, object] = {}
        match event.payload:
            case ev.Message():
                update["keeps_open"] = list_questions_kept_open(state, commands)
            case ev.CommandsParsed():
                update["settings"] = state.settings
            case ev.ReplySent(evidence=evidence):
                update["evidence"] = tuple(map(shift_id, evidence))
            case ev.QueryAnswered(content=content):
                record.store_blob(fork.blobs.read_blob(content))
        payload = event.payload.model_copy(update=update)
        record.add_event(payload, event.cause and shift_id(event.cause), event.label)
    return record.save()
