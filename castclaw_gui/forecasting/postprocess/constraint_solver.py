"""Checks a forecast against hard constraints, and finds the nearest one that meets them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.commands import Constraint
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluation.windows import Windows

TOLERANCE = 1e-7
SOLVER_TIMEOUT_SECONDS = 10


class InfeasibleConstraintsError(Exception):
    """No forecast can meet all the constraints."""


@dataclass(frozen=True, eq=False)
class Bounds:
    """The per-cell limits and integrality, which also apply to every quantile."""

    low: Floats
    high: Floats
    is_integer: Mask
    is_nondecreasing: bool = False
    """Whether each step is also limited by the step before it."""

    def __getitem__(self, window: int) -> Bounds:
        return Bounds(
            self.low[window], self.high[window], self.is_integer[window], self.is_nondecreasing
        )

    def apply(self, values: Floats) -> Floats:
        """Return `values` rounded and clipped. They may have one more axis, of quantiles."""
        index = (..., *[None] * (values.ndim - self.low.ndim))
        rounded = np.where(self.is_integer[index], np.round(values), values)
        clipped = np.clip(rounded, self.low[index], self.high[index])
        if self.is_nondecreasing:
            running_maxima = np.fmax.accumulate(clipped, axis=self.low.ndim - 1)
            clipped = np.where(
                np.isnan(clipped), np.nan, np.minimum(running_maxima, self.high[index])
            )
        return np.asarray(clipped + 0.0)  # no -0


@dataclass(frozen=True, eq=False)
class LinearConstraint:
    """Bounds a weighted sum of steps of the point forecast."""

    steps: Rows
    weights: Floats
    low: float
    high: float

    def is_satisfied(self, point: Floats) -> bool:
        """Return whether the weighted sum of `point` is within the limits, up to TOLERANCE."""
        value = float(point[self.steps] @ self.weights)
        slack = TOLERANCE * float(np.abs(point[self.steps]).sum())
        return not (value < self.low - slack or value > self.high + slack)


def get_last_actuals(cells: WindowCells) -> Floats:
    """Return the target's last value before each window's origin, or NaN if it has none."""
    values = cells.dataset.columns[cells.task.target]
    observed_rows = np.flatnonzero(~np.isnan(values))
    counts = np.searchsorted(observed_rows, cells.windows.origins)
    return np.asarray(np.append(np.nan, values[observed_rows])[counts])


def build_bounds(constraints: Sequence[Constraint], cells: WindowCells) -> Bounds:
    """Return the tightest per-cell bounds that `constraints` impose on `cells`."""
    shape = cells.windows.rows.shape
    low, high, is_integer = np.full(shape, -np.inf), np.full(shape, np.inf), np.zeros(shape, bool)
    for constraint in constraints:
        in_scope = cells.get_scope_mask(constraint.scope)
        sides = (
            (low, np.fmax, constraint.min, constraint.min_column),
            (high, np.fmin, constraint.max, constraint.max_column),
        )
        for limit, tighten, number, column in sides:
            if number is not None:
                tighten(limit, number, out=limit, where=in_scope)
            if column is not None:
                tighten(limit, cells.get_column(column), out=limit, where=in_scope)
        is_integer |= in_scope & constraint.whole
        if constraint.nondecreasing:
            np.fmax(low, get_last_actuals(cells)[:, None], out=low)
    return Bounds(
        np.where(is_integer, np.ceil(low), low),
        np.where(is_integer, np.floor(high), high),
        is_integer,
        any(constraint.nondecreasing for constraint in constraints),
    )


def build_linear_constraints(
    constraints: Sequence[Constraint], cells: WindowCells, window: int
) -> list[LinearConstraint]:
    """Return the step-change and total limits that `constraints` impose on `window`."""
    linear_constraints: list[LinearConstraint] = []
    for constraint in constraints:
        if constraint.max_step is not None:
            steps = np.flatnonzero(cells.get_scope_mask(constraint.scope)[window])
            weights = np.array([-1.0, 1.0])
            linear_constraints += [
                LinearConstraint(
                    np.array([step - 1, step]), weights, -constraint.max_step, constraint.max_step
                )
                for step in steps
                if step
            ]
        if constraint.total_min is not None or constraint.total_max is not None:
            linear_constraints += _iter_total_constraints(constraint, cells, window)
    return linear_constraints


def _iter_total_constraints(
    constraint: Constraint, cells: WindowCells, window: int
) -> Iterator[LinearConstraint]:
    """Yield a limit per period. Actuals count towards it; a minimum needs a whole period."""
    low = -np.inf if constraint.total_min is None else constraint.total_min
    high = np.inf if constraint.total_max is None else constraint.total_max
    window_rows = cells.windows.rows[window]
    origin = int(cells.windows.origins[window])
    margin = (
        0 if constraint.per == "horizon" else int(32 * 86_400 / cells.dataset.grid.step_seconds) + 1
    )
    rows = np.arange(window_rows[0] - margin, window_rows.max() + 1 + margin)
    extended_window = Windows(np.array([origin]), rows[None], 0, 0)
    extended_cells = WindowCells(cells.task, cells.dataset, extended_window, cells.holidays)
    period = {
        "horizon": np.zeros(len(rows)),
        "day": extended_cells.days[0],
        "week": extended_cells.days[0] - extended_cells.weekdays[0],
        "month": extended_cells.local_times[0].astype("M8[M]").astype(float),
    }[constraint.per]
    in_scope, is_forecast = (
        extended_cells.get_scope_mask(constraint.scope)[0],
        np.isin(rows, window_rows),
    )
    observed = np.where(rows < origin, cells.dataset.get_values(cells.task.target, rows), np.nan)
    for period_id in np.unique(period[in_scope & is_forecast]):
        in_period = in_scope & (period == period_id)
        other_values, steps = (
            observed[in_period & ~is_forecast],
            rows[in_period & is_forecast] - window_rows[0],
        )
        observed_total = float(np.nansum(other_values))
        min_total = -np.inf if np.isnan(other_values).any() else low - observed_total
        yield LinearConstraint(steps, np.ones(len(steps)), min_total, high - observed_total)


def project_forecast(
    point: Floats, bounds: Bounds, linear_constraints: Sequence[LinearConstraint]
) -> Floats:
    """Return the feasible forecast nearest to `point`. Totals are allocated in proportion.

    Raise InfeasibleConstraintsError if there is none.
    """
    if np.any(bounds.low > bounds.high):
        raise InfeasibleConstraintsError
    result = bounds.apply(point)
    if all(linear_constraint.is_satisfied(result) for linear_constraint in linear_constraints):
        return result
    desired = np.clip(np.nan_to_num(point), bounds.low, bounds.high)
    totals = [
        linear_constraint
        for linear_constraint in linear_constraints
        if linear_constraint.weights.min() > 0
    ]
    for linear_constraint in totals * 20:
        values = desired[linear_constraint.steps]
        share = np.abs(values) / np.abs(values).sum() if values.any() else 1 / len(values)
        desired[linear_constraint.steps] += share * (
            np.clip(values.sum(), linear_constraint.low, linear_constraint.high) - values.sum()
        )
        desired = np.clip(desired, bounds.low, bounds.high)
    return np.where(
        np.isnan(point), np.nan, bounds.apply(_solve_milp(desired, bounds, linear_constraints))
    )


def _solve_milp(
    desired: Floats, bounds: Bounds, linear_constraints: Sequence[LinearConstraint]
) -> Floats:
    """Minimise the absolute distance from `desired`, as a mixed-integer linear program."""
    from scipy import optimize, sparse

    step_count = len(desired)
    # The solver's tolerances are absolute, so it is given values near a thousand.
    unit = 1.0 if bounds.is_integer.any() else float(np.abs(desired).mean() / 1000 or 1)
    row_offsets = np.cumsum(
        [0, *(len(linear_constraint.steps) for linear_constraint in linear_constraints)]
    )
    entries = (
        np.concatenate([linear_constraint.weights for linear_constraint in linear_constraints]),
        np.concatenate([linear_constraint.steps for linear_constraint in linear_constraints]),
    )
    matrix = sparse.csr_array(
        (*entries, row_offsets), shape=(len(linear_constraints), 2 * step_count)
    )
    limits = (
        np.array(
            [
                (linear_constraint.low, linear_constraint.high)
                for linear_constraint in linear_constraints
            ]
        ).T
        / unit
    )
    eye = sparse.eye_array(step_count)
    solution = optimize.milp(
        np.append(np.zeros(step_count), np.ones(step_count)),
        integrality=np.append(bounds.is_integer, np.zeros(step_count)),
        bounds=optimize.Bounds(
            np.append(bounds.low / unit, np.zeros(step_count)),
            np.append(bounds.high / unit, np.full(step_count, np.inf)),
        ),
        constraints=[
            optimize.LinearConstraint(matrix, *limits),
            optimize.LinearConstraint(sparse.hstack([eye, -eye]), ub=desired / unit),
            optimize.LinearConstraint(sparse.hstack([eye, eye]), lb=desired / unit),
        ],
        options={"time_limit": SOLVER_TIMEOUT_SECONDS, "mip_rel_gap": 0.02},
    )
    if solution.x is None:
        raise InfeasibleConstraintsError
    return np.asarray(solution.x[:step_count] * unit)


def list_violated_constraints(
    point: Floats, constraints: Sequence[Constraint], cells: WindowCells, window: int = -1
) -> list[Constraint]:
    """Return the `constraints` that `point`, the values of `window`, violates."""
    return [
        constraint
        for constraint in constraints
        if not np.array_equal(
            build_bounds([constraint], cells)[window].apply(point), point, equal_nan=True
        )
        or not all(
            linear_constraint.is_satisfied(point)
            for linear_constraint in build_linear_constraints([constraint], cells, window)
        )
    ]


def is_feasible(constraints: Sequence[Constraint], cells: WindowCells) -> bool:
    """Return whether any forecast of the last window can meet all `constraints`."""
    start = np.zeros(cells.windows.rows.shape[1])
    try:
        project_forecast(
            start,
            build_bounds(constraints, cells)[-1],
            build_linear_constraints(constraints, cells, -1),
        )
    except InfeasibleConstraintsError:
        return False
    return True
