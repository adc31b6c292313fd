import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import get_args

import pandas as pd
import pytest
from pypdf import PdfReader

from castclaw_gui.cli.argument_groups import METRICS
from castclaw_gui.cli.argument_parser import parse_arguments
from castclaw_gui.domain.commands import Metric
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.project.events import Label
from castclaw_gui.project.record import Record
from tests.synthetic import generate_series, write_csv

FAST_OPTIONS = ("--models", "ridge", "--validation-windows", 12)
DECILES = [f"q{level}0" for level in range(1, 10)]


@pytest.fixture
def data(tmp_path):
    return write_csv(generate_series(rows=40 * 24).drop(columns="plan"), tmp_path / "data.csv")


@pytest.fixture
def project(castclaw, data):
    result = castclaw(
        "forecast",
        data,
        *FAST_OPTIONS,
        "forecast load for 24 hours",
        "--project",
        "p.castclaw",
        "--out",
        "f.csv",
    )
    assert result.status == 0
    return Path("p.castclaw")


def test_forecast_writes_the_contracts_csv_and_json(castclaw, data):
    result = castclaw(
        "forecast",
        data,
        "--target",
        "LOAD",
        "--horizon",
        6,
        "--max",
        540,
        *FAST_OPTIONS,
        "--out",
        "f.csv",
        "--json",
    )
    assert (result.json["task"]["target"], result.json["task"]["horizon"]) == ("load", 6)
    assert {"decision", "stop", "warnings", "questions"} <= result.json.keys()
    assert [version["status"] for version in result.json["versions"]].count("active") == 1
    table, input_table = pd.read_csv("f.csv"), pd.read_csv(data)
    assert list(table) == ["time", "forecast", *DECILES]
    assert list(table["time"]) == [time.replace(" ", "T") for time in input_table["time"][-24:-18]]
    assert table[DECILES].T.diff().min(axis=None) >= 0
    assert table["q90"].max() == 540


def test_extra_quantiles_do_not_cross(castclaw, data):
    castclaw(
        "forecast",
        data,
        "forecast load for 24 hours",
        *FAST_OPTIONS,
        "--quantiles",
        "97.5,25,1",
        "--out",
        "f.csv",
    )
    ordered = ["q1", "q10", "q20", "q25", "q30", "q90", "q97.5"]
    assert pd.read_csv("f.csv")[ordered].T.diff().min(axis=None) > 0


def test_events_are_json_lines_with_a_label_each(castclaw, data):
    result = castclaw("forecast", data, "forecast load for 24 hours", *FAST_OPTIONS, "--events")
    events = [json.loads(line) for line in result.out.splitlines()]
    assert {"task", "forecast", "check", "stop"} <= {event["kind"] for event in events}
    assert {event["label"] for event in events} <= set(get_args(Label))


@pytest.mark.parametrize(
    ("message", "option"),
    [("forecast load", "--horizon"), ("forecast the next 6 hours", "--target"), ("", "--horizon")],
)
def test_missing_required_setting_exits_3_and_names_its_option(castclaw, data, message, option):
    result = castclaw("forecast", data, message, "--json", "--out", "f.csv")
    assert result.status == 3
    assert option in " ".join(result.json["questions"])
    assert not Path("f.csv").exists()


def test_a_question_can_be_answered_with_say(castclaw, data):
    assert (
        castclaw("forecast", data, "forecast load", *FAST_OPTIONS, "--project", "p.castclaw").status
        == 3
    )
    assert castclaw("say", "p.castclaw", "6 hours", "--json").json["task"]["horizon"] == 6


def test_bounds_that_conflict_need_an_answer(castclaw, data):
    result = castclaw("forecast", data, "forecast load for 24 hours", "--min", 9, "--max", 3)
    assert result.status == 3
    assert "at least 9 and at most 3" in result.err


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (b"", (), "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), (), "picture"),
        (b"name,size\na,1.5\nb,2.5\nc,3.5\n", (), "date"),
        (b"day,name\n2024-01-01,a\n2024-01-02,b\n2024-01-03,c\n", (), "number"),
        (b"day,y\n2024-01-01,1\n2024-01-02,-2e160\n2024-01-03,3\n", (), "y is 2e+160"),
        (b"day,y\n2024-01-01,1e-300\n2024-01-02,0\n2024-01-03,3e-300\n", (), "y is 3e-300"),
        (None, ("--target", "price"), "price"),
        (None, ("--known", "wind"), "wind"),
        (None, ("--horizon", 0), "horizon"),
        (None, ("--horizon", "soon"), "horizon"),
        (None, ("--models", "magic"), "magic"),
        (None, ("--models", "prior"), "your own forecast"),
        (None, ("--out", "absent/f.csv"), "cannot be written"),
        (None, ("--out", "data.csv"), "is an input"),
        (None, ("--pdf", "p.castclaw"), "project"),
        (None, ("--out", "x", "--pdf", "x"), "another output"),
        (None, ("--project", "data.csv"), "is an input"),
    ],
)
def test_invalid_input_prints_one_line_and_changes_no_file(
    castclaw, data, content, arguments, cause
):
    castclaw("forecast", data, "--target", "load", "--project", "p.castclaw")
    if content is not None:
        data.write_bytes(content)
    before = {path: path.read_bytes() for path in data.parent.iterdir()}
    common_arguments = (
        "--horizon",
        3,
        "--project",
        "p.castclaw",
        *("--target", "load") * (content is None),
    )
    result = castclaw("forecast", data, *common_arguments, *arguments)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert cause in result.err
    assert {path: path.read_bytes() for path in data.parent.iterdir()} == before


@pytest.mark.slow
def test_moved_project_needs_no_source_file_and_no_refit(castclaw, project, data):
    data.unlink()
    moved = project.rename("moved.castclaw")
    assert castclaw("report", moved, "--out", "g.csv", "--pdf", "r.pdf").status == 0
    assert Path("g.csv").read_bytes() == Path("f.csv").read_bytes()
    assert "ridge" in "".join(page.extract_text() for page in PdfReader("r.pdf").pages)
    result = castclaw("say", moved, "never above 500", "--events", "--out", "g.csv")
    assert '"kind": "model"' not in result.out
    assert pd.read_csv("g.csv")["q90"].max() == 500
    assert castclaw("verify", moved).status == 0


def test_no_later_output_overwrites_the_input(castclaw, project, data):
    assert castclaw("report", project, "--pdf", data).status == 2
    assert castclaw("say", project, "stop", "--out", data).status == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "named"),
    [
        (
            (
                "UPDATE events SET payload = replace(payload, 'starting', 'winning') WHERE kind ="
                " 'forecast'"
            ),
            "(forecast) was altered",
        ),
        ("DELETE FROM events WHERE id = 4", "Event 4 is missing"),
        ("UPDATE blobs SET content = x'00' WHERE rowid = 2", "was altered"),
        ("DELETE FROM blobs WHERE rowid = 3", "is missing"),
    ],
)
def test_verify_names_what_was_altered(castclaw, project, statement, named):
    with closing(sqlite3.connect(project)) as connection, connection:
        connection.execute(statement)
    result = castclaw("verify", project)
    assert result.status == 1
    assert named in result.out


def test_verify_detects_values_that_differ_from_the_recipe(castclaw, project):
    with closing(Record(project)) as record:
        active = record.state.active
        numbers = record.state.load_forecast_arrays(active)
        numbers.point[3] += 5
        record.add_event(
            active.forecast.model_copy(update={"arrays": record.store_blob(numbers.to_bytes())})
        )
        record.save()
    assert "comes out differently" in castclaw("verify", project).out


@pytest.mark.slow
def test_backtest_ends_at_the_last_value_and_has_no_leakage(castclaw, tmp_path):
    table = generate_series(rows=40 * 24).drop(columns="plan").dropna()

    def run_backtest():
        file = write_csv(table, tmp_path / "b.csv")
        arguments = (
            "--target",
            "load",
            "--horizon",
            24,
            "--known",
            "temperature",
            *FAST_OPTIONS,
            "--project",
            "b.castclaw",
        )
        assert (
            castclaw(
                "backtest", file, "--windows", 4, "--stride", 48, *arguments, "--out", "out.csv"
            ).status
            == 0
        )
        return pd.read_csv("out.csv", parse_dates=["origin", "time"])

    first = run_backtest()
    assert list(first["origin"].unique()) == list(table.index[-168::48])
    assert first["actual"].tolist() == pytest.approx(table["load"][first["time"]], abs=1e-3)
    table.iloc[-72:, 0] *= 5
    second, forecast_columns = run_backtest(), ["forecast", *DECILES]
    pd.testing.assert_frame_equal(first[forecast_columns][:72], second[forecast_columns][:72])
    assert not first[forecast_columns][72:].equals(second[forecast_columns][72:])
    assert castclaw("verify", "b.castclaw").status == 0


def test_a_prior_file_is_aligned_by_time_and_its_column_asked_for(castclaw, data, tmp_path):
    table = generate_series(rows=40 * 24)
    prior = write_csv(
        table[["plan"]].assign(other=table["plan"] + 3).iloc[:100:-1], tmp_path / "prior.csv"
    )
    arguments = (
        "forecast",
        data,
        "forecast load for 24 hours",
        "--prior",
        prior,
        "--models",
        "prior",
        "--budget",
        0,
    )
    blocked_result = castclaw(*arguments)
    assert (blocked_result.status, "--prior-column" in blocked_result.err) == (3, True)
    assert castclaw(*arguments, "--prior-column", "plan", "--out", "f.csv").status == 0
    assert pd.read_csv("f.csv")["forecast"].tolist() == pytest.approx(table["plan"][-24:], abs=1e-3)


def test_inspect_reports_columns_frequency_and_totals(castclaw, data):
    output, table = (
        castclaw("inspect", data, "--target", "load", "--json").json,
        pd.read_csv(data).dropna(),
    )
    assert (output["time"], output["frequency"], output["observations"]) == ("time", "PT1H", 960)
    assert output["sum"] == pytest.approx(table["load"].sum())
    assert output["last"] == table["time"].iloc[-1].replace(" ", "T")


def test_interpret_prints_commands_and_runs_nothing(castclaw, data):
    output = castclaw("interpret", data, "forecast load for two days, never below 0", "--json").json
    task, constraint = output["commands"]
    assert (task["target"], task["horizon"], constraint["min"]) == ("load", 48, 0)


def test_doctor_gives_a_remedy_for_what_is_missing(castclaw):
    output = castclaw("doctor").out
    assert "castclaw models fetch chronos-2" in output
    assert "missing Language model" in output


@pytest.mark.slow
def test_demo_without_display_writes_files_and_prints_their_paths(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "castclaw_gui", "demo"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        encoding="utf-8",
        errors="replace",
        check=True,
    )
    for name in ("forecast.csv", "report.pdf"):
        assert str((tmp_path / "castclaw-demo" / name).resolve()) in result.stdout
    assert len(pd.read_csv(tmp_path / "castclaw-demo" / "forecast.csv")) == 48
    assert "Forecast improved" in result.stdout and "to be off by about" in result.stdout


def test_options_match_the_fields_that_they_set():
    assert get_args(Metric) == METRICS
    assert ReadOptions.model_fields.keys() <= vars(parse_arguments(["inspect", "f"])).keys()
