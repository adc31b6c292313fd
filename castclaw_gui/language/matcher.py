"""Chooses the rule of the grammar that accounts for the most of a clause."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from castclaw_gui.domain.commands import Command
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import load_language

ORDER_RULES = ("override", "constraint", "abnormal", "withdraw", "correction", "planning")

type Builder = Callable[[Phrase, ParserContext], Reading | None]


class Rule(NamedTuple):
    """One kind of clause. resources/language/grammar.toml describes the fields."""

    name: str
    trigger: str
    build: str = ""
    command: dict[str, Any] | None = None
    veto: str = ""
    filler: str = "<FILLER>"
    rank: int | None = None

    def read_clause(self, clause: Phrase, context: ParserContext) -> Reading | None:
        """Take the tokens that the rule accounts for, and return what they mean."""
        if self.command:
            clause.take_all(self.trigger)
            return Reading((_get_command_adapter().validate_python(self.command),))
        module, function = self.build.split(".")
        build: Builder = getattr(
            importlib.import_module(f"{__package__}.grammar.{module}"), function
        )
        return build(clause, context)


@functools.cache
def _get_command_adapter() -> TypeAdapter[Command]:
    return TypeAdapter(Command)


@functools.cache
def load_rules() -> tuple[Rule, ...]:
    """Return the rules in order of precedence."""
    return tuple(Rule(**fields) for fields in load_language("grammar")["rules"])


def read_phrase(text: Phrase, context: ParserContext, *names: str) -> Reading:
    """Return the best reading of `text` by the rules called `names`, or by any rule."""
    ranked: list[tuple[int, int, Reading]] = []
    for rule in (rule for rule in load_rules() if rule.name in names or not names):
        if rule.trigger not in text or (rule.veto and rule.veto in text):
            continue
        if (reading := rule.read_clause(clause := text[:], context)) is None:
            continue
        unread = clause.without(rule.filler).text if rule.filler and not reading.questions else ""
        is_complete = bool(rule.filler) and not (unread or reading.questions or reading.is_guess)
        reading = replace(reading, rule=rule.name, unread=unread, is_complete=is_complete)
        if is_complete:
            return reading
        if rule.rank is not None or not unread:
            ranked.append((rule.rank or 0, len(ranked), reading))
    is_filler = not text.without("<FILLER>/CORRECTION/AND")
    return min(ranked)[2] if ranked else Reading(unread="" if is_filler else text.text)
