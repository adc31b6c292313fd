"""Decides which of a project's source paths may be read again without the user naming them.

An untrusted project can name any file, and a refresh would copy that file into it. So this machine
keeps a marker, outside the project, for each path that its user supplied. A file that the project
already holds, with rows appended since, needs no marker.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Literal

from castclaw_gui.project.events import FileAdded
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion import source_registry
from castclaw_gui.system import paths
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.hashing import compute_sha256

MIN_PREFIX_BYTES = 256
"""More than an attacker could guess of a file, such as its header."""

type PathUse = Literal["sources", "outputs", "remembered outputs"]


def _get_marker_path(state: State, path: Path, use: PathUse = "sources") -> Path:
    name = compute_sha256(json.dumps([state.events[0].hash, str(path)]).encode())
    return paths.get_home_directory() / use / name


def is_trusted_output(state: State, path: Path, use: PathUse = "outputs") -> bool:
    """Return whether this machine's user has named `path` as an output of the project."""
    return _get_marker_path(state, path, use).exists()


def trust_path(state: State, path: Path, use: PathUse = "sources") -> None:
    """Add `path` to the project's trusted sources or outputs. Ignore write errors."""
    marker_path = _get_marker_path(state, path, use)
    with suppress(OSError):
        marker_path.parent.mkdir(parents=True, exist_ok=True)
        marker_path.touch()


def list_untrusted_paths(state: State) -> list[Path]:
    """Return the source paths that the user has not supplied to this project on this machine."""
    return [
        Path(path)
        for source in source_registry.list_sources(state)
        if (path := source.pattern or source.latest.path)
        and not _get_marker_path(state, Path(path)).exists()
        and (source.pattern or not _has_stored_prefix(state, source.latest))
    ]


def _has_stored_prefix(state: State, file: FileAdded) -> bool:
    """Return whether `file` on disk starts with the first half of the project's copy.

    Rows near the end may have been filled in since.
    """
    stored, path = state.blobs.read_blob(file.content), Path(file.path)
    prefix = stored[: len(stored) // 2]
    # On Windows, just looking at a network path would connect to its host.
    if len(prefix) < MIN_PREFIX_BYTES or len(path.drive) > 2:
        return False
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(len(prefix)) == prefix
    return False


def require_trusted_paths(state: State) -> None:
    """Raise `InvalidInputError` if the project has an untrusted source path."""
    if untrusted_paths := list_untrusted_paths(state):
        raise InvalidInputError(
            f"The project would read {', '.join(map(str, untrusted_paths))}, which you have not"
            " given it on this machine. If those are your files, name them once: castclaw update"
            " PROJECT FILE…, or approve them with castclaw routine PROJECT --approve."
        )
