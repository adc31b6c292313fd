"""The data and shortcuts of the query tests."""

import numpy as np
import pandas as pd

from castclaw_gui.domain.query import Query
from castclaw_gui.query.query_answer import answer_query

FAST_OPTIONS = {"models": "ridge", "validation_windows": 12, "budget": 0, "llm": "off"}
DECILES = [f"q{level}0" for level in range(1, 10)]
WIND_EFFECT = -2


def generate_prices():
    """Return hourly prices up to Sunday 2 June 2024, with drivers for two more days."""
    random, times = (
        np.random.default_rng(0),
        pd.date_range("2024-04-15", "2024-06-04 23:00", freq="h"),
    )
    wind = np.repeat(random.uniform(0, 20, len(times) // 24), 24)
    wind[-48:-24] = 0
    mean = 60 + 15 * np.sin((times.hour - 12) / 24 * 2 * np.pi) - 10 * (times.weekday >= 5)
    mean += WIND_EFFECT * wind
    noise = random.normal(0, 2, len(times)) + np.repeat(random.normal(0, 2, len(times) // 24), 24)
    columns = {
        "price (EUR/MWh)": np.where(times < "2024-06-03", mean + noise, np.nan),
        "wind": wind,
        "load_mw": random.uniform(900, 1100, len(times)),
        "vendor": mean + 8 * (times.hour == 18),
    }
    return pd.DataFrame(columns, times.rename("time"))


def get_forecast(result):
    return result.to_frame().set_index("time")["forecast"]


def run_query(result, **fields):
    return answer_query(result.state, Query(**fields))
