"""The project file's tables, as a list of migrations that only ever grows."""

import sqlite3
from collections.abc import Callable
from contextlib import closing

from sqlite_utils import Database

APPLICATION_ID = 0x43436C77  # "CClw"


def _create_events_and_blobs(db: Database) -> None:
    db.execute(
        "CREATE TABLE events (id INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL,"
        " label TEXT NOT NULL, cause INTEGER REFERENCES events(id), payload TEXT NOT NULL,"
        " hash TEXT NOT NULL)"
    )
    db.execute("CREATE TABLE blobs (hash TEXT PRIMARY KEY, content BLOB NOT NULL)")
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def _keep_tables(db: Database) -> None:
    """Change no table: this format only adds event kinds and fields, and raises the version."""


# The format version, kept in `user_version`, is the number of migrations applied. An older file
# is read as it is and migrated by the first write, so none may change what the readers query.
MIGRATIONS: list[Callable[[Database], None]] = [_create_events_and_blobs, _keep_tables]


def read_format_version(db: Database) -> int:
    """Return the format version of `db`."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def has_expected_schema(db: Database) -> bool:
    """Return whether `db` has exactly the schema of its format version.

    A view, a trigger, a virtual table or an index on an expression would run untrusted SQL.
    """
    query = "SELECT type, name, tbl_name, sql FROM sqlite_master LIMIT 100"
    with closing(sqlite3.connect(":memory:")) as connection:
        expected = Database(connection, execute_plugins=False)
        for migration in MIGRATIONS[: read_format_version(db)]:
            migration(expected)
        return read_format_version(db) >= 0 and set(db.execute(query)) == set(
            expected.execute(query)
        )


def apply_migrations(db: Database) -> None:
    """Apply the migrations that `db` lacks, in one transaction."""
    with db.atomic():
        for migration in MIGRATIONS[read_format_version(db) :]:
            migration(db)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
