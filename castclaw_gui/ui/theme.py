"""The light and dark themes."""

from dataclasses import asdict, dataclass

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from castclaw_gui.system import paths


@dataclass(frozen=True)
class ThemeColours:
    """The colours of one theme, as hexadecimal strings."""

    window: str
    base: str
    text: str
    muted: str
    line: str
    accent: str
    on_accent: str
    tint: str
    warning: str
    bad: str


LIGHT = ThemeColours(
    "#f3f4f6", "#ffffff", "#1b1f24", "#5c6673", "#d6dae0", "#1f63c6", "#ffffff", "#e3edfb",
    "#9a5b00", "#bb2d2d",
)  # fmt: skip
DARK = ThemeColours(
    "#1e2126", "#15171b", "#e4e7eb", "#9aa4b1", "#363b44", "#6aa8ff", "#0c1522", "#213349",
    "#eab14e", "#ff8080",
)  # fmt: skip

STYLE_SHEET = """
QWidget#base {{ background: {base}; }}
QLabel[role=muted] {{ color: {muted}; }}
QLabel[role=quote] {{ color: {muted}; border-left: 2px solid {line}; padding-left: 2px; }}
QLabel[role=bad] {{ color: {bad}; }}
QLabel[role=warning] {{ color: {warning}; }}
QFrame[role=agent], QFrame[role=question], QFrame[role=error], QFrame[role=decision] {{
    background: {base}; border: 1px solid {line}; border-radius: 8px; }}
QFrame[role=question] {{ border-color: {warning}; }}
QFrame[role=error] {{ border-color: {bad}; }}
QFrame[role=decision] {{ border-color: {accent}; }}
QFrame[role=user], QFrame[role=banner] {{ background: {tint}; border-radius: 8px; }}
QFrame[role=drop] {{ background: {base}; border: 2px dashed {line}; border-radius: 14px; }}
QFrame[role=drop][hot=true] {{ background: {tint}; border-color: {accent}; }}
QPushButton {{
    background: {base}; border: 1px solid {line}; border-radius: 6px; padding: 4px 10px; }}
QPushButton:hover, QPushButton:checked {{ background: {tint}; }}
QPushButton:focus {{ border-color: {accent}; outline: none; }}
QPushButton:disabled {{ color: {muted}; background: {window}; }}
QPushButton[role=primary]:enabled, QPushButton:default:enabled {{
    background: {accent}; color: {on_accent}; border-color: {accent}; }}
QPushButton[role=primary]:focus, QPushButton:default:focus {{ border-color: {text}; }}
QPushButton[role=link] {{
    background: none; border-color: transparent; color: {accent}; padding: 1px 4px; }}
QPushButton[role=link]:hover, QPushButton[role=link]:focus {{ border-color: {accent}; }}
QPushButton::menu-indicator {{ subcontrol-position: right center; right: 4px; }}
QPushButton[role=menu] {{ padding-right: 20px; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QPlainTextEdit {{ background: {base}; border: 1px solid {line}; border-radius: 6px; }}
QLineEdit[role=search] {{ border: 1px solid {line}; border-radius: 6px; padding: 3px; }}
QPlainTextEdit:focus, QLineEdit[role=search]:focus {{ border-color: {accent}; }}
QTabWidget::pane {{ border: 1px solid {line}; background: {base}; top: -1px; }}
QTabBar::tab {{ padding: 5px 11px; color: {muted}; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {text}; border-color: {accent}; }}
QTabBar::tab:focus {{ background: {tint}; }}
QTableView {{ border: none; gridline-color: {line}; }}
QHeaderView::section {{ background: {base}; color: {muted}; border: none;
    border-bottom: 1px solid {line}; padding: 3px 5px; }}
QDockWidget::title {{ padding: 5px 2px; }}
QStatusBar {{ border-top: 1px solid {line}; }}
QStatusBar::item {{ border: none; }}
QProgressBar {{ background: {line}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 3px; }}
"""

_current_colours = LIGHT


def get_colours() -> ThemeColours:
    """Return the colours of the current theme."""
    return _current_colours


def load_window_settings() -> QSettings:
    """Return the settings that store the window's geometry, docks and theme."""
    return QSettings(str(paths.get_home_directory() / "window.ini"), QSettings.Format.IniFormat)


def apply_theme() -> None:
    """Apply the theme that the user selected or, by default, the system's."""
    global _current_colours
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    theme_name = load_window_settings().value("theme", "system")
    is_system_dark = app.styleHints().colorScheme() == Qt.ColorScheme.Dark
    new_colours = (
        DARK if theme_name == "dark" or (theme_name == "system" and is_system_dark) else LIGHT
    )
    if new_colours is _current_colours and app.styleSheet():
        return
    if not app.styleSheet():
        app.setStyle("Fusion")
    _current_colours, role = new_colours, QPalette.ColorRole
    palette = QPalette(QColor(new_colours.window), QColor(new_colours.window))
    for colour, roles in (
        (new_colours.base, (role.Base, role.ToolTipBase)),
        (new_colours.window, (role.AlternateBase,)),
        (new_colours.text, (role.Text, role.WindowText, role.ButtonText, role.ToolTipText)),
        (new_colours.text, (role.HighlightedText,)),
        (new_colours.muted, (role.PlaceholderText,)),
        (new_colours.tint, (role.Highlight,)),
        (new_colours.accent, (role.Accent, role.Link)),
    ):
        for colour_role in roles:
            palette.setColor(colour_role, QColor(colour))
    for colour_role in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, colour_role, QColor(new_colours.muted))
    app.setPalette(palette)
    app.setStyleSheet(STYLE_SHEET.format(**asdict(new_colours)))
