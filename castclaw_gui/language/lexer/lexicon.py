"""Loads the word lists in resources/language/, and looks up the classes of a word."""

import functools
import re
import tomllib
from collections import defaultdict
from typing import Any

from castclaw_gui.language.lexer.text import normalize_text
from castclaw_gui.system.paths import RESOURCE_DIRECTORY

_SUFFIXES = (
    (r"ies$", "y", "PLURAL"),
    (r"(?<!s)s$", "", "PLURAL"),
    (r"es$", "", "PLURAL"),
    (r"ed$", "e", "ED"),
    (r"ed$|(?<=(\w))\1ed$", "", "ED"),
    (r"ed$", "", "ED"),
    (r"ing$", "e", "ING"),
    (r"ing$|(?<=(\w))\1ing$", "", "ING"),
    (r"ing$", "", "ING"),
)
"""Each regular ending, its replacement in the base form, and the tag that it gives."""


@functools.cache
def load_language(language: str) -> dict[str, Any]:
    """Return the tables of the file for `language`."""
    return tomllib.loads((RESOURCE_DIRECTORY / "language" / f"{language}.toml").read_text("utf-8"))


@functools.cache
def load_spellings(language: str) -> dict[str, str]:
    """Return the standard English form of each phrase of `language`, longest phrase first."""
    spellings = {
        re.sub(r"_|(?<=[a-z])-(?=[a-z])", " ", normalize_text(entry)): standard
        for standard, entries in load_language(language)["spelling"].items()
        for entry in entries.split()
    }
    return dict(sorted(spellings.items(), key=lambda item: -len(item[0])))


@functools.cache
def load_classes() -> dict[str, frozenset[str]]:
    """Return the classes of each word and phrase. The words of a phrase are joined by "_"."""
    classes = defaultdict(set)
    for name, entries in load_language("en")["classes"].items():
        for entry in entries.split():
            classes[entry.replace("-", "_")].add(name)
    for phrase, names in [*classes.items()]:
        # A phrase of filler words may also be just that.
        if "_" in phrase and all(
            classes.get(w, set()) & {"NEUTRAL", "FILLER"} for w in phrase.split("_")
        ):
            names.add("FILLER")
    return {entry: frozenset(names) for entry, names in classes.items()}


@functools.lru_cache(maxsize=20_000)
def get_tags(word: str, tail: str = "") -> frozenset[str]:
    """Return the classes, base form and inflection of the phrase `word` + `tail`, if known."""
    classes = load_classes()
    tags = set(classes.get(word + tail, ()))
    for ending, replacement, form in () if "UNINFLECTED" in tags else _SUFFIXES:
        base = re.sub(ending, replacement, word)
        if base != word and len(base) > 2 and base + tail in classes:
            tags |= classes[base + tail] | {base + tail, form, "INFLECTED"}
            break
    if tags and "WH" in classes.get(word, ()):
        tags.add("WH")
    return frozenset(tags)


@functools.cache
def list_reserved_words() -> frozenset[str]:
    """Return the words that are never taken for a part of a name on their own."""
    reserved = load_language("en")["reserved"]
    names = set(reserved["classes"].split())
    words = {word for word, classes in load_classes().items() if classes & names}
    return frozenset(words.union(reserved["words"].split()) - set(reserved["except"].split()))


@functools.cache
def get_synonyms(word: str) -> frozenset[str]:
    """Return the words that name the same column or key as `word`, which is in the singular."""
    groups = (group.split() for group in load_language("en")["synonyms"]["groups"])
    return frozenset(synonym for group in groups if word in group for synonym in group)


@functools.cache
def load_terms(table: str) -> dict[str, list[str]]:
    """Return the words and phrases for each value in `table`, such as the units of time."""
    return {value: entries.split() for value, entries in load_language("en")[table].items()}


def build_term_pattern(entries: list[str]) -> str:
    """Return a pattern for any of `entries`, longest first. "_" is a space, a hyphen or nothing."""
    return "|".join(e.replace("_", r"[\s-]*") for e in sorted(entries, key=len, reverse=True))


@functools.cache
def get_patterns(table: str) -> dict[str, str]:
    """Return the named patterns in `table` of the grammar file."""
    return {name: pattern.strip() for name, pattern in load_language("grammar")[table].items()}
