"""The worker process: results, errors, limits and clean-up."""

import operator
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from functools import partial

import psutil
import pytest

from castclaw_gui.system.worker_main import request_from_parent
from castclaw_gui.system.worker_process import (
    LimitExceededError,
    ResourceLimits,
    WorkerExitedError,
    WorkerProcess,
)


def make_function(code):
    return partial(exec, code, {})


@pytest.fixture
def worker(tmp_path):
    with (tmp_path / "output").open("wb") as output:
        process = WorkerProcess("os", directory=tmp_path, output=output, track_descendants=True)
        with closing(process):
            yield process


def test_one_child_serves_results_errors_and_requests(worker, tmp_path):
    pid = worker.call(os.getpid)
    with pytest.raises(ZeroDivisionError):
        worker.call(partial(operator.truediv, 1, 0))
    worker.call(make_function("import sys; print('read', repr(sys.stdin.read()))"))
    payload = b"x" * 10**7
    assert worker.call(partial(request_from_parent, payload), on_request=len) == len(payload)
    assert worker.call(os.getpid) == pid != os.getpid()
    assert (tmp_path / "output").read_text() == "read ''\n"


def test_posted_functions_run_in_order_and_send_no_reply(worker):
    large_code = f"import os; os.environ['POSTED'] = 'a' # {'x' * 10**6}"
    worker.post(make_function(large_code))
    worker.post(partial(operator.truediv, 1, 0))
    worker.post(make_function("import os; os.environ['POSTED'] += 'b'"))
    assert worker.call(partial(os.getenv, "POSTED")) == "ab"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("resource", "limit", "code"),
    [
        ("wall_seconds", 0.2, "import time; time.sleep(60)"),
        ("cpu_seconds", 0.2, "while True: pass"),
        ("memory_bytes", 10**8, "import time; data = b'x' * 2 * 10**8; time.sleep(60)"),
        ("output_bytes", 10**5, "while True: print('x' * 1000)"),
    ],
)
def test_exceeding_a_limit_kills_the_child_and_the_next_call_restarts_it(
    worker, resource, limit, code
):
    child = psutil.Process(worker.call(os.getpid))
    with pytest.raises(LimitExceededError) as raised:
        worker.call(make_function(code), ResourceLimits(**{resource: limit}))
    assert raised.value.resource == resource
    assert not child.is_running()
    assert worker.call(partial(abs, -1)) == 1


def test_cpu_seconds_exclude_earlier_calls_and_sleep(worker):
    worker.call(make_function("import time\nwhile time.process_time() < 0.5: pass"))
    assert worker.call(partial(time.sleep, 0.5), ResourceLimits(cpu_seconds=0.3)) is None


def test_cancellation_kills_the_child_and_its_descendants(worker):
    command = [sys.executable, "-c", "import time; time.sleep(60)"]
    code = f"__import__('subprocess').Popen({command!r}).pid"
    descendant = psutil.Process(worker.call(partial(eval, code, {})))
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(CancelledError):
        worker.call(partial(time.sleep, 60), cancel=cancel)
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while descendant.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline


def test_memory_of_descendants_counts_towards_the_limit(worker):
    command = [sys.executable, "-c", "import time; data = b'x' * 2 * 10**8; time.sleep(60)"]
    with pytest.raises(LimitExceededError, match="memory_bytes"):
        worker.run_until_exit(partial(subprocess.run, command), ResourceLimits(memory_bytes=10**8))


def test_an_exit_during_a_call_is_an_error(worker):
    with pytest.raises(WorkerExitedError):
        worker.call(partial(os._exit, 0))
    assert not worker.is_started


def test_run_until_exit_joins_threads_and_returns_the_exit_status(worker, tmp_path):
    code = "import threading; threading.Timer(0.2, print, ['joined']).start(); raise SystemExit(7)"
    assert worker.run_until_exit(make_function(code)) == 7
    assert (tmp_path / "output").read_text() == "joined\n"
    assert worker.run_until_exit(make_function("pass")) == 0
