"""Marks the key values of many series (SERIES), and the key columns (KEY)."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from castclaw_gui.domain.query import SERIES_GROUP
from castclaw_gui.domain.scope import KeyFilter
from castclaw_gui.language.lexer.column_marks import strip_plural
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import get_synonyms, get_tags, list_reserved_words
from castclaw_gui.language.lexer.spelling import is_typo
from castclaw_gui.language.lexer.text import WORD, Mark, MarkedText, TextMatch, normalize_text

MAX_NAME_WORD_COUNT = 12
_CALENDAR_WORDS = re.compile(
    r"mon|tue|wed|thu|fri|sat|sun|jan|feb|mar(?:ch)?|apr|may|june?|july?|aug|sep|oct|nov|dec|[qh]\d"
    r"|spring|summer|autumn|winter|christmas|easter"
)

type NameIndex = dict[tuple[str, ...], list[tuple[str, str]]]
"""Each column and value that a sequence of words spells."""


@functools.lru_cache(maxsize=2)
def _build_index(key_values: KeyFilter) -> NameIndex:
    index: NameIndex = defaultdict(list)
    for column, values in key_values:
        for value in values:
            index[tuple(WORD.findall(normalize_text(value)))].append((column, value))
    return dict(index)


def mark_exact_names(text: MarkedText, parser_context: ParserContext) -> None:
    """Mark each key value that is spelt in full, with its column's name if that adjoins it."""
    index = _build_index(parser_context.key_values)
    for name in sorted((n for n in index if len(n) == 1 and n[0] >= "\u3040"), reverse=True):
        # Chinese and Japanese put no space around a name.
        if (start := text.normalized.find(name[0])) >= 0 and len(index[name]) == 1:
            text.replace_span(start, start + len(name[0]), _make_mark(*index[name][0]))
    names = _find_names(text, index, parser_context.attribute_names)
    for start, end, mark in reversed(list(names)):
        text.replace_span(start, end, mark)


def _make_mark(column: str, value: str) -> Mark:
    return Mark("SERIES", ((column, (value,)),))


def _find_names(
    text: MarkedText, index: NameIndex, attributes: tuple[str, ...]
) -> Iterator[tuple[int, int, Mark]]:
    """Yield the span and mark of each name, preferring the longest."""
    words, position = list(WORD.finditer(text.normalized)), 0
    while index and position < len(words):
        for length in range(min(MAX_NAME_WORD_COUNT, len(words) - position), 0, -1):
            name = words[position : position + length]
            entries = index.get(tuple(word[0] for word in name), [])
            if match := _resolve_name(text, name[0].start(), name[-1].end(), entries, attributes):
                yield match
                position += length - 1
                break
        position += 1


def _resolve_name(
    text: MarkedText,
    start: int,
    end: int,
    entries: list[tuple[str, str]],
    attributes: tuple[str, ...],
) -> tuple[int, int, Mark] | None:
    """Return None for a name that may as well be a number, a date or an ordinary word."""
    typed, word = text.quote(start, end), text.normalized[start:end]
    entries = [entry for entry in entries if entry[1] == typed] or entries
    for column, value in entries:
        label = r"[\s_]+".join(WORD.findall(normalize_text(column))) + "s?"
        if prefix := re.search(rf"\b{label}[\s#=]+$", text.normalized[:start]):
            return prefix.start(), end, _make_mark(column, value)
        if not word.isdigit() and (suffix := re.match(rf"\s+{label}\b", text.normalized[end:])):
            return start, end + suffix.end(), _make_mark(column, value)
    # Without its column's name, a key's value takes precedence over an equal attribute value.
    entries = [entry for entry in entries if entry[0] not in attributes] or entries
    if len(entries) != 1 or _CALENDAR_WORDS.fullmatch(word):
        return None
    if not re.search(r"[^\W\d]", word):
        is_code = re.search(rf"(?<![^\s/]){re.escape(word)}(?![^\s,])", text.normalized)
        is_name = bool(is_code) and word.startswith("0") and word.isdigit() and len(word) > 2
    elif word in list_reserved_words() or len(word) == 1:
        is_name = typed == entries[0][1] != word and bool(text.normalized[:start].strip())
    else:
        is_name = True
    return (start, end, _make_mark(*entries[0])) if is_name else None


def mark_inexact_names(text: MarkedText, parser_context: ParserContext) -> None:
    """Mark key columns, and each word that shortens, inflects or misspells just one key value."""
    if not parser_context.key_values:
        return
    index = _build_index(parser_context.key_values)

    def resolve_words(match: TextMatch) -> Mark | None:
        word, is_unknown = match[0], not get_tags(match[0])
        if word in list_reserved_words():
            return None
        predicates = (
            lambda name: strip_plural(word) in map(strip_plural, name),
            lambda name: strip_plural(name[0]) in get_synonyms(strip_plural(word)),
            lambda name: is_unknown and is_typo(word, name[0]),
            # A code may be the start of a word, as VIC is of "Victorian".
            lambda name: is_unknown and len(name[0]) == 3 and word.startswith(name[0]),
            lambda name: is_unknown and name[0].startswith(word),
        )
        names = next(filter(None, ([n for n in index if n and test(n)] for test in predicates)), [])
        if len(names) != 1 or len(index[names[0]]) != 1:
            return None
        is_related = names[0][0][0] == word[0] or get_synonyms(strip_plural(word))
        return _make_mark(*index[names[0]][0]) if is_related else None

    def resolve_initials(match: TextMatch) -> Mark | None:
        entries = index.get(("".join(word[0] for word in match[0].split()),), [])
        return _make_mark(*entries[0]) if len(entries) == 1 else None

    columns = [column for column, _ in parser_context.key_values]
    names = [" ".join(WORD.findall(normalize_text(column))) for column in columns]
    for name, (column, values) in zip(names, parser_context.key_values, strict=True):
        synonyms = set(get_synonyms(name)).difference(names)
        words = "|".join(re.sub("y$", "(?:y|ie)", n) for n in {name, *synonyms})
        # "The 2 states" are all of them.
        for match in text.find_all(rf"(?<!top\s\s)NUM(?= (?:{words})s?\b)"):
            if match.values[0].value == len(values):
                text.replace_span(*match.regex_match.span(), "all")
        text.rewrite(rf"(?<=of) (?:the )?all(?= (?:{words})s?\b)", " ")
        every_value = rf"(?:the )?(?:all|every|both)(?: the| all| NUM)? (?:{words})s?"
        text.rewrite(every_value, Mark("SERIES", ((column, ()),)))
        text.rewrite(rf"(?:{words})s?", Mark("KEY", column))
    text.rewrite(
        r"(?:all|every)(?: the| NUM)? series|(?:grand|overall) total",
        Mark("SERIES", tuple((column, ()) for column in columns)),
    )
    text.rewrite(
        r"(?:the NUM )?series|(?:the|all) NUM (?:lines|segments)|(?<=which\sof) the NUM(?= +is)"
        r"|(?:(?<=every)|(?<=each)|(?<=by)) line|combos?|combinations?",
        Mark("KEY", SERIES_GROUP),
    )
    text.rewrite(r"(?:new|north|south|west|east)\w* [a-z]{4,} [a-z]{4,}", resolve_initials)
    text.rewrite("[a-z]{3,}", resolve_words)
