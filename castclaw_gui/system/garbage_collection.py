"""Configures the cyclic garbage collector of a process that CastClaw owns."""

import gc

YOUNG_OBJECT_THRESHOLD = 50_000
"""With Python's default, collections take a tenth of the time of importing the libraries."""


def reduce_garbage_collection() -> None:
    """Collect the youngest generation only after `YOUNG_OBJECT_THRESHOLD` new objects."""
    gc.set_threshold(YOUNG_OBJECT_THRESHOLD)
