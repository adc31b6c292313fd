"""The chat card of each type of event."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFrame, QWidget

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.read_options import WILDCARD_SUFFIX
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.status.event_summary import summarize_event
from castclaw_gui.query.status.movement import is_movement_reply
from castclaw_gui.query.status.status import Status
from castclaw_gui.session.request import Request, suggest_requests
from castclaw_gui.ui.chat.chat_events import group_lapses
from castclaw_gui.ui.chat.task_card import build_task_items
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.dialogs.statement_dialogs import EditableStatement
from castclaw_gui.ui.layouts import LayoutItem, create_column, create_row
from castclaw_gui.ui.panes.analysis_view import build_analysis_items
from castclaw_gui.ui.panes.answer_view import AnswerView
from castclaw_gui.ui.panes.disclosure import Disclosure
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label, create_wrapping_button

MAX_LINK_COUNT = 4
MAX_LISTED_LAPSE_COUNT = 20


class ChatCard(QFrame):
    """A frame in the chat, styled by `role`, with optional controls."""

    def __init__(self, role: str, *items: LayoutItem) -> None:
        super().__init__()
        self.setProperty("role", role)
        self._layout = create_column(self, *items, margin=8, spacing=4)
        self._controls: list[tuple[QWidget, Callable[[State], object]]] = []
        self.shown_event: ev.Event[ev.Payload] | None = None
        self.status_event_id = 0
        """The id of the event whose status the card has yet to receive, or 0."""

    def insert_lead(self, widget: QWidget) -> None:
        """Put `widget` at the top of the card."""
        self._layout.insertWidget(0, widget)

    def show_status(self, status: Status | None) -> None:
        """Lead with the headline of `status`, and how far to trust it."""
        self.status_event_id = 0
        if status:
            self.insert_lead(create_label(status.trust.text))
            self.insert_lead(create_label(status.headline, is_bold=True))

    def add_widget(self, widget: QWidget) -> None:
        """Append `widget` to the card."""
        self._layout.addWidget(widget)

    def with_controls(
        self, is_applicable: Callable[[State], object], *controls: LayoutItem
    ) -> ChatCard:
        """Add `controls`, visible while `is_applicable` is true of the state. Return the card."""
        create_column(container := QWidget(), *controls, spacing=4)
        self._controls.append((container, is_applicable))
        self.add_widget(container)
        return self

    def update_controls(self, state: State) -> None:
        """Show the controls only if they apply to `state`."""
        for container, is_applicable in self._controls:
            container.setVisible(bool(is_applicable(state)))


class CardFactory(QObject):
    """Builds chat cards, and connects their buttons to requests and dialogs."""

    edit_requested = Signal(str)
    """The text of a message to restore to the message box."""
    file_requested = Signal()

    def __init__(
        self, view_model: ProjectViewModel, dialogs: DialogLauncher, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._view_model, self._dialogs = view_model, dialogs

    def build_unsaved_card(self, event: ev.Event[ev.Payload], state: State) -> ChatCard:
        """Return the card of a message or an answer in `state`, which the record does not hold."""
        payload = event.payload
        if isinstance(payload, ev.Message):
            return ChatCard("user", create_label(payload.text))
        note = create_label(self.tr("The run goes on, so this may still change."), "warning")
        if isinstance(payload, ev.QueryAnswered):
            view = AnswerView(self._view_model, state, payload)
            return ChatCard("agent", create_label(payload.text), view, note)
        return ChatCard("agent", create_label(payload.text))

    def build_card(self, event: ev.Event[ev.Payload]) -> ChatCard:
        """Return the card that shows `event`."""
        payload = event.payload
        match payload:
            case ev.Message():
                return ChatCard("user", create_label(payload.text))
            case ev.DataRead():
                return self._build_data_card(event.id, payload)
            case ev.TaskSet():
                return self._build_task_card(event.id, payload)
            case ev.StatementAdded():
                return self._build_statement_card(event.id, payload)
            case ev.QuestionAsked():
                build_card = (
                    self._build_pending_card if payload.pending else self._build_question_card
                )
                return build_card(event.id, payload)
            case ev.RunStopped():
                return self._build_decision_card(event.id, payload)
            case ev.StatementWithdrawn() if event.label != "user input":
                return self._build_lapse_card(event.cause)
        return self._build_plain_card(payload)

    def _build_lapse_card(self, cause: int | None) -> ChatCard:
        events = group_lapses(self._view_model.state)[cause]
        if len(events) == 1:
            return ChatCard("agent", _create_statement_label(events[0].payload))
        text = "\n".join(event.payload.text for event in events[:MAX_LISTED_LAPSE_COUNT])
        title = self.tr("{:,} earlier changes have lapsed").format(len(events))
        return ChatCard("agent", Disclosure(title, create_label(text, "muted")))

    def _build_plain_card(self, payload: ev.Payload) -> ChatCard:
        match payload:
            case ev.StatementWithdrawn():
                return ChatCard("agent", _create_statement_label(payload))
            case ev.OutputsDelivered(alerts=alerts) if alerts:
                warnings = (create_label(f"⚠ {alert.text}", "warning") for alert in alerts)
                paths = [create_label(", ".join(payload.paths), "muted")] * bool(payload.paths)
                return ChatCard("question", *warnings, *paths)
            case ev.AnalysisCompleted():
                title = create_label(payload.title, is_bold=True)
                return ChatCard("agent", title, *build_analysis_items(payload))
            case ev.ReplySent() if is_movement_reply(self._view_model.state, payload):
                return ChatCard("agent", create_label(payload.text))
            case ev.ReplySent():
                return ChatCard(
                    "agent", create_label(payload.text), *self._iter_evidence_links(payload)
                )
            case ev.QueryAnswered():
                view = AnswerView(self._view_model, self._view_model.state, payload)
                return ChatCard("agent", create_label(payload.text), view)
            case ev.FileExported() | ev.BlockDefined() | ev.FiscalYearSet() | ev.VersionNamed():
                return ChatCard("agent", create_label(payload.text))
        return ChatCard("agent", *_create_title_and_text(payload))

    def _build_data_card(self, event_id: int, data_read: ev.DataRead) -> ChatCard:
        requests = (
            suggest_requests(self._view_model.state.get_state_at(event_id))
            if data_read.role == "data"
            else []
        )
        buttons = (
            create_wrapping_button(
                request.display_text, partial(self._view_model.send_request, request)
            )
            for request in requests
        )
        return ChatCard("agent", *_create_title_and_text(data_read)).with_controls(
            lambda state: state.get_last_id(ev.Message, ev.DataRead) == event_id, *buttons
        )

    def _build_task_card(self, event_id: int, task_set: ev.TaskSet) -> ChatCard:
        items = build_task_items(self._view_model.state, event_id, task_set)
        return ChatCard("agent", create_label(task_set.text, is_bold=True), *items).with_controls(
            lambda state: state.task_event and state.task_event.id == event_id,
            create_row(
                create_button(self.tr("Edit the task…"), self._dialogs.edit_task, "link"), None
            ),
        )

    def _build_statement_card(self, event_id: int, stated: ev.StatementAdded) -> ChatCard:
        statement = stated.statement
        buttons = []
        if isinstance(statement, EditableStatement):
            edit_statement = partial(self._dialogs.edit_statement, statement)
            buttons.append(create_button(self.tr("Edit…"), edit_statement, "link"))
        withdraw_button = create_button(
            self.tr("Withdraw"),
            partial(self._view_model.send_commands, cmd.Withdraw(what=statement)),
            "link",
        )
        return ChatCard("agent", _create_statement_label(stated)).with_controls(
            lambda state: state.statements.get(statement) == event_id,
            create_row(*buttons, withdraw_button, None),
        )

    def _build_question_card(self, event_id: int, asked: ev.QuestionAsked) -> ChatCard:
        choices = list(enumerate(asked.question.choices))
        if asked.question.option == "series":
            choices.sort(key=lambda item: not item[1].value.endswith(WILDCARD_SUFFIX))
        # Of two choices with the same effect, the later has the more specific label.
        buttons = [
            create_wrapping_button(
                choice.label,
                partial(self._view_model.send_request, Request(answer=(event_id, index))),
            )
            for index, choice in choices
            if not (asked.commands and asked.commands[index] in asked.commands[index + 1 :])
        ]
        if _is_answered_by_file(self._view_model.state, event_id, asked):
            buttons.append(
                create_wrapping_button(self.tr("Choose another file…"), self.file_requested.emit)
            )
        waiting_message = asked.waiting[0]
        note = self.tr("Then I go on with: {}").format(waiting_message)
        notes = [create_label(note, "muted")] if waiting_message else []
        return ChatCard("question", create_label(asked.text), *notes).with_controls(
            lambda state: _is_open(event_id, state), *buttons
        )

    def _build_pending_card(self, event_id: int, asked: ev.QuestionAsked) -> ChatCard:
        messages = self._view_model.state.get_state_at(event_id).list_events(ev.Message)
        text = next((e.payload.text for e in reversed(messages) if not e.payload.answers), "")
        apply, discard = (
            partial(self._view_model.send_request, Request(answer=(event_id, i))) for i in (0, 1)
        )
        is_open, single_count = partial(_is_open, event_id), len(asked.question.choices) - 2
        buttons = create_row(
            create_button(
                self.tr("Apply all") if single_count > 1 else self.tr("Apply"), apply, "primary"
            ),
            create_button(self.tr("Edit"), lambda: self.edit_requested.emit(text)),
            create_button(self.tr("Discard"), discard),
            None,
        )
        card = ChatCard("question").with_controls(is_open, create_label(asked.title, is_bold=True))
        card.with_controls(
            lambda state: not is_open(state), create_label(self.tr("Earlier preview"), "muted")
        )
        for index, change in enumerate(asked.pending):
            card.add_widget(create_label(change.text))
            if change.source:
                card.add_widget(create_label(f"“{change.source}”", "quote"))
            if index < single_count > 1:
                request = Request(answer=(event_id, index + 2))
                button = create_button(
                    self.tr("Apply only this"),
                    partial(self._view_model.send_request, request),
                    "link",
                )
                card.with_controls(is_open, create_row(button, None))
        return card.with_controls(is_open, create_label(asked.text, "muted"), buttons)

    def _build_decision_card(self, event_id: int, stopped: ev.RunStopped) -> ChatCard:
        state = self._view_model.state
        title = summarize_event(state, state.events[event_id - 1]).title
        details = Disclosure(
            self.tr("How it was made"), create_label(f"{stopped.text} {stopped.summary}", "muted")
        )
        buttons = create_row(
            create_button(self.tr("Brief…"), self._dialogs.export_brief, "primary"),
            create_button(self.tr("Export CSV…"), self._dialogs.export_table),
            create_button(self.tr("PDF report…"), self._dialogs.export_report, "link"),
            None,
            spacing=4,
        )
        card = ChatCard("decision", details).with_controls(
            lambda state: state.active and state.fresh_start_id < event_id, buttons
        )
        if stopped.stop == "user" or not state.get_state_at(event_id).active:
            card.insert_lead(create_label(title, is_bold=True))
        else:
            card.status_event_id = event_id
        return card

    def _iter_evidence_links(self, reply: ev.ReplySent) -> Iterator[LayoutItem]:
        for event_id in reply.evidence[:MAX_LINK_COUNT]:
            evidence = self._view_model.state.events[event_id - 1].payload
            title = (
                evidence.interpretation
                if isinstance(evidence, ev.QueryAnswered)
                else evidence.title
            )
            yield create_row(
                create_button(
                    f"→ {title[:32]}", partial(self._view_model.view_event, event_id), "link"
                ),
                None,
            )


def _is_open(question_id: int, state: State) -> bool:
    return any(question.id == question_id for question in state.questions)


def _is_answered_by_file(state: State, question_id: int, asked: ev.QuestionAsked) -> bool:
    """Return whether a corrected or a newer file is one of the answers to `asked`."""
    if asked.about == "file":
        return asked.question.option is None
    cause = state.events[(state.events[question_id - 1].cause or 1) - 1].payload
    return isinstance(cause, ev.CheckCompleted) and cause.check == "disagreement"


def _create_statement_label(payload: ev.StatementAdded | ev.StatementWithdrawn) -> QWidget:
    is_added = isinstance(payload, ev.StatementAdded)
    text = payload.statement.describe() if is_added else payload.text
    return create_label(f"{payload.title}: {text}", "muted")


def _create_title_and_text(payload: ev.Payload) -> tuple[LayoutItem, LayoutItem]:
    return create_label(payload.title, is_bold=True), create_label(payload.text)
