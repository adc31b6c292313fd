"""What the menus do, as commands of a message."""

import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from castclaw_gui import AnswerRequiredError, Project
from castclaw_gui.api.project_session import ProjectSession
from castclaw_gui.charts.chart import LineMark
from castclaw_gui.charts.plot_choice import PlotChoice, build_chosen_chart
from castclaw_gui.domain import operations as op
from castclaw_gui.domain.commands import Constraint, Hypothesis, TaskCommand, Undo
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.query.track_record.issued import list_issued_versions
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import list_faults
from castclaw_gui.system.errors import InvalidInputError
from tests.analyst import Analyst
from tests.synthetic import generate_store_sales, write_csv


@pytest.fixture
def session(analyst, tmp_path, monkeypatch):
    """The analyst's project as the command line opens it, in an empty working directory."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    session = ProjectSession("off")
    session.open_project(analyst.session.record.path)
    yield session
    session.close()


def send_commands(session, *commands):
    session.send_request(Request(commands=commands))


def test_an_export_without_a_name_takes_an_unused_one_and_runs_nothing(session, tmp_path):
    stop, point = (
        session.state.stop_event,
        session.state.load_forecast_arrays(session.state.active).point,
    )
    send_commands(session, op.Export(), op.Export(), op.Export(format="json"))
    for name in ("plant-forecast.csv", "plant-forecast-2.csv"):
        assert pd.read_csv(tmp_path / name).forecast.tolist() == pytest.approx(point)
    assert (tmp_path / "plant-report.json").read_text().startswith("{")
    assert session.state.stop_event == stop
    assert list_issued_versions(session.state) == [session.state.active]


@pytest.mark.parametrize(
    ("answer", "written"), [("ok", ["plan.csv"]), ("keep both", ["plan-2.csv"]), ("no", [])]
)
def test_an_existing_file_is_replaced_only_after_confirmation(session, tmp_path, answer, written):
    (tmp_path / "work/plan.csv").write_text("mine")
    session.send_request(Request(commands=[op.Export(path="plan")], is_confirmed=True))
    assert (tmp_path / "work/plan.csv").read_text() == "mine"
    session.send_request(Request(message=answer))
    assert [p.name for p in (tmp_path / "work").iterdir() if p.read_text() != "mine"] == written


@pytest.mark.parametrize("path", ["INPUT", "missing/plan.csv", "plan.pdf", "a\0b"])
def test_an_export_to_an_input_or_a_bad_name_leaves_no_trace(session, path):
    (source,) = session.state.input_paths
    events, content, path = (
        session.state.events,
        source.read_bytes(),
        path.replace("INPUT", str(source)),
    )
    with pytest.raises(InvalidInputError):
        send_commands(session, op.Export(format="csv", path=path))
    assert session.state.events == events
    assert source.read_bytes() == content


def test_a_project_from_another_machine_writes_no_file(session, tmp_path, monkeypatch):
    (target := tmp_path / "work/plan.csv").write_text("mine")
    send_commands(session, op.Export(path="first.csv"), op.Export(path="plan.csv"))
    (tmp_path / "work/first.csv").unlink()
    monkeypatch.setenv("CASTCLAW_HOME", str(tmp_path / "other home"))
    with Project.open(shutil.copy(session.path, tmp_path / "copy.castclaw"), llm="off") as project:
        project.query()
        assert "was not written" in project.send("yes").replies[0]
    assert list((tmp_path / "work").iterdir()) == [target]
    assert target.read_text() == "mine"


def test_a_locked_version_keeps_its_name_and_can_be_queried_by_it(session):
    locked = session.state.active
    send_commands(session, op.NameVersion(name=" January\nconsensus ", lock=True))
    session.send_request(Request(message="raise tomorrow by 10"))
    assert [version.id for version in list_issued_versions(session.state)] == [locked.id]
    with Project.open(session.path, llm="off") as project:
        named, active = project.query(version="january consensus"), project.query()
        assert (active.value - named.value).tolist() == pytest.approx([10] * 24)
        project.export(report := session.path.with_suffix(".json"))
    assert "January consensus" in report.read_text()
    with pytest.raises(InvalidInputError, match="not a version's number"):
        send_commands(session, op.NameVersion(name="v1"))


@pytest.mark.parametrize("layer", ["last_year", "issued"])
def test_a_line_that_the_project_lacks_is_refused(analyst, layer):
    with pytest.raises(InvalidInputError, match="plot"):
        analyst.send_commands(op.ShowPlot(layers=(layer,)))


@pytest.mark.slow
def test_a_blend_has_the_given_weights_and_outlasts_an_update(vendor_table, tmp_path):
    analyst = Analyst(tmp_path, tmp_path / "plant.castclaw")
    analyst.start_run(vendor_table, budget=0)
    run_count = len(analyst.list_payloads(ev.ModelRun))
    analyst.send_commands(op.Blend(members=("alpha", "beta", "prior"), weights=(50, 25, 25)))
    assert analyst.numbers.point == pytest.approx(vendor_table.plan[-24:] + 8, abs=0.01)
    analyst.send_commands(Constraint(min=1))
    assert analyst.numbers.point == pytest.approx(vendor_table.plan[-24:] + 8, abs=0.01)
    assert len(analyst.list_payloads(ev.ModelRun)) == run_count

    later = vendor_table[-24:].shift(freq="24h")
    write_csv(
        pd.concat([vendor_table.fillna({"load": vendor_table.plan}), later]),
        tmp_path / "series.csv",
    )
    analyst.send_commands(op.Update())
    assert analyst.numbers.rows[0] == len(vendor_table)
    assert analyst.numbers.point == pytest.approx(later.plan + 8, abs=0.01)
    choice = PlotChoice(layers=("issued",), has_supplied=False)
    (line,) = (
        m for m in build_chosen_chart(analyst.state, choice, ()).marks if isinstance(m, LineMark)
    )
    assert line.y == pytest.approx(vendor_table.plan[-24:] + 8, abs=0.01)
    assert line.x[-1] == len(vendor_table) - 1
    analyst.send_commands(op.Verify())
    assert analyst.list_payloads(ev.ReplySent)[-1].title == "Verified"

    analyst.send_commands(Undo())
    assert analyst.numbers.point == pytest.approx(vendor_table.plan[-24:] + 8, abs=0.01)
    analyst.send_commands(Undo())
    analyst.send_commands(Undo())
    assert analyst.numbers.point == pytest.approx(vendor_table.plan[-24:], abs=0.01)
    analyst.session.close()


@pytest.mark.slow
def test_the_agent_does_not_revise_a_blend_with_the_forecast(analyst, vendor_table):
    blend = op.Blend(members=("forecast", "seasonal-naive", "alpha"), weights=(0.25, 0.25, 0.5))
    analyst.send_commands(TaskCommand(budget=8), blend)
    expected = 0.75 * vendor_table.plan[-24:].to_numpy() + 10 + 0.25 * get_naive_forecast(analyst)
    assert analyst.numbers.point == pytest.approx(expected, abs=0.01)
    assert not list_faults(analyst.session.record.path)


def get_naive_forecast(analyst):
    runs = [run for run in analyst.list_payloads(ev.ModelRun) if run.model == "seasonal-naive"]
    return analyst.session.record.load_arrays(runs[-1].arrays)["point"][-1]


@pytest.mark.parametrize(
    ("members", "weights", "reason"),
    [
        (("alpha", "beta"), (50, 40), "add up to 90%"),
        (("alpha", "load"), (), "not known ahead"),
        (("alpha", "gamma"), (), "no model called gamma"),
    ],
)
def test_an_impossible_blend_is_refused(analyst, members, weights, reason):
    events = analyst.state.events
    with pytest.raises(InvalidInputError, match=reason):
        analyst.send_commands(op.Blend(members=members, weights=weights))
    assert analyst.state.events == events


def test_a_one_off_event_among_many_series_is_a_scenario_to_adopt(store_analyst):
    analyst = store_analyst
    before = load_series_results(analyst.state).point[:, -1]
    batch_count = len(analyst.list_payloads(ev.SeriesChecked))
    scope = Scope(
        keys=(("region", ("North",)),), start=datetime(2024, 2, 13), end=datetime(2024, 2, 15)
    )
    analyst.send_commands(Hypothesis(text="a fair", scope=scope, direction="higher", percent=50))
    is_north = np.array(["North" in key for key in analyst.state.dataset.parts.keys])
    expected = before * (1 + 0.5 * np.outer(is_north, np.isin(range(7), (1, 2))))

    scenario = analyst.state.versions[-1]
    assert scenario.status == "scenario"
    assert analyst.state.load_forecast_arrays(scenario).point == pytest.approx(expected.sum(axis=0))
    assert load_series_results(analyst.state, scenario).final == pytest.approx(expected)
    assert analyst.numbers.point == pytest.approx(before.sum(axis=0))
    assert len(analyst.list_payloads(ev.SeriesChecked)) == batch_count
    analyst.answer_question("Adopt")
    assert load_series_results(analyst.state).point[:, -1] == pytest.approx(expected)
    assert not analyst.state.questions
    assert not list_faults(analyst.session.record.path)


def test_a_request_typed_for_a_question_about_the_file_answers_it_or_waits(tmp_path):
    project = Project(llm="off")
    with pytest.raises(AnswerRequiredError, match="region"):
        project.forecast(generate_store_sales(), models="seasonal-naive")
    with pytest.raises(AnswerRequiredError, match="product"):
        project.send("forecast each region for the next 3 days")
    frame = project.send("Tea").to_frame()
    assert frame.groupby("region").forecast.mean().to_dict() == {"North": 101, "=South": 301}
