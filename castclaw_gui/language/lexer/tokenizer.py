"""Converts a message to tokens: typed spans, words with their classes, and punctuation."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from castclaw_gui.language.lexer import column_marks, quantities, series_marks, time_marks
from castclaw_gui.language.lexer.date_marks import mark_dates
from castclaw_gui.language.lexer.glossary import translate_text
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import get_tags
from castclaw_gui.language.lexer.product_marks import mark_plan_measures, mark_product_changes
from castclaw_gui.language.lexer.spelling import normalize_spelling
from castclaw_gui.language.lexer.terms import mark_terms
from castclaw_gui.language.lexer.text import WORD, Mark, MarkedText, normalize_text

MAX_PHRASE_WORD_COUNT = 7
_PUNCTUATION = {
    **dict.fromkeys((".", "!", ";", "\n", "#"), "PERIOD"),
    **{"?": "QMARK", ",": "COMMA", ":": "COLON", "-": "DASH", "=": "EQUALS", "//": "CAUSE"},
    **{"(": "LPAREN", ")": "RPAREN", "&": "LIST", "+": "LIST", "/": "LIST", "@": "at"},
    **{">": "ABOVE", ">=": "ABOVE", "<": "BELOW", "<=": "BELOW", "%": "SHARE"},
}
_LEXEME = re.compile(r"[A-Z]+|[^\W_A-Z]+|[<>]=|//|-(?![a-z])|[^\w\s-]|\n")
_FILE_NAME = (
    r"(?<!\S)[\"'`]?((?:(?:(?<=[\"'`])|(?:~|\.{0,2}|[a-z]:)[/\\])[^\n,;\"']{1,200}?|[^\s,;\"']{1,200})"
    r"\.(?:csv|tsv|xlsx?|parquet|txt|pdf|json|png|svg))"
)
"""A file name. It can have spaces if it is quoted, or if it starts with a directory."""
_ENCODING = (
    r"utf-?(?:8|16|32)|gbk|gb2312|gb18030|big5|shift[-_\s]?jis|euc-?(?:kr|jp)|koi8-?[ru]|latin-?\d"
    r"|iso-?8859-\d+|(?:cp|windows)-?\d{3,4}|mac-?roman"
)


class Token(NamedTuple):
    """A word, phrase, typed span or punctuation mark, at `message[start:end]`.

    A word's tags are its classes and its base form. A span's are its kind, such as NUM, and each
    of its words after an underscore: "end of March" has `_end`.
    """

    tags: frozenset[str]
    start: int
    end: int
    value: Any = None

    def add_tags(self, *tags: str) -> Token:
        """Return a copy that also has `tags`."""
        return self._replace(tags=self.tags.union(tags))


def mark_message(message: str, context: ParserContext) -> MarkedText:
    """Return `message` in normalized English, with its names, dates and numbers marked."""
    text, columns = MarkedText(message), context.end_rows
    text.rewrite(r"\s{2,}", lambda match: "\n" if "\n" in match.regex_match[0] else " ")
    text.rewrite(_FILE_NAME, lambda m: Mark("FILE", text.quote(*m.regex_match.span(1))))
    text.rewrite(r"(?:1|one)[ -]in[ -](?:10|ten)(?: years?)?", "oneinten")
    text.rewrite(_ENCODING, lambda match: Mark("ENCODING", match.quote))
    names = [(name, Mark("VER", number)) for name, number in context.version_names]
    names += [(n, Mark("BLOCK", n)) for n in context.block_names if "BLOCK" not in get_tags(n)]
    for name, mark in names:
        pattern = r"\W*".join(words := WORD.findall(normalize_text(name)))
        is_scenario = name in context.scenario_names
        if words and is_scenario:
            text.rewrite(rf"scenario\W+{pattern}\W??|{pattern}\W+scenario", mark)
        if words and ((is_scenario and words[1:]) or not get_tags("_".join(words))):
            text.rewrite(pattern, mark)
    column_marks.mark_exact_columns(text, columns)
    series_marks.mark_exact_names(text, context)
    mark_product_changes(text, context)
    text.rewrite(r"(?<=\d)\.\.(?=-?\d)", " to ")
    translate_text(text)
    normalize_spelling(text, {w for name in columns for w in column_marks.split_column_name(name)})
    mark_plan_measures(text, context)
    quantities.mark_labels(text)
    mark_terms(text, context.models)
    time_marks.mark_numbered_hours(text, context.grid.unit == "second")
    quantities.mark_spans(text)
    mark_dates(text, context.clock)
    time_marks.mark_times(text)
    quantities.mark_numbers(text)
    text.rewrite(r"(?<=NUM\s),(?= +NUM +\])", " to ")
    # "The output" is the forecast itself, unless it is what is to be forecast.
    text.rewrite(
        r"(?:(?<=forecast)|(?<=predict)) (?:the )?output|^ ?output(?=[a-z\s,]*(?:SPAN|DAY))",
        " production",
    )
    if context.other_priors:
        text.rewrite("(?:vendor|supplier|provider)s?", Mark("COL", context.supplied_columns))
    column_marks.mark_fuzzy_columns(text, columns)
    series_marks.mark_inexact_names(text, context)
    text.rewrite(r"(?:^|(?<=\n))[^\S\n]*(?:[-*•]|NUM ?[.)])(?=\s+[a-zA-Z])", "\n")
    return text


def tokenize_message(message: str, context: ParserContext) -> list[Token]:
    """Return the tokens of `message`. An article becomes the tag THE of the token after it."""
    tokens: list[Token] = []
    for token in _scan_tokens(mark_message(message, context)):
        if tokens and "ARTICLE" in tokens[-1].tags:
            article = tokens.pop()
            definite = () if article.tags & {"a", "an"} else ("DEFINITE",)
            token = token.add_tags("THE", *definite)._replace(start=article.start)
        if "COL" in token.tags and context.target in token.value:
            token = token.add_tags("TARGET")
        tokens.append(token)
    return tokens


def _scan_tokens(text: MarkedText) -> Iterator[Token]:
    lexemes, index = list(_LEXEME.finditer(text.normalized)), 0
    while index < len(lexemes):
        word, source, length = lexemes[index][0], text.sources[lexemes[index].start()], 1
        if word.isupper():
            tags = {word, "VALUE", *(f"_{part}" for part in source.words)}
            tags |= _get_span_tags(word, text.message[source.start : source.end], source.value)
        elif word.isalnum():
            words = [lexeme[0] for lexeme in lexemes[index : index + MAX_PHRASE_WORD_COUNT]]
            tails = ["".join(f"_{w}" for w in words[1:n]) for n in range(len(words), 0, -1)]
            tail = next((tail for tail in tails if get_tags(word, tail)), "")
            tags = {word + tail, *(get_tags(word, tail) or ["UNKNOWN"])}
            length = tail.count("_") + 1
            tags |= {"ING"} if "UNKNOWN" in tags and word.endswith("ing") else set()
            if index and text.message[source.start].isupper() and len(word) > 1:
                tags.add("PROPER")
        else:
            tags = {_PUNCTUATION[word], "SYMBOL"} if word in _PUNCTUATION else set()
        index += length
        if tags:
            end = text.sources[lexemes[index - 1].end() - 1].end
            yield Token(frozenset(tags), source.start, end, source.value)


def _get_span_tags(kind: str, typed: str, value: Any) -> set[str]:
    if kind in ("NUM", "PCT"):
        is_plus = "+" in typed[:2]
        return {"SIZE", *["PLUS"] * is_plus, *["MINUS"] * (value.value < 0)}
    if kind in ("DAY", "EVERY", "TIME"):
        is_holiday = getattr(value, "is_holiday", False) or getattr(value, "holidays", False)
        patterns = {"CLOCK": r"\d", "MINUTES": r"\d[:.h](?!00)[0-5]\d"}
        tags = {tag for tag, pattern in patterns.items() if re.search(pattern, typed)}
        return {"SCOPE", *["HOLIDAY"] * is_holiday, *tags}
    if kind == "COL":
        tags = set(get_tags(normalize_text(typed)))
        return set(
            tags & ({"SUPPLIED", "PLURAL"} if "SUPPLIED" in tags else set()) | tags & {"FILLER"}
        )
    return {"SCOPE"} if kind == "SERIES" else set()
