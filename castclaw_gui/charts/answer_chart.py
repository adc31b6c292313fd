"""Builds the chart of an answer's table."""

from collections.abc import Iterable
from itertools import compress

from castclaw_gui.charts.axes import CategoryAxis
from castclaw_gui.charts.chart import (
    SERIES_ROLES,
    BandMark,
    BarMark,
    Chart,
    ChartMark,
    LineMark,
    to_floats,
)
from castclaw_gui.charts.contribution_chart import build_stacked_chart
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.session.dialogue.answer_table import AnswerTable, Cell

MIN_POINT_COUNT = 4
MAX_BAR_COUNT = 24


def build_answer_chart(table: AnswerTable, title: str) -> Chart | None:
    """Return lines over the periods of `table`, or bars for its labels; None if neither suits."""
    if table.contributions:
        return build_stacked_chart(table.contributions, title)
    if "value" not in table.columns or not table.has_unique_rows:
        return None
    periods = table.list_periods()
    if len(periods) >= MIN_POINT_COUNT:
        return _build_line_chart(table, periods, title)
    labels = [name for name in table.label_columns if not table.is_constant(name)]
    # Metrics and aggregates have different units, so they share no axis.
    is_comparable = labels and not {"metric", "aggregate"}.intersection(labels)
    if periods or not (is_comparable and MIN_POINT_COUNT <= len(table.rows) <= MAX_BAR_COUNT):
        return None
    names = tuple(map(_join_labels, zip(*map(table.get_column, labels), strict=True)))
    column = "difference" if table.is_comparison else "value"
    name = column if table.is_comparison else table.headings.get(column, "")
    bars = BarMark(
        name, "first", to_floats(range(len(names))), _to_values(table.get_column(column))
    )
    return Chart(title, CategoryAxis(names), (bars,))


def _build_line_chart(table: AnswerTable, periods: list[str], title: str) -> Chart | None:
    x, groups = to_floats(range(len(periods))), list(table.group_values("value"))
    if len(groups) > len(SERIES_ROLES) or (
        "aggregate" in table.columns and not table.is_constant("aggregate")
    ):
        return None

    def list_lines(column: str) -> list[Floats]:
        values = table.group_values(column).values() if column in table.columns else ()
        return [_to_values([by_time.get(time) for time in periods]) for by_time in values]

    marks: list[ChartMark] = []
    if len(groups) == 1:
        bands = zip(list_lines("q10"), list_lines("q90"), strict=False)
        marks += [BandMark("", "first", x, low, high) for low, high in bands]
    is_varying = [not table.is_constant(name) for name in table.label_columns]
    for key, y, role in zip(groups, list_lines("value"), SERIES_ROLES, strict=False):
        name = _join_labels(compress(key, is_varying)) or table.headings.get("value", "")
        marks.append(LineMark(name, role, x, y))
    if len(groups) == 1:
        if table.is_comparison:
            name = table.headings.get("other", "against")
            marks += [LineMark(name, "second", x, y) for y in list_lines("other")]
        marks += [LineMark("actual", "actual", x, y) for y in list_lines("actual")]
    return Chart(title, CategoryAxis(tuple(table.label_periods().values())), tuple(marks))


def _join_labels(labels: Iterable[Cell]) -> str:
    return " / ".join(str(label) for label in labels if label not in ("", None))


def _to_values(cells: list[Cell]) -> Floats:
    return to_floats([None if isinstance(cell, str) else cell for cell in cells])
