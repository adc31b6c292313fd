"""Aligns the models' input with the wall clock, so that a clock change shifts no daily shape."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Rows
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.protocol import Transform, TransformedInput
from castclaw_gui.forecasting.zoo.protocol import Outlook

COMPARED_DAY_COUNT = 7
"""The days after a past clock change that are compared with the same days before it."""
MAX_UTC_ERROR_RATIO = 0.9
"""A series follows UTC if alignment by UTC has at most this fraction of the wall clock's error."""


def _compute_utc_offsets(grid: Grid, rows: Rows) -> Rows:
    """Return the UTC offset of each of `rows`, in seconds."""
    elapsed = grid.get_wall_times(rows).to_numpy() - np.datetime64(grid.start, "s")
    return np.asarray(elapsed.astype("m8[s]").astype(np.int64) - rows * grid.step)


def is_applicable(problem: Problem) -> bool:
    """Return whether the grid has a daily cycle, and a clock change in the data or the horizon."""
    grid = problem.dataset.grid
    if not grid.zone or DAY_SECONDS % grid.step:
        return False
    rows = np.arange(len(problem.dataset) + problem.steps)
    return bool(np.ptp(_compute_utc_offsets(grid, rows)))


def align_to_wall_clock(model_input: ModelInput) -> TransformedInput | None:
    """Resample the input to the wall clock, with the UTC offset of the last observed row.

    The arrays keep their lengths. Return None if the offset is constant, if it changes by a
    fraction of a step, or if the series follows UTC, as solar power does.
    """
    grid, origin = model_input.grid, len(model_input)
    indices = np.arange(origin + model_input.steps)
    offsets = _compute_utc_offsets(grid, model_input.start + indices)
    shifts, remainders = np.divmod(offsets - offsets[origin - 1], grid.step)
    if not shifts.any() or remainders.any() or _is_aligned_with_utc(model_input, shifts):
        return None
    slots = indices + shifts
    # A repeated time takes its first row. A skipped time takes the row that follows it.
    sources = np.searchsorted(np.maximum.accumulate(slots), indices).clip(max=len(indices) - 1)
    past_sources = sources[:origin].clip(max=origin - 1)
    aligned = replace(
        model_input,
        grid=Grid(
            start=grid.start + timedelta(seconds=int(offsets[origin - 1])),
            unit=grid.unit,
            step=grid.step,
        ),
        target=model_input.target[past_sources],
        known=model_input.known[:, sources],
        past=model_input.past[:, past_sources],
        holidays=model_input.holidays[sources],
    )

    def restore_rows(outlook: Outlook) -> Outlook:
        steps = slots[origin:] - origin
        point = _extend_forecast(aligned, outlook.point, int(shifts.max()))[slots[origin:]]
        if outlook.quantiles is None:
            return Outlook(point)
        deviations = outlook.quantiles - outlook.point[:, None]
        return Outlook(point, point[:, None] + deviations[steps.clip(0, model_input.steps - 1)])

    return TransformedInput(aligned, restore_rows)


def _is_aligned_with_utc(model_input: ModelInput, shifts: Rows) -> bool:
    """Return whether the daily shape kept its UTC time at the clock changes in the history."""
    values, day = model_input.target, model_input.season
    errors = np.zeros(2)
    for change in np.flatnonzero(np.diff(shifts[: len(values)])) + 1:
        shift = shifts[change] - shifts[change - 1]
        lag = day * min(COMPARED_DAY_COUNT, (change - abs(shift)) // day)
        rows = np.arange(change + abs(shift), min(len(values), change + lag - abs(shift)))
        if len(rows) >= day:
            differences = np.diff(values[rows] - values[[rows - lag, rows - lag + shift]])
            errors += np.abs(differences[:, ~np.isnan(differences).any(axis=0)]).sum(axis=1)
    return bool(errors[0] < MAX_UTC_ERROR_RATIO * errors[1])


def _extend_forecast(model_input: ModelInput, point: Floats, step_count: int) -> Floats:
    """Return the history, `point`, and `step_count` more steps that change as a cycle earlier."""
    path = np.concatenate([model_input.values, point])
    lag = max((season for season in model_input.seasons if season < len(path)), default=0)
    if lag <= step_count:
        return np.pad(path, (0, step_count), "edge")
    earlier = path[-lag - 1 :][: step_count + 1]
    return np.concatenate([path, path[-1] + earlier[1:] - earlier[0]])


TRANSFORM = Transform("local-clock", is_applicable, align_to_wall_clock)
