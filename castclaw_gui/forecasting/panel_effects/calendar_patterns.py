"""Finds the holidays, feasts and days of the month that move a panel's series."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluation.ordinary_levels import is_daily_or_finer
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.effects import driver_effects
from castclaw_gui.forecasting.transforms.effects.day_kinds import classify_days
from castclaw_gui.forecasting.transforms.effects.day_table import DayTable
from castclaw_gui.forecasting.transforms.effects.holiday_effects import estimate_holiday_effects
from castclaw_gui.forecasting.transforms.effects.scales import MAX_LOG_EFFECT

MAX_SEARCHED_SERIES_COUNT = 20
"""In a panel of at most this many series, each is searched as well as their mean."""


def find_patterns(problem: Problem, relative_history: Floats) -> list[Floats]:
    """Return a regressor by row for each feast or day of the month that has an effect.

    `relative_history` is series by the rows before the origin, each divided by its mean.
    """
    searched = [compute_mean(relative_history, axis=0)]
    is_daily = is_daily_or_finer(problem.dataset.grid)
    if 1 < len(relative_history) <= MAX_SEARCHED_SERIES_COUNT:
        searched.extend(relative_history)
    patterns: dict[bytes, Floats] = {}
    for series in searched:
        if np.count_nonzero(~np.isnan(series)) < driver_effects.MIN_PERIOD_COUNT:
            continue
        model_input = _create_input(problem, series)
        if is_daily:
            effects = driver_effects.estimate_daily_effects(model_input)
        else:
            effects = driver_effects.estimate_period_effects(model_input)
        for term in effects.pattern_terms if effects else ():
            rows = DayTable.from_input(model_input).day_indices if is_daily else slice(None)
            patterns[term.values.tobytes()] = term.values[rows]
    return list(patterns.values())


def estimate_holiday_curve(problem: Problem, relative_history: Floats) -> Floats | None:
    """Return the logarithm of the factor by which holidays move the mean of the series, by row.

    Return None without a country, on a grid coarser than a day, or if holidays have no effect.
    """
    calendar, mean = problem.calendar, compute_mean(relative_history, axis=0)
    if not (calendar and calendar.holidays and is_daily_or_finer(problem.dataset.grid)):
        return None
    table = DayTable.from_input(_create_input(problem, mean))
    days = classify_days(calendar, table.days)
    estimate = estimate_holiday_effects(table.build_table(mean), days, calendar.weekend)
    if estimate is None:
        return None
    factors = 1 + table.get_row_values(estimate.effects)
    return np.asarray(np.log(np.maximum(factors, np.exp(-MAX_LOG_EFFECT))))


def _create_input(problem: Problem, series: Floats) -> ModelInput:
    row_count = max(len(series), len(problem.dataset)) + problem.steps
    return ModelInput(
        grid=problem.dataset.grid,
        start=0,
        target=series,
        known=np.empty((0, row_count)),
        past=np.empty((0, len(series))),
        holidays=np.zeros(row_count, bool),
        steps=row_count - len(series),
        lookback=None,
        mean=True,
        calendar=problem.calendar,
    )
