"""The window's operations on its project. They run on the agent thread."""

import re
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from castclaw_gui.api import routine
from castclaw_gui.api.project_session import ProjectSession, RecordRenderer
from castclaw_gui.context.holiday_flags import preload_calendars
from castclaw_gui.domain.commands import Stop
from castclaw_gui.forecasting.executors import SubprocessExecutor
from castclaw_gui.project import events as ev
from castclaw_gui.project.event_store import PROJECT_SUFFIX, is_project
from castclaw_gui.project.state import State
from castclaw_gui.report import exports
from castclaw_gui.report.file_formats import resolve_format
from castclaw_gui.report.writers.shaped_writer import Shape
from castclaw_gui.session import sample
from castclaw_gui.session.concurrent_answers import ConcurrentAnswer
from castclaw_gui.session.dialogue.front_end import ViewRequest
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.ingestion.file_discovery import move_actuals_first
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.settings import Settings

MAX_RECENT_PROJECT_COUNT = 8


class ProjectController:
    """Turns the window's actions into calls of a `ProjectSession`, and publishes each new state.

    Args:
        llm: The language model that the command line names, if any.
        cancel: Stops the run when it is set.
        pause: Suspends the run when it is set.
        on_state: Called with the project's path and state after each change.
        on_estimate: Called with the run's estimated remaining seconds.
        on_sentence: Called with each sentence of a streamed answer.
        on_view: Called with what a message asks the window to show.
    """

    def __init__(
        self,
        llm: str | None,
        cancel: threading.Event,
        pause: threading.Event,
        on_state: Callable[[Path | None, State], None],
        on_estimate: Callable[[float], None],
        on_sentence: Callable[[str], None],
        on_view: Callable[[ViewRequest], None],
    ) -> None:
        self._compute, self._cancel, self._pause = SubprocessExecutor(), cancel, pause
        self._on_state, self._on_estimate = on_state, on_estimate
        self._is_paused = False
        self._cached_data: ev.DataRead | None = None
        self._last_recent_path: Path | None = None
        self._session = ProjectSession(
            llm,
            compute=self._compute,
            cancel=cancel,
            pause=pause,
            on_event=self._handle_event,
            on_sentence=on_sentence,
            on_switch=self._handle_switch,
            on_view=on_view,
        )

    def prepare_worker(self) -> None:
        """Start the process that runs the models, and have it parse the sources of an update."""
        self._compute.start()
        state = self._session.state
        if state.stop_event and state.data is not self._cached_data:
            self._cached_data = state.data
            # An update meets the same error, and reports it.
            with suppress(InvalidInputError):
                self._compute.post(self._session.create_cache_job())

    def preload_calendars(self, is_interrupted: Callable[[], bool]) -> None:
        """Cache the holidays from which the next task or update proposes a country."""
        state = self._session.state
        if state.dataset and state.settings.country is None:
            preload_calendars(state.dataset, is_interrupted)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Open the project among `paths`, if any, and add the other files to the open project."""
        try:
            project = next((p for p in paths if is_project(p) or p.suffix == PROJECT_SUFFIX), None)
        except OSError as error:
            raise InvalidInputError(
                f"{error.filename} cannot be read: {error.strerror}."
            ) from error
        if project:
            self._session.open_project(project.resolve())
        file_paths = [path for path in paths if path != project]
        if len(file_paths) > 1 and not self._session.state.data:
            file_paths = self._compute.call(partial(move_actuals_first, file_paths), self._cancel)
        if file_paths:
            self.send_request(Request([Attachment(path) for path in file_paths]))

    def add_pasted_table(self, text: str) -> None:
        """Add the pasted table `text` through a temporary file, which the project copies."""
        if not text.strip():
            raise InvalidInputError(
                "The clipboard holds no table; copy its cells, with the header, first."
            )
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "pasted table.txt"
            path.write_text(text, encoding="utf-8")
            self.open_paths([path])

    def run_sample(self, name: str = "load") -> None:
        """Forecast the synthetic sample `name` in a new project."""
        self.reset_project()
        self.send_request(sample.get_sample_request(name))

    def reset_project(self) -> None:
        """Switch to an empty project."""
        self._session.start_project()

    def send_request(self, request: Request) -> None:
        """Run `request`. An empty project is named after the request's first file."""
        if request.files and not self._session.state.events:
            stem = re.split(r"[-_ .]*[*?]", request.files[0].path.stem)[0]
            self._session.assign_default_path(stem or "forecast")
        start_event_id = len(self._session.state.events)
        try:
            self._session.send_request(request)
            routine.report_update(self._session, start_event_id)
        finally:
            self._is_paused |= self._pause.is_set() and self._session.state.is_unfinished

    def start_forecast(self, request: Request, template: routine.TemplateRun | None) -> None:
        """Run `request` in a new project, and write the outputs of any `template`."""
        self.reset_project()
        self.send_request(request)
        if template:
            template.write_outputs(self._session)

    def call_session(self, function: Callable[[ProjectSession], object]) -> None:
        """Call `function` with the open project."""
        function(self._session)

    def answer_concurrently(
        self, request: Request, cancel: threading.Event
    ) -> ConcurrentAnswer | None:
        """Answer a read-only message on the calling thread, or return None for any other."""
        return self._session.answer_concurrently(request, cancel)

    def record_answer(self, answer: ConcurrentAnswer) -> None:
        """Add `answer` to the record."""
        self._session.record_answer(answer)

    def refresh_sources(self, confirmed_paths: Sequence[Path] = ()) -> None:
        """Update the project from `confirmed_paths` or, with none, from every trusted source."""
        files = [Attachment(path, "update") for path in confirmed_paths]
        self.send_request(Request(files, source="widget", is_refresh=not files))

    def resume_run(self) -> None:
        """Continue the run that a later job paused, if any."""
        self._send_if_paused(Request())

    def stop_paused_run(self) -> None:
        """Record the stop of a run that was already paused when it was cancelled."""
        self._send_if_paused(Request(commands=[Stop()], source="widget"))

    def export_file(
        self,
        path: Path,
        kind: str,
        shape: Shape | None = None,
        around: int | None = None,
        layout: str | None = None,
        decimals: int | None = None,
    ) -> None:
        """Write the output `kind` to `path`. For a report, a report suffix overrides `kind`.

        Without `decimals` or a `layout`, a CSV is rounded to the input's precision.
        """
        suffix = path.suffix.lower().removeprefix(".")
        if kind in exports.REPORT_FORMATS and suffix in exports.REPORT_FORMATS:
            kind = suffix
        kind = resolve_format(kind, path, is_table_convertible=not layout)
        renderer = partial(
            exports.render_export,
            kind,
            shape=shape,
            around=around,
            layout=layout,
            decimals=decimals,
        )
        if kind == "csv" and decimals is None and layout is None:
            renderer = partial(exports.render_rounded_csv, shape=shape)
        self.export_with_renderer(path, renderer)

    def record_note(self, text: str) -> None:
        """Record `text` as the analyst's note for the brief."""
        self._session.record_note(text)

    def export_with_renderer(self, path: Path, renderer: RecordRenderer) -> None:
        """Write the output of the picklable `renderer`, which runs in the worker process."""
        self.write_output(path, partial(self._session.render_with_compute, renderer))

    def write_output(self, path: Path, build_content: Callable[[], bytes]) -> None:
        """Write the result of `build_content` to `path`, and record the export."""
        self._session.write_output(path, build_content)

    def save_project_as(self, path: Path) -> None:
        """Continue in a copy of the project at `path`."""
        self._session.save_project_as(path.resolve())
        self._publish_state()

    def reload_language_model(self) -> None:
        """Use the language model of the settings from now on, instead of the command line's."""
        self._session.set_language_model(None)

    def close(self) -> None:
        """Close the project, and end the worker process."""
        self._session.close()

    def _send_if_paused(self, request: Request) -> None:
        was_paused, self._is_paused = self._is_paused, False
        if was_paused and self._session.state.is_unfinished:
            self.send_request(request)

    def _handle_switch(self) -> None:
        self._is_paused = False
        self._publish_state()

    def _handle_event(self, event: ev.Event[ev.Payload]) -> None:
        self._publish_state()
        # Events that are saved together need one estimate.
        if event.id == self._session.state.get_last_id(ev.TaskSet, ev.ModelRun, ev.SeriesChecked):
            self._on_estimate(self._session.estimate_remaining_seconds() or 0)

    def _publish_state(self) -> None:
        state = self._session.state
        path = self._session.path if state.events else None
        # Both are cached, so computing them here keeps the work off the GUI thread.
        _ = state.dataset, state.versions
        if path and path != self._last_recent_path:
            self._last_recent_path = path
            _add_recent_project(path)
        self._on_state(path, state)


def _add_recent_project(path: Path) -> None:
    settings = Settings.load()
    recent = tuple(dict.fromkeys((str(path), *settings.recent)))[:MAX_RECENT_PROJECT_COUNT]
    with suppress(InvalidInputError):
        settings.model_copy(update={"recent": recent}).save()
