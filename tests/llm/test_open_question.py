"""Through a project: an open question runs read-only queries, and a model's change is pending."""

import numpy as np
import pandas as pd
import pytest

import castclaw_gui as castclaw
from castclaw_gui.project import events as ev


@pytest.fixture
def project(server, tmp_path):
    times = pd.date_range(end="2025-06-09", periods=140, name="time")
    series = pd.Series(np.random.default_rng(0).normal(500, 20, 140), times, name="load")
    path = tmp_path / "p.castclaw"
    castclaw.forecast(series, horizon=7, models=["naive"], project=path, llm="off").project.close()
    with castclaw.Project.open(path) as opened_project:
        yield opened_project


def test_an_open_question_shows_each_query_and_drops_an_invented_number(server, project):
    before = project.query()
    server.first = [["peak and low", "change from the earlier forecast", "past accuracy"]]
    server.reply = "It is 12345 from usual. It differs from usual."
    result = project.send("why is tomorrow so high?")
    events = result.state.list_events(ev.QueryAnswered, result.start_event_id)
    # There is no earlier forecast, so that query is skipped.
    causes, extremes, accuracy = (event.payload.query for event in events)
    assert causes.explain and extremes.aggregates == ("max", "min") and accuracy.metrics
    assert extremes.scope == causes.scope
    answer = result.state.find_last_event(ev.ReplySent).payload
    assert answer.text == "It differs from usual."
    assert set(answer.evidence) == {event.id for event in events}
    assert project.query().equals(before)


def test_a_wording_that_is_dropped_whole_is_still_recorded(server, project):
    server.first, server.reply = [["peak and low", "past accuracy"]], "It is 12345 from usual."
    answer = project.send("why is tomorrow so high?").state.find_last_event(ev.ReplySent).payload
    assert "12345" not in answer.text
    assert "12345" in answer.exchanges[-1].reply


@pytest.mark.slow
def test_a_change_that_the_model_read_applies_only_once_confirmed(server, project):
    before, server.reply = project.query().value, '"decrease"'
    with pytest.raises(castclaw.AnswerRequiredError):
        project.send("zorkify Friday, like, 6%")
    assert project.query().value.equals(before)
    project.send("yes")
    assert (project.query().value / before).tolist() == pytest.approx([1, 1, 1, 0.94, 1, 1, 1])
