import numpy as np
import pytest

from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.data.resample import resample_dataset
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import ReadOptions


def read_panel(text, **options):
    dataset = Dataset.from_bytes(
        read_dataset(text.encode(), "f.csv", ReadOptions(**options)).dataset.to_bytes()
    )
    return dataset, {
        dataset.parts.get_series_name(index): row
        for index, row in enumerate(dataset.get_series_values(next(iter(dataset.columns))).tolist())
    }


LONG = "date,store,sales\n" + "".join(
    f"2024-01-{day:02},{store},{day * size}\n"
    for day in range(1, 15)
    for store, size in (("010", 1), ("9", 100), ("Total", 101))
)


def test_codes_keep_their_zeros_and_a_row_of_totals_is_not_a_series():
    dataset, values_by_series = read_panel(LONG, by=("STORE",))
    assert list(values_by_series) == ["9", "010"] and dataset.columns["sales"][:2].tolist() == [
        101,
        202,
    ]
    assert resample_dataset(dataset, "week", "sales", "sum").get_series_values(
        "sales"
    ).tolist() == [
        [2800, 7700],
        [28, 77],
    ]


def test_series_question_offers_all_series():
    with pytest.raises(AmbiguousInputError) as raised:
        read_panel(LONG)
    assert (
        read_panel(LONG, series=(raised.value.question.choices[-1].value,))[1]
        == read_panel(LONG, by=("store",))[1]
    )


def test_a_missing_row_is_zero_only_in_a_file_that_writes_no_zeros():
    text = LONG.replace("2024-01-03,9,300\n", "")
    assert read_panel(text, by=("store",))[1]["9"][2] == 0
    assert np.isnan(read_panel(LONG.replace("9,300", "9,n/a"), by=("store",))[1]["9"][2])
    assert np.isnan(read_panel(text.replace("010,5\n", "010,0\n"), by=("store",))[1]["9"][2])


def test_inconsistent_letter_case_creates_no_series():
    text = LONG.replace(",9,", ",north,").replace("03,north", "03,North")
    assert read_panel(text, by=("store",))[1]["north"][2] == 300


def test_periods_across_the_columns_and_a_log_are_read_by_series():
    wide = "item,2024-01,2024-02,2024-03\na,1,2,3\nb,4,5,6\n"
    assert read_panel(wide, by=("item",))[1] == {"a": [1, 2, 3], "b": [4, 5, 6]}
    log = "date,item,quantity,order id\n" + "".join(
        f"2024-01-{n // 4 + 1:02},{'aab'[n % 3]},2,A{n}\n" for n in range(40)
    )
    assert [sum(row) for row in read_panel(log, by=("item",))[1].values()] == [54, 26]
