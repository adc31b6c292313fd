"""Date and time formats, frequencies and time zones."""

import pandas as pd
import pytest

from tests.data.files import (
    capture_error,
    capture_question,
    format_table,
    has_note,
    read_content,
    read_series,
)

DAYS = ["2024-01-30", "2024-01-31", "2024-02-01"]
MONTHS = ["2023-11-01", "2023-12-01", "2024-01-01"]
QUARTERS = ["2023-07-01", "2023-10-01", "2024-01-01"]
YEARS = ["2010-01-01", "2011-01-01", "2012-01-01"]
WEEKS = ["2023-12-25", "2024-01-01", "2024-01-08"]
HOURS = ["2024-01-31T23:00:00", "2024-02-01T00:00:00", "2024-02-01T01:00:00"]
UTC_HOURS = [hour + "+00:00" for hour in HOURS]

SPELLINGS = {
    "30/01/2024|31/01/2024|01/02/2024": DAYS,
    "1/30/24|1/31/24|2/1/24": DAYS,
    "30.01.24|31.01.24|01.02.24": DAYS,
    "20240130|20240131|20240201": DAYS,
    "240130|240131|240201": DAYS,
    "30012024|31012024|1022024": DAYS,
    "45321|45322|45323": DAYS,
    "2024-01-30|45322|2024-02-01": DAYS,
    "Tuesday, January 30th, 2024|Wednesday, January 31st, 2024|Thursday, February 1st, 2024": DAYS,
    "30JAN2024|31JAN2024|01FEB2024": DAYS,
    "30 janv. 2024|31 janv. 2024|1er févr. 2024": DAYS,
    "mar, 30 de enero de 2024|mié, 31 de enero de 2024|jue, 1 de febrero de 2024": DAYS,
    "30 января 2024 г.|31 января 2024 г.|1 февраля 2024 г.": DAYS,
    "Di, 30.01.2024|Mi, 31.01.2024|Do, 01.02.2024": DAYS,
    "2024年1月30日|2024年1月31日|2024年2月1日": DAYS,
    "2024. 1. 30.|2024. 1. 31.|2024. 2. 1.": DAYS,
    "2024-01-30|31/01/2024|1 Feb 2024": DAYS,
    "2024-01-30 16:00|2024-01-31 16:05|2024-02-01 13:00": DAYS,
    "2024-01-30T00:00:00+01:00|2024-01-31T00:00:00+01:00|2024-02-01T00:00:00+01:00": DAYS,
    "Nov-23|Dec-23|Jan-24": MONTHS,
    "23-Nov|23-Dec|24-Jan": MONTHS,
    "11/2023|12/2023|1/2024": MONTHS,
    "11.2023|12.2023|01.2024": MONTHS,
    "2023.11|2023.12|2024.01": MONTHS,
    "202311|202312|202401": MONTHS,
    "2023M11|2023M12|2024M01": MONTHS,
    "2023MM11|2023MM12|2024MM01": MONTHS,
    "2023 Nov (r)|2023 Dec p|2024 Jan*": MONTHS,
    "November 2023|Dezember 2023|Januar 2024": MONTHS,
    "listopad 2023|grudzień 2023|styczeń 2024": MONTHS,
    "2023年11月|2023年12月|2024年1月": MONTHS,
    "2023.875|2023.958|2024.042": MONTHS,
    "Q3 2023|Q4 2023|Q1 2024": QUARTERS,
    "2023-Q3|2023-Q4|2024-Q1": QUARTERS,
    "3Q23|4Q23|1Q24": QUARTERS,
    "2023K3|2023K4|2024K1": QUARTERS,
    "2023-T3|2023-T4|2024-T1": QUARTERS,
    "3. Quartal 2023|4. Quartal 2023|1. Quartal 2024": QUARTERS,
    "2023 III|2023 IV|2024 I": QUARTERS,
    "2023年第三季度|2023年第四季度|2024年第一季度": QUARTERS,
    "Jul-Sep 2023|Oct-Dec 2023|Jan-Mar 2024": QUARTERS,
    "2023.5|2023.75|2024": QUARTERS,
    "2010|2011|2012": YEARS,
    "2010.0|2011.0|2012.0": YEARS,
    "2010-11|2011-12|2012-13": YEARS,
    "FY2010|FY2011|FY2012": YEARS,
    "2023-W52|2024-W01|2024-W02": WEEKS,
    "KW 52/2023|KW 1/2024|KW 2/2024": WEEKS,
    "202352|202401|202402": WEEKS,
    "2023-12-25 - 2023-12-31|2024-01-01 - 2024-01-07|2024-01-08 - 2024-01-14": WEEKS,
    "2023-12-25/2023-12-31|2024-01-01/2024-01-07|2024-01-08/2024-01-14": WEEKS,
    "Dec 25 - Dec 31, 2023|Jan 1 - Jan 7, 2024|Jan 8 - Jan 14, 2024": WEEKS,
    "1/31/2024 11:00 PM|2/1/2024 12:00 AM|2/1/2024 1:00 AM": HOURS,
    "31.01.2024 23.00|01.02.2024 00.00|01.02.2024 01.00": HOURS,
    "1/31/2024 11 p.m. EST|2/1/2024 12 a.m. EST|2/1/2024 1 a.m. EST": HOURS,
    "2024-01-31T23|2024-02-01T00|2024-02-01T01": HOURS,
    "2024013123|2024020100|2024020101": HOURS,
    "202401312300|202402010000|202402010100": HOURS,
    "20240131:2300|20240201:0000|20240201:0100": HOURS,
    "20240131T2300|20240201T0000|20240201T0100": HOURS,
    "31JAN2024:23:00:00|01FEB2024:00:00:00|01FEB2024:01:00:00": HOURS,
    "2024-01-31 23:00-00:00|2024-02-01 00:00-01:00|2024-02-01 01:00-02:00": HOURS,
    "2024/1/31 下午 11:00|2024/2/1 上午 12:00|2024/2/1 上午 1:00": HOURS,
    "45322.95833|45323|45323.04167": HOURS,
    "1706742000|1706745600|1706749200": UTC_HOURS,
    "1706742000000|1706745600000|1706749200000": UTC_HOURS,
    "2024-01-31T23:00:00.000Z|2024-02-01T00:00:00.000Z|2024-02-01T01:00:00.000Z": UTC_HOURS,
    "Jan 31 23:00:00 UTC 2024|Feb 01 00:00:00 UTC 2024|Thu Feb 01 01:00:00 UTC 2024": UTC_HOURS,
}


@pytest.mark.parametrize("cells", SPELLINGS)
def test_time_formats_are_parsed(cells):
    text = format_table("Period\tSales", cells.split("|"), [5, 7, 6], separator="\t")
    assert read_series(text) == dict(zip(SPELLINGS[cells], [5, 7, 6], strict=True))


PARTS = {
    "Year,Month|2023,11|2023,12|2024,1": MONTHS,
    "Jahr,Monat|2023,November|,Dezember|2024,Januar": MONTHS,
    "Month,Year|Nov,2023|Dec,2023|Jan,2024": MONTHS,
    "Year,Period|2023,M11|2023,M12|2024,M01": MONTHS,
    "年份,月份|2023年,11月|2023年,12月|2024年,1月": MONTHS,
    "Year,Qtr|2023,3|2023,4|2024,1": QUARTERS,
    "Year,Period|2023,Q3|2023,Q4|2024,Q1": QUARTERS,
    "Year,Week|2023,52|2024,1|2024,2": WEEKS,
    "YEAR,MO,DY|2024,1,30|2024,1,31|2024,2,1": DAYS,
    "YEAR,DOY|2024,30|2024,31|2024,32": DAYS,
    "Year,Day|2024,Jan 30|2024,Jan 31|2024,Feb 1": DAYS,
    "year,month,day,hour|2024,1,31,23|2024,2,1,0|2024,2,1,1": HOURS,
    "Date,Time|31/01/2024,23:00:00|01/02/2024,00:00:00|01/02/2024,01:00:00": HOURS,
    "Date,Time|31/01/2024,23.00.00|01/02/2024,00.00.00|01/02/2024,01.00.00": HOURS,
    "Date,Time|2024-01-31,11 PM|2024-02-01,12 AM|2024-02-01,1 AM": HOURS,
    "Date,Time|20240131,2300|20240201,0|20240201,100": HOURS,
    "Date,HE|2024-01-31,24|2024-02-01,1|2024-02-01,2": HOURS,
    "Date,Hour Ending|2024-01-31,24:00|2024-02-01,01:00|2024-02-01,02:00": HOURS,
    "Datum,von,bis|31.01.2024,23:00,00:00|01.02.2024,00:00,01:00|01.02.2024,01:00,02:00": HOURS,
    "Month,Date|2024-01,2024-01-30|2024-01,2024-01-31|2024-02,2024-02-01": DAYS,
}


@pytest.mark.parametrize("lines", PARTS)
def test_time_in_several_columns_is_combined(lines):
    heading, *rows = lines.split("|")
    text = format_table(heading + ",Sales", rows, [5, 7, 6])
    assert read_series(text) == dict(zip(PARTS[lines], [5, 7, 6], strict=True))


def test_ambiguous_date_order_raises_a_question_with_previews():
    text = format_table("date,y", [f"0{n}/01/2024" for n in range(1, 7)], range(6))
    actual_question = capture_question(text)
    assert actual_question.option == "date_order"
    assert "2024-01-01, 2024-01-02" in actual_question.choices[0].label
    assert "2024-01-01, 2024-02-01" in actual_question.choices[1].label
    assert list(read_series(text, date_order=actual_question.choices[1].value))[-1] == "2024-06-01"


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"])
def test_month_starts_over_two_years_need_no_question(form):
    months = pd.date_range("2022-01-01", periods=24, freq="MS")
    assert list(read_series(format_table("d,y", months.strftime(form), range(24)))) == list(
        months.astype(str)
    )


def test_two_digit_years_stay_consecutive_across_centuries():
    months = pd.date_range("1938-01-01", "2003-01-01", freq="MS")
    result = read_series(format_table("d,y", months.strftime("%b-%y"), range(len(months))))
    assert list(result) == list(months.astype(str))


def test_days_without_a_year_are_refused_and_not_taken_for_years():
    days = pd.date_range("2024-01-01", periods=45)
    assert "no year" in capture_error(format_table("d,y", days.strftime("%b %d"), range(45)))
    assert "no year" in capture_error(format_table("d,y", days.strftime("%d-%b"), range(45)))


def test_dates_that_a_spreadsheet_half_converted_are_swapped_back():
    days = pd.date_range("2024-01-01", periods=70)
    cells = [day.strftime("%Y-%d-%m" if day.day <= 12 else "%d/%m/%Y") for day in days]
    assert read_series(format_table("d,y", cells, range(70))) == dict(
        zip(days.astype(str), range(70), strict=True)
    )


@pytest.mark.parametrize(
    ("start", "step", "frequency"),
    [
        ("2023-01-31", "ME", "P1M"),
        ("2023-03-31", "QE", "P3M"),
        ("2001-12-31", "YE", "P1Y"),
        ("2023-01-04", "W-WED", "P1W"),
        ("2023-01-04", "14D", "P2W"),
        ("2023-01-04", "28D", "P4W"),
        ("2023-01-04", "B", "P1D"),
        ("2023-01-04", pd.offsets.CustomBusinessDay(weekmask="1111110"), "P1D"),
        ("2023-01-15", pd.DateOffset(months=1), "P1M"),
        ("2023-01-04 00:05", "10min", "PT10M"),
    ],
)
def test_grid_extrapolates_the_frequency_of_the_file(start, step, frequency):
    times = pd.date_range(start, periods=40, freq=step)
    grid = read_content(format_table("t,y", times[:30].delete(11), range(29))).dataset.grid
    assert grid.frequency == frequency
    assert list(grid.get_times(range(40))) == list(times)


def test_last_business_days_map_to_month_ends():
    result = read_content(
        format_table("t,y", pd.date_range("2023-01-01", periods=12, freq="BME"), range(12))
    )
    assert result.dataset.grid.format_labels([3, 12]) == ["2023-04-30", "2024-01-31"]
    assert has_note(result, "last day")


def test_jittered_timestamps_are_rounded_to_the_step():
    times = pd.date_range("2024-01-01", periods=50, freq="5min") + pd.to_timedelta(
        [(n * 7) % 11 for n in range(50)], unit="s"
    )
    result = read_content(format_table("t,y", times, range(50)))
    assert result.dataset.grid.frequency == "PT5M"
    assert result.dataset.columns["y"].tolist() == list(range(50))


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "Europe/London", "America/New_York", "Australia/Sydney"]
)
@pytest.mark.parametrize("newest_first", [False, True])
def test_clock_changes_without_a_stated_zone_leave_no_gap_and_no_repeat(zone, newest_first):
    times = pd.date_range("2023-03-01", "2023-11-20", freq="h", tz=zone)
    direction = -1 if newest_first else 1
    result = read_content(
        format_table("t,y", times.tz_localize(None)[::direction], range(len(times))[::direction])
    )
    assert result.dataset.columns["y"].tolist() == list(range(len(times)))
    assert result.dataset.grid.zone_assumed
    assert has_note(result, zone)


@pytest.mark.parametrize(("zone", "step"), [("Europe/Madrid", "h"), ("Europe/London", "30min")])
def test_numbered_periods_count_from_midnight_on_short_and_long_days(zone, step):
    times = pd.date_range("2023-03-20", "2023-11-03", freq=step, tz=zone, inclusive="left")
    periods = pd.Series(1, times).groupby(times.date).cumsum()
    result = read_content(format_table("date,period,y", times.date, periods, range(len(times))))
    assert result.dataset.columns["y"].tolist() == list(range(len(times)))
    assert list(result.dataset.grid.get_wall_times(range(len(times)))) == list(
        times.tz_localize(None)
    )


def test_zone_inferred_from_offsets_applies_to_the_next_dst_change():
    times = pd.date_range("2023-03-20", "2023-10-28", freq="h", tz="Europe/Berlin")
    grid = read_content(format_table("t,y", times, range(len(times)))).dataset.grid
    assert grid.format_labels([len(times) + 47]) == ["2023-10-29T23:00:00+01:00"]


def test_a_stated_zone_turns_utc_into_local_time():
    text = format_table("time (UTC),y", ["2024-07-01 10:00", "2024-07-01 11:00"], [1, 2])
    assert next(iter(read_series(text, timezone="asia/tokyo"))) == "2024-07-01T19:00:00+09:00"
    assert "not a time zone" in capture_error(text, timezone="Mars/Olympus")


def test_outlier_date_is_named_in_the_error():
    days = [*pd.date_range("2024-01-01", periods=30).astype(str), "2204-01-31"]
    assert "2204-01-31" in capture_error(format_table("d,y", days, range(31)))


def test_an_impossible_date_is_left_out_with_its_line():
    days = list(pd.date_range("2024-02-01", periods=28).astype(str))
    result = read_content(format_table("d,y", [*days, "2024-02-30"], range(29)))
    assert result.column_statistics["y"].observations == 28
    assert has_note(result, 'line 30 ("2024-02-30")')


def test_a_53rd_week_that_iso_lacks_means_weeks_from_sunday():
    result = read_series(format_table("year,week,y", [2014, 2014, 2015], [52, 53, 1], range(3)))
    assert list(result) == ["2014-12-21", "2014-12-28", "2015-01-04"]


def test_days_that_count_from_zero_start_at_the_date_above_them():
    result = read_series(
        "# Start date: 20240130\n" + format_table("Nth day,y", ["0000", "0001", "0002"], [5, 7, 6])
    )
    assert list(result) == DAYS


def test_a_thirteenth_month_is_the_years_total():
    cells = [f"{year}{month:02}" for year in (2022, 2023) for month in range(1, 14)]
    assert list(read_series(format_table("YYYYMM,y", cells, range(26))))[11:13] == [
        "2022-12-01",
        "2023-01-01",
    ]
