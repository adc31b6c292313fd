"""Labels and buttons that show text literally, where Qt would interpret markup or "&"."""

import html
from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QLabel,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from castclaw_gui.ui.layouts import create_column

MAX_TEXT_LENGTH = 20_000


def _truncate_text(text: str) -> str:
    """Limit `text` to `MAX_TEXT_LENGTH`. Laying out megabytes would block for minutes."""
    return text if len(text) <= MAX_TEXT_LENGTH else text[:MAX_TEXT_LENGTH] + "…"


def format_tooltip(text: str) -> str:
    """Return `text` as escaped HTML for a tooltip."""
    return (
        f"<p style='white-space: pre-wrap'>{html.escape(_truncate_text(text))}</p>" if text else ""
    )


def escape_mnemonics(text: str) -> str:
    """Escape "&" in `text` for a button, a menu or a tab."""
    return _truncate_text(text).replace("&", "&&")


def with_accessible_name[W: QWidget](widget: W, name: str) -> W:
    """Set the `name` that screen readers announce, and return `widget`."""
    widget.setAccessibleName(name)
    return widget


def create_check_box(text: str, is_checked: bool) -> QCheckBox:
    """Return a check box labelled `text`."""
    check_box = QCheckBox(text)
    check_box.setChecked(is_checked)
    return check_box


def set_font_style(widget: QWidget, is_bold: bool = False, scale: float = 1.0) -> None:
    """Set the weight of the font of `widget`, and multiply its size by `scale`."""
    font = widget.font()
    font.setBold(is_bold)
    font.setPointSizeF(font.pointSizeF() * scale)
    widget.setFont(font)


def create_label(
    text: str = "",
    role: str = "",
    is_bold: bool = False,
    scale: float = 1.0,
    is_wrapped: bool = True,
) -> QLabel:
    """Return a plain-text label. `role` selects its style in the style sheet."""
    text_label = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=is_wrapped)
    text_label.setText(_truncate_text(text))
    text_label.setProperty("role", role)
    if is_wrapped:
        text_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        # Otherwise one long word would widen the whole pane.
        text_label.setMinimumWidth(1)
    if is_bold or scale != 1:
        set_font_style(text_label, is_bold, scale)
    return text_label


class ElidedLabel(QLabel):
    """A single-line label that is elided to its width, with the full text in its tooltip."""

    def __init__(
        self, role: str = "", elide_mode: Qt.TextElideMode = Qt.TextElideMode.ElideRight
    ) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._elide_mode = elide_mode
        self.setProperty("role", role)

    def set_full_text(self, text: str) -> None:
        """Show `text` with its whitespace collapsed, and set it as the tooltip."""
        self.setText(" ".join(_truncate_text(text).split()))
        self.setToolTip(format_tooltip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), self._elide_mode, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


def create_button(
    text: str, on_click: Callable[[], object], role: str = "", tooltip: str = ""
) -> QPushButton:
    """Return a button that calls `on_click`. `role` selects its style in the style sheet."""
    push_button = QPushButton(escape_mnemonics(text), autoDefault=False)
    push_button.setAccessibleName(text)
    push_button.setToolTip(format_tooltip(tooltip))
    push_button.setProperty("role", role)
    push_button.clicked.connect(lambda: on_click())
    return push_button


def create_wrapping_button(
    text: str, on_click: Callable[[], object], detail: str = ""
) -> QPushButton:
    """Return a button whose `text` wraps, with an optional line of `detail`."""
    push_button = create_button("", on_click)
    push_button.setAccessibleName(text)
    push_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    layout = create_column(push_button, margin=5, spacing=0)
    layout.setContentsMargins(9, 4, 9, 4)
    labels = [create_label(text)]
    if detail:
        labels.append(detail_label := ElidedLabel("muted", Qt.TextElideMode.ElideMiddle))
        detail_label.set_full_text(detail)
    for text_label in labels:
        text_label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        layout.addWidget(text_label)
    return push_button
