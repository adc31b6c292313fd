"""Checks that a call accounts for the values and the known words that the grammar left unread."""

from collections.abc import Callable

from castclaw_gui.domain.commands import Command, Constraint, Hypothesis, Override, WhatIf
from castclaw_gui.domain.query import Query
from castclaw_gui.llm.tools.message_values import MessageValues

MAX_ABBREVIATION_LENGTH = 3
_REQUIREMENTS: dict[str, Callable[[Query], object]] = {
    "PCT/NOT/EXCEPT/WITHOUT/LEVELS/SUPPOSE/RAISE": lambda _: False,
    "CUT": lambda q: "range" in q.aggregates,
    "SHARE": lambda q: q.share or q.chance or q.metrics or q.is_comparison,
    "MAX&!BLOCK": lambda q: q.rank == "highest" or {"max", "range"} & set(q.aggregates),
    "MIN": lambda q: q.rank == "lowest" or {"min", "range"} & set(q.aggregates),
    "MEAN": lambda q: q.metrics or "mean" in q.aggregates,
    "COMPARE&!ABOVE&!BELOW | GROWTH/YEAR_OVER_YEAR/PERIOD_OVER_PERIOD/SUPPLIED/VER": lambda q: (
        q.is_comparison or q.chance or q.count or q.explain or "range" in q.aggregates
    ),
    "CHANCE": lambda q: q.chance,
    "METRIC/ERROR/BIAS": lambda q: q.metrics,
    "EXPLAIN": lambda q: q.explain,
    "KEY/GROUP": lambda q: q.per not in (None, "horizon") or q.group_by,
    "BLOCK": lambda q: q.blocks or q.scope.block or "max" in q.aggregates,
}
"""For a pattern among the unread words, what a query must have to account for it."""
_SEPARATE_DATES = "DAY !to&!UNTIL&!LIST&!DASH&!DAY .* DAY"
"""Two dates that form no range, so that one is probably compared with the other."""
_PLAIN_QUESTION = "^ (?! .* IF/SUPPOSE/POLITE/SUGGEST) .* QMARK $"
_OPEN_QUESTION = "^ WH/how_much/how_many&!SUGGEST | how_much/how_many .* QMARK"
_REQUEST = (
    "^ AUX/UNKNOWN&!THE | QMARK/WH/SHOW/ASK/WANT/DESIRE"
    "| SUM/MEAN/MAX/MIN/CHANCE/METRIC/ERROR/COUNT/VER"
)
"""A sign that a message in which the grammar found no query is more than a remark."""
_UNKNOWN_NAME = (
    "for/in/of/at/from UNKNOWN&UNREAD&!THE&!ING | for/in/of/at/from UNKNOWN&UNREAD&PROPER"
    "| SUM/MEAN/MAX/MIN/SHOW/how_much/how_many UNKNOWN&UNREAD | what BE UNKNOWN&UNREAD&THE"
    "| ^ UNKNOWN&UNREAD (for/in/SUM/MEAN | SCOPE QMARK? $)"
)
"""An unknown word where a measure or a series stands, as in "total profit" or "sales in Leeds"."""


def is_accounted_for(command: Command, values: MessageValues) -> bool:
    """Return whether `command` uses what the message states, and is no answer to another request.

    A query runs unconfirmed, so it must use every unread value.
    """
    unread = values.tokens.without("!UNREAD")
    if not isinstance(command, Query):
        has_percent = isinstance(command, Override | Hypothesis | WhatIf) and command.percent
        return not (
            ("PCT" in unread and not has_percent)
            or (isinstance(command, Override | Constraint) and _OPEN_QUESTION in values.tokens)
            or (values.partial_query and _is_query_certain(values))
        )
    return (
        all(has_field(command) for words, has_field in _REQUIREMENTS.items() if words in unread)
        and bool(values.partial_query or _REQUEST in values.tokens)
        and _uses_unread_values(command, values)
        and not _has_unknown_name(values)
        and len({c.scope for c in values.partial if isinstance(c, Query)}) <= 1
        and (not command.count or "COUNT/how_many/how_often/number/which" in values.tokens)
        and not (command.compare_to and _SEPARATE_DATES in values.tokens)
    )


def _is_query_certain(values: MessageValues) -> bool:
    """Return whether a message that the grammar read in part as a query can be nothing else."""
    unread = values.tokens.without("!UNREAD")
    return _PLAIN_QUESTION in values.tokens or (len(unread) < 3 and "SIZE" not in unread)


def _uses_unread_values(query: Query, values: MessageValues) -> bool:
    unread, context = values.tokens.without("!UNREAD"), values.parser_context
    numbers = {context.convert_number(number)[0] for number in unread.get_values("NUM")}
    columns = {*query.measures, query.compare_to, query.weight_by, context.target}
    scopes = [*values.get_scopes().values(), *values.get_scopes(is_past=True).values()]
    return (
        numbers <= {query.threshold, query.limit}
        and all(columns.intersection(names) for names in unread.get_values("COL"))
        and ("SCOPE/SPAN/NODATE" not in unread or query.scope in scopes)
        and ("DAY/SPAN" not in unread or bool(query.scope.start or query.scope.end))
        and len(values.get_scopes()) <= 1 + bool(query.compare_scope or "DAY" not in unread)
    )


def _has_unknown_name(values: MessageValues) -> bool:
    """Return whether an unknown word may be a measure, a series or an abbreviated term."""
    context, tokens = values.parser_context, values.tokens
    names = [*context.end_rows, *(name for _, items in context.key_values for name in items)]
    words = tuple(word.text.lower() for word in tokens.find_all("UNKNOWN&UNREAD"))
    return (
        _UNKNOWN_NAME in tokens
        or bool(context.key_values and "for/in/of/at/from UNKNOWN&UNREAD" in tokens)
        or any(word.isascii() and len(word) <= MAX_ABBREVIATION_LENGTH for word in words)
        or any(name.lower().startswith(words) for name in names)
    )
