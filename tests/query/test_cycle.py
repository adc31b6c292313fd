"""Two planning cycles of a hierarchy: changes, accuracy, exceptions, questions and layouts."""

import io
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import castclaw_gui
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.cycle.changes import CAUSE_NAMES
from castclaw_gui.query.cycle.exceptions import classify_volumes
from castclaw_gui.system.errors import InvalidInputError
from tests.query.projects import run_query
from tests.synthetic import generate_demand

KEYS = ["region", "product"]
ERP_COLUMNS = {
    "=Material": "product",
    "Period": "time",
    "Version": "text:00",
    "Base": "statistical",
    "Manual": "override",
    "Qty": "forecast",
}


def generate_history(last_month):
    """In the West, soup has ended and bread ends. In the South, cake is new and milk follows."""
    table = generate_demand(last_month).drop(columns="budget").dropna()
    is_west = table["region"] == "West"
    table.loc[is_west & (table["product"] == "Soup") & (table["month"] > "2024-12"), "units"] = 0
    table.loc[is_west & (table["product"] == "Bread") & (table["month"] > "2025-11"), "units"] = 0
    is_copied = (table["region"] == "South") & (table["product"] == "Tea")
    tables = [table]
    for product, start in {"Cake": "2025-08", "Milk": "2026-01"}.items():
        rows = table[is_copied & (table["month"] >= start)].assign(product=product)
        tables += [rows] * bool(len(rows))
    return pd.concat(tables).replace("Juice", "=Juice")


def get_values(result, measure="forecast"):
    table = result.query(measure=measure, group_by=KEYS)
    return table.set_index([*KEYS, "time"])["value"].sort_index()


@pytest.fixture(scope="module")
def two_cycle_result(run_forecast, tmp_path_factory):
    first = run_forecast(generate_history("2025-12"), by=KEYS, horizon=6, models="theta")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CASTCLAW_HOME", str(tmp_path_factory.mktemp("home")))
        project = first.project
        answered = project.send("yes")
        edited = project.send("raise Tea by 20% from January to April", yes=True)
        project.save_layout("erp", column=ERP_COLUMNS, date_format="%Y%m", decimals=0)
        frozen = project.send(freeze="January", reviewed=True)
        updated = project.update(generate_history("2026-03"))
    return SimpleNamespace(**locals())


@pytest.mark.slow
def test_an_update_first_says_what_changed_since_the_frozen_cycle(two_cycle_result):
    assert two_cycle_result.updated.replies[0].startswith(
        "Since v2 “January”, the total of 14 series"
    )
    assert "moved most" not in two_cycle_result.updated.replies[0]
    summary = run_query(two_cycle_result.updated, review="changes").summary
    assert re.search(r"South / Milk \+[\d,]+ \(mostly series added\)", summary)
    assert two_cycle_result.updated.to_dict()["cycles"] == [{"id": "v2", "alias": "January"}]
    assert not two_cycle_result.project.send(submit=True).answers


def test_each_cause_is_its_own_part_of_the_change(two_cycle_result):
    old, new = get_values(two_cycle_result.frozen), get_values(two_cycle_result.updated)
    old_base, new_base = (
        get_values(r, "without_overrides")
        for r in (two_cycle_result.frozen, two_cycle_result.updated)
    )
    actual = generate_history("2026-03").rename(columns={"month": "time"})
    actual = actual.set_index([*KEYS, "time"])["units"].sort_index()
    table = two_cycle_result.updated.query(review="changes", group_by="series").set_index(KEYS)
    tea = table.loc["North", "Tea"]
    key = "North", "Tea"
    assert tea["other"] == pytest.approx(old[key].sum())
    assert tea["new_actuals"] == pytest.approx((actual[key] - old[key]).sum())
    assert tea["statistical"] == pytest.approx((new_base[key] - old_base[key]).sum())
    assert tea["overrides"] == pytest.approx(((new - new_base) - (old - old_base))[key].sum())
    assert tea["overrides"] != 0
    milk, bread = table.loc["South", "Milk"], table.loc["West", "Bread"]
    assert milk["series_added"] == pytest.approx(milk["value"]) and milk["value"] > 0
    assert bread["series_ended"] == pytest.approx(-old["West", "Bread"].sum())
    assert table["difference"].abs().is_monotonic_decreasing


@pytest.mark.parametrize(
    ("options", "level"),
    [
        ({}, "total"),
        ({"group_by": "category", "per": "quarter"}, "category"),
        ({"group_by": KEYS, "where": "region=West"}, "series"),
        ({"from_": "2025-07", "to": "2026-09"}, "total"),
    ],
)
def test_causes_add_up_at_any_level(two_cycle_result, options, level):
    table = two_cycle_result.updated.query(review="changes", **options)
    assert set(table["level"]) == {level}
    np.testing.assert_allclose(
        table.filter(CAUSE_NAMES).sum(axis=1), table["difference"], atol=1e-8
    )
    plain = {"aggregate": "sum", "from_": "2026-01", "to": "2026-06"} | options
    assert table["value"].sum() == pytest.approx(
        two_cycle_result.updated.query(**plain)["value"].sum()
    )


def test_value_added_is_scored_on_the_frozen_cycle_by_level_and_lag(two_cycle_result):
    history = generate_history("2026-03").set_index([*KEYS, "month"])["units"]
    cells = pd.DataFrame(
        {
            "final": get_values(two_cycle_result.frozen),
            "base": get_values(two_cycle_result.frozen, "without_overrides"),
        }
    ).xs(pd.Timestamp("2026-02"), level="time")
    cells["actual"], cells["naive"] = (
        history.xs(pd.Timestamp(t), level="month") for t in ("2026-02", "2025-02")
    )
    cells["naive"] = cells["naive"].fillna(history.xs(pd.Timestamp("2025-12"), level="month"))
    table = two_cycle_result.updated.query(review="accuracy", group_by="lead").set_index(
        ["level", "lag"]
    )
    assert set(table["basis"]) == {"frozen cycles"}
    for level, sums in {"series": cells, "region": cells.groupby("region").sum()}.items():
        errors = 100 * sums.sub(sums["actual"], axis=0) / sums["actual"].sum()
        wape, row = errors.abs().sum(), table.loc[level, 2]
        assert row["final_wape"] == pytest.approx(wape["final"])
        assert row["final_bias"] == pytest.approx(errors["final"].sum())
        assert row["statistical_value_added"] == pytest.approx(wape["naive"] - wape["base"])
        assert row["override_value_added"] == pytest.approx(wape["base"] - wape["final"])


def test_accuracy_before_any_cycle_is_from_validation_and_agrees_with_scores(two_cycle_result):
    result = run_query(two_cycle_result.frozen, review="accuracy", group_by=("region",))
    assert "validation windows" in result.summary and "“region”" in result.summary
    assert result.table["override_value_added"].isna().all()
    scores = two_cycle_result.frozen.query(score="wape", group_by="region")
    assert set(scores["level"]) == {"region"}
    np.testing.assert_allclose(result.table["final_wape"], scores["value"])


def test_an_answered_question_is_asked_only_of_other_series(two_cycle_result):
    def list_ended(result):
        return [q.subject for q in result.questions if "Have they ended?" in q.text]

    assert list_ended(two_cycle_result.first) == [("West / Soup",)]
    assert list_ended(two_cycle_result.answered) == list_ended(two_cycle_result.edited) == []
    assert list_ended(two_cycle_result.updated) == [("West / Bread",)]


def test_exceptions_are_few_and_a_review_lasts_until_the_cause_changes(two_cycle_result):
    before, reviewed, after = (
        result.to_dict()["exceptions"]
        for result in (two_cycle_result.edited, two_cycle_result.frozen, two_cycle_result.updated)
    )
    assert 0 < len(before) <= 3 and not any(e["is_reviewed"] for e in before)
    assert reviewed == [e | {"is_reviewed": True} for e in before]
    errors = [e["error_at_stake"] for e in after]
    assert errors == sorted(errors, reverse=True) and not any(e["is_reviewed"] for e in after)
    assert not [
        e for e in after if (e["key"], e["cause"]) in [(b["key"], b["cause"]) for b in before]
    ]
    cake = {"region": "South", "product": "Cake"}
    assert cake in [e["key"] for e in before] and cake not in [e["key"] for e in after]
    assert {"region": "North", "product": "Tea"} in [e["key"] for e in after]


def test_abc_classes_follow_the_share_of_volume():
    assert classify_volumes(np.array([4.0, 70, 15, 10, 1])) == ["C", "A", "A", "B", "C"]


def test_a_layout_rounds_its_parts_so_that_they_add_up(two_cycle_result):
    text = two_cycle_result.frozen.to_csv(layout="ERP")
    table = pd.read_csv(io.StringIO(text), dtype={"Version": str})
    assert list(table) == ["'=Material", *list(ERP_COLUMNS)[1:]] and "'=Juice" in text
    assert set(table["Version"]) == {"00"} and set(table["Period"]) == set(range(202601, 202607))
    assert (table["Base"] + table["Manual"] == table["Qty"]).all() and table["Qty"].dtype == int
    assert set(table.query("Manual != 0")["'=Material"]) == {"Tea"}
    for column, measure in {"Qty": "forecast", "Base": "without_overrides"}.items():
        totals = get_values(two_cycle_result.frozen, measure).groupby("time").sum().to_numpy()
        assert np.abs(table.groupby("Period")[column].sum() - totals).max() < 1.5
    assert table["Qty"].sum() == round(get_values(two_cycle_result.frozen).sum())


def test_a_layout_without_time_has_a_column_for_each_period(two_cycle_result):
    options = {"per": "quarter", "decimals": 1, "separator": ";", "decimal": "comma"}
    result = two_cycle_result.project.save_layout(
        "wide", column=["category", "forecast"], **options
    )
    table = pd.read_csv(io.StringIO(result.to_csv(layout="wide")), sep=";", decimal=",")
    assert list(table) == ["category", "2026-04-01", "2026-07-01"]
    expected = result.query(per="quarter", group_by="category")["value"]
    np.testing.assert_allclose(table.iloc[:, 1:].to_numpy().ravel(), expected, atol=0.1)


def test_decimals_keep_the_total_in_every_shape(two_cycle_result):
    total = round(get_values(two_cycle_result.frozen).sum())
    assert (
        pd.read_csv(io.StringIO(two_cycle_result.frozen.to_csv(decimals=0)))["forecast"].sum()
        == total
    )
    wide = pd.read_csv(io.StringIO(two_cycle_result.frozen.to_csv(decimals=0, shape="series")))
    assert wide.iloc[:, 2:].to_numpy().sum() == total


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (["colour", "forecast"], {}, 'has the field "colour"'),
        (["region", "time"], {}, "needs a numeric field"),
        (["time", "forecast"], {"per": "week"}, "shorter than one step"),
        (["time", "forecast"], {"date_format": "%Y"}, "does not tell its periods apart"),
        (["time", "forecast"], {"decimals": -1}, "decimals=-1 is not valid"),
    ],
)
def test_a_layout_that_cannot_be_written_is_not_saved(two_cycle_result, columns, options, message):
    with pytest.raises(InvalidInputError, match=message):
        two_cycle_result.project.save_layout("bad", column=columns, **options)
    with pytest.raises(InvalidInputError, match='no layout "bad"'):
        two_cycle_result.project.send("raise Tea by 5%", layout="bad")


def test_the_workbook_has_the_cycle_and_the_project_verifies(two_cycle_result, tmp_path):
    [path] = two_cycle_result.project.export(tmp_path / "r.xlsx")
    names = set(pd.ExcelFile(path, engine="calamine").sheet_names)
    assert {"Exceptions", "Changes, region", "Accuracy by level", "Accuracy by lag"} <= names
    assert not two_cycle_result.project.verify().faults


def test_one_series_of_prices_is_compared_by_its_mean():
    times = pd.date_range("2024-01-01", periods=63, name="day")
    prices = pd.DataFrame({"price (EUR/MWh)": 50.0 + times.weekday + 7 * (times.month > 2)}, times)
    options = {"horizon": 7, "models": "seasonal-naive", "budget": 0, "llm": "off"}
    project = castclaw_gui.forecast(prices[:60], **options).project
    project.send(freeze="week 9")
    [row] = project.update(prices).answers[0]["rows"]
    assert row["other"] == pytest.approx(53) and row["new_actuals"] == pytest.approx(3)
    assert row["value"] == pytest.approx(56 + row["statistical"])


def test_a_review_is_undone_and_given_for_one_series(two_cycle_result):
    def list_reviewed(result):
        return [e["key"]["product"] for e in result.to_dict()["exceptions"] if e["is_reviewed"]]

    assert list_reviewed(two_cycle_result.project.send(reviewed=True, for_="North / Tea")) == [
        "Tea"
    ]
    reopened = two_cycle_result.project.send(reviewed=False)
    assert not list_reviewed(reopened) and "South / Cake" in reopened.replies[0]


def test_a_suspect_value_stays_listed_as_reviewed_once_it_is_left_out(monkeypatch):
    def list_flags(result):
        exceptions = result.to_dict()["exceptions"]
        return [e["is_reviewed"] for e in exceptions if e["cause"] == "suspect_values"]

    table = generate_demand().drop(columns="budget").dropna()
    table.loc[20, "units"] *= 1000
    result = castclaw_gui.forecast(table, by=KEYS, horizon=3, models="seasonal-naive", llm="off")
    assert list_flags(result) == [False]
    with monkeypatch.context() as patch:
        # An open question keeps its series on a list that has no room.
        patch.setattr("castclaw_gui.query.cycle.exceptions._get_list_length", lambda count: 0)
        assert list_flags(result) == [False]
    assert list_flags(result.project.send("Keep the forecast")) == [True]
    assert list_flags(result.project.send("raise Tea by 5% in March", yes=True)) == [True]
    assert list_flags(result.project.send(reviewed=False)) == [False]


@pytest.fixture(scope="module")
def late_override(run_forecast, tmp_path_factory):
    """Only May is overridden, and North's tea doubles in January and February."""
    table = generate_demand("2026-02").drop(columns="budget").dropna()
    is_new = table["month"] >= "2026"
    is_doubled = is_new & (table["region"] == "North") & (table["product"] == "Tea")
    table.loc[is_doubled, "units"] *= 2
    project = run_forecast(table[~is_new], by=KEYS, horizon=6, models="theta").project
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CASTCLAW_HOME", str(tmp_path_factory.mktemp("home")))
        project.send("raise Tea by 20% in May", yes=True)
        frozen, updated = project.send(freeze="January"), project.update(table)
    return SimpleNamespace(frozen=frozen, updated=updated, actual=table[is_doubled]["units"].sum())


def test_overrides_without_actuals_are_said_to_be_unscored(late_override, two_cycle_result):
    summary = run_query(late_override.updated, review="accuracy").summary
    assert "no overridden period has an actual. The first is 2026-05-01" in summary
    assert "overrides changed nothing" not in summary
    scope = Scope(keys=(("product", ("Soup",)),))
    assert (
        "No override" in run_query(two_cycle_result.updated, review="accuracy", scope=scope).summary
    )
    assert re.search(
        "overrides (added|lost)", run_query(two_cycle_result.updated, review="accuracy").summary
    )


def test_accuracy_by_lag_names_each_lag(late_override):
    result = run_query(late_override.updated, review="accuracy", group_by=("lead",))
    first, second = result.table.query("level == 'total'")["final_wape"]
    assert f"“total”, WAPE is {first:.1f}% at lag 1, {second:.1f}% at lag 2." in result.summary


def test_a_statistical_change_is_explained_by_the_new_actuals(late_override):
    actual, forecast = late_override.actual, get_values(late_override.frozen)["North", "Tea"]
    expected = (
        f"after 2 months of new actuals came to {actual:,.0f},"
        f" {actual - forecast.iloc[:2].sum():,.0f} above the {forecast.iloc[:2].sum():,.0f}"
    )
    for scope in (Scope(series="North / Tea"), Scope(series="North / Tea", months=(4,))):
        summary = run_query(late_override.updated, review="changes", scope=scope).summary
        assert f"The statistical forecast rose {expected}" in summary
    summary = run_query(late_override.updated, review="changes", scope=Scope(months=(4,))).summary
    assert f"(mostly the statistical forecast, {expected}" in summary


def test_a_deviation_from_the_last_cycle_outlasts_a_freeze_and_an_override(late_override):
    before, project = late_override.updated.to_dict()["exceptions"], late_override.updated.project
    assert "missed" in [exception["cause"] for exception in before]
    project.send(freeze="March")
    assert project.send("raise Soup by 5% in May", yes=True).to_dict()["exceptions"] == before
