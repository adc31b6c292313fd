"""Writes the synthetic sample: `python scripts/make_sample.py`.

A town's hourly load. Its planner knows a factory's schedule, which no column gives, so the
planner's forecast beats the models. It misses the evening charging of cars, which the agent can
find in the residuals.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from castclaw_gui.session.sample import SAMPLE_PATH

DAY_COUNT, HORIZON = 240, 48

random = np.random.default_rng(7)
time = pd.date_range("2025-03-03", periods=DAY_COUNT * 24, freq="h")
hour, step_count = time.hour.to_numpy(), len(time)


def generate_ar1_noise(autocorrelation, standard_deviation):
    """Return AR(1) noise with `autocorrelation` at lag 1 and `standard_deviation`."""
    return lfilter(
        [standard_deviation * np.sqrt(1 - autocorrelation**2)],
        [1, -autocorrelation],
        random.normal(size=step_count),
    )


def compute_daily_peak(centre, width):
    """Return a Gaussian curve over the hour of the day, at `centre` and of `width` hours."""
    return np.exp(-(((hour - centre) / width) ** 2))


season = -np.cos(2 * np.pi * (time.dayofyear.to_numpy() - 20) / 365)
temperature = 11 + 9 * season + 7 * compute_daily_peak(15, 5) - 2 + generate_ar1_noise(0.985, 3)
activity = (260 * compute_daily_peak(10, 4.2) + 300 * compute_daily_peak(18.5, 3)) * np.where(
    time.dayofweek < 5, 1, 0.72
)
weather = 13 * np.maximum(15 - temperature, 0) + 16 * np.maximum(temperature - 22, 0)
factory = np.repeat(random.choice([0, 70, 140], size=DAY_COUNT * 3), 8)
planned = 840 + activity + weather + factory
charging = 62 * np.isin(hour, [18, 19, 20, 21])
load = planned + charging + generate_ar1_noise(0.55, 20)
load[-HORIZON:] = np.nan

table = pd.DataFrame(
    {"load_mw": load, "temperature_c": temperature, "planner_forecast": planned},
    index=time.rename("time"),
)
table.round(1).to_csv(SAMPLE_PATH, date_format="%Y-%m-%d %H:%M", lineterminator="\n")
