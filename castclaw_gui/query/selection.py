"""Resolves which of many series a command refers to."""

import re
from itertools import batched

import numpy as np

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.column_names import find_column, format_name_list, normalize_name
from castclaw_gui.domain.dataset import PanelSeries
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.planning.products import ProductStatement
from castclaw_gui.domain.query import SERIES_GROUP, Query
from castclaw_gui.domain.scope import KeyFilter, Scope
from castclaw_gui.system.errors import InvalidInputError

ScopedCommand = (
    cmd.Constraint
    | cmd.Hypothesis
    | cmd.Override
    | cmd.QuestionCommand
    | cmd.WhatIf
    | Query
    | ReviewExceptions
    | Lock
)


def select_series(parts: PanelSeries, scope: Scope) -> Mask:
    """Return whether each series of `parts` is in `scope`."""
    mask = parts.get_series_mask(scope.series).copy()
    for column, values in scope.keys:
        if values and column not in parts.dimensions:
            mask[:] = False
        elif values:
            codes, value_codes = parts.dimension_codes[column]
            is_selected = np.zeros(len(value_codes), bool)
            is_selected[[value_codes[value] for value in values if value in value_codes]] = True
            mask &= is_selected[codes]
    return np.asarray(mask)


def list_key_values(parts: PanelSeries | None) -> KeyFilter:
    """Return each key and attribute of `parts` with its distinct values."""
    if parts is None:
        return ()
    return tuple((name, tuple(values)) for name, (_, values) in parts.dimension_codes.items())


def parse_series_name(name: str, parts: PanelSeries | None) -> KeyFilter:
    """Return the key values that `name` denotes.

    It is a series such as "east / 0004", a group, or any node as "state=NSW / purpose=Holiday".
    """
    if parts is None:
        raise InvalidInputError(f"There is no series “{name}”; the data has only one.")
    candidates: list[tuple[str, KeyFilter]] = [
        (value, ((column, (value,)),))
        for column, values in list_key_values(parts)
        for value in values
    ]
    candidates += [
        (" / ".join(key), tuple((column, (v,)) for column, v in zip(parts.by, key, strict=True)))
        for key in parts.keys
    ]
    for normalize in (str.strip, normalize_name):
        for candidate, keys in candidates:
            if normalize(candidate) == normalize(name):
                return keys
    if node_keys := _parse_node_name(name, parts):
        return node_keys
    names = dict.fromkeys(candidate for candidate, _ in candidates)
    raise InvalidInputError(f"There is no series “{name}”; the data has {format_name_list(names)}.")


def _parse_node_name(name: str, parts: PanelSeries) -> KeyFilter:
    """Return the values of "column=value / column=value"; () unless `parts` has each of them."""
    values = dict(list_key_values(parts))
    prefix, *items = re.split(
        rf"(?:^| / )({'|'.join(map(re.escape, values))})=", name.strip(), flags=re.IGNORECASE
    )
    selection = {}
    for title, text in batched(items, 2, strict=True):
        column = find_column(title, values)
        if prefix or column is None or (value := find_column(text, values[column])) is None:
            return ()
        selection[column] = (value,)
    return tuple((column, selection[column]) for column in values if column in selection)


def filter_statements(
    statements: tuple[cmd.Statement, ...], selected: str | None, parts: PanelSeries | None
) -> tuple[cmd.Statement, ...]:
    """Return the statements that a message about the `selected` series may withdraw or replace.

    They lose their keys, as the message names none. `apply_selection` restores them.
    """
    if not selected:
        return statements
    selection = parse_series_name(selected, parts)
    return tuple(
        s
        if isinstance(s, cmd.Abnormal | ProductStatement)
        else s.model_copy(update={"scope": s.scope.model_copy(update={"keys": ()})})
        for s in statements
        if isinstance(s, cmd.Abnormal | ProductStatement)
        or s.scope.keys == selection
        or s.scope.series == selected
    )


def apply_selection(
    command: cmd.Command, selected: str | None, parts: PanelSeries | None
) -> cmd.Command:
    """Return `command` limited to the `selected` series, in each key that it does not name."""
    selection = parse_series_name(selected, parts) if selected else ()
    if isinstance(command, ProductStatement):
        keys = tuple((dict(selection) | dict(command.scope.keys)).items())
        return command.model_copy(update={"scope": command.scope.model_copy(update={"keys": keys})})
    if isinstance(command, cmd.Withdraw) and selected:
        if isinstance(command.what, ProductStatement):
            return command
        return command.model_copy(update={"what": apply_selection(command.what, selected, parts)})
    if not isinstance(command, ScopedCommand) or parts is None or command.scope.series:
        return command
    if isinstance(command, Query):
        if not selection:
            return command
        # A key that the query groups by is not limited to the selected series' value.
        grouped = parts.dimensions if SERIES_GROUP in command.group_by else command.group_by
        selection = tuple(item for item in selection if not find_column(item[0], grouped))
    merged = dict(selection) | dict(command.scope.keys)
    keys = tuple((column, merged[column]) for column in parts.dimensions if merged.get(column))
    scope = command.scope.model_copy(update={"keys": keys})
    if not select_series(parts, scope).any():
        raise InvalidInputError(f"The data has no series {Scope(keys=keys).describe()}.")
    return command.model_copy(update={"scope": scope})
