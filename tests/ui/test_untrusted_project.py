"""An untrusted project file in the window."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QLabel, QWidget

from tests.forgery import Forgery
from tests.fuzz.projects import ORIGINAL

MARKUP = "<img src='x.png'>"


@pytest.mark.slow
def test_markup_is_shown_as_text_and_long_text_is_truncated(driver, tmp_path):
    forged = Forgery(ORIGINAL)
    for event in forged.events:
        event["payload"] |= {"title": MARKUP, "text": MARKUP}
    forged.get_last_payload("message")["text"] += " word" * 100_000
    driver.drop_files(forged.save(tmp_path / "untrusted.castclaw"))
    driver.wait_until_idle()
    driver.click_button("Show earlier messages")
    driver.wait_until_idle()
    driver.workspace.view_model.view_event(driver.state.active.event.id)
    for index in range(driver.workspace.tabs.count()):
        driver.open_tab(driver.workspace.tabs.widget(index))
    labels = [label for label in driver.window.findChildren(QLabel) if MARKUP in label.text()]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    assert 10_000 < max(len(label.text()) for label in labels) < 30_000
    timeline = driver.workspace.timeline.list_model
    tooltips = [widget.toolTip() for widget in driver.window.findChildren(QWidget)]
    for row in range(timeline.rowCount()):
        tooltips.append(timeline.data(timeline.index(row, 0), Qt.ItemDataRole.ToolTipRole) or "")
    (document := QTextDocument()).setHtml("".join(tooltips))
    assert MARKUP in document.toPlainText() and "<img" not in document.toHtml()


@pytest.mark.slow
def test_untrusted_source_paths_need_confirmation_before_a_refresh(driver, tmp_path):
    forged = Forgery(ORIGINAL)
    private = forged.redirect_source(tmp_path / "private.csv", has_same_rows=False)
    driver.drop_files(forged.save(tmp_path / "untrusted.castclaw"))
    before = len(driver.wait_until_idle().input_paths)
    driver.trigger_action("Refresh every source")
    assert (
        str(private) in driver.read_labels(driver.dialog)
        and len(driver.wait_until_idle().input_paths) == before
    )
    driver.submit_form()
    assert len(driver.wait_until_idle().input_paths) == before + 1
    driver.trigger_action("Refresh every source")
    assert len(driver.wait_until_idle().input_paths) == before + 2


@pytest.mark.slow
def test_the_open_project_stays_current_when_another_is_corrupt(forecast_driver, tmp_path):
    forged, open_path = Forgery(ORIGINAL), forecast_driver.window.path
    forged.replace_blob(forged.get_last_payload("task")["dataset"], b"nothing")
    before = forged.save(corrupt_path := tmp_path / "untrusted.castclaw").read_bytes()
    forecast_driver.drop_files(corrupt_path)
    forecast_driver.wait_until_idle()
    assert "untrusted.castclaw is damaged" in forecast_driver.chat_text
    assert forecast_driver.send_message("never above 600").statements
    assert forecast_driver.window.path == open_path and corrupt_path.read_bytes() == before
