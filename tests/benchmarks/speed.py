"""Time and memory of default runs, beside the peers on the same machine. See docs/benchmarks.md.

python -m tests.benchmarks.speed [SECTION ...] --peer-python P [--repeat 3]
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from tests.benchmarks.runs import (
    CASTCLAW,
    DATA,
    BenchmarkCase,
    get_peer_command,
    make_market_case,
    parse_options,
    print_results,
    run_command,
)

NORD_POOL = make_market_case("NP", 1)
MONTHLY = BenchmarkCase("air_passengers", DATA / "suite" / "air_passengers.csv", "target", 12, 1)
DAILY = BenchmarkCase("germany_solar", DATA / "suite" / "germany_solar.csv", "target", 14, 1)


def measure_command(command):
    """Return the seconds to the first forecast, to the blend's and to exit, and the peak MB."""
    events, peak, start_time = [], 0, time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)

        def read_events():
            for line in process.stdout:
                event = json.loads(line) if line.startswith("{") else {}
                if event.get("kind") == "forecast":
                    events.append((time.perf_counter() - start_time, len(event["recipe"]["base"])))

        listener = threading.Thread(target=read_events)
        listener.start()
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in tree))
            time.sleep(0.05)
        seconds = time.perf_counter() - start_time
        listener.join()
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{' '.join(command)}\nfailed:\n{errors.read()[-3000:]}")
    return {
        "First forecast, s": min((elapsed for elapsed, _ in events), default=seconds),
        "Blend's forecast, s": min(
            (elapsed for elapsed, model_count in events if model_count > 1), default=seconds
        ),
        "Whole run, s": seconds,
        "Peak MB": peak / 1e6,
    }


def measure_both_tools(case, options, directory):
    """Return each tool's median usage with its defaults, for the withheld last horizon of case."""
    table = pd.read_csv(case.file)
    table.loc[table.index[-case.horizon :], case.target] = np.nan
    case = replace(case, file=directory / case.file.name)
    table.to_csv(case.file, index=False)
    arguments = [*case.build_task_arguments(), "--out", str(directory / "forecast.csv")]
    commands = {
        "CastClaw": [*CASTCLAW, "forecast", *arguments, "--llm", "off", "--events"],
        "AutoGluon": [*get_peer_command(options), *arguments],
    }
    rows = [
        {"Tool": name} | measure_command(command)
        for _ in range(options.repeat)
        for name, command in commands.items()
    ]
    result = pd.DataFrame(rows).groupby("Tool", sort=False).median()
    result.loc["Ratio"] = result.loc["AutoGluon"] / result.loc["CastClaw"]
    return result


def benchmark_default_run(case, min_ratios, options, directory):
    table = measure_both_tools(case, options, directory)
    print_results(
        f"{case.name}, with each tool's defaults",
        table,
        *(
            (f"{column}: a ratio of at least {minimum}", table.loc["Ratio", column] >= minimum)
            for column, minimum in min_ratios.items()
        ),
    )


def benchmark_chronos(options, directory):
    table = pd.read_csv(NORD_POOL.file).rename(columns=str.strip)
    series = table[["OT", *NORD_POOL.known]].to_numpy().T
    ends = len(table) - 48 * np.arange(60)
    np.save(directory / "windows.npy", [series[:, end - 2048 - 24 : end] for end in ends])
    script = [str(Path(__file__).with_name("chronos_timing.py")), str(directory / "windows.npy")]
    pythons = {
        "onnx": sys.executable,
        "float32": get_peer_command(options)[0],
        "bfloat16": get_peer_command(options)[0],
    }
    rounds = [
        {"kind": kind} | json.loads(run_command([python, *script, kind]).splitlines()[-1])
        for _ in range(options.repeat)
        for kind, python in pythons.items()
    ]
    medians = pd.DataFrame(rounds).groupby("kind", sort=False).median()
    medians["Times ours"] = medians["Seconds"] / medians.loc["onnx", "Seconds"]
    seconds, mae = medians["Seconds"], medians["MAE"]
    print_results(
        "Chronos-2, one forecast",
        medians,
        ("at least 4 times as fast as float32", seconds["float32"] >= 4 * seconds["onnx"]),
        ("faster than bfloat16", seconds["bfloat16"] > seconds["onnx"]),
        ("MAE within 1% of float32's", abs(mae["onnx"] / mae["float32"] - 1) <= 0.01),
    )


NORD_POOL_RATIOS = {"Blend's forecast, s": 6, "Whole run, s": 3, "Peak MB": 2}
SMALL_FILE_RATIOS = {"Whole run, s": 5, "Peak MB": 2}
SECTIONS = {
    "nord-pool": partial(benchmark_default_run, NORD_POOL, NORD_POOL_RATIOS),
    "monthly": partial(benchmark_default_run, MONTHLY, SMALL_FILE_RATIOS),
    "daily": partial(benchmark_default_run, DAILY, SMALL_FILE_RATIOS),
    "chronos": benchmark_chronos,
}


def main():
    options = parse_options(
        __doc__, SECTIONS, lambda parser: parser.add_argument("--repeat", type=int, default=3)
    )
    with tempfile.TemporaryDirectory() as directory:
        for section in options.sections:
            SECTIONS[section](options, Path(directory))


if __name__ == "__main__":
    main()
