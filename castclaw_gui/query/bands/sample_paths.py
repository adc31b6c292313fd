"""Aggregates sample paths whose distribution at each step is the published one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.postprocess import marginals
from castclaw_gui.forecasting.postprocess.marginals import PATH_COUNT
from castclaw_gui.query.bands.copula import Ranks
from castclaw_gui.query.bands.error_history import Level
from castclaw_gui.query.bands.published import PublishedBands
from castclaw_gui.query.series_groups import SeriesGroups

type Singles = npt.NDArray[np.float32]
GROUP_CHUNK_SIZE, STEP_CHUNK_SIZE = 32, 32
"""Paths are computed in blocks of this size, which fit the processor's cache."""


@dataclass(frozen=True, eq=False)
class Samples:
    """One aggregate on each path: `centre + scale * offsets`.

    The offsets have single precision, which halves the time of a query on many series.
    """

    centre: Floats
    scale: Floats
    offsets: Singles
    """Groups by paths."""

    @classmethod
    def from_array(cls, values: Floats) -> Samples:
        """Return the samples `values`, which are groups by paths."""
        centre, scale = values.mean(axis=1), np.ptp(values, axis=1)
        scale[scale == 0] = 1
        return cls(centre, scale, ((values - centre[:, None]) / scale[:, None]).astype(np.float32))

    def to_array(self) -> Floats:
        """Return the samples as groups by paths."""
        return self.centre[:, None] + self.scale[:, None] * self.offsets

    def compute_quantiles(self, levels: Sequence[float]) -> Floats:
        """Return the quantiles as groups by `levels`, which are in percent."""
        positions = np.interp(levels, marginals.PATH_LEVELS, np.arange(PATH_COUNT))
        below = np.minimum(positions.astype(int), PATH_COUNT - 2)
        ordered = np.sort(self.offsets, axis=1)
        offsets = ordered[:, below] + (positions - below) * (
            ordered[:, below + 1] - ordered[:, below]
        )
        return np.asarray(self.centre[:, None] + self.scale[:, None] * offsets)


@dataclass(frozen=True, eq=False)
class SamplePaths:
    """The paths of some groups of series over some cells. Arrays are groups by cells."""

    bands: PublishedBands
    groups: SeriesGroups
    band_cells: Rows
    """The index of each cell in `bands`; negative for an actual."""
    values: Floats
    """The point forecasts and actuals. A cell that is NaN is left out."""

    def get_quantiles(self, cells: Rows) -> Floats:
        """Return the published quantiles of `cells`. Those of an actual all equal it."""
        band_cells = self.band_cells[cells]
        quantiles = self.bands.get_quantiles(self.groups, np.maximum(band_cells, 0))
        quantiles[:, band_cells < 0] = self.values[:, cells[band_cells < 0], None]
        quantiles[np.isnan(self.values[:, cells])] = np.nan
        return quantiles

    def get_knots(self, cells: Rows) -> Floats:
        """Return the knots of the quantile functions of `cells`, within their hard bounds."""
        quantiles, band_cells = self.get_quantiles(cells), self.band_cells[cells]
        median = quantiles[..., 4:5]
        # Offsets from the median keep a step without spread exact.
        knots = median + _multiply_matrix(
            quantiles - median, marginals.get_knots(self.bands.levels)[1]
        )
        low, high = (
            np.where(band_cells < 0, default, bound[np.maximum(band_cells, 0)])[:, None]
            for default, bound in ((-np.inf, self.bands.low), (np.inf, self.bands.high))
        )
        # The total's floor does not hold for a series whose own band passes it.
        low = np.where(quantiles[..., :1] < low, -np.inf, low)
        return np.clip(knots, low, high, out=knots)

    def sample_sum(self, cells: Rows, weights: Floats | float = 1) -> Samples:
        """Return the sum over `cells` of the values times `weights`."""
        weights = np.broadcast_to(weights, self.values[:, cells].shape)
        values, is_forecast = self.values[:, cells] * weights, self.band_cells[cells] >= 0
        knots = self.get_knots(cells[is_forecast])
        knots *= weights[:, is_forecast, None]
        # Offsets from the lowest knot keep a path that stays at a floor exactly there.
        is_missing = np.isnan(values[:, is_forecast])
        values[:, is_forecast] = np.where(is_missing, np.nan, np.nan_to_num(knots[..., 0]))
        knots -= values[:, is_forecast, None]
        knots[is_missing] = 0
        scale, offsets = self._combine_steps(cells[is_forecast], knots, np.add)
        centre = np.where(np.isnan(values).all(axis=1), np.nan, np.nansum(values, axis=1))
        return Samples(centre, scale, offsets)

    def sample_extreme(self, cells: Rows, sign: int, baseline: Floats | float = 0) -> Samples:
        """Return the maximum (`sign` 1) or minimum (-1) over `cells`, less `baseline`."""
        baseline = np.broadcast_to(baseline, self.values[:, cells].shape)
        values = sign * (self.values[:, cells] - baseline)
        is_forecast, centre = self.band_cells[cells] >= 0, np.fmax.reduce(values, axis=1)
        knots = sign * (self.get_knots(cells[is_forecast]) - baseline[:, is_forecast, None])
        knots -= centre[:, None, None]
        is_missing = np.isnan(values[:, is_forecast])
        knots[is_missing] = 0
        lowest = knots.min(axis=(1, 2), initial=0)[:, None, None]
        knots = np.where(is_missing[..., None], lowest, knots)
        scale, offsets = self._combine_steps(cells[is_forecast], knots, np.maximum)
        observed = np.fmax.reduce(values[:, ~is_forecast], axis=1, initial=-np.inf)
        offsets = np.maximum(offsets, ((observed - centre) / scale)[:, None], dtype=np.float32)
        return Samples(sign * centre, scale, sign * offsets)

    @cached_property
    def _levels(self) -> dict[Level, Rows]:
        """The indices of the groups that are one series, several series and all series."""
        sizes = self.groups.partition.sizes
        if self.groups.is_total:
            return {"total": np.zeros(1, np.int64)}
        return {"series": np.flatnonzero(sizes == 1), "group": np.flatnonzero(sizes > 1)}

    def _get_ranks(self, level: Level, cells: Rows) -> Ranks:
        bands, band_cells = self.bands, self.band_cells[cells]
        assert bands.errors
        ranks = bands.errors.get_ranks(level, int(bands.steps.max()) + 1)[bands.steps[band_cells]]
        windows = bands.windows[band_cells]
        for window in np.unique(windows[windows > 0]):
            ranks[windows == window] = ranks[windows == window][:, get_permutation(int(window))]
        return ranks

    def _combine_steps(
        self, cells: Rows, knots: Floats, function: np.ufunc
    ) -> tuple[Floats, Singles]:
        """Return a scale for each group, and `function` reduced over `cells` on each path.

        A path's value is linear in the knots, so a sum over steps is one matrix product.
        """
        scale = np.abs(knots).max(axis=(1, 2), initial=0)
        scale[scale == 0] = 1
        scaled = (knots / scale[:, None, None]).astype(np.float32)
        matrix = marginals.get_path_matrix(self.bands.levels).astype(np.float32)
        result = np.zeros((len(knots), PATH_COUNT), np.float32)
        for level, members in self._levels.items():
            for start in range(0, len(cells) * bool(len(members)), STEP_CHUNK_SIZE):
                steps = slice(start, start + STEP_CHUNK_SIZE)
                weights = matrix[:, self._get_ranks(level, cells[steps])].swapaxes(0, 1).copy()
                for first in range(0, len(members), GROUP_CHUNK_SIZE):
                    chunk = members[first : first + GROUP_CHUNK_SIZE]
                    if function is np.add:
                        flat = scaled[chunk, steps].reshape(len(chunk), -1)
                        reduced = flat @ weights.reshape(-1, PATH_COUNT)
                    else:
                        reduced = function.reduce(scaled[chunk, steps].swapaxes(0, 1) @ weights)
                    result[chunk] = function(result[chunk], reduced) if start else reduced
        return scale, result


@lru_cache(1024)
def get_permutation(seed: int) -> Rows:
    """Return an order of the paths that makes them independent of those of any other `seed`."""
    return np.random.default_rng(seed).permutation(PATH_COUNT)


def _multiply_matrix(values: Floats, matrix: Floats) -> Floats:
    """Return `values @ matrix` as one product, which is faster than one for each group."""
    product = values.reshape(-1, len(matrix)) @ matrix
    return product.reshape(*values.shape[:-1], matrix.shape[1])
