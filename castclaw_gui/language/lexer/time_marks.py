"""Marks times of day (TIME) and recurring periods (EVERY), such as evenings or 17:00 to 20:00."""

import re
from datetime import time

from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.lexer.text import Mark, MarkedText, TextMatch

RANGE_SEPARATOR = r" ?(?:-|to|until|through|and) ?"
RECURRING_SCOPES = {
    "morning": Scope(hours=tuple(range(6, 12))),
    "afternoon": Scope(hours=tuple(range(12, 17))),
    "evening": Scope(hours=tuple(range(17, 22))),
    "night": Scope(hours=(22, 23, *range(6))),
    "daytime": Scope(hours=tuple(range(6, 18))),
    "midday": Scope(hours=(11, 12, 13)),
    "lunchtime": Scope(hours=(12, 13)),
    "weekend": Scope(weekdays=(5, 6)),
    "weekday": Scope(weekdays=tuple(range(5))),
    "workday": Scope(weekdays=tuple(range(5))),
    "midweek": Scope(weekdays=(1, 2, 3)),
    "holiday": Scope(holidays=True),
    "winter": Scope(months=(12, 1, 2)),
    "spring": Scope(months=(3, 4, 5)),
    "summer": Scope(months=(6, 7, 8)),
    "autumn": Scope(months=(9, 10, 11)),
}


def mark_numbered_hours(text: MarkedText, has_hours: bool) -> None:
    """Mark "HE19" and "h4", and rewrite "17-19h" as clock times before "19h" can be a length."""

    def mark_hours(match: TextMatch) -> Mark | None:
        first, last = (int(n) - ("e" in match[1]) for n in (match[2], match[3] or match[2]))
        hours = tuple((first + n) % 24 for n in range((last - first) % 24 + 1))
        return Mark("EVERY", Scope(hours=hours)) if 0 <= min(first, last) <= last < 24 else None

    def expand_range(match: TextMatch) -> str | None:
        first, last = int(match[2]), int(match[3])
        is_range = not match[1] and first != last and max(first, last) <= 24
        return f" {first}:00 to {last}:00 " if is_range else None

    if has_hours:
        text.rewrite(r"(noon|midnight)( ?(?:-|to|until) ?)(\d\d?)(?![\d:.%]| ?[ap]m)", r"\1\2\3:00")
        text.rewrite(r"(?<![\d./-])(0\d) ?- ?(\d\d)(?![\d./-])", r"\1:00 to \2:00")
        text.rewrite(r"(?<=block) (\d\d?) ?- ?(\d\d?)(?![\d.:%]| ?[ap]m)", r" \1:00 to \2:00")
        label = r"he ?|hours? ending |h|hb ?|(?<!per\s)(?<!every\s)(?<!each\s)hour "
        number = r"(\d\d?)(?![.,:]\d| ?%| ?[ap]m)"
        text.rewrite(
            rf"({label}){number}(?:(?: ?- ?(?:{label})?| (?:to|through) (?:{label})){number})?",
            mark_hours,
        )
    text.rewrite(
        r"((?:next|last|past|forecast|predict|horizon) )?(?<![\d.,:-])(\d\d?) ?h? ?(?:-|to) ?"
        r"(\d\d?) ?(?:h|uhr)(?! ahead| out)",
        expand_range,
    )


def mark_times(text: MarkedText) -> None:
    """Replace each time of day in `text` with TIME, and each recurring period with EVERY."""
    clock = r"(\d\d?)(?:[:.h]([0-5]\d)(?::00)?)? ?(am|pm|a\.m\.|p\.m\.|o'?clock)?"
    text.rewrite(r"(?<=DAY\s\sat\s)([01]?\d|2[0-3])(?= to \d+(?![\d:]| ?[ap]m))", r"\1:00 set")
    text.rewrite("noon", "12:00")
    text.rewrite("midnight", "00:00")
    text.rewrite(
        rf"(?:(?:between|from) )?(?<![\d.,:]){clock}{RANGE_SEPARATOR}{clock}", _mark_hour_range
    )
    text.rewrite(rf"(?<![\d.,:]){clock}", _mark_time)
    text.rewrite(r"overnight|night(?:-| ?)time", "night")
    text.rewrite("(?<=at) lunch|(?<=over) lunch", " lunchtime")
    text.rewrite(r"(?<!\d\s)(?:working|business|work) days?", "workday")
    text.rewrite(
        rf"(?:(?:public|bank) )?({'|'.join(RECURRING_SCOPES)})s?(?: (?:peaks?|ramp))?"
        r"(?: (?:hours|months|days?|block))?",
        lambda match: Mark("EVERY", RECURRING_SCOPES[match[1]]),
    )


def _parse_clock_time(hour: str, minute: str, meridiem: str) -> time | None:
    is_twelve_hour = meridiem[:1] in ("a", "p")
    if int(hour) > (12 if is_twelve_hour else 24):
        return None
    hours = int(hour) % 12 + 12 * (meridiem[0] == "p") if is_twelve_hour else int(hour) % 24
    return time(hours, int(minute or 0))


def _mark_time(match: TextMatch) -> Mark | None:
    clock_time = _parse_clock_time(match[1], match[2], match[3])
    is_time = clock_time is not None and (match[3] or re.search("[:h]", match[0]))
    return Mark("TIME", clock_time) if is_time else None


def _mark_hour_range(match: TextMatch) -> Mark | None:
    first_is_time = match[3] or re.search(r"^\D*\d+:", match[0])
    is_list = " and " in match[0] and first_is_time and not match[0].startswith("between")
    if is_list or not (match[6] or re.search(r":\d\d$", match[0])):
        return None
    shared_meridiem = (
        match[6] if not first_is_time and int(match[1]) % 12 < int(match[4]) % 12 else ""
    )
    start = _parse_clock_time(match[1], match[2], match[3] or shared_meridiem)
    end = _parse_clock_time(match[4], match[5], match[6])
    if start is None or end is None:
        return None
    length = (end.hour + (end.minute > 0) - start.hour) % 24 or 24
    return Mark("EVERY", Scope(hours=tuple((start.hour + n) % 24 for n in range(length))))
