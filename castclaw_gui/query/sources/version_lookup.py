"""Finds the versions that a query names, and the state in which each was made."""

from datetime import datetime

from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version, find_version
from castclaw_gui.query.track_record.issued import MAX_SCORED_VERSION_COUNT, list_issued_versions
from castclaw_gui.system.errors import InvalidInputError


def get_version(state: State, reference: int | str | None) -> Version:
    """Return the version with the number or name `reference`, or the active one for None."""
    version = state.active if reference is None else find_version(state.versions, reference)
    is_outdated = (
        version and version.alias and version.forecast.scenario and version.status == "stale"
    )
    if version and is_outdated and str(reference) not in (version.id, version.id[1:]):
        raise InvalidInputError(
            f"The scenario “{version.alias}” is older than the forecast, as the run has not"
            " finished. Say “resume”."
        )
    if version:
        return version
    if reference is None:
        raise InvalidInputError("There is no forecast yet.")
    name = f"v{reference}" if str(reference).isdigit() else reference
    raise InvalidInputError(f"There is no version {name}; the project has {len(state.versions):,}.")


def get_version_state(state: State, version: Version) -> State:
    """Return the last state before the task, the data or the active version next changed."""
    if version.status == "active":
        return state
    for event in state.list_events_of_types(
        (ev.TaskSet, ev.DataRead, ev.StatementAdded, ev.Forecast), version.event.id
    ):
        if not isinstance(event.payload, ev.Forecast) or event.payload.standing == "active":
            return state.get_state_at(event.id - 1)
    return state


def is_active(state: State, version: Version) -> bool:
    """Return whether `version` is the active version of `state`."""
    return state.active is not None and state.active.event.id == version.event.id


def has_grid_changed(state: State, version: Version) -> bool:
    """Return whether the rows of `version` may denote other times than the current rows."""
    task, current = version.task.payload.task, state.task
    return (
        current is None
        or task.granularity != current.granularity
        or version.event.id < state.data_start_id
        or any(e.payload.grid_changed for e in state.list_events(ev.DataRead, version.event.id))
    )


def get_data_end(state: State, version: Version, offset: int = 0) -> datetime:
    """Return the local time of the step `offset` after the origin of `version`."""
    assert state.dataset
    dataset = state.load_version_dataset(version) if has_grid_changed(state, version) else None
    grid = state.dataset.grid if dataset is None else dataset.grid
    end: datetime = grid.get_wall_times([version.task.payload.origin + offset])[0]
    return end


def list_past_versions(state: State, latest: Version) -> list[Version]:
    """Return one version for each older end of the data than that of `latest`, oldest first.

    It is the one that was last exported or submitted or, without any, the last active one.
    """
    task = latest.task.payload.task
    last_by_task = {
        version.task.id: version
        for version in state.versions
        if version.forecast.standing == "active"
        and state.data_start_id < version.event.id < latest.task.id
        and (other := version.task.payload.task).target == task.target
        and other.granularity == task.granularity
        and not other.windows
    }
    candidates = list(last_by_task.values())[-MAX_SCORED_VERSION_COUNT:]
    issued = [v for v in list_issued_versions(state) if v.task.id in last_by_task]
    by_end = {get_data_end(state, version): version for version in (*candidates, *issued)}
    latest_end = get_data_end(state, latest)
    return [by_end[end] for end in sorted(by_end) if end < latest_end]


def get_previous_version(state: State, version: Version) -> Version:
    """Return the latest forecast that was made from older data than `version`."""
    if not (past_versions := list_past_versions(state, version)):
        raise InvalidInputError(
            "There is no earlier forecast: this project has not been updated with newer data yet."
        )
    return past_versions[-1]
