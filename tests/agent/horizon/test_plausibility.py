"""The check of the forecast against its history, and the replacement of a poor blend."""

from dataclasses import replace

import numpy as np
import pytest

from castclaw_gui.domain.commands import Constraint, Override
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.executors import InProcessExecutor
from castclaw_gui.session.verification.verifier import list_faults
from tests.planted_series import generate_calm_series, generate_planted_series

NAIVE = {"prior_column": None, "models": ("seasonal-naive",)}


def start_run(analyst, series, *commands, **settings):
    settings = {"target": "sales", "horizon": series.horizon} | series.options | settings
    analyst.start_run(series.build_table(), *commands, **settings)


def generate_days_with_plan():
    series = generate_calm_series(np.random.default_rng(3), "D", 200, 7)
    series.columns["plan"] = series.mean.copy()
    return series


def generate_days_with_shutdown(row_count):
    series = generate_calm_series(np.random.default_rng(4), "D", row_count, 14, "2023-08-07")
    series.mean[(series.time.month == 8) & series.time.day.isin([14, 15, 16])] *= 0.3
    return series


def get_question_text(analyst):
    assert analyst.outcome == ("escalate", "needs_expert")
    assert "nothing unresolved" not in analyst.state.stop_event.payload.summary
    (question,) = analyst.state.questions
    return question.payload.text


def assert_settled(analyst):
    assert not analyst.state.questions
    assert analyst.outcome[0] != "escalate"
    assert analyst.get_finding("plausibility").severity == "ok"


@pytest.mark.parametrize(
    ("row_count", "label"), [(400, "Keep"), (400, "by date"), (800, "Follow earlier years")]
)
def test_a_missed_yearly_event_is_one_question_that_any_answer_settles(analyst, row_count, label):
    series = generate_days_with_shutdown(row_count)
    start_run(analyst, series, **NAIVE, country="none", validation_windows=8)
    assert "earlier year" in get_question_text(analyst)
    before = analyst.numbers.point
    analyst.answer_question(label)
    assert_settled(analyst)
    expected = before if label == "Keep" else series.expected.to_numpy()
    assert analyst.numbers.point == pytest.approx(expected, rel=0.25)
    assert not list_faults(analyst.directory / "p.castclaw")


def test_a_forecast_that_has_the_event_on_its_dates_is_not_questioned(analyst):
    series = generate_days_with_shutdown(400)
    series.columns["plan"] = series.mean
    start_run(analyst, series)
    assert_settled(analyst)


def test_a_forecast_that_has_a_yearly_step_on_its_date_is_not_questioned(analyst):
    series = generate_calm_series(np.random.default_rng(4), "D", 800, 21, "2023-04-20")
    series.mean[series.time.month.isin([5, 6, 7])] *= 2.5
    series.columns["plan"] = series.mean
    start_run(analyst, series, country="none", validation_windows=8)
    assert_settled(analyst)


def test_an_eve_is_not_compared_with_the_holiday_of_52_weeks_before(analyst):
    series = generate_calm_series(np.random.default_rng(4), "D", 400, 2, "2023-10-02")
    series.mean[["2022-10-03", "2023-10-03"]] *= 0.3
    series.columns["plan"] = series.mean
    start_run(analyst, series, country="DE")
    assert_settled(analyst)


def test_a_holiday_is_noticed_when_no_country_was_named(analyst):
    series = generate_calm_series(np.random.default_rng(1), "D", 170, 3, "2024-10-02")
    days = ["2024-05-01", "2024-05-09", "2024-05-20", "2024-10-03"]
    series.mean[days] *= 0.4
    start_run(analyst, series, **NAIVE)
    assert "2024-10-03" in get_question_text(analyst)
    analyst.answer_question("Follow past holidays")
    assert_settled(analyst)
    assert analyst.numbers.point == pytest.approx(series.expected.to_numpy(), rel=0.25)


@pytest.mark.slow
def test_a_dip_that_moves_between_months_offers_both_patterns(analyst):
    series = generate_planted_series("lunar_new_year", 1)
    start_run(analyst, series, **NAIVE)
    assert "changed places" in get_question_text(analyst)
    analyst.answer_question("pattern of 2023")
    assert_settled(analyst)
    assert analyst.numbers.point == pytest.approx(series.expected.to_numpy(), rel=0.25)


def test_a_first_promotion_is_asked_about(analyst):
    start_run(analyst, generate_planted_series("first_promotion", 1), **NAIVE)
    assert "the history has none" in get_question_text(analyst)
    before = analyst.numbers.point
    analyst.answer_question("highest")
    assert_settled(analyst)
    assert analyst.numbers.point.sum() > before.sum()


@pytest.mark.parametrize("factor", [0.001, 0.5, 2])
def test_a_supplied_forecast_that_leaves_the_history_is_questioned(analyst, factor):
    series = generate_days_with_plan()
    series.columns["plan"].iloc[-3] *= factor
    start_run(analyst, series)
    assert str(series.time[-3].date()) in get_question_text(analyst)
    analyst.answer_question("Follow")
    assert_settled(analyst)
    assert analyst.numbers.point == pytest.approx(series.expected.to_numpy(), rel=0.2)


def test_a_gap_before_the_origin_leaves_last_year_as_the_reference(analyst):
    series = generate_calm_series(np.random.default_rng(3), "D", 500, 7)
    series.errors = dict.fromkeys(range(-50, -8), np.nan)
    series.columns["plan"] = series.mean.copy()
    series.columns["plan"].iloc[-3] *= 0.1
    start_run(analyst, series)
    analyst.answer_question("Follow")
    assert analyst.numbers.point == pytest.approx(series.expected.to_numpy(), rel=0.3)


def test_one_hour_beyond_the_range_can_be_limited_to_it(analyst, clean):
    clean.iloc[-5, 2] *= 3
    analyst.start_run(clean)
    assert "never been beyond" in get_question_text(analyst)
    analyst.answer_question("Limit")
    assert_settled(analyst)
    assert analyst.numbers.point.max() == pytest.approx(clean["load"].max(), abs=0.01)


@pytest.mark.parametrize("statement", [Override(scope=Scope(), percent=-60), Constraint(max=10)])
def test_what_the_analyst_has_stated_is_not_questioned(analyst, statement):
    start_run(analyst, generate_days_with_plan())
    analyst.send_commands(statement)
    assert_settled(analyst)


@pytest.mark.parametrize("seed", range(6))
def test_a_calm_series_is_not_questioned(analyst, seed):
    start_run(analyst, generate_planted_series("calm", seed), **NAIVE)
    assert_settled(analyst)


class BiasedExecutor(InProcessExecutor):
    """Every model but seasonal naive forecasts `factor` times what seasonal naive does."""

    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def predict(self, problem, model, origins, load, cancel):
        prediction = super().predict(problem, "seasonal-naive", origins, load, cancel)
        factor = 1 if model == "seasonal-naive" else self.factor
        return replace(prediction, point=prediction.point * factor)


@pytest.mark.parametrize(
    ("factor", "month_count", "is_replaced"), [(1.5, 48, True), (1.01, 48, False), (1.2, 30, False)]
)
def test_a_blend_that_clearly_loses_is_replaced_on_too_few_windows_to_test(
    analyst, factor, month_count, is_replaced
):
    analyst.session.compute = BiasedExecutor(factor)
    series = generate_calm_series(np.random.default_rng(2), "MS", month_count, 12)
    start_run(analyst, series, prior_column=None, models=None)
    forecast, stop = analyst.state.active.forecast, analyst.state.stop_event.payload
    assert (forecast.recipe.models == ("seasonal-naive",)) == is_replaced
    assert stop.decision == ("revise" if is_replaced else "keep")
    assert stop.expected_error == forecast.scores["mae"]
