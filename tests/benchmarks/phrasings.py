"""Counts the phrasings that are parsed correctly, asked about, or parsed wrongly.

python -m tests.benchmarks.phrasings SET... [--llm NAME] [--show]

A set is a text file in tests/language/phrasings/, whose README gives the form.
"""

import argparse
import json
import shlex
import statistics
import time
from collections import Counter
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from castclaw_gui.domain.commands import Statement, TaskCommand, Withdraw
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.query import Query
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.llm.model_interpreter import interpret_with_model

PHRASINGS_DIRECTORY = Path(__file__).parents[1] / "language" / "phrasings"
MODELS = ("naive", "seasonal-naive", "ets", "theta", "ridge", "lightgbm", "chronos-2")
# Where a label does not name one of these, the command must not have it either.
EXACT_FIELDS = [
    "target",
    "horizon",
    "lookback",
    "gap",
    "metric",
    "granularity",
    "min",
    "max",
    "total_min",
    "total_max",
    "max_step",
    "value",
]


def create_parser_context(last, unit, step, *columns, **grid_options):
    grid = Grid(start=datetime.fromisoformat(last), unit=unit, step=step, **grid_options)
    return ParserContext(grid, dict.fromkeys(columns, 1), models=MODELS)


TABLES = {
    "power": create_parser_context(
        "2024-06-30 23:00", "second", 3600, "spot_price", "grid_load", "wind_output", "temperature"
    ),
    "market": create_parser_context(
        "2018-12-24 23:00", "second", 3600, "Grid load forecast", "Wind power forecast", "OT"
    ),
    "plant": create_parser_context(
        "2025-03-12 11:45",
        "second",
        900,
        "Active Power (kW)",
        "Humidity [%]",
        "flowRate",
        "Max Temp",
    ),
    "shop": create_parser_context(
        "2025-02-12", "day", 1, "Units Sold", "Revenue (€)", "visitors", "returns"
    ),
    "stock": create_parser_context(
        "2024-11-15", "day", 1, "Open", "High", "Low", "Close", "Volume", weekmask="1111100"
    ),
    "clinic": create_parser_context(
        "2023-10-02", "day", 7, "admissions", "flu_cases", "beds available"
    ),
    "firm": create_parser_context(
        "2024-09-30", "month", 1, "net_sales", "headcount", "churn rate", month_end=True
    ),
    "economy": create_parser_context("2022-10-01", "month", 3, "GDP", "CPI", "unemployment"),
    "census": create_parser_context("2020-01-01", "month", 12, "population", "births"),
    "china": create_parser_context("2026-06-30 23:45", "second", 900, "负荷", "温度", "电价"),
}


def apply_message(message, parser_context):
    """Return `parser_context` as it is after `message` is applied."""
    interpretation = interpret_with_model(message, parser_context, None)
    task = next((c for c in interpretation.commands if isinstance(c, TaskCommand)), TaskCommand())
    withdrawn = [c.what for c in interpretation.commands if isinstance(c, Withdraw)]
    statements = (
        *parser_context.statements,
        *(c for c in interpretation.commands if isinstance(c, Statement)),
    )
    return replace(
        parser_context,
        target=task.target or parser_context.target,
        horizon=task.horizon or parser_context.horizon,
        granularity=task.granularity or parser_context.granularity,
        statements=tuple(s for s in statements if s not in withdrawn),
        previous_commands=interpretation.commands,
        open_question=next(iter(interpretation.questions), None),
    )


def load_cases(name):
    """Yield each case's messages, parser context and expected commands."""
    parser_context = None
    for line in (PHRASINGS_DIRECTORY / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("@"):
            parser_context = TABLES[line[1:]]
        elif line:
            messages, label = line.rsplit(" :: ", 1)
            commands = [shlex.split(command) for command in label.split(";") if command != "ask"]
            expected = [
                {"kind": k, **dict(f.split("=") for f in fields)} for k, *fields in commands
            ]
            yield messages.split(" >> "), parser_context, expected


def get_label_fields(command):
    """Return the fields of `command` and of its scope, formatted as in a label."""
    fields = command.model_dump(mode="json")
    fields |= fields.pop("scope", {})
    if isinstance(command, Query):
        modes = {"chance": command.chance, "accuracy": command.metrics, "drivers": command.explain}
        topic = next((name for name, is_set in modes.items() if is_set), "other")
        fields |= {"kind": "question", "topic": topic, command.chance or "": command.threshold}
    fields["condition"] = ",".join(
        map(format_label_value, (fields.get("condition") or {}).values())
    ).strip(",")
    return {name: format_label_value(value) for name, value in fields.items()}


def format_label_value(value):
    if isinstance(value, list):
        return ",".join(map(format_label_value, value))
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else str(value).removesuffix(":00").removesuffix("T00:00")


def diff_fields(command, label):
    """Return the fields that `command` lacks, and those that differ from `label`."""
    actual = get_label_fields(command)
    expected = {name: "" for name in EXACT_FIELDS if name in actual} | label
    mismatched = [name for name, value in expected.items() if actual.get(name) != value]
    return [n for n in mismatched if not actual.get(n)], [n for n in mismatched if actual.get(n)]


def score_interpretation(interpretation, expected):
    """Return "right", "asked" if something is missing and a question says so, or else "wrong"."""
    unmatched, is_incomplete = list(expected), False
    for previous, command in pairwise((None, *interpretation.commands)):
        if isinstance(previous, Query) and isinstance(command, Query) and not unmatched:
            continue  # One question may give a figure and its breakdown.
        label = next(
            (candidate for candidate in unmatched if not diff_fields(command, candidate)[1]), None
        )
        if label is None:
            return "wrong"
        unmatched.remove(label)
        is_incomplete = is_incomplete or bool(diff_fields(command, label)[0])
    if unmatched or is_incomplete or not expected:
        return "wrong" if not interpretation.questions else "asked" if expected else "right"
    return "right"


def interpret_case(messages, parser_context, model):
    for earlier in messages[:-1]:
        parser_context = apply_message(earlier, parser_context)
    start = time.perf_counter()
    return interpret_with_model(messages[-1], parser_context, model), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--llm", default="off")
    parser.add_argument("--show", action="store_true", help="list what was not read right")
    options = parser.parse_args()
    model = LanguageModel(options.llm)
    if options.llm != "off" and not (status := model.get_status()).is_ready:
        parser.error(status.text)
    model.warm_up()
    for name in options.sets:
        remarks = 0
        counts, by_rules, by_model = Counter(), [], []
        for messages, parser_context, expected in load_cases(name):
            interpretation, seconds = interpret_case(messages, parser_context, model)
            (by_model if interpretation.exchanges else by_rules).append(seconds)
            if error := model.last_error:
                raise SystemExit(f"The language model failed: {error.cause}. {error.remedy}")
            counts[result := score_interpretation(interpretation, expected)] += 1
            remark = (
                result == "right"
                and expected
                and any(not q.option for q in interpretation.questions)
            )
            remarks += bool(remark)
            if options.show and (result != "right" or remark):
                actual = [
                    c.model_dump(mode="json", exclude_defaults=True) | {"kind": c.kind}
                    for c in interpretation.commands
                ]
                print(result, " >> ".join(messages), json.dumps(actual, ensure_ascii=False))
                print(
                    "     ",
                    *(q.text[:70] for q in interpretation.questions),
                    *(e.reply for e in interpretation.exchanges),
                )
        total = counts.total()
        shares = ", ".join(
            f"{k} {counts[k]} ({counts[k] / total:.1%})" for k in ("right", "asked", "wrong")
        )
        print(f"{name}: {total} phrasings, {shares}")
        print(f"  {remarks} of the right ones also asked about words that were left over")
        for label, times in (("rules", by_rules), ("model", by_model)):
            if times:
                print(
                    f"  {len(times)} by the {label}: median "
                    f"{statistics.median(times) * 1e3:.1f} ms, longest {max(times) * 1e3:.0f} ms"
                )


if __name__ == "__main__":
    main()
