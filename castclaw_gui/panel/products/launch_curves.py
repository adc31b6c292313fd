"""Derives the curve that a launch borrows from the series of other products, its donors."""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats, take_rows
from castclaw_gui.domain.grid import YEAR_SECONDS, Mask, Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.zoo.statistical.seasonality import decompose_series
from castclaw_gui.panel.products.window import Window

MIN_MISSED_SALE_COUNT = 2
"""A series was launched within the data if so many sales were to be expected before its first."""
MIN_OWN_CYCLE_COUNT = 3
"""With so many cycles, of which the first is skipped, donors give their own seasonal factors."""
AGES_PER_SMOOTHING_STEP = 4
MAX_SPARSE_HALF_WIDTH = 26


@dataclass(frozen=True, eq=False)
class DonorCurves:
    """The seasonally adjusted demand of donors, with their forecasts after the origin."""

    indices: Rows
    adjusted: Floats
    """Donors by ages since each one's launch if `is_aligned`, and otherwise by rows."""
    is_aligned: bool
    factors: Floats
    """The seasonal factor of each row of one cycle, starting at row 0."""
    noise: Floats
    """Each donor's variance from step to step, divided by its squared mean."""

    def get_curve(self, donors: Mask, launch_row: int, step_count: int) -> Floats:
        """Return the mean curve of `donors` over `step_count` steps from `launch_row`."""
        rows = launch_row + np.arange(step_count)
        columns = np.minimum(rows - launch_row * self.is_aligned, self.adjusted.shape[1] - 1)
        mean = self.adjusted[donors].mean(axis=0)
        return np.asarray(mean[columns] * self.factors[rows % len(self.factors)])


def count_steps_per_year(window: Window) -> int:
    """Return the number of steps in a year, and at least 1."""
    return max(1, round(YEAR_SECONDS / window.panel.evaluator.dataset.grid.step_seconds))


def _find_launched_series(demand: Floats) -> Mask:
    """Return whether each series' launch is in `demand`, as opposed to before it."""
    is_observed = ~np.isnan(demand)
    sale_shares = (np.nan_to_num(demand) != 0).sum(1) / np.maximum(is_observed.sum(1), 1)
    return np.asarray(is_observed.argmax(axis=1) * sale_shares >= MIN_MISSED_SALE_COUNT)


def build_donor_curves(window: Window, is_candidate: Mask) -> DonorCurves:
    """Return the curves of the best donors among `is_candidate`, all of which have sold."""
    indices, is_aligned = _choose_donors(window, is_candidate)
    is_step, row_count = window.rows >= 0, window.demand.shape[1]
    values = np.full((len(indices), window.rows.max() + 1), np.nan)
    values[:, :row_count] = window.demand[indices]
    values[:, window.rows[is_step]] = window.statistical[indices, window.index][:, is_step]
    rows = np.arange(values.shape[1])
    for series, donor_values in zip(indices.tolist(), values, strict=True):
        if window.panel.inactive_mask[series, window.index]:
            donor_values[np.flatnonzero(np.nan_to_num(window.demand[series]))[-1] + 1 :] = np.nan
        donor_values[window.get_closed_mask(series, rows) & (donor_values == 0)] = np.nan
    factors = _estimate_factors(window, indices)
    values /= factors[rows % len(factors)]
    history = values[:, :row_count]
    changes = np.diff(history[:, -max(count_steps_per_year(window), 24) :], axis=1)
    means = compute_mean(np.abs(history[:, -changes.shape[1] - 1 :]), axis=1)
    noise = np.nan_to_num(compute_mean(changes**2, axis=1) / 2 / np.where(means > 0, means, 1) ** 2)
    if is_aligned:
        values = _take_rows_by_series(values, (~np.isnan(values)).argmax(axis=1)[:, None] + rows)
    max_half_width = max(1, count_steps_per_year(window) // 24)
    curves = [_smooth_curve(curve, max_half_width) if is_aligned else curve for curve in values]
    filled = [np.interp(rows, rows[~np.isnan(c)], c[~np.isnan(c)]) for c in curves]
    return DonorCurves(indices, np.maximum(filled, 0), is_aligned, factors, noise)


def _choose_donors(window: Window, is_candidate: Mask) -> tuple[Rows, bool]:
    """Return the donors, and whether they are aligned on their launches.

    The best have a launch that is half a year old. Next are the established, then younger ones.
    """
    indices = np.flatnonzero(is_candidate)
    demand = window.demand[indices]
    is_launched = _find_launched_series(demand)
    ages = demand.shape[1] - (~np.isnan(demand)).argmax(axis=1)
    if (has_curve := is_launched & (2 * ages >= count_steps_per_year(window))).any():
        return indices[has_curve], True
    return (indices, True) if is_launched.all() else (indices[~is_launched], False)


def _take_rows_by_series(values: Floats, rows: Rows) -> Floats:
    """Return each series' `values` at its own `rows`, with NaN for a row that is out of range."""
    return np.array([take_rows(*pair) for pair in zip(values, rows, strict=True)])


def _estimate_factors(window: Window, indices: Rows) -> Floats:
    """Return the donors' seasonal factors or, if they are too young, the established series'."""
    seasons, demand = window.seasons, window.demand
    if not seasons:
        return np.ones(1)
    cycle, history = seasons[-1], demand[indices]
    first_rows = (~np.isnan(history)).argmax(axis=1)
    is_mature = demand.shape[1] - first_rows >= MIN_OWN_CYCLE_COUNT * cycle
    if is_mature.any():
        history = history[is_mature]
        history[:, : first_rows[is_mature].max() + cycle] = np.nan
    else:
        is_active = ~window.panel.inactive_mask[:, window.index]
        history = demand[is_active & ~_find_launched_series(demand)]
    total = np.nansum(history, axis=0, keepdims=True)
    total[total <= 0] = np.nan
    factors = decompose_series(total, seasons, cycle, 1).factors[0]
    return np.asarray(np.roll(np.nan_to_num(factors, nan=1), demand.shape[1]))


def _smooth_curve(curve: Floats, max_half_width: int) -> Floats:
    """Return a centred moving average that widens with age, and with the share of zeros."""
    is_observed, ages = ~np.isnan(curve), np.arange(len(curve))
    zero_odds = (curve == 0).sum() / max(np.count_nonzero(curve[is_observed]), 1)
    half_widths = np.minimum(ages // AGES_PER_SMOOTHING_STEP, max_half_width)
    half_widths += min(round(4 * zero_odds), MAX_SPARSE_HALF_WIDTH)
    starts, stops = np.maximum(ages - half_widths, 0), np.minimum(ages + half_widths + 1, len(ages))
    sums, counts = (np.append(0, np.cumsum(a)) for a in (np.nan_to_num(curve), is_observed))
    means = (sums[stops] - sums[starts]) / np.maximum(counts[stops] - counts[starts], 1)
    return np.where(is_observed, means, np.nan)
