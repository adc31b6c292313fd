"""Takes out the effects of public holidays and the days around them, and puts them back."""

from dataclasses import replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.evaluation.ordinary_levels import is_daily_or_finer
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.effects.day_kinds import (
    MINOR_KINDS,
    DayKind,
    classify_days,
)
from castclaw_gui.forecasting.transforms.effects.day_table import DayTable
from castclaw_gui.forecasting.transforms.effects.holiday_columns import (
    has_holiday_effect,
    remove_holiday_marks,
)
from castclaw_gui.forecasting.transforms.effects.holiday_effects import (
    HolidayEffects,
    estimate_holiday_effects,
)
from castclaw_gui.forecasting.transforms.effects.outlooks import map_outlook
from castclaw_gui.forecasting.transforms.protocol import Transform, TransformedInput

RECENT_DAY_COUNT = 15
"""A holiday drags the forecasts of this many later days, through the models' weekly lags."""
MIN_BYPASS_WEIGHT, MAX_BYPASS_WEIGHT = 0.1, 0.5
"""Below the minimum, the forecast without this transform is not worth its time."""
MISSED_EFFECT_SHARE = 0.6
"""The share of an effect that the models are expected to miss without this transform."""


def is_applicable(problem: Problem) -> bool:
    """Return whether the problem has holidays, and steps of at most a day."""
    calendar = problem.calendar
    return bool(calendar and calendar.holidays and is_daily_or_finer(problem.dataset.grid))


def remove_special_days(model_input: ModelInput) -> TransformedInput | None:
    """Return the input as if every day had been ordinary, or None if that would change nothing.

    Models are fitted on the real days, so that a forecast far from any holiday stays as it is.
    """
    calendar, count = model_input.calendar, len(model_input)
    if model_input.is_for_fit or calendar is None:
        return None
    table = DayTable.from_input(model_input)
    days, day_indices = classify_days(calendar, table.days), table.day_indices
    first_day = day_indices[count]
    recent_kinds = days.kinds[max(0, first_day - RECENT_DAY_COUNT) : first_day]
    has_special_day = np.any(days.kinds[day_indices[count:]] != DayKind.ORDINARY)
    if not has_special_day and np.isin(recent_kinds, MINOR_KINDS).all():
        return None
    if any(has_holiday_effect(column, table, days) for column in model_input.known):
        return None
    estimate = estimate_holiday_effects(
        table.build_table(model_input.target), days, calendar.weekend
    )
    if estimate is None:
        return None
    effects, units = map(table.get_row_values, (estimate.effects, estimate.units))
    lowest = 0.0 if np.nanmin(model_input.target) >= 0 else -np.inf
    known = [remove_holiday_marks(column, table, days) for column in model_input.known]
    ordinary_input = replace(
        model_input,
        target=np.maximum(model_input.target - (effects * units)[:count], lowest),
        known=np.reshape(known, model_input.known.shape),
        holidays=np.zeros_like(model_input.holidays),
    )

    floor, future_effects, shifts = (
        estimate.floor,
        effects[count:].copy(),
        effects[count:] * units[count:],
    )

    def restore_values(values: Floats) -> Floats:
        if floor is None:
            return values + shifts
        restored = values + np.maximum(future_effects, -1) * np.maximum(values, floor)
        return np.asarray(np.maximum(restored, np.minimum(values, lowest)))

    horizon_days = np.unique(day_indices[count:])
    # On daily data the models see too few rows of holidays to give a second estimate.
    can_bypass = table.slot_count > 1 and not np.isin(days.kinds[horizon_days], MINOR_KINDS).all()
    return TransformedInput(
        ordinary_input,
        lambda outlook: map_outlook(outlook, restore_values),
        _compute_bypass_weight(estimate, horizon_days) if can_bypass else 0.0,
    )


def _compute_bypass_weight(estimate: HolidayEffects, day_indices: Rows) -> float:
    """Return the weight of the forecast without effects, which falls as they exceed the noise."""
    effects, units = estimate.effects[day_indices], estimate.units[day_indices]
    sizes = (np.abs(effects) * units).sum(axis=1) / units.sum(axis=1)
    ratio = np.max(MISSED_EFFECT_SHARE * sizes / estimate.noise[day_indices])
    weight = MAX_BYPASS_WEIGHT / (1 + float(ratio) ** 2)
    return weight if weight >= MIN_BYPASS_WEIGHT else 0.0


TRANSFORM = Transform("special-days", is_applicable, remove_special_days)
