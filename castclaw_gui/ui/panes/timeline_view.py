"""The timeline's list: a title and an outcome in each row, and requests that unfold."""

from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractListModel, QRect, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from castclaw_gui.query.status.timeline import TimelineRow, build_step_row
from castclaw_gui.ui import theme
from castclaw_gui.ui.table_view import ItemRole, ModelIndex, configure_row_view
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import format_tooltip

OUTCOME_LINE_COUNT = 2
MAX_PAINTED_LENGTH = 300
MAX_UNFOLDED_STEP_COUNT = 300
"""Of a longer request, such as a large paste, only the last steps unfold."""


class TimelineModel(QAbstractListModel):
    """A Qt list model of timeline rows."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.rows: list[TimelineRow] = []

    def set_rows(self, rows: list[TimelineRow]) -> None:
        """Reset the model to `rows`."""
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: ModelIndex | None = None) -> int:
        return len(self.rows)

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        """Return the item flags, with which a heading cannot be selected."""
        return super().flags(index) if self.rows[index.row()].event else Qt.ItemFlag.NoItemFlags

    def data(self, index: ModelIndex, role: int = ItemRole.DisplayRole) -> Any:
        """Return the text or the tooltip of the row at `index`."""
        row = self.rows[index.row()]
        text = f"{row.title}\n{row.outcome}".strip()
        if role == ItemRole.ToolTipRole and row.event:
            return format_tooltip(f"{row.event.time:%Y-%m-%d %H:%M}\n{text}")
        return text if role == ItemRole.DisplayRole else None


class TimelineView(QTableView):
    """Shows timeline rows. A request's arrow, or the Right and Left keys, unfold and fold it."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__()
        self._view_model, self.list_model = view_model, TimelineModel(self)
        self._rows: list[TimelineRow] = []
        self._is_refreshing = False
        self.unfolded_ids: set[int] = set()
        """The id of the first event of each request whose steps are shown."""
        configure_row_view(self).setAccessibleName(self.tr("Timeline"))
        self.setModel(self.list_model)
        self.setItemDelegate(_RowDelegate(self))
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        line_height = self.fontMetrics().lineSpacing()
        self.verticalHeader().setDefaultSectionSize((1 + OUTCOME_LINE_COUNT) * line_height + 6)
        self.selectionModel().selectionChanged.connect(self._view_selected_event)
        view_model.project_replaced.connect(self.unfolded_ids.clear)

    def show_rows(self, rows: list[TimelineRow], follows_end: bool = True) -> None:
        """Show `rows`, with the steps of each unfolded request in place of its findings."""
        scroll_bar = self.verticalScrollBar()
        scroll_position, is_at_end = scroll_bar.value(), scroll_bar.value() == scroll_bar.maximum()
        self._rows, self._is_refreshing = rows, True
        shown, is_unfolded = list[TimelineRow](), False
        for row in rows:
            if row.steps or not is_unfolded:
                shown.append(row)
            if row.steps and (is_unfolded := row.steps[0].id in self.unfolded_ids):
                steps = row.steps[-MAX_UNFOLDED_STEP_COUNT:]
                shown += map(partial(build_step_row, self._view_model.state), steps)
        self.list_model.set_rows(shown)
        for index in (index for index, row in enumerate(shown) if row.event is None):
            self.setRowHeight(index, self.fontMetrics().lineSpacing() + 6)
        if is_at_end and follows_end and not self._view_model.selected_event_id:
            self.scrollToBottom()
        else:
            scroll_bar.setValue(scroll_position)
        self.highlight_selected_event()

    def highlight_selected_event(self) -> None:
        """Select a row of the view model's selected event, unless one is selected already."""
        self._is_refreshing, event_id = True, self._view_model.selected_event_id
        rows = enumerate(self.list_model.rows if event_id else ())
        indices = [index for index, row in rows if row.event and row.event.id == event_id]
        if not indices:
            self.clearSelection()
        elif not any(index.row() in indices for index in self.selectedIndexes()):
            self.setCurrentIndex(self.list_model.index(indices[0]))
        self._is_refreshing = False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = event.position().toPoint()
        is_on_arrow = position.x() < self.fontMetrics().height()
        if not (is_on_arrow and self._toggle_request(self.rowAt(position.y()))):
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._toggle_request(self.rowAt(event.position().toPoint().y()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._toggle_request(self.currentIndex().row())
        else:
            super().keyPressEvent(event)

    def _toggle_request(self, index: int) -> bool:
        """Fold or unfold the row at `index`. Return whether it is that of a request."""
        if index < 0 or not (steps := self.list_model.rows[index].steps):
            return False
        self.unfolded_ids ^= {steps[0].id}
        self.show_rows(self._rows, follows_end=False)
        return True

    def _view_selected_event(self) -> None:
        for index in () if self._is_refreshing else self.selectedIndexes():
            if event := self.list_model.rows[index.row()].event:
                self._view_model.view_event(event.id)


class _RowDelegate(QStyledItemDelegate):
    def __init__(self, view: TimelineView) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        row, colours = self._view.list_model.rows[index.row()], theme.get_colours()
        font, metrics = QFont(option.font), option.fontMetrics
        is_heading = bool(row.steps) or row.event is None
        painter.save()
        painter.setClipRect(option.rect)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(colours.tint))
        if is_heading:
            painter.fillRect(QRect(option.rect.topLeft(), option.rect.topRight()), colours.line)
        area = option.rect.adjusted(metrics.height(), 3, -4, -3)
        painter.setPen(QColor(colours.muted))
        if row.steps:
            arrow = "▾" if row.steps[0].id in self._view.unfolded_ids else "▸"
            painter.drawText(option.rect.adjusted(4, 3, 0, 0), arrow)
        outcome_area = area.adjusted(0, metrics.lineSpacing(), 0, 0)
        outcome = _elide_lines(metrics, row.outcome, area.width(), OUTCOME_LINE_COUNT)
        painter.drawText(outcome_area, 0, outcome)
        font.setBold(is_heading)
        painter.setFont(font)
        painter.setPen(QColor(colours.warning if row.is_warning else colours.text))
        painter.drawText(area, 0, _elide_lines(QFontMetrics(font), row.title, area.width(), 1))
        painter.restore()


def _elide_lines(metrics: QFontMetrics, text: str, width: int, line_count: int) -> str:
    """Return `text` wrapped to at most `line_count` lines of `width`, with the last one elided."""
    words, lines = text[:MAX_PAINTED_LENGTH].split(), list[str]()
    while words and len(lines) < line_count - 1:
        count = 1
        while words[count:] and metrics.horizontalAdvance(" ".join(words[: count + 1])) < width:
            count += 1
        lines.append(" ".join(words[:count]))
        del words[:count]
    lines.append(" ".join(words))
    return "\n".join(metrics.elidedText(line, Qt.TextElideMode.ElideRight, width) for line in lines)
