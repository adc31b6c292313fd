"""Shares a total out among cells, and rounds cells without changing their totals."""

from collections.abc import Iterable

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.postprocess.constraint_solver import Bounds
from castclaw_gui.forecasting.postprocess.rounding import round_cumulatively

RELATIVE_TOLERANCE = 1e-12


def allocate_totals(
    values: Floats,
    totals: Floats,
    axis: int | None,
    is_free: Mask,
    bounds: Bounds,
    weight_tables: Iterable[Floats],
) -> Floats:
    """Return `values` with the `is_free` cells changed so that the sums over `axis` are `totals`.

    The difference is shared in proportion to the first of `weight_tables`, and what a cell's
    `bounds` reject goes to the others. The next table is used where no cell with a weight can
    move. A total that is out of reach is approached as far as possible.
    """
    result = values
    tolerance = RELATIVE_TOLERANCE * (abs(totals) + abs(values).sum(axis, keepdims=True))
    for table in weight_tables:
        # Each iteration meets the totals, or takes at least one more cell to its bound.
        for _ in range(values.size + 1):
            remainders = totals - result.sum(axis, keepdims=True)
            has_room = np.where(remainders > 0, result < bounds.high, result > bounds.low)
            is_movable = is_free & has_room & (abs(remainders) > tolerance)
            weights = np.where(is_movable, table, 0)
            if not (is_moved := weights > 0).any():
                break
            sums = weights.sum(axis, keepdims=True)
            shares = weights / np.where(sums > 0, sums, 1)
            # A single cell, and a zero, get their value without a floating-point error.
            exact = totals - np.where(is_moved, 0, result).sum(axis, keepdims=True)
            moved = np.where(shares == 1, exact, result + shares * remainders)
            moved[abs(moved) < RELATIVE_TOLERANCE * abs(values)] = 0
            result = np.where(is_moved, moved.clip(bounds.low, bounds.high), result)
        if not is_movable.any():
            break
    return result


def round_cells(values: Floats, mask: Mask, is_by_step: bool = False) -> Floats:
    """Round `values`, series by steps, in `mask`, and keep their total to within 1.

    Each series' total is kept too or, with `is_by_step`, each step's.
    """
    if is_by_step:
        return round_cells(values.T, mask.T).T
    return round_cumulatively(values.ravel(), mask.ravel()).reshape(values.shape)


def round_by_override(
    values: Floats, statistical: Floats, override_ids: Rows, mask: Mask
) -> Floats:
    """Round `values`, series by steps, in `mask`, so that no edit affects the cells of another.

    A cell that equals `statistical` is rounded as part of that. The cells of each override are
    rounded among themselves, and any others within their series.
    """
    is_edited = mask & (values != statistical)
    result = np.where(
        mask & ~is_edited,
        round_cells(statistical, mask),
        round_cumulatively(values, is_edited & (override_ids == 0)),
    )
    steps, series = np.nonzero((is_edited & (override_ids > 0)).T)
    ids = override_ids[series, steps]
    order = np.argsort(ids, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        cells = series[group], steps[group]
        result[cells] = round_cumulatively(values[cells], np.ones(len(group), bool))
    return result
