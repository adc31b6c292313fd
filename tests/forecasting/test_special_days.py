"""Holidays are taken out of the models' input, and put back from their own past."""

from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest

from castclaw_gui.context.holiday_flags import get_holiday_mask, load_calendar
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.fingerprints import compute_fingerprints
from castclaw_gui.forecasting.model_input import build_model_input
from castclaw_gui.forecasting.transforms.effects.day_kinds import DayKind, classify_days
from castclaw_gui.forecasting.transforms.registry import apply_transforms
from castclaw_gui.forecasting.zoo.protocol import Outlook
from tests.forecasting.series import make_problem, predict_model


class Shop:
    """A series with low weekends, whose `truth` a test changes before it builds the problem."""

    def __init__(self, first, origin, day_count, country="DE", slot_count=1):
        step = (
            {"unit": "day"} if slot_count == 1 else {"unit": "second", "step": 86_400 // slot_count}
        )
        self.grid, self.country = Grid(start=datetime.fromisoformat(first), **step), country
        self.origin = self.grid.find_row(datetime.fromisoformat(origin))
        self.steps = day_count * slot_count
        self.times = self.grid.get_wall_times(np.arange(self.origin + self.steps))
        self.is_holiday = get_holiday_mask(country, self.grid, len(self.times))
        self.truth = 100 * np.array([1, 1, 1, 1, 1, 0.8, 0.6])[self.times.dayofweek]

    def mark_dates(self, *month_days):
        return np.isin(self.times.strftime("%m-%d"), month_days)

    def build_problem(self, seed=0, **columns):
        noise = np.random.default_rng(seed).normal(1, 0.03, self.origin)
        problem = make_problem(self.truth[: self.origin] * noise, self.grid, self.steps, **columns)
        return replace(
            problem,
            holidays=self.is_holiday,
            calendar=load_calendar(self.country, self.grid, len(self.times)),
            transforms=("drivers", "special-days"),
        )

    def check_forecast(self, model="ridge", tolerance=0.12, seed=0, **columns):
        point = predict_model(self.build_problem(seed, **columns), model).point[0]
        assert point == pytest.approx(self.truth[self.origin :], rel=tolerance, abs=2)


def classify_dates(country, first, day_count):
    grid = Grid(start=datetime.fromisoformat(first), unit="day")
    days = np.datetime64(first).astype(np.int64) + np.arange(day_count)
    kinds = classify_days(load_calendar(country, grid, day_count), days).kinds
    return [DayKind(kind).name.lower() for kind in kinds]


def test_days_around_a_holiday_are_classified():
    assert classify_dates("DE", "2024-05-06", 8) == [
        "ordinary", "nearby", "eve", "holiday", "bridge", "nearby", "ordinary", "ordinary",
    ]  # fmt: skip
    assert classify_dates("US", "2021-07-03", 4) == [
        "break_weekend",
        "holiday",
        "substitute",
        "return",
    ]
    assert classify_dates("CN", "2012-09-29", 8) == [
        "make_up", *["holiday"] * 4, "substitute", "substitute", "break_weekend",
    ]  # fmt: skip
    assert classify_dates("DE", "2024-12-24", 4) == ["year_end_eve", "holiday", "holiday", "bridge"]


@pytest.mark.parametrize("model", ["seasonal-naive", "ridge"])
@pytest.mark.parametrize(("country", "factor"), [("DE", 0.55), ("US", 1.8), ("FR", 0.0)])
def test_a_holiday_has_the_effect_of_past_holidays_in_every_model(model, country, factor):
    shop = Shop("2022-09-01", "2023-12-22", 14, country)
    shop.truth[shop.is_holiday] *= factor
    shop.check_forecast(model)


def test_a_holiday_without_precedent_is_forecast_like_a_sunday():
    shop = Shop("2023-06-10", "2023-10-02", 3)
    shop.truth[shop.is_holiday] = 60
    shop.check_forecast()


@pytest.mark.parametrize(
    ("country", "major_days", "minor_days"),
    [
        ("US", ["11-23", "12-25"], ["10-09", "11-10", "11-11"]),
        ("DE-BY", ["12-25"], []),
        ("KR", [], []),
    ],
)
def test_holidays_are_ranked_in_any_language(country, major_days, minor_days):
    calendar = load_calendar(country, Grid(start=datetime(2023, 9, 1), unit="day"), 120)
    actual = [
        [f"{day:%m-%d}" for day in days if date(2023, 9, 1) < day < date(2024, 1, 1)]
        for days in (calendar.major_days, calendar.minor_days)
    ]
    assert actual == [major_days, minor_days]


def test_a_first_major_holiday_is_not_forecast_like_the_minor_ones_before_it():
    shop = Shop("2023-09-10", "2023-11-23", 1, "US")
    shop.truth[shop.is_holiday] *= 0.95
    shop.truth[shop.mark_dates("11-23")] = 60
    shop.check_forecast(tolerance=0.2)


def test_a_first_minor_holiday_is_not_forecast_like_the_others_before_it():
    shop = Shop("2023-06-25", "2023-10-09", 1, "US")
    shop.truth[shop.is_holiday] = 60
    shop.truth[shop.mark_dates("10-09")] = 85
    shop.check_forecast()


def test_a_major_holiday_is_lower_than_a_sunday_that_only_shifts_the_activity():
    shop = Shop("2023-09-10", "2023-11-23", 1, "US", slot_count=4)
    is_rest_day = shop.times.dayofweek >= 5
    shop.truth = np.where(is_rest_day == (shop.times.hour < 12), 50.0, 150.0)
    point = predict_model(shop.build_problem(), "seasonal-naive").point[0]
    assert 25 < point.mean() < 70


@pytest.mark.parametrize("transition_hours", [1, 13])
def test_an_effect_jumps_at_midnight_only_if_past_ones_did(transition_hours):
    shop = Shop("2023-01-01", "2023-10-03", 1, slot_count=24)
    kernel = np.ones(transition_hours) / transition_hours
    is_closed = shop.is_holiday | (shop.times.dayofweek == 6)
    shop.truth = 100 - 50 * np.convolve(is_closed, kernel)[: len(is_closed)]
    shop.check_forecast("seasonal-naive", tolerance=0.2)


@pytest.mark.parametrize(("factor", "is_bypassed"), [(0.96, True), (0.4, False)])
def test_an_effect_near_the_noise_is_mixed_with_the_plain_forecast(factor, is_bypassed):
    shop = Shop("2023-07-01", "2023-10-03", 1, slot_count=4)
    shop.truth = np.where(shop.is_holiday | (shop.times.dayofweek == 6), 100 * factor, 100)
    problem = replace(shop.build_problem(), transforms=("special-days",))
    transformed = apply_transforms(problem.transforms, build_model_input(problem, shop.origin))
    assert (transformed.bypass is not None) == is_bypassed
    plain = predict_model(replace(problem, transforms=()), "naive").point[0]
    with_effects = transformed.restore(Outlook(np.full(4, transformed.model_input.target[-1])))
    weight = transformed.bypass_weight
    expected = weight * plain + (1 - weight) * with_effects.point
    assert predict_model(problem, "naive").point[0] == pytest.approx(expected)


def test_each_holiday_and_its_eve_follow_their_own_past():
    shop = Shop("2020-11-01", "2023-12-22", 12)
    shop.truth[shop.is_holiday] *= 0.8
    shop.truth[shop.mark_dates("12-25", "12-26")] *= 0.4
    shop.truth[shop.mark_dates("12-23", "12-24")] *= 1.7
    shop.check_forecast(tolerance=0.2)


def test_bridge_days_and_make_up_days_are_learnt():
    shop = Shop("2021-01-01", "2024-05-08", 4)
    shop.truth[shop.is_holiday] = 50
    shop.truth[np.roll(shop.is_holiday, 1) & ~shop.is_holiday & (shop.times.dayofweek == 4)] = 70
    shop.check_forecast()
    shop = Shop("2023-01-01", "2023-10-05", 5, "CN")
    shop.truth[shop.is_holiday] = 50
    shop.truth[np.isin(shop.times.date, load_calendar("CN", shop.grid, 365).workdays)] = 100
    assert list(shop.truth[-5:]) == [50, 50, 100, 100, 100]
    shop.check_forecast()


def test_a_holiday_has_its_own_shape_within_the_day():
    shop = Shop("2023-01-01", "2023-10-03", 1, slot_count=24)
    is_morning, is_evening = (abs(shop.times.hour - hour) <= 2 for hour in (8, 19))
    shop.truth *= 1 + np.where(shop.is_holiday, 0.6 * is_evening, is_morning)
    shop.check_forecast(tolerance=0.15)


def test_the_days_after_a_holiday_are_not_dragged_by_it():
    shop = Shop("2023-01-01", "2023-10-04", 7)
    shop.truth[shop.is_holiday] *= 0.3
    shop.check_forecast("seasonal-naive")


def test_a_series_of_both_signs_has_additive_effects():
    shop = Shop("2022-06-01", "2023-10-02", 3)
    shop.truth = shop.truth - 75 - 60 * shop.is_holiday
    shop.check_forecast(tolerance=0.15)


def test_a_column_that_marks_holidays_does_not_count_them_twice():
    shop = Shop("2022-01-01", "2023-10-02", 3)
    shop.truth[shop.is_holiday] *= 0.5
    shop.check_forecast(is_working=1.0 * (~shop.is_holiday & (shop.times.dayofweek < 5)))


def check_same_as_plain(problem):
    plain = predict_model(replace(problem, transforms=()), "ridge").point
    transformed = predict_model(replace(problem, transforms=("special-days",)), "ridge").point
    assert np.array_equal(plain, transformed)


def test_nothing_changes_far_from_a_holiday_or_where_holidays_have_no_effect():
    shop = Shop("2022-01-01", "2023-08-01", 7)
    shop.truth[shop.is_holiday] *= 0.5
    check_same_as_plain(shop.build_problem())
    check_same_as_plain(Shop("2022-01-01", "2023-10-02", 3).build_problem())


def test_other_holidays_without_effect_do_not_refute_a_first_major_holiday():
    def is_transformed(first, origin):
        problem = Shop(first, origin, 1).build_problem()
        model_input = build_model_input(problem, problem.anchor)
        return apply_transforms(("special-days",), model_input).model_input is not model_input

    assert is_transformed("2023-01-10", "2023-12-25")
    assert not is_transformed("2023-01-10", "2023-10-03")


def test_a_measurement_that_follows_holidays_is_left_to_tell_the_models():
    shop = Shop("2022-01-01", "2023-10-02", 3)
    shop.truth[shop.is_holiday] = 60
    noise = np.random.default_rng(1).normal(1, 0.03, len(shop.truth))
    check_same_as_plain(shop.build_problem(load_forecast=shop.truth * noise))


def test_a_forecast_does_not_depend_on_later_values():
    shop = Shop("2022-01-01", "2023-12-30", 7)
    shop.truth[shop.is_holiday] *= 0.5
    problem, origin = shop.build_problem(), shop.origin - 8
    before = predict_model(problem, "ridge", [origin]).point
    problem.dataset.columns["y"][origin:] *= 3
    assert np.array_equal(before, predict_model(problem, "ridge", [origin]).point)


def test_a_holiday_just_after_the_horizon_changes_the_fingerprint():
    problem = Shop("2023-01-01", "2023-08-01", 7).build_problem()
    holidays = problem.calendar.holidays | {date(2023, 8, 8): "A jubilee"}
    calendar = replace(problem.calendar, holidays=holidays)
    origins = [problem.anchor - 100, problem.anchor]
    before, after = (
        compute_fingerprints(p, origins) for p in (problem, replace(problem, calendar=calendar))
    )
    assert list(before == after) == [True, False]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(2))
def test_short_gappy_constant_and_sparse_histories_give_finite_forecasts(seed):
    random = np.random.default_rng(seed)
    for _ in range(20):
        origin = np.datetime64("2023-12-20") + np.timedelta64(random.integers(14), "D")
        first = origin - np.timedelta64(random.choice([1, 3, 12, 30, 60, 400]), "D")
        shop = Shop(
            str(first), str(origin), 3, random.choice(["DE", "CN", "IL"]), random.choice([1, 4])
        )
        flags = 1.0 * (random.random(len(shop.truth)) < 0.2)
        shop.truth *= 1 + flags
        shop.truth *= random.choice([0, 1, 1, -1, 1e-9, 1e9])
        shop.truth[random.random(len(flags)) < random.choice([0, 0.7])] = 0
        shop.truth[1:][random.random(len(flags) - 1) < random.choice([0, 0.1, 0.9])] = np.nan
        price = np.where(
            random.random(len(flags)) < random.choice([0, 0.5, 1]),
            np.nan,
            random.random(len(flags)),
        )
        problem = shop.build_problem(seed, flags=flags, price=price)
        assert np.isfinite(predict_model(problem, "naive").point).all()
