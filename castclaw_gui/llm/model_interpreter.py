"""Interprets a chat message: with the grammar, then as a briefing, then with the language model."""

import re
import threading
from dataclasses import replace

from castclaw_gui.briefing.interpreter import interpret_briefing
from castclaw_gui.domain.commands import Command, Hypothesis, QuestionCommand
from castclaw_gui.language.interpreter import interpret_message
from castclaw_gui.language.lexer.interpretation import Interpretation, ParserContext
from castclaw_gui.llm.language_model import LanguageModel


def interpret_with_model(
    message: str,
    parser_context: ParserContext,
    model: LanguageModel | None,
    cancel: threading.Event | None = None,
) -> Interpretation:
    """Interpret `message`. `model` is asked only if unread words leave it without a reading."""
    parsed = interpret_message(message, parser_context)
    if briefing := interpret_briefing(message, parser_context, parsed):
        return briefing
    is_bare_question = len(parsed.commands) == 1 and _is_unread_question(parsed.commands[0])
    unread = parsed.unread or (message,) * is_bare_question
    if model is None or not unread or model.is_off or not _is_replaceable(parsed):
        return parsed
    from castclaw_gui.llm.tool_call import request_command
    from castclaw_gui.llm.tools.message_values import MessageValues

    values = MessageValues(message, parser_context, (*parsed.partial, *parsed.commands), unread)
    command, exchanges = request_command(values, model, cancel)
    server_notices = model.take_notices()
    if command is None or (isinstance(command, QuestionCommand) and parsed.commands):
        return replace(parsed, notices=(*parsed.notices, *server_notices), exchanges=exchanges)
    is_confirmed = command == values.partial_query
    quoted = " or ".join(f"“{words}”" for words in unread)
    return Interpretation(
        parsed.partial if is_confirmed else (command,),
        notices=server_notices,
        exchanges=exchanges,
        doubts=(
            f"The language model took {quoted} to add nothing to the question."
            if is_confirmed
            else f"Only the language model could read {quoted}.",
        ),
        unread=unread,
    )


def _is_unread_question(command: Command) -> bool:
    """Return whether the grammar read no more of `command` than that it is a question."""
    return isinstance(command, QuestionCommand) and command.topic == "other"


def _is_replaceable(parsed: Interpretation) -> bool:
    """Return whether the grammar's reading is too incomplete to outrank a call of the model.

    That is so if its commands hold no value, or if it has one command, no override or
    constraint, and left a number unread.
    """
    has_unread_number = any(re.search(r"\d", words) for words in parsed.unread)
    kinds = [command.kind for command in parsed.commands]
    return (
        has_unread_number and len(kinds) == 1 and kinds[0] not in ("override", "constraint")
    ) or all(
        _is_unread_question(command)
        or (isinstance(command, Hypothesis) and not (command.percent or command.amount))
        for command in parsed.commands
    )
