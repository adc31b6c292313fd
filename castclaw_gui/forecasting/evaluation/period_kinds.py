"""The kinds of special period of a series: those about which its recent windows say little."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import DAY_SECONDS, ONE_DAY, ONE_MONTH, Mask, Rows
from castclaw_gui.domain.scope import Condition, Scope
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluation.ordinary_levels import (
    OrdinaryLevels,
    get_cycle_length,
    is_daily_or_finer,
)

MAX_SPECIAL_FRACTION = 1 / 3
"""A column marks special periods only if it has its usual value in all other rows."""
MAX_COLUMN_COUNT = 30
MIN_MONTH_DAY_EFFECT, MIN_MONTH_DAY_COUNT = 0.1, 3
"""A day of the month is special if it mostly differs by this fraction, over so many months."""
MIN_MONTH_FRACTION = 0.7
"""The fraction of the months in which it must differ, in the same direction."""
MIN_SEASON_DAY_COUNT, MAX_SEASON_DAY_COUNT = 28, 270
"""The horizons, in days, whose season counts as a kind of period."""

Days = npt.NDArray[np.datetime64]
KindCode = Literal["holiday", "event", "driver", "month_day", "eve", "season"]


@dataclass(frozen=True, eq=False)
class PeriodKind:
    """A set of like periods, past and future."""

    code: KindCode
    name: str
    """A plural noun phrase for the analyst."""
    scope: Scope
    mask: Mask
    """Whether each row is of this kind."""


@dataclass(frozen=True, eq=False)
class SpecialPeriods:
    """The special periods of a task's rows. Finding them reads the target before `anchor` only."""

    task: Task
    dataset: Dataset
    holidays: Callable[[str], Mask]
    """For a country, whether each row is a public holiday."""
    anchor: int
    horizon_rows: Rows
    """The rows of the run's own window."""
    row_count: int
    _levels_by_mask: dict[bytes, OrdinaryLevels] = field(default_factory=dict, init=False)

    @cached_property
    def days(self) -> Days:
        """The local date of each row."""
        times = self.dataset.grid.get_wall_times(np.arange(self.row_count))
        return np.asarray(times.to_numpy().astype("M8[D]"))

    @cached_property
    def kinds(self) -> list[PeriodKind]:
        """Every kind but the season. A row that is of several counts for the first."""
        kinds = list(self._generate_column_kinds())
        if self.task.country and is_daily_or_finer(self.dataset.grid):
            holidays = self.holidays(self.task.country)
            is_eve = np.isin(self.days, np.unique(self.days[holidays]) - ONE_DAY) & ~holidays
            kinds = [
                PeriodKind("holiday", "holidays", Scope(holidays=True), holidays),
                *kinds,
                self._create_dated_kind("eve", "eves of holidays", is_eve),
            ]
        if is_daily_or_finer(self.dataset.grid):
            mask = self._find_month_days(_combine_masks(kinds, self.row_count))
            kinds.append(self._create_dated_kind("month_day", "special days of the month", mask))
        return [kind for kind in kinds if kind.mask.any()]

    @cached_property
    def mask(self) -> Mask:
        """Whether each row is of any of `kinds`."""
        return _combine_masks(self.kinds, self.row_count)

    @cached_property
    def ordinary_levels(self) -> OrdinaryLevels:
        """The target's levels without the special rows."""
        return self._get_levels(self.mask)

    @cached_property
    def horizon_kinds(self) -> list[PeriodKind]:
        """The kinds that the run's own window holds, then its season if it is long."""
        rows, grid = self.horizon_rows, self.dataset.grid
        kinds = [kind for kind in self.kinds if kind.mask[rows].any()]
        day_count = len(rows) * grid.step_seconds / DAY_SECONDS
        if grid.unit != "month" and MIN_SEASON_DAY_COUNT <= day_count <= MAX_SEASON_DAY_COUNT:
            mask = np.mod((self.days - self.days[rows[0]]).astype(float), 365.25) < day_count
            kinds.append(self._create_dated_kind("season", "days of this season", mask))
        return kinds

    def compute_daily_means(
        self, rows: Rows, ordinary_levels: OrdinaryLevels
    ) -> tuple[Days, Floats, Floats]:
        """Return the dates of the past `rows`, and on each the mean actual and ordinary level."""
        actual = self._get_open_values(rows)
        levels = ordinary_levels.get_levels(rows, rows)
        is_known = ~np.isnan(actual + levels)
        days, indices, counts = np.unique(
            self.days[rows[is_known]], return_inverse=True, return_counts=True
        )
        actual, levels = (np.bincount(indices, v[is_known]) / counts for v in (actual, levels))
        return days, actual, levels

    @cached_property
    def daily_changes(self) -> tuple[Days, Floats]:
        """The ordinary past dates, and each one's relative departure from its ordinary level."""
        return self._compute_daily_changes(self.mask)

    def _compute_daily_changes(self, is_special: Mask) -> tuple[Days, Floats]:
        rows = np.flatnonzero(~is_special[: self.anchor])
        days, actual, levels = self.compute_daily_means(rows, self._get_levels(is_special))
        is_open = levels != 0
        return days[is_open], (actual - levels)[is_open] / np.abs(levels[is_open])

    def _get_open_values(self, rows: Rows) -> Floats:
        """Return the target at `rows`, with NaN in a closed season, whose zeros are no holidays."""
        values = self.dataset.get_values(self.task.target, rows)
        if self.task.closed and self.task.closed.yearly:
            values[self.task.closed.get_mask(self.dataset.grid, rows)] = np.nan
        return values

    def _get_levels(self, is_special: Mask) -> OrdinaryLevels:
        if (key := is_special.tobytes()) not in self._levels_by_mask:
            values = np.where(is_special, np.nan, self._get_open_values(np.arange(self.row_count)))
            self._levels_by_mask[key] = OrdinaryLevels(values, get_cycle_length(self.dataset.grid))
        return self._levels_by_mask[key]

    def _create_dated_kind(self, code: KindCode, name: str, mask: Mask) -> PeriodKind:
        days = tuple(np.unique(self.days[mask]).tolist())
        return PeriodKind(code, name, Scope(event=name, days=days), mask)

    def _generate_column_kinds(self) -> Iterator[PeriodKind]:
        """Yield a kind for each side on which a known column rarely leaves its usual value."""
        task, cycle = self.task, get_cycle_length(self.dataset.grid)
        names = (*task.calendar_columns, *task.known[:MAX_COLUMN_COUNT])
        # The total of a panel's group has no columns but the target.
        for name in filter(self.dataset.columns.__contains__, names):
            values = self.dataset.get_values(name, np.arange(self.row_count))
            past = values[: self.anchor][~np.isnan(values[: self.anchor])]
            usual = float(np.median(past)) if len(past) else np.nan
            if not len(past) or np.mean(past != usual) > MAX_SPECIAL_FRACTION:
                continue
            sides: dict[Literal["high", "low"], Mask] = {
                "high": values > usual,
                "low": values < usual,
            }
            for side, mask in sides.items():
                # Weekends and nights recur in every week, so the recent windows hold them.
                if cycle > 1 and np.sum(mask[cycle:] & mask[:-cycle]) > 0.9 * mask.sum():
                    continue
                if name in task.calendar_columns:
                    yield self._create_dated_kind("event", name.removesuffix(" (calendar)"), mask)
                else:
                    condition = Condition(column=name, side=side, threshold=usual)
                    phrase = f"periods {condition.describe()}"
                    yield PeriodKind("driver", phrase, Scope(condition=condition), mask)

    def _find_month_days(self, is_special: Mask) -> Mask:
        """Return the rows on those days of the month on which the target nearly always departs."""
        days, changes = self._compute_daily_changes(is_special)
        mask = np.zeros(self.row_count, bool)
        if not len(days):
            return mask
        threshold = max(MIN_MONTH_DAY_EFFECT, 3 * float(np.median(np.abs(changes))))
        signs = np.sign(changes) * (np.abs(changes) > threshold)
        for past_indices, indices in zip(*map(_index_month_days, (days, self.days)), strict=True):
            counts, sums = (np.bincount(past_indices, weights, 32) for weights in (None, signs))
            is_consistent = np.abs(sums) >= MIN_MONTH_FRACTION * counts
            mask |= (is_consistent & (counts >= MIN_MONTH_DAY_COUNT))[indices]
        return mask


def _index_month_days(days: Days) -> tuple[Rows, Rows]:
    """Return each date's distance in days from the start of its month, and from its end."""
    months = days.astype("M8[M]")
    return (days - months).astype(np.int64), ((months + ONE_MONTH).astype("M8[D]") - days).astype(
        np.int64
    )


def _combine_masks(kinds: list[PeriodKind], row_count: int) -> Mask:
    return np.asarray(np.any([np.zeros(row_count, bool), *(kind.mask for kind in kinds)], axis=0))


def is_special_scope(scope: Scope) -> bool:
    """Return whether `scope` selects periods that recent windows may not hold."""
    return bool(scope.holidays or scope.days or scope.months or scope.condition)
