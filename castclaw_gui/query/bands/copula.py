"""Draws the rank of each sample path at each step, with the dependence of past errors.

This is a Gaussian copula. Its correlation is a weighted mean of three: that of the validation
windows themselves, the same averaged by lag, and a prior for when windows are few.
"""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.postprocess.marginals import (
    PATH_COUNT,
    PATH_LEVELS,
    compute_normal_scores,
)
from castclaw_gui.query.partition import divide_or_nan

type Ranks = npt.NDArray[np.int16]
SEED = 0
MAX_SAMPLE_CELL_COUNT = 100_000
# The number of independent windows at which each estimate and its fallback have equal weight.
LAG_PRIOR_COUNT = 3
WINDOW_PRIOR_COUNT = 10
PRIOR_SHARED_VARIANCE = 0.4
"""Under the prior, the part of the variance that all steps share. The rest decays with the lag."""
PRIOR_AUTOCORRELATION = 0.6
_PATH_SCORES = compute_normal_scores(PATH_LEVELS)


def draw_ranks(samples: Sequence[Floats], origins: Rows, step_count: int) -> Ranks:
    """Return steps by paths, each step a permutation of the paths. Equal input gives equal ranks.

    Each of `samples` holds errors as series by windows by steps, and they have equal weight.
    """
    generator = np.random.default_rng(SEED)
    scores = [s for errors in samples if len(s := _compute_scores(errors, step_count))]
    span = min(len(origins), 1 + np.ptp(origins) / step_count) if len(origins) else 0
    count = span * np.sqrt(max(map(len, samples)))
    lag_weight = count / (count + LAG_PRIOR_COUNT) * bool(scores)
    window_weight = count / (count + WINDOW_PRIOR_COUNT) * bool(scores)
    prior = PRIOR_SHARED_VARIANCE + (
        1 - PRIOR_SHARED_VARIANCE
    ) * PRIOR_AUTOCORRELATION ** np.arange(step_count)
    correlations = (1 - lag_weight) * prior
    variates = np.zeros((step_count, PATH_COUNT), np.float32)
    for table in scores:
        correlations += lag_weight / len(scores) * _estimate_autocorrelation(table, prior)
        loadings = np.nan_to_num(table) * np.sqrt(window_weight / len(scores) / len(table))
        variates += loadings.T.astype(np.float32) @ _draw_normal(generator, len(table))
    variates += np.sqrt(1 - window_weight) * _draw_stationary(generator, correlations)
    ranks = np.empty(variates.shape, np.int16)
    np.put_along_axis(ranks, variates.argsort(axis=1), np.arange(PATH_COUNT, dtype=np.int16), 1)
    return ranks


def _draw_normal(generator: np.random.Generator, count: int) -> npt.NDArray[np.float32]:
    """Return `count` rows of standard normal values, as pairs of opposite paths."""
    half = generator.standard_normal((count, PATH_COUNT // 2), np.float32)
    half /= np.sqrt((half**2).mean(axis=1, keepdims=True))
    return np.hstack([half, -half])


def _compute_scores(errors: Floats, step_count: int) -> Floats:
    """Return the errors as normal scores, one row for each series' window that has any.

    They are not centred, since a persistent bias adds up over the steps like any shared error.
    """
    scaled = divide_or_nan(errors, compute_mean(np.abs(errors), 1)[:, None])
    table = scaled.reshape(scaled.shape[0] * scaled.shape[1], scaled.shape[2])
    table = table[~np.isnan(table).all(axis=1)]
    table = table[:: table.size // MAX_SAMPLE_CELL_COUNT + 1]
    if not len(table):
        return table
    sizes = np.nanquantile(np.abs(table), np.linspace(0, 1, PATH_COUNT // 2))
    scores = np.sign(table) * np.interp(np.abs(table), sizes, _PATH_SCORES[PATH_COUNT // 2 :])
    scores = divide_or_nan(scores, np.sqrt(compute_mean(scores**2, 0)))
    return np.pad(scores, ((0, 0), (0, step_count - scores.shape[1])), constant_values=np.nan)


def _estimate_autocorrelation(scores: Floats, prior: Floats) -> Floats:
    """Return the mean product of `scores` at each lag, or `prior` where no pair has that lag."""

    def sum_products(values: Floats) -> Floats:
        power = (np.abs(np.fft.rfft(values, 2 * len(prior))) ** 2).sum(axis=0)
        return np.fft.irfft(power)[: len(prior)]

    pair_counts = np.round(sum_products(np.isfinite(scores) * 1.0))
    means = divide_or_nan(sum_products(np.nan_to_num(scores)), pair_counts)
    return np.where(np.isnan(means), prior, means)


def _draw_stationary(
    generator: np.random.Generator, correlations: Floats
) -> npt.NDArray[np.float32]:
    """Return steps by paths with these `correlations` by lag, by circulant embedding."""
    embedded = np.concatenate([correlations, correlations[-1:], correlations[:0:-1]])
    spectrum = np.maximum(np.fft.rfft(embedded).real, 0)
    spectrum /= np.fft.irfft(spectrum)[0]
    noise = np.fft.rfft(_draw_normal(generator, len(embedded))[:, : PATH_COUNT // 2], axis=0)
    half = np.fft.irfft(noise * np.sqrt(spectrum, dtype=np.float32)[:, None], axis=0)
    return np.hstack([half[: len(correlations)], -half[: len(correlations)]])
