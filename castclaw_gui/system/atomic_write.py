"""Writes files atomically."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from castclaw_gui.system.error_reporting import describe_os_error
from castclaw_gui.system.errors import InvalidInputError


def generate_temporary_path(path: Path) -> Path:
    """Return an unused path in the directory of `path`."""
    return path.resolve().with_name(f".castclaw-{secrets.token_hex(6)}.partial")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, then flush it to disk and rename it to `path`."""
    temporary_path = generate_temporary_path(path)
    try:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path.resolve())
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically. Raise `InvalidInputError` if that fails."""
    try:
        with replace_atomically(path) as temporary_path, temporary_path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise build_write_error(path, error) from error


def build_write_error(path: Path, error: OSError) -> InvalidInputError:
    """Return the user-facing error for a failed write to `path`."""
    if sys.platform == "win32" and isinstance(error, PermissionError) and os.access(path, os.W_OK):
        return InvalidInputError(
            f"{path} cannot be written: if it is open, as in Excel, close it first."
        )
    return InvalidInputError(f"{path} cannot be written: {describe_os_error(error)}.")
