"""Builds the report's tables on the individual series of a panel."""

from dataclasses import replace

import numpy as np

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.project.series_results import SeriesResults, load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.exceptions import rank_series
from castclaw_gui.query.cycle.layouts import round_forecast
from castclaw_gui.query.sources.group_totals import read_group_totals
from castclaw_gui.query.status.status import compute_status
from castclaw_gui.report.document import Cell, Column, ReportTable, Section
from castclaw_gui.report.figure_tables import FigureTables

SERIES_TITLE = "Forecast of each series"
MAX_PRINTED_GROUP_COUNT, MAX_PRINTED_SERIES_COUNT = 1000, 40


def _build_series_rows(
    results: SeriesResults, series_indexes: list[int]
) -> tuple[tuple[Column, ...], list[tuple[Cell, ...]]]:
    totals = np.where(results.rows[-1] >= 0, results.point[:, -1], 0).sum(axis=1)
    columns = (
        Column(" / ".join(results.parts.by), "name"),
        Column("Volume", "number"),
        Column("Forecast, summed", "number", is_quantity=True),
        Column("Decision", "name"),
        Column(
            "Remarks",
            is_printed=any(map(results.list_remarks, series_indexes[:MAX_PRINTED_SERIES_COUNT])),
        ),
        Column("Recipe", is_printed=False),
        Column("Expected error", "number", is_printed=False),
    )
    rows: list[tuple[Cell, ...]] = []
    for index in series_indexes:
        outcome, sizes = (
            results.outcomes[index],
            (float(results.volume[index]), float(totals[index])),
        )
        rows.append(
            (
                results.parts.get_series_name(index),
                *sizes,
                outcome.decision,
                " ".join(results.list_remarks(index)),
                outcome.name,
                outcome.expected_error,
            )
        )
    return columns, rows


def round_series_forecasts(results: SeriesResults, decimals: int | None) -> tuple[Floats, Floats]:
    """Return each series' forecast and deciles, rounded to any `decimals` as in the CSV."""
    deciles = results.quantiles[:, -1, results.rows[-1] >= 0]
    return round_forecast(results.state, results.final, deciles, decimals)


def build_series_section(state: State, decimals: int | None = None) -> Section:
    """Return the section with each group's total, and each series' decision and forecast."""
    if not ((results := load_series_results(state)) and (status := compute_status(state))):
        return Section.from_blocks("Series")
    note = "Exceptions come first. Volume is a series' mean over its last 52 steps."
    keys, tables = results.parts.by, FigureTables(state, status.figures, decimals)
    is_backtest = bool(state.task and state.task.windows)
    group_tables = [
        replace(tables.build_group_table(key), printed_rows=slice(MAX_PRINTED_GROUP_COUNT))
        for key in (() if is_backtest else keys)
    ]
    step_mask, axis = results.rows[-1] >= 0, TimeAxis(results.dataset.grid)
    times = list(axis.grid.get_times(results.rows[-1][step_mask]).to_pydatetime())
    numbers = (
        Column(name, "number", is_quantity=True) for name in ("Forecast", "Low (q10)", "High (q90)")
    )
    columns = Column("Series", "name"), Column("Time", "time", axis.pattern), *numbers

    def build_forecast_table(
        title: str, names: list[str], point: np.ndarray, bands: np.ndarray, note: str
    ) -> ReportTable:
        rows = [
            (name, time, *values)
            for name, series_point, band in zip(names, point, bands, strict=True)
            for time, values in zip(
                times,
                np.column_stack([series_point, band[:, [0, 8]]]).tolist(),
                strict=True,
            )
        ]
        return ReportTable(title, columns, rows, "model output", note, ())

    names = [results.parts.get_series_name(index) for index in range(len(results.locations))]
    return Section.from_blocks(
        "Series",
        *(replace(t, has_total_row=len(t.rows) <= MAX_PRINTED_GROUP_COUNT) for t in group_tables),
        ReportTable(
            "Each series",
            *_build_series_rows(results, rank_series(state)),
            "derived analysis",
            note,
            slice(MAX_PRINTED_SERIES_COUNT),
        ),
        build_forecast_table(
            "Group totals",
            *read_group_totals(state),
            "Each is the sum of its series, with a band of its own.",
        ),
        build_forecast_table(SERIES_TITLE, names, *round_series_forecasts(results, decimals), ""),
    )
