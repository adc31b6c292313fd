import csv
import io

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.report.writers.file_dialect import FileDialect
from castclaw_gui.report.writers.shaped_writer import (
    detect_input_dialect,
    format_clipboard_text,
    format_tab_separated,
    list_shapes,
    render_shaped_csv,
)
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from tests.synthetic import generate_series


def forecast_csv_text(analyst, text, horizon=24, encoding="utf-8", **options):
    path = analyst.directory / "own.csv"
    path.write_bytes(text.encode(encoding))
    task = TaskCommand(horizon=horizon, models=("seasonal-naive",))
    state = analyst.send_request(
        Request([Attachment(path, "data", ReadOptions(**options))], commands=[task])
    )
    return state, detect_input_dialect(analyst.session.record)


def generate_history(end="2024-03-03 23:00", frequency="h", name="load", label="time", **zone):
    times = pd.date_range(end=end, periods=24 * 30, freq=frequency, name=label, **zone)
    return pd.DataFrame({name: 100.25 + np.arange(len(times)) % 24}, index=times)


def parse_csv(content, separator=","):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig")), delimiter=separator))


@pytest.mark.parametrize(
    ("label", "separator", "decimal", "pattern", "encoding", "line"),
    [
        ("Zeit", ";", ",", "%d.%m.%Y %H:%M", "cp1252", "04.03.2024 00:00;100,25;"),
        ("When", ",", ".", "%m/%d/%Y %I:%M:%S %p", "utf-8", "03/04/2024 12:00:00 AM,100.25,"),
        ("When", "\t", ".", "%d/%m/%Y %H:%M", "utf-16", "04/03/2024 00:00\t100.25\t"),
        ("数据时间", ",", ".", "%Y/%m/%d %H:%M", "utf-8", "2024/03/04 00:00,100.25,"),
        ("stamp", "|", ".", "%Y-%m-%dT%H:%M:%S", "utf-8", "2024-03-04T00:00:00|100.25|"),
    ],
)
def test_export_uses_input_dialect(analyst, label, separator, decimal, pattern, encoding, line):
    text = generate_history(label=label).to_csv(sep=separator, decimal=decimal, date_format=pattern)
    state, dialect = forecast_csv_text(analyst, text, encoding=encoding)
    header, first, *_ = render_shaped_csv(state, "long", dialect).decode("utf-8-sig").splitlines()
    assert header.startswith(separator.join([label, "load", "q10"])) and first.startswith(line)


@pytest.mark.parametrize("shape", ["long", "day", "series"])
def test_every_shape_reads_back_as_the_forecast(analyst, shape):
    text = generate_history().to_csv(sep=";", decimal=",", date_format="%Y-%m-%d %H:%M")
    state, dialect = forecast_csv_text(analyst, text, horizon=72)
    options = ReadOptions(series=("time=load",) if shape == "series" else ())
    dataset = read_dataset(render_shaped_csv(state, shape, dialect), "f.csv", options).dataset
    assert next(iter(dataset.columns.values())) == pytest.approx(analyst.numbers.point)
    assert dataset.grid.format_labels([0]) == ["2024-03-04T00:00:00"]


def test_hour_ending_header_is_not_used_for_start_times(analyst):
    table = generate_history(end="2024-03-04 00:00", label="Hour Ending")
    state, dialect = forecast_csv_text(analyst, table.to_csv(date_format="%m/%d/%Y %H:%M"))
    header, first, *_ = parse_csv(render_shaped_csv(state, "long", dialect))
    assert (header[0], first[0]) == ("time", "03/04/2024 00:00")


def test_repeated_dst_hour_gets_extra_column(analyst):
    table = generate_history(end="2024-10-26 23:00", tz="Europe/Berlin")
    state, dialect = forecast_csv_text(
        analyst, table.to_csv(), horizon=49, timezone="Europe/Berlin"
    )
    header, long_day, next_day = parse_csv(render_shaped_csv(state, "day", dialect))
    assert header[-1] == "02:00 (repeated)" and next_day[-1] == ""
    assert float(long_day[-1]) == pytest.approx(analyst.numbers.point[3])
    times = [row[0] for row in parse_csv(render_shaped_csv(state, "long", dialect))]
    assert times[3:5] == ["2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"]


def test_monthly_data_keeps_month_format_and_rejects_day_shape(analyst):
    text = generate_history(frequency="MS", label="Month").to_csv(date_format="%Y-%m")
    state, dialect = forecast_csv_text(analyst, text, horizon=2)
    assert parse_csv(render_shaped_csv(state, "series", dialect))[0] == [
        "Month",
        "2024-04",
        "2024-05",
    ]
    assert list_shapes(state) == ["long", "series", "input"]
    with pytest.raises(InvalidInputError, match="less than a day"):
        render_shaped_csv(state, "day", dialect)


def test_a_name_like_a_formula_stays_text_in_a_file_and_on_the_clipboard(analyst):
    state = analyst.start_run(generate_series().rename(columns={"load": "=1+1"}), target="=1+1")
    assert parse_csv(render_shaped_csv(state, "long", FileDialect()))[0][1] == "'=1+1"
    assert (
        format_clipboard_text(state, "series", FileDialect()).splitlines()[1].startswith("'=1+1\t")
    )


def test_a_pasted_table_keeps_its_cells_and_its_negative_numbers():
    text = format_tab_separated([["a\tb", " @x", "-2.5%", -1.5, float("nan")]], decimal=",")
    assert text == '"a\tb"\t\' @x\t-2.5%\t-1,5\t\n'
