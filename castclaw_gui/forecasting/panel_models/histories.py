"""The rows of a panel that its models may read at each origin."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.problem import Problem, ScreenedTarget

CONTEXT_LENGTH_RANGE, CONTEXT_CYCLE_COUNT = (260, 4032), 6
"""An array model reads this many of the longest cycle, within this range of rows."""
MAX_CHUNK_CELL_COUNT, MAX_THREAD_COUNT = 100_000, 8
"""They limit the memory of the models' intermediate arrays."""


def list_seasons(problem: Problem) -> tuple[int, ...]:
    """Return the season lengths of `problem` that exceed one step, shortest first."""
    return tuple(season for season in problem.dataset.grid.seasons if season > 1)


def get_context_length(problem: Problem) -> int:
    """Return the number of rows before an origin that an array model reads."""
    longest_season = max(list_seasons(problem), default=1)
    length = int(np.clip(CONTEXT_CYCLE_COUNT * longest_season, *CONTEXT_LENGTH_RANGE))
    return max(2, min(length, problem.lookback or length, problem.anchor))


@dataclass(frozen=True, eq=False)
class PanelHistories:
    """A panel's `demand`, as series by rows. `screened_targets` replace it, by series index."""

    problem: Problem
    demand: Floats
    screened_targets: Mapping[int, ScreenedTarget]

    def get_demand(self, origin: int) -> Floats:
        """Return `demand` itself, or a copy if `origin` excludes other rows than the anchor."""
        demand = self.demand
        for series, target in self.screened_targets.items():
            history = target.get_history(origin)[: demand.shape[1]]
            if not np.array_equal(history, demand[series, :origin], equal_nan=True):
                demand = demand.copy() if demand is self.demand else demand
                demand[series, :origin] = history
        return demand


def map_contexts(
    function: Callable[[Floats, slice], Floats],
    problem: Problem,
    demand: Floats,
    series: Rows,
    origins: Rows,
) -> Floats:
    """Apply `function` in parallel to chunks of the pairs of `series` and `origins`.

    It gets the rows of `demand` before each origin, and the chunk's slice of the pairs. The results
    are concatenated.
    """
    length = get_context_length(problem)
    chunk_size = max(1, MAX_CHUNK_CELL_COUNT // (length + 2 * problem.steps))

    def process_chunk(start: int) -> Floats:
        chunk = slice(start, start + chunk_size)
        rows = origins[chunk, None] + np.arange(-length, 0)
        values = demand[series[chunk, None], np.clip(rows, 0, demand.shape[1] - 1)]
        return function(np.where((rows >= 0) & (rows < demand.shape[1]), values, np.nan), chunk)

    thread_count = min(os.process_cpu_count() or 1, MAX_THREAD_COUNT)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(thread_count) as executor:
        return np.concatenate(list(executor.map(process_chunk, range(0, len(series), chunk_size))))
