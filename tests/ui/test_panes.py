import numpy as np
import pytest
from PySide6.QtCore import QItemSelectionModel, QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDockWidget,
    QLineEdit,
    QTableView,
)

from castclaw_gui.charts.readout import format_values_at
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project import events as ev
from castclaw_gui.ui import theme
from castclaw_gui.ui.plots.plot import Plot
from tests.desktop import LEFT_BUTTON, NO_MODIFIER, wait_until


def get_position(plot, x):
    plot.repaint()
    return QPoint(round(plot.map_x_to_pixel(x)), plot.height() // 2)


def drag_mouse(plot, start, end, modifiers=NO_MODIFIER):
    first, last = get_position(plot, start), get_position(plot, end)
    QTest.mousePress(plot.viewport(), LEFT_BUTTON, modifiers, first)
    QTest.mouseMove(plot.viewport(), last)
    QTest.mouseRelease(plot.viewport(), LEFT_BUTTON, modifiers, last)


def test_the_plot_pans_zooms_and_reads_out_with_its_covariate(forecast_driver):
    pane, numbers = (
        forecast_driver.workspace.forecast,
        forecast_driver.state.load_forecast_arrays(forecast_driver.state.active),
    )
    plot, row, default_range = pane.plot, int(numbers.rows[3]), pane.plot.x_range
    pane.show_covariate("temperature", True)
    forecast_driver.wait_until_idle()
    drag_mouse(plot, row - 20, row)
    assert plot.x_range == pytest.approx((default_range[0] - 20, default_range[1] - 20), abs=0.5)
    position = QPointF(get_position(plot, row - 20))
    wheel = QWheelEvent(
        position,
        plot.mapToGlobal(position),
        QPoint(),
        QPoint(0, 120),
        Qt.MouseButton.NoButton,
        NO_MODIFIER,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(plot.viewport(), wheel)
    assert np.diff(plot.x_range) == pytest.approx(0.8 * np.diff(default_range))
    assert (pane.linked_plots[0].chart.title, pane.linked_plots[0].x_range) == (
        "temperature",
        plot.x_range,
    )
    QTest.mouseClick(pane.overview.viewport(), LEFT_BUTTON, NO_MODIFIER, QPoint(0, 5))
    assert plot.x_range[0] == 0
    QTest.keyClick(plot, Qt.Key.Key_Home)
    assert plot.x_range == default_range
    QTest.mouseMove(plot.viewport(), get_position(plot, row))
    time_label, *values = format_values_at(plot.chart, plot.crosshair)
    assert time_label.endswith("03:00") and f"Forecast: {format_number(numbers.point[3])}" in values


def test_a_selected_range_is_constrained_and_asked_about(forecast_driver):
    plot, before = (
        forecast_driver.workspace.forecast.plot,
        forecast_driver.state.load_forecast_arrays(forecast_driver.state.active),
    )
    drag_mouse(plot, before.rows[4], before.rows[7], Qt.KeyboardModifier.ShiftModifier)
    assert not forecast_driver.find_buttons("Mark abnormal")
    forecast_driver.click_button("Constrain…")
    assert "is not a number" in forecast_driver.submit_form(max="lots").error_label.text()
    forecast_driver.submit_form(max="400")
    after = (
        forecast_driver.wait_until_idle().load_forecast_arrays(forecast_driver.state.active).point
    )
    assert np.flatnonzero(after != before.point).tolist() == [4, 5, 6, 7] and after[5] == 400
    forecast_driver.click_button("Select a range")
    drag_mouse(plot, before.rows[17], before.rows[20])
    forecast_driver.click_button("Ask")
    assert forecast_driver.wait_until_idle().find_last_event(ev.ReplySent).payload.evidence


@pytest.mark.slow
def test_a_past_range_is_marked_abnormal_or_made_a_hypothesis(forecast_driver):
    plot, end = (
        forecast_driver.workspace.forecast.plot,
        forecast_driver.state.dataset.get_end_row("load"),
    )
    for caption, kind in (("Mark abnormal…", "abnormal"), ("Hypothesis…", "hypothesis")):
        drag_mouse(plot, end - 30, end - 10, Qt.KeyboardModifier.ShiftModifier)
        forecast_driver.wait_until_idle()
        forecast_driver.click_button(caption)
        forecast_driver.submit_form()
        assert (
            forecast_driver.wait_until_idle()
            .find_last_event(ev.HypothesisTested)
            .payload.statement.kind
            == kind
        )


@pytest.mark.slow
def test_two_versions_show_their_difference(forecast_driver):
    forecast_driver.click_button("Versions")
    table, flags = forecast_driver.workspace.decision.table, QItemSelectionModel.SelectionFlag
    for row in range(2):
        table.selectionModel().select(table.table_model.index(row, 0), flags.Select | flags.Rows)
    state = forecast_driver.wait_until_idle()
    old, new = (state.load_forecast_arrays(version).point for version in state.versions[-2:])
    assert forecast_driver.workspace.forecast.linked_plots[0].chart.marks[-1].y == pytest.approx(
        new - old
    )


@pytest.mark.slow
def test_the_timeline_filters_events_and_shows_an_earlier_state(forecast_driver):
    pane = forecast_driver.workspace.timeline
    pane.mode.setCurrentText("Every step, by stage")
    forecast_driver.wait_until_idle()
    assert [row.title for row in pane.list_model.rows if row.event is None][-3:] == [
        "Forecast",
        "Evidence",
        "Decision",
    ]
    pane.label_filter.setCurrentText("user input")
    QTest.keyClicks(pane.search, "AS YOU supplied")
    forecast_driver.wait_until_idle()
    assert [row.title for row in pane.list_model.rows] == ["Forecast", "plan"]
    pane.list_view.selectRow(1)
    forecast_driver.wait_until_idle()
    names = [mark.name for mark in forecast_driver.workspace.forecast.plot.chart.marks]
    assert "Forecast" in names and not any("(v2)" in name for name in names)
    assert (
        "Caused by" in forecast_driver.read_labels(pane.detail)
        and "As it stood" in forecast_driver.read_labels()
    )
    forecast_driver.click_button("Back to now")
    forecast_driver.wait_until_idle()
    assert "As it stood" not in forecast_driver.read_labels()


@pytest.mark.slow
def test_the_comparison_of_an_intervention_is_shown_and_exported(forecast_driver, tmp_path):
    forecast_driver.workspace.view_model.view_event(
        forecast_driver.send_and_apply("never above 520").get_last_id(ev.StatementAdded)
    )
    forecast_driver.wait_until_idle()
    forecast_driver.click_button("Before and after")
    forecast_driver.wait_until_idle()
    text = forecast_driver.read_labels(forecast_driver.dialog)
    assert "replaces" in text and "Constraint: at most 520" in text and "Warnings, after" in text
    forecast_driver.click_button("Export as PDF")
    forecast_driver.choose_file(tmp_path / "around.pdf")
    forecast_driver.wait_until_idle()
    assert (tmp_path / "around.pdf").read_bytes().startswith(b"%PDF")


def test_backtest_and_diagnostics_show_their_charts(forecast_driver):
    pane = forecast_driver.open_tab(forecast_driver.workspace.backtest)
    last = pane.figure.plot.chart.view or pane.figure.plot.x_range
    forecast_driver.click_button("Earlier")
    assert pane.figure.plot.x_range[1] == last[1] - 24
    text = forecast_driver.read_labels(pane)
    assert all(
        expected in text for expected in ("by step", "by hour", "by weekday", "Interval coverage")
    )
    pane = forecast_driver.open_tab(forecast_driver.workspace.diagnostics)
    forecast_driver.click_button("Lay a similar period")
    forecast_driver.wait_until_idle()
    text = forecast_driver.read_labels(pane)
    assert all(expected in text for expected in ("and a similar period", "Trend", "Residuals"))
    plots = [item.plot for item in pane.gallery.figures if item.isVisible()]
    wait_until(lambda: all(plot.chart_item for plot in plots), 10)


@pytest.mark.slow
def test_a_role_is_changed_in_the_data_tab_and_a_setting_in_the_form(forecast_driver):
    pane = forecast_driver.open_tab(forecast_driver.workspace.data)
    pane.columns.setCurrentText("temperature")
    assert pane.role.currentData() == "known"
    QTest.keyClick(pane.role, Qt.Key.Key_Down)
    task = forecast_driver.wait_until_idle().task
    assert (task.known, task.past) == ((), ("temperature",))
    for lookback, expected in (("48", 48), ("", None)):
        forecast_driver.trigger_action("Edit the task")
        forecast_driver.submit_form(lookback=lookback)
        task = forecast_driver.wait_until_idle().task
        assert task.lookback == expected and ("lookback" in task.proposed) == (expected is None)
    assert "metric" in task.proposed


@pytest.mark.slow
def test_rows_of_the_table_are_overridden_with_a_reason_and_copied(forecast_driver):
    pane = forecast_driver.open_tab(forecast_driver.workspace.numbers)
    pane.table.selectRow(2)
    forecast_driver.click_button("Override…", pane)
    assert "reason" in forecast_driver.submit_form(value="123").error_label.text()
    forecast_driver.submit_form(reason="works")
    numbers = forecast_driver.wait_until_idle().load_forecast_arrays(forecast_driver.state.active)
    assert np.flatnonzero(numbers.point != numbers.validated).tolist() == [2]
    forecast_driver.click_button("Copy table")
    assert QApplication.clipboard().text().splitlines()[3].split("\t")[1] == "123"


def test_images_and_tables_are_exported_but_never_overwrite_the_input(
    forecast_driver, tmp_path, plan_file
):
    original = plan_file.read_bytes()
    for name in ("c.png", "c.svg"):
        forecast_driver.trigger_action("Save the chart")
        forecast_driver.choose_file(tmp_path / name)
        forecast_driver.wait_until_idle()
    assert (
        QImage(str(tmp_path / "c.png")).width()
        == 2 * forecast_driver.workspace.forecast.plot.width()
    )
    assert "80% band" in (tmp_path / "c.svg").read_text()
    forecast_driver.trigger_action("Copy chart")
    assert not QApplication.clipboard().image().isNull()
    for path in (tmp_path / "days.csv", plan_file):
        forecast_driver.trigger_action("Export the forecast")
        forecast_driver.submit_form(shape="A row for each day")
        forecast_driver.dialog.setOption(forecast_driver.dialog.Option.DontConfirmOverwrite)
        forecast_driver.choose_file(path)
        forecast_driver.wait_until_idle()
    assert (tmp_path / "days.csv").read_text().startswith("date,00:00,01:00")
    assert plan_file.read_bytes() == original and "is an input" in forecast_driver.chat_text


@pytest.mark.slow
def test_settings_and_dock_state_persist(open_window, plan_file):
    driver = open_window()
    driver.drop_files(plan_file)
    driver.wait_until_idle()
    driver.trigger_action("Settings")
    driver.submit_form(theme="Dark", paper="Letter")
    driver.wait_until_idle()
    assert (
        driver.workspace.forecast.plot.grab().toImage().pixelColor(1, 1).name() == theme.DARK.base
    )
    driver.trigger_action("Forecasters")
    assert driver.find_buttons("Download Chronos-2", driver.dialog)
    driver.workspace.docks[1].close()
    driver.window.close()
    driver = open_window()
    driver.drop_files(plan_file)
    driver.wait_until_idle()
    assert theme.get_colours() is theme.DARK
    assert [dock.isVisible() for dock in driver.window.findChildren(QDockWidget)] == [True, False]


@pytest.mark.slow
def test_every_control_has_an_accessible_name_and_tab_focus(forecast_driver):
    for tab in filter(
        forecast_driver.workspace.tabs.isTabVisible, range(forecast_driver.workspace.tabs.count())
    ):
        page = forecast_driver.open_tab(forecast_driver.workspace.tabs.widget(tab))
        for kind in (QAbstractButton, QComboBox, QLineEdit, QTableView, Plot):
            panes = (forecast_driver.workspace.chat, forecast_driver.workspace.timeline, page)
            for control in (c for pane in panes for c in pane.findChildren(kind) if c.isVisible()):
                assert control.accessibleName() or control.text()
                assert control.focusPolicy() & Qt.FocusPolicy.TabFocus


@pytest.mark.slow
def test_closing_a_project_clears_its_chart(forecast_driver):
    plot = forecast_driver.workspace.forecast.plot
    assert plot.chart
    forecast_driver.window.close_project()
    forecast_driver.wait_until_idle()
    assert plot.chart is None
