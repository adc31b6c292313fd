"""Tables of unparsed text cells, and operations on their Arrow columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from castclaw_gui.domain.grid import Mask, Rows

type TextColumn = pa.Array
Times = npt.NDArray[np.datetime64]
DecimalHint = Literal["point", "unsure"] | None
"""The decimal mark that the file format implies: a point, either mark, or no information."""
UNCACHED_FORMULA = "#UNCACHED!"
"""The text of a workbook's cell that has a formula and no saved value."""


@dataclass(frozen=True)
class SheetCells:
    """A raw sheet, including titles and notes. A cell past the end of its line is null."""

    columns: Sequence[TextColumn]
    decimal_hint: DecimalHint = None
    notes: tuple[str, ...] = ()
    """The repairs and assumptions made in opening the sheet."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def get_rows(self, start: int, stop: int, width: int | None = None) -> list[list[str]]:
        """Return the first `width` cells of rows `start` to `stop`, with "" for null."""
        columns = [column[start:stop].to_pylist() for column in self.columns[:width]]
        return [[cell or "" for cell in row] for row in zip(*columns, strict=True)]


@dataclass(frozen=True)
class TextTable:
    """Named columns of text cells, of equal length."""

    columns: Mapping[str, TextColumn]
    line_numbers: Rows
    """The line of the file that each row came from."""
    decimal_hint: DecimalHint = None
    label_columns: frozenset[str] = frozenset()
    """The columns that identify a series and are not measures."""
    zone: str | None = None
    """The time zone that the container states."""
    headings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """All cells above each column."""

    def __len__(self) -> int:
        return len(self.line_numbers)

    def rename_column(self, old_name: str, new_name: str) -> TextTable:
        """Return the table with the column `old_name` named `new_name`."""
        columns = {
            new_name if name == old_name else name: column for name, column in self.columns.items()
        }
        return replace(self, columns=columns)

    def filter_rows(self, row_mask: Mask) -> TextTable:
        """Return the rows where `row_mask` is true."""
        if row_mask.all():
            return self
        arrow_mask = pa.array(row_mask)
        columns = {name: column.filter(arrow_mask) for name, column in self.columns.items()}
        return replace(self, columns=columns, line_numbers=self.line_numbers[row_mask])


def make_text_column(values: Sequence[str | None]) -> TextColumn:
    """Return `values` as an Arrow string array."""
    return pa.array(values, pa.string())


def open_arrow_buffer(content: bytes) -> pa.NativeFile:
    """Return a reader over a copy of `content` in Arrow's memory, for its threaded readers.

    Their threads may release the input after the call has returned. A thread that frees a Python
    object during interpreter shutdown blocks on the GIL, and the process never exits.
    """
    return pa.BufferReader(pa.scalar(content, pa.large_binary()).as_buffer())  # noqa: TID251


def transpose_rows(rows: Sequence[Sequence[str]]) -> list[TextColumn]:
    """Return `rows` as trimmed columns, padded with nulls."""
    return [pc.utf8_trim_whitespace(make_text_column(column)) for column in zip_longest(*rows)]


def factorize_column(column: TextColumn) -> tuple[list[str], Rows]:
    """Return the distinct values in order of first appearance, and each row's index into them."""
    encoded = column.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)


def map_cells(
    column: TextColumn, function: Callable[[str], Any], dtype: npt.DTypeLike
) -> npt.NDArray[Any]:
    """Apply `function` to each cell, calling it once for each distinct value."""
    values, codes = factorize_column(column)
    return np.array([function(value) for value in values], dtype=dtype)[codes]


def match_pattern(column: TextColumn, pattern: str) -> Mask:
    """Return a mask of the cells that contain the regular expression `pattern`."""
    return to_mask(pc.match_substring_regex(column, pattern))


def mask_nonempty(column: TextColumn) -> Mask:
    """Return a mask of the cells that are neither empty nor null."""
    return to_mask(pc.not_equal(column, ""))


def to_mask(flags: pa.Array) -> Mask:
    """Convert Arrow booleans to a NumPy mask, with null as false."""
    mask: Mask = flags.fill_null(False).to_numpy(zero_copy_only=False)
    return mask


def sample_cells(column: TextColumn, size: int = 60) -> list[str]:
    """Return up to `size` non-empty cells, evenly spaced along `column`."""
    rows = np.flatnonzero(mask_nonempty(column))
    if len(rows) > size:
        rows = rows[np.linspace(0, len(rows) - 1, size).astype(np.int64)]
    cells: list[str] = column.take(rows).to_pylist()
    return cells


def fill_forward(column: TextColumn) -> TextColumn:
    """Replace each empty cell with the value above it, as under a merged cell."""
    return column.take(
        np.maximum.accumulate(np.where(mask_nonempty(column), np.arange(len(column)), 0))
    )


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, in the plural unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
