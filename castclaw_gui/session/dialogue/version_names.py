"""Names and submits versions."""

import re

from castclaw_gui.domain.column_names import format_name_list, remove_invisible_characters
from castclaw_gui.domain.operations import NameVersion
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version, find_version
from castclaw_gui.query.scenarios.definitions import list_named_scenarios
from castclaw_gui.system.errors import InvalidInputError

MAX_NAME_LENGTH = 80


def require_version(state: State, reference: str | None) -> Version:
    """Return the version with the id or name `reference`, by default the active one."""
    if version := state.active if reference is None else find_version(state.versions, reference):
        return version
    if reference is None or not state.versions:
        raise InvalidInputError("There is no forecast yet; say first what to forecast.")
    labels = format_name_list(version.label for version in reversed(state.versions))
    raise InvalidInputError(f"There is no version “{reference}”; the project has {labels}.")


def resolve_version_name(command: NameVersion, state: State) -> NameVersion:
    """Return `command` with its name on one line. Raise `InvalidInputError` if it is invalid."""
    name = " ".join(remove_invisible_characters(command.name).split())
    if len(name) > MAX_NAME_LENGTH or re.fullmatch(r"v?\d{1,3}", name, re.IGNORECASE):
        raise InvalidInputError(
            f"A version's name has at most {MAX_NAME_LENGTH} characters, and is not a version's"
            " number."
        )
    if not (name or command.lock):
        raise InvalidInputError("Give the version's name, as in: call this January plan.")
    if command.version is not None:
        require_version(state, command.version)
    return command.model_copy(update={"name": name})


def name_version(record: Record, command: NameVersion) -> None:
    """Record the name in `command` and, if it locks the version, its submission."""
    state = record.state
    version = require_version(state, command.version)
    if command.name.casefold() in list_named_scenarios(state):
        raise InvalidInputError(f"A scenario is called “{command.name}”; choose another name.")
    if command.name:
        text = f"{version.id} is now called “{command.name}”."
        for other in state.versions:
            if other.alias.casefold() == command.name.casefold() and other.id != version.id:
                text += f" The name has moved from {other.id}."
        named = ev.VersionNamed(
            title=f"Named {version.id}",
            text=text,
            number=version.forecast.number,
            name=command.name,
        )
        record.add_event(named, version.event.id)
    if command.lock:
        submit_version(record, require_version(record.state, version.id))


def submit_version(record: Record, version: Version) -> None:
    """Record that `version` is the one that was used."""
    text = f"{version.label} is frozen, and will be scored as actuals arrive."
    record.add_event(ev.ForecastSubmitted(title=f"Froze {version.id}", text=text), version.event.id)
