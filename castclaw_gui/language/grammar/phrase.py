"""A sequence of tokens that is matched with patterns, and that shrinks as its parts are read.

resources/language/grammar.toml gives the syntax of a pattern.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from castclaw_gui.language.lexer.lexicon import get_patterns
from castclaw_gui.language.lexer.tokenizer import Token

_PATTERN_PART = re.compile(r"(\(\?[=!]|\{\d*,?\d*\})|([!\w/&]+)|(\S)|\s+")
_OPERATORS = {"(": "(?:", "[": "(", "]": ")", ".": "(?:<[^>]*>)"}


@functools.cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    while "<" in pattern:
        pattern = re.sub(r"<(\w*)>?", lambda name: get_patterns("patterns")[name[1]], pattern)

    def translate_part(part: re.Match[str]) -> str:
        if not part[2]:
            return part[1] or _OPERATORS.get(part[3], part[3] or "")
        tests = (
            f"(?{'!' if term[0] == '!' else '='}[^>]* (?:{term.lstrip('!').replace('/', '|')}) )"
            for term in part[2].split("&")
        )
        return f"(?:<{''.join(tests)}[^>]*>)"

    return re.compile(f"(?=<)(?:{_PATTERN_PART.sub(translate_part, pattern)})")


@functools.lru_cache(maxsize=20_000)
def _encode_tags(tags: frozenset[str]) -> str:
    return f"< {' '.join(tags)} >"


class Phrase:
    """Tokens of `message`. `pattern in phrase` tests for a match; an empty phrase is false."""

    def __init__(self, message: str, tokens: Iterable[Token]) -> None:
        self.message = message
        self._set_tokens(tuple(tokens))
        self._original_tokens = self.tokens

    def _set_tokens(self, tokens: tuple[Token, ...]) -> None:
        self.tokens = tokens
        self._code = "".join(_encode_tags(token.tags) for token in tokens)

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, pattern: str) -> bool:
        return _compile_pattern(pattern).search(self._code) is not None

    def __getitem__(self, indices: slice) -> Phrase:
        return Phrase(self.message, self.tokens[indices])

    def __add__(self, other: Phrase) -> Phrase:
        return Phrase(self.message, self.tokens + other.tokens)

    @property
    def original(self) -> Phrase:
        """The phrase as it was before anything was taken."""
        return Phrase(self.message, self._original_tokens)

    @property
    def text(self) -> str:
        """The message's text from the first token to the last."""
        start = min((token.start for token in self.tokens), default=0)
        text = self.message[start : max((token.end for token in self.tokens), default=0)].strip()
        return text + ")" * (text.count("(") - text.count(")"))

    def get_values(self, tag: str = "VALUE") -> list[Any]:
        """Return the values of the typed spans that have `tag`."""
        return [token.value for token in self.tokens if tag in token.tags]

    def get_value(self, tag: str = "VALUE") -> Any:
        """Return the value of the first typed span that has `tag`, or None."""
        return next(iter(self.get_values(tag)), None)

    def list_items(self) -> list[Any]:
        """Return the items of all typed spans, whose values must be tuples."""
        return [item for items in self.get_values() for item in items]

    def select(self, patterns: dict[str, str]) -> str | None:
        """Return the key of the first of `patterns` that matches, or None."""
        return next((key for key, pattern in patterns.items() if pattern in self), None)

    def add_tags(self, *tags: str) -> Phrase:
        """Return a copy in which every token also has `tags`."""
        return Phrase(self.message, (token.add_tags(*tags) for token in self.tokens))

    def update_tags(self, pattern: str, add: str, remove: str = "") -> None:
        """Add and remove tags, which are separated by spaces, in every match of `pattern`."""
        tokens = list(self.tokens)
        for match in self.locate(pattern):
            tokens[match] = (
                t._replace(tags=t.tags.difference(remove.split()).union(add.split()))
                for t in tokens[match]
            )
        self._set_tokens(tuple(tokens))

    def locate(self, pattern: str) -> Iterator[slice]:
        """Yield the token indices of each match of `pattern`."""
        for match in _compile_pattern(pattern).finditer(self._code):
            yield slice(*(self._code.count("<", 0, i) for i in match.span(match.lastindex or 0)))

    def find(self, pattern: str) -> Phrase:
        """Return the first match of `pattern`, which is empty if there is none."""
        return self[next(self.locate(pattern), slice(0))]

    def find_all(self, pattern: str) -> list[Phrase]:
        """Return each match of `pattern`."""
        return [self[indices] for indices in self.locate(pattern)]

    def take(self, pattern: str) -> Phrase:
        """Remove the first match of `pattern`, and return it."""
        return self._take_slice(next(self.locate(pattern), slice(0)))

    def take_all(self, pattern: str) -> Phrase:
        """Remove every match of `pattern`, and return their tokens."""
        matches = [self._take_slice(indices) for indices in reversed([*self.locate(pattern)])]
        return Phrase(self.message, (t for match in reversed(matches) for t in match.tokens))

    def _take_slice(self, indices: slice) -> Phrase:
        """Remove the tokens at `indices`, and return them."""
        if taken := self[indices]:
            start, stop, _ = indices.indices(len(self))
            self._set_tokens(self.tokens[:start] + self.tokens[stop:])
        return taken

    def take_tokens(self, other: Phrase) -> None:
        """Remove the tokens of `other`."""
        self._set_tokens(tuple(token for token in self.tokens if token not in other.tokens))

    def append(self, other: Phrase) -> None:
        """Add the tokens of `other` at the end."""
        self._set_tokens(self.tokens + other.tokens)

    def without(self, pattern: str) -> Phrase:
        """Return a copy that lacks every match of `pattern`."""
        (remainder := self[:]).take_all(pattern)
        return remainder[:]
