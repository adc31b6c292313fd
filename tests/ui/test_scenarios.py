"""The scenario form, and the tab that compares scenarios."""

import pytest

from tests.desktop import wait_until


@pytest.mark.slow
def test_a_scenario_is_defined_compared_exported_and_removed(forecast_driver, tmp_path):
    driver, pane = forecast_driver, forecast_driver.workspace.scenarios
    driver.trigger_action("What if")
    assert "Give a number" in driver.submit_form(name="Cold").error_label.text()
    driver.click_button("Change another", driver.dialog)
    driver.submit_form(size="-5", column_2="temperature", size_2="-1")
    driver.wait_until_idle()
    model = pane.table.table_model
    wait_until(lambda: pane.isVisible() and model.rowCount() == 2, 20)
    assert model.get_text(1, 0) == "Cold"
    assert model.get_text(1, 5) == "temperature changed by -5 and temperature changed by -1"
    driver.click_button("Export…", pane)
    driver.choose_file(path := tmp_path / "cold.csv")
    driver.wait_until_idle()
    assert len(path.read_text().splitlines()) == 25
    driver.click_button("Remove", pane)
    wait_until(lambda: model.rowCount() == 0, 20)
