"""Keeps the numbers of a project that stored its edits inside the run of each series."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.commands import Constraint, Override, Statement
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.planning.assortment import list_product_series, select_outgoing_series
from castclaw_gui.domain.planning.products import ProductStatement
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_arrays import (
    find_plan_event,
    get_outcome,
    load_locations,
    stack_series_arrays,
)
from castclaw_gui.project.state import State


@dataclass(frozen=True, eq=False)
class StoredEdits:
    """The stored forecasts of the series `members`, which already include `statements`."""

    statements: tuple[Statement, ...]
    members: tuple[int, ...]
    point: Floats
    quantiles: Floats
    series_count: int

    def replace_series(self, point: Floats, quantiles: Floats) -> tuple[Floats, Floats]:
        """Return copies of a statistical forecast with the stored forecasts of `members`."""
        point, quantiles, members = point.copy(), quantiles.copy(), list(self.members)
        point[members], quantiles[members] = self.point, self.quantiles
        return point, quantiles

    def select_applied(self, override: Override) -> Mask | None:
        """Return the mask of the series that already include `override`, or None for no series."""
        if override not in self.statements:
            return None
        return np.isin(np.arange(self.series_count), self.members)


def _find_totals_without_plan(state: State) -> ev.Event[ev.TotalsComputed] | None:
    """Return the current task's last totals that no plan caused."""
    assert state.task_event
    events = reversed(state.list_events(ev.TotalsComputed, state.task_event.id))
    return next((event for event in events if not find_plan_event(state, event)), None)


def list_stored_edits(state: State) -> tuple[Statement, ...]:
    """Return the constraints and overrides that the current task's series have in their runs."""
    totals = _find_totals_without_plan(state)
    statements = state.get_state_at(totals.id).statements if totals else {}
    return tuple(s for s in statements if isinstance(s, Constraint | Override))


def load_stored_edits(
    state: State, panel: Panel, locations: Rows, statements: Collection[Statement]
) -> StoredEdits | None:
    """Return the stored forecasts that are still valid under `statements`, or None.

    A series loses its own if one of its edits is withdrawn, if a product statement changes it, or
    if its statistical forecast at `locations` has other hypotheses. `panel` has the series of new
    products too.
    """
    totals, edits = _find_totals_without_plan(state), list_stored_edits(state)
    if not (totals and edits):
        return None
    stored_locations = load_locations(state, totals)
    is_valid = np.zeros(len(panel.parts.keys), bool)
    is_valid[: len(locations)] = [
        _strip_edits(get_outcome(state, stored)) == _strip_edits(get_outcome(state, current))
        for stored, current in zip(stored_locations.tolist(), locations.tolist(), strict=True)
    ]
    is_valid &= ~select_outgoing_series(panel.parts, statements)
    for statement in (s for s in statements if isinstance(s, ProductStatement)):
        is_valid[list_product_series(panel.parts, statement)] = False
    for edit in edits:
        members = panel.select_statement_series(edit)
        is_shared = isinstance(edit, Override) and edit.percent is None
        is_stale = ~is_valid[: len(locations)] & members[: len(locations)]
        if edit not in statements or (is_shared and is_stale.any()):
            is_valid &= ~members
    if not len(indices := np.flatnonzero(is_valid)):
        return None
    point, quantiles = (
        stack_series_arrays(state, stored_locations[indices], n) for n in ("point", "quantiles")
    )
    return StoredEdits(edits, tuple(indices.tolist()), point, quantiles, len(is_valid))


def _strip_edits(outcome: ev.SeriesOutcome) -> tuple[object, ...]:
    orders = outcome.orders
    return orders.shared, [s for s in orders.statements if not isinstance(s, Constraint | Override)]
