"""Runs work off the GUI thread. That work never uses the session."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from castclaw_gui.system.error_reporting import report_error


class BackgroundRunner(QObject):
    """Runs one function at a time on a thread, and delivers only the latest job's result."""

    failed = Signal(str)
    _finished = Signal(int, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.cancel_event = threading.Event()
        self.is_busy = False
        self._executor = ThreadPoolExecutor(1, "castclaw-background")
        self._latest_job_id, self._is_closed = 0, False
        self._finished.connect(self._deliver_result, Qt.ConnectionType.QueuedConnection)

    def submit[T](self, function: Callable[[], T], callback: Callable[[T], object]) -> None:
        """Call `function` on the thread, then pass its result to `callback` on the GUI thread."""
        if not self._is_closed:
            self._latest_job_id += 1
            self.is_busy = True
            self.cancel_event.clear()
            job = partial(self._run_job, self._latest_job_id, function, callback)
            # A pending paint goes first: it would wait for the job's GIL hundreds of times.
            QTimer.singleShot(0, self, lambda: self._is_closed or self._executor.submit(job))

    def close(self) -> None:
        """Cancel pending jobs, discard their results and join the thread."""
        self._latest_job_id, self._is_closed, self.is_busy = -1, True, False
        self.cancel_event.set()
        self._executor.shutdown(cancel_futures=True)

    def _run_job[T](
        self, job_id: int, function: Callable[[], T], callback: Callable[[T], object]
    ) -> None:
        if job_id != self._latest_job_id:
            return
        outcome: Callable[[], object] | str
        try:
            outcome = partial(callback, function())
        except CancelledError:
            outcome = ""
        except BaseException as error:
            outcome = report_error(error)
        self._finished.emit(job_id, outcome)

    def _deliver_result(self, job_id: int, outcome: Callable[[], object] | str) -> None:
        if job_id == self._latest_job_id:
            self.is_busy = False
            if isinstance(outcome, str):
                self.failed.emit(outcome)
            else:
                outcome()


def close_runners(owner: QObject) -> None:
    """Close every `BackgroundRunner` that descends from `owner`."""
    for runner in owner.findChildren(BackgroundRunner):
        runner.close()
