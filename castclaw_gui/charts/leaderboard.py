"""Builds the chart of a leaderboard's breakdown."""

import pandas as pd

from castclaw_gui.charts.axes import CategoryAxis
from castclaw_gui.charts.chart import (
    SERIES_ROLES,
    BandMark,
    Chart,
    ChartMark,
    LevelMark,
    LineMark,
    to_floats,
)
from castclaw_gui.query.query_result import QueryResult


def build_breakdown_chart(result: QueryResult) -> Chart | None:
    """Return a line for each of the best forecasts over the groups; None without several groups.

    For the review `removal`, a line is the rise in error, within its 95% interval.
    """
    if not result.query.group_by:
        return None
    table, breakdown = result.table, result.query.group_by[0]
    groups = tuple(dict.fromkeys(table[breakdown]))
    if len(groups) < 2:
        return None
    x, is_removal = to_floats(range(len(groups))), result.query.review == "removal"
    tables: dict[str, pd.DataFrame] = {
        str(name): rows.set_index(breakdown).reindex(groups) for name, rows in table.groupby("name")
    }
    names = sorted(tables, key=lambda name: tables[name]["value"].mean(), reverse=is_removal)
    marks: list[ChartMark] = [LevelMark("", "faint", 0)] if is_removal else []
    for name, role in zip(names, SERIES_ROLES, strict=False):
        y = tables[name]["difference" if is_removal else "value"].to_numpy(float)
        if is_removal and name == names[0]:
            margin = tables[name]["margin"].to_numpy(float)
            marks.append(BandMark("", role, x, y - margin, y + margin))
        marks.append(LineMark(f"without {name}" if is_removal else name, role, x, y))
    subject = "Rise in error" if is_removal else result.headings["value"]
    note = f"The band is the 95% interval without {names[0]}." if is_removal else ""
    if len(names) > len(SERIES_ROLES):
        note = f"{note} The table has {len(names) - len(SERIES_ROLES)} more.".strip()
    title = f"{subject} by {'steps ahead' if breakdown == 'lead' else breakdown}"
    return Chart(title, CategoryAxis(groups), tuple(marks), note=note)
