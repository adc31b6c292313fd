"""A Gaussian process for a series of weekly means: trend, drift, yearly shape and noise."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, toeplitz
from scipy.optimize import minimize

from castclaw_gui.domain.dataset import Floats

WEEKS_PER_YEAR = 365.25 / 7
PRIOR_LOG_VARIANCES = np.log([0.01, 0.12, 0.1, 0.5, 0.03, 0.03])
"""Of the components of `_build_kernels`, for values that are scaled to unit variance."""
PRIOR_DEVIATIONS = np.array([3.0, 2.0, 2.0, 2.0, 1.5, 2.0])
CORRELATION_WEEK_COUNT = 1.5
"""The decay time of transient deviations, such as a cold spell."""
HARMONIC_COUNT = 12
TREND_SHRINKAGE = 6.0
"""A change from last year's level is halved where its squared z-score is this large."""
CONSTANT_VARIANCE, JITTER = 25.0, 1e-6
SLOPE, RANDOM_WALK, TRANSIENT_DEVIATION, NOISE = 0, 1, 2, 5
"""Indices into the result of `_build_kernels`."""


@dataclass(frozen=True, eq=False)
class LevelForecast:
    """The posterior of each past and future week, in the units of the values."""

    mean: Floats
    """For a past week, without its transient deviation and noise."""
    deviation: Floats
    """The standard deviation of each future week's value."""


def _build_kernels(week_count: int) -> Floats:
    """Return the covariance matrices of the components, each at unit variance.

    They are the slope, a random walk, transient deviations, the first two yearly harmonics, the
    higher ones, and noise.
    """
    years = np.arange(week_count) / WEEKS_PER_YEAR
    orders = np.arange(1, HARMONIC_COUNT + 1)
    harmonics = np.cos(2 * np.pi * np.outer(years, orders))
    return np.array(
        [
            np.outer(years, years),
            np.minimum.outer(years, years),
            toeplitz(np.exp(-np.arange(week_count) / CORRELATION_WEEK_COUNT)),
            toeplitz(harmonics[:, :2] @ [0.8, 0.2]),
            toeplitz(harmonics[:, 2:] @ (3 / orders[2:] ** 2)),
            np.eye(week_count),
        ]
    )


def _standardize_values(values: Floats) -> tuple[Floats, float, float]:
    """Return the observed `values` at zero mean and unit variance, their mean and their scale."""
    observed = values[~np.isnan(values)]
    centre = float(observed.mean())
    scale = max(float(observed.std()), 1e-9 * abs(centre)) or 1e-100
    return (observed - centre) / scale, centre, scale


def estimate_variances(values: Floats) -> tuple[Floats, float]:
    """Return the components' most probable variances, and the log posterior density of `values`."""
    weeks = np.flatnonzero(~np.isnan(values))
    scaled, _, scale = _standardize_values(values)
    kernels = _build_kernels(len(values))[:, weeks][:, :, weeks]
    identity = np.eye(len(weeks))

    def compute_loss(log_variances: Floats) -> tuple[float, Floats]:
        variances = np.exp(log_variances)
        covariance = np.tensordot(variances, kernels, 1) + CONSTANT_VARIANCE + JITTER * identity
        factor = cho_factor(covariance)
        precision = cho_solve(factor, identity)
        weights = precision @ scaled
        z_scores = (log_variances - PRIOR_LOG_VARIANCES) / PRIOR_DEVIATIONS
        loss = (scaled @ weights + z_scores @ z_scores) / 2 + np.log(np.diag(factor[0])).sum()
        traces = np.tensordot(kernels, precision - np.outer(weights, weights))
        return float(loss), variances * traces / 2 + z_scores / PRIOR_DEVIATIONS

    bounds = [(-14.0, 7.0)] * len(kernels)
    result = minimize(
        compute_loss, PRIOR_LOG_VARIANCES, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7
    )
    return np.exp(result.x), float(-result.fun - len(weeks) * np.log(scale))


def forecast_levels(values: Floats, variances: Floats, week_count: int) -> LevelForecast:
    """Return the posterior of `values` and of `week_count` more weeks.

    The trend's change from the mean of the last year is shrunk to zero as far as it is uncertain.
    """
    weeks, count = np.flatnonzero(~np.isnan(values)), len(values)
    scaled, centre, scale = _standardize_values(values)
    kernels = _build_kernels(count + week_count) * variances[:, None, None]
    covariance = kernels.sum(axis=0) + CONSTANT_VARIANCE
    factor = cho_factor(covariance[np.ix_(weeks, weeks)] + JITTER * np.eye(len(weeks)))
    weights = cho_solve(factor, scaled)

    def compute_posterior(cross_covariance: Floats, prior: Floats) -> tuple[Floats, Floats]:
        explained = np.sum(cross_covariance * cho_solve(factor, cross_covariance.T).T, axis=1)
        return cross_covariance @ weights, np.maximum(prior - explained, 1e-12)

    future, variance = compute_posterior(covariance[count:, weeks], np.diag(covariance)[count:])
    contrasts = np.eye(count + week_count)[count:]
    contrasts[:, max(0, count - 52) : count] = -1 / min(52, count)
    trend = contrasts @ (kernels[SLOPE] + kernels[RANDOM_WALK])
    change, change_variance = compute_posterior(trend[:, weeks], np.sum(trend * contrasts, axis=1))
    shrinkage = 1 / (1 + change**2 / change_variance / TREND_SHRINKAGE)
    # With less than a year, the mean is that of one season and no neutral level.
    future -= change * shrinkage * min(1, count / 52) ** 4
    past = (covariance - kernels[TRANSIENT_DEVIATION] - kernels[NOISE])[:count, weeks] @ weights
    return LevelForecast(centre + scale * np.append(past, future), scale * np.sqrt(variance))
