"""How the issued forecasts, their rivals and their overrides did."""

from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtWidgets import QAbstractItemView

from castclaw_gui.charts import track_record_charts
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.accuracy import score_levels
from castclaw_gui.query.track_record import tables, wording
from castclaw_gui.query.track_record.issued import MAX_SCORED_VERSION_COUNT
from castclaw_gui.query.track_record.overrides import list_override_outcomes
from castclaw_gui.query.track_record.scores import STAGE_LABELS, TrackRecord, compute_track_record
from castclaw_gui.report.answer_layout import build_answer_layout
from castclaw_gui.session.dialogue.answer_table import AnswerTable
from castclaw_gui.ui.layouts import create_column, create_row, create_scroll_area
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.plots.gallery import CaptionedPlot
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label

MAX_VISIBLE_ROW_COUNT = 7


class TrackRecordContent(NamedTuple):
    """The record, and the caption and content of the forecasts', overrides' and levels' tables."""

    record: TrackRecord
    sections: list[tuple[str, TableContent]]


def _compute_content(state: State) -> TrackRecordContent | None:
    if (record := compute_track_record(state)) is None:
        return None
    forecasts = tables.build_forecast_table(record).drop(columns="version")
    forecasts["time"] = [forecast.label for forecast in record.forecasts]
    forecasts["coverage"] = forecasts["coverage"].round()
    headings = tables.FORECAST_HEADINGS | {"time": "from", "value": "as issued"}
    headings |= {f"{kind} error": label for kind, label in STAGE_LABELS.items()}
    headers = [headings.get(name, name.removesuffix(" error")) for name in forecasts]
    outcomes = list_override_outcomes(state, record)
    overrides = tables.build_override_table(record, outcomes)
    overrides["time"] = [outcome.forecast.label for outcome in outcomes]
    names = ["time", "value", "reason", "override", "error_before", "error_after"]
    names += ["level"] * ("level" in overrides)
    headings = tables.OVERRIDE_HEADINGS | {"time": "forecast from"}
    sections = [
        (wording.describe_track_record(record), headers, forecasts.to_numpy().tolist()[::-1]),
        (
            wording.describe_overrides(record, outcomes),
            [headings.get(name, name) for name in names],
            overrides[names].to_numpy().tolist()[::-1],
        ),
    ]
    if record.dataset.parts:
        versions = [f.version for f in record.forecasts[-MAX_SCORED_VERSION_COUNT:]]
        levels = score_levels(state, versions)
        layout = build_answer_layout(AnswerTable.from_result(levels))
        sections.append((levels.summary, list(layout.headers), list(layout.rows)))
    return TrackRecordContent(
        record,
        [(text, TableContent.from_rows(h, rows, format_number)) for text, h, rows in sections],
    )


class TrackRecordPane(Pane):
    """Shows each issued forecast over its actuals, the running errors, and the overrides."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__(view_model)
        self._record: TrackRecord | None = None
        self.headline, self.vendor_lead = create_label(), create_label(role="warning")
        self.figure, self.running_figure = CaptionedPlot(190), CaptionedPlot(170)
        names = self.tr("Error of each forecast"), self.tr("Your overrides"), self.tr("By level")
        self._sections = [
            (create_label(name, is_bold=True), create_label(), TableView(name)) for name in names
        ]
        self.forecasts, self.overrides, self.levels = (table for *_, table in self._sections)
        self.forecasts.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.forecasts.selectionModel().selectionChanged.connect(self._show_selection)
        self._all_button = create_button(
            self.tr("Show all forecasts"), self.forecasts.clearSelection, "link"
        )
        items = (
            self.headline,
            self.vendor_lead,
            self.figure,
            create_row(self._all_button, None),
            *self._sections[0],
            self.running_figure,
            *self._sections[1],
            *self._sections[2],
        )
        create_column(self, create_scroll_area(*items, None))
        self._show_content(None)

    def refresh(self) -> None:
        """Show the track record of the viewed state."""
        state = self.view_model.viewed_state
        key = state.get_last_id(ev.TaskSet, ev.FileExported, ev.ForecastSubmitted, ev.VersionNamed)
        self.compute_in_background(key, lambda: _compute_content(state), self._show_content)

    def _show_content(self, content: TrackRecordContent | None) -> None:
        self._record = record = content.record if content else None
        self.headline.setText(
            wording.describe_last_forecast(record) if record else tables.NO_RECORD_TEXT
        )
        self.vendor_lead.setText(wording.describe_vendor_lead(record) if record else "")
        self.vendor_lead.setVisible(bool(self.vendor_lead.text()))
        self._all_button.hide()
        sections = dict(enumerate(content.sections if content else ()))
        for index, (title, caption, table) in enumerate(self._sections):
            text, rows = sections.get(index, ("", TableContent()))
            caption.setText(text)
            table.show_content(rows, 14)
            row_height = table.verticalHeader().defaultSectionSize()
            table.setFixedHeight((min(rows.row_count, MAX_VISIBLE_ROW_COUNT) + 2) * row_height + 4)
            title.setVisible(bool(text))
            caption.setVisible(bool(text))
            table.setVisible(bool(rows.row_count))
        self._step_runner.start_steps(self._iter_chart_steps(record))

    def _iter_chart_steps(self, record: TrackRecord | None) -> Iterator[None]:
        self._show_selection()
        yield
        has_history = record and len(record.forecasts) > 1
        self.running_figure.show_chart(
            track_record_charts.build_running_error_chart(record)
            if record and has_history
            else None
        )

    def _show_selection(self) -> None:
        """Draw the selected forecast with its rivals, or all forecasts if none is selected."""
        index = next((-1 - row for row in self.forecasts.get_selected_rows()), None)
        record = self._record
        self._all_button.setVisible(index is not None)
        chart = track_record_charts.build_issued_chart(record, index) if record else None
        self.figure.show_chart(chart)
