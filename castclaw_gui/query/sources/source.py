"""The values of a measure, and their alignment with another dataset."""

from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt
import pandas as pd

from castclaw_gui.data.panel_builder import sum_series
from castclaw_gui.domain.calendars.closed_periods import get_midpoints
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Grid, Rows
from castclaw_gui.project.versions import Version
from castclaw_gui.query.bands.published import PublishedBands
from castclaw_gui.system.errors import InvalidInputError

type Times = npt.NDArray[np.datetime64]
NO_ROW = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class Source:
    """A measure by series and cell. A cell is a row of the grid, in one window if there are any."""

    label: str
    """A noun phrase for the analyst."""
    dataset: Dataset
    column: str
    """The column whose unit the values have."""
    rows: Rows
    values: Floats
    """Series by cells. With one row, it is the only series or the total of all."""
    origins: Rows | None = None
    """The origin of each cell's window."""
    actual: Floats | None = None
    """Series by cells, for a backtest."""
    history_count: int = 0
    """For a forecast, the number of leading cells that are actuals: one for each earlier row."""
    bands: PublishedBands | None = None
    """The bands of the cells after those."""
    version: Version | None = None
    data_column: str | None = None
    """The column that holds the values, if they are not a forecast."""
    original_dataset: Dataset | None = None
    """The dataset that it was read from, if it has been aligned with another."""
    is_replay: bool = False
    """Whether the cells are those of validation windows."""
    is_partial: bool = False
    """Whether those windows are the first stage of a validation, on which no candidate passes."""
    is_additive: bool = True
    """Whether series are summed. Otherwise they are averaged."""

    def find_cells(self, rows: Rows, origins: Rows | None = None) -> Rows:
        """Return the index of the cell at each of `rows`, or -1.

        Windows are matched by `origins` if both sides have them. Otherwise the latest one counts.
        """
        cell_keys, keys = self.rows, rows
        if origins is not None and self.origins is not None:
            cell_keys, keys = (self.origins << 32) + cell_keys, (origins << 32) + keys
        order = np.argsort(cell_keys, kind="stable")
        if not len(order):
            return np.full(len(rows), -1)
        indices = order[np.searchsorted(cell_keys[order], keys, "right") - 1]
        return np.where(cell_keys[indices] == keys, indices, -1)

    def align_to(self, dataset: Dataset) -> Source:
        """Return the source on the rows and series of `dataset`, with NaN for a new series."""
        current, values, bands = self.dataset, self.values, self.bands
        if current.grid.frequency != dataset.grid.frequency:
            raise InvalidInputError(
                f"The steps of {self.label} are {current.grid.format_duration(1)} long, not"
                f" {dataset.grid.format_duration(1)}, so they cannot be compared."
            )
        if current.parts and not dataset.parts:
            values = sum_series(values)[None] / (1 if self.is_additive else len(values))
        elif current.parts and dataset.parts and current.parts.keys != dataset.parts.keys:
            indices = {key: index for index, key in enumerate(current.parts.keys)}
            values = take_or_nan(values, np.array([indices.get(k, -1) for k in dataset.parts.keys]))
            bands = bands and replace(bands, panel=None)
        offset = 0
        if current.grid != dataset.grid:
            offset = int(find_exact_rows(dataset.grid, current.grid.get_times([0]))[0])
        if offset == NO_ROW:
            raise InvalidInputError(f"The steps of {self.label} start at other times.")
        origins = None if self.origins is None else self.origins + offset
        rows = self.rows + offset
        aligned = replace(self, dataset=dataset, rows=rows, origins=origins, values=values)
        return replace(aligned, bands=bands, original_dataset=self.original_dataset or current)

    def align_values(self, values: Floats, rows: Rows, is_additive: bool = True) -> Source:
        """Return `values`, which are on the `rows` and series of the original dataset, aligned."""
        dataset = self.original_dataset or self.dataset
        source = Source(self.label, dataset, self.column, rows, values, is_additive=is_additive)
        return source.align_to(self.dataset)

    def read_driver(self, name: str, rows: Rows) -> Floats:
        """Return the column `name` as series by `rows`, as it was when the source was made."""
        dataset = self.original_dataset
        if dataset is None or dataset is self.dataset or name not in dataset.columns:
            return read_column_at(self.dataset, name, rows)
        column = self.align_values(get_column_table(dataset, name), np.arange(len(dataset)), False)
        return take_or_nan(column.values, column.find_cells(rows), 1)


def take_or_nan(values: Floats, indices: Rows, axis: int = 0) -> Floats:
    """Return `values` at `indices` of `axis`, with NaN where an index is out of range."""
    is_inside = (indices >= 0) & (indices < values.shape[axis])
    if not values.shape[axis]:
        return np.full((*values.shape[:axis], len(indices), *values.shape[axis + 1 :]), np.nan)
    taken = np.take(values, np.where(is_inside, indices, 0), axis)
    np.moveaxis(taken, axis, 0)[~is_inside] = np.nan
    return taken


def get_column_table(dataset: Dataset, column: str) -> Floats:
    """Return `column` as series by rows. A dataset without parts has one series."""
    return dataset.get_series_values(column) if dataset.parts else dataset.columns[column][None]


def read_column_at(dataset: Dataset, column: str, rows: Rows) -> Floats:
    """Return `column` as series by `rows`, with NaN outside the data."""
    return take_or_nan(get_column_table(dataset, column), rows, 1)


def has_fiscal_steps(grid: Grid) -> bool:
    """Return whether steps are fiscal periods, each of which belongs to the month of its middle."""
    return bool(grid.periods and grid.periods.periods_per_year <= 13)


def get_wall_times(grid: Grid, rows: Rows) -> Times:
    """Return the naive local time by which each of `rows` is selected and assigned to a period."""
    if has_fiscal_steps(grid):
        return get_midpoints(grid, rows)
    return np.asarray(grid.get_wall_times(rows).to_numpy("M8[s]"))


def attach_time_zone(
    grid: Grid, times: pd.DatetimeIndex, is_first: bool = True
) -> pd.DatetimeIndex:
    """Return naive `times` in the grid's zone. `is_first` picks between two equal wall times."""
    if times.tz:
        return times
    is_dst = np.full(len(times), is_first)
    return times.tz_localize(grid.zone, ambiguous=is_dst, nonexistent="shift_forward")


def find_rows_from(grid: Grid, times: pd.DatetimeIndex, is_first: bool = True) -> Rows:
    """Return the first row at or after each of the local `times`."""
    instants = attach_time_zone(grid, times, is_first)
    naive = instants.tz_convert(None) if grid.zone else instants.tz_localize(None)
    return grid.find_rows(naive.to_numpy("M8[s]"))


def find_exact_rows(grid: Grid, times: pd.DatetimeIndex) -> Rows:
    """Return the row at each of the local `times`, or `NO_ROW` if the grid has none."""
    rows = find_rows_from(grid, times)
    return np.where(grid.get_wall_times(rows) == times.tz_localize(None), rows, NO_ROW)
