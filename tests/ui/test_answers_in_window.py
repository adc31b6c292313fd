"""Questions and operations that are typed into the window."""

import threading

import pandas as pd
import pytest
from PySide6.QtWidgets import QApplication

from castclaw_gui.charts.chart import LineMark
from castclaw_gui.domain import operations as op
from castclaw_gui.domain.commands import CheckCommand
from castclaw_gui.forecasting.executors import SubprocessExecutor
from castclaw_gui.project import events as ev
from castclaw_gui.session.verification.verifier import list_faults
from castclaw_gui.ui.panes.answer_view import AnswerTableView
from tests.desktop import wait_until
from tests.grid_driver import GridDriver


def read_cells(table):
    model = table.table_model
    columns = range(model.columnCount())
    return [[model.get_text(row, column) for column in columns] for row in range(model.rowCount())]


def list_line_names(plot):
    lines = (mark for mark in plot.chart.marks if isinstance(mark, LineMark))
    return {line.name for line in lines if line.role != "bound"}


def send_commands(driver, *commands):
    driver.workspace.view_model.send_commands(*commands)
    return driver.wait_until_idle()


def open_project(driver, analyst):
    driver.window.open_files([analyst.session.record.path])
    return driver.wait_until_idle()


def test_a_grouped_answer_is_a_table_to_copy_and_a_series_can_be_selected(driver, store_analyst):
    open_project(driver, store_analyst)
    chat, pane = driver.workspace.chat, driver.workspace.series

    driver.send_message("total by region")
    expected = {("North", "2,142"), ("=South", "4,942")}
    for table in (chat.cards[-1].findChild(AnswerTableView), pane.answer_table):
        assert table.isVisible()
        assert {tuple(row[:2]) for row in read_cells(table)} == expected
    assert driver.state.find_last_event(ev.QueryAnswered).payload.interpretation in driver.chat_text
    driver.click_button("Copy table", chat)
    header, *rows = (line.split("\t") for line in QApplication.clipboard().text().splitlines())
    assert {(row[0], row[header.index("value")]) for row in rows} == {
        ("North", "2142"),
        ("'=South", "4942"),
    }

    driver.send_message("show me North")
    assert driver.workspace.view_model.selected_series == pane.plot.chart.title == "North"
    assert {"North / Tea", "North / Milk"} < set(GridDriver(driver).list_names())
    driver.send_message("what is the total for this one?")
    assert "2,142" in driver.read_labels(chat.cards[-1])


@pytest.mark.slow
def test_a_block_is_asked_for_and_operations_act_on_the_window(driver, analyst):
    open_project(driver, analyst)
    workspace = driver.workspace
    stop, version = driver.state.stop_event, driver.state.active
    point = driver.state.load_forecast_arrays(version).point
    driver.send_message("whats base and peak for tomorrow")
    driver.click_button("08:00 to 20:00, every day")
    driver.wait_until_idle()
    cells = read_cells(workspace.chat.cards[-1].findChild(AnswerTableView))
    assert f"{point[8:20].mean():.4g}" in cells[1]

    send_commands(driver, op.NameVersion(name="<b>Plan</b>"))
    label = "<b>Plan</b>"
    driver.click_button("Versions")
    assert read_cells(workspace.decision.table)[-1][:2] == [version.id, label]
    driver.send_message("plot only vendor vs final")
    assert list_line_names(workspace.forecast.plot) == {"plan", label}
    send_commands(driver, op.ShowPlot(layers=("actual",), columns=("temperature",), mode="add"))
    assert list_line_names(workspace.forecast.plot) == {"Actuals", "plan", label}
    assert workspace.forecast.linked_plots[0].chart.title == "temperature"

    send_commands(driver, op.Export(format="svg"), op.Export(path="out"))
    directory = driver.window.path.parent
    wait_until((directory / "plant-chart.svg").exists)
    assert pd.read_csv(directory / "out.csv").forecast.tolist() == pytest.approx(point)
    send_commands(driver, op.OpenView(view="numbers"), op.OpenView(view="override"))
    assert workspace.tabs.currentWidget() is workspace.numbers
    driver.dialog.reject()
    send_commands(driver, op.OpenView(view="series"))
    assert "not available" in driver.read_labels(workspace.chat.cards[-1])
    assert driver.state.stop_event == stop
    codes = {*op.ViewName.__args__, *op.WindowActionName.__args__} - {"open_recent"}
    assert driver.window.menus._actions_by_code.keys() == codes


@pytest.mark.slow
def test_a_question_is_answered_while_a_model_runs(driver, analyst, monkeypatch):
    open_project(driver, analyst)
    predict = SubprocessExecutor.predict
    started, released = threading.Event(), threading.Event()

    def predict_when_released(*arguments):
        started.set()
        released.wait(60)
        return predict(*arguments)

    monkeypatch.setattr(SubprocessExecutor, "predict", predict_when_released)
    total = driver.state.load_forecast_arrays(driver.state.active).point.sum()
    driver.workspace.view_model.send_commands(CheckCommand(models=("naive",)))
    try:
        wait_until(started.is_set, timeout=30)
        driver.type_message("what is the total for tomorrow?")
        wait_until(lambda: f"{total:,.0f}" in driver.read_labels(driver.workspace.chat), timeout=30)
        assert not driver.window.agent_thread.has_queued_request
    finally:
        released.set()
    state = driver.wait_until_idle()
    assert state.stop_event.payload.stop != "user"
    assert f"{total:,.0f}" in state.find_last_event(ev.QueryAnswered).payload.text
    assert driver.read_labels(driver.workspace.chat).count("what is the total") == 1
    assert not list_faults(driver.window.path)


@pytest.mark.slow
def test_the_changes_of_a_briefing_quote_it_and_can_be_applied_singly(driver, analyst):
    open_project(driver, analyst)
    chat = driver.workspace.chat
    before = driver.state.load_forecast_arrays(driver.state.active).point
    sentences = (
        "The site is shut tomorrow from 02:00 to 04:00.",
        "A festival will double demand tomorrow from 17:00 to 20:00.",
    )
    driver.send_message(f"Hi all, a note from the desk. {' '.join(sentences)} Regards, Ann")
    assert all(sentence in driver.read_labels(chat.cards[-1]) for sentence in sentences)

    driver.click_button("Apply only this", chat)
    expected = before.copy()
    expected[17:20] *= 2
    state = driver.wait_until_idle()
    assert state.load_forecast_arrays(state.active).point == pytest.approx(expected)
    assert [change.source for change in state.pending] == [sentences[0]]
    driver.click_button("Apply", chat)
    expected[2:4] = 0
    state = driver.wait_until_idle()
    assert state.load_forecast_arrays(state.active).point == pytest.approx(expected)
