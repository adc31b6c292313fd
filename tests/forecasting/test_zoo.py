"""The contract tests of every forecaster."""

import hashlib
import subprocess
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from scipy.signal import lfilter

from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.onnx import runtime
from castclaw_gui.forecasting.zoo import model_registry, trees
from castclaw_gui.system.errors import InvalidInputError
from tests.forecasting.series import (
    ALL_MODELS,
    BUILT_IN_MODELS,
    DARTS_MODELS,
    DAYS,
    HOURS,
    MONTHS,
    YEARS,
    compute_mae,
    make_problem,
    make_sales_problem,
    predict_model,
    require_model,
)


def replace_columns(problem, **columns):
    dataset = replace(problem.dataset, columns={**problem.dataset.columns, **columns})
    return replace(problem, dataset=dataset)


@pytest.mark.parametrize("model", ALL_MODELS)
def test_a_forecaster_matches_its_spec(model, monkeypatch):
    spec = model_registry.get_spec(model)
    require_model(spec.name, monkeypatch)
    problem = make_sales_problem()
    origins = list(range(problem.first_origin, problem.anchor, 7))
    prediction = predict_model(problem, spec.name, origins)

    assert prediction.point.shape == (8, 7)
    limit = 16 if model in ("naive", "darts-croston") else 4 if spec.supports_covariates else 8.5
    assert compute_mae(problem, prediction.point, origins) < limit
    assert (prediction.quantiles is not None) == spec.supports_quantiles
    if spec.supports_quantiles:
        assert prediction.quantiles.shape == (8, 7, 9)
        assert (np.diff(prediction.quantiles) >= 0).all()
    assert all(fit.cutoff <= origins[0] and fit.summary for fit in prediction.fits)
    assert bool(prediction.files) == spec.is_trained
    for fit in prediction.fits if spec.is_trained else ():
        assert hashlib.sha256(prediction.files[fit.key]).hexdigest() == fit.onnx
        assert len(prediction.files[fit.key]) < 1_000_000

    def replay_prediction(other):
        return Engine(other, prediction.files.get).predict(spec.name, origins[-1:])

    replayed = replay_prediction(problem)
    assert not replayed.files
    np.testing.assert_array_equal(replayed.point[0], prediction.point[-1])

    is_future = np.arange(len(problem.dataset)) >= origins[-1]
    higher_price = replace_columns(problem, price=problem.dataset.columns["price"] + 2 * is_future)
    shift = (replay_prediction(higher_price).point - replayed.point).mean()
    assert shift < -3 if spec.supports_covariates else shift == 0
    with_holidays, without_holidays = (
        replay_prediction(
            replace(problem, holidays=np.where(is_future, flag, problem.holidays))
        ).point
        for flag in (True, False)
    )
    assert (
        (with_holidays - without_holidays).mean() < -2
        if spec.supports_holidays
        else (with_holidays == without_holidays).all()
    )


@pytest.mark.slow
@pytest.mark.parametrize("model", BUILT_IN_MODELS)
@pytest.mark.parametrize("unit", [1e-11, 1e10])
def test_a_forecast_is_scale_equivariant(model, unit, monkeypatch):
    require_model(model, monkeypatch)
    problem = make_sales_problem(rows=150)
    scaled = replace_columns(problem, **{k: v * unit for k, v in problem.dataset.columns.items()})
    np.testing.assert_allclose(
        predict_model(scaled, model).point / unit, predict_model(problem, model).point, rtol=0.03
    )


@pytest.mark.slow
@pytest.mark.parametrize("model", BUILT_IN_MODELS + DARTS_MODELS)
def test_values_before_the_lookback_do_not_reach_a_fitted_model(model, monkeypatch):
    require_model(model, monkeypatch)
    problem = replace(make_sales_problem(rows=300), lookback=35 if model in DARTS_MODELS else 21)
    origin = problem.anchor - 7
    sales = problem.dataset.columns["y"].copy()
    sales[problem.first_origin : origin - problem.lookback] += 40
    np.testing.assert_array_equal(
        predict_model(replace_columns(problem, y=sales), model, [origin]).point,
        predict_model(problem, model, [origin]).point,
    )


@pytest.mark.slow
@pytest.mark.parametrize("model", ["ets", "theta", "arima", "mstl", "darts-auto-ets"])
def test_a_fitted_cycle_keeps_its_phase_at_every_later_origin(model):
    rows = np.arange(700)
    values = 50 + 10 * (rows % 7 == 2) + np.random.default_rng(1).normal(0, 0.3, 700)
    problem = make_problem(values, DAYS, 7, windows=3)
    origins = list(range(problem.first_origin, problem.first_origin + 7))
    assert compute_mae(problem, predict_model(problem, model, origins).point, origins) < 0.6


@pytest.mark.parametrize("model", ["ets", "theta", "arima", "mstl"])
def test_a_model_fitted_on_positive_values_follows_them_through_zero(model):
    months = np.arange(100)
    values = np.exp(months / 40) * (2 + np.sin(months * np.pi / 6))
    values[-4] = 0
    assert np.isfinite(
        predict_model(make_problem(values, MONTHS, 3, 3), model, [97, 98]).point
    ).all()


@pytest.mark.parametrize("seed", [13, 14, 15])
def test_arima_does_not_drift_away_after_a_change_of_level(seed):
    """On these the search settles on a moving average with a unit root."""
    noise = np.random.default_rng(seed).normal(size=340)
    values = 5 + 0.1 * lfilter([1, -1], [1, -1.5, 0.55], noise)[100:]
    values[200:] += 2
    problem = replace(make_problem(values, YEARS, 10), first_origin=200)
    assert np.abs(predict_model(problem, "arima", [239]).point - 6).max() < 1.5


def test_seasonal_naive_repeats_the_week_where_weekends_differ():
    hours = np.arange(24 * 33)
    values = hours % 24 + 50.0 * (hours // 24 % 7 >= 5)
    prediction = predict_model(make_problem(values, HOURS, 24), "seasonal-naive")
    np.testing.assert_array_equal(prediction.point[0], 50 + np.arange(24))


def test_seasonal_naive_needs_only_one_value():
    assert predict_model(
        make_problem([np.nan, 3, np.nan], HOURS, 2), "seasonal-naive"
    ).point.tolist() == [[3, 3]]


def test_exported_trees_agree_with_lightgbm():
    inputs = np.random.default_rng(0).normal(size=(2000, 5)).astype(np.float32)
    data = lightgbm.Dataset(inputs, inputs[:, 0] * inputs[:, 1])
    booster = lightgbm.train(trees.SETTINGS, data, 30)
    actual = runtime.open_session(trees.export_booster(booster, 5)).run(None, {"features": inputs})[
        0
    ]
    np.testing.assert_allclose(actual[:, 0], booster.predict(inputs, num_threads=1), atol=1e-5)


def test_a_family_name_resolves_to_its_members():
    assert model_registry.resolve_model_names(["ML", "ridge", "ets"]) == (
        *("ridge", "kernel", "mlp", "analogue", "analogue-kernel", "lightgbm", "ets"),
    )


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("prophet", "choose from naive"),
        ("chronos-2", "models fetch"),
        ("foundation", "models fetch"),
    ],
)
def test_an_unavailable_model_is_rejected_with_an_instruction(name, advice):
    with pytest.raises(InvalidInputError, match=advice):
        model_registry.resolve_model_names([name])


def test_the_registry_imports_no_forecasting_library():
    heavy = "{'darts', 'lightgbm', 'onnx', 'onnxruntime', 'scipy', 'statsforecast', 'torch'}"
    code = "import sys; import castclaw_gui.forecasting.zoo.model_registry as zoo; "
    code += "zoo.get_available_specs(); "
    code += f"print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
