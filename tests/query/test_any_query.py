"""Any query gets an answer or a clear refusal."""

import json
import random
from contextlib import suppress
from datetime import date, datetime
from typing import get_args

import pytest

from castclaw_gui import InvalidInputError
from castclaw_gui.domain.query import BASELINES, MEASURES, Aggregate, ErrorMetric, QueryPeriod
from castclaw_gui.domain.scope import Condition, Scope
from tests.query.projects import run_query

QUERY_COUNT = 50


def draw_fields(generator, state):
    dataset = state.dataset
    origin = dataset.get_end_row(state.task.target)

    def draw_time():
        time = dataset.grid.get_wall_times([origin + generator.randint(-30, 30)])[0].to_pydatetime()
        return generator.choice([time] * 9 + [datetime(1900, 1, 1), datetime(9000, 1, 1)])

    def draw_some(choices, rate):
        return {
            name: generator.choice(v) for name, v in choices.items() if generator.random() < rate
        }

    def draw_scope():
        choices = {
            "start": [draw_time()],
            "end": [draw_time()],
            "hours": [(), (18, 19)],
            "weekdays": [(), (0, 6)],
            "months": [(6,), (10, 12)],
            "days": [(), (date(2024, 6, 1), date(2024, 6, 3))],
            "condition": [None, Condition(column=[*dataset.columns][-1], side="high")],
            "keys": [(), (("store", ("east",)),), (("item", ("p0", "p2")),)],
        }
        return Scope(**draw_some(choices, 0.15))

    names = [*MEASURES, *dataset.columns]
    side = generator.choice(["above", "below"])
    kinds = [
        {},
        {},
        {"chance": side, "threshold": 50},
        {"count": side, "threshold": 50},
        {"metrics": tuple(generator.sample(get_args(ErrorMetric), 2))},
        {"explain": True},
        generator.choice([{"share": True}, {"quantile": 95}, {"average_periods": True}]),
    ]
    common = {
        "aggregates": [(name,) for name in get_args(Aggregate)] + [("mean", "max")],
        "per": get_args(QueryPeriod),
        "compare_to": [*BASELINES, *BASELINES, *names],
        "group_by": [("series",), ("hour",), ("weekday",), ("lead",), ("item",)],
    }
    rare = {
        "measures": [(name,) for name in names] + [("forecast", names[-1])],
        "blocks": [("base", "peak")],
        "compare_scope": [draw_scope()],
        "compare_version": [1],
        "fiscal_quarter": [4],
        "weight_by": [names[-1]],
        "rank": ["highest"],
        "limit": [2],
    }
    fields = draw_some(common, 0.35) | draw_some(rare, 0.12) | generator.choice(kinds)
    return fields | {"scope": draw_scope(), "fiscal_year_end": 6}


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("project_name", ["hourly_result", "monthly_result", "panel_result"])
def test_random_queries_are_answered_or_refused(request, project_name):
    result, generator, answer_count = request.getfixturevalue(project_name), random.Random(0), 0
    for _ in range(QUERY_COUNT):
        with suppress(InvalidInputError):
            answer = run_query(result, **draw_fields(generator, result.state))
            assert json.dumps(answer.to_rows(), allow_nan=False) != "[]"
            assert answer.summary and "nan" not in answer.text
            answer_count += 1
    assert answer_count > QUERY_COUNT / 5
