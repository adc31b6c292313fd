"""The read-only view of a run that checks are given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from castclaw_gui.agent import gate
from castclaw_gui.domain.commands import Keep
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.forecasting.evaluator import Evaluation, Evaluator
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version


def is_kept_since(state: State, event_id: int) -> bool:
    """Return whether the analyst has chosen to keep the forecast since the event `event_id`."""
    events = state.list_events(ev.CommandsParsed, event_id)
    return any(Keep() in event.payload.commands for event in events)


def is_question_settled(state: State, question_id: int) -> bool:
    """Return whether the question was answered, or the analyst has since kept the forecast."""
    return question_id in state.answered_ids or is_kept_since(state, question_id)


@dataclass(frozen=True, eq=False)
class RunContext:
    """A snapshot of a run. It has no way to record an event, publish a version or run a model."""

    state: State
    evaluator: Evaluator
    """Evaluates only recipes whose models have already run."""
    forced_models: tuple[str, ...]
    """If not empty, the models that replace the task's."""
    has_language_model: Callable[[], bool]
    """Returns whether a language model is available. The first call contacts its server."""

    @property
    def active(self) -> Version:
        """The active version."""
        assert self.state.active
        return self.state.active

    @property
    def recipe(self) -> Recipe:
        """The active version's recipe."""
        return self.active.forecast.recipe

    @property
    def evaluation(self) -> Evaluation:
        """The active version's evaluation, without the held-out windows."""
        return self.evaluator.evaluate(self.recipe)

    @property
    def validation_mask(self) -> Mask:
        """The validation windows in which the active version can be scored."""
        return np.asarray(~np.isnan(self.evaluation.correction_inputs.error[:-1]).all(axis=1))

    @property
    def suggestion_mask(self) -> Mask:
        """The first third of `validation_mask`. Only it may suggest a candidate.

        Those windows are excluded from the test of such a candidate. A partial validation accepts
        no candidate, so all of its windows may suggest that it be extended.
        """
        validated = self.validation_mask
        if self.evaluator.windows.is_partial:
            return validated
        return np.asarray(validated & (np.cumsum(validated) <= validated.sum() // 3))

    @property
    def independent_window_count(self) -> int:
        """The number of non-overlapping windows that would cover the validation rows."""
        rows = self.evaluator.cells.windows.rows[:-1][self.validation_mask]
        return round(len(np.unique(rows[rows >= 0])) / self.evaluator.task.horizon)

    def is_settled(self, topic: str) -> bool:
        """Return whether the analyst has answered the task's question on `topic`, or said keep."""
        state = self.state
        return any(
            is_question_settled(state, event.id)
            for event in state.list_events(ev.QuestionAsked, state.fresh_start_id)
            if event.payload.topic == topic
        )

    @property
    def is_testable(self) -> bool:
        """Whether the windows that would judge a suggested candidate are enough for a test."""
        return self.available_window_count * 2 / 3 >= gate.MIN_WINDOW_COUNT

    @property
    def available_window_count(self) -> int:
        """The value of `independent_window_count` once any partial validation is extended."""
        windows = self.evaluator.windows
        if not windows.is_partial:
            return self.independent_window_count
        rows = windows.rows[windows.first_modelled : windows.anchor]
        return round(len(np.unique(rows[rows >= 0])) / self.evaluator.task.horizon)
