"""A task of yearly or monthly totals counts the part of a period that has already happened."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.data.period_under_way import add_period_columns, get_column_names
from castclaw_gui.data.resample import resample_dataset
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Grid


def generate_turnover(growth):
    """Return months up to April 2018, which grow by the factor `growth` from January."""
    months = pd.date_range("2010-01-01", "2018-04-01", freq="MS", name="month")
    values = np.random.default_rng(0).normal(100, 1, len(months)) + 50 * (months.month == 12)
    return pd.Series(values * np.where(months.year == 2018, growth, 1), months, name="turnover")


def forecast_yearly_totals(run_forecast, data, is_read_yearly, **options):
    """Return a forecast of two years, whose months are summed by the reader or by the task."""
    options |= {"horizon": 2, "models": "naive"}
    if is_read_yearly:
        return run_forecast(data, frequency="year", combine="sum", **options)
    return run_forecast(data, **options).project.send(
        "yearly totals for the next 2 years", yes=True
    )


@pytest.mark.parametrize("is_read_yearly", [False, True])
def test_yearly_total_follows_its_first_months(run_forecast, is_read_yearly):
    result = forecast_yearly_totals(run_forecast, generate_turnover(1.3), is_read_yearly)
    this_year, next_year = result.to_frame()["forecast"]
    assert 520 + 1.15 * 850 < this_year < 520 + 1.3 * 850
    assert 1.15 * 1250 < next_year < 1.3 * 1250
    assert not result.project.verify().faults


def test_each_series_has_its_own_first_months(run_forecast):
    table = pd.concat(
        {"up": generate_turnover(1.3), "down": generate_turnover(0.7)}, names=["shop"]
    )
    result = forecast_yearly_totals(run_forecast, table.reset_index(), True, by="shop")
    by_shop = result.to_frame().groupby("shop")["forecast"].first()
    assert by_shop.to_dict() == pytest.approx({"up": 1625, "down": 875}, rel=0.12)
    assert result.query()["value"][0] == pytest.approx(by_shop.sum())
    assert not result.project.verify().faults


def test_estimate_of_the_rest_reads_nothing_after_its_day():
    def compute_columns(values):
        daily = Dataset(Grid(start=pd.Timestamp("2022-01-01"), unit="day"), {"y": values})
        monthly_result = add_period_columns(
            daily, resample_dataset(daily, "month", "y", "sum"), "y", "sum"
        )
        return np.array([monthly_result.columns[name] for name in get_column_names("y")])

    days = pd.date_range("2022-01-01", "2023-06-10")
    values = np.where(days.weekday < 5, 10.0, 2.0)
    expected = compute_columns(values)
    assert expected[:, -1].tolist() == pytest.approx([76, 160])
    changed = compute_columns(np.where(days > "2023-04-10", 99, values))
    assert changed[:, :-2] == pytest.approx(expected[:, :-2], nan_ok=True)
