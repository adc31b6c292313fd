import gc
import threading
from contextlib import closing

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.forecasting.executors import SubprocessExecutor
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.ui.window import MainWindow
from tests.analyst import Analyst
from tests.desktop import WindowDriver, list_compute_processes
from tests.saved_projects import (  # noqa: F401
    analyst,
    copy_project,
    panel_analyst,
    store_analyst,
    vendor_table,
)
from tests.synthetic import generate_series, write_csv


class SharedExecutor(SubprocessExecutor):
    """Keeps its worker process when a window or project closes, which saves the next start-up."""

    def close(self):
        pass


@pytest.fixture(scope="module")
def shared_executor():
    """Yield the executor of all windows in a module. Override it with None to give each its own."""
    yield (executor := SharedExecutor())
    SubprocessExecutor.close(executor)
    assert not list_compute_processes()


@pytest.fixture
def open_window(qapp, isolated_home, shared_executor, monkeypatch):
    """Return a window factory. Fail on a logged error or a leaked widget, thread or process."""
    from castclaw_gui.system import paths
    from castclaw_gui.ui import project_controller

    if shared_executor:
        monkeypatch.setattr(project_controller, "SubprocessExecutor", lambda: shared_executor)
    widget_count, threads, windows = len(qapp.allWidgets()), set(threading.enumerate()), []

    def create_driver(llm="off", before_loading=lambda window: None):
        windows.append(window := MainWindow(llm))
        window.resize(1366, 768)
        window.show()
        before_loading(window)
        return WindowDriver(window)

    gc.disable()  # As the application does.
    gc.freeze()  # The final collection then scans only this test's objects.
    yield create_driver
    for window in windows:
        window.close()
        assert not window.agent_thread.isRunning()
        window.deleteLater()
    for _ in range(2):
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    gc.collect()
    gc.unfreeze()
    log = paths.get_home_directory() / "errors.log"
    assert not log.exists(), log.read_text()
    assert len(qapp.allWidgets()) <= widget_count, qapp.topLevelWidgets()
    assert len(list_compute_processes()) <= bool(shared_executor)
    for thread in set(threading.enumerate()) - threads:
        is_shared = shared_executor and thread.name == "castclaw-worker-reader"
        if not is_shared and not isinstance(thread, threading._DummyThread):
            thread.join(5)
            assert not thread.is_alive()


@pytest.fixture
def driver(open_window):
    return open_window()


@pytest.fixture
def plan_file(tmp_path):
    """A CSV file whose plan column is too low in the evenings."""
    table = generate_series(seed=1, rows=90 * 24)
    table.loc[table.index.hour.isin([17, 18, 19, 20]), "plan"] -= 25
    return write_csv(table, tmp_path / "plant.csv")


@pytest.fixture
def forecast_driver(driver, plan_file):
    """A driver whose project has a revised version of that plan, with no model to train."""
    # Built in this process, the project saves each test the start of a worker process.
    builder = Analyst(plan_file.parent, project := plan_file.with_suffix(".castclaw"))
    task = TaskCommand(target="load", horizon=24, prior_column="plan", models=("prior",))
    with closing(builder.session):
        builder.send_request(Request([Attachment(plan_file)]))
        assert builder.send_commands(task).stop_event.payload.decision == "revise"
    driver.drop_files(project)
    driver.wait_until_idle()
    return driver
