"""Finds the overrides and locks that apply to the cells of a node."""

from collections import defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.dataset import PanelSeries
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.series_results import SeriesResults
from castclaw_gui.query.selection import select_series
from castclaw_gui.query.slices.slice import Slice
from castclaw_gui.query.slices.time_selection import match_cells

_MEMBERS = WeakKeyDictionary[PanelSeries, dict[Scope, Rows]]()


class CellStatement(NamedTuple):
    """A statement that applies to some series and step of a cell."""

    statement: Override | Lock
    is_within_node: bool
    """Whether all of the statement's series are in the node."""
    covers_node: bool
    """Whether all of the node's series are in the statement or, for a lock, in any lock."""

    @property
    def is_lock(self) -> bool:
        """Whether the statement is a lock."""
        return isinstance(self.statement, Lock)


class StatementIndex:
    """Indexes the statements of `results` by series, and by the periods of the forecast `cells`."""

    def __init__(self, cells: Slice, results: SeriesResults) -> None:
        parts = cells.source.dataset.parts
        assert parts
        self._results, self._event_ids = results, results.state.statements
        self._override_ids, self._lock_ids = results.override_ids, results.lock_ids
        is_future = cells.indices >= cells.source.history_count
        rows, codes = cells.rows[is_future], cells.periods.codes[is_future]
        columns = dict[Scope, list[int]]()
        entries = defaultdict[Scope, list[tuple[Override, list[int]]]](list)
        self._step_columns = codes
        for statement in (s for s in self._event_ids if isinstance(s, Override)):
            scope = statement.scope
            time_scope = scope.model_copy(update={"keys": (), "series": None})
            if time_scope not in columns:
                indices = match_cells(cells.plan, cells.source, time_scope, rows)[0]
                columns[time_scope] = np.unique(codes[indices]).tolist()
            series_scope = Scope(keys=scope.keys, series=scope.series)
            entries[series_scope].append((statement, columns[time_scope]))
        cache = _MEMBERS.setdefault(parts, {})
        for scope in entries.keys() - cache.keys():
            cache[scope] = np.flatnonzero(select_series(parts, scope))
        self._entries = list(entries.values())
        self._sizes = np.array([len(cache[scope]) for scope in entries], np.int64)
        self._members = np.concatenate([np.empty(0, np.int64), *(cache[s] for s in entries)])
        self._entry_indices = np.repeat(np.arange(len(entries)), self._sizes)

    def find_statements(self, members: Rows) -> dict[int, list[CellStatement]]:
        """Return the statements on any of the series `members`, by the index of the period."""
        is_member = np.zeros(len(self._lock_ids), bool)
        is_member[members] = True
        counts = np.bincount(self._entry_indices[is_member[self._members]])
        statements = defaultdict[int, list[CellStatement]](list)
        latest_ids = np.zeros(self._step_columns[-1] + 1, np.int64)
        np.maximum.at(latest_ids, self._step_columns, self._override_ids[members].max(axis=0))
        for index in np.flatnonzero(counts):
            flags = bool(counts[index] == self._sizes[index]), bool(counts[index] == len(members))
            for statement, columns in self._entries[index]:
                # A lock shields a cell from the later overrides of a higher level.
                for column in columns:
                    if flags[0] or latest_ids[column] >= self._event_ids[statement]:
                        statements[column].append(CellStatement(statement, *flags))
        lock_ids = self._lock_ids[members]
        for column in np.unique(self._step_columns[lock_ids.any(axis=0)]).tolist():
            cell_ids = lock_ids[:, self._step_columns == column]
            for event_id in np.unique(cell_ids[cell_ids > 0]).tolist():
                if isinstance(lock := self._results.get_statement(event_id), Lock):
                    statements[column].append(CellStatement(lock, False, bool(cell_ids.all())))
        return dict(statements)
