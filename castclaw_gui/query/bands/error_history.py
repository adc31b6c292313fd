"""The validation errors of a version, and the dependence that they show."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.query.bands.copula import Ranks, draw_ranks
from castclaw_gui.query.partition import divide_or_nan

type Level = Literal["series", "group", "total"]
MAX_POOLED_SERIES_COUNT = 200
MAX_WINDOW_COUNT = 120


@dataclass(frozen=True, eq=False)
class ErrorHistory:
    """Actual minus forecast on the validation windows, which all end before the forecast."""

    series: Floats
    """Series by windows by steps."""
    total: Floats
    """Windows by steps."""
    total_quantiles: Floats
    origins: Rows
    _ranks: dict[tuple[Level, int], Ranks] = field(default_factory=dict)

    def get_ranks(self, level: Level, step_count: int) -> Ranks:
        """Return each path's rank at each step, for a sum of series of the size `level`."""
        key = level, max(step_count, self.total.shape[1])
        if key not in self._ranks:
            width = self.total_quantiles[..., -1] - self.total_quantiles[..., 0]
            total = (self.total if np.isnan(width).all() else divide_or_nan(self.total, width))[
                None
            ]
            series = self.series[:: len(self.series) // MAX_POOLED_SERIES_COUNT + 1]
            samples = {"series": [series], "group": [series, total], "total": [total]}[level]
            recent = slice(-MAX_WINDOW_COUNT, None)
            self._ranks[key] = draw_ranks(
                [errors[:, recent] for errors in samples], self.origins[recent], key[1]
            )
        return self._ranks[key]
