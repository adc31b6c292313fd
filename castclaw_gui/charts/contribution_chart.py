"""Builds the chart of what each driver adds to the forecast, by step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from castclaw_gui.charts.axes import CategoryAxis
from castclaw_gui.charts.chart import (
    BarMark,
    Chart,
    ChartMark,
    LevelMark,
    LineMark,
    MarkRole,
    to_floats,
)
from castclaw_gui.domain.formatting import format_timestamp
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.domain.query import Query, QueryPeriod
from castclaw_gui.project.state import State
from castclaw_gui.query.explanation.causes import describe_cause
from castclaw_gui.query.explanation.contributions import list_contributions
from castclaw_gui.query.query_evaluator import evaluate_query
from castclaw_gui.query.query_result import Contribution
from castclaw_gui.query.wording.interpretation import list_notes
from castclaw_gui.query.wording.summary import summarize_result
from castclaw_gui.system.errors import InvalidInputError

type Baseline = Literal["previous_period", "usual", "previous"]
DRIVER_ROLES: tuple[MarkRole, ...] = "first", "second", "fourth", "fifth"
CAUSE_ROLES: dict[str, MarkRole] = {
    "drivers": "history",
    "calendar": "abnormal",
    "level": "faint",
    "corrections": "superseded",
    "overrides": "override",
}
MAX_BAR_COUNT = 200
PERIODS_BY_MAX_DAYS: dict[float, QueryPeriod] = {1: "day", 7: "week", 31: "month", 92: "quarter"}


def get_step_period(state: State) -> QueryPeriod:
    """Return the shortest period from a day that holds a step of the data."""
    days = state.dataset.grid.step_seconds / DAY_SECONDS if state.dataset else 1
    return next((name for limit, name in PERIODS_BY_MAX_DAYS.items() if days <= limit), "year")


def build_contribution_chart(state: State, baseline: Baseline = "previous_period") -> Chart | None:
    """Return the causes of the active forecast's difference from `baseline`, or None."""
    if not (state.active and state.task):
        return None
    period = get_step_period(state) if baseline == "previous_period" else None
    try:
        evaluation = evaluate_query(state, Query(explain=True, compare_to=baseline, per=period))
        contributions = list_contributions(evaluation.figures)
    except InvalidInputError:
        return None
    if not contributions:
        return None
    note = " ".join([summarize_result(evaluation), *list_notes(evaluation)])
    if evaluation.figures[0].cells.periods.count > 1:
        note = f"Each {period} is compared with the one before."
    chart = build_stacked_chart(contributions, "What each driver adds to the forecast")
    note += " The drivers' and the calendar's parts are estimated from the history."
    return replace(chart, unit=state.task.target, note=note)


def build_stacked_chart(contributions: Sequence[Contribution], title: str) -> Chart:
    """Return stacked bars of `contributions` with their net line.

    Beyond `MAX_BAR_COUNT` steps, each bar is the mean of several.
    """
    table = pd.DataFrame(contribution.model_dump() for contribution in contributions)
    codes, times = pd.factorize(table["time"])
    stride = -(-len(times) // MAX_BAR_COUNT)
    sizes = table["value"].abs()[table["cause"] == "drivers"].groupby(table["detail"]).sum()
    roles = dict(zip(sizes.sort_values(ascending=False).index, DRIVER_ROLES, strict=False))
    stacks: dict[tuple[str, MarkRole], np.ndarray] = {}
    for index, item in zip(codes, contributions, strict=True):
        if item.cause == "drivers":
            key = (item.detail, roles[item.detail]) if item.detail in roles else None
            key = key or ("other drivers", CAUSE_ROLES["drivers"])
        else:
            name = describe_cause(item.cause, item.detail * (item.cause == "level"))
            key = name.removeprefix("the "), CAUSE_ROLES.get(item.cause, "faint")
        stacks.setdefault(key, np.zeros(len(times)))[index] += item.value
    starts = np.arange(0, len(times), stride)
    x, positive, negative = to_floats(range(len(starts))), *np.zeros((2, len(starts)))
    marks: list[ChartMark] = [LevelMark("", "reference", 0)]
    for (name, role), by_step in stacks.items():
        values = np.add.reduceat(by_step, starts) / np.diff(starts, append=len(times))
        base = np.where(values < 0, negative, positive)
        marks.append(BarMark(name, role, x, base + values, 0.8, base))
        positive, negative = positive + values.clip(min=0), negative + values.clip(max=0)
    marks.append(LineMark("net", "actual", x, positive + negative))
    is_one_day = len({time[:10] for time in times}) == 1
    labels = (time[11:16] if is_one_day else format_timestamp(time) for time in times[starts])
    return Chart(title, CategoryAxis(tuple(labels)), tuple(marks))
