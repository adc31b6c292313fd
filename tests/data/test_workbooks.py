"""Workbook cells and sheets that do not read as they appear."""

import io
from datetime import date, time, timedelta

import pytest
import xlsxwriter

from tests.data.files import capture_error, format_table, has_note, read_content, read_series

DAYS = [date(2024, 3, 1) + timedelta(index) for index in range(20)]
SALES = {day.isoformat(): 50.0 + index % 7 for index, day in enumerate(DAYS)}


def build_workbook(edit, **options):
    """Return a workbook of dates and sales, after `edit(book, sheet)`."""
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "yyyy-mm-dd", **options}) as book:
        sheet = book.add_worksheet("Sales")
        sheet.write_column(0, 0, ["date", *DAYS])
        sheet.write_column(0, 1, ["sales", *SALES.values()])
        edit(book, sheet)
    return stream.getvalue()


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("number_format", ["hh:mm", "[h]:mm"])
def test_hour_24_reads_as_in_csv(number_format, date_1904):
    rows = [(day, hour, 100 * day.day + hour) for day in DAYS[:3] for hour in range(1, 25)]

    def write_hours(book, sheet):
        clock_format = book.add_format({"num_format": number_format})
        sheet.write_row(0, 0, ["date", "time", "load"])
        for index, (day, hour, load) in enumerate(rows, 1):
            sheet.write_row(index, 0, [day, None, load])
            sheet.write_number(index, 1, hour / 24, clock_format)

    text = "date,time,load\n" + "".join(f"{day},{hour}:00,{load}\n" for day, hour, load in rows)
    actual = read_series(build_workbook(write_hours, date_1904=date_1904))
    assert actual == read_series(text)
    assert actual["2024-03-01T23:00:00"] == 124


@pytest.mark.slow
@pytest.mark.parametrize("address", ["XFD4", "A1048576", "XFD1048576", "AAA90000"])
@pytest.mark.parametrize("value", [" ", 7])
def test_distant_cell_is_skipped(address, value):
    content = build_workbook(lambda _, sheet: sheet.write(address, value))
    assert read_series(content) == SALES
    assert has_note(read_content(content), address)


@pytest.mark.parametrize(
    ("number_format", "value", "expected"),
    [
        ("[h]:mm:ss", timedelta(seconds=205), 205),
        ("[h]:mm", timedelta(hours=31, minutes=5), 111_900),
        ("mm:ss", time(0, 3, 25), 205),
    ],
)
def test_durations_are_read_in_seconds(number_format, value, expected):
    def write_durations(book, sheet):
        sheet.write(0, 1, "response")
        sheet.write_column(1, 1, [value] * 20, book.add_format({"num_format": number_format}))

    assert read_series(build_workbook(write_durations)) == dict.fromkeys(SALES, expected)


def test_a_duration_beside_numbers_is_read_and_a_clock_time_is_not():
    clocks = [f"06:{minute:02}:10" for minute in range(20)]
    result = read_content(
        format_table("date,calls,sunrise,talk time", DAYS, SALES.values(), clocks, clocks)
    )
    assert result.candidates == ("calls", "talk time")
    assert result.dataset.columns["talk time"][1] == 6 * 3600 + 70


def write_formulas(column, value):
    def edit_workbook(_, sheet):
        for row in range(1, 21):
            sheet.write_formula(row, column, "=1+1", None, value)

    return edit_workbook


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("saved_value", ["", 0])
def test_formulas_without_saved_values_are_named_as_the_cause(column, saved_value):
    content = build_workbook(write_formulas(column, saved_value))
    assert "formulas with no saved values" in capture_error(content)


def test_formulas_with_saved_values_are_read():
    assert read_series(build_workbook(write_formulas(1, 2))) == dict.fromkeys(SALES, 2)


def test_a_column_of_unsaved_formulas_is_not_replaced_by_another_target():
    def add_revenue(book, sheet):
        sheet.write(0, 2, "revenue")
        write_formulas(2, "")(book, sheet)

    content = build_workbook(add_revenue)
    assert read_content(content).target is None
    assert read_series(content, target="sales") == SALES
    assert '"revenue" has formulas' in capture_error(content, target="revenue")


def test_a_hidden_sheet_is_read_only_by_name():
    def add_hidden_sheet(book, _):
        hidden = book.add_worksheet("Old")
        hidden.write_column(0, 0, ["date", *DAYS])
        hidden.write_column(0, 1, ["sales", *[1] * 20])
        hidden.hide()

    content = build_workbook(add_hidden_sheet)
    assert read_series(content) == SALES
    assert read_series(content, sheet="old") == dict.fromkeys(SALES, 1)
