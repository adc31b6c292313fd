"""The Data tab's list of suspect values, and its corrections."""

import pytest
from PySide6.QtTest import QTest

from castclaw_gui.domain.commands import TaskCommand
from tests.desktop import LEFT_BUTTON
from tests.synthetic import generate_series, write_csv


@pytest.mark.slow
def test_a_suspect_value_is_listed_and_corrected(driver, tmp_path):
    table = generate_series(frequency="D", rows=60, horizon=7)
    table.iloc[20, 0] = 512_000
    driver.drop_files(write_csv(table, tmp_path / "plant.csv"))
    driver.wait_until_idle()
    task = TaskCommand(target="load", horizon=7, prior_column="plan", models=("prior",))
    driver.workspace.view_model.send_commands(task)
    pane = driver.open_tab(driver.workspace.data)
    flagged = pane.editor.flagged
    assert flagged.table_model.get_text(0, 2) == "512,000"
    assert "Suspect" in flagged.table_model.get_text(0, 3)

    cell = flagged.visualRect(flagged.table_model.index(0, 0))
    QTest.mouseClick(flagged.viewport(), LEFT_BUTTON, pos=cell.center())
    assert pane.table.get_selected_rows() == [20]
    pane.editor.value.setText("512")
    driver.click_button("Correct", pane)
    state = driver.wait_until_idle()
    assert state.dataset.columns["load"][20] == 512 and not state.task.excluded_rows
    assert pane.table.table_model.get_text(20, 1) == "512"
    assert flagged.table_model.get_text(0, 3) == "Corrected to 512"
