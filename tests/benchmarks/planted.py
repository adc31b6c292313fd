"""How often a forecast misses the noise-free future, and whether the run then asks a question.

python -m tests.benchmarks.planted [--variants] [--series 20] [--models seasonal-naive] [CASE ...]
"""

import argparse
import sys
from collections import Counter

import numpy as np

from castclaw_gui.api.project import Project
from castclaw_gui.project import events as ev
from tests.case_variants import VARIANT_GENERATORS, CaseVariant, generate_variant
from tests.planted_series import GENERATORS, generate_planted_series

TARGET_RELATIVE_ERROR, MAX_RELATIVE_ERROR = 0.15, 0.5
MIN_SIZE_FRACTION = 0.1
"""The error of a closed step is relative to this fraction of the series' typical value."""
HEADERS = ("Case", "Runs", "Within 15%", "Over 50% off", "Escalated", "Over 50% off and kept")


def generate_planted_case(name, seed):
    series = generate_planted_series(name, seed)
    table = series.build_table().reset_index()
    return CaseVariant(table, series.expected.to_numpy(), series.options)


def run_case(case, models):
    """Return the largest relative error of any step, and the checks that asked a question."""
    options = case.options | ({"models": models.split(",")} if models else {})
    with Project(None) as project:
        project.forecast(
            case.table, target="sales", horizon=len(case.expected), llm="off", **options
        )
        state = project.state
        point = state.load_forecast_arrays(state.active).point
        history = state.dataset.columns["sales"]
    min_size = MIN_SIZE_FRACTION * np.median(history[history > 0])
    errors = np.abs(point - case.expected) / np.maximum(case.expected, min_size)
    checks = {event.id: event.payload.check for event in state.list_events(ev.CheckCompleted)}
    is_escalated = state.stop_event.payload.decision == "escalate"
    return errors.max(), [checks.get(event.cause) for event in state.questions] * is_escalated


def format_row(name, counts):
    cells = (counts[key] for key in ("runs", "within", "off", "asked", "kept"))
    return f"| {name} | {' | '.join(map(str, cells))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--variants", action="store_true", help="run tests/case_variants.py")
    parser.add_argument("--series", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--models", default="", help="a poor model tests the checks alone")
    options = parser.parse_args()
    generate_case = generate_variant if options.variants else generate_planted_case
    print(f"| {' | '.join(HEADERS)} |\n" + "|---" * len(HEADERS) + "|")
    total = Counter()
    for name in options.cases or (VARIANT_GENERATORS if options.variants else GENERATORS):
        counts = Counter()
        for seed in range(options.first_seed, options.first_seed + options.series):
            error, checks = run_case(generate_case(name, seed), options.models)
            is_within, is_off = (
                bool(error <= TARGET_RELATIVE_ERROR),
                bool(error > MAX_RELATIVE_ERROR),
            )
            counts += Counter(
                runs=1, within=is_within, off=is_off, asked=bool(checks), kept=is_off and not checks
            )
            if checks or not is_within:
                print(f"{name} {seed}: {error:.0%} off, asked by {checks}", file=sys.stderr)
        print(format_row(name, counts), flush=True)
        total += counts if name != "calm" else Counter()
    print(format_row("All but calm", total))


if __name__ == "__main__":
    main()
