"""The data that the statements read in one forecast window of a panel."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from castclaw_gui.domain.commands import Constraint, Override
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.scope import KeyFilter, Scope
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluation.windows import Windows
from castclaw_gui.forecasting.postprocess import constraint_solver
from castclaw_gui.forecasting.postprocess.constraint_solver import Bounds, LinearConstraint
from castclaw_gui.forecasting.postprocess.overrides import get_observed_values
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.query.selection import select_series

YEAR_SECONDS = 365 * 86_400


@dataclass(frozen=True, eq=False)
class WindowInputs:
    """Resolves scopes and constraints to arrays of series by steps, in the window `window`."""

    panel: Panel
    window: int
    """An index into the evaluator's windows."""
    _members: dict[tuple[str | None, KeyFilter], Rows] = field(default_factory=dict)

    @cached_property
    def cells(self) -> WindowCells:
        """The cells of the total, with this window as the only one."""
        cells, index = self.panel.evaluator.all_cells, [self.window]
        windows = Windows(cells.windows.origins[index], cells.windows.rows[index], 0, 0)
        return replace(cells, windows=windows)

    @cached_property
    def history(self) -> Floats:
        """The target before the origin, as series by rows."""
        return self.panel.values[:, : self.cells.windows.origins[0]]

    @cached_property
    def last_actuals(self) -> Floats:
        """Each series' last value before the origin, or NaN."""
        offsets = np.isnan(self.history[:, ::-1]).argmin(axis=1)
        return self.history[np.arange(len(offsets)), -1 - offsets]

    @cached_property
    def recent_volumes(self) -> Floats:
        """Each series' total absolute value in the year before the origin."""
        row_count = max(1, round(YEAR_SECONDS / self.cells.dataset.grid.step_seconds))
        return np.asarray(np.nansum(abs(self.history[:, -row_count:]), axis=1))

    def select_cells(self, scope: Scope) -> tuple[Rows, Mask]:
        """Return the indices of the series in `scope`, and which steps of each are in it."""
        if (key := (scope.series, scope.keys)) not in self._members:
            self._members[key] = np.flatnonzero(select_series(self.panel.parts, scope))
        members = self._members[key]
        masks = [cells.get_scope_mask(scope)[0] for cells in self._list_cells(members, scope)]
        return members, np.broadcast_to(masks, (len(members), len(masks[0])))

    def read_observed_values(self, override: Override, members: Rows) -> Floats:
        """Return the result of `get_observed_values` for the series `members`."""
        start = override.scope.start
        if start and start >= self._origin_time and not (override.reference_day or override.column):
            return np.empty((len(members), 0))
        return get_observed_values(override, self.cells, 0, self.panel.values[members], members)

    @cached_property
    def _origin_time(self) -> datetime:
        times = self.cells.dataset.grid.get_wall_times(self.cells.windows.origins)
        origin_time: datetime = times[0].to_pydatetime()
        return origin_time

    def build_bounds(self, constraint: Constraint, members: Rows) -> Bounds:
        """Return the bounds of `constraint` for the series `members`, without `nondecreasing`."""
        constraint = constraint.model_copy(update={"nondecreasing": False})
        columns = constraint.min_column, constraint.max_column
        bounds = [
            constraint_solver.build_bounds([constraint], cells)
            for cells in self._list_cells(members, constraint.scope, *columns)
        ]
        return Bounds(
            np.concatenate([b.low for b in bounds]),
            np.concatenate([b.high for b in bounds]),
            np.concatenate([b.is_integer for b in bounds]),
        )

    def build_linear_constraints(
        self, constraint: Constraint, members: Rows
    ) -> list[list[LinearConstraint]]:
        """Return the total and step limits of `constraint` for each of the series `members`."""
        has_total = constraint.total_min is not None or constraint.total_max is not None
        target = self.panel.task.target if has_total and constraint.per != "horizon" else None
        limits = [
            constraint_solver.build_linear_constraints([constraint], cells, 0)
            for cells in self._list_cells(members, constraint.scope, target)
        ]
        return limits * len(members) if len(limits) == 1 else limits

    def _list_cells(self, members: Rows, scope: Scope, *columns: str | None) -> list[WindowCells]:
        """Return the cells of each of `members`, or one for all if they share the columns read."""
        names = self.panel.parts.columns.keys() & {
            *columns,
            scope.condition.column if scope.condition else None,
        }
        if not (names and len(members)):
            return [self.cells]
        data = self.cells.dataset
        tables = {name: data.get_series_values(name) for name in names}
        series_columns = ({name: tables[name][index] for name in names} for index in members)
        return [
            replace(
                self.cells, dataset=replace(data, columns={**data.columns, **values}, parts=None)
            )
            for values in series_columns
        ]
