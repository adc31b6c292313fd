"""Rounding keeps the totals of a table."""

import numpy as np
import pytest

from castclaw_gui.query.cycle.rounding import round_quantiles, round_table


@pytest.mark.parametrize("seed", range(8))
def test_rounding_keeps_the_total_and_each_period_group_and_row(seed):
    random, decimals = np.random.default_rng(seed), seed % 3
    unit = 10.0**-decimals
    values = random.gamma(0.5, 3 * unit, (60, 12)) * (random.random((60, 12)) < 0.7)
    values -= unit * (seed > 5)
    levels = [np.arange(60) // 20, np.arange(60) // 5]
    rounded = round_table(values, decimals, levels)
    errors = (rounded - values) / unit
    assert np.array_equal(rounded, np.round(rounded, decimals))
    assert np.abs(errors).max() < 1 and not rounded[values == 0].any()
    assert abs(errors.sum()) <= 0.5 + 1e-9
    for codes in (np.zeros(60, int), *levels):
        assert max(np.abs(np.bincount(codes, column)).max() for column in errors.T) < 1
    assert np.abs(errors.sum(axis=1)).max() < 1.5


def test_slow_movers_keep_their_demand():
    rounded = round_table(np.full((10, 10), 0.3), 0)
    assert rounded.sum(axis=0).tolist() == rounded.sum(axis=1).tolist() == [3] * 10


def test_other_cells_make_up_for_fixed_ones():
    values = np.array([[0.5], [0.5], [2.5], [2.5], [np.nan]])
    mask = np.array([[True], [True], [False], [False], [False]])
    rounded = round_table(values, 0, fixed=(mask, np.ones((5, 1))))
    np.testing.assert_array_equal(rounded[:, 0], [1, 1, 2, 2, np.nan])


def test_a_rounded_band_still_holds_the_forecast():
    quantiles = round_quantiles(np.array([[0.0, 0.2, 0.4]]), np.array([0.2]), np.array([1.0]), 0)
    assert quantiles.tolist() == [[0, 1, 1]]
