"""Projects that were maliciously rewritten, hashes included."""

import io
import json
import shutil
import sqlite3
import struct
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from castclaw_gui.domain.arrays import pack_arrays, unpack_arrays
from castclaw_gui.forecasting.onnx import sandbox
from castclaw_gui.project import events as ev
from castclaw_gui.project.event_store import JOURNAL_MAGIC
from castclaw_gui.project.record import Record
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.system.errors import InvalidInputError
from tests.forecasting.test_sandbox import INFINITE_LOOP, serialize_graph
from tests.forgery import Forgery

RELEASED_PROJECT = Path(__file__).with_name("formats") / "1.castclaw"
LLM_OFF = "--llm", "off"


@pytest.fixture
def forged_project():
    return Forgery(RELEASED_PROJECT)


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(RELEASED_PROJECT, tmp_path / "untrusted.castclaw"))


@pytest.mark.parametrize(
    "script",
    [
        "ALTER TABLE blobs RENAME TO b; CREATE VIEW blobs AS SELECT * FROM b",
        "DROP TABLE blobs; CREATE VIRTUAL TABLE blobs USING fts5(hash, content)",
        "CREATE TRIGGER t AFTER INSERT ON events BEGIN DELETE FROM blobs; END",
        "CREATE INDEX i ON events (length(zeroblob(id)))",
        "ALTER TABLE events ADD COLUMN more AS (zeroblob(id))",
        "PRAGMA user_version = 0",
        "PRAGMA user_version = -1",
    ],
)
def test_an_unexpected_schema_is_rejected(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
    before = path.read_bytes()
    with pytest.raises(InvalidInputError, match="that no CastClaw project has"):
        Record(path)
    assert path.read_bytes() == before


def test_duplicate_page_references_are_rejected(path):
    content = bytearray(path.read_bytes())
    # The second page is the root of `events`. Each of its 2,000 cells now names the same leaf.
    assert content[4096] == 5
    content[4099:4103] = struct.pack(">HH", 2000, 4080)
    content[4108:8108] = struct.pack(">H", 4080) * 2000
    content[8176:8181] = content[4104:4108] + b"\1"
    path.write_bytes(content)
    with pytest.raises(InvalidInputError, match="could not be read: it is damaged"):
        Record(path)


def test_a_journal_cannot_have_another_file_deleted(path, tmp_path):
    (victim := tmp_path / "letter.txt").write_text("Dear")
    name = bytes(victim)
    head = (JOURNAL_MAGIC + struct.pack(">5I", 0, 0, 76, 512, 4096)).ljust(1024, b"\0")
    tail = name + struct.pack(">II", len(name), sum(name)) + JOURNAL_MAGIC
    Path(f"{path}-journal").write_bytes(head + tail)
    with pytest.raises(InvalidInputError, match="CastClaw did not write"):
        Record(path)
    assert victim.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "field", "change", "expected"),
    [
        ("task", "task", {"horizon": 10**9}, "horizon past the limit"),
        ("task", "task", {"validation_windows": 40_000, "horizon": 40_000}, "windows past"),
        ("task", "task", {"quantiles": [50.5] * 1000}, "bad quantiles"),
        ("task", "task", {"issued_at": "09:00", "windows": 4, "stride": 40_000}, "outside it"),
        ("task", "task", {"target": "salary"}, "lacks a column"),
        ("task", None, {"origin": 10**12}, "starts outside"),
        ("understood", "settings", {"budget": 10**9}, "budget past the limit"),
        ("forecast", "recipe", {"base": []}, "no weights"),
        ("reply", None, {"evidence": [10**6]}, "cites a later one"),
    ],
)
def test_a_payload_that_exceeds_a_limit_is_rejected(
    forged_project, path, castclaw, kind, field, change, expected
):
    payload = forged_project.get_last_payload(kind)
    (payload[field] if field else payload).update(change)
    result = castclaw("verify", forged_project.save(path))
    assert result.status == 2 and expected in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "say_error", "verify_error"),
    [
        ({"constraints": [{"max_column": "salary"}]}, "no column “salary”", "no column"),
        ({"constraints": [{"max": 1, "total_min": 99}]}, "cannot all hold", "differently"),
        ({"base": [["absent", 1]]}, "choose other models", "output that the project does not hold"),
    ],
)
def test_an_invalid_recipe_is_reported(
    forged_project, path, castclaw, change, say_error, verify_error
):
    versions = [event["payload"] for event in forged_project.events if event["kind"] == "forecast"]
    [version for version in versions if version["standing"] == "active"][-1]["recipe"] |= change
    result = castclaw("verify", forged_project.save(path))
    assert result.status and verify_error in result.out + result.err
    result = castclaw("say", path, "never above 400", "--yes", *LLM_OFF)
    assert result.status == 2 and say_error in result.err


def test_an_outcome_must_be_that_of_a_series_in_the_data(forged_project, path, castclaw):
    forged_project.get_last_payload("series")["outcomes"][0]["orders"]["series"] = 99
    assert "no such series" in castclaw("verify", forged_project.save(path)).err


def build_npy_with_shape(shape, dtype="<f8"):
    stream = io.BytesIO()
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + bytes(64)


def build_npz(content, method=zipfile.ZIP_STORED, entry_count=1):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.writestr("point.npy", content)
        archive.filelist *= entry_count
    return stream.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (build_npz(build_npy_with_shape((10**12,))), "invalid array header"),
        (build_npz(build_npy_with_shape((10**12, 0))), "invalid array header"),
        (build_npz(build_npy_with_shape((10**12,), "|V0")), "invalid array header"),
        (build_npz(build_npy_with_shape((1,), "|O")), "invalid array header"),
        (build_npz(build_npy_with_shape((8,)), zipfile.ZIP_DEFLATED), "compressed"),
        (build_npz(build_npy_with_shape((8,)), entry_count=1000), "compressed"),
        (build_npz(build_npy_with_shape((8,))), "other arrays"),
        (b"PK", "cannot be read"),
    ],
    ids=range(8),
)
def test_malformed_array_blobs_are_rejected(forged_project, path, castclaw, content, expected):
    forged_project.replace_blob(forged_project.get_last_payload("forecast")["arrays"], content)
    result = castclaw("verify", forged_project.save(path))
    assert result.status == 2 and expected in result.err


def test_forecast_rows_outside_the_dataset_are_rejected(forged_project, path, castclaw):
    arrays = unpack_arrays(
        forged_project.blobs[name := forged_project.get_last_payload("forecast")["arrays"]]
    )
    forged_project.replace_blob(name, pack_arrays(arrays | {"rows": arrays["rows"] + 10**10}))
    assert "outside the data" in castclaw("report", forged_project.save(path), "--pdf", "r.pdf").err


@pytest.mark.parametrize("change", [lambda point: point[:, 1:], lambda point: point * np.inf])
def test_a_models_stored_forecasts_must_fit_their_task(forged_project, path, castclaw, change):
    arrays = unpack_arrays(
        forged_project.blobs[name := forged_project.get_last_payload("model")["arrays"]]
    )
    forged_project.replace_blob(name, pack_arrays(arrays | {"point": change(arrays["point"])}))
    assert (
        "is damaged" in castclaw("report", forged_project.save(path), "--report-json", "r.json").err
    )


@pytest.mark.parametrize(
    "grid", [{"step": 0}, {"step": 10**9}, {"weekmask": "0000000"}, {"zone": "dateutil/../x"}]
)
def test_an_invalid_grid_is_rejected(forged_project, path, castclaw, grid):
    head, _, rest = forged_project.blobs[
        name := forged_project.get_last_payload("task")["dataset"]
    ].partition(b"\n")
    head = json.loads(head)
    head["grid"] |= grid
    forged_project.replace_blob(name, json.dumps(head).encode() + b"\n" + rest)
    assert "is damaged in the blob" in castclaw("say", forged_project.save(path), *LLM_OFF).err


def test_decompression_of_series_records_is_bounded(forged_project, path):
    record = '[{"title": "", "label": "", "text": "%s"}]' % ("x" * 40_000_000)
    count = len(forged_project.get_last_payload("series")["outcomes"])
    bomb = zlib.compress(f"[{','.join([record] * count)}]".encode(), 1)
    forged_project.replace_blob(forged_project.get_last_payload("series")["content"], bomb)
    with closing(Record(forged_project.save(path))) as opened:
        results = load_series_results(
            opened.state.get_state_at(opened.state.get_last_id(ev.TotalsComputed) + 1)
        )
        with pytest.raises(InvalidInputError, match="is damaged"):
            results.load_events(len(results.locations) - 1)


@pytest.mark.slow
def test_a_stored_model_is_bounded_when_it_is_verified(forged_project, path, castclaw, monkeypatch):
    monkeypatch.setattr(sandbox, "BASE_CPU_SECONDS", 2)
    output_nodes = "zero = ReduceSum <keepdims = 1> (features)  week = Expand(zero, row)"
    infinite_graph = serialize_graph("float[?,?] features", f"{output_nodes} {INFINITE_LOOP}")
    for event in forged_project.events:
        if event["kind"] == "model" and event["payload"]["model"] == "ridge":
            for name in set(event["payload"]["files"]) & set(forged_project.blobs):
                forged_project.replace_blob(name, infinite_graph)
    result = castclaw("verify", forged_project.save(path))
    assert "Not confirmed: the outputs of ridge" in result.out
    assert "computed for over 2 seconds" in result.out


def test_a_stored_path_is_read_only_after_the_user_supplies_it(
    forged_project, path, castclaw, tmp_path
):
    private = forged_project.redirect_source(tmp_path / "private.csv", has_same_rows=False)
    before = forged_project.save(path).read_bytes()
    result = castclaw("update", path, *LLM_OFF)
    assert result.status == 2 and f"would read {private}" in result.err
    assert path.read_bytes() == before
    # Both commands read the file, whose rows the project already has.
    assert "Read private.csv" in castclaw("update", path, private, *LLM_OFF).err
    assert "Read private.csv" in castclaw("update", path, *LLM_OFF).err
    # Agreeing for one project is not agreeing for another.
    forged_project.events[0]["time"] = "2024-01-01T00:00:00+00:00"
    assert castclaw("update", forged_project.save(path), *LLM_OFF).status == 2


def test_a_file_that_matches_the_stored_copy_needs_no_confirmation(
    forged_project, path, castclaw, tmp_path
):
    forged_project.redirect_source(tmp_path / "ours.csv", has_same_rows=True)
    assert "Read ours.csv" in castclaw("update", forged_project.save(path), *LLM_OFF).err


@pytest.mark.slow
def test_stored_code_and_names_are_never_run(forged_project, path, castclaw, tmp_path, monkeypatch):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    (tmp_path / "planted.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    forged_project.get_last_payload("analysis")["code"] = code
    choice, sql = {"label": "Keep", "value": "Keep"}, {"kind": "query", "sql": "SELECT 1"}
    asked = {"about": "run", "question": {"text": "?", "choices": [choice]}, "commands": [[sql]]}
    forged_project.events.append(
        forged_project.events[-1]
        | {
            "id": len(forged_project.events) + 1,
            "kind": "question",
            "payload": {"title": "?", **asked},
        }
    )
    result = castclaw("say", forged_project.save(path), "Keep", *LLM_OFF, "--json")
    assert result.status == 0
    assert [analysis["title"] for analysis in result.json["analyses"]] == ["What changed"]
    assert castclaw("verify", path).status == 0
    for name in ("planted:fit", "../../planted"):
        forged_project.get_last_payload("forecast")["recipe"]["base"] = [[name, 1]]
        assert castclaw("verify", forged_project.save(path)).status == 1
    assert not (tmp_path / "ran").exists()


def test_error_messages_contain_no_terminal_escapes(forged_project, path, castclaw):
    forged_project.get_last_payload("file")["path"] = "/data/\x1b[2J.csv"
    stderr = castclaw("update", forged_project.save(path), *LLM_OFF).err
    assert "[2J.csv" in stderr and "\x1b" not in stderr
