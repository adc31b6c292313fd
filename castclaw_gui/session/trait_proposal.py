"""Proposes a task's closed periods and natural bounds from the target's history."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from castclaw_gui.data.join import reindex_dataset
from castclaw_gui.data.traits.bounds import detect_ceiling, is_cumulative
from castclaw_gui.data.traits.closures import fill_closed_rows, propose_closed_periods
from castclaw_gui.domain.commands import TaskCommand, Withdraw
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import FULL_WEEKMASK
from castclaw_gui.domain.task import Task
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import NONNEGATIVE_CONSTRAINT, State
from castclaw_gui.system.errors import InvalidInputError

TRAIT_FIELDS = frozenset({"ceiling", "cumulative", "closed"})
"""A `TaskCommand` accepts or rejects each of these, and the `Task` holds what was detected."""
MAX_SAMPLED_SERIES_COUNT = 200


def propose_traits(
    settings: TaskCommand, task: Task, data: Dataset, origin: int, percent_columns: Collection[str]
) -> dict[str, Any]:
    """Return the task's floor and `TRAIT_FIELDS`, from `settings` and the rows before `origin`."""
    target = task.target
    history = data.columns[target][:origin]
    series = data.get_series_values(target)[:, :origin] if data.parts else history[None]
    supplied = np.array([data.columns[name] for name in task.supplied_columns] or [history])
    fields: dict[str, Any] = {"cumulative": bool(settings.cumulative)}
    if settings.floor is None:
        fields["floor"] = (
            bool(np.nanmin(history) >= 0 and not np.any(supplied < 0))
            and "price" not in target.lower()
        )
    # A sum of percentages has no ceiling.
    if settings.ceiling is None and not (task.granularity and task.aggregate == "sum"):
        ceiling = detect_ceiling(target, series.ravel(), target in percent_columns)
        is_exceeded = (
            ceiling and task.prior_column and not data.parts and (supplied > ceiling).any()
        )
        fields["ceiling"] = None if is_exceeded else ceiling
    elif settings.ceiling:
        if (largest := np.nanmax(series)) > 100:
            raise InvalidInputError(
                f"{target} has reached {largest:,.6g}, so it is no percentage; set a maximum."
            )
        fields["ceiling"] = 100.0 if largest > 1 or target in percent_columns else 1.0
    if settings.cumulative is None:
        votes = [is_cumulative(target, values) for values in series[:MAX_SAMPLED_SERIES_COUNT]]
        fields["cumulative"] = bool(np.mean(votes) > 0.5)
    if settings.closed is not False:
        fields["closed"] = propose_closed_periods(target, history, data.grid, fields["cumulative"])
    return fields


def restore_omitted_weekdays(data: Dataset) -> Dataset:
    """Return `data` on a grid that has every weekday, with gaps on those that it omitted."""
    return reindex_dataset(data, data.grid.model_copy(update={"weekmask": FULL_WEEKMASK}))


def fill_closed_periods(task: Task, data: Dataset) -> Dataset:
    """Return `data` with 0 for the target's missing closed rows, so that totals are complete."""
    if task.closed is None or task.metric == "mape":  # MAPE cannot divide by those zeros.
        return data
    values = fill_closed_rows(data.columns[task.target], data.grid, task.closed)
    return replace(data, columns={**data.columns, task.target: values})


def list_percent_columns(state: State) -> list[str]:
    """Return the columns of the current data whose cells had a percent sign when first read."""
    readings = (event.payload for event in state.list_events(ev.DataRead))
    columns: list[str] = []
    for reading in readings:
        columns = columns * (reading.role != "data") + [
            reading.columns.get(name, name) for name in reading.percent_columns
        ]
    return columns


def convert_withdrawal(command: Withdraw, state: State) -> Withdraw | TaskCommand:
    """Return the setting that rejects a proposed bound if `command` names one, else `command`."""
    # The floor can be rejected before it is proposed. The latest task may have dropped a bound.
    bounds = {"floor": NONNEGATIVE_CONSTRAINT}
    for event in state.list_events(ev.TaskSet)[-2:]:
        bounds |= event.payload.task.natural_bounds
    for field, bound in bounds.items():
        if command.what == bound and bound not in state.statements:
            return TaskCommand.model_validate({field: False})
    return command
