"""An additive model of a smooth curve for each driver, whose smoothness is learnt from the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.system.array_cache import cache_by_content

FIXED_RIDGE = 0.1
"""The weight, in observations, of the prior that a linear or calendar effect is zero."""
MIN_RIDGE, INITIAL_RIDGE, MAX_RIDGE = 0.03, 3.0, 1e9
ITERATION_COUNT = 12
BATCH_SIZES = 1, 4, 12, 24, 48, 96
NOISE_FACTOR = 2.0
"""Overstates the noise, so that a curve stays straight unless the data clearly bends it."""
HUBER_THRESHOLD = 3.0
"""Residuals beyond this many robust standard deviations get less weight."""
MAX_HUBER_ITERATION_COUNT = 30


@dataclass(frozen=True, eq=False)
class DriverBasis:
    """Expands a driver into a line, and hinges that bend it."""

    mean: float
    scale: float
    knots: Floats
    """In standard deviations from `mean`. A flag has none."""

    @classmethod
    def from_values(cls, values: Floats, knot_count: int) -> DriverBasis:
        """Place the knots midway between even quantiles and even steps of `values`."""
        known = values[~np.isnan(values)]
        if not len(known) or not np.ptp(known):
            return cls(0, np.nan, np.empty(0))
        scores = (known - known.mean()) / known.std()
        levels = np.linspace(0, 1, min(knot_count, len(np.unique(known)) - 2) + 2)[1:-1]
        low, high = np.quantile(scores, [0.001, 0.999])
        knots = (np.quantile(scores, levels) + low + levels * (high - low)) / 2
        return cls(float(known.mean()), float(known.std()), knots)

    def build_blocks(self, values: Floats, cycles: Floats, ages: Floats) -> list[Floats]:
        """Return the line, the hinges, their change with `cycles`, and the line's with `ages`.

        `cycles` is rows by harmonics of the day. A missing value counts as the mean.
        """
        scores = np.nan_to_num((values - self.mean) / self.scale)[:, None]
        # Each hinge opens away from the mean, so the line is the slope where most data lies.
        hinges = np.maximum(0, (scores - self.knots) * np.where(self.knots < 0, -1, 1))
        shapes = [scores, np.abs(scores)] if len(self.knots) else [scores]
        return [scores, hinges, np.hstack([s * cycles for s in shapes]), scores * ages[:, None]]


def fit_blocks(blocks: Sequence[Floats], is_fixed: Sequence[bool], target: Floats) -> list[Floats]:
    """Return the coefficients of each of `blocks` in a ridge regression with an intercept.

    A block that is not fixed gets the penalty that maximises the evidence (MacKay, 1992). A row
    whose `target` is NaN is left out.
    """
    sizes, design = np.array([block.shape[1] for block in blocks]), np.hstack(blocks)
    if not (is_known := ~np.isnan(target)).all():
        design, target = design[is_known], target[is_known]
    design -= design.mean(axis=0)
    weights = _fit_weights(design, sizes, np.array(is_fixed), target - target.mean())
    return np.split(weights, np.cumsum(sizes)[:-1])


# An explanation needs the same fit for its total and for its steps.
@cache_by_content
def _fit_weights(design: Floats, sizes: Rows, is_fixed: Mask, target: Floats) -> Floats:
    codes = np.repeat(np.arange(len(sizes)), sizes)
    ridges = np.where(is_fixed, FIXED_RIDGE, INITIAL_RIDGE)
    gram = design.T @ design
    target = _clip_spikes(design, np.linalg.inv(gram + np.diag(ridges[codes])), target)
    products = design.T @ target
    for _ in range(ITERATION_COUNT):
        covariance = np.linalg.inv(gram + np.diag(ridges[codes]))
        weights = covariance @ products
        residuals = target - design @ weights
        freedoms = np.bincount(codes, 1 - ridges[codes] * np.diag(covariance), len(sizes))
        squares = NOISE_FACTOR * _estimate_long_run_squares(residuals)
        noise = squares / max(1, len(target) - 1 - freedoms.sum())
        norms = np.bincount(codes, weights**2, len(sizes))
        learnt = np.divide(
            freedoms * noise, norms, out=np.full(len(sizes), MAX_RIDGE), where=norms > 1e-200
        )
        ridges = np.where(is_fixed, FIXED_RIDGE, learnt.clip(MIN_RIDGE, MAX_RIDGE))
    return np.asarray(weights)


def _clip_spikes(design: Floats, covariance: Floats, target: Floats) -> Floats:
    """Return `target` with the residuals of a Huber regression clipped.

    One pass is not enough: at a driver's extreme values, the first fit bends towards the spikes.
    """
    clipped = target
    for _ in range(MAX_HUBER_ITERATION_COUNT):
        fitted = clipped.mean() + design @ (covariance @ (design.T @ clipped))
        limit = HUBER_THRESHOLD * np.sqrt(np.pi / 2) * np.abs(target - fitted).mean()
        previous, clipped = clipped, target.clip(fitted - limit, fitted + limit)
        if np.abs(clipped - previous).max() <= 0.01 * limit:
            break
    return np.asarray(clipped - clipped.mean())


def _estimate_long_run_squares(residuals: Floats) -> float:
    """Return the sum of squares of `residuals`, inflated for their autocorrelation.

    It is the largest sum of squared batch totals, over `BATCH_SIZES`.
    """
    totals = (np.add.reduceat(residuals, np.arange(0, len(residuals), n)) for n in BATCH_SIZES)
    return max(float(batch @ batch) for batch in totals)
