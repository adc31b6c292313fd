"""The messages of daily operations, read against a project with three supplied forecasts."""

from dataclasses import replace

import pytest

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.operations import Export
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.interpreter import interpret_message
from tests.language.test_grammar import create_context

CONTEXT = create_context(
    "2026-04-10 23:00",
    "second",
    3600,
    "price",
    24,
    ("acme", "Vendor B", "LEAR 56", "wind"),
    has_prior=True,
    prior_column="acme",
    other_priors=("Vendor B", "LEAR 56"),
    version_names=(("Cold snap", 5),),
    scenario_names=("Cold snap",),
    has_earlier_forecast=True,
    has_track_record=True,
)
VENDORS = Query(review="leaderboard", measures=("supplied",))


@pytest.mark.parametrize(
    ("message", "command"),
    [
        ("write a brief for my director", Export(format="brief")),
        ("export the brief as tuesday.pdf", Export(format="brief", path="tuesday.pdf")),
        ("export Cold snap to x.csv", Export(path="x.csv", version="v5")),
        ("compare the scenarios", cmd.CompareScenarios()),
        ("delete the scenario Cold snap", cmd.RemoveScenario(name="Cold snap")),
        ("what is the mean in the Cold snap scenario?", Query(version=5, aggregates=("mean",))),
        ("what is the 1-in-10 peak?", cmd.ReplayWeather()),
        ("replay past weather for next year", cmd.ReplayWeather()),
        ("how did the last forecast do?", Query(review="track_record", limit=1)),
        ("has a vendor been beating us?", Query(review="track_record")),
        ("how did my changes do yesterday?", Query(review="overrides", limit=1)),
        ("which vendor is worth its fee?", Query(review="removal")),
        ("Forecast tomorrow's 24 hourly prices", cmd.TaskCommand(target="price", horizon=24)),
        ("what did my overrides cost?", Query(review="overrides")),
        ("list my overrides and what they gained", Query(review="overrides")),
        ("why did the price go down?", Query(explain=True, compare_to="previous")),
        ("which vendor is best?", VENDORS),
        (
            "which vendor is most accurate on Mondays?",
            VENDORS.model_copy(update={"scope": Scope(weekdays=(0,))}),
        ),
        ("rank the vendors by lead time", VENDORS.model_copy(update={"group_by": ("lead",)})),
        ("show the leaderboard by hour", Query(review="leaderboard", group_by=("hour",))),
        ("are we better than acme?", Query(review="leaderboard", measures=("forecast", "acme"))),
        ("what would we lose without acme?", Query(review="removal", measures=("acme",))),
        ("which vendor could we drop?", Query(review="removal")),
        ("wind is another vendor", cmd.TaskCommand(added_priors=("wind",))),
        ("add wind as a forecast", cmd.TaskCommand(added_priors=("wind",))),
        ("remove vendor acme", cmd.TaskCommand(unused=("acme",))),
    ],
)
def test_a_message_gives_its_command(message, command):
    interpretation = interpret_message(message, CONTEXT)
    assert (interpretation.commands, interpretation.doubts) == ((command,), ())


def test_removing_an_unnamed_vendor_among_several_changes_nothing():
    assert interpret_message("remove the vendor", CONTEXT).commands == ()


@pytest.mark.parametrize("side", ["less", "lower"])
def test_a_what_if_with_no_size_offers_sizes(side):
    (question,) = interpret_message(f"What would {side} wind do to the price?", CONTEXT).questions
    answer = interpret_message(question.choices[1].value, CONTEXT)
    assert answer.commands == (cmd.WhatIf(column="wind", percent=-10),)


def test_without_a_track_record_the_past_is_scored():
    context = replace(CONTEXT, has_track_record=False)
    (query,) = interpret_message("show the track record", context).commands
    assert (query.review, query.metrics) == (None, ("mae", "wape", "bias"))
