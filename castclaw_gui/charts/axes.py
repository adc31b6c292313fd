"""The x axes as plain data: what each x position means."""

from dataclasses import dataclass
from datetime import datetime

import numpy.typing as npt

from castclaw_gui.domain.grid import YEAR_SECONDS, Grid


@dataclass(frozen=True)
class TimeAxis:
    """An axis whose x is a grid row, so clock changes and weekends leave no gap or overlap."""

    grid: Grid

    @property
    def title(self) -> str:
        """The name of the time zone, or an empty string if the grid has none."""
        assumed = " (assumed)" * self.grid.zone_assumed
        return f"Time in {self.grid.zone}{assumed}" if self.grid.zone else ""

    def get_local_time(self, x: float) -> datetime:
        """Return the local time of the row nearest to `x`."""
        moment: datetime = self.grid.get_wall_times([self.clamp_row(x)])[0].to_pydatetime()
        return moment

    def format_label(self, x: float) -> str:
        """Return the formatted local time of the row nearest to `x`."""
        return self.format_labels([self.clamp_row(x)])[0]

    def format_labels(self, rows: npt.ArrayLike) -> list[str]:
        """Return the formatted local time of each of `rows`."""
        return list(self.grid.get_wall_times(rows).strftime(self.pattern))

    @property
    def pattern(self) -> str:
        """The `strftime` format of a label, no finer than the grid's step."""
        grid = self.grid
        if grid.unit == "second":
            return "%a %Y-%m-%d %H:%M" + ":%S" * bool(grid.step % 60)
        return "%a %Y-%m-%d" if grid.unit == "day" else "%b %Y" if grid.step % 12 else "%Y"

    def clamp_row(self, x: float) -> int:
        """Return the row nearest to `x` whose year is between 3 and 9990."""
        start = self.grid.start.year
        low, high = ((year - start) * YEAR_SECONDS / self.grid.step_seconds for year in (3, 9990))
        return round(min(max(x, min(low, 0)), high))


@dataclass(frozen=True)
class CategoryAxis:
    """An axis whose x is an index into `names`."""

    names: tuple[str, ...]
    title: str = ""

    def format_label(self, x: float) -> str:
        """Return the name nearest to `x`, or an empty string if `x` is out of range."""
        return self.names[round(x)] if 0 <= round(x) < len(self.names) else ""


Axis = TimeAxis | CategoryAxis
