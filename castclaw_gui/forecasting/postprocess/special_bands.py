"""Widens the band in special periods, whose errors the recent windows understate.

The expected relative error of a kind of period is a weighted mean of the errors in its earlier
periods and of a prior, which grows with how far such periods depart from ordinary ones.
"""

from statistics import NormalDist

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluation.period_kinds import PeriodKind, SpecialPeriods
from castclaw_gui.forecasting.problem import DECILES, compute_z_scores

EFFECT_ERROR_FRACTION = 0.25
"""The prior's error, as a fraction of the kind's usual departure from ordinary periods."""
UNSEEN_EFFECT = 0.4
"""The relative departure that is assumed for a kind with no past."""
PRIOR_PERIOD_COUNT = 4
"""The number of validated periods at which they and the prior have equal weight."""
MAX_PERIOD_COUNT = 30
"""Only this many of the latest periods of a kind count."""
DEVIATION_PER_ERROR = 1.25
"""The standard deviation of a normal variable, divided by its mean absolute value."""
BAND_DEVIATION_COUNT = 2 * NormalDist().inv_cdf(0.9)
"""The width of a normal variable's 80% band, in standard deviations."""


def widen_quantiles(
    quantiles: Floats, levels: Floats, point: Floats, cells: WindowCells, periods: SpecialPeriods
) -> Floats:
    """Return `quantiles`, at `levels`, with the extra spread of the special cells.

    A window uses only the values and errors of the rows before its origin. No band narrows.
    """
    rows, origins = cells.windows.rows, cells.windows.origins
    is_unassigned = ~np.isnan(quantiles[..., 0])
    if not (periods.mask[rows] & is_unassigned).any():
        return quantiles
    ordinary = periods.ordinary_levels.get_levels(rows, origins[:, None])
    scale = (np.abs(point) + np.abs(np.where(np.isnan(ordinary), point, ordinary))) / 2
    deviation = (quantiles[..., len(DECILES) - 1] - quantiles[..., 0]) / BAND_DEVIATION_COUNT
    extra_variance = np.zeros(point.shape)
    for kind in periods.kinds:
        mask = cells.get_scope_mask(kind.scope)
        errors = _PeriodRatios(periods, rows[mask], (cells.actual - point)[mask], scale[mask])
        effects, noise = _measure_departures(periods, kind)
        for window in np.flatnonzero((mask & is_unassigned).any(axis=1)):
            steps, origin = mask[window] & is_unassigned[window], origins[window]
            if not (size := scale[window, steps].sum()):
                continue
            current = deviation[window, steps].sum() / size
            effect, count = effects.get_mean_before(origin)
            excess = max(effect**2 - noise.get_mean_before(origin)[0] ** 2, 0)
            excess += (UNSEEN_EFFECT**2 - excess) / (1 + count**2)
            prior = np.sqrt(
                current**2 + (DEVIATION_PER_ERROR * EFFECT_ERROR_FRACTION) ** 2 * excess
            )
            error, count = errors.get_mean_before(origin)
            weight = count / (count + PRIOR_PERIOD_COUNT)
            target = weight * DEVIATION_PER_ERROR * error + (1 - weight) * prior
            extra_variance[window, steps] = (
                max(target**2 - current**2, 0) * scale[window, steps] ** 2
            )
        is_unassigned &= ~mask
    z_scores = compute_z_scores(levels)
    median = quantiles[..., 4:5]
    offsets = np.sqrt((quantiles - median) ** 2 + extra_variance[..., None] * z_scores**2)
    return np.where(extra_variance[..., None] > 0, median + np.sign(z_scores) * offsets, quantiles)


class _PeriodRatios:
    """Each day's absolute `differences` divided by its `scales`. Arguments are by cell."""

    def __init__(
        self, periods: SpecialPeriods, rows: np.ndarray, differences: Floats, scales: Floats
    ) -> None:
        is_known: Mask = ~np.isnan(differences + scales)
        days, indices = np.unique(periods.days[rows[is_known]], return_inverse=True)
        sizes = np.bincount(indices, scales[is_known])
        self._ratios = (
            np.bincount(indices, np.abs(differences[is_known]))[sizes > 0] / sizes[sizes > 0]
        )
        self._end_rows = np.searchsorted(periods.days, days[sizes > 0], "right")

    def get_mean_before(self, origin: int) -> tuple[float, int]:
        """Return the mean and the count of the latest days that ended by `origin`; 0 if none."""
        ratios = self._ratios[: np.searchsorted(self._end_rows, origin, "right")]
        ratios = ratios[-MAX_PERIOD_COUNT:]
        return (float(ratios.mean()) if len(ratios) else 0.0), len(ratios)


def _measure_departures(
    periods: SpecialPeriods, kind: PeriodKind
) -> tuple[_PeriodRatios, _PeriodRatios]:
    """Return the departures from the ordinary level of the days of `kind`, and of ordinary days."""
    rows = np.arange(periods.row_count)
    actual = periods.dataset.get_values(periods.task.target, rows)
    levels = periods.ordinary_levels.get_levels(rows, rows)
    differences, scales = actual - levels, (np.abs(actual) + np.abs(levels)) / 2
    special, ordinary = (
        _PeriodRatios(periods, rows[mask], differences[mask], scales[mask])
        for mask in (kind.mask, ~periods.mask)
    )
    return special, ordinary
