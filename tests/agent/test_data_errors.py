"""Suspect values from detection to the answer, and corrections across updates and undo."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.commands import TaskCommand, Undo
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.task import Task
from castclaw_gui.domain.value_edit import ExcludedRows, ValueEdit
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.pooled import predict_panel
from castclaw_gui.forecasting.problem import ScreenedTarget
from castclaw_gui.forecasting.screening import SeriesScreener
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import verify_project
from castclaw_gui.system.errors import InvalidInputError
from tests.forecasting import series
from tests.synthetic import write_csv

MONTHS = pd.date_range("2019-01-01", periods=72, freq="MS", name="time")
TRUTH = 1000 + 200 * np.sin(np.arange(72) * np.pi / 6)
SALES = pd.DataFrame({"load": TRUTH + np.random.default_rng(0).normal(0, 15, 72).round()}, MONTHS)
SETTINGS = {"horizon": 6, "prior_column": None, "models": ("seasonal-naive",)}


def make_table(rows, value, length=60):
    table = SALES[:length].copy()
    table.iloc[rows] = value
    return table


def send_update(analyst, table):
    path = write_csv(table, analyst.directory / "update.csv")
    return analyst.send_request(Request([Attachment(path, "update")]))


def assert_is_on_track(analyst):
    np.testing.assert_allclose(analyst.numbers.point, TRUTH[analyst.numbers.rows], rtol=0.15)


def assert_is_verified(analyst):
    assert not verify_project(analyst.session.record.path).faults


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["It is an error", "Keep the forecast", "keep"])
def test_an_outlier_is_left_out_and_one_answer_settles_it(analyst, answer):
    state = analyst.start_run(make_table(51, 1_146_000), **SETTINGS)
    assert analyst.outcome == ("escalate", "needs_expert")
    assert_is_on_track(analyst)
    assert state.stop_event.payload.expected_error < 40
    (question,) = state.questions
    (scenario,) = (version for version in state.versions if version.status == "scenario")
    assert "1,146,000 on 2023-04-01" in question.payload.text
    assert scenario.id in question.payload.text
    assert state.load_forecast_arrays(scenario).point.max() == 1_146_000

    assert not analyst.send_request(Request(message=answer)).questions
    assert not send_update(analyst, make_table(51, 1_146_000, 61)).questions
    assert analyst.outcome[0] == "keep"
    assert_is_on_track(analyst)
    assert_is_verified(analyst)


def test_a_confirmed_value_is_used_until_the_answer_is_undone(analyst):
    analyst.start_run(make_table(59, 7000), **SETTINGS | {"horizon": 12})
    assert not analyst.answer_question("It is real").questions
    assert analyst.numbers.point[-1] == 7000
    assert analyst.send_commands(Undo()).questions
    assert_is_on_track(analyst)
    analyst.answer_question("It is real")
    assert not send_update(analyst, make_table(59, 7000, 61)).task.excluded_rows


def test_zeros_that_were_left_out_are_used_once_the_file_fills_them(analyst):
    analyst.start_run(make_table(slice(52, 60), 0), **SETTINGS)
    assert "0 from 2023-05-01 to 2023-12-01" in analyst.state.questions[0].payload.text
    assert not analyst.send_request(Request(message="It is over")).questions
    assert analyst.numbers.rows[0] == 60
    assert_is_on_track(analyst)
    state = send_update(analyst, make_table(slice(54, 60), 0))
    assert [(rows.start, rows.stop) for rows in state.task.excluded_rows] == [(54, 60)]
    assert not state.questions


def test_placeholder_zeros_become_the_horizon(analyst):
    analyst.start_run(make_table(slice(52, 60), 0), **SETTINGS)
    assert not analyst.answer_question("placeholders").questions
    assert analyst.numbers.rows[0] == 52
    send_update(analyst, make_table(slice(54, 60), 0))
    assert analyst.numbers.rows[0] == 54
    assert_is_on_track(analyst)


def test_a_shock_that_is_over_is_left_out_whole(analyst):
    times = pd.date_range("2024-01-01", periods=200, name="time")
    values = np.random.default_rng(0).normal(100, 3, 200) - 50 * (np.arange(200) >= 195)
    analyst.start_run(pd.DataFrame({"load": values}, times), **SETTINGS | {"horizon": 7})
    assert analyst.numbers.point.min() < 60
    assert not analyst.send_request(Request(message="It is over")).questions
    np.testing.assert_allclose(analyst.numbers.point, 100, rtol=0.15)


def test_a_correction_survives_an_update_and_yields_to_the_files_own(analyst):
    def get_value():
        return analyst.state.dataset.columns["load"][51]

    analyst.start_run(make_table(51, 1_146_000), **SETTINGS)
    correction = TaskCommand(value_edits=(ValueEdit(start=datetime(2023, 4, 15), value=1146),))
    assert not analyst.send_commands(correction).questions
    assert analyst.numbers.point[3] == get_value() == 1146
    analyst.send_commands(Undo())
    assert get_value() == 1_146_000
    analyst.send_commands(correction)
    send_update(analyst, make_table(51, 1_146_000, 61))
    assert get_value() == 1146
    assert not send_update(analyst, make_table(51, 1150, 62)).task.value_edits
    assert get_value() == 1150
    assert_is_verified(analyst)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"start": datetime(2030, 1, 1), "value": 1}, "no row at 2030-01-01"),
        ({"start": datetime(2020, 1, 1)}, "finite number"),
        ({"start": datetime(2020, 1, 1), "value": 1, "column": "cost"}, "cost"),
        ({"start": datetime(2020, 1, 1), "value": 1, "series": "north"}, "Name one series"),
    ],
)
def test_an_invalid_correction_is_refused_and_not_recorded(analyst, fields, message):
    event_count = len(analyst.start_run(SALES, **SETTINGS).events)
    with pytest.raises(InvalidInputError, match=message):
        analyst.send_commands(TaskCommand(value_edits=(ValueEdit(**fields),)))
    assert len(analyst.state.events) == event_count


def test_a_backtest_is_scored_on_an_outlier_after_its_origin(analyst):
    state = analyst.start_run(make_table([30, 59], 90_000), **SETTINGS, windows=2)
    assert [rows.start for rows in state.task.excluded_rows] == [30]
    assert state.held_out.actual[-1, -1] == 90_000


def test_an_outlier_in_one_series_of_a_panel_is_named_and_left_out(analyst):
    table = pd.concat([SALES[:60].assign(shop="a"), make_table(51, 99_000).assign(shop="b")])
    path = write_csv(table, analyst.directory / "shops.csv")
    file = Attachment(path, "data", options=ReadOptions(by=("shop",)))
    state = analyst.send_request(Request([file], commands=[TaskCommand(**SETTINGS)]))
    np.testing.assert_allclose(analyst.numbers.point, 2 * TRUTH[60:66], rtol=0.15)
    assert "99,000 on 2023-04-01 for b" in state.questions[0].payload.text
    assert not analyst.answer_question("It is an error").questions
    assert_is_verified(analyst)


def predict_at_origin(state, origin):
    evaluator = Evaluator(state.task, state.dataset, load_calendars(state))
    return series.predict_model(evaluator.get_problem()[0], "seasonal-naive", [origin]).point


@pytest.mark.slow
@pytest.mark.parametrize(
    ("earlier_rows", "value", "later_rows"),
    [([37], 9000, [49]), ([37], 9000, slice(48, 60))],
)
def test_data_after_an_origin_does_not_change_its_forecast(
    analyst, earlier_rows, value, later_rows
):
    table = make_table(earlier_rows, value)
    state = analyst.start_run(table, **SETTINGS)
    excluded_rows, expected = state.task.excluded_rows, predict_at_origin(state, 48)
    table.iloc[later_rows] = value
    state = send_update(analyst, table)
    assert state.task.excluded_rows != excluded_rows
    np.testing.assert_array_equal(predict_at_origin(state, 48), expected)
    assert_is_verified(analyst)


def test_the_pooled_model_reads_a_value_that_is_not_suspect_at_its_origin():
    demand = np.full((2, 60), 100.0)
    demand[1, 47] = 900
    problem = series.make_problem(demand[1], series.MONTHS, 6)
    task = Task(target="y", horizon=6, excluded_rows=(ExcludedRows(start=47, stop=48, series=1),))
    # At origin 48, two adjacent high values are a level shift.
    demand[1, 46] = 700
    dataset = Dataset(problem.dataset.grid, {"y": demand[1]})
    target = ScreenedTarget(demand[1], SeriesScreener(task, dataset, None, 54, 1))
    masked = np.where(demand == 900, np.nan, demand)
    point = predict_panel(problem, masked, [48, 54], None, {1: target}).point
    np.testing.assert_array_equal(point[:, 0], predict_panel(problem, demand, [48]).point[:, 0])
    assert point[1, 0, 0] > predict_panel(problem, masked, [48]).point[1, 0, 0]
