"""Seeded series with one planted difficulty each, and their noise-free future."""

from dataclasses import dataclass, field

import holidays
import numpy as np
import pandas as pd

from castclaw_gui.context.holiday_flags import list_holidays

COUNTRIES = ("DE", "GB", "FR", "JP", "CN", "IT", "PL", "SE")
SEASON_STEPS = {"h": 24 * 365.25, "D": 365.25, "7D": 52.18, "MS": 12}


@dataclass
class PlantedSeries:
    """`mean` covers the history and the horizon. `errors` replace observed values, by row."""

    random: np.random.Generator
    mean: pd.Series
    horizon: int
    options: dict = field(default_factory=dict)
    columns: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)

    @property
    def time(self):
        return self.mean.index

    @property
    def expected(self):
        return self.mean.iloc[-self.horizon :]

    def build_table(self):
        """Return the noisy history, with the future's rows only if a column needs them."""
        noise = self.random.uniform(0.01, 0.06) * self.random.standard_t(5, len(self.mean))
        sales = self.mean * (1 + noise)
        sales.iloc[-self.horizon :] = np.nan
        for row, value in self.errors.items():
            sales.iloc[row] = value
        table = pd.DataFrame({"sales": sales, **self.columns})
        return table if self.columns else table.iloc[: -self.horizon]


def generate_calm_series(random, frequency, row_count, horizon, origin=None):
    """Return a series with a trend, and with yearly, weekly and daily shapes."""
    origin = origin or pd.Timestamp("2023-01-01") + pd.Timedelta(int(random.integers(700)), "D")
    future = pd.date_range(origin, periods=horizon, freq=frequency)
    time = pd.date_range(end=future[-1], periods=row_count + horizon, freq=frequency, name="time")
    years = np.arange(len(time)) / SEASON_STEPS[frequency]
    mean = 10 ** random.uniform(2, 4) * (1 + random.uniform(-0.03, 0.1)) ** years
    mean *= 1 + random.uniform(0, 0.2) * np.sin(2 * np.pi * (years + random.random()))
    if frequency in ("h", "D"):
        mean *= np.where(time.dayofweek < 5, 1, random.uniform(0.7, 1.1))
        mean *= 1 - 0.3 * np.cos(2 * np.pi * time.hour.to_numpy() / 24)
    return PlantedSeries(random, pd.Series(mean, time), horizon)


def generate_any_calm_series(random):
    frequency, low, high, horizons = (
        ("D", 90, 1100, (1, 7, 14, 28)),
        ("MS", 24, 120, (3, 6, 12)),
        ("7D", 40, 260, (4, 8, 13)),
        ("MS", 24, 120, (3, 6, 12)),
        ("h", 24 * 21, 24 * 90, (24, 48)),
    )[random.integers(5)]
    row_count, horizon = int(random.integers(low, high)), int(random.choice(horizons))
    return generate_calm_series(random, frequency, row_count, horizon)


def generate_holiday_series(random, is_named=True):
    country = str(random.choice(COUNTRIES))
    calendar = pd.to_datetime(sorted(list_holidays(country, range(2020, 2026))))
    days = calendar[(calendar.year == 2024) & (calendar.dayofweek < 5)]
    origin = pd.Timestamp(days[random.integers(len(days))]) - pd.Timedelta(
        int(random.integers(3)), "D"
    )
    series = generate_calm_series(random, "D", int(random.integers(150, 1100)), 7, origin)
    series.mean *= np.where(series.time.isin(calendar), random.uniform(0.3, 0.6), 1)
    series.options = {"country": country} if is_named else {}
    return series


def generate_supplied_forecast_series(random):
    """Supply a plan that ignores holidays, is in other units ahead, or has a mistyped value."""
    error_kind = random.integers(3)
    if error_kind == 0:
        series = generate_holiday_series(random, is_named=random.random() < 0.5)
        plan = series.mean.groupby(series.time.dayofweek).transform(
            lambda values: values.rolling(7, min_periods=1, center=True).median()
        )
    else:
        series = generate_calm_series(random, "D", int(random.integers(90, 700)), 7)
        plan = series.mean.copy()
        rows = slice(-7, None) if error_kind == 1 else -int(random.integers(1, 8))
        plan.iloc[rows] *= random.choice([0.001, 0.1, 0.4, 2, 10])
    series.columns, series.options["prior_column"] = {"plan": plan}, "plan"
    return series


def generate_yearly_event_series(random):
    """Plant a fair or a shutdown on the same dates of each year, which no calendar lists."""
    series = generate_calm_series(random, "D", int(random.integers(400, 1100)), 14)
    dates = series.time.strftime("%m-%d")
    first = int(random.integers(-12, -5))
    is_event = dates.isin(dates[first : first + int(random.integers(1, 5))])
    series.mean *= np.where(is_event, random.choice([0.2, 0.5, 2.5]), 1)
    return series


def generate_promotion_series(random, is_first=False):
    series = generate_calm_series(random, "7D", int(random.integers(45, 260)), 8)
    promotion = (random.random(len(series.time)) < 0.12) & (not is_first)
    promotion[-int(random.integers(1, 9))] = True
    series.mean *= np.where(promotion, random.uniform(2.1, 4), 1)
    series.columns = {"promotion": promotion.astype(int)}
    return series


def generate_month_turn_series(random):
    series = generate_calm_series(random, "D", int(random.integers(150, 900)), 31)
    is_turn = (series.time.day <= random.integers(1, 3)) | series.time.is_month_end
    series.mean *= np.where(is_turn, random.uniform(2.1, 3), 1)
    return series


def generate_lunar_new_year_series(random):
    origin = pd.Timestamp(int(random.integers(2019, 2026)), 1, 1)
    series = generate_calm_series(random, "MS", int(random.integers(60, 120)), 4, origin)
    calendar = holidays.country_holidays("CN", years=set(series.time.year), language="en_US")
    days = pd.Series(
        pd.to_datetime(calendar.get_named("Chinese New Year (Spring Festival)", "exact"))
    )
    months = days.groupby(days.dt.year).min().dt.to_period("M")
    series.mean *= np.where(series.time.to_period("M").isin(months), random.uniform(0.4, 0.6), 1)
    series.options = {"country": "CN"} if random.random() < 0.5 else {}
    return series


def generate_christmas_week_series(random):
    origin = pd.Timestamp(int(random.integers(2020, 2026)), 12, int(random.integers(1, 8)))
    series = generate_calm_series(random, "7D", int(random.integers(60, 260)), 8, origin)
    is_christmas = (series.time.month == 12) & (series.time.day > 18) & (series.time.day <= 25)
    series.mean *= np.where(is_christmas, random.choice([0.4, 2.5]), 1)
    series.options = {"country": "DE"} if random.random() < 0.5 else {}
    return series


def generate_long_horizon_series(random):
    horizon = int(random.choice([90, 180, 365]))
    series = generate_calm_series(random, "D", int(random.integers(500, 1300)), horizon)
    phase = series.time.dayofyear.to_numpy() / 365.25 + random.random()
    series.mean *= 1 + 0.5 * np.sin(2 * np.pi * phase)
    return series


def generate_closed_season_series(random):
    series = generate_calm_series(random, "D", int(random.integers(750, 1100)), 45)
    last_month = series.time[-1].month
    is_closed = (series.time.month - last_month) % 12 < random.integers(3, 7)
    series.mean *= is_closed if random.random() < 0.5 else ~is_closed
    return series


def generate_closed_weekday_series(random):
    series = generate_calm_series(random, "D", int(random.integers(60, 400)), 14)
    series.mean *= series.time.dayofweek != random.integers(7)
    return series


def generate_outlier_series(random):
    """Multiply one value by 10 or more: one of the last, or one of about a year earlier."""
    series = generate_calm_series(random, "MS", int(random.integers(30, 100)), 12)
    row = -12 - int(random.choice([1, 2, 3, 11, 12]))
    series.errors = {row: series.mean.iloc[row] * random.choice([10, 100])}
    return series


def generate_trailing_zeros_series(random):
    frequency, row_count, horizon = (("MS", 48, 6), ("D", 200, 7))[random.integers(2)]
    series = generate_calm_series(random, frequency, row_count, horizon)
    series.errors = dict.fromkeys(range(-horizon - int(random.integers(2, 7)), -horizon), 0)
    return series


GENERATORS = {
    "holiday": generate_holiday_series,
    "unnamed_holiday": lambda random: generate_holiday_series(random, is_named=False),
    "supplied_forecast": generate_supplied_forecast_series,
    "yearly_event": generate_yearly_event_series,
    "promotion": generate_promotion_series,
    "first_promotion": lambda random: generate_promotion_series(random, is_first=True),
    "month_turn": generate_month_turn_series,
    "lunar_new_year": generate_lunar_new_year_series,
    "christmas_week": generate_christmas_week_series,
    "long_horizon": generate_long_horizon_series,
    "closed_season": generate_closed_season_series,
    "closed_weekday": generate_closed_weekday_series,
    "outlier": generate_outlier_series,
    "trailing_zeros": generate_trailing_zeros_series,
    "calm": generate_any_calm_series,
}


def generate_planted_series(name, seed):
    return GENERATORS[name](np.random.default_rng([seed, *name.encode()]))
