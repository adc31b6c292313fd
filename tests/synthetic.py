"""Seeded series whose best possible forecast is known, for tests and benchmarks."""

import holidays
import numpy as np
import pandas as pd
from scipy.signal import lfilter

SIGMA = 10.0
NOISES = ("normal", "autocorrelated", "heavy-tailed", "both")


def generate_series(seed=0, frequency="h", rows=120 * 24, horizon=24, noise="normal"):
    """Return `load`, `temperature` and `plan`, the best forecast from origins one horizon apart."""
    random = np.random.default_rng(seed)
    size = rows + horizon
    start = pd.Timestamp("2019-01-01") + pd.Timedelta(int(random.integers(700)), "D")
    time = pd.date_range(start, periods=size, freq=frequency, name="time")
    hours = (time[1] - time[0]) / pd.Timedelta(1, "h")
    days = np.arange(size) * hours / 24
    drift = 0.98 ** min(hours, 24)
    temperature = 12 + 5 * _apply_ar1_filter(random.normal(size=size), drift)
    mean = 500 + 60 * np.sin(2 * np.pi * days) + 30 * np.sin(2 * np.pi * days / 365.25)
    mean += -25 * (time.dayofweek >= 5) * (hours <= 24) + 2 * temperature
    heavy = noise in ("heavy-tailed", "both")
    shocks = random.standard_t(3, size) / np.sqrt(3) if heavy else random.normal(size=size)
    # 0.7 from one hour to the next, and 0.5 from one step to the next on a coarser grid.
    autocorrelation = (0.7**hours if hours <= 1 else 0.5) * (noise in ("autocorrelated", "both"))
    error = SIGMA * _apply_ar1_filter(shocks, autocorrelation)
    ahead = (np.arange(size) - rows) % horizon + 1
    last_seen = np.arange(size) - ahead
    plan = mean + np.where(last_seen >= 0, error[last_seen], 0) * autocorrelation**ahead
    load = np.where(np.arange(size) < rows, mean + error, np.nan)
    return pd.DataFrame({"load": load, "temperature": temperature, "plan": plan}, index=time)


def _apply_ar1_filter(shocks, autocorrelation):
    return lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], shocks)


def is_holiday(table, country):
    days = holidays.country_holidays(country, years=set(table.index.year))
    return table.index.normalize().isin(pd.to_datetime(list(days)))


def write_csv(table, path):
    table.to_csv(path, float_format="%.3f")
    return path


def generate_product_sales(seed=0, count=30, weeks=156, ahead=0):
    """Return weekly units of `count` products, in long form.

    Each has a shared and an individual yearly cycle, a random-walk level and promotions that are
    known ahead. Counts range from a few to thousands.
    """
    random = np.random.default_rng(seed)
    week, shape = np.arange(weeks + ahead), (count, 1)
    angle = 2 * np.pi * week / 52.18
    level = random.normal(3.5, 1.3, shape) + random.normal(0, 0.002, shape) * week
    level += 0.025 * random.normal(size=(count, len(week))).cumsum(axis=1)
    cycle = random.uniform(0, 1.5, shape) * (0.2 * np.sin(angle) + 0.3 * (week % 52 > 47))
    cycle += random.uniform(0, 0.3, shape) * np.sin(angle + random.uniform(0, 7, shape))
    promotion = random.random((count, len(week))) < random.uniform(0, 0.15, shape)
    rate = np.exp(level + cycle + random.uniform(0.1, 0.8, shape) * promotion)
    units = random.poisson(rate * random.gamma(30, 1 / 30, rate.shape)).astype(float)
    units[:, weeks:] = np.nan
    return pd.DataFrame(
        {
            "week": np.tile(pd.date_range("2021-01-04", periods=len(week), freq="7D"), count),
            "sku": np.repeat([f"{n:04}" for n in range(count)], len(week)),
            "units": units.ravel(),
            "promotion": promotion.ravel().astype(int),
        }
    )


def generate_store_sales(days=42):
    """Return daily `sales` of two products in two regions, which repeat exactly each week."""
    dates = pd.date_range("2024-01-01", periods=days)
    levels = {("North", "Tea"): 100, ("North", "Milk"): 200, ("=South", "Tea"): 300}
    levels["=South", "Milk"] = 400
    return pd.concat(
        pd.DataFrame(
            {"date": dates, "region": region, "product": product, "sales": level + dates.weekday}
        )
        for (region, product), level in levels.items()
    )


def generate_demand(last_month="2025-12"):
    """Return monthly `units` of four products in three regions, with a `budget` to the end of 2026.

    After 2025, North's tea sells 60% more.
    """
    random, months = np.random.default_rng(0), pd.date_range("2022-01", "2026-12", freq="MS")
    products = {"Tea": "Drinks", "Juice": "Drinks", "Bread": "Food", "Soup": "Food"}
    tables = []
    for region, region_size in {"North": 3, "South": 2, "West": 1}.items():
        for index, (product, category) in enumerate(products.items()):
            mean = 400 * region_size / (index + 1) * (1 + 0.2 * np.sin(months.month / 2 + index))
            is_raised = (months.year > 2025) & ((region, product) == ("North", "Tea"))
            units = np.round(mean * (1 + 0.6 * is_raised) * random.normal(1, 0.05, len(months)))
            keys = {"month": months, "region": region, "product": product, "category": category}
            values = {"units": np.where(months <= last_month, units, np.nan)}
            tables.append(pd.DataFrame(keys | values | {"budget": np.round(1.05 * mean)}))
    return pd.concat(tables, ignore_index=True)
