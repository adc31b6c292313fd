"""Scores a set of the outcome benchmark with and without a language model, in one pass.

python -m tests.benchmarks.model_outcomes SET --llm NAME [--projects DIR] [--show] [--lines N...]

The model only interprets messages. It neither words answers nor advises the agent, which costs
far more and is not what the set judges. Only a message that it was asked about is scored twice.
"""

import argparse
import json
import shutil
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import castclaw_gui as castclaw
from castclaw_gui.llm import model_interpreter
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.llm.model_interpreter import interpret_with_model
from tests.benchmarks.outcome_projects import TRADE_LOADERS, create_project
from tests.benchmarks.outcome_scoring import OUTCOMES, RIGHT_OUTCOMES, score_message


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", type=Path)
    parser.add_argument("--llm", required=True, help="the language model")
    parser.add_argument("--show", action="store_true", help="print each reply of the model")
    parser.add_argument("--lines", type=int, nargs="+", help="score only these line numbers")
    parser.add_argument("--projects", type=Path, help="a directory that caches the projects")
    return parser.parse_args()


def score_with_model(label, trade, project_path, model):
    """Return the outcome, and each reply of `model` with its time in seconds."""
    replies = []

    def interpret_and_record(message, parser_context, *_):
        start_time = time.monotonic()
        interpretation = interpret_with_model(message, parser_context, model)
        if model and (error := model.last_error):
            raise SystemExit(f"The language model failed: {error.cause}. {error.remedy}")
        replies.extend((e.reply, time.monotonic() - start_time) for e in interpretation.exchanges)
        return interpretation

    with (
        patch.object(model_interpreter, "interpret_with_model", interpret_and_record),
        tempfile.TemporaryDirectory() as directory,
        chdir(directory),
        castclaw.Project.open(shutil.copy(project_path, directory), llm="off") as project,
    ):
        return score_message(label, trade, project)[0], replies


def score_set(options, project_directory):
    """Yield each message's outcome without and with the model, and the model's seconds or None."""
    project_directory.mkdir(parents=True, exist_ok=True)
    trades = {name: load_trade() for name, load_trade in TRADE_LOADERS.items()}
    model = LanguageModel(options.llm)
    for line_number, line in enumerate(options.set.read_text("utf-8").splitlines(), 1):
        if options.lines and line_number not in options.lines:
            continue
        label = json.loads(line)
        trade, path = trades[label["trade"]], project_directory / f"{label['trade']}.castclaw"
        if not path.exists():
            create_project(trade, path)
        outcome, replies = score_with_model(label, trade, path, model)
        baseline = score_with_model(label, trade, path, None)[0] if replies else outcome
        if options.show and replies:
            change = f"{baseline} -> {outcome}"
            print(line_number, change, replies[0][0], label["message"], sep=" | ", flush=True)
        yield baseline, outcome, replies[0][1] if replies else None


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory() as directory:
        rows = score_set(options, Path(options.projects or directory).absolute())
        scores = pd.DataFrame(rows, columns=["without", "with", "seconds"])
    outcomes = scores[["without", "with"]]
    counts = outcomes.apply(pd.Series.value_counts).reindex(OUTCOMES).fillna(0).astype(int)
    is_right, seconds = outcomes.isin(RIGHT_OUTCOMES), scores.seconds.dropna()
    print(counts.to_string())
    print(
        f"\nOf {len(scores)}: {is_right['without'].mean():.1%} right without the model, "
        f"{is_right['with'].mean():.1%} with it; {(is_right['without'] > is_right['with']).sum()} "
        f"lost. It was asked {len(seconds)} times, for a median of {seconds.median():.1f} s."
    )


if __name__ == "__main__":
    main()
