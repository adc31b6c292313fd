"""The API's options, errors and execution contexts."""

import subprocess
import sys

import pandas as pd
import pytest
from pypdf import PdfReader

import castclaw_gui
from castclaw_gui import AnswerRequiredError, InvalidInputError, Project
from castclaw_gui.api import options as keywords
from castclaw_gui.cli.argument_parser import parse_arguments
from castclaw_gui.cli.run_commands import COMMAND_LINE_ONLY_NAMES
from tests.synthetic import generate_product_sales, generate_series

FAST_OPTIONS = {"models": "ridge", "validation_windows": 6, "budget": 0, "llm": "off"}
THREAD_SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor

import castclaw_gui

assert not {"numpy", "pydantic"} & set(sys.modules)
print("imported")

def run_forecast():
    options = {"by": "sku", "target": "units", "horizon": 2, "models": "ridge", "budget": 0}
    return castclaw_gui.forecast("sales.csv", validation_windows=4, llm="off", **options)

result = ThreadPoolExecutor().submit(run_forecast).result()
ThreadPoolExecutor().submit(result.export, "report.pdf").result()
print(len(result.to_frame()), "PySide6.QtWidgets" in sys.modules)
"""


@pytest.fixture
def load():
    return generate_series(rows=20 * 24)["load"].dropna()


@pytest.mark.parametrize(
    ("arguments", "keyword_type"),
    [
        ("forecast f", keywords.ForecastKeywords),
        ("backtest f --windows 1", keywords.BacktestKeywords),
        ("say p", keywords.SendKeywords),
        ("update p", keywords.UpdateKeywords),
        ("report p", keywords.ExportKeywords),
        ("query p", keywords.QueryKeywords),
    ],
)
def test_keywords_equal_the_command_line_options(arguments, keyword_type):
    names = vars(parse_arguments(arguments.split())).keys() - COMMAND_LINE_ONLY_NAMES
    assert names == keyword_type.__annotations__.keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizn": 3}, 'no option "horizn".* horizon,'),
        ({"windows": 3}, 'no option "windows"'),
        ({"horizon": "soon"}, "horizon='soon'"),
        ({"metric": "r2"}, "'mae'"),
        ({"max": float("nan")}, "max=nan"),
        ({"split": "7:1"}, "split='7:1'"),
        ({"shape": "wide"}, "'long'"),
        ({"out": 3}, "out=3"),
        ({"yes": "perhaps"}, "yes='perhaps'"),
    ],
)
def test_invalid_option_is_rejected_before_anything_is_saved(load, tmp_path, options, message):
    with pytest.raises(InvalidInputError, match=message):
        castclaw_gui.forecast(load, project=tmp_path / "p.castclaw", **options)
    assert not list(tmp_path.iterdir())


def test_frame_gives_the_same_forecast_as_the_command_line(castclaw, load):
    load.to_csv("load.csv")
    arguments = "--models", "ridge", "--validation-windows", 6, "--budget", 0, "--horizon", 5
    summary = castclaw("forecast", "load.csv", *arguments, "--out", "f.csv", "--json").json
    result = castclaw_gui.forecast(load, horizon=5, **FAST_OPTIONS)
    pd.testing.assert_frame_equal(result.to_frame(), pd.read_csv("f.csv", parse_dates=["time"]))
    assert (result.decision, result.summary) == (summary["decision"], summary["summary"])


def test_pending_change_raises_until_confirmed_and_earlier_results_stay(load, tmp_path):
    path, csv = tmp_path / "p.castclaw", tmp_path / "f.csv"
    first = castclaw_gui.forecast(load, horizon=24, project=path, **FAST_OPTIONS)
    expected, message = first.to_frame()["forecast"], "set tomorrow to 90000"
    with Project.open(path, llm="off") as project:
        with pytest.raises(AnswerRequiredError, match="yes=True") as caught:
            project.send(message, out=csv)
        assert caught.value.pending[0].step_count == 24 and not csv.exists()
        assert project.query()["value"].tolist() == expected.tolist()
        second = project.send(message, yes=True)
    assert set(second.to_frame()["forecast"]) == {90000}
    first.export(csv)
    assert pd.read_csv(csv)["forecast"].tolist() == pytest.approx(expected.tolist())
    assert not project.verify().faults
    first.project.close()
    project.close()
    path.unlink()
    with pytest.raises(InvalidInputError, match="moved or replaced"):
        first.to_frame()


def test_stop_ends_the_current_run_only(load):
    project = Project(on_event=lambda event: event.payload.kind == "task" and project.stop())
    assert not project.stop()
    assert project.forecast(load, horizon=3, **FAST_OPTIONS).to_dict()["stop"] == "user"
    assert project.send("never above 400", yes=True).to_frame()["forecast"].max() == 400


@pytest.mark.slow
def test_script_without_main_guard_runs_many_series_and_a_pdf_in_threads(tmp_path):
    generate_product_sales(count=3, weeks=30).to_csv(tmp_path / "sales.csv", index=False)
    (tmp_path / "script.py").write_text(THREAD_SCRIPT)
    command = [sys.executable, "script.py"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout.split() == ["imported", "6", "False"]
    assert "units" in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()
