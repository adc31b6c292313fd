"""Quantiles around any forecast, calibrated on its own errors in earlier windows.

This is normalised conformal prediction (Lei et al., 2018). Each error is divided by how large it
was expected to be, the ratios of all steps are pooled, and their quantiles are scaled back up.
"""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.problem import compute_z_scores
from castclaw_gui.system.array_cache import cache_by_content

MIN_WINDOW_COUNT = 2
MAX_WINDOW_COUNT = 120
MAX_CELL_COUNT = 12_000
"""Limits the calibration windows times the horizon, but never to under 20 windows."""
MAX_BATCH_CELL_COUNT = 50_000
"""Windows are calibrated in batches with at most this many past errors, to fit the CPU cache."""
RECENT_WINDOW_COUNT = 10
RECENT_WEIGHT = 0.7
"""The fraction of the width that follows the last RECENT_WINDOW_COUNT windows' errors."""

# The window count at which each prior and the data have equal weight.
MODEL_SHAPE_PRIOR_COUNT = 12
SMOOTH_PROFILE_PRIOR_COUNT = 30
SYMMETRY_PRIOR_COUNT = 40
NORMALITY_PRIOR_COUNT = 5


def calibrate_quantiles(
    point: Floats,
    actual: Floats,
    origins: Sequence[int] | Rows,
    rows: Rows,
    shape: Floats | None,
    history_scale: Floats,
    levels: Sequence[float] | Floats,
    first_window: int = 0,
) -> Floats:
    """Return quantiles at `levels` around `point`, as windows by steps by levels.

    They are NaN before `first_window`, and where fewer than two earlier windows have an error.
    `shape` holds the median-centred deciles of the members that predict quantiles. A window uses
    only the errors at rows before its origin.
    """
    probabilities = np.asarray(levels, dtype=float)
    z_scores = compute_z_scores(probabilities)
    errors = np.where(rows >= 0, actual - point, np.nan)
    model_deviations = None if shape is None else _estimate_deviations(shape)
    lower_scale, upper_scale = _estimate_error_scale(
        model_deviations, np.asarray(history_scale, dtype=float), point
    )
    ratios = errors / np.where(errors < 0, lower_scale, upper_scale)
    steps = point.shape[1]
    max_window_count = min(MAX_WINDOW_COUNT, max(20, MAX_CELL_COUNT // steps))
    first_rows = np.where(np.isnan(ratios), np.inf, rows).min(axis=1)
    result = np.full((*point.shape, len(probabilities)), np.nan)
    batch_size = max(1, MAX_BATCH_CELL_COUNT // (min(max_window_count, len(point)) * steps))
    for batch in batched(range(first_window, len(point)), batch_size, strict=False):
        earlier_by_window = {
            w: earlier[-max_window_count:]
            for w in batch
            if len(earlier := np.flatnonzero(first_rows[:w] < origins[w])) >= MIN_WINDOW_COUNT
        }
        if not (windows := list(earlier_by_window)):
            continue
        # With a width that followed the data, a later value could change a sum's rounding.
        indices = np.full((len(windows), min(batch[-1], max_window_count)), -1)
        for padded, earlier in zip(indices, earlier_by_window.values(), strict=True):
            padded[-len(earlier) :] = earlier
        batch_origins, lengths = np.asarray(origins)[windows], (indices >= 0).sum(axis=1)
        is_past = (indices >= 0)[..., None] & (rows[indices] < batch_origins[:, None, None])
        # Overlapping windows reduce the effective sample size.
        spans = batch_origins - first_rows[[earlier[0] for earlier in earlier_by_window.values()]]
        counts = np.clip(spans / steps, 1, lengths)
        past_ratios = np.where(is_past, ratios[indices], np.nan)
        offsets = _compute_offsets(past_ratios, lengths, counts, shape is None, probabilities)
        offsets *= np.where(
            offsets < 0, lower_scale[windows, :, None], upper_scale[windows, :, None]
        )
        if model_deviations is not None:
            model_offsets = _scale_z_scores(z_scores, model_deviations[:, windows])
            data_weights = _compute_data_weight(counts, MODEL_SHAPE_PRIOR_COUNT)
            offsets += np.nan_to_num(model_offsets - offsets) * (1 - data_weights[:, None, None])
        result[windows] = point[windows, :, None] + offsets
    return result


def compute_model_quantiles(point: Floats, shape: Floats, levels: Floats) -> Floats:
    """Return quantiles like `calibrate_quantiles`, from the members' own deciles alone."""
    z_scores = compute_z_scores(levels)
    return point[..., None] + _scale_z_scores(z_scores, _estimate_deviations(shape))


def _scale_z_scores(z_scores: Floats, deviations: Floats) -> Floats:
    """Return the offsets of `z_scores`, given the lower and the upper `deviations`."""
    return z_scores * np.where(z_scores < 0, deviations[0, ..., None], deviations[1, ..., None])


def calibrate_demand_quantiles(
    point: Floats, actual: Floats, origins: Rows, rows: Rows, levels: Sequence[float] | Floats
) -> Floats:
    """Return quantiles like `calibrate_quantiles`, for intermittent demand.

    Most values are exactly zero, which no band around the mean would contain, so these are the
    quantiles of earlier demand, in proportion to the rate.
    """
    is_valid = (rows >= 0) & ~np.isnan(actual + point)
    rates, result = np.maximum(point, 0), np.full((*point.shape, len(levels)), np.nan)
    for window, origin in enumerate(origins):
        recent = slice(max(0, window - MAX_WINDOW_COUNT), window)
        is_known = is_valid[recent] & (rows[recent] < origin)
        if np.count_nonzero(is_known.any(axis=1)) >= MIN_WINDOW_COUNT:
            demand = actual[recent][is_known]
            # A rate near zero is the least certain, and would make a huge ratio of any demand.
            smoothing = np.abs(demand).mean() / 2 or 1.0
            ratios = np.quantile(
                demand / (rates[recent][is_known] + smoothing), levels, method="weibull"
            )
            result[window] = np.outer(rates[window] + smoothing, ratios)
    return result


def _compute_data_weight(count: Any, prior_count: int) -> Any:
    return count**2 / (count**2 + prior_count**2)


def _estimate_deviations(shape: Floats) -> Floats:
    """Return the lower and upper standard deviations that the outer deciles imply."""
    outer = np.stack([-shape[..., :2].mean(axis=-1), shape[..., -2:].mean(axis=-1)])
    return np.asarray(np.maximum(outer, 0) / 1.06)


def _estimate_error_scale(model_deviations: Floats | None, scale: Floats, point: Floats) -> Floats:
    """Return the error scale below and above each point, up to a factor for each step."""
    # A constant history has zero scale, so forward-fill the last positive one.
    latest = np.maximum.accumulate(np.where(scale > 0, np.arange(len(scale)), -1))
    size = np.fmax.reduce(np.abs(point), axis=1)
    scale = np.where(latest >= 0, scale[latest], np.where(size > 0, size, 1))[:, None]
    if model_deviations is None:
        # Errors grow with the history's changes, but by less than in proportion.
        return np.broadcast_to(np.sqrt(scale), (2, *point.shape))
    mean_deviation = model_deviations.mean(axis=0) + 0.02 * scale
    return np.where(
        np.isnan(mean_deviation),
        scale,
        (model_deviations + mean_deviation) / 2 * (scale / mean_deviation) ** 0.2,
    )


# A what-if leaves the errors of the earlier windows as they were.
@cache_by_content
def _compute_offsets(
    past_ratios: Floats, lengths: Rows, counts: Floats, is_growing: bool, levels: Floats
) -> Floats:
    """Return windows by steps by levels, from `past_ratios`: windows by earlier windows by steps.

    `lengths` are the numbers of earlier windows without the padding, and `counts` their effective
    sample sizes.
    """
    offsets = np.zeros((len(past_ratios), past_ratios.shape[2], len(levels)))
    is_observed = ~np.isnan(past_ratios)
    ratios = np.where(is_observed, past_ratios, 0)
    has_errors = ratios.any(axis=(1, 2))
    if not has_errors.all():
        ratios, is_observed = ratios[has_errors], is_observed[has_errors]
    if not len(ratios):
        return offsets
    lengths, counts = lengths[has_errors, None], counts[has_errors, None]
    profile = _estimate_step_profile(np.abs(ratios), is_observed, counts, is_growing)
    mean_size = profile.mean(axis=1, keepdims=True)
    # Zero-error steps, such as a solar plant's nights, would narrow the other steps' band.
    is_observed &= (profile > 0.02 * mean_size)[:, None]
    scores = np.where(is_observed, ratios, 0) / np.maximum(profile, 1e-9 * mean_size)[:, None]
    pooled = np.sort(np.where(is_observed, scores, np.inf).reshape(len(scores), -1))
    sizes = is_observed.sum(axis=(1, 2))[:, None]
    medians = np.take_along_axis(pooled, sizes // 2, axis=1)
    centres = medians * _estimate_bias_weight(scores, is_observed, lengths, counts)
    shape = _estimate_shape(pooled, sizes, centres, counts, levels)
    shape *= _compute_recent_error_ratio(scores, is_observed) * (1 + 1 / counts)
    offsets[has_errors] = profile[..., None] * (centres + shape)[:, None]
    return offsets


def _estimate_shape(
    pooled: Floats, sizes: Rows, centres: Floats, counts: Floats, levels: Floats
) -> Floats:
    """Return windows by `levels`: the centred quantiles of each row of `pooled`.

    A row has its `sizes` scores in ascending order, and then infinities.
    """

    def interpolate_quantiles(ordered: Floats, probabilities: Floats | float) -> Floats:
        positions = np.clip(probabilities * sizes - 0.5, 0, sizes - 1)
        low, high = (
            np.take_along_axis(ordered, rounded.astype(np.int64), axis=1)
            for rounded in (np.floor(positions), np.ceil(positions))
        )
        return np.asarray(low + (high - low) * (positions % 1))

    empirical = interpolate_quantiles(pooled, levels) - interpolate_quantiles(pooled, 0.5)
    spread = np.sort(np.abs(pooled - centres))
    mirrored = np.sign(levels - 0.5) * interpolate_quantiles(spread, np.abs(2 * levels - 1))
    data_weights = _compute_data_weight(counts, SYMMETRY_PRIOR_COUNT)
    shape: Floats = data_weights * empirical + (1 - data_weights) * mirrored
    # A small sample cannot estimate the tails, so shrink to a normal of the same scale.
    scales = 1.25 * np.take_along_axis(spread.cumsum(axis=1), sizes - 1, axis=1) / sizes
    z_scores, max_scores = compute_z_scores(levels), compute_z_scores(1 - 0.5 / sizes[:, 0])
    shape += scales * np.sign(z_scores) * np.maximum(np.abs(z_scores) - max_scores[:, None], 0)
    shape += (scales * z_scores - shape) * (1 - _compute_data_weight(counts, NORMALITY_PRIOR_COUNT))
    return shape


def _estimate_step_profile(
    sizes: Floats, is_observed: Mask, window_counts: Floats, is_growing: bool
) -> Floats:
    """Return windows by steps: the mean error size, shrunk to a power curve if windows are few."""

    def sum_steps(values: Floats) -> Floats:
        return np.asarray(values.sum(axis=1, keepdims=True))

    counts: Floats = is_observed.sum(axis=1, dtype=float)
    limits = 6 * sizes.sum(axis=(1, 2)) / np.count_nonzero(sizes, axis=(1, 2))
    totals = np.minimum(sizes, limits[:, None, None]).sum(axis=1)
    means = totals / np.maximum(counts, 1)
    floors = 0.02 * means.mean(axis=1, keepdims=True)
    steps = np.log(np.arange(1, means.shape[1] + 1))
    centred = steps - sum_steps(counts * steps) / sum_steps(counts)
    prior, products = 0.5 * is_growing, counts * centred * np.log(means + floors)
    slopes = (sum_steps(products) + 4 * prior) / (sum_steps(counts * centred**2) + 4)
    slopes = prior + (slopes - prior) * window_counts / (window_counts + 2)
    curves = np.exp(np.clip(slopes, 0, 1.5) * centred)
    curves *= sum_steps(totals) / sum_steps(counts * curves)
    data_weights = _compute_data_weight(counts, SMOOTH_PROFILE_PRIOR_COUNT)
    is_exact = (counts >= 10) & (means < floors)
    return np.asarray(np.where(is_exact, means, data_weights * means + (1 - data_weights) * curves))


def _estimate_bias_weight(
    scores: Floats, is_observed: Mask, lengths: Rows, counts: Floats
) -> Floats:
    """Return the weight of each median score, 0 if the earlier windows disagree on its sign."""
    mean_signs = np.sign(scores).sum(axis=2) / np.maximum(is_observed.sum(axis=2), 1)
    means, mean_squares = ((mean_signs**n).sum(axis=1, keepdims=True) / lengths for n in (1, 2))
    strengths = counts * means**2 / np.maximum(mean_squares, 1e-12)
    return np.asarray(np.maximum(0, 1 - (6 / np.maximum(strengths, 1e-6)) ** 2))


def _compute_recent_error_ratio(scores: Floats, is_observed: Mask) -> Floats:
    """Return, as a column, the recent windows' error size relative to that of all earlier ones."""
    sizes, counts = np.minimum(np.abs(scores), 4).sum(axis=2), is_observed.sum(axis=2)
    weights = np.exp(np.arange(1 - sizes.shape[1], 1) / RECENT_WINDOW_COUNT)
    mean_sizes = np.maximum(sizes.sum(axis=1) / counts.sum(axis=1), 1e-12)
    ratios = (sizes * weights).sum(axis=1) / (counts * weights).sum(axis=1) / mean_sizes
    return np.asarray(1 - RECENT_WEIGHT + RECENT_WEIGHT * ratios[:, None])
