"""One plot widget on generated charts: input, theme, rendering and export."""

import re
from dataclasses import replace
from datetime import datetime
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QScrollArea, QVBoxLayout, QWidget

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.chart import (
    BandMark,
    BarMark,
    Chart,
    LevelMark,
    LineMark,
    ScatterMark,
    SpanMark,
    to_floats,
)
from castclaw_gui.charts.styles import STYLES
from castclaw_gui.domain.grid import Grid
from castclaw_gui.ui import theme
from castclaw_gui.ui.plots.image_export import encode_image
from castclaw_gui.ui.plots.plot import Plot
from tests.desktop import LEFT_BUTTON, NO_MODIFIER

AXIS = TimeAxis(Grid(start=datetime(2020, 1, 1), unit="second", step=300))
X = to_floats(range(200))
RAMP = Chart("ramp", AXIS, (LineMark("ramp", "active", X, X, event=7),), view=(100, 140))
Key, Modifier = Qt.Key, Qt.KeyboardModifier


@pytest.fixture
def plot(qtbot, isolated_home):
    theme.apply_theme()
    qtbot.addWidget(page := QScrollArea(widgetResizable=True))
    page.setWidget(content := QWidget())
    layout = QVBoxLayout(content)
    layout.addWidget(plot := Plot(400))
    layout.addWidget(QLineEdit())
    plot.is_selectable = True
    plot.show_chart(RAMP)
    page.resize(700, 300)
    with qtbot.waitActive(page):
        page.show()
        page.activateWindow()
    yield plot


def get_position(plot, x, y):
    return plot.chart_item.view_box.mapViewToScene(QPointF(x, y)).toPoint()


def get_colour(plot, x, y):
    return plot.grab().toImage().pixelColor(get_position(plot, x, y)).name()


def send_wheel_event(plot, delta, modifiers):
    position, button = QPointF(get_position(plot, 110, 110)), Qt.MouseButton.NoButton
    arguments = QPoint(), QPoint(0, delta), button, modifiers, Qt.ScrollPhase.NoScrollPhase, False
    event = QWheelEvent(position, plot.mapToGlobal(position), *arguments)
    QApplication.sendEvent(plot.viewport(), event)
    return event.isAccepted()


def test_keys_pan_zoom_select_and_leave_the_plot(plot):
    for key, expected in (
        (Key.Key_PageUp, (80, 120)),
        (Key.Key_Plus, (84, 116)),
        (Key.Key_Minus, (80, 120)),
        (Key.Key_PageDown, (100, 140)),
    ):
        QTest.keyClick(plot, key)
        assert plot.x_range == pytest.approx(expected)
    for _ in range(3):
        QTest.keyClick(plot, Key.Key_Right, Modifier.ShiftModifier)
    assert plot.selection == (120, 123)
    assert "ramp: 123" in plot.chart_item.view_box.readout.toPlainText()
    plot.setFocus()
    QTest.keyClick(plot, Key.Key_Tab)
    assert isinstance(QApplication.focusWidget(), QLineEdit)


def test_the_wheel_needs_control_and_zooms_within_the_limits(plot):
    assert not send_wheel_event(plot, 120, NO_MODIFIER) and plot.x_range == (100, 140)
    send_wheel_event(plot, 120 * 30, Modifier.ControlModifier)
    assert plot.x_range == pytest.approx((109, 113), abs=0.1)
    send_wheel_event(plot, -120 * 30, Modifier.ControlModifier)
    assert plot.x_range == pytest.approx((0, 199))
    QTest.mouseDClick(plot.viewport(), LEFT_BUTTON)
    assert plot.x_range == (100, 140)


def test_a_click_picks_only_a_nearby_line(plot):
    event_ids = []
    plot.picked.connect(event_ids.append)
    for y in (135, 110):
        QTest.mouseClick(plot.viewport(), LEFT_BUTTON, NO_MODIFIER, get_position(plot, 110, y))
    assert event_ids == [7]


def test_zoom_and_selection_survive_a_new_version_of_the_chart_and_a_new_theme(plot, qtbot):
    plot.set_x_range(50, 60)
    plot.set_selection((52, 53))
    plot.hide()
    plot.show_chart(replace(RAMP, title="next"))
    plot.show()
    assert get_colour(plot, 57, 57) == STYLES["active"].light
    theme.load_window_settings().setValue("theme", "dark")
    theme.apply_theme()
    qtbot.waitUntil(lambda: get_colour(plot, 57, 57) == STYLES["active"].dark)
    assert plot.x_range == (50, 60)
    assert get_colour(plot, 55, 59) == theme.DARK.base != get_colour(plot, 52.5, 59)


def test_the_previous_chart_stays_until_the_last_step_and_a_pan_meanwhile_is_kept(plot):
    chart = replace(RAMP, title="next")
    steps = plot.iter_chart_steps(chart)
    next(steps)
    plot.set_x_range(50, 60)
    assert plot.chart is RAMP and get_colour(plot, 57, 57) == STYLES["active"].light
    list(steps)
    assert plot.chart is chart and plot.x_range == (50, 60)
    assert get_colour(plot, 57, 57) == STYLES["active"].light


@pytest.mark.parametrize("step_count", [1, 2])
def test_a_later_chart_supersedes_unfinished_steps(plot, step_count):
    item_count = len(plot.scene().items())
    steps = plot.iter_chart_steps(replace(RAMP, title="superseded"))
    for _ in range(step_count):
        next(steps)
    plot.show_chart(RAMP)
    list(steps)
    assert plot.chart is RAMP and len(plot.scene().items()) == item_count


def test_markup_in_names_is_shown_as_text(plot):
    name = "<b>a</b>  &amp;<img src=x>"
    marks = SpanMark(name, "holiday", 100, 130), LineMark(name, "first", X, X)
    plot.show_chart(replace(RAMP, marks=marks, unit=name))
    QTest.keyClick(plot, Key.Key_Right)
    assert plot.chart_item.view_box.readout.toPlainText().count(name) == 2
    assert plot.chart_item.legend.items[0][1].item.toPlainText() == name
    svg = ElementTree.fromstring(encode_image(plot, plot.chart, is_vector=True))
    assert "".join(svg.itertext()).count(name) == 3


def test_a_spike_among_a_million_points_with_missing_values_is_drawn(plot):
    y = np.zeros(1_000_000)
    y[::50], y[600_001] = np.nan, 10
    plot.show_chart(Chart("", AXIS, (LineMark("", "active", to_floats(range(len(y))), y),)))
    image, top = plot.grab().toImage(), get_position(plot, 600_001, 9)
    colours = {image.pixelColor(top + QPoint(offset, 0)).name() for offset in range(-3, 4)}
    assert STYLES["active"].light in colours
    assert get_colour(plot, 300_000, 9) == theme.LIGHT.base


def test_a_gap_is_empty_and_an_isolated_value_is_drawn(plot):
    x, low = to_floats(range(7)), to_floats([1, 1, np.nan, 1, np.nan, 1, 1])
    marks = BandMark("", "active", x, low, low + 2), LineMark("", "first", x, low + 4)
    plot.show_chart(Chart("", AXIS, marks, view=(-10, 20)))
    for y in (2.5, 5):
        assert get_colour(plot, 3, y) != theme.LIGHT.base
    assert get_colour(plot, 2, 2.5) == get_colour(plot, 4, 2.5) == theme.LIGHT.base


def test_a_thick_dashed_line_of_many_points_keeps_its_gaps(plot):
    plot.show_chart(Chart("", AXIS, (LineMark("", "override", X, 0 * X + 0.3),)))
    image, start = plot.grab().toImage(), get_position(plot, 20, 0.3)
    lightness = [image.pixelColor(start + QPoint(offset, 0)).lightness() for offset in range(60)]
    assert sum(value > 220 for value in lightness) > 10 and min(lightness) < 190


@pytest.mark.parametrize("values", [[], [np.nan] * 3, [5], [0, 0], [1e-12, 3e-12], [-1e18, 1e18]])
def test_every_mark_exports_as_vectors_whatever_its_values(plot, values):
    x, y = 999_000 + to_floats(range(len(values))), to_floats(values)
    marks = (
        *(kind("name", "second", x, y) for kind in (LineMark, BarMark, ScatterMark)),
        BandMark("band", "active", x, y, y),
        LevelMark("", "reference", 0),
        SpanMark("far away", "holiday", 3, 5),
    )
    plot.show_chart(Chart("", AXIS, marks))
    assert (
        QImage.fromData(encode_image(plot, plot.chart, is_vector=False)).size() == plot.size() * 2
    )
    svg = encode_image(plot, plot.chart, is_vector=True).decode()
    assert "<image" not in svg and "band" in svg
    coordinates = re.findall(r"[ML]([^, ]+),(\S+)", " ".join(re.findall(r' d="([^"]*)"', svg)))
    assert np.abs(to_floats(coordinates)).max() < 10_000
