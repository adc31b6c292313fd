"""One SQLite file: an append-only list of events, and blobs named by their hash."""

import errno
import json
import logging
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sqlite_utils import Database

from castclaw_gui.project import schema
from castclaw_gui.system.atomic_write import replace_atomically
from castclaw_gui.system.error_reporting import DISK_FULL, READ_ONLY, describe_os_error
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.hashing import compute_sha256

PROJECT_SUFFIX = ".castclaw"
DAMAGED = "it is damaged or cut short, so it was left as it is"
SQLITE_ERROR_CAUSES = {
    sqlite3.SQLITE_FULL: DISK_FULL,
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: "its folder is read-only, full or out of reach",
    sqlite3.SQLITE_BUSY: "another program is using it; close that one, and try again",
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_INTERRUPT: DAMAGED,
}
BUSY_TIMEOUT_SECONDS = 5
"""How long to wait for another process's write lock."""
JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
MAX_SCHEMA_STEP_COUNT = 100_000
"""In SQLite virtual machine instructions. Reading a valid schema takes about 100."""

logger = logging.getLogger(__name__)


class EventRow(NamedTuple):
    """An event as it is stored."""

    id: int
    time: str
    kind: str
    label: str
    cause: int | None
    payload: str
    hash: str
    """Covers this event's other fields and the hash of the event before it."""


def compute_event_hash(previous_hash: str, row: EventRow) -> str:
    """Return the hash of `row`, which also covers `previous_hash`."""
    return compute_sha256(json.dumps([previous_hash, *row[:-1]]).encode())


def is_project(path: Path) -> bool:
    """Return whether the file at `path` has a project's header, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[
        68:
    ] == schema.APPLICATION_ID.to_bytes(4)


class EventStore:
    """Reads and writes a project's SQLite file. Any thread may read; one thread writes."""

    def __init__(self, path: Path) -> None:
        """Open the project at `path`, creating it if absent."""
        self.path = path
        self._lock = threading.RLock()
        with self._lock_database("opened"):
            if path.exists() and not is_project(path) and not _is_empty(path):
                raise InvalidInputError(
                    f"{path} is not a CastClaw project, so it was left as it is."
                )
            _reject_super_journal(path)
            connection = sqlite3.connect(
                path, timeout=BUSY_TIMEOUT_SECONDS, check_same_thread=False
            )
            self._db = Database(connection, execute_plugins=False)
            try:
                self._initialize_database()
            except BaseException:
                self.close()
                raise

    def _initialize_database(self) -> None:
        db = self._db
        db.conn.set_progress_handler(lambda: True, MAX_SCHEMA_STEP_COUNT)
        db.execute("PRAGMA trusted_schema = OFF")
        db.execute("PRAGMA cell_size_check = ON")
        version = schema.read_format_version(db)
        if version > len(schema.MIGRATIONS):
            raise InvalidInputError(f"{self.path} comes from a newer CastClaw; upgrade to open it.")
        if not schema.has_expected_schema(db):
            raise InvalidInputError(
                f"{self.path} has tables, views, triggers or indexes that no CastClaw project has,"
                " so it was left as it is."
            )
        db.conn.set_progress_handler(None, 0)
        # SQLite would read the missing end of a last page as zeros.
        if self.path.stat().st_size % self._read_pragma("page_size"):
            raise self._build_error("opened", DAMAGED)
        if not version:
            schema.apply_migrations(db)

    def _upgrade_format(self) -> None:
        """Back up and migrate a file of an older format. Only a write does this."""
        version = schema.read_format_version(self._db)
        if version < len(schema.MIGRATIONS):
            backup = Path(f"{self.path}.format-{version}.backup")
            with (
                self._lock_database("backed up before its upgrade"),
                replace_atomically(backup) as temporary_path,
            ):
                shutil.copy(self.path, temporary_path)
            logger.info("Upgrading format %d to %d", version, len(schema.MIGRATIONS))
            schema.apply_migrations(self._db)

    @contextmanager
    def _lock_database(self, verb: str) -> Iterator[None]:
        """Hold the lock, and convert SQLite and OS errors to `InvalidInputError`."""
        try:
            with self._lock:
                yield
        except sqlite3.IntegrityError as error:
            raise InvalidInputError(
                f"{self.path} was changed by another CastClaw; open it again to go on."
            ) from error
        except sqlite3.ProgrammingError as error:
            raise self._build_error(verb, "it has been closed") from error
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            raise self._build_error(verb, SQLITE_ERROR_CAUSES.get(code, str(error))) from error
        except OSError as error:
            is_read_only = error.errno in (errno.EROFS, errno.EACCES)
            cause = READ_ONLY if is_read_only else describe_os_error(error)
            raise self._build_error(verb, cause) from error

    def _read_pragma(self, name: str) -> int:
        return int(self._db.execute(f"PRAGMA {name}").fetchone()[0])

    def _build_error(self, verb: str, cause: str) -> InvalidInputError:
        return InvalidInputError(f"The project {self.path} could not be {verb}: {cause}.")

    def _select_rows(self, table: str, columns: str, size_expression: str) -> list[Any]:
        """Return all rows of `table`. More bytes than the file holds imply cyclic pages."""
        rows = []
        with self._lock_database("read"):
            cursor = self._db.execute(
                f"SELECT {size_expression}, {columns} FROM {table} ORDER BY rowid"
            )
            remaining_bytes = self._read_pragma("page_count") * self._read_pragma("page_size")
            for length, *row in cursor:
                remaining_bytes -= (
                    (length or 0) + 8 + sum(len(v) for v in row if isinstance(v, str | bytes))
                )
                if remaining_bytes < 0:
                    cursor.close()
                    raise self._build_error("read", DAMAGED)
                rows.append(row)
        return rows

    def append_events(self, rows: Sequence[EventRow], blobs: Mapping[str, bytes]) -> None:
        """Save `rows` and `blobs` in one transaction."""
        with self._lock_database("saved"), self._db.atomic():
            self._upgrade_format()
            self._db.conn.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", blobs.items())
            self._db.conn.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def read_rows(self) -> list[EventRow]:
        """Return every event row, in id order."""
        rows = [
            EventRow(*row) for row in self._select_rows("events", ", ".join(EventRow._fields), "0")
        ]
        field_types = EventRow.__annotations__.values()
        if not all(all(map(isinstance, row, field_types, strict=False)) for row in rows):
            raise self._build_error("read", DAMAGED)
        return rows

    def read_blob(self, name: str) -> bytes:
        """Return the blob `name`. Raise `InvalidInputError` if it is missing or altered."""
        with self._lock_database("read"):
            row = self._db.execute("SELECT content FROM blobs WHERE hash = ?", [name]).fetchone()
        if row is None or not isinstance(row[0], bytes) or compute_sha256(row[0]) != name:
            raise InvalidInputError(
                f"The blob {name[:12]} of {self.path} is missing or was altered."
            )
        return row[0]

    def list_blob_names(self) -> list[str]:
        """Return the name of every blob."""
        return [str(name) for (name,) in self._select_rows("blobs", "hash", "length(content)")]

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy to the new file `path`."""
        self.list_blob_names()
        with self._lock_database(f"copied to {path}"), replace_atomically(path) as temporary_path:
            self._db.execute("VACUUM INTO ?", [str(temporary_path)])

    def close(self) -> None:
        """Close the database connection."""
        with self._lock:
            self._db.close()


def _reject_super_journal(path: Path) -> None:
    """Reject a journal that names a super-journal, which SQLite would read and delete."""
    journal = Path(f"{path.resolve()}-journal")
    with suppress(OSError), journal.open("rb") as file:
        file.seek(-len(JOURNAL_MAGIC), os.SEEK_END)
        if file.read(len(JOURNAL_MAGIC)) == JOURNAL_MAGIC:
            raise InvalidInputError(
                f"CastClaw did not write {journal}; delete it to open the project."
            )


def _is_empty(path: Path) -> bool:
    return path.is_file() and path.stat().st_size == 0
