"""Turns the patterns and dropped files of a request into the files to read, in order."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

from castclaw_gui.data.cells.headings import classify_heading
from castclaw_gui.data.file_reader import load_file, read_dataset
from castclaw_gui.data.read_result import ReadResult
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.project import events as ev
from castclaw_gui.project.data_versions import get_file, list_data_versions
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion import file_patterns, source_registry
from castclaw_gui.session.ingestion.attachments import Attachment, apply_answer
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.hashing import compute_sha256

MAX_PROVISIONAL_READ_COUNT = 5


def discover_files(files: Sequence[Attachment], state: State) -> list[Attachment]:
    """Return `files` with each pattern expanded, and each newer file of a source as an update."""
    discovered: list[Attachment] = []
    unchanged: list[Attachment] = []
    newer_paths: list[Path] = []
    for file in files:
        if (
            file.content is None
            and file_patterns.has_wildcard(file.path)
            and not file.path.exists()
        ):
            matches = _expand_pattern(file, state)
            unread = _drop_read_files(matches, state) if file.role == "update" else matches
            discovered += unread
            unchanged += matches[-1:] * (not unread)
        elif file.role is None and source_registry.find_source_by_dated_name(state, file.path.name):
            newer_paths.append(file.path)
        else:
            discovered.append(file)
    updates = [Attachment(path, "update") for path in file_patterns.sort_by_name(newer_paths)]
    # With no new file, the latest ones are read again, so that the record names what was stale.
    return updates + discovered or unchanged


def move_actuals_first(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` with the file that most likely holds the actuals first."""
    first = min(paths, key=_rank_as_actuals)
    return [first, *(path for path in paths if path != first)]


def _rank_as_actuals(path: Path) -> tuple[float, ...]:
    """Return a sort key that is lowest for actuals, which end before forecasts and drivers do."""
    if (reading := _read_provisionally(path)) is None:
        return (math.inf,)
    dataset, file_kinds = reading.dataset, classify_heading(path.stem)

    def rank_column(name: str) -> tuple[float, ...]:
        kinds, end_row = classify_heading(name), dataset.get_end_row(name)
        is_forecast = "forecast" in kinds or (
            "forecast" in file_kinds and len(reading.candidates) == 1
        )
        is_driver = "level" in kinds and not kinds & {"measure", "amount"}
        end_time = dataset.grid.get_wall_times([end_row])[0]
        return is_forecast, is_driver, end_time.timestamp(), -end_row

    return min(map(rank_column, reading.candidates))


def _read_provisionally(path: Path) -> ReadResult | None:
    """Return the reading of `path` with the first choice for each question, or None on failure."""
    file = ev.FileAdded(
        title="", name=path.name, path="", content="", role=None, options=ReadOptions()
    )
    with suppress(InvalidInputError):
        content = load_file(path)
        for _ in range(MAX_PROVISIONAL_READ_COUNT):
            try:
                return read_dataset(content, file.name, file.options)
            except AmbiguousInputError as error:
                if not (question := error.question).choices:
                    break
                file = apply_answer(file, question.option or "", question.choices[0].value)
    return None


def _expand_pattern(file: Attachment, state: State) -> list[Attachment]:
    pattern = file_patterns.resolve_pattern(file.path)
    # An output in the same directory may match the pattern.
    exported = {(e.payload.name, e.payload.sha256) for e in state.list_events(ev.FileExported)}
    exported_names = {name for name, _ in exported}
    paths = [
        path
        for path in file_patterns.list_matching_files(pattern)
        if path.name not in exported_names or _identify_file(path) not in exported
    ]
    if not paths and pattern not in source_registry.list_source_paths(state):
        raise InvalidInputError(f"No file matches {file.path}.")
    if file.role == "update":
        return [replace(file, path=path, pattern=str(pattern)) for path in paths]
    first = [replace(file, path=path, pattern=str(pattern)) for path in paths[:1]]
    return first + [Attachment(path, "update", pattern=str(pattern)) for path in paths[1:]]


def _drop_read_files(matches: list[Attachment], state: State) -> list[Attachment]:
    """Return `matches` from the first that is new or has changed.

    The files after a late one are read again, so that their values still win where they overlap.
    """
    files = (get_file(state, reading) for reading in list_data_versions(state))
    read_files = {(file.name, file.content) for file in files}
    return list(dropwhile(lambda match: _identify_file(match.path) in read_files, matches))


def _identify_file(path: Path) -> tuple[str, str]:
    """Return the name and the SHA-256 of `path`, which is empty if it cannot be read."""
    with suppress(InvalidInputError):
        return path.name, compute_sha256(load_file(path))
    return path.name, ""
