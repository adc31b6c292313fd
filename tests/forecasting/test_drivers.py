"""Known columns, days of the month and feasts have their full effect, whatever the model."""

from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest
from dateutil.easter import easter

from castclaw_gui.context.holiday_flags import load_calendar
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.model_input import build_model_input
from castclaw_gui.forecasting.transforms import drivers
from tests.forecasting.series import DAYS, HOURS, MONTHS, START, make_problem, predict_model

WEEKS = Grid(start=START, unit="day", step=7)
LUNAR_NEW_YEARS = [
    "2015-02-19", "2016-02-08", "2017-01-28", "2018-02-16", "2019-02-05", "2020-01-25",
    "2021-02-12", "2022-02-01", "2023-01-22", "2024-02-10",
]  # fmt: skip


def build_problem(truth, grid, steps, country=None, seed=0, **columns):
    noise = np.random.default_rng(seed).normal(1, 0.03, len(truth) - steps)
    problem = make_problem(truth[:-steps] * noise, grid, steps, **columns)
    calendar = country and load_calendar(country, grid, len(truth))
    return replace(problem, calendar=calendar, transforms=("drivers",))


def check_forecast(truth, grid, steps, model="seasonal-naive", **options):
    """By default the model is one that sees no covariate."""
    problem = build_problem(truth, grid, steps, **options)
    assert drivers.is_applicable(problem)
    assert predict_model(problem, model).point[0] == pytest.approx(truth[-steps:], rel=0.13, abs=1)


def list_patterns(problem):
    _, removed = drivers.remove_effects(build_model_input(problem, problem.anchor))
    return {pattern for effects in removed for pattern in effects.patterns}


def get_weekly_cycle(times):
    return np.where(times.dayofweek >= 5, 280.0, 400.0)


def count_dates(grid, row_count, dates):
    edges = grid.get_period_starts(np.arange(row_count + 1))
    return np.diff(np.searchsorted(np.array(dates, "M8[s]"), edges))


@pytest.mark.parametrize("week_count", [45, 260])
@pytest.mark.parametrize("factor", [2.5, 0.5])
def test_a_promotion_has_its_full_effect(week_count, factor):
    promotion = 1.0 * (np.random.default_rng(1).random(week_count + 8) < 0.12)
    promotion[[-9, -6, -2]] = 1
    check_forecast(200 * factor**promotion, WEEKS, 8, "naive", promotion=promotion)


@pytest.mark.parametrize("is_additive", [True, False])
def test_an_effect_is_a_sum_or_a_factor_as_the_history_shows(is_additive):
    times, promotion = DAYS.get_wall_times(range(300)), 1.0 * (np.arange(300) % 11 < 2)
    ordinary = np.where(times.dayofweek >= 5, 100.0, 400.0)
    truth = ordinary + promotion * (300 if is_additive else ordinary)
    check_forecast(truth, DAYS, 28, promotion=promotion)


def test_a_price_below_any_in_the_history_follows_its_elasticity():
    price = np.random.default_rng(2).uniform(8, 12, 60)
    price[-2] = 6.5
    check_forecast(1e4 / price**2, WEEKS, 4, "naive", price=price)


def test_each_category_has_its_own_effect_and_a_promotion_its_dip():
    codes = np.array([0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 0] * 8, float)
    truth = 100 * np.array([1, 2.0, 1.3])[codes.astype(int)] * np.where(np.roll(codes, 1), 0.8, 1)
    check_forecast(truth, WEEKS, 11, "naive", campaign=codes)


def test_an_event_that_stops_all_sales_leaves_the_next_days_alone():
    shutdown = np.isin(np.arange(200), [20, 21, 90, 91, 188, 189, 197]) * 1.0
    truth = get_weekly_cycle(DAYS.get_wall_times(range(200))) * (1 - shutdown)
    problem = build_problem(truth, DAYS, 10, shutdown=shutdown)
    point = predict_model(problem, "seasonal-naive").point[0]
    assert point == pytest.approx(truth[-10:], rel=0.13, abs=10)


def test_a_promotion_multiplies_intermittent_demand_and_keeps_its_zeros():
    random = np.random.default_rng(3)
    promotion = 1.0 * (random.random(714) < 0.15)
    demand = random.poisson(0.5 + 1.5 * promotion[:700])
    model_input = build_model_input(make_problem(demand, DAYS, 14, promotion=promotion), 700)
    ordinary, (effects,) = drivers.remove_effects(model_input)
    assert np.array_equal(ordinary.target == 0, demand == 0)
    assert effects.adjustment.factors.max() == pytest.approx(4, rel=0.2)


@pytest.mark.parametrize("marks_hours", [True, False])
def test_an_event_changes_only_its_own_hours(marks_hours):
    times = HOURS.get_wall_times(range(24 * 70))
    is_event_day = np.isin(times.dayofyear - 4, [5, 16, 31, 40, 57, 69])
    is_event = is_event_day & (times.hour >= 18) & (times.hour < 22)
    truth = (100 + 40 * np.sin(times.hour.to_numpy() / 24 * 2 * np.pi)) * (1 + is_event)
    check_forecast(truth, HOURS, 48, match=1.0 * (is_event if marks_hours else is_event_day))


def test_hourly_models_keep_their_flags_of_working_days_and_holidays():
    times = HOURS.get_wall_times(range(24 * 100))
    is_holiday = np.isin(times.dayofyear - 4, [8, 23, 44, 60, 78, 99])
    is_working = (times.dayofweek < 5) & ~is_holiday
    columns = {"holiday": 1.0 * is_holiday, "working": 1.0 * is_working}
    assert not drivers.is_applicable(build_problem(60.0 + 40 * is_working, HOURS, 24, **columns))


def test_the_turn_of_the_month_is_found_without_being_named():
    times = DAYS.get_wall_times(range(430))
    truth = get_weekly_cycle(times) + 400 * ((times.day == 1) | times.is_month_end)
    check_forecast(truth, DAYS, 21)
    assert list_patterns(build_problem(truth, DAYS, 21)) == {"the turn of the month"}


def test_a_payday_that_moves_off_the_weekend_is_found():
    times = DAYS.get_wall_times(range(730))
    paydays = np.busday_offset(times[times.day == 25].to_numpy("M8[D]"), 0, "backward")
    truth = get_weekly_cycle(times) * (1 + np.isin(times.to_numpy("M8[D]"), paydays))
    check_forecast(truth, DAYS, 21)
    assert list_patterns(build_problem(truth, DAYS, 21)) == {
        "the working day on or before day 25 of the month"
    }


@pytest.mark.parametrize("country", ["CN", None])
def test_months_follow_the_lunar_new_year(country):
    grid = Grid(start=datetime(2015, 1, 1), unit="month")
    check_forecast(1000 - 500.0 * count_dates(grid, 100, LUNAR_NEW_YEARS), grid, 4, country=country)


@pytest.mark.parametrize("country", ["GB", "US", None])
def test_weeks_follow_easter_and_christmas(country):
    years = range(2021, 2026)
    truth = 100.0 + 60 * count_dates(WEEKS, 178, [easter(year) for year in years])
    truth += 120 * count_dates(WEEKS, 178, [date(year, 12, 25) for year in years])
    assert truth[-26:].sum() == 26 * 100 + 180
    check_forecast(truth, WEEKS, 26, "naive", country=country)


@pytest.mark.parametrize("grid", [HOURS, DAYS, WEEKS, MONTHS], ids=lambda grid: grid.frequency)
def test_noise_and_outliers_are_not_taken_for_effects(grid):
    for seed in range(10):
        random = np.random.default_rng(seed)
        count = 2000 if grid is HOURS else random.integers(40, 400)
        walk = 100 + random.normal(size=count).cumsum() / 4 + random.standard_t(4, count)
        columns = {"flag": 1.0 * (random.random(count) < 0.2), "noise": random.random(count)}
        assert not drivers.is_applicable(build_problem(walk, grid, 4, seed=seed, **columns))


def test_a_forecast_does_not_depend_on_later_values():
    promotion = 1.0 * (np.arange(100) % 9 == 0)
    problem = build_problem(100 + 100 * promotion, WEEKS, 8, promotion=promotion)
    before = predict_model(problem, "naive", [60]).point
    problem.dataset.columns["y"][60:] *= 1 + promotion[60:]
    assert np.array_equal(before, predict_model(problem, "naive", [60]).point)


def test_a_short_covariate_is_as_short_at_every_origin():
    temperature = np.random.default_rng(4).normal(15, 5, 307)
    problem = build_problem(100 + 4 * temperature, DAYS, 7, temperature=temperature)
    problem = replace(problem, partly_known=(("temperature", 3),))
    for origin in (250, 300):
        known = build_model_input(problem, origin).known[0]
        assert np.array_equal(known[: origin + 3], temperature[: origin + 3])
        assert known[-4:] == pytest.approx(15, abs=4)
        assert not np.isin(known[-4:], temperature[origin:]).any()


@pytest.mark.parametrize(("grid", "steps_per_day"), [(DAYS, 1), (HOURS, 24)])
def test_a_season_starts_on_its_date_at_its_full_level(grid, steps_per_day):
    times = grid.get_wall_times(np.arange(1220 * steps_per_day))
    truth = get_weekly_cycle(times) * np.where(times.month.isin([5, 6, 7]), 1.8, 1)
    assert set(times.month[-14 * steps_per_day :]) == {4, 5}
    check_forecast(truth, grid, 14 * steps_per_day)


@pytest.mark.parametrize("shape", ["gradual", "single year", "one week"])
def test_other_changes_of_level_are_not_yearly_steps(shape):
    times = DAYS.get_wall_times(np.arange(1220))
    factors = {
        "gradual": np.interp(times.dayofyear, [110, 130, 200, 220], [1, 2, 2, 1]),
        "single year": np.where((times.year == 2023) & (times.month > 4), 2, 1),
        "one week": np.where((times.month == 5) & (times.day <= 7), 2, 1),
    }[shape]
    patterns = list_patterns(build_problem(get_weekly_cycle(times) * factors, DAYS, 14))
    assert not any("yearly step" in pattern for pattern in patterns)


@pytest.mark.parametrize(("persistence", "is_removed"), [(0.0, True), (0.9, False)])
def test_an_hourly_price_in_much_noise_is_removed_if_the_noise_is_white(persistence, is_removed):
    random, hours = np.random.default_rng(0), np.arange(1024)
    price = 10 + random.normal(0, 1, len(hours))
    noise = np.convolve(random.normal(0, 0.08, 1000), persistence ** np.arange(50))[:1000]
    truth = 1000 / price * (1 - 0.4 * np.cos(2 * np.pi * hours / 24))
    problem = make_problem(truth[:1000] * np.exp(noise), HOURS, 24, price=price)
    assert drivers.is_applicable(problem) == is_removed
