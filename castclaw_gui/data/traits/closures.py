"""Detects the hours, weekdays and seasons in which a series is regularly zero or missing.

A closure must recur, begin and end at the same times, and be unlikely at the rate at which the
series is zero or missing while open. An outage, a gap or sparse demand fails one of these tests.
"""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.data.cells.headings import classify_heading, split_words
from castclaw_gui.domain.calendars.closed_periods import (
    WEEK_SECONDS,
    YEAR_DAY_COUNT,
    ClosedPeriods,
    get_midpoints,
    get_week_seconds,
    get_year_days,
)
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, ONE_DAY, YEAR_SECONDS, Grid, Mask, Rows

HISTORY_YEAR_COUNT = 5
HISTORY_WEEK_COUNT = 52
RECENT_WEEK_COUNT = 6
"""Times that had no row in so many weeks are closed, even if they were open before."""
MAX_ROW_COUNT = 3_000_000
MAX_EXCEPTION_RATE = 0.1
"""A closed time of the week may have been open in this fraction of weeks."""
MIN_OPEN_RATE = 0.5
"""The times next to a closure have a non-zero value at least this often."""
MIN_SEASON_DAY_COUNT = 7
SIGNIFICANCE_LEVEL = 0.001
MONTH_STARTS = np.arange("2000-01", "2001-01", dtype="M8[M]").astype("M8[D]")
_STATE_WORD_TEXT = (
    "price prices preis prix precio close bid ask quote index temperature temp temperatur "
    "humidity pressure balance level stock inventory 价格 温度"
)
STATE_WORDS = frozenset(_STATE_WORD_TEXT.split())
"""A quantity with such a name still has a value while nothing is recorded."""

Ranges = tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class _History:
    """The wall-clock times and the values of consecutive rows, or of a selection of them."""

    times: np.ndarray
    values: Floats

    @property
    def is_active(self) -> Mask:
        return np.asarray(np.nan_to_num(self.values) != 0)

    def filter_rows(self, mask: Mask) -> _History:
        return _History(self.times[mask], self.values[mask])


def detect_closed_periods(values: Floats, grid: Grid, start: int = 0) -> ClosedPeriods | None:
    """Return the closed periods of `values`, which begin at row `start` of `grid`, or None."""
    row_count = min(MAX_ROW_COUNT, int(HISTORY_YEAR_COUNT * YEAR_SECONDS / grid.step_seconds) + 1)
    first = max(len(values) - len(np.trim_zeros(~np.isnan(values), "f")), len(values) - row_count)
    is_active = np.nan_to_num(values[first:]) != 0
    if is_active.all() or np.count_nonzero(is_active) < 4 or not grid.seasons:
        return None
    rows = start + np.arange(first, len(values))
    history = _History(get_midpoints(grid, rows), values[first:])

    def exclude_closures(closed: ClosedPeriods) -> _History:
        return history.filter_rows(~closed.contains_times(history.times))

    yearly = _detect_seasons(history, grid)
    weekly = _detect_week_ranges(exclude_closures(ClosedPeriods(yearly=yearly)), grid)
    if weekly:
        # A closed weekday is no evidence of where a season begins.
        yearly = _detect_seasons(exclude_closures(ClosedPeriods(weekly=weekly)), grid)
    return ClosedPeriods(weekly=weekly, yearly=yearly) if weekly or yearly else None


def _list_runs(mask: Mask) -> list[tuple[int, int]]:
    """Return the start and the exclusive end of each run of true values in `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _list_circular_runs(mask: Mask) -> list[Rows]:
    """Return the indices of each run of true values, where the end of `mask` joins its start."""
    shift = int(np.argmin(mask))
    return [(np.arange(*run) + shift) % len(mask) for run in _list_runs(np.roll(mask, -shift))]


def _is_significant(inactive_count: int, is_active_when_open: Mask, trial_count: float) -> bool:
    """Return whether `inactive_count` inactive rows are unlikely in any of `trial_count` trials."""
    count = np.count_nonzero(~is_active_when_open)
    # The open rows were selected for being active, so the rate is raised by two standard errors.
    rate = (count + 2 * np.sqrt(count) + 0.5) / (len(is_active_when_open) + 1)
    return bool(inactive_count * np.log(rate) < np.log(SIGNIFICANCE_LEVEL / trial_count))


@dataclass(frozen=True, eq=False)
class _WeekTable:
    """Masks of weeks by times of the week. The latest week is first."""

    slots: Rows
    """The number of steps from Monday 00:00 to each column."""
    is_observed: Mask
    is_active: Mask
    is_zero: Mask

    @classmethod
    def from_history(cls, history: _History, step: int) -> _WeekTable:
        seconds = history.times.astype(np.int64)
        ages = (seconds[-1] - seconds) // WEEK_SECONDS
        # A week without any activity is an outage or a holiday, and says nothing about the hours.
        is_used = np.isin(ages, np.unique(ages[history.is_active])[:HISTORY_WEEK_COUNT])
        history = history.filter_rows(is_used)
        weeks = np.unique(ages[is_used], return_inverse=True)[1]
        slots, columns = np.unique(get_week_seconds(history.times) // step, return_inverse=True)
        tables = np.zeros((3, weeks.max() + 1, len(slots)), bool)
        masks = np.ones(len(weeks), bool), history.is_active, history.values == 0
        for table, mask in zip(tables, masks, strict=True):
            table[weeks[mask], columns[mask]] = True
        return cls(slots, *tables)

    def get_active_rates(self, week_count: int | None = None) -> Floats:
        """Return how often each column was active in the last `week_count` weeks."""
        counts = self.is_observed[:week_count].sum(axis=0)
        return np.asarray(self.is_active[:week_count].sum(axis=0) / np.maximum(counts, 1))


def _mask_closed_columns(table: _WeekTable, steps_per_day: int) -> Mask:
    """Return the columns of `table` that are inactive but for exceptions, or lately absent."""
    rates, counts = table.get_active_rates(), table.is_observed.sum(axis=0)
    has_consecutive_weeks = (table.is_active[1:] & table.is_active[:-1]).any(axis=0)
    is_closed: Mask = (rates <= MAX_EXCEPTION_RATE) & ~has_consecutive_weeks
    # Models follow zeros by themselves, but would fill absent rows in from the earlier hours.
    is_absent = table.is_observed & ~table.is_active & ~table.is_zero
    is_closed |= is_absent[:RECENT_WEEK_COUNT].sum(axis=0) == RECENT_WEEK_COUNT
    is_closed |= is_absent[:2].all(axis=0) & (rates <= 0.25)
    is_closed &= counts >= (2 if steps_per_day > 1 else 3)
    # A few days suffice for a time of day that is closed on all of them.
    clocks = table.slots % steps_per_day
    is_always_closed = (np.bincount(clocks, rates) == 0) & (np.bincount(clocks, counts) >= 5)
    return np.asarray(is_closed | is_always_closed[clocks])


def _detect_week_ranges(history: _History, grid: Grid) -> Ranges:
    """Return the closed ranges of the week, in seconds since Monday 00:00."""
    step = grid.step if grid.unit == "second" else DAY_SECONDS
    if (grid.unit != "second" and grid.frequency != "P1D") or DAY_SECONDS % step:
        return ()
    table = _WeekTable.from_history(history, step)
    week_count = len(history.times) * grid.step_seconds / WEEK_SECONDS
    if len(table.is_active) < min(week_count / 3, HISTORY_WEEK_COUNT):
        return ()  # Rare events, such as holidays, may favour a weekday.
    is_closed = _mask_closed_columns(table, DAY_SECONDS // step)
    rates, recent_rates = table.get_active_rates(), table.get_active_rates(RECENT_WEEK_COUNT)
    was_open = ~is_closed | (rates > MAX_EXCEPTION_RATE)
    is_active_when_open = table.is_active[table.is_observed & was_open]
    if is_closed.all() or is_active_when_open.mean() < MIN_OPEN_RATE:
        return ()
    is_inactive = table.is_observed & ~table.is_active
    # A time that used to be open counts only since it last was.
    is_inactive &= (rates <= MAX_EXCEPTION_RATE) | ~np.logical_or.accumulate(table.is_active)
    closed_slots = np.zeros(WEEK_SECONDS // step, bool)
    for run in _list_circular_runs(is_closed):
        neighbours = [run[0] - 1, (run[-1] + 1) % len(is_closed)]
        edge_rates = rates[neighbours]
        if not table.is_zero[:, run].any():
            edge_rates = np.maximum(edge_rates, recent_rates[neighbours])
        closed_slots[table.slots[run]] = edge_rates.min() >= MIN_OPEN_RATE and _is_significant(
            int(is_inactive[:, run].sum()), is_active_when_open, len(is_closed)
        )
    return tuple((first * step, end * step) for first, end in _list_runs(closed_slots))


def _detect_seasons(history: _History, grid: Grid) -> Ranges:
    """Return the closed ranges of the year, in days of the year."""
    days, day_indices = np.unique(history.times.astype("M8[D]"), return_inverse=True)
    is_active = np.bincount(day_indices, history.is_active) > 0
    if days[-1] - days[0] < 365 * ONE_DAY or is_active.all():
        return ()
    year_days, step_days = get_year_days(days), max(1.0, grid.step_seconds / DAY_SECONDS)
    counts = np.bincount(year_days, minlength=YEAR_DAY_COUNT)
    is_next_active = is_active[1:][is_active[:-1]]
    is_persistent = is_next_active.mean() > 0.6
    if is_persistent and step_days < 2:
        is_active &= ~_mask_stray_days(is_active, year_days)
    is_open = np.bincount(year_days, is_active, YEAR_DAY_COUNT) > 0.25 * counts
    is_open[year_days[is_active & (days > days[-1] - 365 * ONE_DAY)]] = True
    is_active_when_open = is_active[is_open[year_days]]
    if (
        counts[is_open].min(initial=2) < 2
        or is_active_when_open.sum() <= 0.9 * counts[is_open].sum()
    ):
        # Sparse demand makes days look open by chance. The days after an active one are unbiased.
        if not is_persistent:
            return ()
        is_active_when_open = is_next_active
    # A week is closed by its middle day, but seasons are set by the date that labels it.
    month_starts = get_year_days(MONTH_STARTS + 3 * (grid.frequency == "P1W") * ONE_DAY)
    closed_days = np.zeros(YEAR_DAY_COUNT, bool)
    for gap in _list_circular_runs(~is_open):
        if len(gap) < MIN_SEASON_DAY_COUNT or not counts[gap].any():
            continue
        run = _trim_unobserved_days(gap, counts[gap] > 0, month_starts)
        is_inside = np.isin(year_days, run)
        inactive_count = int(np.count_nonzero(is_inside & ~is_active))
        closed_days[run] = (
            len(run) >= MIN_SEASON_DAY_COUNT
            and _is_significant(inactive_count, is_active_when_open, 365 / step_days)
            and _has_recurring_edges(run, year_days, is_active, is_inside, step_days)
        )
    if grid.unit == "month":
        months = np.searchsorted(get_year_days(MONTH_STARTS), np.arange(YEAR_DAY_COUNT), "right")
        closed_days = closed_days[get_year_days(MONTH_STARTS)[months - 1] + 15]
    return tuple(_list_runs(closed_days))


def _mask_stray_days(is_active: Mask, year_days: Rows) -> Mask:
    """Return the days that are active in only one year, and on their own within a month."""
    is_unique = np.bincount(year_days, is_active)[year_days] == 1
    return np.asarray(is_unique & (np.convolve(is_active, np.ones(31))[15:-15] <= 2))


def _trim_unobserved_days(gap: Rows, is_observed: Mask, month_starts: Rows) -> Rows:
    """Return the closed part of `gap`, whose first and last days may never have had a row.

    An edge among such days is put at one of `month_starts`, or else halfway.
    """
    observed = np.flatnonzero(is_observed)
    is_month_start = np.isin(np.append(gap, (gap[-1] + 1) % YEAR_DAY_COUNT), month_starts)
    first, end = (
        next(iter(indices[is_month_start[indices]]), indices[len(indices) // 2])
        for indices in (np.arange(observed[0] + 1), np.arange(observed[-1] + 1, len(gap) + 1))
    )
    return gap[first:end]


def _has_recurring_edges(
    run: Rows, year_days: Rows, is_active: Mask, is_inside: Mask, step_days: float
) -> bool:
    """Return whether the inactive spells over the days `run` begin and end near its edges.

    One outage has two such edges, so a closure needs a third.
    """
    tolerance = min(0.15 * len(run), 30) + 3 + step_days

    def is_near(index: int, year_day: int, max_distance: float = tolerance) -> bool:
        distance = (year_days[index] - year_day) % YEAR_DAY_COUNT
        return bool(min(distance, YEAR_DAY_COUNT - distance) <= max_distance)

    matches = []
    for first, end in _list_runs(~is_active):
        if is_inside[first:end].any():
            matches += [is_near(first, run[0])] * (first > 0)
            matches += [is_near(end - 1, run[-1])] * (end < len(is_active))
    match_count = sum(matches)
    # A file that holds only the open seasons begins with one, and the closure before it is unseen.
    if is_active[0] and is_near(0, run[-1], 3 + step_days) and len(run) >= 60:
        match_count += len(run) >= 180 or (is_active[-1] and is_near(-1, run[0], 3 + step_days))
    return match_count >= 3 and matches.count(False) <= (match_count - 2) // 2


def propose_closed_periods(
    name: str, values: Floats, grid: Grid, is_cumulative: bool
) -> ClosedPeriods | None:
    """Return the closed periods of the column `name`, with what it does while closed, or None."""
    closed = detect_closed_periods(values, grid)
    is_state = "amount" not in classify_heading(name) and STATE_WORDS & set(split_words(name))
    if closed is None or not (is_state or is_cumulative):
        return closed
    closed_values = values[closed.get_mask(grid, np.arange(len(values)))]
    return closed.model_copy(update={"holds_value": not (closed_values == 0).any()})


def fill_closed_rows(values: Floats, grid: Grid, closed: ClosedPeriods | None) -> Floats:
    """Return `values` with 0 in each closed row that is missing between its first and last."""
    if closed is None or closed.holds_value:
        return values
    is_observed = ~np.isnan(values)
    is_inside = (
        np.logical_or.accumulate(is_observed) & (np.logical_or.accumulate(is_observed[::-1])[::-1])
    )
    is_closed = closed.get_mask(grid, np.arange(len(values)))
    return np.where(is_closed & is_inside & ~is_observed, 0.0, values)
