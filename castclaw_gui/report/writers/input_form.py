"""Learns how the user's file is written, so that a forecast can be written in the same form."""

import codecs
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, product

import numpy as np

from castclaw_gui.data.formats.decoding import list_decodings
from castclaw_gui.data.formats.delimited import SEPARATORS
from castclaw_gui.domain.column_names import normalize_name
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Rows
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.report.writers.csv_writer import escape_formula
from castclaw_gui.report.writers.file_dialect import (
    CLOCK_TEMPLATES,
    DATE_TEMPLATES,
    MONTH_TEMPLATES,
    format_time,
)

SAMPLE_ROW_COUNT, MAX_HEADER_LINE_COUNT, MAX_DECIMALS = 40, 30, 9
MIN_MATCH_SHARE = 0.9
NUMBER_PATTERN = re.compile(r"[-+]?[\d.,' ]*\d")
PERIOD_NUMBER_TEMPLATE = "period number"
TIME_TEMPLATES = (
    *(date + clock for date, clock in product(DATE_TEMPLATES, ("", *CLOCK_TEMPLATES))),
    *MONTH_TEMPLATES,
    *(clock[1:] for clock in CLOCK_TEMPLATES if clock[0] == " "),
    *("{y}", "{m}", "{m:02}", "{d}", "{d:02}", "{H}", "{H:02}", "{t:%b}"),
    *("{t:%Y-%m-%dT%H:%M:%SZ}", "{t:%Y-%m-%dT%H:%M%:z}"),
    *("{t:%Y-%m-%dT%H:%M:%S%:z}", "{t:%Y-%m-%d %H:%M:%S%:z}", PERIOD_NUMBER_TEMPLATE),
)
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class TimeColumn:
    """A column whose cells are a function of the row's time."""

    template: str
    is_end: bool = False
    """Whether the cell gives the end of the period."""
    is_utc: bool = False
    is_range: bool = False
    """Whether the cell is "start - end"."""
    has_hour_24: bool = False
    """Whether the end of a day is 24:00 of that day."""

    def format_cells(self, grid: Grid, rows: Rows) -> list[str]:
        """Return the cell of each of `rows`."""
        if self.is_range:
            start = replace(self, is_range=False)
            pairs = zip(
                start.format_cells(grid, rows), start.format_cells(grid, rows + 1), strict=True
            )
            return list(map(" - ".join, pairs))
        if self.template == PERIOD_NUMBER_TEMPLATE:
            days = grid.get_wall_times(rows).normalize()
            days = days.tz_localize(grid.zone, np.ones(len(days), bool), "shift_forward")
            seconds = (grid.get_times(rows) - days).total_seconds()
            return [str(int(number) + 1) for number in seconds // grid.step]
        times = grid.get_times(rows + self.is_end)
        times = times.tz_convert("UTC") if self.is_utc and grid.zone else times
        cells = [format_time(self.template, time) for time in times.to_pydatetime()]
        if self.has_hour_24:
            template = re.sub(r"\{H(:02)?\}", "24", self.template).replace("{M:02}", "00")
            starts = grid.get_times(rows).to_pydatetime()
            for index in np.flatnonzero(times == times.normalize()).tolist():
                cells[index] = format_time(template.replace("{S:02}", "00"), starts[index])
        return cells


@dataclass(frozen=True)
class TextFormat:
    """How a delimited file spells its text and its numbers."""

    encoding: str = "utf-8"
    separator: str = ","
    newline: str = "\n"
    is_quoted: bool = False
    """Whether every cell is in quotation marks."""
    decimal: str = "."
    thousands: str = ""
    decimals: int | None = None
    """The most digits after the decimal mark, or None if the numbers are not rounded."""
    is_padded: bool = False
    """Whether every number has `decimals` digits."""

    def format_number(self, value: float) -> str:
        """Return `value` as the file would spell it."""
        if not math.isfinite(value):
            return ""
        text = format(value, "z_.12g" if self.decimals is None else f"z_.{self.decimals}f")
        if self.decimals and not self.is_padded:
            text = text.rstrip("0").rstrip(".")
        return text.replace(".", self.decimal).replace("_", self.thousands)

    def encode_rows(self, rows: Iterable[Sequence[str | float]]) -> bytes:
        """Return `rows` as the bytes of a file, with formulas escaped."""
        stream = io.StringIO()
        writer = csv.writer(
            stream,
            delimiter=self.separator,
            lineterminator=self.newline,
            quoting=csv.QUOTE_ALL if self.is_quoted else csv.QUOTE_MINIMAL,
        )
        writer.writerows(
            [escape_formula(c) if isinstance(c, str) else self.format_number(c) for c in row]
            for row in rows
        )
        with suppress(UnicodeEncodeError):
            return stream.getvalue().encode(self.encoding)
        return stream.getvalue().encode("utf-8-sig")


@dataclass(frozen=True)
class InputForm:
    """The columns of a file, and how to fill them for later periods."""

    text_format: TextFormat
    headings: tuple[str, ...] = ()
    """Empty if no column could be recognised as the time."""
    cells: tuple[TimeColumn | str, ...] = ()
    """For each heading, its time or its constant text, which is empty for other measures."""
    value_indices: range = range(0)
    """The column of the target or, in a file with a row for each day, those of a day's periods."""

    @property
    def has_row_per_day(self) -> bool:
        """Whether the periods of a day lie across the columns."""
        return len(self.value_indices) > 1 and bool(self.headings)


def detect_encoding(content: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text of `content` and the codec that writes such text, or no text if binary."""
    is_binary = content.startswith((b"PK", b"PAR1", b"\xd0\xcf", b"\x1f\x8b"))
    if is_binary or not (decodings := list_decodings(content, encoding)):
        return "", "utf-8-sig"
    marked = (name for mark, name in BYTE_ORDER_MARKS.items() if content.startswith(mark))
    return decodings[0].text, next(marked, decodings[0].encoding)


def detect_input_form(
    content: bytes, options: ReadOptions, dataset: Dataset, target: str, decimal: str
) -> InputForm:
    """Return the form of `content`, which `dataset` was read from with the mark `decimal`."""
    text, encoding = detect_encoding(content, options.encoding)
    lines = [line for line in text.splitlines() if line.strip()]
    body = lines[len(lines) // 3 :][:1000]
    separator = next(
        (s for s in SEPARATORS if 2 * sum(s in line for line in body) > len(body)), ","
    )
    is_quoted = bool(body) and all(line[0] == line[-1] == '"' for line in body[:SAMPLE_ROW_COUNT])
    newline = "\r\n" if "\r\n" in text[:100_000] else "\n"
    text_format = TextFormat(encoding, separator, newline, is_quoted, decimal)
    reader, grid = csv.reader(lines, delimiter=separator), dataset.grid
    for _, headings in zip(range(MAX_HEADER_LINE_COUNT), reader, strict=False):
        if indices := _find_value_columns(headings, target, grid):
            break
    else:
        return InputForm(text_format)
    table = [
        [cell.strip() for cell in row] + [""] * (len(headings) - len(row))
        for row in reader
        if any(NUMBER_PATTERN.fullmatch(cell.strip()) for cell in row[indices.start : indices.stop])
    ]
    numbers = [row[i] for row in table[-1000:] for i in indices if NUMBER_PATTERN.fullmatch(row[i])]
    form = InputForm(_detect_precision(text_format, numbers), value_indices=indices)
    rows = np.flatnonzero(~np.isnan(dataset.get_values(target, np.arange(len(dataset)))))
    if len(indices) > 1:
        rows = rows[np.unique(grid.get_wall_times(rows).normalize(), return_index=True)[1]]
    # Unless every row is accounted for, only the latest rows are known to correspond.
    count = len(rows) if len(rows) == len(table) else min(len(rows), len(table), SAMPLE_ROW_COUNT)
    offsets = np.unique(np.linspace(-count, -1, SAMPLE_ROW_COUNT).astype(int))
    for ordered in (table, table[::-1]) if count and not dataset.parts else ():
        cells = tuple(
            ""
            if i in indices
            else _detect_column([ordered[o][i] for o in offsets], grid, rows[offsets])
            for i in range(len(headings))
        )
        if any(
            isinstance(cell, TimeColumn) and "{y" in cell.template.replace("t:%Y", "y")
            for cell in cells
        ):
            return replace(form, headings=tuple(headings), cells=cells)
    return form


def _find_value_columns(headings: list[str], target: str, grid: Grid) -> range:
    """Return the column headed `target` or else a run of one heading for each period of a day."""
    names = list(map(normalize_name, headings))
    if normalize_name(target) in names and len(names) > 1:
        index = names.index(normalize_name(target))
        return range(index, index + 1)
    if grid.unit == "second" and grid.step < DAY_SECONDS:
        for form, group in groupby(range(len(names)), lambda i: re.sub(r"\d+", "0", names[i])):
            indices = list(group)
            if "0" in form and len(indices) * grid.step == DAY_SECONDS:
                return range(indices[0], indices[-1] + 1)
    return range(0)


def _detect_precision(text_format: TextFormat, numbers: list[str]) -> TextFormat:
    digit_counts = Counter(len(number.partition(text_format.decimal)[2]) for number in numbers)
    marks = Counter(
        m for number in numbers for m in ".,' " if m != text_format.decimal and m in number
    )
    # A few values may carry the noise of binary floating point, as 0.30000000000000004 does.
    rounded_counts = [count for count in digit_counts.elements() if count <= MAX_DECIMALS]
    is_rounded = len(rounded_counts) > len(numbers) / 2
    return replace(
        text_format,
        thousands=max(marks, key=marks.__getitem__, default=""),
        decimals=max(rounded_counts) if is_rounded else None,
        is_padded=len(digit_counts) == 1,
    )


def _detect_column(cells: list[str], grid: Grid, rows: Rows) -> TimeColumn | str:
    """Return the time column that gives `cells` at `rows`, or else their constant text, if any."""
    is_constant = len(set(cells)) == 1
    if is_constant and not re.search(r"\d", cells[0]):
        return cells[0]
    scores = {
        column: sum(map(str.__eq__, column.format_cells(grid, rows), cells, strict=True))
        for index in {0, len(cells) // 2, len(cells) - 1}
        for column in _iter_matching_columns(cells[index], grid, rows[index : index + 1])
    }
    best = max(scores, key=scores.__getitem__, default=None)
    if best and scores[best] >= MIN_MATCH_SHARE * len(cells):
        return best
    return cells[0] * (is_constant and not NUMBER_PATTERN.fullmatch(cells[0]))


def _iter_matching_columns(cell: str, grid: Grid, rows: Rows) -> Iterator[TimeColumn]:
    """Yield the time columns that may give `cell` at the only row of `rows`."""
    text, is_range = cell.partition(" - ")[0], " - " in cell
    for is_utc, is_end in product((False, True)[: 1 + bool(grid.zone)], (False, True)):
        times = grid.get_times(rows + is_end)
        time = (times.tz_convert("UTC") if is_utc else times)[0].to_pydatetime()
        for template in TIME_TEMPLATES:
            if template == PERIOD_NUMBER_TEMPLATE:
                if text.isdigit() and grid.unit == "second" and not (is_utc or is_end):
                    yield TimeColumn(template)
            elif format_time(template, time) == text:
                yield TimeColumn(template, is_end, is_utc, is_range)
                if is_end and "{H" in template:
                    yield TimeColumn(template, is_end, is_utc, has_hour_24=True)
