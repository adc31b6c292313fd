"""The database that projects share: notes, calendars, skills, past runs and file answers."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlite_utils import Database

from castclaw_gui.system import paths
from castclaw_gui.system.errors import InvalidInputError

LIBRARY_FILE_NAME = "library.sqlite"
SCHEMA_VERSION = 2
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, written TEXT, added TEXT);
CREATE VIRTUAL TABLE IF NOT EXISTS passages
    USING fts5(words, text UNINDEXED, name UNINDEXED, page UNINDEXED, tokenize='porter unicode61');
CREATE TABLE IF NOT EXISTS events (calendar TEXT, name TEXT, day TEXT);
CREATE TABLE IF NOT EXISTS zoned_events
    (calendar TEXT, name TEXT, start_time TEXT, end_time TEXT, is_utc INTEGER);
CREATE TABLE IF NOT EXISTS skills (id INTEGER PRIMARY KEY, key TEXT UNIQUE, skill TEXT);
CREATE TABLE IF NOT EXISTS runs (key TEXT PRIMARY KEY, run TEXT);
CREATE TABLE IF NOT EXISTS answers (shape TEXT PRIMARY KEY, value TEXT);
PRAGMA user_version = {SCHEMA_VERSION};
"""


@contextmanager
def open_library(write: bool = False) -> Iterator[Database]:
    """Yield the library inside one transaction. Create its file only if `write` is set."""
    path = paths.get_home_directory() / LIBRARY_FILE_NAME
    try:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path if write or path.exists() else ":memory:")) as connection:
            db = Database(connection, execute_plugins=False)
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > SCHEMA_VERSION:
                raise InvalidInputError(f"{path} comes from a newer CastClaw; upgrade to use it.")
            if version < SCHEMA_VERSION:
                connection.executescript(SCHEMA)
            with db.atomic():
                yield db
    except (sqlite3.Error, OSError) as error:
        raise InvalidInputError(f"The library {path} cannot be used: {error}.") from error
