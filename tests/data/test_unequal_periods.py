"""Fiscal periods, half months and weeks from 1 January are grids of their own."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from castclaw_gui.data.join import join_datasets
from castclaw_gui.data.resample import resample_dataset
from castclaw_gui.domain.calendars.unequal_periods import FiscalPeriods, MonthParts
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.system.errors import InvalidInputError
from tests.data.files import format_table, has_note, read_content


def list_fiscal_starts(pattern, first_year, year_count):
    """Return period starts in years that end on the Saturday nearest to 31 January."""
    starts = []
    for year in range(first_year, first_year + year_count):
        earliest = date(year, 1, 29)
        first = earliest + timedelta(days=(6 - earliest.weekday()) % 7)
        offsets = np.cumsum([0, *pattern * (52 // sum(pattern))])[:-1]
        starts += [first + timedelta(weeks=int(offset)) for offset in offsets]
    return starts


def list_month_days(days, month_count):
    months = pd.date_range("2023-01-01", periods=month_count, freq="MS")
    return [m.replace(day=min(day, m.days_in_month)).date() for m in months for day in days]


def read_dates(dates, heading="date"):
    return read_content(format_table(f"{heading},sales", dates, 100 + np.arange(len(dates)) % 7))


def assert_grid_continues(dates, row_count, heading="date"):
    dataset = read_dates(dates[:row_count], heading).dataset
    grid, rows = dataset.grid, np.arange(len(dates))
    assert len(dataset) == row_count
    assert grid.format_labels(rows) == list(map(str, dates))
    times = np.array(dates, "M8[s]")
    np.testing.assert_array_equal(grid.find_rows(times), rows)
    np.testing.assert_array_equal(grid.find_rows(times + np.timedelta64(1, "h")), rows + 1)
    assert Dataset.from_bytes(dataset.to_bytes()).grid == grid
    return grid


@pytest.mark.parametrize("pattern", [[4, 4, 5], [4, 5, 4], [5, 4, 4], [4], [13]])
@pytest.mark.parametrize("first_row", [0, 2])
@pytest.mark.parametrize("is_end", [False, True])
def test_fiscal_periods_continue_through_the_next_53_week_year(pattern, first_row, is_end):
    starts = list_fiscal_starts(pattern, 2015, 16)
    dates = [start - timedelta(days=1) for start in starts[1:]] if is_end else starts
    period_count = len(starts) // 16
    heading = "period_end" if is_end else "period_start"
    grid = assert_grid_continues(dates[first_row:], 5 * period_count, heading)
    assert grid.seasons == (period_count,)
    assert grid.periods.weeks[: len(pattern)] == tuple(pattern)
    assert str(grid.get_period_starts([0])[0])[:10] == str(starts[first_row])


def test_fiscal_file_with_an_absent_period_has_a_gap():
    dates = list_fiscal_starts([4, 4, 5], 2019, 3)
    result = read_dates(dates[:10] + dates[11:])
    assert np.flatnonzero(np.isnan(result.dataset.columns["sales"])).tolist() == [10]
    assert has_note(result, "No 53rd week is expected")


@pytest.mark.parametrize("days", [(1, 16), (1, 15), (15, 31), (15, 30), (5, 20), (1, 11, 21)])
def test_parts_of_months_continue_on_their_days(days):
    grid = assert_grid_continues(list_month_days(days, 40), 17)
    assert grid.labels_period_ends == (days[-1] >= 30)


def test_paydays_that_avoid_weekends_are_half_months():
    dates = np.busday_offset(list_month_days((15, 31), 24), 0, roll="backward")
    result = read_dates(dates)
    assert result.dataset.grid.format_labels([48, 49]) == ["2025-01-15", "2025-01-31"]
    assert has_note(result, "Moved")


@pytest.mark.parametrize("week_count", [52, 53])
def test_dated_weeks_restart_on_each_first_of_january(week_count):
    dates = [
        date(y, 1, 1) + timedelta(weeks=w) for y in range(2019, 2025) for w in range(week_count)
    ]
    assert assert_grid_continues(dates, 120).seasons == (week_count,)


def test_numbered_weeks_count_from_january_if_every_year_has_week_53():
    content = format_table(
        "year,week,units", np.repeat([2020, 2021, 2022], 53), [*range(1, 54)] * 3, [70] * 159
    )
    dataset = read_content(content).dataset
    assert dataset.grid.format_labels([0, 158, 159]) == ["2020-01-01", "2022-12-31", "2023-01-01"]


def test_one_damaged_week_number_costs_only_its_row():
    weeks = ["n/a", *range(2, 54), *range(1, 54)]
    result = read_content(
        format_table("year,week,units", np.repeat([2021, 2022], 53), weeks, [70] * 106)
    )
    assert result.dataset.grid.format_labels([0, 105]) == ["2021-01-08", "2023-01-01"]
    assert has_note(result, "Left out 1 row")


def test_weeks_option_settles_a_file_without_a_year_end():
    content = format_table("year,week,units", [2023] * 40, range(1, 41), [70] * 40)
    assert read_content(content).dataset.grid.format_labels([0]) == ["2023-01-02"]
    grid = read_content(content, weeks="january").dataset.grid
    assert grid.format_labels([0, 53]) == ["2023-01-01", "2024-01-01"]


@pytest.mark.parametrize("label", ["{}", "P{:02}"])
def test_thirteenth_numbered_period_is_kept(label):
    periods = [label.format(number) for number in range(1, 14)] * 3
    content = format_table(
        "year,period,sales", np.repeat([2019, 2020, 2021], 13), periods, [9] * 39
    )
    dataset = read_content(content).dataset
    assert (dataset.columns["sales"].tolist(), dataset.grid.seasons) == ([9] * 39, (13,))


@pytest.mark.parametrize(
    ("frequency", "expected"),
    [
        ("WOM-1FRI", "P1M"),
        (pd.offsets.LastWeekOfMonth(weekday=5), "P1M"),
        ("14D", "P2W"),
        ("28D", "P4W"),
        ("15D", "P15D"),
    ],
)
def test_other_regular_dates_keep_their_grid(frequency, expected):
    for first in pd.date_range("2023-01-01", periods=12, freq="17D"):
        grid = read_dates(pd.date_range(first, periods=9, freq=frequency).date).dataset.grid
        assert (grid.frequency, grid.periods) == (expected, None)


@pytest.mark.parametrize("day_offset", [0, -1])
def test_fiscal_quarters_sum_whole_periods(day_offset):
    starts = list_fiscal_starts([4, 5, 4], 2016, 4)[-day_offset:][:36]
    dataset = read_dates([start + timedelta(days=day_offset) for start in starts]).dataset
    quarters = resample_dataset(dataset, "quarter", "sales", "sum")
    expected = dataset.columns["sales"].reshape(-1, 3).sum(axis=1)
    np.testing.assert_array_equal(quarters.columns["sales"], expected)
    assert quarters.grid.format_duration(2) == "2 fiscal quarters"


def test_half_months_sum_to_months():
    dataset = read_dates(list_month_days((15, 31), 12)).dataset
    np.testing.assert_array_equal(
        resample_dataset(dataset, "month", "sales", "sum").columns["sales"],
        dataset.columns["sales"].reshape(-1, 2).sum(axis=1),
    )


def test_daily_covariate_is_averaged_over_each_period_and_weeks_are_refused():
    base = read_dates(list_month_days((15, 31), 12)).dataset
    days = pd.date_range("2023-01-01", "2023-12-31")
    daily = read_content(format_table("date,temp", days.date, days.day)).dataset
    joined = join_datasets(base, daily, {"temp": "temp"})[0]
    assert joined.columns["temp"][:4].tolist() == [8, 23.5, 8, 22]
    with pytest.raises(InvalidInputError, match="cannot be matched"):
        join_datasets(base, read_dates(days[::7].date).dataset, {"sales": "other"})


def test_stored_calendars_must_ascend():
    with pytest.raises(ValidationError, match="must ascend"):
        MonthParts(days=(30, 31))
    with pytest.raises(ValidationError, match="add up to 52"):
        FiscalPeriods(first_day=0, weeks=(4, 4, 5))
