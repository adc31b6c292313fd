"""Matches the column names that a user types to those of a table."""

import unicodedata
from collections.abc import Iterable

from castclaw_gui.system.errors import InvalidInputError

COLUMN_PREFIX = "column:"
"""Marks a name as a column's, among the members of a blend or the measures of a query."""


def qualify_column(column: str) -> str:
    """Return the name by which a query reads `column`, and never a measure of the same name."""
    return COLUMN_PREFIX + column


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without white space or full-width forms."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def remove_invisible_characters(text: str) -> str:
    """Return `text` without format characters, such as direction marks and zero-width spaces."""
    return text if text.isascii() else "".join(c for c in text if unicodedata.category(c) != "Cf")


def format_name_list(names: Iterable[str], max_count: int = 12) -> str:
    """Return `names` quoted and joined for a message, truncated after `max_count`."""
    quoted = [f'"{name[:60]}"' for name in names]
    if len(quoted) > max_count:
        return f"{', '.join(quoted[:max_count])} and {len(quoted) - max_count:,} more"
    return " and ".join(filter(None, (", ".join(quoted[:-1]), *quoted[-1:])))


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """Return the column that `name` matches, or None. An exact match takes precedence."""
    names = list(columns)
    if name.strip() in names:
        return name.strip()
    return next(
        (column for column in names if normalize_name(column) == normalize_name(name)), None
    )


def require_column(name: str, columns: Iterable[str]) -> str:
    """Return the column that `name` matches. Raise `InvalidInputError` if none does."""
    names = list(columns)
    column = find_column(name, names)
    if column is None:
        raise InvalidInputError(
            f'There is no column "{name.strip()}"; the file has {format_name_list(names)}.'
        )
    return column
