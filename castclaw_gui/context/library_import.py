"""Imports a file into the library according to its type, and removes entries."""

from pathlib import Path

from castclaw_gui.context import notes, skills, user_calendars
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.system.errors import InvalidInputError


def import_file(path: Path) -> str:
    """Import `path` as skills, a calendar or a note, and return a summary for the user."""
    if path.suffix.lower() == ".json":
        return (
            f"{path.name} brought {format_count(skills.import_skills(path), 'new skill')}, to be"
            " approved."
        )
    if user_calendars.is_calendar_file(path):
        try:
            return (
                f"The calendar {path.stem} has"
                f" {format_count(user_calendars.add_calendar(path), 'day')} of events."
            )
        except AmbiguousInputError:
            raise InvalidInputError(
                f"The dates of {path.name} are ambiguous; write them like 2024-01-31."
            ) from None
    return f"The note {path.name} has {format_count(notes.add_note(path), 'passage')}."


def remove_entry(name: str) -> None:
    """Remove the note or calendar `name`. Raise `InvalidInputError` if there is none."""
    if not (notes.remove_note(name) or user_calendars.remove_calendar(name)):
        raise InvalidInputError(f"The library has no note or calendar “{name}”.")


def list_entries() -> list[tuple[str, str]]:
    """Return the name and a description of each note and calendar."""
    return [(name, f"note, written {day}") for name, day in notes.list_notes()] + [
        (name, f"calendar, known to {user_calendars.get_last_year(calendar)}")
        for name, calendar in user_calendars.load_user_calendars().items()
    ]
