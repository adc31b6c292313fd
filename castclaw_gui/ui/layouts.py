"""Functions that create and clear layouts, and fit a window to its screen."""

from PySide6.QtCore import QMargins, QRect, QSize, Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QGridLayout,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

LayoutItem = QWidget | QLayout | None
FRAME_MARGINS = QMargins(8, 40, 8, 8)
"""An upper bound of the title bar and the borders, which are unknown until a window is shown."""
MIN_WINDOW_SIZE = QSize(900, 560)


def _populate_layout(
    layout: QBoxLayout, items: tuple[LayoutItem, ...], margin: int, spacing: int
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        if isinstance(item, QWidget):
            layout.addWidget(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addStretch(1)
    return layout


def create_row(*items: LayoutItem, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Return a horizontal layout of `items`, in which None is a stretch."""
    return _populate_layout(QHBoxLayout(), items, margin, spacing)


def create_column(
    owner: QWidget, *items: LayoutItem, margin: int = 0, spacing: int = 6
) -> QBoxLayout:
    """Give `owner` a vertical layout of `items`, in which None is a stretch, and return it."""
    return _populate_layout(QVBoxLayout(owner), items, margin, spacing)


def create_scroll_area(*items: LayoutItem, background: str = "base") -> QScrollArea:
    """Return a vertical scroll area of `items` on the theme colour named `background`."""
    area, page = QScrollArea(widgetResizable=True), QWidget()
    page.setObjectName(background)
    create_column(page, *items, margin=8)
    area.setWidget(page)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


def discard_widget(widget: QWidget) -> None:
    """Take `widget` out of view now, so that its later deletion changes no layout."""
    widget.hide()
    widget.deleteLater()


def clear_layout(layout: QLayout) -> None:
    """Remove and delete every widget and layout in `layout`."""
    while item := layout.takeAt(0):
        if widget := item.widget():
            discard_widget(widget)
        elif child_layout := item.layout():
            clear_layout(child_layout)
            child_layout.deleteLater()


def create_grid_layout(horizontal_spacing: int, vertical_spacing: int) -> QGridLayout:
    """Return an empty grid layout with these spacings, in pixels."""
    layout = QGridLayout()
    layout.setHorizontalSpacing(horizontal_spacing)
    layout.setVerticalSpacing(vertical_spacing)
    return layout


def fit_to_screen(window: QWidget, screen_area: QRect) -> None:
    """Shrink and move `window`, so that it lies within `screen_area` with its frame."""
    area = screen_area.marginsRemoved(FRAME_MARGINS)
    # An explicit minimum stops the layout from enlarging the window when a project opens.
    window.setMinimumSize(MIN_WINDOW_SIZE.boundedTo(area.size()))
    if not (window.isMaximized() or window.isFullScreen()):
        size, position = window.size().boundedTo(area.size()), window.geometry().topLeft()
        left = max(area.left(), min(position.x(), area.right() + 1 - size.width()))
        top = max(area.top(), min(position.y(), area.bottom() + 1 - size.height()))
        window.setGeometry(left, top, size.width(), size.height())
