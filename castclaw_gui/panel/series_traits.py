"""Adapts a panel task's closed periods and natural bounds to each of its series."""

from typing import Any

import numpy as np

from castclaw_gui.data.traits.bounds import has_reset
from castclaw_gui.data.traits.closures import propose_closed_periods
from castclaw_gui.domain.calendars.closed_periods import ClosedPeriods
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.task import Task


def list_series_closures(task: Task, histories: Floats, grid: Grid) -> list[ClosedPeriods | None]:
    """Return the closed periods of each of `histories`: its own, or else those of the total."""
    if task.closed is None and "closed" not in task.proposed:
        return [None] * len(histories)
    return [
        propose_closed_periods(task.target, history, grid, task.cumulative) or task.closed
        for history in histories
    ]


def get_series_bounds(task: Task, history: Floats) -> dict[str, Any]:
    """Return the task's bounds by field, without the proposed ones that `history` breaks."""
    return {
        "floor": task.floor and not ("floor" in task.proposed and (history < 0).any()),
        "cumulative": task.cumulative
        and not ("cumulative" in task.proposed and has_reset(history[~np.isnan(history)])),
    }
