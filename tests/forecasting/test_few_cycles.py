"""Seasonal patterns that are estimated from few cycles."""

from dataclasses import replace

import numpy as np

from castclaw_gui.forecasting.transforms.few_cycles import TRANSFORM
from tests.forecasting.series import HOURS, make_problem, predict_model


def test_a_trend_over_two_cycles_is_not_taken_for_a_season():
    truth = np.linspace(50, 100, 74)
    problem = make_problem(truth[:50] + np.random.default_rng(0).normal(0, 2, 50), HOURS, 24)
    assert TRANSFORM.is_applicable(problem)
    plain, shrunk = (
        predict_model(replace(problem, transforms=codes), "mstl").point[0]
        for codes in ((), (TRANSFORM.code,))
    )
    assert np.diff(shrunk).std() < np.diff(plain).std() / 2
    np.testing.assert_allclose(shrunk, truth[50:], rtol=0.05)
