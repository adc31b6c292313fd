"""A link that shows and hides further content."""

from PySide6.QtWidgets import QWidget

from castclaw_gui.ui.layouts import LayoutItem, create_column, create_row
from castclaw_gui.ui.widgets import create_button


class Disclosure(QWidget):
    """Holds `items`, which are hidden until the link `title` is clicked."""

    def __init__(self, title: str, *items: LayoutItem) -> None:
        super().__init__()
        self._title, self._content = title, QWidget()
        self._button = create_button(f"▸ {title}", self._toggle_content, "link")
        create_column(self._content, *items, spacing=4)
        create_column(self, create_row(self._button, None), self._content, spacing=2)
        self._content.hide()

    def _toggle_content(self) -> None:
        is_shown = self._content.isHidden()
        self._content.setVisible(is_shown)
        self._button.setText(f"{'▾' if is_shown else '▸'} {self._title}")
