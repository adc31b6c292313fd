"""A comparison gives both figures, on like periods."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui import InvalidInputError
from castclaw_gui.domain.query import Query
from castclaw_gui.query.query_answer import answer_query
from tests.query.projects import get_forecast, run_query


def test_year_under_way_is_compared_with_last_year(monthly_result, revenue_table):
    row = monthly_result.query(
        aggregate="sum", from_="2018", to="2018", compare_to="last_year"
    ).iloc[0]
    value = revenue_table["revenue"]["2018"].sum() + get_forecast(monthly_result)["2018"].sum()
    other = revenue_table["revenue"]["2017"].sum()
    assert row[["value", "other", "difference", "percent"]].tolist() == pytest.approx(
        [value, other, value - other, 100 * (value / other - 1)]
    )


def test_partial_period_is_compared_with_the_same_part(monthly_result, revenue_table):
    row = monthly_result.query(per="year", compare_to="budget").iloc[-1]
    assert (row["other"], row["is_complete"]) == (revenue_table["budget"]["2019"].sum(), False)


def test_earlier_periods_keep_their_own_length(run_forecast):
    days = pd.date_range("2020-01-01", "2021-03-10", name="day")
    units = pd.Series(np.random.default_rng(0).uniform(50, 60, len(days)), days, name="units")
    result = run_forecast(units, horizon=3, models="naive")
    february = {"measure": "actual", "per": "month", "from_": "2021-02", "to": "2021-02"}
    for baseline, month in [("last_year", "2020-02"), ("previous_period", "2021-01")]:
        other = result.query(**february, compare_to=baseline)["other"].item()
        assert other == pytest.approx(units[month].sum())
    usual = result.query(compare_to="usual")["other"][0]
    assert usual == pytest.approx(units[-28::7].mean())


def test_other_hours_days_and_blocks(hourly_result, price_table):
    point, actual = get_forecast(hourly_result), price_table["price (EUR/MWh)"]
    spread = hourly_result.query(hours=19, compare_hours=4)["difference"]
    assert spread.tolist() == pytest.approx((point[19::24].values - point[4::24].values).tolist())
    monday = {"from_": "2024-06-03", "to": "2024-06-03"}
    curve = hourly_result.query(**monday, compare_from="2024-05-01", compare_until="2024-05-01")
    assert curve["other"].tolist() == pytest.approx(actual["2024-05-01"].tolist())
    peak = hourly_result.query(**monday, block="peak", compare_to="previous_period")
    assert peak["other"].item() == pytest.approx(actual["2024-06-02"][8:20].mean())
    base = hourly_result.query(**monday, block="peak", compare_block="base")
    assert base["other"].item() == pytest.approx(point[:24].mean())


def test_answer_leads_with_both_figures_in_the_unit(hourly_result, price_table):
    value, vendor = get_forecast(hourly_result).mean(), price_table["vendor"]["2024-06-03":].mean()
    summary = run_query(hourly_result, per="horizon", compare_to="vendor").summary
    assert f"average {value:.4g} EUR/MWh" in summary
    assert f"{abs(value - vendor):.4g} or" in summary
    assert f"{'above' if value > vendor else 'below'} vendor ({vendor:.4g} EUR/MWh)" in summary


def test_growth_ranks_groups_against_their_own_last_year(panel_result, sales_table):
    frame = panel_result.to_frame()
    last_year = sales_table[sales_table["week"].isin(frame["time"] - np.timedelta64(364, "D"))]
    growth = frame.groupby("item")["forecast"].sum() / last_year.groupby("item")["units"].sum() - 1
    table = panel_result.query(
        group_by="item", compare_to="last_year", rank="highest", rank_by="percent"
    )
    assert table["item"].tolist() == growth.sort_values(ascending=False).index.tolist()
    assert table["percent"].tolist() == pytest.approx((100 * growth[table["item"]]).tolist())


def test_series_are_paired_by_their_other_keys(panel_result):
    totals = panel_result.to_frame().groupby(["store", "item"])["forecast"].sum()
    table = panel_result.query(
        per="horizon", group_by="item", where="store=east", compare_where="store=west"
    )
    assert table.set_index("item")["other"].to_dict() == pytest.approx(totals["west"].to_dict())


def test_missing_baseline_is_an_error_and_not_a_zero(hourly_result):
    with pytest.raises(InvalidInputError, match="nothing to compare with"):
        hourly_result.query(per="day", compare_to="last_year")
    with pytest.raises(InvalidInputError, match="no earlier forecast"):
        hourly_result.query(compare_to="previous")


def test_answer_names_an_actual_that_the_forecast_excludes(run_forecast):
    days = pd.date_range("2021-01-01", periods=200, name="day")
    units = pd.Series(np.random.default_rng(0).uniform(50, 60, len(days)), days, name="units")
    units["2021-07-17"] *= 1000
    result = run_forecast(units, horizon=7, models="naive")
    state = result.project.state
    note = "includes the value of 2021-07-17"
    assert note in answer_query(state, Query(compare_to="previous_period")).summary
    assert note not in answer_query(state, Query()).summary


@pytest.mark.parametrize(
    ("column", "is_reference"), [("Revenue budget", True), ("marketing budget", False)]
)
def test_budget_of_the_target_is_proposed_as_the_reference(
    run_forecast, revenue_table, column, is_reference
):
    table = revenue_table.rename(columns={"budget": column})
    task = run_forecast(table, target="revenue", horizon=3).project.state.task
    assert (task.reference, task.known) == ((column, ()) if is_reference else (None, (column,)))
