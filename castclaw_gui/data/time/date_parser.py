"""Parses one date or period label into its possible interpretations."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

from castclaw_gui.data.time.month_names import (
    ENGLISH_MONTHS,
    ROMAN_NUMERALS,
    match_month_names,
    normalize_word,
)
from castclaw_gui.domain.column_names import remove_invisible_characters
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.domain.read_options import WeekNumbering

DateParts = tuple[int, int, int]
"""Year, month and day. A year below 100 still lacks its century."""

ORDERS = ("dmy", "mdy", "ymd")
CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AaPp]\.?\s?[Mm]\b\.?)?"
RANGE_END = (
    r"(\s+(-|–|—|to|bis|au|/)\s+|\s*[~–—至]\s*)(\D*\d+\D+\d+\D+\d.*|\d\d?:\d\d.*)$"
    r"|/\d{4}-\d\d-\d\d.*$"
)
_LEVEL_BY_WORD = {
    word: level
    for level, names in {
        "quarter": "q qtr quarter quartal t tr trim trimestre k kv kvartal kwartaal "
        "кв квартал 季度 분기",
        "half": "h s hy half semester semestre halbjahr",
        "week": "w wk week kw woche semaine semana v u 周",
        "month": "m mm month 月 월 月份",
    }.items()
    for word in names.split()
}
_IGNORED_WORD_TEXT = (
    "to st nd rd th er e de del of the p r a f est prov provisional preliminary fy cy yr year "
    "jj г год 年 年度 년 日 일 mon tue wed thu fri sat sun monday tuesday wednesday "
    "thursday friday "
    "saturday sunday utc gmt z dst am pm"
)
_IGNORED_WORDS = frozenset(_IGNORED_WORD_TEXT.split())
_QUARTERS = {name: n for name, n in ROMAN_NUMERALS.items() if n < 5} | dict(
    zip("一二三四", range(1, 5), strict=True)
)
_TOKEN = re.compile(r"\d+|[一二三四第年]|[^\W\d_一二三四第年]+")
_DASH = re.compile(r"\s-\s|–")
_ANNOTATION = re.compile(r"\(.*?\)|\[.*?\]|[¹²³⁰-⁹]+")


@dataclass(frozen=True, slots=True)
class DateLabel:
    """A parsed date or period."""

    level: str
    """Either "day", or the period whose first day represents the label."""
    interpretations: tuple[DateParts | None, DateParts | None, DateParts | None]
    """The date under each of `ORDERS`."""
    seconds: int = 0
    """A time of day written without a colon."""
    week: tuple[int, int] | None = None
    """The year and the week number."""


Tokens = tuple[list[str], list[str]]


def tokenize_label(text: str) -> Tokens:
    """Return the numbers and the words of `text`."""
    text = normalize_word(_DASH.sub(" to ", _ANNOTATION.sub(" ", text)))
    all_tokens = _TOKEN.findall(text.replace("a.m", "am").replace("p.m", "pm"))
    return [token for token in all_tokens if token.isdecimal()], [
        token for token in all_tokens if not token.isdecimal() and token != "第"
    ]


def detect_month_names(labels: list[Tokens]) -> Mapping[str, int]:
    """Return the month numbers by name, in the language that `labels` use."""
    words = {word for numbers, words in labels if 0 < len(numbers) < 3 for word in words}
    words |= {
        word for numbers, words in labels if len(numbers) > 2 for word in words
    } & ENGLISH_MONTHS.keys()
    return match_month_names(
        words - _LEVEL_BY_WORD.keys() - _IGNORED_WORDS | words & ROMAN_NUMERALS.keys()
    )


@lru_cache(maxsize=20_000)
def is_date(text: str) -> bool:
    """Return whether `text` is a date or a period, and not a word or a plain number."""
    text = remove_invisible_characters(text)
    if len(text) > 80 or re.fullmatch(r"\W*[\d ']+([.,]\d*)?([eE][-+]?\d+)?\W*", text):
        return False
    if re.fullmatch(r"\d{4}\s?[-/–]\s?(\d\d|\d{4})", text):
        return True
    hours = re.fullmatch(r"(\d\d?)\s*[-–]\s*(\d\d?)", text)
    if hours and (int(hours[2]) - int(hours[1])) % 24 == 1:
        return False
    day = re.sub(
        rf"(?<!\d){CLOCK}(?!\d)(\s*[-+]\d\d:?(\d\d)?$)?", " ", re.sub(RANGE_END, "", text), count=1
    )
    numbers, words = tokenize_label(day)
    if not numbers or (len(numbers) == 1 and len(numbers[0]) not in (2, 4, 8)):
        return False
    if len(numbers) == 2 and len(numbers[0]) != 8 and re.search(r"^\W*\d+[.,]\d+( |$|%)", text):
        return False
    parsed = parse_label(numbers, words, detect_month_names([(numbers, words)]))
    # An identifier such as A1000 is not a year.
    is_identifier = re.fullmatch(r"(?i)(?![cf]?y)[a-z]{1,3}[-_#]?\d+", text)
    return parsed is not None and not (is_identifier and parsed.level == "year")


def parse_label(
    numbers: list[str], words: list[str], months: Mapping[str, int]
) -> DateLabel | None:
    """Parse a label's `numbers` and `words`. Return None if they are no date or period."""
    if not numbers or any(len(number) > 14 for number in numbers):
        return None
    if len(numbers[0]) in (8, 10, 12, 14):
        first = numbers[0]
        rest = [first[8:]] if first[8:] else []
        numbers = [first[:4], first[4:6], first[6:8], *rest, *numbers[1:]]
    named_months = [months[word] for word in words if word in months]
    unknown_words = [word for word in words if word not in months and word not in _IGNORED_WORDS]
    if (
        named_months
        and "to" in words
        and len(numbers[-1]) == 4
        and len(numbers) > 1
        and not unknown_words
    ):
        return _parse_range_start(numbers, named_months)
    if named_months and len(numbers) >= 2 and not (len(numbers) == 3 and len(numbers[2]) == 4):
        return (
            _parse_named_month_date(numbers, named_months[-1], words)
            if len(unknown_words) <= 2
            else None
        )
    if len(numbers) >= 3:
        return _parse_numeric_date(numbers, words) if len(unknown_words) <= 3 else None
    return _parse_period(numbers, named_months, unknown_words, "fy" in words)


def _validate_date(year: str, month: str | int, day: str | int) -> DateParts | None:
    parts = int(year), int(month), int(day)
    if len(year) not in (2, 4) or len(str(month)) > 2 or len(str(day)) > 2:
        return None
    if 2400 < parts[0] < 2700:  # The Buddhist era, as Thai spreadsheets count.
        parts = parts[0] - 543, *parts[1:]
    try:
        date(parts[0] if len(year) == 4 else 2000 + parts[0], *parts[1:])
    except ValueError:
        return None
    return parts if len(year) == 2 or parts[0] >= 1000 else None


def _build_day_label(
    interpretations: tuple[DateParts | None, DateParts | None, DateParts | None],
    clock: list[str],
    words: list[str],
) -> DateLabel | None:
    if len(clock) == 1 and len(clock[0]) in (4, 6):
        clock = re.findall("..", clock[0])
    hour, minute, second = [*map(int, clock), 0, 0, 0][:3]
    if clock and ("am" in words or "pm" in words):
        hour = hour % 12 + 12 * ("pm" in words)
    seconds = hour * 3600 + minute * 60 + second
    if not any(interpretations) or len(clock) > 4 or minute > 59 or seconds > DAY_SECONDS:
        return None
    return DateLabel("day", interpretations, seconds)


def _parse_named_month_date(numbers: list[str], month: int, words: list[str]) -> DateLabel | None:
    a, b, *clock = numbers
    day_first, year_first = _validate_date(b, month, a), _validate_date(a, month, b)
    if len(a) == 4 or len(b) == 4:
        day_first = year_first = day_first or year_first
    return _build_day_label((day_first, day_first, year_first), clock, words)


def _parse_range_start(numbers: list[str], months: list[int]) -> DateLabel | None:
    """Return the start of a range such as "Dec 30 - Jan 5, 2025"."""
    years = [number for number in numbers if len(number) == 4]
    year = str(int(years[0]) - (len(years) == 1 and months[0] > months[-1]))
    if len(numbers[0]) == 4:
        return _build_period_label("month", _validate_date(year, months[0], 1))
    return _build_period_label("day", _validate_date(year, months[0], numbers[0]))


def _parse_numeric_date(numbers: list[str], words: list[str]) -> DateLabel | None:
    a, b, c, *clock = numbers
    if len(a) == 4:
        parts = _validate_date(a, b, c)
        return _build_day_label((parts, parts, parts), clock, words)
    return _build_day_label(
        (_validate_date(c, b, a), _validate_date(c, a, b), _validate_date(a, b, c)), clock, words
    )


def _build_period_label(level: str, parts: DateParts | None) -> DateLabel | None:
    return parts and DateLabel(level, (parts, parts, parts))


def _parse_period(
    numbers: list[str], named_months: list[int], unknown_words: list[str], is_fiscal: bool
) -> DateLabel | None:
    ordinals = [str(_QUARTERS[word]) for word in unknown_words if word in _QUARTERS]
    levels = {_LEVEL_BY_WORD.get(word) for word in unknown_words if word not in _QUARTERS}
    if None in levels or len(levels) > 1:
        return None
    level = levels.pop() if levels else "quarter" if ordinals else None
    numbers = numbers + ordinals[:1]
    if named_months:
        return _build_period_label("month", _validate_date(numbers[0], named_months[0], 1))
    if len(numbers) == 1:
        is_whole_year = level is None and (len(numbers[0]) == 4 or is_fiscal)
        return (
            _build_period_label("year", _validate_date(numbers[0], 1, 1)) if is_whole_year else None
        )
    count, year = sorted(numbers[:2], key=len)
    if len(year) != 4 and (level != "quarter" or ordinals):
        if ordinals:
            return None
        a, b = numbers[:2]
        interpretations = (
            _validate_date(b, a, 1),
            _validate_date(b, a, 1),
            _validate_date(a, b, 1),
        )
        return (
            DateLabel("month", interpretations)
            if any(interpretations) and not unknown_words
            else None
        )
    if "jj" in unknown_words or not int(count):
        return _build_period_label("year", _validate_date(year, 1, 1))
    if level == "week":
        return _build_week_label(int(year), int(count))
    months = {"quarter": 3, "half": 6}.get(level or "", 1)
    return _build_period_label(
        level or "month", _validate_date(year, (int(count) - 1) * months + 1, 1)
    )


def get_week_start(year: int, week: int, numbering: WeekNumbering = "iso") -> date:
    """Return the first day of `week` in `year`.

    Unless it starts on 1 January, week 1 contains 4 January, as in ISO 8601. Weeks past the year's
    end continue into the next.
    """
    if numbering == "january":
        return date(year, 1, 1) + timedelta(weeks=week - 1)
    january_fourth = date(year, 1, 4)
    return january_fourth + timedelta(
        days=7 * (week - 1) - (january_fourth.weekday() + (numbering == "sunday")) % 7
    )


def _build_week_label(year: int, week: int) -> DateLabel | None:
    if not (1 <= week <= 53 and 1001 <= year < 9999):
        return None
    monday = get_week_start(year, week)
    parts = monday.year, monday.month, monday.day
    return DateLabel("week", (parts, parts, parts), week=(year, week))
