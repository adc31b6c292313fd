"""Sends typed messages to the agent's thread, except questions that arrive during a run."""

from collections import deque

from PySide6.QtCore import QObject, Signal

from castclaw_gui.session.concurrent_answers import ConcurrentAnswer
from castclaw_gui.session.request import Request
from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.view_model import ProjectViewModel


class MessageRouter(QObject):
    """Answers read-only messages on a thread of its own while the agent is busy, in their order."""

    answered = Signal(object)
    """A `ConcurrentAnswer`, which the record gains once the agent is free."""

    def __init__(self, view_model: ProjectViewModel, parent: QObject) -> None:
        super().__init__(parent)
        self._view_model, self._requests = view_model, deque[Request]()
        self._runner = BackgroundRunner(self)
        # The agent's thread meets the same error, and reports it.
        self._runner.failed.connect(lambda _: self._finish_request(None))
        view_model.project_replaced.connect(self._drop_requests)
        self._is_dropped = False

    def send_message(self, text: str) -> None:
        """Send `text` about the selected series."""
        self._requests.append(Request(message=text, series=self._view_model.selected_series))
        if len(self._requests) == 1:
            self._start_request()

    def _start_request(self) -> None:
        agent_thread, request = self._view_model.agent_thread, self._requests[0]
        controller, self._is_dropped = agent_thread.controller, False
        # A question must not overtake a change that has yet to start.
        if controller and agent_thread.is_busy and not agent_thread.has_queued_request:
            self._runner.submit(
                lambda: controller.answer_concurrently(request, self._runner.cancel_event),
                self._finish_request,
            )
        else:
            self._finish_request(None)

    def _finish_request(self, answer: ConcurrentAnswer | None) -> None:
        request = self._requests.popleft()
        if answer and not self._is_dropped:
            self.answered.emit(answer)
            self._view_model.agent_thread.submit_job(
                lambda controller: controller.record_answer(answer), is_pausing=False
            )
        elif not self._is_dropped:
            self._view_model.send_request(request)
        if self._requests:
            self._start_request()

    def _drop_requests(self) -> None:
        """Forget the messages to the project that has been closed."""
        self._is_dropped = True
        while len(self._requests) > 1:
            self._requests.pop()
