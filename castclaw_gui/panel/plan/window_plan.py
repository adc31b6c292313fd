"""Applies locks, constraints and overrides, one after the other, to one window of a panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from castclaw_gui.domain.commands import Constraint, Override
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.forecasting.postprocess.constraint_solver import Bounds
from castclaw_gui.forecasting.postprocess.overrides import apply_override
from castclaw_gui.panel.plan.allocation import allocate_totals, round_by_override, round_cells
from castclaw_gui.panel.plan.limits import Limits, accumulate_maxima
from castclaw_gui.project.plan_arrays import PlanArrays

MAX_PROJECTION_COUNT = 8
"""How often a total is shared out again after total and step limits have cut some shares."""
TOTAL_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Shortfall:
    """Why an override did not take effect as stated."""

    locked_count: int
    """The number of locked cells in its selection."""
    nearest_value: float | None = None
    """The reachable value nearest to the stated one; None if every cell is locked."""


@dataclass(eq=False)
class WindowPlan:
    """Writes to `arrays`, which are one window's series by steps, and replaces `limits`."""

    arrays: PlanArrays
    limits: Limits
    statistical: Floats

    def apply_lock(self, lock: Lock, number: int, values: Floats | None = None) -> None:
        """Mark the cells of `lock` with `number`, or clear their marks for an unlock.

        Cells that are NaN in `values`, the lock's `LockedValues`, are skipped.
        """
        members, is_selected = self.limits.inputs.select_cells(lock.scope)
        if values is not None:
            is_selected = is_selected & ~np.isnan(values)
        ids = self.arrays.lock_ids
        ids[members] = np.where(is_selected, 0 if lock.is_unlock else number, ids[members])

    def restore_values(
        self, members: Rows, values: Floats, is_held: Mask, edits: Sequence[object]
    ) -> bool:
        """Set the `is_held` cells of `members` to `values`, and return whether any differed.

        Unlocked cells change where that keeps a limit, or a sum that one of `edits` has set.
        """
        arrays = self.arrays
        is_changed = is_held & (values != arrays.point[members])
        if not (rows := is_changed.any(axis=1)).any():
            return False
        members, is_changed, previous = members[rows], is_changed[rows], arrays.point.copy()
        bounds, is_nondecreasing = self.limits.get_bounds(members)
        new = np.where(is_changed, values[rows].clip(bounds.low, bounds.high), previous[members])
        new = self._fit_unlocked_cells(members, new, bounds, is_nondecreasing)
        arrays.point[members] = new
        self._center_bands(members, new != previous[members], bounds)
        for number in np.unique(arrays.override_ids[members][is_changed]).tolist():
            override = edits[number - 1] if number else None
            if isinstance(override, Override) and override.value is not None:
                self._restore_totals(override, number, previous)
        return True

    def _fit_unlocked_cells(
        self, members: Rows, values: Floats, bounds: Bounds, is_nondecreasing: Mask
    ) -> Floats:
        """Return `values` within the limits; locked cells change only if the others cannot."""
        is_locked = self.arrays.lock_ids[members] > 0
        tight = _tighten_bounds(bounds, values, ~is_locked, is_locked, is_nondecreasing)
        values = np.where(is_locked, values, values.clip(tight.low, tight.high))
        values = accumulate_maxima(values, bounds.high, is_nondecreasing)
        low, high = np.where(is_locked, values, (bounds.low, bounds.high))
        for allowed in (replace(bounds, low=low, high=high), bounds):
            values = self.limits.project_series(values, members, allowed, is_nondecreasing)[0]
        return values

    def _restore_totals(self, override: Override, number: int, previous: Floats) -> None:
        """Return the cells marked with `number` to their sums in `previous`, around the locks."""
        arrays = self.arrays
        members = self.limits.inputs.select_cells(override.scope)[0]
        is_selected, old = arrays.override_ids[members] == number, arrays.point[members]
        if not (is_free := is_selected & (arrays.lock_ids[members] == 0)).any():
            return
        edit = _Edit(override, members, old, is_selected, is_free, np.empty((len(members), 0)))
        totals = edit.mask_values(previous[members]).sum(edit.axis, keepdims=True)
        bounds, is_nondecreasing = self.limits.get_bounds(members)
        arrays.point[members] = self._compute_values(edit, totals, bounds, is_nondecreasing)
        self._center_bands(members, arrays.point[members] != old, bounds)

    def apply_constraint(self, constraint: Constraint, members: Rows | None = None) -> Rows:
        """Fit the series of `constraint`, or `members`, to it, even in locked cells.

        Return the series in which it contradicts earlier constraints, and so does not apply.
        """
        arrays = self.arrays
        if members is None:
            members = self.limits.inputs.select_cells(constraint.scope)[0]
        if not len(members):
            return members
        limits = self.limits.add_constraint(constraint, members)
        bounds, is_nondecreasing = limits.get_bounds(members)
        is_conflict, results = np.any(bounds.low > bounds.high, axis=1), []
        ids = arrays.override_ids[members]
        for table, table_ids in ((arrays.validated, np.zeros_like(ids)), (arrays.point, ids)):
            rounded = table[members]
            if constraint.whole:
                statistical = self.statistical[members]
                rounded = round_by_override(rounded, statistical, table_ids, bounds.is_integer)
            bounded = accumulate_maxima(bounds.apply(rounded), bounds.high, is_nondecreasing)
            final, is_infeasible = limits.project_series(bounded, members, bounds, is_nondecreasing)
            is_conflict |= is_infeasible
            results.append(final)
        if is_conflict.any():
            self.apply_constraint(constraint, members[~is_conflict])
            return members[is_conflict]
        # A bound cuts the band where it stands, but a total or step limit moves it.
        centers = arrays.band_centers[members]
        centers = np.where(np.isnan(centers) & (bounded != rounded), rounded, centers)
        arrays.band_centers[members] = np.where(final == bounded, centers, np.nan)
        arrays.validated[members], arrays.point[members] = results
        arrays.band_low[members], arrays.band_high[members] = bounds.low, bounds.high
        arrays.is_integer[members] = bounds.is_integer
        arrays.is_nondecreasing[members] |= constraint.nondecreasing
        self.limits = limits
        return members[:0]

    def apply_override(
        self, override: Override, number: int, is_applied: Mask | None = None
    ) -> Shortfall | None:
        """Change the unlocked cells of `override`, and mark them with `number`.

        The series in `is_applied` already include it, and are only marked.
        """
        arrays, inputs = self.arrays, self.limits.inputs
        members, is_selected = inputs.select_cells(override.scope)
        is_free = is_selected & (arrays.lock_ids[members] == 0)
        arrays.override_ids[members] = np.where(is_free, number, arrays.override_ids[members])
        self.limits = self.limits.remove_replaced_bounds(override, members)
        if is_applied is not None:
            rows = ~is_applied[members]
            members, is_selected, is_free = members[rows], is_selected[rows], is_free[rows]
        if not is_selected.any():
            return None
        old, locked_count = arrays.point[members], int(np.sum(is_selected & ~is_free))
        bounds, is_nondecreasing = self.limits.get_bounds(members)
        observed = inputs.read_observed_values(override, members)
        edit = _Edit(override, members, old, is_selected, is_free, observed)
        new = self._compute_values(edit, edit.compute_totals(), bounds, is_nondecreasing)
        arrays.point[members] = new
        self._update_bands(edit, new, bounds)
        arrays.is_nondecreasing[members] |= is_nondecreasing[:, None] & (new != old)
        nearest_value = edit.find_nearest_value(new, bool(bounds.is_integer[is_selected].any()))
        if not is_free.any() and (override.value is None or nearest_value is not None):
            return Shortfall(locked_count)
        return None if nearest_value is None else Shortfall(locked_count, nearest_value)

    def _compute_values(
        self, edit: _Edit, totals: Floats | None, bounds: Bounds, is_nondecreasing: Mask
    ) -> Floats:
        """Return the values of the series of `edit` that sum to `totals`, within their limits."""
        members, old, is_free = edit.members, edit.old, edit.is_free
        if is_nondecreasing.any():
            is_locked = self.arrays.lock_ids[members] > 0
            bounds = _tighten_bounds(bounds, old, is_free, is_locked, is_nondecreasing)
        values = old
        for _ in range(MAX_PROJECTION_COUNT):
            if totals is None:
                steps = edit.is_selected.any(axis=0)
                desired = apply_override(edit.override, old, steps, edit.observed)
            else:
                selected, weights = edit.mask_values(values), self._iter_weights(members, old)
                desired = allocate_totals(selected, totals, edit.axis, is_free, bounds, weights)
            desired = desired.clip(bounds.low, bounds.high)
            if (is_rounded := is_free & bounds.is_integer).any():
                desired = round_cells(desired, is_rounded, totals is not None and edit.axis == 0)
            desired = np.where(is_free, desired + 0, values)
            desired = accumulate_maxima(desired, bounds.high, is_nondecreasing)
            if not self.limits.linear:
                return desired
            low, high = np.where(is_free, (bounds.low, bounds.high), desired)
            projected, is_infeasible = self.limits.project_series(
                desired, members, Bounds(low, high, bounds.is_integer), is_nondecreasing
            )
            values = np.where(is_infeasible[:, None], old, projected)
            is_cut = np.any(values != desired, axis=1)
            if totals is None or not is_cut.any():
                break
            is_free = is_free & ~is_cut[:, None]
        return values

    def _iter_weights(self, members: Rows, values: Floats) -> Iterator[Floats]:
        """Yield the weights by which a total is shared; each is the fallback for the one before."""
        yield abs(values)
        yield abs(self.arrays.base_point[members])
        yield self.limits.inputs.recent_volumes[members, None]
        yield np.ones(1)

    def _update_bands(self, edit: _Edit, new: Floats, bounds: Bounds) -> None:
        """Move the bands to `new`. A percentage scales a band, and a value of 0 closes it."""
        arrays, override, members, old = self.arrays, edit.override, edit.members, edit.old
        factors = arrays.band_factors[members]
        if self.limits.inputs.panel.task.precedents:
            if override.percent is not None:
                ratios = np.full(old.shape, 1 + override.percent / 100)
                np.divide(new, old, out=ratios, where=(old != 0) & edit.has_locked_cells)
                factors = np.where(edit.is_free, factors * abs(ratios), factors)
            elif override.value is not None or override.reference_day:
                factors = np.where(edit.is_free, new != 0, factors)
        arrays.band_factors[members] = factors
        self._center_bands(members, edit.is_free | (new != old), bounds)

    def _center_bands(self, members: Rows, is_touched: Mask, bounds: Bounds) -> None:
        """Center the bands of the `is_touched` cells on their values, within `bounds`."""
        arrays = self.arrays
        for table, values in (
            (arrays.band_centers, np.nan),
            (arrays.band_low, bounds.low),
            (arrays.band_high, bounds.high),
        ):
            table[members] = np.where(is_touched, values, table[members])


@dataclass(frozen=True, eq=False)
class _Edit:
    """An override with its series `members`. Arrays are those series by steps."""

    override: Override
    members: Rows
    old: Floats
    is_selected: Mask
    is_free: Mask
    observed: Floats
    """The result of `get_observed_values`."""

    @property
    def axis(self) -> int | None:
        """The axis of the sums that the override refers to: 0 for each step's, None for one."""
        override = self.override
        return None if override.total or (override.mean and override.value is not None) else 0

    @property
    def has_locked_cells(self) -> bool:
        """Whether any selected cell is locked."""
        return bool(np.any(self.is_selected != self.is_free))

    @property
    def step_count(self) -> int:
        """The number of steps in a mean, those with actuals included; 1 for any other value."""
        is_observed = ~np.isnan(self.observed).all(axis=0)
        count = self.is_selected.any(axis=0).sum() + is_observed.sum()
        return int(count) if self.override.mean else 1

    def mask_values(self, values: Floats) -> Floats:
        """Return `values` with 0 in the cells that are not selected."""
        return np.where(self.is_selected, values, 0)

    def compute_totals(self) -> Floats | None:
        """Return the sums over `axis` to reach, or None if each cell changes on its own."""
        override, values = self.override, self.mask_values(self.old)
        current = np.asarray(values.sum(self.axis, keepdims=True))
        if override.reference_day or override.column or override.multiple:
            return None
        if override.percent is not None:
            change = abs(values).sum(self.axis, keepdims=True) * override.percent / 100
            return current + change if self.has_locked_cells else None
        if override.value is None:
            return current + (override.amount or 0)
        return np.full_like(current, override.value * self.step_count - np.nansum(self.observed))

    def find_nearest_value(self, new: Floats, is_rounded: bool) -> float | None:
        """Return the value that `new` gives in place of the override's, or None if it is met."""
        if self.override.value is None or (totals := self.compute_totals()) is None:
            return None
        # A step whose cells are all locked is skipped if the override has others.
        cells = self.is_free if self.is_free.any() else self.is_selected
        errors = self.mask_values(new).sum(self.axis, keepdims=True) - totals
        errors = np.where(cells.any(self.axis, keepdims=True), errors, 0)
        error = float(errors.flat[abs(errors).argmax()])
        if abs(error) <= TOTAL_TOLERANCE * max(1, abs(totals).max()) or abs(error) < is_rounded:
            return None
        return self.override.value + error / self.step_count


def _tighten_bounds(
    bounds: Bounds, values: Floats, is_free: Mask, is_locked: Mask, is_nondecreasing: Mask
) -> Bounds:
    """Keep `is_nondecreasing` series above earlier fixed cells and below later locked ones."""
    low = np.fmax.accumulate(np.where(is_free, bounds.low, values), axis=1)
    high = np.fmin.accumulate(np.where(is_locked, values, bounds.high)[:, ::-1], axis=1)[:, ::-1]
    low, high = np.where(is_nondecreasing[:, None], (low, high), (bounds.low, bounds.high))
    return replace(bounds, low=low, high=high)
