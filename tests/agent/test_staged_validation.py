"""The blend is published before validation, which then goes only as far as a decision needs."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.agent import gate
from castclaw_gui.agent.steps import validation
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.query.status.trust import compute_trust
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import verify_project
from tests.analyst import Analyst
from tests.synthetic import SIGMA, generate_series, write_csv

MODELS = {"prior_column": None, "models": ("ridge",)}
EVENING = Scope(hours=(17, 18, 19, 20))


@pytest.fixture(autouse=True)
def slow_ridge(monkeypatch):
    """Make `ridge` count as a slow model, so that these runs are staged and still quick."""
    monkeypatch.setattr(validation, "MIN_SLOW_MODEL_COST", 0.5)


@pytest.fixture
def hourly_history():
    """120 days, which give models 60 validation windows."""
    return generate_series(seed=1).drop(columns="plan")


def list_counts(analyst):
    return [payload.count for payload in analyst.list_payloads(ev.WindowCountSet)]


def assert_verifies(analyst):
    result = verify_project(analyst.session.record.path)
    assert not (result.faults or result.unconfirmed_events)


def test_the_forecast_precedes_a_short_validation_that_changes_no_point(analyst, hourly_history):
    state = analyst.start_run(hourly_history, **MODELS)
    first, validated = map(state.load_forecast_arrays, state.versions)
    assert list_counts(analyst) == [0, 8]
    assert (len(first.past_origins), len(validated.past_origins)) == (0, 8)
    assert np.array_equal(first.point, validated.point)
    assert not state.versions[0].forecast.scores and not np.isnan(validated.quantiles).any()
    assert analyst.outcome == ("keep", "supported")
    assert "held up in 8 past windows" in state.stop_event.payload.summary
    assert compute_trust(state).error == pytest.approx(state.stop_event.payload.expected_error)
    assert_verifies(analyst)


def test_a_stop_before_validation_leaves_a_forecast_that_a_message_validates(
    analyst, hourly_history, tmp_path
):
    for event in analyst.session.handle_request(analyst.build_request(hourly_history, **MODELS)):
        if isinstance(event.payload, ev.Forecast):
            analyst.session.cancel.set()
    assert (analyst.outcome[1], analyst.state.window_count) == ("user", 0)
    assert not np.isnan(analyst.numbers.point).any()
    assert_verifies(analyst)
    reopened = Analyst(tmp_path, analyst.session.record.path)
    assert reopened.send_commands(cmd.Constraint(max=10_000)).window_count == 8
    assert not np.isnan(reopened.numbers.quantiles).any()


@pytest.mark.parametrize(("percent", "window_count"), [(20, 8), (0.1, 60)])
def test_only_a_harmful_size_is_refuted_on_the_first_windows(
    analyst, hourly_history, percent, window_count
):
    analyst.start_run(hourly_history, **MODELS)
    point = analyst.numbers.point
    state = analyst.send_commands(
        cmd.Hypothesis(text="higher evenings", scope=EVENING, direction="higher", percent=percent)
    )
    (test,) = analyst.list_payloads(ev.HypothesisTested)
    assert (test.outcome, state.window_count) == ("refuted", window_count)
    assert state.versions[test.version - 1].forecast.verdict.windows == window_count
    assert np.array_equal(analyst.numbers.point, point)
    assert_verifies(analyst)


def test_a_hypothesis_gets_all_windows_and_an_update_keeps_them(analyst, hourly_history, tmp_path):
    earlier = hourly_history.iloc[:-24].copy()
    earlier.iloc[-24:, 0] = np.nan
    analyst.start_run(earlier, **MODELS)
    state = analyst.send_commands(
        cmd.Hypothesis(text="higher evenings", scope=EVENING, direction="higher")
    )
    assert list_counts(analyst) == [0, 8, 59]
    tested = state.versions[analyst.list_payloads(ev.HypothesisTested)[-1].version - 1]
    assert tested.forecast.verdict.windows == 59
    assert analyst.list_payloads(ev.HypothesisTested)[-1].outcome == "refuted"
    file = Attachment(write_csv(hourly_history, tmp_path / "new.csv"), "update")
    analyst.send_request(Request([file]))
    assert len(analyst.numbers.past_origins) == 60
    assert_verifies(analyst)


def test_a_shock_escalates_only_after_all_windows_confirm_it(analyst, hourly_history):
    hourly_history.iloc[-30:-24, 0] += 8 * SIGMA
    analyst.start_run(hourly_history, **MODELS)
    assert list_counts(analyst) == [0, 8, 24, 60]
    assert analyst.get_finding("recent").severity == "escalate"


def test_a_holiday_in_the_horizon_is_validated_on_past_ones_without_all_windows(analyst):
    table = generate_series(seed=1, frequency="D", rows=1100, horizon=7).drop(columns="plan")
    table.index += pd.Timestamp("2024-12-28") - table.index[-1]
    analyst.start_run(table, **MODELS, horizon=7, country="DE")
    assert list_counts(analyst) == [0, 12]
    assert "was off by" in analyst.get_finding("precedents").text
    assert len(analyst.numbers.past_origins) == 12
    assert_verifies(analyst)


@pytest.mark.parametrize(("day_count", "lag", "fit_count"), [(120, 0, 2), (420, 8 * 24, 1)])
def test_only_a_long_history_shares_one_fit_with_its_validation(analyst, day_count, lag, fit_count):
    history = generate_series(seed=1, rows=day_count * 24).drop(columns="plan")
    state = analyst.start_run(history, budget=0, **MODELS)
    runs = [run for run in analyst.list_payloads(ev.ModelRun) if run.model == "ridge"]
    cutoffs = {fit.cutoff for run in runs for fit in run.fits}
    assert state.active.task.payload.origin - max(cutoffs) == lag
    assert len(cutoffs) == fit_count
    assert_verifies(analyst)


def test_a_named_window_count_is_not_reduced(analyst, hourly_history):
    assert analyst.start_run(hourly_history, **MODELS, validation_windows=20).window_count == 20


@pytest.mark.parametrize(("recent_ratio", "outcome"), [(1.0, "better"), (1.05, "no_better")])
def test_a_gain_that_has_reversed_in_the_latest_windows_fails(recent_ratio, outcome):
    active = np.ones(700)
    candidate = np.r_[np.full(644, 0.9), np.full(56, recent_ratio)]
    candidate += np.random.default_rng(0).normal(0, 0.05, 700)
    overall = gate.run_diebold_mariano_test(active, candidate, 1, 1, False)
    verdict = gate.reject_recent_regression(overall, active, candidate, 1, False)
    assert (overall.outcome, verdict.outcome) == ("better", outcome)
    assert ("higher over the latest" in verdict.describe("mae")) == (outcome != "better")


@pytest.mark.parametrize(("noise_ratio", "has_passed"), [(0, False), (0.45, True)])
def test_only_a_promising_mix_gets_older_windows(analyst, monkeypatch, noise_ratio, has_passed):
    monkeypatch.setattr("castclaw_gui.forecasting.evaluation.windows.MODEL_WINDOW_COUNT", 12)
    table = generate_series(seed=1)
    table["plan"] += np.random.default_rng(0).normal(0, noise_ratio * SIGMA, len(table))
    state = analyst.start_run(table, models=("prior", "ridge"))
    verdict = state.versions[1].forecast.verdict
    assert (verdict.outcome == "better", verdict.windows > 12) == (has_passed, has_passed)
    assert verdict.alpha == pytest.approx(0.025 * verdict.windows / (12 + 24 + 48))
    assert_verifies(analyst)
