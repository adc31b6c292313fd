"""The forecast tab: its lines, its legend, the versions table, and overrides by dragging."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from castclaw_gui.charts.chart import LineMark
from castclaw_gui.domain.commands import Override, TaskCommand, Withdraw
from castclaw_gui.domain.operations import ShowPlot
from castclaw_gui.domain.scope import Scope
from tests.desktop import LEFT_BUTTON, NO_MODIFIER

UP, LEFT = QPoint(0, -30), QPoint(-30, 0)


def open_project(driver, analyst):
    driver.window.open_files([analyst.session.record.path])
    driver.wait_until_idle()
    return driver.open_tab(driver.workspace.forecast).plot


def load_forecast(driver):
    state = driver.wait_until_idle()
    return state.load_forecast_arrays(state.active)


def start_drag(driver, step, *offsets, start_offset=QPoint()):  # noqa: B008
    """Press near the forecast's point `step`, move by each of `offsets`, and return the end."""
    plot, numbers = driver.workspace.forecast.plot, load_forecast(driver)
    point = QPointF(numbers.rows[step], numbers.point[step])
    position = plot.chart_item.view_box.mapViewToScene(point).toPoint() + start_offset
    QTest.mousePress(plot.viewport(), LEFT_BUTTON, NO_MODIFIER, position)
    for offset in offsets:
        QTest.mouseMove(plot.viewport(), position := position + offset, 15)
    return position


def release_mouse(plot, position):
    QTest.mouseRelease(plot.viewport(), LEFT_BUTTON, NO_MODIFIER, position)


def list_line_names(plot):
    marks = plot.get_displayed_chart().marks
    return [m.name for m in marks if isinstance(m, LineMark) and m.role != "bound"]


def test_a_drag_overrides_a_point_only_if_it_is_vertical_and_confirmed(driver, analyst):
    plot, before = open_project(driver, analyst), analyst.numbers.point
    event_count, x_range = len(driver.state.events), plot.x_range
    release_mouse(plot, start_drag(driver, 8, -LEFT, UP, UP))
    assert plot.x_range[0] < x_range[0]
    plot.reset_zoom()
    release_mouse(plot, start_drag(driver, 8, UP, start_offset=QPoint(-250, 0)))
    release_mouse(plot, start_drag(driver, 8))
    position = start_drag(driver, 8, UP)
    QTest.keyClick(plot, Qt.Key.Key_Escape)
    QTest.mouseMove(plot.viewport(), position + LEFT)
    release_mouse(plot, position + LEFT)
    assert not driver.find_buttons("Apply") and plot.x_range == x_range
    release_mouse(plot, start_drag(driver, 8, UP))
    driver.dialog.reject()
    assert len(driver.wait_until_idle().events) == event_count

    position = start_drag(driver, 8, UP, LEFT)
    readout = plot.chart_item.view_box.readout.toPlainText()
    release_mouse(plot, position)
    assert "reason" in driver.submit_form(reason="").error_label.text()
    driver.submit_form(reason="a new shift")
    after = load_forecast(driver).point
    assert np.flatnonzero(after != before).tolist() == [8] and after[8] > before[8]
    assert f"08:00\n{before[8]:.4g} → {after[8]:.4g}\n" in readout
    assert driver.state.active.forecast.recipe.overrides[0].reason == "a new shift"
    driver.trigger_action("Undo")
    assert load_forecast(driver).point.tolist() == before.tolist()

    driver.workspace.view_model.view_event(event_count)
    release_mouse(plot, start_drag(driver, 8, UP))
    assert not driver.find_buttons("Apply")


@pytest.mark.slow
def test_a_dragged_range_moves_the_total_of_many_series(driver, panel_analyst):
    plot, before = open_project(driver, panel_analyst), panel_analyst.numbers
    assert list_line_names(plot) == ["Actuals", "budget", "Forecast"]
    plot.set_selection((int(before.rows[0]) - 3, int(before.rows[2])))
    release_mouse(plot, start_drag(driver, 1, -UP))
    driver.submit_form(reason="a lost customer")
    (override,) = (s for s in driver.wait_until_idle().statements if isinstance(s, Override))
    assert override.amount < 0 and plot.selection is None
    change = load_forecast(driver).point - before.point
    assert change == pytest.approx([override.amount] * 3 + [0] * 3, abs=0.01)
    content = driver.open_tab(driver.workspace.numbers).table.table_model.content
    unedited = content.get_cells(0)[content.headers.index("Before your changes")]
    assert unedited == pytest.approx(before.point[0])
    budget = driver.state.dataset.columns["budget"][before.rows[0]]
    assert content.get_cells(0)[content.headers.index("budget")] == budget


@pytest.mark.slow
def test_lines_are_chosen_and_toggled_and_withdrawn_versions_never_appear(driver, analyst):
    kept, withdrawn = (Override(scope=Scope(hours=(hour,)), amount=40) for hour in (3, 9))
    analyst.send_commands(TaskCommand(reference="beta"), kept)
    analyst.send_commands(withdrawn)
    withdrawn_id = analyst.state.active.id
    analyst.send_commands(Withdraw(what=[*analyst.state.statements][-1]))
    plot, view_model = open_project(driver, analyst), driver.workspace.view_model
    default_names = ["Actuals", "plan", "beta", "Before your changes", "Forecast"]
    assert list_line_names(plot) == default_names

    for expected in ([name for name in default_names if name != "beta"], default_names):
        legend = plot.chart_item.legend
        label = legend.items[legend.entries.names.index("beta")][1]
        position = label.sceneBoundingRect().center().toPoint()
        QTest.mouseClick(plot.viewport(), LEFT_BUTTON, NO_MODIFIER, position)
        assert list_line_names(plot) == expected

    table, folded_height = driver.workspace.decision.table, plot.height()
    assert not table.isVisible()
    driver.click_button("Versions")
    content = table.table_model.content
    rows = [content.get_cells(index) for index in range(content.row_count)]
    assert withdrawn_id not in [row[0] for row in rows]
    index = [row[1] for row in rows].index("+40 at 03:00")
    table.selectRow(index)
    driver.wait_until_idle()
    assert f"+40 at 03:00 ({rows[index][0]})" in list_line_names(plot)
    driver.click_button("Versions")
    view_model.set_selection(version_ids=(withdrawn_id,))
    driver.wait_until_idle()
    assert list_line_names(plot) == default_names and plot.height() == folded_height

    view_model.send_commands(ShowPlot(versions=(withdrawn_id,), mode="add"))
    view_model.send_commands(ShowPlot(layers=("prior",), columns=("beta",), mode="remove"))
    driver.wait_until_idle()
    assert "withdrew" in driver.chat_text
    assert list_line_names(plot) == ["Actuals", "Before your changes", "Forecast"]
    content = driver.open_tab(driver.workspace.numbers).table.table_model.content
    cells = dict(zip(content.headers, content.get_cells(3), strict=True))
    assert cells["Forecast"] - 40 == pytest.approx(cells["plan"]) == cells["beta"] + 8


@pytest.mark.slow
def test_the_change_of_a_version_is_the_ratio_of_the_displayed_errors(forecast_driver):
    forecast_driver.click_button("Versions")
    content = forecast_driver.workspace.decision.table.table_model.content
    rows = {row[1]: row for row in map(content.get_cells, range(content.row_count))}
    supplied, corrected = rows["plan"], rows["Evening correction"]
    assert supplied[3] == f"{supplied[2] / corrected[2] - 1:+.1%}"
    assert corrected[3:] == ("", "The forecast; passed its test")
