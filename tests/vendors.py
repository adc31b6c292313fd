"""A daily series with three supplied forecasts of known quality."""

import numpy as np
import pandas as pd

OPTIONS = {"target": "load", "horizon": 3, "models": "prior", "budget": 0, "country": "none"}


def generate_vendors(day_count=90):
    """Return `load` and its forecasts: `acme` is best, but `borealis` is best on Sundays."""
    rng, times = (
        np.random.default_rng(3),
        pd.date_range("2023-01-02", periods=day_count, name="day"),
    )
    load = 100 + 10 * np.sin(np.arange(day_count) * 2 * np.pi / 7) + rng.normal(0, 5, day_count)
    sizes = {"acme": 1, "borealis": np.where(times.dayofweek == 6, 0.1, 3), "cirrus": 12}
    vendors = {name: load + size * rng.normal(size=day_count) for name, size in sizes.items()}
    return pd.DataFrame({"load": load, **vendors}, times).round(3)


def write_column(values, path, heading):
    """Write `values` under `heading`, and return `path`."""
    path.parent.mkdir(exist_ok=True)
    values.rename(heading).to_csv(path)
    return path


def list_errors(result):
    """Return the MAE of each entry in the leaderboard of the JSON of `result`."""
    return {entry["name"]: entry["scores"].get("mae") for entry in result.to_dict()["leaderboard"]}
