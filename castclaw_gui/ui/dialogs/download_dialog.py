"""A download's progress bar and status message."""

import threading
from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QProgressBar, QWidget

from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.layouts import create_column
from castclaw_gui.ui.widgets import create_label, with_accessible_name

ProgressCallback = Callable[[int, int], None]


class DownloadWidget(QWidget):
    """Runs one download at a time, and cancels it when `dialog` closes."""

    finished = Signal()
    _progressed = Signal(float, float)

    def __init__(self, dialog: QDialog) -> None:
        super().__init__()
        self.note = create_label()
        self.progress_bar = with_accessible_name(
            QProgressBar(textVisible=False, maximum=1000), self.tr("Download")
        )
        self.hide()
        create_column(self, self.progress_bar, self.note)
        self._runner = BackgroundRunner(self)
        self._runner.failed.connect(self._show_result)
        self._progressed.connect(self._show_progress)
        dialog.finished.connect(self._runner.close)

    def start_download(self, function: Callable[[ProgressCallback, threading.Event], str]) -> None:
        """Run `function` unless a download is running, and show the message that it returns."""
        if not self._runner.is_busy:
            self._show_progress(0, 0)
            self.progress_bar.show()
            self.show()
            self._runner.submit(
                lambda: function(self._progressed.emit, self._runner.cancel_event),
                self._show_result,
            )

    def _show_progress(self, received_bytes: float, total_bytes: float) -> None:
        self.progress_bar.setValue(int(1000 * received_bytes / total_bytes) if total_bytes else 0)
        template = (
            self.tr("{:,.0f} of {:,.0f} MB")
            if received_bytes < total_bytes
            else self.tr("Working…")
        )
        self.note.setText(template.format(received_bytes / 1e6, total_bytes / 1e6))

    def _show_result(self, message: str) -> None:
        self.progress_bar.hide()
        self.note.setText(message)
        self.finished.emit()
