"""Marks dates (DAY), resolved relative to the end of the data. An invalid date is NODATE."""

import contextlib
import functools
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, time, timedelta

from dateutil.easter import easter
from dateutil.relativedelta import MO, TH, relativedelta

from castclaw_gui.context.holiday_rules import load_entity
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.lexer.periods import (
    MONTHS,
    ONE_DAY,
    Clock,
    DateReference,
    Period,
    create_offset,
    get_calendar_period,
)
from castclaw_gui.language.lexer.quantities import Duration
from castclaw_gui.language.lexer.text import Mark, MarkedText, TextMatch

MAX_YEAR_DISTANCE = 300
UNKNOWN_FISCAL_YEAR = "I do not know when your fiscal year ends."
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = (
    r"mon(?:day)?|tue(?:s|sday)?|wed(?:s|nesday)?|thu(?:rs?|rsday)?|fri(?:day)?|sat(?:urday)?"
    r"|sun(?:day)?"
)
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_ORDINALS = {"first": 0, "1st": 0, "second": 1, "2nd": 1, "third": 2, "3rd": 2, "fourth": 3}
_ORDINAL = "|".join(_ORDINALS)
_PAST = ("last", "past", "previous", "prior")
_NEXT = "this coming|this|current|next|(?:up)?coming|following"
_MODIFIER = rf"(?:(?:the )?({_NEXT}|{'|'.join(_PAST)}) )?"
_NO_SIZE = r"(?![.,:]\d| ?(?:%|[km]\b|hours?\b|h\b|steps?\b|[ap]m\b))"
_YEAR = rf"(?:,? (?:of |in )?((?:19|20)\d\d|(?:this|next|last) year){_NO_SIZE})?"
_DAY = r"(?<![\d:.])(\d\d?)(?:st|nd|rd|th)?"
_NAMED_DAY = rf"(?:(?:{_WEEKDAY}),? )?(?:the )?{_DAY}"
_TO = r" ?(?:-|to|until|through) ?"
_FISCAL_YEAR = (
    rf"(?:fy|fiscal year|fiscal) ?'?(?:\d\d(?:\d\d)?[/-](?=\d))?(\d\d(?:\d\d)?){_NO_SIZE}"
)
_UNIT = "day|week|month|quarter|year"
_OF_PERIOD = r"(?: (?:of|in) (?:the )?(DAY|forecast|horizon))?"
_THEN_MONTH = rf" ?(?:of )?({_MONTH})\b"
_REWRITES: dict[str, str | Callable[[TextMatch], str]] = {
    rf"(?:the )?({_ORDINAL}) (quarter|half)(?: year)?"
    rf"(?! of (?:the (?:forecast|horizon|day|month)|{_MONTH}))": (
        lambda match: f"{match[2][0]}{_ORDINALS[match[1]] + 1}"
    ),
    r"(?:the )?(?:4th|final) quarter": "q4",
    r"([1-4])([qh])(?= ?(?:fy ?)?\d\d\b)": r"\2\1 ",
    rf"({_FISCAL_YEAR}|20\d\d)[\s-]?([qh][1-4])": r"\3 \1",
    r"(?:cy|calendar(?: year)?) ?(?:20)?(\d\d)": r"in 20\1",
    r"(?<!per\s)(?<!by\s)fy(?! ?'?\d)": "fiscal year",
    rf"({_MONTH}|[qh][1-4])(?: ?'|(?<=\d)[\s-])([0-3]\d){_NO_SIZE}": r"\1 20\2",
    rf"(?:(?:the )?weekend of (?:the )?)?(\d\d?)\w* ?/ ?(\d\d?\w*{_THEN_MONTH})": r"\1 and \2",
    rf"(?:the )?weekend of(?= {_NAMED_DAY}(?:{_TO}| and ))": " ",
    rf"((?:last|next|this) (?:{_WEEKDAY})),? the \d\d?(?:st|nd|rd|th)(?! of)": r"\1",
    rf"(?:{_WEEKDAY}) (\d\d?)({_TO})(?:{_WEEKDAY}) (\d\d?)(?!{_THEN_MONTH}){_NO_SIZE}": (
        r"\1th\2\3th"
    ),
    r"(per week\b[^.?]*?),? \(?mon(?:day)? ?(?:-|to) ?sun(?:day)?\)?": r"\1",
    # Days that share the name of a month, or follow that of a weekday.
    rf"between (\D*\d+\w*) and(?= {_NAMED_DAY}{_THEN_MONTH})": r"from \1 to",
    rf"(?<!by\s){_NAMED_DAY}(?=(?:(?:,|,? and| &| \+) {_NAMED_DAY})+{_THEN_MONTH})": r"\1 \3",
    rf"({_MONTH}) (\d\d?\w*)(?:,| and| &) (?:the )?{_DAY}"
    r"(?=\W*$| (?:by|to|up|down|and)\b|(?<=[a-z]))": r"\1 \2 and \1 \3",
    rf"(?:{_WEEKDAY}),? (?=(?:{_MONTH}) \d|(?:the )?(?:\d\d?(?:st|nd|rd|th)|\d{{4}}-|--))": " ",
    rf"(?:(?<=for)|(?<=so)) the(?= (?:whole |full )?(?:{_UNIT})"
    r"(?! (?:of|after|ahead|before|\w+ing|\d)))": " this",
}
_HOLIDAYS: dict[str, relativedelta | tuple[int, int] | str] = {
    "christmas eve": relativedelta(month=12, day=24),
    "christmas": relativedelta(month=12, day=25),
    "boxing": relativedelta(month=12, day=26),
    "new year eve": relativedelta(month=12, day=31),
    "chinese new year": "Chinese New Year",
    "new year": relativedelta(),
    "valentine": relativedelta(month=2, day=14),
    "labour": relativedelta(month=5, day=1),
    "labor": relativedelta(month=9, day=1, weekday=MO),
    "national day": relativedelta(month=10, day=1),
    "halloween": relativedelta(month=10, day=31),
    "thanksgiving": relativedelta(month=11, day=22, weekday=TH),
    "black friday": relativedelta(month=11, day=23, weekday=4),
    "good friday": (-2, 1),
    "easter sunday": (0, 1),
    "easter monday": (1, 1),
    "easter": (-2, 4),
    "mid-autumn festival": "Mid-Autumn Festival",
    "dragon boat festival": "Dragon Boat Festival",
}
"""An offset from 1 January; the offset from Easter and the length in days; or a Chinese holiday."""

type DateParser = Callable[[TextMatch, Clock], DateReference | None]


def mark_dates(text: MarkedText, clock: Clock) -> None:
    """Replace each date in `text` with a DAY or NODATE mark, resolved against `clock`."""

    def create_mark(parse: DateParser, match: TextMatch) -> Mark | None:
        with contextlib.suppress(ValueError, OverflowError, StopIteration, IndexError):
            if (reference := parse(match, clock)) is None:
                return None
            if abs(reference.future.start.year - clock.now.year) <= MAX_YEAR_DISTANCE:
                return Mark("DAY", reference)
        return Mark("NODATE", None)

    if clock.step_seconds > 27 * 86_400:
        # Data by the month has no days, so "Dec 17" is a month of 2017, and "-10 Jun" a change.
        text.rewrite(rf"(?<=\s)([-+]\d\d?) ({_MONTH})", r"\1 in \2")
        text.rewrite(
            rf"({_MONTH})[\s-]?(\d\d){_NO_SIZE}(?!,? \d{{4}})",
            lambda m: f"{m[1]} 20{m[2]}" if abs(2000 + int(m[2]) - clock.now.year) < 9 else None,
        )
    elif clock.step_seconds >= 86_400 and re.search("average|typical|normal", text.normalized):
        # One day has no average, so "the average Sunday" means every Sunday.
        text.rewrite(
            rf"(?<!last\s)(?<!next\s)(?<!this\s)(?<!to\s)((?:{_WEEKDAY})(?<=day))(?! \d| to)",
            r"\1s",
        )
    for pattern, replacement in _REWRITES.items():
        text.rewrite(pattern, replacement)
    text.rewrite(
        rf"(?:every|each(?: of the)?)(?: upcoming)? ({_WEEKDAY})s?|({_WEEKDAY})(?<=day)s",
        lambda f: Mark("EVERY", Scope(weekdays=(_WEEKDAYS.index((f[1] or f[2])[:3]),))),
    )
    text.rewrite(r"(?<!from\s)mon ?(?:-|to) ?fri", Mark("EVERY", Scope(weekdays=(0, 1, 2, 3, 4))))
    for pattern, parse in _PARSERS.items():
        text.rewrite(pattern, functools.partial(create_mark, parse))


def _create_fixed_date(period: Period) -> DateReference:
    return DateReference(period, period)


def _get_weekdays(word: str) -> tuple[int, ...]:
    if re.fullmatch(_WEEKDAY, word):
        return (_WEEKDAYS.index(word[:3]),)
    return (5, 6) if word == "weekend" else ()


def _resolve_cycle(
    clock: Clock, periods: list[Period], modifier: str, cycle: str, recurrence: Scope | None = None
) -> DateReference:
    """Return the next and the latest of the recurring `periods`, as narrowed by `modifier`."""
    if modifier in _PAST:
        return _create_fixed_date(next(p for p in reversed(periods) if p.end <= clock.now))
    if modifier == "next":
        return _create_fixed_date(next(p for p in periods if p.start >= clock.now))
    future = next(period for period in periods if period.end > clock.now)
    past = next(period for period in reversed(periods) if period.start < clock.now)
    return DateReference(future, past, None if modifier else recurrence, cycle=cycle)


def _resolve_annual(
    clock: Clock,
    modifier: str,
    year: str,
    get_period: Callable[[int], Period],
    recurrence: Scope | None = None,
) -> DateReference:
    if year[:1].isalnum():
        # With data up to 31 December, the coming year is both "this year" and "next year".
        years = {"this": clock.now.year, "last": clock.now.year - 1, "next": clock.last.year + 1}
        return _create_fixed_date(get_period(years.get(year[:4]) or int(year)))
    periods = []
    for candidate_year in range(clock.now.year - 4, clock.now.year + 5):
        with contextlib.suppress(ValueError, IndexError):
            periods.append(get_period(candidate_year))
    return _resolve_cycle(clock, periods, modifier, "year", recurrence)


def _resolve_days(clock: Clock, year: str, month: str, first: str, last: str = "") -> DateReference:
    number = int(month) if month.isdigit() else MONTHS.index(month[:3]) + 1
    if int(last or first) < int(first):
        raise ValueError(f"last day {last} is before first day {first}")

    def get_period(year: int) -> Period:
        start, end = (datetime(year, number, int(day)) for day in (first, last or first))
        return Period(start, end + ONE_DAY)

    return _resolve_annual(clock, "", year, get_period)


def _resolve_months(
    clock: Clock, modifier: str, year: str, first: int, count: int
) -> DateReference:
    """Return `count` months that start `first` months after January, which may be negative."""

    def get_period(year: int) -> Period:
        start = datetime(year, 1, 1) + create_offset("month", first)
        return Period(start, start + create_offset("month", count))

    months = tuple((first + offset) % 12 + 1 for offset in range(count))
    return _resolve_annual(clock, modifier, year, get_period, Scope(months=months))


def _parse_numeric_date(match: TextMatch, clock: Clock) -> DateReference | None:
    orders = {(match[3], match[1])} | ({(match[1], match[3])} if match[2] == "/" else set())
    dates = [
        _resolve_days(clock, match[4], m, d)
        for m, d in orders
        if 0 < int(m) <= 12 and 0 < int(d) <= 31
    ]
    if match[2] == "." and not match[4] and not match.has_context("on|from|until|for"):
        # In "at least 41.25.", a decimal number ends the sentence.
        if not dates or match.has_context("by|at|least|most|above|below"):
            return None
    elif match[2] == "/" and not match[4]:
        # Without a year, it is a date only if one reading is in the forecast or just before it.
        earliest = clock.now - 21 * ONE_DAY
        dates = [d for d in dates if d.future.start < clock.end or d.past.start > earliest]
        return dates[0] if len(dates) == 1 else None
    if len(dates) != 1:
        raise ValueError(f"day and month are ambiguous or invalid in {match[0]!r}")
    return dates[0]


def _parse_month(match: TextMatch, clock: Clock) -> DateReference | None:
    if match[2] == "may" and not (match[1] or match[3]):
        is_verb = match.has_context("i|we|it|they|you|this|that|there|which", "i|not|be|never|well")
        if is_verb or (match.has_context("COL") and match.has_context(after="[a-z]{3,}(?<!and)")):
            return None
        if clock.step_seconds < 86_400 * 7 and not match.has_context(
            "in|of|for|to|until|from|with|through|since"
        ):
            return None
    return _resolve_months(clock, match[1], match[3], MONTHS.index(match[2][:3]), 1)


def _parse_part_of_year(match: TextMatch, clock: Clock) -> DateReference:
    """Parse a quarter, a half or a fiscal year. With no year, it is fiscal if that is defined."""
    count = {"q": 3, "h": 6, "": 12}[match[2][:1]]
    first = (int(match[2][1:] or 1) - 1) * count
    is_fiscal = match[3] or not (match[4][:1].isdigit() or match.has_context("calendar"))
    shift = (clock.fiscal_year_end or 12) - 12 if is_fiscal else 0
    year = match[3].rjust(3, "0").rjust(4, "2") if match[3] else match[4]
    date = _resolve_months(clock, match[1], year, first + shift, count)
    if match[3] and not clock.fiscal_year_end:
        return replace(date, doubt=UNKNOWN_FISCAL_YEAR)
    return replace(date, doubt=f"I took “{match.quote}” as fiscal." * bool(shift and not match[3]))


def _parse_holiday(match: TextMatch, clock: Clock) -> DateReference:
    rule = _HOLIDAYS[" ".join(match[2].split())]

    def get_period(year: int) -> Period:
        if isinstance(rule, relativedelta):
            day, day_count = datetime(year, 1, 1) + rule, 1
        elif isinstance(rule, str):
            calendar = type(load_entity("CN"))(years=year, language="en_US", observed=False)
            day, day_count = min(calendar.get_named(rule, lookup="startswith")), 1
        else:
            day, day_count = easter(year) + rule[0] * ONE_DAY, rule[1]
        start = datetime.combine(day, time())
        if clock.step_seconds > 27 * 86_400:
            return get_calendar_period(start, "month")
        return Period(start, start + day_count * ONE_DAY)

    return replace(_resolve_annual(clock, match[1], match[3], get_period), is_holiday=True)


def _parse_year(match: TextMatch, clock: Clock) -> DateReference | None:
    """Parse a number as a year if it is close to now, and not where a value would stand."""
    distance = abs(int(match[0]) - clock.now.year)
    is_value = match.has_context(
        r"(?<!out\s)(?<!up\s)(?<!\d\s)to|by|at|above|below|over|under|exceed|add|take|knock|max|min"
        r"|(?:cap|floor|limit|length|max\w*|min\w*)(?: of)?|be|is"
        r"|least|most|hit|down|up|(?:more|less) than|[=+€$£]|(?<!\d)-",
        r"off|higher|lower|more|less|rows|points|[kmg]wh?|units",
    )
    is_named = match.has_context(
        r"in|for|through|until|since|(?:end|rest|all) of|(?:forecast|project|extend)[^.]* to",
        r"(?:to|by) \d|volume|totals?|COL|forecast|actuals?",
    )
    is_value = is_value and not match.has_context(r"20\d\d\D*(?:above|below|than|to|over)")
    is_named = is_named and not match.has_context(after="[kmg]wh?|units|higher|lower|more|less")
    if distance > (30 if is_named else 8) or (is_value and not is_named):
        return None
    if not is_named and clock.step_seconds < 86_400 and distance > 1:
        return None
    return _create_fixed_date(get_calendar_period(datetime(int(match[0]), 1, 1), "year"))


def _parse_day_of_month(match: TextMatch, clock: Clock) -> DateReference:
    days = (get_calendar_period(clock.now, "day", offset) for offset in range(-62, 63))
    return _resolve_cycle(clock, [d for d in days if d.start.day == int(match[1])], "", "month")


def _parse_relative_day(match: TextMatch, clock: Clock) -> DateReference:
    offsets = {"tomorrow": 1, "yesterday": -1, "last": -1}
    offset = offsets.get(match[0].split()[-1], 0) * (1 + ("day" in match[0].split()))
    today, day = (
        get_calendar_period(t, "day", n) for t, n in ((clock.now, 0), (clock.last, offset))
    )
    if match[0] == "tonight":
        start, end = today.start + timedelta(hours=18), today.end + timedelta(hours=6)
        return _create_fixed_date(Period(start, end))
    # On working days, the day after a Friday is the Monday.
    is_skipped = offset == 1 and day.end <= clock.now < day.end + 3 * ONE_DAY
    return _create_fixed_date(today if is_skipped else day) if offset else DateReference(today, day)


def _parse_weekday(match: TextMatch, clock: Clock) -> DateReference | None:
    if match[0] == "weekend" or (match[0] == "sun" and match.has_context("the|of")):
        return None
    days = _get_weekdays(match[2].split()[-1])

    def get_days(week_offset: int, anchor: datetime = clock.now) -> Period:
        monday = get_calendar_period(anchor, "week", week_offset).start
        return Period(monday + days[0] * ONE_DAY, monday + (days[-1] + 1) * ONE_DAY)

    if match[3]:
        offset = {"next": 1, "last": -1, "this": 0}[match[3]]
        return _create_fixed_date(get_days(offset, clock.last if offset > 0 else clock.now))
    weeks = [get_days(offset) for offset in range(-2, 3)]
    return _resolve_cycle(clock, weeks, match[1], "week", Scope(weekdays=days))


def _parse_calendar_period(match: TextMatch, clock: Clock) -> DateReference | None:
    part, modifier, kind, unit, suffix = (match[group] for group in range(1, 6))
    is_whole_year = unit == "year" and kind and not match.has_context("per|by|each")
    if not (part or modifier or suffix or is_whole_year):
        return None
    year_end = None if "calendar" in kind else clock.fiscal_year_end
    doubt = UNKNOWN_FISCAL_YEAR * ("fiscal" in kind and not year_end)

    def get_period(anchor: datetime, offset: int = 0) -> Period:
        return get_calendar_period(anchor, unit, offset, year_end)

    if suffix.endswith("date"):
        period = Period(get_period(clock.last).start, clock.now)
    elif suffix:
        period = get_period(clock.last, 2)
    elif modifier in ("", "this", "current"):
        return DateReference(get_period(clock.now), get_period(clock.last), doubt=doubt)
    elif modifier in _PAST:
        # With data up to 31 December, last year is the one before; last week is the one just ended.
        period = get_period(clock.last if unit == "year" else clock.now, -1)
    else:
        period = get_period(clock.last, 1)
    length = None if part or suffix else Duration(-1 if modifier in _PAST else 1, unit)
    return DateReference(period, period, length=length, doubt=doubt)


def _parse_ordinal_part(match: TextMatch, clock: Clock) -> DateReference | None:
    """Parse "the first two weeks of October", or "the last weekend" of the forecast."""
    length = match.values[0] if match[2] == "SPAN" else Duration(1, match[2])
    is_relative = match[1] == "last" or (match[1] != "final" and match[2] == "SPAN")
    if length.unit == "step" or (not match[3] and is_relative):
        return None
    index, size = _ORDINALS.get(match[1], -1), create_offset(length.unit, length.count)

    def get_part(whole: Period) -> Period:
        days = [whole.start + n * ONE_DAY for n in range((whole.end - whole.start).days)]
        if length.unit == "half":
            middle = whole.start + len(days) // 2 * ONE_DAY
            return Period(middle, whole.end) if index else Period(whole.start, middle)
        if weekdays := _get_weekdays(length.unit):
            start = [day for day in days if day.weekday() == weekdays[0]][index]
            return Period(start, start + len(weekdays) * ONE_DAY)
        start = whole.end - size if index < 0 else whole.start + size * index
        return Period(start, start + size)

    horizon = _create_fixed_date(Period(clock.now, clock.end))
    whole: DateReference = match.values[-1] if match[3] == "DAY" else horizon
    return whole.map_periods(get_part)


def _parse_week(match: TextMatch, clock: Clock) -> DateReference:
    """Parse "the week of 10 June", "the week starting 12 June" or "the week ending 16 June"."""

    def get_week(days: Period) -> Period:
        if match[1] == "of" and days.end - days.start > ONE_DAY:
            return days
        if match[1] == "of":
            return get_calendar_period(days.start, "week")
        start = days.end - 7 * ONE_DAY if match[1] == "ending" else days.start
        return Period(start, start + 7 * ONE_DAY)

    return DateReference.map_periods(match.values[0], get_week)


def _parse_week_number(match: TextMatch, clock: Clock) -> DateReference:
    """Parse an ISO week or, if that is outside the forecast, one of the forecast's first weeks."""
    number = int(match[1])
    date = _resolve_annual(
        clock, "", "", lambda y: get_calendar_period(datetime.fromisocalendar(y, number, 1), "week")
    )
    counted = Period(clock.now, clock.now + 7 * ONE_DAY).shift("week", number - 1)
    return _create_fixed_date(counted) if counted.start < clock.end <= date.future.start else date


def _parse_two_days(match: TextMatch, clock: Clock) -> DateReference:
    start, end = match.values[0].future
    return _create_fixed_date(Period(start, end + ONE_DAY))


def _create_day_parser(*groups: int) -> DateParser:
    """Return a parser of the groups that hold the year, the month, the first and the last day."""
    return lambda match, clock: _resolve_days(clock, *(match[group] for group in groups))


_PARSERS: dict[str, DateParser] = {
    r"(\d{4}|-)[-/](\d\d?)[-/](\d\d?)(?:t(?=\d))?": _create_day_parser(1, 2, 3),
    r"((?:19|20)\d\d)-(0[1-9]|1[0-2])": lambda m, c: _resolve_months(c, "", m[1], int(m[2]) - 1, 1),
    r"(?<![\d./])(\d\d?)([/.])(\d\d?)"
    r"(?:\2(\d{4})|(?<=\.\d\d)\.(?= [a-z]|$)|(?<=/\d)|(?<=/\d\d))(?![/\d%])": _parse_numeric_date,
    # A range includes its "from", which before any other date means an open end.
    rf"(?:(?:from|starting) )?{_NAMED_DAY}{_TO}{_NAMED_DAY}{_THEN_MONTH}{_YEAR}": (
        _create_day_parser(4, 3, 1, 2)
    ),
    rf"(?<!by\s)(?<!add\s){_NAMED_DAY}{_THEN_MONTH}{_YEAR}": _create_day_parser(3, 2, 1),
    rf"(?:from|between) ({_MONTH}) {_DAY}(?:{_TO}| and ){_DAY}{_NO_SIZE}{_YEAR}": (
        _create_day_parser(4, 1, 2, 3)
    ),
    rf"({_MONTH}) (?:the )?{_DAY}(?:(?: ?- ?| (?:to|through) (?!\d+\W*$)){_DAY})?"
    rf"{_NO_SIZE}{_YEAR}": _create_day_parser(4, 1, 2, 3),
    rf"{_MODIFIER}({_MONTH}){_YEAR}": _parse_month,
    rf"{_MODIFIER}({'|'.join(_HOLIDAYS)})(?: day)?{_YEAR}": _parse_holiday,
    rf"{_MODIFIER}(?:(q[1-4]|h[12]) ?(?:of |in )?(?:the )?)?{_FISCAL_YEAR}()": _parse_part_of_year,
    rf"{_MODIFIER}(?:fiscal )?(q[1-4]|h[12])(){_YEAR}": _parse_part_of_year,
    r"(?:the )?(\d\d?)(?:st|nd|rd|th)(?! week| [a-z]+est\b| most)": _parse_day_of_month,
    r"(?:the )?day (?:after tomorrow|before yesterday)|tomorrow|today|tonight|yesterday"
    r"|last(?= night)|this(?= morning| afternoon| evening)": _parse_relative_day,
    r"(?:(?<=SPAN\s\sof)|(?<=week\sof)|(?<=month\sof)) ()(this|next|last) ((?:fiscal )?)"
    r"(month|quarter|year)()": _parse_calendar_period,
    rf"(?:the )?({_ORDINAL}|last|final) ({_WEEKDAY}|weekend){_OF_PERIOD}": _parse_ordinal_part,
    rf"{_MODIFIER}({_WEEKDAY}|(?:the )?weekend)(?: (?:of )?(next|last|this) week)?": _parse_weekday,
    rf"(?:the )?({_ORDINAL}|last|final) (SPAN|hour|day|week|month|half)"
    + _OF_PERIOD: _parse_ordinal_part,
    r"(?:the )?week (of|starting|beginning|commencing|ending|from)(?: on)? DAY": _parse_week,
    rf"(?<!next\s)(?<!this\s)(?<!last\s)(?<!per\s)week ?(\d\d?){_NO_SIZE}": _parse_week_number,
    rf"(?:(?:the )?(rest|remainder|end) of (?:the )?)?{_MODIFIER}((?:full[\s-]|whole |calendar "
    rf"|fiscal )*)(hour|{_UNIT})( after next| to date)?": _parse_calendar_period,
    rf"(?<![\d.,])(?:19|20)\d\d{_NO_SIZE}": _parse_year,
    r"DAY (?:and|&|plus) the (?:day after(?: that)?|following day)": _parse_two_days,
}
"""Each pattern with its parser. A more specific pattern precedes those that match a part of it."""
