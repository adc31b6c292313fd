"""Computes a panel's plan from its statistical forecast and the statements, in their order."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from castclaw_gui.domain.commands import Constraint, Override, Statement
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.plan.limits import Limits
from castclaw_gui.panel.plan.locked_values import LockedValueLoader, LockedValues
from castclaw_gui.panel.plan.stored_edits import StoredEdits
from castclaw_gui.panel.plan.window_inputs import WindowInputs
from castclaw_gui.panel.plan.window_plan import Shortfall, WindowPlan
from castclaw_gui.panel.products.product_plan import apply_product_statements, create_planned_panel
from castclaw_gui.project.plan_arrays import PlanArrays
from castclaw_gui.project.state import State

Edit = Constraint | Override | Lock
"""The statements that apply in the order in which they were made."""


@dataclass(frozen=True, eq=False)
class Plan:
    """The forecast after `edits`. The marks in `arrays` number the edits from 1."""

    panel: Panel
    """With the series of new products."""
    statistical: Floats
    """Series by windows by steps, from the anchor window on."""
    arrays: PlanArrays
    stored_edits: StoredEdits | None = None
    edits: tuple[Edit, ...] = ()
    limits: tuple[Limits, ...] = ()
    """For each window; empty before the first edit."""
    shortfalls: dict[Override, Shortfall] = field(default_factory=dict)
    """The overrides that locks or limits kept from taking effect as stated."""
    conflicts: dict[Constraint, Rows] = field(default_factory=dict)
    """The series in which a constraint does not apply, as it contradicts earlier ones."""
    unused: tuple[Edit, ...] = ()
    """The edits that select no cell of the forecast."""
    locked_values: LockedValues = field(default_factory=dict)
    has_restored_values: bool = False
    """Whether a lock had to change a cell back to its locked value."""

    def is_prefix_of(self, edits: tuple[Edit, ...], locked_values: LockedValues) -> bool:
        """Return whether the plan of `edits` and `locked_values` can continue from this one."""
        count = len(self.edits)
        locks = (edit for edit in self.edits if isinstance(edit, Lock))
        return (
            self.edits == edits[:count]
            and all(self.locked_values.get(lock) is locked_values.get(lock) for lock in locks)
            and not (self.has_restored_values and any(map(_is_unlock, edits[count:])))
        )

    def apply_edits(self, edits: Sequence[Edit], locked_values: LockedValues) -> Plan:
        """Return this plan followed by `edits`. Locks hold `locked_values` in the last window."""
        if not edits:
            return self
        all_edits, has_restored_values = (*self.edits, *edits), self.has_restored_values
        arrays, windows = self.arrays.copy(), self.panel.evaluator.windows
        shortfalls, conflicts, limits = dict(self.shortfalls), dict(self.conflicts), []
        for index, window in enumerate(range(windows.anchor, len(windows.origins))):
            plan = WindowPlan(
                PlanArrays(*(table[:, index] for table in arrays.to_arrays().values())),
                self.limits[index]
                if self.limits
                else Limits.from_inputs(WindowInputs(self.panel, window)),
                self.statistical[:, index],
            )
            window_values = locked_values if window == len(windows.origins) - 1 else {}
            unlock_numbers = _find_last_unlocks(plan, edits, len(self.edits) + 1)
            for number, edit in enumerate(edits, len(self.edits) + 1):
                if isinstance(edit, Lock):
                    plan.apply_lock(edit, number, values := window_values.get(edit))
                    if values is not None:
                        members = plan.limits.inputs.select_cells(edit.scope)[0]
                        is_held = plan.arrays.lock_ids[members] == number
                        is_held &= unlock_numbers[members] < number
                        if plan.restore_values(members, values, is_held, all_edits):
                            has_restored_values = True
                elif isinstance(edit, Constraint):
                    if len(series := plan.apply_constraint(edit)):
                        conflicts[edit] = series
                else:
                    stored = self.stored_edits
                    is_applied = stored.select_applied(edit) if stored else None
                    if shortfall := plan.apply_override(edit, number, is_applied):
                        shortfalls[edit] = shortfall
            limits.append(plan.limits)
        select_cells = limits[-1].inputs.select_cells
        return replace(
            self,
            arrays=arrays,
            edits=all_edits,
            locked_values=locked_values,
            has_restored_values=has_restored_values,
            limits=tuple(limits),
            shortfalls=shortfalls,
            conflicts=conflicts,
            unused=(*self.unused, *(e for e in edits if not select_cells(e.scope)[1].any())),
        )

    def get_stored_arrays(self, event_ids: Mapping[Statement, int]) -> PlanArrays:
        """Return `arrays` with each statement's id from `event_ids` as its mark."""
        arrays, ids = self.arrays, np.array([0, *(event_ids[edit] for edit in self.edits)])
        return replace(arrays, override_ids=ids[arrays.override_ids], lock_ids=ids[arrays.lock_ids])


def _is_unlock(edit: Edit) -> bool:
    return isinstance(edit, Lock) and edit.is_unlock


def _find_last_unlocks(plan: WindowPlan, edits: Sequence[Edit], first_number: int) -> Rows:
    """Return for each cell of `plan` the number of its last unlock among `edits`, or 0."""
    numbers = np.zeros(plan.statistical.shape, np.int64)
    for number, edit in enumerate(edits, first_number):
        if _is_unlock(edit):
            members, is_selected = plan.limits.inputs.select_cells(edit.scope)
            numbers[members] = np.where(is_selected, number, numbers[members])
    return numbers


def list_edits(statements: Iterable[Statement]) -> tuple[Edit, ...]:
    """Return the constraints, overrides and locks among `statements`."""
    return tuple(statement for statement in statements if isinstance(statement, Edit))


def create_base_plan(
    panel: Panel,
    point: Floats,
    quantiles: Floats,
    statements: Sequence[Statement],
    stored_edits: StoredEdits | None = None,
) -> Plan:
    """Return the plan before any edit: the statistical forecast after the product statements."""
    planned_panel = create_planned_panel(panel, statements)
    statistical = PlanArrays.from_forecast(point, quantiles).resize(len(planned_panel.parts.keys))
    validated, bands = apply_product_statements(planned_panel, statements, point, quantiles)
    arrays = PlanArrays.from_forecast(validated[:, -bands.shape[1] :].copy(), bands)
    if stored_edits:
        edited = stored_edits.replace_series(validated, bands)
        arrays = replace(PlanArrays.from_forecast(*edited), validated=arrays.validated)
    return Plan(planned_panel, statistical.point, arrays, stored_edits)


def compute_plan(panel: Panel, point: Floats, quantiles: Floats, state: State) -> Plan:
    """Return the plan that the statements in force in `state` make of a statistical forecast.

    `point` is series by windows by steps. `quantiles` starts at the anchor window, and has one more
    axis, of levels.
    """
    statements = tuple(state.statements)
    base = create_base_plan(panel, point, quantiles, statements)
    locked_values = LockedValueLoader(base.panel).load_values(state, statements)
    return base.apply_edits(list_edits(statements), locked_values)
