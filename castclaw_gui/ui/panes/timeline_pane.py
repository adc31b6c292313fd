"""The record's findings and decisions, or every event: filtered and searchable."""

from bisect import bisect_right
from collections import defaultdict
from typing import get_args

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLineEdit, QSplitter

from castclaw_gui.project.events import Label, Stage
from castclaw_gui.project.state import State
from castclaw_gui.query.status.timeline import TimelineRow, build_step_row, list_summary_rows
from castclaw_gui.report.comparison import list_interventions
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.panes.event_detail import EventDetail
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.panes.timeline_view import TimelineView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import with_accessible_name

STAGES = get_args(Stage)


def list_timeline_rows(state: State, mode: str, label: str, search_text: str) -> list[TimelineRow]:
    """Return the rows for `mode`, which is "summary", "stages" or "time".

    A `label` or a `search_text` selects among all events, also in the mode "summary".
    """
    search_terms = search_text.casefold().split()
    request_ids = [intervention.id for intervention in list_interventions(state)]
    if mode == "summary" and not (label or search_terms):
        return list_summary_rows(state, request_ids)
    rows, groups = [], defaultdict[tuple[int, int], list[TimelineRow]](list)
    for event in (event for event in state.events if label in ("", event.label)):
        row = build_step_row(state, event)
        text = f"{row.title} {event.payload.title} {event.payload.text}".casefold()
        if all(term in text for term in search_terms):
            rows.append(row)
            stage_index = STAGES.index(event.payload.stage)
            groups[bisect_right(request_ids, event.id), stage_index].append(row)
    if mode != "stages":
        return rows
    return [
        row for key in sorted(groups) for row in (TimelineRow(None, STAGES[key[1]]), *groups[key])
    ]


class TimelinePane(Pane):
    """Lists the record's events above the details of the selected one."""

    def __init__(self, view_model: ProjectViewModel, dialogs: DialogLauncher) -> None:
        super().__init__(view_model)
        self.search = QLineEdit(placeholderText=self.tr("Search"), clearButtonEnabled=True)
        self.search.setAccessibleName(self.tr("Search the timeline"))
        self.label_filter = with_accessible_name(QComboBox(), self.tr("Label"))
        self.label_filter.addItem(self.tr("All labels"), "")
        for name in get_args(Label):
            self.label_filter.addItem(name, name)
        self.mode = with_accessible_name(QComboBox(), self.tr("What the timeline shows"))
        self.mode.addItem(self.tr("Findings and decisions"), "summary")
        self.mode.addItem(self.tr("Every step, by stage"), "stages")
        self.mode.addItem(self.tr("Every step, in order"), "time")
        self.list_view, self.detail = TimelineView(view_model), EventDetail(view_model, dialogs)
        self.list_model = self.list_view.list_model
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        splitter.addWidget(self.list_view)
        splitter.addWidget(self.detail)
        splitter.setSizes([1000, 1100])
        filters = create_row(self.search, self.label_filter)
        create_column(self, self.mode, filters, splitter, margin=4).setStretch(2, 1)
        for signal in (
            self.search.textChanged,
            self.label_filter.currentIndexChanged,
            self.mode.currentIndexChanged,
        ):
            signal.connect(lambda _: self.refresh())

    def refresh(self) -> None:
        """Show the rows that pass the filters, and mirror the selection."""
        state = self.view_model.state
        filters = self.mode.currentData(), self.label_filter.currentData(), self.search.text()
        self.compute_in_background(
            (len(state.events), filters),
            lambda: list_timeline_rows(state, *filters),
            self.list_view.show_rows,
        )
        self.detail.refresh()
        self.list_view.highlight_selected_event()
