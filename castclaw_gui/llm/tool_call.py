"""Has the language model choose one call for a message, and returns that call's command."""

import json
import threading

from castclaw_gui.domain.commands import Command
from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.llm import prompts
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.llm.tools.message_values import MessageValues, list_other_columns
from castclaw_gui.llm.tools.registry import SMALLTALK, build_shortlist

MAX_KEY_VALUE_COUNT = 6
"""How many values of each key column the prompt shows."""


def request_command(
    values: MessageValues, model: LanguageModel, cancel: threading.Event | None = None
) -> tuple[Command | None, tuple[LLMExchange, ...]]:
    """Return the command that `model` chooses for the message, or None, and the recorded calls.

    `model` is not asked if no call is valid.
    """
    shortlist, context = build_shortlist(values), values.parser_context
    if not shortlist.calls:
        return None, ()
    turns = [
        prompts.ExampleTurn(message, json.dumps(call, ensure_ascii=False))
        for message, call in reversed(shortlist.examples)
    ]
    names = [
        ", ".join(filter(None, [context.target, *list_other_columns(context)])),
        *(f"{key}: {', '.join(items[:MAX_KEY_VALUE_COUNT])}" for key, items in context.key_values),
    ]
    prompt = prompts.render_call_prompt(values.message, names, turns)
    commands = {**shortlist.calls, SMALLTALK.name: None, "unsupported": None}
    schema = {"type": "string", "enum": list(commands)}
    return model.request_json(prompt, schema, commands.__getitem__, cancel)
