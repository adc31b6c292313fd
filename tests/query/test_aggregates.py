"""Aggregates, blocks, counts and ranks agree with pandas on the exported forecast."""

import pandas as pd
import pytest

from castclaw_gui import InvalidInputError
from castclaw_gui.query.units import split_unit
from tests.query.projects import get_forecast, run_query


def test_blocks_are_means_and_off_peak_complements_peak(hourly_result):
    point = get_forecast(hourly_result)["2024-06-03"]
    is_peak = point.index.hour.isin(range(8, 20))
    table = hourly_result.query(block=["base", "peak", "off-peak"], to="2024-06-03").set_index(
        "block"
    )
    expected = {
        "base": point.mean(),
        "peak": point[is_peak].mean(),
        "off-peak": point[~is_peak].mean(),
    }
    assert table["value"].to_dict() == pytest.approx(expected)
    assert "Peak is not defined yet" in run_query(hourly_result, blocks=("peak",)).summary


def test_peak_has_its_time_and_energy_has_its_unit(hourly_result, price_table):
    load = price_table["load_mw"]["2024-06-03":]
    table = hourly_result.query(
        measure="load_mw", aggregate=["max", "energy"], per="day", from_="2024-06-03"
    )
    assert table["aggregate"].tolist() == ["max", "energy"] * 2
    daily = load.resample("D")
    assert table["value"].tolist() == pytest.approx(daily.agg(["max", "sum"]).to_numpy().ravel())
    assert table["extreme_time"].dropna().tolist() == daily.apply(pd.Series.idxmax).tolist()
    assert (
        " MWh." in run_query(hourly_result, measures=("load_mw",), aggregates=("energy",)).summary
    )


def test_energy_weights_each_step_by_its_hours(monthly_result, revenue_table):
    table = monthly_result.query(
        measure="budget", aggregate="energy", from_="2016-02", to="2016-02"
    )
    assert table["value"].item() == pytest.approx(revenue_table["budget"]["2016-02-01"] * 29 * 24)


def test_weighted_mean_range_count_and_rank(hourly_result, price_table):
    point = get_forecast(hourly_result)
    load, vendor = price_table["load_mw"][point.index], price_table["vendor"][point.index]
    for options, expected in [
        ({"weight_by": "load_mw"}, [(point * load).sum() / load.sum()]),
        ({"aggregate": "range"}, [point.max() - point.min()]),
        ({"count": "above", "threshold": 55}, [(point > 55).sum()]),
        ({"count": "below", "compare_to": "vendor"}, [(point < vendor).sum()]),
        ({"rank": "highest", "limit": 3}, point.nlargest(3)),
        ({"group_by": "hour"}, point.groupby(point.index.hour).mean()),
        (
            {"per": "day", "aggregate": "max", "average_periods": True},
            [point.resample("D").max().mean()],
        ),
        (
            {"compare_to": "load_mw", "rank": "lowest", "rank_by": "other", "limit": 1},
            [point[load.idxmin()]],
        ),
    ]:
        assert hourly_result.query(**options)["value"].tolist() == pytest.approx(list(expected)), (
            options
        )


def test_unnamed_aggregate_sums_amounts_and_averages_prices(hourly_result, monthly_result):
    price, revenue_table = (
        run_query(r, per="horizon").table["value"].item() for r in (hourly_result, monthly_result)
    )
    assert price == pytest.approx(get_forecast(hourly_result).mean())
    assert revenue_table == pytest.approx(get_forecast(monthly_result).sum())


def test_fiscal_year_is_actuals_plus_forecast(monthly_result, revenue_table):
    combined = pd.concat([revenue_table["revenue"].dropna(), get_forecast(monthly_result)])
    table = monthly_result.query(fiscal_year=2018, fiscal_year_end=6, per="quarter")
    expected = combined["2017-07":"2018-06"].resample("QS").sum()
    assert table.set_index("time")["value"].to_dict() == pytest.approx(expected.to_dict())
    assert (table["q10"] < table["q90"]).tolist() == [False, False, False, True]
    years = monthly_result.query(per="fiscal_year", fiscal_year_end=1)
    assert years["time"].dt.strftime("%Y-%m").tolist() == ["2018-02", "2019-02"]
    assert years["is_complete"].tolist() == [True, False]
    answer = run_query(monthly_result, fiscal_year=2018, fiscal_year_end=6)
    assert "Jul 2017 to Jun 2018 (10 steps of actuals and 2 forecast)" in answer.interpretation
    assert f"total {expected.sum():,.0f}" in answer.summary
    labels = run_query(monthly_result, per="fiscal_quarter", fiscal_year_end=6).period_labels
    assert (labels["2018-04-01"], labels["2018-07-01"]) == ("Q4 FY2018", "Q1 FY2019")
    with pytest.raises(InvalidInputError, match="end of the fiscal year is not known"):
        monthly_result.query(fiscal_year=2018)


def test_groups_are_ranked_and_shared(panel_result):
    totals = panel_result.to_frame().groupby("item")["forecast"].sum().sort_values()
    table = panel_result.query(group_by="item", rank="lowest", limit=2)
    assert table["item"].tolist() == totals.index[:2].tolist()
    assert table["value"].tolist() == pytest.approx(totals[:2].tolist())
    share = panel_result.query(share=True, where="item=p1")["value"].item()
    assert share == pytest.approx(100 * totals["p1"] / totals.sum())
    assert panel_result.query(share=True, group_by="store")["value"].sum() == pytest.approx(100)


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Load [MW]", ("Load", "MW")),
        ("price_eur_mwh", ("price", "EUR/MWh")),
        ("sales usd", ("sales", "USD")),
        ("bmw", ("bmw", "")),
    ],
)
def test_unit_is_read_from_the_heading(heading, expected):
    assert split_unit(heading) == expected
