from datetime import datetime

import numpy as np
import pytest

from castclaw_gui.domain.dataset import Dataset, PanelSeries
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.panel_models.intermittency import measure_intermittency
from castclaw_gui.forecasting.panel_models.members import ARRAY_MODELS, predict_member
from castclaw_gui.forecasting.panel_models.quantiles import compute_panel_quantiles
from castclaw_gui.forecasting.panel_models.weights import (
    blend_members,
    compute_default_weights,
    list_default_members,
)
from castclaw_gui.forecasting.problem import DECILES, Problem
from tests.forecasting.series import use_chronos

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MONTHS = Grid(start=datetime(2015, 1, 1), unit="month")
HOURS = Grid(start=datetime(2024, 1, 1), unit="second", step=3600)


def make_panel_problem(demand, anchor, steps=6, grid=MONTHS):
    keys = tuple((str(index),) for index in range(len(demand)))
    parts = PanelSeries(("series",), keys, {"y": demand}, ("y",))
    dataset = Dataset(grid, {"y": np.nansum(demand, axis=0)}, parts=parts)
    return Problem(dataset, "y", steps, anchor, max(1, anchor // 2))


def generate_seasonal_panel(series_count, row_count=72, noise=0.02):
    rng, rows = np.random.default_rng(0), np.arange(row_count)
    phases, levels = rng.uniform(0, 12, (series_count, 1)), rng.uniform(10, 1e4, (series_count, 1))
    expected = levels * (1 + 0.01 * rows) * (1 + 0.3 * np.sin((rows + phases) * np.pi / 6))
    return expected * rng.normal(1, noise, expected.shape), expected


def blend_default_members(problem, demand, origins):
    members = [member for member in list_default_members(MONTHS) if member != "chronos-2"]
    points = {member: predict_member(member, problem, demand, origins).point for member in members}
    return blend_members(points, compute_default_weights(points, problem, demand, origins))


@pytest.mark.parametrize("member", ["theta", "ets", "pooled"])
def test_a_member_continues_trend_and_season_despite_gaps_and_ragged_starts(member):
    demand, expected = generate_seasonal_panel(6)
    demand[0, :25] = demand[1, 40:43] = demand[2, 64:66] = np.nan
    point = predict_member(member, make_panel_problem(demand, 66), demand, [66]).point[:, 0]
    assert np.abs(point / expected[:, 66:] - 1).mean(axis=1).max() < 0.04


def test_the_autoregression_continues_daily_and_weekly_cycles():
    rows = np.arange(1048)
    expected = 100 + 20 * np.sin(rows * np.pi / 12) - 30 * (rows // 24 % 7 > 4)
    demand = expected + np.random.default_rng(0).normal(0, 1, (2, len(rows)))
    problem = make_panel_problem(demand, 960, 48, HOURS)
    point = predict_member("ridge", problem, demand, [960]).point[:, 0]
    assert np.abs(point - expected[960:1008]).mean() < 2


def test_the_pooled_model_learns_a_season_that_no_series_is_long_enough_to_show():
    demand, expected = generate_seasonal_panel(150, 26)
    problem = make_panel_problem(demand, 20)
    pooled, theta = (
        np.abs(predict_member(m, problem, demand, [20]).point[:, 0] / expected[:, 20:] - 1).mean()
        for m in ("pooled", "theta")
    )
    assert pooled < theta / 2


@pytest.mark.parametrize("member", [*ARRAY_MODELS, "pooled"])
def test_a_member_reads_no_row_after_its_origin(member):
    demand, _ = generate_seasonal_panel(4)
    changed = np.where(np.arange(72) < 48, demand, -demand[::-1])
    first, second = (
        predict_member(member, make_panel_problem(values, 66), values, [48]).point
        for values in (demand, changed)
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("member", [*ARRAY_MODELS, "pooled"])
@pytest.mark.parametrize("row_count", [2, 13, 30])
def test_any_series_with_a_value_gets_a_finite_forecast(member, row_count):
    demand = np.full((5, row_count), np.nan)
    demand[1, -1], demand[2], demand[3], demand[4, 0] = 7, 5, 0, -3
    problem = make_panel_problem(demand, row_count)
    point = predict_member(member, problem, demand, [row_count]).point[:, 0]
    assert np.isnan(point[0]).all()
    assert np.isfinite(point[1:]).all()
    np.testing.assert_allclose(point[2:4], np.repeat([[5], [0]], 6, axis=1), atol=1e-6)


def test_stored_trees_reproduce_the_pooled_forecast_of_selected_series():
    demand, _ = generate_seasonal_panel(4)
    problem, series_mask = make_panel_problem(demand, 66), np.array([False, True, False, True])
    trained = predict_member("pooled", problem, demand, [66])
    files = {fit.cutoff: trained.files[fit.key] for fit in trained.fits}
    rerun = predict_member("pooled", problem, demand, [66], series_mask, files)
    np.testing.assert_allclose(rerun.point, trained.point[series_mask], rtol=1e-9)


def test_spare_parts_get_a_flat_unbiased_rate():
    demand = np.random.default_rng(0).poisson(0.3, (100, 48)).astype(float)
    demand[np.cumsum(demand, axis=1) == 0] = np.nan
    point = blend_default_members(make_panel_problem(demand, 48), demand, [48])[:, 0]
    assert point.min() > 0
    assert point.mean() == pytest.approx(0.3, rel=0.1)
    assert np.mean(np.ptp(point, axis=1) < 0.01) > 0.9


def test_regular_zeros_are_not_intermittent():
    weekdays = np.tile([5.0, 6, 5, 7, 0, 0, 0], 20)
    shuffled = np.random.default_rng(0).permutation(weekdays)
    regular, random = measure_intermittency(np.array([weekdays, shuffled]), (7,))
    assert regular == 0
    assert random > 0.8


@pytest.mark.slow
def test_a_registered_model_is_validated_on_a_sample_and_forecasts_every_series(monkeypatch):
    monkeypatch.delitem(ARRAY_MODELS, "naive")
    demand, _ = generate_seasonal_panel(120)
    problem = make_panel_problem(demand, 66)
    point = predict_member("naive", problem, demand, [60, 66]).point
    np.testing.assert_array_equal(point[:, 1, 0], demand[:, 65])
    assert 0 < np.isfinite(point[:, 0, 0]).sum() < 120
    unsampled = predict_member("naive", problem, demand, [60], samples_validation=False).point
    np.testing.assert_array_equal(unsampled[:, 0, 0], demand[:, 59])


def test_chronos_forecasts_a_series_in_a_batch_as_it_does_alone(monkeypatch):
    use_chronos(monkeypatch)
    demand, _ = generate_seasonal_panel(3)
    demand[1, :20] = np.nan
    point = predict_member("chronos-2", make_panel_problem(demand, 66), demand, [66]).point
    problem = Problem(Dataset(MONTHS, {"y": demand[1]}), "y", 6, 66, 33)
    alone = Engine(problem, lambda _: None).predict("chronos-2", [66]).point
    np.testing.assert_allclose(point[1], alone, rtol=1e-6)


def compute_random_walk_quantiles(demand):
    origins = np.arange(30, 67, 6)
    rows = origins[:, None] + np.arange(6)
    point = np.repeat(demand[:, origins - 1, None], 6, axis=2)
    return compute_panel_quantiles(point, demand, origins, rows, DECILES, 1, len(origins) - 2)


def test_bands_hold_their_level_at_each_step_for_series_of_any_scale():
    rng = np.random.default_rng(0)
    demand = np.cumsum(rng.standard_t(4, (600, 72)), axis=1) * np.logspace(-3, 6, 600)[:, None]
    quantiles, actual = compute_random_walk_quantiles(demand)[:, -1], demand[:, 66:]
    is_covered = (quantiles[..., 0] <= actual) & (actual <= quantiles[..., -1])
    assert (np.diff(quantiles) >= 0).all()
    np.testing.assert_allclose(is_covered.mean(axis=0), 0.8, atol=0.05)
    np.testing.assert_allclose(is_covered.reshape(2, -1).mean(axis=1), 0.8, atol=0.05)


def test_a_band_reads_no_row_after_its_origin():
    demand, _ = generate_seasonal_panel(20)
    demand[:5] = np.random.default_rng(0).poisson(0.5, (5, 72))
    changed = np.where(np.arange(72) < 60, demand, -3 * demand)
    first, second = (compute_random_walk_quantiles(values)[:, 0] for values in (demand, changed))
    np.testing.assert_array_equal(first, second)


def test_errors_from_before_a_season_could_be_estimated_do_not_widen_later_bands():
    demand, _ = generate_seasonal_panel(9, 40)
    origins = np.append(np.arange(20, 29), 40)
    problem = make_panel_problem(demand, 40, 12)
    point = predict_member("ets", problem, demand, origins.tolist()).point
    rows = origins[:, None] + np.arange(12)
    band = compute_panel_quantiles(point, demand, origins, rows, DECILES, 12, 9)[:, 0]
    assert np.median((band[..., -1] - band[..., 0]) / point[:, -1]) < 0.15
