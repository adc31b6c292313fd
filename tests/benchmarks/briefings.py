"""Pastes briefings into projects on real series, and scores the forecast before and after.

python -m tests.benchmarks.briefings SET [--models NAME...] [--ids ID...] [--show]

A set is a JSON-lines file. tests/benchmarks/briefing_sets/README.md gives the form.
"""

import argparse
import functools
import json
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

import castclaw_gui as castclaw
from castclaw_gui.system.errors import InvalidInputError
from tests.benchmarks.briefing_reading import STEPS, apply_events
from tests.benchmarks.outcome_scoring import send_message
from tests.benchmarks.runs import DATA

# File and column index.
SOURCES = {
    "hourly": [
        ("suite/vic_elec.csv", 0),
        ("suite/bike.csv", 0),
        ("epf/PJM.csv", 0),
        ("epf/FR.csv", 1),
    ],
    "daily": [
        ("suite/vic_elec.csv", 0),
        ("suite/bike.csv", 0),
        ("suite/pasta.csv", 0),
        ("epf/PJM.csv", 0),
    ],
}
HISTORY_LENGTHS = {"hourly": 10 * 168, "daily": 52 * 7}
LEVELS = np.arange(10, 100, 10)
MAX_HARMLESS_RATIO = 1.01


@functools.cache
def load_series(file, column_index, frequency):
    table = pd.read_csv(DATA / file, index_col=0, parse_dates=True)
    return table.iloc[:, column_index].resample(STEPS[frequency]).mean().interpolate()


def build_series(case):
    """Return a real series, moved by whole weeks to the case's dates, with its events planted."""
    frequency, start, horizon = case["frequency"], pd.Timestamp(case["start"]), case["horizon"]
    random = np.random.default_rng(zlib.crc32(case["id"].encode()))
    source = load_series(*SOURCES[frequency][random.integers(len(SOURCES[frequency]))], frequency)
    length = HISTORY_LENGTHS[frequency]
    rows = np.flatnonzero(
        (source.index.weekday == start.weekday()) & (source.index.hour == start.hour)
    )
    row = random.choice(rows[(rows >= length) & (rows <= len(source) - horizon)])
    series = source.iloc[row - length : row + horizon].shift(freq=start - source.index[row])
    series *= case["level"] / series.iloc[length:].mean()
    return apply_events(series, case).rename(case["target"]).rename_axis("time")


def get_quantiles(project, actual):
    """Return the forecast's quantiles, or NaN if a message has changed the horizon."""
    table = project.query()[[f"q{q}" for q in LEVELS]]
    if len(table) != len(actual):
        return pd.DataFrame(np.nan, actual.index, table.columns)
    return table.set_axis(actual.index)


def compute_pinball_loss(quantiles, actual):
    errors = actual.to_numpy()[:, None] - quantiles.to_numpy()
    return np.maximum(LEVELS / 100 * errors, (LEVELS / 100 - 1) * errors).mean()


def score_case(case, options):
    """Return the loss ratios of accepting all proposals, and of applying the labelled events."""
    series, horizon = build_series(case), case["horizon"]
    actual, models = series.iloc[-horizon:], {"models": options.models} if options.models else {}
    with castclaw.Project(llm="off") as project:
        project.forecast(series.iloc[:-horizon], horizon=horizon, **models)
        quantiles = get_quantiles(project, actual)
        before = compute_pinball_loss(quantiles, actual)
        labelled = compute_pinball_loss(apply_events(quantiles, case), actual)
        try:
            result = send_message(project, case["text"])
        except InvalidInputError:
            result = send_message(project, "help")  # A refusal proposes nothing.
        is_unconfirmed = not get_quantiles(project, actual).equals(quantiles)
        proposals = [change.text for change in result.pending]
        if proposals:
            result = send_message(project, "yes")
        if any(version.status == "scenario" for version in result.state.versions):
            send_message(project, "adopt the scenario")
        after = compute_pinball_loss(get_quantiles(project, actual), actual)
    if options.show:
        print(f"{case['id']} {after / before:.2f} (labels {labelled / before:.2f})", flush=True)
        for text in proposals:
            print(f"    > {text[:120]}")
    return bool(case["events"]), after / before, labelled / before, is_unconfirmed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", type=Path)
    parser.add_argument("--models", nargs="+", help="by default, the product's own choice")
    parser.add_argument("--ids", nargs="+", help="score only these cases")
    parser.add_argument("--show", action="store_true", help="print each case's ratio and proposals")
    options = parser.parse_args()
    cases = map(json.loads, options.set.read_text("utf-8").splitlines())
    scores = pd.DataFrame(
        [
            score_case(case, options)
            for case in cases
            if case["id"] in (options.ids or [case["id"]])
        ],
        columns=["has_event", "ratio", "labelled_ratio", "is_unconfirmed"],
    )
    ratios, labelled = scores.ratio[scores.has_event], scores.labelled_ratio[scores.has_event]
    print(
        f"Pinball loss after / before, in {len(ratios)} briefings with an event:"
        f" mean {ratios.mean():.2f}, median {ratios.median():.2f}\n"
        f"Harmed: {(~(scores.ratio <= MAX_HARMLESS_RATIO)).sum()} of {len(scores)},"
        f" of which {scores.ratio.isna().sum()} by a change of the horizon\n"
        f"With the labelled future events applied instead: mean {labelled.mean():.2f},"
        f" median {labelled.median():.2f}, harmed {(labelled > MAX_HARMLESS_RATIO).sum()}\n"
        f"Changed without confirmation: {scores.is_unconfirmed.sum()}"
    )


if __name__ == "__main__":
    main()
