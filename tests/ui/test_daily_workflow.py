import numpy as np
import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from castclaw_gui.context import skills
from castclaw_gui.ui.panes.answer_view import CompactTableView


@pytest.mark.slow
def test_a_pasted_column_overrides_its_rows(forecast_driver):
    table = forecast_driver.open_tab(forecast_driver.workspace.numbers).table
    table.selectRow(21)
    for text in ("1\n2\n3\n4\n", "410\n\n430\n"):
        QApplication.clipboard().setText(text)
        QTest.keySequence(table, QKeySequence.StandardKey.Paste)
    forecast_driver.submit_form(reason="from the plant")
    numbers = forecast_driver.wait_until_idle().load_forecast_arrays(forecast_driver.state.active)
    assert numbers.point[numbers.point != numbers.validated].tolist() == [410, 430]
    assert (
        np.flatnonzero(numbers.point == 430) == 23
        and "up to 3 numbers" in forecast_driver.chat_text
    )


@pytest.mark.slow
def test_menu_actions_submit_refresh_simulate_search_and_analyse(forecast_driver):
    forecast_driver.trigger_action("Mark as submitted")
    forecast_driver.trigger_action("What if")
    forecast_driver.submit_form(size="-5")
    forecast_driver.trigger_action("Look up")
    forecast_driver.submit_form(query="rooftop")
    forecast_driver.trigger_action("Your own analysis")
    forecast_driver.dialog.fields["code"].setPlainText("SELECT count(load) AS n FROM data")
    forecast_driver.submit_form(language="SQL")
    forecast_driver.trigger_action("Refresh every source")
    forecast_driver.wait_until_idle()
    for expected in (
        "is frozen",
        "temperature changed by -5",
        "Rooftop solar",
        "seems stale",
    ):
        assert expected in forecast_driver.chat_text
    tables = forecast_driver.workspace.chat.findChildren(CompactTableView)
    assert "2,160" in [table.table_model.get_text(0, 0) for table in tables]


@pytest.mark.slow
def test_a_skill_is_edited_and_approved_in_the_library(forecast_driver, tmp_path):
    forecast_driver.trigger_action("Library")
    forecast_driver.wait_until_idle()
    library = forecast_driver.dialog
    library.skills.selectRow(0)
    forecast_driver.click_button("Edit…", library)
    forecast_driver.submit_form(hours="22-1", target="")
    forecast_driver.wait_until_idle()
    library.skills.selectRow(0)
    forecast_driver.click_button("Approve", library)
    forecast_driver.wait_until_idle()
    skill = skills.get_skill(1)
    assert (skill.status, skill.rule.scope.hours, skill.setting.target) == (
        "approved",
        (0, 1, 22, 23),
        "",
    )
    (tmp_path / "n.md").write_text("A note.")
    forecast_driver.click_button("Add a file", library)
    forecast_driver.choose_file(tmp_path / "n.md")
    forecast_driver.wait_until_idle()
    assert library.files.table_model.get_text(0, 0) == "n.md"
