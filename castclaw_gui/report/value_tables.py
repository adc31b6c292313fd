"""Builds the report's tables of forecast and backtest values."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.backtest_charts import ScoredWindows, get_scored_windows
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Grid, Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import HeldOutArrays, Version
from castclaw_gui.query.cycle.rounding import round_quantiles
from castclaw_gui.query.sources.source import read_column_at
from castclaw_gui.query.status.status import compute_status
from castclaw_gui.report.document import ChartRole, Column, ReportTable, Section
from castclaw_gui.report.figure_tables import FigureTables
from castclaw_gui.report.scenario_table import build_scenario_table
from castclaw_gui.report.series_section import round_series_forecasts
from castclaw_gui.report.summary import get_backtest_windows, get_forecast_label
from castclaw_gui.report.value_format import choose_number_format
from castclaw_gui.report.writers.csv_writer import DECILE_NAMES, get_quantile_columns, round_arrays

MAX_PRINTED_STEP_COUNT = 200
"""A longer forecast is printed as aggregates by period, and an excerpt of its steps."""
EXCERPT_ROW_COUNT = 48
CHARTED_COLUMNS: dict[str, tuple[str, ChartRole]] = {
    "actual": ("Actual", "actual"),
    "forecast": ("Forecast", "forecast"),
    "q10": ("Low (q10)", "band"),
    "q90": ("High (q90)", "band"),
}
"""The header and the chart role of each charted column, by its key in the CSV."""


def build_values_section(state: State, decimals: int | None = None) -> Section:
    """Return the section with the values of the active forecast or of the backtest."""
    active, held_out, past_windows = state.active, state.held_out, get_scored_windows(state)
    if active is None:
        return Section.from_blocks("Forecast")
    window_table = build_window_table(past_windows, decimals) if past_windows and held_out else None
    if held_out and get_backtest_windows(state):
        return Section.from_blocks(
            "Backtest", window_table, _build_backtest_table(state, active, held_out)
        )
    status = compute_status(state)
    tables = FigureTables(state, status.figures, decimals) if status else None
    return Section.from_blocks(
        "Forecast",
        _build_period_table(state, active),
        _build_forecast_table(state, active, decimals),
        tables.build_block_table() if tables else None,
        build_scenario_table(state, decimals),
        window_table,
    )


def _create_time_column(axis: TimeAxis) -> Column:
    return Column("Time", "time", axis.pattern + " %Z" * bool(axis.grid.zone))


def _get_datetimes(grid: Grid, rows: Rows) -> list[datetime]:
    return list(grid.get_times(rows).to_pydatetime())


def _build_number_columns(
    values_by_key: dict[str, Floats], decimals: int | None = None
) -> tuple[list[Column], list[list[float]]]:
    """Return the columns and cells of `values_by_key`. The PDF omits the inner deciles."""
    pattern, columns = (
        choose_number_format(np.concatenate(list(values_by_key.values())), decimals),
        [],
    )
    for key in values_by_key:
        header, role = CHARTED_COLUMNS.get(key, (key, None))
        columns.append(
            Column(header, "number", pattern, bool(role) or key not in DECILE_NAMES, role, True)
        )
    return columns, [column.tolist() for column in values_by_key.values()]


def _build_forecast_table(state: State, active: Version, decimals: int | None) -> ReportTable:
    numbers, dataset = state.load_forecast_arrays(active), state.load_version_dataset(active)
    axis, task = TimeAxis(dataset.grid), active.task.payload.task
    rounded = round_arrays(state, numbers, decimals)
    if decimals is not None and (results := load_series_results(state)):
        # The total is that of the rounded series.
        point = round_series_forecasts(results, decimals)[0].sum(axis=0)
        band = round_quantiles(numbers.quantiles, numbers.point, point, decimals)
        rounded = replace(rounded, point=point, quantiles=band)
    variants = {
        "Without overrides": numbers.validated,
        "Without constraints": numbers.unconstrained,
    }
    values_by_key = {"forecast": rounded.point} | {
        name: variant
        for name, variant in variants.items()
        if not np.allclose(variant, numbers.point, rtol=1e-9, atol=0, equal_nan=True)
    }
    values_by_key |= get_quantile_columns(state, rounded)
    reserved_names = {
        "Time",
        "Label",
        *values_by_key,
        *(name for name, _ in CHARTED_COLUMNS.values()),
    }
    for name in filter(None, (*task.supplied_columns, task.reference)):
        column = read_column_at(dataset, name, numbers.rows) if name in dataset.columns else np.nan
        if not (task.by or np.isnan(column).all()):
            values_by_key[name + " (supplied)" * (name in reserved_names)] = np.ravel(column)
    columns, cells = _build_number_columns(values_by_key)
    rows = list(zip(_get_datetimes(axis.grid, numbers.rows), *cells, strict=True))
    printed_rows = slice(EXCERPT_ROW_COUNT if len(rows) > MAX_PRINTED_STEP_COUNT else None)
    note = f"{active.label}: {active.forecast.name}."
    return ReportTable(
        "Forecast",
        (_create_time_column(axis), *columns),
        rows,
        get_forecast_label(active),
        note,
        printed_rows,
    )


def _build_period_table(state: State, active: Version) -> ReportTable | None:
    numbers = state.load_forecast_arrays(active)
    if len(numbers.rows) <= MAX_PRINTED_STEP_COUNT:
        return None
    local_times = state.load_version_dataset(active).grid.get_wall_times(numbers.rows)
    periods = (
        ("h", "hour", "%a %Y-%m-%d %H:%M"),
        ("D", "day", "%a %Y-%m-%d"),
        ("M", "month", "%b %Y"),
        ("Y", "year", "%Y"),
    )
    for unit, name, pattern in periods:
        groups = pd.Series(numbers.point).groupby(local_times.to_numpy().astype(f"M8[{unit}]"))
        aggregates, column = (
            groups.agg(["count", "mean", "min", "max", "sum"]),
            Column(name.capitalize(), "time", pattern),
        )
        if len(aggregates) <= EXCERPT_ROW_COUNT:
            break
    number_format = choose_number_format(numbers.point)
    columns = (
        Column(header, "number", number_format, is_quantity=True)
        for header in ("Average", "Lowest", "Highest", "Sum")
    )
    rows = [(start.to_pydatetime(), *statistics) for start, *statistics in aggregates.itertuples()]
    step_count_column = Column("Steps", "number", ",d")
    return ReportTable(
        f"Forecast by {name}",
        (column, step_count_column, *columns),
        rows,
        "derived analysis",
        printed_rows=slice(MAX_PRINTED_STEP_COUNT),
    )


def build_window_table(windows: ScoredWindows, decimals: int | None) -> ReportTable:
    """Return the mean actual, mean forecast and error of each of `windows`."""
    axis, error = TimeAxis(windows.dataset.grid), windows.error
    values_by_key = {
        "Mean actual": compute_mean(windows.actual, 1),
        "Mean forecast": compute_mean(windows.point, 1),
        "MAE": compute_mean(np.abs(error), 1),
        "Bias": compute_mean(error, 1),
    }
    columns, cells = _build_number_columns(values_by_key, decimals)
    rows = list(zip(_get_datetimes(axis.grid, windows.rows[:, 0]), *cells, strict=True))
    start_column = Column("Window from", "time", axis.pattern)
    return ReportTable(
        "Held-out windows",
        (start_column, *columns),
        rows,
        "derived analysis",
        printed_rows=slice(-30, None),
    )


def _build_backtest_table(state: State, active: Version, held_out: HeldOutArrays) -> ReportTable:
    axis, step_mask = TimeAxis(state.load_version_dataset(active).grid), held_out.rows >= 0
    values_by_key = {"actual": held_out.actual, "forecast": held_out.point} | get_quantile_columns(
        state, held_out
    )
    columns, cells = _build_number_columns(
        {name: column[step_mask] for name, column in values_by_key.items()}
    )
    origins = np.broadcast_to(held_out.origins[:, None], step_mask.shape)[step_mask]
    times = _get_datetimes(axis.grid, origins), _get_datetimes(axis.grid, held_out.rows[step_mask])
    time_columns = Column("Origin", "time", axis.pattern), _create_time_column(axis)
    rows, label = list(zip(*times, *cells, strict=True)), get_forecast_label(active)
    return ReportTable(
        "Backtest",
        (*time_columns, *columns),
        rows,
        label,
        printed_rows=slice(-EXCERPT_ROW_COUNT, None),
    )
