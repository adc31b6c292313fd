import json
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pytest

from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting import blend
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.zoo import model_registry
from tests.forecasting.series import (
    DAYS,
    HOURS,
    MONTHS,
    START,
    YEARS,
    make_problem,
    make_sales_problem,
    use_chronos,
)

QUARTER_HOURS = Grid(start=START, unit="second", step=900)
SECONDS = Grid(start=START, unit="second", step=1)
WEEKS = Grid(start=START, unit="day", step=7)
WORKING_DAYS = Grid(start=START, unit="day", weekmask="1111100")


def make_sine_wave(rows, period):
    return 100 + 20 * np.sin(np.arange(rows) * 2 * np.pi / period)


def insert_gaps(values):
    values = values.copy()
    values[:50] = values[300:700] = values[-80:-24] = np.nan
    return values


# The whole series, its grid, the steps held out, and the mean error allowed.
CASES = {
    "15-minute load": (make_sine_wave(96 * 40, 96), QUARTER_HOURS, 96, 1),
    "seconds": (make_sine_wave(5000, 1e6), SECONDS, 30, 0.1),
    "long gaps": (insert_gaps(make_sine_wave(1500, 24)), HOURS, 24, 2),
    "working days": (make_sine_wave(300, 5), WORKING_DAYS, 5, 1),
    "weeks": (make_sine_wave(600, 52), WEEKS, 13, 1),
    "constant": (np.full(700, 42.0), DAYS, 7, 1e-3),
    "all zeros": (np.zeros(700), DAYS, 7, 1e-3),
    "negative": (-make_sine_wave(60, 12), MONTHS, 12, 1),
    "tiny": (make_sine_wave(60, 12) * 1e-11, MONTHS, 12, 1e-11),
    "huge": (make_sine_wave(60, 12) * 1e10, MONTHS, 12, 1e10),
    "20 years": (10 + 2.0 * np.arange(23), YEARS, 3, 1),
    "3 years": (np.array([10.0, 12, 14, 16]), YEARS, 1, 2),
    "one value": (np.array([7.0, 7]), YEARS, 1, 1e-9),
    "horizon longer than history": (make_sine_wave(90, 12), MONTHS, 60, 4),
}


@lru_cache(maxsize=1)
def create_case_engine(case):
    """Return the problem of `case` and its engine, whose fits both blends share."""
    values, grid, steps, _ = CASES[case]
    problem = make_problem(values[:-steps], grid, steps)
    return problem, Engine(problem, {}.get)


def predict_blend(problem, engine=None):
    engine = engine or Engine(problem, {}.get)
    weights = blend.compute_starting_weights(problem, model_registry.list_default_models())
    assert sum(weights.values()) == pytest.approx(1)
    return sum(w * engine.predict(name, [problem.anchor]).point[0] for name, w in weights.items())


@pytest.mark.slow
@pytest.mark.parametrize("chronos", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_starting_blend_continues_any_kind_of_series(case, chronos, monkeypatch):
    if chronos:
        use_chronos(monkeypatch)
    values, _, steps, max_mae = CASES[case]
    forecast = predict_blend(*create_case_engine(case))
    assert np.abs(forecast - values[-steps:]).mean() <= max_mae


@pytest.mark.parametrize("rows", [40, 700])
def test_intermittent_demand_is_forecast_at_about_its_total(rows):
    demand = 5.0 * (np.random.default_rng(2).random(rows) < 0.2)
    assert blend.is_intermittent(demand)
    forecast = predict_blend(replace(make_problem(demand, DAYS, 28), point="mean"))
    assert forecast.min() >= 0
    assert forecast.mean() == pytest.approx(demand[-100:].mean(), rel=0.4)


@pytest.mark.parametrize(
    "values",
    [
        np.maximum(make_sine_wave(900, 24) - 100, 0),
        np.tile([3.0, 4, 2, 5, 3, 0, 0], 30),
        make_sine_wave(90, 7),
        np.zeros(50),
    ],
    ids=["solar nights", "closed weekends", "no zeros", "nothing but zeros"],
)
def test_periodic_zeros_are_not_intermittent_demand(values):
    assert not blend.is_intermittent(values)


@pytest.mark.parametrize(
    "allowed", [("theta",), ("naive",), ("kernel", "mlp"), ("seasonal-naive", "ets")]
)
def test_only_allowed_models_are_chosen(allowed):
    assert set(blend.compute_starting_weights(make_sales_problem(), allowed)) <= set(allowed)
    assert blend.select_first_model(make_sales_problem(), allowed) in allowed


@pytest.mark.parametrize(
    ("grid", "row_count", "has_covariate", "expected"),
    [
        (DAYS, 700, True, "long-covariates"),
        (MONTHS, 40, True, "monthly"),
        (DAYS, 700, False, "daily"),
        (WEEKS, 200, False, "weekly"),
        (MONTHS, 60, False, "monthly"),
        (YEARS, 30, False, "monthly"),
    ],
)
def test_a_series_gets_the_fitted_table_of_its_class(grid, row_count, has_covariate, expected):
    columns = {"price": make_sine_wave(row_count + 3, 5)} if has_covariate else {}
    problem = make_problem(make_sine_wave(row_count, 12), grid, 3, **columns)
    table = json.loads(blend.WEIGHT_TABLE_PATH.read_text())[expected]["without-chronos"]
    models = tuple(name for name in model_registry.list_default_models() if name != "chronos-2")
    assert blend.compute_starting_weights(problem, models) == pytest.approx(table, abs=0.01)


def test_the_first_model_is_ridge_where_there_is_history_to_train_it():
    assert (
        blend.select_first_model(make_sales_problem(rows=900), model_registry.list_default_models())
        == "ridge"
    )
    assert (
        blend.select_first_model(make_sales_problem(rows=90), model_registry.list_default_models())
        == "seasonal-naive"
    )
