"""The gate's test across series: each series is evidence, and a shock to all of them counts once.

The variance of the mean loss difference has two parts (Cameron, Gelbach and Miller, 2011): one from
the spread between series, and one from their covariance within a window. Only the second is limited
by the number of independent windows, so unrelated series can decide with few of them.
"""

import numpy as np

from castclaw_gui.agent import gate
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluation.significance import estimate_variance_inflation

MIN_SERIES_COUNT = 3
"""Fewer series are averaged in each window, and tested like one."""
MIN_SCALE_FRACTION = 0.5
MIN_INDEPENDENT_WINDOW_COUNT = 1.5
"""In a single window, a common shock cannot be told from a lasting effect."""
MIN_SERIAL_WINDOW_COUNT = 12
"""From fewer windows that do not overlap, an estimate of their serial correlation is noise."""
CONCLUSIVE_GAIN = 0.05
"""A candidate has failed if its 95% interval excludes a gain of this size."""


def compare_panel_losses(
    active: Floats,
    candidate: Floats,
    rows: Rows,
    attempt: int,
    is_root_metric: bool = False,
    prior_losses: Floats | None = None,
) -> Verdict:
    """Test whether the losses `candidate` are lower than `active`.

    Both are series by windows by steps, with NaN for a cell that is not judged, and `rows` is
    windows by steps. Each series is scaled by `compute_loss_scales`. A candidate whose unscaled
    losses have a higher sum never passes.
    """
    is_valid = ~np.isnan(active + candidate) & (rows >= 0)
    active, candidate = (np.where(is_valid, losses, np.nan) for losses in (active, candidate))
    is_total_lower = bool(np.nansum(candidate) < np.nansum(active))
    scales = compute_loss_scales((active + candidate) / 2, prior_losses)
    active, candidate = active / scales, candidate / scales
    is_valid = ~np.isnan(active)
    is_series, is_window = is_valid.any(axis=(1, 2)), is_valid.any(axis=(0, 2))
    active, candidate = (losses[is_series][:, is_window] for losses in (active, candidate))
    is_valid = ~np.isnan(active)
    used_rows = rows[is_window][is_valid.any(axis=0)]
    overlap = len(used_rows) / len(np.unique(used_rows)) if len(used_rows) else 1.0
    if len(active) < MIN_SERIES_COUNT:
        window_losses = compute_mean(active, (0, 2)), compute_mean(candidate, (0, 2))
        verdict = gate.run_diebold_mariano_test(*window_losses, overlap, attempt, is_root_metric)
    else:
        cell_weights = is_valid / is_valid.sum()
        base = float(np.nansum(active * cell_weights)) or 1.0
        differences = np.nan_to_num(candidate - active) / base
        verdict = _judge_differences(differences, cell_weights, overlap, attempt, is_root_metric)
    if verdict.outcome == "better" and not is_total_lower:
        return verdict.model_copy(update={"outcome": "no_better"})
    return verdict


def compute_loss_scales(losses: Floats, prior_losses: Floats | None) -> Floats:
    """Return the divisor of `losses` that makes series comparable; NaN where it would be 0.

    It is `prior_losses`, a typical loss before each origin as series by windows, but at least a
    fraction of the series' mean loss. That mean alone would favour low forecasts of sparse demand,
    since it is smallest where nothing was sold.
    """
    scales = MIN_SCALE_FRACTION * compute_mean(losses, (1, 2))[:, None]
    if prior_losses is not None:
        scales = np.fmax(scales, prior_losses)
    return np.where(scales > 0, scales, np.nan)[..., None]


def split_series(is_member: Mask) -> tuple[Mask, Mask]:
    """Return two halves of `is_member`, by a fixed shuffle, so that each can judge the other."""
    is_first = np.zeros(len(is_member), bool)
    is_first[np.random.default_rng(0).permutation(np.flatnonzero(is_member))[::2]] = True
    return is_first, is_member & ~is_first


def _judge_differences(
    differences: Floats, weights: Floats, overlap: float, attempt: int, is_root_metric: bool
) -> Verdict:
    from scipy.special import stdtr, stdtrit

    mean, window_count = float((differences * weights).sum()), differences.shape[1]
    change = float(np.sqrt(max(0, 1 + mean))) - 1 if is_root_metric else mean
    alpha = gate.get_significance_level(attempt)
    verdict = Verdict(
        outcome="too_little", windows=window_count, change=change, alpha=alpha, attempt=attempt
    )
    if window_count / overlap < MIN_INDEPENDENT_WINDOW_COUNT:
        return verdict
    variance, degrees = _estimate_variance(differences, weights, overlap)
    standard_error = max(float(np.sqrt(variance)), 1e-12)
    p_value = float(stdtr(degrees, mean / standard_error))
    margin = float(stdtrit(degrees, 0.975)) * standard_error / (2 if is_root_metric else 1)
    if p_value <= alpha and change <= -gate.MIN_GAIN:
        outcome = "better"
    elif p_value >= 1 - gate.ALPHA:
        outcome = "worse"
    else:
        outcome = "no_better" if change - margin > -CONCLUSIVE_GAIN else "too_little"
    return verdict.model_copy(update={"outcome": outcome, "margin": margin, "p_value": p_value})


def _estimate_variance(differences: Floats, weights: Floats, overlap: float) -> tuple[float, float]:
    """Return the variance of the weighted mean, and its degrees of freedom (Satterthwaite)."""
    series_count, window_count, _ = differences.shape
    residuals = (differences - (differences * weights).sum()) * weights
    between_series = (
        float((residuals.sum(axis=(1, 2)) ** 2).sum()) * series_count / (series_count - 1)
    )

    def sum_covariances(values: Floats) -> float:
        """Return the sum of the products between different series, which are on axis 0."""
        return float((values.sum(axis=0) ** 2).sum() - (values**2).sum())

    # Single steps reveal a common shock even if the few window means happen to agree. The size of
    # a difference depends on its step, which is no shock.
    step_weights = weights.sum(axis=(0, 1))
    step_means = residuals.sum(axis=(0, 1)) / np.where(step_weights > 0, step_weights, 1)
    common = max(
        sum_covariances(residuals.sum(axis=2)), sum_covariances(residuals - step_means * weights), 0
    )
    inflation, stride = overlap, int(np.ceil(overlap))
    window_means = residuals.sum(axis=(0, 2)) / weights.sum(axis=(0, 2))
    if window_count // stride >= MIN_SERIAL_WINDOW_COUNT:
        inflation *= estimate_variance_inflation(window_means[::stride])
    window_degrees = max(window_count / inflation, MIN_INDEPENDENT_WINDOW_COUNT) - 1
    common *= window_count / window_degrees
    shares = np.array([between_series, common]) / (between_series + common or 1)
    inverse_degrees = shares**2 @ [1 / (series_count - 1), 1 / max(window_degrees, 1)]
    # A few windows can hide a common shock by chance, so they also limit the degrees of freedom.
    max_degrees = max(window_count / overlap * (window_count / overlap - 1), 2)
    return between_series + common, 1 / max(float(inverse_degrees), 1 / max_degrees)
