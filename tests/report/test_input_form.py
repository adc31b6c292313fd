"""An export in the input's form continues the input file, byte for byte."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

import castclaw_gui
from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.report.writers.file_dialect import detect_dialect
from castclaw_gui.report.writers.input_form import detect_encoding, detect_input_form
from castclaw_gui.report.writers.input_form_writer import build_table

DAYS = pd.date_range("2024-01-05", periods=16)
HOURS = pd.date_range("2024-01-05", periods=16 * 24, freq="h")
ONE_HOUR = pd.Timedelta(1, "h")


def build_wide_lines():
    headings = ",".join(f"T{hour:02}00" for hour in range(24))
    values = ",".join(f"{3000.25 + 10 * hour:.3f}" for hour in range(24))
    return [f"日期,{headings}", *(f"{day:%Y%m%d},{values}" for day in DAYS)]


def build_range_lines():
    cells = (
        f'"{t:%d.%m.%Y %H:%M} - {t + ONE_HOUR:%d.%m.%Y %H:%M}";"Süd";"1.{200 + t.hour},50"'
        for t in HOURS
    )
    return ['"Zeit";"Gebiet";"Größe"', *cells]


def build_hour_ending_lines():
    return ["Hour Ending,load", *(f"{t:%m/%d/%Y} {t.hour + 1:02}:00,{90 + t.hour}" for t in HOURS)]


def build_period_lines():
    return ["DATE,PERIOD,ND", *(f"{t:%d-%b-%y},{t.hour + 1},{900.5 + 7 * t.hour}" for t in HOURS)]


@pytest.mark.parametrize(
    ("build_lines", "shape", "encoding", "newline"),
    [
        (build_wide_lines, "day", "gbk", "\r\n"),
        (build_range_lines, "input", "utf-8-sig", "\r\n"),
        (build_hour_ending_lines, "input", "utf-16", "\n"),
        (build_period_lines, "input", "ascii", "\n"),
    ],
)
def test_export_equals_the_next_day_of_the_input(tmp_path, build_lines, shape, encoding, newline):
    lines = [line + newline for line in build_lines()]
    day_line_count = (len(lines) - 1) // len(DAYS)
    (path := tmp_path / "own.csv").write_bytes("".join(lines[:-day_line_count]).encode(encoding))
    options = {"encoding": "gbk"} if encoding == "gbk" else {}
    result = castclaw_gui.forecast(path, horizon=24, models="seasonal-naive", llm="off", **options)
    result.export(tmp_path / "out.csv", shape=shape)
    expected = "".join([lines[0], *lines[-day_line_count:]])
    assert (tmp_path / "out.csv").read_bytes() == expected.encode(encoding)
    assert result.to_csv(shape=shape) == expected


def test_a_repeated_hour_gets_an_extra_column():
    content = "\n".join(build_wide_lines()).encode()
    reading = read_dataset(content, "own.csv", ReadOptions())
    form = detect_input_form(content, ReadOptions(), reading.dataset, reading.target, ".")
    start = pd.Timestamp("2024-10-26 22:00").to_pydatetime()
    grid = reading.dataset.grid.model_copy(update={"start": start, "zone": "Europe/Berlin"})
    headings, day = build_table(form, grid, np.arange(25), np.arange(25.0))
    assert headings[-2:] == ["T2300", "T0200 (repeated)"]
    assert day == ["20241027", 0, 1, 2, *range(4, 25), 3]


@pytest.mark.parametrize(
    "name",
    ["china_load_96_columns", "china_load_gbk", "smard_load"],
)
def test_real_files_are_reproduced_from_their_values(shared, name):
    manifest = json.loads((shared / "exports/manifest.json").read_text(encoding="utf-8"))
    arguments = next(entry["args"] for entry in manifest if entry["file"] == f"{name}.csv")
    options = ReadOptions(
        **{k[2:]: v for k, v in zip(arguments[::2], arguments[1::2], strict=True)}
    )
    content = (shared / f"exports/{name}.csv").read_bytes()
    dataset = (reading := read_dataset(content, f"{name}.csv", options)).dataset
    decimal = detect_dialect(content, options, dataset).decimal
    form = detect_input_form(content, options, dataset, reading.target, decimal)
    rows = np.arange(len(dataset) - 96, len(dataset))
    table = build_table(form, dataset.grid, rows, dataset.columns[reading.target][rows])
    exported = form.text_format.encode_rows(table)
    assert exported.splitlines()[0] == content.splitlines()[0]
    written, original = (
        list(
            csv.reader(
                detect_encoding(c, form.text_format.encoding)[0].splitlines(),
                delimiter=form.text_format.separator,
            )
        )
        for c in (exported, content)
    )
    for written_row, original_row in zip(written[1:], original[1 - len(written) :], strict=True):
        assert written_row[0] and all(written_row[index] for index in form.value_indices)
        assert all(
            cell in ("", expected) for cell, expected in zip(written_row, original_row, strict=True)
        )
