"""Links each effect of a briefing to the clauses that state its period."""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

from castclaw_gui.briefing import relevance
from castclaw_gui.briefing.effects import Effect, find_effects
from castclaw_gui.briefing.offsets import Offset, find_offset
from castclaw_gui.briefing.periods import (
    FUTURE_TENSE,
    Timing,
    is_past_scope,
    is_past_tense,
    read_timings,
)
from castclaw_gui.briefing.sentences import Sentence, find_pattern
from castclaw_gui.domain.scope import KeyFilter, Scope
from castclaw_gui.language.lexer.interpretation import ParserContext

MAX_LINK_DISTANCE = 6
"""In clauses, how far from its effect a period may be stated."""
SIZED_KINDS = ("percent", "amount", "value", "min", "max")
_CLAUSE_BOUNDARIES = (
    r";",
    r",? (?:but|while|whereas|then|followed by) ",
    r", and ",
    r",? so ",
    r", which ",
    r"(?<!\d) and | and (?!DAY|TIME)",
    ",",
)
_NEW_DATE = (
    r"DAY.*?( (?:(?:has|have|is|was|now|been) )*(?:slipped|moved|postponed|rescheduled|pushed back"
    r"|put back|brought forward) (?:to|until))"
)
_NEW_SUBJECT = r"DAY[^,]*(, (?:and|but) (?:the [a-z]+|we) will)(?= .*DAY)"
_STANDING_BOUND = (
    r"^(?!.*\b(?:during|while|then|th(?:is|at|ose) (?:time|period|hours|days))\b).*bounded"
)
_REPETITION = r"the same|similar|repeat|again|likewise|no different|(?:use|assume|apply) that"


@dataclass(frozen=True, eq=False)
class Clause:
    """A part of a sentence, with the effects and the periods that it states."""

    sentence: Sentence
    text: str
    effects: tuple[Effect, ...]
    """Those that concern the target."""
    timings: tuple[Timing, ...]
    is_unrelated: bool
    """Whether all its effects concern something else."""
    offset: Offset | None

    @property
    def is_dated(self) -> bool:
        """Whether it states a first day."""
        return any(timing.is_dated for timing in self.timings)

    @functools.cached_property
    def is_cancellation(self) -> bool:
        """Whether it says that something will not take place."""
        return bool(find_pattern(relevance.CANCELLATION, self.text))

    @functools.cached_property
    def is_revision(self) -> bool:
        """Whether it moves or corrects something that was stated before."""
        return bool(find_pattern(relevance.RESCHEDULING, self.text))


@dataclass(frozen=True)
class Event:
    """An effect with its period, and the indices of the clauses that state them."""

    effect: Effect
    scope: Scope
    indices: tuple[int, ...]
    has_end: bool = True
    """Whether the text states the end of the period."""
    is_ambiguous: bool = False


def split_clauses(sentences: Sequence[Sentence], parser_context: ParserContext) -> list[Clause]:
    """Return the parts of `sentences`, split between each two effects and before a new date."""
    clauses: list[Clause] = []
    for sentence in sentences:
        effects = find_effects(sentence, parser_context.target or "")
        for start, end in pairwise(_list_boundaries(sentence.text, effects)):
            stated = [effect for effect in effects if start <= effect.start < end]
            relevant = [e for e in stated if relevance.is_about_target(e, sentence, parser_context)]
            text = sentence.text[start:end]
            timings, offset = _read_period(sentence, text, clauses, parser_context.clock.now)
            is_unrelated = bool(stated) and not relevant
            clauses.append(Clause(sentence, text, tuple(relevant), timings, is_unrelated, offset))
    return clauses


def _list_boundaries(text: str, effects: Sequence[Effect]) -> list[int]:
    boundaries = {0, len(text)}
    for first, second in pairwise(effects):
        gap = text[first.end : second.start]
        matches = (list(re.finditer(pattern, gap)) for pattern in _CLAUSE_BOUNDARIES)
        if separators := next(filter(None, matches), None):
            boundaries.add(first.end + separators[-1].start())
    for match in filter(None, (find_pattern(p, text) for p in (_NEW_DATE, _NEW_SUBJECT))):
        boundaries.add(match.start(1))
    return sorted(boundaries)


def _read_period(
    sentence: Sentence, text: str, preceding: Sequence[Clause], now: datetime
) -> tuple[tuple[Timing, ...], Offset | None]:
    """Return the periods that `text` states, and any offset from those of another clause."""
    starts = [
        timing.start
        for clause in preceding[-2:]
        if clause.sentence.paragraph == sentence.paragraph
        and not (clause.is_unrelated or relevance.is_administrative(clause.text))
        for timing in clause.timings
        if timing.start
    ]
    offset = find_offset(sentence, text)
    text = text.replace(offset.phrase, "…") if offset else text
    with suppress(OverflowError, ValueError):
        timings = tuple(read_timings(sentence, text, now, starts[-1] if starts else now))
        if offset and any(timing.is_dated for timing in timings):
            return tuple(offset.resolve_timing(timing, now) for timing in timings), None
        return timings, offset
    return (), None


def link_effect(
    effect: Effect, index: int, clauses: Sequence[Clause], now: datetime
) -> Iterator[Event]:
    """Yield an event for each period of `effect`, which the clause at `index` states."""
    clause = clauses[index]
    is_bound, is_past = effect.kind in ("min", "max"), is_past_tense(clause.text)
    if not find_pattern(FUTURE_TENSE, clause.text) and is_past_tense(clause.sentence.text):
        # In "we were shut on 4 May and sold nothing", the date gives the tense of both verbs.
        dated = [t for c in clauses if c.sentence is clause.sentence for t in c.timings if t.start]
        is_past |= bool(dated) and all(is_past_scope(t.to_scope(now), now) for t in dated)
    neighbours = _list_neighbours(index, clauses, is_bound or effect.kind == "anomaly")
    if is_bound:
        # A standing limit does not take the dates of an event that another sentence states.
        is_standing = find_pattern(_STANDING_BOUND, clause.sentence.text)
        neighbours = [
            i
            for i in neighbours
            if not (is_standing or _has_own_event(clauses[i], clause.sentence))
        ]
    timings, indices = list(clause.timings) or [Timing()], [index]
    if is_past and effect.kind in SIZED_KINDS and _is_repeated(index, clauses):
        if clause.is_dated:
            yield Event(effect, timings[0].to_scope(now), (index,))
        timings, is_past = [replace(timings[0], start=None, end=None, start_day_end=None)], False
    is_daily = is_past and find_pattern("(?:every|each) (?:day|EVERY)|daily", clause.text)
    if is_daily and not clause.is_dated and (hours := timings[0].to_scope(now).hours):
        yield Event(effect, Scope(end=now, hours=hours), (index,))
        return
    for other in neighbours if not any(timing.is_dated for timing in timings) else ():
        dated = [
            timing
            for timing in clauses[other].timings
            if (timing.is_dated or (clause.offset and timing.end))
            and (effect.kind == "anomaly" or is_past_scope(timing.to_scope(now), now) == is_past)
        ]
        if dated:
            if clause.offset:
                dated = [clause.offset.resolve_timing(timing, now) for timing in dated]
            timings, indices = [timings[0].merge(timing) for timing in dated], [index, other]
            break
    timings, indices = _complete_timings(timings, indices, neighbours, clauses)
    if not is_past and (rescheduling := _find_rescheduling(index, clauses)) is not None:
        timings = [_move_timing(timings[0], timing) for timing in clauses[rescheduling].timings]
        indices.append(rescheduling)
    keys = _merge_keys([clauses[i] for i in indices])
    for timing in timings:
        scope = timing.to_scope(now).model_copy(update={"keys": keys})
        is_empty = scope.start and scope.end and scope.end <= scope.start
        if (timing.is_dated or timing.end or (is_bound and not is_past)) and not is_empty:
            yield Event(effect, scope, tuple(indices), timing.has_end)


def _has_own_event(clause: Clause, sentence: Sentence) -> bool:
    """Return whether `clause` states a size outside `sentence`, in the same mail."""
    return (
        clause.sentence is not sentence
        and clause.sentence.is_quoted == sentence.is_quoted
        and any(effect.kind in SIZED_KINDS for effect in clause.effects)
    )


def _complete_timings(
    timings: list[Timing], indices: list[int], neighbours: Sequence[int], clauses: Sequence[Clause]
) -> tuple[list[Timing], list[int]]:
    """Return `timings` with the times, lengths and ends that adjacent clauses add, and `indices`
    with those clauses.
    """
    for other in (other for other in neighbours if other not in indices):
        candidate = clauses[other]
        is_adjacent = any(
            candidate.sentence.paragraph == clauses[i].sentence.paragraph and abs(other - i) <= 2
            for i in indices
        )
        has_own_event = _has_own_event(candidate, clauses[indices[0]].sentence)
        if is_adjacent and candidate.timings and not candidate.is_dated and not has_own_event:
            completed = [timing.merge(candidate.timings[0]) for timing in timings]
            if completed != timings and not candidate.timings[0].is_vague:
                timings, indices = completed, [*indices, other]
    return timings, indices


def _merge_keys(clauses: Sequence[Clause]) -> KeyFilter:
    """Return the key values that `clauses` name."""
    values_by_key: dict[str, dict[str, None]] = {}
    for clause in clauses:
        for key_filter in clause.sentence.get_values(clause.text, "SERIES"):
            for key, values in key_filter:
                values_by_key.setdefault(key, {}).update(dict.fromkeys(values))
    return tuple((key, tuple(values)) for key, values in values_by_key.items())


def _list_neighbours(index: int, clauses: Sequence[Clause], is_local: bool) -> list[int]:
    """Return the clauses that may complete the one at `index`, the likeliest first.

    With `is_local`, only those of its paragraph are returned.
    """
    sentence = clauses[index].sentence

    def rank_clause(other: int) -> tuple[float, ...]:
        candidate = clauses[other]
        return (
            other > index and bool(find_pattern("that day|those days", clauses[index].text)),
            candidate.sentence is not sentence,
            candidate.sentence.paragraph != sentence.paragraph,
            candidate.is_unrelated,
            is_reply and candidate.sentence.is_quoted and not candidate.effects,
            index - other if other < index else 2.5 * (other - index),
        )

    # A reply that corrects a size leaves the period to the mail that it quotes.
    is_reply = clauses[-1].sentence.is_quoted and not sentence.is_quoted
    stop = min(index + MAX_LINK_DISTANCE * (4 if is_reply else 1), len(clauses))
    nearby = range(max(index - MAX_LINK_DISTANCE, 0), stop)
    has_reference = find_pattern("(?:those|these|said|same) (?:dates|days)", sentence.text)
    return sorted(
        (
            other
            for other in nearby
            if other != index
            and (not is_local or clauses[other].sentence.paragraph == sentence.paragraph)
            and (has_reference or not relevance.is_administrative(clauses[other].text))
        ),
        key=rank_clause,
    )


def _is_repeated(index: int, clauses: Sequence[Clause]) -> bool:
    """Return whether the past effect at `index` is said to be expected again."""
    return any(
        find_pattern(_REPETITION, clause.text)
        and find_pattern(
            r"expect\w*|will|assume|use|apply|plan|should|same (?:effect|impact)", clause.text
        )
        and not find_pattern("not|never", clause.text)
        for clause in clauses[index : index + 2]
    )


def _find_rescheduling(index: int, clauses: Sequence[Clause]) -> int | None:
    """Return the index of a clause that gives a new date for the event stated at `index`."""
    sentence = clauses[index].sentence
    for other, clause in enumerate(clauses):
        is_later = (other > index and clause.sentence.paragraph == sentence.paragraph) or (
            sentence.is_quoted and not clause.sentence.is_quoted
        )
        is_new_date = (
            is_later and clause.is_revision and any(t.start or t.end for t in clause.timings)
        )
        if is_new_date and not _has_other_subject(clause, clauses):
            return other
    return None


def _has_other_subject(revision: Clause, clauses: Sequence[Clause]) -> bool:
    """Return whether `revision` moves something new, as in "- Chlorine delivery moved to DAY"."""
    subject = find_pattern(rf"^((?:[a-z]+ ){{1,3}})(?:{relevance.RESCHEDULING})", revision.text)
    if subject and not find_pattern("the|this|that|it|now|been|is|has|have|dates?", subject[1]):
        words = "|".join(subject[1].split())
        return not any(find_pattern(words, c.text) for c in clauses if c is not revision)
    return revision.is_unrelated or relevance.is_administrative(revision.text)


def _move_timing(old: Timing, new: Timing) -> Timing:
    """Return `new`, with the hours and the length of `old` if it states none."""
    if not new.start:
        return replace(old, end=new.end, duration=None)  # "extended until Friday"
    merged = new.merge(replace(old, start=None, end=None))
    if old.start and old.end and new.start and not (merged.end or merged.duration):
        return replace(merged, end=new.start + (old.end - old.start))
    return merged
