"""Converts a path, a pandas object or a darts series to an attachment, and restores its zone."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from castclaw_gui.api.options import TableInput
from castclaw_gui.data.cells.text_table import open_arrow_buffer
from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.domain.grid import validate_time_zone
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.project.events import FileAdded, FileRole
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.system.errors import InvalidInputError

MAX_NAME_LENGTH = 60


def build_attachment(table: TableInput, role: FileRole, options: ReadOptions) -> Attachment:
    """Return `table` as an attachment. An in-memory table becomes Parquet, which is lossless."""
    if isinstance(table, str | os.PathLike):
        return Attachment(Path(table), role, options)
    frame = _flatten_frame(_to_frame(table, role))
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({name: _to_arrow(frame[name]) for name in frame}), sink)
    # An update is matched to its source by name first, so equal names must imply equal columns.
    columns = re.sub(r"[/\\.:]", " ", ", ".join(frame.columns))[:MAX_NAME_LENGTH]
    name = f"{role if role in ('prior', 'covariates') else 'table'} ({columns})"
    return Attachment(Path(name), role, options, content=sink.getvalue().to_pybytes())


def restore_time_zone(table: pd.DataFrame, state: State) -> None:
    """Localize the naive times of `table` in place, if the data was a frame with a time zone.

    A grid of days or months stores no zone, so it is read from the frame's stored copy.
    """
    naive_columns = list(table.select_dtypes("datetime"))
    if naive_columns and (zone := _get_frame_zone(state)):
        is_dst = np.ones(len(table), bool)
        for name in naive_columns:
            table[name] = table[name].dt.tz_localize(zone, is_dst, nonexistent="shift_forward")


def _get_frame_zone(state: State) -> str | None:
    event = state.get_state_at(state.data_start_id).find_last_event(FileAdded)
    if event is None or event.payload.path or event.payload.options.timezone:
        return None
    with suppress(ValueError, OSError):
        schema = pq.read_schema(open_arrow_buffer(state.blobs.read_blob(event.payload.content)))
        zones = (t.tz for t in schema.types if pa.types.is_timestamp(t) and t.tz)
        return next(map(validate_time_zone, zones), None)
    return None


def _to_frame(table: TableInput, role: FileRole) -> pd.DataFrame:
    # A caller who has a TimeSeries has imported darts, which is slow to load.
    if (darts := sys.modules.get("darts")) and isinstance(table, darts.TimeSeries):
        if not table.has_datetime_index:
            raise InvalidInputError(f"The {role} TimeSeries has an integer index; it needs dates.")
        if table.is_stochastic:
            raise InvalidInputError(
                f"The {role} TimeSeries has several samples; pass its median()."
            )
        return table.to_dataframe()
    if isinstance(table, pd.Series):
        return table.to_frame("value" if table.name is None else table.name)
    if isinstance(table, pd.DataFrame):
        return table
    raise InvalidInputError(
        f"The {role} must be a path, a pandas DataFrame or Series, or a darts TimeSeries, not"
        f" {type(table).__name__}."
    )


def _flatten_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of `frame` with string column names, and its index levels as columns."""
    if frame.empty:
        raise InvalidInputError("The table is empty.")
    names = [
        (" ".join(map(str, name)) if isinstance(name, tuple) else str(name)).strip()
        for name in frame.columns
    ]
    if duplicates := {name for name in names if names.count(name) > 1}:
        raise InvalidInputError(
            f"The table has several columns named {format_name_list(sorted(duplicates))}."
        )
    flat = frame.set_axis(names, axis="columns").reset_index(drop=True)
    for level in reversed(range(frame.index.nlevels)):
        values = frame.index.get_level_values(level)
        is_row_number = values.name is None and pd.api.types.is_integer_dtype(values)
        if is_row_number or any(values.equals(pd.Index(flat[name])) for name in flat):
            continue
        is_time = isinstance(values, pd.DatetimeIndex | pd.PeriodIndex)
        name = str(values.name) if values.name is not None else "time" if is_time else "index"
        while name in flat:
            name += " (index)"
        flat.insert(0, name, values)
    return flat


def _to_arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if pd.api.types.is_float_dtype(column):
        # The shortest decimal form of a float32 is not its exact value.
        column = column.astype("float64")
    if column.dtype == object or pd.api.types.is_timedelta64_dtype(column):
        column = column.astype("string")
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError) as error:
        raise InvalidInputError(
            f'The column "{column.name}" has the unusable type {column.dtype}.'
        ) from error
