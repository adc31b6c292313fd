"""Caches a pure function of arrays by the content of its arguments."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import numpy.typing as npt

MAX_BYTE_COUNT = 4_000_000
"""For each function. The least recently used results are evicted beyond it."""
ENTRY_BYTE_COUNT = 300
"""The approximate size of an entry without its array's data."""


def cache_by_content[**P](
    function: Callable[P, npt.NDArray[Any]],
) -> Callable[P, npt.NDArray[Any]]:
    """Return `function` with an LRU cache. Its arguments must be numeric arrays or numbers.

    Each call returns a copy, which the caller may modify. Any thread may call it.
    """
    results: OrderedDict[bytes, npt.NDArray[Any]] = OrderedDict()
    lock, byte_count = threading.Lock(), 0

    @wraps(function)
    def call_cached(*arguments: P.args, **keywords: P.kwargs) -> npt.NDArray[Any]:
        nonlocal byte_count
        digest = hashlib.sha256(repr(list(keywords)).encode())
        for array in map(np.asarray, (*arguments, *keywords.values())):
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        key = digest.digest()
        with lock:
            if key in results:
                results.move_to_end(key)
                return results[key].copy()
        result = function(*arguments, **keywords)
        with lock:
            if key not in results:
                results[key] = result.copy()
                byte_count += result.nbytes + ENTRY_BYTE_COUNT
            while byte_count > MAX_BYTE_COUNT:
                byte_count -= results.popitem(last=False)[1].nbytes + ENTRY_BYTE_COUNT
        return result

    return call_cached
