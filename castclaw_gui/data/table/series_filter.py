"""Detects and filters the series of a table that has several."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from castclaw_gui.data.cells.headings import (
    TOTAL_LABEL_PATTERN,
    TOTAL_WORD_PATTERN,
    classify_heading,
)
from castclaw_gui.data.cells.number_parser import is_number, is_numeric, parse_numbers
from castclaw_gui.data.cells.text_table import (
    TextTable,
    factorize_column,
    fill_forward,
    format_count,
    mask_nonempty,
    match_pattern,
    sample_cells,
)
from castclaw_gui.data.table.unpivot import VALUE_COLUMN
from castclaw_gui.domain.column_names import (
    find_column,
    format_name_list,
    normalize_name,
    require_column,
)
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.domain.read_options import WILDCARD_SUFFIX, ReadOptions
from castclaw_gui.system.errors import InvalidInputError

MAX_CHOICE_COUNT = 30


def filter_series(table: TextTable, options: ReadOptions) -> TextTable:
    """Return the rows that match the series filters and the target of `options`."""
    for condition in (c for c in options.series if not c.endswith(WILDCARD_SUFFIX)):
        separator_indices = [i for i, character in enumerate(condition) if character == "="]
        if not separator_indices:
            raise InvalidInputError(f'A series is written COLUMN=VALUE, not "{condition}".')
        separator_index = next(
            (i for i in separator_indices if find_column(condition[:i], table.columns)),
            separator_indices[0],
        )
        table = _filter_by_value(
            table,
            require_column(condition[:separator_index], table.columns),
            condition[separator_index + 1 :],
        )
    if options.target and not find_column(options.target, table.columns):
        return _resolve_target(table, options.target)
    return table


def _resolve_target(table: TextTable, target: str) -> TextTable:
    """Find `target` in another header line or, in an unpivoted table, among the row labels."""
    for title, column in table.columns.items():
        is_row_label = VALUE_COLUMN in table.columns and title in table.label_columns
        if is_row_label and (row := find_column(target, factorize_column(column)[0])):
            return _filter_by_value(table, title, row).rename_column(VALUE_COLUMN, row)
    matching_headings = {
        t: name for t in table.columns if (name := find_column(target, table.headings.get(t, ())))
    }
    return (
        table.rename_column(*matching_headings.popitem()) if len(matching_headings) == 1 else table
    )


def _filter_by_value(table: TextTable, title: str, requested_value: str) -> TextTable:
    column = table.columns[title]
    values, codes = factorize_column(column)
    if requested_value.strip() and _is_merged(table, title):
        values, codes = factorize_column(fill_forward(column))
    is_match = np.array(
        [normalize_name(value) == normalize_name(requested_value) for value in values]
    )
    if (
        requested_value.strip() in values
        and is_match.sum() > 1
        and _has_distinct_spellings(is_match[codes], codes)
    ):
        is_match = np.array([value == requested_value.strip() for value in values])
    if not is_match.any():
        raise InvalidInputError(
            f'No row has "{requested_value.strip()}" in "{title}", which holds '
            f"{format_name_list(filter(None, values))}."
        )
    return replace(table, label_columns=table.label_columns | {title}).filter_rows(is_match[codes])


def _has_distinct_spellings(rows: np.ndarray, codes: Rows) -> bool:
    """Return whether each spelling is frequent, and so a distinct code and not a typo."""
    counts = np.unique(codes[rows], return_counts=True)[1]
    return bool(counts.min() > 0.5 * counts.max())


def _is_merged(table: TextTable, title: str) -> bool:
    """Return whether each name appears only once, in the first of its rows."""
    column = table.columns[title]
    is_nonempty = mask_nonempty(column)
    return bool(
        is_nonempty[0]
        and is_nonempty.mean() < 0.5
        and is_nonempty.sum() == len(column.unique()) - 1
    )


def factorize_series_names(table: TextTable, title: str) -> tuple[list[str], Rows]:
    """Return the distinct names in column `title`, and each row's index into them."""
    column = table.columns[title]
    return factorize_column(fill_forward(column) if _is_merged(table, title) else column)


def drop_total_rows(table: TextTable, titles: Iterable[str], notes: list[str]) -> TextTable:
    """Drop the rows that total the other series, which a sum would count twice."""
    for title in titles:
        totals = match_pattern(table.columns[title], TOTAL_LABEL_PATTERN)
        if not totals.any():
            totals = _find_named_totals(table, title)
        if 0 < totals.sum() <= len(table) / 2:
            notes.append(
                f'Left out {format_count(int(totals.sum()), "row")} of totals in "{title}".'
            )
            table = table.filter_rows(~totals)
    return table


def _find_named_totals(table: TextTable, title: str) -> Mask:
    """Return the rows with a label such as "all fuels" whose values add up to those of the rest."""
    is_total = match_pattern(table.columns[title], TOTAL_WORD_PATTERN)
    if 0 < is_total.sum() <= len(table) / 3:
        columns = {name: column for name, column in table.columns.items() if is_numeric(column)}
        with suppress(AmbiguousInputError):
            for values in parse_numbers(columns, table.decimal_hint, ReadOptions(), []).values():
                total = np.nansum(values[is_total])
                if total and np.isclose(total, np.nansum(values[~is_total]), rtol=0.005):
                    return is_total
    return np.zeros(len(table), dtype=bool)


def check_single_series(table: TextTable, slots: Rows, excluded_columns: frozenset[str]) -> None:
    """Raise `AmbiguousInputError` if some columns distinguish the rows with equal `slots`."""
    duplicate_count = count_duplicates(slots)
    if duplicate_count < max(2, 0.02 * len(slots)):
        return
    keys = {
        title: factorize_series_names(table, title)
        for title in table.columns
        if title not in excluded_columns and _can_be_key(table, title, duplicate_count)
    }
    keys = {t: key for t, key in keys.items() if 1 < len(key[0]) <= max(len(slots) / 2, 2)}
    key_titles: list[str] = []
    groups, remaining_count = np.zeros(len(slots), dtype=np.int64), duplicate_count
    while keys and remaining_count > 0.02 * duplicate_count:
        candidate_groups = {
            title: combine_codes(groups, key[1])
            for title, key in keys.items()
            if title not in key_titles
        }
        counts = {
            title: count_duplicates(combine_codes(slots, candidate))
            for title, candidate in candidate_groups.items()
        }
        # Of two columns that separate the rows equally well, names are clearer than codes.
        best = min(
            counts,
            key=lambda t: (counts[t], candidate_groups[t].max(), is_numeric(table.columns[t])),
            default=None,
        )
        if best is None or counts[best] == remaining_count or len(key_titles) == 6:
            # A row that was listed twice does not make the series of a panel one series.
            if key_titles and (key_titles[0] in table.label_columns or _is_panel(slots, groups)):
                break
            return
        key_titles.append(best)
        groups, remaining_count = candidate_groups[best], counts[best]
    # In a log of transactions, enough columns tell any two rows apart; its groups are tiny.
    is_dense = len(slots) >= 0.5 * (groups.max() + 1) * (len(slots) - duplicate_count)
    if key_titles and (is_dense or len(slots) >= 8 * (groups.max() + 1)):
        raise AmbiguousInputError(_build_series_question(key_titles[0], *keys[key_titles[0]]))


def _is_panel(slots: Rows, groups: Rows) -> bool:
    """Return whether nearly every group has nearly every time, mostly in a single row."""
    row_counts = np.bincount(combine_codes(slots, groups))
    is_complete = len(row_counts) >= 0.9 * (groups.max() + 1) * len(pd.unique(slots))
    return bool(is_complete and np.mean(row_counts == 1) >= 0.5)


def _can_be_key(table: TextTable, title: str, duplicate_count: int) -> bool:
    column = table.columns[title]
    if title in table.label_columns or not is_numeric(column):
        return True
    has_only_integers = all(
        cell.isdecimal() or not is_number(cell) for cell in sample_cells(column)
    )
    is_measure = classify_heading(title) & {"amount", "level", "measure"} and not classify_heading(
        title
    ) & {
        "code",
        "group",
    }
    value_counts = (
        np.bincount(factorize_column(column)[1])
        if has_only_integers and not is_measure
        else np.zeros(1)
    )
    return bool(
        duplicate_count >= 0.2 * len(table)
        and value_counts.any()
        and (
            classify_heading(title) & {"code", "group"}
            or np.median(value_counts) > 0.5 * value_counts.max()
        )
    )


def combine_codes(first_codes: Rows, second_codes: Rows) -> Rows:
    """Return one code for each distinct pair of `first_codes` and `second_codes`."""
    codes: Rows = pd.factorize(first_codes * (second_codes.max() + 1) + second_codes)[0]
    return codes


def count_duplicates(codes: Rows) -> int:
    """Return the number of elements of `codes` that equal an earlier one."""
    return 0 if (codes[1:] > codes[:-1]).all() else len(codes) - len(pd.unique(codes))


def _build_series_question(title: str, values: list[str], codes: Rows) -> Question:
    sizes = np.bincount(codes)
    choices = tuple(
        Choice(label=f"{value or '(empty)'}: {size:,} rows", value=f"{title}={value}")
        for value, size in zip(values[:MAX_CHOICE_COUNT], sizes, strict=False)
    )
    truncation_note = f" (the first {MAX_CHOICE_COUNT} of {len(values):,} are offered)" * (
        len(values) > MAX_CHOICE_COUNT
    )
    return Question(
        text=f'The rows to read hold several series. Which "{title}" is meant{truncation_note}?',
        option="series",
        choices=(*choices, Choice(label=f"Every {title}", value=title + WILDCARD_SUFFIX)),
    )
