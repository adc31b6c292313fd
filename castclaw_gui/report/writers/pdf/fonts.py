"""Checks that the system has the fonts that a PDF needs."""

from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QApplication

from castclaw_gui.charts.items.text_items import GENERIC_FAMILIES, list_font_families
from castclaw_gui.system.qt_libraries import HEADLESS_ARGUMENTS

NO_FONT_MESSAGE = (
    "A PDF needs a font, and this machine has none: run `sudo apt install fonts-dejavu-core` on"
    " Debian or Ubuntu, or `sudo dnf install dejavu-sans-fonts` on Fedora."
)
NO_CHINESE_FONT_MESSAGE = (
    "No font has Chinese characters, so they show as boxes: install Noto Sans CJK (fonts-noto-cjk"
    " on Debian or Ubuntu, google-noto-sans-cjk-fonts on Fedora)."
)


def ensure_application() -> None:
    """Create the QApplication that fonts and graphics items need, unless one exists."""
    if QApplication.instance() is None:
        QApplication(["castclaw", *HEADLESS_ARGUMENTS])


def describe_missing_font() -> str | None:
    """Return a message that names the missing font and how to install it, or None."""
    if not list_font_families():
        return NO_FONT_MESSAGE
    chinese_families = QFontDatabase.families(QFontDatabase.WritingSystem.SimplifiedChinese)
    return None if set(chinese_families) - set(GENERIC_FAMILIES) else NO_CHINESE_FONT_MESSAGE
