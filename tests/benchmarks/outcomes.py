"""Sends analysts' messages to real projects, and checks the numbers that result.

python -m tests.benchmarks.outcomes SET [--llm NAME] [--show] [--lines N...] [--projects DIR]

A set is a JSON-lines file. tests/benchmarks/outcome_sets/README.md gives the form.
"""

import argparse
import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd

import castclaw_gui as castclaw
from tests.benchmarks.outcome_projects import TRADE_LOADERS, create_project
from tests.benchmarks.outcome_scoring import OUTCOMES, RIGHT_OUTCOMES, score_message


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", type=Path)
    parser.add_argument("--llm", default="off", help="the language model; by default none")
    parser.add_argument("--show", action="store_true", help="print each failure and its reply")
    parser.add_argument("--lines", type=int, nargs="+", help="score only these line numbers")
    parser.add_argument("--projects", type=Path, help="a directory that caches the projects")
    return parser.parse_args()


def print_failure(line_number, label, outcome, summary):
    expected = {name: label[name] for name in label.keys() - {"trade", "message"}}
    print(f"{line_number} {outcome.upper()} [{label['trade']}] {label['message']}\n    {expected}")
    texts = [*summary["replies"], *summary.get("questions", ())]
    texts += [f"pending: {change['text']}" for change in summary.get("pending", ())]
    if outcome == "wrong change applied":
        texts.append(summary["versions"][-1]["reason"])
    for text in texts:
        print(f"    > {' '.join(text.split())[:400]}", flush=True)


def score_set(options, scratch_directory):
    """Yield each message's trade and outcome. Each is sent to a fresh copy of its project."""
    project_directory = (options.projects or scratch_directory).absolute()
    project_directory.mkdir(parents=True, exist_ok=True)
    trades = {name: load_trade() for name, load_trade in TRADE_LOADERS.items()}
    for line_number, line in enumerate(options.set.read_text("utf-8").splitlines(), 1):
        if options.lines and line_number not in options.lines:
            continue
        label = json.loads(line)
        trade, path = trades[label["trade"]], project_directory / f"{label['trade']}.castclaw"
        if not path.exists():
            create_project(trade, path)
        with (
            tempfile.TemporaryDirectory() as directory,
            chdir(directory),
            castclaw.Project.open(shutil.copy(path, directory), llm=options.llm) as project,
        ):
            outcome, summary = score_message(label, trade, project)
        if options.show and outcome not in RIGHT_OUTCOMES:
            print_failure(line_number, label, outcome, summary)
        yield label["trade"], outcome


def main():
    with tempfile.TemporaryDirectory() as directory:
        scores = pd.DataFrame(
            score_set(parse_options(), Path(directory)), columns=["trade", "outcome"]
        )
    counts = pd.crosstab(scores.outcome, scores.trade).reindex(OUTCOMES, fill_value=0)
    print(counts.assign(all=counts.sum(axis=1)).to_string())
    print(f"\n{scores.outcome.isin(RIGHT_OUTCOMES).mean():.1%} of {len(scores)} right")


if __name__ == "__main__":
    main()
