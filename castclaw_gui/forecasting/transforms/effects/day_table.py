"""Arranges the rows of a daily or finer grid as a table of local days by slots of the day."""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Rows
from castclaw_gui.forecasting.model_input import ModelInput

MAX_SLOT_COUNT = 48
"""Finer steps are averaged, so an effect changes at most every half hour."""


@dataclass(frozen=True, eq=False)
class DayTable:
    """Maps each row of an input, through the horizon, to a cell. The table has whole weeks."""

    days: Rows
    """The date of each table row, in days since 1970-01-01. The first is a Monday."""
    slot_count: int
    cells: Rows
    """The flat index of each input row's cell."""

    @classmethod
    def from_input(cls, model_input: ModelInput) -> DayTable:
        """Build the table of `model_input`, whose grid must be daily or finer."""
        rows = model_input.start + np.arange(len(model_input) + model_input.steps)
        times = model_input.grid.get_wall_times(rows).to_numpy("M8[s]").astype(np.int64)
        days, seconds = np.divmod(times, DAY_SECONDS)
        slot_count = int(np.clip(DAY_SECONDS // model_input.grid.step_seconds, 1, MAX_SLOT_COUNT))
        first, last = days.min() - get_weekdays(days.min()), days.max() - get_weekdays(days.max())
        cells = (days - first) * slot_count + seconds * slot_count // DAY_SECONDS
        return cls(np.arange(first, last + 7), slot_count, cells)

    @property
    def day_indices(self) -> Rows:
        """The table row of each input row."""
        return self.cells // self.slot_count

    def build_table(self, values: Floats) -> Floats:
        """Return days by slots: the mean of `values`, which start at the first row, or NaN."""
        return _average_groups(
            values, self.cells[: len(values)], len(self.days) * self.slot_count
        ).reshape(-1, self.slot_count)

    def average_days(self, values: Floats) -> Floats:
        """Return each day's mean of `values`, which start at the first row, or NaN."""
        return _average_groups(values, self.day_indices[: len(values)], len(self.days))

    def get_row_values(self, table: Floats) -> Floats:
        """Return the cell of `table` for each input row."""
        return np.asarray(table.ravel()[self.cells])


def get_weekdays(days: Rows) -> Rows:
    """Return the weekday of each of `days` since 1970-01-01, with Monday as 0."""
    return (days + 3) % 7


def _average_groups(values: Floats, groups: Rows, group_count: int) -> Floats:
    is_observed = ~np.isnan(values)
    counts = np.bincount(groups[is_observed], minlength=group_count)
    totals = np.bincount(groups[is_observed], values[is_observed], group_count)
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))
