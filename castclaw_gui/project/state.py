"""The immutable projection of a project's events up to some event."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.domain.commands import Constraint, Statement, TaskCommand
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.planning.assortment import add_planned_series
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.domain.task import Task
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event, Payload
from castclaw_gui.project.versions import ForecastArrays, HeldOutArrays, Version, VersionStatus

NONNEGATIVE_CONSTRAINT = Constraint(min=0)


class BlobReader(Protocol):
    """Reads a project's blobs by name."""

    load_dataset: Callable[[str], Dataset]
    load_arrays: Callable[[str], Arrays]

    def read_blob(self, name: str) -> bytes:
        """Return the bytes of the blob `name`."""
        ...


@dataclass(frozen=True, eq=False)
class State:
    """Derives the data, task, versions and open questions from `events`."""

    events: tuple[Event[Payload], ...]
    """Ids count from 1, without gaps."""
    blobs: BlobReader

    def get_state_at(self, event_id: int) -> State:
        """Return the state just after the event `event_id`."""
        return self.with_events(self.events[:event_id])

    def with_events(self, events: tuple[Event[Payload], ...]) -> State:
        """Return the state of `events`, which are a prefix or a continuation of these."""
        state, (start, stop) = State(events, self.blobs), sorted(map(len, (events, self.events)))
        kinds = ev.StatementAdded, ev.StatementWithdrawn, ev.DataRead
        difference = max(events, self.events, key=len)[start:stop]
        # Hashing thousands of overrides again would take most of the time of an edit.
        if "statements" in vars(self) and not any(type(e.payload) in kinds for e in difference):
            vars(state)["statements"] = self.statements
        return state

    @cached_property
    def _events_by_type(self) -> dict[type[Payload], list[Event[Any]]]:
        events_by_type = defaultdict(list)
        for event in self.events:
            events_by_type[type(event.payload)].append(event)
        return events_by_type

    def list_events[P: Payload](self, kind: type[P], after: int = 0) -> list[Event[P]]:
        """Return the events of type `kind` whose id is above `after`, oldest first."""
        return [event for event in self._events_by_type.get(kind, ()) if event.id > after]

    def list_events_of_types(
        self, kinds: Iterable[type[Payload]], after: int = 0
    ) -> list[Event[Payload]]:
        """Return the events of any of `kinds` whose id is above `after`, oldest first."""
        return sorted(
            (e for kind in kinds for e in self.list_events(kind, after)), key=lambda e: e.id
        )

    def find_last_event[P: Payload](self, kind: type[P], after: int = 0) -> Event[P] | None:
        """Return the latest event of type `kind` if its id is above `after`, else None."""
        events = self._events_by_type.get(kind)
        return events[-1] if events and events[-1].id > after else None

    def get_last_id(self, *kinds: type[Payload]) -> int:
        """Return the id of the latest event of any of `kinds`, or 0."""
        return max((event.id for kind in kinds if (event := self.find_last_event(kind))), default=0)

    @cached_property
    def cause_ids(self) -> set[int | None]:
        """Return the ids that are the cause of some event."""
        return {event.cause for event in self.events}

    @property
    def input_paths(self) -> list[Path]:
        """Return the paths from which the user's files were read."""
        return [
            Path(event.payload.path)
            for event in self.list_events(ev.FileAdded)
            if event.payload.path
        ]

    @property
    def embedded_models(self) -> dict[str, str]:
        """Return the blob name of each pretrained model that the project holds."""
        return {
            event.payload.model: event.payload.content
            for event in self.list_events(ev.ModelEmbedded)
        }

    @cached_property
    def data_start_id(self) -> int:
        """Return the id of the event that read the current table; earlier input is void."""
        return max(
            (e.id for e in self.list_events(ev.DataRead) if e.payload.role == "data"), default=0
        )

    @property
    def data(self) -> ev.DataRead | None:
        """Return the current data version, or None."""
        event = self.find_last_event(ev.DataRead)
        return event.payload if event else None

    @property
    def task_event(self) -> Event[ev.TaskSet] | None:
        """Return the latest task event on the current table, or None."""
        return self.find_last_event(ev.TaskSet, self.data_start_id)

    @property
    def task(self) -> Task | None:
        """Return the current task, or None."""
        return self.task_event.payload.task if self.task_event else None

    @property
    def dataset(self) -> Dataset | None:
        """Return the task's dataset or, before there is a task, the data as read."""
        payload = self.task_event.payload if self.task_event else self.data
        return self.blobs.load_dataset(payload.dataset) if payload else None

    @property
    def planned_dataset(self) -> Dataset | None:
        """Return `dataset` with the series of new products, which have no rows yet."""
        dataset = self.dataset
        return add_planned_series(dataset, self.statements) if dataset else None

    @property
    def columns(self) -> list[str]:
        """Return the data's column names, which may be more than the task's dataset has."""
        return list(self.blobs.load_dataset(self.data.dataset).columns) if self.data else []

    @property
    def settings(self) -> TaskCommand:
        """Return the task settings that the user has specified."""
        event = self.find_last_event(ev.CommandsParsed, self.data_start_id)
        return event.payload.settings if event else TaskCommand()

    @cached_property
    def fresh_start_id(self) -> int:
        """Return the id of the event before which every version is stale."""
        return max(
            [self.data_start_id, *(e.id for e in self.list_events(ev.TaskSet) if e.payload.fresh)]
        )

    @property
    def window_count(self) -> int | None:
        """Return the number of validation windows that models forecast, or None for the default."""
        event = self.find_last_event(ev.WindowCountSet, self.fresh_start_id)
        return event.payload.count if event else None

    @cached_property
    def statements(self) -> dict[Statement, int]:
        """Return the statements in force, oldest first, each with its event id."""
        event_ids: dict[Statement, int] = {}
        for event in self.list_events_of_types(
            (ev.StatementAdded, ev.StatementWithdrawn), self.data_start_id
        ):
            if isinstance(event.payload, ev.StatementAdded):
                event_ids[event.payload.statement] = event.id
            elif isinstance(event.payload, ev.StatementWithdrawn):
                event_ids.pop(event.payload.statement, None)
        return event_ids

    @cached_property
    def versions(self) -> tuple[Version, ...]:
        """Return every version with its current status, oldest first."""
        forecast_events = self.list_events(ev.Forecast)
        active_id = max(
            (e.id for e in forecast_events if e.payload.standing == "active"), default=0
        )
        tasks = self.list_events(ev.TaskSet)
        # Many series meet a new constraint only once each has been run again.
        constraint_ids = (
            e.id
            for e in self.list_events(ev.StatementAdded)
            if isinstance(e.payload.statement, Constraint)
        )
        last_constraint_id = max(constraint_ids, default=0) if self.task and self.task.by else 0

        def get_status(event: Event[ev.Forecast]) -> VersionStatus:
            if event.id < self.fresh_start_id:
                return "stale"
            standing, scenario = event.payload.standing, event.payload.scenario
            # A scenario that was evaluated again, or removed, has lost its name.
            is_outdated = event.payload.number not in names or event.id < active_id
            if scenario and scenario.name and is_outdated:
                return "stale"
            if event.id == active_id < last_constraint_id:
                return "stale"
            return "superseded" if standing == "active" and event.id != active_id else standing

        # A name that is given again moves to the later version.
        named = {e.payload.name.casefold(): e for e in self.list_events(ev.VersionNamed)}
        names = {
            e.payload.number: e.payload.name for e in sorted(named.values(), key=lambda e: e.id)
        }
        return tuple(
            Version(
                e,
                tasks[bisect(tasks, e.id, key=lambda t: t.id) - 1],
                get_status(e),
                names.get(e.payload.number, ""),
            )
            for e in forecast_events
        )

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """Return the latest definition of each named block, by `Block.key`."""
        return {e.payload.block.key: e.payload.block for e in self.list_events(ev.BlockDefined)}

    @property
    def pinned_recipe(self) -> Recipe | None:
        """Return the analyst's own blend, if it is the current task's latest adoption."""
        event = self.find_last_event(ev.RecipeAdopted, self.fresh_start_id)
        return event.payload.recipe if event and event.payload.is_pinned else None

    @property
    def fiscal_year_end_month(self) -> int | None:
        """Return the month with which the fiscal year ends, or None if it was never given."""
        event = self.find_last_event(ev.FiscalYearSet)
        return event.payload.end_month if event else None

    @cached_property
    def active(self) -> Version | None:
        """Return the active version, or None."""
        return next((v for v in reversed(self.versions) if v.status == "active"), None)

    def load_forecast_arrays(self, version: Version) -> ForecastArrays:
        """Return the stored arrays of `version`."""
        return ForecastArrays.from_arrays(self.blobs.load_arrays(version.forecast.arrays))

    def load_version_dataset(self, version: Version) -> Dataset:
        """Return the dataset to whose rows the arrays of `version` refer."""
        dataset = self.blobs.load_dataset(version.task.payload.dataset)
        if dataset.parts is None:
            return dataset
        return add_planned_series(dataset, self.get_state_at(version.event.id).statements)

    @property
    def score_event(self) -> Event[ev.HeldOutScored] | None:
        """Return the held-out score event of the active recipe, or None."""
        if self.active is None:
            return None
        # A fallback may be added for the held-out windows alone.
        without_fallback = {"fallback": ()}
        recipe = self.active.forecast.recipe.model_copy(update=without_fallback)
        scores = reversed(self.list_events(ev.HeldOutScored, self.fresh_start_id))
        return next(
            (e for e in scores if e.payload.recipe.model_copy(update=without_fallback) == recipe),
            None,
        )

    @property
    def held_out(self) -> HeldOutArrays | None:
        """Return the held-out windows of the active recipe, or None."""
        scored = self.score_event
        return (
            HeldOutArrays.from_arrays(self.blobs.load_arrays(scored.payload.arrays))
            if scored
            else None
        )

    @property
    def stop_event(self) -> Event[ev.RunStopped] | None:
        """Return the latest run's stop event, or None if a later request needs a run."""
        last_request_id = self.get_last_id(
            ev.TaskSet,
            ev.StatementAdded,
            ev.StatementWithdrawn,
            ev.RecipeAdopted,
            ev.CheckRequested,
            ev.LibraryItemRetrieved,
        )
        return self.find_last_event(ev.RunStopped, max(last_request_id, self.data_start_id))

    @property
    def is_unfinished(self) -> bool:
        """Return whether a run began and neither ended nor stopped, as after a crash."""
        is_waiting = any(
            (e.payload.about != "run" and not e.payload.pending) or not self.active
            for e in self.questions
        )
        return self.task is not None and self.stop_event is None and not is_waiting

    @property
    def warnings(self) -> tuple[str, ...]:
        """Return the warnings of the latest files, the task, the checks and the run."""
        start_id = self.get_last_id(ev.DataRead)
        while start_id and isinstance(
            self.events[start_id - 1].payload, ev.DataRead | ev.FileAdded
        ):
            start_id -= 1
        latest = {
            e.payload.check: e.payload
            for e in self.list_events(ev.CheckCompleted, self.fresh_start_id)
        }
        return (
            *(
                text
                for event in self.list_events(ev.DataRead, start_id)
                for text in event.payload.warnings
            ),
            *(self.task_event.payload.warnings if self.task_event else ()),
            *(
                text
                for e in self.list_events(ev.AnalysisCompleted, self.fresh_start_id)
                for text in e.payload.warnings
            ),
            *(c.text for c in latest.values() if c.severity in ("warning", "escalate")),
            *(e.payload.text for e in self.list_events(ev.ModelFailed, self.fresh_start_id)),
            *(self.stop_event.payload.warnings if self.stop_event else ()),
        )

    @property
    def pending(self) -> tuple[ev.PendingChange, ...]:
        """Return the changes that await confirmation."""
        return tuple(change for event in self.questions for change in event.payload.pending)

    @cached_property
    def answered_ids(self) -> set[int | None]:
        """Return the ids of the questions that a message has answered."""
        return {event.payload.answers for event in self.list_events(ev.Message)}

    @cached_property
    def questions(self) -> tuple[Event[ev.QuestionAsked], ...]:
        """Return the open questions, oldest first."""
        stop = self.find_last_event(ev.RunStopped, self.fresh_start_id)
        start_ids = {
            "file": self.get_last_id(ev.FileAdded, ev.DataRead),
            "message": self.get_last_id(ev.Message, ev.DataRead),
            "run": max(
                self.fresh_start_id,
                self.get_last_id(ev.RunStopped, ev.StatementAdded, ev.StatementWithdrawn),
            ),
        }
        message = self.find_last_event(ev.Message, self.get_last_id(ev.DataRead))
        open_ids = (
            *(stop.payload.questions if stop else ()),
            *(message.payload.keeps_open if message else ()),
        )
        return tuple(
            event
            for event in self.list_events(ev.QuestionAsked)
            if event.id not in self.answered_ids
            and (event.id > start_ids[event.payload.about] or event.id in open_ids)
        )
