"""Drives the real window as a user would, for tests, benchmarks and screenshots."""

import time
from contextlib import suppress
from itertools import chain

import psutil
from PySide6.QtCore import QEvent, QEventLoop, QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog, QLabel, QLineEdit
from shiboken6 import isValid

from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.step_runner import StepRunner

LEFT_BUTTON, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def list_compute_processes():
    """Return the live worker processes in which windows run their models."""
    processes = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if "castclaw_gui.forecasting.engine" in child.cmdline():
                processes.append(child)
    return processes


def wait_until(predicate, timeout=180):
    """Run the event loop until `predicate` is true, for at most `timeout` seconds."""
    loop, timer, deadline = QEventLoop(), QTimer(interval=5), time.monotonic() + timeout
    timer.timeout.connect(lambda: (predicate() or time.monotonic() > deadline) and loop.quit())
    timer.start()
    loop.exec()
    timer.stop()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    if time.monotonic() > deadline:
        raise TimeoutError(f"predicate was still false after {timeout} seconds")


class WindowDriver:
    def __init__(self, window):
        self.window, self._runners = window, []
        wait_until(lambda: window.is_loaded)
        self.workspace = window.workspace
        self.wait_until_idle()

    @property
    def state(self):
        return self.workspace.view_model.state

    def wait_until_idle(self):
        def is_idle():
            if self.window.agent_thread.is_busy or not self.workspace.view_model.is_settled:
                return False
            return not any(isValid(runner) and runner.is_busy for runner in self._runners)

        while True:
            # A pane that is shown by one round may start work of its own.
            for _ in range(3):
                wait_until(is_idle)
            self.idle_time = time.perf_counter()
            # Searching the widget tree is slow, and would delay the work that a benchmark times.
            self._runners = [*chain(*map(self.window.findChildren, (BackgroundRunner, StepRunner)))]
            if is_idle():
                return self.state

    def drop_files(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for event_type in (QDragEnterEvent, QDropEvent):
            event = event_type(
                QPointF(40, 90), Qt.DropAction.CopyAction, data, LEFT_BUTTON, NO_MODIFIER
            )
            QApplication.sendEvent(self.window, event)

    def type_message(self, message):
        composer = self.workspace.chat.composer
        composer.clear()
        composer.insertPlainText(message)
        QTest.keyClick(composer, Qt.Key.Key_Return)

    def send_message(self, message):
        self.type_message(message)
        return self.wait_until_idle()

    def send_and_apply(self, message):
        """Send `message`, and click Apply if it becomes a pending change."""
        self.send_message(message)
        if self.find_buttons("Apply", self.workspace.chat):
            self.click_button("Apply", self.workspace.chat)
        return self.wait_until_idle()

    def find_buttons(self, text, parent=None):
        candidates = (parent or self.window).findChildren(QAbstractButton)
        return [b for b in candidates if b.isVisible() and text in (b.accessibleName() or b.text())]

    def click_button(self, text, parent=None):
        QTest.mouseClick(self.find_buttons(text, parent)[-1], LEFT_BUTTON)

    def trigger_action(self, text):
        """Trigger the one menu action whose caption contains `text`."""
        actions = self.window.menuBar().findChildren(QAction)
        (action,) = (a for a in actions if text in a.text().replace("&", ""))
        assert action.isEnabled()
        action.trigger()

    def open_tab(self, pane):
        self.workspace.tabs.setCurrentWidget(pane)
        self.wait_until_idle()
        return pane

    def read_labels(self, parent=None):
        labels = (parent or self.window).findChildren(QLabel)
        return "\n".join(label.text() for label in labels if label.isVisible())

    @property
    def chat_text(self):
        return "\n".join(map(self.read_labels, self.workspace.chat.cards))

    @property
    def dialog(self):
        return [d for d in self.window.findChildren(QDialog) if d.isVisible()][-1]

    def submit_form(self, **values):
        """Enter `values` in the open form, accept it and return it."""
        form = self.dialog
        for name, value in values.items():
            field = form.fields[name]
            (field.setText if isinstance(field, QLineEdit) else field.setCurrentText)(value)
        form.accept()
        return form

    def choose_file(self, path):
        dialog = self.dialog
        assert isinstance(dialog, QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
