"""Named scenarios, normal weather and the weather replay, through the API."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.api.project import Project
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.model_input import build_model_input
from castclaw_gui.forecasting.weather.climatology import is_weather
from castclaw_gui.project import events as ev
from castclaw_gui.system.errors import InvalidInputError

HISTORY_LENGTH, HORIZON = 3 * 365 + 1, 7
OPTIONS = {"target": "load", "models": "ridge", "budget": 0, "validation_windows": 6}


def generate_table(history_length=HISTORY_LENGTH, future_length=HORIZON):
    """Return daily load of 5 per degree and -2 per unit of wind. July 2022 has a heatwave."""
    random, days = np.random.default_rng(0), np.arange(HISTORY_LENGTH + 100)
    table = pd.DataFrame({"time": pd.date_range("2021-01-01", periods=len(days))})
    table["temperature"] = (
        12 - 10 * np.cos(2 * np.pi * days / 365.25) + random.normal(0, 2, len(days))
    )
    table.loc[table["time"].between("2022-07-12", "2022-07-14"), "temperature"] = 40
    table["wind"] = random.uniform(0, 20, len(days))
    table["load"] = (
        500 + 5 * table["temperature"] - 2 * table["wind"] + random.normal(0, 1, len(days))
    )
    table.loc[history_length:, "load"] = np.nan
    return table[: history_length + future_length]


@pytest.fixture(scope="module")
def project_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenarios") / "load.castclaw"
    with pytest.MonkeyPatch.context() as patch, Project(path, llm="off") as project:
        patch.setenv("CASTCLAW_HOME", str(path.parent))
        project.forecast(generate_table(), horizon=HORIZON, country="none", **OPTIONS)
    return path


@pytest.fixture
def project_copy(project_file, tmp_path):
    with Project(shutil.copy(project_file, tmp_path), llm="off") as copy:
        yield copy


def compute_effect(project, name):
    return (project.query(version=name)["value"] - project.query()["value"]).to_numpy()


@pytest.mark.slow
def test_a_named_scenario_follows_edits_updates_and_undo(project_copy):
    start_id = len(project_copy.state.events)
    result = project_copy.send(what_if=["temperature+4", "wind-1"], scenario="Warm")
    assert compute_effect(project_copy, "warm") == pytest.approx(22, rel=0.15)
    assert [row["name"] for row in result.to_dict()["scenarios"]] == ["Warm"]
    for run in project_copy.state.list_events(ev.ModelRun, start_id):
        assert len(project_copy.state.blobs.load_arrays(run.payload.arrays)["point"]) == 1
        assert not run.payload.files
    project_copy.send(max=100, yes=True)
    assert project_copy.query(version="Warm")["value"].max() == 100
    project_copy.send("undo")
    project_copy.update(generate_table(HISTORY_LENGTH + 2))
    assert project_copy.query(version="Warm")["time"].equals(project_copy.query()["time"])
    assert compute_effect(project_copy, "Warm") == pytest.approx(22, rel=0.15)
    project_copy.send(remove_scenario="warm")
    with pytest.raises(InvalidInputError, match="no version"):
        project_copy.query(version="Warm")
    project_copy.send("undo")
    assert compute_effect(project_copy, "Warm") == pytest.approx(22, rel=0.15)
    assert project_copy.verify().faults == []


def test_an_export_writes_the_scenario_and_issues_nothing(project_copy, tmp_path, monkeypatch):
    forecast = project_copy.query()["value"].to_numpy()
    project_copy.send(what_if="temperature+4 from 2024-01-05", out=tmp_path / "out.csv")
    effect = pd.read_csv(tmp_path / "out.csv")["forecast"].to_numpy() - forecast
    assert effect == pytest.approx([0] * 3 + [20] * 4, abs=3)
    result = project_copy.send("what if temperature rises by 2 and wind rises by 5, call it Breezy")
    shaped = pd.read_csv(io.StringIO(result.to_csv(version="Breezy", shape="long")))
    expected = project_copy.query(version="Breezy")["value"].to_numpy()
    assert shaped.iloc[:, 1].to_numpy() == pytest.approx(expected, abs=0.1)
    assert expected - forecast == pytest.approx(0, abs=3)
    monkeypatch.chdir(tmp_path)
    project_copy.send("export Breezy to chat.csv")
    assert pd.read_csv(tmp_path / "chat.csv")["forecast"].to_numpy() == pytest.approx(expected)
    assert not project_copy.state.list_events(ev.FileExported)


def test_a_scenario_takes_its_values_from_a_file(project_copy, tmp_path):
    future, path = generate_table()[HISTORY_LENGTH:][:3], tmp_path / "Heat.csv"
    rows = (f"{row.time:%d/%m/%Y};{row.temperature + 6:.3f}" for row in future.itertuples())
    path.write_text("\n".join(["Date;Temperature", *rows]))
    assert "covers 3 of the horizon's 7 steps" in project_copy.send(scenario_file=path).replies[-1]
    assert compute_effect(project_copy, "Heat") == pytest.approx([30] * 3 + [0] * 4, abs=4)
    assert project_copy.verify().faults == []
    event_count = len(project_copy.state.events)
    for text, message in (
        ("time,rain\n2024-01-02,1\n2024-01-03,2", "no column that the forecast knows"),
        ("time,wind\n2023-01-02,1\n2023-01-03,2", "no value in the horizon"),
    ):
        path.write_text(text)
        with pytest.raises(InvalidInputError, match=message):
            project_copy.send(scenario_file=path)
    assert len(project_copy.state.events) == event_count


def test_weather_continues_with_its_normal_values():
    with Project(llm="off") as project:
        options = OPTIONS | {"models": "seasonal-naive"}
        project.forecast(generate_table(future_length=3), horizon=90, country="none", **options)
        state = project.state
        assert state.task.normal_weather == ("temperature", "wind")
        card = {row.name: row.value for row in state.task.list_card_rows(state.dataset.grid)}
        assert "temperature after 3 days" in card["Normal weather"]
        problem = Evaluator(state.task, state.dataset, None).get_problem()[0]
        for origin in (HISTORY_LENGTH, 500):
            normal = 12 - 10 * np.cos(2 * np.pi * np.arange(origin + 10, origin + 90) / 365.25)
            known = build_model_input(problem, origin).known
            assert known[0, -80:] == pytest.approx(normal, abs=1)
        problem.dataset.columns["temperature"].setflags(write=True)
        problem.dataset.columns["temperature"][503:] += 50
        assert np.array_equal(build_model_input(problem, 500).known, known)


@pytest.mark.parametrize(
    ("name", "transform", "expected"),
    [
        ("气温", np.asarray, True),
        ("x1", np.asarray, True),
        ("x1", np.random.default_rng(0).permutation, False),
        ("gas price", np.asarray, False),
        ("hot weather", lambda values: 1.0 * (values > 20), False),
        ("temperature", lambda values: values[:200], False),
    ],
)
def test_weather_is_told_from_other_columns(name, transform, expected):
    values = transform(generate_table()["temperature"].to_numpy())
    assert is_weather(name, values, Grid(start="2021-01-01T00:00", unit="day")) == expected


def test_the_replay_needs_no_future_weather_and_follows_the_hot_year(tmp_path):
    table = generate_table(future_length=0)
    with Project(tmp_path / "replay.castclaw", llm="off") as project:
        project.forecast(table, horizon=1, country="none", **OPTIONS | {"models": "seasonal-naive"})
        result = project.send("replay the weather")
        assert project.verify().faults == []
        replay = result.to_dict()["weather_replay"]
    actual = table.groupby(table["time"].dt.year)["load"].agg(["max", "sum"])[:3]
    assert [year["label"] for year in replay["years"]] == ["2021", "2022", "2023"]
    assert [year["peak"] for year in replay["years"]] == pytest.approx(list(actual["max"]), abs=5)
    assert replay["normal_energy"] == pytest.approx(actual["sum"].median() * 366 / 365, rel=0.002)
    assert replay["normal_peak"] < 650 < replay["high_peak"]
    assert "With only 3 years" in result.replies[0]
