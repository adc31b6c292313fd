"""Rules of demand planning: product changes, locks, reviews of a cycle, and stock levels."""

import math
import re
from typing import Any

from pydantic import TypeAdapter

from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.planning.products import ProductStatement
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, ask_question, create_reading
from castclaw_gui.language.grammar.scope import resolve_edge, take_keys, take_scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import get_patterns
from castclaw_gui.language.lexer.periods import UNIT_SECONDS
from castclaw_gui.language.lexer.quantities import Duration


def build_product_change(clause: Phrase, context: ParserContext) -> Reading:
    """Read "B replaces A from March", "launch N in May like A" or "phase out A after June"."""
    is_inclusive = "LIFECYCLE&_ends/_end (?! .* FROM) | after DAY" in clause
    fields = dict(clause.take("LIFECYCLE").get_value())
    if fields["kind"] == "launch":
        fields |= _take_launch_slots(clause, context)
    date = clause.take("(after | end of)? DAY")
    period = resolve_edge(date, context) if date else None
    start = period and (period.end if is_inclusive else period.start)
    scope = Scope(start=start, keys=take_keys(clause, context))
    return create_reading(TypeAdapter(ProductStatement).validate_python(fields | {"scope": scope}))


def _take_launch_slots(clause: Phrase, context: ParserContext) -> dict[str, Any]:
    donors = clause.take("<DONORS>").without("!SERIES").list_items()
    slots: dict[str, Any] = {"like": [name for _, names in donors for name in names]}
    if not donors and (unknown := clause.take("like/SIMILAR to? [UNKNOWN+ NUM?]")):
        slots["like"] = [unknown.text]
    if percent := clause.take("PCT").get_value():
        slots["percent"] = percent.value if percent.value > 0 else None
    elif (size := clause.find("NUM").get_value()) and size.value > 0:
        clause.take("NUM")
        period = clause.take("first SPAN | (first | per/each/_a) UNIT | DAY&_first | SPAN")
        step_count = _count_steps(_get_duration(period), context) if period else None
        if step_count and "first/_first" not in period:
            slots["rate"] = size.value / step_count
        else:
            slots |= {"total": size.value, "step_count": step_count and max(1, round(step_count))}
    return slots


def _get_duration(period: Phrase) -> Duration:
    """Return the length in `period`, or one of the unit that it names."""
    units = (unit for unit in UNIT_SECONDS if f"{unit}/_{unit}" in period)
    duration: Duration = period.get_value("SPAN") or Duration(1, next(units, "step"))
    return duration


def _count_steps(duration: Duration, context: ParserContext) -> float:
    seconds = UNIT_SECONDS.get(duration.unit, context.step_seconds)
    return round(duration.count * seconds / context.step_seconds, 2) or 1


def build_lock(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "lock Liquor in March" or "unlock everything"."""
    is_unlock = "unlock" in clause.take("LOCK/unlock/protect")
    scope = take_scope(clause, context)
    if not context.key_values or (scope == Scope() and not is_unlock):
        return None
    return create_reading(Lock(scope=scope, is_unlock=is_unlock))


def build_review_mark(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "mark Liquor as reviewed" or "reopen the exceptions"."""
    is_reviewed = not clause.take("reopen/unreviewed/not")
    command = ReviewExceptions(
        scope=Scope(keys=take_keys(clause, context)), is_reviewed=is_reviewed
    )
    return create_reading(command) if context.key_values else None


def build_cycle_review(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a request for the exceptions, the changes since a cycle, or the accuracy by level."""
    review = clause.select(get_patterns("cycle_reviews"))
    if not (context.key_values and context.horizon and review):
        return None
    groups = [*clause.take_all("KEY").get_values(), *["lead"] * bool(clause.take("lag"))]
    clause.take_all("RECENT/DAY frozen? cycle/plan")
    limit = clause.take("top NUM").get_value()
    slots = {
        "review": review,
        "limit": limit and max(1, round(limit.value)),
        "group_by": groups * (review != "exceptions"),
        "compare_version": clause.take("VER").get_value() if review == "changes" else None,
        "scope": take_scope(clause, context, "past" if review == "accuracy" else "nearest"),
    }
    return create_reading(Query.model_validate(slots))


def build_stock_query(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "the demand over a lead time of 3 months at a 95% service level"."""
    level, span = clause.take("PCT").get_value(), clause.take("SPAN").get_value()
    if not context.horizon:
        return None
    if not (level and 50 <= level.value < 100):
        before, *after = re.split(r"[\d.,]+\s*(?:%|per ?cent)", clause.original.text, maxsplit=1)
        before += " at " * (not after)
        return ask_question(
            "Which service level? Give one from 50% to below 100%, as in “at 95%”.",
            **{f"{percent}%": f"{before}{percent}%{''.join(after)}" for percent in (90, 95, 99)},
        )
    # A lead time that ends within a step is covered only by the whole step.
    lead_time = span and math.ceil(_count_steps(span, context))
    groups, scope = clause.take_all("KEY").get_values(), take_scope(clause, context)
    return create_reading(
        Query(service_level=level.value, lead_time=lead_time, group_by=groups, scope=scope)
    )
