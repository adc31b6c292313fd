"""The window's initial size, and the welcome page's samples."""

from dataclasses import replace

import pytest
from PySide6.QtCore import QRect
from PySide6.QtWidgets import QWidget

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.session.session import Session
from castclaw_gui.ui import theme
from castclaw_gui.ui.layouts import fit_to_screen
from castclaw_gui.ui.window import MainWindow


@pytest.mark.parametrize(
    "screen_area", [QRect(0, 0, 1366, 728), QRect(60, 27, 793, 453), QRect(1920, 0, 2560, 1400)]
)
def test_a_window_fits_the_screen_with_its_title_bar(qtbot, screen_area):
    qtbot.addWidget(window := QWidget())
    window.setGeometry(2900, 900, 3000, 1000)
    fit_to_screen(window, screen_area)
    assert screen_area.contains(window.geometry().adjusted(0, -30, 0, 0))
    assert window.width() > 0.9 * screen_area.width()


def test_a_geometry_from_a_larger_screen_is_fitted(qtbot):
    qtbot.addWidget(large_window := QWidget())
    large_window.setGeometry(500, 300, 3000, 1800)
    theme.load_window_settings().setValue("geometry", large_window.saveGeometry())
    qtbot.addWidget(window := MainWindow("off"))
    assert window.screen().availableGeometry().contains(window.geometry().adjusted(0, -30, 0, 0))


def test_each_sample_is_forecast(driver, monkeypatch):
    handle_request = Session.handle_request

    def handle_without_training(session, request, *arguments):
        commands = (*request.commands, TaskCommand(models=("seasonal-naive",), budget=0))
        return handle_request(session, replace(request, commands=commands), *arguments)

    monkeypatch.setattr(Session, "handle_request", handle_without_training)
    driver.click_button("Try the sales sample")
    state = driver.wait_until_idle()
    assert state.active and (state.task.horizon, state.task.reference) == (12, "budget")
    assert state.task.by == ("region", "product") and len(state.dataset.parts.keys) == 18
    driver.trigger_action("Try the synthetic sample")
    state = driver.wait_until_idle()
    assert state.active and state.task.supplied_columns == ("planner_forecast",)


def test_dock_widths_from_a_larger_screen_leave_room_for_the_plot(open_window, analyst):
    for width in (2400, 1366):
        driver = open_window(before_loading=lambda window, w=width: window.resize(w, 768))
        driver.drop_files(analyst.session.record.path)
        driver.wait_until_idle()
        assert driver.workspace.tabs.width() > 0.5 * width
        driver.window.close()
