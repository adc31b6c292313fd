"""The conversation: a card for each event that the analyst should see, and the message box."""

import time
from collections import deque
from collections.abc import Iterator

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLabel, QVBoxLayout, QWidget

from castclaw_gui.project import events as ev
from castclaw_gui.query.status.movement import is_movement_reply
from castclaw_gui.query.status.status import Status, compute_status
from castclaw_gui.session.concurrent_answers import ConcurrentAnswer
from castclaw_gui.ui.chat.cards import CardFactory, ChatCard
from castclaw_gui.ui.chat.chat_events import STATEMENT_TYPES, list_chat_events, select_recap_events
from castclaw_gui.ui.chat.composer import MessageComposer
from castclaw_gui.ui.chat.message_router import MessageRouter
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.layouts import (
    clear_layout,
    create_column,
    create_row,
    create_scroll_area,
    discard_widget,
)
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label

CARDS_PER_PAGE = 24
"""The number of cards shown at first, and added by "Show earlier messages"."""
CARD_BATCH_SECONDS = 0.015
"""Cards are added for this long in one step, since each step lays out and paints the whole chat."""


class ChatPane(Pane):
    """Shows the latest chat cards above the message box."""

    file_requested = Signal()
    """The analyst answers a question with a file."""

    def __init__(self, view_model: ProjectViewModel, dialogs: DialogLauncher) -> None:
        super().__init__(view_model)
        self._card_factory, self.cards = CardFactory(view_model, dialogs, self), deque[ChatCard]()
        self._last_event_id, self._max_card_count, self._current_message = 0, CARDS_PER_PAGE, ""
        self._queue: deque[ev.Event[ev.Payload] | ChatCard] = deque()
        self._card_layout, self._transient_layout = QVBoxLayout(), QVBoxLayout()
        self._unsaved_layout, self._unsaved_groups = QVBoxLayout(), deque[tuple[str, QWidget]]()
        self._router = MessageRouter(view_model, self)
        self._router.answered.connect(self._show_unsaved_answer)
        view_model.project_replaced.connect(self._clear_unsaved_groups)
        self._stream_label: QLabel | None = None
        self._earlier_button = create_button(
            self.tr("Show earlier messages"), self._show_earlier_cards, "link"
        )
        self._earlier_button.hide()
        area = create_scroll_area(
            self._earlier_button,
            self._card_layout,
            self._unsaved_layout,
            self._transient_layout,
            None,
            background="window",
        )
        self._scroll_bar, self._is_at_end = area.verticalScrollBar(), True
        self._scroll_bar.rangeChanged.connect(self._keep_scrolled_to_end)
        self._scroll_bar.valueChanged.connect(self._handle_scroll)
        self.composer = MessageComposer(view_model)
        self.setMinimumWidth(44 * self.fontMetrics().averageCharWidth())
        send_button = create_button(self.tr("Send"), self.composer.send_message, "primary")
        self.scope_bar, self._scope_label = QWidget(), create_label(role="muted")
        clear_scope = create_button(
            self.tr("All series"), lambda: view_model.select_series(None), "link"
        )
        create_column(self.scope_bar, create_row(self._scope_label, clear_scope), margin=6)
        create_column(
            self, area, self.scope_bar, create_row(self.composer, send_button, margin=6), spacing=0
        )
        self._show_scope()
        view_model.series_selected.connect(self._show_scope)
        self._card_factory.edit_requested.connect(self.composer.set_draft)
        self._card_factory.file_requested.connect(self.file_requested)
        self.composer.sent.connect(self._send_message)
        view_model.project_replaced.connect(self._reset_cards)
        view_model.agent_thread.sentence_received.connect(self._append_sentence)
        view_model.agent_thread.job_started.connect(self._set_current_message)
        view_model.agent_thread.busy_changed.connect(
            lambda is_busy: None if is_busy else self.refresh()
        )

    def refresh(self) -> None:
        """Queue a card for each new event, and update the controls of the existing cards."""
        state = self.view_model.state
        new_events = list_chat_events(state, self._last_event_id)
        if not self._last_event_id and self._max_card_count == CARDS_PER_PAGE:
            recap_events = select_recap_events(state, new_events)
            self._earlier_button.setVisible(len(recap_events) < len(new_events))
            new_events = recap_events
        self._last_event_id = len(state.events)
        if len(new_events) > self._max_card_count:
            self._earlier_button.show()
        self._queue.extend(new_events[-self._max_card_count :])
        self._step_runner.start_steps(self._iter_card_steps())
        for card in self.cards:
            card.update_controls(state)

    def show_questions(self) -> None:
        """Move the card of each open question to the end of the chat, and scroll there."""
        state = self.view_model.state
        self._queue.extend(state.events[event.id - 1] for event in state.questions)
        self._is_at_end = True
        self._step_runner.start_steps(self._iter_card_steps())
        self._keep_scrolled_to_end()

    def show_error(self, text: str) -> None:
        """Show the error `text`, and restore a rejected message to the message box."""
        self.refresh()
        self._queue.append(ChatCard("error", create_label(text)))
        self._is_at_end = True
        last_message = self.view_model.state.find_last_event(ev.Message)
        if (
            self._current_message
            and not self.composer.toPlainText()
            and not (last_message and last_message.payload.text == self._current_message)
        ):
            self.composer.set_draft(self._current_message)

    def _send_message(self, text: str) -> None:
        self._is_at_end = True
        self._transient_layout.addWidget(card := ChatCard("user", create_label(text, "muted")))
        card.show()
        self._router.send_message(text)

    def _show_unsaved_answer(self, answer: ConcurrentAnswer) -> None:
        """Show the cards of `answer` below all others, until its events are in the record."""
        self._clear_transient_cards()
        events = list_chat_events(answer.state, answer.start_event_id)
        cards = (self._card_factory.build_unsaved_card(event, answer.state) for event in events)
        create_column(group := QWidget(), *cards)
        self._unsaved_layout.addWidget(group)
        self._unsaved_groups.append((events[0].payload.text, group))

    def _remove_unsaved_group(self) -> None:
        discard_widget(self._unsaved_groups.popleft()[1])

    def _clear_unsaved_groups(self) -> None:
        while self._unsaved_groups:
            self._remove_unsaved_group()

    def _show_scope(self) -> None:
        self.scope_bar.setVisible(self.view_model.selected_series is not None)
        self._scope_label.setText(
            self.tr("Messages are about {}").format(self.view_model.selected_series)
        )

    def _set_current_message(self, message: str) -> None:
        self._current_message = message

    def _append_sentence(self, sentence: str) -> None:
        if self._stream_label is None:
            self._stream_label = create_label()
            self._transient_layout.addWidget(ChatCard("agent", self._stream_label))
        self._stream_label.setText(f"{self._stream_label.text()} {sentence}".strip())

    def _clear_transient_cards(self) -> None:
        self._stream_label = None
        clear_layout(self._transient_layout)

    def _iter_card_steps(self) -> Iterator[None]:
        while self._queue:
            end_time = time.perf_counter() + CARD_BATCH_SECONDS
            while self._queue and time.perf_counter() < end_time:
                self._add_card(self._queue.popleft())
            if self._queue:
                yield
        if not self.view_model.agent_thread.is_busy:
            self._clear_transient_cards()
        if event_ids := tuple(card.status_event_id for card in self.cards if card.status_event_id):
            state = self.view_model.state
            self.compute_in_background(
                (event_ids, self._max_card_count),
                lambda: {i: compute_status(state.get_state_at(i)) for i in event_ids},
                self._show_statuses,
            )

    def _show_statuses(self, statuses: dict[int, Status | None]) -> None:
        for card in self.cards:
            if card.status_event_id in statuses:
                card.show_status(statuses[card.status_event_id])

    def _merge_movement(self, event: ev.Event[ev.Payload]) -> bool:
        """Put `event` at the top of its statement's card, if it says what only that moved."""
        if not is_movement_reply(self.view_model.state, event.payload):
            return False
        cards = [
            card
            for card in self.cards
            if (shown := card.shown_event)
            and isinstance(shown.payload, STATEMENT_TYPES)
            and shown.cause == event.cause
        ]
        if len(cards) == 1:
            cards[0].insert_lead(create_label(event.payload.text))
        return len(cards) == 1

    def _add_card(self, item: ev.Event[ev.Payload] | ChatCard) -> None:
        if isinstance(item, ev.Event) and isinstance(item.payload, ev.Message | ev.ReplySent):
            self._clear_transient_cards()
            if self._unsaved_groups and self._unsaved_groups[0][0] == item.payload.text:
                self._remove_unsaved_group()
        if isinstance(item, ChatCard):
            card = item
        elif self._merge_movement(item):
            return
        else:
            for earlier_card in [card for card in self.cards if card.shown_event is item]:
                self.cards.remove(earlier_card)
                discard_widget(earlier_card)
            card = self._card_factory.build_card(item)
            card.shown_event = item
        card.update_controls(self.view_model.state)
        self.cards.append(card)
        self._card_layout.addWidget(card)
        # Qt would show it in a later iteration, after a layout and a paint without it.
        card.show()
        if len(self.cards) > self._max_card_count:
            discard_widget(self.cards.popleft())
            self._earlier_button.show()

    def _reset_cards(self, max_card_count: int = CARDS_PER_PAGE) -> None:
        self._last_event_id, self._max_card_count, self._is_at_end = (
            0,
            max_card_count,
            max_card_count == CARDS_PER_PAGE,
        )
        self._queue.clear()
        self.cards.clear()
        self._earlier_button.hide()
        clear_layout(self._card_layout)

    def _show_earlier_cards(self) -> None:
        self._reset_cards(self._max_card_count + CARDS_PER_PAGE)
        self.refresh()

    def _handle_scroll(self, value: int) -> None:
        self._is_at_end = value >= self._scroll_bar.maximum() - 8 and (self._is_at_end or value > 0)

    def _keep_scrolled_to_end(self) -> None:
        if self._is_at_end:
            self._scroll_bar.setValue(self._scroll_bar.maximum())
