"""Masks outliers and abnormal periods in the models' input."""

from dataclasses import replace

import numpy as np
import numpy.typing as npt
import pandas as pd

from castclaw_gui.domain.commands import Abnormal
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluation.ordinary_levels import compute_median
from castclaw_gui.system.array_cache import cache_by_content

OUTLIER_THRESHOLD = 10
"""In robust standard deviations of the seasonal residuals."""


@cache_by_content
def score_seasonal_residuals(values: Floats, season: int) -> Floats:
    """Return each value's seasonal residual, divided by a rolling estimate of its scale.

    The residual is the value minus the median at the same phase of the five previous cycles. No
    score depends on a later value.
    """
    series = pd.Series(values)
    residuals = series - compute_median(np.array([series.shift(season * k) for k in range(1, 6)]))
    absolute_residuals = residuals.abs().rolling(max(100, 10 * season), min_periods=12)
    scale = absolute_residuals.quantile(0.8).shift(1) / 1.28  # a normal's standard deviation
    return np.asarray((residuals / scale.where(scale > 0)).to_numpy(float))


def detect_outliers(values: Floats, season: int) -> Mask:
    """Return a mask of sudden extreme values. One that follows another is a level shift."""
    scores = np.abs(score_seasonal_residuals(values, season))
    return np.asarray(
        (scores > OUTLIER_THRESHOLD) & np.append(False, scores[:-1] < OUTLIER_THRESHOLD / 3)
    )


def mask_excluded_rows(dataset: Dataset, task: Task) -> Dataset:
    """Return `dataset` with the target set to NaN in `task.excluded_rows`.

    A panel's total loses the value of each masked series.
    """
    if not task.excluded_rows:
        return dataset
    values, parts = dataset.columns[task.target].copy(), dataset.parts
    for rows in task.excluded_rows:
        if rows.series is None:
            values[rows.start : rows.stop] = np.nan
    if parts:
        table = parts.columns[task.target].copy()
        for rows in task.excluded_rows:
            if rows.series in range(len(table)):
                table[rows.series, rows.start : rows.stop] = np.nan
        changed = np.flatnonzero((np.isnan(table) != np.isnan(parts.columns[task.target])).any(0))
        values[changed] = np.nansum(table[:, changed], axis=0)
        parts = replace(parts, columns={**parts.columns, task.target: table})
    return replace(dataset, columns={**dataset.columns, task.target: values}, parts=parts)


def get_period_mask(period: Abnormal, times: npt.NDArray[np.datetime64]) -> Mask:
    """Return which of the local `times` lie in `period` or, if it recurs, in an occurrence."""
    start = np.datetime64(period.start)
    mask: Mask = (times >= start) & (times < np.datetime64(period.end))
    if period.recurrence:
        length, interval = period.recurrence
        mask &= (times - start) / np.timedelta64(1, "h") % interval < length
    return mask


def clean_dataset(
    dataset: Dataset, target: str, excludes_outliers: bool, excluded_periods: tuple[Abnormal, ...]
) -> Dataset:
    """Return `dataset` with `target` set to NaN in `excluded_periods` and, optionally, outliers."""
    values = dataset.columns[target].copy()
    if excludes_outliers:
        values[detect_outliers(values, dataset.grid.seasons[0] if dataset.grid.seasons else 1)] = (
            np.nan
        )
    for period in excluded_periods:
        start, stop = (max(0, dataset.grid.find_row(time)) for time in (period.start, period.end))
        rows = np.arange(len(values))[start:stop]
        if period.recurrence:
            rows = rows[get_period_mask(period, dataset.grid.get_wall_times(rows).to_numpy())]
        values[rows] = np.nan
    return replace(dataset, columns={**dataset.columns, target: values})
