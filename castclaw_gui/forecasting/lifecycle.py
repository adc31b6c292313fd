"""Distinguishes zero demand from a product that is unreleased, out of stock or discontinued.

A row's classification depends on no later row, except that zeros before the first sale are dropped.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.calendars.closed_periods import ClosedPeriods
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Mask, Rows

ZERO_RUN_SIGNIFICANCE = 0.001
"""A run of zeros with a lower probability, at the series' rate of zeros, is not zero demand."""
MIN_VALUE_COUNT = 12
MIN_ENDED_DAY_COUNT, MIN_ENDED_STEP_COUNT = 42, 3
MIN_GAP_RATIO = 3
"""A series has ended only after this many times its longest earlier gap."""
MIN_SLOW_ZERO_SHARE = 0.05
"""A series with a larger share of zeros before its last sale is a slow mover."""
MIN_SLOW_ENDED_DAY_COUNT, MIN_SLOW_ENDED_STEP_COUNT = 182, 24


@dataclass(frozen=True, eq=False)
class Lifecycles:
    """The demand and availability of each product. Arrays are series by rows."""

    demand: Floats
    """The values, with a gap wherever the product could not be sold."""
    is_stocked_out: Mask
    has_ended: Mask


def detect_open_lifecycles(
    values: Floats,
    grid: Grid,
    is_additive: bool,
    closures: Sequence[ClosedPeriods | None],
    allows_usual_gaps: bool = True,
) -> Lifecycles:
    """Classify `values` like `detect_lifecycles`, from only the open rows of each series.

    A closed row has the state of the last open one and, unless the value is held, no demand.
    """
    lifecycles = detect_lifecycles(values, grid, is_additive, allows_usual_gaps)
    rows = np.arange(values.shape[1])
    indices_by_closure = defaultdict(list)
    for index, closed in enumerate(closures):
        if closed:
            indices_by_closure[closed].append(index)
    for closed, indices in indices_by_closure.items():
        is_open = ~closed.get_mask(grid, rows)
        opened = detect_lifecycles(
            values[indices][:, is_open], grid, is_additive, allows_usual_gaps
        )
        last_open = np.maximum(np.cumsum(is_open) - 1, 0)
        demand = opened.demand[:, last_open]
        closed_demand = np.nan if closed.holds_value else 0 * demand
        lifecycles.demand[indices] = np.where(is_open, demand, closed_demand)
        lifecycles.is_stocked_out[indices] = opened.is_stocked_out[:, last_open]
        lifecycles.has_ended[indices] = opened.has_ended[:, last_open]
    return lifecycles


def detect_lifecycles(
    values: Floats, grid: Grid, is_additive: bool, allows_usual_gaps: bool = True
) -> Lifecycles:
    """Classify each row of `values`, which is series by rows.

    With `is_additive`, a series whose rows stop has ended. Otherwise it has a gap.
    `allows_usual_gaps` is `Task.usual_gaps`.
    """
    rows = np.arange(values.shape[1])
    is_zero, has_sale = values == 0, np.nan_to_num(values) != 0
    is_saleable = ~np.logical_or.accumulate(values < 0, axis=1) | is_additive
    has_started = np.logical_or.accumulate(has_sale, axis=1)
    last_sale_rows = np.maximum.accumulate(np.where(has_sale, rows, 0), axis=1)

    def count_before_run(flags: Mask) -> Floats:
        return np.take_along_axis(
            np.cumsum(flags & has_started, axis=1, dtype=np.float64), last_sale_rows, 1
        )

    zero_count = count_before_run(is_zero)
    value_count, run_length = (
        zero_count + count_before_run(has_sale),
        (rows - last_sale_rows) * has_started,
    )
    is_unlikely = (
        run_length * np.log((zero_count + 0.05) / (value_count + 1)) < np.log(ZERO_RUN_SIGNIFICANCE)
    ) & (value_count >= MIN_VALUE_COUNT)
    for season in grid.seasons:
        # Exclude seasonal zeros, such as a shop's Sundays or a winter product's summers.
        is_unlikely[:, season:] &= ~(
            (is_zero & has_started)[:, :-season] & (run_length[:, season:] <= season)
        )
    is_unavailable, min_ended_length = (
        is_unlikely & is_saleable & is_zero,
        max(MIN_ENDED_STEP_COUNT, MIN_ENDED_DAY_COUNT * DAY_SECONDS / grid.step_seconds),
    )
    last_value_rows = np.maximum.accumulate(np.where(np.isnan(values), 0, rows), axis=1)
    gap_length = (rows - last_value_rows) * has_started
    is_long_run, is_long_gap = run_length >= min_ended_length, gap_length >= min_ended_length
    if allows_usual_gaps:
        longest_run = _get_longest_before(run_length, last_sale_rows)
        is_slow = zero_count > MIN_SLOW_ZERO_SHARE * value_count
        min_slow_length = max(
            MIN_SLOW_ENDED_STEP_COUNT, MIN_SLOW_ENDED_DAY_COUNT * DAY_SECONDS / grid.step_seconds
        )
        # A slow mover's zeros are demand, and lower its rate, unless they look like a stock-out.
        is_stock_out = ~is_long_run & (run_length > longest_run)
        is_long_run &= (run_length > MIN_GAP_RATIO * longest_run) & (
            ~is_slow | (run_length >= min_slow_length)
        )
        is_unavailable &= ~is_slow | is_long_run | is_stock_out
        is_long_gap &= gap_length > MIN_GAP_RATIO * _get_longest_before(gap_length, last_value_rows)
    has_ended = (is_unavailable & is_long_run) | (is_additive & is_long_gap)
    return Lifecycles(
        np.where(is_unavailable | ~has_started, np.nan, values),
        is_unavailable & ~has_ended,
        has_ended,
    )


def _get_longest_before(lengths: Rows, start_rows: Rows) -> Rows:
    """Return the maximum of `lengths` up to the row at which each row's own run starts."""
    return np.take_along_axis(np.maximum.accumulate(lengths, axis=1), start_rows, 1)
