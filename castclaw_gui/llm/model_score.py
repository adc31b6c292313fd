"""Scores a language model on a few fixed messages, for `castclaw doctor`."""

import time
from datetime import datetime
from typing import NamedTuple

from castclaw_gui.domain.commands import Command, Constraint, Override, Submit
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.llm.tool_call import request_command
from castclaw_gui.llm.tools.message_values import MessageValues

_CONTEXT = ParserContext(
    Grid(start=datetime(2025, 2, 12), unit="day"), {"orders": 1, "temperature": 29}, "orders", 28
)
_FRIDAY = Scope(start=datetime(2025, 2, 14), end=datetime(2025, 2, 15))
EXPECTED_COMMANDS: dict[str, Command | None] = {
    "when will we be slammed": Query(aggregates=("max",)),
    "could Friday sink beneath 300": Query(scope=_FRIDAY, chance="below", threshold=300),
    "whittle Friday away by 6%": Override(scope=_FRIDAY, percent=-6),
    "the warehouse physically only fits 950": Constraint(max=950),
    "all agreed, make it official": Submit(),
    "oops, wrong window, sorry": None,
}
"""Messages that are not among the prompt's examples."""


class ModelScore(NamedTuple):
    """How many messages a model read correctly, and its mean time for one."""

    correct_count: int
    message_count: int
    mean_seconds: float


def score_model(model: LanguageModel) -> ModelScore | None:
    """Return the score of `model` on `EXPECTED_COMMANDS`, or None if a call fails."""
    start_time, correct_count = time.monotonic(), 0
    for message, expected in EXPECTED_COMMANDS.items():
        command, exchanges = request_command(MessageValues(message, _CONTEXT), model)
        if not exchanges:
            return None
        correct_count += command == expected
    count = len(EXPECTED_COMMANDS)
    return ModelScore(correct_count, count, (time.monotonic() - start_time) / count)
