"""Horizons of a month or more, and models that diverge."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.forecasting.blend import compute_starting_weights
from castclaw_gui.forecasting.divergence import find_divergent_value
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.project import events as ev
from tests.analyst import Analyst
from tests.forecasting.series import DAYS, HOURS, MONTHS, make_problem, predict_model


def generate_truth(day_count, steps_per_day, growth, is_additive=False):
    days = np.arange(day_count * steps_per_day) / steps_per_day
    terms = np.array(
        [
            growth * days / 365,
            0.25 * np.sin(2 * np.pi * days / 365.25 + 1),
            np.where(days % 7 >= 5, -0.2, 0.05),
            0.2 * np.sin(2 * np.pi * days),
        ]
    )
    return 100 * (1 + terms.sum(axis=0) if is_additive else (1 + terms).prod(axis=0))


def add_noise(truth):
    return truth * np.random.default_rng(0).normal(1, 0.04, len(truth))


@pytest.mark.parametrize(
    ("grid", "history_days", "horizon_days", "growth", "is_additive"),
    [
        (HOURS, 100, 30, 0.1, False),
        (HOURS, 440, 365, 0.1, False),
        (HOURS, 730, 365, -0.06, True),
        (DAYS, 550, 365, 0, True),
        (DAYS, 1100, 730, 0.25, False),
    ],
)
def test_the_trend_and_every_shape_are_kept(grid, history_days, horizon_days, growth, is_additive):
    steps_per_day = 24 if grid is HOURS else 1
    truth = generate_truth(history_days + horizon_days, steps_per_day, growth, is_additive)
    values, origin = add_noise(truth), history_days * steps_per_day
    history = values[:origin].copy()
    history[origin // 2 :][: 10 * steps_per_day] = np.nan
    prediction = predict_model(make_problem(history, grid, len(truth) - origin), "profile")
    np.testing.assert_allclose(prediction.point[0], truth[origin:], rtol=0.15)
    low, high = prediction.quantiles[0, :, [0, -1]]
    assert np.mean((low < values[origin:]) & (values[origin:] < high)) > 0.55
    assert np.mean((high - low) / truth[origin:]) < 0.25


def test_a_covariate_is_used_only_if_it_covers_the_horizon():
    is_promoted = np.random.default_rng(1).random(1095) < 0.1
    truth = generate_truth(1095, 1, 0) + 60 * is_promoted
    history = add_noise(truth)[:730]

    def predict_with(**columns):
        return predict_model(make_problem(history, DAYS, 365, **columns), "profile").point[0]

    np.testing.assert_allclose(predict_with(promotion=1.0 * is_promoted), truth[730:], rtol=0.15)
    truncated = np.where(np.arange(1095) < 740, is_promoted, np.nan)
    np.testing.assert_array_equal(predict_with(promotion=truncated), predict_with())


def test_only_a_long_horizon_of_days_or_hours_changes_the_starting_blend():
    models, values = ("profile", "ridge", "arima", "mlp"), np.arange(1.0, 30_000)

    def get_profile_weight(grid, steps):
        return compute_starting_weights(make_problem(values, grid, steps), models).get("profile")

    assert get_profile_weight(HOURS, 8760) == get_profile_weight(DAYS, 365) == 1
    assert get_profile_weight(HOURS, 168) is get_profile_weight(MONTHS, 60) is None


def test_a_year_ahead_with_no_validation_window_has_a_band(tmp_path):
    truth = generate_truth(805, 1, 0.05)
    times = pd.date_range("2021-01-04", periods=440, name="time")
    analyst = Analyst(tmp_path)
    table = pd.DataFrame({"load": add_noise(truth)[:440]}, times)
    analyst.start_run(table, horizon=365, prior_column=None, models=None)
    np.testing.assert_allclose(analyst.numbers.point, truth[440:], rtol=0.15)
    low, high = analyst.numbers.quantiles[:, [0, -1]].T
    assert np.mean((low < truth[440:]) & (truth[440:] < high)) > 0.8


@pytest.mark.parametrize(
    "path", [np.arange(48.0), 1.3 ** np.arange(48), 100 - np.arange(48.0) ** 1.5, np.ones(48)]
)
def test_a_continued_trend_is_not_divergence(path):
    problem = make_problem(path[:24], MONTHS, 24)
    assert find_divergent_value(problem, [24], path[None, 24:]) is None
    assert find_divergent_value(problem, [24], 1e3 * path[None, 24:])


@pytest.mark.parametrize(("index", "settings"), [(0, {}), (-1, {}), (-1, {"windows": 3})])
def test_a_model_that_diverges_at_one_origin_is_left_out(tmp_path, monkeypatch, index, settings):
    predict = Engine.predict

    def predict_divergent(engine, model, origins, cancel=None):
        prediction = predict(engine, model, origins, cancel)
        if model != "kernel" or (settings and len(origins) > 2):
            return prediction
        point = prediction.point.copy()
        point[index] *= 3.0 ** np.arange(7)
        return replace(prediction, point=point)

    monkeypatch.setattr(Engine, "predict", predict_divergent)
    times = pd.date_range("2021-01-04", periods=350, name="time")
    analyst = Analyst(tmp_path)
    state = analyst.start_run(
        pd.DataFrame({"load": add_noise(generate_truth(350, 1, 0))}, times),
        horizon=7,
        prior_column=None,
        models=("ridge", "kernel"),
        validation_windows=4,
        **settings,
    )
    assert [failure.model for failure in analyst.list_payloads(ev.ModelFailed)] == ["kernel"]
    assert state.active.forecast.recipe.models == ("ridge",)
    assert state.stop_event.payload.expected_error < 15
    assert bool(state.score_event) == bool(settings)
