"""Reads the answer to a question about a file from a typed message."""

import re

from castclaw_gui.domain.column_names import normalize_name
from castclaw_gui.domain.question import Question
from castclaw_gui.domain.read_options import WILDCARD_SUFFIX

GROUPING_PATTERN = re.compile(
    r"(?:\b(?:by|per|each|every|nach|je|pro|jede[nrs]?)\s|按|每个|各)([^.;!?。；]*)", re.IGNORECASE
)
"""Captures the words that may name key columns, as in "by state and product"."""
MAX_UNSPACED_ANSWER_LENGTH = 8
"""Chinese has no spaces, so a longer text in it is a sentence."""


def find_stated_answer(question: Question, message: str) -> str | None:
    """Return the value of the choice that `message` states among other words, or None."""
    if question.option == "series":
        groupings = " ".join(GROUPING_PATTERN.findall(message))
        values = [
            choice.value
            for choice in question.choices
            if choice.value.endswith(WILDCARD_SUFFIX)
            and _has_word(groupings, choice.value.removesuffix(WILDCARD_SUFFIX))
        ]
    elif question.option == "encoding":
        values = [c.value for c in question.choices if _has_word(message, c.value)]
    else:
        return None
    return values[0] if len(values) == 1 else None


def find_bare_answer(question: Question, message: str) -> str | None:
    """Return `message` as the answer's value, or None if it is a sentence, and so a request."""
    message = message.strip()
    for choice in question.choices:
        if normalize_name(choice.value.partition("=")[2]) == normalize_name(message):
            return choice.value
    is_one_word = len(message.split()) == 1 and (
        message.isascii() or len(message) <= MAX_UNSPACED_ANSWER_LENGTH
    )
    return message if is_one_word or (question.option == "series" and "=" in message) else None


def _has_word(text: str, word: str) -> bool:
    pattern = rf"(?<![a-z0-9]){re.escape(word)}s?(?![a-z0-9])"
    return bool(word and re.search(pattern, text, re.IGNORECASE))
