"""Unattended updates: patterns, remembered outputs, alerts, templates, and their trust."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import castclaw_gui
from castclaw_gui.session.ingestion.file_patterns import list_matching_files
from tests.morning_files import generate_market, list_setup_arguments, write_morning

MARKET = generate_market("2026-03-05", 28)
QUICK = "--models", "seasonal-naive", "--llm", "off"
UPDATE = "update", "p.castclaw", "--llm", "off", "--json"


def list_codes(result):
    return [alert["code"] for alert in result.json["alerts"] if alert["code"] != "escalation"]


def write_prices(day, is_first=False):
    omitted = "weather", "acme", "borealis", "cirrus"
    write_morning(Path("in"), MARKET, f"2026-03-{day}", is_first=is_first, omitted=omitted)


def list_outputs():
    return sorted(path.name for path in Path("out").iterdir())


@pytest.fixture
def routine_directories(castclaw):
    for name in ("in", "out"):
        Path(name).mkdir()


@pytest.fixture
def routine_project(castclaw, routine_directories):
    """Create p.castclaw, which reads a pattern and remembers one output."""
    write_prices(20, is_first=True)
    arguments = "in/prices_*.csv", "the next day", "--timezone", "Europe/Oslo", "--max", 55, *QUICK
    result = castclaw("forecast", *arguments, "--project", "p.castclaw", "--out", "out/{date}.csv")
    assert result.status == 0, result.err


@pytest.mark.slow
def test_mornings_are_forecast_and_reported_by_update_alone(castclaw, routine_directories):
    write_morning(Path("in"), MARKET, "2026-03-26", is_first=True)
    outputs = "--out", "out/bid_{date:%Y%m%d}.csv", "--shape", "input"
    result = castclaw(
        *list_setup_arguments(), "--models", "prior", "--project", "p.castclaw", *outputs
    )
    assert result.status == 0, result.err
    for day, omitted, status, codes in (
        ("2026-03-27", ["acme"], 4, ["late_vendor"]),
        ("2026-03-27", [], 0, []),
        ("2026-03-28", ["prices"], 4, ["stale_source"]),
        ("2026-03-29", ["weather"], 4, ["clock_change", "stale_source", "missing_data"]),
    ):
        write_morning(Path("in"), MARKET, day, omitted=omitted)
        result = castclaw(*UPDATE)
        assert (result.status, list_codes(result)) == (status, codes), result.err
        assert result.json["needs_attention"] == (status == 4)
        assert not any("seems stale" in warning for warning in result.json["warnings"])
        [path] = map(Path, result.json["outputs"])
        bid, actual = pd.read_csv(path), MARKET.loc[day, "price"]
        assert path.name == f"bid_{day.replace('-', '')}.csv"
        assert list(bid["time"]) == list(map(str, actual.index))
        assert np.abs(bid["price"] - actual.to_numpy()).mean() < 1.5
    assert len(list_outputs()) == 4
    result = castclaw(*UPDATE)
    assert (result.status, list_codes(result)) == (3, ["nothing_new"])
    write_morning(Path("in"), MARKET, "2026-03-30")
    Path("in/cirrus_20260330.csv").write_text("<html>Service unavailable</html>")
    result = castclaw(*UPDATE)
    assert list_codes(result)[:2] == ["late_vendor", "unreadable_file"] and result.json["outputs"]
    assert castclaw("verify", "p.castclaw").status == 0


def test_files_are_ordered_and_temporary_ones_skipped(tmp_path):
    for expected in (["a_2.csv", "a_10.csv"], ["b_31.12.2026.csv", "b_01.01.2027.csv"]):
        skipped = [f"~${expected[0]}", f".~lock.{expected[0]}#", f"{expected[0]}.part"]
        for name in (*expected, *skipped):
            (tmp_path / name).write_text("x")
        (tmp_path / f"{expected[0][:2]}empty.csv").touch()
        assert [p.name for p in list_matching_files(tmp_path / f"*{expected[0][:2]}*")] == expected


@pytest.mark.slow
def test_unread_files_are_one_update_and_a_late_one_does_not_win(castclaw, routine_project):
    write_prices(21)
    write_prices(23)
    assert "missing_data" in list_codes(castclaw(*UPDATE))
    # The late file overlaps the next one, with other values.
    (MARKET.loc["2026-03-21":"2026-03-22", "price"] + 1).to_csv(
        "in/prices_20260322.csv", index_label="time"
    )
    castclaw(*UPDATE)
    with castclaw_gui.Project.open("p.castclaw", llm="off") as opened:
        expected = MARKET.loc["2026-03-21":"2026-03-22", "price"] + np.repeat([1, 0], 24)
        assert opened.state.dataset.columns["price"][-48:] == pytest.approx(expected.to_numpy())
        for _ in range(2):
            opened.send("undo")
        assert len(opened.state.dataset) == len(MARKET[:"2026-03-19"])


@pytest.mark.slow
def test_only_dated_or_remembered_outputs_are_written_again(castclaw, routine_project):
    castclaw("say", "p.castclaw", "--llm", "off", "--out", "out/once.csv")
    castclaw("say", "p.castclaw", "--llm", "off", "--report-json", "out/latest.json", "--remember")
    before = {name: Path("out", name).read_bytes() for name in ("once.csv", "latest.json")}
    assert castclaw("routine", "p.castclaw", "--forget", "{date}.csv").status == 0
    write_prices(21)
    castclaw(*UPDATE)
    assert list_outputs() == ["2026-03-20.csv", "latest.json", "once.csv"]
    assert [Path("out", name).read_bytes() == old for name, old in before.items()] == [True, False]


def test_a_foreign_file_is_kept_and_a_failure_stops_no_other_output(castclaw, routine_project):
    Path("gone").mkdir()
    castclaw("routine", "p.castclaw", "--report-json", "gone/{date}.json")
    Path("gone").rmdir()
    Path("out/2026-03-21.csv").write_text("mine")
    write_prices(21)
    result = castclaw(*UPDATE)
    assert (result.status, list_codes(result)) == (4, ["output_renamed", "output_failed"])
    assert Path("out/2026-03-21.csv").read_text() == "mine"
    assert [Path(path).name for path in result.json["outputs"]] == ["2026-03-21-2.csv"]


def test_a_pattern_can_be_set_later_and_no_routine_keeps_status_0(castclaw, routine_directories):
    write_prices(20, is_first=True)
    castclaw(
        "forecast", "in/prices_20260320.csv", "--horizon", 24, "--project", "p.castclaw", *QUICK
    )
    write_prices(22)
    result = castclaw(*UPDATE, "in/prices_20260322.csv")
    assert (result.status, list_codes(result)) == (0, ["missing_data"])
    assert castclaw("routine", "p.castclaw", "--source", "in/prices_*.csv").status == 0
    write_prices(23)
    assert "prices_20260323.csv" in castclaw(*UPDATE).err
    routine = castclaw("routine", "p.castclaw", "--forget", "prices_*.csv", "--json").json
    assert routine["sources"][0]["pattern"] is None


def test_another_machine_reads_and_writes_nothing_until_approved(
    castclaw, routine_project, monkeypatch, tmp_path
):
    monkeypatch.setenv("CASTCLAW_HOME", str(tmp_path / "other home"))
    write_prices(21)
    content = Path("p.castclaw").read_bytes()
    result = castclaw(*UPDATE)
    assert result.status == 2 and "prices_*.csv" in result.err
    assert Path("p.castclaw").read_bytes() == content
    # Naming one file approves neither the pattern nor the outputs.
    result = castclaw(*UPDATE, "in/prices_20260321.csv")
    assert (result.status, list_codes(result)) == (4, ["output_unapproved"])
    assert castclaw(*UPDATE).status == 2
    assert castclaw("routine", "p.castclaw", "--write").status == 4
    assert castclaw("routine", "p.castclaw").out.count("not approved") == 2
    assert list_outputs() == ["2026-03-20.csv"]
    castclaw("routine", "p.castclaw", "--approve")
    write_prices(22)
    castclaw(*UPDATE)
    assert list_outputs() == ["2026-03-20.csv", "2026-03-22.csv"]


def test_a_template_runs_on_another_file(castclaw, routine_project):
    castclaw("say", "p.castclaw", "peak is 8-20", "--llm", "off")
    assert castclaw("routine", "p.castclaw", "--save-template", "t.json").status == 0
    assert str(Path.cwd()) not in Path("t.json").read_text()
    (2 * MARKET.loc[:"2026-03-24", "price"]).to_csv("other.csv", index_label="time")
    result = castclaw_gui.forecast("other.csv", template="t.json", horizon=6, llm="off")
    assert list(result.to_frame()["forecast"]) == [55] * 6
    assert result.state.blocks["peak"].hours == tuple(range(8, 20))
    assert list_outputs() == ["2026-03-20.csv"] and not list(Path().glob("2026*"))
    shutil.copy("out/2026-03-20.csv", "out/2026-03-25.csv")
    castclaw(
        "forecast", "other.csv", "--template", "t.json", "--output-directory", "out", "--llm", "off"
    )
    assert Path("out/2026-03-25.csv").read_bytes() == Path("out/2026-03-20.csv").read_bytes()
    assert list(pd.read_csv("out/2026-03-25-2.csv")["forecast"]) == [55] * 24


@pytest.mark.parametrize("name", ["../a.csv", "..\\a.csv", "C:a.csv", "run.bat", "{date:%D}.csv"])
def test_a_template_cannot_leave_the_output_directory(castclaw, routine_directories, name):
    write_prices(20, is_first=True)
    template = {"castclaw_template": 1, "task": {"horizon": 2}}
    Path("t.json").write_text(json.dumps(template | {"outputs": [{"format": "csv", "path": name}]}))
    options = "--template", "t.json", "--output-directory", "out", *QUICK
    assert castclaw("forecast", "in/prices_*.csv", *options).status == 2
    assert sorted(path.name for path in Path().rglob("*.*")) == ["prices_20260320.csv", "t.json"]


def test_the_morning_after_a_day_of_25_hours_reuses_model_outputs(castclaw, routine_directories):
    prices = generate_market("2026-10-10", 20)["price"]
    options = "--timezone", "Europe/Oslo", "--project", "p.castclaw", *QUICK
    prices[:"2026-10-24"].to_csv("in/prices_1.csv", index_label="time")
    result = castclaw("forecast", "in/prices_*.csv", "the next day", *options, "--json")
    assert list_codes(result) == ["clock_change"]
    prices["2026-10-25"].to_csv("in/prices_2.csv", index_label="time")
    result = castclaw(*UPDATE)
    assert result.json and list_codes(result) == [], result.err
    assert castclaw("verify", "p.castclaw").status == 0
