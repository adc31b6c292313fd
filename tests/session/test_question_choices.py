"""Each choice that a question offers is an answer that takes effect."""

import pytest

from castclaw_gui.domain.commands import Constraint
from castclaw_gui.project import events as ev
from castclaw_gui.session.request import Request
from tests.saved_projects import analyst, copy_project, panel_analyst, vendor_table  # noqa: F401


def answer_message(user, message, label):
    user.send_request(Request(message=message))
    state = user.answer_question(label)
    return user.answer_question("Apply") if state.pending else state


@pytest.fixture
def limited_analyst(analyst):  # noqa: F811
    analyst.send_commands(Constraint(max=900), Constraint(min=5))
    return analyst


def test_a_statement_to_withdraw_is_chosen(limited_analyst):
    state = answer_message(limited_analyst, "withdraw the override", "The last constraint")
    assert list(state.statements) == [Constraint(max=900)]


def test_a_limit_on_another_column_is_moved_to_the_target(limited_analyst):
    state = answer_message(limited_analyst, "temperature never above 800", "The target")
    assert Constraint(max=800) in state.statements


def test_a_period_is_chosen(panel_analyst):  # noqa: F811
    state = answer_message(panel_analyst, "forecast daily for the next 6 months", "By quarter")
    assert state.settings.granularity == "quarter"


def test_a_service_level_is_chosen(panel_analyst):  # noqa: F811
    message = "stock for a lead time of 3 months at a 100% service level"
    query = answer_message(panel_analyst, message, "99%").find_last_event(ev.QueryAnswered)
    assert (query.payload.query.service_level, query.payload.query.lead_time) == (99, 3)


def test_the_direction_of_a_what_if_is_chosen(limited_analyst):
    state = answer_message(limited_analyst, "what if temperature changes by 10%", "Lower")
    (command,) = state.find_last_event(ev.CommandsParsed).payload.commands
    assert (command.column, command.percent) == ("temperature", -10)
