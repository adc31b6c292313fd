"""Every released project loads in full. `formats/` has such projects, made from synthetic
data, with the numbers that the release reported. They are never regenerated."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.report.exports import render_report
from tests.analyst import Analyst

FORMAT_DIRECTORY = Path(__file__).with_name("formats")


def test_a_project_with_every_event_kind_loads_and_resumes(castclaw, tmp_path):
    project = shutil.copy(FORMAT_DIRECTORY / "1.castclaw", tmp_path)
    record = Record(Path(project))
    state = record.state
    assert len({event.payload.kind for event in state.events}) >= 20
    assert all(len(state.load_forecast_arrays(version).point) for version in state.versions)
    assert load_series_results(
        state.get_state_at(state.get_last_id(ev.TotalsComputed) + 1)
    ).point.any()
    assert render_report("pdf", state)
    record.close()
    assert castclaw("verify", project).status == 0
    castclaw("report", project, "--out", "f.csv")
    assert (tmp_path / "f.csv").read_text() == (FORMAT_DIRECTORY / "1.csv").read_text()
    result = castclaw("say", project, "never above 400", "--yes", "--llm", "off", "--json")
    assert result.status == 0 and len(result.json["versions"]) > len(state.versions)


def read_format_version(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize(
    "name", sorted(path.stem for path in FORMAT_DIRECTORY.glob("1-*.castclaw"))
)
def test_a_released_project_reports_its_numbers_and_verifies_unmodified(
    name, castclaw, copy_released
):
    project = copy_released(f"{name}.castclaw")
    report = castclaw("report", project, "--out", "f.csv", "--json").json
    report["versions"] = [{k: v[k] for k in ("id", "status", "scores")} for v in report["versions"]]
    expected = json.loads((FORMAT_DIRECTORY / f"{name}.json").read_text())
    assert {key: report[key] for key in expected} == expected
    assert Path("f.csv").read_text() == (FORMAT_DIRECTORY / f"{name}.csv").read_text()

    result = castclaw("verify", project, "--json", "--full").json
    assert result["verified"] and result["level"] in ("versions", "models")
    assert not [model for model in result["models"] if model["reason"] in ("failed", "calendar")]
    assert project.read_bytes() == (FORMAT_DIRECTORY / project.name).read_bytes()
    assert not list(project.parent.glob("*.backup"))


@pytest.mark.parametrize(
    ("name", "newer_file", "limit"),
    [("1-one-series", "load-3.csv", 540), ("1-pooled", "stock-2.csv", 50)],
)
def test_a_released_project_accepts_a_message_and_an_update(
    name, newer_file, limit, castclaw, copy_released
):
    project = copy_released(f"{name}.castclaw")
    before = pd.read_csv(FORMAT_DIRECTORY / f"{name}.csv")
    options = "--llm", "off", "--out", "f.csv", "--events"
    result = castclaw("say", project, f"never above {limit}", "--yes", *options)
    kinds = [json.loads(line)["kind"] for line in io.StringIO(result.out) if line.startswith("{")]
    assert result.status == 0 and "forecast" in kinds and "model" not in kinds
    assert before.forecast.max() > limit
    # Whole numbers are rounded anew, in the way that keeps totals.
    tolerance = 1 if before.forecast.dtype.kind == "i" else 1e-9
    expected = before.forecast.clip(upper=limit).tolist()
    assert pd.read_csv("f.csv").forecast.tolist() == pytest.approx(expected, abs=tolerance)
    assert read_format_version(project) == 2
    assert read_format_version(f"{project}.format-1.backup") == 1

    assert castclaw("update", project, copy_released(newer_file), *options).status == 0
    after = pd.read_csv("f.csv")
    assert after.time.min() > before.time.max() and after.forecast.max() <= limit
    assert castclaw("verify", project).status == 0


def test_a_released_panel_keeps_its_numbers_when_its_task_is_proposed_again(copy_released):
    project = copy_released("1-pooled.castclaw")
    analyst = Analyst(project.parent, project)
    with closing(analyst.session):
        before = load_series_results(analyst.state).point
        state = analyst.send_commands(TaskCommand(outputs=("pdf",)))
        assert not state.task.ensemble and state.task.outputs == ("pdf",)
        # Whole numbers are rounded anew.
        assert load_series_results(state).point == pytest.approx(before, abs=1)
        assert not any(isinstance(event.payload, ev.ModelRun) for event in analyst.events)
