"""Writes the point forecast in the form of the user's own file, so that it can be submitted."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Grid, Rows
from castclaw_gui.project.data_versions import get_file, list_data_versions
from castclaw_gui.project.record import Record
from castclaw_gui.report.writers.csv_writer import round_arrays
from castclaw_gui.report.writers.input_form import InputForm, TimeColumn, detect_input_form
from castclaw_gui.report.writers.shaped_writer import TableRow, build_rows, detect_input_dialect
from castclaw_gui.system.errors import InvalidInputError


def load_input_form(record: Record) -> InputForm:
    """Return the form of the first file of the current data."""
    state = record.state
    if not (state.active and state.task):
        raise InvalidInputError("There is no forecast to write yet.")
    reading = list_data_versions(state)[0]
    file, dataset = get_file(state, reading), record.load_dataset(reading.payload.dataset)
    options, decimal = reading.payload.options or file.options, detect_input_dialect(record).decimal
    form = detect_input_form(
        record.read_blob(file.content), options, dataset, state.task.target, decimal
    )
    is_same_step = dataset.grid.frequency == state.load_version_dataset(state.active).grid.frequency
    return form if is_same_step else InputForm(form.text_format)


def render_in_input_form(record: Record, form: InputForm, decimals: int | None) -> bytes:
    """Return the active forecast in `form`, rounded to `decimals` or else as the input is."""
    state, text_format = record.state, form.text_format
    assert state.active and state.task
    if decimals is not None:
        text_format = replace(text_format, decimals=decimals, is_padded=True)
    if not form.headings:
        table = build_rows(state, "long", detect_input_dialect(record), text_format.decimals)
        width = len(state.task.by) + 2
        return text_format.encode_rows(row[:width] for row in table)
    numbers = round_arrays(state, state.load_forecast_arrays(state.active), text_format.decimals)
    grid = state.load_version_dataset(state.active).grid
    return text_format.encode_rows(build_table(form, grid, numbers.rows, numbers.point))


def build_table(form: InputForm, grid: Grid, rows: Rows, point: Floats) -> list[TableRow]:
    """Return the headings of `form`, and its rows for the values `point` at `rows` of `grid`."""
    build_body = _build_day_rows if form.has_row_per_day else _build_period_rows
    return build_body(form, grid, rows, point)


def _build_label_rows(form: InputForm, grid: Grid, rows: Rows) -> list[list[str | float]]:
    columns = [
        cell.format_cells(grid, rows) if isinstance(cell, TimeColumn) else [cell] * len(rows)
        for cell in form.cells
    ]
    return [list(row) for row in zip(*columns, strict=True)]


def _build_period_rows(form: InputForm, grid: Grid, rows: Rows, point: Floats) -> list[TableRow]:
    table = _build_label_rows(form, grid, rows)
    for row, value in zip(table, point.tolist(), strict=True):
        row[form.value_indices[0]] = value
    return [form.headings, *table]


def _build_day_rows(form: InputForm, grid: Grid, rows: Rows, point: Floats) -> list[TableRow]:
    """Return a row for each day. Times repeated by a clock change get extra columns at the end."""
    times = grid.get_wall_times(rows)
    days = times.normalize()
    slots = ((times - days).total_seconds() // grid.step).astype(int).tolist()
    table = _build_label_rows(form, grid, rows[np.unique(days, return_index=True)[1]])
    headings = list(form.headings)
    for row, (_, indices) in zip(table, groupby(range(len(rows)), days.__getitem__), strict=True):
        for index in indices:
            column = form.value_indices[slots[index]]
            if row[column] != "":
                heading = f"{headings[column]} (repeated)"
                headings += [heading] * (heading not in headings)
                column = headings.index(heading)
                row += [""] * (column + 1 - len(row))
            row[column] = float(point[index])
    return [headings, *(row + [""] * (len(headings) - len(row)) for row in table)]
