"""The open project that both front ends and `Project` drive: requests in, events and files out."""

import copy
import itertools
import operator
import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

from castclaw_gui.api.outputs import PdfCaller
from castclaw_gui.domain.operations import Export
from castclaw_gui.forecasting.executors import Executor, InProcessExecutor
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project import events as ev
from castclaw_gui.project.event_store import PROJECT_SUFFIX
from castclaw_gui.project.output_files import check_writable
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.report import exports
from castclaw_gui.session.concurrent_answers import ConcurrentAnswer, record_concurrent_answer
from castclaw_gui.session.dialogue.front_end import FrontEnd, ViewRequest
from castclaw_gui.session.ingestion.update_reader import create_cache_job
from castclaw_gui.session.model_embedding import embed_models
from castclaw_gui.session.request import Request
from castclaw_gui.session.scenarios.version_export import render_version
from castclaw_gui.session.session import Session
from castclaw_gui.system import paths
from castclaw_gui.system.atomic_write import write_atomically
from castclaw_gui.system.errors import InvalidInputError

MAX_STEM_LENGTH = 60

type EventListener = Callable[[ev.Event[ev.Payload]], None]
type RecordRenderer = Callable[[Record], bytes]


def create_empty_state() -> State:
    """Return the state of a project that has no events."""
    return Record(None).state


class ProjectSession:
    """Holds one project at a time, initially an empty one in memory. It is not thread-safe.

    Args:
        llm: The language model's name, "off", or None for the one in the settings.
        compute: Where models run. By default, in this process.
        cancel: Stops the run when any thread sets it. The caller clears it.
        pause: Suspends the run until the next request. The caller clears it.
        on_event: Called with each event once it is saved.
        on_sentence: Called with each sentence of an answer that the language model streams.
        on_switch: Called when another project has been opened, before the previous one closes.
        on_view: Called with what a message asks the window to show. None if there is no window.
        call_pdf_writer: Runs the function that draws a message's PDF, if there is no window.
    """

    def __init__(
        self,
        llm: str | None,
        *,
        compute: Executor | None = None,
        cancel: threading.Event | None = None,
        pause: threading.Event | None = None,
        on_event: EventListener = lambda _: None,
        on_sentence: Callable[[str], None] = lambda _: None,
        on_switch: Callable[[], None] = lambda: None,
        on_view: Callable[[ViewRequest], None] | None = None,
        call_pdf_writer: PdfCaller = operator.call,
    ) -> None:
        self._llm, self._call_pdf_writer = llm, call_pdf_writer
        self._front_end = FrontEnd(on_sentence, on_view, self._render_export)
        self._language_model, self._compute = LanguageModel(llm), compute or InProcessExecutor()
        self._cancel, self._pause = cancel or threading.Event(), pause or threading.Event()
        self._on_event, self._on_switch = on_event, on_switch
        self._session = self._create_session(Record(None))

    @property
    def state(self) -> State:
        """The project's current state."""
        return self._session.record.state

    @property
    def path(self) -> Path | None:
        """The project file, or None for a project in memory."""
        return self._session.record.path

    def open_project(self, path: Path) -> None:
        """Switch to the existing project at `path`. On an error, the current one stays open."""
        self._switch_record(Record.open_existing(path))

    def start_project(self, path: Path | None = None) -> None:
        """Switch to the project at `path`, which the first save creates if it is absent."""
        self._switch_record(Record(path))

    def assign_default_path(self, stem: str) -> None:
        """Give the empty project an unused file named after `stem`, in the projects directory."""
        directory = paths.get_home_directory().resolve() / "projects"
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInputError(
                f"Projects cannot be saved in {directory}: {error.strerror}."
            ) from error
        suffixes = (f"-{number}" * (number > 1) + PROJECT_SUFFIX for number in itertools.count(1))
        candidates = (directory / f"{stem[:MAX_STEM_LENGTH]}{suffix}" for suffix in suffixes)
        self._session.record.path = next(path for path in candidates if not path.exists())

    def save_project_as(self, path: Path) -> None:
        """Continue in a copy of the project at `path`, which must not exist."""
        self._session.record.save_as(path)

    def set_language_model(self, llm: str | None) -> None:
        """Use the language model `llm` for later requests."""
        self._llm = llm
        self._language_model = self._session.model = LanguageModel(llm)

    def send_request(self, request: Request) -> None:
        """Run `request` until it ends, is cancelled or is paused."""
        self._publish_events(self._session.handle_request(request))

    def answer_concurrently(
        self, request: Request, cancel: threading.Event
    ) -> ConcurrentAnswer | None:
        """Answer a read-only message without recording it, or return None for any other.

        Any thread may call this, also during a run, which it neither pauses nor waits for.
        """
        return self._session.answer_concurrently(request, LanguageModel(self._llm), cancel)

    def rebind_state(self, state: State) -> State:
        """Return the `state` of a closed session's concurrent answer, read through this session."""
        return self._session.record.rebind_state(state)

    def record_answer(self, answer: ConcurrentAnswer) -> None:
        """Add the events of `answer` to the project, unless another project is open by now."""
        self._publish_events(record_concurrent_answer(self._session.record, answer))

    def estimate_remaining_seconds(self) -> float | None:
        """Return the estimated duration of the unfinished run, or None."""
        return self._session.estimate_remaining_seconds()

    def create_cache_job(self) -> Callable[[], None]:
        """Return a picklable job that speeds up the next update, if it runs where the models do."""
        return create_cache_job(self._session.record, self._compute)

    def embed_models(self) -> list[str]:
        """Copy the project's pretrained models into it, and return a message for each."""
        return [event.payload.text for event in embed_models(self._session.record)]

    def check_outputs(self, outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
        """Reject any of `outputs` that is unwritable, repeated, a project or an input."""
        protected_paths = [*inputs, *self.state.input_paths, *filter(None, [self.path])]
        for path in outputs:
            check_writable(path, protected_paths)
            protected_paths.append(path)

    def render(self, renderer: RecordRenderer, event_count: int | None = None) -> bytes:
        """Return `renderer`'s output for the first `event_count` events, by default all."""
        record = self._session.record
        if event_count is not None:
            record = copy.copy(record)
            record.state = record.state.get_state_at(event_count)
        return renderer(record)

    def render_with_compute(self, renderer: RecordRenderer) -> bytes:
        """Return the output of the picklable `renderer`, run where the models run."""
        assert self.path
        return self._compute.call(partial(_render_project, self.path, renderer), self._cancel)

    def write_output(
        self, path: Path, build_content: Callable[[], bytes], *, is_recorded: bool = True
    ) -> None:
        """Check `path`, write it atomically and, if `is_recorded`, add an event for the export."""
        self.check_outputs([path])
        write_atomically(path, content := build_content())
        if is_recorded:
            self._publish_events(self._session.record_export(path, content))

    def record_note(self, text: str) -> None:
        """Record `text` as the analyst's note for the brief. An empty `text` removes the note."""
        self._publish_events(self._session.record_note(text))

    def record_payload(self, payload: ev.Payload) -> None:
        """Save an event that no request causes, such as a change of the remembered outputs."""
        self._session.record.add_event(payload)
        self._publish_events(self._session.record.save())

    def render_output(self, renderer: Callable[..., bytes]) -> bytes:
        """Return the output of the picklable `renderer`, which takes a record and `call`."""
        if self._front_end.on_view:
            return self.render_with_compute(renderer)
        return self.render(partial(renderer, call=self._call_pdf_writer))

    def close(self) -> None:
        """Close the project file, and release the models."""
        self._session.close()

    def _render_export(self, export: Export) -> bytes:
        options = export.model_dump(include={"shape", "layout", "decimals"})
        renderer = partial(exports.render_export, export.format or "csv", **options)
        return self.render_output(partial(render_version, renderer, export.version))

    def _create_session(self, record: Record) -> Session:
        session = Session(record, self._language_model, self._compute)
        session.cancel, session.pause = self._cancel, self._pause
        session.front_end = self._front_end
        return session

    def _switch_record(self, record: Record) -> None:
        try:
            _ = record.state.dataset
        except InvalidInputError:
            record.close()
            raise
        previous_record, self._session = self._session.record, self._create_session(record)
        try:
            self._on_switch()
        finally:
            previous_record.close()

    def _publish_events(self, events: Iterable[ev.Event[ev.Payload]]) -> None:
        for event in events:
            self._on_event(event)


def _render_project(path: Path, renderer: RecordRenderer) -> bytes:
    with closing(Record.open_existing(path)) as record:
        return renderer(record)
