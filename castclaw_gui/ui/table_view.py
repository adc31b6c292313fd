"""A table that computes only its visible cells, so its cost is independent of its length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractItemView, QApplication, QTableView

from castclaw_gui.report.writers.shaped_writer import TableRow, format_tab_separated
from castclaw_gui.ui.widgets import format_tooltip

ModelIndex = QModelIndex | QPersistentModelIndex
ItemRole = Qt.ItemDataRole
ALIGN_LEFT, ALIGN_RIGHT = (
    Qt.AlignmentFlag.AlignVCenter | side
    for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
)
MAX_COPIED_ROW_COUNT = 20_000
MAX_FITTED_COLUMN_COUNT = 12


@dataclass(frozen=True)
class TableContent:
    """A table's headers and row count, with a function that returns the cells of one row."""

    headers: Sequence[str] = ()
    row_count: int = 0
    get_cells: Callable[[int], TableRow] = lambda _: ()
    format_number: Callable[[float], str] = "{:,.10g}".format

    @classmethod
    def from_rows(
        cls, headers: Sequence[str], rows: Sequence[TableRow], format_number: Callable[[float], str]
    ) -> TableContent:
        """Return the content of `rows`, whose numbers are formatted by `format_number`."""
        return cls(headers, len(rows), rows.__getitem__, format_number)


class LazyTableModel(QAbstractTableModel):
    """A Qt model that reads the rows of a `TableContent` on demand, and caches them."""

    content = TableContent()

    def set_content(self, content: TableContent) -> None:
        """Reset the model to `content`."""
        self.beginResetModel()
        self.content, self._get_cells = content, lru_cache(256)(content.get_cells)
        self.endResetModel()

    def rowCount(self, parent: ModelIndex | None = None) -> int:
        return self.content.row_count

    def columnCount(self, parent: ModelIndex | None = None) -> int:
        return len(self.content.headers)

    def get_text(self, row: int, column: int) -> str:
        """Return the display text of a cell, which is empty for a non-finite number."""
        cell = self._get_cells(row)[column]
        return (
            cell
            if isinstance(cell, str)
            else self.content.format_number(cell)
            if isfinite(cell)
            else ""
        )

    def _get_alignment(self, column: int) -> Qt.AlignmentFlag:
        return (
            ALIGN_LEFT
            if not self.content.row_count or isinstance(self._get_cells(0)[column], str)
            else ALIGN_RIGHT
        )

    def data(self, index: ModelIndex, role: int = ItemRole.DisplayRole) -> Any:
        """Return the text, alignment or tooltip of the cell at `index`."""
        if role == ItemRole.DisplayRole:
            return self.get_text(index.row(), index.column())
        if role == ItemRole.TextAlignmentRole:
            return self._get_alignment(index.column())
        if role == ItemRole.ToolTipRole:
            return format_tooltip(self.get_text(index.row(), index.column()))
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.content.headers):
            return None
        if role == ItemRole.TextAlignmentRole:
            return self._get_alignment(section)
        return self.content.headers[section] if role == ItemRole.DisplayRole else None


def configure_row_view(view: QTableView) -> QTableView:
    """Configure `view` for single-line rows, row selection and no grid, and return it."""
    view.setShowGrid(False)
    view.setWordWrap(False)
    view.setTabKeyNavigation(False)
    view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    view.verticalHeader().hide()
    view.verticalHeader().setMinimumSectionSize(1)
    view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 6)
    return view


class TableView(QTableView):
    """A read-only table that supports copy and paste. `is_stretched` widens its last column."""

    pasted = Signal(str)

    def __init__(self, name: str, is_stretched: bool = False) -> None:
        super().__init__()
        configure_row_view(self)
        self.table_model = LazyTableModel(self)
        self.setModel(self.table_model)
        self.setAccessibleName(name)
        self.horizontalHeader().setStretchLastSection(is_stretched)
        self.horizontalHeader().setHighlightSections(False)

    def show_content(self, content: TableContent, padding: int = 22) -> None:
        """Show `content` at the same scroll position, in columns `padding` wider than its text."""
        scroll_position = self.verticalScrollBar().value()
        self.table_model.set_content(content)
        sample_rows = range(
            0, content.row_count, 1 if content.row_count <= 20 else content.row_count // 4
        )
        for column, header in enumerate(content.headers[:MAX_FITTED_COLUMN_COUNT]):
            texts = header, *(self.table_model.get_text(row, column) for row in sample_rows)
            lines = (line[:40] for text in texts for line in text.split("\n"))
            max_width = max(map(self.fontMetrics().horizontalAdvance, lines))
            is_stretched = (
                column == len(content.headers) - 1 and self.horizontalHeader().stretchLastSection()
            )
            self.setColumnWidth(column, 40 if is_stretched else max_width + padding)
        self.verticalScrollBar().setValue(scroll_position)

    def get_selected_rows(self) -> list[int]:
        """Return the indices of the selected rows, in ascending order."""
        selection = self.selectionModel().selection()
        ranges = (selection.at(index) for index in range(selection.count()))
        return sorted({row for block in ranges for row in range(block.top(), block.bottom() + 1)})

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            content = self.table_model.content
            cells = [
                content.headers,
                *map(content.get_cells, self.get_selected_rows()[:MAX_COPIED_ROW_COUNT]),
            ]
            QApplication.clipboard().setText(
                format_tab_separated(cells, self.locale().decimalPoint())
            )
        elif event.matches(QKeySequence.StandardKey.Paste):
            self.pasted.emit(QApplication.clipboard().text())
        else:
            super().keyPressEvent(event)
