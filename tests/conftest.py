"""Keeps every test away from the user's settings, screen and Ollama server."""

import json
import os
import pickle
import socket
from concurrent.futures import CancelledError
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis.internal.conjecture import providers

# Hypothesis mixes in constants from whichever modules are loaded, which would make a seeded test's
# examples depend on the tests that ran before it.
providers.is_local_module_file = lambda _: False
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

SHARED = Path(os.environ.get("CASTCLAW_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_configure(config):
    """Select the quick tests, unless the command line selects by path, keyword or marker."""
    if not (config.option.file_or_dir or config.option.keyword or config.option.markexpr):
        config.option.markexpr = "not slow and not extras"


@pytest.fixture(scope="session")
def closed_port():
    """Yield a bound loopback port on which nothing listens."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


@pytest.fixture(autouse=True)
def isolated_home(tmp_path_factory, monkeypatch, closed_port):
    monkeypatch.setenv("CASTCLAW_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{closed_port}")


@pytest.fixture(scope="session", autouse=True)
def in_process_batches():
    """Run a panel's batches in this process, which saves starting a worker for each core.

    Yield the function that was replaced.
    """
    from castclaw_gui.panel import batches

    def run_in_process(pending_batches, cancel, pause):
        for batch in pending_batches:
            if cancel.is_set() or pause.is_set():
                raise CancelledError if cancel.is_set() else batches.RunPausedError
            yield batches.run_batch(pickle.loads(pickle.dumps(batch)))

    run_in_parallel = batches._run_in_parallel
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_run_in_parallel", run_in_process)
        yield run_in_parallel


@pytest.fixture
def batch_workers(in_process_batches, monkeypatch):
    """Run a panel's batches in worker processes, as the application does."""
    monkeypatch.setattr("castclaw_gui.panel.batches._run_in_parallel", in_process_batches)


@pytest.fixture(scope="session")
def shared():
    """Return the directory of real data sets, which are not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("the real data sets are absent; set CASTCLAW_TEST_DATA to their path")
    return SHARED


@pytest.fixture
def castclaw(capsys, tmp_path, monkeypatch):
    """Return a function that runs the command line in a temporary directory."""
    from castclaw_gui.cli import main

    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(status=status, out=out, err=err, json=parsed)

    return run_command


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


def fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI: {report.longrepr}"
    return report
