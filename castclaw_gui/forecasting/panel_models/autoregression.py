"""A robust ridge autoregression for each of many series, on recent and seasonal lags."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.zoo.statistical.seasonality import (
    average_observed,
    compute_mean_changes,
    fill_forward,
)

RECENT_LAG_COUNT, MAX_CYCLE_COUNT = 4, 7
MIN_ROWS_PER_LAG = 3
"""A seasonal lag is used only if the history is this many times as long."""
RIDGE_PENALTY = 30.0
"""In residual variances. It shrinks the coefficients towards those of a random walk."""
NEIGHBOUR_OFFSETS = np.arange(-2, 3)
"""The lags that are used around each seasonal lag."""


def forecast_autoregression(history: Floats, seasons: tuple[int, ...], steps: int) -> Floats:
    """Forecast each series of `history` recursively. The result is series by `steps`."""
    filled, row_count = fill_forward(history, min(seasons, default=1)), history.shape[1]
    lags = _list_lags(seasons, row_count)
    centre = average_observed(filled[:, -max((*seasons, 12)) :])[:, None]
    scale = compute_mean_changes(filled, 1)[:, None]
    scale = np.where(scale > 0, scale, 1)
    outputs = np.nan_to_num((filled - centre) / scale)
    values = np.pad(outputs, ((0, 0), (lags[-1], steps)))
    inputs = values[:, lags[-1] + np.arange(row_count)[:, None] - lags]
    counts = np.cumsum(~np.isnan(filled), axis=1)
    is_usable = ~np.isnan(history) & (counts > np.minimum(lags[-1], counts[:, -1:] // 3))
    prior = (lags == 1)[:, None] * 1.0
    weights, deviation = is_usable * 1.0, np.full((len(history), 1), 0.1)
    for _ in range(2):  # The second pass gives large residuals less weight.
        weighted, penalty = (
            (inputs * weights[..., None]).mT,
            RIDGE_PENALTY * deviation[..., None] ** 2,
        )
        coefficients = np.linalg.solve(
            weighted @ inputs + penalty * np.eye(len(lags)),
            weighted @ outputs[..., None] + penalty * prior,
        )
        residuals = np.abs(outputs - (inputs @ coefficients)[..., 0])
        deviation = np.fmax(average_observed(residuals, is_usable * 1.0), 1e-3)[:, None]
        weights = is_usable / np.maximum(residuals / deviation, 1)
    # The limit stops an explosive fit.
    limit = 2 * np.abs(outputs).max(axis=1)
    for row in range(lags[-1] + row_count, values.shape[1]):
        values[:, row] = np.clip(
            np.vecdot(values[:, row - lags], coefficients[..., 0]), -limit, limit
        )
    return np.asarray(centre + scale * values[:, -steps:])


def _list_lags(seasons: tuple[int, ...], row_count: int) -> Rows:
    """Return the ascending lags: the latest rows, and those around earlier cycles."""
    cycles = [k * season for season in seasons[:1] for k in range(1, MAX_CYCLE_COUNT + 1)]
    centres = [lag for lag in (*cycles, *seasons) if lag * MIN_ROWS_PER_LAG <= row_count]
    lags = np.add.outer(np.array(centres, np.int64), NEIGHBOUR_OFFSETS)
    return np.union1d(np.arange(1, RECENT_LAG_COUNT + 1), lags[lags > 0])
