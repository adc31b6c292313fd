"""Questions on the command line and through the API: their JSON, and what they leave alone."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pytest

from castclaw_gui import Project
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project import events as ev
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import list_faults
from tests.llm.conftest import serve_scripted_ollama


@pytest.mark.slow
def test_an_answer_equals_the_query_command_and_changes_nothing(store_analyst, castclaw):
    path, before = store_analyst.session.record.path, store_analyst.state
    message_result = castclaw("say", path, "total by region", "--json", "--llm", "off")
    query_result = castclaw("query", path, "--aggregate", "sum", "--group-by", "region", "--json")
    (answer,) = message_result.json["answers"]
    assert message_result.status == 0
    assert answer["rows"] == query_result.json["rows"]
    assert {row["region"]: row["value"] for row in answer["rows"]} == {
        "North": 2142,
        "=South": 4942,
    }
    assert answer["query"]["group_by"] == ["region"]
    assert message_result.json["replies"] == [answer["text"]]

    later = castclaw("say", path, "average per day", "--for", "North", "--json", "--llm", "off")
    assert [answer["query"]["scope"]["keys"] for answer in later.json["answers"]] == [
        [["region", ["North"]]]
    ]
    with Project.open(path) as project:
        added = {type(event.payload) for event in project.state.events[len(before.events) :]}
    assert added == {ev.Message, ev.CommandsParsed, ev.QueryAnswered}


def test_a_pending_change_outlasts_a_question(analyst, castclaw):
    path, total = analyst.session.record.path, analyst.numbers.point.sum()

    def send_message(message):
        return castclaw("say", path, message, "--json", "--llm", "off")

    assert send_message("raise tomorrow by 10 flurble").status == 3
    asked = send_message("what is the total for tomorrow?")
    assert (asked.status, len(asked.json["pending"])) == (0, 1)
    assert asked.json["answers"][0]["rows"][0]["value"] == pytest.approx(total)
    assert send_message("yes").json["pending"] == []
    (row,) = send_message("what is the total for tomorrow?").json["answers"][0]["rows"]
    assert row["value"] == pytest.approx(total + 240)


def test_a_query_with_no_answer_offers_the_nearest_that_have_one(analyst):
    scope = Scope(start=datetime(2040, 1, 1), end=datetime(2040, 2, 1))
    analyst.send_commands(Query(scope=scope, aggregates=("max",)))
    assert not analyst.list_payloads(ev.QueryAnswered)
    analyst.send_request(Request(message="1"))
    assert analyst.list_payloads(ev.QueryAnswered)[0].query == Query(aggregates=("max",))


def test_a_question_follows_the_change_in_its_message(analyst):
    analyst.send_commands(Query(), TaskCommand(horizon=6))
    answer, stop = analyst.state.find_last_event(ev.QueryAnswered), analyst.state.stop_event
    assert answer.id > stop.id


@pytest.mark.parametrize("is_same_object", [True, False])
def test_a_question_neither_waits_for_a_run_nor_disturbs_it(analyst, is_same_object):
    path, results = analyst.session.record.path, []

    def ask_during_run(event):
        if isinstance(event.payload, ev.Forecast) and not results:
            with Project(path, llm="off") as other, ThreadPoolExecutor(1) as executor:
                send = (project if is_same_object else other).send
                results.append(executor.submit(send, "total for tomorrow?").result(timeout=30))

    with Project(path, llm="off", on_event=ask_during_run) as project:
        result = project.send("raise tomorrow by 10")
        expected = np.sum(analyst.numbers.point + 10)
        assert results[0].to_dict()["answers"][0]["rows"][0]["value"] == pytest.approx(expected)
        assert result.state.stop_event.payload.stop != "user"
    assert not list_faults(path)


@pytest.mark.slow
def test_a_question_on_the_command_line_loads_no_heavy_library(analyst):
    script = (
        "import sys; from castclaw_gui.cli import main;"
        " status = main(['say', sys.argv[1], 'total for tomorrow?']);"
        " heavy = {'ollama', 'httpx', 'PySide6', 'darts', 'statsmodels', 'onnxruntime', 'sklearn'};"
        " sys.exit(status or ' '.join(heavy & sys.modules.keys()) or 0)"
    )
    arguments = [sys.executable, "-c", script, analyst.session.record.path]
    completed = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert (completed.returncode, completed.stderr) == (0, "")


@pytest.mark.slow
def test_each_query_of_the_language_model_is_an_event_that_its_reply_cites(analyst, monkeypatch):
    request = Request(message="why is tomorrow so high?")
    state = analyst.send_request(request)
    start_id, summary = len(state.events), state.find_last_event(ev.QueryAnswered).payload.text
    sentence = summary.partition(". ")[0] + "."
    with serve_scripted_ollama() as server:
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.server_port}")
        server.first = [["peak and low", "change from the period before"]]
        server.reply = f"{sentence} The average is 98765."
        analyst.session.model = LanguageModel(None)
        state = analyst.send_request(request)
    answers, reply = state.list_events(ev.QueryAnswered, start_id), state.events[-1].payload
    assert [event.payload.is_intermediate for event in answers] == [False, True, True]
    assert (reply.text, reply.evidence) == (sentence, tuple(event.id for event in answers))
