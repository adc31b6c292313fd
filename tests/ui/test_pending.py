"""Pending changes and the selected series in the window."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.project.series_results import load_series_results


def get_point(driver):
    return driver.state.load_forecast_arrays(driver.state.active).point


def test_a_pending_change_can_be_edited_discarded_and_applied(forecast_driver):
    before, message = get_point(forecast_driver), "raise tomorrow by 10 flurble"
    forecast_driver.send_message(message)
    assert "in 24 steps" in forecast_driver.chat_text
    assert "(+10) on average" in forecast_driver.chat_text
    forecast_driver.click_button("Edit", forecast_driver.workspace.chat.cards[-1])
    assert forecast_driver.workspace.chat.composer.toPlainText() == message

    forecast_driver.click_button("Discard")
    forecast_driver.wait_until_idle()
    assert not forecast_driver.find_buttons("Apply")
    assert np.array_equal(get_point(forecast_driver), before)

    forecast_driver.send_message(message)
    forecast_driver.click_button("Apply")
    forecast_driver.wait_until_idle()
    assert np.allclose(get_point(forecast_driver), before + 10)
    assert "Nothing has changed yet" not in forecast_driver.chat_text
    assert "Pending change" not in forecast_driver.chat_text


@pytest.mark.slow
def test_only_a_series_that_the_analyst_selected_scopes_a_message(driver, tmp_path):
    times = pd.date_range("2024-01-01", periods=60)
    frames = [
        pd.DataFrame({"date": times, "store": s, "sales": 100.0 + times.weekday}) for s in "XY"
    ]
    pd.concat(frames).to_csv(tmp_path / "stores.csv", index=False)
    driver.drop_files(tmp_path / "stores.csv")
    driver.wait_until_idle()
    driver.click_button("Every store")
    driver.wait_until_idle()
    driver.send_message("forecast 3 days with seasonal-naive only")
    pane = driver.open_tab(driver.workspace.series)
    before = load_series_results(driver.state).point[:, -1]

    driver.send_message("add 10 to each day")
    assert np.allclose(load_series_results(driver.state).point[:, -1], before + 5)

    pane.grid.view.selectRow(2)
    assert "Messages are about Y" in driver.read_labels(driver.workspace.chat)
    driver.send_message("add 1 to each day")
    assert np.allclose(
        load_series_results(driver.state).point[:, -1], before + np.array([[5], [6]])
    )
    driver.click_button("All series")
    assert driver.workspace.view_model.selected_series is None
