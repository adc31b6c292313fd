"""Finds the header of an overrides table, and the role of each column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from castclaw_gui.data.cells.headings import TIME_KINDS, classify_heading, has_only_kinds
from castclaw_gui.data.cells.number_parser import is_number
from castclaw_gui.domain.column_names import find_column, normalize_name
from castclaw_gui.session.ingestion.overrides.periods import parse_period_label
from castclaw_gui.session.ingestion.overrides.sheets import Row

SizeKind = Literal["value", "amount", "percent"]
MAX_HEADER_INDEX = 40
SIZE_PATTERNS: dict[SizeKind, str] = {
    "percent": r"%|\b(percent|percentage|pct|prozent)\b",
    "amount": r"\b(change|adjustment|adj|delta|difference|uplift|änderung)\b",
    "value": r"\b(value|override|overrides|new|wert)\b",
}
FALLBACK_VALUE_PATTERN = r"\b(final|forecast|plan|quantity|qty|units|amount|menge)\b"
"""These name the value only in a table that has no heading of `SIZE_PATTERNS`."""
REASON_PATTERN = r"\b(reason|comment|note|remark|why|rationale|justification|grund|kommentar)s?\b"


class KeyValues:
    """Matches the cells of a file to the values of one key or attribute."""

    def __init__(self, values: Sequence[str]) -> None:
        self._values: dict[tuple[int, str], str | None] = {}
        for value in values:
            for spelling in enumerate(_list_spellings(value)):
                self._values[spelling] = None if spelling in self._values else value

    def find_value(self, cell: str) -> str | None:
        """Return the only value that `cell` spells, or None."""
        return next(filter(None, map(self._values.get, enumerate(_list_spellings(cell)))), None)


def _list_spellings(text: str) -> tuple[str, str, str]:
    """Return `text`, then folded, then without what a spreadsheet adds to a code or drops."""
    folded = normalize_name(text)
    return text, folded, re.sub(r"^0*(\d+)(\.0+)?$", r"\1", folded.lstrip("'=").strip('"'))


@dataclass
class ColumnRoles:
    """The role of each column, by index. A table has either `times` and `sizes`, or `periods`."""

    keys: dict[int, str] = field(default_factory=dict)
    times: list[int] = field(default_factory=list)
    """The columns that give a row's period together, such as a year and a month."""
    sizes: dict[int, SizeKind] = field(default_factory=dict)
    periods: list[int] = field(default_factory=list)
    """The columns whose heading is a period."""
    reasons: list[int] = field(default_factory=list)
    unknown: list[int] = field(default_factory=list)
    """The other columns that hold something."""


def find_header(
    rows: list[Row], dimensions: Mapping[str, KeyValues], target: str
) -> tuple[int, ColumnRoles] | None:
    """Return the index of the header among `rows` and its columns' roles, or None."""
    for index, row in enumerate(rows[:MAX_HEADER_INDEX]):
        roles = _classify_headings(row, dimensions, target)
        is_long = roles.times and roles.sizes
        if is_long or (roles.periods and _is_wide_header(row, roles, rows[index + 1 : index + 6])):
            if is_long:
                roles.unknown, roles.periods = roles.unknown + roles.periods, []
            else:
                roles.unknown += [*roles.times, *roles.sizes]
                roles.times, roles.sizes = [], {}
            _classify_unknown_columns(roles, rows[index + 1 :], dimensions)
            return index, roles
    return None


def _is_wide_header(row: Row, roles: ColumnRoles, rows_below: list[Row]) -> bool:
    """Tell a row of period headings from a dated title, and from a data row of a long table."""
    if roles.keys:
        return True
    has_numbers = any(is_number(below[i]) for below in rows_below for i in roles.periods)
    has_plain_number = any(is_number(row[index]) for index in roles.unknown)
    return has_numbers and not has_plain_number


def _classify_headings(row: Row, dimensions: Mapping[str, KeyValues], target: str) -> ColumnRoles:
    roles, fallbacks = ColumnRoles(), []
    for index, heading in enumerate(row):
        words = heading.casefold().replace("_", " ")
        kind = next((k for k, pattern in SIZE_PATTERNS.items() if re.search(pattern, words)), None)
        if key := find_column(heading, dimensions):
            roles.keys[index] = key
        elif re.search(REASON_PATTERN, words):
            roles.reasons.append(index)
        elif heading and parse_period_label(heading):
            roles.periods.append(index)
        elif has_only_kinds(heading, *TIME_KINDS) and "end" not in classify_heading(heading):
            roles.times.append(index)
        elif kind and not find_column(heading, [target]):
            roles.sizes[index] = kind
        elif find_column(heading, [target]) or re.search(FALLBACK_VALUE_PATTERN, words):
            fallbacks.append(index)
        else:
            roles.unknown.append(index)
    if roles.sizes:
        roles.unknown += fallbacks
    else:
        roles.sizes = dict.fromkeys(fallbacks, "value")
    return roles


def _classify_unknown_columns(
    roles: ColumnRoles, rows: list[Row], dimensions: Mapping[str, KeyValues]
) -> None:
    """Take a column with another heading as a key if most of its cells are that key's values."""
    unknown, roles.unknown = sorted(roles.unknown), []
    for index in unknown:
        cells = {row[index] for row in rows} - {""}
        names = [
            name
            for name, values in dimensions.items()
            if name not in roles.keys.values()
            and 2 * sum(values.find_value(cell) is not None for cell in cells) > len(cells)
        ]
        # To the right of the numbers, a column of numbers may equal numeric codes by chance.
        is_label = index < min([*roles.sizes, *roles.periods]) or not all(map(is_number, cells))
        if len(names) == 1 and is_label:
            roles.keys[index] = names[0]
        elif cells:
            roles.unknown.append(index)
