"""The series of a panel task, and the inputs of each series' run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from castclaw_gui.context.stored_calendars import TaskCalendars
from castclaw_gui.data.period_under_way import get_column_names
from castclaw_gui.domain.calendars.closed_periods import ClosedPeriods
from castclaw_gui.domain.commands import Abnormal, Constraint, Statement
from castclaw_gui.domain.dataset import Dataset, Floats, PanelSeries
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.scope import Scope
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.lifecycle import Lifecycles, detect_open_lifecycles
from castclaw_gui.forecasting.problem import ScreenedTarget
from castclaw_gui.forecasting.screening import SeriesScreener, list_series_rows
from castclaw_gui.panel.series_run import SeriesInputs
from castclaw_gui.panel.series_traits import get_series_bounds, list_series_closures
from castclaw_gui.project import events as ev
from castclaw_gui.project.value_keys import compute_key
from castclaw_gui.query.selection import select_series


@dataclass(frozen=True, eq=False)
class Panel:
    """A task over many series, with their values and lifecycles."""

    task: Task
    evaluator: Evaluator
    """The evaluator of the total."""

    @property
    def parts(self) -> PanelSeries:
        """The keys and columns of the dataset's series."""
        assert self.evaluator.dataset.parts
        return self.evaluator.dataset.parts

    @cached_property
    def values(self) -> Floats:
        """The target, as series by rows, up to its last value."""
        data = self.evaluator.dataset
        return data.get_series_values(self.task.target)[:, : data.get_end_row(self.task.target)]

    @cached_property
    def closures(self) -> list[ClosedPeriods | None]:
        """Each series' closed periods."""
        histories = self.values[:, : self.evaluator.anchor]
        return list_series_closures(self.task, histories, self.evaluator.dataset.grid)

    @cached_property
    def bound_masks(self) -> dict[str, Mask]:
        """For each of the task's natural bound fields, the series that have that bound."""
        histories = self.values[:, : self.evaluator.anchor]
        bounds = [get_series_bounds(self.task, history) for history in histories]
        return {field: np.array([b[field] for b in bounds], bool) for field in bounds[0]}

    @cached_property
    def lifecycles(self) -> Lifecycles:
        """Each series' demand, stock-outs and end."""
        grid, is_additive = self.evaluator.dataset.grid, self.task.target in self.parts.summed
        allows_usual_gaps = self.task.usual_gaps
        return detect_open_lifecycles(
            self.values, grid, is_additive, self.closures, allows_usual_gaps
        )

    @cached_property
    def inactive_mask(self) -> Mask:
        """Series by windows: whether the series has not started, or has ended, at the origin."""
        last = np.minimum(self.evaluator.windows.origins, self.values.shape[1]) - 1
        started = np.logical_or.accumulate(~np.isnan(self.lifecycles.demand), axis=1)[:, last]
        return np.asarray(
            ~started | (self.lifecycles.has_ended[:, last] & (not self.task.returning))
        )

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """Each column as series by rows. The target is replaced by its demand."""
        data = self.evaluator.dataset
        demand = np.pad(
            self.lifecycles.demand,
            ((0, 0), (0, len(data) - self.values.shape[1])),
            constant_values=np.nan,
        )
        return {
            name: demand if name == self.task.target else data.get_series_values(name)
            for name in data.columns
        }

    @cached_property
    def _unmasked_datasets(self) -> list[Dataset]:
        return self.evaluator.unmasked_dataset.split_series()

    def create_screened_target(self, index: int) -> ScreenedTarget | None:
        """Return the demand of series `index` with its data errors; None without screening."""
        task, evaluator = self.task, self.evaluator
        if task.screening is None:
            return None
        dataset, values = self._unmasked_datasets[index], self.columns[task.target][index].copy()
        rows = list_series_rows(task.excluded_rows, index)
        values[rows] = dataset.columns[task.target][rows]
        holidays = evaluator.get_problem()[0].holidays
        return ScreenedTarget(
            values, SeriesScreener(task, dataset, holidays, evaluator.anchor, index)
        )

    def select_statement_series(self, statement: Statement) -> Mask:
        """Return the mask of the series that `statement` applies to."""
        scope = Scope() if isinstance(statement, Abnormal) else statement.scope
        return select_series(self.parts, scope)

    def compute_run_key(self, orders: ev.SeriesInstructions) -> str:
        """Return the stored key of the series run with these `orders`."""
        return compute_key(self._task_key, orders)[:24]

    @cached_property
    def _task_key(self) -> str:
        return compute_key(self.task)

    def create_series_inputs(
        self,
        orders: Sequence[ev.SeriesInstructions],
        pooled: Floats | None,
        calendars: TaskCalendars,
    ) -> list[SeriesInputs]:
        """Return the inputs of one series run for each of `orders`."""
        task, data, series_inputs = self.task, self.evaluator.dataset, []
        for order in orders:
            index = order.series
            limits = (s for s in order.statements if isinstance(s, Constraint))
            used_columns: set[str | None] = {
                task.target,
                *task.supplied_columns,
                *task.known,
                *task.past,
                *task.calendar_columns,
                *get_column_names(task.target),
            }
            used_columns |= {
                name for limit in limits for name in (limit.min_column, limit.max_column)
            }
            columns = {
                name: table[index] for name, table in self.columns.items() if name in used_columns
            }
            series_task = task.model_copy(
                update={
                    "by": (),
                    "closed": self.closures[index],
                    **get_series_bounds(task, self.values[index, : self.evaluator.anchor]),
                }
            )
            dataset = Dataset(
                data.grid, columns, {n: v for n, v in data.vintages.items() if n in used_columns}
            )
            pooled_point = None if pooled is None else pooled[index]
            series_inputs.append(
                SeriesInputs(
                    self.compute_run_key(order),
                    order,
                    series_task,
                    dataset,
                    self.evaluator.windows,
                    self.inactive_mask[index],
                    pooled_point,
                    calendars.fork(),
                    self.create_screened_target(index),
                )
            )
        return series_inputs
