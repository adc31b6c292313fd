"""The summary of a file distinguishes its rows from the steps of its dataset."""

import io

import pandas as pd
import pytest

from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import describe_reading
from tests.planning_data import generate_budgeted_sales

KEYS = ("region", "product")
SALES = generate_budgeted_sales().drop(columns="budget").dropna()
ONE_SERIES = SALES[["month", "units"]].head(40)
WIDE = SALES.astype({"month": str}).pivot(index=KEYS, columns="month", values="units").reset_index()
QUARTER_HOURS = pd.DataFrame(
    {"time": pd.date_range("2024-01-01", periods=50, freq="15min"), "load": range(50)}
)


@pytest.mark.parametrize(
    ("table", "keys", "expected"),
    [
        (ONE_SERIES, (), "has 40 rows, one every month,"),
        (SALES, KEYS, "has 240 rows and covers 40 months,"),
        (WIDE, KEYS, "has 6 rows and covers 40 months,"),
        (QUARTER_HOURS.drop(7), (), "has 49 rows and covers 50 steps of 15 minutes,"),
    ],
)
def test_the_summary_counts_the_rows_of_the_file(table, keys, expected):
    reading = read_dataset(table.to_csv(index=False).encode(), "a.csv", ReadOptions(by=keys))
    assert expected in describe_reading(reading, "a.csv")


def test_the_rows_of_concatenated_sheets_are_added():
    with pd.ExcelWriter(stream := io.BytesIO()) as writer:
        ONE_SERIES[:25].to_excel(writer, sheet_name="first", index=False)
        ONE_SERIES[25:].to_excel(writer, sheet_name="second", index=False)
    assert read_dataset(stream.getvalue(), "a.xlsx", ReadOptions()).row_count == 40
