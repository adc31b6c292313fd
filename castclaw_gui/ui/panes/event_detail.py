"""The details of one event: its text, inputs, cause and results."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtWidgets import QWidget

from castclaw_gui.charts.chart import Chart
from castclaw_gui.charts.diagnostic_charts import build_figure_chart
from castclaw_gui.charts.forecast_charts import build_versions_chart
from castclaw_gui.domain.formatting import format_number, format_timestamp
from castclaw_gui.project import events as ev
from castclaw_gui.query.status.event_summary import summarize_event
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.layouts import (
    LayoutItem,
    clear_layout,
    create_column,
    create_row,
    create_scroll_area,
)
from castclaw_gui.ui.panes.analysis_view import build_analysis_items
from castclaw_gui.ui.panes.answer_view import AnswerView, CompactTableView
from castclaw_gui.ui.plots.gallery import CaptionedPlot
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label, create_wrapping_button

MAX_LINKED_EVENT_COUNT = 8
MAX_FACT_LENGTH = 2000
MAX_LINK_LENGTH = 80


class EventDetail(QWidget):
    """Shows the selected event, and is hidden while there is none."""

    def __init__(self, view_model: ProjectViewModel, dialogs: DialogLauncher) -> None:
        super().__init__()
        self._view_model, self._dialogs = view_model, dialogs
        self._layout = create_column(self)
        self._displayed_key: object = None
        self.hide()

    def refresh(self) -> None:
        """Rebuild the content if the selected event has changed."""
        state, event_id = self._view_model.state, self._view_model.selected_event_id
        self.setVisible(bool(event_id))
        if event_id and (key := (state.blobs, event_id)) != self._displayed_key:
            self._displayed_key = key
            clear_layout(self._layout)
            self._layout.addWidget(
                create_scroll_area(*self._iter_layout_items(state.events[event_id - 1]), None)
            )

    def _iter_layout_items(self, event: ev.Event[ev.Payload]) -> Iterator[LayoutItem]:
        payload, events = event.payload, self._view_model.state.events
        state = self._view_model.state
        is_named = isinstance(payload, ev.Forecast | ev.RunStopped)
        title = summarize_event(state, event).title if is_named else payload.title
        yield create_label(title, is_bold=True)
        yield create_label(f"{event.label} · {event.time:%Y-%m-%d %H:%M:%S} · #{event.id}", "muted")
        if isinstance(payload, ev.AnalysisCompleted):
            yield from build_analysis_items(payload)
        else:
            yield create_label(payload.text)
        if isinstance(payload, ev.QueryAnswered):
            yield AnswerView(self._view_model, self._view_model.state, payload)
        if chart := self._build_chart(event):
            yield (plot := CaptionedPlot(150))
            plot.show_chart(chart)
        for name, value in self._iter_facts(payload):
            yield create_label(name, "muted")
            yield create_label(value[:MAX_FACT_LENGTH])
        if numbers := getattr(payload, "scores", None) or getattr(payload, "facts", None):
            yield CompactTableView((self.tr("Figure"), self.tr("Value")), list(numbers.items()))
        cause = [events[event.cause - 1]] if event.cause else []
        results = [later for later in events[event.id :] if later.cause == event.id]
        for name, linked_events in ((self.tr("Caused by"), cause), (self.tr("Led to"), results)):
            if linked_events:
                yield create_label(name, "muted")
            for linked_event in linked_events[:MAX_LINKED_EVENT_COUNT]:
                yield create_wrapping_button(
                    summarize_event(state, linked_event).title[:MAX_LINK_LENGTH],
                    partial(self._view_model.view_event, linked_event.id),
                )
        yield create_row(
            create_button(
                self.tr("Before and after…"), partial(self._dialogs.show_comparison, event.id)
            ),
            None,
        )

    def _build_chart(self, event: ev.Event[ev.Payload]) -> Chart | None:
        if event.payload.figure:
            return build_figure_chart(event.payload.figure)
        if isinstance(event.payload, ev.Forecast) and event.payload.change != "final":
            state = self._view_model.state.get_state_at(event.id)
            if previous_version := state.get_state_at(event.id - 1).active:
                return build_versions_chart(state, previous_version, state.versions[-1])
        return None

    def _iter_facts(self, payload: ev.Payload) -> Iterator[tuple[str, str]]:
        if isinstance(payload, ev.Forecast):
            yield self.tr("Recipe"), payload.name
            if (verdict := payload.verdict) and verdict.p_value is not None:
                template = self.tr("{} windows from {} to {}; p = {:.2g}, and {:.2g} would pass")
                span = format_timestamp(verdict.first), format_timestamp(verdict.last)
                yield (
                    self.tr("Test"),
                    template.format(verdict.windows, *span, verdict.p_value, verdict.alpha),
                )
            if payload.breaks:
                yield self.tr("Breaks"), "; ".join(payload.breaks)
        if isinstance(payload, ev.CheckCompleted) and payload.actions:
            yield self.tr("Possible actions"), "\n".join(payload.actions)
        if isinstance(payload, ev.ModelRun):
            yield self.tr("Seconds"), format_number(payload.seconds)
        for name, field in ((self.tr("Source"), "source"), (self.tr("Code"), "code")):
            if text := getattr(payload, field, ""):
                yield name, text
        if isinstance(payload, ev.RunStopped) and payload.summary:
            yield self.tr("How far to trust it"), payload.summary
        for exchange in getattr(payload, "exchanges", ()):
            yield self.tr("Prompt to {}").format(exchange.model), exchange.prompt
            yield self.tr("Its reply"), exchange.reply
