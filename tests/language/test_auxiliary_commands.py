from datetime import datetime

import pytest

from castclaw_gui.domain.commands import Submit, WhatIf
from castclaw_gui.domain.grid import Grid
from castclaw_gui.language.interpreter import interpret_message
from castclaw_gui.language.lexer.interpretation import ParserContext

GRID = Grid(start=datetime(2024, 1, 1), unit="second", step=3600)
PARSER_CONTEXT = ParserContext(GRID, {"load": 240, "temperature": 264, "wind": 264}, "load", 24)


@pytest.mark.parametrize(
    ("message", "command"),
    [
        ("5 degrees colder", WhatIf(column="temperature", amount=-5)),
        ("what if it is 3°C warmer?", WhatIf(column="temperature", amount=3)),
        ("What if wind drops by 20%", WhatIf(column="wind", percent=-20)),
        ("what if temperature were 30?", WhatIf(column="temperature", value=30)),
        ("what if the temperature falls to -10", WhatIf(column="temperature", value=-10)),
        ("mark it as submitted", Submit()),
        ("I submitted this version", Submit()),
    ],
)
def test_what_if_and_submit_messages_are_parsed(message, command):
    interpretation = interpret_message(message, PARSER_CONTEXT)
    assert (interpretation.commands, interpretation.questions) == ((command,), ())


def test_what_if_on_the_target_is_a_recurring_hypothesis():
    (hypothesis,) = interpret_message(
        "what if load is 5% higher on Friday evenings?", PARSER_CONTEXT
    ).commands
    assert (hypothesis.kind, hypothesis.scope.weekdays, hypothesis.scope.end) == (
        "hypothesis",
        (4,),
        None,
    )
