"""Rewrites the dates, times and sizes of prose to the forms that the lexer knows."""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

MONTH = "|".join(name.lower() for name in calendar.month_abbr[1:])
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_FRACTIONS = {"third": 3, "quarter": 4, "fifth": 5, "tenth": 10}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
_MULTIPLES = {"doubl": 2, "twic": 2, "tripl": 3, "trebl": 3, "thric": 3, "quadrupl": 4}
_MULTIPLES |= {"quintupl": 5}
_HOUR_WORDS = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_ORDINAL_WORDS = (
    "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth|thirteenth"
    "|fourteenth|fifteenth|sixteenth|seventeenth|eighteenth|nineteenth|twentieth"
)
_ORDINALS = {word: n for n, word in enumerate(_ORDINAL_WORDS.split("|"), 1)} | {"thirtieth": 30}
_TENS = {"": 0, "twenty": 20, "thirty": 30}
_TIME_UNIT = r"(?:hour|day|week|month|year|term|time|past|marathon)"
_CLOCK = r"\d\d?(?::\d\d(?: ?[ap]m)?| ?[ap]\.?m\b)"
_FOUR_DIGIT_TIME = r"([01]\d|2[0-4])([0-5][05])"
_WEEKDAY_WITH_NUMBER = re.compile(
    rf"(?i)\b({_WEEKDAY}) (\d\d?)(?=[,.;)](?!\d)|$| ?(?:-|to|until|and) ?{_WEEKDAY})"
)
_REWRITES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"[*_`\"“”]{2,}|[*`\"“”~]", ""),
    (r"[–—−]", "-"),
    (r"’", "'"),
    (r"(?<=[a-z]) ?= ?(?=\w)", ": "),
    (r"\b(from|until|to):(?= \w)", r"\1"),
    (r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d)(?::\d\d(?:\.\d+)?)?Z?", r"\1 \2"),
    (r" \((?:inclusive|included|that(?:'s| is) \d[^)]* in [^)]*)\)", ""),
    (r"\b(?:to|until|and) ([\w :-]{4,20}?),? \(?(?:exclusive|excluded)\b\)?", r", reopening on \1"),
    (r"\bwon'?t\b", "will not"),
    (r"\b(was|were|is|did|does)nt\b", r"\1 not"),
    (r"\bshould'?ve", "should have"),
    (r"\bclsd\b", "closed"),
    (r"\bmidnight (?:going )?into", "00:00 on"),
    (r"\b(?:the|its|our) (?:last|final) day(?: of the \w+)? (?:is|will be)", "it ends on"),
    (
        r"(?:^afterwards?|^after that|(?<=, and )then),? (.*) for (\w+ (?:hour|day)s?)",
        r"for the following \2 \1",
    ),
    (r"\b\d+(?:st|nd|rd|th) (?=annual|anniversary|edition|floor|street|avenue)", ""),
    (r"(?:(?<=% )|(?<=cent ))lift\b|\blift(?= of \d)", "uplift"),
    (
        rf"\b(?:{_HOUR_WORDS})(?= (?:(?:in the|tomorrow|this) (?:morn|aftern|even)|o'clock|[ap]m\b"
        r"|at night))",
        lambda m: str(_HOUR_WORDS.split("|").index(m[0].lower()) + 1),
    ),
    (
        rf"(?<=the )(twenty|thirty|)[- ]?({'|'.join(_ORDINALS)})"
        rf"(?:(?: day)?(?= of (?:{MONTH}))|(?=[.,;]| to the ))",
        lambda m: f"{_TENS[m[1].lower()] + _ORDINALS[m[2].lower()]}th",
    ),
    (rf"\bby (\d\d?) ((?:{MONTH})[a-z]*)", r"by \2 \1"),
    (
        rf"\b((?:{MONTH})[a-z]*) \d\d?(?:, \d\d?)*,? (?:and|&) \d\d?\b(?![.:]\d| ?(?:%|[ap]m))",
        lambda m: re.sub(r"(, |and |& )(?=\d)", rf"\1{m[1]} ", m[0]),
    ),
    (
        rf"(?<![\w/.-])(?=0\d{{3}}|\d{{4}}\D{{1,7}}\d{{4}} ?(?:h|local|z\b|utc)){_FOUR_DIGIT_TIME}"
        rf"( ?(?:-|to|until|and) ?){_FOUR_DIGIT_TIME}(?!\d)",
        r"\1:\2\3\4:\5",
    ),
    (rf"\b((?:off|(?:start|begin|stop)s?) at) {_FOUR_DIGIT_TIME}\b(?!-)", r"\1 \2:\3"),
    (rf"\b{_FOUR_DIGIT_TIME}(?= (?:to|until) (?:midnight|noon))", r"\1:\2"),
    (r"\bcan't|\bcannot", "can not"),
    (r"n't\b", " not"),
    (r"'ll\b", " will"),
    (r"'re\b", " are"),
    (r"\bnon-?negative|\b(?:never|not) (?:be )?negative", "at least 0"),
    (r"\b(?:on )?that day and the (?:next|following)(?: day| one)?", "for 2 days"),
    (r"\b(?:till?|thru)\b", "until"),
    (r"\b(?:up to|until),? but not including", ", reopening on"),
    (r"^morning\b|\b(?:including|incl\.?) (?:the )?weekends?|\bweekends? (?:included|too)", ""),
    (r"\b(?:seven|7) days a week|\bfor a long weekend", ""),
    (r"(?<=[\deorxnt] )nights\b(?<!at nights)", "days"),
    (r"(?<=\d)(?: o'clock)? (?:in the (?:afternoon|evening)|at night)", " pm"),
    (r"\b(at|from|to|until) (\d\d?) ([a-z]+) (?:evening|afternoon|night)", r"\1 \2 pm \3"),
    (r"(?<=\d)(?: o'clock)? in the morning", " am"),
    (r"\b(at|from|to|until) (\d\d?) ([a-z]+) morning", r"\1 \2 am \3"),
    (r"\bcar[- ]?park", "parking"),
    (r"\b(?:the )?weekend(?: of|,)? \(?(?=\w+ \d|\d\d?(?![\d,]))", "for 2 days on "),
    (r"\bfrom th(?:at|is) (?:date|day|point|moment)(?: on\w*)?|\bfrom day one", "from then"),
    (r"\b(it|that)'s now", r"\1 is now"),
    (r"\b(?:up )?(?:to|until|through) (?:and )?including\b|\bthrough (?:to|until)\b", "through"),
    (r" (?:consecutive|straight|successive|calendar)(?= (?:hour|day|week|night))", ""),
    (r"\b(\d\d)(\d\d) ?(?:hrs|h)\b", r"\1:\2"),
    (r"(\d:\d\d) ?(?:hrs|h|utc|gmt|ces?t|local time)\b", r"\1"),
    (r"\b(?:12 )?(?:midday|noon)\b", "12:00"),
    # A weekday beside its date adds nothing, and would be read as a second date.
    (rf"\b{_WEEKDAY}\.?,? (?:the )?(?=\d\d?(?:st|nd|rd|th)\b(?! (?:of )?(?:{MONTH})))", "the "),
    (
        rf"\b(?:(?:this|next|last) (?:coming )?)?{_WEEKDAY}\.?,? (?:the )?"
        rf"(?=(?:{MONTH})[a-z]*\.? \d|\d{{4}}-|\d\d?(?:st|nd|rd|th)? (?:of )?(?:{MONTH})"
        rf"|\d\d?(?:,| ?-| (?:to|until|through|and)) (?:{_WEEKDAY} )?\d\d?\w* (?:{MONTH}))",
        "",
    ),
    (rf"((?:{MONTH})[a-z]* \d\d?) to (?={_CLOCK})", r"\1 until "),
    (
        r"\b(?:for )?the (?:rest|remainder) of (?:the|that) day|until (?:the )?end of (?:the "
        r"|that )?day",
        "until 00:00",
    ),
    (rf"({_CLOCK}) (?:on )?(?:the )?(?:next|following) (?:day|morning)", r"\1"),
    (r"\bthe (?:next|following) day\b", "the day after"),
    (
        r"(?<!and )\bthe (hour|day|week) (?=(?:before|after)\b(?! tomorrow| next| yesterday))",
        r"the 1 \1 ",
    ),
    (r"\b(first|final) (hour|day)\b(?! of (?:trad|the month))(?! is|:)", r"\1 1 \2"),
    (r"\b(this|last) year\b(?:'s)?", r"\1 time"),
    (r"\b(?:yesterday|today|this morning|last \w+)'s|\bgood (?:morning|afternoon|evening)", "the"),
    (
        r"(\d(?: ?[a-z/%]+){0,3}?)(?<! for) (?:an?|per|each|every|/) ?(hour|day|night|week)"
        r"\b(?! from)",
        r"\1 per_\2",
    ),
    # The lexer would widen a range with minutes to whole hours.
    (r"(\d:[0-5]\d) ?(?:-|to|until|and) ?(?=\d\d?:\d\d)", r"\1 right until "),
    (rf"(\dpm) ?(?:-|to|until) ?(?=\d\d?am (?:on )?{_WEEKDAY})", r"\1 right until "),
    (r"\b(one|two|three|four)[- ]and[- ]a[- ]half", lambda m: f"{_COUNTS[m[1].lower()]}.5"),
    (r"\bhalf as (?:much|many|high|busy)(?: \w+)? again", "1.5 times"),
    (
        rf"\b({'|'.join(_COUNTS)})[- ]({'|'.join(_FRACTIONS)})s?\b(?! (?:of an hour|past|to \d))",
        lambda m: f"{100 * _COUNTS[m[1].lower()] / _FRACTIONS[m[2].lower()]:.6g}%",
    ),
    (r"\bhalv(?:e[sd]?|ing)\b|\b(?:cut|slashed) in half", "fall by 50%"),
    (
        rf"(?<!first )(?<!second )\b(?:a |one[- ])?half\b(?![- ](?:an? |of the )?{_TIME_UNIT})",
        "50%",
    ),
    (
        rf"\b({'|'.join(_MULTIPLES)})(?:e[sd]?|ing)\b(?![- ](?:an? {_TIME_UNIT}|daily|weekly|check"
        r"|shift|count|book|time|pay|point))",
        lambda m: f"{_MULTIPLES[m[1].lower()]} times",
    ),
    (r"(?<=\w)[- ]?fold\b|(?<=\d) ?[x×](?![\w])", " times"),
    (r"(?<![\w])[x×](\d[\d.]*\d|\d)", r"\1 times"),
)
"""Rewrites to the forms that the lexer and the briefing's patterns know."""


def normalize_text(text: str, now: datetime) -> str:
    """Return `text` with its rewrites applied. `now` resolves dates that have several readings."""
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    text = re.sub(r"(?i)(?<=day of )this month", f"{now:%B}", text)
    text = _WEEKDAY_WITH_NUMBER.sub(lambda match: _resolve_day_number(match, now), text)
    return re.sub(r"\b(\d\d?)/(\d\d?)/(\d{4})\b", lambda m: _resolve_date_order(m, now), text)


def _resolve_day_number(match: re.Match[str], now: datetime) -> str:
    """Return a date such as "Mon 15" in ISO 8601, if a day near `now` has that name and number."""
    for day in (now + timedelta(days=offset) for offset in range(-14, 45)):
        if (f"{day:%a}".lower(), day.day) == (match[1][:3].lower(), int(match[2])):
            return f"{day:%Y-%m-%d} "
    return match[0]


def _resolve_date_order(match: re.Match[str], now: datetime) -> str:
    """Return a date such as 05/03/2024 in ISO 8601, in the order that puts it nearer to `now`."""
    first, second, year = map(int, match.groups())
    readings = []
    for month, day in ((first, second), (second, first)):
        with suppress(ValueError):
            readings.append(datetime(year, month, day))
    return f"{min(readings, key=lambda d: abs(d - now)):%Y-%m-%d}" if readings else match[0]
