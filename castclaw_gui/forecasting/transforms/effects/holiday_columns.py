"""Finds the known columns from which the models would add a holiday's effect a second time."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.transforms.effects.column_terms import KnownColumn
from castclaw_gui.forecasting.transforms.effects.day_kinds import MINOR_KINDS, DayKind, DayKinds
from castclaw_gui.forecasting.transforms.effects.day_table import DayTable
from castclaw_gui.forecasting.transforms.effects.weekly_baseline import compute_weekly_baseline

MAX_MARK_LEVEL_COUNT = 8
"""A column with more distinct daily values is a measurement."""
MIN_MARK_SHARE = 0.5
"""A column marks holidays if this share of its unusual days are special days."""
MIN_WEEKLY_GAP, MIN_WEEKLY_GAP_Z_SCORE = 0.5, 4.0
"""The gap between weekends and other days, in standard deviations and in standard errors."""
MIN_HOLIDAY_GAP_SHARE = 0.25
MIN_EXCEPTION_SHARE = 0.4
"""A flag marks holidays if this share of its days are exceptions of a flag of working days."""


def has_holiday_effect(values: Floats, table: DayTable, days: DayKinds) -> bool:
    """Return whether the measurement `values` moves on holidays as it does on weekends.

    Such a column, like a grid's load forecast, already tells the models the effect.
    """
    daily = table.average_days(values)
    if _count_levels(daily) <= MAX_MARK_LEVEL_COUNT:
        return False
    baseline = compute_weekly_baseline(daily[:, None], days.kinds == DayKind.ORDINARY)
    is_ordinary = ~np.isnan(baseline.residuals[:, 0])
    deviations = daily - (baseline.profile + baseline.level)[:, 0]
    groups = (
        daily[is_ordinary & days.is_weekend],
        daily[is_ordinary & ~days.is_weekend],
        deviations[(days.kinds == DayKind.HOLIDAY) & ~days.is_weekend & ~np.isnan(deviations)],
    )
    if not all(map(len, groups)):
        return False
    gap, noise = groups[0].mean() - groups[1].mean(), np.nanstd(baseline.residuals)
    min_gap = noise * max(MIN_WEEKLY_GAP, MIN_WEEKLY_GAP_Z_SCORE / np.sqrt(len(groups[0])))
    return bool(abs(gap) > min_gap and groups[2].mean() / gap > MIN_HOLIDAY_GAP_SHARE)


def remove_holiday_marks(values: Floats, table: DayTable, days: DayKinds) -> Floats:
    """Return `values`, with the weekday's usual value on special days if it mainly marks those."""
    daily = table.average_days(values)
    if not 1 < _count_levels(daily) <= MAX_MARK_LEVEL_COUNT:
        return values
    usual, is_special = _compute_weekday_medians(daily), ~np.isin(days.kinds, MINOR_KINDS)
    is_unusual = np.abs(daily - usual) > 1e-9 * np.nanmax(np.abs(daily))
    if not is_unusual.any() or is_special[is_unusual].mean() < MIN_MARK_SHARE:
        return values
    return np.where((is_special & is_unusual)[table.day_indices], usual[table.day_indices], values)


def drop_workday_marks(columns: Sequence[KnownColumn]) -> list[KnownColumn]:
    """Return the daily `columns` without flags of working days, and flags of their exceptions.

    Such a flag tells the models the weekly cycle too, which they would lose if it were hidden.
    """
    flags = [column for column in columns if column.is_sparse]
    medians = [(flag, _compute_weekday_medians(flag.values)) for flag in flags]
    weekly = {flag: flag.values != usual for flag, usual in medians if np.ptp(usual)}
    if not weekly:
        return list(columns)
    is_exception = np.any(list(weekly.values()), axis=0)
    marks = [
        flag
        for flag in flags
        if is_exception[flag.values != flag.reference].mean() >= MIN_EXCEPTION_SHARE
    ]
    return [column for column in columns if column not in (*weekly, *marks)]


def _compute_weekday_medians(daily: Floats) -> Floats:
    """Return the median of each day's weekday. `daily` has whole weeks."""
    medians = np.ma.median(np.ma.masked_invalid(daily.reshape(-1, 7)), axis=0).filled(np.nan)
    return np.resize(medians, len(daily))


def _count_levels(daily: Floats) -> int:
    return len(np.unique(daily[~np.isnan(daily)].astype(np.float32)))
