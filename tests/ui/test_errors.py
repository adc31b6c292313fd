"""Unexpected exceptions in each thread and process of the window."""

import operator
import sys
import threading
from functools import partial

import pytest
from PySide6.QtCore import QTimer

from castclaw_gui.session.verification.verifier import list_faults
from castclaw_gui.system import paths
from castclaw_gui.ui.launch import install_exception_hooks
from tests.desktop import list_compute_processes, wait_until


class PanicError(BaseException):
    """Derives from `BaseException`, like the panic of a Rust library."""


def raise_error(error_type, value, *_):
    raise error_type(value)


@pytest.mark.slow
@pytest.mark.qt_no_exception_capture
def test_unexpected_errors_are_logged_without_data_and_leave_the_project_intact(
    forecast_driver, tmp_path, monkeypatch
):
    window, log = forecast_driver.window, paths.get_home_directory() / "errors.log"
    value, before = str(forecast_driver.state.dataset.columns["load"][0]), window.path.read_bytes()
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    install_exception_hooks(window)

    def fail_in_child(controller):
        controller.export_with_renderer(tmp_path / "f.csv", operator.attrgetter(value))

    def kill_child(controller):
        controller.prepare_worker()
        for child in list_compute_processes():
            child.kill()
        fail_in_child(controller)

    submit = window.agent_thread.submit_job
    for error_type, trigger_error in {
        "KeyError": lambda: QTimer.singleShot(0, partial(raise_error, KeyError, value)),
        "IndexError": threading.Thread(target=raise_error, args=(IndexError, value)).start,
        "ValueError": lambda: submit(partial(raise_error, ValueError, value)),
        "PanicError": lambda: submit(partial(raise_error, PanicError, value)),
        "AttributeError": lambda: submit(fail_in_child),
        "WorkerExitedError": lambda: submit(kill_child),
    }.items():
        trigger_error()
        wait_until(
            lambda error_type=error_type: (
                f"an unexpected {error_type}; what was saved" in forecast_driver.chat_text
            ),
            60,
        )
        assert error_type in log.read_text() and window.isVisible()
    forecast_driver.wait_until_idle()
    assert "in _render_project" in log.read_text() and "in raise_error" in log.read_text()
    assert value not in log.read_text()
    assert window.path.read_bytes() == before
    assert forecast_driver.send_message("never above 600").stop_event and not list_faults(
        window.path
    )
    log.unlink()


@pytest.mark.slow
def test_an_error_that_recurs_at_every_repaint_is_shown_once(forecast_driver):
    for _ in range(5):
        forecast_driver.window.report_exception(KeyError())
    forecast_driver.wait_until_idle()
    assert forecast_driver.chat_text.count("unexpected KeyError") == 1
    (paths.get_home_directory() / "errors.log").unlink()
