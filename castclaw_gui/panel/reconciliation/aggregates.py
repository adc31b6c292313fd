"""Selects the aggregates that get a forecast of their own, and builds their histories."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats, PanelSeries
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.planning.hierarchy import Level, get_hierarchy
from castclaw_gui.forecasting.evaluation.metrics import compute_mean

MAX_AGGREGATE_COUNT = 300
"""Each costs as much as a series. Levels are taken whole, coarsest first, up to this count."""
BREAK_ROW_COUNT, MAX_BREAK_SHARE = 18, 0.02
"""An aggregate's history has a break if, within so many rows, series with more than this share of
its volume started or ended."""


@dataclass(frozen=True, eq=False)
class Aggregates:
    """The distinct nodes of two or more series that are forecast directly."""

    levels: tuple[Level, ...]
    """Every level of the hierarchy, whether its nodes are forecast or not."""
    matrix: Any
    """A sparse array of aggregates by series, with 1 where the series is in the aggregate."""

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    @cached_property
    def sizes(self) -> Floats:
        """The number of series in each aggregate."""
        return np.asarray(self.matrix.sum(axis=1))

    def sum_series(self, values: Floats) -> Floats:
        """Return each aggregate's sum of `values`, which have the series on axis 0. NaN is 0."""
        sums = self.matrix @ np.nan_to_num(values).reshape(len(values), -1)
        return np.asarray(sums).reshape(len(self), *values.shape[1:])

    def sum_histories(self, demand: Floats, has_ended: Mask) -> Floats:
        """Return aggregates by rows, from `demand` and `has_ended`, which are series by rows.

        A gap in a series counts as its recent mean, so that the sum does not drop. The sum is NaN
        where no series has a value. No row depends on a later one.
        """
        is_missing = np.isnan(demand)
        filled, gaps = demand.copy(), np.flatnonzero(is_missing.any(axis=1))
        means = pd.DataFrame(demand[gaps].T).ewm(span=8, ignore_na=True).mean().to_numpy().T
        filled[gaps] = np.where((is_missing & ~has_ended)[gaps], means, demand[gaps])
        return np.where(self.sum_series(1.0 - is_missing) > 0, self.sum_series(filled), np.nan)

    def find_breaks(self, demand: Floats, has_ended: Mask, origins: Sequence[int]) -> Mask:
        """Return aggregates by `origins`: whether the history before the origin has a break.

        Such an aggregate's forecast would pass an ended series' volume to the others, or take a
        new one's from them.
        """
        is_active = np.logical_or.accumulate(~np.isnan(demand), axis=1) & ~has_ended
        has_break = np.zeros((len(self), len(origins)), bool)
        for index, origin in enumerate(origins):
            recent = is_active[:, max(0, origin - BREAK_ROW_COUNT) : origin]
            volumes = compute_mean(np.abs(demand[:, :origin]), 1) * recent.any(axis=1)
            changed_volumes = self.sum_series(volumes * ~recent.all(axis=1))
            has_break[:, index] = changed_volumes > MAX_BREAK_SHARE * self.sum_series(volumes)
        return has_break


def select_aggregates(parts: PanelSeries) -> Aggregates:
    """Return the aggregates of `parts` to forecast; none if it has only one series."""
    from scipy.sparse import csr_array

    levels, members = get_hierarchy(parts).levels, dict[bytes, Any]()
    for level in levels[:-1]:
        nodes = np.split(np.argsort(level.codes, kind="stable"), np.cumsum(level.sizes)[:-1])
        extended = members | {node.tobytes(): node for node in nodes if len(node) > 1}
        if len(extended) <= MAX_AGGREGATE_COUNT:
            members = extended
    indices = np.concatenate([np.zeros(0, np.int64), *members.values()])
    starts = np.cumsum([0, *map(len, members.values())])
    shape = len(members), len(parts.keys)
    return Aggregates(levels, csr_array((np.ones(len(indices)), indices, starts), shape))
