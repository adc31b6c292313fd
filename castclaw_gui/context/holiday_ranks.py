"""Ranks holidays by how much of a country's activity they stop, which no category tells."""

import re
from collections.abc import Iterable
from datetime import date

from castclaw_gui.context.holiday_rules import list_english_names

MAJOR_PATTERN = re.compile(r"Christmas( Day)?")
"""Matches the English name of a holiday on which even shops and leisure close."""
ORDINARY_CHRISTMAS_COUNTRIES = frozenset(
    {"BD", "HK", "ID", "IN", "IQ", "JO", "KR", "LK", "MM", "MO", "MY", "PK", "SG", "SY", "TW"}
)
"""Christmas is a public holiday here, but not the main family holiday."""
US_MAJOR_PATTERN = re.compile(r"Christmas Day|Thanksgiving( Day)?")
US_MINOR_PATTERN = re.compile(
    r".*(Luther King|Washington|President|Juneteenth|Columbus|Indigenous|Veterans).*"
)
"""Matches the federal holidays on which most private employers stay open, and their substitutes."""


def list_ranked_days(code: str, years: Iterable[int]) -> tuple[set[date], set[date]]:
    """Return the major and the minor holidays of the normalised `code` in `years`."""
    country = code.partition("-")[0]
    if country in ORDINARY_CHRISTMAS_COUNTRIES:
        return set(), set()
    names = [item for year in years for item in list_english_names(code, year)]
    major_pattern = US_MAJOR_PATTERN if country == "US" else MAJOR_PATTERN
    return (
        {day for day, name in names if major_pattern.fullmatch(name)},
        {day for day, name in names if country == "US" and US_MINOR_PATTERN.fullmatch(name)},
    )
