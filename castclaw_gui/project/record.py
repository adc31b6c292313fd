"""A project's events as typed values, and the only way to add to them."""

import copy
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from castclaw_gui.domain.arrays import Arrays, unpack_arrays
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.project import blob_validation
from castclaw_gui.project.event_store import EventRow, EventStore, compute_event_hash
from castclaw_gui.project.event_validation import check_events
from castclaw_gui.project.events import (
    PAYLOAD_TYPES,
    Event,
    Label,
    ModelRun,
    Payload,
    SeriesChecked,
)
from castclaw_gui.project.output_files import check_writable
from castclaw_gui.project.redaction import redact_other_projects
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.hashing import compute_sha256

logger = logging.getLogger(__name__)


class Record:
    """Holds a project's events, which are added, then saved or discarded together.

    The first save creates the file. If `path` is None, the record stays in memory.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.event_store = EventStore(path) if path and path.exists() else None
        try:
            with self._translate_validation_errors(""):
                self._saved_events = tuple(
                    map(_parse_event, self.event_store.read_rows() if self.event_store else ())
                )
                check_events(self._saved_events)
                self._saved_events = redact_other_projects(self._saved_events)
        except InvalidInputError:
            self.close()
            raise
        self._blob_references = blob_validation.index_blob_references(self._saved_events)
        self._unsaved_rows: list[EventRow] = []
        self._unsaved_blobs: dict[str, bytes] = {}
        self.load_dataset: Callable[[str], Dataset] = lru_cache(4)(self._decode_dataset)
        self.load_arrays: Callable[[str], Arrays] = lru_cache(256)(self._decode_arrays)
        self.state = State(self._saved_events, self)

    @staticmethod
    def require_file(path: Path) -> None:
        """Raise `InvalidInputError` unless `path` is a non-empty file."""
        if not path.is_file() or not path.stat().st_size:
            raise InvalidInputError(f"There is no project at {path}.")

    @classmethod
    def open_existing(cls, path: Path) -> Record:
        """Open the project at `path`. Raise `InvalidInputError` if there is none."""
        cls.require_file(path)
        return cls(path)

    def store_blob(self, content: bytes) -> str:
        """Buffer `content` as a blob for the next save, and return its name."""
        name = compute_sha256(content)
        self._unsaved_blobs[name] = content
        return name

    def read_blob(self, name: str) -> bytes:
        """Return the blob `name`, validated if it holds series records."""
        content = self._read_content(name)
        with self._translate_validation_errors(name):
            for event, _ in self._blob_references.get(name, ()):
                if isinstance(event.payload, SeriesChecked) and event.payload.content == name:
                    blob_validation.check_series_records(content, event.payload)
        return content

    def _read_content(self, name: str) -> bytes:
        content = self._unsaved_blobs.get(name)
        if content is not None:
            return content
        assert self.event_store
        return self.event_store.read_blob(name)

    def find_model_file(self, key: str) -> bytes | None:
        """Return the ONNX file of the fit `key`, or None if the project lacks it."""
        runs = [event.payload for event in self.state.list_events(ModelRun)]
        stored_names = {
            *self.state.embedded_models.values(),
            *(name for run in runs for name in run.files),
        }
        names = (
            fit.onnx
            for run in runs
            for fit in run.fits
            if fit.key == key and fit.onnx in stored_names
        )
        name = next(names, None)
        return self.read_blob(name) if name else None

    def add_event[P: Payload](
        self, payload: P, cause: int | None = None, label: Label | None = None
    ) -> Event[P]:
        """Append an unsaved event, and return it. `label` defaults to the payload's."""
        events, now = self.state.events, datetime.now().astimezone()
        label = label or payload.usual_label
        time = now.isoformat(timespec="milliseconds")
        row = EventRow(
            len(events) + 1, time, payload.kind, label, cause, payload.model_dump_json(), ""
        )
        row = row._replace(hash=compute_event_hash(events[-1].hash if events else "", row))
        event: Event[Any] = Event(
            row.id, datetime.fromisoformat(time), label, cause, payload, row.hash
        )
        self._unsaved_rows.append(row)
        self.state = self.state.with_events((*events, event))
        return event

    def save(self) -> tuple[Event[Payload], ...]:
        """Write the events and blobs added since the last save, and return those events."""
        if self.path and self._unsaved_rows:
            try:
                self.event_store = self.event_store or EventStore(self.path)
                self.event_store.append_events(self._unsaved_rows, self._unsaved_blobs)
            except InvalidInputError:
                self.discard()
                raise
            self._unsaved_blobs = {}
        new_events = self.state.events[len(self._saved_events) :]
        self._saved_events, self._unsaved_rows = self.state.events, []
        for event in new_events:
            logger.debug("Saved event %d (%s)", event.id, event.payload.kind)
        return new_events

    def discard(self) -> None:
        """Drop the events added since the last save."""
        self.state, self._unsaved_rows = State(self._saved_events, self), []
        if self.path:
            self._unsaved_blobs = {}

    def fork(self) -> Record:
        """Return an in-memory record that starts with the saved events. Any thread may call this.

        It shares the project file for reading, so it must not be closed.
        """
        fork = copy.copy(self)
        fork.path, fork._unsaved_rows = None, []
        fork._unsaved_blobs = dict(self._unsaved_blobs)
        fork.state = State(fork._saved_events, fork)
        return fork

    def rebind_state(self, state: State) -> State:
        """Return `state`, of a fork of a closed record of this file, with readable blobs."""
        assert isinstance(state.blobs, Record)
        fork = self.fork()
        fork._unsaved_blobs |= state.blobs._unsaved_blobs
        return State(state.events, fork)

    def save_as(self, path: Path) -> None:
        """Copy the project to `path`, which must not exist, and continue in the copy."""
        assert self.event_store
        check_writable(path, self.state.input_paths)
        if path.exists():
            raise InvalidInputError(f"{path} already exists; choose another name.")
        self.event_store.copy_to(path)
        old_store, self.event_store, self.path = self.event_store, EventStore(path), path
        old_store.close()

    def close(self) -> None:
        """Close the file, and break the reference cycle between the record and its state."""
        self._saved_events, self._blob_references, self.state = (), {}, State((), self)
        self.load_dataset, self.load_arrays = self._decode_dataset, self._decode_arrays
        if self.event_store:
            self.event_store.close()

    @contextmanager
    def _translate_validation_errors(self, blob_name: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            # A library's own message may be long, and quote the file.
            reason = str(error)[:200] if type(error) is ValueError else "it cannot be read"
            location = f" in the blob {blob_name[:12]}" * bool(blob_name)
            raise InvalidInputError(f"{self.path} is damaged{location}: {reason}.") from error

    def _decode_dataset(self, name: str) -> Dataset:
        with self._translate_validation_errors(name):
            dataset = Dataset.from_bytes(self._read_content(name))
            for event, _ in self._blob_references.get(name, ()):
                blob_validation.check_dataset(dataset, event.payload)
        return dataset

    def _decode_arrays(self, name: str) -> Arrays:
        with self._translate_validation_errors(name):
            arrays = unpack_arrays(self._read_content(name))
            for event, task in self._blob_references.get(name, ()):
                if task:
                    blob_validation.check_arrays(name, arrays, event, task, self.state)
        return arrays


def _parse_event(row: EventRow) -> Event[Payload]:
    try:
        payload = PAYLOAD_TYPES[row.kind].model_validate_json(row.payload)
        time = datetime.fromisoformat(row.time)
    except KeyError, ValueError:
        raise ValueError(f"event {row.id} cannot be read") from None
    return Event(row.id, time, cast(Label, row.label), row.cause, payload, row.hash)
