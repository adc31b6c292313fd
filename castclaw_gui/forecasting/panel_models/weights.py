"""The default members of the ensemble, and their weights."""

from collections.abc import Mapping, Sequence

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Grid
from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.panel_models.histories import get_context_length, list_seasons
from castclaw_gui.forecasting.panel_models.intermittency import measure_intermittency
from castclaw_gui.forecasting.panel_models.per_series import CHRONOS
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.problem import Problem

INTERMITTENT = "intermittent"
WEIGHTS = {POOLED: 0.5, CHRONOS: 0.35, INTERMITTENT: 0.0}
DAILY_TO_WEEKLY_WEIGHTS = WEIGHTS | {CHRONOS: 0.8}
"""On such data, Chronos-2 follows the yearly cycle better than the other members do."""
OTHER_WEIGHT = 0.075
"""Of each member that is not in `WEIGHTS`."""
SMALL_PANEL_SERIES_COUNTS, SMALL_PANEL_FACTORS = (10, 100), (2, 1)
"""The pooled model learns less from few series, so `OTHER_WEIGHT` is multiplied by a factor."""
MIN_WEIGHT = 1e-9
"""A member of no weight still forecasts a series that no other member does."""


def list_default_members(grid: Grid) -> tuple[str, ...]:
    """Return the members of a task on `grid` that names no model."""
    statistical = ("ridge",) if grid.step_seconds < DAY_SECONDS else ("theta", "ets")
    pretrained = (CHRONOS,) if CHRONOS in model_store.list_model_names() else ()
    return (POOLED, *statistical, INTERMITTENT, *pretrained)


def compute_default_weights(
    points: Mapping[str, Floats], problem: Problem, demand: Floats, origins: Sequence[int]
) -> dict[str, Floats]:
    """Return each member's weight, as series by origins, from the rows before each origin.

    If `INTERMITTENT` is a member, an intermittent series gets its mean rate instead of a median.
    """
    length, seasons = get_context_length(problem), list_seasons(problem)
    rate_shares = np.zeros((len(demand), len(origins)))
    for shares, origin in zip(
        rate_shares.T, origins if INTERMITTENT in points else (), strict=False
    ):
        shares[:] = measure_intermittency(demand[:, max(0, origin - length) : origin], seasons)
    factor = np.interp(len(demand), SMALL_PANEL_SERIES_COUNTS, SMALL_PANEL_FACTORS)
    is_daily_to_weekly = 1 <= problem.dataset.grid.step_seconds / DAY_SECONDS <= 7
    defaults = DAILY_TO_WEEKLY_WEIGHTS if is_daily_to_weekly else WEIGHTS
    weights = {member: defaults.get(member, OTHER_WEIGHT * factor) for member in points}
    weight_sum = sum(weights.values()) or 1
    return {
        member: MIN_WEIGHT
        + (rate_shares if member == INTERMITTENT else (1 - rate_shares) * weight / weight_sum)
        for member, weight in weights.items()
    }


def blend_members(points: Mapping[str, Floats], weights: Mapping[str, Floats | float]) -> Floats:
    """Return the weighted mean of the `points` that are not NaN, or 0 where all of them are."""
    weighted_sum, weight_sum = np.zeros((2, *next(iter(points.values())).shape))
    for member, point in points.items():
        weight = np.asarray(weights[member])[..., None] * ~np.isnan(point)
        weighted_sum += weight * np.nan_to_num(point)
        weight_sum += weight
    return np.asarray(weighted_sum / np.where(weight_sum > 0, weight_sum, 1))
