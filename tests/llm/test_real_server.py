import os
from datetime import datetime

import pytest

from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.query import Query
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.llm.advice import choose_action, suggest_hypotheses
from castclaw_gui.llm.open_question import answer_open_question
from castclaw_gui.llm.tool_call import request_command
from castclaw_gui.llm.tools.message_values import MessageValues
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.system.errors import InvalidInputError
from tests.synthetic import SIGMA, generate_series, write_csv

# Each prompt token costs about 50 ms of processor time, so the project has one column.
CONTEXT = ParserContext(Grid(start=datetime(2025, 2, 12), unit="day"), {"load": 1}, "load", 14)


@pytest.mark.slow
def test_the_real_model_is_found_and_keeps_to_every_schema(real_model):
    assert real_model.get_status().is_ready
    actions = ["Correct the forecast's bias", "Change the colour of the chart"]
    # In both orders, so that a model that always gives one letter fails.
    for options in (actions, actions[::-1]):
        advice = choose_action(options, ["The forecast has a large bias"], real_model)
        assert options[advice.index] == actions[0], advice.exchange.reply
    assert len(advice.exchange.digest) == 64
    notes = ["Demand is always much lower at weekends."]
    _, exchanges = suggest_hypotheses("Daily load.", notes, CONTEXT, real_model)
    assert len(exchanges) == 1
    assert real_model.take_notices() == ()


@pytest.mark.slow
def test_the_real_model_calls_a_tool_with_the_values_of_the_message(real_model):
    real_model.warm_up()
    values = MessageValues("whittle Friday away by 6%", CONTEXT)
    command, _ = request_command(values, real_model)
    assert (command.percent, command.scope.start) == (-6, datetime(2025, 2, 14))


@pytest.mark.slow
def test_the_real_model_runs_queries_and_words_an_answer_from_the_evidence(real_model):
    queries = []

    def run_query(query):
        queries.append(query)
        raise InvalidInputError("no data")

    fact = "Friday is 4% above usual because of the temperature."
    sentences = answer_open_question(
        "Why is Friday high?", Query(explain=True), CONTEXT, run_query, [fact], real_model
    )
    assert "temperature" in " ".join(sentences)
    assert queries


@pytest.mark.slow
def test_a_whole_run_with_the_real_model(real_model, castclaw, tmp_path):
    table = generate_series(seed=1)
    table["plan"] -= SIGMA * table.index.hour.isin([17, 18, 19, 20])
    file, project = write_csv(table, tmp_path / "series.csv"), tmp_path / "p.castclaw"
    llm = ("--llm", os.environ["CASTCLAW_TEST_LLM"], "--json")
    prior_options = (
        "--prior-column",
        "plan",
        "--models",
        "prior",
        "--budget",
        2,
        "--project",
        project,
    )
    run = castclaw("forecast", file, "Forecast load for 24 hours", *prior_options, *llm)
    assert (run.status, run.json["decision"]) == (0, "revise")
    assert (run.json["task"]["target"], run.json["task"]["horizon"]) == ("load", 24)

    record = Record(project)
    events = record.state.list_events(ev.AdviceReceived)
    exchanges = [exchange for event in events for exchange in event.payload.exchanges]
    assert exchanges
    assert all(e.prompt and e.reply and len(e.digest) == 64 for e in exchanges)
    record.close()
    assert castclaw("verify", project).status == 0
