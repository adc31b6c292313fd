import pickle
import threading
from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
import pytest

from castclaw_gui.domain.dataset import Vintages
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting import engine as engine_module
from castclaw_gui.forecasting import fit_schedule
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.model_input import fill_gaps
from tests.forecasting.series import (
    HOURS,
    compute_mae,
    make_problem,
    make_sales_problem,
    predict_model,
)


@pytest.mark.parametrize("model", ["ets", "ridge"])
def test_a_forecast_is_independent_of_the_other_origins_in_its_batch(model):
    problem = make_sales_problem(rows=150)
    origins = [150, 94, 101, 143, 157]
    batched = predict_model(problem, model, origins).point
    individual = [predict_model(problem, model, [origin]).point[0] for origin in origins]
    np.testing.assert_array_equal(batched, individual)


def test_models_that_run_at_once_match_a_serial_run_and_fail_alone(monkeypatch):
    problem, origins = make_sales_problem(rows=150), [94, 101, 150, 157]
    models = ("ridge", "kernel", "arima", "naive")
    monkeypatch.setattr(engine_module, "get_thread_count", lambda: 1)
    expected = {model: predict_model(problem, model, origins) for model in models}
    monkeypatch.setattr(engine_module, "get_thread_count", lambda: 8)
    loading_threads = set()
    engine = Engine(problem, lambda _: loading_threads.add(threading.current_thread()))
    engine.prefetch_forecasts({"analogue-kernel": [9]} | dict.fromkeys(models, origins))
    assert loading_threads == {threading.current_thread()}
    monkeypatch.setattr(engine_module, "run_tasks", None)
    with pytest.raises(ValueError, match="too few complete windows"):
        engine.predict("analogue-kernel", [9])
    for model in models:
        prediction = engine.predict(model, origins)
        np.testing.assert_array_equal(prediction.point, expected[model].point)
        assert (prediction.fits, prediction.files) == (expected[model].fits, expected[model].files)


def test_cutoffs_are_periodic_after_the_anchor_and_never_exceed_the_origin():
    problem = make_problem(np.ones(24 * 1000), HOURS, 24, windows=84)
    origins = range(problem.first_origin, problem.anchor + 24 * 60)
    cutoffs = {origin: fit_schedule.get_cutoff(problem, origin, 0) for origin in origins}
    assert all(cutoff <= origin for origin, cutoff in cutoffs.items())
    renewals = [problem.anchor + 24 * day for day in (0, 14, 28, 42, 56)]
    assert sorted(set(cutoffs.values())) == [problem.first_origin, *renewals]


@pytest.mark.parametrize(("shares_fit", "expected_count"), [(True, 3), (False, 14)])
def test_a_backtest_of_few_hours_is_not_fitted_again_at_each_window(shares_fit, expected_count):
    task = Task(target="y", horizon=24, shares_fit=shares_fit)
    minimum = fit_schedule.select_min_refit_row_count(task, HOURS, 600)
    problem = replace(make_problem(np.ones(600), HOURS, 24), min_refit_row_count=minimum)
    origins = range(600, 600 + 14 * 24, 24)
    assert len({fit_schedule.get_cutoff(problem, o, 0) for o in origins}) == expected_count


@pytest.mark.parametrize("model", ["ridge", "mlp"])
def test_origins_at_other_times_of_day_and_across_a_clock_change_are_forecast_well(model):
    grid = HOURS.model_copy(update={"zone": "Europe/Berlin"})
    hour = grid.get_wall_times(np.arange(24 * 110)).hour.to_numpy()
    values = 50 + 20 * np.sin(hour * np.pi / 12) + np.random.default_rng(0).normal(size=len(hour))
    problem = make_problem(values, grid, 24, windows=40)
    origins = [problem.anchor - back for back in (24 * 35 - 1, 24 * 35, 55, 24)]
    prediction = predict_model(problem, model, origins)
    assert compute_mae(problem, prediction.point, origins) < 2
    assert len(prediction.fits) <= 4


def test_a_covariate_is_read_as_it_was_published_by_the_origin():
    problem = make_sales_problem()
    price, rows = problem.dataset.columns["price"], np.arange(len(problem.dataset))

    def predict_with_revision(known_from):
        vintages = Vintages(
            np.r_[rows, 402], np.r_[np.zeros_like(rows), known_from], np.r_[price, price[402] + 3]
        )
        dataset = replace(problem.dataset, vintages={"price": vintages})
        return predict_model(replace(problem, dataset=dataset), "ridge").point[0, 2]

    assert predict_with_revision(401) == predict_model(problem, "ridge").point[0, 2]
    assert predict_with_revision(400) < predict_with_revision(401) - 8


def test_cancelled_training_raises_and_leaves_the_engine_usable():
    class DelayedCancelEvent(threading.Event):
        checks = 0

        def is_set(self):
            self.checks += 1
            return self.checks > 5

    engine = Engine(pickle.loads(pickle.dumps(make_sales_problem())), {}.get)
    for model in ("lightgbm", "mlp"):
        with pytest.raises(CancelledError):
            engine.predict(model, [400], DelayedCancelEvent())
    assert len(engine.predict("lightgbm", [400]).files) == 1
    assert not engine.predict("lightgbm", [400]).files


def test_a_fit_key_changes_only_with_data_before_the_cutoff():
    def compute_fit_key(row):
        problem = make_sales_problem()
        problem.dataset.columns["y"][row] += 1
        return predict_model(problem, "ridge").fits[0].key

    assert compute_fit_key(400) == compute_fit_key(405) != compute_fit_key(399)


def test_a_long_gap_is_filled_with_the_cycle():
    values = np.tile([1.0, 5, 2, 8], 10)
    with_gaps = values.copy()
    with_gaps[9:22] = with_gaps[35:] = np.nan
    np.testing.assert_allclose(fill_gaps(with_gaps, 4), values)
