"""An updated dataset equals that of the whole table, however the table is cut into files."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.data.sources.source_assembly import MAX_REPLAYED_FILE_COUNT
from castclaw_gui.data.sources.source_parser import SourceParser
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from tests.analyst import Analyst

DAYS = pd.date_range("2023-11-20", periods=150)


def make_campaigns(rng):
    campaigns = rng.choice(["Regular", "Flyer", "Radio"], len(DAYS), p=[0.7, 0.2, 0.1])
    sales = rng.normal(1000, 200, len(DAYS)).round(3)
    sales[-5:] = np.nan
    return pd.DataFrame({"date": DAYS, "campaign": campaigns, "sales": sales}), {}


def make_period_totals(rng):
    days = pd.date_range("2022-01-03", periods=400)
    table = pd.DataFrame({"date": days, "sales": rng.integers(90, 110, len(days))})
    return table, {"frequency": str(rng.choice(["week", "month"])), "combine": "sum"}


def make_log(rng):
    minutes = np.sort(rng.integers(0, 40 * 1440, 1200))
    times = DAYS[0] + pd.to_timedelta(minutes, "min")
    return pd.DataFrame({"date": times, "amount": rng.uniform(5, 500, len(times)).round(2)}), {}


def make_dated_log(rng):
    table = make_log(rng)[0]
    return table.assign(date=table["date"].dt.normalize()), {}


def make_orders(rng):
    table = make_dated_log(rng)[0].drop(columns="amount")
    table["order id"] = [f"A{number}" for number in range(len(table))]
    table["item"] = rng.choice(["bolt", "nut", "screw"], len(table))
    return table.assign(quantity=rng.integers(1, 3, len(table))), {"by": ("item",)}


def make_stores(rng):
    index = pd.MultiIndex.from_product([DAYS[:60], ["North", "South", "West"]])
    table = index.to_frame(index=False, name=["date", "store"])
    table["promotion"] = rng.choice(["Off", "Flyer", "Radio"], len(table))
    table["units"] = rng.integers(1, 9, len(table))
    return table[rng.random(len(table)) < 0.95], {"by": ("store",)}


def make_summed_stores(rng):
    return make_stores(rng)[0].drop(columns="promotion"), {"combine": "sum"}


def make_clock_change(rng):
    times = pd.date_range("2023-10-24", periods=170, freq="h", tz="Europe/Berlin")
    table = pd.DataFrame({"date": times.tz_localize(None), "load": rng.integers(50, 99, 170)})
    return table, {"timezone": "Europe/Berlin"}


def make_hour_numbers(rng):
    index = pd.MultiIndex.from_product([DAYS[:12], range(1, 25)])
    table = index.to_frame(index=False, name=["date", "hour"])
    return table.assign(price=rng.normal(40, 9, len(table)).round(2)), {}


TABLE_FACTORIES = [
    make_campaigns,
    make_period_totals,
    make_log,
    make_dated_log,
    make_orders,
    make_stores,
    make_summed_stores,
    make_clock_change,
    make_hour_numbers,
]


def format_csv(table, rng=None):
    """Return the table as CSV bytes; with `rng`, in a random dialect."""
    has_clock = (table["date"] != table["date"].dt.normalize()).any()
    date_format, separator, decimal = "%Y-%m-%d", ",", "."
    if rng:
        date_format = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"])
        separator, decimal = [(",", "."), (";", ","), ("\t", ".")][rng.integers(3)]
    table = table.assign(date=table["date"].dt.strftime(date_format + " %H:%M" * bool(has_clock)))
    if rng and rng.random() < 0.5:
        table = table[rng.permutation(table.columns)]
        table = table.map(lambda cell: cell.upper() if isinstance(cell, str) else cell)
        table = table.rename(columns=str.upper)
    return table.to_csv(index=False, sep=separator, decimal=decimal).encode()


def cut_table(table, layout, rng):
    """Return the files of one layout. The last but one has a few rows only."""
    row_count = len(table)
    ends = np.sort(rng.choice(np.arange(row_count * 6 // 10, row_count - 4), 2, replace=False))
    ends = [*ends, ends[-1] + rng.integers(1, 4), row_count]
    starts = {
        "cumulative": [0] * 4,
        "overlapping": [0, *(end - rng.integers(1, 40) for end in ends[:-1])],
        "rolling": [0, *(end - row_count // 2 for end in ends[1:])],
        "disjoint": [0, *ends[:-1]],
    }[layout]
    return [table.iloc[start:end] for start, end in zip(starts, ends, strict=True)]


def assert_equal_datasets(actual, expected):
    assert (actual.grid, set(actual.columns)) == (expected.grid, set(expected.columns))
    assert bool(actual.parts) == bool(expected.parts)
    for name, values in expected.columns.items():
        np.testing.assert_allclose(actual.columns[name], values, err_msg=name)
        if expected.parts:
            assert actual.parts.keys == expected.parts.keys
            np.testing.assert_allclose(
                actual.get_series_values(name), expected.get_series_values(name)
            )


def update_with_files(directory, contents, **options):
    """Read the first content as the data and the others as updates; return the final state."""
    analyst = Analyst(directory)
    for number, content in enumerate(contents):
        path = directory / f"part{number}.csv"
        path.write_bytes(content)
        file = (
            Attachment(path, "update")
            if number
            else Attachment(path, "data", ReadOptions(**options))
        )
        state = analyst.send_request(Request([file]))
        assert not state.questions
    return state


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["cumulative", "overlapping", "rolling", "disjoint"])
@pytest.mark.parametrize("make_table", TABLE_FACTORIES)
def test_updates_equal_the_whole_table(tmp_path, make_table, layout):
    rng = np.random.default_rng([0, *f"{make_table.__name__} {layout}".encode()])
    table, options = make_table(rng)
    first, *update_parts = cut_table(table, layout, rng)
    contents = [format_csv(first), *(format_csv(part, rng) for part in update_parts)]
    expected = read_dataset(format_csv(table), "whole.csv", ReadOptions(**options)).dataset
    assert_equal_datasets(update_with_files(tmp_path, contents, **options).dataset, expected)


def format_rows(header, *rows):
    return "\n".join([header, *rows, ""]).encode()


def format_days(first, last, value=lambda day: 100 + day, header="date,sales"):
    """Return a daily CSV of January 2024."""
    return format_rows(header, *(f"2024-01-{d:02},{value(d)}" for d in range(first, last + 1)))


def get_values(state, name="sales"):
    return state.dataset.columns[name].tolist()


@pytest.mark.parametrize("row_count", [1, 2])
@pytest.mark.parametrize(("step", "zone"), [("B", None), ("ME", None), ("h", "Europe/Berlin")])
def test_a_short_update_takes_the_step_of_the_data(tmp_path, step, zone, row_count):
    times = pd.date_range("2024-01-01", periods=14 + row_count, freq=step, tz=zone)
    rows = [f"{time},{index}" for index, time in enumerate(times)]
    contents = [format_rows("time,sales", *part) for part in (rows[:14], rows[14:])]
    assert get_values(update_with_files(tmp_path, contents)) == list(range(len(times)))


def test_a_short_update_takes_the_date_order_and_decimal_mark_of_the_data(tmp_path):
    first = format_rows("date;sales", *(f"{d:02}/01/2024;{1000 + d},5" for d in range(1, 32)))
    updates = [format_rows("date;sales", row) for row in ("01/02/2024;1.234", "02/01/2024;999")]
    values = get_values(update_with_files(tmp_path, [first, *updates]))
    assert (len(values), values[1], values[-1]) == (32, 999, 1234)


def test_months_match_regardless_of_the_day_of_month(tmp_path):
    first = format_rows("month,sales", *(f"2023-{month:02},{month}" for month in range(1, 13)))
    update = format_rows("month,sales", "2023-12-31,20", "2024-01-31,21")
    state = update_with_files(tmp_path, [first, update], combine="sum")
    assert get_values(state)[-3:] == [11, 20, 21]


def test_an_update_in_utc_matches_local_times(tmp_path):
    times = pd.date_range("2024-03-28", periods=130, freq="h", tz="Europe/Berlin")
    rows = [f"{time.isoformat()},{index}" for index, time in enumerate(times)]
    in_utc = [f"{time.tz_convert('UTC').isoformat()},{index}" for index, time in enumerate(times)]
    contents = [format_rows("time,sales", *part) for part in (rows[:120], in_utc[110:])]
    state = update_with_files(tmp_path, contents)
    assert (state.dataset.grid.zone, get_values(state)) == ("Europe/Berlin", list(range(130)))


def test_an_update_may_start_in_the_repeated_hour(tmp_path):
    table, options = make_clock_change(np.random.default_rng(0))
    cut = table["date"].duplicated().argmax()
    state = update_with_files(tmp_path, map(format_csv, (table[:cut], table[cut:])), **options)
    assert get_values(state, "load") == table["load"].tolist()


def test_an_update_may_be_unicode_where_the_data_was_not(tmp_path):
    contents = [
        format_days(*days, header="date,Stück").decode().encode(encoding)
        for days, encoding in (((1, 20), "cp1252"), ((21, 22), "utf-8"), ((23, 24), "cp1252"))
    ]
    assert len(get_values(update_with_files(tmp_path, contents, encoding="cp1252"), "Stück")) == 24


def test_an_update_of_another_step_is_refused(tmp_path):
    hours = format_rows("date,sales", *(f"2024-01-21 {hour:02}:00,1" for hour in range(24)))
    with pytest.raises(InvalidInputError, match="finer"):
        update_with_files(tmp_path, [format_days(1, 20), hours])


@pytest.mark.parametrize("make_table", [make_log, make_dated_log, make_orders])
def test_a_reexported_log_corrects_and_cancels_transactions(tmp_path, make_table):
    table, options = make_table(np.random.default_rng(1))
    corrected = table.drop(index=900)
    corrected.iloc[[850, 995], -1] += 7
    contents = map(format_csv, (table[:1000], corrected[800:][::-1]))
    expected = read_dataset(format_csv(corrected), "whole.csv", ReadOptions(**options)).dataset
    assert_equal_datasets(update_with_files(tmp_path, contents, **options).dataset, expected)


def make_fixed_price_log(rng):
    return make_dated_log(rng)[0].assign(amount=rng.choice([2.5, 3.0, 4.5, 7.0, 12.0], 1200))


def send_update(analyst, directory, table):
    path = directory / "update.csv"
    path.write_bytes(format_csv(table))
    return analyst.send_request(
        Request([Attachment(path, "update" if analyst.state.data else "data")])
    )


@pytest.mark.slow
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("overlap_count", [0, 1, 3, 8])
def test_a_short_overlap_in_a_log_is_merged_correctly_or_asked(tmp_path, overlap_count, direction):
    table = make_fixed_price_log(np.random.default_rng(overlap_count))
    analyst, question_count = Analyst(tmp_path), 0
    send_update(analyst, tmp_path, table[:900][::direction])
    for start, end in pairwise(range(900, 1001, 20)):
        state = send_update(analyst, tmp_path, table[start - overlap_count : end][::direction])
        if state.questions:
            question_count += 1
            assert sum(get_values(state, "amount")) == table["amount"][:start].sum()
            answer = f"repeat {overlap_count}" if overlap_count else "all new"
            state = analyst.send_request(Request(message=answer))
        assert sum(get_values(state, "amount")) == table["amount"][:end].sum()
    assert question_count > 0 if overlap_count in (1, 3) else question_count < 5


@pytest.mark.parametrize("by", [(), ("item",)])
def test_a_log_that_repeats_its_last_day_is_merged_without_a_question(tmp_path, by):
    rng = np.random.default_rng(4)
    table = make_fixed_price_log(rng)
    if by:
        table["item"] = rng.choice(["bolt", "nut", "screw", "washer"], len(table))
    start = table["date"].searchsorted(DAYS[30])
    parts = (table[: start + 8], table[start:].sort_values(["date", *by], kind="stable"))
    state = update_with_files(
        tmp_path, map(format_csv, parts), by=by, target="amount", combine="sum"
    )
    assert sum(get_values(state, "amount")) == table["amount"].sum()


def test_a_corrected_last_day_of_a_log_can_replace_the_earlier_rows(tmp_path):
    table = make_fixed_price_log(np.random.default_rng(5))
    start = table["date"].searchsorted(DAYS[30])
    corrected = table.drop(index=start + 9)
    analyst = Analyst(tmp_path)
    send_update(analyst, tmp_path, table[: start + 20])
    assert send_update(analyst, tmp_path, corrected[start:]).questions
    state = analyst.send_request(Request(message="replace"))
    assert sum(get_values(state, "amount")) == corrected["amount"].sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "time_format"),
    [("MS", "%Y-%m"), ("MS", "%b %Y"), ("MS", "%Y%m"), ("YS", "%Y"), ("D", "%d/%m/%Y")],
)
@pytest.mark.parametrize("items", [["bolt"], ["bolt", "nut", "screw"], [101, 205, 317]])
def test_a_wide_update_may_have_a_single_period_column(tmp_path, step, time_format, items):
    periods = pd.date_range("2001-01-01", periods=22, freq=step).strftime(time_format)
    values = np.random.default_rng(6).integers(10, 90, (len(items), 22))
    table = pd.DataFrame(values, pd.Index(items, name="item"), periods)
    table["Total"] = values.sum(axis=1)
    parts = (table[periods[:20]], table[[periods[20]]], table[[periods[21], "Total"]])
    state = update_with_files(tmp_path, [part.to_csv().encode() for part in parts], by=("item",))
    assert state.dataset.get_series_values("value").tolist() == values.tolist()


def test_late_transactions_are_added_to_past_days(tmp_path):
    table = make_dated_log(np.random.default_rng(3))[0]
    late = table[700::45]
    state = update_with_files(tmp_path, map(format_csv, (table.drop(index=late.index), late)))
    assert sum(get_values(state, "amount")) == pytest.approx(table["amount"].sum())


@pytest.mark.parametrize("mistyped", ["2024-01-27", "2024-01-05", "2024-04-25", "2023-11-25"])
@pytest.mark.parametrize("first_day", [1, 18])
def test_corrected_file_replaces_a_mistyped_date(tmp_path, mistyped, first_day):
    mistyped_content = format_days(18, 25).replace(b"2024-01-25", mistyped.encode())
    state = update_with_files(
        tmp_path, [format_days(1, 20), mistyped_content, format_days(first_day, 25)]
    )
    assert get_values(state) == list(range(101, 126))


def test_corrected_file_removes_a_mistyped_date_of_the_first_file(tmp_path):
    mistyped_content = format_days(1, 25).replace(b"2024-01-25", b"2024-03-25")
    assert len(update_with_files(tmp_path, [mistyped_content, format_days(1, 24)]).dataset) == 24


def test_a_constant_series_loses_no_row_to_a_rolling_file(tmp_path):
    contents = [format_days(day, day + 9, lambda _: 5) for day in (1, 2, 3)]
    contents += [format_days(day, day, lambda _: 5) for day in (13, 14)]
    assert get_values(update_with_files(tmp_path, contents)) == [5] * 14


def test_rows_after_a_long_closure_are_kept(tmp_path):
    reopened = format_days(19, 21).replace(b"2024-01-21", b"2024-03-01")
    following = format_rows("date,sales", "2024-03-02,7")
    assert len(update_with_files(tmp_path, [format_days(1, 18), reopened]).dataset) == 20
    state = update_with_files(tmp_path, [format_days(1, 18), reopened, following])
    assert get_values(state)[-2:] == [121, 7]


@pytest.mark.slow
def test_an_update_parses_a_bounded_number_of_files(tmp_path, monkeypatch):
    table, parsed_names = make_period_totals(np.random.default_rng(0))[0], []
    parse = SourceParser.parse
    monkeypatch.setattr(
        SourceParser,
        "parse",
        lambda self, file, *args, **options: (
            parsed_names.append(file.name) or parse(self, file, *args, **options)
        ),
    )
    parts = [table[:370], *(table[row : row + 1] for row in range(370, 400))]
    state = update_with_files(tmp_path, map(format_csv, parts))
    assert get_values(state) == table["sales"].tolist()
    assert max(Counter(parsed_names).values()) <= MAX_REPLAYED_FILE_COUNT + 1
