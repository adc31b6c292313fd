"""Runs one member of the ensemble on many series."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.panel_models import per_series
from castclaw_gui.forecasting.panel_models.autoregression import forecast_autoregression
from castclaw_gui.forecasting.panel_models.histories import (
    PanelHistories,
    list_seasons,
    map_contexts,
)
from castclaw_gui.forecasting.panel_models.intermittency import forecast_rate
from castclaw_gui.forecasting.panel_models.stacking import predict_pooled
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.problem import Prediction, Problem, ScreenedTarget
from castclaw_gui.forecasting.zoo.pretrained.chronos import MAX_STEP_COUNT
from castclaw_gui.forecasting.zoo.statistical import smoothing

ARRAY_MODELS: dict[str, Callable[[Floats, tuple[int, ...], int], Floats]] = {
    "naive": smoothing.forecast_naive,
    "seasonal-naive": smoothing.forecast_seasonal_naive,
    "theta": smoothing.forecast_theta,
    "ets": smoothing.forecast_ets,
    "ridge": forecast_autoregression,
    "intermittent": forecast_rate,
}
"""The registered models that have a version for arrays of series, by name."""


def is_run_per_series(member: str) -> bool:
    """Return whether `member` is slow, and forecasts each series without reading the others."""
    return member != POOLED and member not in ARRAY_MODELS


def predict_member(
    member: str,
    problem: Problem,
    demand: Floats,
    origins: Sequence[int],
    series_mask: Mask | None = None,
    stored_files: Mapping[int, bytes] | None = None,
    screened_targets: Mapping[int, ScreenedTarget] | None = None,
    samples_validation: bool = True,
) -> Prediction:
    """Return the prediction of `member`, whose `point` is selected series by origins by steps.

    `demand` is series by rows. `stored_files` has ONNX files by cutoff, which are run instead of a
    newly trained or the installed model. `screened_targets` replace rows of `demand`, by series
    index. A forecast is NaN if the series is too short. With `samples_validation`, a member that is
    run per series also leaves all but a fixed sample of series NaN before the anchor.
    """
    histories, files = PanelHistories(problem, demand, screened_targets or {}), stored_files or {}
    series = np.arange(len(demand)) if series_mask is None else np.flatnonzero(series_mask)
    if member == POOLED:
        prediction = predict_pooled(histories, origins, series, files)
    elif member in ARRAY_MODELS:
        points = [_forecast_origin(member, histories, series, origin) for origin in origins]
        prediction = Prediction(np.stack(points, axis=1), None, (), {})
    else:
        is_validated = per_series.select_validated_series(histories) | (not samples_validation)
        cells = is_validated[series, None] | (np.array(origins) >= problem.anchor)
        if member == per_series.CHRONOS and problem.steps <= MAX_STEP_COUNT:
            prediction = per_series.predict_chronos(histories, origins, series, cells, files.get(0))
        else:
            prediction = per_series.predict_with_engines(member, histories, origins, series, cells)
    for point, origin in zip(prediction.point.swapaxes(0, 1), origins, strict=True):
        has_negative = (demand[:, :origin] < 0).any(axis=1)[series, None]
        point[(point < 0) & ~has_negative] = 0
    return prediction


def _forecast_origin(member: str, histories: PanelHistories, series: Rows, origin: int) -> Floats:
    problem, model = histories.problem, ARRAY_MODELS[member]
    return map_contexts(
        lambda contexts, _: model(contexts, list_seasons(problem), problem.steps),
        problem,
        histories.get_demand(origin),
        series,
        np.full(len(series), origin),
    )
