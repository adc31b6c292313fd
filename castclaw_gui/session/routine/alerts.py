"""Finds what a person should know about the latest update, as codes with sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.formatting import format_count, format_timestamp
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.planning.routine import Alert
from castclaw_gui.project import events as ev
from castclaw_gui.project.data_versions import get_file, is_data_change, list_data_versions
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.session.ingestion import source_registry, update_summary
from castclaw_gui.session.ingestion.source_registry import DataSource

CADENCE_DELIVERY_COUNT = 5
"""A source's usual interval is the shortest among this many latest deliveries."""
CLOCK_CHANGE_TOLERANCE = 0.9


@dataclass(frozen=True)
class ForecastInputs:
    """A version, with its dataset and the rows of its horizon."""

    version: Version
    dataset: Dataset
    rows: Rows

    @classmethod
    def from_state(cls, state: State) -> ForecastInputs | None:
        """Return the inputs of the active version, or None if there is none."""
        if not (version := state.active):
            return None
        rows = state.load_forecast_arrays(version).rows
        return cls(version, state.load_version_dataset(version), rows)

    @property
    def task_set(self) -> ev.TaskSet:
        """The task of the version, with its origin."""
        return self.version.task.payload

    def count_missing_steps(self, column: str) -> int:
        """Return how many steps of the horizon have no value of `column`."""
        return int(np.isnan(self.dataset.get_values(column, self.rows)).sum())

    def format_row(self, row: int) -> str:
        """Return the local time of `row`."""
        return format_timestamp(self.dataset.grid.format_labels([row])[0])


def list_alerts(state: State, start_event_id: int) -> list[Alert]:
    """Return the alerts of the request that began after `start_event_id`."""
    stop = state.stop_event
    questions = [e for e in state.questions if e.id > start_event_id and e.payload.about != "run"]
    if questions and not (stop and stop.id > start_event_id):
        return [
            Alert(
                code="nothing_new" if _is_nothing_new(state, e) else "question", text=e.payload.text
            )
            for e in questions
        ] + list(_find_unreadable_files(state, start_event_id))
    alerts = list_input_alerts(state)
    if stop and stop.payload.stop == "user":
        alerts.append(
            Alert(code="stopped", text="The run was stopped before its checks were done.")
        )
    elif stop and stop.payload.decision == "escalate":
        alerts.append(Alert(code="escalation", text=stop.payload.text))
    alerts += [
        Alert(code="drift", text=text)
        for event in state.list_events(ev.AnalysisCompleted, state.fresh_start_id)
        if event.payload.topic == "track record"
        for text in event.payload.warnings
    ]
    delivery = state.find_last_event(ev.OutputsDelivered, start_event_id)
    return alerts + list(delivery.payload.alerts if delivery else ())


def list_input_alerts(state: State) -> list[Alert]:
    """Return the alerts about the data and the horizon of the active forecast."""
    if not (current := ForecastInputs.from_state(state)) or current.task_set.task.windows:
        return []
    alerts = [*_find_late_vendors(current), *_find_clock_change(current)]
    if earlier_state := _get_state_before_update(state):
        alerts += _find_unreadable_files(state, len(earlier_state.events))
        previous = ForecastInputs.from_state(earlier_state)
        if previous and previous.dataset.grid == current.dataset.grid:
            alerts += _find_stale_sources(state, previous, current)
            alerts += _find_missing_data(state, previous, current)
    return alerts


def is_repeated_forecast(state: State) -> bool:
    """Return whether the latest update brought neither actuals nor an input that was awaited."""
    earlier_state, current = _get_state_before_update(state), ForecastInputs.from_state(state)
    previous = earlier_state and ForecastInputs.from_state(earlier_state)
    if not (previous and current and np.array_equal(previous.rows, current.rows)):
        return False
    primary = source_registry.list_sources(state)[0]
    return primary.readings[-1].id < previous.version.event.id and not any(
        current.count_missing_steps(name) < previous.count_missing_steps(name)
        for name in current.dataset.columns
    )


def _is_nothing_new(state: State, question: ev.Event[ev.QuestionAsked]) -> bool:
    is_caused_by_reading = question.cause == state.get_last_id(ev.DataRead)
    return is_caused_by_reading and question.payload.about == "message"


def _get_state_before_update(state: State) -> State | None:
    """Return the state before the first file of the latest update, or None without an update."""
    changes = [e for e in list_data_versions(state) if is_data_change(e.payload)]
    if changes[-1].payload.role != "update":
        return None
    task_id = state.get_state_at(changes[-1].id).get_last_id(ev.TaskSet)
    first_change = next(e for e in changes if e.id > task_id)
    event_id = first_change.id
    while event_id and isinstance(state.events[event_id - 1].payload, ev.FileAdded | ev.DataRead):
        event_id -= 1
    return state.get_state_at(event_id) if task_id > state.data_start_id else None


def _find_unreadable_files(state: State, start_event_id: int) -> Iterator[Alert]:
    for event in state.list_events(ev.DataRead, start_event_id):
        if event.payload.is_unreadable:
            name = get_file(state, event).name
            yield Alert(code="unreadable_file", text=event.payload.text, subject=name)


def _find_late_vendors(current: ForecastInputs) -> Iterator[Alert]:
    for name in current.task_set.task.supplied_columns:
        if missing_count := current.count_missing_steps(name):
            steps = f"{missing_count:,} of the {len(current.rows):,} steps"
            text = (
                f"{name} is late: it has no forecast for {steps} from"
                f" {current.format_row(current.rows[0])}."
            )
            yield Alert(code="late_vendor", text=text, subject=name)


def _find_clock_change(current: ForecastInputs) -> Iterator[Alert]:
    grid = current.dataset.grid
    if not grid.zone:
        return
    times = grid.get_times(np.arange(current.rows[0], current.rows[-1] + 1))
    offsets = (times.tz_localize(None) - times.tz_convert(None)).total_seconds().to_numpy()
    for index in np.flatnonzero(np.diff(offsets)).tolist():
        change_hours = (offsets[index + 1] - offsets[index]) / 3600
        text = (
            f"The clocks go {'forward' if change_hours > 0 else 'back'} on"
            f" {times[index + 1]:%Y-%m-%d}, which has {24 - change_hours:g} hours."
        )
        yield Alert(code="clock_change", text=text)


def _find_stale_sources(
    state: State, previous: ForecastInputs, current: ForecastInputs
) -> Iterator[Alert]:
    primary, *joined_sources = source_registry.list_sources(state)
    task, dataset = current.task_set.task, current.dataset
    is_bridged = not task.issued_at and task.gap > (state.settings.gap or 0)
    if is_bridged or is_repeated_forecast(state):
        text = (
            f"{_get_label(primary)} has no {task.target} after"
            f" {current.format_row(dataset.get_end_row(task.target) - 1)}, so the forecast "
        )
        text += (
            f"bridges a gap of {dataset.grid.format_duration(task.gap)}."
            if is_bridged
            else "covers the same period as the last one."
        )
        yield Alert(code="stale_source", text=text, subject=_get_label(primary))
    for source in joined_sources:
        columns = set(source.columns.values())
        if columns & set(task.supplied_columns) and any(map(current.count_missing_steps, columns)):
            continue
        is_unchanged = source.readings[-1].id < previous.version.event.id
        ended_columns = [
            name
            for name in (*previous.task_set.task.known, *task.known)
            if name in columns and current.count_missing_steps(name) == len(current.rows)
        ]
        if ended_columns or (is_unchanged and _is_overdue(state, source, current)):
            text = f"{_get_label(source)} is stale: its latest file is {source.latest.name}."
            if ended_columns:
                names = format_name_list(dict.fromkeys(ended_columns), 4)
                text += f" The forecast was made without {names} for its horizon."
            yield Alert(code="stale_source", text=text, subject=_get_label(source))


def _is_overdue(state: State, source: DataSource, current: ForecastInputs) -> bool:
    """Return whether the origin has moved on by the source's usual interval since it changed."""
    tasks = state.list_events(ev.TaskSet, state.data_start_id)
    origins = sorted(
        {
            next((t.payload.origin for t in tasks if t.id > reading.id), current.task_set.origin)
            for reading in source.readings[-CADENCE_DELIVERY_COUNT:]
        }
    )
    elapsed = current.task_set.origin - origins[-1]
    if len(origins) == 1:
        return bool(source.pattern and elapsed > 0)
    interval = min(later - earlier for earlier, later in pairwise(origins))
    return elapsed >= CLOCK_CHANGE_TOLERANCE * interval


def _find_missing_data(
    state: State, previous: ForecastInputs, current: ForecastInputs
) -> Iterator[Alert]:
    task, dataset = current.task_set.task, current.dataset
    rows = np.arange(previous.task_set.origin, current.task_set.origin)
    is_missing = np.isnan(dataset.get_values(task.target, rows))
    if task.closed:
        is_missing &= ~task.closed.get_mask(dataset.grid, rows)
    if len(missing_rows := rows[is_missing]):
        text = (
            f"{task.target} lacks {format_count(len(missing_rows), 'value')}, from"
            f" {current.format_row(missing_rows[0])} to {current.format_row(missing_rows[-1])}."
            " The forecast was made without them."
        )
        yield Alert(code="missing_data", text=text, subject=task.target)
    assert state.data
    for text in update_summary.describe_absent_series(state.data):
        yield Alert(code="missing_data", text=text, subject=task.target)


def _get_label(source: DataSource) -> str:
    return Path(source.pattern).name or source.latest.name
