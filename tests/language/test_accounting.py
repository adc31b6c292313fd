"""A message changes something only when every word is accounted for."""

import random
from dataclasses import replace
from datetime import datetime

import pytest

from castclaw_gui.domain.commands import (
    Constraint,
    MutatingCommand,
    Override,
    TaskCommand,
    Withdraw,
)
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.interpreter import interpret_message
from tests.benchmarks.phrasings import create_parser_context

DAILY = replace(
    create_parser_context("2024-02-29", "day", 1, "sales", "price"), target="sales", horizon=14
)
HOURLY = replace(
    create_parser_context("2024-06-30 23:00", "second", 3600, "price"), target="price", horizon=48
)
MONTHLY = replace(
    create_parser_context("2018-04-01", "month", 1, "Revenue"), target="Revenue", horizon=12
)
PANEL = replace(
    MONTHLY,
    key_values=(
        ("State", ("NSW", "VIC", "ACT")),
        ("Product", ("Liquor retailing", "Cafes, restaurants", "Online", "A", "0004", "7")),
    ),
)
TOMORROW = Scope(start=datetime(2024, 3, 1), end=datetime(2024, 3, 2))

ORDERS = (
    (DAILY, "cut tomorrow by 5%"),
    (DAILY, "raise Monday by 12%"),
    (DAILY, "set 7 March to 1500"),
    (DAILY, "add 40 on Tuesday"),
    (DAILY, "take 3% off the weekend"),
    (DAILY, "Override: lower tomorrow by 25"),
    (DAILY, "never above 2000"),
    (DAILY, "cap Saturdays at 1800"),
    (HOURLY, "bump 17-19h by 8 eur"),
    (HOURLY, "set tomorrow 14:00 to 52"),
    (MONTHLY, "set Q3 to 1.3m"),
    (PANEL, "take Liquor down 10% in July"),
    (PANEL, "increase NSW by 5% from July"),
)
SUBJECTS = ("ticket", "the plant", "Anna", "finance", "we", "sales", "our competitor", "PO", "VIC")
VERBS = (
    "", "cut", "raised", "will add", "set", "is down", "asked for", "needs", "never exceeds",
    "forecast", "expects", "lost", "must ship at most", "dropped by", "closes", "wants it by",
)  # fmt: skip
OBJECTS = (
    "4521", "20 staff", "10%", "prices by 3%", "200 on Friday", "on 5 March", "Black Friday",
    "3 weeks", "until Easter", "17:00", "last year", "the cap", "v2", "1.2m", "in Q4", "2 days",
)  # fmt: skip
TEMPLATES = (
    "{order}, {remark}", "{order} ({remark})", "{order} because {remark}", "{order} - {remark}",
    "{order}. {remark}.", "{order}; {remark}", "{remark}, so {order}", "{remark}: {order}",
    "{order}, reason: {remark}", "{order} since {remark}", "{order} {remark}",
    "{order}, {remark} and {other}", "due to {remark}, {order}", "{order} and {remark}",
)  # fmt: skip


def get_applied_changes(message, parser_context):
    """Return the changes that apply at once, without their reasons."""
    interpretation = interpret_message(message, parser_context)
    if interpretation.doubts or any(question.option for question in interpretation.questions):
        return []
    return [
        command.model_copy(update={"reason": ""}) if isinstance(command, Override) else command
        for command in interpretation.commands
        if isinstance(command, MutatingCommand)
    ]


def generate_remark(generator):
    return " ".join(filter(None, map(generator.choice, (SUBJECTS, VERBS, OBJECTS))))


def generate_messages(seed, message_count):
    """Yield a parser context, an order, and a message that joins the order with random remarks."""
    generator = random.Random(seed)
    for _ in range(message_count):
        parser_context, order = generator.choice(ORDERS)
        remarks = {"remark": generate_remark(generator), "other": generate_remark(generator)}
        yield parser_context, order, generator.choice(TEMPLATES).format(order=order, **remarks)


@pytest.mark.slow
def test_an_order_with_random_remarks_applies_exactly_or_not_at_all():
    applied_count = 0
    for parser_context, order, message in generate_messages(seed=1, message_count=600):
        expected, changes = (get_applied_changes(text, parser_context) for text in (order, message))
        assert len(expected) == 1, order
        assert changes in ([], expected), message
        applied_count += bool(changes)
    assert applied_count > 250


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Override: cut tomorrow by 5%", ""),
        ("could you please cut tomorrow by 5%?", ""),
        ("cut tomorrow by 5%, ticket 4521", "ticket 4521"),
        ("cut tomorrow by 5% (Black Friday)", "Black Friday"),
        ("cut tomorrow by 5%, bank holiday", "bank holiday"),
        ("cut tomorrow by 5% for the Easter promo", "the Easter promo"),
        ("cut tomorrow by 5% because we raise prices by 10%", "we raise prices by 10%"),
        (
            "cut tomorrow by 5%, sales will be 8% lower on Monday",
            "sales will be 8% lower on Monday",
        ),
        ("the plant is on strike, so cut tomorrow by 5%", "the plant is on strike"),
    ],
)
def test_a_reason_is_stored_as_text(message, reason):
    interpretation = interpret_message(message, DAILY)
    assert interpretation.commands == (Override(scope=TOMORROW, percent=-5, reason=reason),)
    assert interpretation.doubts == ()


@pytest.mark.parametrize(
    ("parser_context", "message"),
    [
        (DAILY, "cut tomorrow by 5% flurble"),
        (DAILY, "cut online sales by 5%"),
        (DAILY, "cut tomorrow by 5%, online only"),
        (DAILY, "cut tomorrow by 5%, if it rains"),
        (DAILY, "cut tomorrow by 5%, no wait, 10%"),
        (DAILY, "cut tomorrow evening by 5%"),
        (DAILY, "cut the end of March by 5%"),
        (DAILY, "cut by 5%, the plant is shut on Friday"),
        (DAILY, "cut tomorrow by 5%, we will restock and add 200 on Friday"),
        (DAILY, "move tomorrow by 5"),
        (DAILY, "can we cut tomorrow by 5%?"),
        (DAILY, "what if we cut Monday by 5% and raise Friday by 3%"),
        (DAILY, "what will sales be in June?"),
        (DAILY, "give me the numbers by week"),
        (DAILY, "we have 3 days"),
        (DAILY, "48"),
        (DAILY, "Anna is away on Friday"),
        (DAILY, "I need to submit this by 10, so don't run more than 3 revisions"),
        (DAILY, "never above 2000 for online"),
        (DAILY, "raise Saturdays by 10%, well just the first one"),
        (DAILY, "raise Monday by 8, actually make that 6"),
        (DAILY, "we raised prices 3% back in January"),
        (DAILY, "they will raise the rent 8% in March"),
        (DAILY, "the north branch up 10% on Monday"),
        (HOURLY, "raise all hours by 5 apart from Monday 03:00"),
        (DAILY, "raise weekdays by 50, skip the 8th"),
        (DAILY, "should the strike go ahead, cut Monday by 20%"),
        (DAILY, "cut Monday by 5%, that goes for Tuesday as well"),
        (DAILY, "add 30, make that 35, to March 12"),
        (DAILY, "5 March: minus 80"),
        (DAILY, "raise by 5% from 8 March to 4 March"),
        (DAILY, "the request (cut 4 March by 8%) still needs approval"),
        (DAILY, 'the email says "raise Monday by 4%"'),
        (DAILY, "Monday looks too high, but leave it for now"),
        (DAILY, "plot the last 60 days"),
        (DAILY, "the last 3 weeks look odd"),
        (HOURLY, "prob of negative prices tmrw?"),
        (PANEL, "take Beer down 10% in July"),
        (PANEL, "cut July by 10%, Tasmania"),
        (PANEL, "cut July by 10% because VIC is closed"),
    ],
)
def test_a_message_that_is_not_plainly_an_order_changes_nothing(parser_context, message):
    assert get_applied_changes(message, parser_context) == []


@pytest.mark.parametrize(
    ("selection", "keys"),
    [
        ("liquor in NSW", {"State": ("NSW",), "Product": ("Liquor retailing",)}),
        ("cafes, restaurants", {"Product": ("Cafes, restaurants",)}),
        ("NSW and VIC", {"State": ("NSW", "VIC")}),
        ("everything except NSW", {"State": ("VIC", "ACT")}),
        ("Online", {"Product": ("Online",)}),
        ("product 7", {"Product": ("7",)}),
        ("A", {"Product": ("A",)}),
        ("NSW / 0004", {"State": ("NSW",), "Product": ("0004",)}),
    ],
)
def test_named_series_scope_an_order(selection, keys):
    (override,) = get_applied_changes(f"cut {selection} by 7% in July", PANEL)
    assert (dict(override.scope.keys), override.percent) == (keys, -7)


@pytest.mark.parametrize(
    ("parser_context", "message", "is_total"),
    [
        (MONTHLY, "set Q3 to 1.3m", True),
        (MONTHLY, "set 2018 to 5.2m", True),
        (MONTHLY, "set Q3 to 400k each month", False),
        (MONTHLY, "set July to 400k", False),
        (DAILY, "set the weekend to 1500", False),
        (HOURLY, "set tomorrow to 50", False),
        (HOURLY, "set tomorrow to 1200 in total", True),
    ],
)
def test_a_value_for_a_calendar_period_of_an_amount_is_its_total(parser_context, message, is_total):
    (override,) = get_applied_changes(message, parser_context)
    assert override.total == is_total


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("tomorrow down 5%", [Override(scope=TOMORROW, percent=-5)]),
        ("tomorrow -> 1500", [Override(scope=TOMORROW, value=1500)]),
        ("push the horizon out by 2 days", [TaskCommand(horizon=16)]),
        ("make it 3 days", [TaskCommand(horizon=3)]),
        ("forecast 3 days because we ship on 20 March", [TaskCommand(horizon=3)]),
        ("never above 2000, ticket 4521", [Constraint(max=2000)]),
    ],
)
def test_a_plain_request_applies_at_once(message, expected):
    assert get_applied_changes(message, DAILY) == expected


@pytest.mark.parametrize(
    ("period", "weekdays"),
    [
        ("from 4 to 8 March", ()),
        ("from 4-8 March", ()),
        ("starting 4 to 8 March", ()),
        ("from the 4th until the 8th of March", ()),
        ("from March 4 to 8", ()),
        ("from March 4-8", ()),
        ("from 4 March to 8 March", ()),
        ("between 4 and 8 March", ()),
        ("on 4 and 8 March", (0, 4)),
        ("on 4, 6 and 8 March", (0, 2, 4)),
    ],
)
def test_days_that_share_a_month_name_are_a_closed_range_or_a_list(period, weekdays):
    scope = Scope(start=datetime(2024, 3, 4), end=datetime(2024, 3, 9), weekdays=weekdays)
    assert get_applied_changes(f"raise sales by 12% {period}", DAILY) == [
        Override(scope=scope, percent=12)
    ]


@pytest.mark.parametrize(
    ("message", "index"),
    [
        ("remove the strike override", 0),
        ("remove the promotion override", 1),
        ("drop the limit on steps", 2),
        ("drop the total limit", 3),
    ],
)
def test_withdrawal_selects_the_statement_by_its_reason_or_fields(message, index):
    statements = (
        Override(scope=Scope(weekdays=(0,)), value=0, reason="Strike"),
        Override(scope=Scope(weekdays=(1,)), percent=10, reason="promotion"),
        Constraint(max_step=50),
        Constraint(total_max=900),
        Constraint(min=0),
    )
    interpretation = interpret_message(message, replace(DAILY, statements=statements))
    assert interpretation.commands == (Withdraw(what=statements[index]),)
    assert not interpretation.doubts
