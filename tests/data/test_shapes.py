"""Long, wide and pivoted tables, transaction logs, and files with issue times."""

import numpy as np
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

DAYS = list(pd.date_range("2024-01-01", periods=10).astype(str))
LONG = format_table("date,store,sales", DAYS * 2, ["007"] * 10 + ["012"] * 10, range(20))


def test_multiple_series_raise_a_question_whose_answer_selects_one():
    actual_question = capture_question(LONG)
    assert [choice.value for choice in actual_question.choices] == [
        "store=007",
        "store=012",
        "store=*",
    ]
    assert list(read_series(LONG, series=(actual_question.choices[1].value,)).values()) == list(
        range(10, 20)
    )


def test_series_under_two_keys_are_asked_for_one_key_after_the_other():
    text = format_table(
        "date,land,kind,y",
        DAYS * 4,
        ["N"] * 20 + ["S"] * 20,
        (["a"] * 10 + ["b"] * 10) * 2,
        range(40),
    )
    first = capture_question(text).choices[1].value
    second = capture_question(text, series=(first,)).choices[1].value
    assert read_series(text, series=(first, second))[DAYS[0]] == 30


def test_series_can_be_added_up_instead():
    assert read_series(LONG, combine="sum")[DAYS[1]] == 1 + 11


def test_a_total_among_the_series_is_not_added_twice():
    text = format_table(
        "date,store,sales",
        DAYS * 3,
        ["A"] * 10 + ["B"] * 10 + ["Total"] * 10,
        [1] * 10 + [2] * 10 + [3] * 10,
    )
    assert read_series(text, combine="sum")[DAYS[0]] == 3


def test_an_unknown_series_is_refused_with_those_that_exist():
    assert '"007" and "012"' in capture_error(LONG, series=("store=7",))


def test_log_is_summed_by_day_with_zero_for_days_without_rows():
    times = ["01 09:13", "01 17:40", "02 08:02", "04 12:31", "04 12:31", "04 19:55", "05 10:10"]
    result = read_content(
        format_table(
            "order id,time,quantity,unit price",
            range(101, 108),
            [f"2024-01-{t}" for t in times],
            range(1, 8),
            [2, 4] * 3 + [2],
        ),
        target="quantity",
    )
    assert result.dataset.columns["quantity"].tolist() == [3, 3, 0, 15, 7]
    assert result.dataset.columns["unit price"][0] == 3
    assert result.column_statistics["quantity"].observations == 7


def test_unknown_aggregation_raises_a_question():
    text = format_table("date,x", DAYS * 2, range(20))
    actual_question = capture_question(text)
    assert actual_question.option == "combine"
    assert "10 on 2024-01-01" in actual_question.choices[0].label
    assert read_series(text, combine="mean")[DAYS[0]] == 5


def test_duplicate_row_counts_once_and_a_rare_conflict_is_averaged():
    assert read_series(format_table("date,sales", DAYS * 2, [*range(10)] * 2))[DAYS[3]] == 3
    result = read_content(format_table("date,sales", [*DAYS, DAYS[3]], [*range(10), 5]))
    assert result.dataset.columns["sales"][3] == 4
    assert has_note(result, "averaged")


def test_aggregation_omits_incomplete_periods():
    days = pd.date_range("2024-01-20", "2024-05-10")
    result = read_series(format_table("date,sales", days, [1] * len(days)), frequency="month")
    assert result == {"2024-02-01": 29, "2024-03-01": 31, "2024-04-01": 30}


@pytest.mark.parametrize(
    "headings",
    [
        [f"H{n}" for n in range(1, 25)],
        list(range(24)),
        list(range(1, 25)),
        [f"Hour {n}" for n in range(1, 25)],
        [f"{n}:00" for n in range(1, 25)],
        [f"{n % 24}:00" for n in range(1, 25)],
        [f"{n:02}-{n + 1:02}" for n in range(24)],
        [f"{n % 12 or 12} {'AP'[n // 12]}M" for n in range(24)],
    ],
)
def test_hour_columns_are_unpivoted(headings):
    rows = [",".join(map(str, [*range(24 * day, 24 * day + 24), 1000])) for day in range(3)]
    result = read_series(format_table(f"Date,{','.join(map(str, headings))},Total", DAYS[:3], rows))
    hours = pd.date_range(DAYS[0], periods=72, freq="h").strftime("%Y-%m-%dT%H:%M:%S")
    assert result == dict(zip(hours, range(72), strict=True))


QUARTERS = dict(
    zip(pd.date_range("2022", periods=8, freq="QS").astype(str), range(1, 9), strict=True)
)


@pytest.mark.parametrize(
    "text",
    [
        "Year,Q1,Q2,Q3,Q4,Annual\n2022,1,2,3,4,10\n2023,5,6,7,8,26\n",
        "t,y\n" + "".join(f"{2022 + n // 4}KW0{n % 4 + 1},{n + 1}\n" for n in range(8)),
        " Q   YR    y\n" + "".join(f" Q{n % 4 + 1} {2022 + n // 4}  {n + 1}\n" for n in range(8)),
        "Quarter,2022,2023\nQ1,1,5\nQ2,2,6\nQ3,3,7\nQ4,4,8\nTotal,10,26\n",
        "GDP\n,2022,,,,2023,,,\n,Q1,Q2,Q3,Q4,Q1,Q2,Q3,Q4\nAll,1,2,3,4,5,6,7,8\n",
        "x,2022Q1,2022Q2,2022Q3,2022Q4,2022,2023Q1,2023Q2,2023Q3,2023Q4,2023\nA,1,2,3,4,10,5,6,7,8,26\n",
        "Year,Quarter,y\n2022,Q1,1\n,Q2,2\n,Q3,3\n,Q4,4\n,Total,10\n2023,Q1,5\n,Q2,6\n,Q3,7\n,Q4,8\n,,26\n",
        "Period,y\n2022 Q1,1\nQ2,2\nQ3,3\nQ4,4\n2023 Q1,5\nQ2,6\nQ3,7\nQ4,8\n",
        "Period,y\n2022,\nQ1,1\nQ2,2\nQ3,3\nQ4,4\n2023,\nQ1,5\nQ2,6\nQ3,7\nQ4,8\n",
    ],
)
def test_quarters_in_any_arrangement_give_one_series(text):
    assert read_series(text) == QUARTERS


def test_year_columns_are_unpivoted_for_each_country():
    text = "Source,Census\n\nCountry,Code,2020 [YR2020],2021 [YR2021],2022 [YR2022],\n"
    text += "A,1,2001,2002,2003,\nB,2,4,..,6,\n"
    assert capture_question(text).choices[0].value == "Country=A"
    assert read_series(text, series=("country=b",)) == {"2020-01-01": 4, "2022-01-01": 6}


def test_days_across_the_columns_skip_those_that_a_month_lacks():
    rows = [",".join(["1"] * days + [""] * (31 - days)) for days in (31, 28, 31)]
    result = read_series(
        format_table(
            "year,month," + ",".join(f"d{n}" for n in range(1, 32)), [2023] * 3, [1, 2, 3], rows
        )
    )
    assert list(result) == list(pd.date_range("2023-01-01", "2023-03-31").astype(str))


def test_a_value_with_an_issue_time_is_not_known_before_it():
    result = read_content(
        "issued,date,temp\n2024-01-01,2024-01-03,1\n2024-01-01,2024-01-04,2\n"
        "2024-01-02 18:00,2024-01-03,3\n2024-01-02 18:00,2024-01-04,4\n"
    )
    rows = np.arange(2)
    assert get_values_by_time(result.dataset, "temp") == {"2024-01-03": 3, "2024-01-04": 4}
    assert np.isnan(result.dataset.get_published_values("temp", rows, -3)).all()
    assert result.dataset.get_published_values("temp", rows, -1).tolist() == [1, 2]
    assert result.dataset.get_published_values("temp", rows, 0).tolist() == [3, 4]


@pytest.mark.parametrize(
    "names", ["issue_date,forecast_date", "date,forecast_date", "forecast_date,date"]
)
def test_the_earlier_of_two_times_is_the_issue(names):
    issues, times = [DAYS[n // 3] for n in range(12)], [DAYS[n // 3 + n % 3 + 1] for n in range(12)]
    result = read_content(format_table(f"{names},temp", issues, times, range(12)))
    assert result.time == names.split(",")[1]
    assert result.dataset.get_published_values("temp", np.arange(3), -1).tolist() == [0, 1, 2]


def test_the_creation_time_of_orders_is_no_issue_time():
    times = [f"{DAYS[n // 4]} {9 + n % 4 // 2 * 5}:{10 + n // 2 * 3}" for n in range(20)]
    result = read_series(format_table("Paid at,Created at,Quantity", times, times, [1, 2] * 10))
    assert result == dict.fromkeys(DAYS[:5], 6)


def test_a_target_in_every_third_row_has_its_own_step():
    months = pd.date_range("2020-01-01", periods=24, freq="MS")
    result = read_content(
        format_table(
            "month,gdp,prices", months, [n if n % 3 == 0 else "" for n in range(24)], range(24)
        ),
        target="gdp",
    )
    assert result.dataset.grid.frequency == "P3M"
    assert result.dataset.columns["gdp"].tolist() == list(range(0, 24, 3))


def test_months_of_a_financial_year_roll_over_or_are_refused():
    heading = "Year,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,Jan,Feb,Mar"
    rows = [",".join(map(str, range(first, first + 12))) for first in (0, 12)]
    months = pd.date_range("2019-04-01", periods=24, freq="MS").astype(str)
    assert read_series(format_table(heading, ["2019-20", "2020-21"], rows)) == dict(
        zip(months, range(24), strict=True)
    )
    assert "turn of the year" in capture_error(format_table(heading, [2019, 2020], rows))


def test_a_first_value_that_looks_like_a_year_makes_no_heading():
    text = "date,sales\n2000-01-01,1600\n" + "".join(f"2000-01-0{d},0\n" for d in range(2, 9))
    assert sum(read_series(text).values()) == 1600
    assert sum(read_series(text.replace(",0", ",-5952")).values()) == 1600 - 7 * 5952
