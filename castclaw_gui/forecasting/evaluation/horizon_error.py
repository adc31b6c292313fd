"""Estimates the error of a horizon that holds special periods, from the past periods like them."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluation.metrics import compute_losses, compute_mean
from castclaw_gui.forecasting.evaluation.period_kinds import PeriodKind, SpecialPeriods

PRIOR_PERIOD_COUNT = 2
"""The number of validated periods at which they and the band's widening have equal weight."""
MAX_PERIOD_COUNT = 30
"""Only the latest periods of a kind count: this many, or as many as the horizon holds."""


def compute_point_losses(cells: WindowCells, point: Floats) -> Floats:
    """Return each cell's loss. Precedents have no band, so pinball becomes the absolute error."""
    metric = cells.task.metric
    return compute_losses("mae" if metric == "pinball" else metric, cells.actual, point, point)


def select_precedent_cells(kind: PeriodKind, cells: WindowCells, point: Floats) -> Mask:
    """Return the validation cells on the latest periods of `kind` that `point` forecasts."""
    mask = cells.get_scope_mask(kind.scope)
    max_count = max(MAX_PERIOD_COUNT, len(np.unique(cells.days[-1][mask[-1]])))
    mask &= ~np.isnan(cells.actual - point)
    return mask & np.isin(cells.days, np.unique(cells.days[mask])[-max_count:])


def compute_error_ratio(
    periods: SpecialPeriods, cells: WindowCells, point: Floats, band_ratios: Floats
) -> float:
    """Return the last window's expected loss, divided by the mean loss of the scored windows.

    `band_ratios` is, by step, the factor by which the last window's band was widened.
    """
    losses = compute_point_losses(cells, point)
    recent_loss = float(compute_mean(losses[cells.windows.scored]))
    if not recent_loss > 0:
        return np.nan
    ratios = band_ratios ** (2 if cells.task.has_squared_metric else 1)
    is_unassigned = cells.windows.rows[-1] >= 0
    for kind in periods.horizon_kinds:
        steps = cells.get_scope_mask(kind.scope)[-1] & is_unassigned
        mask = select_precedent_cells(kind, cells, point) & ~np.isnan(losses)
        if count := len(np.unique(cells.days[mask])):
            weight = count / (count + PRIOR_PERIOD_COUNT)
            ratios[steps] += weight * (losses[mask].mean() / recent_loss - ratios[steps])
        is_unassigned &= ~steps
    return float(ratios[cells.windows.rows[-1] >= 0].mean())
