"""The pooled member: gradient-boosted trees that learn, from all series, a baseline's errors."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Rows
from castclaw_gui.forecasting import fit_schedule
from castclaw_gui.forecasting.onnx import runtime
from castclaw_gui.forecasting.panel_models.histories import (
    PanelHistories,
    get_context_length,
    list_seasons,
    map_contexts,
)
from castclaw_gui.forecasting.panel_models.stacking_features import StackingFeatures
from castclaw_gui.forecasting.pooled import MIN_EXAMPLE_COUNT, POOLED, PanelFeatures
from castclaw_gui.forecasting.problem import Fit, Prediction, Problem

MAX_CONTEXT_COUNT, MAX_CONTEXT_CELL_COUNT = 10_000, 4_000_000
"""They limit the pairs of series and origin that are trained on, and their rows and steps."""
MAX_EXAMPLE_COUNT = 50_000
VALIDATION_SHARE = 0.25
"""The share of these limits for a fit that is only validated."""
MIN_VALUE_COUNT, MIN_HISTORY_SHARE = 4, 0.3
"""The history before a training origin: in values, and as a share of the series' values."""
MAX_SCALED_ERROR = 20
TREE_COUNT = 100
SETTINGS = {"min_data_in_leaf": 100}
MEDIAN_LOSS = {"objective": "huber", "alpha": 0.3, "learning_rate": 0.2}
MEAN_LOSS = {"objective": "l2", "learning_rate": 0.05}


def predict_pooled(
    histories: PanelHistories,
    origins: Sequence[int],
    series: Rows,
    stored_files: Mapping[int, bytes],
) -> Prediction:
    """Return the forecasts of `series`. `stored_files`, by cutoff, are run instead of training."""
    problem = histories.problem
    shared_panel = PanelFeatures(problem, histories.demand)
    point, fits, files = np.empty((len(series), len(origins), problem.steps)), [], {}

    @lru_cache(1)
    def get_panel(origin: int) -> PanelFeatures:
        demand = histories.get_demand(origin)
        panel = shared_panel if demand is histories.demand else PanelFeatures(problem, demand)
        # Computed here, so that no two threads compute them.
        _ = panel.scale, panel.zero_rate, panel.smoothed_log_indices, panel.covariate_tables
        return panel

    cutoffs = np.array([fit_schedule.get_cutoff(problem, origin, 0) for origin in origins])
    for cutoff in np.unique(cutoffs).tolist():
        panel = get_panel(cutoff)
        model = stored_files.get(cutoff) or _train_model(panel, cutoff)
        key = hashlib.sha256(panel.demand[:, :cutoff].tobytes()).hexdigest()
        sha256, summary, session = None, "the statistical baseline", None
        if model:
            files[key], sha256 = model, hashlib.sha256(model).hexdigest()
            summary = f"gradient-boosted trees on {len(panel.demand):,} series"
            session = runtime.open_session(model)
        fits.append(Fit(model=POOLED, cutoff=cutoff, key=key, onnx=sha256, summary=summary))
        for index in np.flatnonzero(cutoffs == cutoff).tolist():
            origin = origins[index]
            point[:, index] = _forecast_origin(get_panel(origin), session, series, origin)
    return Prediction(point, None, tuple(fits), files)


def _create_features(problem: Problem, contexts: Floats) -> StackingFeatures:
    is_intraday = problem.dataset.grid.step_seconds < DAY_SECONDS
    return StackingFeatures(contexts, list_seasons(problem), problem.steps, is_intraday)


def _build_inputs(
    features: StackingFeatures, panel: PanelFeatures, series: Rows, origins: Rows, cells: Rows
) -> Floats:
    """Return the features of each of `cells`, which are flat indices of contexts by steps."""
    contexts, steps = np.divmod(cells, features.steps)
    inputs = np.nan_to_num(features.build_table()[contexts, steps], nan=-50, posinf=50, neginf=-50)
    return np.hstack([inputs, panel.build_features(series[contexts], origins[contexts], steps)])


def _forecast_origin(panel: PanelFeatures, session: Any, series: Rows, origin: int) -> Floats:
    """Return `series` by steps. If `session` is None, that is the baseline."""
    origins = np.full(len(series), origin)

    def forecast_chunk(contexts: Floats, chunk: slice) -> Floats:
        features = _create_features(panel.problem, contexts)
        baseline = features.baseline
        if session is None:
            return baseline
        cells = np.arange(baseline.size)
        inputs = _build_inputs(features, panel, series[chunk], origins[chunk], cells)
        errors = session.run(None, {"features": inputs})[0].reshape(baseline.shape)
        return np.asarray(baseline + errors * np.nan_to_num(features.scale))

    return map_contexts(forecast_chunk, panel.problem, panel.demand, series, origins)


def _sample_examples(panel: PanelFeatures, cutoff: int) -> Floats:
    """Return training rows from before `cutoff`: the features, then the baseline's scaled error."""
    problem, demand = panel.problem, panel.demand[:, :cutoff]
    share, length = 1 if cutoff >= problem.anchor else VALIDATION_SHARE, get_context_length(problem)
    counts = np.cumsum(~np.isnan(demand), axis=1)
    min_counts = np.maximum(MIN_VALUE_COUNT, np.minimum(MIN_HISTORY_SHARE * counts[:, -1:], length))
    series, last_rows = np.nonzero((counts[:, :-1] >= min_counts) & ~np.isnan(demand[:, 1:]))
    if not len(series):
        return np.empty((0, 1))
    max_count = min(MAX_CONTEXT_COUNT, MAX_CONTEXT_CELL_COUNT // (length + problem.steps))
    count = min(len(series), 1 + int(share * max_count))
    indices = np.random.default_rng(0).choice(len(series), count, replace=False)
    series, origins = series[indices], last_rows[indices] + 1
    sampling_rate = share * MAX_EXAMPLE_COUNT / (count * problem.steps)

    def sample_chunk(contexts: Floats, chunk: slice) -> Floats:
        features = _create_features(problem, contexts)
        rows = origins[chunk, None] + np.arange(problem.steps)
        actual = demand[series[chunk, None], np.minimum(rows, demand.shape[1] - 1)]
        errors = (actual - features.baseline) / features.scale
        is_sampled = np.random.default_rng(chunk.start).random(rows.shape) < sampling_rate
        cells = np.flatnonzero(is_sampled & (rows < demand.shape[1]) & ~np.isnan(errors))
        inputs = _build_inputs(features, panel, series[chunk], origins[chunk], cells)
        outputs = np.clip(errors.ravel()[cells, None], -MAX_SCALED_ERROR, MAX_SCALED_ERROR)
        return np.hstack([inputs, outputs], dtype="f4")

    return map_contexts(sample_chunk, problem, demand, series, origins)


def _train_model(panel: PanelFeatures, cutoff: int) -> bytes | None:
    """Return the trees as an ONNX file, or None if there are too few examples."""
    examples = _sample_examples(panel, cutoff)
    if len(examples) < MIN_EXAMPLE_COUNT:
        return None
    import lightgbm

    from castclaw_gui.forecasting.zoo import trees

    loss = MEAN_LOSS if panel.problem.point == "mean" else MEDIAN_LOSS
    data = lightgbm.Dataset(np.ascontiguousarray(examples[:, :-1]), examples[:, -1].copy())
    booster = lightgbm.train(trees.SETTINGS | SETTINGS | loss, data, TREE_COUNT)
    return trees.export_booster(booster, examples.shape[1] - 1)
