"""A random series, written in a random form, reads back as itself or raises a question."""

import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from castclaw_gui.domain.question import AmbiguousInputError
from tests.data.files import read_content

DATES = {
    "%Y-%m-%d": "ymd",
    "%Y/%m/%d": "ymd",
    "%Y%m%d": "ymd",
    "%d/%m/%Y": "dmy",
    "%m/%d/%Y": "mdy",
    "%d.%m.%Y": "dmy",
    "%d/%m/%y": "dmy",
    "%m/%d/%y": "mdy",
    "%d-%b-%y": "dmy",
    "%B %d, %Y": "mdy",
}
CLOCKS = [" %H:%M", " %H:%M:%S", " %I:%M %p"]
MARKS = [("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ","), ("'", ".")]
TITLES = [[], [["Sales report"], []], [["Exported", "2024-03-05"], ["Unit", "EUR"], []]]


@pytest.mark.slow
@settings(derandomize=True, max_examples=250, deadline=None, database=None)
@given(st.data())
def test_series_round_trips_through_any_format(data):
    def draw_choice(choices):
        return data.draw(st.sampled_from(list(choices)))

    step = draw_choice(["15min", "h", "D", "B", "W-THU", "MS", "ME", "QS", "YS"])
    start = data.draw(st.dates(pd.Timestamp("1975").date(), pd.Timestamp("2004").date()))
    times = pd.date_range(start, periods=data.draw(st.integers(8, 40)), freq=step)
    decimals, size = draw_choice(range(5)), draw_choice([10**2, 10**4, 10**8])
    integers = st.integers(-size, size).filter(lambda n: "99" not in str(n))
    numbers = [data.draw(integers) / 10**decimals for _ in times]

    form = draw_choice(DATES)
    cells = times.strftime(form + (draw_choice(CLOCKS) if step in ("15min", "h") else ""))
    thousands, point = draw_choice(MARKS)
    marks = str.maketrans({",": thousands, ".": point})
    sign = draw_choice(["{}", "{}", "{} €", "${}"])
    rows = [
        [c, sign.format(f"{n:,.{decimals}f}".translate(marks))]
        for c, n in zip(cells, numbers, strict=True)
    ]
    case = draw_choice([str, str.upper, str.lower])
    lines = [
        *draw_choice(TITLES),
        ["Date", "Sales"],
        *rows[:: draw_choice([1, -1])],
        *draw_choice([[], [["Total", "1"]]]),
    ]
    stream = io.StringIO()
    csv.writer(
        stream,
        delimiter=draw_choice(",;\t|"),
        lineterminator=draw_choice(["\n", "\r\n", "\r"]),
        quoting=draw_choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows([case(cell) for cell in line] for line in lines)
    content = draw_choice([bytes, gzip.compress])(
        stream.getvalue().encode(draw_choice(["utf-8", "utf-8-sig", "utf-16"]))
    )

    expected_answers = {"date_order": DATES[form], "decimal": "point" if point == "." else "comma"}
    answers = {}
    while True:
        try:
            result = read_content(content, **answers)
            break
        except AmbiguousInputError as error:
            option = error.question.option
            assert option not in answers
            assert expected_answers[option] in [choice.value for choice in error.question.choices]
            answers[option] = expected_answers[option]
    assert result.dataset.columns[case("Sales")].tolist() == numbers
    assert list(result.dataset.grid.get_times(range(len(times)))) == list(times)
