from datetime import date, datetime

import numpy as np
import pytest

from castclaw_gui.context.holiday_flags import get_holiday_mask, load_calendar, suggest_country
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Grid
from castclaw_gui.system.errors import InvalidInputError

DAYS = Grid(start=datetime(2021, 1, 1), unit="day")


def create_load_dataset(country=None, days=900, seed=0):
    noise = np.random.default_rng(seed).normal(size=days)
    values = (
        100
        + 10 * np.sin(np.arange(days) / 58)
        - 15 * (DAYS.get_wall_times(range(days)).dayofweek >= 5)
    )
    dips = 12 * get_holiday_mask(country, DAYS, days) if country else 0
    return Dataset(DAYS, {"load": values + 2 * noise - dips})


def test_a_holiday_covers_the_local_day():
    grid = Grid(start=datetime(2024, 10, 2), unit="second", step=3600, zone="Europe/Berlin")
    assert np.flatnonzero(get_holiday_mask("de", grid, 72)).tolist() == list(range(22, 46))


def test_a_region_adds_its_own_holidays():
    assert np.flatnonzero(get_holiday_mask("DE", DAYS, 10)).tolist() == [0]
    assert np.flatnonzero(get_holiday_mask("DE-BY", DAYS, 10)).tolist() == [0, 5]


def test_a_calendar_has_names_working_days_and_a_margin_around_the_rows():
    holidays = load_calendar("US", DAYS, 2).holidays
    assert holidays[date(2021, 1, 1)] == "New Year's Day"
    assert (min(holidays), max(holidays)) == (date(2020, 12, 25), date(2021, 1, 18))
    assert load_calendar("CN", DAYS, 30).workdays == (date(2021, 2, 7), date(2021, 2, 20))
    assert load_calendar("IL", DAYS, 30).weekend == (4, 5)


def test_a_month_is_not_a_holiday_because_its_first_day_is():
    assert not get_holiday_mask("DE", Grid(start=datetime(2021, 1, 1), unit="month"), 24).any()


@pytest.mark.parametrize("code", ["XX", "DE-XX", "", "utils", "HolidayBase", "__version__", "BANK"])
def test_an_unknown_calendar_is_refused(code):
    with pytest.raises(InvalidInputError, match="no holiday calendar"):
        get_holiday_mask(code, DAYS, 10)


@pytest.mark.parametrize("country", ["DE", "FR", "US", "CN", "GB", "JP"])
def test_country_is_inferred_from_holiday_dips(country):
    assert suggest_country(create_load_dataset(country), "load", 900) == country


def test_no_country_is_suggested_without_dips_or_from_rows_after_the_limit():
    assert not any(
        suggest_country(create_load_dataset(seed=seed), "load", 900) for seed in range(20)
    )
    assert suggest_country(create_load_dataset("DE"), "load", 80) is None
    assert suggest_country(Dataset(DAYS, {"load": np.full(200, np.nan)}), "load", 200) is None
    assert suggest_country(Dataset(DAYS, {"load": np.ones(200)}), "load", 200) is None
