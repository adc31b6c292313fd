"""Seeded variants of each forecast case, with other levels, lengths, effects, dates and noise."""

from dataclasses import dataclass, field

import holidays
import numpy as np
import pandas as pd
from dateutil.easter import easter


@dataclass
class CaseVariant:
    """An input table, the noise-free values of its horizon, and the options of the run."""

    table: pd.DataFrame
    expected: np.ndarray
    options: dict = field(default_factory=dict)


def draw_times(random, frequency, min_count, max_count, horizon, end=None):
    """Return the times of a history of `min_count` to `max_count` rows, and of the horizon."""
    end = end or pd.Timestamp("2022-01-01") + pd.Timedelta(int(random.integers(1400)), "D")
    row_count = int(random.integers(min_count, max_count + 1)) + horizon
    return pd.date_range(end=end, periods=row_count, freq=frequency)


def draw_baseline(random, times, max_amplitude=0.15):
    """Return a level. Half of the series have a trend, and half a yearly cycle."""
    years = np.asarray((times - times[0]).days) / 365.25
    growth, amplitude = random.uniform([-0.02, 0], [0.06, max_amplitude]) * random.integers(
        2, size=2
    )
    cycle = 1 + amplitude * np.sin(2 * np.pi * (years + random.random()))
    return 10 ** random.uniform(2, 4) * (1 + growth) ** years * cycle


def draw_weekly_baseline(random, times):
    return draw_baseline(random, times) * np.where(times.dayofweek < 5, 1, random.uniform(0.6, 1))


def create_variant(random, times, mean, horizon, columns=None, max_noise=0.05, **options):
    """Add noise to `mean`. The table has the horizon's rows only if it has other `columns`."""
    sales = (mean * (1 + random.normal(0, random.uniform(0.01, max_noise), len(mean)))).round(1)
    sales[-horizon:] = np.nan
    table = pd.DataFrame({"date": times, "sales": sales, **(columns or {})})
    return CaseVariant(table if columns else table[:-horizon].copy(), mean[-horizon:], options)


def create_sparse_variant(random, times, mean, is_open, open_count):
    """Keep only the open rows. The horizon ends with the last `open_count`, and is 0 elsewhere."""
    variant = create_variant(random, times[is_open], mean[is_open], open_count)
    open_rows = np.flatnonzero(is_open)
    variant.expected = (mean * is_open)[open_rows[-open_count - 1] + 1 : open_rows[-1] + 1]
    return variant


def generate_promotion(random):
    times = draw_times(random, "W-MON", 45, 260 if random.random() < 0.5 else 70, 8)
    promotion = np.zeros(len(times), int)
    promotion[random.choice(len(times) - 8, len(times) // random.integers(6, 12), False)] = 1
    promotion[-random.integers(1, 9, 2)] = 1
    mean = draw_baseline(random, times) * random.uniform(1.4, 3.5) ** promotion
    return create_variant(random, times, mean, 8, {"promo": promotion})


def generate_price(random, is_hourly=False):
    """The price has a constant elasticity or a linear effect, and holds for 1 to 24 steps."""
    horizon = 24 if is_hourly else 14
    times = draw_times(random, *(("h", 500, 900) if is_hourly else ("D", 90, 500)), horizon)
    duration = random.choice([1, 6, 24] if is_hourly else [1, 7])
    price = np.repeat(random.uniform(7, 13, len(times)), duration)[: len(times)].round(2)
    if is_hourly and random.random() < 0.5:
        price = (5 + price / 2 + 1.5 * np.sin(2 * np.pi * times.hour.to_numpy() / 24)).round(2)
    slope = random.uniform(0.7, 2)
    effect = (price / 10) ** -slope if random.random() < 0.5 else 1 - slope * (price / 10 - 1)
    mean = draw_weekly_baseline(random, times) * effect
    mean *= 1 - 0.3 * np.cos(2 * np.pi * times.hour.to_numpy() / 24)
    return create_variant(
        random, times, mean, horizon, {"price": price}, 0.09 if is_hourly else 0.05
    )


def generate_clock_change(random):
    zone = str(random.choice(["Europe/Amsterdam", "America/New_York", "Australia/Sydney"]))
    year = pd.date_range(f"{random.integers(2021, 2026)}-01-01", periods=8700, freq="h", tz=zone)
    change = year[random.choice(np.flatnonzero(np.diff(year.hour) % 24 != 1))]
    end = change.normalize() + pd.Timedelta(int(random.integers(1, 3)), "D")
    times = draw_times(random, "h", 500, 900, 72, end)
    is_open = (times.hour >= random.integers(6, 10)) & (times.hour < random.integers(16, 21))
    mean = draw_baseline(random, times) * random.uniform(1.4, 2.5) ** is_open
    return create_variant(random, times, mean, 72, timezone=zone)


def generate_month_turn(random):
    times = draw_times(random, "D", 365, 1200, 31)
    is_special = (
        times.is_month_start | times.is_month_end,
        times.day <= 3,
        times.day == random.integers(10, 28),
        (times.day == 15) | times.is_month_end,
    )[random.integers(4)]
    mean = draw_weekly_baseline(random, times)
    if random.random() < 0.5:
        mean *= random.uniform(1.4, 2.5) ** is_special
    else:
        mean[is_special] = random.uniform(1.5, 2.5) * np.median(mean)
    return create_variant(random, times, mean, 31)


def find_lunar_new_year(year):
    calendar = holidays.country_holidays("CN", years=year, language="en_US")
    return min(calendar.get_named("Chinese New Year (Spring Festival)", "exact"))


def generate_feast(random, find_date, country, is_weekly=False):
    """Scale each period that holds the date that `find_date` gives for its year."""
    horizon, year = 8 if is_weekly else 4, int(random.integers(2018, 2027))
    end = pd.Timestamp(find_date(year)) + pd.Timedelta(int(random.integers(28, 42)), "D")
    times = draw_times(
        random, *(("W-MON", 110, 300) if is_weekly else ("MS", 48, 144)), horizon, end
    )
    dates = pd.to_datetime([find_date(year) for year in range(times[0].year, year + 1)])
    is_feast = np.isin(np.arange(len(times)), times.searchsorted(dates, "right") - 1)
    factor = random.uniform(0.4, 0.75) if random.random() < 0.5 else random.uniform(1.3, 2)
    mean = draw_baseline(random, times) * factor**is_feast
    return create_variant(random, times, mean, horizon, country=country)


def generate_opening_hours(random):
    times = draw_times(random, "h", 24 * 35, 24 * 80, 0)
    is_open = (times.hour >= random.integers(7, 11)) & (times.hour < random.integers(15, 21))
    is_open &= times.dayofweek < random.integers(5, 8)
    peak = np.exp(-(((times.hour.to_numpy() - random.uniform(11, 15)) / 2) ** 2))
    mean = draw_baseline(random, times) * (1 + random.uniform(0.5, 1.5) * peak)
    return create_sparse_variant(random, times, mean, is_open, is_open[-168:].sum())


def generate_open_season(random, closed_factor=None):
    """The season of 2 to 5 months has the only rows, or the others have `closed_factor`."""
    start = pd.Timestamp(int(random.integers(2022, 2026)), int(random.integers(1, 13)), 1)
    times = draw_times(random, "D", 1130, 1850, 0, start + pd.Timedelta(27, "D"))
    is_open = (times.month - start.month) % 12 < random.integers(2, 6)
    mean = draw_weekly_baseline(random, times)
    if closed_factor:
        return create_variant(random, times, np.where(is_open, mean, mean * closed_factor), 42)
    mean *= 1 + random.uniform(0, 0.04) * times.day.to_numpy() * (times.month == start.month)
    return create_sparse_variant(random, times, mean, is_open, 28)


def generate_fiscal_periods(random):
    week_counts = np.resize(np.roll([4, 4, 5], random.integers(3)), random.integers(36, 80))
    start = draw_times(random, "W-SUN", 300, 300, 0)[0]
    times = start + pd.to_timedelta(7 * (np.cumsum(week_counts) - week_counts), "D")
    return create_variant(random, times, draw_baseline(random, times) * week_counts, 6)


def generate_half_months(random):
    frequency = random.choice(["SMS-15", "SMS-16", "SME"])
    times = draw_times(random, str(frequency), 48, 120, 6)
    mean = draw_baseline(random, times) * random.uniform(0.6, 1.5) ** (np.arange(len(times)) % 2)
    return create_variant(random, times, mean, 6)


def generate_weeks_from_january(random):
    last_year = int(random.integers(2021, 2026))
    years = range(last_year - int(random.integers(3, 6)), last_year + 1)
    times = pd.DatetimeIndex(
        [t for y in years for t in pd.date_range(str(y), periods=53, freq="7D")]
    )
    day_counts = np.minimum(7, 366 + times.is_leap_year - times.dayofyear.to_numpy())
    mean = draw_baseline(random, times) * day_counts
    variant = create_variant(random, times[:-45], mean[:-45], 8)
    dates = variant.table.pop("date").dt
    variant.table.insert(0, "week", (dates.dayofyear + 6) // 7)
    variant.table.insert(0, "year", dates.year)
    return variant


def generate_late_spike(random):
    times = draw_times(random, "MS", 24, 72, 12)
    variant = create_variant(random, times, draw_baseline(random, times, 0), 12, max_noise=0.1)
    variant.table.iloc[-random.choice([1, 1, 2, 3]), 1] *= random.uniform(4, 12)
    return variant


def generate_typo(random):
    times = draw_times(random, "MS", 36, 96, 12)
    variant = create_variant(random, times, draw_baseline(random, times, 0.25), 12)
    variant.table.iloc[-random.integers(6, 15), 1] *= random.choice([0.01, 0.1, 10, 100, 1000])
    return variant


def generate_trailing_zeros(random, is_daily=False):
    times = draw_times(random, *(("D", 90, 400) if is_daily else ("MS", 44, 96)), 7)
    mean = draw_weekly_baseline(random, times) if is_daily else draw_baseline(random, times, 0.25)
    variant = create_variant(random, times, mean, 7)
    variant.table.iloc[-random.integers(2, 11) :, 1] = 0
    return variant


def generate_short_covariate(random):
    """The covariate ends inside the horizon. Later steps are expected at its mean."""
    times = draw_times(random, "D", 120, 500, 7)
    temperature = random.normal(15, 4, len(times)).round(1)
    temperature[-random.integers(2, 6) :] = np.nan
    effect = 1 + random.uniform(0.015, 0.04) * np.nan_to_num(temperature - 15)
    mean = draw_weekly_baseline(random, times) * effect
    return create_variant(random, times, mean, 7, {"temp": temperature})


def generate_percentage(random):
    times = draw_times(random, "W-MON", 60, 200, 12)
    ramp = np.linspace(random.uniform(50, 85), 99.5, len(times) - 12)
    variant = create_variant(random, times, np.pad(ramp, (0, 12), "edge"), 12, max_noise=0.02)
    variant.table["sales"] = variant.table.sales.clip(upper=100).map("{}%".format)
    return variant


def generate_cumulative_count(random):
    times = draw_times(random, "D", 90, 500, 30)
    rates = random.uniform(5, 200) * np.where(times.dayofweek < 5, 1, random.choice([0, 0.5]))
    totals = random.choice([0, 50_000]) + np.cumsum(random.poisson(rates[:-30]))
    table = pd.DataFrame({"date": times[:-30], "sales": totals})
    return CaseVariant(table, totals[-1] + np.cumsum(rates[-30:]))


VARIANT_GENERATORS = {
    "promotion": generate_promotion,
    "daily_price": generate_price,
    "hourly_price": lambda random: generate_price(random, is_hourly=True),
    "clock_change": generate_clock_change,
    "month_turn": generate_month_turn,
    "lunar_new_year": lambda random: generate_feast(random, find_lunar_new_year, "CN"),
    "monthly_easter": lambda random: generate_feast(random, easter, "DE"),
    "weekly_easter": lambda random: generate_feast(random, easter, "GB", is_weekly=True),
    "opening_hours": generate_opening_hours,
    "open_season": generate_open_season,
    "yearly_step": lambda random: generate_open_season(random, random.uniform(0.3, 0.7)),
    "fiscal_periods": generate_fiscal_periods,
    "half_months": generate_half_months,
    "weeks_from_january": generate_weeks_from_january,
    "late_spike": generate_late_spike,
    "typo": generate_typo,
    "template_zeros": generate_trailing_zeros,
    "outage_zeros": lambda random: generate_trailing_zeros(random, is_daily=True),
    "short_covariate": generate_short_covariate,
    "percentage": generate_percentage,
    "cumulative": generate_cumulative_count,
}


def generate_variant(name, seed):
    return VARIANT_GENERATORS[name](np.random.default_rng([seed, *name.encode()]))
