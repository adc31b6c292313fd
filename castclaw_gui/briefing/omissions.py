"""Finds the events that a briefing states but that cannot be read exactly."""

from collections.abc import Sequence
from datetime import time, timedelta

from castclaw_gui.briefing import relevance
from castclaw_gui.briefing.effects import DOWN, UP
from castclaw_gui.briefing.linking import SIZED_KINDS, Clause, Event
from castclaw_gui.briefing.periods import (
    FUTURE_TENSE,
    INDEFINITELY,
    is_past_scope,
    is_past_tense,
    is_plausible,
)
from castclaw_gui.briefing.sentences import find_pattern
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.periods import create_offset

MIN_FULL_DAY_CLOSURE = timedelta(hours=8)
"""On daily data, a shorter closure does not make its day zero."""
MIN_SEASON_LENGTH = timedelta(days=28)
"""A usual change over this long, as in "it usually doubles in May", is already in the history."""

_UNREAD_PERIOD = (
    r"NODATE|(?:a few|several|a couple of|some) (?:hours|days|weeks)|(?:some ?time|at some point)"
    r"|(?:except|excluding|apart from|other than|but not)(?: [a-z]+){0,2} DAY"
    r"|(?:DAY|NUM) or (?:on )?DAY|starting in SPAN|had (?:planned|intended|hoped) to"
    r"|(?:first|second|third|last|final|[a-z]+th|middle)(?: day| week| half)? (?:of|in) DAY"
    r"|(?:early|mid|late)(?: |- )DAY|DAY of (?:DAY|the [a-z]+,)|every (?:other|second)"
    r"|(?:DAY|TIME),? (?:to|until|through|and|-) NUM(?=[,.;)]|$)|(?:from|between) NUM (?:to|and"
    r"|until)"
    r" (?:TIME|DAY)|until NUM|NUM in the EVERY|at NUM (?:DAY|EVERY)"
    r"|alternate|(?:was|were) (?:due|meant|supposed) to|same (?:duration|length)"
    r"|open on DAY.* (?:closed|shut)|DAY (?:after|before) (?:that|it)"
    r"|dates? (?:to follow|tb[cd]|to be)"
    r"|DAY(?: TIME)?,? and (?:[a-z]+ ){1,2}SPAN (?:that follow|following|after"
    r"|before)"
)
"""Wording that narrows or shifts a period in a way that `read_timings` does not apply."""
_CORRECTION = (
    r"make (?:that|it)|PCT|NUM times|SPAN|(?:instead of|rather than|actually|now) NUM|not|no"
    r"|scratch|ignore|disregard|forget|leave|as (?:normal|usual)|rejected"
)
"""In a reply, any of these may change or withdraw the event of the quoted mail."""
_UNLISTED_DATES = r"DAY\)?(?:[,;]? (?:[a-z']+|PCT|NUM)){5,} (?:DAY|EVERY|TIME)"
"""Two dates with so many words between them may be the ends of a period, or unrelated."""
_CONTINUED_OPERATION = (
    r"(?:is|are|be|stays?|remains?) open(?! again)|as (?:usual|normal)(?! from| on)"
)
_PARTIAL_CLOSURE = (
    r"(?:NUM|PCT|one|some|(?<!as )parts?|sections?) of (?:our|the|its)|partial\w*|partly"
    r"|(?:clos|shut)\w* early|early clos\w+|floors?|wings?"
)
_UNSIZED_CONSEQUENCE = (
    r"(?:will|should|expect)(?: [a-z]+){0,4} (?:rise|jump|spike|increase|higher|busier|lower"
    r"|quieter|reduced?|push)(?!.* (?:NUM|PCT))"
)
"""A closure that is said to raise or lower something does not make it zero."""
_CHANGE = (
    rf"NUM times|PCT|{UP}|{DOWN}|busy|quiet|slow|dead|rush|disrupt\w*|affect\w*|clos\w+|stop\w*"
)


def is_ambiguous(event: Event, clauses: Sequence[Clause], parser_context: ParserContext) -> bool:
    """Return whether the period, the size or the subject of `event` would be a guess."""
    clause, target = clauses[event.indices[0]], parser_context.target or ""
    text = " ".join(clauses[index].text for index in event.indices)
    if event.effect.kind == "closure" and (
        find_pattern(_PARTIAL_CLOSURE, clause.text)
        or find_pattern(_UNSIZED_CONSEQUENCE, clause.sentence.text[event.effect.end :])
        or _is_incidental(event, clauses, target)
    ):
        return True
    return bool(
        find_pattern(_UNREAD_PERIOD, text)
        or relevance.has_unknown_subject(clause.text, target)
        or _has_unread_revision(event, clauses)
        or _has_inconsistent_period(event, clauses, parser_context)
        or _has_uncertain_length(event, text, parser_context)
    )


def _has_unread_revision(event: Event, clauses: Sequence[Clause]) -> bool:
    """Return whether a reply to the mail that states `event` revises it in an unknown way."""
    return clauses[event.indices[0]].sentence.is_quoted and any(
        clause.is_revision or clause.is_dated or find_pattern(_CORRECTION, clause.text)
        for clause in clauses
        if not (clause.sentence.is_quoted or clause.is_unrelated)
        and not clause.sentence.text.startswith("subject:")
        and not any(
            clauses[i].sentence.paragraph == clause.sentence.paragraph for i in event.indices
        )
    )


def _has_inconsistent_period(
    event: Event, clauses: Sequence[Clause], parser_context: ParserContext
) -> bool:
    """Return whether the period of `event` contradicts the words that refer to it."""
    sources = [clauses[index] for index in event.indices]
    if any(len(c.timings) > 1 and find_pattern(_UNLISTED_DATES, c.text) for c in sources):
        return True
    clause, start, end = sources[0], event.scope.start, event.scope.end
    is_rule = find_pattern(relevance.HABIT, clause.sentence.text[: clause.effects[0].start])
    if is_rule and start and end and end - start >= MIN_SEASON_LENGTH:
        return True
    reference = find_pattern("(?:those|these|same) (?:SPAN|hours|window)", clause.sentence.text)
    if parser_context.step_seconds < DAY_SECONDS:
        reference = reference or find_pattern("for SPAN(?=.* TIME)", clause.text)
    is_contiguous = not (event.scope.hours or event.scope.weekdays)
    if not (reference and start and end and is_contiguous) or any(c.timings[1:] for c in sources):
        return False
    for length in clause.sentence.get_values(reference[0], "SPAN"):
        return is_plausible(length) and start + create_offset(length.unit, length.count) != end
    return parser_context.step_seconds < DAY_SECONDS and start.time() == end.time() == time()


def _has_uncertain_length(event: Event, text: str, parser_context: ParserContext) -> bool:
    """Return whether `event`, stated in `text`, lacks an end or covers too little of a step."""
    start, end = event.scope.start, event.scope.end
    is_zero = event.effect.kind in ("closure", "zero")
    if not start:
        # In "a factory restarts on Tuesday, which adds 3%", the date is no end.
        return bool(end) and not is_zero and not find_pattern(r"until|through|to DAY|end\w*", text)
    if not end:
        has_limit = find_pattern("until|SPAN|during", text) and start != parser_context.clock.now
        return bool(is_zero or has_limit) and not find_pattern(INDEFINITELY, text)
    if parser_context.step_seconds < DAY_SECONDS:
        return not event.has_end and start.time() != time()
    length = timedelta(hours=len(event.scope.hours)) or end - start
    is_evening_only = start.hour >= 12 and length <= timedelta(hours=12)
    return is_zero and (length < MIN_FULL_DAY_CLOSURE or is_evening_only)


def _is_incidental(closure: Event, clauses: Sequence[Clause], target: str) -> bool:
    """Return whether `closure` has an unknown subject, in a text that suggests it is a detail."""
    sentence = clauses[closure.indices[0]].sentence
    subject = sentence.text[: closure.effect.start]
    if relevance.has_known_subject(subject, target) or relevance.is_target_named(
        sentence.text, target
    ):
        return False
    has_subject = find_pattern("is|are|be|been|will|remains?|stays?", subject)
    return bool(has_subject) and any(
        (
            find_pattern(_CONTINUED_OPERATION, clause.text)
            and not find_pattern("other|otherwise|rest of", clause.text)
        )
        or (
            clause.sentence is not sentence
            and any(effect.kind in SIZED_KINDS for effect in clause.effects)
        )
        for clause in clauses
    )


def list_candidates(clauses: Sequence[Clause], parser_context: ParserContext) -> set[int]:
    """Return the indices of the clauses that seem to state a future change of the target."""
    return {index for index, clause in enumerate(clauses) if _is_candidate(clause, parser_context)}


def _is_candidate(clause: Clause, parser_context: ParserContext) -> bool:
    text, now = clause.text, parser_context.clock.now
    if (
        clause.is_unrelated
        or clause.is_cancellation
        or is_past_tense(text)
        or relevance.is_administrative(text)
        or relevance.is_impact_denied(text)
    ):
        return False
    has_effect = any(effect.kind != "anomaly" for effect in clause.effects)
    if clause.is_dated:
        is_future = not all(is_past_scope(timing.to_scope(now), now) for timing in clause.timings)
        return is_future and bool(has_effect or find_pattern(_CHANGE, text))
    has_size = find_pattern("PCT|NUM times", text)
    is_future = bool(find_pattern(FUTURE_TENSE, text))
    if relevance.is_target_named(text, parser_context.target or ""):
        return bool(has_effect or has_size or (is_future and find_pattern(_CHANGE, text)))
    return bool(has_effect or (has_size and is_future))
