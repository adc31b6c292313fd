"""Removes the events that a briefing cancels, attributes to another site, or states twice."""

from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

from castclaw_gui.briefing import relevance
from castclaw_gui.briefing.linking import Clause, Event
from castclaw_gui.briefing.periods import (
    is_past_scope,
)
from castclaw_gui.briefing.sentences import find_pattern
from castclaw_gui.domain.scope import Scope

MAX_FOLLOW_UP_COUNT = 3
_OWN_FORECAST = r"us|our|we|ignore|(?:change|adjust) anything"
_PREDICTION = r"will|expect|should|assume|(?:is|are) expect(?:ed|ing)"


def is_revoked(event: Event, clauses: Sequence[Clause], now: datetime) -> bool:
    """Return whether the text cancels the future `event`, or says that it concerns another site."""
    if is_past_scope(event.scope, now):
        return False
    sentence, follow_ups = clauses[event.indices[0]].sentence, _list_follow_ups(event, clauses)
    if event.effect.kind == "closure":
        if relevance.is_about_other_site(sentence.text):
            return True
        texts = [sentence.text, *(clause.text for clause in follow_ups)]
    elif relevance.is_about_other_site(sentence.text) and find_pattern(
        "there(?! (?:is|are|will))|their", clauses[event.indices[0]].text
    ):
        return True
    else:
        texts = [c.text for c in follow_ups if find_pattern(_OWN_FORECAST, c.text)]
    if any(map(relevance.is_impact_denied, texts)):
        return True
    return not any(clauses[index].is_revision for index in event.indices) and any(
        clause in follow_ups or _is_cancelled_by(event, index, clauses, now)
        for index, clause in enumerate(clauses)
        if clause.is_cancellation
    )


def _list_follow_ups(event: Event, clauses: Sequence[Clause]) -> list[Clause]:
    """Return the clauses of the paragraph that go on about `event`, up to another date."""
    last_index = max(event.indices)
    paragraph = clauses[last_index].sentence.paragraph
    return list(
        takewhile(
            lambda c: c.sentence.paragraph == paragraph and not (c.is_dated or c.is_unrelated),
            clauses[last_index + 1 : last_index + 1 + MAX_FOLLOW_UP_COUNT],
        )
    )


def _is_cancelled_by(event: Event, index: int, clauses: Sequence[Clause], now: datetime) -> bool:
    """Return whether the cancellation at `index` refers to `event`."""
    statement, cancellation = clauses[event.indices[0]], clauses[index]
    if cancellation.sentence is statement.sentence or index in event.indices:
        # "Trains are cancelled, so demand will double" names a cause.
        is_consequence = event.effect.size < 0 or find_pattern(_PREDICTION, statement.text)
        return event.effect.kind == "closure" or not is_consequence
    if any(
        e.kind == event.effect.kind and e.size != event.effect.size for e in cancellation.effects
    ):
        return False
    is_quoted = statement.sentence.is_quoted
    is_newer = (cancellation.sentence.is_quoted, -index) < (is_quoted, -event.indices[0])
    if not cancellation.is_dated:
        return is_quoted and not cancellation.sentence.is_quoted
    return is_newer and any(
        _is_overlapping(timing.to_scope(now), event.scope) for timing in cancellation.timings
    )


def remove_duplicates(
    events: Sequence[Event], clauses: Sequence[Clause], target: str
) -> list[Event]:
    """Return `events` without those that restate another, or that name only its cause."""

    def rank_event(event: Event) -> tuple[bool, ...]:
        clause = clauses[event.indices[0]]
        return (
            clause.sentence.is_quoted,
            event.effect.kind == "anomaly",
            relevance.is_about_other_site(clause.text),
            event.effect.kind == "closure",
            not clause.is_revision,
            relevance.is_hedged(clause.text),
            not find_pattern(relevance.DECISION, clause.text),
            bool(find_pattern(relevance.HABIT, clause.text)),
            not relevance.is_target_named(clause.text, target),
            clause.sentence.text.startswith("subject:"),
            not clause.is_dated,
        )

    kept: list[Event] = []
    for event in sorted(events, key=rank_event):
        kind = event.effect.kind
        rivals = [other for other in kept if _is_overlapping(event.scope, other.scope)]
        if kind in ("min", "max"):
            is_duplicate = any(o.effect.kind == kind and o.scope == event.scope for o in rivals)
        else:
            is_duplicate = any(
                other.effect.kind not in ("min", "max") or other.scope == event.scope
                for other in rivals
            )
        paragraphs = {clauses[index].sentence.paragraph for index in event.indices}
        if kind == "closure" and len(paragraphs) > 1:
            # A heading or a mention in passing repeats a closure that is dated elsewhere.
            is_duplicate |= any(o.effect.kind in ("closure", "zero") for o in kept)
        if not is_duplicate:
            kept.append(event)
    return sorted(kept, key=lambda event: (event.indices[0], event.effect.start))


def _is_overlapping(first: Scope, second: Scope) -> bool:
    starts = [scope.start or datetime.min for scope in (first, second)]
    ends = [scope.end or datetime.max for scope in (first, second)]
    are_disjoint = any(
        left and right and set(left).isdisjoint(right)
        for left, right in (
            (first.hours, second.hours),
            (first.weekdays, second.weekdays),
            (first.keys, second.keys),
        )
    )
    return max(starts) < min(ends) and not are_disjoint
