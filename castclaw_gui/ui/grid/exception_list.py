"""The list of the series that need attention."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.cycle.exceptions import SeriesException
from castclaw_gui.ui.grid.grid_model import format_cell
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import create_button, create_label


class ExceptionList(QWidget):
    """Lists the exceptions by rank, and marks them as reviewed."""

    selected = Signal(int)
    """The index of the selected series."""
    jump_requested = Signal(int)

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__()
        self._view_model = view_model
        self.exceptions: Sequence[SeriesException] = ()
        self.table = TableView(self.tr("Exceptions"), is_stretched=True)
        self._review_button = create_button(self.tr("Mark as reviewed"), lambda: self._mark(True))
        self._reopen_button = create_button(self.tr("Reopen"), lambda: self._mark(False))
        self._jump_button = create_button(self.tr("Show in the grid"), self._request_jump)
        self._note = create_label(role="muted", is_wrapped=False)
        buttons = self._review_button, self._reopen_button, self._jump_button
        self.gap_label = create_label(role="warning")
        self.gap_label.hide()
        self.table.setToolTip(
            self.tr(
                "Volume class: A series hold the first 80% of the volume, B the next 15%, and C the"
                " rest.\nLikely miss: the absolute error to expect over the whole horizon."
            )
        )
        button_row = create_row(*buttons, None, self._note)
        create_column(self, self.gap_label, self.table, button_row, spacing=4)
        self.table.selectionModel().selectionChanged.connect(self._handle_selection)
        self.table.activated.connect(self._request_jump)

    def show_exceptions(self, exceptions: Sequence[SeriesException]) -> None:
        """Show `exceptions`. The selected row index stays, so a review moves on to the next."""
        if list(exceptions) != list(self.exceptions) or not exceptions:
            rows, self.exceptions = self.table.get_selected_rows(), exceptions
            headers = map(
                self.tr, ("#", "Series", "Volume class", "Likely miss", "Reviewed", "Cause")
            )
            cells = [
                (
                    str(rank),
                    e.name,
                    e.abc_class,
                    e.error_at_stake,
                    "✓" * e.is_reviewed,
                    e.description,
                )
                for rank, e in enumerate(exceptions, 1)
            ]
            self.table.show_content(TableContent.from_rows(list(headers), cells, format_cell), 14)
            if rows and self.isVisible():
                self.table.selectRow(min(rows[0], len(cells) - 1))
        self._note.setText(
            self.tr("Largest miss first; A is high volume")
            if exceptions
            else self.tr("No exceptions")
        )
        self._update_buttons()

    def _list_selected(self) -> list[SeriesException]:
        return [self.exceptions[row] for row in self.table.get_selected_rows()]

    def _handle_selection(self) -> None:
        self._update_buttons()
        for exception in self._list_selected()[:1]:
            self.selected.emit(exception.index)

    def _update_buttons(self) -> None:
        flags = {exception.is_reviewed for exception in self._list_selected()}
        is_current = not self._view_model.viewed_event_id
        self._review_button.setEnabled(is_current and False in flags)
        self._reopen_button.setEnabled(is_current and True in flags)
        self._jump_button.setEnabled(bool(flags))

    def _mark(self, is_reviewed: bool) -> None:
        names = [e.name for e in self._list_selected() if e.is_reviewed != is_reviewed]
        template = self.tr("Mark {} as reviewed") if is_reviewed else self.tr("Reopen {}")
        self._view_model.send_commands(
            *(ReviewExceptions(scope=Scope(series=n), is_reviewed=is_reviewed) for n in names),
            text=template.format(format_name_list(names)),
        )

    def _request_jump(self) -> None:
        for exception in self._list_selected()[:1]:
            self.jump_requested.emit(exception.index)
