"""Writes the forecast in a chosen shape and the user's dialect, for a file or the clipboard."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Rows
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.series_results import SeriesResults, load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.layouts import round_forecast
from castclaw_gui.report.writers.csv_writer import (
    DECILE_NAMES,
    escape_formula,
    get_quantile_columns,
    round_arrays,
)
from castclaw_gui.report.writers.file_dialect import (
    ISO_CLOCK_TEMPLATE,
    ISO_DATE_TEMPLATE,
    FileDialect,
    detect_dialect,
    format_time,
)
from castclaw_gui.system.errors import InvalidInputError

Shape = Literal["long", "day", "series", "input"]
SHAPE_DESCRIPTIONS: dict[Shape, str] = {
    "long": "A row for each period",
    "day": "A row for each day",
    "series": "A row for each series, a column for each period",
    "input": "As your file is written, ready to submit",
}
TableRow = Sequence[str | float]


def list_shapes(state: State) -> list[Shape]:
    """Return the shapes in which the active version can be written."""
    if state.active is None:
        return []
    is_subdaily = state.load_version_dataset(state.active).grid.step_seconds < DAY_SECONDS
    return [shape for shape in SHAPE_DESCRIPTIONS if shape != "day" or is_subdaily]


def detect_input_dialect(record: Record) -> FileDialect:
    """Return the dialect of the file that the current data came from."""
    state = record.state
    file_event, data_read = (
        state.get_state_at(state.data_start_id).find_last_event(ev.FileAdded),
        state.get_state_at(state.data_start_id).data,
    )
    if file_event is None or data_read is None:
        return FileDialect()
    file = file_event.payload
    return detect_dialect(
        record.read_blob(file.content), file.options, record.load_dataset(data_read.dataset)
    )


def render_shaped_csv(
    state: State, shape: Shape, dialect: FileDialect, decimals: int | None = None
) -> bytes:
    """Return the active forecast as CSV in `shape` and `dialect`, rounded to any `decimals`."""
    rows = build_rows(state, shape, dialect, decimals)
    return encode_csv_text(format_delimited(rows, dialect.separator, dialect.decimal))


def encode_csv_text(text: str) -> bytes:
    """Return `text` as ASCII if possible, and else as UTF-8 with a byte order mark."""
    # Without the byte order mark, a spreadsheet garbles any letter beyond ASCII.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def format_clipboard_text(state: State, shape: Shape, dialect: FileDialect) -> str:
    """Return the active forecast in `shape` as tab-separated text.

    A spreadsheet parses it by the system's locale, so `dialect` needs that locale's decimal mark.
    """
    return format_tab_separated(build_rows(state, shape, dialect), dialect.decimal)


def format_tab_separated(rows: Iterable[TableRow], decimal: str = ".") -> str:
    """Return `rows` as text that pastes into a spreadsheet's cells."""
    return format_delimited(rows, "\t", decimal)


def build_rows(
    state: State, shape: Shape, dialect: FileDialect, decimals: int | None = None
) -> list[TableRow]:
    """Return the headings and the rows of the active forecast in `shape`, except "input"."""
    if state.active is None:
        raise InvalidInputError("There is no forecast to write yet.")
    if shape not in list_shapes(state):
        raise InvalidInputError("A row a day needs a forecast in steps of less than a day.")
    numbers, grid = (
        state.load_forecast_arrays(state.active),
        state.load_version_dataset(state.active).grid,
    )
    if results := load_series_results(state):
        return _build_panel_rows(results, shape, dialect, decimals)
    numbers = round_arrays(state, numbers, decimals)
    if shape == "day":
        return _build_daily_rows(grid, numbers.rows, numbers.point, dialect)
    series: list[TableRow] = [
        [dialect.time_label, *_format_times(grid, numbers.rows, dialect)],
        [state.active.task.payload.task.target, *numbers.point.tolist()],
    ]
    series += [
        [name, *values.tolist()] for name, values in get_quantile_columns(state, numbers).items()
    ]
    return series if shape == "series" else list(zip(*series, strict=True))


def _build_panel_rows(
    results: SeriesResults, shape: Shape, dialect: FileDialect, decimals: int | None
) -> list[TableRow]:
    step_mask, parts, grid = results.rows[-1] >= 0, results.parts, results.dataset.grid
    rows, point = results.rows[-1][step_mask], results.point[:, -1, step_mask]
    deciles = results.quantiles[:, -1, step_mask, : len(DECILE_NAMES)]
    point, deciles = round_forecast(results.state, point, deciles, decimals)
    times = _format_times(grid, rows, dialect)
    if shape == "series":
        return [
            [*parts.by, *times],
            *(
                [*key, *series_point]
                for key, series_point in zip(parts.keys, point.tolist(), strict=True)
            ),
        ]
    if shape == "day":
        days = [_build_daily_rows(grid, rows, series_point, dialect) for series_point in point]
        return [
            [*parts.by, *days[0][0]],
            *(
                [*key, *day]
                for key, series_rows in zip(parts.keys, days, strict=True)
                for day in series_rows[1:]
            ),
        ]
    values = np.dstack([point, deciles]).tolist()
    table: list[TableRow] = [[*parts.by, dialect.time_label, results.target, *DECILE_NAMES]]
    for key, series_rows in zip(parts.keys, values, strict=True):
        table += [[*key, time, *numbers] for time, numbers in zip(times, series_rows, strict=True)]
    return table


def _format_times(grid: Grid, rows: Rows, dialect: FileDialect) -> list[str]:
    if dialect.clock is None and dialect.date == ISO_DATE_TEMPLATE:
        return grid.format_labels(rows)
    clock = dialect.clock or _get_default_clock_template(grid) * (grid.unit == "second")
    return [
        format_time(dialect.date + clock, time)
        for time in grid.get_wall_times(rows).to_pydatetime()
    ]


def _get_default_clock_template(grid: Grid) -> str:
    return ISO_CLOCK_TEMPLATE + ":{S:02}" * bool(grid.step % 60)


def _build_daily_rows(
    grid: Grid, rows: Rows, point: Floats, dialect: FileDialect
) -> list[TableRow]:
    """Return a row for each day. Times repeated by a clock change get extra columns at the end."""
    days: dict[str, dict[tuple[int, str], float]] = {}
    occurrence_counts: Counter[object] = Counter()
    for time, value in zip(grid.get_wall_times(rows).to_pydatetime(), point.tolist(), strict=True):
        column = (
            occurrence_counts[time],
            format_time(_get_default_clock_template(grid), time).strip(),
        )
        days.setdefault(format_time(dialect.date, time), {})[column] = value
        occurrence_counts[time] += 1
    columns = sorted({column for day in days.values() for column in day})
    names = [clock + " (repeated)" * repeat_count for repeat_count, clock in columns]
    table: list[TableRow] = [["date", *names]]
    for date, day in days.items():
        table.append([date, *(day.get(column, math.nan) for column in columns)])
    return table


def format_delimited(
    rows: Iterable[TableRow], separator: str, decimal: str, pattern: str = ".12g"
) -> str:
    """Return `rows` as text, with numbers in the format `pattern` and formulas escaped."""
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
    writer.writerows([_format_cell(cell, decimal, pattern) for cell in row] for row in rows)
    return stream.getvalue()


def _format_cell(cell: str | float, decimal: str, pattern: str) -> str:
    if not isinstance(cell, str):
        return format(cell, pattern).replace(".", decimal) if math.isfinite(cell) else ""
    return escape_formula(cell)
