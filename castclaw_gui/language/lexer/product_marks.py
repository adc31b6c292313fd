"""Marks the terms of planning: a product change with its names (LIFECYCLE), and MEASURE.

A new product's name is not in the data and can be any text, so it is taken before it is lexed.
"""

import re

from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import get_patterns, get_tags
from castclaw_gui.language.lexer.text import Mark, MarkedText, TextMatch


def mark_product_changes(text: MarkedText, context: ParserContext) -> None:
    """Mark each phrase of the table `product_phrases` whose names suit its kind."""
    parts = get_patterns("product_parts")
    name = rf'"[^"\n]{{1,80}}"|{parts["word"]}(?: {parts["word"]}){{0,4}}'
    names = {group: f"(?P<{group}>{name})" for group in ("product", "predecessor")}
    for kind, phrases in get_patterns("product_phrases").items() if context.key_values else ():
        for phrase in phrases.splitlines():
            pattern = f"{parts['opening']}(?P<phrase>{phrase.format(**names, **parts)})"
            for match in reversed(list(text.find_all(pattern))):
                if mark := _create_mark(kind, text, context, match):
                    text.replace_span(*match.regex_match.span("phrase"), mark)


def mark_plan_measures(text: MarkedText, context: ParserContext) -> None:
    """Mark each phrase of the table `plan_measures` as MEASURE, unless the message is an order."""
    text.rewrite(
        r"^ ?(?:make|create|build|prepare)(?: the| an?)?( \S+(?: \w+)?) plan", r"forecast\1"
    )
    if context.key_values and not any(text.find_all(get_patterns("product_parts")["order"])):
        for measure, phrases in get_patterns("plan_measures").items():
            text.rewrite(phrases, Mark("MEASURE", (measure,)))


def _create_mark(
    kind: str, text: MarkedText, context: ParserContext, match: TextMatch
) -> Mark | None:
    names = {
        group: _read_name(text, context, *match.regex_match.span(group))
        for group in match.regex_match.groupdict().keys() - {"phrase"}
    }
    # An unknown name is refused later, with the closest ones. Ordinary words are no name at all.
    existing = names.get("predecessor", "") if kind != "phase_out" else names["product"]
    is_ordinary = any(map(get_tags, existing.lower().split()))
    if not all(names.values()) or (is_ordinary and not _is_known_name(existing, context)):
        return None
    return Mark("LIFECYCLE", {"kind": kind, **names})


def _read_name(text: MarkedText, context: ParserContext, start: int, end: int) -> str:
    """Return the name as typed, without its label, or "" if the words are not one product's."""
    words, typed = text.normalized[start:end].split(), text.quote(start, end)
    if typed[0] in '"“':
        return typed[1:-1].strip()
    labels = "|".join(re.escape(column) for column, _ in context.key_values)
    name = re.sub(rf"(?i)^(?:(?:the|our|a(?= new)|new|product|item|part|{labels})\s+)+", "", typed)
    is_prose = any(get_tags(word) & {"EVENT", "ASIDE", "SUBJECT", "FORECAST"} for word in words)
    is_selection = words.count("SERIES") > 1 or "COL" in words
    return "" if (is_prose or is_selection) and not _is_known_name(name, context) else name


def _is_known_name(name: str, context: ParserContext) -> bool:
    """Return whether `name` is a value of a key or attribute, in any letter case."""
    return any(name.casefold() in map(str.casefold, values) for _, values in context.key_values)
