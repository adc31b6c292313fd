"""Real holidays, each forecast on its eve, against three rules. See docs/special-days.md.

python -m tests.benchmarks.holidays [SERIES ...] [--last 5] [--whole-every 4] [--blend-only]
"""

from dataclasses import replace
from datetime import timedelta
from itertools import cycle

import numpy as np
import pandas as pd

import castclaw_gui
from castclaw_gui.context.holiday_flags import get_holiday_mask, list_holidays, load_calendar
from castclaw_gui.context.special_days import build_calendar_columns
from castclaw_gui.data.file_reader import load_file, read_dataset
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.forecasting.blend import compute_starting_weights
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.registry import select_transforms
from castclaw_gui.forecasting.zoo.model_registry import list_default_models
from tests.benchmarks.runs import DATA, parse_options, print_results

# File, column, country, and the last day that is scored. The constants were tuned on other years,
# except for China and the bicycles, which have no other years.
SERIES = {
    "germany": ("epf/DE.csv", "Ampirion zonal load forecast", "DE", "2016-12-31"),
    "france": ("epf/FR.csv", "System load forecast", "FR", "2015-12-31"),
    "nordic": ("epf/NP.csv", "Grid load forecast", "SE", "2017-06-30"),
    "chicago": ("epf/PJM.csv", "Zonal COMED load foecast", "US", "2017-12-31"),
    "victoria": ("suite/vic_elec.csv", "target", "AU-VIC", "2014-04-24"),
    "switzerland": ("exports/entsoe_load.csv", "Actual Total Load [MW] - BZN|CH", "CH", "2022"),
    "texas": ("exports/ercot_native_load.csv", "ERCOT", "US", "2022"),
    "pjm": ("exports/pjm_dataminer_load.csv", "mw", "US", "2026"),
    "china": ("suite/china_area1.csv", "target", "CN", "2016"),
    "bicycles": ("suite/bike.csv", "target", "US", "2013"),
}
HISTORY_DAY_COUNTS = (120, 240, 420, 730, 1095)
MIN_HISTORY_DAY_COUNT = 100
RULES = ["Last Sunday", "Last holiday", "Last year"]
BLENDS = ["Plain blend", "Starting blend"]


def load_days(name):
    """Return a series as a table of local dates by hours."""
    file, column, _, _ = SERIES[name]
    dataset = read_dataset(load_file(DATA / file), file, ReadOptions(target=column)).dataset
    times = dataset.grid.get_wall_times(np.arange(len(dataset)))
    values = pd.Series(dataset.columns[column], times).resample("h").mean()
    return values.groupby([values.index.date, values.index.hour]).mean().unstack()


def apply_rules(history, day, holidays):
    """Return each rule's forecast, scaled by the ordinary days of the week before each day.

    A rule without a day to copy falls back on the one before it.
    """

    def measure_level(end):
        week = history.loc[end - timedelta(7) : end - timedelta(1)]
        return np.nanmean(week[~week.index.isin(holidays)])

    earlier = [d for d in history.index[7:] if d in holidays and history.loc[d].notna().all()]
    sunday = day - timedelta(day.weekday() + 1)
    latest = max(earlier, default=sunday)
    namesakes = [d for d in earlier if holidays[d] == holidays[day] and (day - d).days > 300]
    sources = (
        sunday,
        latest,
        min(namesakes, key=lambda d: abs((day - d).days - 365), default=latest),
    )
    return [history.loc[d].to_numpy() * measure_level(day) / measure_level(d) for d in sources]


def forecast_blends(history, country, names):
    """Return the forecast of each of the BLENDS `names`. The plain one has no transforms."""
    grid = Grid(start=pd.Timestamp(history.index[0]).to_pydatetime(), unit="second", step=3600)
    origin, length = history.size, history.size + 24
    columns, _ = build_calendar_columns(grid, length, country, ())
    target = np.append(history.to_numpy(), np.full(24, np.nan))
    plain = Problem(
        Dataset(grid, {"load": target, **columns}),
        "load",
        24,
        origin,
        max(origin // 2, origin - 84 * 24),
        tuple(columns),
        holidays=get_holiday_mask(country, grid, length),
        calendar=load_calendar(country, grid, length),
    )
    weights, files, blends = compute_starting_weights(plain, list_default_models()), {}, {}
    problems = plain, replace(plain, transforms=select_transforms(plain))
    for name in names:
        problem = problems[BLENDS.index(name)]
        engine, blend = Engine(problem, files.get), np.zeros(24)
        for model, weight in weights.items():
            prediction = engine.predict(model, [origin])
            files |= prediction.files
            blend += weight * prediction.point[0]
        blends[name] = blend
    return blends


def forecast_by_default(history, country):
    """Return the table of a whole run with the default settings, and its starting blend."""
    times = pd.date_range(history.index[0], periods=history.size, freq="h")
    table = pd.DataFrame({"time": times, "load": history.to_numpy().ravel()})
    result = castclaw_gui.forecast(table, horizon=24, country=country, llm="off")
    start = next(v for v in result.state.versions if v.forecast.change == "start")
    return result.to_frame(), result.query(measure="forecast", version=start.id)["value"].to_numpy()


def score_series(name, options):
    """Yield each holiday's errors: the MAE as a fraction of the day's mean."""
    days, (_, _, country, last_day) = load_days(name), SERIES[name]
    holidays = list_holidays(country, range(days.index[0].year, days.index[-1].year + 1))
    scored = days.iloc[MIN_HISTORY_DAY_COUNT:].loc[: pd.Timestamp(last_day).date()]
    dates = [d for d in scored.index if d in holidays and days.loc[d].count() > 20]
    # The history lengths count from the last holiday, so `--last` selects among the same cases.
    cases = zip(dates[::-1][: options.last], cycle(HISTORY_DAY_COUNTS))
    for index, (day, day_count) in enumerate(cases, list(SERIES).index(name)):
        history, actual = days.loc[day - timedelta(day_count) : day - timedelta(1)], days.loc[day]
        forecasts = dict(zip(RULES, apply_rules(history, day, holidays), strict=True))
        is_whole = not options.blend_only and index % options.whole_every == 0
        forecasts |= forecast_blends(history, country, BLENDS[:1] if is_whole else BLENDS)
        row = {"series": name}
        if is_whole:
            result, forecasts["Starting blend"] = forecast_by_default(history, country)
            forecasts["Delivered"] = result["forecast"].to_numpy()
            row["Coverage"] = actual.between(result["q10"].array, result["q90"].array).mean()
        row |= {key: (actual - f).abs().mean() / actual.mean() for key, f in forecasts.items()}
        errors = ", ".join(f"{key} {row[key]:.3f}" for key in list(row)[1:])
        print(f"{name} {day}, from {len(history)} days: {errors}", flush=True)
        yield row


def print_errors(column, rows):
    """Print the mean errors of `rows` by series, and the verdicts on the forecast `column`."""
    table = rows.groupby("series", sort=False).mean()
    table.loc["All"] = rows.drop(columns="series").mean()
    table["To the best rule"] = table[column] / table[RULES].min(axis=1)
    worst = rows[column].max()
    verdicts = [
        ("error at least 20% below the best rule's", table.loc["All", "To the best rule"] <= 0.8),
        (f"no day over 40% off (the worst: {worst:.0%})", worst <= 0.4),
    ]
    if "Coverage" in table:
        verdicts.append(("the 80% band holds at least 65%", table.loc["All", "Coverage"] >= 0.65))
    print_results(f"{column}, on {len(rows)} holidays", table, *verdicts)


def main():
    def add_arguments(parser):
        parser.add_argument("--last", type=int, default=5, help="holidays of each series")
        parser.add_argument("--whole-every", type=int, default=4, help="holidays per whole run")
        parser.add_argument("--blend-only", action="store_true", help="skip the agent and the band")

    options = parse_options(__doc__, SERIES, add_arguments)
    rows = pd.DataFrame(row for name in options.sections for row in score_series(name, options))
    print_errors("Starting blend", rows[["series", *RULES, *BLENDS]])
    if "Delivered" in rows:
        print_errors("Delivered", rows.dropna(subset="Delivered"))


if __name__ == "__main__":
    main()
