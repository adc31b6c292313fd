"""Reads a chart's values at one x position, for a crosshair."""

from collections.abc import Iterator

import numpy as np

from castclaw_gui.charts.chart import BandMark, BarMark, Chart, LineMark, ScatterMark, SpanMark
from castclaw_gui.domain.formatting import format_number


def _find_marks_at(
    chart: Chart, x: int
) -> Iterator[tuple[LineMark | BandMark | BarMark | ScatterMark, int]]:
    for mark in chart.marks:
        if isinstance(mark, LineMark | BandMark | BarMark | ScatterMark) and len(mark.x):
            # A bound is drawn from edge to edge of its step, and the far edge has its value too.
            index = int(np.searchsorted(mark.x, x if mark.role == "bound" else x - 0.499))
            is_inside = index < len(mark.x) and mark.x[index] - x <= 0.5 and x > mark.x[0] - 0.5
            if is_inside and not np.isnan(
                (mark.low if isinstance(mark, BandMark) else mark.y)[index]
            ):
                yield mark, index


def format_values_at(chart: Chart, x: int) -> list[str]:
    """Return the axis label at `x`, then a line of text for each mark with a value at `x`."""
    lines = [chart.axis.format_label(x)]
    lines += [m.name for m in chart.marks if isinstance(m, SpanMark) and m.start < x < m.end]
    for mark, index in reversed(list(_find_marks_at(chart, x))):
        values = (
            (mark.low[index], mark.high[index]) if isinstance(mark, BandMark) else (mark.y[index],)
        )
        if isinstance(mark, BarMark) and mark.base is not None:
            values = (mark.y[index] - mark.base[index],)
        lines.append(f"{(mark.name or chart.unit)[:40]}: {' to '.join(map(format_number, values))}")
    return lines


def find_nearest_event(chart: Chart, x: int, y: float, tolerance: float) -> int | None:
    """Return the event id of the line nearest to `y` at `x`, or None if none is in `tolerance`."""
    candidates = [
        (abs(mark.y[index] - y), mark.event)
        for mark, index in _find_marks_at(chart, x)
        if isinstance(mark, LineMark) and mark.event and abs(mark.y[index] - y) <= tolerance
    ]
    return min(candidates)[1] if candidates else None
