"""Which values count as data errors, on seeded series of each kind."""

import numpy as np
import pytest

from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.suspect_values import detect_gross_outliers, detect_trailing_zeros
from tests.forecasting.series import DAYS, HOURS, MONTHS, START

WEEKS = Grid(start=START, unit="day", step=7)
GRID_LENGTHS = [(MONTHS, 30), (MONTHS, 84), (WEEKS, 160), (DAYS, 90), (DAYS, 800), (HOURS, 1000)]


def generate_values(grid, length, seed):
    random, rows = np.random.default_rng(seed), np.arange(length)
    cycle = 1 + random.uniform(0, 0.3) * np.sin(2 * np.pi * rows / grid.seasons[0] + seed)
    noise = random.normal(1, random.uniform(0.01, 0.1), length)
    return 10 ** random.uniform(1, 5) * (1 + rows / length / 2) * cycle * noise


def detect_errors(values, grid, special_rows=()):
    is_special = np.isin(np.arange(len(values)), special_rows)
    start = detect_trailing_zeros(values, grid, lambda: is_special)
    return detect_gross_outliers(values[:start], grid, lambda: is_special, False).tolist(), start


@pytest.mark.slow
@pytest.mark.parametrize(("grid", "length"), GRID_LENGTHS)
def test_a_gross_outlier_is_found_at_any_position(grid, length):
    for seed in range(10):
        values = generate_values(grid, length, seed)
        assert detect_errors(values, grid) == ([], None)
        for row in (0, length // 2 + seed, length - 2, length - 1):
            for factor in (5, 10, 1000, 0.001, -20):
                faulty = np.where(np.arange(length) == row, factor * values, values)
                assert detect_errors(faulty, grid) == ([row], None), (seed, row, factor)


@pytest.mark.parametrize(("grid", "length"), GRID_LENGTHS)
def test_trailing_zeros_are_found_and_a_level_shift_is_kept(grid, length):
    for seed in range(10):
        values, start = generate_values(grid, length, seed), length - 1 - seed
        is_late = np.arange(length) >= start
        assert detect_errors(np.where(is_late, 0, values), grid) == ([], start)
        for factor in (0.3, 2, 5) if seed else (0.5, 2):
            assert detect_errors(np.where(is_late, factor * values, values), grid) == ([], None)


def test_several_errors_of_different_sizes_are_all_found():
    values = generate_values(DAYS, 300, 0)
    values[[20, 150, 151, 299]] *= [1000, 100, 100, 7]
    assert detect_errors(values, DAYS) == ([20, 150, 151, 299], None)


@pytest.mark.parametrize(
    ("rows", "factor"),
    [([50, 300, 500, 799], 4), ([70, 434, 799], 12), ([420, 799], 9), ([433, 798, 799], 0)],
    ids=["promotions", "yearly peak", "moving feast", "yearly closure"],
)
def test_recurring_events_are_kept(rows, factor):
    values = generate_values(DAYS, 800, 1)
    values[rows] *= factor
    assert detect_errors(values, DAYS) == ([], None)


@pytest.mark.parametrize("factor", [0, 0.1, 6])
def test_a_value_that_a_holiday_or_a_covariate_explains_is_kept(factor):
    values = generate_values(DAYS, 100, 2)
    values[-1] *= factor
    assert detect_errors(values, DAYS) != ([], None)
    assert detect_errors(values, DAYS, [99]) == ([], None)


def test_closed_hours_are_kept_and_an_outage_across_them_is_found():
    values = generate_values(HOURS, 35 * 24, 3)
    rows = np.arange(len(values))
    values[(rows % 24 < 8) | (rows % 24 > 18) | (rows % 168 >= 120)] = 0
    assert detect_errors(values, HOURS) == ([], None)
    values[-4 * 24 :] = 0
    assert detect_errors(values, HOURS) == ([], len(values) - 4 * 24 - 5)


def test_intermittent_demand_small_counts_and_price_spikes_are_kept():
    for seed in range(20):
        random = np.random.default_rng(seed)
        lumpy = random.geometric(0.2, 200) * (random.random(200) < 0.2) * 1.0
        prices = 40 + 3 * random.standard_t(2, 2000) + 10 * np.sin(np.arange(2000) * np.pi / 12)
        prices[-1] = 700
        assert detect_errors(lumpy, DAYS) == ([], None)
        assert detect_errors(np.append(random.poisson(3, 200), 0.0), DAYS) == ([], None)
        assert detect_errors(prices, HOURS) == ([], None)
