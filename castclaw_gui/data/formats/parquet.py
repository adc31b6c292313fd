"""Reads Parquet files, whose columns already have names and types."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from castclaw_gui.data.cells.text_table import TextTable, open_arrow_buffer
from castclaw_gui.domain.grid import validate_time_zone
from castclaw_gui.domain.size_limits import check_file_size, check_shape


def read_parquet_table(content: bytes, name: str) -> TextTable:
    """Return the file's columns as text, without nested and binary columns."""
    source = open_arrow_buffer(content)
    file = pq.ParquetFile(source)
    check_shape(file.metadata.num_rows, file.metadata.num_columns, name)
    # A dictionary value may expand to millions of rows, so check the decoded size first.
    string_columns = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    stored = pq.ParquetFile(source, read_dictionary=string_columns).read()
    check_file_size(
        sum(_measure_decoded_size(part) for column in stored.columns for part in column.chunks),
        name,
    )
    columns, zone = {}, None
    for field, column in zip(stored.schema, stored.columns, strict=True):
        value_type = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if pa.types.is_nested(value_type) or pa.types.is_binary(value_type):
            continue
        if pa.types.is_timestamp(field.type) and field.type.tz:
            # Through pandas, as Arrow finds no zone database on Windows.
            column_zone = validate_time_zone(field.type.tz)
            zone = zone or column_zone
            column = pa.chunked_array([pa.array(column.to_pandas().astype(str))])
        title = "index" if field.name.startswith("__index_level") else field.name.strip()
        columns[title] = column.cast(pa.string()).fill_null("").combine_chunks()
    return TextTable(columns, np.arange(1, len(stored) + 1), "point", zone=zone)


def _measure_decoded_size(values: pa.Array) -> int:
    if not pa.types.is_dictionary(values.type):
        return 0
    lengths = pc.binary_length(values.dictionary.cast(pa.large_string(), safe=False))
    return int(pc.sum(lengths.take(values.indices), min_count=0).as_py())
