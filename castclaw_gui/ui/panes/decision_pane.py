"""The table of versions, which is folded by default, and the exported files."""

from PySide6.QtCore import QItemSelection, QItemSelectionModel
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSizePolicy, QSplitter

from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import get_version_name, list_withdrawn_ids
from castclaw_gui.project.versions import Version
from castclaw_gui.report.writers.shaped_writer import TableRow
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import ElidedLabel, create_button

MIN_VISIBLE_ROW_COUNT = 4
STATUS_DESCRIPTIONS = {
    "active": "The forecast",
    "superseded": "Replaced",
    "rejected": "Rejected",
    "stale": "Out of date",
    "scenario": "Scenario",
}
OUTCOME_DESCRIPTIONS = {
    "better": "passed its test",
    "worse": "less accurate",
    "no_better": "no clear gain",
    "too_little": "too little history",
}


class DecisionPane(Pane):
    """Lists the versions that were not withdrawn, with their errors on the same windows."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__(view_model)
        self.toggle_button = create_button(self.tr("Versions"), self.refresh, "link")
        self.toggle_button.setCheckable(True)
        self.toggle_button.toggled.connect(self._apply_folding)
        self._note, self.exports_label = ElidedLabel("muted"), ElidedLabel("muted")
        self.table = TableView(
            self.tr("Versions. Select two to see their difference."), is_stretched=True
        )
        row_height = self.table.verticalHeader().defaultSectionSize()
        self.table.setMinimumHeight(MIN_VISIBLE_ROW_COUNT * row_height)
        self.table.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.table.selectionModel().selectionChanged.connect(self._select_versions)
        self._versions: tuple[Version, ...] = ()
        self._is_refreshing = False
        header = create_row(self.toggle_button, self._note, self.exports_label)
        header.setStretch(1, 1)
        create_column(self, header, self.table, spacing=3).setStretch(1, 1)
        self._apply_folding()

    def showEvent(self, event: QShowEvent) -> None:
        self._apply_folding()
        super().showEvent(event)

    def _apply_folding(self) -> None:
        is_open = self.toggle_button.isChecked()
        self.table.setVisible(is_open)
        header_height = self.toggle_button.sizeHint().height()
        self.setMaximumHeight(self.screen().size().height() if is_open else header_height)
        # A splitter keeps the space of a widget whose maximum height shrinks.
        if isinstance(splitter := self.parent(), QSplitter):
            sizes, index = splitter.sizes(), splitter.indexOf(self)
            height = splitter.height() // 3 if is_open else header_height
            sizes[index - 1], sizes[index] = sizes[index - 1] + sizes[index] - height, height
            splitter.setSizes(sizes)

    def refresh(self) -> None:
        """Show the versions of the viewed state, and mirror the selection."""
        state, is_open = self.view_model.viewed_state, self.toggle_button.isChecked()
        withdrawn_ids = list_withdrawn_ids(state)
        versions = tuple(v for v in reversed(state.versions) if v.id not in withdrawn_ids)
        caption = self.tr("Versions ({:,})").format(len(versions))
        self.toggle_button.setText(f"{'▾' if is_open else '▸'} {caption}")
        note = ""
        if is_open:
            note = self.tr("Select to plot. Errors are on the same past periods, before overrides.")
        elif state.active:
            note = self.tr("Latest: {}").format(get_version_name(state, state.active))
        self._note.set_full_text(note)
        files = dict.fromkeys(event.payload.name for event in state.list_events(ev.FileExported))
        self.exports_label.set_full_text(
            self.tr("Written: {}").format(", ".join(files)) if files else ""
        )
        self.exports_label.setVisible(bool(files))
        if not is_open:
            return
        self._is_refreshing = True
        if versions != self._versions:
            self._versions, metric = versions, state.task.metric if state.task else "mae"
            headers = (
                self.tr("Id"),
                self.tr("Version"),
                self.tr("Error ({})").format(metric.upper()),
                self.tr("vs forecast"),
                self.tr("Status"),
            )
            self.table.show_content(
                TableContent(
                    headers,
                    len(versions),
                    lambda row_index: _build_cells(state, versions[row_index], metric),
                    format_number,
                )
            )
        selection, get_index = QItemSelection(), self.table.table_model.index
        for row_index, version in enumerate(versions):
            if (
                version.id in self.view_model.selected_version_ids
                or version.event.id == self.view_model.selected_event_id
            ):
                selection.select(get_index(row_index, 0), get_index(row_index, 4))
        self.table.selectionModel().select(
            selection, QItemSelectionModel.SelectionFlag.ClearAndSelect
        )
        self._is_refreshing = False

    def _select_versions(self) -> None:
        if not self._is_refreshing:
            versions = [self._versions[index] for index in self.table.get_selected_rows()]
            event_id = versions[0].event.id if versions else 0
            self.view_model.set_selection(
                event_id, self.view_model.viewed_event_id, tuple(version.id for version in versions)
            )


def _build_cells(state: State, version: Version, metric: str) -> TableRow:
    """Return the row of `version`. Its change is the ratio of two scores that the table shows."""
    forecast, missing = version.forecast, float("nan")
    # A stale version was scored on other windows, or on another series.
    score = missing if version.status == "stale" else forecast.scores.get(metric, missing)
    active_score = state.active.forecast.scores.get(metric) if state.active else None
    change = score / active_score - 1 if active_score else missing
    status = STATUS_DESCRIPTIONS[version.status]
    if forecast.verdict:
        status += f"; {OUTCOME_DESCRIPTIONS[forecast.verdict.outcome]}"
    change_text = f"{change:+.1%}" if abs(change) >= 0.0005 else ""
    return version.id, get_version_name(state, version), score, change_text, status
