"""The table and the chart of an answer, each of which can be copied."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QWidget

from castclaw_gui.charts.answer_chart import build_answer_chart
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.explanation.contributions import pivot_contributions
from castclaw_gui.report.answer_layout import AnswerLayout, build_answer_layout, build_full_layout
from castclaw_gui.report.writers.shaped_writer import TableRow, format_tab_separated
from castclaw_gui.session.dialogue.answer_table import AnswerTable, load_answer_table
from castclaw_gui.session.dialogue.front_end import GroupedAnswer, has_series_groups
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.layouts import clear_layout, create_column, create_row
from castclaw_gui.ui.plots.plot import Plot
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label

MAX_VISIBLE_ROW_COUNT = 6
MAX_EAGER_TABLE_BYTES = 300_000
"""A larger table takes long enough to stall the window, so it is read on request."""
CHART_HEIGHT_PIXELS = 130


class CompactTableView(TableView):
    """A table that is as high as its rows, up to `MAX_VISIBLE_ROW_COUNT` of them."""

    def __init__(self, headers: Sequence[str], rows: Sequence[TableRow]) -> None:
        super().__init__("")
        self.setAccessibleName(self.tr("The answer's table"))
        self.show_content(TableContent.from_rows(headers, rows, format_number), 12)
        self.setHorizontalScrollMode(TableView.ScrollMode.ScrollPerPixel)
        if len(rows) <= MAX_VISIBLE_ROW_COUNT:
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.horizontalScrollBar().rangeChanged.connect(self._fit_height)
        self._fit_height()

    def _fit_height(self) -> None:
        row_count = min(self.table_model.rowCount(), MAX_VISIBLE_ROW_COUNT)
        scroll_bar = self.horizontalScrollBar()
        self.setFixedHeight(
            self.horizontalHeader().sizeHint().height()
            + row_count * self.verticalHeader().defaultSectionSize()
            + scroll_bar.sizeHint().height() * (scroll_bar.maximum() > 0)
            + 2
        )


class AnswerTableView(CompactTableView):
    """The table of the answer to a query."""

    def __init__(self, table: AnswerTable) -> None:
        layout = build_answer_layout(table)
        super().__init__(layout.headers, layout.rows)


class AnswerView(QWidget):
    """Shows how the query of `answer` was read, and its stored result."""

    def __init__(
        self, view_model: ProjectViewModel, state: State, answer: ev.QueryAnswered
    ) -> None:
        super().__init__()
        self._view_model, self._state, self._answer = view_model, state, answer
        self._result_layout = create_column(result := QWidget(), spacing=2)
        reading = create_label(self.tr("Read as: {}").format(answer.interpretation), "muted")
        create_column(self, reading, result, spacing=4)
        try:
            is_small = len(state.blobs.read_blob(answer.content)) <= MAX_EAGER_TABLE_BYTES
        except InvalidInputError:
            is_small = True
        if is_small:
            self._show_result()
        else:
            button = create_button(self.tr("Show the table"), self._show_result, "link")
            self._result_layout.addLayout(create_row(button, None))

    def _show_result(self) -> None:
        clear_layout(self._result_layout)
        try:
            table = load_answer_table(self._state, self._answer)
        except InvalidInputError as error:
            self._result_layout.addWidget(create_label(str(error), "bad"))
            return
        buttons = [create_button(self.tr("Copy table"), lambda: self._copy_table(table), "link")]
        if chart := build_answer_chart(table, self._answer.interpretation):
            self._result_layout.addWidget(plot := Plot(CHART_HEIGHT_PIXELS))
            plot.setFixedHeight(CHART_HEIGHT_PIXELS)
            plot.show_chart(chart)
            buttons.append(create_button(self.tr("Copy chart"), plot.copy_image, "link"))
        if table.contributions:
            steps = AnswerLayout(*pivot_contributions(table.contributions))
            buttons.append(
                create_button(self.tr("Copy steps"), lambda: self._copy_layout(steps), "link")
            )
        if has_series_groups(self._answer.query, self._state):
            grouped = GroupedAnswer(self._answer, table)
            show_in_grid = self._view_model.agent_thread.view_requested.emit
            buttons.append(
                create_button(self.tr("In the grid"), lambda: show_in_grid(grouped), "link")
            )
        self._result_layout.addWidget(AnswerTableView(table))
        self._result_layout.addLayout(create_row(*buttons, None, spacing=2))

    def _copy_table(self, table: AnswerTable) -> None:
        self._copy_layout(build_full_layout(table))

    def _copy_layout(self, layout: AnswerLayout) -> None:
        QApplication.clipboard().setText(
            format_tab_separated([layout.headers, *layout.rows], self.locale().decimalPoint())
        )
