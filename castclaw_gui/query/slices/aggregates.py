"""Aggregates the cells of each period: on the point forecast, and on each sample path."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from castclaw_gui.domain.column_names import require_column
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.query import Aggregate
from castclaw_gui.forecasting.postprocess import marginals
from castclaw_gui.query.bands.sample_paths import Samples
from castclaw_gui.query.partition import divide_or_nan
from castclaw_gui.query.slices.slice import Slice
from castclaw_gui.query.sources.source import read_column_at
from castclaw_gui.query.units import is_energy_unit, split_unit

EXTREME_FUNCTIONS = {"min": np.fmin, "max": np.fmax}


@dataclass(frozen=True, eq=False)
class Aggregator:
    """One aggregate of a slice. Results are groups by periods."""

    cells: Slice
    name: Aggregate

    @cached_property
    def weights(self) -> Floats:
        """For a sum, mean or energy: the factor of each value, as groups by cells."""
        cells, column = self.cells, self.cells.plan.query.weight_by
        weights = np.ones((1, 1))
        if self.name == "energy" and not is_energy_unit(split_unit(cells.source.column)[1]):
            weights = _get_step_hours(cells)[None]
        if self.name == "mean":
            if column:
                dataset = cells.source.dataset
                table = read_column_at(dataset, require_column(column, dataset.columns), cells.rows)
                weights = cells.groups.combine_series(table)
            weights = np.where(np.isnan(cells.values), np.nan, weights)
            totals = cells.periods.sum_values(weights)
            weights = divide_or_nan(weights, totals[:, cells.periods.codes])
        return np.broadcast_to(weights, cells.values.shape)

    def aggregate_values(self, values: Floats | None = None) -> Floats:
        """Return the aggregate of `values`, by default the slice's own."""
        periods, is_default = self.cells.periods, values is None
        values = self.cells.values if values is None else values
        if self.name in EXTREME_FUNCTIONS:
            return periods.reduce(EXTREME_FUNCTIONS[self.name], values)
        if self.name == "range":
            return periods.reduce(np.fmax, values) - periods.reduce(np.fmin, values)
        if self.name == "sum":
            return periods.sum_values(values)
        if self.name == "mean" and is_default and not self.cells.plan.query.weight_by:
            return periods.average_values(values)
        return periods.sum_values(values * self.weights)

    def find_extreme_cells(self) -> Rows:
        """Return the first cell that has each minimum or maximum, or -1 if there is no value."""
        periods, values = self.cells.periods, self.cells.values
        is_extreme = values == self.aggregate_values()[:, periods.codes]
        positions = np.where(is_extreme, np.arange(values.shape[1]), np.nan)
        return np.nan_to_num(periods.reduce(np.fmin, positions), nan=-1).astype(np.int64)

    def sample_period(self, period: int) -> Samples:
        """Return the aggregate of `period` on each sample path."""
        paths, members = self.cells.paths, self.cells.periods.get_members(period)
        assert paths
        if self.name in EXTREME_FUNCTIONS:
            return paths.sample_extreme(members, 1 if self.name == "max" else -1)
        if self.name == "range":
            high, low = (paths.sample_extreme(members, sign).to_array() for sign in (1, -1))
            return Samples.from_array(high - low)
        return paths.sample_sum(members, self.weights[:, members])

    def compute_quantiles(self, levels: Sequence[float]) -> Floats:
        """Return groups by periods by `levels`, which are in percent; NaN without a band.

        A period of one step has its published quantiles, and one of only actuals has no spread.
        """
        paths, periods = self.cells.paths, self.cells.periods
        quantiles = np.full((len(self.cells.values), periods.count, len(levels)), np.nan)
        if paths is None:
            return quantiles
        is_forecast = periods.reduce(np.fmax, paths.band_cells[None].astype(float))[0] >= 0
        if not is_forecast.all():
            quantiles[:, ~is_forecast] = self.aggregate_values()[:, ~is_forecast, None]
        is_single = is_forecast & (periods.sizes == 1) & (self.name != "range")
        if len(cells := periods.order[periods.starts[is_single]]):
            published = paths.bands.levels
            if set(levels) <= set(published):
                table = paths.get_quantiles(cells)[..., [published.index(n) for n in levels]]
            else:
                scores = marginals.get_knots(published)[0]
                table = paths.get_knots(cells) @ marginals.build_interpolation_matrix(
                    scores, levels
                )
            quantiles[:, is_single] = table * self.weights[:, cells, None]
        if paths.bands.errors:
            for period in np.flatnonzero(is_forecast & ~is_single).tolist():
                quantiles[:, period] = self.sample_period(period).compute_quantiles(levels)
        return quantiles


def _get_step_hours(cells: Slice) -> Floats:
    grid = cells.grid
    if grid.unit == "month" or grid.periods:
        lengths = grid.get_period_starts(cells.rows + 1) - grid.get_period_starts(cells.rows)
        return np.asarray(lengths / np.timedelta64(1, "h"))
    return np.full(len(cells.rows), grid.step / 3600 if grid.unit == "second" else 24.0 * grid.step)
