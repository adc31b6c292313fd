"""pyqtgraph's view box, with a crosshair and a selectable range."""

import math
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QFont

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.ui import theme
from castclaw_gui.ui.plots.themed_view import get_highlight_colour

ZOOM_FACTOR = 0.8
"""Per wheel notch or key press."""
READOUT_OFFSET_PIXELS = 10
MAX_HANDLE_COUNT = 60


class InteractiveViewBox(pg.ViewBox):
    """Pans and zooms along x. While `is_selecting` is set, a drag selects instead."""

    range_dragged = Signal(int, int, bool)
    """The first and last x of a selecting drag, and whether the drag has finished."""
    clicked = Signal(QPointF)
    """The position of a single left click, in data coordinates."""

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self.is_selecting = False
        self.setMouseEnabled(x=True, y=False)
        self.setFlag(self.GraphicsItemFlag.ItemIsFocusable, False)
        # pyqtgraph scales by 1.02 ** (delta * factor), and one notch has a delta of 120.
        self.state["wheelScaleFactor"] = math.log(ZOOM_FACTOR, 1.02) / 120
        self._region: pg.LinearRegionItem | None = None
        self._crosshair: pg.InfiniteLine | None = None
        self._preview: pg.PlotDataItem | None = None
        self.readout: pg.TextItem | None = None

    def scaleBy(self, s: Any = None, center: Any = None, x: Any = None, y: Any = None) -> None:
        """Zoom along x. Stop at the minimum range, where pyqtgraph would start to pan."""
        start, end = self.viewRange()[0]
        min_factor = self.state["limits"]["xRange"][0] / (end - start)
        super().scaleBy(x=max(x if s is None else s[0], min_factor), center=center)

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        """Select a range or let pyqtgraph pan."""
        if not self.is_selecting:
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        positions = event.buttonDownScenePos(), event.scenePos()
        first, last = sorted(round(self.mapSceneToView(point).x()) for point in positions)
        self.range_dragged.emit(first, last, event.isFinish())

    def mouseClickEvent(self, event: Any) -> None:
        """Emit `clicked`."""
        if event.button() == Qt.MouseButton.LeftButton and not event.double():
            event.accept()
            self.clicked.emit(self.mapSceneToView(event.scenePos()))

    def show_selection(self, selection: tuple[int, int] | None) -> None:
        """Highlight the steps from the first to the last x of `selection`."""
        if selection and self._region is None:
            no_pen = pg.mkPen(None)
            self._region = pg.LinearRegionItem(
                brush=get_highlight_colour(), pen=no_pen, movable=False
            )
            self.addItem(self._region, ignoreBounds=True)
        if self._region is not None:
            self._region.setVisible(selection is not None)
            if selection:
                self._region.setRegion((selection[0] - 0.5, selection[1] + 0.5))

    def show_preview(self, x: Floats, y: Floats) -> None:
        """Draw the points that a drag would set or has under the pointer. Empty arrays clear it."""
        if self._preview is None and len(x):
            colours = theme.get_colours()
            pen = pg.mkPen(colours.accent, width=2)
            self._preview = pg.PlotDataItem(
                pen=pen, symbolPen=pen, symbolBrush=colours.base, symbolSize=9, antialias=True
            )
            self._preview.setZValue(1)
            self.addItem(self._preview, ignoreBounds=True)
        if self._preview is not None:
            self._preview.setData(x, y, symbol="o" if len(x) <= MAX_HANDLE_COUNT else None)

    def show_crosshair(self, x: int, text: str, font: QFont) -> None:
        """Show a vertical line at `x`, with the plain `text` beside it."""
        if self._crosshair is None or self.readout is None:
            colours = theme.get_colours()
            self._crosshair = pg.InfiniteLine(pen=colours.muted)
            self.addItem(self._crosshair, ignoreBounds=True)
            self.readout = pg.TextItem(color=colours.text, border=colours.line, fill=colours.base)
            self.readout.setFont(font)
            # As a sibling it is not clipped, which matters where the view box is short.
            self.readout.setParentItem(self.parentItem())
            self.readout.setZValue(self.zValue() + 1)
        self._crosshair.setValue(x)
        self._crosshair.show()
        self.readout.setText(text)
        area, width = self.geometry(), self.readout.boundingRect().width()
        pixel = area.left() + self.mapFromView(QPointF(x, 0)).x()
        is_on_right = pixel < area.center().x()
        left = (
            pixel + READOUT_OFFSET_PIXELS if is_on_right else pixel - READOUT_OFFSET_PIXELS - width
        )
        self.readout.setPos(round(max(left, area.left())), round(area.top() + 2))
        self.readout.show()

    def hide_crosshair(self) -> None:
        """Hide the crosshair and its readout."""
        for item in (self._crosshair, self.readout):
            if item is not None:
                item.hide()
