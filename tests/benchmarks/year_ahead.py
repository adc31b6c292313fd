"""A year ahead with default settings, against repeating the last 52 weeks.

python -m tests.benchmarks.year_ahead [tuned] [unseen] [--model-only]
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.problem import Problem
from tests.benchmarks.runs import CASTCLAW, DATA, parse_options, print_results, run_command

SERIES = {
    "tuned": (
        ("epf/NP.csv", "Grid load forecast"),
        ("epf/NP.csv", "Wind power forecast"),
        ("epf/NP.csv", "OT"),
        ("epf/DE.csv", "Ampirion zonal load forecast"),
        ("epf/DE.csv", "Wind power forecast"),
        ("epf/DE.csv", "OT"),
        ("epf/BE.csv", "OT"),
        ("suite/germany_solar.csv", "target"),
        ("suite/pasta.csv", "target"),
    ),
    "unseen": (
        ("epf/PJM.csv", "System load forecast"),
        ("epf/PJM.csv", "Zonal COMED load foecast"),
        ("epf/PJM.csv", "OT"),
        ("epf/FR.csv", "System load forecast"),
        ("epf/FR.csv", "Generation forecast"),
        ("epf/FR.csv", "OT"),
        ("suite/vic_elec.csv", "target"),
        ("exports/openmeteo_daily.csv", "temperature_2m_mean (°F)"),
    ),
}
"""The constants of `profile` were chosen on the first group only."""
HISTORY_YEARS = (1.2, 2, 3, 5)
YEAR_DAY_COUNT = 52 * 7
MAX_MEAN_RATIO, MAX_SECONDS = 0.9, 60


def read_series(file, column):
    """Return `column` of `file`, hourly if it is, and daily."""
    table = pd.read_csv(DATA / file, skiprows=3 * file.startswith("exports"), index_col=0)
    series = table.rename(columns=str.strip)[column].set_axis(pd.to_datetime(table.index))
    series = series.rename("value").rename_axis("time").dropna()
    daily = series.resample("D").mean()
    return {"daily": daily} if len(daily) >= len(series) else {"hourly": series, "daily": daily}


def list_splits(series, steps_per_day):
    """Yield the history and the actuals for each length of history that `series` allows.

    The shorter the history, the earlier the origin, so that the years and seasons differ.
    """
    horizon = YEAR_DAY_COUNT * steps_per_day
    for years in HISTORY_YEARS:
        length = int(years * YEAR_DAY_COUNT) * steps_per_day
        if (spare_count := len(series) - length - horizon) >= 0:
            start = int(spare_count / steps_per_day * years / 5) * steps_per_day
            yield series[start : start + length], series[start + length :][:horizon]


def run_product(history, horizon):
    """Return the point forecast, q10 and q90 of a whole run of the command line."""
    with tempfile.TemporaryDirectory() as directory:
        source, output = Path(directory, "history.csv"), Path(directory, "forecast.csv")
        history.to_csv(source)
        options = ["--horizon", str(horizon), "--llm", "off", "--out", str(output)]
        run_command([*CASTCLAW, "forecast", str(source), *options])
        return pd.read_csv(output)[["forecast", "q10", "q90"]].to_numpy().T


def run_model(history, horizon):
    """Return the same from `profile` alone, with no transforms and no validation."""
    step = int((history.index[1] - history.index[0]).total_seconds())
    spacing = {"unit": "day"} if step > 3600 else {"unit": "second", "step": step}
    grid = Grid(start=history.index[0], **spacing)
    dataset, origin = Dataset(grid, {"value": history.to_numpy(float)}), len(history)
    problem = Problem(dataset, "value", horizon, origin, origin)
    prediction = Engine(problem, {}.get).predict("profile", [origin])
    return prediction.point[0], *prediction.quantiles[0, :, [0, -1]]


def score_series(series, steps_per_day, forecast):
    """Return the MAE relative to last year's, the 80% band's coverage and the longest time."""
    errors, naive_errors, coverages, durations = [], [], [], []
    for history, actual in list_splits(series, steps_per_day):
        start_time, values = time.perf_counter(), actual.to_numpy()
        point, low, high = forecast(history, len(actual))
        durations.append(time.perf_counter() - start_time)
        naive = np.resize(history.to_numpy()[-YEAR_DAY_COUNT * steps_per_day :], len(actual))
        errors.append(np.nanmean(np.abs(point - values)))
        naive_errors.append(np.nanmean(np.abs(naive - values)))
        coverages.append(np.mean((low <= values) & (values <= high)))
    return {
        "MAE ratio": np.sum(errors) / np.sum(naive_errors),
        "Worst origin": np.max(np.divide(errors, naive_errors)),
        "Coverage": np.mean(coverages),
        "Seconds": max(durations),
    }


def main():
    options = parse_options(
        __doc__, SERIES, lambda parser: parser.add_argument("--model-only", action="store_true")
    )
    forecast = run_model if options.model_only else run_product
    for section in options.sections:
        scores = {
            f"{Path(file).stem} {column}, {frequency}": score_series(
                series, 24 if frequency == "hourly" else 1, forecast
            )
            for file, column in SERIES[section]
            for frequency, series in read_series(file, column).items()
        }
        table = pd.DataFrame(scores).T
        ratios = table["MAE ratio"]
        print_results(
            f"A year ahead: {section}",
            pd.concat([table, table.mean().to_frame("Mean").T]),
            ("MAE at least 10% below repeating last year", ratios.mean() <= MAX_MEAN_RATIO),
            ("on no series above it", ratios.max() <= 1),
            (f"within {MAX_SECONDS} s", table["Seconds"].max() <= MAX_SECONDS),
        )


if __name__ == "__main__":
    main()
