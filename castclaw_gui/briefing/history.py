"""Converts a past event of a briefing to an abnormal period."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta

from castclaw_gui.briefing.linking import SIZED_KINDS, Clause, Event
from castclaw_gui.briefing.sentences import find_pattern
from castclaw_gui.domain.commands import Abnormal
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.periods import UNIT_SECONDS

MAX_ABNORMAL_LENGTH = timedelta(days=27)
"""A change in size over a longer past period is a report of the business, not an event."""
MIN_ABNORMAL_PERCENT = 20
"""So is a smaller past change."""
_ONE_HOUR = timedelta(hours=1)
_DISCONTINUED = (
    r"no longer|not(?: [a-z]+){0,5} (?:future|again|recur|repeat\w*|continue|any ?more)"
    r"|has (?:now )?(?:ended|stopped|finished)"
)


def build_abnormal_period(
    event: Event, clauses: Sequence[Clause], reason: str, parser_context: ParserContext
) -> Abnormal | None:
    """Return the period of the past `event`, or None if it is no reason to leave data out."""
    kind, start, end = event.effect.kind, event.scope.start, event.scope.end
    is_discontinued = any(find_pattern(_DISCONTINUED, clause.text) for clause in clauses)
    recurrence, hours = None, event.scope.hours
    if 0 < len(hours) < 24:
        recurrence = len(hours), 24
        first_hour = next(hour for hour in hours if (hour - 1) % 24 not in hours)
        first_day = start or (parser_context.grid.start if is_discontinued else None)
        start = first_day and datetime.combine(first_day, time(first_hour))
    sentence = clauses[event.indices[0]].sentence
    if start and end and (match := find_pattern("every SPAN", sentence.text)):
        span = sentence.get_values(match[0], "SPAN")[0]
        if not is_discontinued or span.unit not in ("hour", "day", "week"):
            return None
        recurrence = (end - start) // _ONE_HOUR, int(span.count * UNIT_SECONDS[span.unit] // 3600)
        end = parser_context.clock.now
    if not (start and end and start < end) or kind in ("min", "max"):
        return None
    if recurrence and not 0 < recurrence[0] < recurrence[1]:
        return None
    if kind in SIZED_KINDS and end - start > MAX_ABNORMAL_LENGTH:
        return None
    if kind == "percent" and abs(event.effect.size) < MIN_ABNORMAL_PERCENT:
        return None
    return Abnormal(start=start, end=end, reason=reason, recurrence=recurrence)
