"""Runs tasks in as many threads as the process has cores and memory for."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar

import psutil

MEMORY_BYTES_PER_THREAD = 250_000_000
"""The peak of the largest built-in fit."""

_cancel_events: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancel_events", default=())


def get_thread_count() -> int:
    """Return the number of threads to compute in. The variable OMP_NUM_THREADS limits it."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    counts = [
        os.process_cpu_count() or 1,
        psutil.virtual_memory().available // 2 // MEMORY_BYTES_PER_THREAD,
    ]
    return max(1, min(*counts, int(limit) if limit.isdecimal() else counts[0]))


def check_cancelled() -> None:
    """Raise CancelledError if the `run_tasks` call that runs the current task was cancelled."""
    if any(event.is_set() for event in _cancel_events.get()):
        raise CancelledError


def run_tasks(
    concurrent_tasks: Sequence[Callable[[], None]],
    serial_tasks: Sequence[Callable[[], None]],
    thread_count: int,
    cancel: threading.Event | None,
) -> None:
    """Run `concurrent_tasks` in `thread_count` threads, and `serial_tasks` in the calling one.

    Tasks call `check_cancelled`. An exception or an interrupt cancels them, and none is still
    running when this function returns or raises.
    """
    abort = threading.Event()

    def run_task(task: Callable[[], None]) -> None:
        token = _cancel_events.set((abort, cancel) if cancel else (abort,))
        try:
            check_cancelled()
            task()
        finally:
            _cancel_events.reset(token)

    if thread_count == 1 or len(concurrent_tasks) + len(serial_tasks) == 1:
        concurrent_tasks, serial_tasks = (), (*concurrent_tasks, *serial_tasks)
    with ThreadPoolExecutor(thread_count, "castclaw-task") as executor:
        try:
            futures = [executor.submit(run_task, task) for task in concurrent_tasks]
            for task in serial_tasks:
                run_task(task)
            for future in futures:
                future.result()
        finally:
            abort.set()
