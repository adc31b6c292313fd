"""Series with planted effects of correlated drivers, a nonlinear temperature curve and a flag."""

from datetime import timedelta

import numpy as np
import pandas as pd
from scipy.signal import lfilter

DRIVERS = ("temperature", "wind", "cloud", "event")
MIN_EFFECT_SHARE = 0.25
"""An error is relative to at least this share of the driver's typical effect."""


def generate_autoregression(random, count, steps_per_day, daily_correlation):
    """Return a stationary series of unit variance."""
    correlation = daily_correlation ** (1 / steps_per_day)
    shocks = random.normal(0, np.sqrt(1 - correlation**2), count)
    return lfilter([1], [1, -correlation], shocks)


def generate_driver_table(seed, steps_per_day, day_count, horizon):
    """Return the table, without the last `horizon` values of `load`, and each driver's effect."""
    random, count = np.random.default_rng(seed), day_count * steps_per_day
    end = pd.Timestamp("2024-01-01") + timedelta(days=int(random.integers(365)))
    step = timedelta(days=1) / steps_per_day
    times = pd.date_range(end=end - step, periods=count, freq=step, name="time")
    weather, wind, cloud = (
        generate_autoregression(random, count, steps_per_day, 0.5) for _ in range(3)
    )
    year, day = 2 * np.pi * times.dayofyear.to_numpy() / 365, 2 * np.pi * times.hour.to_numpy() / 24
    table = pd.DataFrame(
        {
            "temperature": 15
            - 8 * np.cos(year)
            - 4 * np.cos(day) * (steps_per_day > 1)
            + 5 * weather,
            "wind": 10 + 3 * (0.6 * weather + 0.8 * wind),
            "cloud": 50 + 15 * (0.5 * weather + 0.6 * wind + 0.6 * cloud),
            "event": np.repeat(random.random(day_count) < 0.08, steps_per_day) * 1.0,
        },
        times,
    )
    table.iloc[-horizon : count - horizon + steps_per_day or None, -1] = 1
    heating, cooling = random.uniform(11, 16), random.uniform(19, 23)
    temperature = table["temperature"]
    effects = pd.DataFrame(
        {
            "temperature": 12 * (heating - temperature).clip(0)
            + 4 * (temperature - cooling).clip(0) ** 1.5,
            "wind": -12 * table["wind"],
            "cloud": 2 * table["cloud"],
            "event": 80 * table["event"],
        }
    )
    level = 1000 + np.cumsum(random.normal(0, 2 / np.sqrt(steps_per_day), count))
    calendar = 40 * np.sin(year) - 100 * np.cos(day) - 90 * (times.weekday >= 5)
    noise = 8 * generate_autoregression(random, count, steps_per_day, 0.3)
    load = level + calendar + effects.sum(axis=1) + noise + random.normal(0, 8, count)
    return table.assign(load=load[:-horizon]), effects


def compute_effect_errors(contributions, effects, day_lags):
    """Return each driver's relative error, against the mean of the days `day_lags` earlier."""
    steps = pd.DataFrame(contribution.model_dump() for contribution in contributions)
    steps["time"] = pd.to_datetime(steps["time"])
    estimated = steps.pivot_table("value", "time", "detail").reindex(columns=DRIVERS).fillna(0)
    planted = effects - sum(effects.shift(lag, "D") for lag in day_lags) / len(day_lags)
    expected = planted.loc[estimated.index, list(DRIVERS)]
    sizes = np.maximum(expected.abs().mean(), MIN_EFFECT_SHARE * planted.abs().mean())
    return (estimated - expected).abs().mean() / sizes
