"""Compares the changes that briefings propose with their labelled events. It runs no forecast.

python -m tests.benchmarks.briefing_reading SET... [--show]

A reading is `exact`; `reported` or `missed` if it omits part of an event, with or without a notice;
or `wrong` if it changes a step in a way that the labels do not.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from castclaw_gui.domain.commands import Abnormal, Constraint, Hypothesis, Override
from castclaw_gui.domain.grid import Grid
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.llm.model_interpreter import interpret_with_model

STEPS = {"hourly": "h", "daily": "D"}
PROBE_MULTIPLES = (1e-3, 1, 1e3)
"""Multiples of the level, so that a lower bound, a change and an upper bound each alter one."""
RELATIVE_TOLERANCE = 0.01


def select_steps(times, start, end):
    return (times >= pd.Timestamp(start or times[0])) & (times < pd.Timestamp(end or "2200"))


def apply_events(values, case):
    """Return the series or table `values` with the labelled events of `case` applied."""
    values = values.copy()
    for event in case["events"]:
        rows = select_steps(values.index, event.get("start", case["start"]), event.get("end"))
        changed = values[rows] * event.get("factor", 1) + event.get("amount", 0)
        values[rows] = changed.clip(event.get("min"), event.get("max"))
    return values


def apply_commands(values, commands):
    """Return the table `values` with the overrides, scenarios and bounds in `commands` applied."""
    values, times = values.copy(), values.index
    for command in commands:
        if not isinstance(command, Override | Hypothesis | Constraint):
            continue
        scope = command.scope
        rows = select_steps(times, scope.start, scope.end)
        rows &= times.hour.isin(scope.hours or range(24))
        rows &= times.weekday.isin(scope.weekdays or range(7))
        if scope.days:
            rows &= np.isin(times.date, scope.days)
        if isinstance(command, Constraint):
            values[rows] = values[rows].clip(command.min, command.max)
        elif getattr(command, "value", None) is not None:
            values[rows] = command.value
        else:
            sign = -1 if getattr(command, "direction", "") == "lower" else 1
            divisor = max(rows.sum(), 1) if getattr(command, "total", False) else 1
            values[rows] *= 1 + sign * (command.percent or 0) / 100
            values[rows] += sign * (command.amount or 0) / divisor
    return values


def build_context(case):
    last_time = pd.Timestamp(case["start"]) - pd.Timedelta(1, STEPS[case["frequency"]])
    step = {"unit": "second", "step": 3600} if case["frequency"] == "hourly" else {"unit": "day"}
    grid, target = Grid(start=last_time.to_pydatetime(), **step), case["target"]
    return ParserContext(grid, {target: 1}, target, case["horizon"], recent_level=case["level"])


def classify_reading(case, interpretation):
    times = pd.date_range(case["start"], periods=case["horizon"], freq=STEPS[case["frequency"]])
    probe = pd.DataFrame({m: float(m * case["level"]) for m in PROBE_MULTIPLES}, times)
    proposed = apply_commands(probe, interpretation.commands)
    is_right = np.isclose(proposed, apply_events(probe, case), RELATIVE_TOLERANCE, 0)
    labelled_periods = {
        (pd.Timestamp(event["start"]), pd.Timestamp(event["end"]))
        for event in case["events"]
        if pd.Timestamp(event.get("end", "2200")) <= times[0]
    }
    periods = {(c.start, c.end) for c in interpretation.commands if isinstance(c, Abnormal)}
    if (~is_right & (proposed != probe)).any(axis=None) or periods - labelled_periods:
        return "wrong"
    if is_right.all() and periods == labelled_periods:
        return "exact"
    return "reported" if interpretation.notices else "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--show", action="store_true", help="print each reading that is not exact")
    options = parser.parse_args()
    for path in options.sets:
        counts = Counter()
        for case in map(json.loads, path.read_text("utf-8").splitlines()):
            interpretation = interpret_with_model(case["text"], build_context(case), None)
            verdict = classify_reading(case, interpretation)
            counts[verdict] += 1
            if options.show and verdict != "exact":
                print(f"{case['id']} {verdict}: {case['text']!r}\n    {case['events']}")
                for command in interpretation.commands:
                    print(f"    > {command.model_dump_json(exclude_defaults=True)[:160]}")
        print(f"{path.name}: {dict(counts.most_common())} of {counts.total()}")


if __name__ == "__main__":
    main()
