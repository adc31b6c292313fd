"""Fuzzes one of the readers with atheris, and lists every distinct finding.

python -m tests.fuzz tables|messages|projects DIRECTORY [--minutes 15] [--replay]

DIRECTORY gets the corpus, and an input and a traceback for each finding. A finding is a crash, an
error that is not a refusal or a question, or an input that exceeds the time or memory limit.
--replay tries the inputs of earlier findings again. It needs the extra `fuzz`.
"""

import argparse
import importlib
import os
import re
import subprocess
import sys
import time
import traceback
from pathlib import Path
from random import Random

TIMEOUT_SECONDS, MEMORY_LIMIT_MEGABYTES = 40, 4000


def capture_failure(harness, data):
    """Return the name and traceback of the error that `data` raises, or None."""
    try:
        harness.run_input(data)
    except KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # A panic in a Rust library is no Exception.
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if "castclaw_gui" in frame.filename] or frames
        location = f"{Path(last[-1].filename).stem}-{last[-1].lineno}"
        return f"{type(error).__name__}-{location}", traceback.format_exc()
    return None


def run_fuzzer(options):
    import atheris

    with atheris.instrument_imports(include=["castclaw_gui"]):
        harness = importlib.import_module(f"tests.fuzz.{options.harness}")
    corpus, findings = options.output_directory / "corpus", options.output_directory / "findings"
    for number, seed in enumerate(harness.generate_seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    dictionary_path = options.output_directory / "words"
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in harness.TOKENS)
    dictionary_path.write_text("".join(f'"{word}"\n' for word in escaped))

    def run_input(data):
        if (failure := capture_failure(harness, data)) and not (findings / failure[0]).exists():
            (findings / failure[0]).write_bytes(data)
            (findings / f"{failure[0]}.txt").write_text(failure[1], encoding="utf-8")

    def mutate_input(data, max_length, seed):
        if seed % 3:
            return harness.mutate_input(data, Random(seed))[:max_length]
        return atheris.Mutate(data, max_length)

    flags = {
        "max_total_time": options.seconds,
        "timeout": TIMEOUT_SECONDS,
        "report_slow_units": TIMEOUT_SECONDS,
        "rss_limit_mb": MEMORY_LIMIT_MEGABYTES,
        "max_len": harness.MAX_INPUT_BYTES,
        **({"dict": dictionary_path} if harness.TOKENS else {}),
        "artifact_prefix": f"{findings}{os.sep}",
        "print_final_stats": 1,
    }
    arguments = [sys.argv[0], str(corpus), *(f"-{k}={v}" for k, v in flags.items())]
    atheris.Setup(arguments, run_input, custom_mutator=mutate_input)
    atheris.Fuzz()


def supervise_fuzzer(options):
    """Restart the fuzzer after each input that terminates it, and return the findings' names."""
    log, deadline = options.output_directory / "log", time.monotonic() + 60 * options.minutes
    counts = []
    with log.open("w") as output:
        while (remaining_seconds := round(deadline - time.monotonic())) > 0:
            command = [
                "-m",
                "tests.fuzz",
                options.harness,
                options.output_directory,
                "--seconds",
                str(remaining_seconds),
            ]
            subprocess.run([sys.executable, *command], stdout=output, stderr=output)
            counts = re.findall(r"executed_units: (\d+)", log.read_text(errors="replace"))
            if not counts:
                sys.exit(f"The fuzzer did not run; see {log}.")
    print(f"{sum(map(int, counts)):,} inputs in {options.minutes:g} minutes")
    return [path.name for path in list_finding_inputs(options)]


def replay_findings(options):
    harness = importlib.import_module(f"tests.fuzz.{options.harness}")
    results = (
        (path, capture_failure(harness, path.read_bytes())) for path in list_finding_inputs(options)
    )
    return [f"{path.name}\n{failure[1]}" for path, failure in results if failure]


def list_finding_inputs(options):
    return sorted(
        path for path in (options.output_directory / "findings").iterdir() if not path.suffix
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness", choices=["tables", "messages", "projects"])
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--replay", action="store_true")
    parser.add_argument("--seconds", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in ("corpus", "findings"):
        (options.output_directory / name).mkdir(parents=True, exist_ok=True)
    os.environ["CASTCLAW_HOME"] = str(options.output_directory / "home")
    if options.seconds:
        run_fuzzer(options)
    findings = replay_findings(options) if options.replay else supervise_fuzzer(options)
    print(*findings, f"{len(findings)} findings", sep="\n")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())
