"""Joins of datasets by time."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.data.join import join_datasets
from castclaw_gui.system.errors import InvalidInputError
from tests.data.files import format_table, get_values_by_time, read_content


def build_dataset(start, count, step, name="y", zone=None, first=0):
    times = pd.date_range(start, periods=count, freq=step, tz=zone)
    return read_content(format_table(f"time,{name}", times, range(first, first + count))).dataset


def join_column(base, other):
    result, notes = join_datasets(base, other, {"y": "x"})
    return result.columns["x"].tolist(), " ".join(notes)


def test_adjacent_file_extends_the_base_dataset():
    result, _ = join_datasets(
        build_dataset("2024-01-01", 10, "D"), build_dataset("2024-01-11", 2, "D"), {"y": "own"}
    )
    assert get_values_by_time(result, "own") == {"2024-01-11": 0, "2024-01-12": 1}
    assert (len(result), result.get_end_row("y")) == (12, 10)


@pytest.mark.parametrize(
    ("base_step", "other_step"), [("MS", "ME"), ("ME", "MS"), ("QS", "QE"), ("YE", "YS")]
)
def test_starts_and_ends_of_a_period_match(base_step, other_step):
    column, notes = join_column(
        build_dataset("2020-01-01", 6, base_step), build_dataset("2020-01-01", 6, other_step)
    )
    assert column == list(range(6))
    assert "was matched to" in notes


def test_a_coarser_file_is_repeated_and_a_finer_one_averaged():
    hourly, daily = build_dataset("2024-01-01", 48, "h"), build_dataset("2024-01-01", 3, "D")
    assert join_column(hourly, daily)[0] == [0] * 24 + [1] * 24 + [2] * 24
    assert join_column(daily, hourly)[0][:2] == [11.5, 35.5]


def test_join_uses_utc_with_two_zones_and_wall_time_with_one():
    berlin = build_dataset("2024-01-01 01:00", 4, "h", zone="Europe/Berlin")
    assert join_column(berlin, build_dataset("2024-01-01", 4, "h", zone="UTC"))[0] == [0, 1, 2, 3]
    column, notes = join_column(berlin, build_dataset("2024-01-01", 5, "h"))
    assert column == [1, 2, 3, 4]
    assert "by the clock" in notes


def test_repeated_dst_hour_joins_the_same_wall_time_twice():
    berlin = build_dataset("2023-10-29", 6, "h", zone="Europe/Berlin")
    assert join_column(berlin, build_dataset("2023-10-29", 5, "h"))[0] == [0, 1, 2, 2, 3, 4]


@pytest.mark.parametrize(
    ("start", "step", "cause"),
    [
        ("2024-01-01", "W", "cannot be matched"),
        ("2010-01-01", "MS", "far from"),
        ("2040-01-01", "MS", "far from"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(start, step, cause):
    with pytest.raises(InvalidInputError, match=cause):
        join_column(build_dataset("2024-01-01", 6, "MS"), build_dataset(start, 6, step))


def test_issue_times_carry_over_to_a_finer_base():
    other = read_content(
        "issued,date,y\n2024-01-01,2024-01-02,1\n2024-01-01,2024-01-03,2\n"
        "2024-01-02,2024-01-02,3\n2024-01-02,2024-01-03,4\n"
    ).dataset
    result, _ = join_datasets(build_dataset("2024-01-01", 48, "h"), other, {"y": "x"})
    assert result.get_published_values("x", np.array([30, 60]), 23).tolist() == [1, 2]
    assert result.get_published_values("x", np.array([30, 60]), 24).tolist() == [3, 4]
