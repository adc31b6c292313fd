"""Detection of the table, its column names and its numbers."""

import pandas as pd
import pytest

from tests.data.files import (
    capture_error,
    capture_question,
    format_table,
    get_values_by_time,
    has_note,
    read_content,
    read_series,
)

DAYS = ["2024-01-30", "2024-01-31", "2024-02-01", "2024-02-02"]
SALES = dict(zip(DAYS, [5, 7, 6, 9], strict=True))
ROWS = "".join(f"{day},{value}\n" for day, value in SALES.items())

LAYOUTS = {
    "title": "Sales report\n\ndate,sales\n" + ROWS,
    "title with dates": "Report,\n2024-01-30 - 2024-02-02,\ndate,sales\n" + ROWS,
    "details": "From,2024-01-30\nTo,2024-02-02\nStation,1234\ndate,sales\n" + ROWS,
    "comments": '# made by "x, y\n# on 2024-03-01\n# date,sales\n' + ROWS,
    "many comments": "# a line, and more\n" * 300 + "date,sales\n" + ROWS,
    "separator line": "sep=;\ndate;sales\n" + ROWS.replace(",", ";"),
    "units": "date,sales\n,EUR\n" + ROWS,
    "bracketed units": "when,sales\n[UTC],[kWh]\n" + ROWS,
    "total below": "date,sales\n" + ROWS + "Total,27\n\nSource: own figures, 2024\n",
    "bare total below": "date,sales\n" + ROWS + ",27\n",
    "total on top": "date,sales\nTotal,27\n" + ROWS,
    "second table": "date,sales\n" + ROWS + "\ndate,visits\n" + ROWS,
    "heading repeated": "date,sales\n" + ROWS.replace("2024-02-02", "date,sales\n2024-02-02"),
    "margin": ",,\n,date,sales\n" + "".join(f",{row}\n" for row in ROWS.split()),
    "row numbers": ",date,sales\n" + "".join(f"{n},{r}\n" for n, r in enumerate(ROWS.split())),
    "unheaded row numbers": "date,sales\n"
    + "".join(f"{n},{r}\n" for n, r in enumerate(ROWS.split(), 1)),
    "quoted lines": "".join(f'"{row}"\n' for row in ["date,sales", *ROWS.split()]),
    "spaces": "date        sales\n" + ROWS.replace(",", "     "),
    "one space": "date sales\n" + ROWS.replace(",", " "),
    "markdown": "| date | sales |\n|---|---|\n"
    + "".join(f"| {r.replace(',', ' | ')} |\n" for r in ROWS.split()),
    "gap in the heading": "date,sales\n,\n,net\n" + ROWS,
    "stacked names": "Price,sales\nTicker,ABC\nDate,\n" + ROWS,
    "across": "item," + ",".join(DAYS) + ",Total\nsales,5,7,6,9,27\ncosts,1,1,2,2,6\n",
    "side by side": "date,sales,date,costs\n"
    + "".join(f"{r},2020-01-0{n},1\n" for n, r in enumerate(ROWS.split(), 1)),
    "html": "<html><table><tr><td colspan=2>Report</td></tr><tr><th>date</th><th>sales</th></tr>"
    + "".join(f"<tr><td>{r.replace(',', '</td><td>')}<sup>1</sup></td></tr>" for r in ROWS.split()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_parse_to_the_same_series(layout):
    assert read_series(LAYOUTS[layout], target=" SALES") == SALES


def test_a_table_without_headings_keeps_its_first_row():
    assert read_series(ROWS) == SALES


def test_repeated_names_take_their_group_from_the_row_above():
    result = read_content(
        ",North,,South,\ndate,plan,actual,plan,actual\n" + ROWS.replace("\n", ",1,2,3\n")
    )
    assert list(result.dataset.columns) == [
        "North plan",
        "North actual",
        "South plan",
        "South actual",
    ]


NUMBERS = {
    "1,234.5|987|12,000|-3": [1234.5, 987, 12000, -3],
    "1.234,5|987|12.000|-3": [1234.5, 987, 12000, -3],
    "1\u00a0234,5|987|12\u202f000|−3": [1234.5, 987, 12000, -3],
    "1'234.5|987|12'000|3-": [1234.5, 987, 12000, -3],
    "$1,234.50|$987|$12,000|($3)": [1234.5, 987, 12000, -3],
    "1.234,50 €|987 €|12.000 €|-3 €": [1234.5, 987, 12000, -3],
    "R$ 1.234,50|R$ 987|R$ 12.000|-R$ 3": [1234.5, 987, 12000, -3],
    "1,23,456|987|12,000|3": [123456, 987, 12000, 3],
    "1,234|987|12,000|300": [1234, 987, 12000, 300],
    "12.5%|9%|.5%|-3%": [12.5, 9, 0.5, -3],
    "1.5K|987|2M|3B": [1500, 987, 2e6, 3e9],
    "12.5 p|9 e|7¹|３": [12.5, 9, 7, 3],
    "1,5E+03|2e-9|1E12|3": [1500, 2e-9, 1e12, 3],
}


@pytest.mark.parametrize("cells", NUMBERS)
def test_number_formats_are_parsed(cells):
    result = read_series(format_table("date\ty", DAYS, cells.split("|"), separator="\t"))
    assert list(result.values()) == NUMBERS[cells]


@pytest.mark.parametrize(
    "mark", ["NA", "-", "..", ":", "#DIV/0!", "inf", "pending", "-999", "9999.9"]
)
def test_missing_value_marker_gives_a_gap_and_a_note(mark):
    result = read_content(format_table("date,y", DAYS, [5, mark, 6, 9]))
    assert get_values_by_time(result.dataset, "y") == {DAYS[0]: 5, DAYS[2]: 6, DAYS[3]: 9}
    assert has_note(result, mark)


def test_sentinel_is_kept_if_in_range_or_requested():
    assert read_series(format_table("date,y", DAYS, [-800, -999, 600, 9]))[DAYS[1]] == -999
    assert (
        read_series(format_table("date,y", DAYS, [5, -999, 6, 9]), placeholders="keep")[DAYS[1]]
        == -999
    )


def test_ambiguous_decimal_mark_raises_a_question():
    text = format_table("date;y", DAYS, ["1.234", "2.345", "3.456", "4.567"], separator=";")
    actual_question = capture_question(text)
    assert [choice.label[:20] for choice in actual_question.choices] == [
        "Decimal point: 1.234",
        "Decimal comma: 1234,",
    ]
    assert read_series(text, decimal="comma")[DAYS[0]] == 1234


def test_decimal_mark_is_inferred_from_another_column():
    text = format_table(
        "date;y;x", DAYS, ["1.234", "2.345", "3.456", "4.567"], ["0,5"] * 4, separator=";"
    )
    assert read_series(text, target="y")[DAYS[0]] == 1234


def test_text_becomes_a_covariate_that_is_no_candidate():
    days = pd.date_range("2024-01-01", periods=8)
    result = read_content(
        format_table(
            "d,y,open,sky", days, range(8), ["Yes", "no"] * 4, ["sun", "sun", "fog", "rain"] * 2
        )
    )
    assert result.candidates == ("y",)
    assert result.dataset.columns["open"].tolist() == [1, 0] * 4
    assert result.dataset.columns["sky"].tolist() == [1, 1, 2, 3] * 2


def test_rows_past_the_last_target_value_stay_for_their_covariates():
    result = read_content(format_table("d,y,x", DAYS, [5, 7, "", ""], [1, 2, 3, 4]))
    assert result.target is None
    assert (result.dataset.get_end_row("y"), result.dataset.get_end_row("x")) == (2, 4)


def test_a_constant_series_is_a_target():
    assert read_series(format_table("d,y", DAYS, [5] * 4)) == dict.fromkeys(DAYS, 5)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "is empty"),
        (",,\n,,\n", {}, "is empty"),
        ("date,sales\n", {}, "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "picture"),
        (bytes(range(256)) * 4, {}, "not a table"),
        ("name,age\nAda,36\nBob,41\nCy,29\n", {}, "no column of dates"),
        ("id,sales\n1,2010\n2,1987\n3,2044\n", {}, "no column of dates"),
        (format_table("date,who", DAYS, "abcd"), {}, "no column of numbers"),
        ("date,sales\n2024-01-01,5\n", {}, "only one date"),
        ("date,sales\n" + ROWS, {"target": "cost"}, '"date" and "sales"'),
        ("date,sales\n" + ROWS, {"target": "date"}, "no numbers"),
        ("date,sales\n" + ROWS, {"time": "sales"}, "no dates"),
        ("date,sales\n" + ROWS, {"series": ("sales",)}, "COLUMN=VALUE"),
        ("date,sales\n" + ROWS.replace(",7", ",1,234"), {}, "Line 3"),
        ("date,sales\n" + ROWS.replace("\n", ",5\n"), {}, "more fields"),
        ("date,sales\n" + ROWS.replace(",7", ',"7'), {}, "quotation"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(content, options, cause):
    assert cause in capture_error(content, **options)
