"""Sums the series into totals, each with a band from the errors of that sum."""

from dataclasses import replace

import numpy as np

from castclaw_gui.data.panel_builder import sum_series
from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.dataset import Dataset, Floats, take_rows
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.planning.hierarchy import Level
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.postprocess.aggregate_bands import sum_quantiles
from castclaw_gui.panel.panel_task import Panel

TOTAL_RECIPE = Recipe(base=(("the sum of the series", 1.0),))
MIN_ESTABLISHED_VALUE_COUNT = 12
"""A series with fewer values has the status "new"."""


def create_total_evaluator(
    panel: Panel, point: Floats, members: Mask, quantiles: Floats | None = None
) -> Evaluator:
    """Return an evaluator that holds `TOTAL_RECIPE` for the series `members`.

    `point` is series by windows by steps. An ensemble has too few windows to calibrate a total on
    its own errors, so its band comes from the series' `quantiles`, which start at the anchor.
    """
    panel_evaluator, target = panel.evaluator, panel.task.target
    # A slice selects all series without copying them.
    selection = slice(None) if members.all() else members
    windows, values, point = panel_evaluator.windows, panel.values[selection], point[selection]
    dataset = (
        panel_evaluator.dataset
        if members.all()
        else Dataset(panel_evaluator.dataset.grid, {target: sum_series(values)})
    )
    evaluator = Evaluator(
        panel.task, replace(dataset, parts=None), panel_evaluator.holiday_source, windows
    )
    # In past windows, a series with no actual is excluded from the forecast total too.
    actual = take_rows(values, windows.rows)
    is_missing = np.isnan(actual) & (np.arange(len(windows.rows)) < windows.anchor)[:, None]
    sums = np.where(is_missing, 0, point).sum(axis=0)
    for job in evaluator.list_pending_jobs(TOTAL_RECIPE, held_out=True):
        by_step = np.zeros((len(job.origins), job.problem.steps))
        for row, window in zip(by_step, np.searchsorted(windows.origins, job.origins), strict=True):
            steps = windows.rows[window] >= 0
            row[windows.rows[window][steps] - windows.origins[window]] = sums[window][steps]
        evaluator.set_output(job, {"point": by_step})
    if panel.task.ensemble and quantiles is not None:
        anchor, series_count = windows.anchor, len(values)
        band = sum_quantiles(
            Level((), np.zeros(series_count, np.int64)),
            point[:, anchor:].reshape(series_count, -1),
            quantiles[selection].reshape(series_count, -1, quantiles.shape[-1]),
            (*range(10, 100, 10), *panel.task.quantiles),
            actual[:, :anchor] - point[:, :anchor],
            is_centred=panel.task.central_total,
        )
        evaluator.set_quantiles(TOTAL_RECIPE.base, band.reshape(quantiles.shape[1:]))
    return evaluator


def compute_summary_arrays(panel: Panel, point: Floats) -> Arrays:
    """Return the arrays of `SeriesResults`: group totals, and each series' volume and status.

    An ensemble stores no group totals, so its arrays do not depend on `point`.
    """
    windows, lifecycles = panel.evaluator.windows, panel.lifecycles
    groups = [
        create_total_evaluator(panel, point, members).evaluate(TOTAL_RECIPE, True)
        for members in (() if panel.task.ensemble else panel.parts.groups.values())
    ]
    bands = [
        np.concatenate([evaluation.quantiles, evaluation.requested_quantiles], axis=-1)
        for evaluation in groups
    ]
    last = min(windows.origins[-1], panel.values.shape[1])
    counts = np.count_nonzero(~np.isnan(lifecycles.demand[:, :last]), axis=1)
    status_conditions = (
        counts == 0,
        (counts < MIN_ESTABLISHED_VALUE_COUNT)
        & (last > 2 * MIN_ESTABLISHED_VALUE_COUNT)
        & ~lifecycles.has_ended[:, last - 1],
        lifecycles.is_stocked_out[:, last - 1],
        lifecycles.has_ended[:, last - 1],
        np.isnan(panel.values[:, last - 1]),
    )
    return {
        "lives": np.select(status_conditions, range(1, len(status_conditions) + 1), 0),
        "volume": np.nan_to_num(
            compute_mean(np.abs(lifecycles.demand[:, max(0, last - 52) : last]), axis=1)
        ),
        "origins": windows.origins[windows.anchor :],
        "rows": windows.rows[windows.anchor :],
        "point": np.array([evaluation.point[windows.anchor :] for evaluation in groups]),
        "quantiles": np.array([band[windows.anchor :] for band in bands]),
    }
