"""The combination of three of Lago's single models, as vendors, on each market's last days.

python -m tests.benchmarks.vendors [SECTION ...] [--only MARKET] [--windows 42] [--projects DIR]

`default` runs with default settings and the market's two covariates. `prior` and `faults` run with
`--models prior`, so only the vendors are combined.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.runs import CASTCLAW, DATA, parse_options, print_results, run_command

VENDORS = {
    "NP": ["DNN 1", "LEAR 56", "LEAR 1456"],
    "PJM": ["DNN 2", "DNN 4", "LEAR 84"],
    "BE": ["DNN 4", "LEAR 1092", "LEAR 1456"],
    "FR": ["DNN 3", "LEAR 84", "LEAR 1456"],
    "DE": ["DNN 1", "DNN 2", "LEAR 1092"],
}
"""A different choice for each market, made before its last days were scored."""
MODELS_OFF = ("--models", "prior")


def load_market(market):
    """Return the price, covariates and vendors of the two years that have forecasts."""
    forecasts = pd.read_csv(DATA / "epf_forecasts" / f"{market}.csv", index_col=0, parse_dates=True)
    table = pd.read_csv(DATA / "epf" / f"{market}.csv", index_col=0, parse_dates=True)
    table.columns = ["first_driver", "second_driver", "price"]
    return table.join(forecasts[VENDORS[market]], how="inner").rename_axis("time")


def run_backtest(table, vendors, window_count, *arguments):
    """Return the held-out MAE of `castclaw backtest` with the columns `vendors` supplied."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "market.csv"
        table[["price", "first_driver", "second_driver", *vendors]].to_csv(file)
        command = [*CASTCLAW, "backtest", str(file), "--target", "price", "--horizon", "24"]
        command += ["--known", "first_driver", "--known", "second_driver"]
        command += [argument for name in vendors for argument in ("--prior-column", name)]
        command += ["--windows", str(window_count), "--llm", "off", "--json", *arguments]
        return json.loads(run_command(command))["held_out"]["mae"]


def score_accuracy(market, window_count, *arguments):
    table, vendors = load_market(market), VENDORS[market]
    errors = table[vendors].sub(table["price"], axis=0).tail(24 * window_count)
    error = run_backtest(table, vendors, window_count, *arguments)
    return {
        "MAE": error,
        "To the best": error / errors.abs().mean().min(),
        "To their mean": error / errors.mean(axis=1).abs().mean(),
    }


def score_faults(market, window_count):
    """Return the MAE if the first vendor turns to noise, relative to that if it stops instead.

    The last entry is relative to the MAE if it stays good, so it includes the loss of the vendor.
    """
    table, vendors = load_market(market), VENDORS[market]
    first, price, rows = vendors[0], table["price"], np.arange(len(table))
    noise = np.random.default_rng(0).normal(price.mean(), price.std(), len(table))

    def score_replacement(start, values):
        column = np.where(rows < start, table[first], values)
        names = vendors[1:] if np.isnan(column).all() else vendors
        return run_backtest(table.assign(**{first: column}), names, window_count, *MODELS_OFF)

    starts = {
        "Noise": 0,
        "Bad after a year": len(table) // 2,
        "Bad within the held-out days": len(table) - 12 * window_count,
    }
    ratios = {}
    for name, start in starts.items():
        error = score_replacement(start, noise)
        ratios[name] = error / score_replacement(start, np.nan)
    return ratios | {"The same, to a good vendor": error / score_replacement(len(table), noise)}


def main():
    def add_arguments(parser):
        parser.add_argument("--only", action="append", choices=VENDORS)
        parser.add_argument("--windows", type=int, default=42)
        parser.add_argument("--projects", type=Path, help="keep the projects of `default` here")

    options = parse_options(__doc__, ["default", "prior", "faults"], add_arguments)
    for section in options.sections:
        rows = {}
        for market in options.only or VENDORS:
            if section == "faults":
                rows[market] = score_faults(market, options.windows)
                continue
            arguments = MODELS_OFF if section == "prior" else ()
            if section == "default" and options.projects:
                arguments = ("--project", str(options.projects / f"{market}.castclaw"))
            rows[market] = score_accuracy(market, options.windows, *arguments)
        table = pd.DataFrame(rows).T
        mean = table.loc["Mean"] = table.mean()
        verdicts = []
        if section == "faults":
            verdicts = [("a faulty vendor costs at most 2%", mean.iloc[:-1].max() <= 1.02)]
        elif section == "default":
            verdicts = [
                ("8% below the best vendor", mean["To the best"] <= 0.92),
                ("4% below their mean", mean["To their mean"] <= 0.96),
            ]
        print_results(section.capitalize(), table, *verdicts)


if __name__ == "__main__":
    main()
