"""A pasted text becomes pending changes, each with its source, and no language model is needed."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import castclaw_gui as castclaw
from castclaw_gui.domain.commands import Abnormal, Constraint, Hypothesis, Override, TaskCommand
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.interpreter import interpret_message
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.llm.model_interpreter import interpret_with_model

# Both series end on Monday 9 June 2025.
HOURLY = ParserContext(
    Grid(start=datetime(2025, 6, 9, 23), unit="second", step=3600),
    {"load": 1},
    "load",
    72,
    recent_level=500,
)
DAILY = replace(HOURLY, grid=Grid(start=datetime(2025, 6, 9), unit="day"), horizon=21)
MAIL = """From: Ines Duarte
Sent: 9 June 2025 16:02

Hello Ravi,

May closed 4% above budget, so thank you all. The canteen is closed on 13 June.

{}

Parking is limited to 40 cars, and prices rise by 3% from 16 June.

Best wishes,
Ines | +44 20 7946 0000"""


def build_scope(start, end, **fields):
    start, end = (text and datetime.fromisoformat(f"2025-06-{text}") for text in (start, end))
    return Scope(start=start, end=end, **fields)


def build_override(start, end, hours=(), **size):
    return Override(scope=build_scope(start, end, hours=hours), **size)


def read_commands(paragraph, context):
    """Return the commands of `paragraph` inside a mail, without their quoted reasons."""
    commands = interpret_with_model(MAIL.format(paragraph), context, None).commands
    return [c.model_copy(update={"reason": ""}) if hasattr(c, "reason") else c for c in commands]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("context", "paragraph", "expected"),
    [
        (
            HOURLY,
            "From 2025-06-10 14:00:00 for 3 hours load will be 4 times the usual level.",
            [build_override("10 14", "10 17", percent=300)],
        ),
        (
            HOURLY,
            "The match is on Wednesday 11 June. It starts at 7pm and ends at 10pm. Expect load to"
            " fall by a quarter.",
            [build_override("11 19", "11 22", percent=-25)],
        ),
        (
            HOURLY,
            "On 10 and 11 June, between 10pm and 2am, load will be at 150% of normal.",
            [build_override("10 22", "12 02", (0, 1, 22, 23), percent=50)],
        ),
        (
            HOURLY,
            "The trial adds 80 to load on 11 June from 08:30 to 09:45.",
            [build_override("11 08:30", "11 09:45", amount=80)],
        ),
        (
            HOURLY,
            "Load is bounded above by 630.5, and never drops below 410.",
            [Constraint(max=630.5), Constraint(min=410)],
        ),
        (
            DAILY,
            "The site will be under maintenance for 10 days starting 2025-06-12.",
            [build_override("12", "22", value=0)],
        ),
        (
            DAILY,
            "We shut at 6pm on Friday 13 June and reopen at 6am on Monday 16 June.",
            [build_override("14", "16", value=0)],
        ),
        (
            DAILY,
            "Line 2 is offline from 17 to 19 June, so load will be halved.",
            [build_override("17", "20", percent=-50)],
        ),
        (
            DAILY,
            "The plant will be closed from 11 to 12 June. Update: this has been moved to 18 June.",
            [build_override("18", "20", value=0)],
        ),
        (
            DAILY,
            "The meter was faulty from 2 to 4 June.",
            [Abnormal(start=datetime(2025, 6, 2), end=datetime(2025, 6, 5))],
        ),
        (
            HOURLY,
            "The plant is shut on 11 June from 02:00 to 06:00. For the following 3 hours, load"
            " will be 30% lower.",
            [
                build_override("11 02", "11 06", value=0),
                build_override("11 06", "11 09", percent=-30),
            ],
        ),
        (
            HOURLY,
            "Heat waves typically give 9 times the usual load. One starts at 2025-06-10T13:00:00Z"
            " and lasts 5 hours. In this case, load will be 3 times the usual level.",
            [build_override("10 13", "10 18", percent=200)],
        ),
        (
            HOURLY,
            "Load will double on Wednesday from 9 til 1.",
            [build_override("11 09", "11 13", percent=100)],
        ),
        (
            HOURLY,
            "The concert ends at 9pm on 11 June. From then till 11, expect 3 times the usual load.",
            [build_override("11 21", "11 23", percent=200)],
        ),
        (
            DAILY,
            "The fair opens on 20 June. On the day before, load will be 20% higher.",
            [build_override("19", "20", percent=20)],
        ),
        (
            DAILY,
            "We are closed on Thursday 19 June. Load will double on Friday.",
            [build_override("19", "20", value=0), build_override("20", "21", percent=100)],
        ),
        (
            DAILY,
            "From 2025-06-11 (inclusive) to 2025-06-15 (exclusive), load will be 25% lower.",
            [build_override("11", "15", percent=-25)],
        ),
        (
            DAILY,
            "The plant is shut from 11 to 13 June. This has been extended until 15 June.",
            [build_override("11", "16", value=0)],
        ),
        (
            DAILY,
            "On Saturday, load will be 30% above normal.",
            [build_override("14", "15", percent=30)],
        ),
        (
            HOURLY,
            "[16:02] ana: the sale is on 11 June, 10:00-12:00\n[16:03] bo: how bad, 3x?\n"
            "[16:05] ana: it will be 6x normal load for those two hours",
            [build_override("11 10", "11 12", percent=500)],
        ),
        (
            HOURLY,
            "An eclipse on 11 June between 10:00 and 12:00 reduces load by a factor of 4.",
            [build_override("11 10", "11 12", percent=-75)],
        ),
        (
            HOURLY,
            "We expect load 80% above a normal Wednesday from 5pm to 9pm on 11 June.",
            [build_override("11 17", "11 21", percent=80)],
        ),
        (
            DAILY,
            "The sale is now on 18-19 June (was 11-12 June). Plan on load tripling.",
            [build_override("18", "20", percent=200)],
        ),
        (
            DAILY,
            "We are shut on Tuesday 17 June and on the Wednesday.",
            [build_override("17", "19", value=0)],
        ),
        (
            DAILY,
            "- Load will double on 17 June\n- Chlorine delivery moved to 19 June",
            [build_override("17", "18", percent=100)],
        ),
        (
            DAILY,
            "The plant is closed from 17 to 19 June. Expect load to drop to around 120.",
            [build_override("17", "20", value=120)],
        ),
        (
            HOURLY,
            "We are offline for 3 hours from 2am on 11 June, or 9pm on 10 June in Lima.",
            [],
        ),
        (
            DAILY,
            "We are in the paper on 15 June. Load will triple that day and double on the Monday.",
            [build_override("15", "16", percent=200), build_override("16", "17", percent=100)],
        ),
        (DAILY, "Load usually doubles in July.", []),
        (DAILY, "We do not expect load to rise by 30% on 17 June.", []),
        (DAILY, "The projector is out of service on 17 June.", []),
        (DAILY, "The shutdown planned for 17 June has been called off.", []),
        (DAILY, "The plant will not be closed on 17 June.", []),
        (DAILY, "Our sister site is closed on 17 June.", []),
        (DAILY, "The Porto mill is shut on 17 June. That does not affect us.", []),
        (DAILY, "The lift takes no more than 8 at a time.", []),
    ],
)
def test_a_mail_gives_only_the_events_that_concern_the_target(context, paragraph, expected):
    assert read_commands(paragraph, context) == expected


@pytest.mark.parametrize(
    ("message", "context", "expected"),
    [
        (
            "Suppose that there is a heat wave from 2025-06-10 14:00:00 for 3 hours, leading to 4"
            " times the usual consumption",
            HOURLY,
            build_override("10 14", "10 17", percent=300),
        ),
        (
            "the sensor will be offline for maintenance between 2025-06-11 02:00:00 and"
            " 2025-06-11 09:00:00, which results in zero readings",
            HOURLY,
            build_override("11 02", "11 09", value=0),
        ),
        (
            "the ATM will be inaccessible from 2025-06-12 00:00:00 for 10 days",
            DAILY,
            build_override("12", "22", value=0),
        ),
        (
            "in the forecast, the values are assumed to be bounded above by 6.29.",
            DAILY,
            Constraint(max=6.29),
        ),
    ],
)
def test_a_single_statement_is_a_pending_change_and_sets_no_horizon(message, context, expected):
    interpretation = interpret_with_model(message, context, None)
    (command,) = interpretation.commands
    assert command.model_dump(exclude={"reason"}) == expected.model_dump(exclude={"reason"})
    assert interpretation.doubts


@pytest.mark.parametrize(
    "sentence",
    [
        "We will be closed for a few days around 20 June.",
        "We close early, at 3pm, on 17 June.",
        "One of our four lines is shut on 17 June.",
        "The shutdown starts on 18 June.",
        "We will be much busier on 17 June.",
        "Load will run 15% hotter than usual on 17 June.",
        "Insurance goes up 15% on 17 June.",
        "We will close on either 17 or 24 June.",
        "We had planned to close on 17 June.",
        "A unit is offline on 17 June, so load will be lower.",
        "The fair is on 17 June, and load will double on those four days.",
    ],
)
def test_an_event_that_cannot_be_read_exactly_is_quoted_and_not_proposed(sentence):
    interpretation = interpret_with_model(MAIL.format(sentence), DAILY, None)
    assert not interpretation.commands
    (notice,) = interpretation.notices
    assert f"“{sentence}”" in notice


@pytest.mark.parametrize(
    "reply",
    ["This has been brought forward by two days.", "The board said no.", "It is three days now."],
)
@pytest.mark.parametrize("prefix", ["> ", "From: Bo\nSent: 2 June 2025\n\n"])
def test_a_revision_that_cannot_be_read_withholds_the_quoted_event(reply, prefix):
    thread = f"{reply}\n\n{prefix}The plant will be closed on 17 June."
    assert read_commands(thread, DAILY) == []


@pytest.mark.parametrize(
    "text",
    [
        "The zorks are visiting us with their auditors. The deck is due, max 10 slides. Thanks",
        "Store 14 closes from 17 to 20 June. This forecast is for store 9, which trades normally.",
    ],
)
def test_a_fragment_of_prose_is_no_order(text):
    assert not interpret_with_model(text, DAILY, None).commands


def test_a_possible_event_is_a_scenario():
    paragraph = "There may be a strike on 17 June, which would cut load by 40%."
    assert read_commands(paragraph, DAILY) == [
        Hypothesis(text=paragraph, scope=build_scope("17", "18"), direction="lower", percent=40)
    ]


@pytest.mark.parametrize(
    "message",
    [
        "run a sensitivity at -5% on Friday, leave the base case alone",
        "May is closed now, no further postings",
        "Set Friday to 900, the zork will be shut",
        "month end close is killing me today",
        "I think demand is going to be lower than usual next week",
        "any worry that Friday slumps by 250",
    ],
)
def test_a_chat_message_is_not_read_as_a_briefing(message):
    assert interpret_with_model(message, DAILY, None) == interpret_message(message, DAILY)


def test_a_reply_cancels_the_event_of_the_quoted_mail():
    quoted = "> The plant will be closed on 17 June."
    assert read_commands(f"Confirmed.\n\n{quoted}", DAILY) == [build_override("17", "18", value=0)]
    assert read_commands(f"This is no longer going ahead.\n\n{quoted}", DAILY) == []


def test_a_reply_corrects_the_size_and_keeps_the_period_of_the_quoted_mail():
    thread = "Load will be 20% higher, not 45%.\n\n> On 17 June, load will be 45% higher."
    assert read_commands(thread, DAILY) == [build_override("17", "18", percent=20)]


def test_an_event_is_limited_to_the_series_that_it_names():
    context = replace(DAILY, key_values=(("site", ("Leeds", "York")),))
    (command,) = read_commands("York will be closed on 17 June.", context)
    assert command.scope.keys == (("site", ("York",)),)


def test_a_long_briefing_keeps_its_forecast_request():
    padding = "The audit found nothing of note in the 12 files that it sampled.\n" * 70
    text = f"{padding}\nThe plant will be closed on 17 June.\n\nForecast the next 10 days."
    task, closure = interpret_with_model(text, DAILY, None).commands
    assert isinstance(task, TaskCommand) and (task.horizon, closure.value) == (10, 0)


FRAGMENTS = (
    "closed from to until for 3 days 0 hours 9999999 weeks 9999-12-31 0001-01-01 31 February"
    " 12 June 14:00 5pm tomorrow evenings times 40% -200% at most load will be was postponed"
    " reopens . , \n"
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(FRAGMENTS.split(" ")), max_size=25))
def test_any_text_gives_only_pending_changes_with_literal_quotes(words):
    text = "Dear all,\n\n" + " ".join(words)
    interpretation = interpret_with_model(text, HOURLY, None)
    assert interpretation.doubts or not interpretation.sources
    for _, quote in interpretation.sources:
        assert set(quote.split()) <= set(text.split())


def test_accepting_a_closure_gives_zero_with_a_band_of_zero(tmp_path):
    times = pd.date_range(end="2025-06-09", periods=140, name="time")
    series = pd.Series(np.random.default_rng(0).normal(500, 20, 140), times, name="load")
    source = "The plant will be shut from 12 to 13 June."
    unread = "We will be much busier on 15 June."
    with castclaw.Project(tmp_path / "p.castclaw", llm="off") as project:
        before = project.forecast(series, horizon=7, models=["seasonal-naive"]).to_frame()
        with pytest.raises(castclaw.AnswerRequiredError) as raised:
            project.send(MAIL.format(f"{source}\n\n{unread}"))
        assert any(unread in notice for notice in raised.value.result.replies)
        assert [change.source for change in raised.value.pending] == [source]
        assert project.query().value.tolist() == before.forecast.tolist()
        after = project.send("yes").to_frame()
        assert not project.verify().faults
    assert (after.loc[2:3, ["forecast", "q10", "q90"]] == 0).all(axis=None)
    assert after.forecast.drop([2, 3]).tolist() == before.forecast.drop([2, 3]).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("frequency", "length", "interval", "period"),
    [
        ("h", 4, 24, "every day between 00:00 and 04:00"),
        ("D", 3, 7, "for 3 days, every 7 days, starting from 2025-01-06"),
    ],
)
def test_discontinued_maintenance_is_not_forecast(tmp_path, frequency, length, interval, period):
    rows = np.arange(20 * interval)
    times = pd.date_range("2025-01-06", periods=len(rows), freq=frequency, name="time")
    values = np.random.default_rng(0).normal(500, 20, len(rows)) * (rows % interval >= length)
    with castclaw.Project(tmp_path / "p.castclaw", llm="off") as project:
        series = pd.Series(values, times, name="load")
        project.forecast(series, horizon=interval, models=["seasonal-naive"])
        assert project.query().value.min() == 0
        with pytest.raises(castclaw.AnswerRequiredError):
            project.send(f"The meter was offline {period}. This will not happen again.")
        with suppress(castclaw.AnswerRequiredError):
            project.send("yes")
        project.send("adopt the scenario")
        assert project.query().value.between(400, 600).all()
        assert not project.verify().faults
