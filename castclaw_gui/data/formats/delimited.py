"""Splits delimited text into cells, and detects its separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import batched

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from castclaw_gui.data.cells.number_parser import is_number
from castclaw_gui.data.cells.text_table import (
    SheetCells,
    TextColumn,
    match_pattern,
    open_arrow_buffer,
    transpose_rows,
)
from castclaw_gui.data.time.date_parser import is_date
from castclaw_gui.domain.size_limits import check_shape
from castclaw_gui.system.errors import InvalidInputError

SEPARATORS = "\t;|,"
WHITESPACE_SEPARATORS = (r"\s{2,}", r"\s+")
SAMPLE_LENGTH = 200_000


def parse_delimited(text: str, name: str) -> SheetCells:
    """Split `text` into cells. Raise `InvalidInputError` for an unclosed quotation mark."""
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", "")
    lines = text[:SAMPLE_LENGTH].split("\n")
    check_shape(text.count("\n"), 1, name)
    # Sample from the lower lines, as the first ones may be titles.
    lines = [
        line for line in lines[: -1 if len(text) > SAMPLE_LENGTH else None] if line.strip()
    ] or lines
    sample_lines = lines[len(lines) // 3 :: max(len(lines) // 15, 1)]
    try:
        if all(re.fullmatch(r'"([^"]|"")*[,;\t]([^"]|"")*"[,;]*', line) for line in sample_lines):
            # Each line in quotes: a spreadsheet opened the file as one column and saved it.
            return parse_delimited(
                "\n".join(row[0] if row else "" for row in _split_rows(text, ",")), name
            )
        separator = _detect_separator(sample_lines, lines[:100])
        width = max(
            len(row) for line in sample_lines for row in _split_rows(line or " ", separator)
        )
        check_shape(text.count("\n"), width, name)
        columns = _parse_rectangular(text, separator, width) or _parse_ragged(
            _split_rows(text, separator), name
        )
    except csv.Error:
        raise InvalidInputError(f"{name} has a quotation mark that is never closed.") from None
    if '"' in text and columns and len(columns[0]) < text.count("\n"):
        _check_quotes(columns, separator, name)
    return SheetCells(columns, "unsure" if separator == ";" else None)


def _detect_separator(lines: list[str], first_lines: list[str]) -> str:
    """Return the separator that yields the most numbers and dates."""

    def score_separator(separator: str) -> float:
        rows = [
            row for line in lines for row in _split_rows(line[:2000], separator) if len(row) > 1
        ]
        cells = [cell.strip() for row in rows for cell in row[:30]]
        clean_cells = [cell for cell in cells if not re.search("[\t;|]", cell)]
        return sum(is_number(cell) or is_date(cell) for cell in clean_cells) + len(rows) / 100

    best = max(SEPARATORS, key=score_separator)
    if score_separator(best) > len(lines) / 2:
        return best

    def check_field_counts(pattern: str) -> tuple[bool, bool]:
        """Return whether most rows have one field count, and whether a header has it too."""
        counts = Counter(len(_split_on_whitespace(line, pattern)) for line in lines)
        width, rows = counts.most_common(1)[0]
        split_lines = (_split_on_whitespace(line, pattern) for line in first_lines)
        has_header = any(len(row) == width and not any(map(is_number, row)) for row in split_lines)
        return score_separator(pattern) >= 1.5 * len(lines) and rows > len(lines) / 2, has_header

    pattern = max(reversed(WHITESPACE_SEPARATORS), key=check_field_counts)
    return pattern if check_field_counts(pattern)[0] else best


def _split_rows(text: str, separator: str) -> Iterable[list[str]]:
    if separator in WHITESPACE_SEPARATORS:
        return (_split_on_whitespace(line, separator) for line in io.StringIO(text))
    return csv.reader(_strip_comment_quotes(text), delimiter=separator, skipinitialspace=True)


def _split_on_whitespace(line: str, pattern: str) -> list[str]:
    line = line.strip().removeprefix("#").strip()
    if '"' in line:
        return next(csv.reader([line], delimiter=" ", skipinitialspace=True))
    return re.split(
        pattern + r"(?!\s|\d\d?:\d\d)" * (pattern == WHITESPACE_SEPARATORS[1] and ":" in line), line
    )


def _strip_comment_quotes(text: str) -> Iterator[str]:
    """Yield the lines of `text`, without unbalanced quotation marks in comments."""
    return (line.replace('"', "") if line[0] == "#" and line.count('"') % 2 else line
            for line in io.StringIO(text))  # fmt: skip


def _parse_rectangular(text: str, separator: str, width: int) -> list[TextColumn] | None:
    """Parse on the fast path. Return None unless every line has `width` fields."""
    has_quotes = '"' in text
    if separator in WHITESPACE_SEPARATORS or (has_quotes and f'{separator} "' in text):
        return None
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            open_arrow_buffer(text.encode()),
            read_options=pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
            parse_options=pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [pc.utf8_trim_whitespace(column).combine_chunks() for column in table.columns]


def _parse_ragged(rows: Iterable[list[str]], name: str) -> list[TextColumn]:
    batches, height, width = [], 0, 1
    for batch in batched(rows, 10_000, strict=False):
        height, width = height + len(batch), max(width, *map(len, batch))
        check_shape(height, width, name)
        batches.append((len(batch), transpose_rows(batch)))
    return [
        pa.concat_arrays(
            [part[i] if i < len(part) else pa.nulls(size, pa.string()) for size, part in batches]
        )
        for i in range(width if batches else 0)
    ]


def _check_quotes(columns: list[TextColumn], separator: str, name: str) -> None:
    """Raise `InvalidInputError` if an unclosed quotation mark merged data lines into a cell."""
    delimiter = re.escape(separator)
    merged_lines_pattern = rf"\n[^\n]*(\d{delimiter}|{delimiter}\d)[^\n]*(\n[^\n]*{delimiter}|\n?$)"
    for column in columns:
        for row in match_pattern(column, merged_lines_pattern).nonzero()[0][:100]:
            last = column[row].as_py().rsplit("\n", 1)[-1]
            if any(is_date(cell) for cell in last.split(separator)):
                raise InvalidInputError(
                    f"Line {row + 1:,} of {name} opens a quotation and does not close it."
                )
