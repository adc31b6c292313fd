"""Proposes the commands that the events of a briefing imply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from castclaw_gui.briefing import relevance
from castclaw_gui.briefing.conflicts import is_revoked, remove_duplicates
from castclaw_gui.briefing.history import build_abnormal_period
from castclaw_gui.briefing.linking import Clause, Event, link_effect, split_clauses
from castclaw_gui.briefing.omissions import is_ambiguous, list_candidates
from castclaw_gui.briefing.periods import is_past_scope, is_past_tense, round_to_days
from castclaw_gui.briefing.sentences import Sentence, find_pattern
from castclaw_gui.domain.commands import Constraint, Hypothesis, Override, Statement
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.language.lexer.interpretation import ParserContext

_RATE_SECONDS = {"hour": 3600, "day": DAY_SECONDS, "night": DAY_SECONDS, "week": 7 * DAY_SECONDS}


@dataclass(frozen=True)
class Proposal:
    """A command that a briefing implies, with the sentences that state it."""

    command: Statement
    quote: str


@dataclass(frozen=True)
class BriefingReading:
    """The proposals of a briefing, and the sentences that seem to state an event but gave none."""

    proposals: tuple[Proposal, ...]
    unread_quotes: tuple[str, ...]


def read_briefing(sentences: Sequence[Sentence], parser_context: ParserContext) -> BriefingReading:
    """Return the commands that `sentences` imply, in the order in which they state them.

    A future event gives an override or, if it is only possible, a scenario. A bound gives a
    constraint, and a past event an abnormal period. An ambiguous event gives no command.
    """
    now = parser_context.clock.now
    clauses = split_clauses(sentences, parser_context)
    linked = [
        event
        for index, clause in enumerate(clauses)
        for effect in clause.effects
        for event in link_effect(effect, index, clauses, now)
    ]
    events = [event for event in linked if not is_revoked(event, clauses, now)]
    unread = list_candidates(clauses, parser_context) - {i for e in linked for i in e.indices}
    proposals: dict[Statement, Proposal] = {}
    events = [replace(e, is_ambiguous=is_ambiguous(e, clauses, parser_context)) for e in events]
    if parser_context.step_seconds >= DAY_SECONDS:
        events = [replace(event, scope=round_to_days(event.scope)) for event in events]
    for event in remove_duplicates(events, clauses, parser_context.target or ""):
        sources = list(dict.fromkeys(clauses[index].sentence for index in sorted(event.indices)))
        command: Statement | None = None
        is_past = is_past_scope(event.scope, now)
        if is_past and not event.is_ambiguous:
            command = build_abnormal_period(event, clauses, _join_quotes(sources), parser_context)
        elif not event.is_ambiguous:
            command = _build_change(event, sources, clauses[event.indices[0]], parser_context)
        if command:
            proposals.setdefault(command, Proposal(command, _join_quotes(sources)))
        elif event.is_ambiguous or (event.effect.kind == "anomaly" and not is_past):
            unread.add(event.indices[0])
    quotes = dict.fromkeys(clauses[index].sentence.quote for index in sorted(unread))
    return BriefingReading(tuple(proposals.values()), tuple(quotes))


def _join_quotes(sentences: Sequence[Sentence]) -> str:
    return " ".join(sentence.quote for sentence in sentences)


def _build_change(
    event: Event, sources: Sequence[Sentence], clause: Clause, parser_context: ParserContext
) -> Statement | None:
    kind, size, scope = event.effect.kind, event.effect.size, event.scope
    following = clause.sentence.text[event.effect.start :]
    rate = re.match(r"[^,;]{0,40}? per_(hour|day|night|week)", following)
    step_count = _RATE_SECONDS[rate[1]] / parser_context.step_seconds if rate else 1
    if kind in ("min", "max") and find_pattern("probably|unlikely|hopefully", clause.text):
        return None
    if kind in ("min", "max") and rate and step_count > 1 and rate[1] in ("day", "week"):
        return Constraint.model_validate({f"total_{kind}": size, "per": rate[1], "scope": scope})
    size = float(f"{size if kind == 'percent' else size / step_count:.10g}")
    if kind in ("min", "max"):
        return Constraint.model_validate({kind: size, "scope": scope})
    if kind == "anomaly" or all(is_past_tense(sentence.text) for sentence in sources):
        return None
    quote, is_zero = _join_quotes(sources), kind in ("closure", "zero")
    if kind != "value" and any(relevance.is_hedged(sentence.text) for sentence in sources):
        sizes: dict[str, float] = {"percent": 100} if is_zero else {kind: abs(size)}
        direction = "higher" if size > 0 else "lower"
        return Hypothesis.model_validate(
            {"text": quote, "scope": scope, "direction": direction, **sizes}
        )
    is_total = kind in ("amount", "value") and bool(find_pattern("in (?:total|all)", clause.text))
    sizes = {"value" if is_zero else kind: size}
    return Override.model_validate({"scope": scope, "reason": quote, "total": is_total, **sizes})
