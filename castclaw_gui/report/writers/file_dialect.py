"""Detects the separator, date format and decimal mark of a file, so that an export matches it."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import product

import numpy as np

from castclaw_gui.data.formats.decoding import list_decodings
from castclaw_gui.data.formats.delimited import SEPARATORS
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.read_options import ReadOptions

SAMPLE_BYTE_COUNT, SAMPLE_ROW_COUNT = 100_000, 60
ISO_DATE_TEMPLATE, ISO_CLOCK_TEMPLATE = "{y}-{m:02}-{d:02}", " {H:02}:{M:02}"
DATE_TEMPLATES = (
    *(
        mark.join(order).replace("m", f"{{m{pad}}}").replace("d", f"{{d{pad}}}").replace("y", year)
        for year, pad in product(("{y}", "{yy:02}"), (":02", ""))
        for mark, order in product(("-", ".", "/"), ("ymd", "dmy", "mdy"))
    ),
    *("{y}{m:02}{d:02}", "{y}年{m}月{d}日", "{y}年{m:02}月{d:02}日"),
    *("{d:02}-{t:%b}-{y}", "{d:02}-{t:%b}-{yy:02}", "{d}-{t:%b}-{yy:02}"),
)
MONTH_TEMPLATES = (
    "{y}-{m:02}",
    "{m:02}/{y}",
    "{m:02}.{y}",
    "{y}{m:02}",
    "{t:%b}-{yy:02}",
    "{y}年{m}月",
)
CLOCK_TEMPLATES = tuple(
    f"{joint}{hour}:{{M:02}}{seconds}{' {t:%p}' * ('I' in hour)}"
    for joint, hour, seconds in product(" T", ("{H:02}", "{H}", "{I:02}", "{I}"), ("", ":{S:02}"))
)


@dataclass(frozen=True)
class FileDialect:
    """The separator, decimal mark, time header and time format of a delimited file."""

    separator: str = ","
    decimal: str = "."
    time_label: str = "time"
    date: str = ISO_DATE_TEMPLATE
    clock: str | None = None
    """Like `date`, a template for `format_time`. None if the file has no time of day."""


def format_time(template: str, time: datetime) -> str:
    """Return `time` formatted with `template`, a date template with an optional clock template."""
    clock = {"H": time.hour, "I": time.hour % 12 or 12, "M": time.minute, "S": time.second}
    return template.format(
        t=time, y=time.year, yy=time.year % 100, m=time.month, d=time.day, **clock
    )


def detect_dialect(content: bytes, options: ReadOptions, dataset: Dataset) -> FileDialect:
    """Return the dialect in which the times of `dataset` occur in `content`.

    If `content` is not delimited text, or no template matches, the result is ISO 8601 and a comma.
    """
    lines = _sample_lines(content, options)
    body = lines[len(lines) // 3 :]
    separator = next(
        (s for s in SEPARATORS if 2 * sum(s in line for line in body) > len(body)), ","
    )
    # A period written as a range is found by its start.
    table = [
        [cell.strip().partition(" - ")[0] for cell in next(csv.reader([line], delimiter=separator))]
        for line in lines
    ]
    cells, grid = {cell for row in table for cell in row}, dataset.grid
    offsets = np.arange(min(SAMPLE_ROW_COUNT, len(dataset))) * max(
        1, round(21_600 / grid.step_seconds)
    )
    rows = np.unique(np.clip([*offsets, *(len(dataset) - 1 - offsets)], 0, len(dataset) - 1))
    times = list(grid.get_wall_times(rows).to_pydatetime())
    period_templates = (
        (*MONTH_TEMPLATES, *["{y}"] * (grid.step % 12 == 0)) if grid.unit == "month" else ()
    )
    date = _select_template(
        (*DATE_TEMPLATES, *period_templates), times, {re.split("[ T]", cell)[0] for cell in cells}
    )
    time_template = date and _select_template(
        (date + clock for clock in ("", *CLOCK_TEMPLATES)), times, cells
    )
    clock = time_template.removeprefix(date or "") or None if time_template else None
    header = (
        time_template
        and (clock or grid.unit != "second")
        and _find_time_header(table, time_template, times)
    )
    return FileDialect(
        separator,
        _detect_decimal_mark(cells, separator, options),
        header or "time",
        date or ISO_DATE_TEMPLATE,
        clock,
    )


def _sample_lines(content: bytes, options: ReadOptions) -> list[str]:
    if len(content) > 2 * SAMPLE_BYTE_COUNT:
        head, tail = content[:SAMPLE_BYTE_COUNT], content[-SAMPLE_BYTE_COUNT:]
        content = head[: head.rfind(b"\n")] + tail[tail.find(b"\n") :]
    decodings = list_decodings(content, options.encoding)
    lines = decodings[0].text.splitlines() if decodings else []
    return [line[:10_000] for line in lines if line.strip()]


def _select_template(
    templates: Iterable[str], times: list[datetime], cells: set[str]
) -> str | None:
    match_counts = {
        template: sum(format_time(template, time) in cells for time in times)
        for template in templates
    }
    best = max(match_counts, key=match_counts.__getitem__)
    return best if match_counts[best] >= 2 else None


def _find_time_header(
    table: list[list[str]], time_template: str, times: list[datetime]
) -> str | None:
    """Return the header of the column that contains the first and last of `times`, or None.

    A column such as "Hour Ending" does not, and its header would misname period starts.
    """
    first, last = format_time(time_template, times[0]), format_time(time_template, times[-1])
    for index in range(min(12, max(map(len, table)))):
        column = [row[index] if index < len(row) else "" for row in table]
        if first in column and last in column:
            first_data_row = min(column.index(first), column.index(last))
            return (
                column[first_data_row - 1]
                if first_data_row and re.search(r"[^\W\d]{2}", column[first_data_row - 1])
                else None
            )
    return None


def _detect_decimal_mark(cells: set[str], separator: str, options: ReadOptions) -> str:
    if options.decimal:
        return "," if options.decimal == "comma" else "."
    # Three digits after a mark are ambiguous, since it may be a thousands separator.
    comma_count, point_count = (
        sum(bool(re.fullmatch(rf"-?[\d., ']*\d[{mark}](\d\d?|\d{{5,}})", cell)) for cell in cells)
        for mark in ",."
    )
    return (
        ","
        if comma_count > point_count or (comma_count == point_count and separator == ";")
        else "."
    )
