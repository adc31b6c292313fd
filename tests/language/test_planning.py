"""The messages of demand planning, read against a project of many series."""

from dataclasses import replace
from datetime import datetime

import pytest

from castclaw_gui.domain import operations as op
from castclaw_gui.domain.commands import Override, WhatIf, Withdraw
from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.planning.products import Launch, PhaseOut, Succession
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.interpreter import interpret_message
from tests.language.test_grammar import create_context

KEYS = (
    ("store", ("east", "west", "7")),
    ("sku", ("A", "B", "0004", "Cola", "Cola Zero", "P-100")),
    ("category", ("Snacks", "Drinks")),
)
CONTEXT = create_context(
    "2017-12-01",
    "month",
    1,
    "units",
    12,
    ("promo", "budget"),
    key_values=KEYS,
    flag_columns=("promo",),
)
COLA = (("sku", ("Cola",)),)
COLA_IN_MARCH = Scope(start=datetime(2018, 3, 1), end=datetime(2018, 4, 1), keys=COLA)


HORIZON = Scope(start=datetime(2018, 1, 1), end=datetime(2019, 1, 1))


def create_scope(month, **keys):
    return Scope(start=datetime(2018, month, 1), keys=tuple((k, (v,)) for k, v in keys.items()))


@pytest.mark.parametrize(
    ("message", "command"),
    [
        ("B replaces A", Succession(product="B", predecessor="A")),
        (
            "A is replaced by Cola Zero from March in store 7",
            Succession(product="Cola Zero", predecessor="A", scope=create_scope(3, store="7")),
        ),
        ("B will sell like A", Launch(product="B", like=("A",))),
        ("phase out sku 0004 from June", PhaseOut(product="0004", scope=create_scope(6))),
        ("Cola ends in June", PhaseOut(product="Cola", scope=create_scope(7))),
        (
            "delist A after June, the supplier is gone",
            PhaseOut(product="A", scope=create_scope(7), reason="the supplier is gone"),
        ),
        (
            "lock Cola in March, agreed with the customer",
            Lock(scope=COLA_IN_MARCH, reason="agreed with the customer"),
        ),
        ("unlock everything", Lock(scope=Scope(), is_unlock=True)),
        ("mark Cola as reviewed", ReviewExceptions(scope=Scope(keys=COLA))),
        ("I have reviewed Cola", ReviewExceptions(scope=Scope(keys=COLA))),
        (
            "which stores are furthest below budget?",
            Query(
                compare_to="budget",
                group_by=("store",),
                per="horizon",
                rank="lowest",
                rank_by="difference",
            ),
        ),
        ("top 10 exceptions", Query(review="exceptions", limit=10)),
        ("what changed?", Query(review="changes")),
        (
            "what changed since the last cycle, by category?",
            Query(review="changes", group_by=("category",)),
        ),
        (
            "why did Cola change since the June cycle?",
            Query(review="changes", scope=Scope(keys=COLA)),
        ),
        ("value added by level and by lag", Query(review="accuracy", group_by=("lead",))),
        (
            "how many Cola do I need to cover 6 weeks at 90%?",
            Query(service_level=90, lead_time=2, scope=Scope(keys=COLA)),
        ),
        (
            "show baseline and uplift",
            Query(measures=("baseline", "uplift"), per="horizon", scope=HORIZON),
        ),
        ("promo lift for Cola in March", Query(measures=("uplift",), scope=COLA_IN_MARCH)),
        (
            "what is the statistical forecast for Cola in March?",
            Query(measures=("without_overrides",), scope=COLA_IN_MARCH),
        ),
        ("freeze the cycle as January", op.NameVersion(name="January", lock=True)),
        ("export in the ERP layout with 0 decimals", op.Export(layout="ERP", decimals=0)),
        (
            "what if we run a promotion on Cola in March?",
            WhatIf(column="promo", value=1, scope=COLA_IN_MARCH),
        ),
        ("what if there is no promo?", WhatIf(column="promo", value=0)),
        (
            "raise Cola 10% in March, a competitor launches late",
            Override(scope=COLA_IN_MARCH, percent=10, reason="a competitor launches late"),
        ),
    ],
)
def test_message_is_read_without_doubt(message, command):
    interpretation = interpret_message(message, CONTEXT)
    assert (interpretation.commands, interpretation.doubts) == ((command,), ())


@pytest.mark.parametrize(
    ("message", "command"),
    [
        (
            'replace Cola with "Cola in a can" starting in April',
            Succession(product="Cola in a can", predecessor="Cola", scope=create_scope(4)),
        ),
        (
            "launch the new product P-200 in March like A and Cola at 80%",
            Launch(product="P-200", like=("A", "Cola"), percent=80, scope=create_scope(3)),
        ),
        (
            "N launches on 1 May, like other Snacks, at 1500 a quarter",
            Launch(product="N", like=("Snacks",), rate=500, scope=create_scope(5)),
        ),
        ("Kiwi replaces Zzz", Succession(product="Kiwi", predecessor="Zzz")),
        ("launch Kiwi like Zzz", Launch(product="Kiwi", like=("Zzz",))),
        (
            "new product N starts in June, similar to A, 1200 in the first 6 months",
            Launch(product="N", like=("A",), total=1200, step_count=6, scope=create_scope(6)),
        ),
    ],
)
def test_unknown_product_keeps_its_typed_name(message, command):
    assert interpret_message(message, CONTEXT).commands == (command,)


def test_plan_is_the_forecast_beside_the_budget():
    context = replace(CONTEXT, end_rows=CONTEXT.end_rows | {"budget": 13})
    [query] = interpret_message("how does the plan compare with the budget?", context).commands
    assert (query.measures, query.compare_to) == (("forecast",), "budget")


def test_request_for_a_plan_is_a_task():
    message = "Make the 18-month plan for every store and sku"
    interpretation = interpret_message(message, replace(CONTEXT, horizon=None))
    assert ([c.horizon for c in interpretation.commands], interpretation.doubts) == ([18], ())


def test_withdrawal_selects_the_named_product():
    statements = PhaseOut(product="Cola"), PhaseOut(product="P-100")
    context = replace(CONTEXT, statements=statements)
    commands = interpret_message("cancel the phase-out of Cola", context).commands
    assert commands == (Withdraw(what=statements[0]),)


@pytest.mark.parametrize("operands", ["the budget and last year", "last year and the budget"])
def test_two_baselines_give_two_comparisons_of_the_forecast(operands):
    commands = interpret_message(f"Where do we stand against {operands}?", CONTEXT).commands
    assert commands == tuple(Query(per="horizon", compare_to=n) for n in ("budget", "last_year"))
