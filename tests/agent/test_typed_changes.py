"""Typed changes, from the message to the numbers, through the command line."""

import numpy as np
import pandas as pd
import pytest

OPTIONS = ("--models", "seasonal-naive", "--llm", "off", "--project", "p.castclaw")


def write_panel(keys, times, generate_values):
    frames = [
        pd.DataFrame({"date": times, **key, "sales": generate_values(index)})
        for index, key in enumerate(keys)
    ]
    pd.concat(frames).to_csv("sales.csv", index=False)


@pytest.fixture
def run_say(castclaw):
    def send_message(*arguments):
        return castclaw("say", "p.castclaw", *arguments, "--llm", "off", "--json")

    return send_message


@pytest.fixture
def read_forecast(castclaw):
    def read_csv():
        assert castclaw("report", "p.castclaw", "--out", "f.csv").status == 0
        table = pd.read_csv("f.csv")
        keys = list(table.columns[: table.columns.get_loc("forecast")])
        return table.set_index(keys).forecast.astype(float)

    return read_csv


@pytest.fixture
def monthly_project(castclaw):
    """Five years of sales near 400, up to April 2018."""
    values = np.random.default_rng(0).normal(400, 15, 64).round()
    write_panel([{}], pd.date_range("2013-01-01", periods=64, freq="MS"), lambda _: values)
    assert castclaw("forecast", "sales.csv", "--horizon", 12, *OPTIONS).status == 0
    return values


def test_an_unambiguous_override_applies_at_once_and_reports_the_change(
    monthly_project, run_say, read_forecast
):
    before = read_forecast()
    result = run_say("cut June by 50%, ticket 4521")
    assert (result.status, result.json["pending"]) == (0, [])
    assert (read_forecast() / before).tolist() == [1, 0.5, *[1] * 10]
    assert f"from {before.iloc[1]:g} to {before.iloc[1] / 2:g}" in result.json["replies"][-1]


@pytest.mark.slow
@pytest.mark.parametrize("confirm", [["yes"], ["--yes"], ["raise June by 10 flurble", "--yes"]])
def test_a_pending_change_is_previewed_and_applied_on_confirmation(
    monthly_project, run_say, read_forecast, tmp_path, confirm
):
    before = read_forecast()
    result = run_say("raise June by 10 flurble", "--out", "unwanted.csv", "--submit")
    (change,) = result.json["pending"]
    assert (change["step_count"], change["series_count"], change["total_change"]) == (1, 1, 10)
    assert result.status == 3
    assert not (tmp_path / "unwanted.csv").exists()
    assert read_forecast().equals(before)
    result = run_say(*confirm)
    assert (result.status, result.json["pending"]) == (0, [])
    assert (read_forecast() - before).tolist() == [0, 10, *[0] * 10]


@pytest.mark.slow
@pytest.mark.parametrize(
    "message",
    [
        "set June to 40000",
        "set June to 4",
        "cut June by 4521",
        "never above 100",
        "set Q3 to 420",
        "what will sales be in 2020?",
        "never above 430, and forecast gas for 3 months",
    ],
)
def test_a_drastic_or_unclear_change_changes_nothing(
    monthly_project, run_say, read_forecast, message
):
    before = read_forecast()
    assert run_say(message).status == 3
    run_say("no")
    run_say("yes")
    assert read_forecast().equals(before)


def test_a_change_that_waited_for_its_target_applies_whole(monthly_project, run_say, read_forecast):
    run_say("never above 420, and forecast gas for 3 months")
    assert run_say("forecast sales").json["task"]["horizon"] == 3
    assert read_forecast().max() <= 420


def test_a_first_request_can_be_pending(castclaw, monthly_project):
    arguments = ("forecast", "sales.csv", "3 months, never above 10", *OPTIONS[:4], "--json")
    result = castclaw(*arguments)
    assert (result.status, len(result.json["pending"]), result.json["versions"]) == (3, 2, [])
    assert castclaw(*arguments, "--yes").status == 0


def test_a_value_for_a_period_sets_its_total_with_the_actuals(
    monthly_project, run_say, read_forecast
):
    before = read_forecast()
    run_say("set Q3 to 1300")
    after = read_forecast()
    assert after.iloc[2:5].to_numpy() == pytest.approx(before.iloc[2:5] * 1300 / before[2:5].sum())
    run_say("set 2018 to 5200")
    assert read_forecast().iloc[:8].sum() + monthly_project[-4:].sum() == pytest.approx(5200)
    assert run_say("set 2019 to 5200").status == 2


def test_named_series_scope_overrides_and_questions(castclaw, run_say, read_forecast):
    keys = [{"state": s, "product": p} for s in ("NSW", "VIC") for p in ("Cafes", "Liquor")]
    times = pd.date_range("2014-01-01", periods=48, freq="MS")
    write_panel(keys, times, lambda index: 100 * (index + 1) + np.arange(48) % 12)
    castclaw("forecast", "sales.csv", "--by", "state", "--by", "product", "--horizon", 3, *OPTIONS)
    expected = read_forecast()
    assert "202" in run_say("what's the forecast for Liquor in NSW in March?").json["replies"][0]

    run_say("set Liquor to 906 in March")
    run_say("take it down 10% in March", "--for", "NSW")
    expected["NSW", "Cafes", "2018-03-01"] = 102 * 0.9
    expected["NSW", "Liquor", "2018-03-01"] = 202 * 1.5 * 0.9
    expected["VIC", "Liquor", "2018-03-01"] = 402 * 1.5
    assert read_forecast().to_dict() == pytest.approx(expected.to_dict())


def test_a_looser_limit_on_a_selection_leaves_the_other_series_limited(
    castclaw, run_say, read_forecast
):
    times = pd.date_range("2014-01-01", periods=48, freq="MS")
    write_panel([{"store": "X"}, {"store": "Y"}], times, lambda _: 100 + np.arange(48) % 12 * 10)
    castclaw("forecast", "sales.csv", "--by", "store", "--horizon", 12, *OPTIONS)
    run_say("never above 200")
    run_say("never above 180", "--for", "X")
    run_say("never above 190", "--for", "X")
    assert read_forecast().groupby("store").max().to_dict() == {"X": 190, "Y": 200}
    run_say("never above 300", "--for", "X")
    assert read_forecast().max() == 200


def test_a_withdrawal_takes_back_the_statement_that_it_describes(monthly_project, run_say):
    for message in ("whole numbers", "never below 300", "never above 500"):
        run_say(message)
    assert run_say("drop the rule").status == 3
    run_say("drop the whole numbers rule")
    assert run_say("drop the cap").status == 0
    assert "at least 300" in run_say("drop the rule").json["pending"][0]["text"]


@pytest.mark.slow
def test_whole_numbers_keep_the_totals_of_slow_movers(castclaw, run_say, read_forecast):
    generator = np.random.default_rng(1)
    keys = [{"part": f"P{index}"} for index in range(24)]
    times = pd.date_range("2015-01-01", periods=60, freq="MS")
    write_panel(keys, times, lambda _: generator.poisson(0.3, 60))
    castclaw("forecast", "sales.csv", "--by", "part", "--horizon", 4, *OPTIONS[2:])
    rates = read_forecast()
    assert rates.round().sum() < 0.7 * rates.sum()

    run_say("whole numbers")
    rounded = read_forecast()
    assert (rounded % 1 == 0).all()
    assert abs(rounded.sum() - rates.sum()) <= 0.5
    assert (rounded - rates).groupby("part").sum().abs().max() < 1

    run_say("set P3 to 2 in January")
    assert (read_forecast() != rounded).sum() == 1
