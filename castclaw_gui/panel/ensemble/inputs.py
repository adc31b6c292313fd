"""What the ensemble knows of a panel's series before any model has run, as arrays."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from castclaw_gui.data.period_under_way import get_column_names
from castclaw_gui.domain.commands import Abnormal
from castclaw_gui.domain.dataset import Dataset, Floats, take_rows
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.cleaning import get_period_mask
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluation.windows import Windows
from castclaw_gui.forecasting.postprocess.period_under_way import bound_by_actuals, complete_period
from castclaw_gui.forecasting.problem import ScreenedTarget, Screener
from castclaw_gui.panel.ensemble.member_table import AggregateTable, MemberTable
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.reconciliation.aggregates import select_aggregates
from castclaw_gui.project.state import State
from castclaw_gui.query.selection import select_series


@dataclass(frozen=True, eq=False)
class _IncrementScreener:
    """Screens the increments of a running total, in which a wrong value spoils two."""

    screener: Screener

    def list_excluded_rows(self, origin: int) -> Rows:
        rows = self.screener.list_excluded_rows(origin)
        return np.union1d(rows, rows[rows + 1 < origin] + 1)

    def list_confirmed_rows(self, origin: int) -> Rows:
        return self.screener.list_confirmed_rows(origin)


@dataclass(frozen=True, eq=False)
class EnsembleInputs:
    """A panel's history, actuals and natural bounds. A forecast is series by windows by steps."""

    panel: Panel
    abnormal_periods: tuple[Abnormal, ...]

    @property
    def windows(self) -> Windows:
        """The windows that all series share."""
        return self.panel.evaluator.windows

    @cached_property
    def _closures(self) -> tuple[Mask, Mask]:
        """Whether each series is closed in each row, and whether it then holds its value."""
        evaluator, indices_by_closure = self.panel.evaluator, defaultdict(list)
        rows = np.arange(max(evaluator.row_count, len(evaluator.dataset)))
        is_closed = np.zeros((len(self.panel.values), len(rows)), bool)
        holds_value = np.zeros(len(is_closed), bool)
        for index, closed in enumerate(self.panel.closures):
            if closed:
                indices_by_closure[closed].append(index)
        for closed, indices in indices_by_closure.items():
            is_closed[indices] = closed.get_mask(evaluator.dataset.grid, rows)
            holds_value[indices] = closed.holds_value
        return is_closed, holds_value

    @cached_property
    def _is_ignored(self) -> Mask:
        """Series by the rows before the last origin: closed, or in an abnormal period."""
        rows = np.arange(self.windows.origins[-1])
        is_ignored = self._closures[0][:, rows]
        for period in self.abnormal_periods:
            times = self.panel.evaluator.dataset.grid.get_wall_times(rows).to_numpy()
            is_ignored |= get_period_mask(period, times)
        return is_ignored

    @cached_property
    def demand(self) -> Floats:
        """Series by the rows before the last origin; NaN where closed, abnormal or excluded."""
        rows = np.arange(self.windows.origins[-1])
        return np.where(self._is_ignored, np.nan, take_rows(self.panel.lifecycles.demand, rows))

    @cached_property
    def actual(self) -> Floats:
        """The demand in each window, held-out ones too. NaN where a series is inactive."""
        rows = self.windows.rows
        actual = take_rows(self.demand, rows)
        held_out_rows = rows[self.windows.anchor :]
        actual[:, self.windows.anchor :] = take_rows(self.panel.lifecycles.demand, held_out_rows)
        return np.where(self.panel.inactive_mask[..., None], np.nan, actual)

    @property
    def is_cumulative(self) -> Mask:
        """Whether each series is a running total. The members forecast its increments."""
        return self.panel.bound_masks["cumulative"]

    @cached_property
    def last_values(self) -> Floats:
        """Series by windows: the last demand before each origin, or 0."""
        demand = take_rows(self.panel.lifecycles.demand, np.arange(self.windows.origins[-1]))
        rows = np.maximum.accumulate(np.where(np.isnan(demand), 0, np.arange(demand.shape[1])), 1)
        return np.nan_to_num(np.take_along_axis(demand, rows[:, self.windows.origins - 1], 1))

    @cached_property
    def table(self) -> MemberTable:
        """The members' input."""
        panel, is_cumulative = self.panel, self.is_cumulative
        history, targets = self.demand.copy(), {}
        history[is_cumulative] = np.diff(history[is_cumulative], prepend=np.nan)
        # Screening every series at every origin would take longer than the models.
        for index in sorted({r.series for r in panel.task.excluded_rows if r.series is not None}):
            if target := panel.create_screened_target(index):
                values = np.where(self._is_ignored[index], np.nan, target.values[: len(history.T)])
                targets[index] = (
                    ScreenedTarget(
                        np.diff(values, prepend=np.nan), _IncrementScreener(target.screener)
                    )
                    if is_cumulative[index]
                    else ScreenedTarget(values, target.screener)
                )
        return MemberTable(panel.evaluator.get_problem()[0], history, self.windows.origins, targets)

    @cached_property
    def aggregate_table(self) -> AggregateTable:
        """The members' input for the aggregates of the hierarchy."""
        panel = self.panel
        has_ended = take_rows(
            panel.lifecycles.has_ended.astype(float), np.arange(self.windows.origins[-1])
        )
        is_zero = (has_ended == 1) & (not panel.task.returning)
        return AggregateTable(self.table, select_aggregates(panel.parts), is_zero)

    def accumulate_increments(self, point: Floats) -> Floats:
        """Return `point`, by steps from each origin, with running totals as their levels."""
        if not (is_cumulative := self.is_cumulative).any():
            return point
        is_closed = self._closures[0][is_cumulative]
        rows = self.windows.origins[:, None] + np.arange(point.shape[2])
        is_closed = is_closed[:, np.minimum(rows, is_closed.shape[1] - 1)]
        increments = np.where(is_closed, 0, np.maximum(point[is_cumulative], 0))
        point = point.copy()
        point[is_cumulative] = self.last_values[is_cumulative, :, None] + increments.cumsum(axis=2)
        return point

    def align_to_windows(self, point: Floats) -> Floats:
        """Reindex `point` from the steps after each origin to the steps of each window."""
        steps = np.maximum(self.windows.rows - self.windows.origins[:, None], 0)
        return np.take_along_axis(point, steps[None], axis=2)

    def get_open_mask(self, window: int) -> Mask:
        """Return, as series by steps, the cells of `window` that are neither closed nor padding."""
        rows = self.windows.rows[window]
        return np.asarray(~self._closures[0][:, rows] & (rows >= 0))

    def get_scope_mask(self, scope: Scope) -> Mask:
        """Return which cells of which series are in `scope`."""
        panel, cells = self.panel, self.panel.evaluator.all_cells
        is_selected = select_series(panel.parts, scope)
        if not (scope.condition and scope.condition.column in panel.parts.columns):
            return is_selected[:, None, None] & cells.get_scope_mask(scope)
        mask = is_selected[:, None, None] & cells.get_scope_mask(
            scope.model_copy(update={"condition": None})
        )
        for index in np.flatnonzero(is_selected).tolist():
            series_cells = self._create_series_cells(index, (scope.condition.column,))
            mask[index] &= series_cells.evaluate_condition(scope.condition)
        return mask

    def _create_series_cells(self, index: int, names: tuple[str, ...]) -> WindowCells:
        cells = self.panel.evaluator.all_cells
        columns = {name: self.panel.columns[name][index] for name in names}
        task = cells.task.model_copy(
            update={"by": (), "floor": self.panel.bound_masks["floor"][index]}
        )
        return replace(cells, task=task, dataset=Dataset(cells.dataset.grid, columns))

    @cached_property
    def _period_cells(self) -> list[WindowCells]:
        """Each series' cells with the actuals of the period under way; empty if there is none."""
        names = tuple(get_column_names(self.panel.task.target))
        if not self.panel.evaluator.dataset.columns.keys() >= set(names):
            return []
        return [self._create_series_cells(index, names) for index in range(len(self.panel.values))]

    def complete_periods(self, point: Floats) -> Floats:
        """Return `point`, given the actuals of the period under way."""
        if not self._period_cells:
            return point
        return np.stack(list(map(complete_period, point, self._period_cells, strict=True)))

    def bound_quantiles(self, quantiles: Floats) -> Floats:
        """Return the `quantiles` of the windows from the anchor, within every natural bound."""
        anchor = self.windows.anchor
        if self._period_cells:
            all_windows = np.zeros((*self.windows.rows.shape, quantiles.shape[-1]))
            quantiles = quantiles.copy()
            for band, cells in zip(quantiles, self._period_cells, strict=True):
                all_windows[anchor:] = band
                band[:] = bound_by_actuals(all_windows, cells)[anchor:]
        levels = np.moveaxis(quantiles, -1, 0)
        return np.stack([self.apply_bounds(values, anchor) for values in levels], axis=-1)

    def apply_bounds(self, point: Floats, first_window: int = 0) -> Floats:
        """Apply the closures, the natural bounds and the zeros of inactive series to `point`.

        It holds the windows from `first_window`.
        """
        last_values, is_cumulative = self.last_values[:, first_window:, None], self.is_cumulative
        is_closed, holds_value = self._closures
        if (is_closed := is_closed[:, self.windows.rows[first_window:]]).any():
            steps = np.maximum.accumulate(np.where(is_closed, -1, np.arange(point.shape[2])), 2)
            last_open = np.where(steps < 0, last_values, np.take_along_axis(point, steps, axis=2))
            point = np.where(is_closed, np.where(holds_value[:, None, None], last_open, 0), point)
        low = np.where(self.panel.bound_masks["floor"], 0, -np.inf)[:, None, None]
        point = np.maximum(point, low)
        point[is_cumulative] = np.maximum.accumulate(
            np.maximum(point[is_cumulative], last_values[is_cumulative]), axis=2
        )
        point = np.minimum(point, self.panel.task.ceiling or np.inf)
        return np.where(self.panel.inactive_mask[:, first_window:, None], 0.0, point)


def create_ensemble_inputs(panel: Panel, state: State) -> EnsembleInputs:
    """Return the inputs of `panel` under the abnormal periods that are in force in `state`."""
    return EnsembleInputs(panel, tuple(s for s in state.statements if isinstance(s, Abnormal)))
