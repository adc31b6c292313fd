"""The distribution of a slow mover's demand over a lead time, in whole units.

It is negative binomial. The forecast gives its mean, and the history its dispersion.
"""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask

MIN_ZERO_SHARE = 0.2
"""A series is sparse with this share of zeros since its first sale."""
MAX_HISTORY_ROW_COUNT = 400
PRIOR_DISPERSION = 1.5
"""The variance of a step's demand, divided by its mean, before there is any history."""
MAX_RATE_STEP_COUNT = 20
"""A rate is taken to be as uncertain as the mean of so many steps."""
MAX_CALIBRATION_WEIGHT = 0.5
"""Past errors predict future ones only in part, so the requested level keeps the other weight."""
PRIOR_CASE_COUNT = 200
"""With so many past lead times, calibration has half of that weight."""
MAX_RISK_FACTOR = 3
"""Calibration multiplies or divides the chance of a shortage by at most this."""


@dataclass(frozen=True, eq=False)
class LeadTimeDemand:
    """A negative binomial distribution for each series."""

    mean: Floats
    dispersion: Floats
    """The variance divided by the mean; above 1."""
    is_sparse: Mask
    """Whether the series is one that this distribution describes."""

    @classmethod
    def from_history(cls, history: Floats, mean: Floats, step_count: int) -> LeadTimeDemand:
        """Return the distribution over `step_count` steps. `history` is series by rows."""
        has_started = np.logical_or.accumulate(history > 0, axis=1)
        values = np.where(has_started, history, np.nan)[:, -MAX_HISTORY_ROW_COUNT:]
        counts = np.maximum(np.count_nonzero(~np.isnan(values), axis=1), 1)
        rates = np.nansum(values, axis=1) / counts
        squares = np.nansum((values - rates[:, None]) ** 2, axis=1)
        dispersion = (squares / np.where(rates > 0, rates, 1) + PRIOR_DISPERSION) / counts
        rate_inflation = 1 + step_count / np.minimum(counts, MAX_RATE_STEP_COUNT)
        is_sparse = np.count_nonzero(values == 0, axis=1) >= MIN_ZERO_SHARE * counts
        return cls(mean, np.maximum(dispersion, 1) * rate_inflation, is_sparse & (mean > 0))

    def compute_quantiles(self, level: float) -> Floats:
        """Return the fewest units that cover each sparse series' demand with chance `level`."""
        from scipy.stats import nbinom

        return np.asarray(nbinom.ppf(level, *self._get_parameters()), np.float64)

    def compute_covering_levels(self, actual: Floats) -> Floats:
        """Return the level above which each sparse series' quantile covers its `actual` demand."""
        from scipy.stats import nbinom

        return np.asarray(nbinom.cdf(np.ceil(actual[self.is_sparse]) - 1, *self._get_parameters()))

    def _get_parameters(self) -> tuple[Floats, Floats]:
        mean, dispersion = self.mean[self.is_sparse], self.dispersion[self.is_sparse]
        return mean / (dispersion - 1), 1 / dispersion


def calibrate_level(level: float, covering_levels: Floats) -> float:
    """Return `level`, moved towards the one that would have covered that share of past demands.

    Whole units cover more than their level, and a rate's errors less.
    """
    if not len(covering_levels):
        return level
    risk, weight = 1 - level, len(covering_levels) / (len(covering_levels) + PRIOR_CASE_COUNT)
    past_risk = 1 - np.quantile(covering_levels, level)
    factor = np.clip(past_risk / risk, 1 / MAX_RISK_FACTOR, min(MAX_RISK_FACTOR, 0.6 / risk))
    return float(1 - risk * factor ** (MAX_CALIBRATION_WEIGHT * weight))
