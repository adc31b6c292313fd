import numpy as np
import pytest
from scipy.stats import norm

from castclaw_gui.forecasting.postprocess import intervals
from castclaw_gui.forecasting.postprocess.intervals import (
    calibrate_demand_quantiles,
    calibrate_quantiles,
)
from castclaw_gui.forecasting.problem import DECILES


def compute_bands(errors, shape=None, levels=DECILES, point=100.0):
    """Return the quantiles, minus `point`, of consecutive windows that all forecast `point`."""
    count, steps = errors.shape
    rows = np.arange(errors.size).reshape(count, steps)
    points = np.full(errors.shape, point)
    return (
        calibrate_quantiles(
            points, points + errors, rows[:, 0], rows, shape, np.ones(count), levels
        )
        - point
    )


def is_covered(errors, quantiles):
    return (errors >= quantiles[..., 0]) & (errors <= quantiles[..., -1])


def test_a_band_is_the_same_in_a_batch_of_windows_as_alone(monkeypatch):
    rng = np.random.default_rng(0)
    errors = np.where(rng.random((140, 6)) < 0.2, np.nan, 1 + rng.standard_t(3, (140, 6)))
    errors[:5], errors[20:25], errors[:, 2] = 0, np.nan, 0
    batched = compute_bands(errors)
    monkeypatch.setattr(intervals, "MAX_BATCH_CELL_COUNT", 1)
    np.testing.assert_allclose(batched, compute_bands(errors), atol=1e-10)
    assert not batched[2:6].any() and np.ptp(batched[-1, 0]) > 1


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["normal", "heavy", "skewed", "biased"])
def test_the_band_covers_80_percent_at_the_first_and_the_last_step(noise):
    rng, size = np.random.default_rng(0), (1000, 12)
    errors = {
        "normal": rng.normal(size=size).cumsum(axis=1),
        "heavy": rng.standard_t(2, size).cumsum(axis=1) / 9,
        "skewed": rng.exponential(size=size) - np.log(2),
        "biased": rng.normal(5, 1, size),
    }[noise]
    quantiles = compute_bands(errors)[50:]
    assert (np.diff(quantiles) >= 0).all()
    coverage = is_covered(errors[50:], quantiles).mean(axis=0)
    assert coverage.mean() == pytest.approx(0.8, abs=0.03)
    assert coverage[[0, -1]] == pytest.approx(0.8, abs=0.05)
    assert (errors[50:] < quantiles[..., 4]).mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("earlier", [2, 3, 5, 10])
@pytest.mark.parametrize("steps", [1, 6])
def test_a_few_windows_give_a_usable_band(earlier, steps):
    trials = np.random.default_rng(1).normal(size=(300, earlier + 1, steps)).cumsum(axis=2)
    coverage = np.mean([is_covered(errors[-1], compute_bands(errors)[-1]) for errors in trials])
    assert 0.72 < coverage < 0.89


def test_with_under_two_earlier_windows_there_is_no_band():
    errors = np.ones((5, 3))
    errors[0] = np.nan
    assert np.isnan(compute_bands(errors)[:, 0, 0]).tolist() == [True, True, True, False, False]


def test_model_quantiles_widen_the_band_on_volatile_days_and_stay_calibrated():
    rng = np.random.default_rng(2)
    sizes = rng.choice([1.0, 5.0], (400, 1)) * np.ones(8)
    errors = sizes * rng.normal(size=sizes.shape)
    quantiles = compute_bands(errors, 0.5 * sizes[..., None] * norm.ppf(DECILES))[60:]
    is_volatile, widths = sizes[60:] > 1, np.ptp(quantiles, axis=-1)
    assert widths[is_volatile].mean() > 3 * widths[~is_volatile].mean()
    assert is_covered(errors[60:], quantiles).mean() == pytest.approx(0.8, abs=0.03)


def test_zero_error_steps_get_zero_width_and_do_not_narrow_other_steps():
    errors = np.random.default_rng(3).normal(size=(400, 8)) * (np.arange(8) >= 4)
    quantiles = compute_bands(errors)[40:]
    assert not quantiles[:, :4].any()
    assert is_covered(errors[40:], quantiles)[:, 4:].mean() == pytest.approx(0.8, abs=0.03)


def test_arbitrary_quantile_levels_are_supported():
    errors = np.random.default_rng(4).normal(size=(300, 24))
    levels = [0.01, 0.025, 0.5, 0.975]
    assert compute_bands(errors, levels=levels)[100:].mean(axis=(0, 1)) == pytest.approx(
        norm.ppf(levels), abs=0.1
    )


def test_the_quantiles_of_intermittent_demand_are_zero_as_often_as_it_is():
    rng, rows = np.random.default_rng(5), np.arange(2100).reshape(300, 7)
    demand = (rng.random(rows.shape) < 0.25) * rng.gamma(4, size=rows.shape)
    quantiles = calibrate_demand_quantiles(np.ones(rows.shape), demand, rows[:, 0], rows, DECILES)[
        50:
    ]
    assert not quantiles[..., :7].any()
    below = (demand[50:, :, None] <= quantiles[..., 7:]).mean(axis=(0, 1))
    assert below == pytest.approx([0.8, 0.9], abs=0.02)
