"""Rewrites a project and its hashes, as an attacker could."""

import json
import sqlite3
from contextlib import closing

from castclaw_gui.project.event_store import EventRow, EventStore, compute_event_hash
from castclaw_gui.system.hashing import compute_sha256


class Forgery:
    """Holds a project's blobs, and its event rows as dictionaries with parsed payloads."""

    def __init__(self, path):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            rows = [EventRow(*row) for row in db.execute("SELECT * FROM events")]
            self.blobs = dict(db.execute("SELECT * FROM blobs"))
        self.events = [row._asdict() | {"payload": json.loads(row.payload)} for row in rows]

    def get_last_payload(self, kind):
        return [event["payload"] for event in self.events if event["kind"] == kind][-1]

    def replace_blob(self, name, content):
        """Replace the blob `name` with `content`, and update every reference to it."""
        del self.blobs[name]
        self.blobs[compute_sha256(content)] = content
        self.events = json.loads(json.dumps(self.events).replace(name, compute_sha256(content)))

    def redirect_source(self, path, has_same_rows):
        """Point the last source at `path`, a new file with the same header."""
        header, *rows = self.blobs[self.get_last_payload("file")["content"]].splitlines(
            keepends=True
        )
        path.write_bytes(b"".join([header, *(rows if has_same_rows else rows[3:])]))
        self.get_last_payload("file")["path"] = str(path)
        return path

    def save(self, path):
        rows = []
        for event in self.events:
            row = EventRow(**event | {"payload": json.dumps(event["payload"])})
            rows.append(row._replace(hash=compute_event_hash(rows[-1].hash if rows else "", row)))
        path.unlink(missing_ok=True)
        with closing(EventStore(path)) as event_store:
            event_store.append_events(rows, self.blobs)
        return path
