"""Rules that request a check, or ask about the record of the run."""

from datetime import datetime
from typing import Any

from castclaw_gui.domain.commands import CheckCommand, QuestionCommand
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, create_reading
from castclaw_gui.language.grammar.scope import take_keys
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.periods import ONE_DAY, create_offset

_CHECKS = "residuals coverage disagreement constraints context profile recent data"


def build_model_trial(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "try another model" or "give ETS a go"."""
    is_named = (
        "<OPENING> TRY .* MODEL | MODEL .* as_well/also/too" in clause
        and "COL/SPAN/only" not in clause
    )
    if not (is_named or ("<OTHER_MODEL>" in clause and "OTHER one&!THE" not in clause)):
        return None
    command = CheckCommand(check="models", models=tuple(clause.take_all("MODEL").get_values()))
    clause.take_all("!VALUE")
    return create_reading(command)


def build_check(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a request for one check, or for all of them."""
    if "^ CHECK_NOUN" in clause and "^ CHECK" not in clause and "<STATEMENT>" in clause:
        return None
    if "<PAST_COMPARISON>" in clause and "residual" not in clause:
        return create_reading(
            CheckCommand(check="similar", period=find_similar_period(clause, context))
        )
    name = clause.select({name: f"{name.upper()}_TOPIC" for name in _CHECKS.split()})
    name = name or clause.select({"disagreement": "compare all? model", "context": "HOLIDAY"})
    return create_reading(CheckCommand.model_validate({"check": name}))


def find_similar_period(clause: Phrase, context: ParserContext) -> datetime | None:
    """Return the start of the past period that `clause` names."""
    now, dates = context.clock.now, clause.get_values("DAY")
    lags = clause.find("SPAN ago/earlier/before/back").get_values()
    lags += [d.length for d in dates if "SIMILAR" in clause and d.length and d.length.count < 0]
    if not lags or abs(lags[0].count) > 200:
        return next((d.past.start for d in reversed(dates) if d.past.start < now), None)
    start: datetime = now - create_offset(lags[0].unit, abs(lags[0].count))
    is_weekly = lags[0].unit == "year" and context.grid.unit != "month"
    return start + ONE_DAY * (is_weekly * ((now.weekday() - start.weekday() + 3) % 7 - 3))


def build_question(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a question that the record answers. One about figures is left to the query rule."""
    topics = {"version": "VER/VERSION_TOPIC&!this", "decision": "DECISION_TOPIC/MODEL"}
    topic = clause.select(topics | {"data": "DATA_TOPIC"}) or "other"
    if context.horizon:
        if "^ (?! .* VER/DECISION_TOPIC/RECORD_TOPIC/DATA_TOPIC) .* <FIGURE_WORD>" in clause:
            return None
    elif topic == "other" and "<OUTLOOK>" in clause:
        return None
    fields: dict[str, Any] = {"topic": topic, "scope": Scope(keys=take_keys(clause, context))}
    if len(versions := clause.get_values("VER")) == 1:
        fields["version"] = versions[0]
    return create_reading(QuestionCommand(text=clause.original.text, **fields))
