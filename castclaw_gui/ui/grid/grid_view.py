"""The table of the planning grid, whose row header holds the tree of names."""

from PySide6.QtCore import (
    QItemSelection,
    QItemSelectionModel,
    QPoint,
    QRect,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence, QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import (
    QApplication,
    QHeaderView,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from castclaw_gui.query.pivot.cell_edits import PivotCell, is_editable
from castclaw_gui.query.pivot.nodes import build_node
from castclaw_gui.query.pivot.pivot_table import PivotTable
from castclaw_gui.report.writers.shaped_writer import format_tab_separated
from castclaw_gui.ui import theme
from castclaw_gui.ui.grid.grid_model import GridContent, GridModel, format_cell
from castclaw_gui.ui.table_view import ALIGN_LEFT, ALIGN_RIGHT, ModelIndex

INDENT_PIXELS, MARK_PIXELS, CELL_PADDING_PIXELS = 12, 7, 24
MIN_NAME_CHARACTER_COUNT, MAX_NAME_CHARACTER_COUNT = 24, 46
VISIBLE_PAST_COLUMN_COUNT = 1


class _NameHeader(QHeaderView):
    """Paints each row's node, indented by its depth, and its measure."""

    def __init__(self, view: GridView) -> None:
        super().__init__(Qt.Orientation.Vertical, view)
        self._view = view
        self.setSectionsClickable(True)
        self.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.setMinimumSectionSize(1)
        self.setDefaultSectionSize(self.fontMetrics().height() + 5)

    def sizeHint(self) -> QSize:
        return QSize(self._view.name_width, 0)

    def paintSection(self, painter: QPainter, rect: QRect, row: int) -> None:
        model, colours, metrics = self._view.grid_model, theme.get_colours(), self.fontMetrics()
        (node, measure, _), measures = model.get_cell(row, 0), model.content.measures
        is_current = row == self._view.currentIndex().row()
        painter.fillRect(rect, QColor(colours.tint if is_current else colours.base))
        painter.setPen(QColor(colours.line))
        painter.drawLine(rect.topRight(), rect.bottomRight())
        if measure == measures[-1]:
            painter.drawLine(rect.bottomLeft(), rect.bottomRight())
        area = rect.adjusted(4, 0, -6, 0)
        if not self._view.has_names or tuple(measures) != ("final",):
            caption = model.get_caption(measure)
            caption = metrics.elidedText(caption, Qt.TextElideMode.ElideRight, area.width())
            painter.setPen(QColor(colours.text if measure == "final" else colours.muted))
            painter.drawText(area, ALIGN_RIGHT, caption)
            area.adjust(0, 0, -metrics.horizontalAdvance(caption) - 4, 0)
        if self._view.has_names and measure == measures[0]:
            area.adjust(node.depth * INDENT_PIXELS, 0, 0, 0)
            if node.is_expanded is not None:
                _draw_arrow(painter, QPoint(area.left() + 4, area.center().y()), node.is_expanded)
            area.adjust(INDENT_PIXELS + 2, 0, 0, 0)
            name = node.label or self.tr("Total")
            painter.setPen(QColor(colours.text))
            name = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, area.width())
            painter.drawText(area, ALIGN_LEFT, name)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if (row := self.logicalIndexAt(event.position().toPoint())) >= 0:
            depth = self._view.grid_model.get_cell(row, 0).node.depth
            if event.position().x() < (depth + 1.5) * INDENT_PIXELS:
                self._view.toggle_row(row)


def _draw_arrow(painter: QPainter, centre: QPoint, is_expanded: bool) -> None:
    offsets = ((-4, -1), (4, -1), (0, 4)) if is_expanded else ((-2, -3), (-2, 5), (3, 1))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.get_colours().muted))
    painter.drawPolygon([centre + QPoint(*offset) for offset in offsets])


class _CellDelegate(QStyledItemDelegate):
    """Marks a cell that was overridden at its own level, and one that is locked."""

    def __init__(self, view: GridView) -> None:
        super().__init__(view)
        self._model = view.grid_model

    def createEditor(
        self, parent: QWidget, option: QStyleOptionViewItem, index: ModelIndex
    ) -> QWidget:
        return QLineEdit(parent, placeholderText=index.data(), alignment=ALIGN_RIGHT)

    def setEditorData(self, editor: QWidget, index: ModelIndex) -> None:
        """Leave `editor` as it is, so that a refresh keeps what has been typed."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().paint(painter, option, index)
        entries = self._model.get_statements(self._model.get_cell(index.row(), index.column()))
        if not entries:
            return
        rect, colour = option.rect, QColor(theme.get_colours().accent)
        painter.save()
        painter.setPen(colour)
        if any(entry.covers_node and entry.is_lock for entry in entries):
            body = QRect(rect.left() + 5, rect.center().y(), MARK_PIXELS + 1, MARK_PIXELS - 1)
            painter.drawRoundedRect(body.adjusted(1, -4, -2, -2), 2, 2)
            painter.fillRect(body, colour)
        if any(e.covers_node and e.is_within_node and not e.is_lock for e in entries):
            painter.setBrush(colour)
            offsets = (0, 0), (MARK_PIXELS, 0), (0, MARK_PIXELS)
            painter.drawPolygon([rect.topLeft() + QPoint(*offset) for offset in offsets])
        painter.restore()


class GridView(QTableView):
    """Shows a `GridContent`. Without `has_names`, its row header holds only the measures."""

    toggled = Signal(object)
    """The node that is to be expanded or collapsed."""
    entered = Signal(list)
    """Pairs of a `PivotCell` and the text that was typed or pasted into it."""
    removal_requested = Signal()
    rejected = Signal(str)

    def __init__(self, name: str, has_names: bool) -> None:
        super().__init__()
        self.has_names, self.grid_model = has_names, GridModel(self)
        self.name_width = 0
        self._leader: GridView | None = None
        self.setModel(self.grid_model)
        self.setVerticalHeader(_NameHeader(self))
        self.setItemDelegate(_CellDelegate(self))
        self.setAccessibleName(name)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setCornerButtonEnabled(False)
        # Two views that scroll together need viewports of equal width.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().sectionDoubleClicked.connect(self.toggle_row)
        self.grid_model.text_entered.connect(self._enter_text)

    def show_content(self, content: GridContent) -> None:
        """Show `content`, and keep the selection and the scroll position where they still apply."""
        model, current = self.grid_model, self.currentIndex()
        old, selection = model.content, self.selectionModel().selection()
        blocks = [selection.at(index) for index in range(selection.count())]
        corners = [(b.top(), b.left(), b.bottom(), b.right()) for b in blocks]
        row, column = current.row(), current.column()
        top_row, left_column = self.verticalScrollBar().value(), self.horizontalScrollBar().value()
        is_reset = model.set_content(content)
        self.viewport().update()
        self.verticalHeader().viewport().update()
        if self._leader and self.name_width != self._leader.name_width:
            self.name_width = self._leader.name_width
            self.updateGeometries()
        if not (is_reset and content.table and content.nodes):
            return
        self._fit_sizes(content.table)
        node_indices = {node: index for index, node in enumerate(content.nodes)}

        def map_row(old_row: int) -> int | None:
            node_index, measure_index = divmod(old_row, len(old.measures))
            node, measure = old.nodes[node_index], old.measures[measure_index]
            if (index := node_indices.get(node) if self.has_names else 0) is None:
                return None
            offset = content.measures.index(measure) if measure in content.measures else 0
            return index * len(content.measures) + offset

        if not (old.table and old.table.columns == content.table.columns):
            column = content.table.first_future_index
            corners, left_column = [], max(0, column - VISIBLE_PAST_COLUMN_COUNT)
        flags, restored = QItemSelectionModel.SelectionFlag, QItemSelection()
        for top, left, bottom, right in corners:
            if (first := map_row(top)) is not None and (last := map_row(bottom)) is not None:
                restored.select(model.index(first, left), model.index(last, right))
        if row >= 0 and (new_row := map_row(row)) is not None:
            self.selectionModel().setCurrentIndex(model.index(new_row, column), flags.NoUpdate)
            if restored.isEmpty():
                restored.select(self.currentIndex(), self.currentIndex())
        self.selectionModel().select(restored, flags.ClearAndSelect)
        self.updateGeometries()
        self.verticalScrollBar().setValue((map_row(top_row) or 0) if old.nodes else 0)
        self.horizontalScrollBar().setValue(left_column)

    def follow_columns(self, other: GridView) -> None:
        """Scroll horizontally together with `other`, which has the same columns."""
        self._leader = other
        own_bar, other_bar = self.horizontalScrollBar(), other.horizontalScrollBar()
        own_bar.actionTriggered.connect(lambda _: other_bar.setValue(own_bar.sliderPosition()))
        own_bar.valueChanged.connect(lambda v: other_bar.setValue(v) if self.hasFocus() else None)
        other_bar.valueChanged.connect(own_bar.setValue)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def get_current_column(self) -> int:
        """Return the column of the current cell or, without one, the first future column."""
        table, column = self.grid_model.content.table, self.currentIndex().column()
        return table.first_future_index if table and column < 0 else column

    def _fit_sizes(self, table: PivotTable) -> None:
        """Fit the columns to the total's values, and the row header or the height to the rows."""
        model, metrics = self.grid_model, self.fontMetrics()
        totals = table.get_figures(build_node(table.parts, ())).values["final"]
        texts = [format_cell(value) for value in totals.tolist()]
        headers = (
            model.headerData(column, Qt.Orientation.Horizontal)
            for column in range(model.columnCount())
        )
        widths = [metrics.horizontalAdvance(text) + CELL_PADDING_PIXELS for text in texts]
        widths += [metrics.horizontalAdvance(text) + CELL_PADDING_PIXELS // 2 for text in headers]
        self.horizontalHeader().setDefaultSectionSize(max(widths))
        if self.has_names:
            self.name_width = self._measure_names()
        else:
            row_height = self.verticalHeader().defaultSectionSize()
            header_height = self.horizontalHeader().sizeHint().height()
            self.setFixedHeight(header_height + model.rowCount() * row_height + 2)

    def _measure_names(self) -> int:
        """Return the width in pixels that the longest name needs beside the measures' captions."""
        model, metrics = self.grid_model, self.fontMetrics()
        node = max(model.content.nodes, key=lambda node: len(node.label) + 2 * node.depth)
        width = metrics.horizontalAdvance(node.label) + (node.depth + 3) * INDENT_PIXELS
        if tuple(model.content.measures) != ("final",):
            width += metrics.horizontalAdvance(model.get_caption(model.content.measures[0]))
        unit = metrics.averageCharWidth()
        return min(max(width, MIN_NAME_CHARACTER_COUNT * unit), MAX_NAME_CHARACTER_COUNT * unit)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Keep the first future column in view when the view narrows from its last column."""
        bar, table = self.horizontalScrollBar(), self.grid_model.content.table
        was_at_end = bar.value() == bar.maximum()
        super().resizeEvent(event)
        if table and was_at_end:
            bar.setValue(max(bar.value(), table.first_future_index - VISIBLE_PAST_COLUMN_COUNT))

    def list_selected_cells(self) -> list[PivotCell]:
        """Return the selected cells, row by row."""
        selection = self.selectionModel().selection()
        positions = {
            (row, column)
            for block in map(selection.at, range(selection.count()))
            for row in range(block.top(), block.bottom() + 1)
            for column in range(block.left(), block.right() + 1)
        }
        return [self.grid_model.get_cell(*position) for position in sorted(positions)]

    def toggle_row(self, row: int) -> None:
        """Request that the node in `row` be expanded or collapsed."""
        if row >= 0 and (node := self.grid_model.get_cell(row, 0).node).is_expanded is not None:
            self.toggled.emit(node)

    def copy_cells(self) -> None:
        """Copy the selected values, unrounded. Whole rows are copied with their headers."""
        model, cells = self.grid_model, self.list_selected_cells()
        columns = sorted({cell.column for cell in cells})
        keys = dict.fromkeys((cell.node, cell.measure) for cell in cells)
        rows: list[list[str | float]] = [
            [model.get_value(PivotCell(node, measure, column)) for column in columns]
            for node, measure in keys
        ]
        if len(columns) == model.columnCount():
            for row, (node, measure) in zip(rows, keys, strict=True):
                row[:0] = node.name or self.tr("Total"), model.get_caption(measure)
            labels = (model.headerData(column, Qt.Orientation.Horizontal) for column in columns)
            rows.insert(0, ["", "", *labels])
        QApplication.clipboard().setText(format_tab_separated(rows, self.locale().decimalPoint()))

    def paste_cells(self) -> None:
        """Enter the clipboard's block from the first selected cell, or one value into them all."""
        block = [line.split("\t") for line in QApplication.clipboard().text().splitlines()]
        model, selection = self.grid_model, self.selectionModel().selection()
        if not block or selection.isEmpty():
            return
        if len(block) == len(block[0]) == 1:
            self._enter_text(block[0][0])
            return
        top, left = selection.at(0).top(), selection.at(0).left()
        width = max(map(len, block))
        if top + len(block) > model.rowCount() or left + width > model.columnCount():
            template = self.tr("{:,} rows of {:,} cells do not fit from the selected cell.")
            self.rejected.emit(template.format(len(block), width))
            return
        self.entered.emit(
            [
                (model.get_cell(row, column), text)
                for row, line in enumerate(block, top)
                for column, text in enumerate(line, left)
            ]
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_cells()
        elif event.matches(QKeySequence.StandardKey.Paste):
            self.paste_cells()
        elif event.matches(QKeySequence.StandardKey.Delete):
            self.removal_requested.emit()
        elif event.key() == Qt.Key.Key_Space and self.has_names:
            self.toggle_row(self.currentIndex().row())
        else:
            super().keyPressEvent(event)

    def _enter_text(self, text: str, edited_cell: PivotCell | None = None) -> None:
        """Enter `text` into each selected cell that is editable or, if none is, into the first."""
        cells, table = self.list_selected_cells(), self.grid_model.content.table
        # An arrow key moves the selection before it commits the editor.
        if edited_cell and edited_cell not in cells:
            cells = [edited_cell]
        editable_cells = [cell for cell in cells if table and is_editable(table, cell)]
        self.entered.emit([(cell, text) for cell in editable_cells or cells[:1]])
