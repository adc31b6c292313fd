"""What the accuracy and speed benchmarks share: the data, and both tools' command lines."""

import argparse
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from castclaw_gui.forecasting.onnx import model_store

DATA = Path(os.environ.get("CASTCLAW_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
CASTCLAW = [sys.executable, "-m", "castclaw_gui"]


@dataclass(frozen=True)
class BenchmarkCase:
    """The last windows of one file."""

    name: str
    file: Path
    target: str
    horizon: int
    windows: int
    known: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    stride: int | None = None

    def build_task_arguments(self):
        """Return the arguments that both tools accept."""
        known = [argument for column in self.known for argument in ("--known", column)]
        return [str(self.file), "--target", self.target, "--horizon", str(self.horizon), *known]

    def build_backtest_arguments(self):
        return ["--windows", str(self.windows), "--stride", str(self.stride or self.horizon)]


def make_market_case(name, windows, stride=None):
    file = DATA / "epf" / f"{name}.csv"
    known = tuple(pd.read_csv(file, nrows=0).columns.str.strip()[1:3])
    return BenchmarkCase(name, file, "OT", 24, windows, known, stride=stride)


def parse_options(description, sections, add_arguments=lambda parser: None, needs_chronos=True):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--peer-python", type=Path, help="a Python that has AutoGluon-TimeSeries")
    parser.add_argument(
        "--peer-script", type=Path, default=DATA.parent / "peers" / "autogluon_peer.py"
    )
    add_arguments(parser)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no section {unknown.pop()}")
    if needs_chronos and "chronos-2" not in model_store.list_model_names():
        parser.error("run `castclaw models fetch chronos-2` first, or set CASTCLAW_HOME")
    options.sections = options.sections or list(sections)
    return options


def get_peer_command(options):
    if not options.peer_python:
        raise SystemExit("This section runs the peer; give --peer-python.")
    return [str(options.peer_python), str(options.peer_script)]


def run_command(command, **environment):
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)}\nfailed:\n{process.stderr[-3000:]}")
    return process.stdout


def print_results(title, table, *verdicts):
    """Print `table` as Markdown, then each target in `verdicts` and whether it is met."""
    print(f"\n## {title}\n")
    for cells in (["", *table.columns], ["---"] * (len(table.columns) + 1)):
        print("|", " | ".join(cells), "|")
    for name, row in table.iterrows():
        print("|", " | ".join([name, *("" if pd.isna(x) else f"{x:.3f}" for x in row)]), "|")
    print()
    for target, is_met in verdicts:
        print(f"- {'holds' if is_met else 'MISSED'}: {target}", flush=True)
