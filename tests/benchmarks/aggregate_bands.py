"""How often the 80% bands of daily means, daily peaks and quarterly totals hold the actual.

python -m tests.benchmarks.aggregate_bands [daily] [quarterly] [--projects DIRECTORY]

Each data set is backtested with the default settings, and its held-out windows are queried. None
of these series was used to choose the settings of the sample paths.
"""

import tempfile
from pathlib import Path

import pandas as pd

import castclaw_gui as castclaw
from tests.benchmarks.runs import DATA, parse_options, print_results

MAX_ROW_COUNT = 12_000
"""Of a series of hours or minutes, only the last rows are read."""


def read_series(name):
    return pd.read_csv(DATA / name).tail(MAX_ROW_COUNT)


def read_panel(name, interval):
    """Return every `interval`-th series, from the second on."""
    table = pd.read_csv(DATA / "panels" / f"{name}.csv.gz")
    return table[table["series"].isin(table["series"].unique()[1::interval])]


PRICES = {"target": "OT", "horizon": 24, "windows": 120, "stride": 48}
YEARS = {"by": "series", "horizon": 12, "windows": 2}
DAILY_CASES = {
    "DE prices": (lambda: read_series("epf/DE.csv"), PRICES),
    "FR prices": (lambda: read_series("epf/FR.csv"), PRICES),
    "PJM prices": (lambda: read_series("epf/PJM.csv"), PRICES),
    "China load": (
        lambda: read_series("suite/china_area1.csv"),
        {"target": "target", "horizon": 96, "windows": 50},
    ),
}
QUARTERLY_CASES = {
    "Tourism, monthly": (lambda: read_panel("tourism_monthly", 2), YEARS),
    "M3, monthly": (lambda: read_panel("m3_monthly", 10), YEARS),
    "Car parts, monthly": (lambda: read_panel("carparts", 15), YEARS | {"windows": 1}),
    "Air passengers": (
        lambda: read_series("suite/air_passengers.csv"),
        {"horizon": 6, "windows": 20, "stride": 3},
    ),
    "German solar, daily": (
        lambda: read_series("suite/germany_solar.csv"),
        {"horizon": 184, "windows": 12, "stride": 91},
    ),
}
SECTIONS = {
    "daily": (DAILY_CASES, {"Daily mean": ("mean", "day"), "Daily peak": ("max", "day")}),
    "quarterly": (QUARTERLY_CASES, {"Quarterly total": ("sum", "quarter")}),
}


def count_covered(table):
    """Return how many rows of `table` hold their actual in the 80% band, and how many have both."""
    table = table[table["is_complete"]] if "is_complete" in table else table
    table = table.dropna(subset=["actual", "q10"])
    return table["actual"].between(table["q10"], table["q90"]).sum(), len(table)


def score_case(path, read_data, task, figures):
    if not path.exists():
        castclaw.backtest(read_data(), project=path, llm="off", **task).project.close()
    with castclaw.Project.open(path) as project:
        options = {"measure": "backtest", "group_by": task.get("by")}
        covered_count, row_count = count_covered(project.query(**options))
        scores = {"Single step": covered_count / row_count}
        for name, (aggregate, per) in figures.items():
            table = project.query(aggregate=aggregate, per=per, **options)
            covered_count, row_count = count_covered(table)
            scores[name] = covered_count / row_count
    return scores | {"Periods": row_count}


def main():
    def add_arguments(parser):
        parser.add_argument("--projects", type=Path, help="a directory that caches the projects")

    options = parse_options(__doc__, list(SECTIONS), add_arguments)
    with tempfile.TemporaryDirectory() as scratch_directory:
        directory = Path(options.projects or scratch_directory)
        for section in options.sections:
            cases, figures = SECTIONS[section]
            table = pd.DataFrame(
                {
                    name: score_case(directory / f"{name}.castclaw", *case, figures)
                    for name, case in cases.items()
                }
            ).T
            table.loc["Mean of the sets"] = means = table.drop(columns="Periods").mean()
            verdicts = [(f"{n} holds 75 to 85%", 0.75 <= means[n] <= 0.85) for n in figures]
            print_results(f"Share inside the 80% band: {section}", table, *verdicts)


if __name__ == "__main__":
    main()
