import shutil
import threading

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from PySide6.QtCore import QThread, QTimer

from castclaw_gui.charts.chart import BandMark
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.project import events as ev
from castclaw_gui.session.session import Session
from tests.desktop import wait_until
from tests.synthetic import generate_series, write_csv


@pytest.fixture
def shared_executor():
    """Let each window start and end its own worker process, as in the application."""


@pytest.mark.slow
def test_a_dropped_file_is_forecast_exported_and_reopened(
    open_window, shared, tmp_path, monkeypatch
):
    driver, file = open_window(None), shutil.copy(shared / "epf" / "NP.csv", tmp_path)
    threads, handle = set(), Session.handle_request
    monkeypatch.setattr(
        Session, "handle_request", lambda *a: threads.add(QThread.currentThread()) or handle(*a)
    )
    plot = driver.workspace.forecast.plot

    driver.drop_files(file)
    driver.wait_until_idle()
    assert "52,416 rows, one every hour" in driver.chat_text
    assert plot.isVisible() and plot.chart.axis.format_label(52_415) == "Mon 2018-12-24 23:00"
    assert "Rules only" in driver.window.status_bar.llm_button.text()
    assert "Ollama" in driver.window.status_bar.llm_button.text()

    assert driver.send_message("forecast OT").task is None
    assert "How far ahead" in driver.chat_text and driver.find_buttons(
        "24 hours", driver.workspace.chat
    )

    driver.workspace.timeline.mode.setCurrentText("Every step, in order")
    snapshots, timer = set(), QTimer(interval=10)
    timer.timeout.connect(
        lambda: (
            driver.state.is_unfinished
            and snapshots.add((len(driver.workspace.timeline.list_model.rows), plot.chart))
        )
    )
    timer.start()
    state = driver.send_message("forecast OT for the next 24 hours, 24 validation windows")
    timer.stop()
    assert threads == {driver.window.agent_thread}
    assert len({entries for entries, _ in snapshots}) > 3
    assert any(isinstance(mark, BandMark) for _, chart in snapshots for mark in chart.marks)
    driver.click_button("Other settings")
    assert (
        "\n24 hours\n" in driver.chat_text
        and "MAE *" in driver.chat_text
        and "* proposed" in driver.chat_text
    )

    titles = [row.title for row in driver.workspace.timeline.list_model.rows]
    assert {"Check: residuals", "Check: constraints"} <= set(titles)
    state = driver.send_message("I think evenings run 10% higher")
    assert any(v.forecast.verdict and v.forecast.verdict.p_value for v in state.versions)

    driver.click_button("Export CSV")
    driver.submit_form(shape="For programs: ISO 8601 times and commas")
    driver.choose_file(tmp_path / "f.csv")
    driver.click_button("PDF report")
    driver.choose_file(tmp_path / "r.pdf")
    state = driver.wait_until_idle()
    table, point = pd.read_csv(tmp_path / "f.csv"), state.load_forecast_arrays(state.active).point
    assert table["time"].iloc[[0, -1]].tolist() == ["2018-12-25T00:00:00", "2018-12-25T23:00:00"]
    assert np.allclose(table["forecast"], point.round(2)) and (table["q10"] < table["q90"]).all()
    report = " ".join(page.extract_text() for page in PdfReader(tmp_path / "r.pdf").pages)
    for expected in ("NP.csv", "analogue-kernel", "Tested forecasts", "Decision:", "user input"):
        assert expected in report
    assert "Written: f.csv, r.pdf" in driver.read_labels(driver.workspace.decision)

    status, project = driver.workspace.status.status, driver.window.path
    driver.window.close()
    moved = shutil.move(project, tmp_path / "moved.castclaw")
    (tmp_path / "NP.csv").unlink()
    driver = open_window()
    driver.drop_files(moved)
    reopened = driver.wait_until_idle()
    assert [e.hash for e in reopened.events] == [e.hash for e in state.events]
    assert driver.workspace.status.status.headline == status.headline
    assert any(
        np.array_equal(getattr(m, "y", ()), point)
        for m in driver.workspace.forecast.plot.chart.marks
    )
    assert driver.open_tab(driver.workspace.data).table.table_model.rowCount() == 52_416
    state = driver.send_and_apply("never above 48")
    assert state.load_forecast_arrays(state.active).point.max() == 48


@pytest.fixture
def start_blocked_run(tmp_path, monkeypatch):
    """Return a function that starts a run, which blocks at its first version until interrupted."""
    handle_request, is_blocked = Session.handle_request, threading.Event()

    def handle_and_block(session, request):
        for event in handle_request(session, request):
            yield event
            if session.record.state.active and not is_blocked.is_set():
                is_blocked.set()
                while not (session.cancel.wait(0.01) or session.pause.is_set()):
                    pass

    def start_run(driver):
        table = generate_series(rows=40 * 24).drop(columns="plan")
        driver.drop_files(write_csv(table, tmp_path / "load.csv"))
        driver.wait_until_idle()
        driver.workspace.view_model.send_commands(
            TaskCommand(target="load", horizon=24, models=("ridge", "seasonal-naive"))
        )
        wait_until(lambda: is_blocked.is_set() and driver.state.active)
        assert driver.state.is_unfinished

    monkeypatch.setattr(Session, "handle_request", handle_and_block)
    return start_run


def test_stop_keeps_the_last_version_active(driver, start_blocked_run):
    start_blocked_run(driver)
    driver.click_button("Stop", driver.window.status_bar)
    state = driver.wait_until_idle()
    assert state.stop_event.payload.stop == "user" and state.active
    assert not driver.find_buttons("Stop", driver.window.status_bar)
    driver.trigger_action("Resume")
    assert driver.wait_until_idle().stop_event.payload.stop != "user"


@pytest.mark.slow
def test_a_message_during_a_run_is_applied_and_the_run_finishes(driver, start_blocked_run):
    start_blocked_run(driver)
    state = driver.send_and_apply("never above 500")
    assert state.load_forecast_arrays(state.active).point.max() == 500
    assert state.stop_event.payload.stop != "user" and state.list_events(ev.CheckCompleted)


@pytest.mark.slow
def test_closing_during_a_run_persists_the_displayed_events(open_window, start_blocked_run):
    driver = open_window()
    start_blocked_run(driver)
    displayed_events, project = driver.state.events, driver.window.path
    driver.window.close()
    assert not [t for t in threading.enumerate() if t.name.startswith("castclaw-background")]
    driver = open_window()
    driver.click_button(project.stem, driver.window.welcome_page)
    assert driver.wait_until_idle().events[: len(displayed_events)] == displayed_events
