"""Builds charts of a series' seasonal profile and decomposition, and of stored figures."""

import calendar
from itertools import cycle

import numpy as np
import pandas as pd

from castclaw_gui.charts.axes import CategoryAxis, TimeAxis
from castclaw_gui.charts.chart import (
    SERIES_ROLES,
    BandMark,
    BarMark,
    Chart,
    ChartMark,
    LevelMark,
    LineMark,
    to_floats,
)
from castclaw_gui.charts.forecast_charts import get_plotted_column, load_plotted_dataset
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS
from castclaw_gui.project.events import EvidenceChart
from castclaw_gui.project.state import State

MAX_HISTORY_ROW_COUNT = 60_000
DECOMPOSITION_CYCLE_COUNT = 8


def _get_recent_values(state: State, max_row_count: int) -> pd.Series[float] | None:
    """Return at most the last `max_row_count` values of the plotted column, indexed by row."""
    dataset, column = load_plotted_dataset(state), get_plotted_column(state)
    if dataset is None or column is None:
        return None
    end = dataset.get_end_row(column)
    rows = np.arange(max(0, end - max_row_count), end)
    return pd.Series(dataset.get_values(column, rows), rows, name=column)


def build_profile_charts(state: State) -> list[Chart]:
    """Return the daily, weekly and yearly profiles, where the history has two such cycles."""
    values = _get_recent_values(state, MAX_HISTORY_ROW_COUNT)
    if values is None or state.dataset is None:
        return []
    grid = state.dataset.grid
    local_times, charts = grid.get_wall_times(values.index), []
    cycles = (
        ("hour of the day", DAY_SECONDS, local_times.hour, [f"{hour:02}:00" for hour in range(24)]),
        ("weekday", 7 * DAY_SECONDS, local_times.dayofweek, list(calendar.day_abbr)),
        ("month", YEAR_SECONDS, local_times.month - 1, list(calendar.month_abbr)[1:]),
    )
    for name, seconds, positions, names in cycles:
        if 2 * grid.step_seconds > seconds or len(values) * grid.step_seconds < 2 * seconds:
            continue
        quantiles = (
            values.groupby(positions.to_numpy()).quantile(np.array([0.1, 0.5, 0.9])).unstack()
        )
        x, (low, median, high) = to_floats(range(len(quantiles))), to_floats(quantiles).T
        marks = (
            BandMark("80% of values", "first", x, low, high),
            LineMark("median", "first", x, median),
        )
        axis = CategoryAxis(tuple(names[position] for position in quantiles.index))
        note = f"Since {local_times[0].day} {local_times[0]:%B} {local_times[0].year}."
        charts.append(Chart(f"By {name}", axis, marks, str(values.name), note=note))
    return charts


def build_decomposition_charts(state: State) -> list[Chart]:
    """Return charts of the trend, cycle and remainder, by moving averages (Macaulay, 1931)."""
    period = max(state.dataset.grid.seasons, default=1) if state.dataset else 1
    values = _get_recent_values(
        state, min(MAX_HISTORY_ROW_COUNT, max(120, DECOMPOSITION_CYCLE_COUNT * period))
    )
    if values is None or state.dataset is None or period < 2 or values.count() < 2 * period:
        return []
    grid = state.dataset.grid
    trend = values.rolling(period, center=True, min_periods=-(-period * 9 // 10)).mean()
    if period % 2 == 0:
        trend = (trend + trend.shift(-1)) / 2
    seasonal = (values - trend).groupby(values.index % period).transform("mean")
    seasonal -= seasonal.iloc[:period].mean()
    x, name = to_floats(values.index), str(values.name)
    zero_line = LevelMark("", "reference", 0)
    marks_by_title: dict[str, tuple[ChartMark, ...]] = {
        "Trend": (
            LineMark(name, "history", x, to_floats(values)),
            LineMark("trend", "first", x, to_floats(trend)),
        ),
        f"Cycle of {grid.format_duration(period)}": (
            zero_line,
            LineMark("", "first", x, to_floats(seasonal)),
        ),
        "Remainder": (zero_line, LineMark("", "history", x, to_floats(values - trend - seasonal))),
    }
    return [Chart(title, TimeAxis(grid), marks, name) for title, marks in marks_by_title.items()]


def build_figure_chart(figure: EvidenceChart) -> Chart:
    """Return the chart of an event's stored `figure`, such as similar periods."""
    x, series_count = to_floats(range(len(figure.x))), len(figure.series)
    marks: list[ChartMark] = []
    for index, ((name, values), role) in enumerate(zip(figure.series.items(), cycle(SERIES_ROLES))):
        if figure.style == "line":
            marks.append(LineMark(name, role, x, to_floats(values)))
        else:
            shift = 0.7 * ((index + 0.5) / series_count - 0.5)
            marks.append(BarMark(name, role, x + shift, to_floats(values), 0.7 / series_count))
    # Truncate an ISO time to the minute.
    names = (
        n[:16].replace("T", " ") if n[:4].isdigit() and n[10:11] == "T" else n for n in figure.x
    )
    return Chart(figure.title, CategoryAxis(tuple(names)), tuple(marks))
