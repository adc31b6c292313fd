"""Runs functions in a child process that is killed on cancellation or at a resource limit."""

import atexit
import logging
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import psutil

from castclaw_gui.system import worker_main
from castclaw_gui.system.paths import PYTHON_COMMAND
from castclaw_gui.system.worker_main import MessageKind

POLL_SECONDS = 0.02
LOW_PRIORITY_NICENESS = 10
BOOTSTRAP_CODE = (
    "import sys; module, *sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
    f"from {worker_main.__name__} import serve_requests; serve_requests(module)"
)

logger = logging.getLogger(__name__)

Resource = Literal["wall_seconds", "cpu_seconds", "memory_bytes", "output_bytes"]


@dataclass(frozen=True)
class ResourceLimits:
    """Limits one call. Usage is sampled every POLL_SECONDS, which works on every platform."""

    wall_seconds: float = math.inf
    cpu_seconds: float = math.inf
    """Excludes the worker's start-up."""
    memory_bytes: float = math.inf
    """Resident memory, including what earlier calls left allocated."""
    output_bytes: float = math.inf
    """The size of the worker's `output` file."""


NO_LIMITS = ResourceLimits()


class LimitExceededError(Exception):
    """Reports that the worker was killed for exceeding a limit."""

    def __init__(self, resource: Resource, limit: float) -> None:
        super().__init__(f"the worker process exceeded {resource}={limit:g}")
        self.resource = resource


class WorkerExitedError(Exception):
    """Reports that the worker exited before it returned a result."""


class WorkerProcess:
    """Runs picklable functions in one child process, one at a time. It is not thread-safe.

    The child starts on first use and again after it was killed, and never outlives this process.

    Args:
        preload_module: The module that the child imports at start-up.
        environment: Variables to add to the child's environment.
        directory: The child's working directory.
        output: The file or `subprocess.DEVNULL` for the child's stdout and stderr. By default,
            this process's stderr.
        track_descendants: Whether the child's own subprocesses count towards `memory_bytes`, and
            are killed even if the child exits first. This scans the process table at each poll.
        low_priority: Whether the child yields the processor to this process.
    """

    def __init__(
        self,
        preload_module: str,
        *,
        environment: Mapping[str, str] | None = None,
        directory: Path | None = None,
        output: IO[bytes] | int | None = None,
        track_descendants: bool = False,
        low_priority: bool = False,
    ) -> None:
        self._is_low_priority = low_priority
        self._last_writer: threading.Thread | None = None
        self._preload_module, self._environment = preload_module, dict(environment or {})
        self._directory, self._track_descendants = directory, track_descendants
        # Under pythonw there is no stderr to inherit.
        self._output = subprocess.DEVNULL if output is None and not sys.__stderr__ else output
        self._child: subprocess.Popen[bytes] | None = None
        # In a virtual environment on Windows, the child is only a launcher of the interpreter.
        self._interpreter: psutil.Process | None = None
        self._descendants: set[psutil.Process] = set()
        self._start_time = self._start_cpu_seconds = 0.0
        _workers.add(self)

    @property
    def is_started(self) -> bool:
        """Return whether the next call reuses the child, and so the state of earlier calls."""
        return self._child is not None

    def start(self) -> None:
        """Start the child unless it is started, without waiting for it."""
        if self._child:
            return
        search_path = [str(Path(entry).absolute()) for entry in sys.path]
        self._child = subprocess.Popen(
            [*PYTHON_COMMAND, "-c", BOOTSTRAP_CODE, self._preload_module, *search_path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            cwd=self._directory,
            env=os.environ | self._environment,
        )
        if self._is_low_priority:
            with suppress(psutil.Error):
                priority = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", LOW_PRIORITY_NICENESS)
                psutil.Process(self._child.pid).nice(priority)
        logger.info("Started worker %d for %s", self._child.pid, self._preload_module)
        assert self._child.stdout
        self._replies = replies = queue.SimpleQueue[bytes]()
        worker_main.start_reader(self._child.stdout, replies.put, lambda: replies.put(b""))

    def call[Result](
        self,
        function: Callable[[], Result],
        limits: ResourceLimits = NO_LIMITS,
        cancel: threading.Event | None = None,
        on_request: Callable[[Any], object] = lambda _: None,
    ) -> Result:
        """Return function's result from the child, or raise its exception.

        on_request answers the child's calls of `request_from_parent`. The child is killed before
        CancelledError, LimitExceededError or WorkerExitedError is raised.
        """
        try:
            self._submit("call", function)
            kind, value = self._receive_message(limits, cancel)
            while kind == "request":
                self._send_message("response", on_request(value))
                kind, value = self._receive_message(limits, cancel)
        except BaseException:
            self.close()
            raise
        if kind == "error":
            raise value
        result: Result = value
        return result

    def post(self, function: Callable[[], object]) -> None:
        """Have the child run `function` before any later call. Its result or error is discarded."""
        self._submit("post", function)

    def run_until_exit(
        self,
        function: Callable[[], object],
        limits: ResourceLimits = NO_LIMITS,
        cancel: threading.Event | None = None,
    ) -> int:
        """Run function as the child's main program, and return the exit status.

        The interpreter shuts down normally: it joins threads, flushes files and prints a traceback.
        """
        try:
            self._submit("run", function)
            assert self._child
            while (status := self._child.poll()) is None:
                with suppress(WorkerExitedError):
                    self._poll_message(timeout=0)
                self._enforce_limits(limits, cancel)
                time.sleep(POLL_SECONDS)
            return status
        finally:
            self.close()

    def close(self) -> None:
        """Kill the child and its descendants."""
        child, self._child, self._interpreter = self._child, None, None
        if child is None:
            return
        if child.poll() is None:
            self._record_descendants(child.pid)
        child.kill()
        while self._descendants:
            with suppress(psutil.Error):
                self._descendants.pop().kill()
        child.wait()
        logger.debug("Worker %d exited with status %d", child.pid, child.returncode)
        assert child.stdin
        with suppress(OSError):
            child.stdin.close()

    def _submit(self, kind: MessageKind, function: Callable[[], object]) -> None:
        self.start()
        self._start_time, self._start_cpu_seconds = time.monotonic(), self._get_cpu_seconds()
        self._send_message(kind, function)

    def _send_message(self, kind: MessageKind, value: object) -> None:
        assert self._child and self._child.stdin
        stream, message = self._child.stdin, worker_main.encode_message(kind, value)

        def write_in_order(previous_writer: threading.Thread | None) -> None:
            if previous_writer:
                previous_writer.join()
            worker_main.write_message(stream, message)

        # A large message blocks until the child reads it, which must not delay cancellation.
        writer = threading.Thread(target=write_in_order, args=[self._last_writer], daemon=True)
        writer.start()
        self._last_writer = writer

    def _receive_message(
        self, limits: ResourceLimits, cancel: threading.Event | None
    ) -> tuple[MessageKind, Any]:
        while not (message := self._poll_message(POLL_SECONDS)):
            self._enforce_limits(limits, cancel)
        return message

    def _poll_message(self, timeout: float) -> tuple[MessageKind, Any] | None:
        try:
            message = self._replies.get(timeout=timeout)
        except queue.Empty:
            return None
        if not message:
            raise WorkerExitedError("the worker process exited unexpectedly")
        kind, value = pickle.loads(message)
        if kind != "started":
            return kind, value
        with suppress(psutil.Error):
            self._interpreter = psutil.Process(value)
        self._start_cpu_seconds = self._get_cpu_seconds()
        return None

    def _enforce_limits(self, limits: ResourceLimits, cancel: threading.Event | None) -> None:
        if cancel and cancel.is_set():
            raise CancelledError
        if self._track_descendants and self._interpreter:
            self._record_descendants(self._interpreter.pid)
        usage: dict[Resource, Callable[[], float]] = {
            "wall_seconds": lambda: time.monotonic() - self._start_time,
            "cpu_seconds": lambda: self._get_cpu_seconds() - self._start_cpu_seconds,
            "memory_bytes": self._get_memory_bytes,
            "output_bytes": self._get_output_bytes,
        }
        for resource, get_usage in usage.items():
            limit = getattr(limits, resource)
            if limit < math.inf and get_usage() > limit:
                logger.info("A worker exceeded %s=%g", resource, limit)
                raise LimitExceededError(resource, limit)

    def _record_descendants(self, pid: int) -> None:
        with suppress(psutil.Error):
            self._descendants.update(psutil.Process(pid).children(recursive=True))
        self._descendants = {process for process in self._descendants if process.is_running()}

    def _get_cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            if self._interpreter:
                return float(sum(self._interpreter.cpu_times()[:2]))
        return 0.0

    def _get_memory_bytes(self) -> int:
        total = 0
        for process in filter(None, (self._interpreter, *self._descendants)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _get_output_bytes(self) -> int:
        if self._output is None or isinstance(self._output, int):
            return 0
        return os.fstat(self._output.fileno()).st_size


_workers = weakref.WeakSet[WorkerProcess]()


@atexit.register
def _close_workers() -> None:
    for worker in list(_workers):
        worker.close()
