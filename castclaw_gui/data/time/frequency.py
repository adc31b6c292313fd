"""Fits a regular grid to a file's times."""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.data.cells.text_table import Times, format_count
from castclaw_gui.data.time.time_zones import Instants, to_local_time, to_utc
from castclaw_gui.data.time.unequal_frequency import (
    PeriodHints,
    describe_periods,
    detect_unequal_periods,
    find_nearest_periods,
)
from castclaw_gui.domain.calendars.unequal_periods import UnequalPeriods
from castclaw_gui.domain.grid import DAY_SECONDS, FULL_WEEKMASK, ONE_DAY, Grid, Rows, get_month_end
from castclaw_gui.domain.read_options import Frequency
from castclaw_gui.system.errors import InvalidInputError

ROUND_STEPS = np.concatenate(
    [
        (1, 2, 5, 10, 15, 20, 30),
        np.multiply(60, (1, 2, 3, 5, 10, 15, 20, 30)),
        np.multiply(3600, (1, 2, 3, 4, 6, 8, 12)),
    ]
)
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class GridFit:
    """A grid, and the index on it of each table row."""

    grid: Grid
    rows: Rows
    is_aggregated: bool = False
    """Whether the times were irregular or finer than the grid, and so are grouped by period."""


def fit_grid(
    instants: Instants,
    frequency: Frequency | None,
    is_log: bool,
    hints: PeriodHints,
    notes: list[str],
) -> GridFit:
    """Return the grid that `instants` lie on, or one of `frequency` to aggregate them to.

    With `is_log`, no intraday step is inferred, however many minutes have a row.
    """
    times = instants.times
    distinct_times = times if (times[1:] > times[:-1]).all() else np.unique(times)
    if len(distinct_times) == 1:
        raise InvalidInputError(
            f"The file has only one date, {_format_time(distinct_times[0])},"
            " and a forecast needs a history."
        )
    _check_outlier_times(distinct_times)
    steps = np.diff(distinct_times).astype(np.int64)
    if np.median(steps) < 0.8 * DAY_SECONDS:
        native_fit = None if is_log else _fit_intraday_grid(instants, distinct_times, steps, notes)
    else:
        native_fit = _fit_calendar_grid(_to_wall_times(instants), hints, notes)
    if native_fit and frequency in (None, _get_frequency_name(native_fit.grid)):
        return native_fit
    return _fit_aggregation_grid(instants, frequency or _choose_frequency(distinct_times))


def fit_to_known_grid(grid: Grid, instants: Instants) -> GridFit | None:
    """Fit fewer than 10 times to consecutive steps of `grid`. Return None if they do not fit."""
    if len(instants.times) >= 10:
        return None
    times = instants.times if grid.zone else _to_wall_times(instants)
    if grid.zone and not instants.zone:
        times = to_utc(times, grid.zone)
    rows = grid.find_rows(times)
    grid_times = grid.get_times(rows).tz_convert(None) if grid.zone else grid.get_times(rows)
    if (grid_times != times).any() or (np.diff(np.unique(rows)) > 1).any():
        return None
    return GridFit(grid.model_copy(update={"start": times.min().item()}), rows - rows.min())


def _to_wall_times(instants: Instants) -> Times:
    return to_local_time(instants.times, instants.zone) if instants.zone else instants.times


def _get_frequency_name(grid: Grid) -> str | None:
    names = {
        "PT1H": "hour",
        "P1D": "day",
        "P1W": "week",
        "P1M": "month",
        "P3M": "quarter",
        "P1Y": "year",
    }
    return names.get(grid.frequency)


def _format_time(time: np.datetime64) -> str:
    return str(time).removesuffix("T00:00:00").replace("T", " ")


def _check_outlier_times(distinct_times: Times) -> None:
    edge_count = max(min(3, len(distinct_times) // 6), len(distinct_times) // 1000)
    if not edge_count:
        return
    span = distinct_times[-edge_count - 1] - distinct_times[edge_count]
    for edge_times, side_index in (
        (distinct_times[: edge_count + 1], 0),
        (distinct_times[: -edge_count - 2 : -1], 1),
    ):
        gaps = np.abs(np.diff(edge_times))
        # A late outlier would move the forecast origin, so the limit is lower at the end.
        if gaps.max() > max((10, 3)[side_index] * span, np.timedelta64(300, "D")):
            raise InvalidInputError(
                f"The date {_format_time(edge_times[gaps.argmax()])} lies far from the others,"
                " which are "
                f"around {_format_time(distinct_times[len(distinct_times) // 2])[:10]};"
                " correct or remove its row."
            )


def _compute_mode(steps: Rows) -> int:
    if (steps == steps[0]).all():
        return int(steps[0])
    sizes, counts = np.unique(steps, return_counts=True)
    return int(sizes[counts.argmax()])


def _find_base_step(steps: Rows) -> int:
    """Return the most frequent step, or a finer one that part of the file has."""
    modal_step = _compute_mode(steps)
    finer_steps = steps[steps < modal_step]
    if len(finer_steps) >= max(0.02 * len(steps), min(4, len(steps) // 4), 1):
        step = _compute_mode(finer_steps)
        if modal_step % step == 0 and np.mean(finer_steps % step == 0) > 0.9:
            return step
    return modal_step


def _fit_intraday_grid(
    instants: Instants, distinct_times: Times, steps: Rows, notes: list[str]
) -> GridFit | None:
    step = _find_base_step(steps)
    seconds = distinct_times.astype(np.int64)
    phase = _compute_mode(seconds % step)
    is_exact = np.mean(seconds % step == phase) >= 0.9 and (
        step in ROUND_STEPS or np.mean(steps == step) > 0.9
    )
    if not is_exact or np.mean(steps == step) < (0.6 if step <= 60 else 0.25):
        # A logger's timestamps have jitter around the step.
        step = int(ROUND_STEPS[np.abs(np.log(ROUND_STEPS / np.median(steps))).argmin()])
        if np.mean(np.abs(steps - step) <= 0.2 * step) < 0.6:
            return None
        angle = np.angle(np.exp(2j * np.pi * (seconds % step) / step).mean()) / (2 * np.pi)
        phase = 0 if abs(angle) < 0.25 else round(angle * step / 60) * 60
    all_seconds = instants.times.astype(np.int64) - phase
    slots = (all_seconds + step // 2) // step
    if moved_count := int((slots * step != all_seconds).sum()):
        notes.append(f"Moved {format_count(moved_count, 'time')} to the nearest regular step.")
    start = np.datetime64(int(slots.min()) * step + phase, "s").item()
    grid = Grid(
        start=start,
        unit="second",
        step=step,
        zone=instants.zone,
        zone_assumed=instants.is_zone_assumed,
    )
    return GridFit(grid, slots - slots.min())


def _fit_calendar_grid(wall: Times, hints: PeriodHints, notes: list[str]) -> GridFit | None:
    clocks = np.unique(wall.astype(np.int64) % DAY_SECONDS)
    if 1 < len(clocks) <= 2 and set(clocks) <= {0, 75_600, 79_200, 82_800}:
        wall = wall + 3 * 3600
        notes.append("Times just before midnight were taken as the next day's local midnight.")
    days = wall.astype("M8[D]")
    distinct_times = np.unique(days)
    if len(distinct_times) < 2:
        return None
    if periods := detect_unequal_periods(distinct_times, hints):
        return _fit_unequal_grid(days, periods, notes)
    steps = np.diff(distinct_times).astype(np.int64)
    months = np.diff(distinct_times.astype("M8[M]").astype(np.int64))
    is_four_weekly = (
        len(steps) > 1 and (steps == steps[0]).all() and steps[0] % 7 == 0 and steps[0] < 90
    )
    if np.median(steps) >= 27 and np.mean(months > 0) >= 0.9 and not is_four_weekly:
        return _fit_monthly_grid(days, distinct_times, notes)
    step = _find_base_step(steps)
    if step == 1 or (step < 7 and np.mean(steps % step == 0) < 0.9):
        return _fit_daily_grid(days, distinct_times, notes) if np.median(steps) <= 4 else None
    numbers = days.astype(np.int64)
    if (
        np.mean(np.abs(steps - np.round(steps / step) * step) <= step // 7) < 0.8
        or np.mean(steps % step == 0) < 0.6
    ):
        return None
    phase = _compute_mode(distinct_times.astype(np.int64) % step)
    slots = (numbers - phase + step // 2) // step
    if moved_count := int((slots * step + phase != numbers).sum()):
        notes.append(f"Moved {format_count(moved_count, 'date')} to the nearest regular step.")
    start = np.datetime64(int(slots.min()) * step + phase, "D").astype("M8[s]").item()
    return GridFit(Grid(start=start, unit="day", step=step), slots - slots.min())


def _fit_unequal_grid(days: Times, periods: UnequalPeriods, notes: list[str]) -> GridFit:
    indices = find_nearest_periods(periods, days)
    notes.append(describe_periods(periods, int(indices.max())))
    if moved_count := int((periods.get_dates(indices) != days).sum()):
        notes.append(f"Moved {format_count(moved_count, 'date')} to the nearest regular step.")
    return GridFit(Grid.from_periods(periods, int(indices.min())), indices - indices.min())


def _fit_daily_grid(days: Times, distinct_times: Times, notes: list[str]) -> GridFit:
    def count_weekdays(dates: Times) -> Rows:
        return np.bincount((dates.astype(np.int64) + 3) % 7, minlength=7)

    observed_counts, calendar_counts = (
        count_weekdays(distinct_times),
        count_weekdays(np.arange(distinct_times[0], distinct_times[-1] + ONE_DAY, ONE_DAY)),
    )
    closed_mask = (observed_counts == 0) & (calendar_counts >= 3)
    if not observed_counts[5:].any() and calendar_counts[5:].all():
        closed_mask[5:] = True
    # In short, sparse data, an absent weekday is no evidence of closure.
    if (
        observed_counts.sum() < 0.6 * calendar_counts[~closed_mask].sum()
        and len(distinct_times) < 30
    ):
        closed_mask[:] = False
    weekmask = "".join("0" if is_closed else "1" for is_closed in closed_mask)
    if weekmask != FULL_WEEKMASK:
        names = " or ".join(
            name for name, is_closed in zip(DAY_NAMES, closed_mask, strict=True) if is_closed
        )
        notes.append(f"No row falls on a {names}, so those days are not forecast.")
    grid = Grid(start=distinct_times[0].astype("M8[s]").item(), unit="day", weekmask=weekmask)
    return GridFit(grid, np.busday_count(distinct_times[0], days, weekmask=weekmask))


def _fit_monthly_grid(days: Times, distinct_times: Times, notes: list[str]) -> GridFit:
    day = (distinct_times - distinct_times.astype("M8[M]")).astype(np.int64)
    is_last_day = distinct_times == get_month_end(distinct_times)
    is_same_day = (day == day.max()) | is_last_day
    is_month_end = bool(is_last_day.all() or (not is_same_day.all() and np.median(day) >= 24))
    months: Rows = days.astype("M8[M]").astype(np.int64)
    steps = np.diff(np.unique(months)).astype(np.int64)
    step = (
        _find_base_step(steps)
        if not (steps % _find_base_step(steps)).any()
        else int(np.gcd.reduce(steps))
    )
    first = np.datetime64(int(months.min()), "M")
    last = get_month_end(first)
    start = last if is_month_end else min(first + day.max() * is_same_day.all() * ONE_DAY, last)
    if not is_same_day.all():
        day_name = "last" if is_month_end else "first"
        notes.append(f"Dates vary within the month; each stands for its {day_name} day.")
    grid = Grid(start=start.astype("M8[s]").item(), unit="month", step=step, month_end=is_month_end)
    return GridFit(grid, (months - months.min()) // step)


def _choose_frequency(distinct_times: Times) -> Frequency:
    """Return the shortest frequency at which most periods have a row."""
    span = (distinct_times[-1] - distinct_times[0]).astype(np.int64)
    if span < 3 * DAY_SECONDS:
        return "hour"
    units: dict[Frequency, str] = {"day": "M8[D]", "week": "M8[W]", "month": "M8[M]"}
    for frequency, unit in units.items():
        periods = np.unique(distinct_times.astype(unit)).astype(np.int64)
        if len(periods) >= (0.3 if frequency == "day" else 0.6) * (periods[-1] - periods[0] + 1):
            return frequency
    return "year"


def _fit_aggregation_grid(instants: Instants, frequency: Frequency) -> GridFit:
    wall = _to_wall_times(instants)
    if frequency == "hour":
        hours = instants.times - (wall - wall.astype("M8[h]"))
        grid = Grid(
            start=hours.min().item(),
            unit="second",
            step=3600,
            zone=instants.zone,
            zone_assumed=instants.is_zone_assumed,
        )
        return GridFit(grid, grid.find_rows(hours), is_aggregated=True)
    if frequency in ("day", "week"):
        step = 7 if frequency == "week" else 1
        slots = (wall.astype("M8[D]").astype(np.int64) + 3) // step
        start = np.datetime64(int(slots.min()) * step - 3, "D")
        grid = Grid(start=start.astype("M8[s]").item(), unit="day", step=step)
    else:
        step = {"month": 1, "quarter": 3, "year": 12}[frequency]
        slots = wall.astype("M8[M]").astype(np.int64) // step
        first = np.datetime64(int(slots.min()) * step, "M")
        grid = Grid(start=first.astype("M8[s]").item(), unit="month", step=step)
    return GridFit(grid, slots - slots.min(), is_aggregated=True)
