"""The actions on the selected cells of the planning grid."""

from collections.abc import Callable

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.pivot.cell_edits import PivotCell, build_overrides, get_cell_scope
from castclaw_gui.query.pivot.pivot_table import PivotTable
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.dialogs import planning_dialogs
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.dialogs.scenario_dialog import open_scenario_dialog
from castclaw_gui.ui.grid.grid_model import format_cell
from castclaw_gui.ui.grid.grid_view import GridView
from castclaw_gui.ui.view_model import ProjectViewModel

MAX_PREVIEW_COUNT = 5


class CellActions(QObject):
    """Turns the entries and the context menu of `view` into requests."""

    def __init__(
        self, view: GridView, view_model: ProjectViewModel, dialogs: DialogLauncher
    ) -> None:
        super().__init__(view)
        self._view, self._view_model, self._dialogs = view, view_model, dialogs
        view.entered.connect(lambda entries: self._run_action(lambda: self._override(entries)))
        view.removal_requested.connect(lambda: self._run_action(self._remove_overrides))
        view.rejected.connect(view_model.failed)
        view.addAction(self.tr("Copy"), view.copy_cells)
        actions: tuple[tuple[str, Callable[[], object]], ...] = (
            (self.tr("Paste"), view.paste_cells),
            (self.tr("Remove the override"), self._remove_overrides),
            (self.tr("Lock"), lambda: self._set_locked(True)),
            (self.tr("Unlock"), lambda: self._set_locked(False)),
            ("", lambda: None),
            (self.tr("Constrain…"), lambda: dialogs.add_constraint(self._get_scope())),
            (self.tr("What if…"), self._open_what_if),
            (self.tr("Product change…"), self._open_product_form),
            (
                self.tr("Demand over a lead time…"),
                lambda: planning_dialogs.open_lead_time_form(view, self._get_node_scope()),
            ),
        )
        for text, function in actions:
            view.addAction(action := QAction(text, view))
            action.setSeparator(not text)
            action.triggered.connect(lambda _=False, f=function: self._run_action(f))

    @property
    def _table(self) -> PivotTable:
        assert self._view.grid_model.content.table
        return self._view.grid_model.content.table

    def _run_action(self, function: Callable[[], object]) -> None:
        """Call `function` if cells can be changed, and report its input error."""
        content = self._view.grid_model.content
        try:
            if content.is_read_only:
                raise InvalidInputError(self.tr("This is an earlier state; go back to now first."))
            if not (content.table and self._view.selectionModel().hasSelection()):
                raise InvalidInputError(self.tr("Select a cell first."))
            function()
        except InvalidInputError as error:
            self._view_model.failed.emit(str(error))

    def _override(self, entries: list[tuple[PivotCell, str]]) -> None:
        edits = build_overrides(self._table, entries, self._view.locale().decimalPoint())
        lines = [self._describe_edit(*edit) for edit in edits[:MAX_PREVIEW_COUNT]]
        if len(edits) > len(lines):
            lines.append(self.tr("and {:,} more cells").format(len(edits) - len(lines)))
        if any(len(cell.node.members) > 1 for cell, _ in edits):
            lines.append(self.tr("A total is shared out in proportion, around locked cells."))
        if edits:
            self._dialogs.override_cells([override for _, override in edits], "\n".join(lines))

    def _describe_edit(self, cell: PivotCell, override: cmd.Override) -> str:
        current = self._view.grid_model.get_value(cell._replace(measure="final"))
        if override.value is not None:
            change = self.tr("becomes {}").format(format_cell(override.value))
        elif override.percent is not None:
            change = self.tr("changes by {:+g}%").format(override.percent)
        else:
            change = self.tr("changes by {}").format(format_cell(override.amount or 0.0, True))
        name, period = cell.node.name or self.tr("Total"), self._table.columns[cell.column].label
        return f"{name}, {period}: {format_cell(current)} {change}"

    def _list_future_cells(self) -> list[PivotCell]:
        """Return one cell of the final forecast for each selected node and future period."""
        selected_cells, columns = self._view.list_selected_cells(), self._table.columns
        cells = [c._replace(measure="final") for c in selected_cells if columns[c.column].is_future]
        if not cells:
            raise InvalidInputError(self.tr("Select a cell of a future period first."))
        return list(dict.fromkeys(cells))

    def _remove_overrides(self) -> None:
        entries = [
            entry
            for cell in self._list_future_cells()
            for entry in self._view.grid_model.get_statements(cell)
            if not entry.is_lock
        ]
        if not entries:
            raise InvalidInputError(self.tr("The selected cells have no override."))
        own_entries = [entry for entry in entries if entry.is_within_node and entry.covers_node]
        removed = own_entries or [entry for entry in entries if entry.is_within_node]
        if not removed:
            template = self.tr("That override is of a higher level, so remove it there: {}.")
            raise InvalidInputError(template.format(entries[-1].statement.describe()))
        statements = dict.fromkeys(entry.statement for entry in removed)
        self._send_commands(
            [cmd.Withdraw(what=statement) for statement in statements],
            self.tr("Remove {:,} overrides"),
        )

    def _set_locked(self, is_locked: bool) -> None:
        scopes: list[Scope] = []
        for cell in self._list_future_cells():
            scope = get_cell_scope(self._table, cell)
            if scopes and (scopes[-1].keys, scopes[-1].end) == (scope.keys, scope.start):
                scope = scope.model_copy(update={"start": scopes.pop().start})
            scopes.append(scope)
        self._send_commands(
            [Lock(scope=scope, is_unlock=not is_locked) for scope in scopes],
            self.tr("Lock {:,} ranges") if is_locked else self.tr("Unlock {:,} ranges"),
        )

    def _send_commands(self, commands: list[cmd.Command], plural_template: str) -> None:
        text = plural_template.format(len(commands)) if len(commands) > 1 else ""
        self._view_model.send_commands(*commands, text=text)

    def _get_node_scope(self) -> Scope:
        return Scope(keys=self._view.list_selected_cells()[0].node.keys)

    def _get_scope(self) -> Scope:
        """Return the first selected node, from its first selected period to its last."""
        cells = self._list_future_cells()
        last_column = max(cell.column for cell in cells if cell.node == cells[0].node)
        end = self._table.columns[last_column].scope.end
        return get_cell_scope(self._table, cells[0]).model_copy(update={"end": end})

    def _open_what_if(self) -> None:
        if not ((task := self._view_model.state.task) and task.known):
            raise InvalidInputError(
                self.tr("A what-if needs a column that is known ahead, such as a price.")
            )
        open_scenario_dialog(self._view, self._get_scope())

    def _open_product_form(self) -> None:
        cell = self._view.list_selected_cells()[0]
        column = self._table.columns[cell.column]
        start = column.scope.start if column.is_future else None
        planning_dialogs.open_product_form(self._view, cell.node.label, start)
