"""Splits an explained difference by step."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from castclaw_gui.domain.formatting import format_timestamp
from castclaw_gui.query.explanation.causes import compute_cause_figures, describe_cause
from castclaw_gui.query.figures import Figures
from castclaw_gui.query.query_result import Contribution, build_query_rows

MAX_STEP_COUNT = 9000


def pivot_contributions(contributions: Sequence[Contribution]) -> tuple[list[str], list[list[Any]]]:
    """Return the headers and rows of a table with a row for each step, and the net part last."""
    causes = list(dict.fromkeys((item.cause, item.detail) for item in contributions))
    steps = defaultdict[str, list[float]](lambda: [0.0] * len(causes))
    for item in contributions:
        steps[item.time][causes.index((item.cause, item.detail))] = item.value
    headers = ["time", *(describe_cause(*cause) for cause in causes), "net"]
    return headers, [[format_timestamp(time), *parts, sum(parts)] for time, parts in steps.items()]


def list_contributions(figures: Sequence[Figures]) -> tuple[Contribution, ...]:
    """Return the part of each cause at each step of the explanation `figures`.

    Return nothing for several groups, measures or blocks, or over `MAX_STEP_COUNT` steps.
    """
    cells, plan = figures[0].cells, figures[0].cells.plan
    is_single = len(cells.values) == 1 and len(plan.query.measures) == 1 and len(plan.blocks) < 2
    if not is_single or cells.origins is not None or len(cells.rows) > MAX_STEP_COUNT:
        return ()
    table = pd.concat(
        part.to_frame().assign(time=cells.grid.get_times(cells.rows))
        for part in compute_cause_figures(cells.split_into_steps())
        if (abs(part.columns["value"]) > 1e-12 * abs(part.columns["explained"])).any()
        or part.labels["cause"] == "level"
    )
    table = table.dropna(subset="difference").fillna({"value": 0})
    rows = build_query_rows(table[list(Contribution.model_fields)])
    return tuple(Contribution(**row) for row in rows)
