"""Kills the command line at random moments of runs, updates and exports. Exits 1 on any loss.

python -m tests.benchmarks.kills [--kills 200]

Each command starts with its libraries loaded, so that no kill is spent on an import. Writing is a
small part of the time, so every other kill waits from its moment until a write is under way.
"""

import argparse
import io
import json
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
import zipfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from pypdf import PdfReader

from castclaw_gui.cli import main as castclaw
from castclaw_gui.project.record import Record
from castclaw_gui.session.verification.verifier import list_faults
from tests.synthetic import generate_series, write_csv

COMMON_OPTIONS = "--llm off --events --out f.csv"
COMMANDS = {
    "run": "forecast old.csv --target load --horizon 7 --prior-column plan --models ridge,prior"
    f" --validation-windows 24 --project p.castclaw {COMMON_OPTIONS}",
    "update": f"update p.castclaw new.csv {COMMON_OPTIONS}",
    "export": f"say p.castclaw {COMMON_OPTIONS} --pdf r.pdf --xlsx r.xlsx --report-json r.json",
}
READERS = {
    "r.pdf": lambda content: content.rstrip().endswith(b"%%EOF") and PdfReader(io.BytesIO(content)),
    "r.xlsx": lambda content: zipfile.ZipFile(io.BytesIO(content)).testzip() is None,
    "r.json": json.loads,
}
PREVIOUS_EXPORT = b"an earlier export"
PRELOADED_MODULES = """castclaw_gui.cli.run_commands castclaw_gui.session.verification.verifier
    castclaw_gui.report.writers.xlsx_writer
tests.synthetic pypdf onnx onnxruntime holidays.countries PySide6.QtWidgets"""


def _execute_command(directory, command_line):
    os.chdir(directory)
    os.environ["CASTCLAW_HOME"] = str(directory / "home")
    with Path("shown").open("w") as sys.stdout:
        sys.exit(castclaw(command_line.split()))


def start_command(directory, command_line):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # As CastClaw does before it loads onnxruntime.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES.split())
    process = context.Process(target=_execute_command, args=(directory, command_line))
    process.start()
    return process


def run_command(directory, command_line):
    process, start_time = start_command(directory, command_line), time.perf_counter()
    process.join()
    assert process.exitcode == 0, command_line
    return time.perf_counter() - start_time


def is_writing(directory):
    return any(name.endswith(("-journal", ".partial")) for name in os.listdir(directory))  # noqa: PTH208


def write_inputs(directory):
    """Write data with a biased plan, so that a revision passes and an update inherits it."""
    table = generate_series(0, "D", rows=300, horizon=7)
    table["plan"] -= 15
    write_csv(table, directory / "new.csv")
    table.loc[table.index[-14:], "load"] = None
    write_csv(table[:-7], directory / "old.csv")


class Trials:
    """Runs each command to completion once, to record its duration and expected output."""

    def __init__(self, directory):
        self.directory, self.seconds, self.expected = directory, {}, {}
        (before := directory / "before run").mkdir()
        write_inputs(before)
        for kind, command_line in COMMANDS.items():
            if kind != "run":
                before = shutil.copytree(directory / "run", directory / f"before {kind}")
            for name in ("f.csv", *READERS):
                (before / name).write_bytes(PREVIOUS_EXPORT)
            self.seconds[kind] = run_command(
                shutil.copytree(before, directory / kind), command_line
            )
            self.expected[kind] = (directory / kind / "f.csv").read_bytes()

    def kill_command(self, seed):
        """Kill one command, assert that it recovers, and return its kind and the kill's phase."""
        kind, rng = list(COMMANDS)[seed % 3], random.Random(seed)
        while True:
            shutil.rmtree(directory := self.directory / "trial", ignore_errors=True)
            shutil.copytree(self.directory / f"before {kind}", directory)
            process = start_command(directory, COMMANDS[kind])
            process.join(rng.uniform(0, self.seconds[kind]))
            while seed % 2 and process.is_alive() and not is_writing(directory):
                pass
            process.kill()
            process.join()
            if process.exitcode:
                break
        assert process.exitcode == -9
        phase = "in a write" if is_writing(directory) else "between writes"
        self.assert_recovery(directory, kind)
        return kind, phase

    def assert_recovery(self, directory, kind):
        project, stdout_path = directory / "p.castclaw", directory / "shown"
        lines = stdout_path.read_text().split("\n")[:-1] if stdout_path.exists() else []
        with closing(Record(project)) as record:
            events, inputs = record.state.events, record.state.input_paths
        for event in map(json.loads, lines):
            stored = events[event["id"] - 1].payload.model_dump(mode="json")
            assert event == event | stored
        assert (directory / "f.csv").read_bytes() in (PREVIOUS_EXPORT, self.expected[kind])
        for name, read in READERS.items():
            assert (content := (directory / name).read_bytes()) == PREVIOUS_EXPORT or read(content)
        # A command that was killed before it had shown anything may have to be given again.
        is_input_recorded = len(inputs) == 1 + (kind == "update")
        run_command(
            directory, f"say p.castclaw {COMMON_OPTIONS}" if is_input_recorded else COMMANDS[kind]
        )
        assert (directory / "f.csv").read_bytes() == self.expected[kind]
        assert not list_faults(project)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    kill_count = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as name:
        os.environ["CASTCLAW_HOME"] = name
        counts = Counter(map(Trials(Path(name)).kill_command, range(kill_count)))
    for (kind, phase), count in sorted(counts.items()):
        print(f"| {kind} | {phase} | {count} |")
    print(
        f"After each of {kill_count} kills, nothing was lost and the run resumed"
        " to the same numbers."
    )


if __name__ == "__main__":
    main()
