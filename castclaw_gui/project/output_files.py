"""Checks that an output path is writable and overwrites no input."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from castclaw_gui.project.event_store import is_project
from castclaw_gui.system.atomic_write import build_write_error, generate_temporary_path
from castclaw_gui.system.errors import InvalidInputError


def _is_same_file(path: Path, other: Path) -> bool:
    """Return whether both paths name one file. `other` may come from an untrusted project."""
    # Windows logs in to a server to look at any path on it.
    if other.drive.startswith("\\\\") and other.drive.lower() != path.resolve().drive.lower():
        return False
    with suppress(OSError, ValueError, RuntimeError):
        return path.resolve() == other.resolve() or path.samefile(other)
    return False


def check_writable(path: Path, protected_paths: Iterable[Path] = ()) -> None:
    """Raise `InvalidInputError` if `path` is unwritable, a project or in `protected_paths`."""
    try:
        if is_project(path) or any(_is_same_file(path, other) for other in protected_paths):
            raise InvalidInputError(
                f"{path} is an input, a project or another output; choose another name."
            )
        if path.exists() and not path.is_file():
            raise InvalidInputError(
                f"{path} is not a regular file; give the name of a file to write."
            )
        if path.exists() and not os.access(path, os.W_OK):
            raise InvalidInputError(f"{path} cannot be written: it is read-only.")
        if path.exists():
            # Windows refuses this while Excel or a PDF reader has the file open.
            path.open("r+b").close()
        probe_path = generate_temporary_path(path)
        probe_path.touch(exist_ok=False)
        probe_path.unlink()
    except OSError as error:
        raise build_write_error(path, error) from error
