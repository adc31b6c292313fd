"""Finds the calendar code for the name of a country or a region."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

from castclaw_gui.context.holiday_rules import load_entity

ENGLISH_NAMES = {
    "AT-2": "Carinthia", "AT-3": "Lower Austria", "AT-4": "Upper Austria", "AT-6": "Styria",
    "AT-7": "Tyrol", "AT-9": "Vienna,Viennese", "CA-QC": "Quebecois",
    "CH": "Swiss", "CH-GE": "Geneva", "CH-GR": "Grisons", "CH-LU": "Lucerne",
    "CH-SG": "St Gallen", "CN": "Chinese", "CZ": "Czech,Czech Republic",
    "DE": "German",
    "DE-BY": "Bavaria", "DE-HE": "Hesse", "DE-MV": "Mecklenburg-Western Pomerania",
    "DE-NI": "Lower Saxony", "DE-NW": "North Rhine-Westphalia,NRW", "DE-RP": "Rhineland-Palatinate",
    "DE-SN": "Saxony,Saxon", "DE-ST": "Saxony-Anhalt", "DE-TH": "Thuringia", "DK": "Danish",
    "ES": "Spanish", "ES-AN": "Andalusia", "ES-CL": "Castile and Leon",
    "ES-CM": "Castile-La Mancha", "ES-CN": "Canary Islands,Canaries", "ES-CT": "Catalonia,Catalan",
    "ES-IB": "Balearic Islands,Balearics", "ES-NC": "Navarre", "ES-PV": "Basque Country,Basque",
    "ES-VC": "Valencia", "FI": "Finnish", "FR": "French", "GB": "UK,British,Britain,Great Britain",
    "GB-ENG": "English", "GB-NIR": "Northern Irish", "GB-SCT": "Scottish", "GB-WLS": "Welsh",
    "GR": "Greek", "IE": "Irish", "IT-BZ": "South Tyrol", "IT-FI": "Florence", "IT-GE": "Genoa",
    "IT-MI": "Milan", "IT-NA": "Naples", "IT-PD": "Padua", "IT-RM": "Rome", "IT-TO": "Turin",
    "IT-VE": "Venice", "NL": "Dutch,Holland", "NO": "Norwegian", "PL": "Polish",
    "PT": "Portuguese", "PT-11": "Lisbon", "SE": "Swedish", "TH": "Thai", "TR": "Turkish",
    "US": "US,USA,American",
}  # fmt: skip
"""English names and irregular adjectives that the `holidays` package lacks, comma-separated."""


def find_calendar_codes(name: str) -> tuple[str, ...]:
    """Return the sorted codes that `name` can mean: none if unknown, several if ambiguous.

    `name` is a country, a region, the adjective of either, or a region with its country
    ("Georgia, US"). Case and accents are ignored, except that an abbreviation ("NSW", "DE-BY")
    must be in upper case, because many abbreviations are also words.
    """
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name))
    if codes := _look_up_codes(words):
        return tuple(sorted(codes))
    for index in range(1, len(words)):
        for region, country in ((words[:index], words[index:]), (words[index:], words[:index])):
            countries = _look_up_codes(country)
            candidates = _look_up_codes(region) | _build_abbreviation_index().get(
                " ".join(region), set()
            )
            codes |= {c for c in candidates if "-" in c and c.partition("-")[0] in countries}
    return tuple(sorted(codes))


def _look_up_codes(words: list[str]) -> set[str]:
    text = " ".join(words)
    names, key = _build_name_index(), _normalize_name(text)
    if key in names:
        return set(names[key])
    if codes := _build_abbreviation_index().get(text):
        return {text} if text in codes else set(codes)
    return {code for name in names if key in _derive_adjectives(name) for code in names[name]}


def _derive_adjectives(name: str) -> tuple[str, ...]:
    """Return the forms that a regular adjective can take: Indian, Japanese, Mexican."""
    forms = f"{name}n", f"{name}ese", f"{name}ian", f"{name}i", f"{name[:-1]}ian", f"{name[:-1]}an"
    return (*forms, f"{name[:-2]}an")


def _normalize_name(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).casefold()
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"[\u0300-\u036f]", "", letters)))


@cache
def _list_names() -> list[tuple[str, str]]:
    """Return each name or abbreviation in the package, with its code."""
    from babel import Locale
    from holidays.registry import COUNTRIES

    territories, pairs = Locale("en").territories, []
    for module, (_, country, *_) in COUNTRIES.items():
        pairs += [(name, country) for name in (country, module, territories.get(country, module))]
        entity = load_entity(country)
        aliases = {code: code for code in entity.subdivisions} | dict(entity.subdivisions_aliases)
        pairs += [(name, f"{country}-{code}") for name, code in aliases.items()]
    return pairs


def _is_abbreviation(name: str) -> bool:
    return name == name.upper() and name.isascii()


@cache
def _build_name_index() -> dict[str, set[str]]:
    index = defaultdict(set)
    for name, code in _list_names():
        if not _is_abbreviation(name):
            index[_normalize_name(name)].add(code)
    # These take precedence: the package's "German" is a community of Belgium.
    for code, names in ENGLISH_NAMES.items():
        index.update({_normalize_name(name): {code} for name in names.split(",")})
    # A territory such as Puerto Rico is also listed as a subdivision, with the same days.
    return {
        name: {code for code in codes if code.partition("-")[2] not in codes}
        for name, codes in index.items()
    }


@cache
def _build_abbreviation_index() -> dict[str, set[str]]:
    index = defaultdict(set)
    for name, code in _list_names():
        if _is_abbreviation(name):
            index[name].add(code)
    return dict(index)
