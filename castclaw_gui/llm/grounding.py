"""Detects numbers and dates in a model's reply that its sources do not contain."""

import calendar
import re
import unicodedata
from collections.abc import Iterable

_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety "
    "hundreds? thousands? millions? billions? dozens? half halved? twice doubled? tripled? thrice "
    "thirds? quarters? fifths? tenths? noon midnight yesterday today tomorrow"
)
_MONTHS = "|".join(name for name in (*calendar.month_name, *calendar.month_abbr) if name)
_NAMES = "|".join((*calendar.day_name, _NUMBER_WORDS.replace(" ", "|")))
# A date, a time, a version or a percentage counts whole: its digits are no licence for others.
_QUANTITY = re.compile(
    rf"\b(?:\d\d? )?(?:{_MONTHS})\b(?: \d\d?\b)?|(?:\b[vV](?:ersion )?|(?<![\w.])-)?\d+"
    rf"(?:[-:/.,]\d+)*(?: ?%| percent| ?[ap]m\b|[kKMB]\b)?|(?i:\b(?:{_NAMES})(?=s?\b))"
    r"|[零〇一二两三四五六七八九十百千万亿]+"
)


def extract_quantities(text: str) -> set[str]:
    """Return the normalized numbers, dates, times and versions in `text`."""
    normalized = unicodedata.normalize("NFKC", text).replace("−", "-")
    return {
        re.sub(r",(?=\d{3})|ersion| ", "", quantity.lower().replace("percent", "%"))
        for quantity in _QUANTITY.findall(normalized)
    }


def is_grounded(text: str, sources: Iterable[str]) -> bool:
    """Return whether every quantity in `text` occurs in one of `sources`."""
    return extract_quantities(text) <= {
        quantity for source in sources for quantity in extract_quantities(source)
    }
