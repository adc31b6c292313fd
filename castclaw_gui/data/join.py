"""Joins two datasets by time."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from castclaw_gui.data.panel_builder import aggregate_panel
from castclaw_gui.domain.column_names import normalize_name
from castclaw_gui.domain.dataset import Dataset, Floats, PanelSeries, Vintages
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Rows
from castclaw_gui.domain.size_limits import MAX_GRID_STEP_COUNT
from castclaw_gui.system.errors import InvalidInputError


def join_datasets(
    base: Dataset, other: Dataset, names: Mapping[str, str]
) -> tuple[Dataset, tuple[str, ...]]:
    """Return `base` with the columns of `other` renamed by `names`, and notes on the alignment."""
    row_pairs, notes = _map_rows(base, other)
    length = max(len(base), int(row_pairs["base"].max()) + 1)
    columns = {name: _pad_values(values, length) for name, values in base.columns.items()}
    vintages = dict(base.vintages)
    for old_name, new_name in names.items():
        columns[new_name] = _align_values(other.columns[old_name], row_pairs, length)
        vintages.pop(new_name, None)
        if old_name in other.vintages:
            vintages[new_name] = _align_vintages(
                other.vintages[old_name], other.grid, base.grid, row_pairs
            )
    joined = Dataset(base.grid, columns, vintages, base.parts)
    if base.parts and other.parts:
        index_by_key = {key: index for index, key in enumerate(_normalize_keys(other.parts))}
        tables = dict(base.parts.columns)
        for old_name, new_name in names.items():
            tables.pop(new_name, None)
            if old_name in other.parts.columns:
                tables[new_name] = _align_series(
                    other.get_series_values(old_name),
                    index_by_key,
                    _normalize_keys(base.parts),
                    row_pairs,
                    length,
                )
        joined = aggregate_panel(joined, replace(base.parts, columns=tables))
    elif other.parts:
        raise InvalidInputError("The added file holds several series, but the data only one.")
    return joined, notes


def reindex_dataset(dataset: Dataset, grid: Grid) -> Dataset:
    """Return the dataset on `grid`, without the rows before the grid's start."""
    if dataset.grid == grid:
        return dataset
    # `join` refuses files that lie far apart, so the empty base reaches as far as the dataset.
    length = max(
        grid.find_row(dataset.grid.get_wall_times([len(dataset) - 1])[0].to_pydatetime()), 1
    )
    empty = {name: np.full(length, np.nan) for name in dataset.columns}
    parts = dataset.parts and replace(dataset.parts, columns={})
    names = {name: name for name in dataset.columns}
    return join_datasets(Dataset(grid, empty, parts=parts), dataset, names)[0]


def overlay_column(base: Dataset, other: Dataset, name: str, end: int | None = None) -> Dataset:
    """Return `base` with the values of column `name` that `other` has, in rows before `end`."""
    has_series = bool(other.parts and name in other.parts.columns)
    empty_parts = base.parts and replace(base.parts, columns={})
    other = other if has_series else replace(other, parts=None)
    joined = join_datasets(replace(base, parts=empty_parts), other, {name: name})[0]
    is_in_range = np.arange(len(joined)) < (len(joined) if end is None else end)
    columns = {title: _pad_values(values, len(joined)) for title, values in base.columns.items()}
    base = replace(base, columns=columns)
    if base.parts and (has_series or name in base.parts.columns):
        values = joined.get_series_values(name)
        table = np.where(is_in_range & ~np.isnan(values), values, base.get_series_values(name))
        return aggregate_panel(
            base, replace(base.parts, columns={**base.parts.columns, name: table})
        )
    values = joined.columns[name]
    column = np.where(is_in_range & ~np.isnan(values), values, columns[name])
    return replace(base, columns=columns | {name: column})


def restore_history(dataset: Dataset, earlier: Dataset, names: Iterable[str], end: int) -> Dataset:
    """Return `dataset` with the values that `earlier` has for `names` in rows before `end`.

    With issue times, each earlier value replaces a newer one of the same row and issue time.
    """
    for name in (name for name in names if name in earlier.columns):
        dataset = overlay_column(dataset, earlier, name, end)
        if name in dataset.vintages and name in earlier.vintages:
            old = earlier.vintages[name]
            if earlier.grid != dataset.grid:
                old = _align_vintages(
                    old, earlier.grid, dataset.grid, _map_rows(dataset, earlier)[0]
                )
            new, past = (pd.DataFrame(asdict(v)) for v in (dataset.vintages[name], old))
            table = (
                pd.concat([new, past[past["rows"] < end]])
                .drop_duplicates(["rows", "known_from"], keep="last")
                .sort_values(["known_from", "rows"])
            )
            merged = Vintages(*(table[field].to_numpy() for field in table))
            dataset = replace(dataset, vintages={**dataset.vintages, name: merged})
    return dataset


def _normalize_keys(parts: PanelSeries) -> list[tuple[str, ...]]:
    keys = [tuple(map(normalize_name, key)) for key in parts.keys]
    return keys if len(set(keys)) == len(keys) else list(parts.keys)


def _align_series(
    table: Floats,
    index_by_key: Mapping[tuple[str, ...], int],
    keys: list[tuple[str, ...]],
    row_pairs: pd.DataFrame,
    length: int,
) -> Floats:
    aligned = np.vstack([_align_values(table.T, row_pairs, length).T, np.full(length, np.nan)])
    return aligned[[index_by_key.get(key, -1) for key in keys]]


def _pad_values(values: Floats, length: int) -> Floats:
    return np.pad(values, (0, length - len(values)), constant_values=np.nan)


def _align_values(values: Floats, row_pairs: pd.DataFrame, length: int) -> Floats:
    container_type = pd.Series if values.ndim == 1 else pd.DataFrame
    means = container_type(values[row_pairs["other"]]).groupby(row_pairs["base"].to_numpy()).mean()
    aligned: Floats = means.reindex(range(length)).to_numpy(np.float64)
    return aligned


def _align_vintages(
    issued: Vintages, source: Grid, grid: Grid, row_pairs: pd.DataFrame
) -> Vintages:
    if source.step_seconds < 0.7 * grid.step_seconds:
        raise InvalidInputError(
            "A file with issue times cannot be finer than the data that it joins."
        )
    table = pd.DataFrame({"other": issued.rows, "known": issued.known_from, "value": issued.values})
    table = table.merge(row_pairs, on="other").sort_values("known", kind="stable")
    times = source.get_times(table["known"])
    if source.zone and grid.zone:
        times = times.tz_convert("UTC")
    elif grid.zone:
        is_dst = np.zeros(len(times), dtype=bool)
        times = times.tz_localize(grid.zone, ambiguous=is_dst, nonexistent="shift_forward")
        times = times.tz_convert("UTC")
    known = grid.find_rows(times.tz_localize(None))
    return Vintages(table["base"].to_numpy(), known, table["value"].to_numpy())


def _map_rows(base: Dataset, other: Dataset) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the pairs of a `base` row and an `other` row that cover the same time, and notes."""
    base_grid, other_grid = base.grid, other.grid
    base_step, other_step = _get_nominal_step(base_grid), _get_nominal_step(other_grid)
    coarse, fine = (base_grid, other_grid) if base_step >= other_step else (other_grid, base_grid)
    if not _is_nested(coarse, fine):
        raise InvalidInputError(
            f"The added file has a row every {other_grid.format_duration(1)}, which cannot be"
            " matched to "
            f"the data's row every {base_grid.format_duration(1)}."
        )
    is_utc = bool(base_grid.zone and other_grid.zone)
    last = other_grid.get_wall_times([len(other)])[0]
    step_count = (last - base_grid.get_wall_times([0])[0]).total_seconds() / base_grid.step_seconds
    gap = (
        other_grid.get_wall_times([0])[0] - base_grid.get_wall_times([len(base)])[0]
    ).total_seconds() / base_grid.step_seconds
    if step_count > MAX_GRID_STEP_COUNT or gap > max(len(base), len(other)):
        raise _build_range_error(base, other)
    rows = np.arange(max(int(step_count + 2 * DAY_SECONDS / base_grid.step_seconds) + 8, 1))
    other_rows = np.arange(len(other))
    notes = []
    if bool(base_grid.zone) != bool(other_grid.zone) and base_grid.unit == other_grid.unit:
        notes.append(
            "Only one of the two files has a time zone, so they were matched by the clock."
        )
    for grid in (base_grid, other_grid):
        if is_utc and grid.zone_assumed and base_grid.zone != other_grid.zone:
            notes.append(
                f"The two files were matched on the assumption that one is in {grid.zone}."
            )
    starts, other_starts = (
        _get_period_starts(base_grid, rows, is_utc),
        _get_period_starts(other_grid, other_rows, is_utc),
    )
    if other_step < base_step or (
        other_step == base_step and other_grid.zone and not base_grid.zone
    ):
        rows = _find_containing_periods(
            starts, _get_period_ends(base_grid, rows, starts), other_starts
        )
    else:
        if other_step == base_step and base_grid.periods:
            starts = (starts + _get_period_ends(base_grid, rows, starts)) // 2
        elif other_step == base_step and base_grid.unit == "day":
            starts = (
                starts + base_grid.step // 2 * DAY_SECONDS
            )  # Weeks with other anchors: the nearest.
        other_rows = _find_containing_periods(
            other_starts, _get_period_ends(other_grid, other_rows, other_starts), starts
        )
    if other_step != base_step:
        action_text = "averaged over" if other_step < base_step else "repeated for"
        notes.append(
            f"The added file has a row every {other_grid.format_duration(1)}; "
            f"its values were {action_text} each step of {base_grid.format_duration(1)}."
        )
    row_pairs = pd.DataFrame({"base": rows, "other": other_rows})
    row_pairs = row_pairs[(row_pairs >= 0).all(axis=1)]
    if row_pairs.empty:
        raise _build_range_error(base, other)
    label = base_grid.get_wall_times(row_pairs["base"][:1])[0]
    other_label = other_grid.get_wall_times(row_pairs["other"][:1])[0]
    if other_step == base_step and not is_utc and label != other_label:
        base_labels, other_labels = (
            base_grid.format_labels(row_pairs["base"][:1]),
            other_grid.format_labels(row_pairs["other"][:1]),
        )
        notes.append(
            f"The added file's {other_labels[0]} was matched to {base_labels[0]}, and so on."
        )
    return row_pairs, tuple(notes)


def _build_range_error(base: Dataset, other: Dataset) -> InvalidInputError:
    base_range, other_range = (
        " to ".join(d.grid.format_labels([0, len(d) - 1])) for d in (base, other)
    )
    return InvalidInputError(
        f"The added file runs from {other_range}, far from the data's {base_range}."
    )


def _get_nominal_step(grid: Grid) -> int:
    """Return the step in seconds, with a 31-day month so that days divide it and weeks do not."""
    return grid.step * {"second": 1, "day": DAY_SECONDS, "month": 31 * DAY_SECONDS}[grid.unit]


def _is_nested(coarse: Grid, fine: Grid) -> bool:
    """Return whether each period of `fine` can be matched to one period of `coarse`."""
    fine_step = _get_nominal_step(fine)
    if coarse.periods and coarse.frequency != fine.frequency:
        week_count = 7 if coarse.periods.kind == "fiscal" else 1
        return week_count * DAY_SECONDS % fine_step == 0
    if fine.periods and fine.periods.kind == "month_parts" and coarse.unit == "month":
        return True
    return _get_nominal_step(coarse) % fine_step == 0


def _get_period_starts(grid: Grid, rows: Rows, is_utc: bool) -> Rows:
    """Return the start of each row's period, in epoch seconds."""
    times = (
        grid.get_times(rows).tz_convert(None).to_numpy() if is_utc else grid.get_period_starts(rows)
    )
    seconds: Rows = times.astype("M8[s]").astype(np.int64)
    return seconds


def _get_period_ends(grid: Grid, rows: Rows, starts: Rows) -> Rows:
    return (
        _get_period_starts(grid, rows + 1, False)
        if grid.unit == "month" or grid.periods
        else starts + _get_nominal_step(grid)
    )


def _find_containing_periods(starts: Rows, ends: Rows, instants: Rows) -> Rows:
    """Return the index of the period that contains each instant, or -1."""
    order = np.argsort(starts, kind="stable")
    indices = order[np.maximum(np.searchsorted(starts[order], instants, side="right") - 1, 0)]
    return np.where((starts[indices] <= instants) & (instants < ends[indices]), indices, -1)
