"""Derives a dataset from a table of text."""

from dataclasses import replace

import numpy as np
import pandas as pd

from castclaw_gui.data.aggregation import aggregate_rows, build_vintage_dataset, report_gaps
from castclaw_gui.data.attributes import extract_attributes
from castclaw_gui.data.cells.headings import (
    TIME_KINDS,
    classify_heading,
    has_only_kinds,
    split_words,
)
from castclaw_gui.data.cells.number_parser import is_numeric, parse_numbers
from castclaw_gui.data.cells.text_table import (
    TextTable,
    Times,
    factorize_column,
    format_count,
    mask_nonempty,
    match_pattern,
    sample_cells,
)
from castclaw_gui.data.panel_builder import (
    aggregate_panel,
    build_panel,
    factorize_series_keys,
    get_key_columns,
)
from castclaw_gui.data.read_result import ColumnStatistics, ReadResult
from castclaw_gui.data.table.column_roles import (
    choose_target,
    encode_categories,
    is_code,
    is_row_number,
    is_transaction_log,
    rank_target_candidates,
)
from castclaw_gui.data.table.series_filter import (
    check_single_series,
    combine_codes,
    drop_total_rows,
    filter_series,
)
from castclaw_gui.data.time.frequency import GridFit, fit_grid, fit_to_known_grid
from castclaw_gui.data.time.time_columns import RowTimes, parse_row_times
from castclaw_gui.data.time.time_zones import Instants, resolve_instants, to_local_time, to_utc
from castclaw_gui.data.time.timestamps import PERIOD_LEVELS, Timestamps, add_seconds
from castclaw_gui.data.time.unequal_frequency import PeriodHints
from castclaw_gui.domain.column_names import find_column, format_name_list
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Grid, Mask, Rows
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.system.errors import InvalidInputError


def read_table(
    table: TextTable, name: str, options: ReadOptions, reference_grid: Grid | None, notes: list[str]
) -> ReadResult:
    """Derive the dataset of one file's table."""
    table = select_rows(table, name, options, notes)
    table, row_times = drop_untimed_rows(
        table, parse_row_times(table, name, options, notes), options, notes
    )
    return derive_dataset(table, row_times, name, options, reference_grid, notes)


def select_rows(table: TextTable, name: str, options: ReadOptions, notes: list[str]) -> TextTable:
    """Apply the series filters, drop rows of totals and mark the key columns as labels."""
    table = filter_series(table, options)
    if not len(table):
        raise InvalidInputError(f"{name} has headings and no rows of data.")
    by = get_key_columns(table, options)
    table = drop_total_rows(table, table.columns if options.combine == "sum" else by, notes)
    return replace(table, label_columns=table.label_columns | set(by))


def drop_untimed_rows(
    table: TextTable, row_times: RowTimes, options: ReadOptions, notes: list[str]
) -> tuple[TextTable, RowTimes]:
    """Return the rows that have a valid time at the table's main period length."""
    return _filter_rows(table, row_times, _mask_timed_rows(table, row_times, options, notes))


def derive_dataset(
    table: TextTable,
    row_times: RowTimes,
    name: str,
    options: ReadOptions,
    reference_grid: Grid | None,
    notes: list[str],
) -> ReadResult:
    """Derive a dataset from timed rows, which an update has merged from several files."""
    by = get_key_columns(table, options)
    values, text_titles = _parse_columns(table, row_times, name, options, notes)
    candidate_names = rank_target_candidates(values)
    target = choose_target(options.target, candidate_names, values, table)
    if target and target not in candidate_names:
        candidate_names = (target, *candidate_names)
    primary_column = target or candidate_names[0]

    row_mask = _mask_informative_rows(
        row_times.timestamps.wall, values, [mask_nonempty(table.columns[t]) for t in text_titles]
    )
    if by:
        # Among many series, an empty row is a gap, and an absent row may be a zero.
        row_mask |= np.isin(row_times.timestamps.wall, row_times.timestamps.wall[row_mask])
    if target and not row_times.issue_times:
        row_mask &= _mask_target_step_rows(row_times.timestamps.wall, values[target], target, notes)
    table, row_times = _filter_rows(table, row_times, row_mask)
    values = {
        t: kept for t, column in values.items() if not np.isnan(kept := column[row_mask]).all()
    }
    candidate_names = tuple(t for t in candidate_names if t in values)

    instants = resolve_instants(row_times.timestamps, options.timezone or table.zone, notes)
    _report_unsorted_rows(instants, notes)
    slots = _encode_time_slots(instants, row_times)
    is_transactional = any(
        "record" in classify_heading(t) for t in table.columns
    ) and is_transaction_log(table, values, len(pd.unique(slots)))
    keys, series = factorize_series_keys(table, by, slots) if by else ([], np.zeros(0, np.int64))
    if options.combine is None and not is_transactional:
        check_single_series(
            table,
            combine_codes(series, pd.factorize(slots)[0]) if by else slots,
            row_times.excluded_columns | {primary_column, *by},
        )
    grid_fit = (reference_grid and fit_to_known_grid(reference_grid, instants)) or fit_grid(
        instants, options.frequency, is_transactional, _get_period_hints(row_times, options), notes
    )
    if by:
        if row_times.issue_times or row_times.excluded_columns & set(by):
            raise InvalidInputError(
                f"The series of {name} cannot be told apart by a time, or have issue times."
            )
        label_titles = [
            title
            for title in table.columns
            if title not in (*by, *row_times.excluded_columns, primary_column)
            and (title in (*text_titles, *table.label_columns) or is_code(title))
        ]
        attributes = extract_attributes(table, label_titles, series, instants.times)
        text_titles = [
            title
            for title in text_titles
            if not (
                is_transactional
                or grid_fit.is_aggregated
                or (title in attributes and attributes[title].is_constant)
                or _is_static_attribute(table, title, series)
            )
        ]
        columns = values | encode_categories(
            {t: table.columns[t] for t in text_titles}, instants.times, notes
        )
        parts = build_panel(
            grid_fit,
            by,
            keys,
            series,
            columns,
            primary_column,
            options.combine,
            is_transactional,
            notes,
        )
        if attributes:
            parts = replace(parts, attributes={n: a.labels for n, a in attributes.items()})
            notes.append(f"The series can also be grouped by {format_name_list(attributes)}.")
        total_dataset = _mask_incomplete_periods(
            aggregate_panel(Dataset(grid_fit.grid, {}), parts), grid_fit, instants, notes
        )
        for column in parts.columns.values():
            column[:, np.isnan(list(total_dataset.columns.values())).all(axis=0)] = np.nan
        dataset = total_dataset
    elif row_times.issue_times:
        issued = _convert_issue_times(row_times.issue_times, instants, grid_fit.grid)
        dataset = build_vintage_dataset(
            grid_fit, values, issued.astype(np.int64), grid_fit.grid.find_rows(issued)
        )
    else:
        codes = (
            {}
            if is_transactional or grid_fit.is_aggregated
            else encode_categories(
                {t: table.columns[t] for t in text_titles}, instants.times, notes
            )
        )
        dataset = aggregate_rows(
            grid_fit, values, codes, primary_column, options.combine, is_transactional, notes
        )
        dataset = _mask_incomplete_periods(dataset, grid_fit, instants, notes)
    if not dataset.get_end_row(primary_column):
        raise InvalidInputError(
            f'"{primary_column}" has no value in any whole {dataset.grid.format_period()}.'
        )
    report_gaps(dataset, primary_column, notes)
    statistics = {t: _compute_statistics(column) for t, column in values.items()}
    return ReadResult(
        dataset,
        " + ".join(row_times.source_columns),
        target,
        candidate_names,
        statistics,
        tuple(notes),
        tuple(t for t in values if any("%" in cell for cell in sample_cells(table.columns[t]))),
    )


def _get_period_hints(row_times: RowTimes, options: ReadOptions) -> PeriodHints:
    heading = row_times.source_columns[0]
    is_end = None
    if "end" in classify_heading(heading):
        is_end = True
    elif any(word.startswith(("start", "begin", "from")) for word in split_words(heading)):
        is_end = False
    return PeriodHints(is_end, options.weeks == "january" or row_times.timestamps.has_january_weeks)


def _is_static_attribute(table: TextTable, title: str, series: Rows) -> bool:
    """Return whether column `title` is constant within each series, as a name or region is."""
    return bool(
        combine_codes(series, factorize_column(table.columns[title])[1]).max() == series.max()
    )


def _parse_columns(
    table: TextTable, row_times: RowTimes, name: str, options: ReadOptions, notes: list[str]
) -> tuple[dict[str, Floats], list[str]]:
    """Return the parsed numeric columns, and the names of the text columns."""
    requested_target = options.target and find_column(options.target, table.columns)
    data_titles = [
        t
        for t in table.columns
        if t not in row_times.excluded_columns
        and (t not in table.label_columns or t == requested_target)
    ]
    numeric = {t: table.columns[t] for t in data_titles if is_numeric(table.columns[t])}
    values = {
        title: column
        for title, column in parse_numbers(numeric, table.decimal_hint, options, notes).items()
        if not np.isnan(column).all()
        and (title == requested_target or len(numeric) == 1 or not is_row_number(title, column))
    }
    if not values:
        raise InvalidInputError(
            f"{name} has dates but no column of numbers; it has {format_name_list(table.columns)}."
        )
    return values, [
        t for t in data_titles if t not in numeric and not has_only_kinds(t, *TIME_KINDS)
    ]


def _mask_informative_rows(wall: Times, values: dict[str, Floats], text_masks: list[Mask]) -> Mask:
    """Return a mask without the empty rows, which may be weekends or skipped clock hours."""
    has_value: Mask = np.logical_or.reduce([~np.isnan(column) for column in values.values()])
    is_future = wall > wall[has_value].max()
    row_mask: Mask = has_value | (is_future & np.logical_or.reduce([has_value, *text_masks]))
    if has_value.sum() < 10:  # Too few values to infer the step from.
        row_mask |= ~is_future & (wall > wall[has_value].min())
    return row_mask


def _mask_target_step_rows(wall: Times, target: Floats, name: str, notes: list[str]) -> Mask:
    """Return a mask of the rows on the target's step, if only every nth row has a value."""
    has_value = ~np.isnan(target)
    if 5 < has_value.sum() <= 0.51 * len(target):
        ranks: Rows = np.unique(wall, return_inverse=True)[1]
        steps = np.diff(np.unique(ranks[has_value])).astype(np.int64)
        step = int(np.median(steps)) if len(steps) else 0
        # Months differ in length by a tenth.
        if step > 1 and np.mean(np.abs(steps - step) <= 0.11 * step) >= 0.9:
            notes.append(
                f'"{name}" has a value in one row of {step}; the rows between were left out.'
            )
            last = ranks[has_value].max()
            is_future = (
                (ranks > last) & ((ranks - last) % step == 0) & (np.mean(steps == step) >= 0.9)
            )
            return np.asarray(has_value | is_future)
    return np.ones(len(target), dtype=bool)


def _compute_statistics(values: Floats) -> ColumnStatistics:
    return ColumnStatistics(int((~np.isnan(values)).sum()), float(np.nansum(values)))


def _filter_rows(
    table: TextTable, row_times: RowTimes, row_mask: Mask
) -> tuple[TextTable, RowTimes]:
    if row_mask.all():
        return table, row_times
    issued = row_times.issue_times and row_times.issue_times.filter_rows(row_mask)
    return table.filter_rows(row_mask), replace(
        row_times, timestamps=row_times.timestamps.filter_rows(row_mask), issue_times=issued
    )


def _mask_timed_rows(
    table: TextTable, row_times: RowTimes, options: ReadOptions, notes: list[str]
) -> Mask:
    """Return a mask without notes, totals and the rows of longer periods."""
    row_mask = ~np.isnat(row_times.timestamps.wall)
    if row_times.issue_times:
        row_mask &= ~np.isnat(row_times.issue_times.wall)
    if not row_mask.all():
        _check_untimed(table.filter_rows(~row_mask), row_times, len(table), notes)
    levels = row_times.timestamps.levels
    if levels is not None and len(present_levels := np.unique(levels[row_mask])) > 1:
        names = [PERIOD_LEVELS[level] for level in present_levels]
        counts = np.bincount(levels[row_mask])[present_levels]
        chosen_level = (
            options.frequency
            if options.frequency in names
            else names[int(np.argmax(counts >= counts.max() / 4))]
        )
        other_levels = " and ".join(name for name in names if name != chosen_level)
        notes.append(
            f"The file also has rows by {other_levels}; only those by {chosen_level} were read."
        )
        row_mask &= levels == PERIOD_LEVELS.index(chosen_level)
    return row_mask


def _check_untimed(
    untimed_rows: TextTable, row_times: RowTimes, row_count: int, notes: list[str]
) -> None:
    number_masks = [
        match_pattern(c, r"^\W*\d")
        for t, c in untimed_rows.columns.items()
        if t not in row_times.excluded_columns
    ]
    has_value = np.logical_or.reduce([np.zeros(len(untimed_rows), dtype=bool), *number_masks])
    is_malformed = has_value.copy()
    for title in row_times.source_columns:
        is_malformed &= match_pattern(untimed_rows.columns[title], r"^\PL{0,2}\d|\d\D+\d+\D+\d") | (
            title != row_times.source_columns[-1]
        )
    is_malformed &= ~match_pattern(
        untimed_rows.columns[row_times.source_columns[-1]], r"^(\d{4})?M?13$"
    )
    example_index = int(np.argmax(is_malformed if is_malformed.any() else has_value))
    text = " ".join(
        untimed_rows.columns[title][example_index].as_py() for title in row_times.source_columns
    ).strip()[:40]
    line = f"line {untimed_rows.line_numbers[example_index]:,}" + f' ("{text}")' * bool(text)
    if (
        len(untimed_rows) == row_count
        or is_malformed.sum() > max(0.05 * row_count, 2)
        or has_value.sum() > max(0.4 * row_count, 3)
    ):
        raise InvalidInputError(
            f'The time in "{row_times.source_columns[0]}" cannot be read in '
            f"{format_count(int(has_value.sum()), 'row')}, such as {line}."
        )
    notes.append(
        f"Left out {format_count(len(untimed_rows), 'row')} without a valid time, such as {line}."
    )


def _report_unsorted_rows(instants: Instants, notes: list[str]) -> None:
    if (instants.times[1:] < instants.times[:-1]).any():
        notes.append("The rows were put in order of time.")


def _encode_time_slots(instants: Instants, row_times: RowTimes) -> Rows:
    """Return a code for each row, equal where the time and the issue time are."""
    slots = instants.times.astype(np.int64)
    if row_times.issue_times:
        slots = pd.factorize(slots)[0] * len(slots) + pd.factorize(row_times.issue_times.wall)[0]
        slots = pd.factorize(slots)[0]
    return slots


def _convert_issue_times(issued: Timestamps, instants: Instants, grid: Grid) -> Times:
    """Return the issue times in UTC if `grid` has a zone, and as wall times otherwise."""
    if issued.offsets is not None and instants.zone:
        utc = add_seconds(issued.wall, -np.nan_to_num(issued.offsets))
        return utc if grid.zone else to_local_time(utc, instants.zone)
    return to_utc(issued.wall, grid.zone) if grid.zone else issued.wall


def _mask_incomplete_periods(
    dataset: Dataset, grid_fit: GridFit, instants: Instants, notes: list[str]
) -> Dataset:
    """Set an incomplete first or last period to NaN, as its total would be too low."""
    counts = np.bincount(grid_fit.rows)
    if not grid_fit.is_aggregated or len(counts) < 4 or counts.max() == 1:
        return dataset
    grid = dataset.grid
    wall = to_local_time(instants.times, instants.zone) if instants.zone else instants.times
    step = np.diff(np.unique(wall))
    tolerance = max(np.quantile(step, 0.9), np.timedelta64(1, "s"))
    edges = grid.get_wall_times([0, len(counts)]).to_numpy("M8[s]")
    if np.median(step) != np.quantile(step, 0.25):  # A log has gaps of any length.
        if grid.step_seconds <= 86_400:
            return dataset
        tolerance = max(2 * tolerance, np.timedelta64(1, "D"))
    # Where a day is shorter than 24 hours, it is whole if it has as many rows as a week apart.
    week_length = grid.seasons[0] if grid.frequency == "P1D" and len(counts) > 14 else 0
    incomplete_indices = [
        row
        for row, is_incomplete in (
            (0, wall.min() - edges[0] >= tolerance),
            (len(counts) - 1, edges[1] - wall.max() > tolerance),
        )
        if is_incomplete and not (week_length and 0 < counts[abs(row - week_length)] <= counts[row])
    ]
    for values in dataset.columns.values():
        values[incomplete_indices] = np.nan
    if incomplete_indices:
        notes.append(
            f"Left out the incomplete period from"
            f" {' and that from '.join(grid.format_labels(incomplete_indices))}."
        )
    return dataset
