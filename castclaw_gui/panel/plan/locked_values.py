"""Reads the values that each lock holds from the first version that had the lock."""

from bisect import bisect
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from castclaw_gui.domain.commands import Statement
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.plan.window_inputs import WindowInputs
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.sources.source import take_or_nan

type LockedValues = dict[Lock, Floats]
"""Each lock's series by the last window's steps, with NaN in cells that its version lacked."""


def get_original_id(state: State, event_id: int) -> int:
    """Return the id at which the statement of `event_id` was made, before any undo restored it."""
    payload = state.events[event_id - 1].payload
    assert isinstance(payload, ev.StatementAdded)
    return payload.original_id or event_id


class LockedValueLoader:
    """Aligns locked values to the series and steps of `panel`, and caches them."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._cache: dict[tuple[Lock, str], Floats] = {}

    @cached_property
    def _inputs(self) -> WindowInputs:
        return WindowInputs(self._panel, len(self._panel.evaluator.windows.origins) - 1)

    def load_values(self, state: State, statements: Iterable[Statement]) -> LockedValues:
        """Return the values of the locks among `statements` that have a version in `state`."""
        locks = [s for s in statements if isinstance(s, Lock) and not s.is_unlock]
        if not (locks := [lock for lock in locks if lock in state.statements]):
            return {}
        versions = [v for v in state.versions if v.forecast.standing == "active"]
        version_ids = [version.event.id for version in versions]
        values: LockedValues = {}
        table_index, table = -1, np.empty((0, 0))
        for lock in locks:
            index = bisect(version_ids, get_original_id(state, state.statements[lock]))
            if index == len(versions):
                continue
            if (key := (lock, versions[index].event.hash)) not in self._cache:
                if index != table_index:
                    table_index, table = index, self._load_forecast(state, versions[index])
                self._cache[key] = table[self._inputs.select_cells(lock.scope)[0]]
            values[lock] = self._cache[key]
        return values

    def _load_forecast(self, state: State, version: Version) -> Floats:
        """Return the final forecast of `version` as the panel's series by steps, or NaN."""
        evaluator, keys = self._panel.evaluator, self._panel.parts.keys
        rows = evaluator.windows.rows[-1]
        if not (results := load_series_results(state, version)):
            return np.full((len(keys), len(rows)), np.nan)
        old_times = results.dataset.grid.get_times(results.rows[-1, : results.final.shape[1]])
        steps = old_times.get_indexer(evaluator.dataset.grid.get_times(rows))
        indices = {key: index for index, key in enumerate(results.parts.keys)}
        table = take_or_nan(results.final, np.array([indices.get(key, -1) for key in keys]))
        return take_or_nan(table, np.where(rows >= 0, steps, -1), 1)
