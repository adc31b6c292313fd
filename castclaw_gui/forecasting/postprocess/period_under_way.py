"""Makes the forecast of a period that has begun its actuals plus a forecast of the rest."""

import numpy as np

from castclaw_gui.data.period_under_way import get_column_names
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.evaluation.cells import WindowCells

MIN_ESTIMATE_WEIGHT = 0.5
"""The weight of the estimate from the finer data, against the models', as a period begins."""
MAX_MODEL_RATIO = 2
PERSISTENCE_BY_FREQUENCY, SHORT_PERSISTENCE = {"P1Y": 1.0, "P3M": 0.5}, 0.2
"""The fraction of a period's surprise that each following period keeps."""


def _read_period(cells: WindowCells) -> tuple[Floats, Floats, Floats] | None:
    """Return each window's observed part and rest, and each cell's distance from that period.

    The total of many series needs none, since each series has been completed.
    """
    task, dataset, windows = cells.task, cells.dataset, cells.windows
    names = get_column_names(task.target)
    if task.by or not dataset.columns.keys() >= set(names):
        return None
    # The period follows the last complete one, unless a gap left that one incomplete.
    offset = max(0, dataset.get_end_row(names[0]) - 1 - int(windows.origins[-1]))
    rows = windows.origins[:, None] + offset
    observed, rest = (dataset.get_values(name, rows) for name in names)
    return observed, rest, np.where(windows.rows >= 0, windows.rows - rows, -1.0)


def complete_period(point: Floats, cells: WindowCells) -> Floats:
    """Return `point`, which is windows by steps, given the actuals of the period under way."""
    if (period := _read_period(cells)) is None:
        return point
    observed, rest, distances = period
    modelled = np.where(distances == 0, point, 0).sum(axis=1, keepdims=True)
    estimate = observed + rest
    is_positive = (estimate > 0) & (observed >= 0) & (rest >= 0)
    divisor = np.where(is_positive, estimate, 1)
    weight = MIN_ESTIMATE_WEIGHT + (1 - MIN_ESTIMATE_WEIGHT) * observed / divisor
    ratio = np.clip(modelled / divisor, 1 / MAX_MODEL_RATIO, MAX_MODEL_RATIO)
    completed = estimate + np.where(is_positive, rest * (1 - weight) * (ratio - 1), 0)
    is_known = (distances == 0).any(axis=1, keepdims=True) & ~np.isnan(completed + modelled)
    persistence = PERSISTENCE_BY_FREQUENCY.get(cells.dataset.grid.frequency, SHORT_PERSISTENCE)
    shares = np.where(distances >= 0, persistence ** np.maximum(distances, 0), 0)
    return np.asarray(point + np.where(is_known, completed - modelled, 0) * shares)


def bound_by_actuals(quantiles: Floats, cells: WindowCells) -> Floats:
    """Return `quantiles`, which are never below the actuals so far if nothing is negative."""
    if not cells.task.floor or (period := _read_period(cells)) is None:
        return quantiles
    observed, _, distances = period
    floor = np.where((distances == 0) & ~np.isnan(observed), observed, -np.inf)
    return np.maximum(quantiles, floor[..., None])
