"""Reads NumPy's `.npy` arrays, validating the declared size before allocating memory."""

import io
import math
import tokenize
from typing import Any

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.size_limits import MAX_CELL_COUNT


def read_next_array(stream: io.BytesIO) -> npt.NDArray[Any]:
    """Read one array from `stream`. Raise `ValueError` unless it is numeric and complete."""
    start = stream.tell()
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("an array is not in .npy format 1.0")
    try:
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    except (SyntaxError, TypeError, LookupError, RecursionError, tokenize.TokenError) as error:
        raise ValueError("an array has an invalid .npy header") from error
    remaining_bytes = -stream.tell() + stream.seek(0, io.SEEK_END)
    if (
        dtype.kind not in "iuf"
        or not dtype.isnative
        or min(shape, default=0) < 0
        or math.prod(shape) * dtype.itemsize > remaining_bytes
        or math.prod(size or 1 for size in shape) > max(remaining_bytes, MAX_CELL_COUNT)
    ):
        raise ValueError(
            f"invalid array header: shape {shape}, dtype {dtype}, {remaining_bytes} bytes of data"
        )
    stream.seek(start)
    return np.lib.format.read_array(stream, allow_pickle=False)
