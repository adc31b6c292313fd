"""Renders a scenario, or an earlier version, with the writers of the active forecast."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from castclaw_gui.domain.commands import Scenario, WhatIf
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.sources.version_lookup import get_version, get_version_state, is_active


@dataclass(frozen=True, eq=False)
class VersionState(State):
    """A state in which the version `number` takes the place of the active one."""

    number: int
    alias: str

    @cached_property
    def versions(self) -> tuple[Version, ...]:
        """Return every version, with only the version `number` active."""
        return tuple(
            replace(version, status="active", alias=self.alias)
            if version.forecast.number == self.number
            else replace(version, status="superseded")
            if version.status == "active"
            else version
            for version in State(self.events, self.blobs).versions
        )


def is_issued_by_export(state: State, reference: str | None) -> bool:
    """Return whether an export of the version `reference` is one of the active forecast."""
    return reference is None or is_active(state, get_version(state, reference))


def render_version(
    renderer: Callable[..., bytes], reference: str | None, record: Record, **options: object
) -> bytes:
    """Return the output of `renderer` for the version `reference`, or the active one for None."""
    if not is_issued_by_export(record.state, reference):
        version = get_version(record.state, reference)
        events = get_version_state(record.state, version).events
        blobs, record = record.state.blobs, copy.copy(record)
        record.state = VersionState(events, blobs, version.forecast.number, version.alias)
    return renderer(record, **options)


def find_requested_scenario(state: State, start_event_id: int) -> str | None:
    """Return the id of the last scenario that the request after `start_event_id` asked for."""
    names = [
        command.name if isinstance(command, Scenario) else ""
        for event in state.list_events(ev.CommandsParsed, start_event_id)
        for command in event.payload.commands
        if isinstance(command, Scenario | WhatIf)
    ]
    if not (names and state.active):
        return None
    if names[-1]:
        return get_version(state, names[-1]).id
    versions = (v for v in reversed(state.versions) if v.event.id > start_event_id)
    return next((v.id for v in versions if v.forecast.scenario and not v.alias), None)
