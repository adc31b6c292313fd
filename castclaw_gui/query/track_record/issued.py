"""Finds the forecasts that were issued."""

from bisect import bisect
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import numpy as np

from castclaw_gui.domain.grid import Grid, Rows
from castclaw_gui.project import events as ev
from castclaw_gui.project.data_versions import list_data_versions
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version

type Delivery = Literal["delivered", "exported", "submitted"]
"""A delivered forecast was in force when an update moved the horizon, but was not exported."""
DELIVERIES: tuple[Delivery, ...] = ("delivered", "exported", "submitted")
MAX_SCORED_VERSION_COUNT = 60
"""The limit for queries that load the series of each version."""


class IssuedVersion(NamedTuple):
    """A version, and how it was issued."""

    version: Version
    delivery: Delivery


def list_issues(state: State, deliveries: Collection[Delivery] = DELIVERIES) -> list[IssuedVersion]:
    """Return the issued version of each origin of the current series, oldest first.

    It is the last one that was exported or submitted or, without any, the delivered one.
    """
    if (task := state.task) is None:
        return []
    grid_changes = [e.id for e in state.list_events(ev.DataRead) if e.payload.grid_changed]
    by_origin = {
        (bisect(grid_changes, issue.version.event.id), issued_task.origin): issue
        for issue in (*_iter_delivered(state), *_iter_marked(state))
        if issue.delivery in deliveries
        and (issued_task := issue.version.task.payload).task.target == task.target
        and issued_task.task.granularity == task.granularity
        and not issued_task.task.windows
    }
    return [by_origin[origin] for origin in sorted(by_origin)]


def list_issued_versions(
    state: State, deliveries: Collection[Delivery] = DELIVERIES
) -> list[Version]:
    """Return the versions of the last `MAX_SCORED_VERSION_COUNT` of `list_issues`."""
    return [issue.version for issue in list_issues(state, deliveries)[-MAX_SCORED_VERSION_COUNT:]]


def _iter_marked(state: State) -> Iterator[IssuedVersion]:
    by_event = {version.event.id: version for version in state.versions}
    kinds = ev.FileExported, ev.ForecastSubmitted
    for event in state.list_events_of_types(kinds, state.data_start_id):
        if not (version := by_event.get(event.cause or 0)):
            continue
        if not isinstance(event.payload, ev.FileExported):
            yield IssuedVersion(version, "submitted")
        elif version.forecast.standing == "active" and not event.payload.name.lower().endswith(
            (".png", ".svg")
        ):
            yield IssuedVersion(version, "exported")


def _iter_delivered(state: State) -> Iterator[IssuedVersion]:
    """Yield, for each origin, the active version at the first update that moved the horizon on.

    The files of one update may be added one by one. The versions between them are not delivered.
    """
    actives = [
        version
        for version in state.versions
        if version.forecast.standing == "active" and version.event.id > state.data_start_id
    ]
    event_ids = [version.event.id for version in actives]
    tasks, closed_origin = state.list_events(ev.TaskSet, state.data_start_id), None
    task_ids = [event.id for event in tasks]
    for reading in list_data_versions(state):
        index, task_index = bisect(event_ids, reading.id), bisect(task_ids, reading.id)
        if not index or reading.payload.unchanged or task_index == len(tasks):
            continue
        version, following = actives[index - 1], tasks[task_index].payload
        current = version.task.payload
        has_moved = (following.origin, following.task.gap) > (current.origin, current.task.gap)
        # Within a period under way, new actuals leave the origin where it is.
        has_actuals = current.task.granularity and current.task.target in (
            reading.payload.columns.values()
        )
        is_due = has_moved or has_actuals or reading.payload.grid_changed
        if is_due and current.origin != closed_origin and not current.task.split:
            yield IssuedVersion(version, "delivered")
        if reading.payload.grid_changed:
            closed_origin = None
        elif has_moved:
            closed_origin = current.origin


def get_naive_rows(grid: Grid, rows: Rows, origins: Rows | int) -> Rows:
    """Return the row before `origins` that the seasonal naive forecast repeats at `rows`."""
    season = min(grid.seasons, default=1)
    return np.asarray(rows - season * ((rows - origins) // season + 1))
