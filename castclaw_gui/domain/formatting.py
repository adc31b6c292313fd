"""Formats numbers and timestamps for sentences and tables."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import SupportsInt

_DECIMALS = ContextVar[int | None]("decimals", default=None)


@contextmanager
def use_decimals(decimals: int | None) -> Iterator[None]:
    """Make `format_number` give `decimals` digits in this context. None means its default."""
    with _DECIMALS.set(decimals):
        yield


def format_number(value: float) -> str:
    """Return `value` to four significant digits with thousands separators; a dash if not finite."""
    if not math.isfinite(value):
        return "–"
    if (decimals := _DECIMALS.get()) is not None:
        return f"{value:z,.{decimals}f}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def format_count(number: SupportsInt, noun: str) -> str:
    """Return `number` followed by `noun`, pluralized unless `number` is 1."""
    return f"{int(number):,} {noun}{'s' * (int(number) != 1)}"


def format_timestamp(label: str) -> str:
    """Return the ISO 8601 time `label` truncated to the minute, with a space for the "T"."""
    return label[:16].replace("T", " ")
