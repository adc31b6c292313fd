"""The inputs and the forecasts of one origin, on which the statements about products act."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.planning.products import ProductStatement
from castclaw_gui.forecasting.problem import DECILES
from castclaw_gui.panel.panel_task import Panel


@dataclass(frozen=True, eq=False)
class Window:
    """One window of a panel. `point` and `quantiles` are changed in place."""

    panel: Panel
    index: int
    statistical: Floats
    """The statistical forecast, as series by all windows by steps."""
    point: Floats
    """Series by steps."""
    quantiles: Floats
    """Series by steps by `levels`."""

    @property
    def origin(self) -> int:
        """The number of rows that the window may read."""
        return int(self.panel.evaluator.windows.origins[self.index])

    @property
    def rows(self) -> Rows:
        """The row of each step, or -1 for padding."""
        return np.asarray(self.panel.evaluator.windows.rows[self.index])

    @property
    def levels(self) -> Floats:
        """The levels of `quantiles`, from 0 to 1."""
        return np.append(DECILES, np.divide(self.panel.task.quantiles, 100))

    @property
    def seasons(self) -> tuple[int, ...]:
        """The calendar's cycles that are longer than one step."""
        return tuple(season for season in self.panel.evaluator.dataset.grid.seasons if season > 1)

    @cached_property
    def demand(self) -> Floats:
        """The demand before the origin, as series by rows."""
        return self.panel.lifecycles.demand[:, : self.origin]

    @cached_property
    def has_sold(self) -> Mask:
        """Whether each series had a sale before the origin."""
        return np.asarray(~np.isnan(self.demand).all(axis=1))

    def find_start_row(self, statement: ProductStatement) -> int:
        """Return the first row at or after the date of `statement`, or 0 if it has none."""
        start = statement.scope.start
        return max(self.panel.evaluator.dataset.grid.find_row(start), 0) if start else 0

    def get_closed_mask(self, series: int, rows: Rows) -> Mask:
        """Return whether the series at index `series` is closed, with no sales, at `rows`."""
        closed = self.panel.closures[series]
        if not closed or closed.holds_value:
            return np.zeros(len(rows), bool)
        return closed.get_mask(self.panel.evaluator.dataset.grid, rows)

    def clear_forecast(self, series: Rows | list[int], steps: Mask) -> None:
        """Set the point and the band of `series` to zero at `steps`."""
        cells = np.ix_(series, steps)
        self.point[cells], self.quantiles[cells] = 0, 0
