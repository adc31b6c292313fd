"""The rows of a source as its files gave them: times parsed, numbers in one spelling."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from castclaw_gui.data.cells.text_table import (
    TextColumn,
    TextTable,
    factorize_column,
    mask_nonempty,
)
from castclaw_gui.data.formats.parquet import read_parquet_table
from castclaw_gui.data.table.column_roles import is_code
from castclaw_gui.data.table.series_filter import combine_codes, count_duplicates
from castclaw_gui.data.time.time_columns import RowTimes
from castclaw_gui.data.time.timestamps import Timestamps, add_seconds
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.npy import read_next_array
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.value import Value


class RowSchema(Value):
    """What a source's earlier files established, which a short file cannot show."""

    numeric_columns: tuple[str, ...]
    key_columns: tuple[str, ...]
    """The columns that name a row's series."""
    date_orders: dict[str, str]
    """The date order that was last used with each date separator."""
    is_descending: bool = False
    """Whether the last file with several times listed the newest first."""


@dataclass(frozen=True, eq=False)
class SourceRows:
    """Timed rows, before aggregation, category codes and gap filling."""

    table: TextTable
    timing: RowTimes
    schema: RowSchema

    def __len__(self) -> int:
        return len(self.table)

    @property
    def seconds(self) -> Rows:
        """Each row's time as epoch seconds: in UTC if the source states offsets."""
        return _get_seconds(self.timing.timestamps)

    @property
    def data_columns(self) -> list[str]:
        """The columns that do not give the time."""
        return [name for name in self.table.columns if name not in self.timing.excluded_columns]

    @property
    def measure_columns(self) -> list[str]:
        """The numeric data columns that are not identifiers."""
        numeric = [name for name in self.data_columns if name in self.schema.numeric_columns]
        return [name for name in numeric if not is_code(name)] or numeric

    def get_column(self, name: str) -> TextColumn:
        """Return a column, or empty cells if the rows lack it."""
        columns = self.table.columns
        return columns[name] if name in columns else pa.repeat("", len(self))

    def has_values(self, names: Iterable[str]) -> Mask:
        """Return a mask of the rows with a non-empty cell in any of these columns."""
        masks = [mask_nonempty(self.get_column(name)) for name in names]
        return np.asarray(np.logical_or.reduce([np.zeros(len(self), bool), *masks]))

    def take_rows(self, indices: Rows) -> SourceRows:
        """Return the rows at `indices`, in that order."""
        columns = {name: column.take(indices) for name, column in self.table.columns.items()}
        stamps, issued = self.timing.timestamps, self.timing.issue_times
        return replace(
            self,
            table=replace(
                self.table, columns=columns, line_numbers=self.table.line_numbers[indices]
            ),
            timing=replace(
                self.timing,
                timestamps=_take_stamps(stamps, indices),
                issue_times=issued and _take_stamps(issued, indices),
            ),
        )

    def drop_rows(self, mask: Mask) -> SourceRows:
        """Return the rows outside `mask`."""
        return self.take_rows(np.flatnonzero(~mask)) if mask.any() else self

    def with_columns(self, columns: Mapping[str, TextColumn]) -> SourceRows:
        """Return the rows with `columns` added or replaced."""
        return replace(self, table=replace(self.table, columns={**self.table.columns, **columns}))

    def encode_rows(self, names: Iterable[str], times: Rows | None = None) -> Rows:
        """Return one code per row, equal where the named cells, `times` and issue time are."""
        factors = [factorize_column(self.get_column(name))[1] for name in names]
        if times is not None:
            factors.append(pd.factorize(times)[0])
        if self.timing.issue_times:
            factors.append(pd.factorize(_get_seconds(self.timing.issue_times))[0])
        return reduce(combine_codes, factors) if factors else np.zeros(len(self), np.int64)

    def to_bytes(self) -> bytes:
        """Serialize as a JSON line, the time arrays as `.npy`, and the cells as Parquet."""
        table, timing = self.table, self.timing
        all_stamps = [timing.timestamps, *filter(None, [timing.issue_times])]
        header = _Header(
            row_schema=self.schema,
            columns=tuple(table.columns),
            labels=tuple(sorted(table.label_columns)),
            zone=table.zone,
            time_columns=timing.source_columns,
            spent_columns=tuple(sorted(timing.excluded_columns)),
            stamps=tuple(
                (s.offsets is not None, s.is_interval_end, s.zone_hint) for s in all_stamps
            ),
        )
        stream = io.BytesIO()
        stream.write(header.model_dump_json().encode() + b"\n")
        for stamps in all_stamps:
            np.save(stream, stamps.wall.astype("M8[s]").astype(np.int64))
            if stamps.offsets is not None:
                np.save(stream, stamps.offsets)
        sink = pa.BufferOutputStream()
        cells = pa.table({str(index): c for index, c in enumerate(table.columns.values())})
        pq.write_table(cells, sink, compression="zstd", use_dictionary=False)
        stream.write(sink.getvalue().to_pybytes())
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> SourceRows:
        """Deserialize the output of `to_bytes`. Raise `InvalidInputError` for other content."""
        stream = io.BytesIO(content)
        try:
            header = _Header.model_validate_json(stream.readline())
            stamps, *issued = (
                Timestamps(
                    read_next_array(stream).astype("M8[s]"),
                    read_next_array(stream) if has_offsets else None,
                    is_interval_end=is_interval_end,
                    zone_hint=zone_hint,
                )
                for has_offsets, is_interval_end, zone_hint in header.stamps
            )
            cells = read_parquet_table(stream.read(), "The project's checkpoint")
            columns = dict(zip(header.columns, cells.columns.values(), strict=True))
            arrays = [a for s in (stamps, *issued) for a in (s.wall, s.offsets) if a is not None]
            if not len(cells) or any(array.shape != (len(cells),) for array in arrays):
                raise ValueError("the time arrays and the cells differ in length")
        except (ValueError, OSError, pa.ArrowException) as error:
            raise InvalidInputError(
                "The project's checkpoint of source rows is damaged."
            ) from error
        table = TextTable(
            columns, cells.line_numbers, "point", frozenset(header.labels), header.zone
        )
        excluded_columns = frozenset(header.spent_columns)
        return cls(
            table,
            RowTimes(stamps, header.time_columns, excluded_columns, *issued[:1]),
            header.row_schema,
        )


class _Header(Value):
    row_schema: RowSchema
    columns: tuple[str, ...]
    labels: tuple[str, ...]
    zone: str | None
    time_columns: tuple[str, ...]
    spent_columns: tuple[str, ...]
    stamps: tuple[tuple[bool, bool, str], ...]
    """For the time and then the issue time: has offsets, `is_interval_end` and `zone_hint`."""


def concatenate_rows(older: SourceRows, newer: SourceRows) -> SourceRows:
    """Append `newer`, which was parsed against `older`. A column that one lacks is empty there."""
    columns = {
        name: pa.concat_arrays([older.get_column(name), newer.get_column(name)])
        for name in {**older.table.columns, **newer.table.columns}
    }
    table = replace(
        older.table,
        columns=columns,
        line_numbers=np.r_[older.table.line_numbers, newer.table.line_numbers],
        label_columns=older.table.label_columns | newer.table.label_columns,
    )
    old, new = older.timing, newer.timing
    timing = replace(
        old,
        timestamps=_concatenate_stamps(old.timestamps, new.timestamps),
        excluded_columns=old.excluded_columns | new.excluded_columns,
        issue_times=old.issue_times
        and new.issue_times
        and _concatenate_stamps(old.issue_times, new.issue_times),
    )
    return SourceRows(table, timing, newer.schema)


def count_occurrences(codes: Rows) -> Rows:
    """Return, for each element, the number of equal elements before it."""
    if not count_duplicates(codes):
        return np.zeros(len(codes), np.int64)
    return np.asarray(pd.Series(codes).groupby(codes, sort=False).cumcount(), np.int64)


def _get_seconds(stamps: Timestamps) -> Rows:
    times = stamps.wall if stamps.offsets is None else add_seconds(stamps.wall, -stamps.offsets)
    return np.asarray(times.astype("M8[s]"), np.int64)


def _take_stamps(stamps: Timestamps, indices: Rows) -> Timestamps:
    offsets = None if stamps.offsets is None else stamps.offsets[indices]
    return replace(stamps, wall=stamps.wall[indices], offsets=offsets)


def _concatenate_stamps(older: Timestamps, newer: Timestamps) -> Timestamps:
    offsets = None
    if older.offsets is not None and newer.offsets is not None:
        offsets = np.r_[older.offsets, newer.offsets]
    wall = np.concatenate([older.wall, newer.wall])
    return replace(
        older,
        wall=wall,
        offsets=offsets,
        is_interval_end=older.is_interval_end or newer.is_interval_end,
    )
