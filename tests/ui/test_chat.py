import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from castclaw_gui.domain.commands import Constraint
from castclaw_gui.project import events as ev
from tests.synthetic import generate_series, write_csv


def test_a_suggested_request_takes_one_click(driver, tmp_path):
    driver.drop_files(
        write_csv(generate_series(frequency="MS", rows=30, horizon=1)[["load"]], tmp_path / "m.csv")
    )
    driver.wait_until_idle()
    driver.click_button("Forecast load for the next 3 months")
    assert len(driver.wait_until_idle().load_forecast_arrays(driver.state.active).point) == 3
    assert not driver.find_buttons("Forecast load for")


@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n\x1a\n" + bytes(200), b"a,b\nx,y\nz,w\n"])
def test_an_invalid_file_shows_an_error_and_creates_no_project(driver, tmp_path, content):
    (tmp_path / "bad.csv").write_bytes(content)
    driver.drop_files(tmp_path / "bad.csv")
    driver.wait_until_idle()
    assert "bad.csv" in driver.window.welcome_page.notice.text() and driver.window.path is None


@pytest.mark.slow
def test_a_rejected_message_is_restored_and_adds_no_event(forecast_driver):
    before = forecast_driver.state.events
    assert forecast_driver.send_message("forecast load for the next 900000 hours").events == before
    assert "40,000" in forecast_driver.chat_text
    assert "900000" in forecast_driver.workspace.chat.composer.toPlainText()


def test_a_card_is_edited_withdrawn_and_undone(forecast_driver):
    forecast_driver.send_and_apply("never above 520")
    forecast_driver.click_button("Edit…")
    forecast_driver.submit_form(max="510")
    assert list(forecast_driver.wait_until_idle().statements) == [Constraint(max=510)]
    forecast_driver.click_button("Withdraw")
    assert not forecast_driver.wait_until_idle().statements and not forecast_driver.find_buttons(
        "Withdraw"
    )
    event_count = len(forecast_driver.state.events)
    for limits in ([510], [520], []):
        forecast_driver.trigger_action("Undo")
        state = forecast_driver.wait_until_idle()
        assert [statement.max for statement in state.statements] == limits
        assert (state.load_forecast_arrays(state.active).point.max() in limits) == bool(limits)
    assert len(state.events) > event_count and not forecast_driver.workspace.dialogs.can_undo()


@pytest.mark.slow
def test_an_answer_links_to_its_evidence(forecast_driver):
    reply = (
        forecast_driver.send_message("why was v2 accepted?").find_last_event(ev.ReplySent).payload
    )
    forecast_driver.click_button("→")
    assert forecast_driver.workspace.view_model.selected_event_id in reply.evidence


@pytest.mark.slow
def test_keys_recall_messages_and_complete_column_names(forecast_driver):
    forecast_driver.send_message("never below 100")
    composer = forecast_driver.workspace.chat.composer
    QTest.keyClicks(composer, "when TEM")
    QTest.keyClick(composer, Qt.Key.Key_Tab)
    assert composer.toPlainText() == "when temperature"
    QTest.keyClick(composer, Qt.Key.Key_Up)
    assert composer.toPlainText() == "never below 100"
    QTest.keyClick(composer, Qt.Key.Key_Down)
    assert composer.toPlainText() == "when temperature"


def test_a_second_file_is_asked_about_and_becomes_the_first_version(driver, tmp_path):
    table = generate_series()
    driver.drop_files(write_csv(table[["load"]], tmp_path / "load.csv"))
    driver.wait_until_idle()
    driver.drop_files(write_csv(table[["plan"]], tmp_path / "vendor.csv"))
    driver.wait_until_idle()
    driver.click_button("A forecast")
    driver.wait_until_idle()
    driver.trigger_action("Edit the task")
    driver.submit_form(horizon="24", models="prior")
    first = driver.wait_until_idle().versions[0]
    assert first.forecast.recipe.is_supplied and first.event.label == "user input"


def test_a_pasted_table_is_read_and_its_markup_stays_text(driver):
    name = "<img src=x><b>a&b</b>"
    table = generate_series(frequency="D", rows=40, horizon=1)[["load"]].rename(
        columns={"load": name}
    )
    QApplication.clipboard().setText(table.to_csv(sep="\t"))
    driver.trigger_action("Paste a table")
    assert driver.wait_until_idle().columns == [name]
    labels = [label for label in driver.window.findChildren(QLabel) if name in label.text()]
    assert labels and all(label.textFormat() == Qt.TextFormat.PlainText for label in labels)


def test_a_file_opened_before_the_panes_are_built_is_shown(open_window, plan_file):
    def open_file(window):
        window.agent_thread.loaded.connect(lambda: window.agent_thread.busy_changed.emit(True))
        window.open_files([plan_file])

    driver = open_window(before_loading=open_file)
    assert "plant.csv has" in driver.chat_text and driver.workspace.forecast.plot.chart
