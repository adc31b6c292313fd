"""The leaderboard of the supplied forecasts and the models, with a choice of breakdown."""

from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QComboBox

from castclaw_gui.charts.chart import Chart
from castclaw_gui.charts.leaderboard import build_breakdown_chart
from castclaw_gui.domain.query import Query
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_record import find_active_ensemble
from castclaw_gui.project.state import State
from castclaw_gui.query.leaderboard.scoring import list_breakdowns
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.query.query_result import QueryResult
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.plots.gallery import CaptionedPlot
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_label, with_accessible_name

QUERIES = {
    "all": Query(review="leaderboard"),
    "supplied": Query(review="leaderboard", measures=("supplied",)),
    "removal": Query(review="removal"),
}
MAX_VISIBLE_ROW_COUNT = 12


class LeaderboardContent(NamedTuple):
    """The sentences, the table and the chart of one choice."""

    text: str
    result: QueryResult | None = None
    chart: Chart | None = None


def _compute_content(state: State, query: Query) -> LeaderboardContent:
    try:
        result = answer_query(state, query)
    except InvalidInputError as error:
        return LeaderboardContent(str(error))
    return LeaderboardContent(result.summary, result, build_breakdown_chart(result))


class LeaderboardView(Pane):
    """Shows which forecast has been best, and what each supplied forecast adds."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__(view_model)
        self._subject_captions = {
            "all": self.tr("Which forecast was best"),
            "supplied": self.tr("Which supplied forecast was best, over all history"),
            "removal": self.tr("What we would lose without each supplied forecast"),
        }
        self._breakdown_captions = {
            "": self.tr("overall"),
            "hour": self.tr("by hour"),
            "weekday": self.tr("by weekday"),
            "month": self.tr("by month"),
            "lead": self.tr("by steps ahead"),
        }
        self.subject = with_accessible_name(QComboBox(), self.tr("Comparison"))
        self.breakdown = with_accessible_name(QComboBox(), self.tr("Breakdown"))
        for box in (self.subject, self.breakdown):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            box.activated.connect(self.refresh)
        self.summary, self.figure = create_label(), CaptionedPlot(190)
        self.table = TableView(self.tr("Leaderboard"))
        toolbar = create_row(self.subject, self.breakdown, None)
        create_column(self, toolbar, self.summary, self.figure, self.table)

    def refresh(self) -> None:
        """Offer the choices that the task allows, and show the selected one."""
        state = self.view_model.viewed_state
        supplied_count = len(state.task.supplied_columns) if state.task else 0
        subjects = (
            ["all"] + ["supplied"] * (supplied_count > 1) + ["removal"] * (supplied_count > 0)
        )
        has_breakdowns = state.dataset and not find_active_ensemble(state)
        breakdowns = list_breakdowns(state.dataset.grid) if state.dataset and has_breakdowns else []
        subject = _set_choices(self.subject, {n: self._subject_captions[n] for n in subjects})
        breakdown = _set_choices(
            self.breakdown, {name: self._breakdown_captions[name] for name in ("", *breakdowns)}
        )
        query = QUERIES[subject].model_copy(update={"group_by": (breakdown,) if breakdown else ()})
        key = state.active, state.get_last_id(ev.ModelRun, ev.HeldOutScored), query
        self.compute_in_background(key, lambda: _compute_content(state, query), self._show_content)

    def _show_content(self, content: LeaderboardContent) -> None:
        self.summary.setText(content.text)
        self.figure.show_chart(content.chart)
        table = self._build_table(content.result) if content.result else TableContent()
        self.table.show_content(table)
        row_count = min(table.row_count, MAX_VISIBLE_ROW_COUNT) + 2
        self.table.setFixedHeight(row_count * self.table.verticalHeader().defaultSectionSize())
        self.table.setVisible(content.result is not None)

    def _build_table(self, result: QueryResult) -> TableContent:
        table, query = result.table, result.query
        columns = {name.capitalize(): table[name].tolist() for name in query.group_by}
        columns[self.tr("Forecast")] = table["name"].tolist()
        columns[result.headings["value"]] = table["value"].tolist()
        if "versus" in table:
            columns[self.tr("Against")] = table["versus"].fillna("").tolist()
        elif "other" in table:
            columns[self.tr("With it")] = table["other"].tolist()
        if "margin" in table:
            columns[self.tr("Difference")] = table["difference"].tolist()
            columns[self.tr("± (95%)")] = table["margin"].tolist()
            verdicts = np.where(table["is_significant"], self.tr("yes"), self.tr("no"))
            columns[self.tr("Clear")] = verdicts.tolist()
        if "is_used" in table:
            usages = np.where(table["is_used"], self.tr("yes"), self.tr("no"))
            columns[self.tr("In use")] = usages.tolist()
        rows = list(zip(*columns.values(), strict=True))
        # The errors have four significant digits, and their differences the same decimals.
        decimals = int(np.clip(3 - np.floor(np.log10(table["value"].fillna(0).max() or 1)), 0, 12))
        return TableContent.from_rows(tuple(columns), rows, f"{{:z,.{decimals}f}}".format)


def _set_choices(box: QComboBox, captions: dict[str, str]) -> str:
    """Give `box` an item for each of `captions`, keep its selection if it can, and return that."""
    selected = box.currentData()
    if [box.itemData(index) for index in range(box.count())] != list(captions):
        box.clear()
        for name, caption in captions.items():
            box.addItem(caption, name)
        box.setCurrentIndex(max(0, box.findData(selected)))
    return str(box.currentData())
