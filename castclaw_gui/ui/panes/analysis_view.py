"""Shows the text and the table of an analysis."""

from math import nan

from castclaw_gui.project import events as ev
from castclaw_gui.ui.layouts import LayoutItem
from castclaw_gui.ui.panes.answer_view import CompactTableView
from castclaw_gui.ui.widgets import create_label

TEXT_CELL_SEPARATOR = " | "
"""The stored text of an analysis repeats its first rows, with this between the cells."""


def build_analysis_items(analysis: ev.AnalysisCompleted) -> list[LayoutItem]:
    """Return the text of `analysis` without the rows that it repeats, then its table."""
    if not analysis.table:
        return [create_label(analysis.text)]
    header, *rows = (tuple(nan if c is None else c for c in row) for row in analysis.table)
    headers = list(map(str, header))
    text = f"\n{analysis.text}".rpartition(f"\n{TEXT_CELL_SEPARATOR.join(headers)}")[0].strip()
    is_repeated = TEXT_CELL_SEPARATOR.join(headers) in analysis.text
    text = text if is_repeated else analysis.text
    return [*[create_label(text)] * bool(text), CompactTableView(headers, rows)]
