"""A message while it is lexed: lower-case words, and upper-case marks that carry values.

"Cap load at 65k on Friday" becomes "cap COL at NUM on DAY".
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

_ASCII_PUNCTUATION = str.maketrans("’‘`´“”„–—−‐‑。、", "''''\"\"\"-----.,")
_MARK = re.compile("[A-Z]+")
WORD = re.compile(r"[^\W_]+")


class CharacterSource(NamedTuple):
    """The span of the message that a character comes from. In a mark, its value and words."""

    start: int
    end: int
    value: Any = None
    words: tuple[str, ...] = ()


class Mark(NamedTuple):
    """A token such as NUM or DAY, with its parsed value."""

    name: str
    value: Any


@dataclass(frozen=True)
class TextMatch:
    """A pattern match in a `MarkedText`, with the values of its marks and the original text."""

    regex_match: re.Match[str]
    values: list[Any]
    """The values of the marks in the match, in order."""
    quote: str

    def __getitem__(self, group: int | str) -> str:
        return (self.regex_match[group] or "").strip()

    def has_context(self, before: str = "", after: str = "") -> bool:
        """Return whether the words just before the match, or just after it, fit that pattern."""
        text, (start, end) = self.regex_match.string, self.regex_match.span()
        return bool(
            (before and _compile_pattern(f"(?:{before}) ?$").search(text[:start]))
            or (after and _compile_pattern(f" ?(?:{after})").match(text[end:]))
        )


@functools.cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` to match whole words, with a space matching any run of white space."""
    spaced = pattern.replace(" ?", r"\s*").replace(" ", r"\s+")
    return re.compile(rf"(?:(?<!\w)|(?!\w))(?:{spaced})(?:(?!\w)|(?<!\w))", re.ASCII)


class MarkedText:
    """A mutable, normalized message in which each character maps back to the original."""

    def __init__(self, message: str) -> None:
        letters = [normalize_text(letter) for letter in message]
        self.message, self.normalized = message, "".join(letters)
        self.sources = [CharacterSource(i, i + 1) for i, text in enumerate(letters) for _ in text]

    def quote(self, start: int, end: int) -> str:
        """Return the original text behind the characters from `start` to `end`."""
        sources = self.sources[start:end]
        return self.message[sources[0].start : sources[-1].end].strip() if sources else ""

    def find_all(self, pattern: str) -> Iterator[TextMatch]:
        """Yield each match of `pattern`."""
        for match in _compile_pattern(pattern).finditer(self.normalized):
            marks = _MARK.finditer(match.string, *match.span())
            values = [self.sources[mark.start()].value for mark in marks]
            yield TextMatch(match, values, self.quote(*match.span()))

    def rewrite(
        self, pattern: str, replacement: str | Mark | Callable[[TextMatch], str | Mark | None]
    ) -> None:
        """Replace each match of `pattern`. A string may refer to groups; None skips a match."""
        for match in reversed(list(self.find_all(pattern))):
            if isinstance(replacement, str):
                substitute: str | Mark | None = match.regex_match.expand(replacement)
            else:
                substitute = replacement if isinstance(replacement, Mark) else replacement(match)
            if substitute is not None:
                self.replace_span(*match.regex_match.span(), substitute)

    def replace_span(self, start: int, end: int, replacement: str | Mark) -> None:
        """Replace the characters from `start` to `end` with `replacement`, keeping their source."""
        source = CharacterSource(self.sources[start].start, self.sources[end - 1].end)
        if isinstance(replacement, Mark):
            words = tuple(re.findall("[a-z]+", self.normalized[start:end]))
            source = source._replace(value=replacement.value, words=words)
            replacement = f" {replacement.name} "
        self.normalized = self.normalized[:start] + replacement + self.normalized[end:]
        self.sources[start:end] = [source] * len(replacement)


def normalize_text(text: str) -> str:
    """Return `text` in lower case, without accents or typographic variants."""
    parts = unicodedata.normalize("NFKD", text.translate(_ASCII_PUNCTUATION)).casefold()
    return "".join(part for part in parts if not unicodedata.combining(part))
