"""Finds the nearest messages that can be carried out, for one that cannot."""

import re
from collections.abc import Iterator

from rapidfuzz import process, utils

from castclaw_gui.domain.question import Choice
from castclaw_gui.language.clauses import Clause
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.matcher import ORDER_RULES
from castclaw_gui.language.parser import parse_message

MAX_SUGGESTION_COUNT = 3
MIN_NAME_SIMILARITY = 70
_TEMPLATES = (
    ("SIZE&!ASKED", ("Raise {scope} by {size}", "Cut {scope} by {size}")),
    ("NUM&!ASKED", ("Set {scope} to {size}",)),
    ("^ (?! .* GROUP/GROWTH) .* NUM&!ASKED&!THE", ("Chance that {scope} is above {size}?",)),
    ("ERROR/METRIC", ("How accurate is it?",)),
    ("EXPORT/FORMAT/report", ("Export to Excel", "Export as PDF")),
    ("SCOPE", ("Show the forecast for {scope}", "Explain {scope}")),
    (".", ("Show the forecast", "How accurate is it?", "Forecast the next 7 steps")),
)
"""Messages to offer for a clause that holds the pattern."""


def suggest_messages(clause: Clause, context: ParserContext) -> tuple[Choice, ...]:
    """Return choices near to `clause`. Each is a message that the grammar reads in full."""
    choices = []
    is_question = clause.reading.rule in ("query", "question") or "<ASKS>" in clause.text
    excluded_rules = ("question", *(ORDER_RULES if is_question else ()))
    for message in dict.fromkeys(_list_candidates(clause, context)):
        readings = [part.reading for part in parse_message(message, context)]
        if readings and all(
            r.rule and not (r.unread or r.questions or r.rule in excluded_rules) for r in readings
        ):
            choices.append(Choice(label=message, value=message))
        if len(choices) == MAX_SUGGESTION_COUNT:
            break
    return tuple(choices)


def _list_candidates(clause: Clause, context: ParserContext) -> Iterator[str]:
    text, unread = clause.text, clause.reading.unread
    if clause.reading.rule == "query":
        names = [*context.end_rows, *(name for _, values in context.key_values for name in values)]
        similar = process.extract(
            unread,
            names,
            processor=utils.default_process,
            limit=2,
            score_cutoff=MIN_NAME_SIMILARITY,
        )
        yield from (text.text.replace(unread, name) for name, _, _ in similar)
        phrase = rf"\s*\b(?:for|of|in|on|at|by)\s+{re.escape(unread)}"
        yield re.sub(phrase, "", text.text)
    scope = (
        " ".join(match.text for match in text.find_all("SCOPE (to/LIST? SCOPE)*")) or "everything"
    )
    for pattern, templates in _TEMPLATES:
        if pattern in text:
            yield from (t.format(scope=scope, size=text.find("SIZE").text) for t in templates)
