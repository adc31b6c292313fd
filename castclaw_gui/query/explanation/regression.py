"""A regression on drivers and the calendar, which apportions a difference between them."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.column_names import COLUMN_PREFIX
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.query.explanation.additive_model import DriverBasis, fit_blocks
from castclaw_gui.query.explanation.stages import Cause
from castclaw_gui.query.slices.slice import Slice
from castclaw_gui.query.sources.source import get_wall_times

CALENDAR: Cause = ("calendar", "")
MAX_ROW_COUNT = 9000
MAX_YEAR_COUNT = 8
MAX_KNOT_COUNT, MAX_TOTAL_KNOT_COUNT = 16, 160
"""For one driver, and for all of them."""
MAX_LEVEL_KNOT_COUNT = 120
MAX_CYCLIC_DRIVER_COUNT = 12
"""With more drivers, their effects do not vary with the time of day."""


@dataclass(frozen=True, eq=False)
class EffectModel:
    """The coefficients of each group of series."""

    rows: Rows
    """The rows that it was fitted on."""
    intercepts: Floats
    calendar_means: Floats
    calendar_coefficients: Floats
    """Groups by regressors."""
    curves: dict[str, list[tuple[DriverBasis, Floats]]]
    """For each driver and group, its basis and coefficients."""

    def compute_effects(self, cells: Slice, has_intercept: bool) -> dict[Cause, Floats]:
        """Return the effect of the calendar and of each driver, as groups by `cells`.

        A driver has the strength that it had at the end of `rows`.
        """
        calendar = _build_calendar(cells, cells.rows, self.rows) - self.calendar_means
        effects = {CALENDAR: self.calendar_coefficients @ calendar.T}
        # With the intercept, a longer period's larger sum counts as calendar.
        effects[CALENDAR] += self.intercepts[:, None] * has_intercept
        cycles, ages = _build_cycles(cells, cells.rows, len(self.curves)), np.zeros(len(calendar))
        for name, curves in self.curves.items():
            table = _read_driver(cells, name, cells.rows)
            effects["drivers", name] = np.array(
                [
                    np.hstack(basis.build_blocks(values, cycles, ages)) @ coefficients
                    for values, (basis, coefficients) in zip(table, curves, strict=True)
                ]
            )
        return effects


def list_history_rows(cells: Slice, end_row: int) -> Rows:
    """Return the recent rows before `end_row` on which effects are estimated."""
    count = min(MAX_ROW_COUNT, round(MAX_YEAR_COUNT * YEAR_SECONDS / cells.grid.step_seconds))
    return np.arange(max(0, end_row - max(count, 30)), end_row)


def fit_effect_model(cells: Slice, rows: Rows, target: Floats, has_level: bool) -> EffectModel:
    """Regress `target`, which is groups by `rows`, on the calendar and the known drivers.

    With `has_level`, a trend and a random walk absorb what changes slowly.
    """
    task, columns = cells.plan.state.task, cells.source.dataset.columns
    compared = (cells.plan.query.compare_to or "").removeprefix(COLUMN_PREFIX)
    names = [n for n in (task.known if task else ()) if n in columns and n != compared]
    tables = [_read_driver(cells, name, rows) for name in names]
    calendar, cycles = _build_calendar(cells, rows, rows), _build_cycles(cells, rows, len(names))
    ages = (rows.max() - rows) / max(1, int(np.ptp(rows)))
    level = [ages[:, None], _build_level(cells, rows, len(target))] if has_level else []
    knot_count = min(MAX_KNOT_COUNT, MAX_TOTAL_KNOT_COUNT // max(1, len(names)), len(rows) // 12)
    is_fixed = [True, *[True, False, False, False] * len(names), *[True, False] * has_level]
    model = EffectModel(
        rows,
        np.nan_to_num(compute_mean(target[:, -max(1, len(rows) // 4) :], 1)),
        calendar.mean(axis=0),
        np.zeros((len(target), calendar.shape[1])),
        {name: [] for name in names},
    )
    for group, series in enumerate(target):
        is_known = ~np.isnan(series)
        bases = [DriverBasis.from_values(table[group, is_known], knot_count) for table in tables]
        drivers = [
            b.build_blocks(t[group], cycles, ages) for b, t in zip(bases, tables, strict=True)
        ]
        blocks = [calendar, *chain(*drivers), *level]
        coefficients = iter(
            fit_blocks(blocks, is_fixed, series)
            if is_known.any()
            else [np.zeros(block.shape[1]) for block in blocks]
        )
        model.calendar_coefficients[group] = next(coefficients)
        for name, basis, driver in zip(names, bases, drivers, strict=True):
            model.curves[name].append((basis, np.concatenate([next(coefficients) for _ in driver])))
    return model


def _build_cycles(cells: Slice, rows: Rows, driver_count: int) -> Floats:
    """Return `rows` by two harmonics of the day, or by none unless steps are shorter than a day."""
    is_cyclic = cells.grid.step_seconds < DAY_SECONDS and driver_count <= MAX_CYCLIC_DRIVER_COUNT
    days = get_wall_times(cells.grid, rows).view(np.int64) % DAY_SECONDS / DAY_SECONDS
    angles = np.outer(days, 2 * np.pi * np.arange(1, 1 + 2 * is_cyclic))
    return np.hstack([np.sin(angles), np.cos(angles)])


def _read_driver(cells: Slice, name: str, rows: Rows) -> Floats:
    return cells.groups.combine_series(cells.source.read_driver(name, rows), False)


def _has_yearly_cycle(cells: Slice, fitted_rows: Rows) -> bool:
    return bool((np.ptp(fitted_rows) + 1) * cells.grid.step_seconds >= 1.99 * YEAR_SECONDS)


def _build_calendar(cells: Slice, rows: Rows, fitted_rows: Rows) -> Floats:
    """Return `rows` by indicators of the hour, the weekday, the season and special days."""
    grid, state, dataset = cells.grid, cells.plan.state, cells.source.dataset
    times = get_wall_times(grid, rows)
    weekdays = (times.view(np.int64) // DAY_SECONDS + 3) % 7
    blocks = [np.zeros((len(rows), 0))]
    if grid.step_seconds < DAY_SECONDS:
        blocks.append(np.eye(48)[times.view(np.int64) // 3600 % 24 + 24 * (weekdays >= 5)])
    if grid.step_seconds < 7 * DAY_SECONDS:
        blocks.append(np.eye(7)[weekdays])
    if grid.unit == "month" and len(fitted_rows) > 12 / grid.step:
        blocks.append(np.eye(12)[times.astype("M8[M]").view(np.int64) % 12])
    elif _has_yearly_cycle(cells, fitted_rows):
        angles = np.outer(times.view(np.int64) / YEAR_SECONDS, 2 * np.pi * np.arange(1, 7))
        blocks += [np.sin(angles), np.cos(angles)]
    if task := state.task:
        names = [name for name in task.calendar_columns if name in dataset.columns]
        blocks += [np.nan_to_num(dataset.get_values(name, rows))[:, None] for name in names]
        if task.country and grid.step_seconds < 7 * DAY_SECONDS:
            holidays = load_calendars(state).get_holidays(task.country, grid, len(dataset))
            is_holiday = np.isin(times.astype("M8[D]"), np.array(list(holidays), "M8[D]"))
            blocks.append(is_holiday[:, None].astype(float))
    return np.hstack(blocks)


def _build_level(cells: Slice, rows: Rows, group_count: int) -> Floats:
    """Return `rows` by ramps of at least a week, whose penalised sum is a random walk."""
    spacing = max(4, 7 * DAY_SECONDS / cells.grid.step_seconds)
    # Each group has its own fit, whose time grows with the square of the number of knots.
    max_count = max(12, MAX_LEVEL_KNOT_COUNT // group_count)
    count = int(np.clip(np.ptp(rows) / spacing, 1, max_count))
    knots = np.linspace(rows.min(), rows.max() + 1, count + 1)
    ramps: Floats = rows[:, None] - knots[:-1]
    ramps /= knots[1] - knots[0]
    return ramps.clip(0, 1, out=ramps)
