"""The message box."""

import re

from PySide6.QtCore import QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QCompleter, QPlainTextEdit

from castclaw_gui.project import events as ev
from castclaw_gui.ui.view_model import ProjectViewModel


class MessageComposer(QPlainTextEdit):
    """A text box in which Enter sends, Up and Down recall, and Tab completes a column name."""

    sent = Signal(str)

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__(placeholderText=self.tr("Ask a question, or say what to do"))
        self.setAccessibleName(self.tr("Message"))
        self.setAcceptDrops(False)
        self.setTabChangesFocus(True)
        self.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 12)
        self._view_model, self._history_offset, self._draft = view_model, 0, ""
        self._column_names = QStringListModel(self)
        self.completer = QCompleter(self._column_names, self)
        self.completer.setWidget(self)
        self.completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.completer.activated.connect(self._insert_completion)

    def set_draft(self, text: str) -> None:
        """Replace the content with `text`, move the cursor to its end and take the focus."""
        self.setPlainText(text)
        self.moveCursor(QTextCursor.MoveOperation.End)
        self.setFocus()

    def send_message(self) -> None:
        """Emit `sent` with the text and clear the box, unless the text is blank."""
        if text := self.toPlainText().strip():
            self.clear()
            self._history_offset = 0
            self.sent.emit(text)

    def focusNextPrevChild(self, forward: bool) -> bool:
        return (forward and self._offer_completions()) or super().focusNextPrevChild(forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, popup = event.key(), self.completer.popup()
        is_enter = key in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if popup and popup.isVisible():
            if is_enter or key in (Qt.Key.Key_Tab, Qt.Key.Key_Escape):
                event.ignore()
                return
            popup.hide()
        if is_enter and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.send_message()
            return
        previous_position = self.textCursor().position()
        super().keyPressEvent(event)
        if (
            key in (Qt.Key.Key_Up, Qt.Key.Key_Down)
            and self.textCursor().position() == previous_position
        ):
            self._recall_message(1 if key == Qt.Key.Key_Up else -1)

    def _recall_message(self, step: int) -> None:
        messages = [
            e.payload.text
            for e in self._view_model.state.list_events(ev.Message)
            if e.payload.source != "widget"
        ]
        if not self._history_offset:
            self._draft = self.toPlainText()
        self._history_offset = min(max(self._history_offset + step, 0), len(messages))
        self.set_draft(messages[-self._history_offset] if self._history_offset else self._draft)

    def _get_current_word(self) -> str:
        cursor = self.textCursor()
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        return str(re.split(r"[\s,]", cursor.selectedText())[-1])

    def _offer_completions(self) -> bool:
        word, popup = self._get_current_word(), self.completer.popup()
        if not word or popup is None or popup.isVisible():
            return False
        self._column_names.setStringList(
            [name for name in self._view_model.state.columns if name != word]
        )
        self.completer.setCompletionPrefix(word)
        if self.completer.completionCount() == 1:
            self._insert_completion(self.completer.currentCompletion())
        elif self.completer.completionCount():
            self.completer.complete()
            popup.setCurrentIndex(self.completer.completionModel().index(0, 0))
        return bool(self.completer.completionCount())

    def _insert_completion(self, name: str) -> None:
        for _ in self._get_current_word():
            self.textCursor().deletePreviousChar()
        self.insertPlainText(name)
