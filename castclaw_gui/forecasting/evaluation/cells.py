"""The data available, at its origin, about each cell of each window."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.scope import Condition, Scope
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluation.windows import Windows

CONDITION_LOOKBACK_SECONDS = 365 * 86_400
"""The history from which a covariate's high and low thresholds are computed."""


@dataclass(frozen=True, eq=False)
class WindowCells:
    """The calendar and column values of each cell. Every array is windows by steps."""

    task: Task
    dataset: Dataset
    windows: Windows
    holidays: Callable[[str], Mask]
    """For a country, whether each row is a public holiday."""

    @cached_property
    def local_times(self) -> npt.NDArray[np.datetime64]:
        """The local time of each cell."""
        rows = self.windows.rows
        return np.asarray(
            self.dataset.grid.get_wall_times(rows).to_numpy("M8[s]").reshape(rows.shape)
        )

    @cached_property
    def days(self) -> Floats:
        """The local date of each cell, in days since 1970-01-01."""
        return self.local_times.astype("M8[D]").astype(float)

    @cached_property
    def hours(self) -> Floats:
        """The local time of day of each cell, in fractional hours."""
        return np.mod(self.local_times.astype(np.float64) / 3600, 24)

    @cached_property
    def weekdays(self) -> Floats:
        """The weekday of each cell, with Monday as 0."""
        return (self.days + 3) % 7  # 1970-01-01 was a Thursday

    @cached_property
    def months(self) -> Floats:
        """The month of each cell, from 1 to 12."""
        return np.mod(self.local_times.astype("M8[M]").astype(np.float64), 12) + 1

    @cached_property
    def actual(self) -> Floats:
        """The target as it was known at the last origin, without the zeros of closed periods.

        Those would lower the expected error and raise the band's coverage. Held-out windows keep
        them.
        """
        rows, origins = self.windows.rows, self.windows.origins
        actual = self.dataset.get_values(self.task.target, np.where(rows < origins[-1], rows, -1))
        if self.task.closed:
            is_closed = self.task.closed.get_mask(self.dataset.grid, rows)
            actual[is_closed & (actual == 0) & (rows < origins[self.windows.anchor])] = np.nan
        return actual

    def get_column(self, name: str) -> Floats:
        """Return the known-ahead column `name`, as it was published by each origin."""
        rows, origins = self.windows.rows, self.windows.origins
        if step_count := dict(self.task.partly_known).get(name):
            rows = np.where(rows < origins[:, None] + step_count, rows, -1)
        if name not in self.dataset.vintages:
            return self.dataset.get_values(name, rows)
        return np.stack(
            [self.dataset.get_published_values(name, *w) for w in zip(rows, origins, strict=True)]
        )

    def get_scope_mask(self, scope: Scope, country: str | None = None) -> Mask:
        """Return a mask of the cells in `scope`. `country` overrides the task's holidays."""
        mask = self.windows.rows >= 0
        if scope.hours and self.dataset.grid.unit == "second":
            mask &= np.isin(self.hours // 1, scope.hours)
        if scope.weekdays:
            mask &= np.isin(self.weekdays, scope.weekdays)
        if scope.months:
            mask &= np.isin(self.months, scope.months)
        if scope.block:
            mask &= scope.block.get_mask(self.local_times)
        if scope.holidays:
            country = country or self.task.country
            mask &= self.holidays(country)[self.windows.rows] if country else False
        if scope.days:
            mask &= np.isin(self.days, np.array(scope.days, "M8[D]").astype(float))
        if scope.condition:
            mask &= self.evaluate_condition(scope.condition)
        if scope.start:
            mask &= self.local_times >= np.datetime64(scope.start)
        if scope.end:
            mask &= self.local_times < np.datetime64(scope.end)
        return mask

    def evaluate_condition(self, condition: Condition) -> Mask:
        """Return a mask of the cells that meet `condition`."""
        if condition.column not in self.task.known:
            # Its value in the window is not known at the origin.
            return np.zeros(self.windows.rows.shape, bool)
        values, is_high = self.get_column(condition.column), condition.side == "high"
        threshold: float | Floats | None = condition.threshold
        if threshold is None:
            lookback = max(24, round(CONDITION_LOOKBACK_SECONDS / self.dataset.grid.step_seconds))
            threshold = np.full((len(values), 1), np.nan)
            for index, origin in enumerate(self.windows.origins):
                past = self.dataset.get_published_values(
                    condition.column, np.arange(origin - lookback, origin), origin
                )
                if not np.isnan(past).all():
                    threshold[index] = np.nanquantile(past, 2 / 3 if is_high else 1 / 3)
        return values > threshold if is_high else values < threshold
