"""Executes the commands that leave the active version unchanged."""

from collections.abc import Callable

from castclaw_gui.agent import analysis, what_if
from castclaw_gui.agent.run import Run
from castclaw_gui.domain.commands import Command, Scenario, Search, SqlCommand, Submit, WhatIf
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError


def run_analyses(
    record: Record, create_run: Callable[[], Run], commands: list[Command], script: str
) -> list[Command]:
    """Record the results of SQL queries and `script`. Return `commands`, with what-ifs checked."""
    state = record.state
    if state.task is None and (
        script or any(isinstance(c, SqlCommand | Search | Submit) for c in commands)
    ):
        raise InvalidInputError("That needs a task; say first what to forecast.")
    for sql in (command.sql for command in commands if isinstance(command, SqlCommand)):
        record.add_event(
            analysis.run_sql(create_run().evaluator, sql, create_run().cancel),
            state.get_last_id(ev.CommandsParsed),
        )
    if script:
        message_event = record.add_event(
            ev.Message(title="You", text="Run my own code.", source="widget")
        )
        record.add_event(
            analysis.run_python(create_run().evaluator, script, create_run().cancel),
            message_event.id,
        )
    return [_validate_changes(command, state) for command in commands]


def _validate_changes(command: Command, state: State) -> Command:
    if isinstance(command, Scenario):
        return what_if.validate_scenario(command, state.task, state.columns)
    if isinstance(command, WhatIf):
        return what_if.validate_what_if(command, state.task, state.columns)
    return command
