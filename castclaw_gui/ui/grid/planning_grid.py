"""The grid of nodes by periods, with the controls that choose its rows and columns."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from PySide6.QtCore import QItemSelectionModel, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QMenu, QWidget

from castclaw_gui.domain.query import Query, QueryPeriod
from castclaw_gui.domain.scope import KeyFilter
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.query.pivot import nodes
from castclaw_gui.query.pivot.nodes import Node
from castclaw_gui.query.pivot.pivot_table import PivotMeasure, PivotTable, list_periods
from castclaw_gui.ui.dialogs.planning_dialogs import open_levels_form
from castclaw_gui.ui.grid.grid_model import GridContent
from castclaw_gui.ui.grid.grid_view import GridView
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.widgets import create_button, escape_mnemonics, with_accessible_name

CONTEXT_ROW_COUNT = 5
"""The rows that stay in view above a node that is revealed."""
VISIBLE_NODE_COUNT = 40
"""The figures of this many nodes from the top of the view are computed off the GUI thread."""


@dataclass(frozen=True)
class GridSettings:
    """The analyst's choice of rows and columns."""

    levels: tuple[str, ...] = ()
    """The dimensions in drill order. Empty means the default order."""
    period: QueryPeriod | None = None
    measures: frozenset[PivotMeasure] = frozenset({"final"})
    expanded: frozenset[KeyFilter] = frozenset({()})
    search_text: str = ""


class GridResult(NamedTuple):
    """The content of the grid, with the levels that it has."""

    content: GridContent
    levels: tuple[str, ...]


def compute_grid(
    state: State, settings: GridSettings, earlier: GridContent, top_row: int
) -> GridResult:
    """Return the grid of `state`. The table of `earlier` is reused if only the rows differ."""
    if not (results := load_series_results(state)):
        return GridResult(GridContent(), ())
    table, period = earlier.table, settings.period
    is_undefined = period in ("fiscal_quarter", "fiscal_year") and not state.fiscal_year_end_month
    if is_undefined or period not in list_periods(results.dataset.grid):
        period = None
    if not (table and table.state is state and table.period == period):
        table = PivotTable(results, period)
    levels = tuple(name for name in settings.levels if name in table.parts.dimensions)
    levels = levels or nodes.get_default_levels(table.parts)
    rows = nodes.list_nodes(table.parts, levels, settings.expanded, settings.search_text)
    top_index = top_row // max(1, len(earlier.measures))
    for node in (rows[0], *rows[top_index : top_index + VISIBLE_NODE_COUNT]):
        table.get_figures(node)
    measures = [m for m in table.measures if m in settings.measures] or ["final"]
    return GridResult(GridContent(table, rows, measures), levels)


class PlanningGrid(QWidget):
    """Shows a `GridResult`, and holds the settings for the next one."""

    settings_changed = Signal()
    node_selected = Signal(object)
    """The node that the analyst selected. A refresh does not emit it."""
    fiscal_year_required = Signal(object)
    """A query whose answer needs the end of the fiscal year, so that the chat asks for it."""

    def __init__(self) -> None:
        super().__init__()
        self.settings, self.levels = GridSettings(), tuple[str, ...]()
        self._is_updating = False
        self._requested_node: Node | None = None
        self.view = GridView(self.tr("Planning grid"), has_names=True)
        self.search = with_accessible_name(
            QLineEdit(placeholderText=self.tr("Search"), clearButtonEnabled=True),
            self.tr("Search the series"),
        )
        self.search.setProperty("role", "search")
        self.periods = with_accessible_name(QComboBox(), self.tr("Period of a column"))
        self.periods.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.rows_button = create_button(self.tr("Rows"), lambda: None, "menu")
        self.rows_button.setMenu(menu := QMenu(self))
        levels_button = create_button(self.tr("Levels…"), self._open_levels_form)
        toolbar = create_row(self.search, levels_button, self.rows_button, self.periods)
        create_column(self, toolbar, self.view, spacing=4)
        menu.aboutToShow.connect(self._populate_rows_menu)
        self.search.textChanged.connect(lambda text: self._update_settings(search_text=text))
        self.periods.currentIndexChanged.connect(self._select_period)
        self.view.toggled.connect(self._toggle_node)
        self.view.selectionModel().currentRowChanged.connect(self._emit_current_node)
        self.view.clicked.connect(self._emit_current_node)

    def reset_settings(self) -> None:
        """Forget the settings and the content of the project that was closed."""
        self.search.clear()
        self.settings, self._requested_node = GridSettings(), None
        self.view.show_content(GridContent())

    def show_result(self, result: GridResult, is_read_only: bool) -> None:
        """Show `result`, and select the node that was requested."""
        self._is_updating, self.levels, table = True, result.levels, result.content.table
        self.view.show_content(result.content._replace(is_read_only=is_read_only))
        if table:
            self._populate_periods(table)
        if self._requested_node and self._requested_node in result.content.nodes:
            row = result.content.nodes.index(self._requested_node) * len(result.content.measures)
            index = self.view.grid_model.index(row, self.view.get_current_column())
            flags = QItemSelectionModel.SelectionFlag.ClearAndSelect
            self.view.selectionModel().setCurrentIndex(index, flags)
            self.view.scrollTo(index)
            self.view.verticalScrollBar().setValue(row - CONTEXT_ROW_COUNT)
        self._is_updating, self._requested_node = False, None

    def reveal_node(self, node: Node) -> None:
        """Expand the ancestors of `node` and select it, with its dimensions as the first levels."""
        names = [name for name, values in node.keys if len(values) == 1]
        levels = sorted(dict.fromkeys([*self.levels, *names]), key=lambda name: name not in names)
        path = (tuple(k for k in node.keys if k[0] in levels[:n]) for n in range(len(names) + 1))
        self.search.clear()
        self._requested_node = node
        self._update_settings(levels=tuple(levels), expanded=self.settings.expanded.union(path))

    def _update_settings(self, **changes: Any) -> None:
        self.settings = replace(self.settings, **changes)
        self.settings_changed.emit()

    def _toggle_node(self, node: Node) -> None:
        expanded = self.settings.expanded
        self._update_settings(
            expanded=expanded - {node.keys} if node.is_expanded else expanded | {node.keys}
        )

    def _emit_current_node(self) -> None:
        self.view.verticalHeader().viewport().update()
        if not self._is_updating and (index := self.view.currentIndex()).isValid():
            self.node_selected.emit(self.view.grid_model.get_cell(index.row(), 0).node)

    def _open_levels_form(self) -> None:
        if table := self.view.grid_model.content.table:
            open_levels_form(
                self,
                list(table.parts.dimensions),
                self.levels,
                lambda levels: self._update_settings(levels=levels),
            )

    def _populate_rows_menu(self) -> None:
        menu, model = self.rows_button.menu(), self.view.grid_model
        menu.clear()
        for measure in model.content.table.measures if model.content.table else ():
            action = menu.addAction(escape_mnemonics(model.get_caption(measure)))
            action.setCheckable(True)
            action.setChecked(measure in self.settings.measures)
            action.triggered.connect(
                lambda _=False, m=measure: self._update_settings(
                    measures=self.settings.measures ^ {m}
                )
            )

    def _populate_periods(self, table: PivotTable) -> None:
        grid = table.results.dataset.grid
        captions = {
            "day": self.tr("Days"),
            "week": self.tr("Weeks"),
            "month": self.tr("Months"),
            "quarter": self.tr("Quarters"),
            "year": self.tr("Years"),
            "fiscal_quarter": self.tr("Fiscal quarters"),
            "fiscal_year": self.tr("Fiscal years"),
        }
        periods = [None, *list_periods(grid)]
        if periods != [self.periods.itemData(i) for i in range(self.periods.count())]:
            self.periods.clear()
            self.periods.addItem(self.tr("Each {}").format(grid.format_period()), None)
            for period in list_periods(grid):
                self.periods.addItem(captions[period], period)
        self.periods.setCurrentIndex(periods.index(table.period))

    def _select_period(self) -> None:
        period, table = self.periods.currentData(), self.view.grid_model.content.table
        if table and not self._is_updating:
            if (period or "").startswith("fiscal") and not table.state.fiscal_year_end_month:
                self.fiscal_year_required.emit(Query(per=period))
            self._update_settings(period=period)
