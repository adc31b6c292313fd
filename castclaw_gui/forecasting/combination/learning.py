"""Learns, at each origin, the weights that combine several forecasts.

They minimize the recency-weighted past loss, are not negative, sum to 1, and are shrunk towards
equal weights. Arrays of members are members by windows by steps.
"""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluation.ordinary_levels import compute_median

DECAY_WINDOW_COUNT = 60
"""The age at which an error's weight has decayed by a factor of e."""
FAILURE_DECAY_WINDOW_COUNT, FAILURE_RATIO = 2, 2.0
"""A member's weight is halved if its latest errors are this multiple of the best member's."""
SHRINKAGE_WINDOW_COUNT = 3.0
"""The strength of the prior of equal weights, in windows of typical error."""
KNOT_COUNT = 7
"""Weights are solved at this many times of day, and interpolated between them."""
POOLED_SHARE = 0.3
"""The share of each knot's statistics that comes from all times of day."""
OUTLIER_RATIO, PAIR_OUTLIER_RATIO = 2.0, 4.0
"""The distance from the consensus, in usual errors, that halves a member's weight. Two members
have no majority, so they get the larger ratio."""
RESERVE_SHARE = 0.02
"""The weight that is spread by accuracy, so that a member can replace one that drops out."""
TINY = 1e-12


def combine_forecasts(
    members: Floats,
    actual: Floats,
    completed_counts: Rows,
    is_squared: bool = False,
    hours: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Return the combined forecast, windows by steps, and its weights, shaped like `members`.

    `members` is NaN where a member has no value. The weights of window `w` depend only on
    `actual[: completed_counts[w]]`. They sum to 1 over the members that have a value; the forecast
    is NaN where none has. `is_squared` selects the squared loss. Weights vary with `hours`, each
    cell's time of day, or with the step if that is None.
    """
    if len(members) == 1:
        return apply_weights(members, np.ones(members.shape))
    knot_count = min(KNOT_COUNT, actual.shape[1]) if hours is None else KNOT_COUNT
    positions = np.linspace(0, 1, actual.shape[1])[None] if hours is None else hours / 24
    knots = np.arange(knot_count)[:, None, None]
    basis = np.maximum(0, 1 - np.abs(positions * (knot_count - 1) - knots))
    factors = _compute_outlier_factors(members, actual, completed_counts)
    factors *= _compute_failure_factors(members, actual, completed_counts)
    point, weights = apply_weights(members, factors)
    # The absolute loss is minimized by reweighted least squares around the preceding pass.
    for _ in range(2):
        learnt = _fit_weights(members - point, actual - point, completed_counts, basis, is_squared)
        point, weights = apply_weights(members, learnt * factors)
    return point, weights


def apply_weights(members: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weighted mean of the members that have a value, and the normalized `weights`.

    Where all of those have the weight 0, they count equally.
    """
    is_present = ~np.isnan(members)
    weights = weights * is_present
    weights = np.where(weights.any(axis=0), weights, is_present)
    has_value = is_present.any(axis=0)
    weights = weights / np.where(has_value, weights.sum(axis=0), 1)
    return np.where(has_value, np.nansum(weights * members, axis=0), np.nan), weights


def _compute_decayed_sums(values: Floats, decay: float = DECAY_WINDOW_COUNT) -> Floats:
    """Return the decayed sums of `values[:count]` along axis 0, for each count from 0."""
    sums, retention = np.zeros((len(values) + 1, *values.shape[1:])), np.exp(-1 / decay)
    for index, row in enumerate(values):
        sums[index + 1] = sums[index] * retention + row
    return sums


def _average_errors(errors: Floats, decay: float = DECAY_WINDOW_COUNT) -> Floats:
    """Return the decayed mean of the absolute `errors[:count]` for each count; 0 with none."""
    totals = np.stack([np.nansum(np.abs(errors), axis=1), (~np.isnan(errors)).sum(axis=1)], axis=1)
    sums = _compute_decayed_sums(totals, decay)
    return np.asarray(sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], 1))


def _compute_failure_factors(members: Floats, actual: Floats, completed_counts: Rows) -> Floats:
    """Return a factor near 0 for a member whose latest errors are far above the best one's."""
    errors = (members - actual).transpose(1, 2, 0)
    latest = _average_errors(errors, FAILURE_DECAY_WINDOW_COUNT)[completed_counts].T
    limit = FAILURE_RATIO * np.where(latest > 0, latest, np.inf).min(axis=0)
    return _convert_to_factors(latest / limit)


def _convert_to_factors(ratios: Floats) -> Floats:
    """Map `ratios`, members by windows, to factors that are 1 at 0 and a half at 1."""
    return np.asarray(1 / (1 + np.minimum(ratios, 1 / TINY) ** 6))[..., None]


def _compute_outlier_factors(members: Floats, actual: Floats, completed_counts: Rows) -> Floats:
    """Return a factor near 0 for a member that is far from the others in a window, else near 1.

    It needs no error of that member, so it applies on the first day that one fails. With fewer
    than three members, the last complete window's actuals join the consensus.
    """
    has_majority = (~np.isnan(members)).sum(axis=0) >= 3
    has_last = (completed_counts > 0)[:, None] & ~has_majority
    last_actual = np.where(has_last, actual[completed_counts - 1], np.nan)
    consensus = compute_median(np.concatenate([members, last_actual[None]]))
    distances = compute_mean(np.abs(members - consensus), axis=2)
    lower_median_index = np.maximum((~np.isnan(distances)).sum(axis=0) - 1, 0) // 2
    usual_distance = np.sort(distances, axis=0)[lower_median_index, np.arange(len(actual))]
    scale = np.fmax(_average_errors(actual - consensus)[completed_counts], usual_distance)
    limit = scale * np.where(has_majority.any(axis=1), OUTLIER_RATIO, PAIR_OUTLIER_RATIO)
    return _convert_to_factors(np.nan_to_num(distances / np.where(limit > 0, limit, np.inf)))


def _fit_weights(
    deviations: Floats, errors: Floats, completed_counts: Rows, basis: Floats, is_squared: bool
) -> Floats:
    """Return the weights with which the members' past `deviations` best explain past `errors`.

    Both are relative to one reference forecast. `basis` is each knot's share of each cell.
    """
    member_count, is_present = len(deviations), ~np.isnan(deviations)
    cell_weights = 1.0 * ~np.isnan(errors)
    if not is_squared:
        sizes = np.abs(np.nan_to_num(errors)) + _average_errors(errors)[1:, None]
        cell_weights /= np.where(sizes > 0, sizes, np.inf)
    terms = np.nan_to_num(np.concatenate([deviations, errors[None]])).transpose(1, 0, 2)
    shares = (1 - POOLED_SHARE) * len(basis) * basis + POOLED_SHARE
    products = [(terms * (cell_weights * share)[:, None]) @ terms.mT for share in shares]
    moments = _compute_decayed_sums(np.stack(products, axis=1))[completed_counts]
    is_scored = ~np.isnan(np.concatenate([deviations + errors, errors[None]]))
    counts = _compute_decayed_sums(is_scored.mean(axis=2).T)[completed_counts, None]
    # In units of the reference's error in one window. With no error, only the prior is left.
    unit = moments[..., -1, -1] / np.maximum(counts[..., -1], TINY)
    trace = np.trace(moments, axis1=2, axis2=3)
    moments /= np.where(trace > 0, np.maximum(unit, 1e-8 * trace), 1)[..., None, None]
    # A member with a shorter history is scaled up to the full one, and so is its prior.
    inflation = (counts[..., -1:] + 1) / (counts[..., :-1] + 1)
    gram = moments[..., :-1, :-1] * np.sqrt(inflation[..., None] * inflation[..., None, :])
    covariances = moments[..., :-1, -1] * inflation
    losses = np.diagonal(gram, axis1=2, axis2=3) - 2 * covariances + moments[..., -1:, -1]
    is_active = is_present.any(axis=2).T[:, None]
    penalties = SHRINKAGE_WINDOW_COUNT * inflation
    weights = _solve_on_simplex(
        gram + penalties[..., None] * np.eye(member_count),
        covariances + penalties / np.maximum(is_active.sum(axis=2, keepdims=True), 1),
        is_active | ~is_active.any(axis=2, keepdims=True),
    )
    accuracies = (np.maximum(losses, 0) + penalties) ** -3.0
    weights += RESERVE_SHARE * accuracies / accuracies.sum(axis=2, keepdims=True)
    return np.asarray((weights.mT @ basis.transpose(1, 0, 2)).transpose(1, 0, 2))


def _solve_on_simplex(gram: Floats, covariances: Floats, is_active: Mask) -> Floats:
    """Minimize `w' gram w - 2 covariances' w` over the active members, with a sum of 1.

    Members with a negative weight are removed, and the rest are solved again.
    """
    is_active = np.broadcast_to(is_active, covariances.shape)
    identity = np.eye(covariances.shape[-1])
    while True:
        matrix = np.where(is_active[..., None] & is_active[..., None, :], gram, identity)
        solutions = np.linalg.solve(matrix, np.stack([covariances * is_active, is_active], axis=-1))
        free, direction = solutions[..., 0], solutions[..., 1]
        multiplier = (1 - free.sum(axis=-1)) / direction.sum(axis=-1)
        weights: Floats = (free + direction * multiplier[..., None]) * is_active
        if not (weights < 0).any():
            return weights
        is_active = is_active & (weights >= 0)
