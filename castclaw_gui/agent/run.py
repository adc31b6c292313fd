"""The resources of a run, and the recording of its events."""

import threading
from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property

from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.context.stored_calendars import Holidays, TaskCalendars, load_calendars
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.executors import Executor
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event, Payload
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version

type Steps[T] = Generator[Event[Payload], None, T]
"""A generator that yields each event after it is saved, and returns a `T`."""


class ModelFailedError(Exception):
    """A model failed. The failure has been recorded as an event."""


@dataclass(frozen=True)
class Run:
    """The resources that the steps of one run share. `context` is its read-only view."""

    record: Record
    evaluator: Evaluator
    compute: Executor
    language_model: LanguageModel
    cancel: threading.Event
    forced_models: tuple[str, ...] = ()
    """If not empty, the models that `compute` provides instead of the task's."""

    @property
    def state(self) -> State:
        """The record's current state."""
        return self.record.state

    @property
    def context(self) -> RunContext:
        """A read-only snapshot of the run. It does not include events that are recorded later."""
        return RunContext(
            self.state, self.evaluator, self.forced_models, lambda: self.has_language_model
        )

    @property
    def active(self) -> Version:
        """The active version."""
        return self.context.active

    @property
    def recipe(self) -> Recipe:
        """The active version's recipe."""
        return self.context.recipe

    @cached_property
    def has_language_model(self) -> bool:
        """Whether a language model is available."""
        return self.language_model.get_status().is_ready

    @cached_property
    def calendars(self) -> TaskCalendars:
        """The evaluator's holiday source, or the project's if the evaluator has a plain lookup."""
        source = self.evaluator.holiday_source
        return source if isinstance(source, TaskCalendars) else load_calendars(self.state)

    def get_holidays(self, country: str) -> Holidays:
        """Return the holidays of `country` on the task's rows, by date."""
        evaluator = self.evaluator
        return self.calendars.get_holidays(country, evaluator.dataset.grid, evaluator.row_count)

    def add_event[P: Payload](
        self, payload: P, cause: int | None, label: ev.Label | None = None
    ) -> Event[P]:
        """Add `payload` and any new calendars to the record, for the next save to write."""
        for calendar in self.calendars.create_events(self.state):
            self.record.add_event(calendar, self.state.get_last_id(ev.TaskSet))
        return self.record.add_event(payload, cause, label)

    def record_event[P: Payload](
        self, payload: P, cause: int | None, label: ev.Label | None = None
    ) -> Steps[Event[P]]:
        """Call `add_event`, save the record, and return the event."""
        event = self.add_event(payload, cause, label)
        yield from self.record.save()
        return event
