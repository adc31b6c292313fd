"""The leaderboard's errors, breakdowns and intervals, and the value of each supplied forecast."""

import json

import numpy as np
import pytest

import castclaw_gui
from castclaw_gui.domain.query import Query
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.system.errors import InvalidInputError
from tests.vendors import OPTIONS, generate_vendors, list_errors

TABLE = generate_vendors(423)
NAMES = ["acme", "borealis", "cirrus"]


def run_forecast(table, run=castclaw_gui.forecast, **options):
    options = OPTIONS | {"prior_column": list(table.columns[1:]), "llm": "off"} | options
    return run(table[["load"]][:-3], prior=table, **options)


def compute_errors(rows):
    return TABLE[NAMES].sub(TABLE.load, axis=0)[rows].abs()


@pytest.fixture(scope="module")
def run_result(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CASTCLAW_HOME", str(tmp_path_factory.mktemp("home")))
        return run_forecast(TABLE)


def test_the_json_scores_every_forecast_on_the_windows_of_the_stated_error(run_result):
    errors = list_errors(run_result)
    assert errors.keys() == {"delivered forecast", "seasonal-naive", *NAMES}
    assert list(errors.values()) == sorted(errors.values())
    assert errors["delivered forecast"] == pytest.approx(
        run_result.state.active.forecast.scores["mae"]
    )
    row_count = 3 * run_result.to_dict()["leaderboard"][0]["window_count"]
    expected = compute_errors(slice(-3 - row_count, -3)).mean()
    assert [errors[name] for name in NAMES] == pytest.approx(expected.tolist())
    json.dumps(run_result.to_dict()["leaderboard"], allow_nan=False)


@pytest.mark.parametrize(("group", "name"), [("weekday", "Sunday"), ("month", "March")])
def test_a_breakdown_has_the_errors_of_its_group(run_result, group, name):
    table = run_result.query(review="leaderboard", measure="supplied", group_by=group)
    errors = compute_errors(slice(3, -3))
    names = errors.index.day_name() if group == "weekday" else errors.index.month_name()
    rows = table[table[group] == name].set_index("name")
    assert rows.value.to_dict() == pytest.approx(errors[names == name].mean().to_dict())
    assert rows.index[0] == ("borealis" if group == "weekday" else "acme")
    assert rows.is_significant.all()


def test_the_answer_names_the_best_in_a_scope_and_refuses_what_it_cannot_give(run_result):
    query = Query(review="leaderboard", measures=("supplied",), scope={"weekdays": (6,)})
    assert answer_query(run_result.state, query).summary.startswith("borealis is best on Sundays")
    assert set(run_result.query(review="leaderboard", group_by="lead").lead) == {"1", "2", "3"}
    for options, message in (
        ({"group_by": "hour"}, "by one of weekday, month, lead"),
        ({"measure": "nimbus"}, 'no forecast "nimbus"'),
        ({"from_": "2031-01-01"}, "No selected step"),
    ):
        with pytest.raises(InvalidInputError, match=message):
            run_result.query(review="leaderboard", **options)


def test_the_answer_mentions_another_leader_on_the_recent_windows(run_result):
    query = Query(review="leaderboard", measures=("supplied",))
    assert "order is different" not in answer_query(run_result.state, query).summary
    offsets = np.where(np.arange(len(TABLE)) < len(TABLE) - 150, 0, 3)
    table = TABLE[["load"]].assign(acme=TABLE.load + offsets + 0.5, borealis=TABLE.load - 2)
    summary = answer_query(run_forecast(table).state, query).summary
    assert summary.startswith("acme is best") and ": borealis 2, acme 3." in summary


def test_only_the_removal_of_a_good_vendor_costs_accuracy(run_result):
    table = run_result.query(review="removal").set_index("name")
    assert table.percent["acme"] > 80
    assert table.is_significant["acme"]
    assert abs(table.percent["cirrus"]) < 5


def test_the_interval_widens_with_serial_correlation():
    sizes = 5 + np.repeat(np.random.default_rng(0).normal(size=15), 30)[: len(TABLE)]
    shuffled = np.random.default_rng(1).permutation(sizes)
    table = TABLE[["load"]].assign(
        steady=TABLE.load + 5, slow=TABLE.load + sizes, fast=TABLE.load + shuffled
    )
    rows = run_forecast(table, horizon=1).query(
        review="leaderboard", measure="supplied", compare_to="steady"
    )
    margins = rows.set_index("name").margin
    assert margins["fast"] == pytest.approx(1.97 * sizes.std() / np.sqrt(len(sizes)), rel=0.15)
    assert margins["slow"] > 4 * margins["fast"]


def test_a_short_history_does_not_shrink_the_windows_of_the_others(run_result):
    table = TABLE.assign(newcomer=(TABLE.load + 0.1)[-15:])
    entries = run_forecast(table).to_dict()["leaderboard"]
    assert (entries[-1]["name"], entries[-1]["is_partial"]) == ("newcomer", True)
    acme = next(entry for entry in entries if entry["name"] == "acme")
    assert acme["error"] == pytest.approx(list_errors(run_result)["acme"])


def test_a_backtest_is_ranked_on_its_held_out_windows():
    run_result = run_forecast(TABLE[-123:], castclaw_gui.backtest, windows=10)
    errors = run_result.query(review="leaderboard").set_index("name").value
    assert errors[NAMES].tolist() == pytest.approx(compute_errors(slice(-33, -3)).mean().tolist())
    assert errors["delivered forecast"] == pytest.approx(run_result.to_dict()["held_out"]["mae"])
    entries = {entry["name"]: entry for entry in run_result.to_dict()["leaderboard"]}
    assert entries["acme"]["held_out_scores"]["mae"] == pytest.approx(errors["acme"])
