"""The agent as the window and the command line see it: requests in, events out."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path

from castclaw_gui.agent import progress, stopping
from castclaw_gui.agent.run import ModelFailedError, Run
from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.commands import Command
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.executors import Executor, InProcessExecutor
from castclaw_gui.forecasting.postprocess.constraint_solver import InfeasibleConstraintsError
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.plan.planner import Planner
from castclaw_gui.project import events as ev
from castclaw_gui.project.brief_note import add_note_event
from castclaw_gui.project.events import Event, Payload
from castclaw_gui.project.record import Record
from castclaw_gui.session import auxiliary_commands
from castclaw_gui.session.concurrent_answers import ConcurrentAnswer, interpret_read_only
from castclaw_gui.session.dialogue.command_kinds import needs_run
from castclaw_gui.session.dialogue.export_target import add_export_event
from castclaw_gui.session.dialogue.front_end import FrontEnd
from castclaw_gui.session.operation_runner import OperationRunner
from castclaw_gui.session.request import Request
from castclaw_gui.session.request_intake import RequestIntake
from castclaw_gui.session.request_runner import RequestRunner
from castclaw_gui.system.errors import InvalidInputError

logger = logging.getLogger(__name__)


class Session:
    """Handles requests on one record. Only one thread may call its methods.

    Any thread may set `cancel`, which stops the run, or `pause`, which suspends it for the next
    request. The caller clears both.
    """

    def __init__(
        self, record: Record, model: LanguageModel, compute: Executor | None = None
    ) -> None:
        self.record, self.model = record, model
        self.compute = compute or InProcessExecutor()
        self.cancel, self.pause = threading.Event(), threading.Event()
        self.front_end = FrontEnd()
        self._waiting_commands: list[Command] = []
        self._evaluator: tuple[int, Evaluator] | None = None
        self._planner: Planner | None = None

    def handle_request(self, request: Request) -> Iterator[Event[Payload]]:
        """Record and execute `request`, and yield each event once it is saved.

        If `InvalidInputError` is raised before the first event, the record is unchanged.
        """
        record, start_time = self.record, time.monotonic()
        try:
            before = record.state
            commands, is_ready = self._create_intake().record_request(request)
            commands = auxiliary_commands.run_analyses(
                record, self._create_run, commands, request.script
            )
            if needs_run(commands):
                yield from record.save()
            operations = self._create_operation_runner(request)
            runner = RequestRunner(
                record,
                self.pause,
                self._create_run,
                self._get_planner,
                operations,
                self._waiting_commands,
            )
            yield from runner.run_commands(commands, is_ready, before)
        except CancelledError:
            logger.info("The request was cancelled")
            self._waiting_commands.clear()
            record.discard()
            if record.state.task:
                yield from stopping.record_user_stop(self._create_run())
        except ModelFailedError:
            failure_text = record.state.list_events(ev.ModelFailed)[-1].payload.text
            raise InvalidInputError(
                f"{failure_text} The forecast rests on it; choose other models."
            ) from None
        except InfeasibleConstraintsError:
            raise InvalidInputError(
                "The forecast's constraints cannot all hold; change the task."
            ) from None
        finally:
            record.discard()
            logger.info("A request took %.3f s", time.monotonic() - start_time)

    def answer_concurrently(
        self, request: Request, model: LanguageModel, cancel: threading.Event
    ) -> ConcurrentAnswer | None:
        """Answer a read-only message from the saved events, and record nothing.

        Unlike the other methods, any thread may call this during a run, with a `model` of its own.
        Return None if the message needs `handle_request`.
        """
        session = Session(self.record.fork(), model)
        session.cancel, session.front_end = cancel, self.front_end
        before = session.record.state
        interpretation = interpret_read_only(request, before, model, cancel)
        if interpretation is None:
            return None
        commands, _ = session._create_intake().record_request(request, interpretation)
        deque(session._create_operation_runner(request).run_commands(commands), maxlen=0)
        if session.record.state.find_last_event(ev.QuestionAsked, len(before.events)):
            return None
        return ConcurrentAnswer(session.record.state, len(before.events))

    def record_export(self, path: Path, content: bytes) -> Iterator[Event[Payload]]:
        """Record that `content` was written to `path`, and yield the saved event."""
        add_export_event(self.record, path, content)
        yield from self.record.save()

    def record_note(self, text: str) -> Iterator[Event[Payload]]:
        """Record `text` as the note for the brief, and yield the saved event, if any."""
        add_note_event(self.record, text)
        yield from self.record.save()

    def estimate_remaining_seconds(self) -> float | None:
        """Return the estimated seconds left in an unfinished run, or None."""
        return (
            progress.estimate_remaining_seconds(self._create_run())
            if self.record.state.is_unfinished
            else None
        )

    def close(self) -> None:
        """Close the executor and the record."""
        self.compute.close()
        self.record.close()

    def _create_intake(self) -> RequestIntake:
        path = self.record.path
        # The window's working directory means nothing to its user.
        directory = path.parent if path and self.front_end.on_view else Path.cwd()
        return RequestIntake(
            self.record,
            self.model,
            self.compute,
            self.cancel,
            self._create_run,
            self._get_planner,
            directory,
        )

    def _create_operation_runner(self, request: Request) -> OperationRunner:
        return OperationRunner(
            self.record,
            self.model,
            self.compute,
            self.cancel,
            self._create_run,
            self.front_end,
            request.series,
        )

    def _get_planner(self) -> Planner:
        task, evaluator = self.record.state.task, self._create_run().evaluator
        assert task
        panel = self._planner.panel if self._planner else None
        if not (self._planner and panel and panel.evaluator is evaluator and panel.task == task):
            self._planner = Planner(Panel(task, evaluator))
        return self._planner

    def _create_run(self) -> Run:
        state = self.record.state
        assert state.task and state.dataset
        if self._evaluator is None or self._evaluator[0] != state.fresh_start_id:
            evaluator = Evaluator(state.task, state.dataset, load_calendars(state))
            evaluator.set_window_count(state.window_count)
            self._evaluator = state.fresh_start_id, evaluator
        return Run(self.record, self._evaluator[1], self.compute, self.model, self.cancel)
