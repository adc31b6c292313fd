"""The thread that owns the project controller, and is the only writer of the project."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QThread, Signal

from castclaw_gui.system.error_reporting import report_error

if TYPE_CHECKING:
    from castclaw_gui.ui.project_controller import ProjectController

type Job = Callable[[ProjectController], object]

PRELOAD_DELAY_SECONDS = 0.7
"""Preloading holds the GIL, so it waits until the panes have shown the last job's result."""


class AgentThread(QThread):
    """Runs jobs in order. A new job pauses the current run, which resumes after the job."""

    loaded = Signal()
    state_changed = Signal(object, object)
    """The project's path, and its state."""
    estimate_changed = Signal(float)
    """The run's estimated remaining seconds."""
    sentence_received = Signal(str)
    view_requested = Signal(object)
    """A `ViewRequest` of a message."""
    failed = Signal(str)
    job_started = Signal(str)
    """The name under which the starting job was submitted."""
    busy_changed = Signal(bool)
    _job_finished = Signal()

    def __init__(self, llm: str | None, parent: QObject) -> None:
        super().__init__(parent)
        self.is_ready = False
        self.controller: ProjectController | None = None
        """Another thread may call only its `answer_concurrently`."""
        self._llm, self._pending_job_count = llm, 0
        self._jobs: queue.SimpleQueue[tuple[Job, str] | None] = queue.SimpleQueue()
        self._cancel, self._pause = threading.Event(), threading.Event()
        self._lock, self._pending_stop_count = threading.Lock(), 0
        self._job_finished.connect(self._decrement_job_count)

    @property
    def is_busy(self) -> bool:
        """Whether any submitted job is unfinished."""
        return self._pending_job_count > 0

    @property
    def has_queued_request(self) -> bool:
        """Whether a job waits for the current run to pause."""
        return self._pause.is_set()

    def submit_job(self, job: Job, name: str = "", *, is_pausing: bool = True) -> None:
        """Queue `job` under `name`. Unless `is_pausing`, it waits for the current run to end."""
        self._pending_job_count += 1
        with self._lock:
            self._jobs.put((job, name))
            if is_pausing:
                self._pause.set()
        if self._pending_job_count == 1:
            self.busy_changed.emit(True)

    def stop_run(self) -> None:
        """Cancel the current run and the runs of the jobs that are queued."""
        if self.is_busy:
            with self._lock:
                self._pending_stop_count += 1
                self._cancel.set()
            self.submit_job(self._finish_stop)

    def close(self) -> None:
        """Cancel all runs, and wait for the thread to end."""
        with self._lock:
            self._pending_stop_count += 1
            self._cancel.set()
            self._jobs.put(None)
        self.wait()

    def _finish_stop(self, controller: ProjectController) -> None:
        with self._lock:
            self._pending_stop_count -= 1
            if not self._pending_stop_count:
                self._cancel.clear()
        controller.stop_paused_run()

    def _decrement_job_count(self) -> None:
        self._pending_job_count -= 1
        if not self.is_busy:
            self.busy_changed.emit(False)

    def run(self) -> None:
        """Create the controller, then run queued jobs until `close` is called."""
        # This import takes as long as starting the window, so it runs off the GUI thread.
        from castclaw_gui.ui.project_controller import ProjectController

        self.controller = controller = ProjectController(
            self._llm,
            self._cancel,
            self._pause,
            self.state_changed.emit,
            self.estimate_changed.emit,
            self.sentence_received.emit,
            self.view_requested.emit,
        )
        self.is_ready = True
        self.loaded.emit()
        while True:
            queued_job = self._wait_for_job(controller)
            if queued_job is None:
                break
            self.job_started.emit(queued_job[1])
            self._clear_pause()
            self._run_reporting_errors(partial(queued_job[0], controller))
            if self._clear_pause():
                self._run_reporting_errors(controller.resume_run)
            self._job_finished.emit()
        controller.close()

    def _wait_for_job(self, controller: ProjectController) -> tuple[Job, str] | None:
        """Return the next entry of the queue, and fill caches while there is none."""
        if self._jobs.empty():
            self._run_reporting_errors(controller.prepare_worker)
        with suppress(queue.Empty):
            return self._jobs.get(timeout=PRELOAD_DELAY_SECONDS)
        self._run_reporting_errors(
            partial(controller.preload_calendars, lambda: not self._jobs.empty())
        )
        return self._jobs.get()

    def _clear_pause(self) -> bool:
        """Clear the pause flag unless a job is queued, and return whether it was cleared."""
        with self._lock:
            if is_queue_empty := self._jobs.empty():
                self._pause.clear()
        return is_queue_empty

    def _run_reporting_errors(self, function: Callable[[], object]) -> None:
        try:
            function()
        except CancelledError:
            return
        except BaseException as error:  # A panic in a Rust library is no Exception.
            self.failed.emit(report_error(error))
