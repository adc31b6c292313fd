"""Proposes the known and past covariates of a task."""

import numpy as np

from castclaw_gui.data.traits.planned_columns import is_planned_column
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.evaluation.windows import Windows
from castclaw_gui.system.errors import InvalidInputError

MAX_PROPOSED_PAST_COUNT = 6


def select_covariates(
    settings: TaskCommand, task: Task, data: Dataset, windows: Windows
) -> tuple[tuple[str, ...], tuple[str, ...], dict[str, int], tuple[str, ...]]:
    """Return the known and past columns, the partly known ones' step counts, and warnings."""
    for name in (*task.known, *task.past):
        if name in (task.target, *task.supplied_columns):
            raise InvalidInputError(
                f"{name} is the target or its forecast, so it cannot be a covariate too."
            )
    covariates = (*task.known, *task.past)
    assigned = (task.target, *task.supplied_columns, *covariates, *(settings.unused or ()))
    unassigned = [
        name
        for name in data.columns
        if name not in (*assigned, task.reference) and data.get_end_row(name)
    ]
    end_row = max(
        int(windows.rows[-1].max()) + 1,
        data.get_end_row(task.target)
        + task.gap
        + task.horizon * (task.issued_at is None and bool(task.windows or not task.local_days)),
    )
    origin = data.get_end_row(task.target) if task.windows else int(windows.origins[-1])
    # A backtest or a split takes the user's word that a named column is known throughout.
    is_trusted = settings.known is not None and bool(task.windows or task.split)
    partly_known = {
        name: data.get_end_row(name) - origin
        for name in (unassigned if settings.known is None else task.known)
        if origin + task.gap < data.get_end_row(name) < end_row and not is_trusted
    }
    known = (
        task.known
        if settings.known is not None
        else tuple(n for n in unassigned if data.get_end_row(n) >= end_row or n in partly_known)
    )
    past = task.past
    if settings.past is None:
        first_origin = int(windows.origins[windows.first_modelled])
        remaining = [name for name in unassigned if name not in known]
        ranked = sorted(
            remaining,
            key=lambda name: -_compute_absolute_correlation(data, name, task.target, first_origin),
        )
        past = tuple(name for name in remaining if name in ranked[:MAX_PROPOSED_PAST_COUNT])
    incomplete = tuple(
        name
        for name in known
        if data.get_end_row(name) < end_row and not task.windows and name not in partly_known
    )
    warnings = [
        f"The values of {name} stop {data.grid.format_duration(step_count - task.gap)} into the"
        " horizon. They are used that far, and its usual values after that."
        for name, step_count in partly_known.items()
    ]
    if incomplete and not task.split:
        known, past = tuple(name for name in known if name not in incomplete), past + incomplete
        warnings.append(
            f"The values of {', '.join(incomplete)} stop before the horizon ends, so they are"
            " used only up to each origin."
        )
    elif incomplete:
        warnings.append(
            f"The values of {', '.join(incomplete)} stop before the horizon ends, so the"
            " forecast past the end has less to go on than the test had."
        )
    if observed := [n for n in known if n not in data.vintages and not is_planned_column(data, n)]:
        warnings.append(
            f"Past values of {', '.join(observed)} are taken as known in advance. If they were"
            " measured afterwards, the expected error is optimistic."
        )
    return known, past, partly_known, tuple(warnings)


def _compute_absolute_correlation(data: Dataset, name: str, target: str, end_row: int) -> float:
    rows = np.arange(max(0, end_row - 10_000), end_row)
    column_values, target_values = (data.get_values(column, rows) for column in (name, target))
    column_values, target_values = (
        column_values - metrics.compute_mean(column_values),
        target_values - metrics.compute_mean(target_values),
    )
    norm = np.sqrt(np.nansum(column_values**2) * np.nansum(target_values**2))
    return float(abs(np.nansum(column_values * target_values)) / norm) if norm > 0 else 0.0
