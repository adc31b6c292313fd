"""A pyqtgraph view that follows the window's theme, font and screen."""

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QColor, QPainter, QResizeEvent, QShowEvent

from castclaw_gui.charts.items.appearance import Appearance
from castclaw_gui.ui import theme

# pyqtgraph's limit drops mouse moves, including the last of a drag. Qt already coalesces them.
pg.setConfigOption("mouseRateLimit", 0)

APPEARANCE_EVENTS = (
    QEvent.Type.PaletteChange,
    QEvent.Type.StyleChange,
    QEvent.Type.FontChange,
    QEvent.Type.DevicePixelRatioChange,
)


def get_highlight_colour() -> QColor:
    """Return the translucent colour of a selected range."""
    colour = QColor(theme.get_colours().accent)
    colour.setAlphaF(0.18)
    return colour


class ThemedView(pg.GraphicsView):
    """Calls `rebuild_items` when the appearance changes, and `resize_items` when the size does."""

    _appearance: Appearance | None = None

    def __init__(self) -> None:
        super().__init__(background=theme.get_colours().base)
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.scene().setItemIndexMethod(self.scene().ItemIndexMethod.NoIndex)
        # Files that are dropped on a plot go to the window.
        self.setAcceptDrops(False)
        self.viewport().setAcceptDrops(False)
        self._appearance = self.get_appearance()

    def get_appearance(self) -> Appearance:
        """Return the current appearance, with text slightly smaller than the widget's."""
        scale = max(1.5, self.fontInfo().pixelSize() / 8)
        is_dark = theme.get_colours() is theme.DARK
        return Appearance(scale, is_dark, pixel_ratio=self.devicePixelRatioF())

    def rebuild_items(self) -> None:
        """Replace the scene's items."""
        raise NotImplementedError

    def resize_items(self) -> None:
        """Fit the scene's items to the view."""
        raise NotImplementedError

    def event(self, event: QEvent) -> bool:
        """Apply a change of theme, font or screen."""
        if self._appearance and event.type() in APPEARANCE_EVENTS and self.isVisible():
            # Qt is iterating over all styled objects, so deleting an item now would crash it.
            QTimer.singleShot(0, self, self._apply_appearance)
        return bool(super().event(event))

    def showEvent(self, event: QShowEvent) -> None:
        """Apply any change of appearance that happened while the view was hidden."""
        super().showEvent(event)
        self._apply_appearance()
        self.resize_items()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        """Resize the items. pyqtgraph also calls this from its constructor, with None."""
        super().resizeEvent(event)
        if event is not None and self.isVisible():
            self.resize_items()

    def _apply_appearance(self) -> None:
        if (appearance := self.get_appearance()) != self._appearance:
            self._appearance = appearance
            self.setBackground(theme.get_colours().base)
            self.rebuild_items()
