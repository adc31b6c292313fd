"""Records and reads the analyst's note, which the brief prints."""

from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError

MAX_NOTE_LENGTH, MAX_NOTE_LINE_COUNT = 600, 6
"""The limits within which the first page prints a note in full."""


def normalize_note(text: str) -> str:
    """Return `text` without blank lines. Raise `InvalidInputError` if it exceeds the limits."""
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    note = "\n".join(lines).encode(errors="replace").decode()
    if len(note) > MAX_NOTE_LENGTH or len(lines) > MAX_NOTE_LINE_COUNT:
        raise InvalidInputError(
            f"The note has {len(note):,} characters on {len(lines):,} lines; a brief has room for"
            f" {MAX_NOTE_LENGTH} on {MAX_NOTE_LINE_COUNT}."
        )
    return note


def get_note(state: State) -> str:
    """Return the note for the current task's origin. A note expires when the origin moves."""
    event, task = state.find_last_event(ev.BriefNoteSet, state.data_start_id), state.task_event
    return (
        event.payload.text if event and task and event.payload.origin == task.payload.origin else ""
    )


def add_note_event(record: Record, text: str) -> None:
    """Add an event for the note `text`, unless it is unchanged. An empty `text` removes it."""
    note, task = normalize_note(text), record.state.task_event
    if task and note != get_note(record.state):
        title = "Note for the brief" if note else "Note removed from the brief"
        record.add_event(ev.BriefNoteSet(title=title, text=note, origin=task.payload.origin))
