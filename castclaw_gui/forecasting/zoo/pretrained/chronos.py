"""Chronos-2, pretrained, with covariates, on onnxruntime."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.model_input import ModelInput, fill_gaps, select_covariates
from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.zoo.pretrained.chronos_graph import PATCH_LENGTH
from castclaw_gui.forecasting.zoo.protocol import CancellationCheck, Fitted, Job, Outlook
from castclaw_gui.system.errors import InvalidInputError

DEFAULT_CONTEXT_LENGTH = 2048
HOURLY_CONTEXT_LENGTH = 8 * 168
"""On hourly data, eight weeks do as well as the whole context, in two thirds of the time."""
MAX_CONTEXT_LENGTH = 8192
"""Also the unit in which the model reads time."""
MAX_STEP_COUNT = 64 * PATCH_LENGTH
MAX_COVARIATE_COUNT = 8
QUANTILE_LEVELS = np.array([0.01, *np.arange(1, 20) / 20, 0.99])


def fit_model(job: Job) -> Fitted:
    """Return a model that runs the embedded or installed Chronos-2 file."""
    session, sha256 = model_store.get_session(job.name, job.stored)
    forecast_batch = partial(_forecast_origins, session, job.check)
    return Fitted(
        lambda model_input: forecast_batch([model_input])[0],
        "pretrained",
        sha256=sha256,
        forecast_batch=forecast_batch,
    )


def get_context_length(grid: Grid, steps: int) -> int:
    """Return the most rows that a forecast of `steps` reads."""
    length = HOURLY_CONTEXT_LENGTH if grid.step_seconds == 3600 else DEFAULT_CONTEXT_LENGTH
    return min(max(length, 2 * steps), MAX_CONTEXT_LENGTH)


def _forecast_origins(
    session: Any, check_cancelled: CancellationCheck, model_inputs: Sequence[ModelInput]
) -> list[Outlook]:
    """Return a forecast for each of one problem's `model_inputs`, each from a separate run."""
    first = model_inputs[0]
    max_length = get_context_length(first.grid, first.steps)
    tables = [
        stack_series(seen, min(max_length, seen.lookback or len(seen), len(seen)))
        for seen in model_inputs
    ]
    levels = np.empty((len(tables), first.steps, len(QUANTILE_LEVELS)))
    # Beyond MAX_STEP_COUNT, the predicted median extends the context.
    for start in range(0, first.steps, MAX_STEP_COUNT):
        check_cancelled()
        steps = slice(start, start + MAX_STEP_COUNT)
        contexts = [
            np.array([_fill_empty_patches(row, first.season) for row in history])
            for history in (table[:, start : start - first.steps] for table in tables)
        ]
        futures = [table[:, -first.steps :][:, steps] for table in tables]
        outputs = session.run_batch(list(map(_build_feed, contexts, futures, strict=True)))
        for quantiles, output, context, future in zip(
            levels, outputs, contexts, futures, strict=True
        ):
            quantiles[steps] = _decode_quantiles(output, context, future.shape[1])
            future[0] = quantiles[steps, len(QUANTILE_LEVELS) // 2]
    return [Outlook(compute_point(q, first.mean), q[:, 2:-2:2]) for q in levels]


def stack_series(model_input: ModelInput, length: int) -> Floats:
    """Return the target and its covariates through the horizon, NaN where unknown."""
    first_row = len(model_input) - length
    target = model_input.target[first_row:]
    if np.isnan(target).all():
        target = model_input.values[first_row:]
    padding = ((0, 0), (0, model_input.steps))
    past_only = np.pad(
        np.vstack([target, model_input.past[:, first_row:]]), padding, constant_values=np.nan
    )
    covariates = np.vstack([past_only[1:], model_input.known[:, first_row:]])
    # A series costs as much as the target, so add the holidays only when one is near.
    if model_input.holidays[-model_input.steps - model_input.season :].any():
        covariates = np.vstack([covariates, model_input.holidays[first_row:]])
    rows = [past_only[:1], covariates[select_covariates(covariates, target, MAX_COVARIATE_COUNT)]]
    if model_input.time_covariates is not None:
        rows.append(model_input.time_covariates[:, first_row:])
    return np.vstack(rows)


def _fill_empty_patches(values: Floats, season: int) -> Floats:
    """Fill the patches of `values` that are entirely NaN. The model masks smaller gaps."""
    is_missing = np.pad(np.isnan(values), (-len(values) % PATCH_LENGTH, 0), constant_values=True)
    is_empty = is_missing.reshape(-1, PATCH_LENGTH).all(axis=1).repeat(PATCH_LENGTH)[-len(values) :]
    return np.where(is_empty, fill_gaps(values, season), values)


def predict_quantiles(session: Any, context: Floats, future: Floats) -> Floats:
    """Return steps by QUANTILE_LEVELS for the first series of `context`."""
    output = session.run(None, _build_feed(context, future))[0]
    return _decode_quantiles(output, context, future.shape[1])


def predict_points(
    session: Any, histories: list[Floats], season: int, steps: int, is_mean: bool
) -> Floats:
    """Return `histories` by `steps`, which are at most MAX_STEP_COUNT, without covariates.

    Each history is a separate run. A batched graph would save no time, since the products dominate,
    and its int8 scales would make a forecast depend on the other series.
    """
    contexts = [_fill_empty_patches(history, season)[None] for history in histories]
    outputs = session.run_batch([_build_feed(c, np.full((1, steps), np.nan)) for c in contexts])
    pairs = zip(outputs, contexts, strict=True)
    return np.array([compute_point(_decode_quantiles(*pair, steps), is_mean) for pair in pairs])


def _build_feed(context: Floats, future: Floats) -> dict[str, Floats]:
    centre = np.nanmean(context, axis=1, keepdims=True)
    scale = np.nanstd(context, axis=1, keepdims=True)

    def build_patches(values: Floats, padding: tuple[int, int], is_context: bool) -> Floats:
        scaled = np.arcsinh((values - centre) / np.where(scale > 0, scale, 1))
        scaled = np.pad(scaled, ((0, 0), padding), constant_values=np.nan)
        times = (np.arange(scaled.shape[1]) - is_context * scaled.shape[1]) / MAX_CONTEXT_LENGTH
        parts = np.broadcast_arrays(times, np.nan_to_num(scaled), ~np.isnan(scaled))
        return np.concatenate(
            [p.reshape(len(values), -1, PATCH_LENGTH) for p in parts], axis=2, dtype="f4"
        )

    return {
        "context": build_patches(context, (-context.shape[1] % PATCH_LENGTH, 0), True),
        "future": build_patches(future, (0, -future.shape[1] % PATCH_LENGTH), False),
    }


def _decode_quantiles(output: Floats, context: Floats, steps: int) -> Floats:
    centre, scale = np.nanmean(context, axis=1)[0], np.nanstd(context, axis=1)[0]
    scaled = output.transpose(0, 2, 1).reshape(-1, len(QUANTILE_LEVELS))[:steps]
    return np.asarray(centre + scale * np.sinh(np.sort(scaled.astype(float), axis=1)))


def compute_point(quantiles: Floats, is_mean: bool) -> Floats:
    """Return the mean or the median of `quantiles`, which are steps by QUANTILE_LEVELS."""
    edges = np.concatenate([[0], (QUANTILE_LEVELS[1:] + QUANTILE_LEVELS[:-1]) / 2, [1]])
    return quantiles @ np.diff(edges) if is_mean else quantiles[:, len(QUANTILE_LEVELS) // 2]


def validate_session(session: Any) -> None:
    """Raise InvalidInputError unless `session` can continue a sine wave on this machine."""
    wave = np.sin(np.arange(256 + 24) * np.pi / 12)[None]
    try:
        median = predict_quantiles(session, wave[:, :256], np.full((1, 24), np.nan))[
            :, len(QUANTILE_LEVELS) // 2
        ]
        is_accurate = bool(np.abs(median - wave[0, 256:]).max() < 0.15)
    except Exception:  # onnxruntime's errors share no narrower base class
        is_accurate = False
    if not is_accurate:
        raise InvalidInputError(
            "The file does not forecast as Chronos-2 should on this machine; fetch it again."
        )
