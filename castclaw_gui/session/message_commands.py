"""Turns a request's message into commands that need nothing more from the project to be run."""

import threading
from dataclasses import replace
from pathlib import Path

from castclaw_gui.agent.parser_state import build_parser_context
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain import operations as op
from castclaw_gui.language.lexer.interpretation import Interpretation
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.query.selection import apply_selection, filter_statements
from castclaw_gui.session import task_setup
from castclaw_gui.session.dialogue import definitions, stored_commands
from castclaw_gui.session.dialogue.command_kinds import is_read_only
from castclaw_gui.session.dialogue.export_target import resolve_export
from castclaw_gui.session.dialogue.version_names import resolve_version_name
from castclaw_gui.session.request import Request
from castclaw_gui.session.scenarios.scenario_commands import merge_what_ifs
from castclaw_gui.session.scenarios.scenario_file import attach_scenario_file


def interpret_request(
    request: Request, state: State, model: LanguageModel | None, cancel: threading.Event
) -> Interpretation:
    """Interpret the message of `request`, which may be the bare answer to an open question."""
    from castclaw_gui.llm.model_interpreter import interpret_with_model

    settings = task_setup.compute_settings(state, request.commands)
    context = build_parser_context(state, settings, request.commands)
    parts = dataset.parts if (dataset := state.planned_dataset) else None
    context = replace(
        context, statements=filter_statements(context.statements, request.series, parts)
    )
    for event in reversed(state.questions):
        if requested := definitions.get_requested_definition(event.payload):
            sentence = definitions.complete_definition(request.message, requested)
            completed = interpret_with_model(sentence, context, None)
            is_plain = len(completed.commands) == 1 and not (completed.doubts or completed.unread)
            if is_plain and definitions.is_defined_by(event.payload, completed.commands):
                return completed
    return interpret_with_model(request.message, context, model, cancel)


def resolve_commands(
    request: Request, interpretation: Interpretation, record: Record, export_directory: Path
) -> tuple[Interpretation, list[cmd.Command]]:
    """Return `interpretation` and the commands of `request` with their references resolved.

    The interpretation gains the commands that waited for a definition which is now given.
    """
    state = record.state
    parts = dataset.parts if (dataset := state.planned_dataset) else None
    parsed_count, doubts = len(interpretation.commands), interpretation.doubts
    commands = [
        _resolve_operation(apply_selection(c, request.series, parts), state, export_directory)
        for c in (*interpretation.commands, *request.commands)
    ]
    notices = interpretation.notices
    for index, command in enumerate(commands):
        if isinstance(command, cmd.Scenario):
            commands[index], file_notices = _resolve_scenario(command, request, record)
            notices += file_notices
    resumed_commands: list[cmd.Command] = []
    for asked in (event.payload for event in state.questions):
        if definitions.is_defined_by(asked, commands):
            trusted_commands, trust_notices = stored_commands.filter_trusted(
                asked.waiting[1], record
            )
            resumed_commands += trusted_commands
            notices += trust_notices
            doubts += asked.doubts
    commands = definitions.resolve_blocks([*commands, *resumed_commands], state)
    explicit_end = parsed_count + len(request.commands)
    resolved = dict(zip(interpretation.commands, commands, strict=False))
    parsed_commands = (*commands[:parsed_count], *commands[explicit_end:])
    if doubts and any(map(stored_commands.is_disruptive, parsed_commands)):
        parsed_commands = tuple(c for c in parsed_commands if not stored_commands.is_disruptive(c))
        notices += (" ".join((*doubts, "Use the File menu for that.")),)
    elif interpretation.exchanges and is_read_only(parsed_commands):
        notices += interpretation.doubts
    interpretation = replace(
        interpretation,
        commands=tuple(merge_what_ifs(parsed_commands, state)),
        doubts=doubts,
        notices=notices,
        sources=tuple((resolved.get(c, c), quote) for c, quote in interpretation.sources),
    )
    return interpretation, commands[parsed_count:explicit_end]


def _resolve_scenario(
    scenario: cmd.Scenario, request: Request, record: Record
) -> tuple[cmd.Scenario, tuple[str, ...]]:
    """Return `scenario` with the request's file and selection and a valid name, and any notices."""
    state, notices = record.state, tuple[str, ...]()
    parts = dataset.parts if (dataset := state.planned_dataset) else None
    if request.scenario_file:
        scenario, notices = attach_scenario_file(record, scenario, request.scenario_file)
    name = scenario.name and resolve_version_name(op.NameVersion(name=scenario.name), state).name
    changes = tuple(apply_selection(change, request.series, parts) for change in scenario.changes)
    return scenario.model_copy(update={"name": name, "changes": changes}), notices


def _resolve_operation(command: cmd.Command, state: State, export_directory: Path) -> cmd.Command:
    match command:
        case op.Export():
            return resolve_export(command, export_directory)
        case op.NameVersion():
            return resolve_version_name(command, state)
        case op.Backtest(windows=int(window_count)):
            return cmd.TaskCommand(windows=window_count)
        case op.Resume() if not state.is_unfinished:
            return cmd.CheckCommand()
    return command
