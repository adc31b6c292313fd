"""The uncertainty of a mean difference in loss over serially correlated windows."""

import numpy as np

from castclaw_gui.domain.dataset import Floats

MIN_WINDOW_COUNT = 6
"""With fewer independent windows, no test is run."""


def estimate_variance_inflation(values: Floats) -> float:
    """Return the factor by which serial correlation increases the variance of the mean.

    It is the largest of 1, an AR(1) estimate and Newey and West's (1987).
    """
    value_count, centred = len(values), values - values.mean()
    sum_of_squares = float(centred @ centred)
    if sum_of_squares == 0:
        return 1.0
    lags = np.arange(1, int(value_count ** (1 / 3)) + 1)
    rho = np.array([centred[:-lag] @ centred[lag:] for lag in lags]) / sum_of_squares
    lag_one_rho = min(
        rho[0] + (1 + 3 * rho[0]) / value_count, 0.95
    )  # Kendall's (1954) bias correction
    bartlett = 1 + 2 * (1 - lags / (lags[-1] + 1)) @ rho
    return float(max(1, (1 + lag_one_rho) / (1 - lag_one_rho), bartlett))


def estimate_standard_error(
    differences: Floats, overlap: float, group_count: int = 0
) -> tuple[float, float]:
    """Return the standard error of the mean of `differences`, and its degrees of freedom.

    `overlap` is the number of windows that forecast each row. `group_count`, if set, is the number
    of independent groups that the windows form.
    """
    window_count = len(differences)
    effective_count = window_count / max(overlap, estimate_variance_inflation(differences))
    if group_count:
        # Days of one group are alike, and groups are not, whatever a short sample suggests.
        effective_count = max(
            group_count, min(effective_count, np.sqrt(group_count * window_count))
        )
    standard_error = max(float(differences.std(ddof=1) / np.sqrt(effective_count)), 1e-12)
    return standard_error, max(effective_count - 1, 1)
