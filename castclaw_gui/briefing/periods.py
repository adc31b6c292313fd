"""Reads the periods that a sentence of a briefing states, and joins those that two state."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from typing import Any

from castclaw_gui.briefing.sentences import BareHour, Sentence, compile_pattern, find_pattern
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.lexer.periods import ONE_DAY, DateReference, Period, create_offset
from castclaw_gui.language.lexer.quantities import Duration

ONE_WEEK = timedelta(weeks=1)
TENSE_DISTANCE_RATIO = 10
"""A date without a year follows the tense, unless the other reading is this many times nearer."""
MAX_DURATION_COUNT = 1500
"""With this many years, a date can still be represented."""

_POINT = (
    r"(?:(?:the )?(?:end|start|close|beginning) of (?:[a-z]+ )?(?:on )?)?"
    r"(?:TIME,? (?:on )?DAY|DAY(?: EVERY)?,? (?:at |from )?TIME|(?:the )?EVERY of DAY"
    r"|DAY(?: EVERY)?|TIME)"
)
_RANGE = (
    rf"(?P<between>between )?(?P<first>{_POINT})(?: inclusive)?,? (?:and (?=\w+ ))?"
    r"(?:(?:will )?(?:run|last|continu|end|finish|stay|remain)\w* (?:\w+ )??)?"
    rf"(?(between)(?:and|right until)|(?:to|(?:up |right )?until|through|-|(?<=ing )(?:on|at)))"
    rf" (?:on )?(?P<last>{_POINT})"
)
_REOPENING = (
    r"(?<!when we )(?<!for the )(?<!on )(?:re-?open|resum|restart|restor|back (?:to|in|on|up|at|by)"
    r"|[a-z]+ (?:[a-z]+ )?(?<!ed )(?<!ble )(?<!shut )(?<!line )(?<!down )(?<!and )(?<!then )again"
    r"(?= on| from| at| with| DAY)"
    r"|return(?:s|ing)? to|(?:open|trad|runn?|operat|service)\w* as (?:normal|usual) (?:from"
    r"|on))\w*(?:,? [a-z']+){0,6}?"
    rf" (?P<last>{_POINT})"
)
_ENDING = (
    r"(?:until(?: [a-z-]+){0,8}?|through|up to|to:|(?:end|finish|conclud|complet|done|over\b"
    r"|closes(?= at)|wrap"
    r"|clear)\w*(?: up| date"
    rf"| time)?(?::| on| at| by)?(?: about| around)?(?<!over)|(?:last|final) day(?: is"
    rf"|:)?) (?P<last>{_POINT})"
)
_LAST_OPEN_DAY = (
    r"(?:last|final) (?:day of (?:trad|produc|operat|serv)\w+|(?:trading|open|normal|full|working"
    r"|production) day"
    r"|service|shift|EVERY)(?: [a-z]+){0,6}? DAY|(?:after|at|from) (?:the )?(?:close|closing"
    r"|end) of"
    r" (?:business|trading|play|service|the \w+) (?:on )?DAY"
)
_OPEN_END = r"from|starting|starts?|beginning|begins?|as of|effective|onwards?|since|after"
_OPEN_END += r"|goes live"
INDEFINITELY = r"from then|further notice|permanent(?:ly)?|indefinitely|for good|thereafter"
INDEFINITELY += r"|(?:stays?|remains?) there|going forward|from now on|open-ended|ongoing"
_WHOLE_HORIZON = (
    r"(?:across|over|for|throughout|during|in|whole of) the (?:(?:entire|whole|full) )?"
    r"(?:forecast(?:ing)? (?:period|horizon|window)|horizon)"
    r"|(?:entire|whole|everything in th(?:e|is)) forecast"
)
_DURATION = (
    r"(?:for|last(?:s|ing|ed)|(?:will|to|should|and) last|takes?|taking|over|duration:?|of)"
    r" (?:(?:about|around|roughly|approximately|exactly|at least|a total of|the|a|full|next|first"
    r"|following"
    r"|coming|whole) )*SPAN|an? (?:[a-z]+ )?SPAN|\(SPAN|SPAN,? (?:from|starting|beginning)"
)
_SUPERSEDED = (
    rf"(?:not(?: on| from| at| for| until)?|(?:rather than|instead of|originally|previously"
    rf"|initially)(?: [a-z]+){{0,3}}|(?<=\()was)"
    rf" (?:{_POINT}|SPAN)(?: (?:to|until|-|and) {_POINT})?"
    rf"|(?:(?<=moved )|(?<=postponed )|(?<=rescheduled )|(?<=forward )|(?<=back ))from {_POINT} to"
    rf"|(?:dated|as of|(?:said|told you|heard|agreed|confirmed|announced|decided|discussed"
    rf"|wrote) on|my (?:e-?mail|note|message) (?:of|on|from)|compared (?:to|with)|than(?: on)?"
    r"|issued|(?:going|judging) by(?: the)?|based on(?: the)?"
    rf"|as (?:it did )?(?:on|in)|(?:a|an) (?:normal|usual|typical|ordinary|regular|average))"
    r" (?:DAY|EVERY)(?! onwards?)|(?<!back )(?<!done )(?<!ed )(?:by|before) DAY"
)
PAST_TENSE = (
    r"was|were|had|did|saw|went|fell|rose|ran|lost|dropped|jumped|spiked|failed|broke|caused"
    r"|recorded|showed|reported|logged|(?<!nothing )happened|took place|brought|drove|pushed"
    r"|lifted|stayed|paid|gave"
    r"|got|gone (?:up|down)|should have been"
)
FUTURE_TENSE = (
    r"will|shall|expect\w*|going to|anticipat\w+|plan(?:ning)? (?:for|on)|assume|should(?! have)"
    r"|reckon|(?:are|'m) thinking|figure on|predicts?|(?:is|are) (?:forecast|projected"
    r"|scheduled)"
)


@dataclass(frozen=True)
class Timing:
    """What a text states of one period. `merge` completes it from another sentence."""

    start: datetime | None = None
    end: datetime | None = None
    """The exclusive upper bound, where the text states one."""
    start_day_end: datetime | None = None
    """The end of the date that gave `start`. It applies if nothing else ends the period."""
    start_time: time | None = None
    end_time: time | None = None
    hours: tuple[int, ...] = ()
    """The hours of a named part of the day, or of a range that the lexer has read."""
    is_vague: bool = False
    """Whether `hours` are those of a named part of the day, which clock times replace."""
    weekdays: tuple[int, ...] = ()
    duration: Duration | None = None
    is_open_ended: bool = False

    @property
    def is_dated(self) -> bool:
        """Whether it has a first day."""
        return self.start is not None

    def merge(self, other: Timing) -> Timing:
        """Return this timing, with what it lacks taken from `other`."""
        merged = self
        if not self.start:
            is_open_ended = self.is_open_ended or other.is_open_ended
            merged = replace(other, end=self.end or other.end, is_open_ended=is_open_ended)
            merged = replace(merged, duration=self.duration or other.duration)
        elif not (self.end or self.duration) and not other.start:
            is_open_ended = self.is_open_ended or other.is_open_ended
            has_exact_hours = self.hours and not self.is_vague and other.is_short
            duration = None if self.end_time or has_exact_hours else other.duration
            merged = replace(self, end=other.end, duration=duration, is_open_ended=is_open_ended)
        elif self.end and not other.start and other.end == self.end - ONE_DAY > self.start:
            merged = replace(self, end=other.end)  # "until Thursday", then "we reopen on Thursday"
        is_exact = self.start_time or (self.hours and not self.is_vague)
        clock = self if is_exact or not (other.start_time or other.hours) else other
        return replace(
            merged,
            start_time=clock.start_time,
            end_time=self.end_time or other.end_time,
            hours=clock.hours,
            is_vague=clock.is_vague,
            weekdays=self.weekdays or other.weekdays,
        )

    @property
    def has_end(self) -> bool:
        """Whether the text states its end, instead of leaving it to the end of the first day."""
        return bool(self.end or self.end_time or self.duration or self.hours)

    @property
    def is_short(self) -> bool:
        """Whether its duration is stated in minutes or hours."""
        return self.duration is not None and self.duration.unit in ("minute", "hour")

    @property
    def is_night(self) -> bool:
        """Whether its only date is "tonight", which spans two days."""
        end = self.end or self.start_day_end
        return bool(
            self.start and end and end - self.start < ONE_DAY and self.start.hour > end.hour
        )

    def to_scope(self, now: datetime) -> Scope:
        """Return the scope that it selects. `now` is the first step of the forecast."""
        start, end, hours = self.start, self.end, self.hours
        start_time, end_time = self.start_time, self.end_time
        if start_time and isinstance(end_time, BareHour):
            end_time = time((start_time.hour + ((end_time.hour - start_time.hour) % 12 or 12)) % 24)
        if start_time and end_time:
            length = (end_time.hour + (end_time.minute > 0) - start_time.hour) % 24 or 24
            hours = tuple((start_time.hour + offset) % 24 for offset in range(length))
        elif hours and len(hours) < 24:
            first = next(hour for hour in hours if (hour - 1) % 24 not in hours)
            start_time, end_time = time(first), time((first + len(hours)) % 24)
        is_multiday = start and end and end - start > ONE_DAY
        is_repeated = hours and (is_multiday or not self.is_short)
        if start and start_time and not is_repeated:
            start, hours = datetime.combine(start, start_time), ()
        if self.is_night and start and start_time and end_time and hours:
            start, hours = _get_next_time(start - timedelta.resolution, start_time), ()
            end = _get_next_time(start, end_time)
        elif self.duration and not end:
            start = start or now
            end = start + create_offset(self.duration.unit, self.duration.count)
        elif start and not end and end_time and not hours:
            end = _get_next_time(start, end_time)
        elif start and not end and not (self.is_open_ended and not hours):
            end = self.start_day_end
        if start and end and start_time and end_time and hours and end.time() == time():
            hours = () if end - start == ONE_DAY else hours
            start = datetime.combine(start, start_time)
            end = _get_next_time(datetime.combine(end - ONE_DAY, start_time), end_time)
        return Scope(start=start, end=end, hours=tuple(sorted(hours)), weekdays=self.weekdays)


def is_plausible(duration: Duration) -> bool:
    """Return whether `duration` can be the length of an event."""
    return duration.unit != "step" and 0 < duration.count < MAX_DURATION_COUNT


def is_past_tense(text: str) -> bool:
    """Return whether `text` has a verb in the past tense, and none that refers to the future."""
    return bool(find_pattern(PAST_TENSE, text)) and not find_pattern(FUTURE_TENSE, text)


def read_timings(sentence: Sentence, text: str, now: datetime, anchor: datetime) -> list[Timing]:
    """Return the periods that `text`, a part of `sentence`, states.

    A bare weekday is the first from the day before `anchor`, the date that the text last named.
    """
    if find_pattern(_WHOLE_HORIZON, text) and not find_pattern(
        "SPAN|(?:from|on|until|to) DAY", text
    ):
        return [Timing(now, is_open_ended=True)]
    reader = _TimingReader(sentence, compile_pattern(_SUPERSEDED).sub("", text), now, anchor)
    timings = reader.read_timings()
    if find_pattern(FUTURE_TENSE, text) and not find_pattern(PAST_TENSE, text):
        # In "as agreed on Monday, we will close", the past date is not the event's.
        timings = [t for t in timings if not is_past_scope(t.to_scope(now), now)] or timings
    return timings


def is_past_scope(scope: Scope, now: datetime) -> bool:
    """Return whether `scope` has ended by `now`."""
    return scope.end is not None and scope.end <= now


def round_to_days(scope: Scope) -> Scope:
    """Return `scope` for a series of whole days: the days of which it covers the most."""
    start, end = (
        moment and datetime.combine(moment + (ONE_DAY / 2 - timedelta(seconds=1)), time())
        for moment in (scope.start, scope.end)
    )
    if scope.start and start and end and (end <= start or scope.hours):
        start = datetime.combine(scope.start, time())
        end = max(end, start + ONE_DAY)
    return scope.model_copy(update={"start": start, "end": end, "hours": ()})


class _TimingReader:
    """Takes the dates, times and durations out of `text`, the most specific pattern first."""

    def __init__(self, sentence: Sentence, text: str, now: datetime, anchor: datetime) -> None:
        self._sentence, self._text, self._now, self._anchor = sentence, text, now, anchor
        self._is_past = is_past_tense(text)

    def read_timings(self) -> list[Timing]:
        self._text = re.sub(
            r"until (DAY\d+),? when(?: [a-z]+){1,3}? (?:re-?open|resum|restart)\w*",
            r"reopening \1",
            self._text,
        )
        self._text = re.sub(r"(DAY\d+),? after which(?=.* (?:NUM|PCT))", r"after \1", self._text)
        reopening = self._take_match(_REOPENING)
        # In "tomorrow (5 March)", the second date restates the first.
        self._text = re.sub(
            r"\bDAY\d+,? \(?(DAY\d+)\)?(?!,? (?:and )?DAY)", self._drop_restated_day, self._text
        )
        self._text = re.sub(r"(DAY\d+) \((DAY\d+) \w+ DAY[\w ]+\)", self._drop_weekdays, self._text)
        ranges = []
        if last_open_day := self._take_match(_LAST_OPEN_DAY):
            start = self._resolve_day(self._get_values(last_open_day[0], "DAY")[0]).end
            ranges.append(Timing(start, start_day_end=start + ONE_DAY))
        while match := self._take_match(_RANGE):
            ranges.append(self._read_range(match["first"], match["last"]))
        ending = self._take_match(_ENDING)
        shared = self._read_recurrence()
        for timing in (timing for timing in ranges if not timing.is_dated):
            shared = timing.merge(shared)
        dated = [timing for timing in ranges if timing.is_dated] or self._read_days()
        timings = [timing.merge(shared) for timing in dated] or [shared]
        if reopening and timings[-1].is_vague:
            # In "stops on Friday evening and restarts on Monday", the evening does not recur.
            first_hour = time(timings[-1].hours[0])
            timings[-1] = replace(timings[-1], start_time=first_hour, hours=(), is_vague=False)
        for last in filter(None, (ending, reopening)):
            # In "until the new line is live on Friday", Friday is outside the period.
            is_inclusive = last is ending and not find_pattern("until .*(?:is|are|goes)", last[0])
            timings[-1] = self._set_end(timings[-1], last["last"], is_inclusive)
        return [timing for timing in timings if timing != Timing()]

    def _drop_restated_day(self, match: re.Match[str]) -> str:
        first, second = (self._resolve_day(day) for day in self._get_values(match[0], "DAY"))
        return match[1] if first.start <= second.start < first.end else match[0]

    def _drop_weekdays(self, match: re.Match[str]) -> str:
        """Return "next week (Monday to Sunday)" without its weekdays."""
        return match[1] if self._get_values(match[2], "DAY")[0].recurrence else match[0]

    def _take_match(self, pattern: str) -> re.Match[str] | None:
        if match := find_pattern(pattern, self._text):
            self._text = f"{self._text[: match.start()]}…{self._text[match.end() :]}"
        return match

    def _get_values(self, text: str, kind: str) -> list[Any]:
        return self._sentence.get_values(text, kind)

    def _resolve_day(self, day: DateReference) -> Period:
        past_distance = abs(self._now - day.past.end)
        future_distance = abs(day.future.end - self._now)
        if self._is_past:
            is_past = past_distance < TENSE_DISTANCE_RATIO * future_distance
        else:
            is_weekday = day.future.start - day.past.start <= ONE_WEEK
            is_past = not is_weekday and TENSE_DISTANCE_RATIO * past_distance < future_distance
        return day.past if is_past else _get_later_occurrence(day, self._anchor - ONE_DAY)

    def _read_range(self, first: str, last: str) -> Timing:
        first_days, last_days = self._get_values(first, "DAY"), self._get_values(last, "DAY")
        first_times, last_times = self._get_values(first, "TIME"), self._get_values(last, "TIME")
        timing = Timing(start_time=next(iter(first_times), None))
        if first_days or last_days:
            day = self._resolve_day((first_days or last_days)[0])
            if not first_days and not last_times:
                return self._set_end(timing, last, is_inclusive=True)
            timing = replace(timing, start=day.start, start_day_end=day.end)
            if not last_days or not first_days:
                timing = replace(timing, end=day.end if day.end - day.start > ONE_DAY else None)
        if first_days and last_days:
            return self._set_end(timing, last, is_inclusive=True)
        return replace(timing, end_time=next(iter(last_times), None))

    def _set_end(self, timing: Timing, point: str, is_inclusive: bool) -> Timing:
        """Return `timing`, ended at `point`: after its day if `is_inclusive`, or else before it."""
        days, times = self._get_values(point, "DAY"), self._get_values(point, "TIME")
        if timing.end and days and not (is_inclusive or times):
            return timing.merge(Timing(end=self._resolve_day(days[0]).start))
        if timing.end or timing.end_time or timing.duration:
            return timing
        if not days:
            return replace(timing, end_time=times[0])
        day = self._resolve_day(days[0])
        if timing.start and day.end <= timing.start:
            day = _get_later_occurrence(days[0], timing.start)
        if times:
            # Midnight on a day is its end.
            is_day_end = times[0] == time() and re.match("TIME", point) and is_inclusive
            end = day.end if is_day_end else datetime.combine(day.start, times[0])
        else:
            is_start = find_pattern("start|beginning", point)
            end = day.end if is_inclusive and not is_start else day.start
        return replace(timing, end=end)

    def _read_recurrence(self) -> Timing:
        """Return the durations, times and recurring patterns that are left in the text."""
        match = find_pattern(_DURATION, self._text)
        duration = self._get_values(match[0], "SPAN")[0] if match else None
        if duration and not is_plausible(duration):
            duration = None
        times = self._get_values(self._text, "TIME")
        scopes: list[Scope] = self._get_values(self._text, "EVERY")
        # "The evening, from 6 to 9 pm": the later pattern is the exact one.
        hours = next((scope.hours for scope in reversed(scopes) if scope.hours), ())
        tokens = set(re.findall(r"EVERY\d+", self._text))
        timing = Timing(
            start_time=next(iter(times), None),
            hours=() if times else hours,
            is_vague=tokens <= self._sentence.vague_tokens,
            weekdays=tuple(sorted({day for scope in scopes for day in scope.weekdays})),
            duration=duration,
            is_open_ended=bool(find_pattern(INDEFINITELY, self._text)),
        )
        is_from_now = find_pattern(
            "(?:next|coming) SPAN|first SPAN of the (?:forecast|horizon|period)", self._text
        )
        if duration and is_from_now and not find_pattern("DAY|TIME", self._text):
            return replace(timing, start=self._now)
        return replace(timing, is_vague=timing.is_vague and bool(timing.hours))

    def _read_days(self) -> list[Timing]:
        """Return one timing for each run of adjoining dates."""
        onwards = find_pattern("DAY onwards?", self._text)
        references = self._get_values(onwards[0] if onwards else self._text, "DAY")
        # In "Sunday trading stops on 17 March", the weekday only describes the date.
        weekdays = {day.future.start.weekday() for day in references if day.cycle != "week"}
        days = []
        for day in references:
            if day.cycle != "week" or day.future.start.weekday() not in weekdays:
                days.append(self._resolve_day(day))
                # In "on 18 March and the Wednesday", the weekday follows the date.
                self._anchor = max(self._anchor, days[-1].start)
        # In "next week, on Tuesday", the wider date only locates the other.
        days = [
            day
            for day in sorted(days)
            if not any(day != d and day.start <= d.start and d.end <= day.end for d in days)
        ]
        runs: list[Period] = []
        for day in days:
            if runs and day.start <= runs[-1].end:
                runs[-1] = Period(runs[-1].start, day.end)
            else:
                runs.append(day)
        is_open_ended = len(days) == 1 and bool(
            find_pattern(
                rf"(?:{_OPEN_END})(?: on| at| from)? (?:TIME (?:on )?)?DAY|DAY onwards?", self._text
            )
        )
        timings = []
        for start, end in runs:
            if is_open_ended and find_pattern("after DAY", self._text):
                start = end
            is_range = end - start > ONE_DAY and not is_open_ended
            timings.append(
                Timing(start, end if is_range else None, end, is_open_ended=is_open_ended)
            )
        return timings


def _get_later_occurrence(day: DateReference, start: datetime) -> Period:
    """Return the first occurrence of `day` that ends after `start`, if it has one."""
    period = day.future
    if day.recurrence and day.recurrence.weekdays and period.end <= start:
        shift = ONE_WEEK * ((start - period.end) // ONE_WEEK + 1)
        return Period(period.start + shift, period.end + shift)
    return period


def _get_next_time(start: datetime, clock_time: time) -> datetime:
    end = datetime.combine(start, clock_time)
    return end if end > start else end + ONE_DAY
