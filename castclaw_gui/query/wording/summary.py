"""Words the main figures of a result, in the target's units."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.query.explanation.causes import describe_cause
from castclaw_gui.query.figures import Figures
from castclaw_gui.query.query_evaluator import QueryEvaluation
from castclaw_gui.query.query_plan import MAX_PERIOD_DAYS
from castclaw_gui.query.units import is_amount, split_unit
from castclaw_gui.query.wording import phrases
from castclaw_gui.query.wording.phrases import format_quantity

MAX_WORDED_ROW_COUNT = 6
PERCENT_METRICS = ("mape", "smape", "wape", "coverage")


@dataclass(frozen=True, eq=False)
class Row:
    """One row of a result, with the figures that it came from."""

    values: dict[str, Any]
    figures: Figures

    @property
    def aggregate(self) -> str:
        """The row's aggregate, or "" for a single step."""
        aggregates = self.figures.cells.plan.query.aggregates
        return self.figures.labels.get("aggregate") or (aggregates[0] if aggregates else "")

    @property
    def unit(self) -> str:
        """The unit of the row's aggregate."""
        return phrases.get_unit(self.figures.cells, self.aggregate)

    def describe_label(self, has_time: bool = True) -> str:
        """Return the series, measure, block and period that tell the row from the others."""
        cells, values = self.figures.cells, self.values
        plan, query = cells.plan, cells.plan.query
        keys = " / ".join(map(str, list(values.values())[: len(cells.groups.keys)]))
        names = {"hour": "{:02}:00", "weekday": "{}", "lead": "step {}"}
        parts = [
            keys or " / ".join(" and ".join(items) for _, items in query.scope.keys if items),
            cells.source.label if len(query.measures) > 1 else "",
            self.figures.labels.get("block")
            or (cells.scope.block.name if cells.scope.block else ""),
            *(names[name].format(values[name]) for name in plan.time_groups),
        ]
        is_periodic = query.per in MAX_PERIOD_DAYS and not self.figures.period_labels
        has_period_time = not (plan.time_groups or self.figures.period_labels)
        if has_time and is_periodic:
            parts.append(phrases.format_period(plan, cells.grid, values["time"]))
        elif has_time and has_period_time and (cells.is_stepwise or cells.periods.count > 1):
            parts.append(phrases.format_step(cells.grid, values["time"]))
        return ", ".join(filter(None, parts)) or phrases.format_span(cells)


def summarize_result(evaluation: QueryEvaluation) -> str:
    """Return the first rows as sentences or, for a long table, its overall figures."""
    query, table = evaluation.plan.query, evaluation.table
    describe: Callable[[Row], str] = _describe_value
    if query.explain:
        return _describe_causes(evaluation)
    if query.metrics:
        describe = _describe_score
    elif query.service_level:
        describe = _describe_lead_time_demand
    elif query.chance or query.count:
        describe = _describe_chance if query.chance else _describe_count
    indices = range(min(len(table), MAX_WORDED_ROW_COUNT))
    if len(table) <= MAX_WORDED_ROW_COUNT or query.rank or table["value"].isna().all():
        rows = [_get_row(evaluation, index) for index in indices]
        more_count = len(table) - len(rows)
        more = f" The table has {format_count(more_count, 'more row')}." * bool(more_count)
        return _join_rows(rows, describe) + more
    sentences: list[str] = []
    for index in dict.fromkeys(evaluation.figure_indices):
        part = table[evaluation.figure_indices == index].dropna(subset="value")
        if len(part) and len(sentences) < MAX_WORDED_ROW_COUNT:
            highest, lowest = (
                _get_row(evaluation, row)
                for row in (part["value"].idxmax(), part["value"].idxmin())
            )
            sentences += _describe_overall(part, highest) if describe is _describe_value else []
            sentences += [
                f"{word} is {row.describe_label()}: {describe(row)}."
                for word, row in (("Highest", highest), ("Lowest", lowest))
            ]
    return " ".join(sentences)


def _get_row(evaluation: QueryEvaluation, index: int) -> Row:
    figures = evaluation.figures[evaluation.figure_indices[index]]
    return Row(evaluation.table.iloc[index].to_dict(), figures)


def _join_rows(rows: list[Row], describe: Callable[[Row], str]) -> str:
    """Return one sentence for each label, with the figures of all its rows."""
    texts: dict[str, list[str]] = {}
    for row in rows:
        texts.setdefault(row.describe_label(), []).append(describe(row))
    return " ".join(f"{label}: {'; '.join(items)}." for label, items in texts.items())


def _describe_overall(part: pd.DataFrame, row: Row) -> list[str]:
    """Return the total or mean of the rows `part`, if these are single steps of one series."""
    cells = row.figures.cells
    if cells.periods.sizes.max() > 1 or cells.groups.keys or cells.plan.query.quantile:
        return []
    if cells.plan.query.share or row.aggregate in ("energy", "range"):
        return []
    name = "sum" if is_amount(cells.plan.state, cells.source) else "mean"
    part = part.dropna(subset="other") if "other" in part else part
    values = {column: part[column].agg(name) for column in ("value", "other") if column in part}
    if row.figures.other and not _is_comparable(row.figures):
        del values["other"]
    text = f"{phrases.AGGREGATE_NAMES[name]} {format_quantity(values['value'], row.unit)}"
    return [f"{row.describe_label(False)}: {text}{_describe_difference(values, row, row.unit)}."]


def _is_comparable(figures: Figures) -> bool:
    """Return whether the other figure is of the same kind, and not only one to rank by."""
    assert figures.other
    units = {phrases.get_unit(side) for side in (figures.cells, figures.other)} - {""}
    return len(units) < 2 and figures.cells.plan.query.rank_by != "other"


def _describe_difference(values: dict[str, Any], row: Row, unit: str) -> str:
    other = row.figures.other
    if other is None or "other" not in values:
        return ""
    name = phrases.describe_other(row.figures)
    if not _is_comparable(row.figures):
        return f", with {name} at {format_quantity(values['other'], phrases.get_unit(other))}"
    difference = values["value"] - values["other"]
    if not math.isfinite(difference):
        return f", with no figure for {name}"
    if difference == 0:
        return f", the same as {name}"
    percent = f" or {abs(difference / values['other']):.1%}" if values["other"] else ""
    size = format_number(abs(difference)) + (" points" if unit == "%" else percent)
    side = "above" if difference > 0 else "below"
    return f", {size} {side} {name} ({format_quantity(values['other'], unit)})"


def _describe_value(row: Row) -> str:
    values, cells = row.values, row.figures.cells
    query, unit = cells.plan.query, "%" if cells.plan.query.share else row.unit
    words = [
        f"P{query.quantile:g}" if query.quantile else "share" * query.share,
        "mean " * query.average_periods + phrases.AGGREGATE_NAMES.get(row.aggregate, "")
        if not query.share and cells.periods.sizes.max() > 1
        else "",
        format_quantity(values["value"], unit),
    ]
    if query.average_periods:
        words.append(f"per {str(query.per).replace('_', ' ')}")
    if isinstance(time := values.get("extreme_time"), pd.Timestamp):
        preposition = "in" if cells.grid.unit == "month" else "on"
        words.append(f"{preposition} {phrases.format_step(cells.grid, time)}")
    text = " ".join(filter(None, words))
    low, high = values.get("q10", np.nan), values.get("q90", np.nan)
    if low < high and not query.quantile:
        text += f" (80% band {format_number(low)} to {format_number(high)})"
    if values.get("is_complete") is False:
        text += ", for only a part of the period"
    if "actual" in values:
        text += f", against an actual {format_quantity(values['actual'], unit)}"
    return text + _describe_difference(values, row, unit)


def _describe_lead_time_demand(row: Row) -> str:
    values, cells = row.values, row.figures.cells
    return (
        f"{format_quantity(values['value'], row.unit)} to cover"
        f" {cells.grid.format_duration(values['step_count'])} at a service level of"
        f" {cells.plan.query.service_level:g}%, against a forecast of"
        f" {format_number(values['forecast'])}"
    )


def _describe_score(row: Row) -> str:
    values, metric = row.values, row.figures.labels["metric"]
    unit = "%" if metric in PERCENT_METRICS else row.unit * (metric != "mse")
    name, value = phrases.METRIC_NAMES.get(metric, metric.upper()), values["value"]
    if not math.isfinite(value):
        return f"no {name}"
    text = f"{name} {format_quantity(value, unit, is_signed=metric == 'bias')}"
    if metric == "bias" and value:
        text += f" (too {'high' if value > 0 else 'low'})"
    if row.figures.other is None or not math.isfinite(other := values["other"]):
        return text
    text += f", against {format_quantity(other, unit)} for {phrases.describe_other(row.figures)}"
    if metric in ("bias", "coverage") or not other or value == other:
        return text
    return f"{text}, so {abs(value / other - 1):.0%} {'closer' if value < other else 'further off'}"


def _describe_threshold(row: Row) -> str:
    query = row.figures.cells.plan.query
    parts = [] if query.threshold is None else [format_quantity(query.threshold, row.unit)]
    if row.figures.other:
        parts.insert(0, phrases.describe_other(row.figures))
    text = f"{query.chance or query.count} {' plus '.join(parts)}"
    has_figure = row.figures.other and "other" in row.values
    return text + (f" ({format_quantity(row.values['other'], row.unit)})" if has_figure else "")


def _describe_chance(row: Row) -> str:
    chance, cells = row.values["value"], row.figures.cells
    if not math.isfinite(chance):
        return "no chance can be given"
    size = "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
    if row.aggregate:
        subject = f"the {phrases.AGGREGATE_NAMES[row.aggregate]}"
    elif row.values["step_count"] > 1:
        subject = f"at least one of the {row.values['step_count']:,} steps"
    else:
        subject = split_unit(cells.source.column)[0]
    text = f"the chance that {subject} is {_describe_threshold(row)} is {size}"
    if "forecast" in row.values:
        text += f"; the forecast is {format_quantity(row.values['forecast'], row.unit)}"
    return text + ", for only a part of the period" * (row.values.get("is_complete") is False)


def _describe_count(row: Row) -> str:
    cells, values = row.figures.cells, row.values
    if row.aggregate:
        noun = str(cells.plan.query.per).replace("_", " ").replace("horizon", "period")
        total = format_count(values["period_count"], noun)
        return f"the {phrases.AGGREGATE_NAMES[row.aggregate]} is {_describe_threshold(row)} in" + (
            f" {format_number(values['value'])} of {total}"
        )
    length, noun = cells.grid.get_duration(1)
    total = format_count(values["step_count"], noun if length == 1 else "step")
    return f"{format_number(values['value'])} of {total} {_describe_threshold(row)}"


def _describe_causes(evaluation: QueryEvaluation) -> str:
    """Return the difference and its parts, largest first, for the first groups and periods."""
    rows_by_label: dict[str, list[Row]] = {}
    for index in range(min(len(evaluation.table), 3 * len(evaluation.figures))):
        row = _get_row(evaluation, index)
        rows_by_label.setdefault(row.describe_label(), []).append(row)
    sentences = []
    for label, rows in rows_by_label.items():
        first, unit = rows[0], rows[0].unit
        values = {"value": first.values["explained"], "other": first.values["other"]}
        size = max(abs(row.values["value"]) for row in rows)
        parts = [
            f"{format_quantity(row.values['value'], is_signed=True)} from"
            f" {describe_cause(row.figures.labels['cause'], row.figures.labels['detail'])}"
            for row in sorted(rows, key=lambda row: -abs(row.values["value"]))
            if abs(row.values["value"]) > 1e-6 * size
        ]
        name = phrases.AGGREGATE_NAMES[first.aggregate]
        text = f"{label}: {name} {format_quantity(values['value'], unit)}"
        sentences.append(f"{text}{_describe_difference(values, first, unit)}.")
        sentences += [f"That is {', '.join(parts)}."] * bool(parts)
    return " ".join(sentences)
