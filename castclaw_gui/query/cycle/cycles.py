"""Finds the frozen cycles of a project."""

from castclaw_gui.domain.commands import Constraint, Override
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.sources.version_lookup import get_data_end
from castclaw_gui.query.track_record.issued import list_issued_versions, list_issues


def list_cycles(state: State) -> list[Version]:
    """Return the version that was last frozen for each end of the data, oldest first.

    A cycle whose data is newer than the active version's, as after an undo, is omitted.
    """
    if state.active is None:
        return []
    frozen = list_issued_versions(state, ["submitted"])
    by_end = {get_data_end(state, v): v for v in sorted(frozen, key=lambda v: v.task.id)}
    current_end = get_data_end(state, state.active)
    return [by_end[end] for end in sorted(by_end) if end <= current_end]


def find_cycle_before_update(state: State, version: Version) -> Version | None:
    """Return the latest cycle on older data than `version`, or else `find_last_cycle`."""
    data_end = get_data_end(state, version)
    older = [cycle for cycle in list_cycles(state) if get_data_end(state, cycle) < data_end]
    return older[-1] if older else find_last_cycle(state, version)


def find_last_cycle(state: State, version: Version) -> Version | None:
    """Return the latest frozen cycle that was made before `version`, or None."""
    return next((c for c in reversed(list_cycles(state)) if c.event.id < version.event.id), None)


def find_last_issued(state: State, version: Version) -> Version | None:
    """Return the last version that was issued from other data before `version`, or None.

    Among many series, a frozen cycle takes precedence over a later version.
    """
    task = version.task.payload
    issued = [
        issue.version
        for issue in list_issues(state.get_state_at(version.task.id))
        if issue.version.task.payload.dataset != task.dataset
    ]
    cycles = list_cycles(state) if task.task.by else []
    cycles = [c for c in cycles if c.event.id < version.task.id]
    earlier = [c for c in cycles if c.task.payload.dataset != task.dataset] or issued
    return earlier[-1] if earlier else None


def has_same_overrides(state: State, new: Version, old: Version) -> bool:
    """Return whether both have the same overrides, limits and locks, except the expired ones."""
    grid = state.load_version_dataset(new).grid
    first_row = state.load_forecast_arrays(new).rows[0]
    new_statements, old_statements = (
        {
            statement
            for statement in state.get_state_at(version.event.id).statements
            if isinstance(statement, Override | Constraint | Lock)
            and not (statement.scope.end and grid.find_row(statement.scope.end) <= first_row)
        }
        for version in (new, old)
    )
    return bool(new_statements) and new_statements == old_statements
