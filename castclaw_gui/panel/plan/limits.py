"""The hard limits on the cells of one window of a panel."""

from dataclasses import dataclass, replace

import numpy as np

from castclaw_gui.agent.active_constraints import is_bound_replaced
from castclaw_gui.domain.commands import Constraint, Override
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.postprocess.constraint_solver import (
    Bounds,
    InfeasibleConstraintsError,
    LinearConstraint,
    project_forecast,
)
from castclaw_gui.panel.plan.window_inputs import WindowInputs


@dataclass(frozen=True, eq=False)
class Limits:
    """The constraints that have been stated so far, and the task's natural bounds."""

    inputs: WindowInputs
    stated: Bounds
    """Series by steps."""
    is_nondecreasing: Mask
    """For each series, whether a stated constraint keeps it from falling."""
    linear: dict[int, list[LinearConstraint]]
    """The total and step limits, by series index."""
    natural: dict[Constraint, Mask]
    """Each natural bound, with the series that have it."""

    @classmethod
    def from_inputs(cls, inputs: WindowInputs) -> Limits:
        """Return the limits before any statement."""
        panel = inputs.panel
        shape = len(panel.values), inputs.cells.windows.rows.shape[1]
        natural = {
            bound: panel.bound_masks.get(name, np.ones(shape[0], bool))
            for name, bound in panel.task.natural_bounds.items()
        }
        stated = Bounds(np.full(shape, -np.inf), np.full(shape, np.inf), np.zeros(shape, bool))
        return cls(inputs, stated, np.zeros(shape[0], bool), {}, natural)

    def remove_replaced_bounds(self, statement: Constraint | Override, members: Rows) -> Limits:
        """Return these limits without the natural bounds of `members` that `statement` passes."""
        natural = dict(self.natural)
        for bound, mask in self.natural.items():
            if is_bound_replaced(bound, statement):
                natural[bound] = mask.copy()
                natural[bound][members] = False
        return replace(self, natural=natural)

    def add_constraint(self, constraint: Constraint, members: Rows) -> Limits:
        """Return these limits with `constraint` on the series `members`."""
        added, old = self.inputs.build_bounds(constraint, members), self.stated
        stated = Bounds(old.low.copy(), old.high.copy(), old.is_integer.copy())
        stated.low[members] = np.fmax(old.low[members], added.low)
        stated.high[members] = np.fmin(old.high[members], added.high)
        stated.is_integer[members] |= added.is_integer
        is_nondecreasing = self.is_nondecreasing.copy()
        is_nondecreasing[members] |= constraint.nondecreasing
        series_limits = self.inputs.build_linear_constraints(constraint, members)
        linear = self.linear | {
            index: [*self.linear.get(index, ()), *limits]
            for index, limits in zip(members.tolist(), series_limits, strict=True)
            if limits
        }
        natural = self.remove_replaced_bounds(constraint, members).natural
        return Limits(self.inputs, stated, is_nondecreasing, linear, natural)

    def get_bounds(self, members: Rows) -> tuple[Bounds, Mask]:
        """Return the bounds of the series `members`, and whether each may never fall.

        A natural bound does not apply where it contradicts a stated one.
        """
        low, high = self.stated.low[members], self.stated.high[members]
        is_nondecreasing = self.is_nondecreasing[members]
        if is_nondecreasing.any():
            last_actuals = np.where(is_nondecreasing, self.inputs.last_actuals[members], np.nan)
            low = np.fmax(low, last_actuals[:, None])
        for bound, mask in self.natural.items():
            has_bound = mask[members, None]
            if bound.max is not None:
                high = np.where(has_bound & (low <= bound.max), np.fmin(high, bound.max), high)
                continue
            minimum = self.inputs.last_actuals[members, None] if bound.min is None else bound.min
            low = np.where(has_bound & (high >= minimum), np.fmax(low, minimum), low)
            is_nondecreasing = is_nondecreasing | (mask[members] & bound.nondecreasing)
        is_integer = self.stated.is_integer[members]
        low, high = np.where(is_integer, (np.ceil(low), np.floor(high)), (low, high))
        return Bounds(low, high, is_integer), is_nondecreasing

    def project_series(
        self, values: Floats, members: Rows, bounds: Bounds, is_nondecreasing: Mask
    ) -> tuple[Floats, Mask]:
        """Return the nearest `values` of `members` that meet their total and step limits.

        The mask holds the series that have no such values within `bounds`; theirs are unchanged.
        """
        result, is_infeasible = values.copy(), np.zeros(len(members), bool)
        for row, index in enumerate(members.tolist() if self.linear else ()):
            limits = self.linear.get(index, ())
            if not all(limit.is_satisfied(values[row]) for limit in limits):
                series_bounds = replace(bounds[row], is_nondecreasing=bool(is_nondecreasing[row]))
                try:
                    result[row] = project_forecast(values[row], series_bounds, limits)
                except InfeasibleConstraintsError:
                    is_infeasible[row] = True
        return result, is_infeasible


def accumulate_maxima(values: Floats, high: Floats, is_nondecreasing: Mask) -> Floats:
    """Return `values` with the running maximum, up to `high`, in the `is_nondecreasing` series."""
    if not is_nondecreasing.any():
        return values
    maxima = np.minimum(np.fmax.accumulate(values, axis=1), high)
    return np.where(is_nondecreasing[:, None], maxima, values)
