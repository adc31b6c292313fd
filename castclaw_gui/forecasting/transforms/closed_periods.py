"""Hides closed periods from the models, with the shape that the open periods have."""

from dataclasses import replace

import numpy as np
import pandas as pd

from castclaw_gui.data.traits.closures import detect_closed_periods
from castclaw_gui.domain.calendars.closed_periods import (
    YEAR_DAY_COUNT,
    ClosedPeriods,
    get_midpoints,
    get_week_seconds,
    get_year_days,
)
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Rows
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.transforms.protocol import Transform, TransformedInput
from castclaw_gui.forecasting.zoo.protocol import Outlook

MIN_LONG_CLOSURE_DAY_COUNT = 45
"""After a longer closure, the same dates of earlier years say more than the last open days."""
MIN_PROFILE_DIVISOR = 0.3
"""Dividing by a smaller share of the mean would amplify noise."""
SMOOTHING_DAY_COUNT = 6


def hide_closed_periods(model_input: ModelInput) -> TransformedInput | None:
    """Return the input of a series that is always open, or None if it has no closed period."""
    target, grid = model_input.target, model_input.grid
    closed = detect_closed_periods(target, grid, model_input.start)
    if closed is None:
        return None
    times = get_midpoints(grid, model_input.start + np.arange(len(target) + model_input.steps))
    is_closed = closed.contains_times(times)
    values = np.where(is_closed, np.nan, np.append(target, np.full(model_input.steps, np.nan)))
    if np.isnan(values).all():
        return None
    week_seconds = get_week_seconds(times) * (grid.step_seconds < 4 * DAY_SECONDS)
    profile, levels = np.ones(len(values)), np.full(len(values), np.nanmean(values))
    is_off_season = np.zeros(len(values), bool)
    # Factors describe a series only if it is an amount, which returns may make negative at times.
    if np.nanmean(values) > 0.9 * np.nanmean(np.abs(values)):
        if sum(end - first for first, end in closed.yearly) >= MIN_LONG_CLOSURE_DAY_COUNT:
            longest = max(closed.yearly, key=lambda days: days[1] - days[0])
            profile, levels = _fit_season_profile(values, times, week_seconds, sum(longest) // 2)
            is_off_season = ClosedPeriods(yearly=closed.yearly).contains_times(times)
        else:
            profile = _fit_week_profile(values / levels, week_seconds)
    divisors = np.maximum(profile, MIN_PROFILE_DIVISOR)
    offsets = levels * (profile - divisors)
    adjusted = np.where(is_off_season, levels, (values - offsets) / divisors)
    # Trained models need complete windows, so closed rows get the local level instead of a gap.
    open_rows, closed_rows = map(np.flatnonzero, (~np.isnan(adjusted), is_closed & ~is_off_season))
    local_levels = pd.Series(adjusted[open_rows]).ewm(span=max(7, model_input.season // 2)).mean()
    adjusted[closed_rows] = np.interp(closed_rows, open_rows, local_levels)
    future = slice(len(target), None)
    scales, shifts = (np.where(is_closed, 0, array)[future] for array in (divisors, offsets))

    def restore_closures(outlook: Outlook) -> Outlook:
        quantiles = outlook.quantiles
        return Outlook(
            outlook.point * scales + shifts,
            None if quantiles is None else quantiles * scales[:, None] + shifts[:, None],
        )

    return TransformedInput(replace(model_input, target=adjusted[: len(target)]), restore_closures)


def _fit_week_profile(ratios: Floats, week_seconds: Rows) -> Floats:
    """Return the expected value of each of `ratios`, from its weekday and its time of day.

    The two factors are multiplied. Their interaction counts as far as it exceeds the noise.
    """
    weekdays = week_seconds // DAY_SECONDS
    clocks, slots = (
        np.unique(seconds, return_inverse=True)[1]
        for seconds in (week_seconds % DAY_SECONDS, week_seconds)
    )
    ones = day_factors = np.ones(len(ratios))
    for _ in range(3):
        clock_factors = np.nan_to_num(_divide_sums(ratios, day_factors, clocks), nan=1)[clocks]
        day_factors = np.nan_to_num(_divide_sums(ratios, clock_factors, weekdays), nan=1)[weekdays]
    product = clock_factors * day_factors
    residuals = ratios - product
    interactions = np.nan_to_num(_divide_sums(residuals, ones, slots))[slots]
    is_observed = ~np.isnan(ratios)
    slot_count = len(np.unique(slots[is_observed]))
    noise = np.nansum((residuals - interactions) ** 2) / max(is_observed.sum() - slot_count, 1)
    signal = np.sum(interactions[is_observed] ** 2) / slot_count
    return np.asarray(product + interactions * max(0, 1 - noise / max(signal, 1e-12)))


def _divide_sums(values: Floats, expected: Floats, groups: Rows) -> Floats:
    """Return each group's sum of `values` over its sum of `expected`; NaN where that is 0."""
    sums = np.bincount(groups, np.where(np.isnan(values), 0, expected))
    return np.asarray(np.bincount(groups, np.nan_to_num(values)) / np.where(sums > 0, sums, np.nan))


def _fit_season_profile(
    values: Floats, times: np.ndarray, week_seconds: Rows, closed_day: int
) -> tuple[Floats, Floats]:
    """Return a profile and a level for each row, whose product fits the non-NaN `values`.

    The profile is a factor for the day of the year times one for the time of the week.
    The level is constant from the day of the year `closed_day` until that day a year later.
    """
    year_days = get_year_days(times)
    seasons = times.astype("M8[Y]").astype(np.int64) + (year_days >= closed_day)
    seasons -= seasons.min()
    days = (year_days - closed_day) % YEAR_DAY_COUNT
    weekly = yearly = np.ones(len(values))
    slots = np.unique(week_seconds, return_inverse=True)[1]
    for _ in range(3):
        season_levels = _divide_sums(values, weekly * yearly, seasons)
        levels = np.nan_to_num(season_levels)[seasons]
        weekly = np.nan_to_num(_divide_sums(values, levels * yearly, slots), nan=1)[slots]
        yearly = _smooth_year_shape(values, levels * weekly, days, seasons)[days]
    season_levels = _divide_sums(values, weekly * yearly, seasons)
    return weekly * yearly, _extend_levels(season_levels)[seasons]


def _smooth_year_shape(values: Floats, expected: Floats, days: Rows, seasons: Rows) -> Floats:
    """Return the ratio of `values` to `expected` by day, smoothed except across real jumps."""
    cells, indices = np.unique(seasons * YEAR_DAY_COUNT + days, return_inverse=True)
    ratios = _divide_sums(values, expected, indices)
    cell_days, ratios = cells[~np.isnan(ratios)] % YEAR_DAY_COUNT, ratios[~np.isnan(ratios)]
    if len(ratios) < 2:
        return np.ones(YEAR_DAY_COUNT)
    counts = np.bincount(cell_days, minlength=YEAR_DAY_COUNT)
    observed = np.flatnonzero(counts)
    means = np.bincount(cell_days, ratios)[observed] / counts[observed]
    all_means = np.interp(np.arange(YEAR_DAY_COUNT), observed, means)
    degrees_of_freedom = len(ratios) - len(observed)
    variance = (
        np.sum((ratios - all_means[cell_days]) ** 2) / degrees_of_freedom
        if degrees_of_freedom >= 5
        else np.median(np.diff(ratios) ** 2)
    )
    # A bilateral filter: a neighbour counts if it is near in time, and within noise in value.
    distances = (observed[:, None] - observed) / SMOOTHING_DAY_COUNT
    noise = 3**2 * variance * (1 / counts[observed, None] + 1 / counts[observed]) + 1e-12
    weights = counts[observed] * np.exp(-(distances**2 + (means[:, None] - means) ** 2 / noise) / 2)
    smoothed = weights @ means / weights.sum(axis=1)
    return np.asarray(np.interp(np.arange(YEAR_DAY_COUNT), observed, smoothed))


def _extend_levels(levels: Floats) -> Floats:
    """Fill the NaN in `levels`, continuing their growth as far as it is consistent."""
    observed = np.flatnonzero(levels > 0)
    logs = np.log(levels[observed])
    growths = (np.diff(logs) / np.diff(observed))[-5:]
    growth = 0.0
    if len(growths) > 1:
        mean = growths.mean()
        growth = mean**3 / (mean**2 + growths.var(ddof=1) / len(growths) + 1e-12)
    indices = np.arange(len(levels))
    seasons_ahead = np.clip(indices - observed[-1], 0, 3)
    return np.asarray(np.exp(np.interp(indices, observed, logs) + growth * seasons_ahead))


TRANSFORM = Transform(
    "closed-periods", lambda problem: problem.has_closed_periods, hide_closed_periods
)
