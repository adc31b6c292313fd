"""Builds the chart of one node of a panel: a series, a group or the total."""

import numpy as np

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.chart import BandMark, Chart, ChartMark, LineMark, to_floats
from castclaw_gui.charts.plot_choice import PlotChoice, iter_overlay_lines
from castclaw_gui.data.panel_builder import sum_series
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.pivot.nodes import Node
from castclaw_gui.query.pivot.pivot_table import PivotTable
from castclaw_gui.query.query_evaluator import evaluate_query

MIN_PAST_STEP_COUNT = 36


def build_series_chart(pivot: PivotTable, node: Node, title: str, choice: PlotChoice) -> Chart:
    """Return a chart of the history and forecast of `node`, with the lines of `choice`."""
    state = pivot.state
    assert state.task
    evaluation = evaluate_query(state, Query(scope=Scope(keys=node.keys)))
    table, cells, target = evaluation.table, evaluation.figures[0].cells, state.task.target
    dataset, x, point = cells.source.dataset, to_floats(cells.rows), table["value"].to_numpy()
    end = dataset.get_end_row(target)
    history = sum_series(dataset.get_series_values(target)[node.members, :end])
    marks: list[ChartMark] = [
        BandMark("80% band", "active", x, table["q10"].to_numpy(), table["q90"].to_numpy()),
        LineMark("actuals", "history", to_floats(range(end)), history),
        LineMark("forecast", "active", x, point),
    ]
    statistical = pivot.get_horizon_values(node, "statistical")
    if statistical is not None and not np.allclose(statistical, point):
        marks.append(LineMark("statistical", "superseded", x, statistical))
    marks += iter_overlay_lines(state, choice, node.members if node.keys else None)
    view = max(0, x[0] - max(MIN_PAST_STEP_COUNT, 3 * len(x))) - 0.5, x[-1] + 0.5
    return Chart(title, TimeAxis(dataset.grid), tuple(marks), target, view)
