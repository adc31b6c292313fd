"""Fits a correction's coefficients to the errors of earlier windows."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.evaluation.period_kinds import is_special_scope
from castclaw_gui.forecasting.postprocess.corrections.pattern import (
    PRIOR_WINDOW_COUNT,
    CorrectionInputs,
)
from castclaw_gui.forecasting.postprocess.corrections.registry import get_pattern
from castclaw_gui.system.array_cache import cache_by_content

HUBER_THRESHOLD = 1.345
SCALE_SAMPLE_COUNT = 2000
"""The approximate number of residuals from which their scale is estimated."""
REFIT_GROWTH = 1.08
"""Coefficients are fitted again when the number of earlier windows has grown by this factor."""


def build_design_matrix(correction: Correction, inputs: CorrectionInputs) -> Floats:
    """Return windows by steps by regressors: zero outside the scope and for unknown values."""
    regressors = np.nan_to_num(
        np.stack(get_pattern(correction.pattern).build_regressors(inputs, correction), -1)
    )
    return regressors * inputs.cells.get_scope_mask(correction.scope, correction.country)[..., None]


@cache_by_content
def fit_coefficients(regressors: Floats, error: Floats, is_robust: bool) -> Floats:
    """Regress `error` on `regressors`: least squares or, if `is_robust`, Huber (1964)."""
    is_used = ~np.isnan(error) & regressors.any(axis=-1)
    x, y = regressors[is_used], error[is_used]
    if len(y) <= x.shape[1]:
        return np.zeros(x.shape[1])
    scale = np.sqrt((x**2).mean(axis=0))
    scale[scale == 0] = 1
    x, weights = x / scale, np.ones(len(y))
    for _ in range(4 if is_robust else 1):
        weighted = x * weights[:, None]
        # The ridge is the weight of one more observation that says "no correction".
        coefficients = np.linalg.solve(weighted.T @ x + np.eye(len(scale)), weighted.T @ y)
        residuals = np.abs(y - x @ coefficients)
        sample = residuals[:: len(residuals) // SCALE_SAMPLE_COUNT | 1]
        limit = HUBER_THRESHOLD * 1.4826 * np.partition(sample, len(sample) // 2)[len(sample) // 2]
        if limit == 0:
            break
        weights = limit / np.maximum(residuals, limit)
    return np.asarray(coefficients / scale)


def _is_evident(correction: Correction, inputs: CorrectionInputs, fitted: Floats) -> bool:
    """Return whether `fitted`, for the leading windows, removes most of a special scope's error.

    Such periods are few, so shrinking by their count would leave much of a plain effect in place.
    """
    if not (inputs.cells.task.precedents and is_special_scope(correction.scope)):
        return False
    error, fitted = inputs.error[: len(fitted)][fitted != 0], fitted[fitted != 0]
    return bool(np.nansum(np.abs(error - fitted)) < np.nansum(np.abs(error)) / 2)


def compute_offset(correction: Correction, inputs: CorrectionInputs, is_robust: bool) -> Floats:
    """Return what `correction` adds to each cell, fitted only on windows that ended before it."""
    regressors = build_design_matrix(correction, inputs)
    if correction.size is not None:
        return regressors[..., 0] * correction.size
    error, offset = inputs.error, np.zeros_like(inputs.point)
    informative = np.append(0, np.cumsum((~np.isnan(error) & regressors.any(-1)).any(axis=1)))
    coefficients, fitted_count = np.zeros(regressors.shape[-1]), 1
    for index, window_count in enumerate(inputs.cells.windows.completed_counts):
        if informative[window_count] > fitted_count * REFIT_GROWTH:
            fitted_count = informative[window_count]
            coefficients = fit_coefficients(
                regressors[:window_count], error[:window_count], is_robust
            )
            if not _is_evident(correction, inputs, regressors[:window_count] @ coefficients):
                coefficients *= fitted_count / (fitted_count + PRIOR_WINDOW_COUNT)
        offset[index] = regressors[index] @ coefficients
    return np.where(offset * correction.sign < 0, 0, offset)
