"""Tables with repeated rows, sections, flags, identifiers or a second table."""

from itertools import pairwise

import pytest

from tests.data.files import capture_question, format_table, read_content, read_series

DAYS = [f"2024-05-{day:02}" for day in range(1, 21)]
MONTHS = [f"2023-{month:02}" for month in range(1, 13)]
COAL, WIND = list(range(500, 512)), list(range(200, 224, 2))
TOTAL = [coal + wind for coal, wind in zip(COAL, WIND, strict=True)]


def build_wide_table(*rows):
    lines = (",".join(map(str, [label, *values])) for label, values in rows)
    return "\n".join([",".join(["fuel", *MONTHS]), *lines])


def test_a_repeated_row_and_a_total_are_not_added_to_the_parts():
    text = build_wide_table(("UK: all fuels", TOTAL), ("coal", COAL), *[("wind", WIND)] * 2)
    assert capture_question(text).option == "series"
    assert list(read_series(text, series=("fuel=wind",)).values()) == WIND
    assert list(read_series(text, combine="sum").values()) == TOTAL


def test_a_name_with_a_total_word_is_a_part_unless_it_adds_up():
    text = build_wide_table(("All Saints", TOTAL), ("Soho", COAL), ("Bank", COAL))
    assert read_series(text, combine="sum")["2023-01-01"] == TOTAL[0] + 2 * COAL[0]


def test_a_label_that_repeats_with_other_values_still_asks_for_the_series():
    text = build_wide_table(("coal", COAL), ("other", WIND), ("other", TOTAL))
    assert capture_question(text).option == "series"


def test_a_long_panel_with_a_repeated_series_asks_for_the_series():
    shops = [shop for shop in "ABCC" for _ in DAYS]
    assert (
        capture_question(format_table("date,shop,sales", DAYS * 4, shops, range(80))).option
        == "series"
    )


def test_section_headings_separate_rows_with_the_same_label():
    text = build_wide_table(
        *(("Raw", [""] * 12), ("coal", COAL), ("wind", WIND)),
        *(("Adjusted", [""] * 12), ("coal", TOTAL)),
    )
    choices = capture_question(text, series=("fuel=coal",)).choices
    assert [choice.value for choice in choices[:2]] == ["section=Raw", "section=Adjusted"]
    assert list(read_series(text, series=("fuel=coal", "section=Adjusted")).values()) == TOTAL


@pytest.mark.parametrize("flag", [" p", " e", "p", " bep", " (p)"])
def test_flagged_values_that_resemble_years_are_numbers(flag):
    values = [1900 + 37 * index % 190 for index in range(12)]
    cells = [f"{value}{flag}" for value in values]
    assert list(read_series(format_table("month,deaths", MONTHS, cells)).values()) == values
    assert list(read_series(build_wide_table(("coal", cells))).values()) == values


def test_a_flagged_year_is_a_year():
    years = [*range(2012, 2023), "2023 p"]
    assert read_series(format_table(",output", years, COAL))["2023-01-01"] == COAL[-1]


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u2009", " \u200e"])
def test_any_space_may_separate_the_parts_of_an_interval(space):
    hours = [f"2024-05-01 {hour:02}:00" for hour in range(9)]
    intervals = [f"{start}{space}to{space}{end}" for start, end in pairwise(hours)]
    actual = read_series(format_table("period,usage", intervals, range(8)))
    assert actual == read_series(format_table("period,usage", hours[:-1], range(8)))


def test_a_wider_table_below_does_not_affect_the_first():
    text = format_table("date,users", DAYS, range(20)) + "\nPage,Views,Users\nHome,5,3\nAbout,9,7\n"
    assert list(read_series(text).values()) == list(range(20))


@pytest.mark.parametrize(
    ("heading", "template"),
    [
        ("Ship to", "{} Oak St"),
        ("Adresse", "{} rue Hugo"),
        ("Contact", "+120255501{}"),
        ("Phone", "20255501{}"),
        ("House number", "{}"),
        ("Billing Zip", "100{}"),
    ],
)
def test_addresses_and_phone_numbers_are_no_measures(heading, template):
    cells = [template.format(10 + 7 * index % 20) for index in range(20)]
    result = read_content(format_table(f"date,Total,{heading}", DAYS, range(20), cells))
    assert list(result.dataset.columns) == ["Total"]


@pytest.mark.parametrize("first_id", [981, 1990])
def test_order_identifiers_are_not_years(first_id):
    ids = [f"A{first_id + index}" for index in range(100)]
    text = format_table("order id,quantity,date", ids, [2] * 100, sorted(DAYS * 5))
    assert read_series(text) == dict.fromkeys(DAYS, 10)


def test_counts_under_a_heading_such_as_phone_are_measures():
    result = read_content(format_table("date,Phone,Street", DAYS, range(0, 40, 2), range(0, 60, 3)))
    assert result.candidates == ("Phone", "Street")
