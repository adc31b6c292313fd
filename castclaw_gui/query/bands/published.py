"""The quantiles of each step, for any set of series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats, PanelSeries
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.planning.hierarchy import Level
from castclaw_gui.forecasting.postprocess.aggregate_bands import sum_quantiles
from castclaw_gui.query.bands.error_history import ErrorHistory
from castclaw_gui.query.partition import Partition
from castclaw_gui.query.series_groups import SeriesGroups


@dataclass(frozen=True, eq=False)
class PanelBands:
    """The stored bands of a panel's series, and of the groups of its first key."""

    parts: PanelSeries
    point: Floats
    """Series by cells."""
    series: Floats
    """Series by cells by levels."""
    groups: Floats | None
    """None for an ensemble, whose groups have no stored band."""
    is_centred: bool = False
    """`Task.central_total`."""

    @cached_property
    def group_codes(self) -> Rows:
        """The index in `groups` of each series' group."""
        return np.asarray(pd.factorize(self.parts.dimensions[self.parts.by[0]])[0])


@dataclass(frozen=True, eq=False)
class PublishedBands:
    """The stored bands of a forecast's cells."""

    levels: tuple[float, ...]
    """In percent: the deciles, then the task's further levels."""
    total: Floats
    """Cells by levels, for the only series or the sum of all."""
    windows: Rows
    steps: Rows
    """Like `windows`, each cell's position among the forecast's windows and their steps."""
    low: Floats
    high: Floats
    """Like `low`, the hard bound of each cell; infinite where there is none."""
    errors: ErrorHistory | None = None
    """None if no sample paths can be drawn."""
    panel: PanelBands | None = None

    @classmethod
    def from_deciles(cls, deciles: Floats) -> PublishedBands:
        """Return the bands of a total that has only its `deciles`, as cells by levels."""
        indices, bound = np.arange(len(deciles)), np.full(len(deciles), np.inf)
        return cls(tuple(range(10, 100, 10)), deciles, indices * 0, indices, -bound, bound)

    def get_quantiles(self, groups: SeriesGroups, cells: Rows) -> Floats:
        """Return the quantiles of each group's sum, as groups by `cells` by levels.

        A set of series that has a stored band gets exactly that band.
        """
        partition, panel = groups.partition, self.panel
        if groups.is_total and not (panel and len(partition.codes) == 1):
            return self.total[None, cells]
        if panel is None:
            return np.full((partition.count, len(cells), len(self.levels)), np.nan)
        quantiles = panel.series[partition.first_indices[:, None], cells]
        is_pending = partition.sizes > 1
        if is_pending.any() and panel.groups is not None:
            codes = panel.group_codes
            first_codes = codes[partition.first_indices]
            is_stored = (
                is_pending
                & (
                    partition.reduce(np.fmin, codes.astype(float))
                    == partition.reduce(np.fmax, codes.astype(float))
                )
                & (np.bincount(codes)[first_codes] == partition.sizes)
            )
            quantiles[is_stored] = panel.groups[first_codes[is_stored, None], cells]
            is_pending &= ~is_stored
        if is_pending.any():
            quantiles[is_pending] = self._sum_series(panel, partition, is_pending, cells)
        return quantiles

    def _sum_series(
        self, panel: PanelBands, partition: Partition, is_selected: Mask, cells: Rows
    ) -> Floats:
        """Return the quantiles of the selected groups' sums, from those of their members."""
        assert self.errors
        members = np.flatnonzero((partition.codes >= 0) & is_selected[partition.codes])
        level = Level((), (np.cumsum(is_selected) - 1)[partition.codes[members]])
        return sum_quantiles(
            level,
            panel.point[members[:, None], cells],
            panel.series[members[:, None], cells],
            self.levels,
            self.errors.series[members],
            is_centred=panel.is_centred,
        )
