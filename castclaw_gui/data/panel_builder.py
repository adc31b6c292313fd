"""Builds all series of a table, and their total."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from castclaw_gui.data.aggregation import (
    AggregationMethod,
    average_by_index,
    count_grid_steps,
    infer_aggregation,
)
from castclaw_gui.data.cells.text_table import TextTable, format_count
from castclaw_gui.data.table.series_filter import (
    combine_codes,
    count_duplicates,
    factorize_series_names,
)
from castclaw_gui.data.time.frequency import GridFit
from castclaw_gui.domain.column_names import format_name_list, normalize_name, require_column
from castclaw_gui.domain.dataset import Dataset, Floats, PanelSeries
from castclaw_gui.domain.grid import Grid, Rows
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.domain.read_options import WILDCARD_SUFFIX, ReadOptions
from castclaw_gui.domain.size_limits import MAX_SERIES_COUNT, InputTooLargeError


def get_key_columns(table: TextTable, options: ReadOptions) -> tuple[str, ...]:
    """Return the columns that `options` name as series keys."""
    wildcard_columns = (
        name.removesuffix(WILDCARD_SUFFIX)
        for name in options.series
        if name.endswith(WILDCARD_SUFFIX)
    )
    return tuple(
        dict.fromkeys(require_column(n, table.columns) for n in (*options.by, *wildcard_columns))
    )


def factorize_series_keys(
    table: TextTable, by: tuple[str, ...], slots: Rows
) -> tuple[list[tuple[str, ...]], Rows]:
    """Return the sorted series keys, as first spelled, and each row's index into them."""
    columns, slots = [factorize_series_names(table, title) for title in by], pd.factorize(slots)[0]
    exact = folded = np.zeros(len(table), np.int64)
    for values, codes in columns:
        exact = combine_codes(exact, codes)
        folded = combine_codes(
            folded, pd.factorize(np.array([normalize_name(v) for v in values]))[0][codes]
        )
    # Keys that differ only in letter case are one series, unless both have rows at the same times.
    is_case_insensitive = folded.max() < exact.max() and count_duplicates(
        combine_codes(slots, folded)
    ) == count_duplicates(combine_codes(slots, exact))
    series = folded if is_case_insensitive else exact
    if series.max() >= MAX_SERIES_COUNT:
        raise InputTooLargeError(
            f"{format_name_list(by)} gives {series.max() + 1:,} series, and the most is"
            f" {MAX_SERIES_COUNT:,}."
        )
    first_indices = np.unique(series, return_index=True)[1]
    keys = [tuple(values[codes[row]] for values, codes in columns) for row in first_indices]
    order = sorted(
        range(len(keys)),
        key=lambda index: [
            (len(k) if k.isdecimal() else np.inf, k.casefold()) for k in keys[index]
        ],
    )
    return [keys[index] for index in order], np.argsort(order)[series]


def build_panel(
    grid_fit: GridFit,
    by: tuple[str, ...],
    keys: list[tuple[str, ...]],
    series: Rows,
    values: Mapping[str, Floats],
    primary_column: str,
    combine: AggregationMethod | None,
    is_log: bool,
    notes: list[str],
) -> PanelSeries:
    """Aggregate `values` to one value for each series and grid step."""
    length = count_grid_steps(grid_fit, len(keys) * len(values))
    cells, size = series * length + grid_fit.rows, len(keys) * length
    duplicate_count = count_duplicates(cells)
    has_accidental_duplicates = not (
        is_log or combine or grid_fit.is_aggregated
    ) and duplicate_count <= 0.02 * len(cells)
    aggregation = (
        "mean"
        if has_accidental_duplicates
        else combine
        or infer_aggregation(primary_column, is_log)
        or _ask_aggregation(primary_column, grid_fit.grid)
    )
    summed = tuple(
        n
        for n in values
        if infer_aggregation(n, is_log) == "sum" or (n, aggregation) == (primary_column, "sum")
    )
    zeroed = tuple(name for name in summed if is_log or not (values[name] == 0).any())
    is_absent, columns = np.bincount(cells, minlength=size).reshape(len(keys), length) == 0, {}
    for name, column in values.items():
        aggregated = average_by_index(column, cells, size)
        if aggregation == "sum" and name in summed:
            aggregated *= np.bincount(cells[~np.isnan(column)], minlength=size)
        columns[name] = aggregated.reshape(len(keys), length)
        if name in zeroed:
            has_value = ~np.isnan(columns[name])
            # Outside a log, a time at which no series has a value is a gap in the file.
            has_any_value = np.asarray(has_value.any(axis=0))
            is_covered = (
                np.logical_or.accumulate(has_any_value[::-1])[::-1] if is_log else has_any_value
            )
            is_implicit_zero = is_absent & np.logical_or.accumulate(has_value, axis=1) & is_covered
            columns[name][is_implicit_zero] = 0
            if name == primary_column and is_implicit_zero.any():
                notes.append(
                    f'"{primary_column}" was taken as 0 where a series has no row,'
                    f" {format_count(int(is_implicit_zero.sum()), 'time')}."
                )
    parts = PanelSeries(by, tuple(keys), columns, summed, zeroed)
    notes.append(f"It holds {len(keys):,} series, told apart by {format_name_list(by)}.")
    if duplicate_count:
        action_text = "added up" if aggregation == "sum" else "averaged"
        notes.append(
            f"{format_count(duplicate_count, 'row')} repeated a series' time,"
            f" and such rows were {action_text}."
        )
    return parts


def _ask_aggregation(name: str, grid: Grid) -> AggregationMethod:
    choices = Choice(label="Add them up", value="sum"), Choice(label="Average them", value="mean")
    text = (
        f'A series has several values of "{name}" for one {grid.format_period()}.'
        " Should they be added up or averaged?"
    )
    raise AmbiguousInputError(
        Question(text=text, option="combine", choices=choices, subject=(name, grid.frequency))
    )


def sum_series(series: Floats) -> Floats:
    """Sum the rows of `series`, with NaN where all of them are missing."""
    return np.where(np.isnan(series).all(axis=0), np.nan, np.nansum(series, axis=0))


def aggregate_panel(dataset: Dataset, parts: PanelSeries, *summed_names: str | None) -> Dataset:
    """Return `dataset` with `parts`, summing amounts and `summed_names` and averaging the rest."""
    columns = dict(dataset.columns)
    for name, values in parts.columns.items():
        total = sum_series(values)
        if name not in (*parts.summed, *summed_names):
            total /= np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
        length = len(dataset) if dataset.columns else len(total)
        columns[name] = np.pad(total, (0, length - len(total)), constant_values=np.nan)
    return replace(dataset, columns=columns, parts=parts)
