"""Replays mornings on two real series: an update each day, beside a fresh run on the same rows.

python -m tests.benchmarks.mornings [--mornings 60] [--only NAME]

Each morning is timed once in a session that stays open, as the window's does. The command line is
timed on every tenth morning, on a copy of that project.
"""

import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.forecasting.executors import SubprocessExecutor
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project.record import Record
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.session import Session
from tests.benchmarks.runs import CASTCLAW, DATA, parse_options, print_results, run_command

SERIES = {
    "Nord Pool": ("epf/NP.csv", "OT", 24),
    "Victoria's load": ("suite/vic_elec.csv", "target", 24),
}


def time_call(function):
    start_time = time.perf_counter()
    return function(), time.perf_counter() - start_time


def replay_mornings(directory, source, target, horizon, morning_count):
    table, file, rows = pd.read_csv(DATA / source), directory / "data.csv", []
    task = Request(
        [Attachment(file, "data")], commands=[TaskCommand(target=target, horizon=horizon)]
    )
    open_session, executor = (
        Session(Record(directory / "p.castclaw"), LanguageModel("off"), SubprocessExecutor()),
        SubprocessExecutor(),
    )

    def run_forecast(session, request):
        list(session.handle_request(request))
        return session.record.state.load_forecast_arrays(session.record.state.active).point

    for morning in range(morning_count + 1):
        end = len(table) - (morning_count - morning) * horizon
        actual = table[target].to_numpy()[end - horizon : end]
        table[:end].assign(**{target: table[target][: end - horizon]}).to_csv(file, index=False)
        if not morning:
            run_forecast(open_session, task)
            continue
        row, output_options = {}, ["--llm", "off", "--json", "--out", str(directory / "f.csv")]
        if morning % 10 == 5:
            copy = shutil.copy(directory / "p.castclaw", directory / "copy.castclaw")
            (directory / "new.castclaw").unlink(missing_ok=True)
            fresh_arguments = [
                "forecast",
                str(file),
                "--target",
                target,
                "--horizon",
                str(horizon),
                "--project",
                str(directory / "new.castclaw"),
            ]
            for name, arguments in (
                ("Command line, update", ["update", str(copy)]),
                ("Command line, fresh", fresh_arguments),
            ):
                row[name] = time_call(
                    partial(run_command, [*CASTCLAW, *arguments, *output_options])
                )[1]
        (directory / "fresh.castclaw").unlink(missing_ok=True)
        fresh = Session(Record(directory / "fresh.castclaw"), LanguageModel("off"), executor)
        for name, session, request in (
            ("update", open_session, Request(is_refresh=True)),
            ("fresh", fresh, task),
        ):
            point, row[f"Open, {name}"] = time_call(partial(run_forecast, session, request))
            row[f"MAE, {name}"] = np.nanmean(np.abs(point - actual))
        fresh.record.close()
        rows.append(row)
    open_session.close()
    executor.close()
    return pd.DataFrame(rows).mean()


def main():
    def add_arguments(parser):
        parser.add_argument("--mornings", type=int, default=60)
        parser.add_argument("--only", action="append", choices=SERIES)

    options = parse_options(__doc__, [], add_arguments, needs_chronos=False)
    for name in options.only or SERIES:
        with tempfile.TemporaryDirectory() as directory:
            means = replay_mornings(Path(directory), *SERIES[name], options.mornings)
        table = pd.DataFrame(
            {
                kind: {mode: means[f"{kind}, {mode}"] for mode in ("update", "fresh")}
                for kind in ("Open", "Command line", "MAE")
            }
        )
        table.loc["Ratio"] = ratio = table.loc["update"] / table.loc["fresh"]
        print_results(
            f"{name}, {options.mornings} mornings (mean seconds, and MAE)",
            table,
            ("at most a quarter of the time in an open session", ratio["Open"] <= 0.25),
            ("at most half on the command line", ratio["Command line"] <= 0.5),
            ("an error within 2%", ratio["MAE"] <= 1.02),
        )


if __name__ == "__main__":
    main()
