"""Writes the files that arrive each morning: actuals, three vendors' forecasts and weather."""

import numpy as np
import pandas as pd

VENDORS = ("acme", "borealis", "cirrus")
ZONE = "Europe/Oslo"


def generate_market(first_day="2026-02-01", day_count=60):
    """Return hourly prices in local time, with three vendors' forecasts and a temperature."""
    rng, times = (
        np.random.default_rng(0),
        pd.date_range(first_day, periods=24 * day_count, freq="h", tz=ZONE),
    )
    temperature = 4 + np.cumsum(rng.normal(0, 0.3, len(times)))
    price = (
        50 + 10 * np.sin(times.hour.to_numpy() / 3.8) - temperature + rng.normal(0, 2, len(times))
    )
    vendors = {name: price + rng.normal(0, 1, len(times)) for name in VENDORS}
    return pd.DataFrame({"price": price, "temperature": temperature, **vendors}, times).round(2)


def write_morning(directory, table, day, *, is_first=False, omitted=()):
    """Write the files for the forecast of `day`, except `omitted`. The first hold the history."""
    days, day = table.index.tz_localize(None).normalize(), pd.Timestamp(day)
    sources = {"prices": "price", "weather": "temperature"} | {name: name for name in VENDORS}
    for name, column in sources.items():
        last_day = day - pd.Timedelta(int(name == "prices"), "D")
        rows = table.loc[days <= last_day if is_first else days == last_day, column]
        if name not in omitted:
            heading = "forecast" if name in VENDORS else column
            rows.rename(heading).to_csv(directory / f"{name}_{day:%Y%m%d}.csv", index_label="time")


def list_setup_arguments(zone=ZONE):
    """Return the arguments of `castclaw forecast` that read the files of `write_morning`."""
    priors = (part for name in VENDORS for part in ("--prior", f"in/{name}_*.csv"))
    return [
        *("forecast", "in/prices_*.csv", "the next day", "--timezone", zone),
        *("--covariates", "in/weather_*.csv", *priors, "--llm", "off"),
    ]
