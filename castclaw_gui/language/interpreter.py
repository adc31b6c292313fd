"""Converts a chat message to an `Interpretation` with the grammar alone."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from castclaw_gui.domain.commands import Abnormal, Keep, Statement, Stop
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.operations import SetFiscalYear
from castclaw_gui.domain.question import Question
from castclaw_gui.language.clauses import Clause
from castclaw_gui.language.grammar.reading import Reading
from castclaw_gui.language.grammar.task_builder import build_task_command, is_far_from_today
from castclaw_gui.language.lexer.interpretation import Interpretation, ParserContext
from castclaw_gui.language.parser import parse_message
from castclaw_gui.language.roles import assign_roles
from castclaw_gui.language.suggestions import suggest_messages

MAX_MESSAGE_LENGTH = 4000
_EXAMPLES = "Try “forecast the next 7 days”, “never below 0” or “why was v2 rejected?”."


def interpret_message(message: str, parser_context: ParserContext) -> Interpretation:
    """Return the commands, questions, notices and doubts that `message` yields."""
    if len(message) > MAX_MESSAGE_LENGTH:
        refusal = f"A message can have {MAX_MESSAGE_LENGTH:,} characters at most."
        return Interpretation(questions=(Question(text=f"{refusal} Please send it in parts."),))
    options = parser_context.option_settings
    context = replace(parser_context, target=(options and options.target) or parser_context.target)
    clauses = parse_message(message, context)
    readings = assign_roles(clauses, context)
    settings = _merge_task_settings(readings)
    # Dates, units and limits depend on the target and the fiscal year, which the message may name.
    targets = settings.get("target", ())
    if settings and not context.target and "target" not in settings:
        targets = next((reading.subject for reading in readings if reading.subject), ())
    year_ends = [c.end_month for r in readings for c in r.commands if isinstance(c, SetFiscalYear)]
    updated = replace(
        context,
        target=targets[0] if len(targets) == 1 else context.target,
        fiscal_year_end=year_ends[-1] if year_ends else context.fiscal_year_end,
    )
    if updated != context:
        # With another target, no forecast exists yet that a question could read.
        reread = replace(updated, horizon=None) if updated.target != context.target else updated
        clauses = parse_message(message, reread)
        doubts = tuple(
            doubt for reading in readings if not reading.commands for doubt in reading.doubts
        )
        readings = [*assign_roles(clauses, reread), Reading(doubts=doubts)]
        settings = _merge_task_settings(readings) | (
            {"target": targets} if len(targets) == 1 else {}
        )
    if settings:
        readings.append(build_task_command(settings, updated))
    return _build_interpretation(clauses, readings, settings.get("asked_for"), updated)


def compile_patterns() -> None:
    """Compile the grammar's patterns, which would otherwise delay the first message."""
    grid = Grid(start=datetime(2000, 1, 1), unit="second", step=3600)
    sample = "Load for 2 days, never above 9. Set Monday to 5. Why is it high? I think it runs low."
    interpret_message(sample, ParserContext(grid, {"load": 1}, "load", 24))


def _merge_task_settings(readings: list[Reading]) -> dict[str, Any]:
    """Merge the clauses' task settings. A later value wins, except that targets accumulate."""
    settings: dict[str, Any] = {}
    for reading in readings:
        targets = settings.get("target", ()) + reading.task_settings.get("target", ())
        settings |= {
            k: v for k, v in reading.task_settings.items() if v is not None or k not in settings
        }
        if targets:
            settings["target"] = tuple(dict.fromkeys(targets))
            settings.pop("asked_for", None)
    # In "gas, 24 hours", the words that were not understood may be the thing to forecast.
    first = next((reading for reading in readings if reading != Reading()), Reading())
    if (
        settings
        and "target" not in settings
        and not first.rule
        and 0 < len(first.unread.split()) <= 3
    ):
        settings |= {"target": (), "asked_for": first.unread}
    return settings


def _build_interpretation(
    clauses: list[Clause],
    readings: list[Reading],
    unknown_target: str | None,
    context: ParserContext,
) -> Interpretation:
    unread = [
        (c, r)
        for c, r in zip(clauses, readings, strict=False)
        if r.unread not in ("", unknown_target)
    ]
    # A query is never run without a word that may be a part of it.
    is_unclear = unread or any(reading.questions for reading in readings[: len(clauses)])
    withheld = [reading for reading in readings if reading.rule == "query" and is_unclear]
    ordered = sorted(
        readings, key=lambda reading: not any(c.kind == "task" for c in reading.commands)
    )
    commands = tuple(dict.fromkeys(c for r in ordered if r not in withheld for c in r.commands))
    commands = tuple(c for c in commands if c != Keep() or Stop() not in commands)
    questions = [question for reading in ordered for question in reading.questions]
    doubts = [doubt for reading in readings for doubt in reading.doubts]
    doubts += [f"I did not understand “{r.unread}”." for _, r in unread if r.rule or not r.doubts]
    doubts += [question.text for question in questions if not question.option]
    if len({repr(h) for r in readings if (h := r.task_settings.get("horizon"))}) > 1 and not any(
        "CORRECTION/CORRECTED" in c.text for c in clauses
    ):
        doubts.append("The message gives more than one horizon.")
    if unread:
        quoted = " or ".join(f"“{reading.unread}”" for _, reading in unread)
        choices = () if commands else suggest_messages(unread[0][0], context)
        advice = "Did you mean one of these?" if choices else "Please put it another way."
        questions.append(Question(text=f"I did not understand {quoted}. {advice}", choices=choices))
    elif not (commands or questions):
        questions.append(Question(text=f"What would you like me to do? {_EXAMPLES}"))
    notices = [notice for reading in ordered for notice in reading.notices]
    has_dates = any(
        isinstance(c, Abnormal) or (isinstance(c, Statement) and c.scope.end) for c in commands
    )
    if has_dates and is_far_from_today(context):
        notices.append(f"Dates count from the end of the data, {context.clock.last:%Y-%m-%d}.")
    unknown_subjects = (
        c.text.without("!UNKNOWN").text
        for c, r in zip(clauses, readings, strict=False)
        if r.rule == "hypothesis" and r.doubts
    )
    return Interpretation(
        commands,
        tuple(questions),
        tuple(dict.fromkeys(notices)),
        doubts=tuple(dict.fromkeys(doubts)),
        unread=(*(reading.unread for _, reading in unread), *filter(None, unknown_subjects)),
        partial=tuple(command for reading in withheld for command in reading.commands),
    )
