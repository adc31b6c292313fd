"""Retrieves the example calls whose messages are most like a given one."""

import functools
import math
from collections import Counter
from datetime import datetime
from typing import NamedTuple

from castclaw_gui.domain.grid import Grid
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.llm.tools.message_values import MessageValues
from castclaw_gui.system.paths import RESOURCE_DIRECTORY

NGRAM_LENGTH = 4
_CONTEXT = ParserContext(Grid(start=datetime(2025, 1, 1), unit="day"), {"sales": 1}, "sales", 28)
_UNINFORMATIVE_TAGS = {"UNKNOWN", "UNREAD", "VALUE", "THE", "DEFINITE", "PROPER", "SYMBOL", "CLOCK"}


class Example(NamedTuple):
    """A message with the text of its call."""

    message: str
    call: str

    @property
    def tool_name(self) -> str:
        """The name of the tool that is called."""
        return self.call.partition(",")[0]


def rank_examples(tokens: Phrase) -> list[tuple[float, Example]]:
    """Return each tool's nearest example with its cosine similarity to `tokens`, nearest first."""
    examples, vectors, weights = _load_index()
    query = _build_vector(_count_terms(tokens), weights)
    scores = (sum(w * query.get(term, 0) for term, w in vector.items()) for vector in vectors)
    nearest: dict[str, tuple[float, Example]] = {}
    for score, example in sorted(zip(scores, examples, strict=True), reverse=True):
        nearest.setdefault(example.tool_name, (score, example))
    return list(nearest.values())


def is_familiar(tokens: Phrase) -> bool:
    """Return whether the lexicon has over a quarter of the words in `tokens`."""
    words = tokens.without("VALUE/SYMBOL")
    return len(words.without("UNKNOWN")) * 4 > len(words) or len(words) < 3


def load_examples() -> list[Example]:
    """Return the examples of examples.txt, whose headings are `[tool, parameter=label]`."""
    examples, call = [], ""
    for line in (RESOURCE_DIRECTORY / "prompts" / "examples.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            call = line.strip("[]")
        elif line:
            examples.append(Example(line, call))
    return examples


@functools.cache
def _load_index() -> tuple[list[Example], list[dict[str, float]], dict[str, float]]:
    """Return the examples, their unit TF-IDF vectors, and the IDF of each term."""
    examples = load_examples()
    documents = [_count_terms(MessageValues(e.message, _CONTEXT).tokens) for e in examples]
    frequencies = Counter(term for document in documents for term in document)
    weights = {term: math.log(len(documents) / count) for term, count in frequencies.items()}
    return examples, [_build_vector(document, weights) for document in documents], weights


def _build_vector(counts: Counter[str], weights: dict[str, float]) -> dict[str, float]:
    """Return the unit TF-IDF vector of `counts`. A term outside `weights` has the largest IDF."""
    max_weight = max(weights.values())
    vector = {t: math.sqrt(count) * weights.get(t, max_weight) for t, count in counts.items()}
    length = math.hypot(*vector.values())
    return {term: weight / length for term, weight in vector.items()}


def _count_terms(tokens: Phrase) -> Counter[str]:
    """Count the tokens' tags, which are alike in each language, and unknown words' n-grams."""
    counts = Counter[str]()
    for token in tokens.tokens:
        counts.update(tag for tag in token.tags - _UNINFORMATIVE_TAGS if tag[0] != "_")
        if "UNKNOWN" in token.tags:
            word = f" {tokens.message[token.start : token.end].lower().rpartition(' ')[2]} "
            counts.update(word[i : i + NGRAM_LENGTH] for i in range(len(word) - NGRAM_LENGTH + 1))
    return counts
