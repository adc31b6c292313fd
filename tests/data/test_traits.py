"""Closed periods and natural bounds are detected, and their look-alikes are not."""

from datetime import datetime

import numpy as np
import pytest

from castclaw_gui.data.traits.bounds import detect_ceiling, is_cumulative
from castclaw_gui.data.traits.closures import detect_closed_periods
from castclaw_gui.domain.grid import Grid

START = datetime(2019, 1, 7)
HOURS, DAYS = Grid(start=START, unit="second", step=3600), Grid(start=START, unit="day")
WEEKS = Grid(start=START, unit="day", step=7)
MONTHS = Grid(start=datetime(2019, 1, 1), unit="month")
each_coding = pytest.mark.parametrize("closed_value", [0, np.nan])


def describe_closures(grid, row_count, is_open, closed_value):
    values = np.random.default_rng(0).poisson(30, row_count).astype(float)
    values[~is_open(grid.get_wall_times(np.arange(row_count)))] = closed_value
    closed = detect_closed_periods(values, grid)
    return closed and closed.describe()


def is_shop_open(times):
    closing_hours = np.where(times.weekday == 5, 13, 18)
    return (times.hour >= 9) & (times.hour < closing_hours) & (times.weekday < 6)


@each_coding
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_opening_hours_differ_by_weekday(closed_value, zone):
    grid = HOURS.model_copy(update={"zone": zone})
    assert (
        describe_closures(grid, 168 * 16, is_shop_open, closed_value)
        == "Sun; outside 09:00–18:00 Mon–Fri, 09:00–13:00 Sat"
    )


@each_coding
def test_outages_and_one_late_opening_do_not_change_the_hours(closed_value):
    def is_open(times):
        is_outage = (times >= "2019-04-10") | ((times.month == 2) & (times.day < 10))
        is_late_opening = (times.dayofyear == 70) & (times.hour >= 9)
        return (is_shop_open(times) | is_late_opening) & ~is_outage

    assert describe_closures(HOURS, 168 * 16, is_open, closed_value) == describe_closures(
        HOURS, 168 * 16, is_shop_open, closed_value
    )


def test_absent_rows_follow_the_latest_hours():
    def is_open(times):
        return (times.hour >= 8) & (times.hour < np.where(times < "2019-05-01", 20, 17))

    assert describe_closures(HOURS, 168 * 26, is_open, np.nan) == "outside 08:00–17:00"


@each_coding
@pytest.mark.parametrize(
    ("grid", "row_count", "is_open", "expected"),
    [
        (DAYS, 30, lambda t: t.weekday != 0, "Mon"),
        (
            HOURS,
            24 * 8,
            lambda t: (t.hour >= 20) | (t.hour < 3),
            "outside 00:00–03:00 and 20:00–24:00",
        ),
        (DAYS, 1200, lambda t: t.month.isin([12, 1]), "1 Feb to 30 Nov"),
        (DAYS, 1200, lambda t: t.month != 8, "1 Aug to 31 Aug"),
        (DAYS, 1500, lambda t: t.month.isin([5, 6, 7]) & (t.weekday != 0), "1 Aug to 30 Apr; Mon"),
        (DAYS, 1200, lambda t: t.month.isin([12, 1]) | (t == "2021-07-04"), "1 Feb to 30 Nov"),
        (WEEKS, 170, lambda t: t.month.isin([6, 7, 8]), "4 Sep to 3 Jun"),
        (MONTHS, 48, lambda t: t.month == 12, "1 Jan to 30 Nov"),
        (MONTHS, 40, lambda t: t.month.isin([4, 5, 6]), "1 Jul to 31 Mar"),
    ],
)
def test_regular_closures_are_detected(grid, row_count, is_open, expected, closed_value):
    assert describe_closures(grid, row_count, is_open, closed_value) == expected


@each_coding
@pytest.mark.parametrize(("grid", "row_count"), [(HOURS, 1000), (DAYS, 1100), (WEEKS, 160)])
def test_random_outages_are_not_closures(grid, row_count, closed_value):
    generator = np.random.default_rng(1)
    for _ in range(60):
        values = generator.poisson(30, row_count).astype(float)
        for first in generator.integers(row_count, size=generator.integers(1, 4)):
            values[first : first + generator.integers(1, row_count // 6)] = closed_value
        assert detect_closed_periods(values, grid) is None


@each_coding
@pytest.mark.parametrize(
    ("grid", "row_count"), [(HOURS, 700), (DAYS, 42), (DAYS, 800), (WEEKS, 156), (MONTHS, 36)]
)
def test_sparse_demand_is_not_closed(grid, row_count, closed_value):
    generator = np.random.default_rng(2)
    for rate in np.linspace(0.1, 2, 40):
        values = generator.poisson(rate, row_count).astype(float)
        assert detect_closed_periods(np.where(values, values, closed_value), grid) is None


def test_daylight_that_drifts_through_the_year_is_not_opening_hours():
    times = HOURS.get_wall_times(np.arange(24 * 500))
    half_day = 6 - 2.5 * np.cos(2 * np.pi * times.dayofyear / 365)
    assert (
        detect_closed_periods(np.maximum(half_day - abs(times.hour - 12), 0).values, HOURS) is None
    )


@pytest.mark.parametrize(
    ("name", "low", "high", "has_percent_signs", "expected"),
    [
        ("otd", 80, 99, True, 100),
        ("defects", 0.2, 0.9, True, 100),
        ("OccupancyRate", 40, 95, False, 100),
        ("market share", 0.2, 0.95, False, 1),
        ("Auslastung (%)", 40, 95, False, 100),
        ("sales", 40, 95, False, None),
        ("exchange rate", 0.8, 0.99, False, None),
        ("heart_rate", 60, 95, False, None),
        ("growth", 5, 95, True, None),
        ("quota", 80, 120, True, None),
        ("ratio", 0.8, 1.3, False, None),
    ],
)
def test_ceiling_needs_a_percentage(name, low, high, has_percent_signs, expected):
    assert detect_ceiling(name, np.linspace(low, high, 50), has_percent_signs) == expected


def test_values_that_pile_up_at_100_have_a_ceiling():
    values = np.minimum(np.random.default_rng(3).normal(99, 1, 80), 100).round(1)
    assert detect_ceiling("score", values, False) == 100


@pytest.mark.parametrize("seed", range(5))
def test_running_totals_are_told_from_resets_and_growth(seed):
    generator, steps = np.random.default_rng(seed), np.arange(200)
    counts = generator.poisson(12, 200).astype(float)
    assert is_cumulative("cumulative_signups", 5000 + counts.cumsum())
    assert is_cumulative("total users", 5000 + counts.cumsum())
    assert is_cumulative("y", 5000 + (counts * (steps % 7 < 5)).cumsum())
    assert not is_cumulative("cumulative_sales", counts.reshape(2, -1).cumsum(axis=1).ravel())
    assert not is_cumulative("sales_ytd", counts.cumsum())
    assert not is_cumulative("total sales", 1000 + 20 * steps + generator.normal(0, 3, 200))
    assert not is_cumulative("revenue", 100 * 1.02**steps * generator.normal(1, 0.002, 200))
    assert not is_cumulative("population", 5000 + counts.cumsum())
    assert not is_cumulative("fare", 2.0 + steps // 40)
