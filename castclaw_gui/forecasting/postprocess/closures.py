"""Sets the forecast of a task's closed periods."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.postprocess.constraint_solver import get_last_actuals


def get_closed_mask(cells: WindowCells) -> Mask:
    """Return which of `cells` lie in the task's closed periods."""
    rows, closed = cells.windows.rows, cells.task.closed
    if closed is None:
        return np.zeros(rows.shape, bool)
    return (rows >= 0) & closed.get_mask(cells.dataset.grid, rows)


def apply_closures(
    point: Floats, quantiles: Floats, cells: WindowCells, supplied: Floats | None
) -> tuple[Floats, Floats]:
    """Return `point` and `quantiles` with each closed cell at 0, or at the last open value.

    A closed cell keeps the value of the `supplied` forecast, if it has one.
    """
    is_closed, closed = get_closed_mask(cells), cells.task.closed
    if closed is None:
        return point, quantiles
    values = np.concatenate([point[..., None], quantiles], axis=-1)
    closed_values = np.zeros_like(values)
    if cells.task.by:
        # A total stays the sum of its series, which are closed or overridden one by one.
        closed_values += point[..., None]
    elif closed.holds_value:
        steps = np.maximum.accumulate(np.where(is_closed, -1, np.arange(point.shape[1])), axis=1)
        closed_values = np.where(
            steps[..., None] < 0,
            get_last_actuals(cells)[:, None, None],
            np.take_along_axis(values, steps[..., None], axis=1),
        )
    if supplied is not None:
        supplied = supplied[..., None]
        closed_values = np.where(np.isnan(supplied), closed_values, supplied)
    # A window that is closed throughout needs no past errors for its band.
    is_certain = (is_closed & ~np.isnan(point)).all(axis=1)[:, None, None]
    is_replaced = is_closed[..., None] & (is_certain | ~np.isnan(values))
    values = np.where(is_replaced, closed_values, values)
    return values[..., 0], values[..., 1:]
