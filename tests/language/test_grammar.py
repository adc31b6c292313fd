"""Queries, operations, dates and suggestions, read against four kinds of project."""

import ast
import re
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import pytest

import castclaw_gui.language
from castclaw_gui.domain import operations as op
from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.domain.commands import Hypothesis, Override, Submit, TaskCommand, WhatIf, Withdraw
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.domain.value_edit import ValueEdit
from castclaw_gui.language.interpreter import interpret_message
from castclaw_gui.language.lexer.lexicon import load_classes, load_language
from tests.benchmarks.phrasings import create_parser_context


def create_context(last, unit, step, target, horizon, known=(), **fields):
    context = create_parser_context(last, unit, step, target)
    end_rows = {target: 1} | dict.fromkeys(known, horizon + 1)
    return replace(context, end_rows=end_rows, target=target, horizon=horizon, **fields)


def create_scope(start, end=None, **fields):
    edges = (edge and datetime.fromisoformat(edge) for edge in (start, end))
    return Scope(**dict(zip(("start", "end"), edges, strict=True)), **fields)


POWER = create_context("2024-06-30 23:00", "second", 3600, "price", 24, ("wind", "vendor"))
POWER = replace(POWER, has_prior=True, prior_column="vendor")
KEYS = (("State", ("NSW", "VIC")), ("Product", ("Liquor", "Cafes")))
PANEL = create_context("2017-12-01", "month", 1, "Turnover", 12, key_values=KEYS)
FINANCE = create_context("2018-04-01", "month", 1, "Revenue", 14, ("Budget",), fiscal_year_end=6)
DAILY = create_context("2024-02-29", "day", 1, "sales", 60, ("temperature",))
TOMORROW = create_scope("2024-07-01", "2024-07-02")
FY19 = create_scope("2018-07-01", "2019-07-01")
NSW, VIC = ((("State", (state,)),) for state in ("NSW", "VIC"))
PEAK = Scope(block=Block(name="peak"))


def read_commands(message, context):
    """Return the commands of a message that must be read in full and without a doubt."""
    interpretation = interpret_message(message, context)
    assert interpretation.doubts + interpretation.unread + interpretation.questions == ()
    return interpretation.commands


@pytest.mark.parametrize(
    ("context", "message", "fields"),
    [
        (POWER, "whats base and peak for tmrw", {"scope": TOMORROW, "blocks": ("base", "peak")}),
        (POWER, "HE19 p90?", {"scope": Scope(hours=(18,)), "quantile": 90}),
        (POWER, "avg 8-11", {"scope": Scope(hours=(8, 9, 10)), "aggregates": ("mean",)}),
        (POWER, "3 cheapest hours for charging", {"rank": "lowest", "limit": 3}),
        (POWER, "how many hours are over 50 eur", {"count": "above", "threshold": 50}),
        (POWER, "P(HE2 > 60)", {"scope": Scope(hours=(1,)), "chance": "above", "threshold": 60}),
        (POWER, "wind-weighted average", {"aggregates": ("mean",), "weight_by": "wind"}),
        (POWER, "avg vs vendor", {"aggregates": ("mean",), "compare_to": "supplied"}),
        (POWER, "what's our MAPE and bias?", {"metrics": ("mape", "bias")}),
        (POWER, "why are we 4 eur above vendor", {"explain": True, "compare_to": "supplied"}),
        (POWER, "明天哪个小时电价最高？", {"scope": TOMORROW, "aggregates": ("max",)}),
        (
            POWER,
            "Wie hoch ist der Preis morgen im Schnitt?",
            {"scope": TOMORROW, "aggregates": ("mean",)},
        ),
        (PANEL, "total by state please", {"aggregates": ("sum",), "group_by": ("State",)}),
        (PANEL, "give me the numbers by quarter", {"per": "quarter"}),
        (
            PANEL,
            "Victorian YoY",
            {"scope": Scope(keys=VIC), "per": "horizon", "compare_to": "last_year"},
        ),
        (
            PANEL,
            "NSW vs VIC",
            {"scope": Scope(keys=NSW), "per": "horizon", "compare_scope": Scope(keys=VIC)},
        ),
        (PANEL, "what did we do in Dec 17", {"scope": create_scope("2017-12-01", "2018-01-01")}),
        (FINANCE, "FY19 fcst vs bud", {"scope": FY19, "per": "horizon", "compare_to": "Budget"}),
        (
            FINANCE,
            "YTD total",
            {"scope": create_scope("2017-07-01", "2018-05-01"), "aggregates": ("sum",)},
        ),
        (replace(FINANCE, fiscal_year_end=None), "FY19?", {"fiscal_year": 2019, "per": "horizon"}),
        (
            FINANCE,
            "next 3 months, month by month",
            {"scope": create_scope("2018-05-01", "2018-08-01")},
        ),
        (PANEL, "have we been over-forecasting?", {"metrics": ("bias",)}),
        (
            POWER,
            "vendor for HE19",
            {"measures": ("supplied",), "scope": TOMORROW.model_copy(update={"hours": (18,)})},
        ),
        (POWER, "max minus min", {"aggregates": ("range",)}),
        (POWER, "have we been running high or low lately", {"metrics": ("bias",)}),
        (POWER, "p90 for the 18:00 hour", {"scope": Scope(hours=(18,)), "quantile": 90}),
        (
            POWER,
            "what is the price when wind is at its lowest",
            {"compare_to": "wind", "rank": "lowest", "rank_by": "other", "limit": 1},
        ),
        (
            POWER,
            "why is 18:00 so far over 03:00",
            {"scope": Scope(hours=(18,)), "compare_scope": Scope(hours=(3,)), "explain": True},
        ),
        (PANEL, "top month per state", {"aggregates": ("max",), "group_by": ("State",)}),
        (FINANCE, "our best month on record?", {"measures": ("actual",), "aggregates": ("max",)}),
        (
            FINANCE,
            "what has the total been this year",
            {"scope": create_scope("2017-07-01", "2018-05-01"), "aggregates": ("sum",)},
        ),
        (DAILY, "which week is the quietest", {"per": "week", "rank": "lowest"}),
        (DAILY, "average Sunday", {"scope": Scope(weekdays=(6,)), "aggregates": ("mean",)}),
    ],
)
def test_a_question_fills_the_slots_of_a_query(context, message, fields):
    assert read_commands(message, context) == (Query(**fields),)


def test_listed_periods_get_their_total_and_then_their_own_rows():
    total, parts = read_commands("Q3 and Q4", PANEL)
    assert (total.per, parts.per) == ("horizon", "quarter")
    assert total.scope == parts.scope == create_scope("2018-07-01", "2019-01-01")


@pytest.mark.parametrize(
    ("context", "message", "unread"),
    [
        (PANEL, "what's the forecast for Beer in March?", "Beer"),
        (PANEL, "total for Q2, online only", "online"),
        (PANEL, "what is the total for March, Tasmania?", "Tasmania"),
        (PANEL, "cafes share of NSW", "share"),
        (FINANCE, "what's EBITDA for FY19", "EBITDA"),
        (POWER, "median price tomorrow", "median"),
        (FINANCE, "commission is 2% of revenue, so how much is that for FY19?", "commission"),
    ],
)
def test_a_question_with_an_unknown_word_is_asked_back(context, message, unread):
    interpretation = interpret_message(message, context)
    assert interpretation.commands == ()
    assert unread in interpretation.unread[0]
    assert unread in interpretation.questions[0].text
    assert [type(command) for command in interpretation.partial[:1]] == [Query]


@pytest.mark.parametrize(
    ("context", "message"),
    [(PANEL, "total for Lequer in March"), (DAILY, "wibble Monday 5%"), (POWER, "flurble")],
)
def test_each_suggestion_is_a_message_that_is_read_in_full(context, message):
    (question,) = interpret_message(message, context).questions
    assert question.choices
    assert all(read_commands(choice.value, context) for choice in question.choices)


@pytest.mark.parametrize(
    ("context", "message", "expected"),
    [
        (POWER, "export to excel", op.Export(format="xlsx")),
        (POWER, "export to ~/my files/Plan A.pdf", op.Export(path="~/my files/Plan A.pdf")),
        (POWER, "lock this as the January plan", op.NameVersion(name="January plan", lock=True)),
        (POWER, "plot only vendor vs final", op.ShowPlot(layers=("forecast", "prior"))),
        (POWER, "put wind on the chart too", op.ShowPlot(columns=("wind",), mode="add")),
        (POWER, "open the settings", op.OpenView(view="settings")),
        (POWER, "Forecast bitte einreichen", Submit()),
        (POWER, "blend ets and ridge 70/30", op.Blend(members=("ets", "ridge"), weights=(70, 30))),
        (POWER, "peak is 8-10", op.DefineBlock(block=Block(name="peak", hours=(8, 9)))),
        (FINANCE, "our fiscal year starts in April", op.SetFiscalYear(end_month=3)),
        (POWER, "shave 5% off peak", Override(scope=PEAK, percent=-5)),
        (POWER, "set each peak hour to 41.25.", Override(scope=PEAK, value=41.25)),
        (POWER, "HE19 to 68", Override(scope=Scope(hours=(18,)), value=68)),
        (POWER, "use vendor for hours 0-2", Override(scope=Scope(hours=(0, 1)), column="vendor")),
        (
            FINANCE,
            "add 120k to FY19, split evenly over the 12 months",
            Override(scope=FY19, amount=10_000),
        ),
        (POWER, "raise peak by 2.05.", Override(scope=PEAK, amount=2.05)),
        (POWER, "70/30 ours/vendor for peak", Override(scope=PEAK, column="vendor", weight=0.3)),
        (POWER, "I want peak at 52 on average", Override(scope=PEAK, value=52, mean=True)),
        (
            POWER,
            "Stunden 18 bis 20 um 5 Euro anheben",
            Override(scope=Scope(hours=(18, 19)), amount=5),
        ),
        (
            POWER,
            "use 8 June as the reference day for tomorrow",
            Override(scope=TOMORROW, reference_day=date(2024, 6, 8)),
        ),
        (
            POWER,
            "Was passiert wenn der Wind 30% niedriger ist?",
            WhatIf(column="wind", percent=-30),
        ),
        (FINANCE, "set FY19 equal to budget", Override(scope=FY19, column="Budget")),
        (FINANCE, "reduce FY19 by 120k, spread evenly", Override(scope=FY19, amount=-10_000)),
        (FINANCE, "round to the nearest thousand", Override(scope=Scope(), multiple=1000)),
        (FINANCE, "roll it out to the end of FY20", TaskCommand(horizon=26)),
        (DAILY, "we are never closed", TaskCommand(closed=False)),
        (
            DAILY,
            "3 February was really 120",
            TaskCommand(value_edits=(ValueEdit(start=datetime(2024, 2, 3), value=120),)),
        ),
    ],
)
def test_an_order_gives_its_command(context, message, expected):
    assert read_commands(message, context) == (expected,)


def test_a_series_name_can_be_cut_short():
    assert read_commands("liq in March", PANEL) == read_commands("Liquor in March", PANEL)


def test_a_chance_takes_its_threshold_from_the_sentence_before():
    (query,) = read_commands("Target is 5.2m for FY19. Chance of hitting it?", FINANCE)
    assert (query.chance, query.threshold, query.scope) == ("above", 5.2e6, FY19)


def test_a_belief_that_is_to_be_applied_becomes_a_pending_override():
    interpretation = interpret_message("I think VIC will be 5% lower, please apply that", PANEL)
    (override,) = interpretation.commands
    assert (override.kind, override.percent, override.scope.keys) == ("override", -5, VIC)
    assert interpretation.doubts


def test_a_one_off_amount_is_added():
    (override,) = interpret_message("book a one-off 25k in June", FINANCE).commands
    assert (override.amount, override.value) == (25_000, None)


def test_an_equal_shift_to_an_average_is_not_applied_as_scaling():
    assert interpret_message("parallel shift so base comes out at 42", POWER).doubts


def test_a_transfer_keeps_the_total():
    source, destination = read_commands("move 10 from April into March for NSW", PANEL)
    assert (source.scope, source.amount) == (
        create_scope("2018-04-01", "2018-05-01", keys=NSW),
        -10,
    )
    assert (destination.scope.end, destination.amount) == (source.scope.start, 10)


def test_a_correction_replaces_both_the_hours_and_the_size():
    (old,) = read_commands("increase peak hours by 5", POWER)
    context = replace(POWER, previous_commands=(old,), statements=(old,))
    assert read_commands("no!! only 17:00-20:00 and by 8", context) == (
        Withdraw(what=old),
        Override(scope=Scope(hours=(17, 18, 19)), amount=8),
    )


@pytest.mark.parametrize(
    ("period", "start", "end", "fields"),
    [
        ("from Mon to Wed", "2024-03-04", "2024-03-07", {}),
        ("from Monday to Wednesday", "2024-03-04", "2024-03-07", {}),
        ("4th to 8th", "2024-03-04", "2024-03-09", {}),
        ("Monday 4 to Friday 8 March", "2024-03-04", "2024-03-09", {}),
        ("the last weekend in March", "2024-03-30", "2024-04-01", {}),
        ("the first two weeks of April", "2024-04-01", "2024-04-15", {}),
        (
            "4 March and 2 April",
            "2024-03-04",
            "2024-04-03",
            {"days": (date(2024, 3, 4), date(2024, 4, 2))},
        ),
        ("Mon-Fri", None, None, {"weekdays": (0, 1, 2, 3, 4)}),
    ],
)
def test_ranges_and_lists_of_dates_select_exactly_their_days(period, start, end, fields):
    expected = Override(scope=create_scope(start, end, **fields), percent=5)
    assert read_commands(f"raise {period} by 5%", DAILY) == (expected,)


def test_a_one_off_event_is_limited_to_the_horizon_and_a_habit_is_not():
    (event,) = read_commands("reckon evening peak comes in 10 higher, nukes are out", POWER)
    (habit,) = read_commands("I think evenings run 10 higher", POWER)
    assert isinstance(event, Hypothesis)
    assert event.scope == TOMORROW.model_copy(update={"hours": habit.scope.hours})
    assert (event.amount, habit.scope.start, habit.scope.end) == (10, None, None)


@pytest.mark.parametrize(
    "message",
    [
        "Sales always think December is too low",
        "I'll check with Priya about the promo calendar",
        "April is closed now, no further postings expected",
        "my boss loves this chart",
        "drop the whole numbers rule",
    ],
)
def test_a_remark_gives_no_command(message):
    assert interpret_message(message, PANEL).commands == ()


@pytest.mark.parametrize(
    "message", ["sales will be 5% lower", "from 11 May, sales will be about 250 a day lower"]
)
def test_a_prediction_is_not_an_override(message):
    assert [command.kind for command in interpret_message(message, DAILY).commands] == [
        "hypothesis"
    ]


def test_patterns_name_only_phrases_that_the_lexicon_has():
    """A phrase that the lexicon lacks is never one token, so its pattern could not match."""
    grammar = load_language("grammar")
    texts = [
        rule.get(key, "") for rule in grammar["rules"] for key in ("trigger", "veto", "filler")
    ]
    texts += [text for name in grammar.keys() - {"rules"} for text in grammar[name].values()]
    for path in Path(castclaw_gui.language.__file__).parent.glob("grammar/*.py"):
        constants = (
            n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(n, ast.Constant)
        )
        texts += [n.value for n in constants if re.search(r"\w/\w|\w \| \w", str(n.value))]
    phrases = set(re.findall(r"\b[a-z]+_[a-z_]+", " ".join(texts)))
    assert len(phrases) > 50
    assert phrases - load_classes().keys() == set()


@pytest.mark.parametrize(
    ("context", "message", "scope"),
    [
        (POWER, "offpeak looks rich, take 8% off", Scope(block=Block(name="off-peak"))),
        (POWER, "HE18 and HE19 look light, add 6", Scope(hours=(17, 18))),
        (
            DAILY,
            "the contract starts 1 April, add 300 a day on Mondays from then",
            create_scope("2024-04-01", weekdays=(0,)),
        ),
    ],
)
def test_an_order_takes_its_missing_scope_from_a_remark_and_is_pending(context, message, scope):
    interpretation = interpret_message(message, context)
    assert [command.scope for command in interpretation.commands] == [scope]
    assert interpretation.doubts


@pytest.mark.parametrize(
    ("context", "message"),
    [
        (POWER, "base can't be above 45"),
        (POWER, "next 2 days of wind"),
        (POWER, "the vendor has 55 for HE19"),
        (PANEL, "move Easter from April to March"),
        (FINANCE, "June = May + 10k"),
        (FINANCE, "cut 5% from next quarter"),
    ],
)
def test_a_message_with_two_meanings_applies_nothing(context, message):
    interpretation = interpret_message(message, context)
    assert interpretation.doubts or not interpretation.commands


def test_a_limit_that_is_too_large_for_one_step_is_on_the_total():
    (limit,) = read_commands("limit FY19 to 5m", replace(FINANCE, recent_level=400_000))
    assert (limit.total_max, limit.max, limit.scope) == (5e6, None, FY19)


@pytest.mark.parametrize(
    ("context", "message", "fields"),
    [
        (POWER, "price in the hour when wind is lowest", {"compare_to": "wind", "rank": "lowest"}),
        (POWER, "what makes HE8 different from HE3", {"explain": True}),
        (POWER, "pk vs offpk", {"blocks": ("peak",), "compare_block": "off-peak"}),
        (POWER, "how many of the 24 are north of 55", {"count": "above", "threshold": 55}),
        (PANEL, "risk 2018 comes in under 2017", {"compare_to": "last_year", "threshold": None}),
        (PANEL, "chance that 2018 is above 2500", {"compare_to": None, "threshold": 2500}),
        (FINANCE, "H1 vs H2 next FY", {"compare_scope": create_scope("2019-01-01", "2019-07-01")}),
    ],
)
def test_a_query_keeps_the_words_that_decide_its_meaning(context, message, fields):
    (query,) = read_commands(message, context)
    assert {name: getattr(query, name) for name in fields} == fields


@pytest.mark.parametrize(
    ("context", "message"),
    [
        (PANEL, "leaving November out, what is the total for 2018"),
        (PANEL, "annual totals 2014, 15, 16 for NSW"),
        (POWER, "what would 5 MW for all of tomorrow cost at our prices"),
        (POWER, "median of tomorrow's 24 hourly prices"),
    ],
)
def test_an_unclear_question_yields_no_command_and_suggests_no_override(context, message):
    interpretation = interpret_message(message, context)
    (question,) = interpretation.questions
    assert not interpretation.commands
    assert not any(choice.value.startswith(("Raise", "Cut", "Set")) for choice in question.choices)


@pytest.mark.parametrize(
    ("context", "message", "amount"),
    [
        (POWER, "parallel shift -2 EUR whole day", -2),
        (FINANCE, "book a further 20k in July", 20_000),
        (FINANCE, "less 900 per month from October onward", -900),
        (FINANCE, "Juni um 2 Mio. erhöhen", 2_000_000),
    ],
)
def test_a_relative_amount_is_not_read_as_the_new_value(context, message, amount):
    (override,) = interpret_message(message, context).commands
    assert (override.amount, override.value) == (amount, None)
