"""The project state and the selection that the panes share, and their requests to the agent."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from castclaw_gui.api.project_session import create_empty_state
from castclaw_gui.charts.plot_choice import PlotChoice
from castclaw_gui.domain.commands import Command
from castclaw_gui.project.state import State
from castclaw_gui.session.request import Request
from castclaw_gui.ui.agent_thread import AgentThread

DEBOUNCE_INTERVAL_MS = 400
"""State changes within this interval cause one refresh. A refresh slows the agent's thread, so it
comes early only for a task's first forecast, and at the end of a job."""


class ProjectViewModel(QObject):
    """Holds the project's state and the selection, and submits requests to the agent's thread."""

    project_replaced = Signal()
    """Another project has been opened."""
    changed = Signal()
    selection_changed = Signal()
    """The selected or viewed event, the selected versions or the plotted lines have changed."""
    failed = Signal(str)
    series_selected = Signal()

    def __init__(self, agent_thread: AgentThread, parent: QObject) -> None:
        super().__init__(parent)
        self.agent_thread = agent_thread
        self.path: Path | None = None
        self.state: State = create_empty_state()
        self.selected_event_id = 0
        """The id of the event whose details are shown."""
        self.viewed_event_id = 0
        """The id of the event at which the charts stand, or 0 for now."""
        self.selected_version_ids: tuple[str, ...] = ()
        self.selected_series: str | None = None
        """The series or group that the analyst selected, which scopes chat messages."""
        self.plot_choice = PlotChoice()
        self._debounce_timer = QTimer(self, singleShot=True)
        self._debounce_timer.timeout.connect(self.changed)
        agent_thread.busy_changed.connect(self._flush_pending_refresh)

    @property
    def viewed_state(self) -> State:
        """The state after the event `viewed_event_id`, or the current state."""
        return self.state.get_state_at(self.viewed_event_id) if self.viewed_event_id else self.state

    @property
    def is_settled(self) -> bool:
        """Whether no `changed` signal is pending."""
        return not self._debounce_timer.isActive()

    def set_state(self, path: Path | None, state: State) -> None:
        """Store `path` and `state`, and schedule `changed`. A new project resets the selection."""
        is_other_project = state.blobs is not self.state.blobs
        is_first_forecast = bool(state.active and not self.state.active)
        self.path, self.state = path, state
        if is_other_project:
            self.selected_event_id, self.viewed_event_id, self.selected_version_ids = 0, 0, ()
            self.plot_choice = PlotChoice()
            self.project_replaced.emit()
        if is_other_project or not (state.task and state.task.by):
            self.select_series(None)
        if is_first_forecast:
            self._debounce_timer.start(0)
        elif self.is_settled:
            self._debounce_timer.start(DEBOUNCE_INTERVAL_MS)

    def _flush_pending_refresh(self, is_busy: bool) -> None:
        if not (is_busy or self.is_settled):
            self._debounce_timer.start(0)

    def set_selection(
        self, event_id: int = 0, viewed_event_id: int = 0, version_ids: tuple[str, ...] = ()
    ) -> None:
        """Select an event and versions, and view the state at `viewed_event_id`. 0 means none."""
        if (event_id, viewed_event_id, version_ids) != (
            self.selected_event_id,
            self.viewed_event_id,
            self.selected_version_ids,
        ):
            self.selected_event_id, self.viewed_event_id, self.selected_version_ids = (
                event_id,
                viewed_event_id,
                version_ids,
            )
            self.selection_changed.emit()

    def set_plot_choice(self, choice: PlotChoice) -> None:
        """Plot the lines of `choice`."""
        self.plot_choice = choice
        self.selection_changed.emit()

    def select_series(self, name: str | None) -> None:
        """Scope chat messages to the series or group `name` or, with None, to all series."""
        if name != self.selected_series:
            self.selected_series = name
            self.series_selected.emit()

    def view_event(self, event_id: int) -> None:
        """Select the event `event_id`, and view the state just after it."""
        version_ids = tuple(v.id for v in self.state.versions if v.event.id == event_id)
        self.set_selection(
            event_id, event_id if event_id < len(self.state.events) else 0, version_ids
        )

    def send_request(self, request: Request) -> None:
        """Clear the selection, and submit `request` to the agent's thread."""
        self.set_selection()
        self.agent_thread.submit_job(
            lambda controller: controller.send_request(request), request.message
        )

    def refresh_sources(self, confirmed_paths: Sequence[Path] = ()) -> None:
        """Clear the selection, and update from `confirmed_paths` or else every trusted source."""
        self.set_selection()
        self.agent_thread.submit_job(lambda controller: controller.refresh_sources(confirmed_paths))

    def send_commands(self, *commands: Command, text: str = "") -> None:
        """Submit `commands` as one request from a widget. `text` replaces their description."""
        self.send_request(Request(commands=commands, source="widget", display_text=text))


def find_view_model(descendant: QObject) -> ProjectViewModel:
    """Return the view model of the window that contains `descendant`."""
    while parent := descendant.parent():
        descendant = parent
    view_model = descendant.findChild(ProjectViewModel)
    assert view_model
    return view_model
