"""The page that the window shows while no project is open."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from castclaw_gui.system.paths import RESOURCE_DIRECTORY
from castclaw_gui.ui.layouts import clear_layout, create_column, create_row
from castclaw_gui.ui.widgets import create_button, create_label, create_wrapping_button

MAX_RECENT_PROJECT_COUNT = 6


class WelcomePage(QWidget):
    """A drop zone, buttons that open a file or a sample, and the recent projects."""

    project_chosen = Signal(object)

    def __init__(self, browse_files: Callable[[], None], run_sample: Callable[[str], None]) -> None:
        super().__init__()
        icon = create_label(is_wrapped=False)
        icon.setPixmap(QIcon(str(RESOURCE_DIRECTORY / "icons" / "castclaw.svg")).pixmap(56, 56))
        self.notice = create_label(role="bad")
        labels = (
            icon,
            create_label(self.tr("Drop data files or a project here"), is_bold=True, scale=1.6),
            create_label(
                self.tr(
                    "A CSV or Excel file with dates and numbers, as it came. Then say what to"
                    " forecast. Nothing leaves this machine."
                ),
                "muted",
            ),
            self.notice,
        )
        for centred_label in labels:
            centred_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        open_button = create_button(self.tr("Open a file…"), browse_files, "primary")
        sample_buttons = create_row(
            create_wrapping_button(
                self.tr("Try the synthetic sample"),
                partial(run_sample, "load"),
                self.tr("Hourly load, and a planner's forecast"),
            ),
            create_wrapping_button(
                self.tr("Try the sales sample"),
                partial(run_sample, "sales"),
                self.tr("Synthetic products, with a budget"),
            ),
        )
        self._drop_zone = QFrame()
        self._drop_zone.setProperty("role", "drop")
        self._drop_zone.setAccessibleName(self.tr("Drop zone"))
        create_column(
            self._drop_zone, *labels, create_row(None, open_button, None), margin=40, spacing=12
        )
        self._heading = create_label(self.tr("Recent projects"), is_bold=True)
        self._recent_layout = QGridLayout()
        container = QWidget()
        container.setFixedWidth(self.fontMetrics().averageCharWidth() * 96)
        create_column(
            container,
            None,
            self._drop_zone,
            sample_buttons,
            self._heading,
            self._recent_layout,
            None,
            spacing=14,
        )
        create_column(self, create_row(None, container, None), margin=16)
        self._heading.hide()

    def show_recent_projects(self, paths: Sequence[Path]) -> None:
        """Show a button for each of the first project `paths`."""
        clear_layout(self._recent_layout)
        self._heading.setVisible(bool(paths))
        for index, path in enumerate(paths[:MAX_RECENT_PROJECT_COUNT]):
            project_button = create_wrapping_button(
                path.stem, partial(self.project_chosen.emit, path), str(path.parent)
            )
            self._recent_layout.addWidget(project_button, index // 2, index % 2)

    def set_highlighted(self, is_highlighted: bool) -> None:
        """Highlight the drop zone while a file is dragged over it."""
        self._drop_zone.setProperty("hot", is_highlighted)
        self._drop_zone.style().polish(self._drop_zone)
