"""Serializes named arrays as one blob in NumPy's `.npz` format, without pickle."""

import io
import zipfile
from typing import Any

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.npy import read_next_array

Arrays = dict[str, npt.NDArray[Any]]


def pack_arrays(arrays: Arrays) -> bytes:
    """Return `arrays` as an uncompressed `.npz` archive."""
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, **arrays)
    return stream.getvalue()


def unpack_arrays(content: bytes) -> Arrays:
    """Return the arrays in `content`. Raise `ValueError` unless `pack_arrays` could write it."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            # Compressed or overlapping members could take any amount of memory.
            is_within_size = sum(member.compress_size for member in members) <= len(content)
            if not is_within_size or any(member.compress_type for member in members):
                raise ValueError("its arrays are compressed")
            return {
                member.filename.removesuffix(".npy"): read_next_array(
                    io.BytesIO(archive.read(member))
                )
                for member in members
            }
    except (zipfile.BadZipFile, EOFError, OverflowError, RuntimeError) as error:
        raise ValueError("its arrays cannot be read") from error
