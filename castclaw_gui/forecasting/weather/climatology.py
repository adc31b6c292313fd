"""Detects weather columns, and continues them with their normal values."""

import re

import numpy as np

from castclaw_gui.data.cells.headings import split_words
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Grid

HARMONIC_COUNT = 2
MIN_YEAR_FRACTION = 0.9
"""The part of the year that the history must cover for a climatology."""
MIN_DISTINCT_VALUE_COUNT = 8
"""A column with fewer values is a flag or a code."""
MIN_EXPLAINED_FRACTION = 0.6
"""The variance that last year's pattern must explain in a column that is not named as weather."""

WEATHER_PATTERN = re.compile(
    r"\b(temp|temperat\w*|température|t(max|min|avg|mean)|[hc]dd|degree days?|dew\w*|bulb|humid\w*"
    r"|\w*feucht\w*|humedad|wind|windspeed|vent|viento|rain|rainfall|precip\w*|niederschlag|pluie"
    r"|lluvia|snow\w*|cloud\w*|sunshine|irradia\w*|radiation|[gd]hi|weather|wetter)\b"
    r"|温度|气温|気温|湿度|降[雨水]|风速|風速|日照"
)
DECISION_PATTERN = re.compile(
    r"\b(price\w*|preis\w*|prix|precio|cost|tariff|rate|discount|promo\w*|plan\w*|budget|target"
    r"|schedul\w*|spend|capacity|setpoint|holiday|flag|load|demand|sales)\b|价|计划"
)


def get_slot_count(grid: Grid) -> int:
    """Return the number of steps in a day, or 1 if the step does not divide a day."""
    return DAY_SECONDS // grid.step if grid.unit == "second" and not DAY_SECONDS % grid.step else 1


def get_year_length(grid: Grid) -> float:
    """Return the mean number of rows in a year."""
    return YEAR_SECONDS / grid.step_seconds


def build_harmonics(years: Floats, count: int) -> Floats:
    """Return the first `count` sines and cosines of the yearly cycle at each of `years`."""
    angles = 2 * np.pi * years[:, None] * np.arange(1, count + 1)
    return np.hstack([np.sin(angles), np.cos(angles)])


def compute_climatology(history: Floats, grid: Grid, length: int) -> Floats | None:
    """Return the normal value of `length` rows from the start of `history`.

    Each time of day has its own yearly curve. Return None unless `history` covers the year.
    """
    slot_count, year_length = get_slot_count(grid), get_year_length(grid)
    covered_phases = np.flatnonzero(~np.isnan(history)) % year_length // slot_count
    covered_count = np.count_nonzero(np.bincount(covered_phases.astype(np.int64)))
    if year_length < 12 or covered_count * slot_count < MIN_YEAR_FRACTION * year_length:
        return None
    day_count = -(-max(length, len(history)) // slot_count)
    table = np.full((day_count, slot_count), np.nan)
    table.flat[: len(history)] = history
    years = np.arange(day_count) * slot_count / year_length
    basis = np.column_stack([np.ones(day_count), build_harmonics(years, HARMONIC_COUNT)])
    size = basis.shape[1]
    products = (basis[:, :, None] * basis[:, None, :]).reshape(day_count, -1)
    grams = (np.isfinite(table).T @ products).reshape(-1, size, size) + 1e-6 * np.eye(size)
    coefficients = np.linalg.solve(grams, (np.nan_to_num(table).T @ basis)[..., None])[..., 0]
    normal = np.clip(basis @ coefficients.T, np.nanmin(history), np.nanmax(history))
    # A time of day that was never observed has no normal value.
    normal[:, np.isnan(table).all(axis=0)] = np.nan
    return np.asarray(normal.ravel()[:length])


def is_weather(name: str, history: Floats, grid: Grid) -> bool:
    """Return whether the column `name` is weather, of which `history` covers a year.

    Its name says so or, if the name says nothing, its latest year repeats the earlier ones.
    """
    words = " ".join(split_words(name))
    if (
        DECISION_PATTERN.search(words)
        or len(np.unique(history[~np.isnan(history)])) < MIN_DISTINCT_VALUE_COUNT
    ):
        return False
    if WEATHER_PATTERN.search(words):
        return compute_climatology(history, grid, 1) is not None
    split = max(0, len(history) - round(get_year_length(grid)))
    normal = compute_climatology(history[:split], grid, len(history))
    if normal is None or np.isnan(errors := (history - normal)[split:]).all():
        return False
    return bool(np.nanmean(errors**2) < (1 - MIN_EXPLAINED_FRACTION) * np.nanvar(history[split:]))


def extend_with_normal_weather(
    values: Floats, history_length: int, grid: Grid, step_count: int
) -> Floats | None:
    """Return the `step_count` values after `values`: normal weather plus a fading anomaly.

    Only the first `history_length` values are observations, from which the climatology and the
    rates of fading are estimated. Return None if they do not cover a year.
    """
    normal = compute_climatology(values[:history_length], grid, len(values) + step_count)
    if normal is None:
        return None
    slot_count = get_slot_count(grid)
    anomalies = np.nan_to_num(values - normal[: len(values)])
    # Days are counted back from the last value, so the last one is complete.
    days = anomalies[len(anomalies) % slot_count :].reshape(-1, slot_count)
    daily = days.mean(axis=1)
    hourly = (days - daily[:, None]).ravel()
    unobserved_count = len(values) - history_length
    observed_days = daily[: len(daily) - -(-unobserved_count // slot_count)]
    steps = np.arange(1, step_count + 1)
    daily_decay = _estimate_persistence(observed_days) ** (
        steps / slot_count + 0.5 * (slot_count > 1)
    )
    hourly_decay = _estimate_persistence(hourly[: len(hourly) - unobserved_count]) ** steps
    daily_share = daily_decay if slot_count == 1 else np.maximum(daily_decay, hourly_decay)
    extension = normal[len(values) :] + daily[-1] * daily_share + hourly[-1] * hourly_decay
    return np.asarray(np.clip(extension, np.nanmin(values), np.nanmax(values)))


def _estimate_persistence(anomalies: Floats) -> float:
    """Return the lag-1 autocorrelation of `anomalies`, or 0 if it is negative."""
    energy = anomalies @ anomalies
    return max(0.0, float(anomalies[1:] @ anomalies[:-1] / energy)) if energy else 0.0
