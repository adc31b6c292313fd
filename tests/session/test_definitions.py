"""Blocks and the fiscal year are asked for once, and the request that needed them goes on."""

import numpy as np
import pytest

from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.domain.commands import Constraint, Override
from castclaw_gui.domain.operations import DefineBlock
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.session.dialogue.answer_table import load_answer_table
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import list_faults

HOURS = np.arange(24)
IS_PEAK = (HOURS >= 8) & (HOURS < 20)


def create_scope(name):
    return Scope(block=Block(name=name))


def get_values(analyst):
    answer = analyst.list_payloads(ev.QueryAnswered)[-1]
    return load_answer_table(analyst.state, answer).get_column("value")


def test_a_block_is_asked_for_once_and_serves_queries_overrides_and_limits(analyst):
    before = analyst.numbers.point
    analyst.send_commands(Query(blocks=("base", "Off Peak")))
    assert not analyst.list_payloads(ev.QueryAnswered)
    analyst.answer_question("08:00 to 20:00, every day")
    assert get_values(analyst) == pytest.approx([before.mean(), before[~IS_PEAK].mean()])

    analyst.send_commands(Override(scope=create_scope("peak"), amount=5))
    assert analyst.numbers.point == pytest.approx(before + 5 * IS_PEAK)
    analyst.send_commands(Constraint(max=480, scope=create_scope("offpeak")))
    assert analyst.numbers.point == pytest.approx(
        np.where(IS_PEAK, before + 5, before.clip(max=480))
    )
    assert len(analyst.list_payloads(ev.BlockDefined)) == 1
    assert not list_faults(analyst.session.record.path)


def test_the_complement_of_a_weekday_block_holds_whole_weekends():
    times = np.array(["2024-01-05T09:00", "2024-01-05T20:00", "2024-01-06T09:00"], "M8[s]")
    block = Block(name="x", hours=tuple(range(8, 20)), weekdays=tuple(range(5)), is_complement=True)
    assert block.get_mask(times).tolist() == [False, True, True]


@pytest.mark.parametrize("answer", ["7-10", "peak is 07:00 to 10:00"])
def test_a_question_outlasts_other_requests_until_its_answer_is_typed(analyst, answer):
    before = analyst.numbers.point
    analyst.send_commands(Override(scope=create_scope("peak"), amount=5))
    (question,) = analyst.state.questions
    analyst.send_commands(Query(per="horizon"))
    analyst.send_commands(Override(scope=Scope(hours=(0,)), amount=1))
    assert question in analyst.state.questions

    analyst.send_request(Request(message=answer))
    assert question not in analyst.state.questions
    expected = before + 5 * ((HOURS >= 7) & (HOURS < 10)) + (HOURS == 0)
    assert analyst.numbers.point == pytest.approx(expected)


def test_a_drastic_change_is_still_pending_after_its_block_is_defined(analyst):
    before = analyst.numbers.point
    analyst.send_commands(Override(scope=create_scope("peak"), value=90_000))
    analyst.answer_question("every day")
    assert analyst.state.pending[0].step_count == 12
    assert np.array_equal(analyst.numbers.point, before)
    assert "peak" in analyst.state.blocks


def test_redefining_a_block_moves_no_number(analyst):
    define = DefineBlock(block=Block(name="shift", hours=(1, 2)))
    analyst.send_commands(Override(scope=create_scope("Shift"), amount=5), define)
    version = analyst.state.active
    analyst.send_commands(DefineBlock(block=Block(name="shift", hours=(3,))))
    assert analyst.state.active == version
    analyst.send_commands(Query(blocks=("shift",)))
    assert get_values(analyst) == pytest.approx([analyst.numbers.point[3]])


def test_the_fiscal_year_is_asked_for_once(analyst):
    query = Query(per="fiscal_year")
    analyst.send_commands(query)
    analyst.send_request(Request(message="April"))
    assert analyst.state.fiscal_year_end_month == 4
    analyst.send_commands(query)
    assert len(analyst.list_payloads(ev.QueryAnswered)) == 2
    assert not analyst.state.questions
