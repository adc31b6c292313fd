"""Nothing at or after an origin can change what is forecast there."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from castclaw_gui.forecasting import blend
from castclaw_gui.forecasting.postprocess.intervals import (
    calibrate_demand_quantiles,
    calibrate_quantiles,
)
from castclaw_gui.forecasting.problem import DECILES
from castclaw_gui.forecasting.zoo import model_registry, neural
from tests.forecasting.series import ALL_MODELS, make_sales_problem, predict_model, require_model

ROWS = 140
FUTURES = st.sampled_from([0.0, -1e6, 1e9, np.nan])
GAPS = st.integers(1, 9)


def make_settings(example_count):
    allowed = [HealthCheck.function_scoped_fixture]
    return settings(
        max_examples=example_count,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=allowed,
    )


def make_problem_pair(origin, gap, future):
    """Return two problems with a gap before `origin`, which differ only in later data."""
    original, perturbed = make_sales_problem(ROWS), make_sales_problem(ROWS)
    for problem in (original, perturbed):
        for column in problem.dataset.columns.values():
            column[origin - gap : origin] = np.nan
        problem.dataset.columns["price"][origin + problem.steps - 1] = np.nan
    perturbed.dataset.columns["y"][origin:] = perturbed.dataset.columns["visits"][origin:] = future
    perturbed.dataset.columns["price"][origin + perturbed.steps :] = future
    return original, perturbed


@pytest.mark.slow
@pytest.mark.parametrize("model", ALL_MODELS)
def test_a_forecaster_ignores_the_data_after_its_origin(model, monkeypatch):
    require_model(model, monkeypatch)
    spec = model_registry.get_spec(model)
    # A leak changes the weights from the first update on.
    monkeypatch.setattr(neural, "UPDATE_COUNT", 10)

    @make_settings(1 if spec.needs_torch else 4)
    @given(
        st.sampled_from([ROWS, 84, 85, 112, 131, ROWS + 5]),
        GAPS,
        st.sampled_from([-1e6, 0.0, 1e9, np.nan]),
    )
    def assert_no_leak(origin, gap, future):
        # A later origin goes first, so that nothing cached for it may serve the earlier one.
        original, perturbed = make_problem_pair(origin, gap, future)
        later = [origin + 1] if not spec.needs_torch else []
        expected, actual = (
            predict_model(original, model, [origin]),
            predict_model(perturbed, model, [*later, origin]),
        )
        np.testing.assert_array_equal(actual.point[-1], expected.point[0])
        assert actual.fits[-1].key == expected.fits[0].key
        if expected.quantiles is not None:
            np.testing.assert_array_equal(actual.quantiles[-1], expected.quantiles[0])

    assert_no_leak()


@make_settings(30)
@given(st.integers(84, ROWS), GAPS, FUTURES, st.sampled_from(["median", "mean"]))
def test_the_blend_ignores_the_data_after_any_of_its_origins(origin, gap, future, point):
    original, perturbed = (replace(p, point=point) for p in make_problem_pair(origin, gap, future))
    for choose in (blend.compute_starting_weights, blend.select_first_model):
        assert choose(original, model_registry.list_default_models()) == choose(
            perturbed, model_registry.list_default_models()
        )


@make_settings(40)
@given(st.integers(3, 28), st.integers(1, 8), GAPS, FUTURES, st.booleans())
def test_an_interval_ignores_the_data_after_its_origin(window, stride, gap, future, shaped):
    rng = np.random.default_rng(0)
    origins = 20 + stride * np.arange(30)
    rows = origins[:, None] + np.arange(6)
    values, point = 3 + rng.random(rows.max() + 1), 0.1 + rng.random(rows.shape)
    values[origins[window] - gap : origins[window]] = np.nan
    shape = (1 + rng.random((30, 6, 1))) * (DECILES - 0.5) if shaped else None
    scale = 1 + rng.random(30)

    def compute_bands():
        conformal = calibrate_quantiles(point, values[rows], origins, rows, shape, scale, DECILES)
        return np.hstack(
            [conformal, calibrate_demand_quantiles(point, values[rows], origins, rows, DECILES)]
        )

    expected = compute_bands()
    values[origins[window] :] = point[window + 1 :] = scale[window + 1 :] = future
    np.testing.assert_array_equal(compute_bands()[: window + 1], expected[: window + 1])
