"""Splits a message into clauses, and tags each token with the mood of its sentence."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading
from castclaw_gui.language.lexer.lexicon import get_patterns
from castclaw_gui.language.lexer.tokenizer import Token


class Clause(NamedTuple):
    """A part of a sentence, with the tokens that join it to the part before, and its reading."""

    text: Phrase
    connector: Phrase
    """At the start of a sentence, it has the tag PERIOD."""
    reading: Reading = Reading()

    @property
    def is_reason(self) -> bool:
        """Whether the clause is introduced as a reason or a purpose."""
        return "CAUSE/PURPOSE/since/as/given&!given_that" in self.connector


def split_clauses(message: Phrase) -> list[Clause]:
    """Return the clauses of `message`, not yet read."""
    # "Just show me, don't touch the forecast" makes the whole message a scenario.
    is_preview = "<PREVIEW>" in message and "SIZE" in message
    sentences = message.find_all("!PERIOD&!QMARK+ PERIOD/QMARK*")
    clauses = [c for sentence in sentences for c in _split_sentence(sentence, is_preview)]
    return [
        c
        for c in clauses
        if not (is_preview and "<PREVIEW> | RETRACT" in c.text and "SIZE" not in c.text)
    ]


def _split_sentence(sentence: Phrase, is_preview: bool) -> Iterator[Clause]:
    sentence.take("^ COMMA+")
    sentence.take("^ task/metric/request/question/ps/update definition? COLON")
    sentence.update_tags("[how_about/what_about] ING", add="POLITE")
    sentence.update_tags("POLITE/consider/worth [ING]", add="", remove="INFLECTED")
    is_polite = (
        "POLITE | ^ COURTESY* i? HEDGE&!AUX" in sentence
        and "^ COURTESY* (SUGGEST | WH&!POLITE)" not in sentence
    )
    is_asked = "SUGGEST" in sentence.take_all("POLITE/COURTESY/SUGGEST") or "QMARK" in sentence
    sentence.take_all("PERIOD/QMARK | <RESTATEMENT>")
    is_asked |= bool(sentence.take("<REPORTED_REQUEST>"))
    for tags, pattern in get_patterns("labels").items():
        if label := sentence.take(f"^ ({pattern}) COLON"):
            marker = Token(frozenset(tags.split()), label.tokens[0].start, label.tokens[-1].end)
            sentence = Phrase(sentence.message, [marker.add_tags("LABEL", "OPENER")]) + sentence
    if "BACKGROUND" in sentence:
        sentence = sentence[1:].add_tags("BACKGROUND")
    if is_preview or "<SUPPOSITION>" in sentence:
        sentence.take("^ WH&!SUPPOSE !SIZE* (?= if .* SIZE/ENDED) | SIZE !WH* [WH !SIZE* $]")
        sentence = sentence.add_tags("SUPPOSED")
    _mark_joiners(sentence)
    is_whole = "BELIEF_LABEL/LIMIT_LABEL" in sentence
    inner_breaks = [] if is_whole else sentence.locate("<BREAK>")
    breaks = [slice(0, 0), *inner_breaks, slice(len(sentence), None)]
    connector = Phrase(sentence.message, [Token(frozenset(["PERIOD"]), 0, 0)])
    texts = [sentence[a.stop : b.start] for a, b in pairwise(breaks)]
    # A question mark covers the sentence from its first interrogative, or else all of it.
    first_asked = next((i for i, text in enumerate(texts) if "<QUESTION>" in text), None)
    if first_asked is None:
        first_asked = 0 if is_asked and not is_polite else len(texts)
    for index, text in enumerate(texts):
        connector += sentence[breaks[index]]
        if text:
            yield Clause(text.add_tags(*["ASKED"] * (index >= first_asked)), connector)
            connector = sentence[:0]


def _mark_joiners(sentence: Phrase) -> None:
    for tags, pattern in get_patterns("joiners").items():
        sentence.update_tags(pattern, add=tags, remove="AND COLON DASH LPAREN COMMA SYMBOL")
    for kind in get_patterns("patterns")["LIST_KINDS"].split():
        # In "put 5 on Monday and Tuesday to 9", the second day has an order of its own.
        own_clause = "<PREDICATE>" if kind in ("COL", "SPAN", "DAY") else "FINITE"
        pattern = f"{kind} [COMMA? and/or | COMMA] (?= on/at? {kind} (?! {own_clause}&!QUERY_WORD))"
        sentence.update_tags(pattern, add="LIST", remove="AND COMMA")
    sentence.update_tags("SIZE .*? [and/COMMA&LIST] (?= !LIST{1,4} SIZE)", add="AND", remove="LIST")
