"""Refuses a task that is too large, or whose target or supplied forecasts are unusable."""

import numpy as np

from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import YEAR_SECONDS
from castclaw_gui.domain.recipe import PRIOR
from castclaw_gui.domain.task import Task
from castclaw_gui.domain.task_limits import MAX_TASK_CELL_COUNT
from castclaw_gui.system.errors import InvalidInputError

MAX_MAGNITUDE = 1e60
"""The gate takes the variance of squared errors, and that must fit in a float."""


def check_size(task: Task, data: Dataset) -> None:
    """Raise InvalidInputError if `task` passes the year 9000 or `MAX_TASK_CELL_COUNT`."""
    step_count = task.gap + task.horizon
    if (
        data.grid.start.year + (len(data) + step_count) * data.grid.step_seconds / YEAR_SECONDS
        > 9000
    ):
        raise InvalidInputError(
            f"A forecast of {data.grid.format_duration(step_count)} runs off the calendar."
        )
    if max(task.windows or 0, task.validation_windows or 0) * step_count > MAX_TASK_CELL_COUNT:
        raise InvalidInputError(
            f"Windows times steps may be at most {MAX_TASK_CELL_COUNT:,}; ask for fewer windows."
        )


def check_magnitude(task: Task, data: Dataset) -> None:
    """Raise InvalidInputError if the target or a supplied forecast is too large or too small."""
    for name in (task.target, *task.supplied_columns):
        largest = np.nanmax(np.abs(data.columns[name]), initial=0)
        if largest and not 1 / MAX_MAGNITUDE <= largest <= MAX_MAGNITUDE:
            raise InvalidInputError(
                f"The largest value of {name} is {largest:.3g}, and must be from"
                f" {1 / MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}; correct it, or change the unit."
            )


def check_prior(task: Task, data: Dataset) -> None:
    """Raise InvalidInputError if a supplied forecast is missing, empty or equal to the actuals."""
    if PRIOR in task.models and task.prior_column is None:
        raise InvalidInputError(
            "The family prior needs your own forecast: add its file or name its column."
        )
    for name in task.supplied_columns:
        _check_supplied_column(name, task, data)


def _check_supplied_column(name: str, task: Task, data: Dataset) -> None:
    actual, supplied = data.columns[task.target], data.columns[name]
    if np.isnan(supplied).all():
        raise InvalidInputError(f"{name} has no values at the times of {task.target}.")
    is_paired = ~np.isnan(actual + supplied)
    actual, supplied = actual[is_paired], supplied[is_paired]
    # Values that are the usual one, such as zeros at night, are easy to forecast exactly.
    is_informative = actual != np.median(actual) if len(actual) else is_paired[:0]
    is_equal = np.abs(actual - supplied)[is_informative] <= 1e-6 * np.abs(actual[is_informative])
    if name == task.target or (len(is_equal) >= 3 and is_equal.mean() > 0.98):
        raise InvalidInputError(f"{name} equals the actual {task.target}, so it is not a forecast.")
