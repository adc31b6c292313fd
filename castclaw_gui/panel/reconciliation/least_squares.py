"""Reconciles the forecasts of series with those of aggregates, by weighted least squares.

This is MinT (Wickramasuriya et al., 2019) with a diagonal covariance. A series' variance is a power
of its forecast, and an aggregate's is the sum of its series', so no past error is needed.
"""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.panel.reconciliation.aggregates import Aggregates

VARIANCE_POWER = 1.5
ADJUSTMENT_SHARE = 0.5
"""The share of the least-squares adjustment that is applied. Medians do not add up, so all of it
would cost single series over 1% of their accuracy."""
SOLVER_TOLERANCE = 1e-12


def reconcile_forecasts(
    aggregates: Aggregates, point: Floats, aggregate_point: Floats, is_nonnegative: bool
) -> Floats:
    """Return `point`, series by windows by steps, adjusted towards `aggregate_point`.

    A forecast of 0 or NaN is kept. With `is_nonnegative`, none is moved below 0. An aggregate's
    NaN counts as the sum of its series. Each window depends on its own forecasts alone.
    """
    gaps = np.nan_to_num(aggregate_point - aggregates.sum_series(point))
    result = point.copy()
    for window in range(point.shape[1]):
        variances = np.abs(np.nan_to_num(point[:, window])) ** VARIANCE_POWER
        adjustment = _solve_adjustment(aggregates, variances, gaps[:, window])
        result[:, window] += ADJUSTMENT_SHARE * adjustment
    return np.maximum(result, np.minimum(point, 0)) if is_nonnegative else result


def _solve_adjustment(aggregates: Aggregates, variances: Floats, gaps: Floats) -> Floats:
    """Return `V A' (A V A' + diag(A V 1))^-1 gaps` at each step, for the summing matrix `A`.

    Once it is scaled by its diagonal, the system's condition number is at most the number of
    levels, so conjugate gradients need few iterations.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    matrix = aggregates.matrix
    deviations = np.sqrt(matrix @ variances)
    scales = np.divide(1, deviations, out=np.zeros(gaps.shape), where=deviations > 0)

    def distribute_vector(vector: Floats) -> Floats:
        return np.asarray(variances * (matrix.T @ (scales * vector.reshape(gaps.shape))))

    def multiply_vector(vector: Floats) -> Floats:
        return np.asarray(vector + (scales * (matrix @ distribute_vector(vector))).ravel())

    system = LinearOperator((gaps.size, gaps.size), multiply_vector, dtype=float)
    return distribute_vector(cg(system, (scales * gaps).ravel(), rtol=SOLVER_TOLERANCE)[0])
