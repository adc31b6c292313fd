"""Marks columns (COL) by exact, partial or misspelled name. A mark holds every candidate."""

import functools
import re
from collections.abc import Collection

from rapidfuzz.distance import OSA

from castclaw_gui.language.lexer.glossary import translate_text
from castclaw_gui.language.lexer.lexicon import get_synonyms, get_tags, list_reserved_words
from castclaw_gui.language.lexer.spelling import is_typo
from castclaw_gui.language.lexer.text import WORD, Mark, MarkedText, TextMatch, normalize_text

_ELECTRICITY_WORDS = {"electricity", "electric", "electrical", "power", "energy", "elec"}
_OTHER_COMMODITIES = {"gas", "oil", "coal", "carbon", "water", "fuel", "stock", "share", "house"}
_VERB_USAGE = re.compile(r"\w+ +(?:it +(?:up|down)|any|(?:the|my|this) +(?:data|file|table))\b")
_MODIFIERS = "market|system|overall|outside|outdoor|air|wholesale|company|day-ahead|da|spot"


@functools.lru_cache(maxsize=8192)
def split_column_name(name: str) -> tuple[str, ...]:
    """Return the distinct normalized words of column `name`, with their English translations."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    translate_text(english := MarkedText(spaced), is_name=True)
    return tuple(dict.fromkeys(WORD.findall(f"{normalize_text(spaced)} {english.normalized}")))


def mark_exact_columns(text: MarkedText, columns: Collection[str]) -> None:
    """Mark the exact names of `columns`. Call it first: a name may contain digits or keywords."""
    for name in sorted(columns, key=len, reverse=True):
        parts = WORD.findall(normalize_text(name))
        if not parts or parts[0] not in text.normalized:
            continue
        pattern = re.escape(normalize_text(name).strip()).replace(r"\ ", " ")
        pattern += "|" + r"[\s_.-]*".join(map(re.escape, parts))
        if len(parts) == 1 and (
            parts[0] in list_reserved_words() or parts[0].isdigit() or len(name) == 1
        ):
            # A column called "high", "hour" or "7" is meant only where nothing else can be.
            prefix = (
                r"(?:^ ?(?=\S+ ?$)|[\"']|(?:forecast|predict|column|target|same for) "
                r"(?:(?:the|of|for|is) )*)"
            )
            pattern = (
                rf"{prefix}(?P<name>{pattern})"
                r"(?! ?(?:hours?|days?|weeks?|months?|h|d|\d+|of|ahead)\b"
                r"(?<!\d))"
            )
        else:
            pattern = f"(?P<name>{pattern})"
        for match in reversed(list(text.find_all(pattern))):
            span = match.regex_match.span("name")
            names = tuple(n for n in columns if normalize_text(n) == normalize_text(name))
            typed = text.quote(*span)
            text.replace_span(*span, Mark("COL", (typed,) if typed in names else names))


def mark_fuzzy_columns(text: MarkedText, columns: Collection[str]) -> None:
    """Mark each run of words that all match the names of the same `columns`."""
    runs: list[tuple[int, int, list[str]]] = []
    for word in WORD.finditer(text.normalized):
        is_adjacent = runs and not text.normalized[runs[-1][1] : word.start()].strip(" _-")
        shared = _find_columns_with_word(word[0], runs[-1][2]) if is_adjacent else []
        if shared:
            runs[-1] = (runs[-1][0], word.end(), shared)
        elif (
            word[0] in list_reserved_words()
            or word[0].isupper()
            or _VERB_USAGE.match(text.normalized, word.start())
        ):
            continue
        elif matching_columns := _find_columns_with_word(word[0], columns):
            runs.append((word.start(), word.end(), matching_columns))
    for start, end, matching_columns in reversed(runs):
        text.replace_span(start, end, Mark("COL", tuple(matching_columns)))
    _merge_modifiers(text)
    # In "50% B", the letter is the end of a name such as "vendor B".
    endings = {split_column_name(name)[-1:]: name for name in columns}
    text.rewrite(
        r"(?<=PCT) ([a-z])",
        lambda m: Mark("COL", (endings[m[1],],)) if (m[1],) in endings else None,
    )


def _merge_modifiers(text: MarkedText) -> None:
    """Merge into each COL mark the adjacent modifiers that do not change its meaning."""

    def intersect_columns(names: list[tuple[str, ...]], words: set[str]) -> Mark | None:
        shared = [name for name in names[-1] if all(name in candidates for candidates in names)]
        if words & _ELECTRICITY_WORDS:
            shared = [
                name for name in shared if not _OTHER_COMMODITIES & set(split_column_name(name))
            ]
        return Mark("COL", tuple(shared)) if shared else None

    text.rewrite("([a-z]{3,}) COL", _merge_misspelled_word)
    text.rewrite("COL ([a-z]{3,})", _merge_misspelled_word)
    text.rewrite(
        "COL prices?", lambda f: Mark("COL", f.values[0]) if _is_ohlc_group(f.values[0]) else None
    )
    text.rewrite(
        "COL (?:(?:in|of|for|at) (?:the )?)?COL", lambda f: intersect_columns(f.values, set())
    )
    general = "|".join([*sorted(_ELECTRICITY_WORDS), _MODIFIERS])
    text.rewrite(
        rf"(?:(?:{general}) )+COL|COL (?:of (?:the )?)?(?:{general}|generation|production|output"
        r"|counts?|volumes?|rates?|index|amounts?)",
        lambda match: intersect_columns(match.values, set(match[0].split())),
    )
    # In "power price", "power" alone would have meant a column of generation.
    text.rewrite(
        "COL COL",
        lambda f: (
            intersect_columns(f.values[1:], _ELECTRICITY_WORDS)
            if normalize_text(f.quote).split()[0] in _ELECTRICITY_WORDS
            else None
        ),
    )


def _merge_misspelled_word(match: TextMatch) -> Mark | None:
    """Return a mark that includes an adjacent word one edit off the name: "sport price"."""
    names = tuple(
        name
        for name in match.values[0]
        if not get_tags(match[1])
        and any(len(w) > 3 and OSA.distance(match[1], w) == 1 for w in split_column_name(name))
    )
    return Mark("COL", names) if names else None


def _is_ohlc_group(names: tuple[str, ...]) -> bool:
    return all({"open", "close", "high", "low"} & set(split_column_name(name)) for name in names)


def _find_columns_with_word(typed: str, columns: Collection[str]) -> list[str]:
    """Return the columns whose name contains `typed`, by the strictest test that finds any."""
    stem = strip_plural(typed)
    synonyms = () if stem == "power" else get_synonyms(stem)
    is_unknown_word = typed.isalpha() and not get_tags(typed)
    predicates = (
        lambda word: strip_plural(word) == stem,
        lambda word: is_unknown_word and is_typo(stem, strip_plural(word)),
        lambda word: is_unknown_word and is_typo(typed, word),
        lambda word: (is_unknown_word or stem < word) and _is_abbreviation(stem, word),
        lambda word: strip_plural(word) in synonyms,
    )
    for predicate in predicates:
        if matching_columns := [
            name for name in columns if any(map(predicate, split_column_name(name)))
        ]:
            return matching_columns
    return []


def _is_abbreviation(typed: str, word: str) -> bool:
    short, long = sorted((typed, word), key=len)
    if re.sub("(?:ing|ed)$", "", typed) in (word, word.removesuffix("e")):
        return True
    if not typed.isascii():
        return len(short) > 1 and typed in word
    if short in list_reserved_words() or len(short) < 3:
        return False
    # "Temp" is short for "temperature", but "wind" is not short for "window".
    return long.startswith(short) and len(long) >= len(short) + 4 - (typed == short)


def strip_plural(word: str) -> str:
    """Return `word` without a regular plural ending."""
    if len(word) > 5 and word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-1] if len(word) > 3 and word.endswith("s") else word
