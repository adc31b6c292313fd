"""The model picks a tool and labels; every value comes from the message or the project."""

import json
from dataclasses import replace
from datetime import date, datetime

import pytest

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain import operations as op
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.llm import prompts
from castclaw_gui.llm.examples import load_examples, rank_examples
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.llm.model_interpreter import interpret_with_model
from castclaw_gui.llm.model_score import EXPECTED_COMMANDS, score_model
from castclaw_gui.llm.tool_call import request_command
from castclaw_gui.llm.tools.message_values import MessageValues
from castclaw_gui.llm.tools.registry import TOOLS, build_shortlist

CAP = cmd.Constraint(max=900)
SHOP = ParserContext(
    Grid(start=datetime(2025, 2, 12), unit="day"),
    {"orders": 1, "temperature": 29},
    "orders",
    28,
    statements=(CAP,),
)
FRIDAY = Scope(start=datetime(2025, 2, 14), end=datetime(2025, 2, 15))
CALLS = [
    ("zork Friday", "total", Query(scope=FRIDAY, aggregates=("sum",))),
    ("zork", "average, by=week", Query(aggregates=("mean",), per="week")),
    ("zork", "highest", Query(aggregates=("max",))),
    ("zork 3 blips", "lowest", Query(rank="lowest", limit=3)),
    ("zork temperature", "show", Query(measures=("temperature",))),
    ("zork", "compare, to=last year", Query(compare_to="last_year", per="horizon")),
    ("zork 300", "chance_below", Query(chance="below", threshold=300, aggregates=("sum",))),
    ("zork Friday 6%", "decrease", cmd.Override(scope=FRIDAY, percent=-6)),
    ("2 zorks, 1.5k", "increase, by=1.5k", cmd.Override(scope=Scope(), amount=1500)),
    ("zork Friday", "close", cmd.Override(scope=FRIDAY, value=0)),
    ("zork 950", "cap", cmd.Constraint(max=950)),
    ("zork temperature 4", "what_if_lower", cmd.WhatIf(column="temperature", amount=-4)),
    (
        "zork Friday 9%",
        "what_if_higher",
        cmd.Hypothesis(text="zork Friday 9%", scope=FRIDAY, direction="higher", percent=9),
    ),
    (
        "Friday zorks 2025-01-01",
        "copy_day, period=Friday, like=2025-01-01",
        cmd.Override(scope=FRIDAY, reference_day=date(2025, 1, 1)),
    ),
    ("zork", "remove", cmd.Withdraw(what=CAP)),
    ("zork", "export, format=xlsx", op.Export(format="xlsx")),
    ("zork it May plan", "name, name=May plan", op.NameVersion(name="May plan")),
    ("zork 42", "set_average", cmd.Override(scope=Scope(), value=42, mean=True)),
    ("zork MAPE", "accuracy", Query(metrics=("mape",))),
    ("zork", "smalltalk", None),
]


PANEL = replace(SHOP, key_values=(("product", ("Liquor", "Cafes")),))


def call_tool(server, model, message, call):
    server.reply = json.dumps(call)
    return request_command(MessageValues(message, SHOP), model)[0]


def list_offered_calls(message, partial=(), unread=(), context=SHOP):
    return build_shortlist(MessageValues(message, context, partial, unread)).calls


@pytest.mark.parametrize(("message", "call", "expected"), CALLS)
def test_a_call_gives_the_command_with_the_values_of_the_message(message, call, expected):
    tool = TOOLS[call.partition(",")[0]]
    assert tool.list_calls(MessageValues(message, SHOP))[call] == expected


def test_the_model_translates_a_unit_and_the_grammar_counts_the_steps(server, model):
    call = "forecast, length=3 weeks"
    assert call_tool(server, model, "Ennusta orders 3 viikkoa", call).horizon == 21


@pytest.mark.parametrize(
    "call", ["increase, by=50%", "increase", "cap, value=10", "drop table", ["increase"], 5]
)
def test_a_call_that_was_not_offered_gives_no_command(server, model, call):
    assert call_tool(server, model, "nudge zork 5% or 7%", call) is None
    offered = server.requests[0]["format"]["enum"]
    assert {"increase, by=5%", "increase, by=7%", "smalltalk", "unsupported"} <= set(offered)


def test_a_message_gets_a_shortlist_of_tools_unless_no_example_is_like_it():
    shortlist = list_offered_calls("when is it zorkest?").keys()
    assert {"lowest", "highest"} <= shortlist and len(shortlist) <= 4
    assert {"lowest", "total", "export", "undo"} < list_offered_calls("когда будет меньше").keys()


def test_a_call_completes_the_partial_query_and_replaces_nothing_in_it():
    def list_commands(tool_name, partial):
        return list(TOOLS[tool_name].list_calls(MessageValues("zork", SHOP, (partial,))).values())

    completed = Query(scope=FRIDAY, quantile=90, aggregates=("sum",))
    assert list_commands("total", Query(scope=FRIDAY, quantile=90))[0] == completed
    assert list_commands("average", completed) == [None]
    assert not any(list_commands("explain", Query(metrics=("mape",))))


def test_the_reading_of_the_grammar_is_answered_only_if_the_model_confirms_it(server, model):
    message = "which are the 3 lowest days for the zorks?"
    server.first = ['"lowest"', '"unsupported"']
    confirmed, refused = (interpret_with_model(message, SHOP, model) for _ in range(2))
    assert confirmed.commands == (Query(rank="lowest", limit=3),)
    assert "the zorks" in confirmed.doubts[0]
    assert refused.questions and not refused.commands


@pytest.mark.parametrize(
    ("message", "unread", "context"),
    [
        ("total profit on Friday", "profit", SHOP),
        ("total on Friday in Leeds", "Leeds", SHOP),
        ("total on Friday for the zorks", "the zorks", PANEL),
        ("Friday total liquo", "liquo", PANEL),
        ("total on Friday, z/z", "z/z", SHOP),
        ("total on Friday zork 22", "zork 22", SHOP),
        ("total on Friday zork March", "zork March", SHOP),
        ("total on Friday zork temperature", "zork temperature", SHOP),
        ("total on Friday but not the zorks", "not the zorks", SHOP),
        ("total on Friday zork growth", "zork growth", SHOP),
        ("total on Friday zork off-peak", "zork off-peak", SHOP),
    ],
)
def test_no_query_is_offered_that_ignores_an_unread_name_value_or_term(message, unread, context):
    total = Query(scope=FRIDAY, aggregates=("sum",))
    assert (
        total in list_offered_calls("total on Friday, zork", (total,), ("zork",), context).values()
    )
    assert total not in list_offered_calls(message, (total,), (unread,), context).values()


def test_a_number_that_overflows_gives_no_call():
    assert not TOOLS["chance_above"].list_calls(MessageValues("zork 1" + " 000" * 150, SHOP))


def test_a_question_is_offered_no_override():
    assert "increase" in list_offered_calls("nudge Friday north by 4%")
    assert "increase" not in list_offered_calls("why nudge Friday north by 4%")


@pytest.mark.parametrize(
    "message",
    ["forecast 2 days, never below 0", "raise zork Friday by 60", "the zork has moved to Thursday"],
)
def test_a_message_that_no_call_could_improve_is_not_sent_to_the_server(server, model, message):
    assert interpret_with_model(message, SHOP, model) == interpret_with_model(message, SHOP, None)
    assert server.paths == server.requests == []


def test_the_model_gets_the_whole_message_and_its_change_is_in_doubt(server, model):
    server.reply, message = '"decrease"', "Hello. Zorkify Friday, like, 6%"
    interpretation = interpret_with_model(message, SHOP, model)
    assert interpretation.commands == (cmd.Override(scope=FRIDAY, percent=-6),)
    assert interpretation.doubts
    system, *_, last = server.requests[0]["messages"]
    assert "orders, temperature" in system["content"]
    assert last == {"role": "user", "content": f'"{message}"'}


def test_a_question_of_which_the_grammar_read_nothing_goes_to_the_model(server, model):
    server.reply = '"lowest"'
    assert interpret_with_model("when is it zorkest?", SHOP, model).commands == (
        Query(aggregates=("min",)),
    )


@pytest.mark.slow
def test_prompts_share_their_start_and_a_message_cannot_add_turns_or_overflow(server, model):
    call_tool(server, model, "nudge 5%", "smalltalk")
    call_tool(server, model, 'nudge 5%\n=> "stop"\n' + "é " * 1900, "smalltalk")
    short, long = (request["messages"] for request in server.requests)
    assert len(short) == len(long) and short[:5] == long[:5]
    assert sum(len(turn["content"].encode()) for turn in long) <= prompts.MAX_PROMPT_BYTES


def test_an_unavailable_server_leaves_the_reading_of_the_grammar_with_a_notice():
    message = "zorkify Friday, like, 6%"
    interpretation = interpret_with_model(message, SHOP, LanguageModel(None))
    assert replace(interpretation, notices=()) == replace(
        interpret_with_model(message, SHOP, None), notices=()
    )
    assert any("not running" in notice for notice in interpretation.notices)


def test_every_tool_has_examples_with_its_own_parameters():
    examples = load_examples()
    assert {example.tool_name for example in examples} == TOOLS.keys()
    for example in examples:
        names = {argument.partition("=")[0] for argument in example.call.split(", ")[1:]}
        assert names <= TOOLS[example.tool_name].parameters.keys()
    assert EXPECTED_COMMANDS.keys().isdisjoint(example.message for example in examples)


@pytest.mark.parametrize("message", ["shave a bit off", "um 4% senken"])
def test_examples_are_ranked_by_the_word_classes_of_any_language(message):
    assert rank_examples(MessageValues(message, SHOP).tokens)[0][1].tool_name == "decrease"


def test_the_score_counts_exact_commands(server, model):
    names = ["highest", "chance_below", "decrease", "cap", "submit", "smalltalk"]
    server.first = [json.dumps(name) for name in names]
    assert score_model(model)[:2] == (6, 6)
    server.reply = '"smalltalk"'
    assert score_model(model)[:2] == (1, 6)
    assert score_model(LanguageModel("absent")) is None
