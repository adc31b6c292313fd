"""Starts the window."""

import gc
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from castclaw_gui import __version__
from castclaw_gui.system.paths import RESOURCE_DIRECTORY
from castclaw_gui.system.qt_libraries import ensure_libraries

if TYPE_CHECKING:
    from castclaw_gui.ui.window import MainWindow

SWITCH_INTERVAL_SECONDS = 0.0002
"""One repaint acquires the GIL hundreds of times, and waits this long each time."""
COLLECTION_INTERVAL_MS = 100
MAX_COLLECTED_OBJECT_COUNT = 10_000
"""More new objects than this are a library or a long record, so they are frozen, not scanned."""


def run_application(path: Path | None, llm: str | None, sample: str | None = None) -> int:
    """Run the window until it closes, and return the exit status.

    It opens `path`, or runs the synthetic sample with the name `sample`.
    """
    window = start_application(llm)
    if sample:
        window.run_sample(sample)
    elif path:
        window.open_files([path])
    signal.signal(signal.SIGINT, lambda *_: window.close())
    from PySide6.QtWidgets import QApplication

    return QApplication.exec()


def start_application(llm: str | None) -> MainWindow:
    """Create the `QApplication`, configure garbage collection, and show a main window."""
    ensure_libraries(needs_window=True)
    # A Qt object that the collector frees on another thread can crash the process.
    gc.disable()
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    from PySide6.QtCore import QLibraryInfo, QLocale, QTimer, QTranslator
    from PySide6.QtGui import QIcon
    from PySide6.QtWidgets import QApplication

    from castclaw_gui.ui.window import MainWindow

    app = QApplication(sys.argv[:1])
    app.setApplicationName("CastClaw")
    app.setDesktopFileName("castclaw")
    app.setApplicationVersion(__version__)
    app.setWindowIcon(QIcon(str(RESOURCE_DIRECTORY / "icons" / "castclaw.svg")))
    translator = QTranslator(app)
    directory = QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
    if translator.load(QLocale(), "qtbase", "_", directory):
        app.installTranslator(translator)
    window = MainWindow(llm)
    install_exception_hooks(window)
    window.agent_thread.loaded.connect(gc.freeze)
    collection_timer = QTimer(app, interval=COLLECTION_INTERVAL_MS)
    collection_timer.timeout.connect(lambda: _collect_garbage(window))
    collection_timer.start()
    window.show()
    return window


def install_exception_hooks(window: MainWindow) -> None:
    """Log and show uncaught exceptions of any thread, and keep `window` open."""
    sys.excepthook = lambda _, error, __: window.report_exception(error)
    threading.excepthook = lambda hook: window.report_exception(hook.exc_value or RuntimeError())


def _collect_garbage(window: MainWindow) -> None:
    """Run the garbage collector on the GUI thread; a full collection only while idle."""
    young_count, middle_count, old_count = gc.get_count()
    if young_count > MAX_COLLECTED_OBJECT_COUNT:
        gc.freeze()
    elif young_count > 700 and window.agent_thread.is_ready:
        gc.collect(
            2
            if old_count > 10 and not window.agent_thread.is_busy
            else 1
            if middle_count > 10
            else 0
        )
