"""The panes of an open project, and their layout."""

from collections.abc import Iterator

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QApplication,
    QDockWidget,
    QFrame,
    QMainWindow,
    QSplitter,
    QTabWidget,
    QWidget,
)

from castclaw_gui.query.status.event_summary import summarize_event
from castclaw_gui.ui import theme
from castclaw_gui.ui.agent_thread import AgentThread
from castclaw_gui.ui.chat.chat_pane import ChatPane
from castclaw_gui.ui.dialogs import analysis_dialogs  # noqa: F401  (loaded here, off the window's thread)
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.panes.backtest_pane import BacktestPane
from castclaw_gui.ui.panes.data_pane import DataPane
from castclaw_gui.ui.panes.decision_pane import DecisionPane
from castclaw_gui.ui.panes.diagnostics_pane import DiagnosticsPane
from castclaw_gui.ui.panes.drivers_pane import DriversPane
from castclaw_gui.ui.panes.forecast_pane import ForecastPane
from castclaw_gui.ui.panes.numbers_pane import NumbersPane
from castclaw_gui.ui.panes.scenarios.scenario_pane import ScenarioPane
from castclaw_gui.ui.panes.series_pane import SeriesPane
from castclaw_gui.ui.panes.status_pane import StatusPane
from castclaw_gui.ui.panes.timeline_pane import TimelinePane
from castclaw_gui.ui.panes.track_record_pane import TrackRecordPane
from castclaw_gui.ui.plots.plot import Plot
from castclaw_gui.ui.status_bar import StatusBar
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import ElidedLabel, create_button, with_accessible_name

DOCK_AREAS = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea


class Workspace(QMainWindow):
    """The tabs and the decision pane, between the chat and timeline docks."""

    def __init__(self, agent_thread: AgentThread, status_bar: StatusBar) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.view_model, self._status_bar = ProjectViewModel(agent_thread, self), status_bar
        self.dialogs = DialogLauncher(self.view_model, self)
        self.tabs = with_accessible_name(QTabWidget(), self.tr("Views"))
        self.docks: list[QDockWidget] = []
        self._hidden_docks: list[QDockWidget] = []
        self.is_arranged = False
        self._notice, self.banner = ElidedLabel(), QFrame()
        self.banner.setProperty("role", "banner")
        self._back_button = create_button(
            self.tr("Back to now"), self.view_model.set_selection, "link"
        )
        self._resume_button = create_button(self.tr("Resume"), self.dialogs.resume_run, "link")
        banner_layout = create_row(self._notice, self._back_button, self._resume_button)
        banner_layout.setStretch(0, 1)
        create_column(self.banner, banner_layout, margin=4)
        self._splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._splitter.addWidget(self.tabs)
        self.setCentralWidget(central_widget := QWidget())
        self.status = StatusPane(self.view_model, self.dialogs)
        layout = create_column(central_widget, self.banner, self.status, self._splitter, spacing=4)
        layout.setStretch(2, 1)
        self.view_model.failed.connect(self.show_error)

    def build_panes(self) -> Iterator[None]:
        """Create the panes, yielding to the event loop after each step."""
        view_model, dialogs = self.view_model, self.dialogs
        self.chat = ChatPane(view_model, dialogs)
        self._add_dock(self.tr("Chat"), "chat", self.chat)
        yield
        self.timeline = TimelinePane(view_model, dialogs)
        self._add_dock(self.tr("Timeline"), "timeline", self.timeline)
        yield
        self.forecast = ForecastPane(view_model, dialogs)
        yield
        self.tabs.addTab(self.forecast, self.tr("Forecast"))
        yield
        self.series = SeriesPane(view_model, dialogs)
        yield
        self.tabs.addTab(self.series, self.tr("Series"))
        yield
        self.numbers = NumbersPane(view_model, dialogs)
        self.tabs.addTab(self.numbers, self.tr("Numbers"))
        yield
        self.drivers = DriversPane(view_model)
        self.drivers.setObjectName("drivers")
        self.tabs.addTab(self.drivers, self.tr("Drivers"))
        yield
        self.track_record = TrackRecordPane(view_model)
        self.track_record.setObjectName("track_record")
        self.tabs.addTab(self.track_record, self.tr("Track record"))
        yield
        self.backtest = BacktestPane(view_model)
        yield
        self.tabs.addTab(self.backtest, self.tr("Backtest"))
        yield
        self.diagnostics = DiagnosticsPane(view_model)
        yield
        self.tabs.addTab(self.diagnostics, self.tr("Diagnostics"))
        yield
        self.data = DataPane(view_model)
        self.tabs.addTab(self.data, self.tr("Data"))
        yield
        self.scenarios = ScenarioPane(view_model)
        yield
        self.scenarios.setObjectName("scenarios")
        self.tabs.addTab(self.scenarios, self.tr("Scenarios"))
        yield
        for name in ("forecast", "series", "numbers", "backtest", "diagnostics", "data"):
            getattr(self, name).setObjectName(name)
        self.decision = DecisionPane(view_model)
        self._splitter.addWidget(self.decision)
        self.tabs.currentChanged.connect(self._refresh_controls)
        self.series.wide_button.toggled.connect(self._hide_docks)
        self.series.wide_button.toggled.connect(self.status.setHidden)
        self.status.question_requested.connect(self._show_questions)
        self.status.exceptions_requested.connect(self._show_exceptions)
        self._splitter.setStretchFactor(0, 1)
        for signal in (
            view_model.changed,
            view_model.selection_changed,
            view_model.agent_thread.busy_changed,
        ):
            signal.connect(self._refresh_controls)
        # Shown with the workspace, the pane causes no second layout and paint of every widget.
        view_model.project_replaced.connect(self._refresh_controls)
        self._refresh_controls()

    def _add_dock(self, title: str, name: str, pane: QWidget) -> None:
        self.docks.append(dock := QDockWidget(title, self))
        dock.setObjectName(name)
        dock.setWidget(pane)
        self.addDockWidget(DOCK_AREAS[len(self.docks) - 1], dock)

    def showEvent(self, event: QShowEvent) -> None:
        # Docks can be resized only after the workspace has its own size.
        if not self.is_arranged:
            self.is_arranged = True
            self.reset_layout()
            if isinstance(dock_state := theme.load_window_settings().value("docks"), QByteArray):
                self.restoreState(dock_state)
                # Widths that were saved on a larger screen would leave the plot no room.
                docked = [d for d in self.docks if not (d.isHidden() or d.isFloating())]
                if sum(dock.width() for dock in docked) > self.window().width() * 0.55:
                    self._reset_dock_widths()

    def reset_layout(self) -> None:
        """Restore the default positions and sizes of the docks and the splitter."""
        for dock, area in zip(self.docks, DOCK_AREAS, strict=True):
            dock.setFloating(False)
            self.addDockWidget(area, dock)
            dock.show()
        self._reset_dock_widths()
        self.decision.toggle_button.setChecked(False)

    def _reset_dock_widths(self) -> None:
        width = self.window().width()
        self.resizeDocks(
            self.docks, [width * 27 // 100, width * 19 // 100], Qt.Orientation.Horizontal
        )

    def _hide_docks(self, is_hidden: bool) -> None:
        """Hide the docks or, without `is_hidden`, show those that this method hid."""
        if is_hidden:
            self._hidden_docks = [dock for dock in self.docks if dock.isVisible()]
        for dock in self._hidden_docks:
            dock.setHidden(is_hidden)

    def show_error(self, text: str) -> None:
        """Show the error message `text` in the chat."""
        self.docks[0].show()
        self.chat.show_error(text)

    def _show_questions(self) -> None:
        self.docks[0].show()
        self.chat.show_questions()

    def _show_exceptions(self) -> None:
        self.tabs.setCurrentWidget(self.series)
        self.series.show_exceptions()

    def focus_message(self) -> None:
        """Show the chat, and focus its message box."""
        self.docks[0].show()
        self.chat.composer.setFocus()

    def focus_search(self) -> None:
        """Show the timeline, and focus its search field."""
        self.docks[1].show()
        self.timeline.search.setFocus()

    def get_current_plot(self) -> Plot:
        """Return the focused plot, or else the first visible one."""
        plots = [QApplication.focusWidget(), *self.tabs.findChildren(Plot)]
        return next((p for p in plots if isinstance(p, Plot) and p.isVisible()), self.forecast.plot)

    def _refresh_controls(self) -> None:
        view_model, state = self.view_model, self.view_model.state
        is_paused = state.is_unfinished and not view_model.agent_thread.is_busy
        series_index, has_series = (
            self.tabs.indexOf(self.series),
            bool(state.task and state.task.by),
        )
        # Qt lays out and repaints the tabs even if the visibility is unchanged.
        if self.tabs.isTabVisible(series_index) != has_series:
            if self.tabs.currentIndex() == series_index:
                # Otherwise Qt would move on to the next tab, Numbers.
                self.tabs.setCurrentWidget(self.forecast)
            self.tabs.setTabVisible(series_index, has_series)
        is_grid_shown = self.tabs.currentWidget() is self.series
        self.decision.setVisible(bool(state.versions) and not is_grid_shown)
        if not is_grid_shown:
            self.series.wide_button.setChecked(False)
        self._back_button.setVisible(bool(view_model.viewed_event_id))
        self._resume_button.setVisible(is_paused and not view_model.viewed_event_id)
        self.banner.setVisible(is_paused or bool(view_model.viewed_event_id))
        if view_model.viewed_event_id:
            title = summarize_event(state, state.events[view_model.viewed_event_id - 1]).title
            self._notice.set_full_text(self.tr("As it stood after “{}”").format(title))
        else:
            self._notice.set_full_text(self.tr("This run did not finish."))
        if state.is_unfinished:
            self._status_bar.set_step(state.events[-1].payload.title)
