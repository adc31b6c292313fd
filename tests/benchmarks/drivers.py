"""How closely the drivers' contributions by step recover planted effects.

python -m tests.benchmarks.drivers [--series 10] [--first-seed 0] [--models seasonal-naive]
"""

import argparse
import sys

import pandas as pd

import castclaw_gui
from castclaw_gui.domain.query import Query
from castclaw_gui.query.explanation.contributions import list_contributions
from castclaw_gui.query.query_evaluator import evaluate_query
from tests.planted_drivers import DRIVERS, compute_effect_errors, generate_driver_table

MAX_RELATIVE_ERROR = 0.15
CASES = {
    "hourly, 120 days": (24, 120, 24),
    "hourly, 400 days": (24, 400, 24),
    "daily, 1 year": (1, 365, 7),
    "daily, 3 years": (1, 1095, 7),
}
"""The steps per day, the days and the horizon."""
DAY_LAGS = {"previous_period": (1,), "usual": (7, 14, 21, 28)}


def score_series(seed, case, options):
    """Yield each driver's relative error, for each baseline."""
    table, effects = generate_driver_table(seed, *case)
    state = castclaw_gui.forecast(
        table, target="load", horizon=case[-1], llm="off", **options
    ).state
    for baseline, day_lags in DAY_LAGS.items():
        figures = evaluate_query(state, Query(explain=True, compare_to=baseline, per="day")).figures
        yield compute_effect_errors(list_contributions(figures), effects, day_lags)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--models", help="by default, those of a default run")
    arguments = parser.parse_args()
    options = {"models": arguments.models, "budget": 0, "validation_windows": 4}
    options = options if arguments.models else {}
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.series)
    print("| Case |", " | ".join(DRIVERS), "| Within 15% |\n" + "|---" * (len(DRIVERS) + 2) + "|")
    is_met = True
    for name, case in CASES.items():
        errors = pd.DataFrame([e for seed in seeds for e in score_series(seed, case, options)])
        cells = [f"{errors[d].mean():.1%} ({errors[d].max():.0%})" for d in DRIVERS]
        share = (errors <= MAX_RELATIVE_ERROR).to_numpy().mean()
        print(f"| {name} |", " | ".join(cells), f"| {share:.0%} |", flush=True)
        is_met &= errors.mean().max() <= MAX_RELATIVE_ERROR
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
