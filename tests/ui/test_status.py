"""The status panel, and what the chat and the timeline show after edits."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from castclaw_gui.domain.commands import Override, SqlCommand, TaskCommand
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.ui.panes.answer_view import CompactTableView
from tests.analyst import Analyst
from tests.synthetic import generate_product_sales, generate_series, write_csv


def open_project(driver, user):
    path = user.session.record.path
    user.session.close()
    driver.drop_files(path)
    driver.wait_until_idle()
    return driver.workspace


@pytest.mark.slow
def test_an_edit_updates_the_panel_and_adds_one_card_and_one_row(driver, analyst):
    mean = analyst.numbers.point.mean()
    workspace = open_project(driver, analyst)
    chat, timeline = workspace.chat, workspace.timeline
    assert f"an average of {format_number(mean)}" in driver.read_labels(chat.cards[-1])
    for title, folded_text in (("How it was made", "The run ended"), ("Other settings", "Metric")):
        assert folded_text not in driver.chat_text
        driver.click_button(title)
        assert folded_text in driver.chat_text
    assert driver.read_labels().count("Past values of temperature") == 1

    card_count, row_count = len(chat.cards), len(timeline.list_model.rows)
    driver.send_message("add 8 from 17:00 to 20:00")
    assert (len(chat.cards), len(timeline.list_model.rows)) == (card_count + 2, row_count + 1)
    assert "17:00 to 20:00 rose by 8" in driver.read_labels(chat.cards[-1])
    assert driver.find_buttons("Withdraw", chat.cards[-1])
    assert f"\n{format_number(mean + 1)}\n" in driver.read_labels(workspace.status)
    assert "\n+1\n" in driver.read_labels(workspace.status)

    view, request = timeline.list_view, timeline.list_model.rows[-1]
    assert request.outcome.startswith("17:00 to 20:00 rose by 8")
    arrow = QPoint(5, view.rowViewportPosition(row_count) + 5)
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=arrow)
    assert tuple(row.event for row in timeline.list_model.rows[row_count + 1 :]) == request.steps

    workspace.view_model.view_event(request.steps[0].id - 1)
    driver.wait_until_idle()
    assert f"\n{format_number(mean)}\n" in driver.read_labels(workspace.status)

    workspace.view_model.send_commands(SqlCommand(sql="select 1.5 as low, 'x' as name"))
    driver.wait_until_idle()
    table = chat.cards[-1].findChild(CompactTableView).table_model
    assert [table.get_text(0, column) for column in (0, 1)] == ["1.5", "x"]
    assert "|" not in driver.chat_text


@pytest.mark.slow
def test_a_plan_opens_on_a_short_chat_and_the_panel_leads_to_its_question(driver, tmp_path):
    table = generate_product_sales(count=3, weeks=90).drop(columns="promotion")
    target = "units"
    for sku in table["sku"].unique()[:2]:
        table.loc[table.index[table["sku"] == sku][70], target] = 900_000
    table.to_csv(path := tmp_path / "sales.csv", index=False)
    planner = Analyst(tmp_path, tmp_path / "plan.castclaw")
    file = Attachment(path, "data", ReadOptions(by=("sku",)))
    task = TaskCommand(horizon=4, models=("seasonal-naive",))
    planner.send_request(Request([file], commands=[task]))
    for percent in range(1, 7):
        planner.send_commands(Override(scope=Scope(), percent=percent))
    workspace = open_project(driver, planner)
    chat = workspace.chat
    assert len(chat.cards) == 7 and "Is it an error" in driver.read_labels(chat.cards[-1])

    driver.click_button("Show earlier messages")
    driver.wait_until_idle()
    assert "sales.csv has" in driver.chat_text and driver.chat_text.count("a total of") == 1
    driver.click_button("Review", workspace.status)
    driver.wait_until_idle()
    assert workspace.series.exception_list.isVisible()
    driver.click_button("Answer", workspace.status)
    driver.wait_until_idle()
    assert driver.chat_text.count("Is it an error") == 1
    assert not driver.find_buttons("Keep the forecast")
    driver.click_button("Only 900,000", chat.cards[-1])
    state = driver.wait_until_idle()
    assert sorted(edit.action for edit in state.settings.value_edits) == ["confirm", "exclude"]
    assert "Is it an error" not in driver.read_labels(workspace.status)


def test_an_update_shows_its_review_and_folds_what_has_lapsed(driver, analyst, tmp_path):
    for hour in (3, 5, 7):
        analyst.send_request(Request(message=f"add 8 at {hour:02}:00"))
    newer = generate_series(seed=3, rows=31 * 24)
    analyst.send_request(Request([Attachment(write_csv(newer, tmp_path / "new.csv"), "update")]))
    workspace = open_project(driver, analyst)
    assert "The last forecast" in driver.read_labels(workspace.status)
    assert "add 8" not in driver.chat_text and "expired" not in driver.chat_text
    driver.click_button("3 earlier changes have lapsed")
    assert driver.chat_text.count("expired") == 3
