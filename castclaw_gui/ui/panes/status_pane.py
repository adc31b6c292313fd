"""The status panel: the key figures, how far to trust them, and what needs the analyst."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from itertools import zip_longest

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QVBoxLayout, QWidget

from castclaw_gui.project import events as ev
from castclaw_gui.query.status.status import Need, Status, StatusTile, compute_status
from castclaw_gui.report.value_format import split_sentences
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.layouts import clear_layout, create_column, create_row
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import (
    ElidedLabel,
    create_button,
    create_label,
    format_tooltip,
    set_font_style,
)

MAX_TILE_COUNT = 6
FOLDED_NEED_COUNT = 2
MAX_NEED_COUNT = 12
"""The execution report lists any further ones."""


class StatusPane(Pane):
    """Shows the status of the viewed state, which is computed off the GUI thread."""

    question_requested = Signal()
    exceptions_requested = Signal()

    def __init__(self, view_model: ProjectViewModel, dialogs: DialogLauncher) -> None:
        super().__init__(view_model)
        self.setAccessibleName(self.tr("Status"))
        self.status: Status | None = None
        self._is_expanded = False
        self._title, self._trust = ElidedLabel(), create_label()
        set_font_style(self._title, is_bold=True)
        self._review = create_label()
        self._tiles = [_TileView() for _ in range(MAX_TILE_COUNT)]
        self._shown_needs: tuple[Sequence[Need], bool] | None = None
        self._need_layout = QVBoxLayout()
        self._need_layout.setSpacing(0)
        self._more_button = create_button("", self._toggle_needs, "link")
        header = create_row(
            self._title,
            self._more_button,
            create_button(self.tr("Export CSV…"), dialogs.export_table, "link"),
            create_button(self.tr("Brief…"), dialogs.export_brief, "link"),
        )
        header.setStretch(0, 1)
        self._frame = QFrame()
        self._frame.setProperty("role", "agent")
        tile_layout = create_row(*self._tiles, None, spacing=20)
        items = header, tile_layout, self._review, self._trust, self._need_layout
        create_column(self._frame, *items, spacing=3).setContentsMargins(10, 4, 6, 6)
        create_column(self, self._frame)
        self._frame.hide()
        view_model.project_replaced.connect(lambda: self._show_status(None))
        view_model.agent_thread.busy_changed.connect(lambda _: self._refresh_if_visible())

    def refresh(self) -> None:
        """Compute the status: after each request, and for each version of a task's first run."""
        state = self.view_model.viewed_state
        key: object = len(state.events)
        if state.is_unfinished and self.view_model.agent_thread.is_busy:
            if state.find_last_event(ev.RunStopped, state.fresh_start_id):
                return
            key = state.active and state.active.id
        self.compute_in_background(key, lambda: compute_status(state), self._show_status)

    def _show_status(self, status: Status | None) -> None:
        if status != self.status:
            self.status = status
            self._step_runner.start_steps(self._iter_status_steps(status))

    def _iter_status_steps(self, status: Status | None) -> Iterator[None]:
        """Update the widgets in a step, which shares no iteration with the redrawing of a chart."""
        if status:
            self._title.set_full_text(status.title)
            self._trust.setText(status.trust.text)
            self._review.setText("".join(split_sentences(status.update_review)[:1]).strip())
            self._review.setToolTip(format_tooltip(status.update_review))
            self._review.setVisible(bool(status.update_review))
            self._frame.setAccessibleDescription(status.headline)
            for view, tile in zip_longest(self._tiles, status.tiles[:MAX_TILE_COUNT]):
                view.show_tile(tile)
            self._show_needs(status.needs)
            yield
        self._frame.setVisible(bool(status))

    def _show_needs(self, needs: Sequence[Need]) -> None:
        # New widgets would resize the pane twice, and the chart below it too.
        if (needs, self._is_expanded) == self._shown_needs:
            return
        self._shown_needs = needs, self._is_expanded
        clear_layout(self._need_layout)
        for need in needs[: MAX_NEED_COUNT if self._is_expanded else FOLDED_NEED_COUNT]:
            self._need_layout.addWidget(self._create_need_row(need))
        hidden_count = len(needs) - FOLDED_NEED_COUNT
        self._more_button.setVisible(hidden_count > 0)
        text = self.tr("Show fewer") if self._is_expanded else self.tr("⚠ {} more")
        self._more_button.setText(text.format(hidden_count))

    def _create_need_row(self, need: Need) -> QWidget:
        actions = {
            "question": (self.tr("Answer"), self.question_requested.emit),
            "pending": (self.tr("Decide"), self.question_requested.emit),
            "exceptions": (self.tr("Review"), self.exceptions_requested.emit),
        }
        if action := actions.get(need.kind):
            label = ElidedLabel("warning")
            label.set_full_text(f"⚠ {need.text}")
            layout = create_row(label, create_button(action[0], action[1], "link"))
            layout.setStretch(0, 1)
            create_column(row := QWidget(), layout)
            return row
        return create_label(f"⚠ {need.text}", "warning")

    def _toggle_needs(self) -> None:
        self._is_expanded = not self._is_expanded
        self._show_needs(self.status.needs if self.status else ())


class _TileView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._labels = ElidedLabel("muted"), ElidedLabel(), ElidedLabel("muted")
        set_font_style(self._labels[1], is_bold=True, scale=1.4)
        create_column(self, *self._labels, spacing=0)

    def show_tile(self, tile: StatusTile | None) -> None:
        self.setVisible(tile is not None)
        if tile:
            for label, text in zip(self._labels, astuple(tile), strict=True):
                label.set_full_text(text)
