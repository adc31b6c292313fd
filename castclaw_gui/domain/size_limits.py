"""The size limits on input files and tables."""

from castclaw_gui.system.errors import InvalidInputError

MAX_FILE_BYTES = 950_000_000
"""Compressed or not. A project stores the file, and SQLite limits a value to 10^9 bytes."""
MAX_ROW_COUNT = 20_000_000
MAX_COLUMN_COUNT = 5_000
MAX_SERIES_COUNT = 50_000
MAX_GRID_STEP_COUNT = 20_000_000
"""Includes gaps."""
MAX_CELL_COUNT = 250_000_000
"""Rows, or steps of the time grid, times columns."""
MAX_COMPRESSION_RATIO = 400
"""Real tables compress by a factor of about 100 at most."""


class InputTooLargeError(InvalidInputError):
    """Raised when an input exceeds a size limit."""


def check_file_size(size: int, name: str) -> None:
    """Raise `InputTooLargeError` if the `size` of file `name` exceeds MAX_FILE_BYTES."""
    if size > MAX_FILE_BYTES:
        raise InputTooLargeError(
            f"{name} holds more than {MAX_FILE_BYTES // 10**6} MB, the most that is read."
        )


def check_decompressed_size(size: int, compressed_size: int, name: str) -> None:
    """Raise `InputTooLargeError` if `size` or its ratio to `compressed_size` is over the limit."""
    if size > min(MAX_FILE_BYTES, max(MAX_COMPRESSION_RATIO * compressed_size, 50_000_000)):
        raise InputTooLargeError(
            f"{name} unpacks to more than {MAX_FILE_BYTES // 10**6} MB or "
            f"{MAX_COMPRESSION_RATIO} times its size, the most that is read."
        )


def check_shape(row_count: int, column_count: int, name: str) -> None:
    """Raise `InputTooLargeError` if table `name` has too many rows, columns or cells."""
    for count, limit, noun in (
        (row_count, MAX_ROW_COUNT, "rows"),
        (column_count, MAX_COLUMN_COUNT, "columns"),
        (row_count * column_count, MAX_CELL_COUNT, "cells"),
    ):
        if count > limit:
            raise InputTooLargeError(
                f"{name} has {count:,} {noun}, and the most that is read is {limit:,}."
            )
