"""The levels at which the series of a panel add up, from their nested or crossed dimensions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats, Labels, PanelSeries
from castclaw_gui.domain.grid import Rows

MAX_LEVEL_COUNT = 64
"""Crossings of more dimensions are omitted beyond this count. `get_level` still builds them."""
TOTAL_NAME = "total"


@dataclass(frozen=True, eq=False)
class Level:
    """A partition of the series into nodes, which are numbered in order of first appearance."""

    dimensions: tuple[str, ...]
    """The dimensions whose values identify a node; empty for the total."""
    codes: Rows
    """The node of each series."""

    @property
    def name(self) -> str:
        """The display name, such as "total", "zone" or "zone × purpose"."""
        return " × ".join(self.dimensions) or TOTAL_NAME

    @cached_property
    def sizes(self) -> Rows:
        """The number of series in each node."""
        return np.bincount(self.codes)

    @property
    def node_count(self) -> int:
        """The number of nodes."""
        return len(self.sizes)

    @cached_property
    def first_indices(self) -> Rows:
        """The index of each node's first series."""
        return np.unique(self.codes, return_index=True)[1]

    @cached_property
    def summing_matrix(self) -> Any:
        """A sparse array of nodes by series, with 1 where the series is in the node."""
        from scipy.sparse import csr_array

        series_count = len(self.codes)
        return csr_array((np.ones(series_count), (self.codes, np.arange(series_count))))

    def sum_series(self, values: Floats) -> Floats:
        """Return each node's sum of `values`, which have the series on axis 0.

        NaN is skipped, and the sum is NaN where all of a node's values are.
        """
        table = values.reshape(len(values), values.size // len(values))
        sums: Floats = self.summing_matrix @ table
        if np.isnan(sums).any():
            is_present = ~np.isnan(table)
            sums = self.summing_matrix @ np.where(is_present, table, 0)
            sums[self.summing_matrix @ is_present == 0] = np.nan
        return sums.reshape(self.node_count, *values.shape[1:])

    def is_nested_in(self, other: Level) -> bool:
        """Return whether each node lies within one node of `other`."""
        return np.array_equal(other.codes[self.first_indices][self.codes], other.codes)


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The dimensions of a panel, and every distinct level that they define."""

    values: Mapping[str, Labels]
    """For each dimension, keys before attributes, the value of each series."""
    by: tuple[str, ...]
    """The dimensions that are keys."""

    def get_level(self, dimensions: Sequence[str]) -> Level:
        """Return the level with one node for each combination of values of `dimensions`."""
        codes = np.zeros(len(self.values[self.by[0]]), np.int64)
        for name in dimensions:
            codes = pd.factorize(codes * len(codes) + self._codes[name])[0]
        return Level(tuple(dimensions), codes)

    @cached_property
    def levels(self) -> tuple[Level, ...]:
        """The distinct levels by rising node count: the total first, and the series last.

        Each has the fewest dimensions that define it, so regions within states are "region".
        """
        levels = [self.get_level(())]
        seen = {levels[0].codes.tobytes()}
        # A breadth-first search: `levels` grows while it is iterated.
        for parent in levels:
            for name in self.values:
                names = [n for n in self.values if n == name or n in parent.dimensions]
                level = self.get_level(names)
                if len(levels) < MAX_LEVEL_COUNT and level.codes.tobytes() not in seen:
                    seen.add(level.codes.tobytes())
                    levels.append(level)
        if (bottom := self.get_level(self.by)).codes.tobytes() not in seen:
            levels.append(bottom)
        return tuple(sorted(levels, key=lambda level: level.node_count))

    def list_node_keys(self, level: Level) -> list[tuple[str, ...]]:
        """Return each node's values of `level.dimensions`."""
        columns = [self.values[name] for name in level.dimensions]
        return [tuple(column[index] for column in columns) for index in level.first_indices]

    @cached_property
    def _codes(self) -> dict[str, Rows]:
        return {name: pd.factorize(column)[0] for name, column in self.values.items()}


_HIERARCHIES = WeakKeyDictionary[PanelSeries, Hierarchy]()


def get_hierarchy(parts: PanelSeries) -> Hierarchy:
    """Return the hierarchy of `parts`, which is cached for as long as `parts` exists."""
    return _HIERARCHIES.setdefault(parts, Hierarchy(parts.dimensions, parts.by))
