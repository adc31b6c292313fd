"""Workbooks, archives, encodings and the limits."""

import gzip
import io
import sys
import zipfile
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

from castclaw_gui.data.cells.text_table import open_arrow_buffer
from castclaw_gui.data.file_reader import load_file
from castclaw_gui.domain.size_limits import MAX_COLUMN_COUNT, MAX_FILE_BYTES, MAX_ROW_COUNT
from castclaw_gui.system.errors import InvalidInputError
from tests.data.files import (
    capture_error,
    capture_question,
    format_table,
    read_content,
    read_series,
)

DAYS = [date(2024, 1, day) for day in range(1, 11)]
SALES = {day.isoformat(): n + 0.125 for n, day in enumerate(DAYS, 1)}
TEXT = format_table("date,sales", SALES, SALES.values())
ROWS = [["date", "sales"], *zip(DAYS, SALES.values(), strict=True)]


def build_workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd/mm/yyyy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for line, row in enumerate(rows):
                sheet.write_row(line + 1, 1, row)
    return stream.getvalue()


def build_archive(**files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for name, content in files.items():
            zip_file.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(TEXT.encode()),
        build_archive(readme="About these figures", data=TEXT),
        build_archive(inner=build_workbook(Data=ROWS)),
        build_workbook(Notes=[["Updated", DAYS[0]]], Empty=[], Data=ROWS),
        build_workbook(Early=ROWS[:6], Late=[ROWS[0], *ROWS[6:]]),
        build_workbook(Pasted=[[line] for line in TEXT.split()]),
        pd.Series(SALES.values(), pd.to_datetime(DAYS)).to_frame("sales").to_parquet(),
    ],
    ids=["gzip", "zip", "zipped workbook", "workbook", "sheets in turn", "one column", "parquet"],
)
def test_container_formats_parse_to_the_same_series(content):
    assert read_series(content) == SALES


def test_arrow_buffer_keeps_no_reference_to_the_python_bytes():
    content = TEXT.encode()
    reference_count = sys.getrefcount(content)
    file = open_arrow_buffer(content)
    assert sys.getrefcount(content) == reference_count and file.read() == content


def test_parquet_keeps_its_time_zone():
    times = pd.date_range("2024-07-01", periods=5, freq="h", tz="America/Chicago")
    assert (
        read_content(pd.DataFrame({"t": times, "y": range(5)}).to_parquet()).dataset.grid.zone
        == "America/Chicago"
    )


def test_sheets_with_different_columns_raise_a_question():
    content = build_workbook(Sales=ROWS, Costs=[["date", "costs"], *ROWS[1:]])
    assert [choice.value for choice in capture_question(content).choices] == ["Sales", "Costs"]
    assert read_content(content, sheet="costs").target == "costs"
    assert read_content(content, target="costs").target == "costs"


def test_sheets_with_equal_columns_and_dates_are_separate_series():
    assert (
        capture_question(build_workbook(North=ROWS, South=ROWS)).choices[1].value == "sheet=South"
    )


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf-8-sig", "Größe"),
        ("utf-16", "Größe"),
        ("cp1252", "Umsätze für Getränke"),
        ("cp1252", "Quantité vendue"),
        ("cp1251", "Объем продаж магазина"),
        ("gbk", "总有功功率"),
        ("cp932", "売上の合計"),
    ],
)
def test_column_name_is_decoded_in_the_detected_encoding(encoding, name):
    assert read_content(TEXT.replace("sales", name).encode(encoding)).target == name


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: build_archive(data=content)])
def test_oversized_or_truncated_archive_is_rejected(pack):
    assert "unpacks to more than" in capture_error(pack(b"0" * 60_000_000))
    assert "damaged" in capture_error(pack(TEXT.encode())[:-30])


def test_a_table_past_a_limit_is_refused_with_the_limit():
    assert f"{MAX_COLUMN_COUNT:,}" in capture_error(
        TEXT.replace("\n", ",1" * MAX_COLUMN_COUNT + "\n")
    )
    assert f"{MAX_ROW_COUNT:,}" in capture_error(b"1\n" * (MAX_ROW_COUNT + 1))


@pytest.mark.slow
def test_two_thousand_columns_are_read():
    names = ",".join(f"meter {n}x" for n in range(2000))
    assert (
        len(
            read_content(
                format_table(f"date,{names}", DAYS, [",".join([str(n)] * 2000) for n in range(10)])
            ).candidates
        )
        == 2000
    )


def test_a_path_that_cannot_be_loaded_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    for name, cause in {"": "folder", "none.csv": "no file", "huge.csv": "950 MB"}.items():
        with pytest.raises(InvalidInputError, match=cause):
            load_file(tmp_path / name)


@pytest.mark.slow
def test_infinite_device_is_read_only_up_to_the_size_limit():
    with pytest.raises(InvalidInputError, match="950 MB"):
        load_file(Path("/dev/zero"))


def test_utf_8_with_many_symbols_is_not_detected_as_a_code_page():
    text = "Date,Sales 👨‍🎨\n" + "".join(f"2024-01-{d:02},{d}\u00a0394 €\n" for d in range(1, 9))
    assert read_content(text.encode()).dataset.columns["Sales 👨‍🎨"][0] == 1394
