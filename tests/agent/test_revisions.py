import numpy as np
import pytest

from castclaw_gui.domain.commands import CheckCommand
from castclaw_gui.project import events as ev
from castclaw_gui.system.errors import InvalidInputError
from tests.analyst import Analyst
from tests.synthetic import SIGMA, generate_series, is_holiday


def test_the_best_forecast_is_kept_as_supplied_after_few_actions(analyst, clean):
    state = analyst.start_run(clean)
    assert analyst.outcome[0] == "keep"
    assert (state.active.id, state.active.event.label) == ("v1", "user input")
    assert analyst.numbers.point == pytest.approx(clean["plan"].tail(24), abs=1e-3)
    assert len(state.list_events(ev.ActionStarted)) <= 3


def test_an_evening_bias_is_found_tested_and_removed(analyst, clean, evenings_low):
    state = analyst.start_run(evenings_low)
    assert analyst.outcome[0] == "revise"
    assert "17:00–20:59" in state.active.forecast.text
    assert analyst.numbers.point == pytest.approx(clean["plan"].tail(24), abs=1.5)
    action = state.events[state.active.event.cause - 1]
    assert state.events[action.cause - 1].payload.check == "residuals"


def test_the_expected_error_is_not_the_selected_candidates_score(analyst, evenings_low):
    state = analyst.start_run(evenings_low)
    first, winner = (v.forecast.scores["mae"] for v in (state.versions[0], state.active))
    assert state.stop_event.payload.expected_error == first > winner


def test_a_pattern_that_has_ended_is_rejected_and_stays_in_the_record(analyst, clean, evenings_low):
    clean.iloc[: 40 * 24] = evenings_low.iloc[: 40 * 24]
    state = analyst.start_run(clean)
    rejected = state.versions[1]
    assert (rejected.status, rejected.forecast.verdict.outcome) == ("rejected", "worse")
    assert rejected.forecast.verdict.first >= clean.index[39 * 24].isoformat()
    assert state.active.id == "v1"


def test_a_weekday_error_is_named(analyst, clean):
    clean["plan"] += SIGMA * (clean.index.dayofweek == 3)
    assert "Thursdays" in analyst.start_run(clean).active.forecast.text


def test_a_missed_covariate_is_retrieved_and_named(analyst, clean):
    clean["plan"] -= clean["temperature"] - 12
    state = analyst.start_run(clean)
    assert "temperature" in state.active.forecast.text
    assert state.find_last_event(ev.ContextRetrieved).label == "retrieved context"


@pytest.mark.slow
def test_missed_holidays_are_named_with_no_country_given(analyst):
    table = generate_series(seed=2, rows=1095 * 24)
    table["load"] -= SIGMA * is_holiday(table, "FR")
    assert "on holidays" in analyst.start_run(table).active.forecast.name


@pytest.mark.slow
def test_our_models_outweigh_a_poor_forecast_only_through_the_gate(analyst, clean):
    clean["plan"] += np.random.default_rng(0).normal(0, 4 * SIGMA, len(clean))
    state = analyst.start_run(clean, models=("ridge",))
    assert state.active.forecast.recipe.models == ("ridge",)
    assert state.active.forecast.verdict.outcome == "better"
    # An even mix would keep half of the noise, for an MAE of 1.8 SIGMA.
    assert state.active.forecast.scores["mae"] < 1.1 * SIGMA


@pytest.mark.slow
def test_a_blend_with_a_weak_member_is_reweighted_on_the_evidence_of_every_window(analyst):
    """Only ridge learns a cycle of five days, which is not in the calendar."""
    table = generate_series(rows=700, frequency="D")[["load"]]
    table["load"] += 100 * np.sin(np.arange(len(table)) * 2 * np.pi / 5)
    state = analyst.start_run(
        table, prior_column=None, horizon=7, models=("ridge", "mstl"), validation_windows=24
    )
    revised = state.active.forecast
    assert revised.name.endswith("reweighted blend")
    # The first window has no earlier errors, so the weights differ only in the others.
    assert (revised.verdict.outcome, revised.verdict.windows) == ("better", 23)


def test_a_named_model_that_the_blend_lacks_is_run_and_tested(analyst):
    """Here the blend is ridge alone, and a random walk is best continued by its last value."""
    table = generate_series(rows=700, frequency="D")[["load"]]
    table["load"] = 500 + np.random.default_rng(0).normal(size=len(table)).cumsum()
    state = analyst.start_run(table, prior_column=None, horizon=1, models=("ridge", "Naive"))
    tested = [v.forecast for v in state.versions if "naive" in v.forecast.recipe.models]
    assert tested[0].verdict.windows == 84
    assert tested[0].verdict.change < 0


def test_a_named_model_that_lacks_the_history_is_warned_of(analyst):
    table = generate_series(rows=48, frequency="MS")[["load"]]
    state = analyst.start_run(table, prior_column=None, horizon=3, models=("lightgbm", "theta"))
    assert state.active.forecast.recipe.base == (("theta", 1.0),)
    assert any("lightgbm was left out, as it needs 66 values" in w for w in state.warnings)


def test_no_action_is_repeated_on_unchanged_evidence(analyst, evenings_low):
    actions = len(analyst.start_run(evenings_low).list_events(ev.ActionStarted))
    state = analyst.send_commands(CheckCommand(check="residuals"))
    assert len(state.list_events(ev.ActionStarted)) == actions
    assert any(isinstance(event.payload, ev.CheckCompleted) for event in analyst.events)
    assert "has not changed" in state.stop_event.payload.text


def test_a_spent_budget_is_given_as_the_reason(analyst, evenings_low):
    analyst.start_run(evenings_low, budget=0)
    assert analyst.outcome == ("keep", "budget")


def test_thirty_months_of_history_are_inconclusive(analyst):
    state = analyst.start_run(generate_series(3, "MS", 30, 6), horizon=6)
    assert analyst.outcome == ("keep", "little_value")
    assert "too little history" in state.stop_event.payload.summary


def test_one_year_of_errors_suggests_a_plain_bias_before_a_run_of_months(analyst):
    table = generate_series(10_088, "MS", 37, 1)
    state = analyst.start_run(table.assign(plan=table["plan"] - SIGMA), horizon=1)
    assert state.versions[1].forecast.text.startswith("A bias correction replaces v1")


def test_a_forecast_that_equals_the_actuals_is_refused(analyst, clean):
    with pytest.raises(InvalidInputError, match="equals the actual"):
        analyst.start_run(clean.assign(plan=clean["load"].fillna(500)))
    assert not analyst.session.record.path.exists()


@pytest.mark.slow
def test_held_out_rows_affect_no_event_before_the_stop(tmp_path, evenings_low):
    def run_split(table):
        analyst = Analyst(tmp_path)
        state = analyst.start_run(table, split=(7, 1, 2), models=("ridge",))
        before = state.get_state_at(state.get_last_id(ev.CheckCompleted))
        texts = [e.payload.text for e in before.events]
        return texts, [before.load_forecast_arrays(v).quantiles for v in before.versions], state

    changed = evenings_low.copy()
    changed.iloc[-25 * 24 :, 0] *= -3
    (texts, bands, state), (other_texts, other_bands, other) = (
        run_split(evenings_low),
        run_split(changed),
    )
    assert texts == other_texts
    np.testing.assert_array_equal(bands, other_bands)
    assert other.score_event.payload.scores["mae"] > 50 * state.score_event.payload.scores["mae"]
    assert len(state.list_events(ev.HeldOutScored)) == 1
    assert state.load_forecast_arrays(state.active).rows[0] == 120 * 24
    assert state.stop_event.payload.expected_error == state.score_event.payload.scores["mae"]
