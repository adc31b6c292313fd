"""The weights that combine several forecasts."""

import numpy as np
import pytest

from castclaw_gui.forecasting.combination.learning import combine_forecasts

WINDOW_COUNT = 120
COMPLETED_COUNTS = np.arange(WINDOW_COUNT)


@pytest.fixture
def members_and_actuals():
    """Return three members with independent errors, and actuals that none of them can predict."""
    random = np.random.default_rng(0)
    signal = 50 + 10 * np.sin(np.arange(24) / 4) + random.normal(0, 3, (WINDOW_COUNT, 1))
    members = signal + random.normal(0, 1, (3, WINDOW_COUNT, 24))
    return members, signal + random.normal(0, 2, signal.shape)


def compute_error(members, actual, first_window=60):
    point, _ = combine_forecasts(members, actual, COMPLETED_COUNTS)
    return np.abs(point - actual)[first_window:].mean()


def generate_noise(shape):
    return np.random.default_rng(1).normal(50, 15, shape)


@pytest.mark.parametrize("lag", [0, 3])
def test_weights_use_only_complete_windows(members_and_actuals, lag):
    members, actual = members_and_actuals
    counts, changed_actual = np.maximum(COMPLETED_COUNTS - lag, 0), actual.copy()
    changed_actual[50:] += 100
    for subset in (members, members[:2]):
        before, after = (combine_forecasts(subset, a, counts)[0] for a in (actual, changed_actual))
        assert np.array_equal(before[: 51 + lag], after[: 51 + lag])
        assert not np.allclose(before[51 + lag], after[51 + lag])


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_order_and_units_do_not_matter(members_and_actuals, scale):
    members, actual = members_and_actuals
    expected, _ = combine_forecasts(members, actual, COMPLETED_COUNTS)
    point, _ = combine_forecasts(members[::-1] * scale, actual * scale, COMPLETED_COUNTS)
    assert np.allclose(point / scale, expected)


@pytest.mark.parametrize("is_squared", [False, True])
def test_weights_follow_the_hours_at_which_each_member_is_accurate(members_and_actuals, is_squared):
    members, actual = members_and_actuals
    members[0, :, :12] += 6
    members[1, :, 12:] += 6
    weights = combine_forecasts(members[:2], actual, COMPLETED_COUNTS, is_squared)[1][0, -1]
    assert weights[2] < 0.3 and weights[21] > 0.7


@pytest.mark.parametrize("first_bad_window", [0, 60, 90])
@pytest.mark.parametrize("member_count", [2, 3])
def test_a_member_that_is_or_becomes_noise_costs_little(
    members_and_actuals, member_count, first_bad_window
):
    members, actual = members_and_actuals[0][:member_count], members_and_actuals[1]
    members[0, first_bad_window:] = generate_noise(members[0, first_bad_window:].shape)
    assert compute_error(members, actual) < 1.02 * compute_error(members[1:], actual)


def test_noise_is_outvoted_with_no_history(members_and_actuals):
    members, actual = members_and_actuals
    members[0] = generate_noise(actual.shape)
    assert combine_forecasts(members, actual, COMPLETED_COUNTS)[1][0, 0].max() < 0.01


def test_the_others_share_the_weight_of_a_missing_member(members_and_actuals):
    members, actual = members_and_actuals
    members[0], members[2] = actual, generate_noise(actual.shape)
    members[0, -1, 12:] = members[:, -1, 0] = np.nan
    point, weights = combine_forecasts(members, actual, COMPLETED_COUNTS)
    assert np.isnan(point[-1, 0]) and np.allclose(weights[:, -1, 1:].sum(axis=0), 1)
    assert weights[0, -1, 1:12].min() > 0.95 and weights[1, -1, 12:].min() > 0.95


def test_an_accurate_member_with_a_short_history_takes_the_lead(members_and_actuals):
    members, actual = members_and_actuals
    members[0] = actual + np.random.default_rng(2).normal(0, 0.5, actual.shape)
    members[0, :-15] = np.nan
    assert combine_forecasts(members, actual, COMPLETED_COUNTS)[1][0, -1].min() > 0.7


@pytest.mark.parametrize("actual_value", [0.0, 5.0, np.nan])
def test_identical_members_give_their_common_value(actual_value):
    actual = np.full((WINDOW_COUNT, 1), actual_value)
    point, _ = combine_forecasts(np.zeros((3, *actual.shape)), actual, COMPLETED_COUNTS)
    assert (point == 0).all()
