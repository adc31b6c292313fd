"""The figures of one slice, and their conversion to the rows of a result."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.query.partition import divide_or_nan
from castclaw_gui.query.slices.slice import Slice

RESERVED_COLUMNS = ("origin", "time", "actual", "value", "forecast", "is_complete")
"""A key with one of these names, or with that of another column, gets the suffix " (key)"."""


@dataclass(frozen=True, eq=False)
class Figures:
    """Result columns, each groups by periods, with the labels that all their rows share."""

    cells: Slice
    columns: dict[str, Any]
    labels: dict[str, str] = field(default_factory=dict)
    other: Slice | None = None
    """The first of the selections that `cells` is compared with."""
    period_labels: dict[str, Any] | None = None
    """Replaces the labels of the periods of `cells`."""

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each group and period."""
        group_count, period_count = self.columns["value"].shape
        periods = np.tile(np.arange(period_count), group_count)
        labels = {
            name: convert_to_nanoseconds(values)[periods]
            for name, values in (self.period_labels or self.cells.get_labels()).items()
        }
        times = {name: labels.pop(name) for name in ("origin", "time") if name in labels}
        figures = {
            name: np.broadcast_to(values, (group_count, period_count)).ravel()
            if isinstance(values, np.ndarray)
            else convert_to_nanoseconds(values)
            for name, values in self.columns.items()
        }
        columns = labels | self.labels | times | figures
        keys = {
            name + " (key)" * (name in RESERVED_COLUMNS or name in columns): np.repeat(
                values, period_count
            )
            for name, values in self.cells.groups.keys.items()
        }
        return pd.DataFrame(keys | columns)


def convert_to_nanoseconds(values: Any) -> Any:
    """Return times in pandas' default unit if they are within its range, and else `values`."""
    if isinstance(values, pd.DatetimeIndex):
        with suppress(pd.errors.OutOfBoundsDatetime):
            return values.as_unit("ns")
    return values


def build_quantile_columns(quantiles: Floats, levels: Sequence[float]) -> dict[str, Floats]:
    """Return a column for each of `levels`, which are the last axis of `quantiles`."""
    return {f"q{level:g}": quantiles[..., index] for index, level in enumerate(levels)}


def build_comparison_columns(values: Floats, other: Floats) -> dict[str, Floats]:
    """Return `other`, the difference of `values` from it, and that as a percentage of its size."""
    difference = values - other
    percent = 100 * divide_or_nan(difference, np.abs(other))
    return {"other": other, "difference": difference, "percent": percent}
