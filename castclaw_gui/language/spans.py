"""The lexer's typed spans, and the parsing of one slot, for callers outside the grammar."""

from typing import Any, NamedTuple

from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.clauses import split_clauses
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.scope import take_scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import load_classes
from castclaw_gui.language.lexer.tokenizer import mark_message, tokenize_message


class Span(NamedTuple):
    """A typed part of a text, `text[start:end]`, with its parsed value."""

    kind: str
    """NUM, PCT, SPAN, DAY, TIME, EVERY, COL, SERIES, KEY, VER, METRIC, MODEL, LEVELS and so on."""
    value: Any
    start: int
    end: int


def find_spans(text: str, parser_context: ParserContext) -> tuple[Span, ...]:
    """Return the numbers, dates, times and names in `text`, in order."""
    marked = mark_message(text, parser_context)
    return tuple(
        Span(match[0], match.values[0], *marked.sources[match.regex_match.start()][:2])
        for match in marked.find_all("[A-Z]+")
    )


def parse_scope(
    text: str, parser_context: ParserContext, past: bool = False
) -> tuple[Scope, tuple[str, ...]]:
    """Return the periods and series that `text` names, and the words that are not part of them.

    With `past`, "Friday" is the latest Friday instead of the next.
    """
    clauses = split_clauses(Phrase(text, tokenize_message(text, parser_context)))
    phrase = Phrase(text, (token for clause in clauses for token in clause.text.tokens))
    scope = take_scope(phrase, parser_context, "past" if past else "future")
    return scope, tuple(word.text for word in phrase.without("<FILLER>").find_all("."))


def is_filler(word: str) -> bool:
    """Return whether the lower-case `word` names nothing."""
    classes = load_classes().get(word, frozenset())
    return word != "forecast" and bool(
        classes & {"ARTICLE", "COURTESY", "POLITE", "NEUTRAL", "FILLER"}
    )
