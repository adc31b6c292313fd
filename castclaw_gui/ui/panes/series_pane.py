"""The planning grid and the exceptions of many series, above the selected node's rows and chart."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget, QTabBar, QWidget

from castclaw_gui.charts.answer_chart import build_answer_chart
from castclaw_gui.charts.chart import Chart
from castclaw_gui.charts.series_chart import build_series_chart
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import KeyFilter
from castclaw_gui.project import events as ev
from castclaw_gui.query.cycle.exceptions import SeriesException, list_exceptions
from castclaw_gui.query.pivot import nodes
from castclaw_gui.query.pivot.nodes import Node
from castclaw_gui.query.pivot.pivot_table import PivotTable
from castclaw_gui.query.wording.group_differences import describe_reference_gaps
from castclaw_gui.report.answer_layout import build_grid_layout
from castclaw_gui.session.dialogue.front_end import GroupedAnswer
from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.dialogs.form import TransientDialog
from castclaw_gui.ui.grid.cell_actions import CellActions
from castclaw_gui.ui.grid.exception_list import ExceptionList
from castclaw_gui.ui.grid.grid_model import GridContent
from castclaw_gui.ui.grid.grid_view import GridView
from castclaw_gui.ui.grid.planning_grid import GridResult, PlanningGrid, compute_grid
from castclaw_gui.ui.layouts import create_column, create_row, create_scroll_area
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.plots.plot import Plot
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import ElidedLabel, create_button, create_label, with_accessible_name

GRID_PAGE, EXCEPTIONS_PAGE, ANSWER_PAGE = range(3)
MIN_GRID_ROW_COUNT, CONTROL_ROW_COUNT = 4, 6
"""The second is the height of the toolbars, titles and scroll bar, in rows."""


class SeriesPane(Pane):
    """Shows the grid, the exceptions or an answer by series, and details of the selected node."""

    def __init__(self, view_model: ProjectViewModel, dialogs: DialogLauncher) -> None:
        super().__init__(view_model)
        self._keys: KeyFilter = ()
        """The selected node."""
        self._answer_version_id: int | None = None
        self._chart_runner, self._exception_runner = BackgroundRunner(self), BackgroundRunner(self)
        self._gap_runner = BackgroundRunner(self)
        self.grid, self.exception_list = PlanningGrid(), ExceptionList(view_model)
        self.details = GridView(self.tr("Rows of the selected series"), has_names=False)
        self.answer_table = TableView(self.tr("The answer by series"))
        self.plot, self._answer_plot = Plot(110), Plot(110)
        self._title, self._answer_title = ElidedLabel(), ElidedLabel("muted")
        self._record_button = create_button(self.tr("Its record…"), self._show_record, "link")
        self.plan_button = create_button(self.tr("Plan"), lambda: None, "menu")
        tooltip = self.tr("Hide the chat and the timeline while this tab is open.")
        self.wide_button = create_button(self.tr("Full width"), lambda: None, tooltip=tooltip)
        self.wide_button.setCheckable(True)
        self.page_bar = with_accessible_name(QTabBar(drawBase=False), self.tr("Pages"))
        self.page_bar.setUsesScrollButtons(False)
        self._pages, self._lower_part = QStackedWidget(), QWidget()
        self._arrange_widgets()
        for view in (self.grid.view, self.details):
            CellActions(view, view_model, dialogs)
        self._connect_signals()

    def _arrange_widgets(self) -> None:
        answer_page = QWidget()
        create_column(answer_page, self._answer_title, self.answer_table, self._answer_plot)
        for title, page in (
            (self.tr("Grid"), self.grid),
            (self.tr("Exceptions"), self.exception_list),
            (self.tr("Answer"), answer_page),
        ):
            self.page_bar.addTab(title)
            self._pages.addWidget(page)
        self.page_bar.setTabVisible(ANSWER_PAGE, False)
        title_row = create_row(self._title, self._record_button)
        title_row.setStretch(0, 1)
        create_column(self._lower_part, title_row, self.details, self.plot, spacing=2)
        splitter = self._splitter = QSplitter(Qt.Orientation.Vertical)
        splitter.addWidget(self._pages)
        splitter.addWidget(self._lower_part)
        splitter.setStretchFactor(0, 1)
        splitter.setCollapsible(0, False)
        toolbar = create_row(self.page_bar, None, self.plan_button, self.wide_button)
        create_column(self, toolbar, splitter, margin=4, spacing=4)

    def _connect_signals(self) -> None:
        view_model = self.view_model
        self.grid.settings_changed.connect(self._refresh_if_visible)
        self.grid.node_selected.connect(self._select_node)
        self.grid.fiscal_year_required.connect(self._ask_for_fiscal_year)
        self.exception_list.selected.connect(lambda i: self._select_node(self._get_series_node(i)))
        self.exception_list.jump_requested.connect(
            lambda index: self.show_series(self._get_series_node(index).keys)
        )
        self.page_bar.currentChanged.connect(self._show_page)
        self.details.follow_columns(self.grid.view)
        view_model.project_replaced.connect(self._reset_pane)
        view_model.series_selected.connect(self._handle_chat_scope)
        for runner in (self._chart_runner, self._exception_runner, self._gap_runner):
            runner.failed.connect(self._report_failure)

    @property
    def _table(self) -> PivotTable | None:
        return self.grid.view.grid_model.content.table

    def show_exceptions(self) -> None:
        """Show the list of exceptions."""
        self.page_bar.setCurrentIndex(EXCEPTIONS_PAGE)

    def show_answer(self, grouped: GroupedAnswer) -> None:
        """Show the rows of `grouped` on a page of their own, until the forecast changes."""
        layout, active = build_grid_layout(grouped.table), self.view_model.state.active
        self.answer_table.show_content(
            TableContent.from_rows(layout.headers, layout.rows, format_number)
        )
        self._answer_title.set_full_text(grouped.answer.interpretation)
        chart = build_answer_chart(grouped.table, grouped.answer.interpretation)
        self._answer_plot.show_chart(chart)
        self._answer_plot.setVisible(chart is not None)
        self._answer_version_id = active.event.id if active else None
        self.page_bar.setTabVisible(ANSWER_PAGE, True)
        self.page_bar.updateGeometry()
        self.page_bar.setCurrentIndex(ANSWER_PAGE)

    def show_series(self, keys: KeyFilter) -> None:
        """Select the series that have `keys`, and show their row in the grid if they have one."""
        state = self.view_model.state
        if state.active and (parts := state.load_version_dataset(state.active).parts):
            node = nodes.build_node(parts, keys)
            self.page_bar.setCurrentIndex(GRID_PAGE)
            self._keys = node.keys
            self.view_model.select_series(nodes.format_node_name(parts, node))
            self.grid.levels = self.grid.levels or nodes.get_default_levels(parts)
            self.grid.reveal_node(node)
            self._show_details()

    def refresh(self) -> None:
        """Show the grid of the viewed state."""
        view_model, view = self.view_model, self.grid.view
        state, active = view_model.viewed_state, view_model.state.active
        if self._answer_version_id != (active and active.event.id):
            self._hide_answer()
        earlier, top_row = view.grid_model.content, view.verticalScrollBar().value()
        # These events change the grid or the exceptions without a new version.
        event_id = state.get_last_id(
            ev.ExceptionsReviewed, ev.FiscalYearSet, ev.ForecastSubmitted, ev.TaskSet
        )
        self.compute_in_background(
            (
                state.active,
                event_id,
                self.grid.settings,
                view_model.plot_choice,
                view_model.viewed_event_id,
            ),
            partial(compute_grid, state, self.grid.settings, earlier, top_row),
            self._show_grid,
        )

    def _show_grid(self, result: GridResult) -> None:
        earlier_table, table = self._table, result.content.table
        self.grid.show_result(result, is_read_only=bool(self.view_model.viewed_event_id))
        self._show_details()
        if table is None:
            self._show_exceptions([])
        elif table is not earlier_table:
            self._exception_runner.submit(
                partial(list_exceptions, table.state), self._show_exceptions
            )
            self._gap_runner.submit(partial(describe_reference_gaps, table.state), self._show_gaps)

    def _show_gaps(self, text: str) -> None:
        self.exception_list.gap_label.setText(text)
        self.exception_list.gap_label.setVisible(bool(text))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Hide or show the chart for the new height."""
        super().resizeEvent(event)
        self._fit_chart()

    def _fit_chart(self) -> None:
        """Hide the chart while it would leave the grid fewer than `MIN_GRID_ROW_COUNT` rows."""
        row_height = self.grid.view.verticalHeader().defaultSectionSize()
        grid_height = (MIN_GRID_ROW_COUNT + CONTROL_ROW_COUNT) * row_height
        has_room = self.height() >= grid_height + self.details.height() + self.plot.minimumHeight()
        if has_room == self.plot.isHidden():
            self.plot.setVisible(has_room)
            self._splitter.setSizes([self.height(), 1])

    def _show_exceptions(self, exceptions: list[SeriesException]) -> None:
        self.exception_list.show_exceptions(exceptions)
        open_count = sum(not exception.is_reviewed for exception in exceptions)
        self.page_bar.setTabText(EXCEPTIONS_PAGE, self.tr("Exceptions ({:,})").format(open_count))
        self._show_title()

    def _get_series_node(self, series_index: int) -> Node:
        assert self._table
        parts = self._table.parts
        names = {*self.grid.levels, *parts.by}
        return nodes.build_node(parts, nodes.get_series_keys(parts, series_index, names))

    def _select_node(self, node: Node) -> None:
        assert self._table
        is_changed, self._keys = node.keys != self._keys, node.keys
        self.view_model.select_series(nodes.format_node_name(self._table.parts, node))
        if is_changed:
            self._show_details()

    def _handle_chat_scope(self) -> None:
        """Select the total when the chat's scope is cleared."""
        is_scoped = self._keys and all(len(values) == 1 for _, values in self._keys)
        if is_scoped and self.view_model.selected_series is None:
            self._keys = ()
            self.grid.view.selectionModel().clear()
            self._show_details()

    def _show_details(self) -> None:
        """Show the rows and the chart of the selected node."""
        if (table := self._table) is None:
            self.details.show_content(GridContent())
            self._chart_runner.submit(lambda: None, self.plot.show_chart)
            self._show_title()
            return
        node = nodes.build_node(table.parts, self._keys)
        if not len(node.members):
            node = nodes.build_node(table.parts, ())
            self.view_model.select_series(None)
        content = self.grid.view.grid_model.content
        self.details.show_content(content._replace(nodes=[node], measures=table.measures))
        self._show_title()
        self._fit_chart()
        title, choice = node.name or self.tr("Total"), self.view_model.plot_choice
        self._chart_runner.submit(
            partial(build_series_chart, table, node, title, choice), self._show_chart
        )

    def _show_chart(self, chart: Chart) -> None:
        self._step_runner.start_steps(self.plot.iter_chart_steps(chart))

    def _show_title(self) -> None:
        text, is_series = "", False
        for node in self.details.grid_model.content.nodes:
            assert self._table
            is_series = len(node.members) == 1
            remarks = [self.tr("{:,} series").format(len(node.members))]
            if is_series:
                index, exceptions = node.members[0], self.exception_list.exceptions
                remarks = [e.description for e in exceptions if e.index == index]
                remarks = remarks or self._table.results.list_remarks(int(index))
            text = " · ".join([node.name or self.tr("Total"), *remarks])
        self._title.set_full_text(text)
        self._record_button.setVisible(is_series)

    def _show_page(self, page: int) -> None:
        self._pages.setCurrentIndex(page)
        self._lower_part.setVisible(page != ANSWER_PAGE)

    def _hide_answer(self) -> None:
        if self.page_bar.currentIndex() == ANSWER_PAGE:
            self.page_bar.setCurrentIndex(GRID_PAGE)
        if self.page_bar.isTabVisible(ANSWER_PAGE):
            self.page_bar.setTabVisible(ANSWER_PAGE, False)

    def _ask_for_fiscal_year(self, query: Query) -> None:
        self.wide_button.setChecked(False)
        self.view_model.send_commands(query, text=self.tr("Show fiscal periods"))

    def _reset_pane(self) -> None:
        self._keys = ()
        self._hide_answer()
        self.grid.reset_settings()
        self._exception_runner.submit(list, self._show_exceptions)
        self._gap_runner.submit(str, self._show_gaps)
        self._show_details()

    def _show_record(self) -> None:
        assert self._table
        (node,) = self.details.grid_model.content.nodes
        dialog = TransientDialog(self, node.name)
        dialog.resize(620, 560)
        labels = (
            event_label
            for event in self._table.results.load_events(int(node.members[0]))
            for event_label in (
                create_label(f"{event['title']} · {event['label']}", is_bold=True),
                create_label(event.get("text", "")),
            )
        )
        create_column(dialog, create_scroll_area(*labels, None))
        dialog.show()
