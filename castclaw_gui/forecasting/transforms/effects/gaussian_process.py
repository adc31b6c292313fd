"""Gaussian process regression whose kernel is a sum of components with learnt variances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask

ITERATION_COUNT = 4
PRIOR_WEIGHT = 1.5
"""The number of observations that a component's prior variance counts as."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """The result of a regression."""

    mean: Floats
    """Items by outputs, without the noise."""
    log_likelihood: float
    """Per output, without its constant."""


def fit_process(
    components: Sequence[Floats], noise: Floats, outputs: Floats, is_observed: Mask
) -> Posterior:
    """Regress `outputs` (items by outputs) under the kernel `sum(components) + noise`.

    Each iteration rescales each component by MacKay's fixed-point update of the evidence.
    """
    observed = np.ix_(is_observed, is_observed)
    blocks, values = np.array([c[observed] for c in components]), outputs[is_observed]
    scales = np.ones(len(components))
    for _ in range(ITERATION_COUNT):
        precision = np.linalg.inv(np.tensordot(scales, blocks, 1) + noise[observed])
        weights = precision @ values
        energies = np.tensordot(blocks, weights @ weights.T / values.shape[1])
        traces = np.tensordot(blocks, precision)
        scales = (scales**2 * energies + PRIOR_WEIGHT * np.minimum(1, 2 * scales)) / (
            scales * traces + PRIOR_WEIGHT
        )
    kernel = np.tensordot(scales, components, 1)
    weights = np.linalg.solve(kernel[observed] + noise[observed], values)
    return Posterior(
        kernel[:, is_observed] @ weights,
        compute_log_likelihood(kernel + noise, outputs, is_observed),
    )


def compute_log_likelihood(covariance: Floats, outputs: Floats, is_observed: Mask) -> float:
    """Return the mean log density of the observed `outputs` with mean 0, without its constant."""
    block, values = covariance[np.ix_(is_observed, is_observed)], outputs[is_observed]
    energy = (np.linalg.solve(block, values) * values).sum() / values.shape[1]
    return -float(energy + np.linalg.slogdet(block)[1]) / 2
