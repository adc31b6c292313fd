"""The Qt model of the planning grid: a row for each node and measure, a column for each period."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, Qt, Signal
from PySide6.QtGui import QColor, QFont

from castclaw_gui.domain.formatting import format_number
from castclaw_gui.query.pivot.cell_edits import EDITABLE_MEASURES, PivotCell, is_editable
from castclaw_gui.query.pivot.nodes import Node
from castclaw_gui.query.pivot.pivot_table import PivotMeasure, PivotTable
from castclaw_gui.query.pivot.statement_index import CellStatement
from castclaw_gui.ui import theme
from castclaw_gui.ui.table_view import ALIGN_RIGHT, ItemRole, ModelIndex
from castclaw_gui.ui.widgets import format_tooltip

MAX_TOOLTIP_STATEMENT_COUNT = 6
SIGNED_MEASURES = ("uplift", "overrides", "gap")


class GridContent(NamedTuple):
    """What a grid shows: each of `measures` for each of `nodes`."""

    table: PivotTable | None = None
    nodes: Sequence[Node] = ()
    measures: Sequence[PivotMeasure] = ()
    is_read_only: bool = False


def format_cell(value: float, is_signed: bool = False) -> str:
    """Return `value` as a whole number from 100 up, else with one decimal or two digits."""
    if not math.isfinite(value):
        return ""
    size = abs(value)
    pattern = ",.0f" if size >= 99.95 or value.is_integer() else ".1f" if size >= 1 else ".2g"
    text = format(value + 0.0, pattern) if size < 1e15 else format_number(value)
    return f"+{text}" if is_signed and value > 0 else text


class GridModel(QAbstractTableModel):
    """Reads the figures of a node only when one of its cells is shown."""

    text_entered = Signal(str, object)
    """The text, and the `PivotCell` whose editor held it."""
    content = GridContent()

    def set_content(self, content: GridContent) -> bool:
        """Show `content`, and return whether its rows or columns differ from the earlier ones."""
        old = self.content
        is_reset = (old.nodes, old.measures, old.table and old.table.columns) != (
            content.nodes,
            content.measures,
            content.table and content.table.columns,
        )
        if is_reset:
            self.beginResetModel()
        self.content = content
        if is_reset:
            self.endResetModel()
        return is_reset

    def get_caption(self, measure: PivotMeasure) -> str:
        """Return the display name of `measure`."""
        task = self.content.table and self.content.table.state.task
        reference = (task and task.reference) or ""
        return {
            "actual": self.tr("Actuals"),
            "last_year": self.tr("Last year"),
            "baseline": self.tr("Baseline"),
            "uplift": self.tr("Uplift"),
            "statistical": self.tr("Statistical forecast"),
            "overrides": self.tr("Overrides"),
            "final": self.tr("Final forecast"),
            "reference": reference[:1].upper() + reference[1:],
            "gap": self.tr("Final minus {}").format(reference),
        }[measure]

    def get_cell(self, row: int, column: int) -> PivotCell:
        """Return the address of the cell at `row` and `column`."""
        node_index, measure_index = divmod(row, len(self.content.measures))
        return PivotCell(
            self.content.nodes[node_index], self.content.measures[measure_index], column
        )

    def get_value(self, cell: PivotCell) -> float:
        """Return the unrounded value of `cell`, or NaN if it is empty."""
        assert self.content.table
        return float(self.content.table.get_figures(cell.node).values[cell.measure][cell.column])

    def get_statements(self, cell: PivotCell) -> list[CellStatement]:
        """Return the overrides and locks on `cell`; none in a row that is not editable."""
        if self.content.table is None or cell.measure not in EDITABLE_MEASURES:
            return []
        return self.content.table.get_figures(cell.node).statements.get(cell.column, [])

    def rowCount(self, parent: ModelIndex | None = None) -> int:
        return len(self.content.nodes) * len(self.content.measures)

    def columnCount(self, parent: ModelIndex | None = None) -> int:
        return len(self.content.table.columns) if self.content.table else 0

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        """Return the item flags at `index`, which include editing for a future forecast."""
        flags, table = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable, self.content.table
        if table and index.isValid() and not self.content.is_read_only:
            is_open = is_editable(table, self.get_cell(index.row(), index.column()))
            return flags | Qt.ItemFlag.ItemIsEditable if is_open else flags
        return flags

    def data(self, index: ModelIndex, role: int = ItemRole.DisplayRole) -> Any:
        """Return the text, style or tooltip of the cell at `index`."""
        cell, table = self.get_cell(index.row(), index.column()), self.content.table
        assert table
        match role:
            case ItemRole.DisplayRole:
                return format_cell(self.get_value(cell), cell.measure in SIGNED_MEASURES)
            case ItemRole.TextAlignmentRole:
                return ALIGN_RIGHT
            case ItemRole.BackgroundRole if not table.columns[cell.column].is_future:
                return QColor(theme.get_colours().window)
            case ItemRole.ForegroundRole if self.get_statements(cell):
                return QColor(theme.get_colours().accent)
            case ItemRole.ForegroundRole if not is_editable(table, cell):
                return QColor(theme.get_colours().muted)
            case ItemRole.FontRole if cell.measure == "final" and len(self.content.measures) > 1:
                font = QFont()
                font.setBold(True)
                return font
            case ItemRole.ToolTipRole | ItemRole.AccessibleDescriptionRole:
                text = self._describe_statements(cell)
                return format_tooltip(text) if role == ItemRole.ToolTipRole else text
        return None

    def setData(self, index: ModelIndex, value: Any, role: int = ItemRole.EditRole) -> bool:
        """Emit `text_entered`. The cell changes only when the project does."""
        self.text_entered.emit(str(value), self.get_cell(index.row(), index.column()))
        return False

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole
    ) -> Any:
        table = self.content.table
        if orientation == Qt.Orientation.Vertical:
            is_text = role in (ItemRole.DisplayRole, ItemRole.ToolTipRole)
            if is_text and 0 <= section < self.rowCount():
                node, measure, _ = self.get_cell(section, 0)
                text = f"{node.name or self.tr('Total')}: {self.get_caption(measure)}"
                return text if role == ItemRole.DisplayRole else format_tooltip(text)
        elif table and 0 <= section < len(table.columns):
            column = table.columns[section]
            if role == ItemRole.DisplayRole:
                return column.label + self.tr(" (part)") * column.is_partial
            if role == ItemRole.TextAlignmentRole:
                return ALIGN_RIGHT
        return None

    def _describe_statements(self, cell: PivotCell) -> str:
        entries = self.get_statements(cell)
        lines = [entry.statement.describe() for entry in entries[-MAX_TOOLTIP_STATEMENT_COUNT:]]
        if len(entries) > len(lines):
            lines.append(self.tr("and {:,} more").format(len(entries) - len(lines)))
        return "\n".join(line[:1].upper() + line[1:] for line in lines)
