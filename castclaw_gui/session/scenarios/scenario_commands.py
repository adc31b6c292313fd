"""Turns a request's what-ifs into scenarios, and records the definitions of named ones."""

from collections.abc import Sequence

from castclaw_gui.agent.what_if import validate_scenario
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.domain.operations import NameVersion
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import find_version
from castclaw_gui.query.scenarios.definitions import list_named_scenarios
from castclaw_gui.system.errors import InvalidInputError


def merge_what_ifs(commands: Sequence[cmd.Command], state: State) -> list[cmd.Command]:
    """Return `commands` with a message's what-ifs, and the name it gives them, as one scenario.

    Unnamed what-ifs on one column are alternatives, and stay apart. Naming a what-if's version
    defines it as a scenario.
    """
    changes = tuple(c for c in commands if isinstance(c, cmd.WhatIf))
    names = [c for c in commands if isinstance(c, NameVersion) and not (c.lock or c.version)]
    if changes and (names or 1 < len(changes) == len({change.column for change in changes})):
        scenario = cmd.Scenario(name=names[-1].name if names else "", changes=changes)
        commands = [
            scenario if command is changes[0] else command
            for command in commands
            if command is changes[0] or command not in (*changes, *names)
        ]
    return [_convert_naming(command, state) for command in commands]


def _convert_naming(command: cmd.Command, state: State) -> cmd.Command:
    if isinstance(command, NameVersion) and command.version and not command.lock:
        version = find_version(state.versions, command.version)
        if version and (scenario := version.forecast.scenario):
            return scenario.model_copy(update={"name": command.name})
    return command


def is_definition(command: cmd.Command) -> bool:
    """Return whether `command` defines or removes a named scenario."""
    return isinstance(command, cmd.RemoveScenario | cmd.Scenario) and bool(command.name)


def define_scenario(record: Record, scenario: cmd.Scenario, cause: int) -> None:
    """Record the named `scenario`, which replaces any earlier one of that name."""
    state, key = record.state, scenario.name.casefold()
    scenario = validate_scenario(scenario, state.task, state.columns)
    for version in state.versions:
        if version.alias.casefold() == key and not version.forecast.scenario:
            raise InvalidInputError(f"{version.label} has that name; give the scenario another.")
    _record_definition(record, scenario.name, scenario, cause)


def remove_scenario(record: Record, name: str, cause: int) -> None:
    """Record that the scenario `name` is removed. Raise `InvalidInputError` if there is none."""
    scenarios = list_named_scenarios(record.state)
    if not (scenario := scenarios.get(name.strip().casefold())):
        names = format_name_list(scenario.name for scenario in scenarios.values()) or "none"
        raise InvalidInputError(f"There is no scenario “{name}”; the project has {names}.")
    _record_definition(record, scenario.name, None, cause)


def restore_scenarios(record: Record, before: State, cause: int) -> None:
    """Record the definitions and removals that give back the scenarios of `before`."""
    current, earlier = list_named_scenarios(record.state), list_named_scenarios(before)
    for key, scenario in (current | earlier).items():
        if current.get(key) != earlier.get(key):
            _record_definition(record, scenario.name, earlier.get(key), cause)


def _record_definition(
    record: Record, name: str, scenario: cmd.Scenario | None, cause: int
) -> None:
    defined = ev.ScenarioDefined(
        title=f"Scenario “{name}”" + " removed" * (scenario is None),
        text=scenario.describe() if scenario else "",
        name=name,
        scenario=scenario,
        dataset=scenario.dataset if scenario else None,
    )
    event = record.add_event(defined, cause)
    if scenario is None:
        release_name(record, name, f"The scenario “{name}” is removed.", event.id)


def release_name(record: Record, name: str, text: str, cause: int) -> None:
    """Record that no version has the scenario's `name`, with the explanation `text`."""
    record.add_event(ev.VersionNamed(title="Scenario", text=text, number=0, name=name), cause)
