"""Executes the commands of a recorded request: the agent's run, and then what follows it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np

from castclaw_gui.agent import retrieval
from castclaw_gui.agent.baseline import publish_statement_changes
from castclaw_gui.agent.loop import run_agent_loop
from castclaw_gui.agent.run import Run
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.operations import Blend
from castclaw_gui.domain.planning.products import ProductStatement
from castclaw_gui.panel.plan.planner import Planner
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event, Payload
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.query.change_preview import compare_forecasts, get_point_forecast
from castclaw_gui.query.status.movement import describe_movement
from castclaw_gui.query.track_record.update_review import build_change_event
from castclaw_gui.session.dialogue.blend import carry_over_blend
from castclaw_gui.session.dialogue.command_kinds import is_immediate, needs_run
from castclaw_gui.session.operation_runner import OperationRunner
from castclaw_gui.session.statements import get_state_before_last_change


@dataclass(frozen=True)
class RequestRunner:
    """Executes commands that `RequestIntake` has recorded."""

    record: Record
    pause: threading.Event
    create_run: Callable[[], Run]
    """Returns a run on the current task."""
    get_planner: Callable[[], Planner]
    """Returns the planner of the current task, which has many series."""
    operations: OperationRunner
    waiting_commands: list[cmd.Command]
    """The commands that follow a run which a later request has paused. They outlast the runner."""

    def run_commands(
        self, commands: list[cmd.Command], is_ready: bool, before: State
    ) -> Iterator[Event[Payload]]:
        """Execute `commands`, and yield each event once it is saved.

        The agent runs only if `is_ready`. `before` is the state that preceded the request. A stop
        command raises `CancelledError`.
        """
        for command in commands:
            if isinstance(command, cmd.Search):
                yield from retrieval.run_search(self.create_run(), command)
        if cmd.Stop() in commands:
            yield from self.operations.run_commands(list(filter(is_immediate, commands)))
            raise CancelledError
        if needs_run(commands) or not self.record.state.active:
            self._carry_over_blend(before, commands)
            yield from self.record.save()
            yield from self._run_agent(commands, is_ready)
            if change := build_change_event(self.record.state):
                self.record.add_event(change, self.record.state.fresh_start_id)
            self._report_movement(before, commands)
            yield from self.record.save()
            self.waiting_commands.extend(commands)
            if self.pause.is_set() and self.record.state.is_unfinished:
                return
            commands = self.waiting_commands.copy()
            self.waiting_commands.clear()
        yield from self.operations.run_commands(commands)

    def _run_agent(self, commands: list[cmd.Command], is_ready: bool) -> Iterator[Event[Payload]]:
        state = self.record.state
        if state.task is None:
            return
        if is_ready and (state.stop_event is None or cmd.Keep() in commands):
            if not state.task.by:
                yield from run_agent_loop(self.create_run(), self.pause)
                return
            # These import 40 modules, which a command on one series does not need.
            from castclaw_gui.panel.panel_loop import run_panel_loop
            from castclaw_gui.panel.scenarios import publish_event_scenarios

            yield from run_panel_loop(self.create_run(), self.get_planner(), self.pause)
            if self.record.state.active and self.record.state.stop_event:
                yield from publish_event_scenarios(self.create_run())
        elif state.active and state.stop_event is None and not state.task.by:
            yield from publish_statement_changes(self.create_run())

    def _carry_over_blend(self, before: State, commands: list[cmd.Command]) -> None:
        """Keep the analyst's blend through an update or a change of the same target's task."""
        state = self.record.state
        if state.fresh_start_id == before.fresh_start_id or state.find_last_event(
            ev.RecipeAdopted, state.fresh_start_id
        ):
            return
        source = get_state_before_last_change(before) if cmd.Undo() in commands else before
        if (
            (recipe := source.pinned_recipe)
            and source.task
            and state.task
            and (source.data_start_id, source.task.target)
            == (state.data_start_id, state.task.target)
        ):
            carry_over_blend(self.create_run(), recipe)

    def _report_movement(self, before: State, commands: list[cmd.Command]) -> None:
        """Say what the analyst's overrides, limits and withdrawals moved, in the target's units."""
        state = self.record.state
        edits = (
            cmd.Override
            | cmd.Constraint
            | ProductStatement
            | cmd.Withdraw
            | cmd.Adopt
            | cmd.Undo
            | Blend
        )
        is_settled = (
            before.stop_event and state.stop_event and before.fresh_start_id == state.fresh_start_id
        )
        if not (is_settled and state.active and before.active):
            return
        if state.active.id == before.active.id and not any(isinstance(c, edits) for c in commands):
            return
        old, new = get_point_forecast(before), get_point_forecast(state)
        if old and new and np.array_equal(old.rows, new.rows):
            text = describe_movement(state, compare_forecasts(old, new))
            reply = ev.ReplySent(title="Changed", text=text, evidence=(state.active.event.id,))
            self.record.add_event(reply, state.get_last_id(ev.CommandsParsed))
