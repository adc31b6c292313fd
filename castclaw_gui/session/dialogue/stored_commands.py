"""Guards the commands that wait in a stored question, which anyone may have written."""

from collections.abc import Sequence
from pathlib import Path

from castclaw_gui.domain.commands import Command, SqlCommand
from castclaw_gui.domain.operations import Export, WindowAction
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.session.ingestion import trusted_paths

DISRUPTIVE_ACTIONS = "new_project", "sample", "quit", "paste_table"
"""The window's actions that end a run, or copy the clipboard into the project."""


def record_question(record: Record, asked: ev.QuestionAsked, cause: int) -> None:
    """Add `asked`, and remember on this machine that its user named the files that it may write."""
    record.add_event(asked, cause)
    for commands in (*asked.commands, asked.waiting[1]):
        for command in commands:
            if isinstance(command, Export) and command.path and record.path:
                trusted_paths.trust_path(record.state, Path(command.path), "outputs")


def is_disruptive(command: Command) -> bool:
    """Return whether `command` is carried out only where the user has plainly typed it."""
    return isinstance(command, WindowAction) and command.action in DISRUPTIVE_ACTIONS


def filter_trusted(
    commands: Sequence[Command], record: Record
) -> tuple[tuple[Command, ...], tuple[str, ...]]:
    """Return the stored `commands` that may be carried out, and a notice for each file left out.

    Left out are SQL, which the user has never seen, disruptive actions, and exports to a path that
    this machine's user did not name.
    """
    untrusted_exports = [
        command
        for command in commands
        if isinstance(command, Export)
        and command.path
        and record.path
        and not trusted_paths.is_trusted_output(record.state, Path(command.path))
    ]
    notices = tuple(
        f"{export.path} was not written, as its name comes from the project's file. If you want"
        " it, ask for it in a message of your own."
        for export in untrusted_exports
    )
    return tuple(
        command
        for command in commands
        if not (isinstance(command, SqlCommand) or is_disruptive(command))
        and command not in untrusted_exports
    ), notices
