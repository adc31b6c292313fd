"""Estimates the shape of a week by time of year. Arrays are weeks by days by steps of a day."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.zoo.weekly_level import WEEKS_PER_YEAR

HALF_LIFE_WEEK_COUNT = 60
"""The age at which a week's shape has half the weight of the latest."""
DAILY_BANDWIDTH, WEEKLY_BANDWIDTH = 2.5, 6.0
"""In weeks of the year: how near a past week must be to inform the daily or the weekly shape."""
DAILY_PRIOR_WEIGHT, WEEKLY_PRIOR_WEIGHT = 0.5, 15.0
"""The weight, in weeks, with which those shapes are shrunk to that of the whole year."""
DEVIATION_PER_MEAN_ERROR = 1.25
"""The ratio of a normal distribution's standard deviation to its mean absolute deviation."""
DATE_SHRINKAGE = 15.0
"""A date's effect is halved where its squared t-statistic is this large."""


def compute_weekly_means(weeks: Floats) -> Floats:
    """Return the mean of each week's observed values."""
    return compute_mean(weeks.reshape(len(weeks), -1), axis=1)


def smooth_shapes(shapes: Floats, week_count: int) -> Floats:
    """Return the expected shape of `week_count` weeks, of which `shapes` are the first."""
    indices = np.arange(len(shapes))
    recency = 0.5 ** (indices[::-1] / HALF_LIFE_WEEK_COUNT)
    distances = np.subtract.outer(np.arange(week_count), indices)
    distances = (distances + WEEKS_PER_YEAR / 2) % WEEKS_PER_YEAR - WEEKS_PER_YEAR / 2

    def average_weeks(values: Floats, bandwidth: float, prior_weight: float) -> Floats:
        weights = recency * np.exp(-0.5 * (distances / bandwidth) ** 2)
        sums = np.tensordot(weights, np.nan_to_num(values), 1)
        return np.asarray(sums / (np.tensordot(weights, ~np.isnan(values), 1) + prior_weight))

    overall = average_weeks(shapes, np.inf, 1e-9)
    residuals = shapes - overall[: len(shapes)]
    daily = average_weeks(compute_mean(residuals, axis=1), DAILY_BANDWIDTH, DAILY_PRIOR_WEIGHT)
    residuals -= daily[: len(shapes), None]
    return (
        overall + daily[:, None] + average_weeks(residuals, WEEKLY_BANDWIDTH, WEEKLY_PRIOR_WEIGHT)
    )


def estimate_amplitude_exponent(deviations: Floats, levels: Floats) -> float:
    """Return the power of the positive `levels`, from 0 to 1, that the shape is proportional to."""
    shape = np.nan_to_num(compute_mean(deviations, axis=0))
    amplitudes = compute_weekly_means(deviations * shape) / (np.mean(shape**2) + 1e-300)
    is_valid = ~np.isnan(amplitudes + levels)
    x, y = np.log(levels[is_valid]), amplitudes[is_valid] - 1
    x -= x.mean()
    # The estimate is shrunk to 1 in proportion to the noise of the regression.
    prior_weight = 40 * np.var(y - x * (x @ y) / (x @ x + 1e-12)) + 1e-9
    return float(np.clip((x @ y + prior_weight) / (x @ x + prior_weight), 0, 1))


def estimate_date_effects(errors: Floats, week_count: int) -> Floats:
    """Return, for `week_count` weeks, the daily mean of `errors` that recurs on each date."""
    day_count, daily_errors = errors.shape[1], compute_mean(errors, axis=2).ravel()
    days, year_length = np.arange(week_count * day_count), WEEKS_PER_YEAR * day_count
    lags = np.round(np.arange(1, len(days) // year_length + 2) * year_length).astype(int)
    sources = days[:, None] - lags
    earlier = np.append(daily_errors, np.nan)[sources.clip(-1, len(daily_errors))]
    counts = np.count_nonzero(~np.isnan(earlier), axis=1)
    means = np.nan_to_num(compute_mean(earlier, axis=1))
    pooled_variance = (DEVIATION_PER_MEAN_ERROR * np.nanmean(np.abs(daily_errors))) ** 2 + 1e-300
    squares = np.nansum((earlier - means[:, None]) ** 2, axis=1)
    squared_t = means**2 * counts * (counts + 1) / (squares + 2 * pooled_variance)
    return np.asarray(means * squared_t / (squared_t + DATE_SHRINKAGE)).reshape(-1, day_count, 1)
