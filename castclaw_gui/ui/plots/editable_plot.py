"""A plot whose forecast line can be dragged vertically, at one point or over the selection."""

import math
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QWheelEvent

from castclaw_gui.charts.axes import Axis
from castclaw_gui.charts.chart import Chart, LineMark
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.ui.plots.plot import PICK_DISTANCE_PIXELS, Plot, Range

DRAG_THRESHOLD_PIXELS = 6
"""The movement after which a drag is classified: an edit if it is vertical, and a pan otherwise."""
NO_POINTS = np.empty(0)


@dataclass(frozen=True, eq=False)
class PlotEdit:
    """Consecutive points of the forecast, and the amount by which each is moved."""

    x: Floats
    y: Floats
    shift: float = 0
    decimals: int = 0
    """The precision of `shift`, and of the new value of a single point."""

    @property
    def new_y(self) -> Floats:
        """The values after the edit."""
        values = self.y + self.shift
        return values.round(self.decimals) if len(values) == 1 and self.shift else values

    def describe(self, axis: Axis) -> list[str]:
        """Return the period, the values before and after, and the change, as lines of text."""
        old, new = float(self.y.mean()), float(self.new_y.mean())
        period = " through ".join(dict.fromkeys(map(axis.format_label, (self.x[0], self.x[-1]))))
        change = "+" * (new >= old) + format_number(new - old)
        percent = f" ({(new - old) / abs(old):+.1%})" if old else ""
        is_range = len(self.x) > 1
        return [
            period,
            f"{'Average ' * is_range}{format_number(old)} → {format_number(new)}",
            f"{change}{' on each step' * is_range}{percent}",
        ]


class EditablePlot(Plot):
    """Emits `edited` after a vertical drag that starts on the forecast or inside the selection.

    The press is withheld from the base class until the drag's direction is known.
    """

    edited = Signal(object)
    """A `PlotEdit`. Its preview stays until `cancel_edit` is called."""

    is_editable = False
    _press: QMouseEvent | None = None
    _edit: PlotEdit | None = None
    _is_dragging = False

    def cancel_edit(self) -> None:
        """Remove the preview. The rest of a drag in progress is ignored."""
        self._press = self._edit = None
        if self.chart_item:
            self.chart_item.view_box.show_preview(NO_POINTS, NO_POINTS)
            self._set_crosshair(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Withhold a press that may start an edit. A press of another button cancels the edit."""
        self.cancel_edit()
        if event.button() == Qt.MouseButton.LeftButton:
            self._is_dragging, self._edit = False, self._find_points(event)
        if self._edit:
            self._press = event.clone()
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Highlight the points under the pointer, or classify and continue a drag."""
        if self._is_dragging and not event.buttons():
            # A context menu or another window took the release.
            self._is_dragging = False
            self.cancel_edit()
        if self._press and not self._is_dragging:
            offset = event.position() - self._press.position()
            if offset.manhattanLength() < DRAG_THRESHOLD_PIXELS:
                return
            self._is_dragging = abs(offset.y()) > 2 * abs(offset.x())
            if not self._is_dragging:
                self._replay_press()
        if self._is_dragging:
            self._move_points(event.position())
            return
        super().mouseMoveEvent(event)
        if self.chart_item and not event.buttons() and self._edit is None:
            points = self._find_points(event) or PlotEdit(NO_POINTS, NO_POINTS)
            self.chart_item.view_box.show_preview(points.x, points.y)
            if len(points.x):
                self.viewport().setCursor(Qt.CursorShape.SizeVerCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """Emit `edited` if the drag moved the points, and otherwise complete a click or a pan."""
        if not self._is_dragging:
            self._replay_press()
            super().mouseReleaseEvent(event)
        elif event.button() == Qt.MouseButton.LeftButton:
            self._is_dragging, self._press = False, None
            if self._edit and self._edit.shift:
                self.edited.emit(self._edit)
            else:
                self.cancel_edit()

    def leaveEvent(self, event: QEvent) -> None:
        """Remove the highlight, unless it is the preview of an edit."""
        if self._edit is None:
            self.cancel_edit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zoom, except during a drag, whose scale must stay fixed."""
        if self._press is None:
            super().wheelEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """During a drag, cancel it on Escape and ignore other keys."""
        if self._press is None:
            super().keyPressEvent(event)
        elif event.key() == Qt.Key.Key_Escape:
            self.cancel_edit()

    def _activate_pending_item(self, chart: Chart | None, x_limits: Range) -> None:
        # The dragged values belong to the previous chart.
        self._press = self._edit = None
        super()._activate_pending_item(chart, x_limits)

    def _replay_press(self) -> None:
        if press := self._press:
            self.cancel_edit()
            super().mousePressEvent(press)

    def _find_points(self, event: QMouseEvent) -> PlotEdit | None:
        """Return the selected forecast points under `event`, or else one near it, or None."""
        position, has_shift = (
            event.position(),
            event.modifiers() & Qt.KeyboardModifier.ShiftModifier,
        )
        if has_shift or not (self.is_editable and self.chart_item):
            return None
        view_box, marks = self.chart_item.view_box, self.get_displayed_chart().marks
        line = next((m for m in marks if isinstance(m, LineMark) and m.role == "active"), None)
        if line is None or not view_box.sceneBoundingRect().contains(position):
            return None
        pointer, is_finite = view_box.mapSceneToView(position), np.isfinite(line.y)
        if self.selection and self.selection[0] <= round(pointer.x()) <= self.selection[1]:
            mask = is_finite & (self.selection[0] <= line.x) & (line.x <= self.selection[1])
            return PlotEdit(line.x[mask], line.y[mask]) if mask.any() else None
        if self.is_selecting or not is_finite.any():
            return None
        # Measure in pixels, both to each point and vertically to the line between the points.
        x_scale, y_scale = view_box.viewPixelSize()
        distances = np.hypot((line.x - pointer.x()) / x_scale, (line.y - pointer.y()) / y_scale)
        index = int(np.nanargmin(distances))
        if distances[index] > PICK_DISTANCE_PIXELS:
            line_y = np.interp(pointer.x(), line.x, line.y, np.nan, np.nan)
            if not abs(line_y - pointer.y()) / y_scale <= PICK_DISTANCE_PIXELS:
                return None
            index = int(np.abs(line.x - pointer.x()).argmin())
        return PlotEdit(line.x[index : index + 1], line.y[index : index + 1])

    def _move_points(self, position: QPointF) -> None:
        if not (self._press and self._edit and self.chart and self.chart_item):
            return
        view_box, start = self.chart_item.view_box, self._press.position()
        y_scale = view_box.viewPixelSize()[1]
        # Round to the power of ten that is nearest to one pixel.
        decimals = -round(math.log10(y_scale))
        shift = float(round((start.y() - position.y()) * y_scale, decimals))
        self._edit = edit = replace(self._edit, shift=shift, decimals=decimals)
        view_box.show_preview(edit.x, edit.new_y)
        text = "\n".join([*edit.describe(self.chart.axis), self.tr("Esc cancels")])
        view_box.show_crosshair(int(edit.x[0]), text, self.font())
