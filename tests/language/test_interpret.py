import json
import re
from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from castclaw_gui.domain.commands import Constraint, TaskCommand, Withdraw
from castclaw_gui.domain.grid import Grid
from castclaw_gui.language.interpreter import interpret_message
from castclaw_gui.language.lexer.interpretation import ParserContext
from tests.benchmarks.phrasings import (
    PHRASINGS_DIRECTORY,
    TABLES,
    apply_message,
    create_parser_context,
    interpret_case,
    load_cases,
    score_interpretation,
)

POWER = TABLES["power"]
CONTEXT_WITH_TASK = apply_message("forecast price for 24 hours, never above 500", POWER)
DEVELOPMENT_SETS = sorted(
    path.stem for path in PHRASINGS_DIRECTORY.glob("*.txt") if path.stem != "unseen"
)
WORDS = sorted({word for messages, _, _ in load_cases("core") for word in messages[-1].split()})
EDGE_CASE_TOKENS = [
    "1e99",
    "999999999999999",
    "9999-12-31",
    "0001-01-01",
    "31 February",
    "25:61",
    "İß",
    "(",
    "\n",
]


def interpret_text(message, parser_context=POWER):
    return interpret_message(message, parser_context)


@pytest.mark.slow
@pytest.mark.parametrize("name", DEVELOPMENT_SETS)
def test_no_phrasing_is_misparsed_and_few_need_a_question(name):
    verdicts = [
        (
            score_interpretation(interpret_case(messages, parser_context, None)[0], expected),
            messages,
        )
        for messages, parser_context, expected in load_cases(name)
    ]
    assert [messages for result, messages in verdicts if result == "wrong"] == []
    assert sum(result == "asked" for result, _ in verdicts) <= 0.05 * len(verdicts)


def test_scorer_distinguishes_right_asked_and_wrong():
    label = [{"kind": "task", "target": "grid_load", "horizon": "24"}]
    messages = [
        "load for 24h",
        "forecast load",
        "load for 25h",
        "load for 24h, max 5",
        "load 24h by MSE",
    ]
    assert [score_interpretation(interpret_text(m), label) for m in messages] == [
        "right",
        "asked",
        "wrong",
        "wrong",
        "wrong",
    ]


def test_missing_target_and_horizon_are_asked_for_with_choices():
    target, horizon = interpret_text("make a forecast").questions
    assert (target.option, horizon.option) == ("target", "horizon")
    assert [choice.value for choice in target.choices] == list(POWER.end_rows)
    assert [choice.value for choice in horizon.choices] == ["24", "48", "168"]


def test_settings_passed_as_options_are_not_asked_for():
    parser_context = replace(POWER, option_settings=TaskCommand(target="grid_load", horizon=6))
    assert interpret_text("forecast", parser_context).questions == ()


@pytest.mark.parametrize(
    "message", ["forecast the gas price in Spain for 2 days", "humidity, 2 days", "same for gas"]
)
def test_unknown_column_does_not_fall_back_to_the_target(message):
    result = interpret_text(message, CONTEXT_WITH_TASK)
    assert result.commands[0].target is None
    assert result.questions[0].option == "target"


def test_a_partly_understood_message_quotes_the_rest():
    result = interpret_text("Forecast load for 2 days and Flurble the wibble")
    assert result.commands == (TaskCommand(target="grid_load", horizon=48),)
    assert "“Flurble the wibble”" in result.questions[0].text


def test_dates_count_from_the_end_of_the_named_target_and_are_spelt_out():
    parser_context = replace(POWER, end_rows={"spot_price": 1, "grid_load": 13})
    result = interpret_text("forecast load through 2 July", parser_context)
    assert result.commands[0].horizon == 36
    assert "2024-07-01 12:00 to 2024-07-02 23:00" in result.notices[0]


def test_tomorrow_has_23_hours_when_the_clocks_go_forward():
    grid = Grid(start=datetime(2024, 3, 30, 22), unit="second", step=3600, zone="Europe/Berlin")
    assert (
        interpret_text("load tomorrow", ParserContext(grid, {"load": 1})).commands[0].horizon == 23
    )


@pytest.mark.parametrize(
    ("message", "kinds"),
    [
        ("price will stay below 100", ["constraint", "hypothesis"]),
        ("I think we must keep it under 90", ["constraint", "hypothesis"]),
        ("Tuesday will be 900", ["override", "hypothesis"]),
    ],
)
def test_each_choice_resolves_an_ambiguous_statement(message, kinds):
    (question,) = interpret_text(message, CONTEXT_WITH_TASK).questions
    assert [
        interpret_text(choice.value, CONTEXT_WITH_TASK).commands[0].kind
        for choice in question.choices
    ] == kinds


def test_dropping_a_cap_withdraws_that_cap_and_no_later_statement():
    parser_context = apply_message("never below 0", CONTEXT_WITH_TASK)
    assert interpret_text("drop that cap", parser_context).commands == (
        Withdraw(what=Constraint(max=500)),
    )


@pytest.mark.parametrize(
    "name", ["a.b*", "Sales, net (k€)", "max", "2024", "y", "stop", "PM2.5", "Größe", "用电量", "7"]
)
def test_any_column_can_be_named(name):
    parser_context = create_parser_context("2024-01-31", "day", 1, "other", name)
    assert interpret_text(f"forecast {name} for 7 days", parser_context).commands == (
        TaskCommand(target=name, horizon=7),
    )


def test_a_second_split_is_not_applied_unasked():
    result = interpret_text("70/10/20 60/20/20")
    assert result.questions or result.doubts


def test_a_very_long_message_is_refused_with_the_limit():
    assert "4,000" in interpret_text("load " * 1000).questions[0].text


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=600)
@given(
    st.lists(
        st.sampled_from(WORDS) | st.sampled_from(EDGE_CASE_TOKENS) | st.text(max_size=4), max_size=9
    ),
    st.sampled_from([CONTEXT_WITH_TASK, *TABLES.values()]),
)
def test_any_message_gets_a_command_or_a_question(words, parser_context):
    result = interpret_text(" ".join(words), parser_context)
    assert result.commands or result.questions


def test_reference_phrasings_are_parsed_correctly(shared):
    reference = json.loads((shared / "phrasings.json").read_text(encoding="utf-8"))
    for case in reference["cases"]:
        commands = [command.model_dump() for command in interpret_text(case["message"]).commands]
        assert len(commands) == len(case["commands"]), case
        assert all(
            actual == actual | expected
            for actual, expected in zip(commands, case["commands"], strict=True)
        )


def test_weather_that_no_column_measures_is_asked_about():
    (question,) = interpret_text("cold evenings run high", TABLES["market"]).questions
    assert "“cold”" in question.text
    regardless = interpret_text(question.choices[0].value, TABLES["market"])
    assert regardless.commands[0].scope.hours
    assert "“cold”" in regardless.notices[0]


def test_prior_model_is_selected_only_if_a_prior_is_attached():
    message = "load for 2 days with models from User Prior"
    assert interpret_text(message, replace(POWER, has_prior=True)).commands[0].models == ("prior",)
    assert interpret_text(message).commands[0].models is None
    assert "No forecast of your own" in interpret_text(message).notices[0]


def test_single_generic_column_matches_any_requested_target():
    result = interpret_text(
        "forecast sales for a week", create_parser_context("2024-01-31", "day", 1, "value")
    )
    assert result.commands == (TaskCommand(target="value", horizon=7),)
    assert "“sales”" in result.notices[0]


def test_question_within_the_horizon_leaves_the_task_unchanged():
    assert (
        interpret_text("what will the price be tomorrow at 14:00?", CONTEXT_WITH_TASK)
        .commands[0]
        .kind
        == "data_query"
    )
    assert (
        interpret_text("what will the price be on Friday?", CONTEXT_WITH_TASK).commands[0].kind
        == "task"
    )
    assert (
        interpret_text("what will the load be tomorrow?", CONTEXT_WITH_TASK).commands[0].kind
        == "task"
    )


def test_every_example_in_the_manual_is_understood():
    manual = (PHRASINGS_DIRECTORY.parents[2] / "docs" / "chat.md").read_text(encoding="utf-8")
    table_of_examples = manual.split("\n## ")[1]
    single_context = apply_message("cap at 500", CONTEXT_WITH_TASK)
    panel_context = replace(single_context, key_values=(("product", ("Tea", "A", "B")),))
    examples = [
        (message, panel_context if re.search(r"many series|products\.md", row) else single_context)
        for row in re.findall(r"(?m)^\|.*", table_of_examples)
        for message in re.findall("`(.+?)`", row)
    ]
    assert len(examples) > 30
    assert [example[0] for example in examples if interpret_text(*example).questions] == []
