"""The table reader. An input is a byte for its wrapping, a byte for the options, and the file."""

import csv
import io
import re
import zipfile
from contextlib import suppress

import pandas as pd

from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.data.formats import (
    parquet,  # noqa: F401  (instrumented when it is imported)
)
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import describe_reading
from castclaw_gui.system.errors import InvalidInputError
from tests.data.test_containers import ROWS, TEXT, build_archive, build_workbook
from tests.data.test_round_trip import CLOCKS, DATES

MAX_INPUT_BYTES = 6000
VOCABULARY = """date time year month day hour week quarter period sku total issued 年 月 日 时
Jan Feb Dec Mon Q1 Q4 W53 H1 FY AM PM UTC CET Z T +01:00 -23:59 24:00 23:59:60
0000 0001 1677 1900 2262 9999 99999999999999999999 1e308 1e-320 inf nan N/A -999
€ % ( ) ٣ ² ½ \ufeff <tr> <td> </td> </tr> colspan= rowspan= XFD1048576"""
TOKENS = VOCABULARY.split()
OPTIONS = [
    *[{}] * 6,
    {"by": ("sku",)},
    {"timezone": "Europe/Berlin"},
    {"frequency": "month", "combine": "sum"},
    {"frequency": "hour", "combine": "mean"},
    {"issued": "issued"},
    {"target": "sales", "time": "date"},
]
SHEET = "xl/worksheets/sheet1.xml"
with zipfile.ZipFile(io.BytesIO(build_workbook(Data=ROWS))) as _book:
    PARTS = {name: _book.read(name) for name in _book.namelist()}
ODS = {
    "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
    "META-INF/manifest.xml": "<manifest:manifest/>",
}


def build_ods_content(rows):
    return (
        '<office:document-content><table:table table:name="Data">'
        f"{rows}</table:table></office:document-content>"
    )


def _build_typed_workbook(content):
    """Return a workbook with the cells of CSV `content` as numbers and text."""

    def convert_cell(text):
        with suppress(ValueError):
            if abs(float(text)) < 1e308:
                return float(text)
        return "" if text.startswith(("=", "{", "http", "ftp", "mailto")) else text

    lines = content.decode(errors="replace").splitlines()
    return build_workbook(Data=[[convert_cell(text) for text in line.split(",")] for line in lines])


# A mutation would break an archive's checksum, so archives are also made from mutated parts.
WRAPPINGS = [
    bytes,
    lambda content: build_archive(**PARTS | {SHEET: content}),
    lambda content: build_archive(**ODS | {"content.xml": content}),
    _build_typed_workbook,
]


def _generate_texts():
    for number, form in enumerate(DATES):
        step = ["D", "h", "W", "MS", "15min", "B", "QE"][number % 7]
        clock = CLOCKS[number % 3] if step in ("h", "15min") else ""
        times = pd.date_range("2021-03-27 20:00", periods=12, freq=step).strftime(form + clock)
        stream = io.StringIO()
        rows = [[time, f"{n * 311.5:,}", n % 3] for n, time in enumerate(times)]
        csv.writer(stream, delimiter=",;\t|"[number % 4]).writerows([["date", "sales", "x"], *rows])
        yield stream.getvalue()
    for heading, row in {
        "year,month,day,hour,sales": "2024,3,1,{n},{n}.5",
        "date,time,sales": "2024-10-27,{n}:00,({n})",
        "date,sales": "2024-03-31T{n:02}:00+01:00,{n}%",
        "period,sales": "20{n:02} Q1,{n}",
        "week,sales": "2020-W{n:02},€{n}",
        "time,sales": "17000{n:02}000,{n}",
        "day,sales": "452{n:02}.25,{n}",
        "month,sales": "FY2020 P{n},{n}",
        "日期,负荷": "2024年1月{n}日,{n}",
        "Year,Jan,Feb,Mar,Apr,May,Jun": "20{n:02},1,2,{n},4,5,6",
        "date,1,2,3,4,5,6,7,8,9,10,11,12": "2024-01-{n:02},1,2,3,4,5,6,7,8,9,10,11,{n}",
        "date,00:00,06:00,12:00,18:00": "2024-01-{n:02},1,2,3,{n}",
        "sku,2024-01,2024-02,2024-03,2024-04": "a{n},1,2,3,{n}",
        "date,sku,sales": "2024-01-{n:02},a,{n}\n2024-01-{n:02},b,-999",
        "date,issued,sales": "2024-01-{n:02},2023-12-{n:02},{n}\n2024-01-{n:02},2023-12-30,1",
        "Report\n\ndate   sales": "2024-01-{n:02}   {n}",
        "<table><tr><th>date</th><th>y</th></tr>": '<tr><td colspan="1">20{n:02}<td>{n}</td></tr>',
    }.items():
        yield "\n".join([heading, *(row.format(n=n) for n in range(1, 11))])


def generate_seeds():
    texts = [text.encode() for text in _generate_texts()]
    yield from (b"\0\0" + text for text in texts)
    yield from (
        bytes([0, index]) + text for index in range(6, len(OPTIONS)) for text in texts[-4:-2]
    )
    yield from (b"\3\0" + text for text in texts[10::3])
    times = pd.date_range("2024-07-01", periods=9, freq="h", tz="America/Chicago")
    table = pd.DataFrame({"t": times, "y": range(9)})
    for content in (
        table.to_parquet(compression=None),
        TEXT.encode("utf-16"),
        build_archive(a=TEXT, b=TEXT),
        build_workbook(A=ROWS),
    ):
        yield b"\0\0" + content
    yield b"\1\0" + PARTS[SHEET]
    cell = '<table:table-cell table:number-columns-repeated="1" office:value="{}"/>'
    row = '<table:table-row table:number-rows-repeated="1">{}{}</table:table-row>'
    rows = "".join(row.format(cell.format(2000 + n), cell.format(n + 0.5)) for n in range(9))
    yield b"\2\0" + build_ods_content(rows).encode()


def mutate_input(data, random):
    """Replace a word or a number, once or in every row."""
    old = random.choice(re.findall(rb"[0-9]+|[A-Za-z]+|[^\w]", data[2:]) or [b""])
    new = random.choice(TOKENS).encode()
    pieces = data[2:].split(old or b",")
    index = random.randrange(len(pieces))
    once = old.join(pieces[:index]) + new + old.join(pieces[index:])
    return data[:2] + random.choice([once, new.join(pieces)])


def run_input(data):
    if len(data) < 2:
        return
    content = WRAPPINGS[data[0] % len(WRAPPINGS)](data[2:])
    options = dict(OPTIONS[data[1] % len(OPTIONS)])
    for _ in range(4):
        try:
            reading = read_dataset(content, "data.csv", ReadOptions(**options))
        except InvalidInputError:
            return
        except AmbiguousInputError as need:
            if not (choices := need.question.choices):
                return
            option, value = need.question.option, choices[data[1] // 16 % len(choices)].value
            options[option] = (*options.get(option, ()), value) if option == "series" else value
        else:
            describe_reading(reading, "data.csv").encode()
            assert len(Dataset.from_bytes(reading.dataset.to_bytes())) == len(reading.dataset)
            return
