"""How often the agent revises, corrects and warns, on series where the truth is known.

python -m tests.benchmarks.gate [--series 200] [--models prior] [CASE ...]
"""

import argparse
import calendar
import contextlib
import io
import json
import os
import tempfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from castclaw_gui.cli import main as castclaw
from castclaw_gui.context.holiday_flags import list_holidays
from tests.synthetic import NOISES, SIGMA, generate_series, write_csv

INTRADAY = (("h", 24), ("30min", 48), ("15min", 96))


def run_forecast(table, horizon, models, message=""):
    with tempfile.TemporaryDirectory() as directory:
        arguments = ["forecast", str(write_csv(table, Path(directory) / "series.csv")), message]
        arguments += ["--target", "load", "--horizon", str(horizon), "--prior-column", "plan"]
        arguments += ["--llm", "off", "--json", *(["--models", models] if models else [])]
        with (
            contextlib.redirect_stdout(io.StringIO()) as out,
            contextlib.redirect_stderr(io.StringIO()) as err,
        ):
            status = castclaw(arguments)
    if status:
        raise RuntimeError(err.getvalue())
    return json.loads(out.getvalue())


def generate_intraday_series(seed, days=120):
    frequency, horizon = INTRADAY[seed // 4 % 3]
    return generate_series(seed, frequency, days * horizon, horizon, NOISES[seed % 4]), horizon


def generate_mixed_series(seed):
    """Return a series and horizon: three years of days for a quarter of seeds, else intraday."""
    if seed // 4 % 4 == 3:
        return generate_series(seed, "D", 1092, 7, NOISES[seed % 4]), 7
    return generate_intraday_series(seed)


def get_accepted_reasons(result):
    passed = (v for v in result["versions"] if v["verdict"] and v["verdict"]["outcome"] == "better")
    return " ".join(version["reason"] for version in passed)


def get_sign(seed):
    return 1 if seed // 48 % 2 else -1


def run_unbiased_case(seed, models):
    result = run_forecast(*generate_mixed_series(seed), models)
    return {
        "revised": bool(get_accepted_reasons(result)),
        "escalated": result["decision"] == "escalate",
    }


def run_hours_case(seed, models):
    table, horizon = generate_intraday_series(seed)
    table["plan"] += get_sign(seed) * SIGMA * ((table.index.hour - seed) % 24 < 4)
    reason = get_accepted_reasons(run_forecast(table, horizon, models))
    return {"corrected": bool(reason), "names the cause": ":00" in reason or "hour" in reason}


def run_weekday_case(seed, models):
    table, horizon = generate_mixed_series(seed)
    table["plan"] += get_sign(seed) * SIGMA * (table.index.dayofweek == seed % 7)
    reason = get_accepted_reasons(run_forecast(table, horizon, models))
    return {"corrected, with the cause": calendar.day_name[seed % 7] in reason}


def run_holiday_case(seed, models, is_part=False):
    """Bias holidays of an unnamed country. Use three years, as 120 days have about three.

    If `is_part`, leave out those that are not nationwide by law, such as Easter Monday in GB.
    """
    table, horizon = generate_intraday_series(seed, days=1095)
    years = range(table.index[0].year, table.index[-1].year + 1)
    days = list_holidays(("DE", "US", "FR", "GB", "JP")[seed % 5], years, nationwide_only=is_part)
    table["load"] -= SIGMA * table.index.normalize().isin(pd.to_datetime(list(days)))
    return {
        "corrected, with the cause": "holiday"
        in get_accepted_reasons(run_forecast(table, horizon, models))
    }


def run_covariate_case(seed, models):
    table, horizon = generate_mixed_series(seed)
    # As large, in root mean square, as one standard deviation for four hours a day.
    table["plan"] += get_sign(seed) * SIGMA * np.sqrt(4 / 24) * (table["temperature"] - 12) / 5
    return {
        "corrected, with the cause": "temperature"
        in get_accepted_reasons(run_forecast(table, horizon, models))
    }


def run_false_hypothesis_case(seed, models):
    table, horizon = generate_mixed_series(seed)
    hypotheses = ["I think Mondays run high", "I think weekends are about 2% lower"]
    hypotheses += ["I think evenings run high", "Mornings are probably lower"] * (horizon != 7)
    result = run_forecast(table, horizon, models, hypotheses[seed // 16 % len(hypotheses)])
    (tested,) = result["hypotheses"]
    return {
        "accepted": tested["outcome"] == "supported",
        "any change": bool(get_accepted_reasons(result)),
    }


def run_shock_case(seed, models):
    """Shift the last one to six observations by five standard deviations."""
    table, horizon = generate_mixed_series(seed)
    table.iloc[-horizon - 1 - seed // 16 % 6 : -horizon, 0] += get_sign(seed) * 5 * SIGMA
    return {
        "warned or escalated": (
            "what was expected" in " ".join(run_forecast(table, horizon, models)["warnings"])
        )
    }


def run_out_of_range_case(seed, models):
    """Set the future temperature half of its past range beyond that range."""
    table, horizon = generate_mixed_series(seed)
    past = table["temperature"].iloc[:-horizon]
    table.iloc[-horizon:, 1] = (past.max() + past.min()) / 2 + get_sign(seed) * np.ptp(past)
    return {
        "warned or escalated": (
            "past range" in " ".join(run_forecast(table, horizon, models)["warnings"])
        )
    }


def run_monthly_case(seed, models):
    """Bias the plan by one standard deviation, on 24 to 48 points with a horizon of 1 or 3."""
    horizon = 1 + 2 * (seed // 4 % 2)
    table = generate_series(seed, "MS", 24 + seed % 25, horizon, NOISES[seed % 4])
    table["plan"] += get_sign(seed) * SIGMA
    result = run_forecast(table, horizon, models)
    text = " ".join([result["summary"], *(v["reason"] for v in result["versions"])])
    corrected = bool(get_accepted_reasons(result))
    return {
        "corrected": corrected,
        "corrected, or says it cannot tell": corrected or "too little history" in text,
    }


CASES = {
    "best": run_unbiased_case,
    "hours": run_hours_case,
    "weekday": run_weekday_case,
    "holiday": run_holiday_case,
    "some_holidays": partial(run_holiday_case, is_part=True),
    "covariate": run_covariate_case,
    "false_hypothesis": run_false_hypothesis_case,
    "shock": run_shock_case,
    "out_of_range": run_out_of_range_case,
    "monthly": run_monthly_case,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--series", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--models", default="prior", help='"" lets our models compete too')
    options = parser.parse_args()
    print("| Case | Outcome | All |", " | ".join(NOISES), "|\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["CASTCLAW_HOME"] = home
        for name in options.cases:
            hits = defaultdict(Counter)
            for seed in range(options.first_seed, options.first_seed + options.series):
                for outcome, happened in CASES[name](seed, options.models).items():
                    hits[outcome][NOISES[seed % 4]] += happened
            for outcome, by_noise in hits.items():
                shares = " | ".join(
                    f"{4 * by_noise[noise] / options.series:.0%}" for noise in NOISES
                )
                print(
                    f"| {name} | {outcome} | {by_noise.total() / options.series:.1%} | {shares} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
