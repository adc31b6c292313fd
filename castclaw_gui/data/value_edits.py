"""Applies the analyst's corrections of historical values to a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from math import isfinite
from typing import Literal

import numpy as np

from castclaw_gui.data.panel_builder import aggregate_panel
from castclaw_gui.domain.column_names import format_name_list, normalize_name, require_column
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.value_edit import ExcludedRows, ValueEdit
from castclaw_gui.system.errors import InvalidInputError

DATA_ACTIONS = ("replace", "delete")
"""The actions that change the dataset."""


def find_series(dataset: Dataset, name: str | None) -> int | None:
    """Return the index of the panel series called `name`, or None if there is none."""
    if not (name and (parts := dataset.parts)):
        return None
    names = [parts.get_series_name(index) for index in range(len(parts.keys))]
    if name in names:
        return names.index(name)
    return next((i for i, n in enumerate(names) if normalize_name(n) == normalize_name(name)), None)


def get_series_name(dataset: Dataset, series: int | None) -> str | None:
    """Return the name of the panel series at index `series`, or None if there is none."""
    return dataset.parts.get_series_name(series) if dataset.parts and series is not None else None


def get_column_values(dataset: Dataset, column: str, series: int | None) -> Floats:
    """Return `column` of the panel series at index `series`, or of the dataset if it is None."""
    return dataset.columns[column] if series is None else dataset.get_series_values(column)[series]


def find_edited_rows(dataset: Dataset, edit: ValueEdit) -> Rows:
    """Return the rows that `edit` selects: none if `dataset` lacks its column or its series."""
    grid, series = dataset.grid, find_series(dataset, edit.series)
    if not edit.column or edit.column not in dataset.columns or (edit.series and series is None):
        return np.empty(0, np.int64)
    if edit.end:
        start, stop = grid.find_row(edit.start), grid.find_row(edit.end)
    elif grid.month_end:
        start = grid.find_row(edit.start)
        stop = start + 1
    else:
        stop = grid.find_row(edit.start + timedelta(seconds=1))
        start = stop - 1
    rows = np.arange(max(start, 0), min(stop, len(dataset)))
    if edit.original is None:
        return rows
    if grid.zone and not edit.end and len(rows):
        # A clock change repeats a wall time, and the value tells the two rows apart.
        reach = 3600 // grid.step
        nearby = np.arange(max(start - reach, 0), min(stop + reach, len(dataset)))
        rows = nearby[grid.get_wall_times(nearby) == grid.get_wall_times(rows)[0]]
    values = get_column_values(dataset, edit.column, series)[rows]
    return rows[np.isclose(values, edit.original, rtol=1e-9, atol=0)]


def create_edit_command(
    dataset: Dataset,
    column: str,
    selections: Sequence[ExcludedRows],
    action: Literal["replace", "delete", "exclude", "confirm"],
    value: float | None = None,
) -> TaskCommand:
    """Return the command that applies `action` to `selections`, while they keep their value."""
    edits = []
    for rows in selections:
        values = get_column_values(dataset, column, rows.series)[rows.start : rows.stop]
        distinct_values = np.unique(values[~np.isnan(values)])
        start, end = dataset.grid.get_wall_times([rows.start, rows.stop]).to_pydatetime()
        edits.append(
            ValueEdit(
                action=action,
                start=start,
                end=end if rows.stop - rows.start > 1 else None,
                value=value,
                column=column,
                series=get_series_name(dataset, rows.series),
                original=float(distinct_values[0]) if len(distinct_values) == 1 else None,
            )
        )
    return TaskCommand(value_edits=tuple(edits))


def resolve_edit(dataset: Dataset, edit: ValueEdit, target: str | None) -> ValueEdit:
    """Return `edit` with exact names and, if it changes one row, that row's time and value.

    Raise InvalidInputError if it selects no row of `dataset`, or lacks a series or a value.
    """
    if not (column := edit.column or target):
        raise InvalidInputError("Name the column to correct, or choose a target first.")
    column, parts = require_column(column, list(dataset.columns)), dataset.parts
    series = find_series(dataset, edit.series)
    if series is None and (edit.series or (parts and column in parts.columns)):
        names = map(parts.get_series_name, range(len(parts.keys))) if parts else ["only one"]
        raise InvalidInputError(
            f"Name one series whose {column} to correct; the data has"
            f" {format_name_list(list(names))}."
        )
    edit = edit.model_copy(update={"column": column, "series": get_series_name(dataset, series)})
    if edit.action == "replace" and (edit.value is None or not isfinite(edit.value)):
        raise InvalidInputError(f"The new value of {column} must be a finite number.")
    rows = find_edited_rows(dataset, edit.model_copy(update={"original": None}))
    if not len(rows):
        first, last = dataset.grid.format_labels([0, len(dataset) - 1])
        raise InvalidInputError(
            f"{column} has no row at {edit.start:%Y-%m-%d %H:%M}; its rows run from {first} to"
            f" {last}."
        )
    if edit.action not in DATA_ACTIONS or len(rows) > 1:
        return edit
    if edit.original is not None and len(find_edited_rows(dataset, edit)):
        return edit
    original = float(get_column_values(dataset, column, series)[rows[0]])
    start = dataset.grid.get_wall_times(rows)[0].to_pydatetime()
    return edit.model_copy(
        update={"start": start, "end": None, "original": original if isfinite(original) else None}
    )


def apply_edits(dataset: Dataset, edits: Sequence[ValueEdit]) -> tuple[Dataset, list[ValueEdit]]:
    """Return `dataset` with the replacements and deletions in `edits`, and those that matched."""
    matches = [
        (edit, rows)
        for edit in edits
        if edit.action in DATA_ACTIONS and len(rows := find_edited_rows(dataset, edit))
    ]
    if not matches:
        return dataset, []
    columns, parts = dict(dataset.columns), dataset.parts
    tables = dict(parts.columns) if parts else {}
    for column in {edit.column or "" for edit, _ in matches}:
        if column in tables:
            tables[column] = dataset.get_series_values(column).copy()
        else:
            columns[column] = columns[column].copy()
    for edit, rows in matches:
        column, value = edit.column or "", edit.value if edit.action == "replace" else np.nan
        if column in tables:
            tables[column][find_series(dataset, edit.series), rows] = value
        else:
            columns[column][rows] = value
    edited = replace(dataset, columns=columns)
    if parts:
        edited = aggregate_panel(edited, replace(parts, columns=tables))
    return edited, [edit for edit, _ in matches]


def list_reviewed_rows(
    dataset: Dataset, target: str, edits: Sequence[ValueEdit]
) -> dict[tuple[int | None, int], bool]:
    """Return, by series index and row, whether the latest of `edits` excludes or confirms it."""
    is_excluded: dict[tuple[int | None, int], bool] = {}
    for edit in edits:
        if edit.column == target and edit.action not in DATA_ACTIONS:
            series = find_series(dataset, edit.series)
            rows = find_edited_rows(dataset, edit).tolist()
            is_excluded |= {(series, row): edit.action == "exclude" for row in rows}
    return is_excluded
