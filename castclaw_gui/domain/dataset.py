"""Numeric columns on a time grid."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import numpy.typing as npt
import pandas as pd
from pydantic import Field

from castclaw_gui.domain.grid import Grid, Rows
from castclaw_gui.domain.npy import read_next_array
from castclaw_gui.domain.size_limits import MAX_CELL_COUNT, MAX_SERIES_COUNT
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.value import Value

Floats = npt.NDArray[np.float64]
Labels = npt.NDArray[np.object_]


def take_rows(values: Floats, rows: Rows) -> Floats:
    """Return `values` at `rows` of its last axis, with NaN for a row that is out of range."""
    is_in_range = (rows >= 0) & (rows < values.shape[-1])
    return np.where(is_in_range, values[..., np.where(is_in_range, rows, 0)], np.nan)


@dataclass(frozen=True, eq=False)
class Vintages:
    """Every published value of a column that has an issue time, in order of issue."""

    rows: Rows
    known_from: Rows
    """The first origin at which the value had been published."""
    values: Floats


@dataclass(frozen=True, eq=False)
class PanelSeries:
    """The series of which a dataset is the total. Each column has shape (series, rows)."""

    by: tuple[str, ...]
    keys: tuple[tuple[str, ...], ...]
    columns: Mapping[str, Floats]
    summed: tuple[str, ...]
    """The columns that hold amounts."""
    zeroed: tuple[str, ...] = ()
    """The summed columns for which the file omits rows whose amount is 0."""
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each column that describes the series, such as a category, the value of each series."""

    @cached_property
    def dimensions(self) -> dict[str, Labels]:
        """For each key, then each attribute, the value of each series."""
        columns = dict(zip(self.by, zip(*self.keys, strict=True), strict=True))
        return {name: np.array(v, object) for name, v in {**columns, **self.attributes}.items()}

    @cached_property
    def dimension_codes(self) -> dict[str, tuple[Rows, dict[str, int]]]:
        """For each dimension, the code of each series' value, and the code of each value."""
        factorized = {name: pd.factorize(labels) for name, labels in self.dimensions.items()}
        return {
            name: (codes, {value: code for code, value in enumerate(values)})
            for name, (codes, values) in factorized.items()
        }

    def get_series_name(self, series: int) -> str:
        """Return the key values of the series at index `series`, joined by slashes."""
        return " / ".join(self.keys[series])

    @cached_property
    def groups(self) -> dict[str, npt.NDArray[np.bool_]]:
        """A series mask for each value of the first key; empty if there is only one key."""
        codes, names = pd.factorize(np.array([key[0] for key in self.keys], object))
        return {name: codes == index for index, name in enumerate(names) if len(self.by) > 1}

    def get_series_mask(self, name: str | None) -> npt.NDArray[np.bool_]:
        """Return a mask of the series or group called `name`, or of all series if it is None."""
        if name is None:
            return np.ones(len(self.keys), bool)
        if len(self.by) > 1 and (is_member := self.dimensions[self.by[0]] == name).any():
            return np.asarray(is_member)
        return np.array([name == self.get_series_name(index) for index in range(len(self.keys))])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Columns of equal length on a grid. A gap is NaN, and is imputed only per origin."""

    grid: Grid
    columns: Mapping[str, Floats]
    vintages: Mapping[str, Vintages] = field(default_factory=dict)
    parts: PanelSeries | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def get_end_row(self, column: str) -> int:
        """Return the index of the row after the last value of `column`, or 0 if it has none."""
        observed_rows = np.flatnonzero(~np.isnan(self.columns[column]))
        return int(observed_rows[-1]) + 1 if len(observed_rows) else 0

    def get_values(self, column: str, rows: Rows) -> Floats:
        """Return `column` at `rows`, which may have any shape. Out-of-range rows give NaN."""
        if column not in self.columns:
            raise InvalidInputError(f"The data has no column “{column}”.")
        return take_rows(self.columns[column], rows)

    def get_series_values(self, column: str) -> Floats:
        """Return `column` with shape (series, rows). A shared column is broadcast."""
        assert self.parts
        if column not in self.parts.columns:
            return np.broadcast_to(self.columns[column], (len(self.parts.keys), len(self)))
        values = self.parts.columns[column]
        if values.shape[1] == len(self):
            return np.broadcast_to(values, values.shape)  # a read-only view
        return np.pad(values, ((0, 0), (0, len(self) - values.shape[1])), constant_values=np.nan)

    def split_series(self) -> list[Dataset]:
        """Return one dataset for each series of the panel."""
        assert self.parts
        tables = {name: self.get_series_values(name) for name in self.columns}
        return [
            Dataset(self.grid, {name: t[index] for name, t in tables.items()}, self.vintages)
            for index in range(len(self.parts.keys))
        ]

    def get_published_values(self, column: str, rows: Rows, origin: int) -> Floats:
        """Return `column` at `rows`, as published by `origin` if it has issue times."""
        if column not in self.vintages:
            return self.get_values(column, rows)
        vintages = self.vintages[column]
        published_count = np.searchsorted(vintages.known_from, origin, side="right")
        published_rows, latest_indices = np.unique(
            vintages.rows[:published_count][::-1], return_index=True
        )
        values = np.full(len(self), np.nan)
        values[published_rows] = vintages.values[:published_count][::-1][latest_indices]
        return Dataset(self.grid, {column: values}).get_values(column, rows)

    def to_bytes(self) -> bytes:
        """Serialize the dataset as a JSON header line followed by `.npy` arrays."""
        header = {
            "grid": self.grid.model_dump(mode="json"),
            "columns": list(self.columns),
            "vintages": list(self.vintages),
            "parts": (
                self.parts
                and {
                    "by": self.parts.by,
                    "keys": self.parts.keys,
                    "columns": list(self.parts.columns),
                    "summed": self.parts.summed,
                    "zeroed": self.parts.zeroed,
                    **({"attributes": self.parts.attributes} if self.parts.attributes else {}),
                }
            ),
        }
        stream = io.BytesIO()
        stream.write(json.dumps(header).encode() + b"\n")
        for values in self.columns.values():
            np.save(stream, values)
        for vintages in self.vintages.values():
            for part in (vintages.rows, vintages.known_from, vintages.values):
                np.save(stream, part)
        for values in self.parts.columns.values() if self.parts else ():
            np.save(stream, np.ascontiguousarray(values))
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Dataset:
        """Deserialize `content`. Raise `ValueError` unless `to_bytes` could write it."""
        stream = io.BytesIO(content)
        header = _Header.model_validate_json(stream.readline())
        columns = {name: read_next_array(stream) for name in header.columns}
        vintages = {
            name: Vintages(
                read_next_array(stream), read_next_array(stream), read_next_array(stream)
            )
            for name in header.vintages
        }
        parts = None
        if panel := header.parts:
            tables = {name: read_next_array(stream) for name in panel.columns}
            parts = PanelSeries(
                panel.by, panel.keys, tables, panel.summed, panel.zeroed, panel.attributes
            )
        dataset = cls(header.grid, columns, vintages, parts)
        if not (columns and _is_valid_dataset(dataset)):
            raise ValueError("the dataset's arrays do not match its header")
        return dataset


class _PanelHeader(Value):
    by: tuple[str, ...]
    keys: tuple[tuple[str, ...], ...]
    columns: tuple[str, ...]
    summed: tuple[str, ...]
    zeroed: tuple[str, ...]
    attributes: dict[str, tuple[str, ...]] = Field(default_factory=dict)


class _Header(Value):
    grid: Grid
    columns: tuple[str, ...]
    vintages: tuple[str, ...]
    parts: _PanelHeader | None


def _is_valid_dataset(data: Dataset) -> bool:
    if not all(v.dtype.kind == "f" and v.shape == (v.size,) for v in data.columns.values()):
        return False
    length, parts = len(data), data.parts
    return (
        length > 0
        and all(len(values) == length for values in data.columns.values())
        and "1" in data.grid.weekmask
        and data.grid.is_valid_row(length - 1)
        and all(
            name in data.columns and _is_valid_vintages(v, length)
            for name, v in data.vintages.items()
        )
        and (parts is None or _is_valid_panel(parts, data))
    )


def _is_valid_vintages(vintages: Vintages, length: int) -> bool:
    arrays = vintages.rows, vintages.known_from, vintages.values
    return (
        all(array.shape == (vintages.rows.size,) for array in arrays)
        and "".join(array.dtype.kind for array in arrays) == "iif"
        and bool(np.all((vintages.rows >= 0) & (vintages.rows < length)))
    )


def _is_valid_panel(parts: PanelSeries, data: Dataset) -> bool:
    series_count = len(parts.keys)
    return (
        0 < series_count <= MAX_SERIES_COUNT
        # A further file may have made the data longer than it was when the limit was checked.
        and series_count * len(data) * max(1, len(parts.columns)) <= 2 * MAX_CELL_COUNT
        and all(0 < len(key) == len(parts.by) for key in parts.keys)
        and all(len(values) == series_count for values in parts.attributes.values())
        and parts.attributes.keys().isdisjoint(parts.by)
        and parts.columns.keys() <= data.columns.keys()
        and all(
            v.dtype.kind == "f"
            and v.ndim == 2
            and len(v) == series_count
            and 0 < v.shape[1] <= len(data)
            for v in parts.columns.values()
        )
    )
