"""Applies a recipe's combination, or its learnt mix, to the windows of a task."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.domain.recipe import Combination
from castclaw_gui.forecasting.combination.learning import apply_weights, combine_forecasts
from castclaw_gui.forecasting.evaluation.cells import WindowCells

type Shares = dict[str, Floats]
"""By column, the weight of a supplied forecast in each cell."""


def combine_supplied(
    combination: Combination | None, cells: WindowCells, actual: Floats
) -> tuple[Floats, Shares]:
    """Return the supplied forecasts as one, and their shares. With no `combination`, the first."""
    # Sorted, so that not even rounding depends on the order in which they were named.
    columns = (
        sorted(cells.task.supplied_columns) if combination else [cells.task.prior_column or ""]
    )
    members = np.stack([cells.get_column(column) for column in columns])
    if combination and combination.is_learnt:
        point, weights = learn_weights(members, cells, actual)
    else:
        fixed = dict(combination.weights if combination else ())
        point, weights = apply_weights(
            members, np.array([fixed.get(column, 0.0) for column in columns])[:, None, None]
        )
    return point, dict(zip(columns, weights, strict=True))


def learn_mix_share(point: Floats, other: Floats, cells: WindowCells, actual: Floats) -> Floats:
    """Return each cell's share for `other` against `point`, from the cells that have both."""
    members = np.where(np.isnan(point + other), np.nan, [point, other])
    return np.asarray(learn_weights(members, cells, actual)[1][1])


def learn_weights(members: Floats, cells: WindowCells, actual: Floats) -> tuple[Floats, Floats]:
    """Call `combine_forecasts` with the task's loss, and with times of day if the grid has them."""
    return combine_forecasts(
        members,
        actual,
        cells.windows.completed_counts,
        cells.task.has_squared_metric,
        cells.hours if cells.dataset.grid.step_seconds < DAY_SECONDS else None,
    )
