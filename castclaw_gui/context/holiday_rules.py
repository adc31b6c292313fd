"""Resolves a calendar code to its holidays, using the `holidays` package."""

import warnings
from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from castclaw_gui.system.errors import InvalidInputError

if TYPE_CHECKING:
    from holidays import HolidayBase

MIN_SUBDIVISION_SHARE = 0.6
"""The share of a country's subdivisions that must observe a day for the bare country to have it."""
MAX_ISO_SUBDIVISION_LENGTH = 3
"""Longer subdivision codes name cities, which do not count towards that share."""
PROBE_YEAR = 2025
"""A country with no such day in this year is not searched for them in others: that takes 0.7 s."""
CUSTOMARY_CATEGORIES = {
    "bank": {"AT", "CY", "JP", "KR", "LI", "LU", "SM", "UY"},
    "government": {"FK", "ID"},
    "half_day": {"FO", "IS"},
    "optional": {"BR", "CA", "CH", "CR", "DK", "GL", "HK", "IE", "MO", "TT"},
}
"""For each category, the countries in which it holds usual days off. Elsewhere the same category
holds shortened days or the days of one group. `de_facto` applies wherever it exists."""


@dataclass(frozen=True)
class HolidayYear:
    """One year of a calendar."""

    names: dict[date, str]
    weekend: frozenset[int]
    """Days of the week; Monday is 0."""
    weekend_workdays: frozenset[date]
    """Make-up working days. The package also lists those of other years."""
    is_covered: bool
    """False if the package has no rules, or only some of them, for the year."""


@cache
def load_entity(country: str) -> HolidayBase:
    """Return the package's description of an upper-case country code, with no year populated."""
    import holidays

    return holidays.country_holidays(country, expand=False)


def normalize_calendar_code(code: str) -> str:
    """Return `code` as the package spells it: "es-barcelona" gives "ES-Barcelona".

    Raises `BadInput` if the country or the subdivision is unknown.
    """
    country, _, subdivision = code.strip().partition("-")
    country = country.upper()
    try:
        entity = load_entity(country)
    except (NotImplementedError, TypeError) as error:
        # The package looks a code up among all its names, so one like BANK finds a constant.
        raise InvalidInputError(
            f"There is no holiday calendar for {code}; give an ISO code such as DE or DE-BY."
        ) from error
    if not subdivision:
        return country
    known = {name: name for name in entity.subdivisions} | dict(entity.subdivisions_aliases)
    for name, subdivision_code in known.items():
        if name.casefold() == subdivision.casefold():
            return f"{country}-{subdivision_code}"
    try:
        # The package also accepts withdrawn codes, which it does not list.
        _build_calendar(country, subdivision.upper(), None, None)
    except NotImplementedError as error:
        raise InvalidInputError(
            f"There is no holiday calendar for {code}; the subdivisions of {country} are:"
            f" {', '.join(entity.subdivisions) or 'none'}."
        ) from error
    return f"{country}-{subdivision.upper()}"


@lru_cache(4096)
def load_holiday_year(code: str, year: int, nationwide_only: bool = False) -> HolidayYear:
    """Return the days off of `code` in `year`. See `list_holidays` for `nationwide_only`."""
    country, _, subdivision = normalize_calendar_code(code).partition("-")
    entity = load_entity(country)
    categories = None if nationwide_only else _select_categories(entity)
    calendar, is_complete = _build_calendar(country, subdivision or None, year, categories)
    names = dict(calendar)
    if not (nationwide_only or subdivision) and _has_majority_holidays(country):
        names = _list_majority_holidays(country, year, categories) | names
    is_covered = is_complete and entity.start_year <= year <= entity.end_year
    workdays = frozenset(calendar.weekend_workdays)
    return HolidayYear(names, frozenset(calendar.weekend), workdays, is_covered)


@lru_cache(1024)
def list_english_names(code: str, year: int) -> tuple[tuple[date, str], ...]:
    """Return each public holiday of the normalised `code` in `year`, with its English name."""
    country, _, subdivision = code.partition("-")
    calendar, _ = _build_calendar(country, subdivision or None, year, None, "en_US")
    return tuple((day, name) for day in calendar for name in calendar.get_list(day))


def _select_categories(entity: HolidayBase) -> tuple[str, ...]:
    country = getattr(entity, "country", None)
    return tuple(
        category
        for category in entity.supported_categories
        if category in (entity.default_category, "de_facto")
        or country in CUSTOMARY_CATEGORIES.get(category, ())
    )


@cache
def _has_majority_holidays(country: str) -> bool:
    categories = _select_categories(load_entity(country))
    nationwide, _ = _build_calendar(country, None, PROBE_YEAR, categories)
    subdivisions, counts = _list_subdivisions(country), Counter[date]()
    required_count = MIN_SUBDIVISION_SHARE * len(subdivisions)
    for built_count, subdivision in enumerate(subdivisions, 1):
        calendar, _ = _build_calendar(country, subdivision, PROBE_YEAR, categories)
        counts.update(calendar.keys() - nationwide.keys())
        highest_count = max(counts.values(), default=0)
        if highest_count >= required_count:
            return True
        if highest_count + len(subdivisions) - built_count < required_count:
            break
    return False


def _list_subdivisions(country: str) -> list[str]:
    codes = load_entity(country).subdivisions
    return [code for code in codes if len(code) <= MAX_ISO_SUBDIVISION_LENGTH]


def _list_majority_holidays(
    country: str, year: int, categories: tuple[str, ...] | None
) -> dict[date, str]:
    """Return the days that at least MIN_SUBDIVISION_SHARE of the subdivisions observe."""
    subdivisions = _list_subdivisions(country)
    names: dict[date, Counter[str]] = {}
    for subdivision in subdivisions:
        for day, name in _build_calendar(country, subdivision, year, categories)[0].items():
            names.setdefault(day, Counter())[name] += 1
    return {
        day: counts.most_common(1)[0][0]
        for day, counts in names.items()
        if counts.total() >= MIN_SUBDIVISION_SHARE * len(subdivisions)
    }


def _build_calendar(
    country: str,
    subdivision: str | None,
    year: int | None,
    categories: tuple[str, ...] | None,
    language: str | None = None,
) -> tuple[HolidayBase, bool]:
    """Return the package's calendar, and False if it warned that `year` is incomplete."""
    import holidays

    with warnings.catch_warnings(record=True, action="always") as caught:
        calendar = holidays.country_holidays(
            country, subdivision, year, expand=False, categories=categories, language=language
        )
    return calendar, not any(warning.category is UserWarning for warning in caught)
