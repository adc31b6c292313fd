"""Maps month names in several languages to month numbers."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache

_ENGLISH_NAME_TEXT = (
    "january february march april may june july august september october november december"
)
ENGLISH_MONTHS = {
    form: number
    for number, name in enumerate(_ENGLISH_NAME_TEXT.split(), 1)
    for form in (name, name[:3], name[:4])
}
_ROMAN_NUMERAL_TEXT = "i ii iii iv v vi vii viii ix x xi xii"
ROMAN_NUMERALS = {name: number for number, name in enumerate(_ROMAN_NUMERAL_TEXT.split(), 1)}
LOCALES = "de de_AT fr es pt it nl sv da nb fi pl cs sk hu ro hr sl tr ru uk bg el id ca et lv lt"


def normalize_word(text: str) -> str:
    """Return `text` in lower case, without accents."""
    if text.isascii():
        return text.lower()
    parts = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(c for c in parts if not unicodedata.combining(c)))


def match_month_names(words: Iterable[str]) -> Mapping[str, int]:
    """Return the month numbers by name, in the language that matches most of `words`.

    The language decides, for example, whether "lip" is July or June.
    """
    candidates = set(words)
    if (
        candidates & ROMAN_NUMERALS.keys() - {"i", "ii", "iii", "iv"}
        and len(candidates & ROMAN_NUMERALS.keys()) > 4
    ):
        return ROMAN_NUMERALS
    candidates = {word for word in candidates if len(word) > 2}
    if candidates <= ENGLISH_MONTHS.keys():
        return ENGLISH_MONTHS
    return max(
        [ENGLISH_MONTHS, *_load_month_names()], key=lambda names: len(candidates & names.keys())
    )


@cache
def _load_month_names() -> list[dict[str, int]]:
    from babel.dates import get_month_names

    languages = []
    for locale in LOCALES.split():
        names = {
            normalize_word(name).strip("."): number
            for context in ("format", "stand-alone")
            for width in ("wide", "abbreviated")
            for number, name in get_month_names(width, context, locale).items()
        }
        prefixes = {name[:3]: number for name, number in names.items()}
        ambiguous_prefixes = {
            name[:3] for name, number in names.items() if prefixes[name[:3]] != number
        }
        languages.append({k: v for k, v in prefixes.items() if k not in ambiguous_prefixes} | names)
    languages[0]["mrz"] = 3  # As German spreadsheets write it.
    return languages
