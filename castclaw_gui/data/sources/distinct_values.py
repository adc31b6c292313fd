"""Lists the distinct values of a long array."""

import numpy as np
import numpy.typing as npt


def list_distinct_values[T: np.generic](values: npt.NDArray[T]) -> npt.NDArray[T]:
    """Return `np.unique(values)` by sorting. Its default, a hash table, is slow for many times."""
    # A merge sort is linear on times that are in order already, as most files' are.
    ordered = np.sort(values, axis=None, kind="stable")
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))
