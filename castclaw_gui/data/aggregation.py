"""Aggregates the values of a table's rows to one value for each grid step."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from castclaw_gui.data.cells.headings import classify_heading
from castclaw_gui.data.cells.text_table import format_count
from castclaw_gui.data.table.column_roles import is_code
from castclaw_gui.data.time.frequency import GridFit
from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.domain.dataset import Dataset, Floats, Vintages
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.domain.size_limits import MAX_CELL_COUNT, MAX_GRID_STEP_COUNT
from castclaw_gui.system.errors import InvalidInputError

AggregationMethod = Literal["sum", "mean"]


def count_grid_steps(grid_fit: GridFit, column_count: int) -> int:
    """Return the number of grid steps. Raise `InvalidInputError` if it exceeds the limits."""
    length = int(grid_fit.rows.max()) + 1
    if length > min(MAX_GRID_STEP_COUNT, MAX_CELL_COUNT // column_count) or length > max(
        1_000_000, 1_000 * len(grid_fit.rows)
    ):
        first, last = grid_fit.grid.format_labels([0, length - 1])
        raise InvalidInputError(
            f"A row every {grid_fit.grid.format_duration(1)} from {first} to {last} would make"
            f" {length:,} "
            "steps, too many for this file; look for a stray date, or choose a longer period."
        )
    return length


def aggregate_rows(
    grid_fit: GridFit,
    values: Mapping[str, Floats],
    codes: Mapping[str, Floats],
    primary_column: str,
    combine: AggregationMethod | None,
    is_log: bool,
    notes: list[str],
) -> Dataset:
    """Return a dataset with one value for each step of `grid_fit`.

    `primary_column` is the most likely target, and `is_log` marks a transaction log.
    """
    rows, grid = grid_fit.rows, grid_fit.grid
    length = count_grid_steps(grid_fit, len(values) + len(codes))
    counts = np.bincount(rows, minlength=length)
    if counts.max() == 1 and not (grid_fit.is_aggregated and combine == "sum"):
        return Dataset(
            grid, {n: _scatter_values(v, rows, length) for n, v in {**values, **codes}.items()}
        )
    means = {name: average_by_index(column, rows, length) for name, column in values.items()}
    duplicate_count = len(rows) - int((counts > 0).sum())
    has_equal_duplicates = all(_is_close(v, means[n][rows]) for n, v in values.items())
    # Amounts with many empty days between them are transactions, even if few share a day.
    is_sparse = infer_aggregation(primary_column, is_log) == "sum" and (counts == 0).mean() > 0.2
    has_accidental_duplicates = has_equal_duplicates or (
        duplicate_count <= max(0.1 * len(rows), 1) and not is_sparse
    )
    if has_accidental_duplicates and combine is None and not is_log and not grid_fit.is_aggregated:
        first = grid.format_labels([int(np.argmax(counts > 1))])[0]
        action_text = "kept once" if has_equal_duplicates else "averaged"
        repeated = format_count(int((counts > 1).sum()), "repeated time")
        notes.append(f"The rows at {repeated}, from {first} on, were {action_text}.")
        return Dataset(
            grid, means | {n: _scatter_values(v, rows, length) for n, v in codes.items()}
        )
    aggregation = (
        combine
        or infer_aggregation(primary_column, is_log)
        or _ask_aggregation(grid_fit, primary_column, values[primary_column], length)
    )
    summed = [
        n
        for n in values
        if aggregation == "sum"
        and (n == primary_column or (infer_aggregation(n, True) == "sum" and not is_code(n)))
    ]
    for name in summed:
        sums = np.bincount(rows, np.nan_to_num(values[name]), length)
        # A step without a row is zero; a row without a value is missing.
        valid_indices = np.flatnonzero(~np.isnan(means[name]))
        is_implicit_zero = (counts == 0) & (np.arange(length) < valid_indices[-1])
        means[name] = np.where(np.isnan(means[name]) & ~is_implicit_zero, np.nan, sums)
    period = grid.format_period()
    if summed:
        suffix = "; other columns were averaged" * (len(summed) < len(values))
        notes.append(
            f"Added up {format_name_list(summed, 4)} for each {period}, with 0 where there is no"
            f" row{suffix}."
        )
    else:
        notes.append(f"Averaged the rows of each {period}.")
    return Dataset(grid, means)


def _is_close(a: Floats, b: Floats) -> bool:
    return not (np.abs(a - b) > 1e-12 * np.abs(a)).any()


def _scatter_values(values: Floats, rows: Rows, length: int) -> Floats:
    scattered = np.full(length, np.nan)
    scattered[rows] = values
    return scattered


def average_by_index(values: Floats, rows: Rows, length: int) -> Floats:
    """Return the mean of the non-NaN `values` for each index in `rows` below `length`."""
    is_valid = ~np.isnan(values)
    counts = np.bincount(rows[is_valid], minlength=length)
    means: Floats = np.bincount(rows[is_valid], values[is_valid], length) / np.where(
        counts, counts, np.nan
    )
    return means


def infer_aggregation(name: str, is_log: bool) -> AggregationMethod | None:
    """Return the aggregation that the column `name` implies, or None."""
    name_kinds = classify_heading(name)
    if "level" in name_kinds and "total" not in name_kinds:
        return "mean"
    return "sum" if "amount" in name_kinds or is_log else None


def _ask_aggregation(
    grid_fit: GridFit, name: str, values: Floats, length: int
) -> AggregationMethod:
    first = np.flatnonzero(np.bincount(grid_fit.rows) > 1)[:3]
    previews = {
        ("sum", "Add them up"): np.bincount(grid_fit.rows, np.nan_to_num(values))[first],
        ("mean", "Average them"): average_by_index(values, grid_fit.rows, length)[first],
    }
    labels = grid_fit.grid.format_labels(first)
    choices = tuple(
        Choice(
            label=f"{description}: "
            + ", ".join(
                f"{v:.6g} on {time_label}"
                for v, time_label in zip(preview_values, labels, strict=True)
            ),
            value=aggregation,
        )
        for (aggregation, description), preview_values in previews.items()
    )
    period = grid_fit.grid.format_period()
    text = f'"{name}" has several values for one {period}. Should they be added up or averaged?'
    raise AmbiguousInputError(
        Question(
            text=text, option="combine", choices=choices, subject=(name, grid_fit.grid.frequency)
        )
    )


def build_vintage_dataset(
    grid_fit: GridFit, values: Mapping[str, Floats], issued: Rows, known_from: Rows
) -> Dataset:
    """Return a dataset whose columns have the last issued values, and whose vintages have all."""
    length = count_grid_steps(grid_fit, len(values))
    order = np.argsort(issued, kind="stable")
    columns, vintages = {}, {}
    for name, column in values.items():
        kept = order[~np.isnan(column[order])]
        vintages[name] = Vintages(grid_fit.rows[kept], known_from[kept], column[kept])
        last = kept[~pd.Index(grid_fit.rows[kept]).duplicated(keep="last")]
        columns[name] = _scatter_values(column[last], grid_fit.rows[last], length)
    return Dataset(grid_fit.grid, columns, vintages)


def report_gaps(dataset: Dataset, name: str, notes: list[str]) -> None:
    """Append a note to `notes` if column `name` has gaps."""
    rows = np.flatnonzero(~np.isnan(dataset.columns[name]))
    gaps = np.diff(rows) - 1
    if gaps.any():
        gap_start = dataset.grid.format_labels([rows[gaps.argmax()] + 1])[0]
        notes.append(
            f'"{name}" has no value at {format_count(int(gaps.sum()), "step")}; '
            f"the longest gap is {dataset.grid.format_duration(int(gaps.max()))} from {gap_start}."
        )
