"""A chart that can be panned, zoomed and read with a crosshair."""

from collections.abc import Iterator
from dataclasses import replace

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QMenu, QSizePolicy

from castclaw_gui.charts.chart import Chart
from castclaw_gui.charts.items.chart_item import ChartItem, delete_item
from castclaw_gui.charts.readout import find_nearest_event, format_values_at
from castclaw_gui.ui.plots import image_export
from castclaw_gui.ui.plots.themed_view import ThemedView
from castclaw_gui.ui.plots.view_box import ZOOM_FACTOR, InteractiveViewBox

MIN_X_SPAN = 4
PICK_DISTANCE_PIXELS = 9
Range = tuple[float, float]


def _get_default_x_range(chart: Chart) -> Range:
    return chart.view or chart.extent


def _get_x_limits(chart: Chart, requested_limits: Range | None) -> Range:
    """Return `requested_limits`, or else the chart's extent, widened to its default range."""
    (low, high), (start, end) = requested_limits or chart.extent, _get_default_x_range(chart)
    return min(low, start), max(high, end)


class Plot(ThemedView):
    """Shows one chart. A drag pans or, with Shift or while `is_selecting` is set, selects.

    Unless `has_wheel_zoom` is set, the wheel scrolls the surrounding page, and zooms only with
    Ctrl. A click on a legend entry hides or shows its mark.
    """

    x_range_changed = Signal(float, float)
    """The visible range has changed, other than by `show_chart`."""
    selected = Signal(int, int)
    """The first and last x, once the drag has ended."""
    picked = Signal(int)
    """The event of a line that was clicked."""

    def __init__(
        self, min_height: int = 160, min_axis_width: float = 0, has_wheel_zoom: bool = False
    ) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(120, min_height)
        self.chart: Chart | None = None
        self.chart_item: ChartItem | None = None
        self.x_range = self.x_limits = (0.0, 1.0)
        self.is_selectable = self.is_selecting = False
        self.selection: tuple[int, int] | None = None
        self.crosshair: int | None = None
        self.hidden_names = frozenset[str]()
        self._min_axis_width, self._has_wheel_zoom = min_axis_width, has_wheel_zoom
        self._default_x_range: Range | None = None
        self._requested_chart: tuple[Chart | None, Range] = None, self.x_limits
        self._pending_item: ChartItem | None = None

    def sizeHint(self) -> QSize:
        """Return the minimum height, so that the layout decides."""
        return QSize(300, self.minimumHeight())

    def show_chart(self, chart: Chart | None, x_limits: Range | None = None) -> None:
        """Show `chart`. The zoom is kept if its default range equals the previous chart's."""
        for _ in self.iter_chart_steps(chart, x_limits):
            pass

    def iter_chart_steps(
        self, chart: Chart | None, x_limits: Range | None = None
    ) -> Iterator[None]:
        """Do the work of `show_chart` in steps, for a `StepRunner`.

        The previous chart stays visible until the last step. A later call supersedes this one.
        """
        x_limits = _get_x_limits(chart, x_limits) if chart else self.x_limits
        if self._pending_item or (chart, x_limits) != (self.chart, self.x_limits):
            yield from self._iter_rebuild_steps(chart, x_limits)

    def rebuild_items(self) -> None:
        """Replace the chart's items."""
        for _ in self._iter_rebuild_steps(*self._requested_chart):
            pass

    def _iter_rebuild_steps(self, chart: Chart | None, x_limits: Range) -> Iterator[None]:
        """Create a hidden item for `chart`, lay it out, and swap it for the visible one."""
        self._requested_chart = chart, x_limits
        if self._pending_item:
            delete_item(self._pending_item)
        self._pending_item = item = self._create_item(chart, x_limits) if chart else None
        if item:
            yield
            if item is self._pending_item and self.isVisible():
                item.set_area(self._get_chart_area())
                yield
        if item is self._pending_item:
            self._activate_pending_item(chart, x_limits)

    def _get_initial_x_range(self, chart: Chart) -> Range:
        default_range = _get_default_x_range(chart)
        return self.x_range if default_range == self._default_x_range else default_range

    def _get_chart_area(self) -> QRectF:
        return image_export.get_chart_area(self.size(), self.get_appearance())

    def _create_item(self, chart: Chart, x_limits: Range) -> ChartItem:
        (low, high), (start, end) = x_limits, _get_default_x_range(chart)
        view_box = InteractiveViewBox()
        view_box.setLimits(xMin=low, xMax=high, minXRange=min(MIN_X_SPAN, end - start))
        chart = replace(
            chart, view=self._get_initial_x_range(chart), hidden_names=self.hidden_names
        )
        item = ChartItem(chart, self.get_appearance(), view_box, self._min_axis_width)
        item.hide()
        self.addItem(item)
        return item

    def _activate_pending_item(self, chart: Chart | None, x_limits: Range) -> None:
        if self.chart_item:
            self.scene().lastHoverEvent = self.scene().dragItem = None
            delete_item(self.chart_item)
        item, self._pending_item = self._pending_item, None
        self.chart, self.chart_item, self.x_limits = chart, item, x_limits
        if chart is None or item is None:
            self._default_x_range = None
            return
        self.setAccessibleName(chart.title)
        self.setAccessibleDescription(chart.note)
        # The user may have panned, zoomed or resized since the item was laid out.
        view_box = item.view_box
        view_box.setXRange(*self._get_initial_x_range(chart), padding=0)
        if self.isVisible() and item.geometry() != self._get_chart_area():
            item.set_area(self._get_chart_area())
        self.x_range = tuple(view_box.viewRange()[0])
        self._default_x_range = _get_default_x_range(chart)
        view_box.sigXRangeChanged.connect(self._publish_x_range)
        view_box.range_dragged.connect(self._drag_selection)
        view_box.clicked.connect(self._pick_line)
        view_box.show_selection(self.selection)
        item.show()
        if self.isVisible():
            self._set_crosshair(self.crosshair)

    def resize_items(self) -> None:
        """Fit the chart to the widget."""
        if self.chart_item:
            self.chart_item.set_area(self._get_chart_area())
            self._set_crosshair(self.crosshair)

    def set_x_range(self, start: float, end: float) -> None:
        """Show the range from `start` to `end`, as far as `x_limits` allow."""
        if self.chart_item:
            self.chart_item.view_box.setXRange(start, end, padding=0)

    def reset_zoom(self) -> None:
        """Show the chart's default range."""
        if self._default_x_range:
            self.set_x_range(*self._default_x_range)

    def set_selection(self, selection: tuple[int, int] | None) -> None:
        """Highlight the steps from the first to the last x of `selection`."""
        self.selection = selection
        if self.chart_item:
            self.chart_item.view_box.show_selection(selection)

    def set_hidden_names(self, names: frozenset[str]) -> None:
        """Hide the marks with these `names`, and show all others."""
        if names != self.hidden_names:
            self.hidden_names = names
            self.rebuild_items()

    def get_displayed_chart(self) -> Chart:
        """Return the chart with the visible range and without the hidden marks."""
        assert self.chart
        chart = replace(self.chart, view=self.x_range, hidden_names=self.hidden_names)
        return replace(chart, marks=chart.visible_marks)

    def map_x_to_pixel(self, x: float) -> float:
        """Return the horizontal position of `x` in the widget."""
        assert self.chart_item
        return float(self.chart_item.view_box.mapViewToScene(QPointF(x, 0)).x())

    def copy_image(self) -> None:
        """Copy the visible range to the clipboard."""
        if self.chart:
            image_export.copy_image(self, self.get_displayed_chart())

    def save_image(self) -> None:
        """Ask for a path, and save the visible range as a PNG or an SVG."""
        if self.chart:
            image_export.save_image(self, self.get_displayed_chart())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Toggle a legend entry, or decide whether the drag that may follow pans or selects."""
        if self.chart_item and event.button() == Qt.MouseButton.LeftButton:
            if name := self._find_legend_name(event.position()):
                self.set_hidden_names(self.hidden_names ^ {name})
                return
            has_shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.chart_item.view_box.is_selecting = self.is_selectable and (
                has_shift or self.is_selecting
            )
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Move the crosshair, or hide it during a drag."""
        if self.chart_item:
            x = self.chart_item.view_box.mapSceneToView(event.position()).x()
            is_on_legend = self._find_legend_name(event.position()) is not None
            self._set_crosshair(None if event.buttons() or is_on_legend else round(x))
            shape = Qt.CursorShape
            self.viewport().setCursor(
                shape.PointingHandCursor if is_on_legend else shape.ArrowCursor
            )
            super().mouseMoveEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Reset the zoom. On the legend, the second click toggles the entry again."""
        if self._find_legend_name(event.position()):
            self.mousePressEvent(event)
        else:
            self.reset_zoom()

    def leaveEvent(self, event: QEvent) -> None:
        """Hide the crosshair."""
        self._set_crosshair(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Let pyqtgraph zoom, or pass the event to the surrounding page."""
        has_control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if event.angleDelta().y() and (self._has_wheel_zoom or has_control):
            super().wheelEvent(event)
        else:
            event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Move the crosshair, pan, zoom or reset."""
        if self.chart_item is None:
            event.ignore()
            return
        (start, end), key, view_box = self.x_range, Qt.Key, self.chart_item.view_box
        x = round((start + end) / 2) if self.crosshair is None else self.crosshair
        match event.key():
            case key.Key_Left | key.Key_Right:
                has_shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
                self._move_crosshair(x, 1 if event.key() == key.Key_Right else -1, has_shift)
            case key.Key_PageUp | key.Key_PageDown:
                self._set_crosshair(None)
                direction = 1 if event.key() == key.Key_PageDown else -1
                view_box.translateBy(x=direction * (end - start) / 2)
            case key.Key_Plus | key.Key_Equal:
                view_box.scaleBy(x=ZOOM_FACTOR, center=(x, 0))
            case key.Key_Minus:
                view_box.scaleBy(x=1 / ZOOM_FACTOR, center=(x, 0))
            case key.Key_Home:
                self.reset_zoom()
            case _:
                event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """Offer to reset, copy or save the chart."""
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction(self.tr("Reset the zoom"), self.reset_zoom)
        menu.addAction(self.tr("Copy"), self.copy_image)
        menu.addAction(self.tr("Save as PNG or SVG…"), self.save_image)
        menu.popup(event.globalPos())

    def _find_legend_name(self, position: QPointF) -> str | None:
        legend = self.chart_item.legend if self.chart_item else None
        return legend.find_entry_name(position) if legend else None

    def _publish_x_range(self, _view_box: object, x_range: tuple[float, float]) -> None:
        self.x_range = x_range[0], x_range[1]
        self._set_crosshair(self.crosshair)
        self.x_range_changed.emit(*self.x_range)

    def _set_crosshair(self, x: int | None) -> None:
        self.crosshair = x
        if self.chart and self.chart_item:
            if x is not None and self.x_range[0] - 0.5 <= x <= self.x_range[1] + 0.5:
                text = "\n".join(format_values_at(self.get_displayed_chart(), x))
                self.chart_item.view_box.show_crosshair(x, text, self.font())
            else:
                self.chart_item.view_box.hide_crosshair()

    def _move_crosshair(self, x: int, step: int, extend_selection: bool) -> None:
        start, end = self.x_range
        if not start <= x + step <= end:
            self.set_x_range(start + step, end + step)
        self._set_crosshair(x + step)
        if extend_selection and self.is_selectable:
            first, last = self.selection if self.selection and x in self.selection else (x, x)
            anchor = first + last - x
            self._drag_selection(min(anchor, x + step), max(anchor, x + step), True)

    def _drag_selection(self, first: int, last: int, is_finished: bool) -> None:
        self.set_selection((first, last))
        if is_finished:
            self.selected.emit(first, last)

    def _pick_line(self, position: QPointF) -> None:
        assert self.chart and self.chart_item
        view_box, x = self.chart_item.view_box, round(position.x())
        if view_box.is_selecting:
            self._drag_selection(x, x, True)
            return
        max_distance = PICK_DISTANCE_PIXELS * view_box.viewRect().height() / view_box.height()
        if event_id := find_nearest_event(
            self.get_displayed_chart(), x, position.y(), max_distance
        ):
            self.picked.emit(event_id)
