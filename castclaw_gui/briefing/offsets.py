"""Reads a period that is stated relative to another, such as "the two days before"."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from castclaw_gui.briefing.periods import Timing, is_plausible
from castclaw_gui.briefing.sentences import Sentence, find_pattern
from castclaw_gui.language.lexer.periods import ONE_DAY, create_offset
from castclaw_gui.language.lexer.quantities import Duration

_PATTERNS = {
    "first": r"(?:first|opening) SPAN(?! of the (?:forecast|horizon|period))",
    "after": r"(?:following|subsequent|further) SPAN|SPAN (?:after(?:wards?)?|following"
    r"|that follows?)|from then(?= until)",
    "before": r"(?:preceding|prior) SPAN|SPAN (?:before(?:hand)?|prior|leading up to|ahead of)",
    "last": r"(?:final|closing) SPAN|last SPAN(?= of)",
}
_SATURDAY = 5


@dataclass(frozen=True)
class Offset:
    """A period of length `duration` next to another period, or at one of its ends."""

    relation: str
    """`before`, `after`, `first` or `last`."""
    duration: Duration | None
    """None if the text states an end time instead."""
    phrase: str
    """The tokenized words that state it."""

    def resolve_timing(self, anchor: Timing, now: datetime) -> Timing:
        """Return the period that it selects relative to `anchor`, or an empty timing."""
        scope = anchor.to_scope(now)
        is_instant = anchor.start_time and not anchor.has_end
        boundary = scope.start if is_instant or self.relation in ("before", "first") else scope.end
        if not boundary:
            return Timing()
        if not self.duration:
            day = datetime.combine(boundary, time())
            return Timing(day, start_day_end=day + ONE_DAY, start_time=boundary.time())
        if self.relation == "after" and self.duration.unit == "week":
            # The week after a working week starts on Monday.
            boundary += timedelta(days=(7 - boundary.weekday()) * (boundary.weekday() >= _SATURDAY))
        length = create_offset(self.duration.unit, self.duration.count)
        start = boundary - length if self.relation in ("before", "last") else boundary
        if self.duration.unit in ("minute", "hour"):
            day = datetime.combine(start, time())
            return Timing(day, start_time=start.time(), duration=self.duration)
        return Timing(start, start + length)


def find_offset(sentence: Sentence, text: str) -> Offset | None:
    """Return the relative period that `text`, a part of `sentence`, states."""
    for relation, pattern in _PATTERNS.items():
        if match := find_pattern(pattern, text):
            # In "from 5 March and for the following 3 days", the date is the first day.
            start_kinds = "DAY|TIME" if match[0] == "from then" else "DAY"
            if relation == "after" and find_pattern(start_kinds, text[: match.start()]):
                return None
            # In "the day before it (20 March)", the date is the period itself.
            if re.match(r"(?: it| that| the [a-z]+(?=,))?(?:,| \() ?DAY", text[match.end() :]):
                return None
            duration = next(iter(sentence.get_values(match[0], "SPAN")), None)
            is_valid = duration is None or is_plausible(duration)
            return Offset(relation, duration, match[0]) if is_valid else None
    return None
