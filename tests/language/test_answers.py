"""Questions as an analyst types them, answered from the record without a language model."""

import pytest

from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project import events as ev
from castclaw_gui.session.request import Request
from tests.analyst import Analyst
from tests.synthetic import generate_series


@pytest.fixture
def analyst(tmp_path):
    analyst = Analyst(tmp_path)
    analyst.start_run(generate_series(seed=1))
    yield analyst
    analyst.session.close()


def get_reply(analyst, message):
    return analyst.send_request(Request(message=message)).find_last_event(ev.ReplySent).payload


def test_hourly_value_question_leaves_the_task_unchanged(analyst):
    task = analyst.state.task
    state = analyst.send_request(Request(message="what is the forecast for tomorrow 14:00?"))
    answer = state.find_last_event(ev.QueryAnswered).payload
    assert format_number(analyst.numbers.point[14]) in answer.text
    assert analyst.state.task == task


def test_a_question_about_a_hypothesis_links_to_its_test(analyst):
    analyst.send_request(Request(message="I think evenings run 10% higher"))
    answer = get_reply(analyst, "what happened to my hypothesis?")
    assert analyst.state.get_last_id(ev.HypothesisTested) in answer.evidence


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "words"),
    [("what is the capital of France?", "holds nothing"), ("why v99?", "no such version")],
)
def test_question_without_evidence_reports_no_match(analyst, question, words):
    assert words in get_reply(analyst, question).text


@pytest.mark.slow
def test_granularity_can_return_from_daily_to_hourly(tmp_path):
    analyst = Analyst(tmp_path)
    analyst.start_run(generate_series(rows=30 * 24), models=("prior", "seasonal-naive"))
    analyst.send_request(Request(message="daily totals for 2 days"))
    assert analyst.state.task.horizon == 2
    assert analyst.send_request(Request(message="hourly")).task.horizon == 48


def test_excluded_covariate_is_restored_by_undo(tmp_path):
    analyst = Analyst(tmp_path)
    table = generate_series(seed=1)
    task = analyst.start_run(table.assign(humidity=table["load"].shift(1))).task
    assert "humidity" in task.known + task.past
    without = analyst.send_request(Request(message="without using humidity")).task
    assert "humidity" not in without.known + without.past
    assert analyst.send_request(Request(message="undo")).task == task
    analyst.session.close()
