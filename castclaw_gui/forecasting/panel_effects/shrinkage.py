"""Selects the terms that move a panel, and shrinks each series' coefficients to the others'."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.panel_effects.rate_regression import Evidence, RateRegression

MAX_STEP = 1.0
"""The largest Newton step of a coefficient. Terms are scaled so that a typical change is 1."""
WEAK_PRECISION = 0.05
"""The prior precision that keeps a coefficient finite when the data does not identify it."""
SELECTION_STEP_COUNT, FIT_STEP_COUNT, VARIANCE_STEP_COUNT = 4, 4, 4
MIN_SERIES_Z_SCORE, MIN_SERIES_SHARE = 4.0, 0.03
"""A term with no common effect is kept if this share of the series have such a z-score."""
INITIAL_SPREAD, MIN_SPREAD = 0.3, 0.003
TAIL_DEGREES = 4
"""The degrees of freedom of the Student's t distribution of the series' coefficients."""


def fit_separately(regression: RateRegression) -> tuple[Floats, Evidence]:
    """Return each series' lightly shrunk coefficients, and the evidence near them."""
    coefficients = np.zeros((len(regression.values), len(regression.terms)))
    for step in range(SELECTION_STEP_COUNT):
        evidence = regression.compute_evidence(coefficients)
        # The spread widens with each step, so that a series with little evidence cannot diverge.
        precision = 1 / INITIAL_SPREAD**2 / (1 + step)
        pooled_information = _add_diagonal(evidence.information.sum(axis=0), WEAK_PRECISION)
        means = np.linalg.solve(pooled_information, evidence.weighted_estimates.sum(axis=0))
        covariances = np.linalg.inv(_add_diagonal(evidence.information, precision))
        estimates = np.matvec(covariances, evidence.weighted_estimates + precision * means)
        coefficients += np.clip(estimates - coefficients, -MAX_STEP, MAX_STEP)
    return coefficients, evidence


def select_terms(evidence: Evidence, thresholds: Floats, parents: Sequence[int]) -> Mask:
    """Return the mask of the terms that backward elimination keeps.

    A term needs a pooled z-score of its item in `thresholds`, or clear effects in some series. It
    also stays while another term does whose item in `parents` is its index.
    """
    is_identified = np.einsum("sii->i", evidence.information) > 0
    is_kept: Mask = is_identified | (thresholds == 0)
    while is_kept.any():
        indices = np.flatnonzero(is_kept)
        information = evidence.information[:, indices[:, None], indices]
        estimates = evidence.weighted_estimates[:, indices]
        pooled = _compute_z_scores(information.sum(axis=0), estimates.sum(axis=0))
        pooled /= np.sqrt(evidence.common_inflation[indices])
        individual = np.sort(_compute_z_scores(information, estimates), axis=0)
        varying_counts = np.count_nonzero(np.einsum("sii->si", information), axis=0)
        ranks = np.ceil(MIN_SERIES_SHARE * varying_counts).astype(int)
        t_scores = np.array([pooled, individual[-np.maximum(ranks, 1), np.arange(len(indices))]])
        pooled, individual = np.sqrt(evidence.degrees * np.log1p(t_scores**2 / evidence.degrees))
        strengths = np.maximum(
            pooled / np.maximum(thresholds[indices], 1e-9), individual / MIN_SERIES_Z_SCORE
        )
        is_required = np.isin(indices, [parents[i] for i in indices.tolist() if parents[i] != i])
        strengths[is_required | (thresholds[indices] == 0)] = np.inf
        if strengths.min() >= 1:
            break
        is_kept[indices[np.argmin(strengths)]] = False
    return is_kept


def _compute_z_scores(information: Floats, weighted_estimates: Floats) -> Floats:
    covariance = np.linalg.inv(_add_diagonal(information, WEAK_PRECISION))
    estimates = np.matvec(covariance, weighted_estimates)
    return np.asarray(np.abs(estimates) / np.sqrt(np.einsum("...ii->...i", covariance)))


def fit_jointly(
    regression: RateRegression, initial: Floats, defaults: Floats, groupings: Sequence[Rows]
) -> Floats:
    """Return series by terms: coefficients shrunk to those of similar series by empirical Bayes.

    The iteration starts from `initial`, by term. A term without evidence gets its `defaults` item.
    Each of `groupings` gives every series the code of a group, such as its brand.
    """
    coefficients = np.tile(initial, (len(regression.values), 1))
    variances = np.full(len(initial), INITIAL_SPREAD**2)
    precisions = np.tile(1 / variances, (len(coefficients), 1))
    group_offsets = np.zeros((len(groupings), *coefficients.shape))
    for _ in range(FIT_STEP_COUNT):
        evidence = regression.compute_evidence(coefficients)
        for _ in range(VARIANCE_STEP_COUNT):
            covariances = np.linalg.inv(_add_diagonal(evidence.information, precisions))
            # The evidence about a series' prior mean, net of its own deviation from that mean.
            gains = precisions[..., None] * covariances
            information = gains @ evidence.information
            totals = np.matvec(gains, evidence.weighted_estimates)
            means = defaults + group_offsets.sum(axis=0)
            common_codes = np.zeros(len(means), np.int64)
            means += _estimate_offsets(information, totals, means, common_codes, WEAK_PRECISION)
            for offsets, codes in zip(group_offsets, groupings, strict=True):
                means -= offsets
                spreads = variances + (offsets**2).mean(axis=0)
                offsets[:] = _estimate_offsets(information, totals, means, codes, 1 / spreads)
                means += offsets
            estimates = np.matvec(covariances, evidence.weighted_estimates + precisions * means)
            deviations, uncertainties = (estimates - means) ** 2, np.einsum("sii->si", covariances)
            # MacKay's update, with one prior observation of a spread in proportion to the mean.
            measured_counts = (1 - uncertainties * precisions).sum(axis=0)
            squares = (deviations * precisions).sum(axis=0) * variances
            prior_squares = (INITIAL_SPREAD * means.mean(axis=0)) ** 2 + MIN_SPREAD**2
            variances = (squares + prior_squares) / np.maximum(measured_counts, 1)
            precisions = (TAIL_DEGREES + 1) / (
                TAIL_DEGREES * variances + deviations + uncertainties
            )
        coefficients += np.clip(estimates - coefficients, -MAX_STEP, MAX_STEP)
    return coefficients


def _estimate_offsets(
    information: Floats, totals: Floats, means: Floats, codes: Rows, precisions: Floats | float
) -> Floats:
    """Return series by terms: the shrunk offset from `means` of each series' group in `codes`."""
    from scipy.sparse import csr_array

    membership = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    group_information = membership @ information.reshape(len(codes), -1)
    group_information = group_information.reshape(-1, *information.shape[1:])
    residuals = membership @ (totals - np.matvec(information, means))
    offsets = np.linalg.solve(_add_diagonal(group_information, precisions), residuals[..., None])
    return np.asarray(offsets[codes, :, 0])


def _add_diagonal(matrices: Floats, diagonals: Floats | float) -> Floats:
    return np.asarray(matrices + np.eye(matrices.shape[-1]) * np.asarray(diagonals)[..., None])
