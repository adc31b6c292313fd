"""The main window. It opens before the agent has loaded, so it does not import the agent."""

import importlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QMimeData, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDragLeaveEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QMainWindow, QStackedWidget

from castclaw_gui.system.error_reporting import format_traceback, report_error
from castclaw_gui.ui import theme
from castclaw_gui.ui.agent_thread import AgentThread
from castclaw_gui.ui.background import close_runners
from castclaw_gui.ui.file_dialog import prompt_for_path, prompt_for_paths
from castclaw_gui.ui.layouts import fit_to_screen
from castclaw_gui.ui.menus import MenuController, WindowActions
from castclaw_gui.ui.status_bar import StatusBar
from castclaw_gui.ui.step_runner import StepRunner
from castclaw_gui.ui.welcome_page import WelcomePage

if TYPE_CHECKING:
    from castclaw_gui.project.state import State
    from castclaw_gui.ui.workspace import Workspace

ERROR_REPEAT_SECONDS = 2


class MainWindow(QMainWindow):
    """Shows the welcome page or the workspace, and owns the agent's thread."""

    def __init__(self, llm: str | None) -> None:
        super().__init__()
        theme.apply_theme()
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_system_theme)
        self.setWindowTitle("CastClaw")
        self.setAcceptDrops(True)
        self.llm, self._last_error = llm, ("", 0.0)
        self.path: Path | None = None
        self.workspace: Workspace | None = None
        self.agent_thread = AgentThread(llm, self)
        self.status_bar = StatusBar(
            self.agent_thread.stop_run, self.show_settings, self.show_models
        )
        self.setStatusBar(self.status_bar)
        self.welcome_page = WelcomePage(self.browse_files, self.run_sample)
        self.welcome_page.project_chosen.connect(lambda path: self.open_files([path]))
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome_page)
        self.setCentralWidget(self._pages)
        actions = WindowActions(
            close_project=self.close_project,
            browse_files=self.browse_files,
            open_files=self.open_files,
            list_recent_projects=self.list_recent_projects,
            paste_table=self.paste_table,
            run_sample=lambda: self.run_sample("load"),
            run_sales_sample=lambda: self.run_sample("sales"),
            save_project_as=self.save_project_as,
            show_models=self.show_models,
            show_library=self.show_library,
            show_settings=self.show_settings,
        )
        self.menus = MenuController(self, self.agent_thread, actions)
        self.agent_thread.started.connect(_import_workspace, Qt.ConnectionType.DirectConnection)
        self.agent_thread.loaded.connect(self._start_building)
        self.agent_thread.state_changed.connect(self._show_state)
        self.agent_thread.failed.connect(self.show_error)
        self.agent_thread.busy_changed.connect(self.status_bar.set_busy)
        self.agent_thread.estimate_changed.connect(self.status_bar.set_estimate)
        self._deferred_calls: list[Callable[[], None]] = []
        self._step_runner, self.is_loaded = StepRunner(self), False
        geometry = theme.load_window_settings().value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            size = self.screen().availableSize()
            self.resize(max(1600, size.width() * 3 // 4), max(950, size.height() * 3 // 4))
        fit_to_screen(self, self.screen().availableGeometry())
        # Let the first frame be drawn before the loading starts.
        QTimer.singleShot(0, self, self.agent_thread.start)

    def open_files(self, paths: Sequence[Path]) -> None:
        """Open the project among `paths`, and add the data files among them."""
        self.welcome_page.notice.clear()
        if any(path.suffix == ".castclaw" for path in paths):
            self.agent_thread.stop_run()
        names = ", ".join(path.name for path in paths)
        self.agent_thread.submit_job(lambda controller: controller.open_paths(paths))
        self.status_bar.set_step(self.tr("Reading {}").format(names))

    def browse_files(self) -> None:
        """Prompt for one or more files, and open them."""
        name_filters = self.tr("Data files and projects (*)")
        prompt_for_paths(self, self.tr("Open"), name_filters, self.open_files)

    def paste_table(self) -> None:
        """Read the clipboard's text as a data file."""
        text = QApplication.clipboard().text()
        self.agent_thread.submit_job(lambda controller: controller.add_pasted_table(text))

    def run_sample(self, name: str = "load") -> None:
        """Stop any run, and forecast the synthetic sample `name` in a new project."""
        self.agent_thread.stop_run()
        self.agent_thread.submit_job(lambda controller: controller.run_sample(name))

    def close_project(self) -> None:
        """Stop any run, and return to the welcome page."""
        self.agent_thread.stop_run()
        self.agent_thread.submit_job(lambda controller: controller.reset_project())

    def save_project_as(self) -> None:
        """Prompt for a path, and continue in a copy of the project there."""
        assert self.path
        dialog = prompt_for_path(
            self,
            self.tr("Save the project as"),
            self.tr("CastClaw projects (*.castclaw)"),
            lambda path: self.agent_thread.submit_job(
                lambda controller: controller.save_project_as(path)
            ),
            self.path.name,
        )
        # A project is never overwritten, so there is nothing to confirm.
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)

    def show_settings(self) -> None:
        """Open the settings dialog once the window has loaded."""

        def open_dialog() -> None:
            from castclaw_gui.ui.dialogs.settings_dialog import SettingsForm

            form = SettingsForm(self, self.llm)
            form.accepted.connect(self._apply_settings)
            form.finished.connect(self._check_models)
            form.open()

        self._call_when_loaded(open_dialog)

    def show_models(self) -> None:
        """Open the forecasters dialog once the window has loaded."""

        def open_dialog() -> None:
            from castclaw_gui.ui.dialogs.models_dialog import ModelsDialog

            dialog = ModelsDialog(self)
            dialog.finished.connect(self._check_models)
            dialog.open()

        self._call_when_loaded(open_dialog)

    def show_library(self) -> None:
        """Open the library dialog once the window has loaded."""

        def open_dialog() -> None:
            from castclaw_gui.ui.dialogs.library_dialog import LibraryDialog

            LibraryDialog(self).open()

        self._call_when_loaded(open_dialog)

    def show_error(self, text: str) -> None:
        """Show the error message `text` in the chat or, without a project, on the welcome page."""
        if self.workspace and self.path:
            self._call_when_loaded(partial(self.workspace.show_error, text))
        else:
            self.welcome_page.notice.setText(text)

    def report_exception(self, error: BaseException) -> None:
        """Log and show `error`. Any thread may call this.

        A repeat within `ERROR_REPEAT_SECONDS` is dropped, because an error in painting recurs at
        every repaint.
        """
        now, traceback_text = time.monotonic(), format_traceback(error)
        is_repeated = (
            traceback_text == self._last_error[0]
            and now < self._last_error[1] + ERROR_REPEAT_SECONDS
        )
        self._last_error = traceback_text, now
        if not is_repeated:
            self.agent_thread.failed.emit(report_error(error))

    def list_recent_projects(self) -> list[Path]:
        """Return the paths of the recent projects that still exist."""
        from castclaw_gui.system.settings import Settings

        return [path for path in map(Path, Settings.load().recent) if path.is_file()]

    def _call_when_loaded(self, callback: Callable[[], None]) -> None:
        if self.is_loaded:
            callback()
        else:
            self._deferred_calls.append(callback)

    def _start_building(self) -> None:
        from castclaw_gui.ui.workspace import Workspace

        if not self.agent_thread.isRunning():
            return
        self.workspace = Workspace(self.agent_thread, self.status_bar)
        self._pages.addWidget(self.workspace)
        self._step_runner.start_steps(self._iter_build_steps(self.workspace))

    def _iter_build_steps(self, workspace: Workspace) -> Iterator[None]:
        """Build the workspace, yielding to the event loop after each step."""
        self.welcome_page.show_recent_projects(self.list_recent_projects())
        yield
        yield from workspace.build_panes()
        workspace.chat.file_requested.connect(self.browse_files)
        yield
        self.menus.add_project_actions(workspace)
        yield
        self.is_loaded = True
        self._check_models()
        self._switch_page()
        while self._deferred_calls:
            self._deferred_calls.pop(0)()

    def _show_state(self, path: Path | None, state: State) -> None:
        if self.workspace:
            self.workspace.view_model.set_state(path, state)
        if path != self.path:
            self.path = path
            self.setWindowTitle(f"{path.stem} – CastClaw" if path else "CastClaw")
            self.status_bar.set_path(path)
            if self.is_loaded:
                self._switch_page()

    def _switch_page(self) -> None:
        if self.path and self.workspace:
            self._pages.setCurrentWidget(self.workspace)
            self.workspace.focus_message()
        else:
            self.welcome_page.show_recent_projects(self.list_recent_projects())
            self._pages.setCurrentWidget(self.welcome_page)

    def _apply_settings(self) -> None:
        self.llm = None
        self.agent_thread.submit_job(lambda controller: controller.reload_language_model())
        theme.apply_theme()

    def _check_models(self) -> None:
        self.status_bar.check_models(self.llm)

    def _apply_system_theme(self) -> None:
        theme.apply_theme()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _list_local_paths(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self.welcome_page.set_highlighted(True)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.welcome_page.set_highlighted(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self.welcome_page.set_highlighted(False)
        # A drop that was accepted as a move would have the file manager delete the file.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.open_files(_list_local_paths(event.mimeData()))

    def closeEvent(self, event: QCloseEvent) -> None:
        settings = theme.load_window_settings()
        settings.setValue("geometry", self.saveGeometry())
        if self.workspace and self.workspace.is_arranged:
            self.workspace.series.wide_button.setChecked(False)
            settings.setValue("docks", self.workspace.saveState())
        for step_runner in self.findChildren(StepRunner):
            step_runner.cancel_steps()
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        self.agent_thread.close()
        close_runners(self)


def _import_workspace() -> None:
    """Import the panes and their libraries. It runs on the agent's thread, as it takes a second."""
    importlib.import_module("castclaw_gui.ui.workspace")


def _list_local_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
