"""An offset from the errors of the nearest earlier windows."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs, Pattern

NEIGHBOUR_COUNT = 8


def build_regressors(inputs: CorrectionInputs, _: Correction) -> list[Floats]:
    """Return the mean error of the earlier windows whose forecasts are nearest to each one's."""
    is_known, point = ~np.isnan(inputs.point) * 1.0, np.nan_to_num(inputs.point)
    squares = point**2 @ is_known.T
    with np.errstate(invalid="ignore", divide="ignore"):
        distance = (squares + squares.T - 2 * point @ point.T) / (is_known @ is_known.T)
    distance[
        np.isnan(distance)
        | (np.arange(len(point)) >= inputs.cells.windows.completed_counts[:, None])
    ] = np.inf
    nearest = np.argpartition(distance, min(NEIGHBOUR_COUNT, len(point)) - 1, axis=1)[
        :, :NEIGHBOUR_COUNT
    ]
    has_neighbours = np.isfinite(distance).sum(axis=1, keepdims=True) >= NEIGHBOUR_COUNT
    return [np.where(has_neighbours, compute_mean(inputs.error[nearest], axis=1), np.nan)]


PATTERN = Pattern("similar", "correction from similar periods", build_regressors)
