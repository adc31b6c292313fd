"""Forecasts a launch from a borrowed curve, which gives way to the product's own sales."""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.planning.assortment import Assortment
from castclaw_gui.domain.planning.products import Launch
from castclaw_gui.panel.products.launch_curves import (
    DonorCurves,
    build_donor_curves,
    count_steps_per_year,
)
from castclaw_gui.panel.products.window import Window

MIN_SIZE_VARIANCE = 0.5**2
"""The relative variance of a launch's size before its first sale, unless its donors differ more."""
DRIFT_VARIANCE = 0.2**2
"""The relative variance that remains once the size is known, as the curves differ in shape."""
MIN_PRIOR_STEP_COUNT = 0.5
"""The borrowed size counts as at least so many steps of the product's own sales."""
MIN_HANDOVER_STEP_COUNT = 12
"""The product's own forecast takes over during its first year, or these steps if they are more."""
HALF_LIVES_PER_HANDOVER = 6


@dataclass(frozen=True, eq=False)
class _SeriesLaunch:
    series: int
    row: int
    curve: Floats
    """The borrowed demand at each age."""
    noise: float
    donor: int
    """The series whose closed periods apply."""


def apply_launch(window: Window, launch: Launch) -> None:
    """Replace the forecast of the launched product in each location, from its launch on."""
    assortment = Assortment(window.panel.parts, launch.key)
    is_donor = assortment.select_donors(launch, window.has_sold)
    if not is_donor.any():
        return
    donors = build_donor_curves(window, is_donor)
    step_count, start_row = (
        launch.step_count or count_steps_per_year(window),
        window.find_start_row(launch),
    )
    launches = []
    for location, series in assortment.find_series(launch.product, launch).items():
        sale_rows = start_row + np.flatnonzero(np.nan_to_num(window.demand[series, start_row:]))
        # A launch that is overdue starts with the forecast.
        row = int(sale_rows[0]) if len(sale_rows) else max(start_row, window.origin)
        is_local = assortment.locations[donors.indices] == location
        is_used = is_local if is_local.any() else ~is_local
        curve = donors.get_curve(is_used, row, max(step_count, int(window.rows.max()) + 1 - row))
        donor = int(donors.indices[is_used][0])
        curve[window.get_closed_mask(donor, row + np.arange(len(curve)))] = 0
        launches.append(_SeriesLaunch(series, row, curve, donors.noise[is_used].mean(), donor))
    size = (launch.percent or 100) / 100
    size_variance = MIN_SIZE_VARIANCE
    if total := launch.total or (launch.rate or 0) * step_count:
        size = total / (sum(item.curve[:step_count].sum() for item in launches) or np.inf)
    else:
        size_variance = max(size_variance, _estimate_size_variance(assortment, donors))
    for item in launches:
        _forecast_series(window, item, size, size_variance)


def _estimate_size_variance(assortment: Assortment, donors: DonorCurves) -> float:
    """Return the relative variance of the donor products' mean demand."""
    codes = np.unique(assortment.products[donors.indices], return_inverse=True)[1]
    sizes = np.bincount(codes, donors.adjusted.mean(axis=1)) / np.bincount(codes)
    return float(sizes.var() / (sizes.mean() ** 2 or 1))


def _forecast_series(
    window: Window, item: _SeriesLaunch, size: float, size_variance: float
) -> None:
    """Scale the curve to the sales so far, and mix it with the series' own forecast."""
    from scipy.special import gammaincinv

    steps, curve = window.rows >= item.row, size * item.curve
    sales = window.demand[item.series, item.row :]
    handover_step_count = max(count_steps_per_year(window), MIN_HANDOVER_STEP_COUNT)
    ages = np.arange(len(sales))
    weights = 0.5 ** (ages[::-1] * HALF_LIVES_PER_HANDOVER / handover_step_count) * ~np.isnan(sales)
    prior_count = max(item.noise / size_variance, MIN_PRIOR_STEP_COUNT)
    prior = (
        prior_count
        * curve[: max(len(sales), 1)].mean()
        * 0.5 ** (len(sales) * HALF_LIVES_PER_HANDOVER / handover_step_count)
    )
    expected = weights @ curve[ages] + prior
    ratio = max(weights @ np.nan_to_num(sales) + prior, 0) / expected if expected > 0 else 1
    mean = ratio * curve[window.rows[steps] - item.row]
    remaining_variance = size_variance * prior_count / (prior_count + weights.sum())
    shape = 1 / (remaining_variance + DRIFT_VARIANCE + item.noise)
    quantiles = np.outer(mean, gammaincinv(shape, window.levels) / shape)
    own_weight = min(len(sales) / handover_step_count, 1) ** 2
    for table, borrowed in ((window.point, mean), (window.quantiles, quantiles)):
        statistical = table[item.series, steps]
        statistical = np.where(np.isnan(statistical), borrowed, statistical)
        table[item.series, steps] = own_weight * statistical + (1 - own_weight) * borrowed
