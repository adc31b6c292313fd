from contextlib import closing
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.domain.arrays import pack_arrays, unpack_arrays
from castclaw_gui.domain.commands import Abnormal, Hypothesis, TaskCommand, Undo
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.panel.ensemble import member_runs
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import verify_project
from tests.analyst import Analyst
from tests.forgery import Forgery


@pytest.fixture
def ensemble_analyst(tmp_path):
    instance = Analyst(tmp_path, tmp_path / "p.castclaw")
    with closing(instance.session):
        yield instance


def generate_values(row_count=48, series_count=24, noise=0.03):
    return 100 * np.random.default_rng(0).normal(1, noise, (series_count, row_count))


def run_forecast(ensemble_analyst, values, *commands, frequency="MS", target="units", **settings):
    """Forecast `values`, series by rows. The first half of the series is in the store "a"."""
    dates = pd.date_range("2021-01-01", periods=values.shape[1], freq=frequency)
    index = np.repeat(np.arange(len(values)), len(dates))
    keys = {
        "store": np.where(index < len(values) / 2, "a", "b"),
        "sku": [f"s{i:02}" for i in index],
    }
    table = pd.DataFrame({"date": np.tile(dates, len(values)), **keys, target: values.ravel()})
    table.to_csv(path := ensemble_analyst.directory / "sales.csv", index=False)
    defaults = {"target": target, "horizon": 6, "models": ("naive",), "country": "none"}
    file = Attachment(path, "data", ReadOptions(by=("store", "sku")))
    state = ensemble_analyst.send_request(
        Request([file], commands=[TaskCommand(**defaults | settings), *commands])
    )
    assert state.task.ensemble
    return load_series_results(state)


def get_recipe(ensemble_analyst):
    return ensemble_analyst.list_payloads(ev.EnsembleBuilt)[-1].recipe


def test_the_gate_shifts_weight_to_the_better_member_on_monthly_data(ensemble_analyst):
    phases = np.arange(24)[:, None] + np.arange(48) * np.pi / 6
    values = generate_values() * (1 + 0.4 * np.sin(phases))
    results = run_forecast(ensemble_analyst, values, models=("naive", "seasonal-naive"))
    factors = dict(get_recipe(ensemble_analyst).factors)
    assert factors.get("seasonal-naive", 1) > factors.get("naive", 1)
    assert {outcome.decision for outcome in results.outcomes} == {"revise"}
    entries = {e.name: e for e in ensemble_analyst.list_payloads(ev.EnsembleBuilt)[-1].leaderboard}
    assert entries["seasonal-naive"].scores["mase"] < entries["naive"].scores["mase"]
    assert entries["seasonal-naive"].weight > 0.7
    assert "more seasonal-naive" in " ".join(e["text"] for e in results.load_events(0))


def test_a_shared_bias_is_corrected_but_a_common_step_is_not(ensemble_analyst):
    growing = generate_values() * 1.02 ** np.arange(48)
    results = run_forecast(ensemble_analyst, growing)
    assert np.mean(results.point[:, -1, 0] / growing[:, -1]) == pytest.approx(1.07, abs=0.02)
    stepped = generate_values() * np.where(np.arange(48) >= 40, 1.5, 1)
    assert run_forecast(ensemble_analyst, stepped).point[:, -1, 0] == pytest.approx(stepped[:, -1])


def test_a_hypothesis_changes_only_its_selection_and_runs_no_model(ensemble_analyst):
    values = generate_values(row_count=72)
    values[:12, 2::12] *= 1.3
    before, run_count = (
        run_forecast(ensemble_analyst, values),
        len(ensemble_analyst.list_payloads(ev.ModelRun)),
    )
    for store in "ba":
        scope = Scope(keys=(("store", (store,)),), months=(3,))
        state = ensemble_analyst.send_commands(
            Hypothesis(text=store, scope=scope, direction="higher")
        )
    outcomes = [tested.outcome for tested in ensemble_analyst.list_payloads(ev.HypothesisTested)]
    assert outcomes[0] != "supported" and outcomes[1:] == ["supported"]
    expected = np.ones((24, 6))
    expected[:12, 2] = 1 + get_recipe(ensemble_analyst).corrections[0].size
    assert load_series_results(state).point[:, -1] / before.point[:, -1] == pytest.approx(expected)
    assert expected[0, 2] == pytest.approx(1.3, abs=0.03)
    assert (load_series_results(ensemble_analyst.send_commands(Undo())).point == before.point).all()
    assert len(ensemble_analyst.list_payloads(ev.ModelRun)) == run_count
    assert not verify_project(ensemble_analyst.directory / "p.castclaw").faults


def test_a_failing_member_is_dropped_and_named(ensemble_analyst, monkeypatch):
    predict = member_runs.predict_member
    monkeypatch.setattr(
        member_runs, "predict_member", lambda m, *a: 1 / 0 if m == "theta" else predict(m, *a)
    )
    values = generate_values(series_count=4)
    results = run_forecast(ensemble_analyst, values, models=("theta", "naive"))
    assert results.point[:, -1, 0] == pytest.approx(values[:, -1])
    assert sum("theta failed" in warning for warning in ensemble_analyst.state.warnings) == 1
    results = run_forecast(ensemble_analyst, values, models=("theta",))
    assert {outcome.name for outcome in results.outcomes} == {"seasonal-naive"}


def test_each_planted_fault_gets_its_cause_and_other_series_none(ensemble_analyst):
    values = generate_values()
    values[0, -3:] *= 2
    values[1] *= 1.06 ** np.arange(48)
    values[2] *= 1 + 0.5 * np.sin(np.arange(48) * np.pi / 6 + 1.6) * (np.arange(48) % 12 < 6)
    outcomes = run_forecast(ensemble_analyst, values).outcomes
    assert [outcome.cause for outcome in outcomes] == [
        "level_break",
        "persistent_bias",
        "loses_to_naive",
        *[None] * 21,
    ]
    assert outcomes[0].cause_size == pytest.approx(1, abs=0.15) and outcomes[1].cause_size < 0
    # The difference of two values with a deviation of 3 has a mean magnitude of 3.4.
    assert np.mean([o.expected_error for o in outcomes[3:]]) == pytest.approx(3.4, rel=0.15)
    assert outcomes[3].absolute_error == pytest.approx(6 * outcomes[3].expected_error)


def test_an_abnormal_period_is_left_out_of_every_series(ensemble_analyst):
    values = generate_values(series_count=4)
    values[:, 36:39] *= 2
    period = Abnormal(start=datetime(2024, 1, 1), end=datetime(2024, 4, 1))
    assert run_forecast(ensemble_analyst, values, models=("seasonal-naive",)).point.max() > 180
    assert load_series_results(ensemble_analyst.send_commands(period)).point.max() < 120


def test_closed_days_a_gap_and_further_quantiles_apply_to_each_series(ensemble_analyst):
    values = generate_values(row_count=70)
    values[:12, 2::7] = 0
    settings = {"horizon": 7, "gap": 1, "quantiles": (5, 95), "frequency": "D"}
    results = run_forecast(ensemble_analyst, values, **settings)
    is_closed = np.zeros((24, 7), bool)
    is_closed[:12, 1] = True
    assert ((results.point[:, -1] == 0) == is_closed).all()
    quantiles = results.quantiles[:, -1]
    assert (quantiles[is_closed] == 0).all()
    assert (np.diff(quantiles[~is_closed][:, [9, 0, 8, 10]]) > 0).all()


def test_a_running_total_keeps_rising(ensemble_analyst):
    values = generate_values(series_count=4).cumsum(axis=1)
    results = run_forecast(ensemble_analyst, values, target="meter", cumulative=True)
    assert np.diff(results.point[:, -1], prepend=values[:, -1:]) == pytest.approx(100, rel=0.1)
    assert (np.diff(results.quantiles[:, -1], axis=1) >= 0).all()


def test_a_month_under_way_counts_its_actuals(ensemble_analyst):
    values = generate_values(row_count=730 + 25, series_count=2)
    values[0, 730:] *= 2
    results = run_forecast(ensemble_analyst, values, frequency="D", granularity="month", horizon=2)
    assert (results.quantiles[:, -1, 0, 0] >= values[:, 730:].sum(axis=1)).all()
    assert results.point[1, -1, 0] == pytest.approx(3100, rel=0.05)


@pytest.mark.slow
def test_no_window_depends_on_later_rows(ensemble_analyst):
    values, points = generate_values(series_count=6), []
    # Only the later rows show whether this is an outlier or a new level.
    values[0, 35] *= 100
    for factor in (1, 100):
        values[:, 36:] *= factor
        run_forecast(ensemble_analyst, values, models=("naive", "theta"))
        origins = ensemble_analyst.session._create_run().evaluator.windows.origins
        stored = load_series_results(ensemble_analyst.state).stored.arrays["point"]
        points.append(stored[:, origins <= 36])
    assert points[0].size and (points[0] == points[1]).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"), [("model", "offsets"), ("series", "quantiles"), ("ensemble", "recipe")]
)
def test_verify_detects_a_changed_ensemble(ensemble_analyst, kind, name):
    run_forecast(ensemble_analyst, generate_values(series_count=4))
    project = ensemble_analyst.directory / "p.castclaw"
    assert verify_project(project).level == "models"
    forgery = Forgery(project)
    payload = next(event["payload"] for event in forgery.events if event["kind"] == kind)
    if kind == "ensemble":
        payload[name]["corrections"] = [{"pattern": "scale", "size": 0.01}]
    else:
        arrays = unpack_arrays(forgery.blobs[payload["arrays"]])
        arrays[name].flat[-1] += 1
        forgery.replace_blob(payload["arrays"], pack_arrays(arrays))
    forged = forgery.save(ensemble_analyst.directory / "forged.castclaw")
    assert verify_project(forged).faults and verify_project(forged, is_full=False).faults


def test_sparse_demand_does_not_bias_the_fitted_size(ensemble_analyst):
    values = np.random.default_rng(0).poisson(0.3, (200, 48)).astype(float)
    run_forecast(ensemble_analyst, values, models=("intermittent",))
    [tested] = ensemble_analyst.list_payloads(ev.PooledCorrectionTested)
    assert abs(tested.correction.size) < 0.25 and tested.verdict.outcome != "better"
