"""`Project`, and the two outcomes of its requests: `RunResult` and `AnswerRequiredError`."""

import operator
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import pandas as pd

from castclaw_gui.api import options as kw
from castclaw_gui.api import request_builder, routine
from castclaw_gui.api.option_validation import Options, build_value, validate_options
from castclaw_gui.api.options import FilePath, TableInput
from castclaw_gui.api.outputs import OutputFiles, build_export_files
from castclaw_gui.api.project_session import EventListener, ProjectSession
from castclaw_gui.api.query_options import evaluate_options
from castclaw_gui.api.query_output import format_query_csv
from castclaw_gui.api.run_summary import (
    describe_pending_change,
    list_answers,
    list_replies,
    needs_answer,
    summarize_run,
)
from castclaw_gui.api.table_inputs import restore_time_zone
from castclaw_gui.domain.question import Question
from castclaw_gui.project import events as ev
from castclaw_gui.project.event_store import is_project
from castclaw_gui.project.output_files import check_writable
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.layouts import get_layout
from castclaw_gui.report.exports import decode_export
from castclaw_gui.session import sample
from castclaw_gui.session.concurrent_answers import ConcurrentAnswer
from castclaw_gui.session.ingestion import source_registry
from castclaw_gui.session.request import Request
from castclaw_gui.session.scenarios.version_export import (
    find_requested_scenario,
    is_issued_by_export,
    render_version,
)
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.worker_process import WorkerProcess

if TYPE_CHECKING:
    from castclaw_gui.session.verification.verifier import Verification


class Project:
    """A project in a file or in memory. Any thread may call it; calls run one at a time.

    Args:
        path: The project file, which the first run creates. With None, nothing is saved.
        llm: The local language model's name, or "off". By default, the best installed one.
        on_event: Called with each event of the record once it is saved.
        may_start_qt: Whether a PDF is drawn in this process, which then needs to call from its
            main thread. By default a child process draws it.
    """

    def __init__(
        self,
        path: FilePath | None = None,
        *,
        llm: str | None = None,
        on_event: EventListener = lambda _: None,
        may_start_qt: bool = False,
    ) -> None:
        self.path = None if path is None else Path(path).absolute()
        self._llm, self._on_event = llm, on_event
        self._call_pdf_writer = operator.call if may_start_qt else _call_in_child
        self._lock, self._cancel = threading.RLock(), threading.Event()
        self._is_running, self._call_depth = False, 0
        self._file_stamp: tuple[int, int] | None = None
        self._session: ProjectSession | None = None
        self._close_session: Callable[[], object] = lambda: None

    @classmethod
    def open(cls, path: FilePath, *, llm: str | None = None) -> Self:
        """Return the existing project at `path`."""
        Record.require_file(Path(path))
        project = cls(path, llm=llm)
        with project._use_session():
            return project

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Project({self.path and str(self.path)!r})"

    @property
    def state(self) -> State:
        """Everything that can be read from the project's events."""
        with self._use_session() as session:
            return session.state

    def forecast(
        self, data: TableInput, request: str | None = None, **options: Unpack[kw.ForecastKeywords]
    ) -> RunResult:
        """Run `castclaw forecast` on `data`, after what the project already holds."""
        return self._run_on_data(data, request, validate_options(options, kw.ForecastKeywords))

    def backtest(
        self, data: TableInput, request: str | None = None, **options: Unpack[kw.BacktestKeywords]
    ) -> RunResult:
        """Run `castclaw backtest` on `data`. The option `windows` is required."""
        values = validate_options(options, kw.BacktestKeywords)
        if "windows" not in values:
            raise InvalidInputError("A backtest needs the option windows: how many to hold out.")
        return self._run_on_data(data, request, values)

    def run_sample(self, name: str = "load", **options: Unpack[kw.RunKeywords]) -> RunResult:
        """Forecast a synthetic sample: hourly "load", or monthly "sales" with a budget."""
        request = sample.get_sample_request(name)
        return self._run_request(request, validate_options(options, kw.RunKeywords))

    def send(self, message: str | None = None, **options: Unpack[kw.SendKeywords]) -> RunResult:
        """Send one chat `message`, and finish the run that follows, as `castclaw say` does."""
        values = validate_options(options, kw.SendKeywords)
        self._require_file()
        request = request_builder.build_message_request(message, values)
        if values.keys() <= {"for_", "llm"} and (answer := self._answer_during_run(request)):
            return RunResult(self, answer.start_event_id, answer.state)
        return self._run_request(request, values)

    def update(
        self, *data: TableInput | dict[str, TableInput], **options: Unpack[kw.UpdateKeywords]
    ) -> RunResult:
        """Merge newer `data`, by default from every source file, and forecast again."""
        values = validate_options(options, kw.UpdateKeywords)
        self._require_file()
        if not data and not source_registry.list_source_paths(self.state):
            raise InvalidInputError(
                "The project has no source file to read again; give the newer data."
            )
        return self._run_request(request_builder.build_update_request(data, values), values)

    def query(self, **options: Unpack[kw.QueryKeywords]) -> pd.DataFrame:
        """Return the table of `castclaw query`, without changing the project."""
        self._require_file()
        return self._run_query(validate_options(options, kw.QueryKeywords), None)

    def export(
        self, path: FilePath | None = None, **options: Unpack[kw.ExportKeywords]
    ) -> list[Path]:
        """Write files as `castclaw report` does, and return them. Only `note` is recorded.

        The suffix of `path` selects its format: .csv, .pdf, .xlsx or .json.
        """
        values = validate_options(options, kw.ExportKeywords)
        files = build_export_files(path, values)
        self._require_file()
        self._record_note(values)
        return self._write_files(files, None, values.get("version"), is_recorded=False)

    def save_layout(self, name: str, **options: Unpack[kw.LayoutKeywords]) -> RunResult:
        """Save an export layout as `castclaw layout` does, for the option `layout`."""
        values = validate_options(options, kw.LayoutKeywords)
        self._require_file()
        return self._run_request(request_builder.build_layout_request(name, values), {})

    def edit_routine(self, **options: Unpack[kw.RoutineKeywords]) -> dict[str, Any]:
        """Run `castclaw routine`, and return the `sources` and `outputs` of an update."""
        values = validate_options(options, kw.RoutineKeywords)
        self._require_file()
        self._record_note(values)
        with self._use_session() as session:
            routine.apply_routine_options(session, values)
            return routine.describe_routine(session.state)

    def verify(self, *, full: bool = False) -> Verification:
        """Check every hash and recompute every version. `faults` is empty if all is sound.

        The models are run again for a sample of their origins or, if `full`, for all of them.
        """
        from castclaw_gui.session.verification.verifier import verify_project

        if self.path is None:
            raise InvalidInputError(
                "Only a saved project can be verified; give the option project."
            )
        with self._lock:
            return verify_project(self.path, is_full=full)

    def embed_models(self) -> list[str]:
        """Copy the project's pretrained models into it, and return a message for each."""
        self._require_file()
        with self._use_session() as session:
            return session.embed_models()

    def stop(self) -> bool:
        """Ask the current run to stop, as the Stop button does. Return whether there is one."""
        self._cancel.set()
        return self._is_running

    def close(self) -> None:
        """Release the project file. A later call opens it again."""
        with self._lock:
            if self.path:
                self._close_session()
                self._session = None

    def _require_file(self) -> None:
        if self.path:
            Record.require_file(self.path)

    @contextmanager
    def _use_session(self) -> Iterator[ProjectSession]:
        """Lock the project and yield its session, reopened if another writer changed the file."""
        with self._lock:
            if not self._call_depth and self._file_stamp != self._get_file_stamp():
                self.close()
            if self._session is None:
                session = ProjectSession(
                    self._llm,
                    cancel=self._cancel,
                    on_event=self._on_event,
                    call_pdf_writer=self._call_pdf_writer,
                )
                session.start_project(self.path)
                self._session = session
                self._close_session = weakref.finalize(self, session.close)
            self._call_depth += 1
            try:
                yield self._session
            finally:
                self._call_depth -= 1
                self._file_stamp = self._get_file_stamp()

    def _get_file_stamp(self) -> tuple[int, int] | None:
        """Return the project file's modification time and size, or None if it has none."""
        with suppress(OSError):
            if self.path:
                status = self.path.stat()
                return status.st_mtime_ns, status.st_size
        return None

    def _answer_during_run(self, request: Request) -> ConcurrentAnswer | None:
        """Answer a read-only message while another thread's or process's run may be going on.

        Recording it would make that run wait or, in another process, fail.
        """
        if self._is_running and (running_session := self._session):
            return running_session.answer_concurrently(request, threading.Event())
        with self._use_session() as session:
            if not session.state.is_unfinished:
                return None
            return session.answer_concurrently(request, threading.Event())

    def _run_on_data(self, data: TableInput, message: str | None, options: Options) -> RunResult:
        if isinstance(data, str | os.PathLike) and is_project(Path(data)):
            raise InvalidInputError(f"{data} is a project; go on with it through castclaw say.")
        request = request_builder.build_forecast_request(data, message, options)
        if self.path and not is_project(self.path):
            check_writable(self.path, _list_input_paths(request))
        if not (template := routine.TemplateRun.from_options(options)):
            return self._run_request(request, options)
        with self._use_session() as session:
            result = self._run_request(template.extend_request(request, options), options)
            template.write_outputs(session)
            return RunResult(self, result.start_event_id)

    def _run_request(self, request: Request, options: Options) -> RunResult:
        files = build_value(OutputFiles, options)
        with self._use_session() as session:
            if "llm" in options:
                self._llm = options["llm"]
                session.set_language_model(self._llm)
            start_event_id = len(session.state.events)
            expanded_paths = files.expand_paths(session.state).paths.values()
            session.check_outputs(expanded_paths, _list_input_paths(request))
            if files.layout is not None:
                get_layout(session.state, files.layout)
            self._cancel.clear()
            self._is_running = True
            try:
                session.send_request(request)
            finally:
                self._is_running = False
            if needs_answer(session.state, start_event_id):
                raise AnswerRequiredError(RunResult(self, start_event_id))
            self._record_note(options)
            if session.state.active:
                version = options.get("version")
                if files.paths and version is None:
                    version = find_requested_scenario(session.state, start_event_id)
                written_paths = self._write_files(files, None, version, is_recorded=True)
                if version is None:
                    routine.finish_request(session, options, written_paths)
            return RunResult(self, start_event_id)

    def _record_note(self, options: Options) -> None:
        if "note" in options:
            with self._use_session() as session:
                session.record_note(options["note"])

    def _run_query(self, options: Options, event_count: int | None) -> pd.DataFrame:
        with self._use_session() as session:
            state = (
                session.state if event_count is None else session.state.get_state_at(event_count)
            )
            table = evaluate_options(state, options)
            restore_time_zone(table, state)
            if path := options.get("out"):
                content = format_query_csv(table).encode()
                session.write_output(path, lambda: content, is_recorded=False)
            return table

    def _write_files(
        self, files: OutputFiles, event_count: int | None, version: str | None, *, is_recorded: bool
    ) -> list[Path]:
        with self._use_session() as session:
            state = session.state
            files = files.expand_paths(state.get_state_at(event_count or len(state.events)))
            session.check_outputs(files.paths.values())
            is_recorded = is_recorded and is_issued_by_export(session.state, version)
            for file_format, path in files.paths.items():
                render_file = partial(files.render_file, file_format, call=self._call_pdf_writer)
                renderer = partial(render_version, render_file, version)
                build_content = partial(session.render, renderer, event_count)
                session.write_output(path, build_content, is_recorded=is_recorded)
        return list(files.paths.values())


class RunResult:
    """The project as one request left it. Later requests do not change it.

    Attributes:
        project: The project, for further requests.
        decision: "keep", "revise" or "escalate", or None before a run has ended.
        summary: The decision and how far to trust the forecast, in words.
        replies: The answers to the request's message, in words.
        answers: For each query of the message, a dictionary with `text`, `query` and `rows`.
        warnings: The warnings of the data, the task and the checks.
        questions: The open questions, each with `text`, `option` and `choices`.
        pending: The changes that await confirmation.
    """

    def __init__(
        self, project: Project, start_event_id: int, unsaved_state: State | None = None
    ) -> None:
        state = unsaved_state or project.state
        saved_state = state.get_state_at(start_event_id) if unsaved_state else state
        self._unsaved_state, self._session = unsaved_state, project._session
        stop = state.find_last_event(ev.RunStopped, state.fresh_start_id)
        self.project, self.start_event_id = project, start_event_id
        self._event_count, self._last_hash = len(saved_state.events), _get_last_hash(saved_state)
        self.decision: ev.Decision | None = stop.payload.decision if stop else None
        self.summary = f"{stop.payload.text} {stop.payload.summary}".strip() if stop else None
        self.replies = list_replies(state, start_event_id)
        self.answers = list_answers(state, start_event_id)
        self.warnings = list(state.warnings)
        self.questions = [event.payload.question for event in state.questions]
        self.pending = list(state.pending)

    def __repr__(self) -> str:
        return f"RunResult(decision={self.decision!r}, summary={self.summary!r})"

    @property
    def state(self) -> State:
        """The project's state at the end of the request."""
        if self._unsaved_state is None:
            return self.project.state.get_state_at(self._count_events())
        if self.project._session is not self._session:
            # The session that answered was closed, and its project file with it.
            with self.project._use_session() as session:
                self._count_events()
                self._unsaved_state = session.rebind_state(self._unsaved_state)
                self._session = session
        return self._unsaved_state

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        return summarize_run(self.state, self.start_event_id)

    def to_frame(self) -> pd.DataFrame:
        """Return the forecast of each series, or the backtest, with the columns of `--out`."""
        task = self.state.task
        measure = "backtest" if task and task.windows else "forecast"
        table = self.query(measure=measure, group_by=task.by if task else ())
        return table.rename(columns={"value": "forecast"})

    def to_csv(self, **options: Unpack[kw.OutputKeywords]) -> str:
        """Return the text that `--out` would write. The paths among `options` are ignored."""
        values = validate_options(options, kw.OutputKeywords)
        files = build_value(OutputFiles, values)
        with self.project._use_session() as session:
            render_file = partial(files.render_file, "csv", call=operator.call)
            renderer = partial(render_version, render_file, values.get("version"))
            content = session.render(renderer, self._count_events())
            return decode_export(content, session.state)

    def query(self, **options: Unpack[kw.QueryKeywords]) -> pd.DataFrame:
        """Return the table of `castclaw query`, without changing the project."""
        values = validate_options(options, kw.QueryKeywords)
        return self.project._run_query(values, self._count_events())

    def export(
        self, path: FilePath | None = None, **options: Unpack[kw.ExportKeywords]
    ) -> list[Path]:
        """Write files as `Project.export` does, and return them.

        While this version is the active one, the export is recorded, so an update scores it.
        """
        values = validate_options(options, kw.ExportKeywords)
        files = build_export_files(path, values)
        with self.project._use_session() as session:
            is_active, version = self.state.active == session.state.active, values.get("version")
            if "note" in values:
                if not is_active:
                    raise InvalidInputError("The option note needs the project's latest forecast.")
                self.project._record_note(values)
                return self.project._write_files(files, None, version, is_recorded=True)
            return self.project._write_files(
                files, self._event_count, version, is_recorded=is_active
            )

    def _count_events(self) -> int:
        """Return this result's event count, after checking that the project still has them."""
        if _get_last_hash(self.project.state.get_state_at(self._event_count)) != self._last_hash:
            raise InvalidInputError(
                f"{self.project.path} was moved or replaced after this result was made."
            )
        return self._event_count


class AnswerRequiredError(Exception):
    """Reports that a question or a pending change blocks a request. No output was written.

    Attributes:
        result: The blocked request's result. `result.project.send()` gives the answer.
        questions: The open questions.
        pending: The changes that await confirmation.
    """

    def __init__(self, result: RunResult) -> None:
        lines = list(map(describe_pending_change, result.pending))
        lines += map(_describe_question, result.questions)
        if result.pending:
            lines.append("Pass yes=True to apply a change without this confirmation.")
        super().__init__("\n".join(lines))
        self.result, self.questions, self.pending = result, result.questions, result.pending


def _describe_question(question: Question) -> str:
    choices = " or ".join(repr(choice.value) for choice in question.choices)
    if question.option:
        return f"{question.text} Answer with the option {question.option}" + (
            f": {choices}." if choices else "."
        )
    return question.text + f" Answer with Project.send(): {choices}." * bool(choices)


def _get_last_hash(state: State) -> str:
    return state.events[-1].hash if state.events else ""


def _list_input_paths(request: Request) -> list[Path]:
    return [file.path for file in request.files if file.content is None]


def _call_in_child(function: Callable[[], bytes]) -> bytes:
    """Call `function` in a new process, since Qt is bound to the thread that first starts it."""
    with closing(WorkerProcess("castclaw_gui.report.writers.pdf")) as worker:
        return worker.call(function)
