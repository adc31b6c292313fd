"""The project opener. An input is a byte for what is done with the project, a byte for how many of
its events are kept, and edits of six bytes each. Hashes are made to fit the edits."""

import io
import json
import struct
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from castclaw_gui.api.run_summary import summarize_run
from castclaw_gui.domain.arrays import pack_arrays, unpack_arrays
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project.record import Record
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.report import (
    exports,
    reports,  # noqa: F401  (instrumented)
)
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.session import Session
from castclaw_gui.session.verification.verifier import list_faults
from castclaw_gui.system.errors import InvalidInputError
from tests.forgery import Forgery

MAX_INPUT_BYTES, TOKENS = 20, []
ORIGINAL = Path(__file__).resolve().parents[1] / "project" / "formats" / "1.castclaw"
NUMBERS = [0, 1, -1, 2, 7, 99, 40_000, 10**9, 2**62, -(2**62), 10**30, 0.5, 1e308, -1e308]
TEXTS = ["", "x", "\0", "../x", "<b>", "load", "prior", "data", "12:00", "9999-12-31T23:00:00"]


def _iter_entries(value):
    """Yield each container and key within a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _iter_entries(value[key])


def _mutate_entry(value, all_values, position, variant):
    """Set one entry to an extreme, or to the value of another entry with the same key."""
    entries = list(_iter_entries(value))
    container, key = entries[position % len(entries)]
    old = container[key]
    if isinstance(old, list):
        extremes = [[], old[:-1], old * 2, old[::-1], ["x"], [50]]
    elif old is None:
        extremes = [*NUMBERS, *TEXTS, [1, 1], [7, 1, 2]]
    else:
        extremes = {str: TEXTS, bool: [not old], dict: [{}, None]}.get(type(old), NUMBERS)
    replacements = (
        [h[k] for h, k in _iter_entries(all_values) if k == key] if variant % 2 else extremes
    )
    container[key] = json.loads(json.dumps(replacements[variant // 2 % len(replacements)]))


def _edit_payload(project, target_index, position, variant):
    payloads = [event["payload"] for event in project.events]
    _mutate_entry(payloads[target_index % len(payloads)], payloads, position, variant)


def _edit_row(project, target_index, position, variant):
    event, other = (
        project.events[index % len(project.events)] for index in (target_index, variant)
    )
    fields = [["cause"], ["time"], ["label"], ["kind", "payload"], ["id"]][position % 5]
    event |= {field: other[field] + 1000 if field == "id" else other[field] for field in fields}


def _edit_arrays(project, target_index, position, variant):
    names = [event["payload"].get("arrays") for event in project.events]
    if names := [name for name in names if project.blobs.get(name, b"").startswith(b"PK")]:
        with suppress(ValueError, IndexError, OverflowError), np.errstate(all="ignore"):
            arrays = unpack_arrays(project.blobs[name := names[target_index % len(names)]])
            old = arrays.pop(key := sorted(arrays)[position % len(arrays)])
            shapes = [old[:0], old[1:], old[..., 1:], old[None], old.T, old.astype("f2"), old[::-1]]
            shapes += [np.full_like(old, n) for n in (0, -1, 160, 2**40)]
            shapes += [old * np.nan, old * np.inf, old * 1e305, old.astype("u1"), None]
            new = shapes[variant % len(shapes)]
            project.replace_blob(name, pack_arrays(arrays if new is None else arrays | {key: new}))


def _edit_dataset(project, target_index, position, variant):
    if names := [name for name, blob in project.blobs.items() if blob.startswith(b'{"grid')]:
        stream = io.BytesIO(project.blobs[name := names[target_index % len(names)]])
        with suppress(ValueError):
            head = json.loads(stream.readline())
            _mutate_entry(head, head, position, variant)
            project.replace_blob(name, json.dumps(head).encode() + b"\n" + stream.read())


def _patch_byte(content, position, variant):
    # Headings come first, so every other edit stays near the start.
    index = position // 2 % (min(len(content), 400) if position % 2 else len(content))
    return content[:index] + bytes([variant % 256]) + content[index + 1 :]


def _edit_blob(project, target_index, position, variant):
    name = list(project.blobs)[target_index % len(project.blobs)]
    project.replace_blob(name, _patch_byte(project.blobs[name], position, variant))


EDITS = [*[_edit_payload] * 4, _edit_row, _edit_arrays, _edit_dataset, _edit_blob, None]


def _read_project(path):
    with closing(Record.open_existing(path)) as record:
        state = record.state
        json.dumps(summarize_run(state, 0), allow_nan=False)
        if results := load_series_results(state):
            results.load_events(0)
        exports.render_export("csv", record)
        exports.render_export("json", record)


def _export_documents(path):
    with closing(Record.open_existing(path)) as record:
        exports.render_export("pdf", record)
        exports.render_export("xlsx", record)


def _send_request(path, request):
    with closing(Session(Record.open_existing(path), LanguageModel("off"))) as session:
        # Many series would start processes, which take longer than all the rest.
        if not (session.record.state.task and session.record.state.task.by):
            list(session.handle_request(request))


def _update_project(path):
    project, file = Forgery(ORIGINAL), path.with_name("load.csv")
    file.write_bytes(project.blobs[project.get_last_payload("file")["content"]])
    _send_request(path, Request([Attachment(file, "update")]))


OPERATIONS = [
    *[_read_project] * 12,
    _export_documents,
    list_faults,
    lambda path: _send_request(path, Request(message="never above 400")),
    _update_project,
]


def generate_seeds():
    for number in range(72):
        edit = struct.pack("<BBHH", number, 37 * number % 256, 101 * number, 7 * number)
        yield bytes([number % len(OPERATIONS), 0 if number % 3 else number * 3]) + edit


def mutate_input(data, random):
    """Append an edit, or replace the last one."""
    return data[: 2 + 6 * random.randrange(3)] + random.randbytes(6)


def run_input(data):
    operation, cut, edits = OPERATIONS[sum(data[:1]) % len(OPERATIONS)], sum(data[1:2]), data[2:]
    project, patches = Forgery(ORIGINAL), []
    del project.events[max(1, len(project.events) - cut % 160) :]
    for kind, *edit in struct.iter_unpack("<BBHH", edits[: len(edits) // 6 * 6]):
        if change := EDITS[kind % len(EDITS)]:
            change(project, *edit)
        else:
            patches.append(edit)
    with tempfile.TemporaryDirectory() as directory, suppress(InvalidInputError):
        path = project.save(Path(directory) / "p.castclaw")
        for page, position, variant in patches:
            content = path.read_bytes()
            start = page * 4096 % len(content)
            path.write_bytes(content[:start] + _patch_byte(content[start:], position, variant))
        operation(path)
