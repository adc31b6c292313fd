"""The track record scores what was issued, with what each vendor had at the time."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.api.project import Project
from castclaw_gui.charts.track_record_charts import build_issued_chart, build_running_error_chart
from castclaw_gui.domain.query import Query
from castclaw_gui.project.record import Record
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.query.track_record.overrides import list_override_outcomes
from castclaw_gui.query.track_record.scores import AGENT, ANALYST, compute_track_record
from castclaw_gui.system.errors import InvalidInputError
from tests.query.projects import get_forecast

DAYS = pd.date_range("2024-01-01", periods=70, name="day")
ACTUAL = pd.Series(100 + np.random.default_rng(0).normal(0, 5, len(DAYS)), DAYS)
FIRST_END, UPDATE_COUNT, LATE_END = 60, 4, 62


def build_table(end):
    """Return the data on the day `end`. `acme` is off by 1 for that day, and by 3 for the next."""
    table = pd.DataFrame({"sales": ACTUAL[:end], "acme": ACTUAL + 1, "zenith": ACTUAL - 20})
    table.iloc[end + 1, 1] += 2
    if end == LATE_END:
        table.iloc[end:, 2] = np.nan
    return table[: end + 2]


@pytest.fixture(scope="module")
def replayed_mornings(run_forecast):
    """The project, the issued forecasts and the last result, after a daily override of +30."""
    options = {"target": "sales", "horizon": 2, "models": "prior", "validation_windows": 4}
    result = run_forecast(build_table(FIRST_END), prior_column=["acme", "zenith"], **options)
    issued = []
    with result.project as project:
        for end in range(FIRST_END, FIRST_END + UPDATE_COUNT):
            result = project.send(f"raise {DAYS[end]:%Y-%m-%d} by 30 because of a fair", yes=True)
            if end == FIRST_END:
                result = project.send(f"lower {DAYS[end]:%Y-%m-%d} by 10", yes=True)
            issued.append(get_forecast(result).to_numpy())
            result = project.update(build_table(end + 1))
        yield project, issued, result


@pytest.mark.slow
def test_each_forecast_is_scored_with_the_vendors_values_of_its_day(replayed_mornings):
    project, issued, _ = replayed_mornings
    table = project.query(review="track_record")[::-1]
    actual = ACTUAL[: FIRST_END + UPDATE_COUNT].to_numpy()
    steps = [actual[FIRST_END + index :][:2] for index in range(UPDATE_COUNT)]
    expected = [np.abs(p[: len(a)] - a).mean() for p, a in zip(issued, steps, strict=True)]
    assert table["value"].tolist() == pytest.approx(expected)
    assert table["acme error"].tolist() == pytest.approx([2, 2, 2, 1])
    assert set(table["delivery"]) == {"delivered"}
    assert not project.verify().faults


def test_all_are_compared_on_the_steps_that_a_late_vendor_had_too(replayed_mornings):
    record = compute_track_record(replayed_mornings[0].state)
    scores = {score.forecaster.name: score for score in record.scores}
    assert record.count_common_steps() == (6, 7)
    assert scores["acme"].mae == pytest.approx((4 * 1 + 2 * 3) / 6)
    assert scores["acme"].own_mae == pytest.approx((4 * 1 + 3 * 3) / 7)
    running = {mark.name: mark.y[-1] for mark in build_running_error_chart(record).marks}
    assert running == pytest.approx({s.forecaster.label: s.mae for s in scores.values()})


def test_the_gains_of_overlapping_overrides_add_up_to_the_analysts(replayed_mornings):
    state = replayed_mornings[0].state
    record = compute_track_record(state)
    raised, lowered, *later = list_override_outcomes(state, record)
    assert "a fair" in raised.override.reason and len(later) == UPDATE_COUNT - 1
    assert lowered.gain == pytest.approx(10) and raised.gain < 0
    total = np.nansum(record.errors[AGENT] - record.errors[ANALYST])
    assert sum(outcome.gain for outcome in (raised, lowered, *later)) == pytest.approx(total)


def test_an_update_opens_with_the_last_forecast_and_a_better_vendor(replayed_mornings):
    summary = replayed_mornings[2].to_dict()
    last_forecast, change = summary["update_review"]
    assert "acme has been beating us: it was closer on 4 of its last 4" in last_forecast
    assert "zenith has been" not in last_forecast and "new data" in change
    assert len(summary["track_record"]["forecasts"]) == UPDATE_COUNT


def test_a_change_is_explained_against_the_last_issued_forecast(replayed_mornings):
    project, issued, result = replayed_mornings
    table = project.query(explain=True, compare_to="previous")
    assert table["value"].sum() == pytest.approx(get_forecast(result).iloc[0] - issued[-1][1])
    day = f"{DAYS[FIRST_END + UPDATE_COUNT + 1]:%Y-%m-%d}"
    beyond = project.query(explain=True, compare_to="previous", from_=day, to=day)
    assert beyond["other"].iloc[0] == pytest.approx(issued[-1][1])


def test_a_reopened_project_loads_only_its_current_dataset(replayed_mornings):
    record = Record(replayed_mornings[0].path)
    assert len(compute_track_record(record.state).forecasts) == UPDATE_COUNT
    assert record.load_dataset.cache_info().misses == 1
    record.close()


def test_the_chart_draws_the_latest_forecast_of_each_step(replayed_mornings):
    project, issued, _ = replayed_mornings
    lines = {m.name: m for m in build_issued_chart(compute_track_record(project.state)).marks}
    assert lines["as issued"].y == pytest.approx([*(point[0] for point in issued), issued[-1][1]])


def test_there_is_no_track_record_before_an_update(hourly_result):
    with pytest.raises(InvalidInputError, match="No issued forecast has an actual yet"):
        answer_query(hourly_result.state, Query(review="track_record"))
    answer = answer_query(hourly_result.state, Query(explain=True, compare_to="previous"))
    assert "compared with the usual" in answer.summary


def test_an_override_of_a_group_is_scored_on_its_total(run_forecast, sales_table):
    time = sales_table.select_dtypes("datetime").columns[0]
    last = sales_table[time].max()
    options = {"by": ["store", "item"], "horizon": 3, "models": "seasonal-naive"}
    result = run_forecast(sales_table[sales_table[time] < last], **options)
    with Project.open(result.project.path, llm="off") as project:
        result.project.close()
        before = project.query(group_by=["store", "item"])
        project.send("raise east by 50% because of a fair", yes=True, submit=True)
        project.update(sales_table)
        [override] = project.query(review="overrides").to_dict("records")
        [forecast] = project.query(review="track_record").to_dict("records")
    point = before[before["time"] == last].set_index(["store", "item"])["value"]
    actual = sales_table[sales_table[time] == last].set_index(["store", "item"])[
        result.state.task.target
    ]
    original, observed = point["east"].sum(), actual["east"].sum()
    gain = abs(original - observed) - abs(1.5 * original - observed)
    assert (override["value"], override["level"]) == (pytest.approx(gain, abs=2), "store")
    total = point.sum() + 0.5 * point["east"].sum()
    assert forecast["value"] == pytest.approx(abs(total - actual.sum()), abs=2)
    assert forecast["delivery"] == "submitted"
