"""The band of a sum of series, from their bands and from how far their past errors cancelled.

The series' bands are calibrated across the whole panel, and set the scale. A sum's own few windows
set only two bounded ratios: the correlation of its series' errors, and its bias.
"""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.planning.hierarchy import Level
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.postprocess import marginals

DEFAULT_CORRELATION = 0.5
"""Applies where fewer than two of a node's series have past errors."""
BIAS_WEIGHT = 0.5
"""The weight of the past bias in the band's centre. The rest is on the sum of the series' means."""


def sum_quantiles(
    level: Level,
    point: Floats,
    quantiles: Floats,
    percentiles: tuple[float, ...],
    errors: Floats,
    *,
    is_centred: bool = False,
) -> Floats:
    """Return the quantiles of the nodes of `level`, as nodes by cells by `percentiles`.

    `point` is series by cells, `quantiles` has one more axis of `percentiles`, and `errors` has
    each series' actual minus forecast on axis 0. A band has its series' shape if they move
    together, and approaches a normal one as their errors cancel. It contains the summed point.
    If `is_centred`, past bias widens the band instead of shifting it.
    """
    scores = marginals.compute_normal_scores(percentiles)
    means, variances = _compute_moments(quantiles, percentiles)
    error_variances, correlation, bias = _summarize_errors(level, errors)
    # A slow mover that sells in under a tenth of its periods has deciles of 0, but a positive rate.
    is_slow = (quantiles[..., 8] == 0) & (point > 0)
    slow_variances = is_slow * np.maximum(error_variances[:, None], point**2)
    means, variances = np.where(is_slow, point, means), np.maximum(variances, slow_variances)

    node_point, full_deviation = level.sum_series(point), level.sum_series(np.sqrt(variances))
    deviation = np.sqrt(
        correlation * full_deviation**2 + (1 - correlation) * level.sum_series(variances)
    )
    # Over thousands of series, the error of their extrapolated tails would outweigh the band.
    skew = np.clip(level.sum_series(means) - node_point, -deviation, deviation)
    shift = BIAS_WEIGHT * bias * deviation + (1 - BIAS_WEIGHT) * skew
    spread = deviation * np.sqrt(1 - bias**2 * BIAS_WEIGHT * (2 - BIAS_WEIGHT))
    if is_centred:
        shift, spread = np.zeros_like(shift), deviation
    normal_offsets = shift[..., None] + spread[..., None] * scores
    ratio = (deviation / np.where(full_deviation > 0, full_deviation, 1))[..., None]
    summed, centre = level.sum_series(quantiles), node_point[..., None]
    result = centre + ratio**2 * (summed - centre) + (1 - ratio) * normal_offsets

    # The range of the summed quantiles keeps the series' floors and limits.
    high = summed.max(axis=-1) + scores.max() * level.sum_series(np.sqrt(slow_variances))
    result = np.clip(result, summed.min(axis=-1, keepdims=True), high[..., None])
    result = np.where(np.less_equal(percentiles, 10), np.minimum(result, centre), result)
    result = np.where(np.greater_equal(percentiles, 90), np.maximum(result, centre), result)
    return np.asarray(result)


def _compute_moments(quantiles: Floats, percentiles: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Return the mean and the variance of each distribution in `quantiles`."""
    to_paths = marginals.get_knots(percentiles)[1] @ marginals.get_path_matrix(percentiles)
    table = quantiles.reshape(-1, len(percentiles))
    offsets = table - table[:, 4:5]
    means = table[:, 4] + offsets @ to_paths.mean(axis=1)
    variances = np.einsum("ij,ij->i", offsets @ np.cov(to_paths, bias=True), offsets)
    shape = quantiles.shape[:-1]
    return means.reshape(shape), np.maximum(variances, 0).reshape(shape)


def _summarize_errors(level: Level, errors: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each series' MSE, and as columns each node's mean correlation and bias over RMSE."""
    table = errors.reshape(len(errors), errors.size // len(errors))
    node_errors = level.sum_series(table)
    observed = compute_mean(node_errors**2, 1)
    # A series that is absent from a cell adds no error to the node's.
    cell_counts = np.maximum(np.count_nonzero(~np.isnan(node_errors), axis=1), 1)
    variances = np.nansum(table**2, axis=1) / cell_counts[level.codes]
    independent = level.sum_series(variances)
    excess = level.sum_series(np.sqrt(variances)) ** 2 - independent
    is_estimable = excess > 1e-9 * independent
    correlation = (observed - independent) / np.where(is_estimable, excess, 1)
    bias = compute_mean(node_errors, 1) / np.sqrt(np.where(observed > 0, observed, np.nan))
    return (
        variances,
        np.where(is_estimable, np.clip(correlation, 0, 1), DEFAULT_CORRELATION)[:, None],
        np.nan_to_num(bias)[:, None],
    )
