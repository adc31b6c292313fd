"""Fonts and plain-text labels, shared by charts and by the PDF's body text."""

import html
import re
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontDatabase, QFontMetricsF

SANS_SERIF_FAMILIES = (
    "Segoe UI",
    "Helvetica Neue",
    "Noto Sans",
    "Liberation Sans",
    "Arial",
    "Nimbus Sans",
    "DejaVu Sans",
)
CHINESE_FAMILIES = ("Microsoft YaHei", "PingFang SC", "Noto Sans CJK SC", "WenQuanYi Micro Hei")
MONOSPACE_FAMILIES = ("Consolas", "Menlo", "DejaVu Sans Mono", "Liberation Mono", "Noto Sans Mono")
GENERIC_FAMILIES = ("Sans Serif", "Serif", "Monospace")
"""Aliases that Qt lists for every script, whether or not a font is installed."""
MAX_LINE_LENGTH = 400
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@cache
def list_font_families() -> tuple[str, ...]:
    """Return the installed font families, without Qt's generic aliases."""
    # Where two foundries make a family, Qt appends the foundry in brackets.
    families = QFontDatabase.families()
    return tuple(name.partition(" [")[0] for name in families if name not in GENERIC_FAMILIES)


def create_font(pixel_size: int, bold: bool = False, monospace: bool = False) -> QFont:
    """Create an unhinted font from the preferred families that are installed."""
    font = QFont()
    preferred = (*MONOSPACE_FAMILIES * monospace, *SANS_SERIF_FAMILIES, *CHINESE_FAMILIES)
    font.setFamilies([name for name in preferred if name in list_font_families()] or ["Sans Serif"])
    font.setPixelSize(pixel_size)
    font.setBold(bold)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    # A ligature prevents a word from being searched for or copied.
    font.setFeature(QFont.Tag("liga"), 0)
    return font


def replace_control_characters(text: str) -> str:
    """Replace control and bidirectional characters, except newlines, with spaces."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def elide_text(text: str, font: QFont, width: float) -> str:
    """Return `text` as one line of at most `width` pixels."""
    line = replace_control_characters(text[:MAX_LINE_LENGTH]).replace("\n", " ")
    return QFontMetricsF(font).elidedText(line, Qt.TextElideMode.ElideRight, width)


def escape_markup(text: str) -> str:
    """Return HTML that a pyqtgraph label shows as the literal `text`."""
    return f"<span style='white-space: pre'>{html.escape(text)}</span>"
