import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from castclaw_gui.project import events as ev
from castclaw_gui.project import schema
from castclaw_gui.project.record import Record
from castclaw_gui.system.atomic_write import write_atomically
from castclaw_gui.system.errors import InvalidInputError


@pytest.fixture
def path(tmp_path):
    with closing(Record(tmp_path / "预测.castclaw")) as record:
        record.store_blob(b"bytes")
        record.add_event(ev.ReplySent(title="first"))
        record.save()
    return record.path


def execute_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_a_project_is_one_file_that_any_sqlite_tool_can_read(path):
    assert list(path.parent.iterdir()) == [path]
    assert execute_sql(path, "SELECT content FROM blobs") == [(b"bytes",)]
    assert execute_sql(path, "PRAGMA user_version") == [(len(schema.MIGRATIONS),)]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 99", "newer CastClaw"),
        ("PRAGMA application_id = 1", "not a CastClaw project"),
        ("UPDATE events SET payload = '{'", "damaged"),
        ("UPDATE events SET id = 5", "damaged"),
    ],
)
def test_an_invalid_file_is_rejected_and_unmodified(path, statement, cause):
    execute_sql(path, statement)
    before = path.read_bytes()
    with pytest.raises(InvalidInputError, match=cause):
        Record(path)
    assert path.read_bytes() == before


def append_event(path):
    with closing(Record(path)) as record:
        record.add_event(ev.ReplySent(title="second"))
        record.save()


def test_an_older_format_is_backed_up_and_migrated_by_the_first_write(path, monkeypatch):
    before, version = path.read_bytes(), len(schema.MIGRATIONS)
    monkeypatch.setattr(
        schema, "MIGRATIONS", [*schema.MIGRATIONS, lambda db: db.execute("CREATE TABLE more (x)")]
    )
    with closing(Record(path)) as record:
        assert len(record.state.events) == 1
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before
    append_event(path)
    assert execute_sql(path, "SELECT * FROM more") == []
    assert path.with_name(f"{path.name}.format-{version}.backup").read_bytes() == before


def test_a_migration_that_fails_or_has_no_backup_changes_nothing(path, monkeypatch):
    def fail_migration(db):
        db.execute("DELETE FROM events")
        db.execute("SELECT * FROM nowhere")

    before, backup = path.read_bytes(), Path(f"{path}.format-{len(schema.MIGRATIONS)}.backup")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, fail_migration])
    backup.mkdir()
    with pytest.raises(InvalidInputError, match="backed up"):
        append_event(path)
    backup.rmdir()
    with pytest.raises(InvalidInputError, match="nowhere"):
        append_event(path)
    assert path.read_bytes() == backup.read_bytes() == before


def test_a_failed_write_leaves_no_partial_file(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(InvalidInputError, match="cannot be written"):
        write_atomically(tmp_path / "taken", b"x")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
