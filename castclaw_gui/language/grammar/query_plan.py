"""Chooses the rows of an answer where the words leave open whether steps are combined."""

from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.scope import count_steps, find_scope_unit
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.periods import find_calendar_unit, get_calendar_period

MAX_LISTED_STEP_COUNT = 48


def expand_query(
    text: Phrase, query: Query, levels: list[float], context: ParserContext
) -> list[Query]:
    """Return the queries that answer `text`: one figure first, then its parts if it names any."""
    if query.explain or query.metrics:
        return [query]
    queries = (
        [_complete_chance(text, query, context)]
        if query.chance
        else _combine_steps(text, query, context)
    )
    if "combined/together/altogether" not in text and not (query.chance or query.is_comparison):
        unit = "DAY LIST DAY" in text and find_calendar_unit(*text.get_values("DAY")[0].future)
        if unit and unit != "half" and context.is_coarser(unit) and not query.per:
            is_fiscal = unit == "year" and "DAY&_fy/_fiscal" in text
            queries[1:] = [query.model_copy(update={"per": "fiscal_year" if is_fiscal else unit})]
        if not query.group_by and (
            keys := tuple(key for key, values in query.scope.keys if values[1:])
        ):
            queries[1:] = [queries[0].model_copy(update={"group_by": keys})]
    # Every row has the deciles, so a pair of those needs no query of its own.
    if not levels or (levels[1:] and all(level % 10 == 0 for level in levels)):
        return queries
    return [queries[0].model_copy(update={"quantile": level}) for level in levels]


def _combine_steps(text: Phrase, query: Query, context: ParserContext) -> list[Query]:
    scope, step_count = query.scope, count_steps(query.scope, context)
    if query.count and "COUNT" not in text:
        # "Which hours are above 50?" also lists the steps, those on that side first.
        order = "highest" if query.count == "above" else "lowest"
        rank_by = "difference" if query.is_comparison else "value"
        ranking = {"count": None, "threshold": None, "rank": order, "rank_by": rank_by}
        return [query, query.model_copy(update=ranking)]
    is_listed = (
        "GROUP UNIT/EVERY | list/respectively/individually | EVERY&_each | DAY .? each $" in text
        and not query.compare_scope
    )
    has_rows = (
        query.aggregates
        or query.per
        or query.blocks
        or query.count
        or (query.rank and not query.group_by)
    )
    is_divided = query.is_comparison or query.group_by or query.share
    has_period = (
        query.fiscal_year or scope != Scope(keys=scope.keys) or "how_much/how_many/overall" in text
    )
    if is_listed or has_rows or step_count < 1.5 or not (is_divided or has_period):
        return [query]
    is_total = context.is_amount and not scope.weekdays and find_scope_unit(scope)
    has_details = (
        not (is_divided or is_total or query.fiscal_year) and step_count <= MAX_LISTED_STEP_COUNT
    )
    if "weekday" in query.group_by:
        return [query.model_copy(update={"aggregates": ("mean",)})]
    return [query.model_copy(update={"per": "horizon"}), *[query] * has_details]


def _complete_chance(text: Phrase, query: Query, context: ParserContext) -> Query:
    """Return `query` about the period's total or mean, unless it is about any one step."""
    scope, clock = query.scope, context.clock
    if query.is_comparison and not scope.start and context.grid.unit == "month":
        # "Will we hit the budget?" is about the year under way.
        year = get_calendar_period(clock.now, "year", 0, clock.fiscal_year_end)
        scope = scope.model_copy(update=year._asdict())
        query = query.model_copy(update={"scope": scope})
    step_count = count_steps(scope, context)
    if query.aggregates or step_count < 1.5 or "any/anything/_a" in text:
        return query
    is_total = context.is_amount
    if query.threshold is not None and context.recent_level and not scope.keys:
        is_total &= query.threshold > context.recent_level * step_count**0.5
    aggregates = ("sum",) if is_total else ("mean",) if query.blocks or query.is_comparison else ()
    return query.model_copy(update={"aggregates": aggregates})
