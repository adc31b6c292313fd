"""Converts what is typed or pasted into cells of the planning grid to overrides."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.pivot.nodes import Node
from castclaw_gui.query.pivot.pivot_table import PivotMeasure, PivotTable
from castclaw_gui.system.errors import InvalidInputError

EDITABLE_MEASURES = ("final", "overrides")
COPY_TOLERANCE = 1e-9
"""The relative error of a value that was copied from the grid, and pasted back."""
type EntryKind = Literal["value", "percent", "amount"]


class PivotCell(NamedTuple):
    """The address of a cell."""

    node: Node
    measure: PivotMeasure
    column: int


def is_editable(table: PivotTable, cell: PivotCell) -> bool:
    """Return whether `cell` can be overridden."""
    return cell.measure in EDITABLE_MEASURES and table.columns[cell.column].is_future


def get_cell_scope(table: PivotTable, cell: PivotCell) -> Scope:
    """Return the series and steps of `cell`."""
    return table.columns[cell.column].scope.model_copy(update={"keys": cell.node.keys})


def parse_entry(text: str, decimal: str = ".") -> tuple[EntryKind, float]:
    """Return the kind and size of an entry: "900" or "=-20", "+5%", or "-20".

    `decimal` is the decimal mark. The other mark is accepted only between groups of three digits.
    """
    group_mark = "." if decimal == "," else ","
    match = re.fullmatch(
        rf"(=?)([+-]?)((?:[1-9]\d{{0,2}}(?:[{group_mark}]\d{{3}})+|\d*)(?:[{decimal}]\d*)?"
        r"(?:e[+-]?\d+)?)(%?)",
        re.sub(r"\s", "", text).replace("\N{MINUS SIGN}", "-").lower(),
    )
    try:
        digits = match[2] + match[3].replace(group_mark, "").replace(decimal, ".") if match else ""
        number = float(digits)
    except ValueError:
        number = math.nan
    if not (match and math.isfinite(number)) or (match[4] and (match[1] or not match[2])):
        raise InvalidInputError(
            f"“{text[:40]}” is not a value such as 900, or a change such as +5% or -20."
        )
    return "percent" if match[4] else "amount" if match[2] and not match[1] else "value", number


def build_overrides(
    table: PivotTable, entries: Sequence[tuple[PivotCell, str]], decimal: str = "."
) -> list[tuple[PivotCell, Override]]:
    """Return an override for each of `entries`, except an empty one or a block's unchanged one.

    A relative change is omitted under a node that has one in the same column, so none compounds.
    """
    overrides: list[tuple[PivotCell, Override]] = []
    changed_series = np.zeros((len(table.columns), len(table.parts.keys)), bool)
    edited_cells = set[tuple[Node, int]]()
    for cell, text in entries:
        if not text.strip():
            continue
        kind, number = parse_entry(text, decimal)
        values = table.get_figures(cell.node).values
        current = float(values[cell.measure][cell.column])
        is_copy = len(entries) > 1 and math.isclose(number, current, rel_tol=COPY_TOLERANCE)
        if is_copy and (kind == "value" or (kind == "amount" and number < 0)):
            continue
        if not is_editable(table, cell):
            raise InvalidInputError(
                f"That cell of {table.columns[cell.column].label} cannot be changed: only the"
                " final forecast and the overrides of a future period can."
            )
        if cell.measure == "overrides":
            statistical = float(values["statistical"][cell.column])
            change = abs(statistical) * number / 100 if kind == "percent" else number
            kind, number = "value", statistical + change
        if (cell.node, cell.column) in edited_cells:
            continue
        if kind != "value":
            if changed_series[cell.column, cell.node.members].all():
                continue
            changed_series[cell.column, cell.node.members] = True
        edited_cells.add((cell.node, cell.column))
        fields = {
            kind: number,
            "scope": get_cell_scope(table, cell),
            "total": table.aggregate == "sum" and kind != "percent",
            "mean": table.aggregate == "mean" and kind == "value",
        }
        overrides.append((cell, Override.model_validate(fields)))
    return overrides
