from datetime import date, datetime

import holidays
import pytest

from castclaw_gui.context.holiday_flags import (
    CANDIDATE_COUNTRIES,
    get_coverage_warnings,
    list_holidays,
)
from castclaw_gui.context.holiday_rules import normalize_calendar_code
from castclaw_gui.context.regions import ENGLISH_NAMES, find_calendar_codes
from castclaw_gui.domain.grid import Grid
from castclaw_gui.system.errors import InvalidInputError

YEARS = range(2023, 2025)


@pytest.mark.parametrize(
    ("code", "included", "excluded"),
    [
        ("GB", "2024-04-01 2024-08-26", "2024-01-02 2024-07-12"),
        ("CH", "2024-03-29 2024-04-01 2024-05-20 2024-12-26 2023-12-26", "2024-03-19"),
        ("SE", "2024-06-21 2024-12-24 2024-12-31", "2024-04-30 2024-06-02"),
        ("AU", "2024-06-10 2024-01-26", "2024-11-05"),
        ("CA", "2024-05-20 2024-10-14 2024-12-26", "2024-06-24"),
        ("ES", "2024-03-28", "2024-09-11"),
        ("BR-SP", "2024-02-13", "2024-02-15"),
        ("JP", "2024-01-02 2024-01-03", "2024-01-04"),
        ("DE", "2024-10-03", "2024-01-06 2024-10-31"),
    ],
)
def test_a_calendar_has_the_usual_days_off_and_no_minority_days(code, included, excluded):
    days = set(map(str, list_holidays(code, YEARS)))
    assert set(included.split()) <= days and not days & set(excluded.split())


def test_nationwide_only_gives_the_days_of_format_1():
    for code in CANDIDATE_COUNTRIES:
        expected = dict(holidays.country_holidays(code, years=YEARS))
        assert list_holidays(code, YEARS, nationwide_only=True) == expected
        assert expected.keys() <= list_holidays(code, YEARS).keys()


def test_every_subdivision_can_be_named_in_any_case():
    for country in CANDIDATE_COUNTRIES:
        for subdivision in holidays.country_holidays(country).subdivisions:
            code = f"{country}-{subdivision}"
            assert normalize_calendar_code(code.upper()) == code
            assert normalize_calendar_code(code.lower()) == code
    assert normalize_calendar_code("de-baden-württemberg") == "DE-BW"
    assert date(2024, 9, 24) in list_holidays("ES-BARCELONA", YEARS)
    with pytest.raises(InvalidInputError, match="ENG, NIR, SCT, WLS"):
        normalize_calendar_code("GB-London")


@pytest.mark.parametrize(
    ("code", "year", "expected"),
    [("ES", 2005, "2005 to 2007"), ("IN", 2032, "for 2036,"), ("DE", 2099, "2101 to 2103")],
)
def test_uncovered_years_are_reported(code, year, expected):
    (warning,) = get_coverage_warnings(code, Grid(start=datetime(year, 1, 1), unit="month"), 60)
    assert expected in warning
    assert not get_coverage_warnings(code, Grid(start=datetime(2020, 1, 1), unit="month"), 60)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, "DE-BY") for name in ("Bavaria", "bayern", "Bavarian", "DE-BY")),
        *((name, "AU-NSW") for name in ("NSW", "new south wales", "AU-NSW")),
        *((name, "DE") for name in ("Germany", "german", "DE")),
        ("Scotland", "GB-SCT"),
        ("zurich", "CH-ZH"),
        ("Baden Württemberg", "DE-BW"),
        ("Barcelona", "ES-Barcelona"),
        ("Italian", "IT"),
        ("Belgian", "BE"),
        ("Texan", "US-TX"),
        ("Puerto Rico", "PR"),
        ("Georgia", "GE US-GA"),
        ("Georgia, US", "US-GA"),
        ("WA, Australia", "AU-WA"),
        *((name, "") for name in ("act", "in", "public", "bank", "Atlantis", "Bavaria France", "")),
    ],
)
def test_names_give_calendar_codes(name, expected):
    assert find_calendar_codes(name) == tuple(expected.split())


def test_every_english_name_belongs_to_a_calendar():
    assert [normalize_calendar_code(code) for code in ENGLISH_NAMES] == list(ENGLISH_NAMES)
