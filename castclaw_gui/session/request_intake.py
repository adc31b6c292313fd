"""Records a request: its files, its message, and the task and statements that they give."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import cast

from castclaw_gui.agent.run import Run
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain import operations as op
from castclaw_gui.domain.question import AmbiguousInputError, Question
from castclaw_gui.forecasting.executors import Executor
from castclaw_gui.language.lexer.interpretation import Interpretation
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.panel.plan.compliance import require_met_overrides
from castclaw_gui.panel.plan.planner import Planner
from castclaw_gui.project import data_versions
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.session import pending, statements, task_setup
from castclaw_gui.session.dialogue import blend, definitions, file_answers, stored_commands
from castclaw_gui.session.dialogue.command_kinds import is_immediate, needs_run
from castclaw_gui.session.ingestion import (
    attachments,
    encoding_change,
    source_registry,
    trusted_paths,
)
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.ingestion.file_discovery import discover_files
from castclaw_gui.session.ingestion.overrides.reader import read_override_file
from castclaw_gui.session.message_commands import interpret_request, resolve_commands
from castclaw_gui.session.request import (
    Request,
    ResolvedRequest,
    get_deferred_commands,
    list_questions_kept_open,
    resolve_answer,
)
from castclaw_gui.system.errors import InvalidInputError

MAX_DESCRIBED_COUNT = 30


@dataclass(frozen=True)
class RequestIntake:
    """Adds a request's events to `record`, without saving them or running the agent."""

    record: Record
    model: LanguageModel
    compute: Executor
    cancel: threading.Event
    create_run: Callable[[], Run]
    """Returns a run on the current task."""
    get_planner: Callable[[], Planner]
    """Returns the planner of the current task, which has many series."""
    export_directory: Path
    """Where the relative path of an export starts."""

    def record_request(
        self, request: Request, interpretation: Interpretation | None = None
    ) -> tuple[list[cmd.Command], bool]:
        """Add the events of `request`. Return its commands, and whether the agent can run.

        `interpretation` is that of the request's message, if the caller already has it.
        """
        if request.override_file:
            file = read_override_file(request.override_file, self.record.state)
            commands = [*request.commands, *file.overrides]
            request = replace(request, commands=commands, display_text=file.summary)
        return self._record_resolved(resolve_answer(request, self.record.state), interpretation)

    def _record_resolved(
        self, resolved: ResolvedRequest, interpretation: Interpretation | None = None
    ) -> tuple[list[cmd.Command], bool]:
        record = self.record
        trusted_commands, notices = stored_commands.filter_trusted(resolved.stored_commands, record)
        request = replace(
            resolved.request, commands=(*trusted_commands, *resolved.request.commands)
        )
        files: list[Attachment | ev.FileAdded] = [*resolved.files]
        files += discover_files(request.files, record.state)
        if request.is_refresh:
            files += self._list_source_files()
        explicit_commands = self._read_files(files, request)
        if explicit_commands is None:
            return [], False
        if change := next((c for c in explicit_commands if isinstance(c, cmd.SetEncoding)), None):
            return self._change_encoding(
                change, [c for c in explicit_commands if c is not change], request
            )
        if not (request.message or explicit_commands):
            if (files or request.files or request.is_refresh) and record.state.task:
                task_setup.apply_new_data(record)
            return [], True
        if record.state.data is None:
            raise InvalidInputError("There is no data yet; add a file first.")
        request = replace(request, commands=explicit_commands, files=())
        resolved = replace(resolved, request=request, stored_commands=(), files=())
        if interpretation is None:
            interpretation = (
                interpret_request(request, record.state, self.model, self.cancel)
                if request.message and not resolved.question
                else Interpretation()
            )
        if resolved.is_stored_message:
            commands, message_notices = stored_commands.filter_trusted(
                interpretation.commands, record
            )
            interpretation, notices = (
                replace(interpretation, commands=commands),
                notices + message_notices,
            )
        interpretation = replace(interpretation, notices=interpretation.notices + notices)
        return self._record_message(resolved, interpretation)

    def _record_message(
        self, resolved: ResolvedRequest, interpretation: Interpretation
    ) -> tuple[list[cmd.Command], bool]:
        """Record the message with its `interpretation`, and apply or defer its commands."""
        record, request, state = self.record, resolved.request, self.record.state
        interpretation, explicit_commands = resolve_commands(
            request, interpretation, record, self.export_directory
        )
        commands = [*interpretation.commands, *explicit_commands]
        change = next((c for c in commands if isinstance(c, cmd.SetEncoding)), None)
        if change and not interpretation.doubts:
            return self._change_encoding(change, [c for c in commands if c is not change], request)
        if file := attachments.find_file_to_reread(state, commands):
            attachments.ingest_file(record, record.add_event(file), self.compute, self.cancel)
            return self._record_resolved(resolved)
        question = definitions.build_definition_question(commands, interpretation.doubts, state)
        if question:
            commands = [c for c in commands if c not in question.waiting[1]]
        elif not request.is_confirmed:
            question = self._build_confirmation(interpretation, explicit_commands)
        if question and question.pending:
            commands = [c for c in commands if c not in question.commands[0]]
        elif not resolved.question:
            commands[:0] = get_deferred_commands(state, commands)
        if question:
            interpretation = replace(
                interpretation,
                questions=tuple(q for q in interpretation.questions if q.choices and not q.option),
            )
        elif request.is_confirmed and any(isinstance(c, cmd.MutatingCommand) for c in commands):
            interpretation = replace(
                interpretation, questions=tuple(q for q in interpretation.questions if q.option)
            )
        elif resolved.question and resolved.question.payload.pending:
            question = pending.build_remainder(
                state, resolved.question.payload, resolved.choice_indices, self._get_previewer()
            )
        # A new question replaces an open one that asks for the same definition.
        asked_definition = definitions.get_requested_definition(question) if question else None
        message = ev.Message(
            title="You",
            text=request.message or request.display_text or _describe_commands(explicit_commands),
            source=request.source,
            answers=resolved.question.id if resolved.question else None,
            keeps_open=list_questions_kept_open(
                state, [*commands, asked_definition] if asked_definition else commands
            ),
        )
        return self._apply_commands(
            commands, interpretation, record.add_event(message).id, question
        )

    def _build_confirmation(
        self, interpretation: Interpretation, explicit_commands: list[cmd.Command]
    ) -> ev.QuestionAsked | None:
        essential = [question.text for question in interpretation.questions if question.option]
        if all(map(is_immediate, interpretation.commands)) or (
            essential
            and not any(
                isinstance(c, cmd.Statement | cmd.Withdraw) for c in interpretation.commands
            )
        ):
            # Nothing changes, or not until that question is answered.
            return None
        doubts = (*interpretation.doubts, *essential) if interpretation.doubts else ()
        return pending.build_confirmation(
            self.record.state,
            replace(interpretation, doubts=doubts),
            explicit_commands,
            self._get_previewer(),
        )

    def _get_previewer(self) -> pending.Previewer | None:
        if not (version := self.record.state.active):
            return None
        is_panel = version.task.payload.task.by
        return self.get_planner() if is_panel else self.create_run().evaluator.all_cells

    def _list_source_files(self) -> list[Attachment]:
        if self.record.path:
            trusted_paths.require_trusted_paths(self.record.state)
        paths = source_registry.list_source_paths(self.record.state)
        return discover_files([Attachment(path, "update") for path in paths], self.record.state)

    def _update_from_sources(self) -> bool:
        """Read every source file again, and return whether all could be read."""
        if not (files := self._list_source_files()):
            raise InvalidInputError("The project has no source file to read again; add newer data.")
        if self._read_files(files, Request()) is None:
            return False
        if self.record.state.task:
            task_setup.apply_new_data(self.record)
        return True

    def _change_encoding(
        self, change: cmd.SetEncoding, other_commands: list[cmd.Command], request: Request
    ) -> tuple[list[cmd.Command], bool]:
        """Read the files again and restore the task, or ask which encoding is meant."""
        record, text = self.record, request.message or cmd.describe_command(change)
        message = ev.Message(title="You", text=text, source=request.source)
        try:
            reread = encoding_change.reread_with_encoding(record.state, change)
        except AmbiguousInputError as error:
            choices = error.question.choices
            commands = tuple((change.model_copy(update={"encoding": c.value}),) for c in choices)
            asked = _build_question_payload(error.question, "message").model_copy(
                update={"commands": commands}
            )
            record.add_event(asked, record.add_event(message).id)
            return [], False
        explicit_commands = self._read_files(
            reread.files, Request(commands=(*reread.commands, *other_commands))
        )
        if explicit_commands is None:
            return [], False
        return self._apply_commands(
            explicit_commands, Interpretation(), record.add_event(message).id, None
        )

    def _read_files(
        self, files: Sequence[Attachment | ev.FileAdded], request: Request
    ) -> list[cmd.Command] | None:
        """Read `files`. Return the implied and the request's commands, or None if ambiguous."""
        explicit_commands, setting_count = list(request.commands), 0
        for index, file in enumerate(files):
            event = self.record.add_event(self._attach_file(file))
            self._trust_path(file)
            try:
                setting = attachments.ingest_file(
                    self.record, event, self.compute, self.cancel, files[index + 1 :]
                )
            except AmbiguousInputError as error:
                if answered := self._answer_from_message(event.payload, error.question, request):
                    request = replace(request, commands=explicit_commands)
                    return self._read_files([answered, *files[index + 1 :]], request)
                # With a file still unread, the rest of the request would mean something else.
                deferred = {
                    "waiting": (request.message, tuple(explicit_commands)),
                    "remaining_files": tuple(map(self._attach_file, files[index + 1 :])),
                }
                for remaining in files[index + 1 :]:
                    self._trust_path(remaining)
                self.record.add_event(
                    _build_question_payload(error.question, "file").model_copy(update=deferred),
                    event.id,
                )
                return None
            if setting:
                explicit_commands.insert(setting_count, setting)
                setting_count += 1
        return explicit_commands

    def _answer_from_message(
        self, file: ev.FileAdded, question: Question, request: Request
    ) -> ev.FileAdded | None:
        """Return `file` with the answer that the request's message states, if it states one."""
        value = file_answers.find_stated_answer(question, request.message)
        if value is None or value in (*file.options.series, file.options.encoding):
            return None
        return attachments.apply_answer(file, question.option or "", value)

    def _attach_file(self, file: Attachment | ev.FileAdded) -> ev.FileAdded:
        return (
            attachments.store_attachment(self.record, file)
            if isinstance(file, Attachment)
            else file
        )

    def _trust_path(self, file: Attachment | ev.FileAdded) -> None:
        if isinstance(file, Attachment) and file.content is None and self.record.path:
            trusted_paths.trust_path(self.record.state, file.path.resolve())
            if file.pattern:
                trusted_paths.trust_path(self.record.state, Path(file.pattern))

    def _apply_commands(
        self,
        commands: list[cmd.Command],
        interpretation: Interpretation,
        cause: int,
        deferral: ev.QuestionAsked | None,
    ) -> tuple[list[cmd.Command], bool]:
        """Record `commands`. Return those that took effect, and whether the agent can run.

        `deferral` is the question in which the message's other commands wait.
        """
        record, before = self.record, self.record.state
        essential_questions = [q for q in interpretation.questions if q.option]
        deferred: tuple[cmd.Command, ...] = ()
        if essential_questions and before.task:
            # A change to a forecast that exists waits, whole, for the answer.
            deferred = tuple(c for c in commands if not is_immediate(c))
            commands = list(filter(is_immediate, commands))
        is_understood = commands or deferral or deferred or not interpretation.questions
        parsed = ev.CommandsParsed(
            title="Understood" if is_understood else "Not understood",
            text=_describe_commands(commands),
            commands=tuple(commands),
            settings=task_setup.compute_settings(before, commands),
            exchanges=interpretation.exchanges,
        )
        cause = record.add_event(
            parsed, cause, "model output" if interpretation.exchanges else None
        ).id
        for notice in (*interpretation.notices, *self.model.take_notices()):
            record.add_event(ev.ReplySent(title="Note", text=notice), cause)
        missing_questions = task_setup.list_missing_setting_questions(record.state)
        if cmd.Undo() in commands:
            data_versions.restore_data(record, statements.get_state_before_last_change(before))
        has_new_data = data_versions.has_unapplied_data(record.state)
        has_changed = has_new_data or parsed.settings != before.settings
        if not essential_questions and not missing_questions and has_changed:
            task_setup.set_task(record, cause)
        self._record_effects(commands, cause)
        is_ready = not essential_questions
        if op.Update() in commands:
            is_ready &= self._update_from_sources()
        if all(isinstance(c, cmd.Stop) or not needs_run([c]) for c in commands):
            missing_questions = []
        essential_options = {question.option for question in essential_questions}
        for question in (
            *interpretation.questions,
            *(q for q in missing_questions if q.option not in essential_options),
        ):
            waiting = {"waiting": ("", deferred if question.option else ())}
            asked = _build_question_payload(question, "message").model_copy(update=waiting)
            stored_commands.record_question(record, asked, cause)
        if deferral:
            stored_commands.record_question(record, deferral, cause)
        return commands, is_ready

    def _record_effects(self, commands: list[cmd.Command], cause: int) -> None:
        """Record what `commands` do. Refuse an override of a panel that locks or limits defeat."""
        # One at a time, each of hundreds of pasted cells would project the statements again.
        for kind, group in groupby(commands, type):
            if issubclass(kind, cmd.Statement):
                statements.add_statements(self.record, cast(Iterable[cmd.Statement], group), cause)
            elif kind is cmd.Withdraw:
                statements.withdraw_statements(
                    self.record, cast(Iterable[cmd.Withdraw], group), cause
                )
            else:
                for command in group:
                    self._apply_command(command, cause)
        state = self.record.state
        events = () if cmd.Undo() in commands else state.list_events(ev.StatementAdded, cause)
        added = [e.payload.statement for e in events if e.payload.statement.kind == "override"]
        if added and state.find_last_event(ev.TotalsComputed, state.fresh_start_id):
            require_met_overrides(self.get_planner().compute_plan(state, state.statements), added)

    def _apply_command(self, command: cmd.Command, cause: int) -> None:
        if isinstance(command, definitions.Definition):
            self.record.add_event(definitions.build_definition_event(command), cause)
        elif isinstance(command, op.Blend):
            if self.record.state.task is None:
                raise InvalidInputError("A blend needs a task; say first what to forecast.")
            blend.adopt_blend(self.create_run(), command, cause)
        else:
            statements.apply_command(self.record, command, cause)


def _describe_commands(commands: Sequence[cmd.Command]) -> str:
    text = "; ".join(map(cmd.describe_command, commands[:MAX_DESCRIBED_COUNT]))
    other_count = len(commands) - MAX_DESCRIBED_COUNT
    return f"{text}; and {other_count:,} more" if other_count > 0 else text


def _build_question_payload(question: Question, about: ev.QuestionCategory) -> ev.QuestionAsked:
    return ev.QuestionAsked(title="Question", text=question.text, about=about, question=question)
