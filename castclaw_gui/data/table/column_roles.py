"""Classifies each column as a target candidate, a covariate or unused."""

import re
from collections.abc import Mapping

import numpy as np

from castclaw_gui.data.cells.headings import (
    TIME_KINDS,
    classify_heading,
    has_only_kinds,
    split_words,
)
from castclaw_gui.data.cells.number_parser import is_missing
from castclaw_gui.data.cells.text_table import TextColumn, TextTable, Times, factorize_column
from castclaw_gui.data.table.formulas import build_formula_error, is_uncached
from castclaw_gui.domain.column_names import format_name_list, normalize_name, require_column
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.system.errors import InvalidInputError

MAX_CATEGORY_COUNT = 50
_TRUE_WORDS = "true yes y t ja oui si sí sim on wahr vrai 是"
_FALSE_WORDS = "false no n f nein non não nee off falsch faux 否"
_BOOLEAN_VALUES = dict.fromkeys(_TRUE_WORDS.split(), 1.0) | dict.fromkeys(_FALSE_WORDS.split(), 0.0)


def encode_categories(
    columns: Mapping[str, TextColumn], times: Times, notes: list[str]
) -> dict[str, Floats]:
    """Encode categorical text columns as numbers, and omit free text.

    Categories are numbered by first appearance in `times`, so a later row changes no earlier one.
    """
    encoded_columns, free_text_names = {}, []
    for name, column in columns.items():
        values, codes = factorize_column(column)
        keys = [
            "" if is_missing(value) else normalize_name(value)
            for value in values[: 4 * MAX_CATEGORY_COUNT]
        ]
        if len(set(keys)) < 2:
            continue
        if (
            len(set(keys)) > MAX_CATEGORY_COUNT
            or len(values) > len(keys)
            or len(values) > max(len(codes) / 2, 2)
        ):
            free_text_names.append(name)
            continue
        if set(keys) - {""} <= _BOOLEAN_VALUES.keys():
            numbers = dict(_BOOLEAN_VALUES)
        else:
            first_indices = np.unique(codes[np.argsort(times, kind="stable")], return_index=True)[1]
            ordered_keys = dict.fromkeys(
                filter(None, (keys[code] for code in np.argsort(first_indices)))
            )
            numbers = {key: float(number) for number, key in enumerate(ordered_keys, 1)}
        # In a column that is mostly empty, such as the names of holidays, empty means none.
        numbers[""] = 0 if np.array([not key for key in keys])[codes].mean() > 0.5 else np.nan
        encoded_columns[name] = np.array([numbers[key] for key in keys])[codes]
    if encoded_columns:
        notes.append(
            f"The text in {format_name_list(encoded_columns, 6)} was turned into numbers, one for"
            " each value."
        )
    if free_text_names:
        notes.append(f"Left out the free text in {format_name_list(free_text_names, 6)}.")
    return encoded_columns


def is_row_number(name: str, values: Floats) -> bool:
    """Return whether the column counts rows from 0 or 1 under a generic `name`."""
    has_index_name = name.startswith(("column ", "Unnamed")) or normalize_name(name) in (
        "index",
        "#",
        "no",
        "no.",
        "id",
        "row",
    )
    return has_index_name and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def rank_target_candidates(values: Mapping[str, Floats]) -> tuple[str, ...]:
    """Return the names of the columns that could be the target, most likely first."""

    def get_sort_key(name: str) -> tuple[bool, ...]:
        name_kinds, column = classify_heading(name), values[name]
        is_counter = bool((np.diff(column[:1000]) == 1).all())
        return (
            normalize_name(name) not in ("target", "y"),
            is_counter,
            "forecast" in name_kinds,
            not name_kinds & {"measure", "amount"},
        )

    return tuple(
        sorted([n for n in values if not _is_metadata(n, values[n])] or values, key=get_sort_key)
    )


def is_code(name: str) -> bool:
    """Return whether `name` ends in a word such as "ID", or is one word such as "Store"."""
    parts = split_words(name)
    return "code" in classify_heading("".join(parts[-1:])) or (
        len(parts) == 1 and "group" in classify_heading(name)
    )


def _is_metadata(name: str, values: Floats) -> bool:
    """Return whether the column is an identifier, a flag, a date part or a constant."""
    name_kinds = classify_heading(name)
    if normalize_name(name) in ("target", "y") or (
        name_kinds & {"measure", "amount"} and not is_code(name)
    ):
        return False
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if low == high or ("flag" in name_kinds and low >= 0 and high <= 1):
        return True
    is_date_part = has_only_kinds(name, *TIME_KINDS, "weekday") and not re.search(
        r"\d|(?i:s)$", name
    )
    return (is_date_part or is_code(name)) and not (values % 1 > 0).any()


def is_transaction_log(table: TextTable, values: Mapping[str, Floats], time_count: int) -> bool:
    """Return whether a column identifies orders, invoices or similar records."""
    return any(
        "record" in classify_heading(name)
        and (
            is_code(name)
            or (name not in values and not classify_heading(name) & TIME_KINDS)
            or normalize_name(name) == "invoice"
        )
        and len(column.unique()) >= time_count / 2
        for name, column in table.columns.items()
    )


def choose_target(
    requested_target: str | None,
    candidate_names: tuple[str, ...],
    values: Mapping[str, Floats],
    table: TextTable,
) -> str | None:
    """Return the column for `requested_target` or, without one, the only candidate, or None."""
    if requested_target is None:
        # A column of formulas without values may be the intended target.
        is_only_choice = len(candidate_names) == 1 and not any(
            map(is_uncached, table.columns.values())
        )
        return (
            candidate_names[0]
            if is_only_choice or normalize_name(candidate_names[0]) == "target"
            else None
        )
    name = require_column(requested_target, table.columns)
    if is_uncached(table.columns[name]):
        raise build_formula_error(f'The column "{name}"')
    if name not in values:
        raise InvalidInputError(
            f'The column "{name}" holds no numbers to forecast; those that do are'
            f" {format_name_list(values)}."
        )
    return name
