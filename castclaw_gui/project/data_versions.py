"""A project's data versions: which ones are in effect, and how one is undone."""

from castclaw_gui.data.join import reindex_dataset
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event, Payload
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version


def list_data_versions(state: State) -> list[Event[ev.DataRead]]:
    """Return the readings of the current data that have not been undone, oldest first."""
    versions: list[Event[ev.DataRead]] = []
    for event in state.list_events(ev.DataRead, state.data_start_id - 1):
        if (restored_id := event.payload.restores) is None:
            versions.append(event)
        else:
            versions[1:] = [version for version in versions[1:] if version.id <= restored_id]
    return versions


def is_data_change(payload: Payload) -> bool:
    """Return whether the payload is a file's change to the data, which can be undone."""
    return isinstance(payload, ev.DataRead) and not payload.unchanged and payload.restores is None


def has_unapplied_data(state: State) -> bool:
    """Return whether the data has changed since the task was last set."""
    return any(
        not e.payload.unchanged
        for e in state.list_events(ev.DataRead, state.get_last_id(ev.TaskSet))
    )


def continues_data_change(state: State, event_id: int) -> bool:
    """Return whether the event belongs to a request in which an earlier file changed the data."""
    for index in reversed(range(event_id - 1)):
        event = state.events[index]
        if isinstance(event.payload, ev.TaskSet | ev.CommandsParsed):
            return False
        if is_data_change(event.payload):
            return True
    return False


def restore_data(record: Record, before: State) -> None:
    """Make the data of `before` current again, if a file has changed it since."""
    kept_versions = list_data_versions(before)
    undone_versions = [e for e in list_data_versions(record.state) if e.id > kept_versions[-1].id]
    if not any(is_data_change(event.payload) for event in undone_versions):
        return
    restored = kept_versions[-1]
    names = dict.fromkeys(get_file(record.state, event).name for event in undone_versions)
    fields = {
        "title": "Update undone",
        "text": f"The data is again what it was before {', '.join(names)}.",
        "role": "update",
        "restores": restored.id,
        "unchanged": False,
        "grid_changed": any(event.payload.grid_changed for event in undone_versions),
        "notes": (),
        "warnings": (),
    }
    record.add_event(restored.payload.model_copy(update=fields), restored.cause)


def get_file(state: State, reading: Event[ev.DataRead]) -> ev.FileAdded:
    """Return the file from which a data version was read."""
    file = state.events[(reading.cause or 0) - 1].payload
    assert isinstance(file, ev.FileAdded)
    return file


def get_restored_state(state: State) -> State | None:
    """Return the last state that had the current data, if an undo has brought that data back."""
    if not (state.data and (restored_id := state.data.restores)):
        return None
    changes = (
        e.id for e in state.list_events(ev.DataRead, restored_id) if is_data_change(e.payload)
    )
    undone_id = max(
        (
            change
            for change in changes
            if _get_version_id(state.get_state_at(change - 1)) == restored_id
        ),
        default=None,
    )
    return state.get_state_at(undone_id - 1) if undone_id else None


def _get_version_id(state: State) -> int:
    return list_data_versions(state)[-1].id


def get_preceding_state(state: State) -> State:
    """Return the state whose active recipe the current run may carry over."""
    preceding = state.get_state_at(state.fresh_start_id - 1)
    is_undo = preceding.get_last_id(ev.DataRead) > preceding.get_last_id(ev.TaskSet)
    return (is_undo and get_restored_state(preceding)) or preceding


def align_to_version(state: State, version: Version, dataset: Dataset) -> Dataset:
    """Return the current `dataset` with the row indices that `version` uses."""
    if not any(e.payload.grid_changed for e in state.list_events(ev.DataRead, version.event.id)):
        return dataset
    return reindex_dataset(dataset, state.load_version_dataset(version).grid)
