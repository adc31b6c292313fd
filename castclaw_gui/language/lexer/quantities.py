"""Marks numbers (NUM, PCT), durations (SPAN), versions (VER) and splits (SPLIT)."""

import re
from dataclasses import dataclass
from decimal import Decimal

from castclaw_gui.language.lexer.lexicon import build_term_pattern, load_terms
from castclaw_gui.language.lexer.text import Mark, MarkedText, TextMatch

_DIGITS = (
    r"\d{1,3}(?:[,'_]\d{3}){1,4}(?:\.\d+)?(?!\d)|\d{1,3}(?:\s\d00|\s0\d\d)(?:\s\d{3})*(?!\d)"
    r"|\d{1,15}(?:\.\d+|,\d\d?(?![\d,\])]))?(?:e[+-]?\d\d?)?|\.\d+"
)
_SCALES = {"k": 3, "grand": 3, "m": 6, "mn": 6, "mm": 6, "mil": 6, "mio": 6, "b": 9, "bn": 9}
_PREFIXES = {"": 0, "k": 3, "m": 6, "g": 9, "t": 12}
_POWER = r"([kmgt]?)(wh?)"
_UNITS = (
    r"[kmgt]wh?|watts?|(?:kilo|mega|giga)watts?|eur(?:os?)?|usd|dollars?|gbp|pounds?|nok|sek|dkk"
    r"|yuan|rmb|bucks|[€$£元度]|°\s?[cf]?|degrees?(?: c| f| celsius)?|deg|c|units?|pieces|pcs|items"
    r"|kg|tonnes?|tons?|litres?|liters?|people"
)
_MULTIPLES = {"fortnight": (2, "week"), "decade": (10, "year"), "quarter hour": (15, "minute")}


@dataclass(frozen=True)
class Number:
    """A number from a message, with its unit if one was stated."""

    value: float
    unit: str = ""

    def to_column_unit(self, column: str | None) -> float | None:
        """Return the value in the power or energy unit named in `column`; None if ambiguous."""
        source_unit = re.fullmatch(_POWER, self.unit)
        if not source_unit:
            return self.value
        column_unit = re.search(rf"(?<![a-z/]){_POWER}(?![a-z])", (column or "").lower())
        if column_unit:
            exponent = _PREFIXES[source_unit[1]] - _PREFIXES[column_unit[1]]
            return float(Decimal(str(self.value)).scaleb(exponent))
        # People speak of gigawatts even where their files are in megawatts.
        return None if _PREFIXES[source_unit[1]] > 6 else self.value


@dataclass(frozen=True)
class Duration:
    """A length of time as the message states it: `count` times `unit`."""

    count: float
    unit: str


def mark_labels(text: MarkedText) -> None:
    """Mark splits and versions. Call it before their digits are parsed as numbers or times."""
    part = r"(\d{1,2}(?:\.\d+)?)%?"
    text.rewrite(rf"{part} ?[:/-] ?{part} ?[:/-] ?{part}", _mark_split)
    text.rewrite(
        rf"{part} (?:for )?train\w*\W+{part} (?:for )?val\w*\W+(?:and )?{part} (?:for )?test\w*",
        _mark_split,
    )
    text.rewrite(r"(?:v|version |candidate )#?(\d{1,6})", lambda f: Mark("VER", int(f[1])))


def mark_spans(text: MarkedText) -> None:
    """Replace each duration in `text` with a SPAN mark."""
    units = "(?:" + "|".join(map(build_term_pattern, load_terms("lengths").values())) + ")s?"
    if re.search(r"\bfirst\s+(?:\d+\s+)?(?:day|week|month)", text.normalized):
        # Beside the first week, the last week is that of the same period.
        text.rewrite(r"last(?= (?:week|month|\d+ [a-z]+s)\b)", "final")
    text.rewrite(r"(\d+) (last|past|previous) (?=[a-z]+s\b)", r"\2 \1 ")
    text.rewrite(r"((?:next|the|over) \d+) per (hour|day|week|month)(?: intervals)?", r"\1 \2s")
    text.rewrite(
        r"the (last|past|next|coming) (week|month|quarter)(?! (?:of|in|and a)\b)", r"the \1 1 \2"
    )
    text.rewrite(r"the (quarter|year) (?:ending|ended|to)(?: in)?(?! date)", r"1 \1 ending")
    text.rewrite(
        r"(?:the )?(next|last) (\d+) ([a-z]{3,6}days|weekends)", r"\3 over the \1 \2 weeks"
    )
    text.rewrite(r"([dwh]) ?\+ ?(\d{1,4})", r"\2 \1")
    text.rewrite(rf"(\d+)-(\d+)(?= ?(?:{units})\b)", r"\1 to \2")
    text.rewrite(r"(?:next|coming) (?=decade|fortnight|step|period)", "a ")
    text.rewrite(rf"(\d{{1,6}}) (?:next|coming) (?=(?:{units})(?<=s)\b)", r"next \1 ")
    text.rewrite(
        rf"(?<![\d.])(?<!\d:)((?:(?<![\w-])-)?(?:{_DIGITS}))(?:-| ?)"
        rf"(?:(?:more|full|whole|further|extra) )?({units})",
        lambda match: _mark_duration(float(_parse_decimal(match[1])), match),
    )
    text.rewrite(
        r"(?:an?|another|(?<=the)\s(?=\w+ ahead)|(?=fortnight|\w+(?:-| )ahead)) ?(?:(?:single|full"
        r"|whole|further) )?()(hour|day|week|fortnight|month|quarter|year|decade|step|period)",
        lambda match: _mark_duration(1, match),
    )


def mark_numbers(text: MarkedText) -> None:
    """Replace each remaining number in `text` with a NUM or PCT mark."""
    text.rewrite(r"(?<=[\dk%])-(?=[€$£]?\d)", " to ")
    # Whether the point in "65.000" parts thousands depends on the writer.
    text.rewrite(r"[1-9]\d{0,2}(?:\.\d{3})*(?:\.000|\.\d{3},\d+)", Mark("NODATE", None))
    text.rewrite(
        rf"((?<![\w%])[-+])?(?:[€$£¥]|(?:eur|usd|gbp) ?)?(-)?({_DIGITS})"
        rf"(?: ?(%)|(?: ?({'|'.join(_SCALES)}))?"
        rf"(?: ?({_UNITS})(?: ?(?:/|per) ?[km]wh)?)?)",
        _mark_number,
    )


def _parse_decimal(digits: str) -> Decimal:
    return Decimal(re.sub(r"[,'_\s](?=\d{3})", "", digits).replace(",", "."))


def _mark_number(match: TextMatch) -> Mark:
    scale = _SCALES.get(match[5], 0)
    value = float(_parse_decimal(match[3]).scaleb(scale)) * (
        -1 if "-" in match[1] + match[2] else 1
    )
    if match[4]:
        return Mark("PCT", Number(value))
    unit = re.sub(r"^(?:(k)ilo|(m)ega|(g)iga)?watts?", r"\1\2\3w", match[6])
    # "6m" is never a number of steps: it may as well be months or minutes.
    return Mark("NUM", Number(value, unit or ("m" if scale == 6 else "")))


def _mark_duration(count: float, match: TextMatch) -> Mark:
    lengths = load_terms("lengths")
    unit = next(
        u for u in lengths if re.fullmatch(f"(?:{build_term_pattern(lengths[u])})s?", match[2])
    )
    multiplier, unit = _MULTIPLES.get(unit, (1, unit))
    return Mark("SPAN", Duration(count * multiplier, unit))


def _mark_split(match: TextMatch) -> Mark | None:
    parts = (float(match[1]), float(match[2]), float(match[3]))
    split_keyword = re.search("split|train|valid|ratio", match.regex_match.string)
    is_complete = round(sum(parts), 6) in (1, 10, 100) and not re.search(r"\b0\d", match[0])
    return Mark("SPLIT", parts) if is_complete or (split_keyword and ":" in match[0]) else None
