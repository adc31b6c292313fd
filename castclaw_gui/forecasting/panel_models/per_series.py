"""The slow members, which forecast one series at a time: Chronos-2 and any registered model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import batched

import numpy as np

from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.panel_models.histories import PanelHistories, list_seasons
from castclaw_gui.forecasting.problem import Fit, Prediction, Problem
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.forecasting.zoo.pretrained import chronos
from castclaw_gui.forecasting.zoo.pretrained.chronos_graph import PATCH_LENGTH

CHRONOS = "chronos-2"
MAX_CONTEXT_CELL_COUNT, MIN_CONTEXT_LENGTH = 2_400_000, 192
"""In a large panel, Chronos-2's context is shortened to this many rows of all series together."""
VALIDATION_PATCH_COUNT, MIN_VALIDATED_SERIES_COUNT = 540, 4
"""A validation origin runs as many series as cost this many patches of context and horizon."""
OVERHEAD_PATCH_COUNT = 7
"""The fixed cost of one run of Chronos-2."""
BATCH_SIZE = 64


def select_validated_series(histories: PanelHistories) -> Mask:
    """Return the evenly spaced sample of series that a slow member is validated on."""
    problem, series_count = histories.problem, len(histories.demand)
    row_count = min(_get_context_length(histories), problem.anchor) + problem.steps
    patch_count = row_count // PATCH_LENGTH + OVERHEAD_PATCH_COUNT
    count = max(MIN_VALIDATED_SERIES_COUNT, VALIDATION_PATCH_COUNT // patch_count)
    return np.isin(np.arange(series_count), np.arange(count) * series_count // count)


def _get_context_length(histories: PanelHistories) -> int:
    problem = histories.problem
    limit = max(MIN_CONTEXT_LENGTH, MAX_CONTEXT_CELL_COUNT // len(histories.demand))
    length = chronos.get_context_length(problem.dataset.grid, problem.steps)
    return min(length, limit, problem.lookback or length)


def predict_chronos(
    histories: PanelHistories,
    origins: Sequence[int],
    series: Rows,
    cells: Mask,
    model: bytes | None,
) -> Prediction:
    """Return Chronos-2's forecasts at `cells`, a mask of `series` by `origins`; NaN elsewhere.

    `model` is an ONNX file to run instead of the installed one.
    """
    problem, length = histories.problem, _get_context_length(histories)
    session, sha256 = model_store.get_session(CHRONOS, model)
    season, is_mean = min(list_seasons(problem), default=1), problem.point == "mean"
    point = np.full((*cells.shape, problem.steps), np.nan)
    for column, origin in enumerate(origins):
        contexts = histories.get_demand(origin)[series, max(0, origin - length) : origin]
        is_observed = ~np.isnan(contexts)
        is_long = is_observed.sum(axis=1) >= model_registry.get_spec(CHRONOS).min_row_count
        for batch in batched(np.flatnonzero(cells[:, column] & is_long), BATCH_SIZE, strict=False):
            inputs = [contexts[index, is_observed[index].argmax() :] for index in batch]
            point[batch, column] = chronos.predict_points(
                session, inputs, season, problem.steps, is_mean
            )
    fit = Fit(model=CHRONOS, cutoff=0, key=sha256, onnx=sha256, summary="pretrained")
    return Prediction(point, None, (fit,), {})


def predict_with_engines(
    model: str, histories: PanelHistories, origins: Sequence[int], series: Rows, cells: Mask
) -> Prediction:
    """Return the forecasts of `model` at `cells`, a mask of `series` by `origins`; NaN elsewhere.

    A series that the model cannot forecast from an origin is NaN there too.
    """
    problem, spec = histories.problem, model_registry.get_spec(model)
    dataset, point = problem.dataset, np.full((*cells.shape, problem.steps), np.nan)
    tables = {name: dataset.get_series_values(name) for name in (*problem.known, *problem.past)}
    padding = (0, max(0, len(dataset) - histories.demand.shape[1]))
    fits: tuple[Fit, ...] = ()
    for row, index in enumerate(series.tolist()):
        target = np.pad(histories.demand[index], padding, constant_values=np.nan)
        columns = {name: table[index] for name, table in tables.items()} | {problem.target: target}
        series_problem: Problem = replace(
            problem,
            dataset=Dataset(dataset.grid, columns, dataset.vintages),
            screened_target=histories.screened_targets.get(index),
        )
        engine = Engine(series_problem, lambda _: None)
        for column in np.flatnonzero(cells[row]).tolist():
            problem_at_origin = replace(series_problem, first_origin=origins[column])
            if not model_registry.describe_incompatibility(spec, problem_at_origin):
                with suppress(ValueError):
                    prediction = engine.predict(model, [origins[column]])
                    point[row, column] = prediction.point[0]
                    # All series share a checkpoint's one fit, which records the hash of its files.
                    fits = prediction.fits if spec.is_checkpoint else ()
    return Prediction(point, None, fits, {})
