"""Scores use the forecasts that were really made, where there are any."""

import numpy as np
import pytest

from castclaw_gui import InvalidInputError
from castclaw_gui.domain.commands import QuestionCommand
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.evidence import collect_evidence
from tests.query.projects import WIND_EFFECT, get_forecast, run_query

TARGET = "price (EUR/MWh)"


@pytest.fixture(scope="module")
def update_cycle(run_forecast, price_table):
    """The forecast from 2 June, the same with its evenings raised, and a windier update."""
    earlier = price_table[:"2024-06-03"].assign(**{TARGET: price_table[TARGET][:"2024-06-01"]})
    first = run_forecast(earlier, target=TARGET, horizon=48, known=["wind"], past=[])
    point = get_forecast(first)
    with first.project as project:
        overridden = get_forecast(project.send("raise 18:00 to 20:00 by 30", yes=True))
        project.update(
            price_table.assign(wind=price_table["wind"] + 5 * (price_table.index >= "2024-06-03"))
        )
        yield point, overridden, project


def test_scores_equal_those_of_the_version(hourly_result):
    table = hourly_result.query(score=["mae", "rmse", "wape", "smape", "mape", "bias", "coverage"])
    scores = hourly_result.state.active.forecast.scores
    assert table["value"].tolist() == pytest.approx([scores[name] for name in table["metric"]])


def test_column_is_scored_by_hour_on_its_whole_history(hourly_result, price_table):
    errors = (price_table["vendor"] - price_table[TARGET]).abs()
    row = hourly_result.query(measure="vendor", score="mae", group_by="hour", rank="highest").iloc[
        0
    ]
    assert (row["hour"], row["value"]) == (18, pytest.approx(errors[18::24].mean()))


def test_two_forecasts_are_scored_on_the_same_steps(hourly_result, price_table):
    row = hourly_result.query(score="mae", compare_to="vendor", from_="2024-06-01").iloc[0]
    errors = (
        hourly_result.query(measure="error", from_="2024-06-01").set_index("time")["value"].abs()
    )
    vendor_errors = (price_table["vendor"] - price_table[TARGET]).abs()[errors.index]
    assert row[["value", "other", "step_count"]].tolist() == pytest.approx(
        [errors.mean(), vendor_errors.mean(), len(errors)]
    )


def test_mape_gives_way_to_wape_near_zero(run_forecast, revenue_table):
    profit = revenue_table["revenue"].dropna() - revenue_table["revenue"]["2018-03-01"]
    result = run_forecast(profit, horizon=1)
    answer = run_query(result, metrics=("mape",))
    assert answer.table["value"].isna().tolist() == [True, False]
    assert "WAPE" in answer.summary


def test_worst_series_are_ranked(panel_result):
    errors = panel_result.query(measure="error", group_by="series", from_="2021")
    expected = errors["value"].abs().groupby([errors["store"], errors["item"]]).mean().nlargest(2)
    table = panel_result.query(
        score="mae", group_by="series", rank="highest", limit=2, from_="2021"
    )
    assert table.set_index(["store", "item"])["value"].to_dict() == pytest.approx(
        expected.to_dict()
    )


@pytest.mark.slow
def test_past_day_is_scored_on_the_forecast_that_was_made(update_cycle, price_table):
    _, overridden, project = update_cycle
    score = project.query(score="mae", from_="2024-06-02", to="2024-06-02")["value"].item()
    assert score == pytest.approx((overridden - price_table[TARGET]).abs().mean())


def test_override_is_scored_on_the_steps_that_it_changed(update_cycle, price_table, hourly_result):
    point, overridden, project = update_cycle
    actual = price_table[TARGET]["2024-06-02 18:00":"2024-06-02 19:00"]
    row = project.query(score="mae", compare_to="without_overrides").iloc[0]
    expected = [(overridden - actual).abs().mean(), (point - actual).abs().mean(), 2]
    assert row[["value", "other", "step_count"]].tolist() == pytest.approx(expected)
    with pytest.raises(InvalidInputError, match="No step that an override changed"):
        hourly_result.query(score="mae", compare_to="without_overrides")


def test_previous_forecast_is_compared_on_the_common_steps(update_cycle):
    _, overridden, project = update_cycle
    row = project.query(aggregate="mean", compare_to="previous").iloc[0]
    current = project.query().set_index("time")["value"]
    expected = [current["2024-06-03"].mean(), overridden["2024-06-03"].mean()]
    assert row[["value", "other"]].tolist() == pytest.approx(expected)
    causes = project.query(explain=True, compare_to="previous").groupby("cause")["value"].sum()
    assert causes.sum() == pytest.approx(np.subtract(*expected))
    assert causes["drivers"] == pytest.approx(5 * WIND_EFFECT, rel=0.15)


def test_question_about_a_series_gives_its_own_outcome(panel_result):
    scope = Scope(keys=(("store", ("west",)), ("item", ("p1",))))
    question = QuestionCommand(text="why is it flagged?", topic="decision", scope=scope)
    [(event_id, text)] = collect_evidence(question, panel_result.state)
    outcome = panel_result.state.events[event_id - 1].payload.outcomes[4]
    assert text.startswith("west / p1 was") and outcome.name in text
    assert all(warning in text for warning in outcome.warnings)
