"""The analyst's request, and its resolution against the open questions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.column_names import normalize_name
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.session.dialogue import definitions, file_answers
from castclaw_gui.session.dialogue.command_kinds import is_read_only
from castclaw_gui.session.dialogue.export_target import OVERWRITE_TOPIC
from castclaw_gui.session.ingestion import attachments, remembered_answers
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.pending import normalize_confirmation
from castclaw_gui.session.task_setup import list_default_horizons
from castclaw_gui.system.errors import InvalidInputError

NUMBER_LIST_PATTERN = re.compile(
    r"(?:(?:apply|accept|only|just)\s+)*\d+(?:(?:[\s,&+]|and)+\d+)*\.?", re.IGNORECASE
)
"""Matches a choice among numbered changes, such as "apply 1 and 3"."""


@dataclass(frozen=True)
class Request:
    """One input from the analyst. An empty request resumes an unfinished run."""

    files: Sequence[Attachment] = ()
    message: str = ""
    commands: Sequence[cmd.Command] = ()
    """From widgets or options. They apply after the message's, and so win over them."""
    answer: tuple[int, int] | None = None
    """The id of an open question, and the index of the choice."""
    source: ev.MessageSource = "chat"
    display_text: str = ""
    """The text recorded for `commands`, in place of their default description."""
    is_refresh: bool = False
    """Whether to read every source of the project again, from where it was."""
    script: str = ""
    """Python to run. It is no command, so neither a message nor a stored question can give it."""
    series: str | None = None
    """Among many series, the one or the group that its statements and questions are about."""
    is_confirmed: bool = False
    """Whether changes that would be pending apply at once."""
    override_file: Path | None = None
    """A table of overrides, which follow `commands`."""
    scenario_file: Attachment | None = None
    """The covariates of the scenario among `commands`."""


@dataclass(frozen=True)
class ResolvedRequest:
    """A request, with what the open question that it answers adds to it."""

    request: Request
    stored_commands: Sequence[cmd.Command] = ()
    """The commands that the question held. Like all of a project's content, they are untrusted."""
    question: ev.Event[ev.QuestionAsked] | None = None
    """The question whose choices replace the message."""
    choice_indices: tuple[int, ...] = ()
    files: Sequence[ev.FileAdded] = ()
    """The files to read again."""
    is_stored_message: bool = False
    """Whether the request's message comes from the question, and is untrusted too."""


def suggest_requests(state: State) -> list[Request]:
    """Return up to four example requests that fit the data in `state`."""
    assert state.data and state.dataset
    grid, data = state.dataset.grid, state.data
    horizons = [
        n for n in list_default_horizons(grid) if n == 1 or 2 * n <= len(state.dataset)
    ] or [1]
    pairs = (
        [(data.target, n) for n in horizons]
        if data.target
        else [(name, next((n for n in horizons if n > 1), 1)) for name in data.candidates[:4]]
    )
    return [
        Request(
            commands=[cmd.TaskCommand(target=name, horizon=steps)],
            source="widget",
            display_text=f"Forecast {name} for the next {grid.format_period(steps)}",
        )
        for name, steps in pairs
    ]


def resolve_answer(request: Request, state: State) -> ResolvedRequest:
    """Resolve `request` as an answer to an open question, by choice index or by text."""
    for event in reversed(state.questions):
        asked = event.payload
        indices = _match_choices(request, event)
        if asked.about == "file":
            if resolved := _resolve_file_answer(request, asked, indices, state):
                return resolved
        elif indices:
            return _resolve_choices(request, event, indices)
    if request.answer:
        raise InvalidInputError("That question is no longer open.")
    return ResolvedRequest(request)


def is_answer(request: Request, state: State) -> bool:
    """Return whether `request` may answer an open question."""
    return any(e.payload.about == "file" or _match_choices(request, e) for e in state.questions)


def list_questions_kept_open(state: State, commands: Sequence[cmd.Command]) -> tuple[int, ...]:
    """Return the ids of the questions about earlier messages that apply after `commands`.

    A request for a definition applies until that is given. A confirmation or a missing setting
    outlasts only commands that change nothing.
    """

    def is_applicable(asked: ev.QuestionAsked) -> bool:
        if definitions.get_requested_definition(asked):
            return not definitions.is_defined_by(asked, commands)
        is_confirmation = asked.pending or asked.topic == OVERWRITE_TOPIC
        return bool(is_confirmation or asked.question.option) and is_read_only(commands)

    return tuple(
        e.id for e in state.questions if e.payload.about == "message" and is_applicable(e.payload)
    )


def _match_choices(request: Request, event: ev.Event[ev.QuestionAsked]) -> list[int]:
    """Return the indices of the choices that `request` names: several only of pending changes."""
    if request.answer:
        return [request.answer[1]] if request.answer[0] == event.id else []
    asked, folded_message = event.payload, normalize_name(request.message).rstrip(".")
    values = [normalize_name(choice.value) for choice in asked.question.choices]
    if asked.pending and request.is_confirmed and not folded_message:
        folded_message = "yes"
    elif asked.pending and NUMBER_LIST_PATTERN.fullmatch(request.message.strip()):
        numbers = set(re.findall(r"\d+", request.message))
        return [i for i, value in enumerate(values) if value in numbers] * (numbers <= {*values})
    elif "yes" in values:
        folded_message = normalize_confirmation(folded_message) or folded_message
    return [
        index
        for index, choice in enumerate(asked.question.choices)
        if folded_message in (normalize_name(choice.label), values[index])
    ][:1]


def _resolve_choices(
    request: Request, event: ev.Event[ev.QuestionAsked], indices: list[int]
) -> ResolvedRequest:
    asked = event.payload
    choices = [asked.question.choices[index] for index in indices]
    if asked.about == "run" or asked.commands:
        commands = tuple(command for index in indices for command in asked.commands[index])
    elif option := asked.question.option:
        commands = (*asked.waiting[1], cmd.TaskCommand.model_validate({option: choices[0].value}))
    else:
        text = choices[0].value
        return ResolvedRequest(
            replace(request, message=text), is_stored_message=text != request.message
        )
    message = ", ".join(choice.label for choice in choices)
    return ResolvedRequest(replace(request, message=message), commands, event, tuple(indices))


def _resolve_file_answer(
    request: Request, asked: ev.QuestionAsked, indices: list[int], state: State
) -> ResolvedRequest | None:
    """Return the file to read again, or None if `request` is a new request that can go on."""
    question, file = asked.question, state.list_events(ev.FileAdded)[-1].payload
    message, commands = asked.waiting
    value: str | None
    if indices:
        value = question.choices[indices[0]].value
    elif not request.message.strip() or request.files or file.role == "update":
        # A question about an update leaves the chat usable, so only a choice answers it.
        return None
    elif (value := file_answers.find_bare_answer(question, request.message)) is None:
        value = file_answers.find_stated_answer(question, request.message)
        if value is None and state.data:
            return None
        # No message can be interpreted before there is data, so it waits with the earlier one.
        if question.option != "encoding" or value is None:
            message = f"{message}\n{request.message}".strip()
    if value is not None:
        file = attachments.apply_answer(file, question.option or "", value)
        remembered_answers.save_answer(state.blobs.read_blob(file.content), question, value)
    return ResolvedRequest(
        replace(request, message=message),
        commands,
        files=(file, *asked.remaining_files),
        is_stored_message=bool(asked.waiting[0]),
    )


def get_deferred_commands(state: State, commands: Sequence[cmd.Command]) -> Sequence[cmd.Command]:
    """Return the commands that waited for a setting which `commands` now give."""
    settings = [command for command in commands if isinstance(command, cmd.TaskCommand)]
    for event in state.questions:
        asked, option = event.payload, event.payload.question.option
        if asked.about == "message" and any(getattr(s, option or "", None) for s in settings):
            return [
                command for command in asked.waiting[1] if isinstance(command, cmd.MutatingCommand)
            ]
    return ()
