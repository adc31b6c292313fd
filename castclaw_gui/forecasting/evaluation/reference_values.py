"""What the history alone suggests for each period of a forecast: a day, or a longer step."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from castclaw_gui.domain.dataset import Floats, take_rows
from castclaw_gui.domain.grid import DAY_SECONDS, ONE_MONTH, YEAR_SECONDS, Mask, Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluation.ordinary_levels import (
    CYCLE_COUNT,
    compute_median,
    get_cycle_length,
    is_daily_or_finer,
)
from castclaw_gui.forecasting.evaluation.period_kinds import PeriodKind, SpecialPeriods

YEAR_COUNT = 4
MAX_GROWTH_RATIO = 3.0
"""A past year whose level differs by more is no reference."""
MIN_SIZE_FRACTION = 0.2
"""A distance is relative to at least this fraction of the recent mean magnitude."""
MAX_SHIFT_COUNT, MAX_SHIFTED_CELL_COUNT = 200, 100_000
"""Limit the past origins at which the references' own errors are measured."""
MAX_SIMILAR_COUNT = 30
MAX_NEGATIVE_FRACTION = 0.03
MIN_SAMPLE_COUNT = 10
"""The past distances that are needed to tell the usual one."""
MAX_EXTREME_RATIO = 6.0
"""Limits the extreme distance, as a multiple of the usual one, since outliers inflate it."""


class ReferenceNoise(NamedTuple):
    """Distances of references from past actuals; infinite where there are too few to tell."""

    level: float
    """The usual distance of the ordinary level, in the window's first cycle."""
    year: float
    """The usual distance of the year before."""
    extreme: float
    """The distance that the better of the two hardly ever exceeds."""


def _compute_quantiles(distances: Floats) -> Floats:
    """Return the usual and the extreme one of `distances`."""
    known = distances[~np.isnan(distances)]
    return np.quantile(known, (0.8, 0.98)) if len(known) >= MIN_SAMPLE_COUNT else np.full(2, np.inf)


@dataclass(frozen=True, eq=False)
class ReferenceValues:
    """References for the run's own window. Arrays end in an axis of periods.

    A shift moves the origin and the window that many rows into the past.
    """

    periods: SpecialPeriods

    @cached_property
    def history(self) -> Floats:
        """The target before the origin."""
        return self.periods.dataset.columns[self.periods.task.target][: self.periods.anchor]

    @cached_property
    def starts(self) -> Rows:
        """The index of each period's first step in the window."""
        return np.unique(self.periods.days[self.periods.horizon_rows], return_index=True)[1]

    @cached_property
    def sizes(self) -> Rows:
        """The number of steps of each period."""
        return np.diff(self.starts, append=len(self.periods.horizon_rows))

    @cached_property
    def levels(self) -> Floats:
        """The ordinary level of each period."""
        return np.asarray(self.get_levels(np.zeros(1, np.int64))[0])

    def _list_past_shifts(self) -> Rows:
        """Return shifts by whole days, spread over up to three years or 200 steps."""
        step = max(1, round(DAY_SECONDS / self.periods.dataset.grid.step_seconds))
        span = min(len(self.history), max(3 * self.year_shifts[0][0], MAX_SHIFT_COUNT)) // step
        count = np.clip(
            MAX_SHIFTED_CELL_COUNT // len(self.periods.horizon_rows), 8, MAX_SHIFT_COUNT
        )
        return np.unique(np.linspace(1, max(span, 1), count).astype(np.int64)) * step

    @cached_property
    def _is_signed(self) -> bool:
        """Whether levels are compared by difference. A price's few negative hours do not count."""
        return bool(np.mean(self.history < 0) > MAX_NEGATIVE_FRACTION)

    @cached_property
    def _min_size(self) -> float:
        recent = self.history[-max(self.year_shifts[0][0], 4) :]
        return max(MIN_SIZE_FRACTION * float(np.nan_to_num(compute_mean(np.abs(recent)))), 1e-300)

    def compute_distance(self, first: Floats, second: Floats) -> Floats:
        """Return the difference as a fraction of the larger magnitude."""
        size = np.maximum(np.maximum(np.abs(first), np.abs(second)), self._min_size)
        return np.asarray(np.abs(first - second) / size)

    def aggregate_steps(self, values: Floats) -> Floats:
        """Return each period's mean of `values`, or NaN if over a quarter of its steps are NaN."""
        counts = np.add.reduceat(~np.isnan(values) * 1, self.starts, axis=-1)
        sums = np.add.reduceat(np.nan_to_num(values), self.starts, axis=-1)
        return np.where(counts >= 0.75 * self.sizes, sums / np.maximum(counts, 1), np.nan)

    def get_actuals(self, shifts: Rows) -> Floats:
        """Return the actuals of the shifted windows, with NaN for a closed period."""
        rows = self.periods.horizon_rows - shifts[:, None]
        actuals = self.aggregate_steps(take_rows(self.history, rows))
        return np.where(self.get_closed_mask(rows), np.nan, actuals)

    def get_closed_mask(self, rows: Rows) -> Mask:
        """Return whether each period of the windows `rows` is closed in all of its steps."""
        closed, grid = self.periods.task.closed, self.periods.dataset.grid
        is_closed = closed.get_mask(grid, rows) if closed else np.zeros(rows.shape, bool)
        return np.logical_and.reduceat(is_closed, self.starts, axis=-1)

    def get_levels(self, shifts: Rows) -> Floats:
        """Return the ordinary levels of the shifted windows, as known at their origins."""
        rows, origins = self.periods.horizon_rows, self.periods.anchor - shifts[:, None]
        levels = self.periods.ordinary_levels.get_levels(rows - shifts[:, None], origins)
        return self.aggregate_steps(np.where(origins > 0, levels, np.nan))

    @cached_property
    def year_shifts(self) -> list[Rows]:
        """The shifts to earlier years: to the nearest weekday, then to the date if that differs."""
        grid, year_counts = self.periods.dataset.grid, np.arange(1, YEAR_COUNT + 1)
        if not is_daily_or_finer(grid):
            shifts = np.round(year_counts * YEAR_SECONDS / grid.step_seconds)
            return [np.maximum(shifts, year_counts).astype(np.int64)]
        day = self.periods.days[self.periods.horizon_rows[0]]
        month = day.astype("M8[M]")
        earlier = month - 12 * year_counts * ONE_MONTH + (day - month)
        day_counts = np.busday_count(earlier, day, weekmask=grid.weekmask)
        by_date = day_counts * (DAY_SECONDS / grid.step if grid.unit == "second" else 1)
        cycle = get_cycle_length(grid)
        return [np.round(by_date / size).astype(np.int64) * size for size in (cycle, 1)]

    @cached_property
    def years(self) -> list[Floats]:
        """For each of `year_shifts`, the values of those years at the current level."""
        return [self.project_actuals(shifts, np.zeros(1, np.int64)) for shifts in self.year_shifts]

    @cached_property
    def noise(self) -> ReferenceNoise:
        """The distances of the references from the actuals, at past origins."""
        shifts, rows = self._list_past_shifts(), self.periods.horizon_rows
        actuals = np.where(self.get_special_mask(shifts), np.nan, self.get_actuals(shifts))
        level = self.compute_distance(actuals, self.get_levels(shifts))
        year = self.compute_distance(
            actuals, self.project_actuals(shifts + self.year_shifts[0][0], shifts)
        )
        is_near = rows[self.starts] - rows[0] < get_cycle_length(self.periods.dataset.grid)
        near, level_quantiles, year_quantiles = map(
            _compute_quantiles, (level[:, is_near], level, year)
        )
        usual, extreme = np.minimum(level_quantiles, year_quantiles)
        return ReferenceNoise(
            near[0], min(year_quantiles[0], 1.5 * near[0]), min(extreme, MAX_EXTREME_RATIO * usual)
        )

    def project_actuals(self, source_shifts: Rows, shifts: Rows) -> Floats:
        """Return the actuals at `source_shifts`, moved to the level of the windows at `shifts`.

        A period is NaN unless it is of the same kind, or ordinary, in both windows.
        """
        actuals = self.get_actuals(source_shifts)
        source_levels, levels = self.get_levels(source_shifts), self.get_levels(shifts)
        if self._is_signed:
            projected = actuals + levels - source_levels
        else:
            with np.errstate(invalid="ignore", divide="ignore"):
                ratios = np.where(levels == source_levels, 1, levels / source_levels)
            is_valid = (ratios <= MAX_GROWTH_RATIO) & (ratios >= 1 / MAX_GROWTH_RATIO)
            projected = actuals * np.where(is_valid, ratios, np.nan)
        is_alike = self._get_kind_ranks(source_shifts) == self._get_kind_ranks(shifts)
        return np.where(is_alike, projected, np.nan)

    def get_special_mask(self, shifts: Rows) -> Mask:
        """Return whether each period of the shifted windows has a special step."""
        return self._get_kind_ranks(shifts) > 0

    def _get_kind_ranks(self, shifts: Rows) -> Rows:
        """Return each period's first kind, counted from the last kind; 0 if it is ordinary."""
        rows = np.maximum(self.periods.horizon_rows - shifts[:, None], 0)
        ranks = np.zeros(rows.shape, np.int64)
        for rank, kind in enumerate(reversed(self.periods.kinds), 1):
            ranks[kind.mask[rows]] = rank
        return np.maximum.reduceat(ranks, self.starts, axis=-1)

    @cached_property
    def continuations(self) -> Floats:
        """The continuations of the last cycle, of the last day, and of twice the trend."""
        periods = self.periods
        history = np.where(periods.mask[: periods.anchor], np.nan, self.history)
        rows, cycle = periods.horizon_rows, get_cycle_length(periods.dataset.grid)
        last_cycle = take_rows(history, periods.anchor - cycle + (rows - periods.anchor) % cycle)
        last_rows = periods.anchor - 1 - np.arange(max(1, cycle // 7))
        last_levels = periods.ordinary_levels.get_levels(last_rows, last_rows)
        last_change = compute_mean(take_rows(history, last_rows) - last_levels)
        leads = rows[self.starts] - periods.anchor + 3 * cycle
        shift = max(1, min(int(leads[-1]), len(history) // 2) // cycle) * cycle
        slope = compute_mean(self.levels - self.get_levels(np.array([shift]))[0]) / shift
        continuations = self.levels + last_change, self.levels + 2 * slope * leads
        return np.array([self.aggregate_steps(last_cycle), *continuations])

    @cached_property
    def is_distant(self) -> Mask:
        """Whether each period is so far ahead that the season may have left the ordinary level."""
        leads = self.periods.horizon_rows[self.starts] - self.periods.anchor
        return np.asarray(leads >= CYCLE_COUNT * get_cycle_length(self.periods.dataset.grid))

    def compute_local_levels(self, forecast: Floats) -> Floats:
        """Return the ordinary levels; in distant periods, those of `forecast` around them."""
        grid, is_special = self.periods.dataset.grid, self.get_special_mask(np.zeros(1, np.int64))
        cycle = grid.weekmask.count("1") if is_daily_or_finer(grid) else 1
        neighbours = np.arange(len(forecast)) + cycle * np.array([[-2], [-1], [1], [2]])
        levels = compute_median(take_rows(np.where(is_special[0], np.nan, forecast), neighbours))
        return np.where(self.is_distant & ~np.isnan(levels), levels, self.levels)

    def project_similar_periods(self, kind: PeriodKind, target_levels: Floats) -> Floats:
        """Return `target_levels` with the effect of each of the latest past periods of `kind`.

        An entry is NaN unless the period is of that kind, and both or neither are on a weekend.
        """
        periods, grid = self.periods, self.periods.dataset.grid
        rows, horizon_rows = np.flatnonzero(kind.mask[: periods.anchor]), periods.horizon_rows
        if grid.unit == "second":
            is_same_time = np.isin(*(grid.get_wall_times(r).hour for r in (rows, horizon_rows)))
            rows = rows[is_same_time]
        past_days, actuals, levels = periods.compute_daily_means(rows, periods.ordinary_levels)
        latest = slice(-MAX_SIMILAR_COUNT, None)
        past_days, actuals, levels = past_days[latest], actuals[latest, None], levels[latest, None]
        if self._is_signed:
            projected = target_levels + actuals - levels
        else:
            projected = target_levels * actuals / np.where(levels > 0, levels, np.nan)
        is_alike = self.aggregate_steps(kind.mask[horizon_rows].astype(np.float64)) > 0.5
        if is_daily_or_finer(grid):
            days = periods.days[horizon_rows[self.starts]]
            is_alike = is_alike & (np.is_busday(past_days)[:, None] == np.is_busday(days))
        return np.where(is_alike, projected, np.nan)
