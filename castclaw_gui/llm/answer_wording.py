"""Has the language model phrase an answer from evidence that contains every number."""

import re
import threading
from collections.abc import Generator, Sequence

from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.language.lexer.text import WORD, normalize_text
from castclaw_gui.language.spans import is_filler
from castclaw_gui.llm import prompts
from castclaw_gui.llm.grounding import is_grounded
from castclaw_gui.llm.language_model import LanguageModel

_QUESTION_WORDS = {
    "why",
    "when",
    "who",
    "was",
    "were",
    "not",
    "happened",
    "happening",
    "explain",
    "t",
}
_SYNONYMS = dict.fromkeys(("cap", "floor", "limit", "limits", "bound"), "constraint") | {
    "hunch": "hypothesis",
    "belief": "hypothesis",
}
_DIRECTION = re.compile(
    r"(?P<up>\b(?:above|higher|more|up|increase[sd]?|rises?|adds?)\b|\+\d)"
    r"|(?P<down>\b(?:below|lower|less|down|decrease[sd]?|falls?)\b|(?<!\w)[-−]\d)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")


def stream_answer(
    question: str,
    facts: Sequence[str],
    model: LanguageModel | None,
    cancel: threading.Event | None = None,
) -> Generator[str, None, LLMExchange | None]:
    """Yield each complete sentence of the answer that `facts` support; return the call."""
    if model is None or not facts:
        return None
    chunks = model.stream_reply(
        prompts.render_prompt("answer", question=question, facts=facts), cancel
    )
    pending = ""
    emitted: set[str] = set()
    exchange: LLMExchange | None = None
    is_finished = False
    while not is_finished:
        try:
            pending += next(chunks)
        except StopIteration as end:
            exchange, is_finished = end.value, True
            # A sentence that a failure or the length limit cut short is not shown.
            if exchange and pending.rstrip('" ').endswith((".", "!", "?")):
                pending += "\n"
        *sentences, pending = _SENTENCE_END.split(pending)
        for sentence in (raw.strip('" ') for raw in sentences):
            if sentence and sentence not in emitted and _is_supported(sentence, facts):
                emitted.add(sentence)
                yield sentence
    return exchange


def extract_topic_stems(text: str) -> set[str]:
    """Return the stems of the content words of `text`."""
    words = (_SYNONYMS.get(word, word) for word in WORD.findall(normalize_text(text)))
    return {word[:5] for word in words if not is_filler(word) and word not in _QUESTION_WORDS}


def _is_supported(sentence: str, facts: Sequence[str]) -> bool:
    """Return whether `facts` contain at least half the stems of `sentence`, and one of them all its
    numbers and directions.

    Small models write about the question instead of answering it, and mix up two facts' numbers.
    """
    stems = {word[:4] for word in re.findall("[a-z]{4,}", sentence.lower())}
    fact_stems = {word[:4] for fact in facts for word in re.findall("[a-z]{4,}", fact.lower())}
    directions = _find_directions(sentence)
    return 2 * len(stems & fact_stems) >= len(stems) and any(
        is_grounded(sentence, [fact]) and directions <= _find_directions(fact) for fact in facts
    )


def _find_directions(text: str) -> set[str]:
    return {match.lastgroup or "" for match in _DIRECTION.finditer(text.lower())}
