"""Carries out the commands that act on the forecast as it stands: answers, files and views."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from castclaw_gui.agent.run import Run
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain import operations as op
from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.planning.export_layout import SaveLayout
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.executors import Executor
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project import events as ev
from castclaw_gui.project.output_files import check_writable
from castclaw_gui.project.record import Record
from castclaw_gui.session.dialogue import (
    cycle_commands,
    export_target,
    plot_requests,
    query_answers,
)
from castclaw_gui.session.dialogue.answer_table import load_answer_table
from castclaw_gui.session.dialogue.command_kinds import needs_run
from castclaw_gui.session.dialogue.front_end import (
    FrontEnd,
    GroupedAnswer,
    ViewRequest,
    has_series_groups,
)
from castclaw_gui.session.dialogue.open_questions import QuestionAnswerer
from castclaw_gui.session.dialogue.stored_commands import record_question
from castclaw_gui.session.dialogue.version_names import (
    name_version,
    require_version,
    submit_version,
)
from castclaw_gui.session.scenarios import scenario_runner
from castclaw_gui.session.scenarios.version_export import is_issued_by_export
from castclaw_gui.system.atomic_write import write_atomically
from castclaw_gui.system.errors import InvalidInputError

BACKTEST_QUERY = Query(metrics=("mae", "wape", "bias", "coverage"))
NO_WINDOW_TEXT = "That needs the window: run castclaw with the project's file name."

ForecastOperation = (
    Query | cmd.WhatIf | cmd.Submit | op.NameVersion | op.Export | ReviewExceptions | SaveLayout
)
"""The commands that are left out, with a note, while a question holds up the first forecast."""


@dataclass(frozen=True)
class OperationRunner:
    """Executes recorded commands that need no run of the agent, and skips all others."""

    record: Record
    model: LanguageModel
    compute: Executor
    cancel: threading.Event
    create_run: Callable[[], Run]
    front_end: FrontEnd
    selected_series: str | None

    def run_commands(self, commands: Sequence[cmd.Command]) -> Iterator[ev.Event[ev.Payload]]:
        """Execute `commands` in order, and yield each event once it is saved."""
        state = self.record.state
        cause = state.get_last_id(ev.CommandsParsed)
        cycle_commands.report_update(self.record)
        is_blocked = not state.active and any(e.id > cause for e in state.questions)
        if needs_run(commands):
            yield from scenario_runner.refresh_scenarios(self.record, self.create_run)
        for command in commands:
            if is_blocked and isinstance(command, ForecastOperation | cmd.Scenario):
                text = f"There is no forecast yet for this: {cmd.describe_command(command)}."
                self.record.add_event(ev.ReplySent(title="Note", text=text), cause)
            elif isinstance(command, scenario_runner.ScenarioCommand):
                yield from scenario_runner.run_scenario_command(
                    self.record, self.create_run, command, cause
                )
                if self.front_end.on_view and scenario_runner.is_shown_in_tab(command):
                    self.front_end.on_view(op.OpenView(view="scenarios"))
            elif isinstance(command, op.Export):
                yield from self._export_file(command, cause)
            elif isinstance(command, op.Verify):
                yield from self.record.save()
                self._verify_project(cause)
            else:
                view_requests = self._run_command(command, cause)
                yield from self.record.save()
                for view_request in view_requests:
                    if self.front_end.on_view:
                        self.front_end.on_view(view_request)
        yield from self.record.save()

    def _run_command(self, command: cmd.Command, cause: int) -> list[ViewRequest]:
        """Add the events of `command`, and return what a window is to show for it."""
        record = self.record
        match command:
            case Query():
                return self._answer_query(command, cause)
            case cmd.QuestionCommand():
                self._create_answerer(cause).answer_question(command)
            case op.Backtest():
                return [*self._answer_query(BACKTEST_QUERY, cause), op.OpenView(view="backtest")]
            case op.ShowPlot():
                return self._show_plot(plot_requests.resolve_plot(command, record.state), cause)
            case op.OpenView() | op.WindowAction():
                if not self.front_end.on_view:
                    record.add_event(ev.ReplySent(title="Note", text=NO_WINDOW_TEXT), cause)
                return [command]
            case op.NameVersion():
                name_version(record, command)
            case ReviewExceptions():
                cycle_commands.record_review(record, command, cause)
            case SaveLayout():
                cycle_commands.save_layout(record, command.layout, cause)
            case cmd.Submit():
                submit_version(record, require_version(record.state, None))
        return []

    def _create_answerer(self, cause: int) -> QuestionAnswerer:
        on_sentence = self.front_end.on_sentence
        return QuestionAnswerer(
            self.record, cause, self.selected_series, self.model, self.cancel, on_sentence
        )

    def _answer_query(self, query: Query, cause: int) -> list[ViewRequest]:
        record = self.record
        try:
            answer = query_answers.record_answer(record, query, cause)
        except InvalidInputError as error:
            question = query_answers.build_alternatives_question(record.state, query, str(error))
            record.add_event(question, cause)
            return []
        self._create_answerer(cause).add_model_reply(answer)
        if has_series_groups(query, record.state) and self.front_end.on_view:
            return [GroupedAnswer(answer.payload, load_answer_table(record.state, answer.payload))]
        is_selection = query.scope.keys and query == Query(scope=Scope(keys=query.scope.keys))
        return [op.ShowPlot(scope=query.scope)] if is_selection else []

    def _show_plot(self, plot: op.ShowPlot, cause: int) -> list[ViewRequest]:
        is_selection = plot == op.ShowPlot(scope=plot.scope)
        if is_selection and (plot.scope.keys or not self.front_end.on_view):
            self._answer_query(Query(scope=plot.scope), cause)
        else:
            text = (
                plot_requests.describe_plot(plot, self.record.state)
                if self.front_end.on_view
                else NO_WINDOW_TEXT
            )
            self.record.add_event(ev.ReplySent(title="Plot", text=text), cause)
        return [plot]

    def _export_file(self, export: op.Export, cause: int) -> Iterator[ev.Event[ev.Payload]]:
        record, state, front_end = self.record, self.record.state, self.front_end
        is_image = export.format in export_target.IMAGE_FORMATS
        if is_image and not front_end.on_view:
            raise InvalidInputError("Only the window saves a chart; the PDF report has them too.")
        if not is_image:
            require_version(state, export.version)
        path = Path(export.path or export_target.get_default_path(export, record.path, state))
        check_writable(path, [*state.input_paths, *filter(None, [record.path])])
        if path.exists(follow_symlinks=False) and not self._is_overwrite_confirmed(export):
            record_question(
                record, export_target.build_overwrite_question(export, record.path), cause
            )
            return
        # The report is rendered from the saved project, and includes this message.
        yield from record.save()
        if is_image and front_end.on_view:
            front_end.on_view(export.model_copy(update={"path": str(path)}))
            return
        assert front_end.render_export
        write_atomically(path, content := front_end.render_export(export))
        source = require_version(state, export.version).label
        if is_issued_by_export(state, export.version):
            cause = export_target.add_export_event(record, path, content).id
            source = export_target.describe_active_forecast(state)
        location = export_target.describe_location(path, record.path)
        text = f"Wrote {location}, from {source}."
        record.add_event(ev.ReplySent(title="Export", text=text), cause)

    def _is_overwrite_confirmed(self, export: op.Export) -> bool:
        state = self.record.state
        question_id = state.list_events(ev.Message)[-1].payload.answers
        asked = state.events[question_id - 1].payload if question_id else None
        return isinstance(asked, ev.QuestionAsked) and export_target.is_overwrite_confirmed(
            asked, export
        )

    def _verify_project(self, cause: int) -> None:
        from castclaw_gui.session.verification.verifier import verify_project
        from castclaw_gui.session.verification.wording import describe_verification

        if self.record.path is None:
            raise InvalidInputError("Only a saved project can be verified.")
        verify = partial(verify_project, self.record.path, is_full=False)
        result = self.compute.call(verify, self.cancel)
        title = "Verification failed" if result.faults else "Verified"
        text = f"{title}. {' '.join(describe_verification(result))}"
        self.record.add_event(ev.ReplySent(title=title, text=text), cause)
