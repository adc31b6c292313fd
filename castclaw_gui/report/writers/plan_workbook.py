"""Writes the plan as a workbook to present: a sheet for each level, with the periods across."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.data.panel_builder import sum_series
from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.planning.export_layout import ExportLayout, LayoutColumn
from castclaw_gui.domain.planning.hierarchy import get_hierarchy
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.layouts import LayoutTable, compute_layout_table
from castclaw_gui.query.sources.measures import read_measure
from castclaw_gui.query.status.key_figures import compute_key_figures
from castclaw_gui.query.units import is_amount
from castclaw_gui.report.brief.tables import describe_statement
from castclaw_gui.report.document import Cell, Column, ReportTable
from castclaw_gui.report.figure_tables import FigureTables
from castclaw_gui.report.value_format import choose_number_format
from castclaw_gui.report.writers.xlsx_writer import write_tables

MAX_LEVEL_SHEET_COUNT = 5


def write_plan_workbook(state: State, decimals: int | None = None) -> bytes:
    """Return the active forecast as an xlsx file. `decimals` rounds it, and keeps its totals."""
    source = read_measure(state, "forecast")
    parts, is_summed = source.dataset.parts, is_amount(state, source)
    if parts is None:
        tables = [_build_period_table(state, decimals, is_summed)]
    else:
        hierarchy = get_hierarchy(parts)
        counts = {name: hierarchy.get_level([name]).node_count for name in parts.dimensions}
        names = [*sorted(counts.keys() - set(parts.by), key=lambda n: (counts[n], n)), *parts.by]
        tables = [_build_level_table(state, "Plan", names, decimals, is_summed)]
        tables += [
            _build_level_table(state, f"By {name}", [name], decimals, is_summed)
            for name in [n for n in names if counts[n] < len(parts.keys)][:MAX_LEVEL_SHEET_COUNT]
            if is_summed
        ]
    figure_tables = FigureTables(state, compute_key_figures(state))
    rows = [
        (describe_statement(statement, figure_tables), statement.reason)
        for statement in state.statements
        if isinstance(statement, Override)
    ]
    tables += [ReportTable("Overrides", (Column("Change"), Column("Reason")), rows)] * bool(rows)
    return write_tables(f"{source.column} plan", tables)


def _read_values(
    state: State, key_names: Sequence[str], decimals: int | None
) -> tuple[LayoutTable, dict[str, Floats], str]:
    """Return the table of the level `key_names`, any reference by heading, and a number format."""
    assert state.task and state.dataset
    reference = state.task.reference
    fields = *key_names, "time", "forecast", *filter(None, [reference])
    layout = ExportLayout(
        name="plan",
        columns=tuple(LayoutColumn(field=field) for field in fields),
        date_format="%b %Y" * (state.dataset.grid.unit == "month"),
        decimals=decimals,
    )
    table = compute_layout_table(state, layout)
    references = (
        {reference[:1].upper() + reference[1:]: table.values[reference]} if reference else {}
    )
    # Three significant digits at the median size.
    pattern = choose_number_format(10 * table.values["forecast"], decimals)
    return table, references, pattern


def _build_period_table(state: State, decimals: int | None, is_summed: bool) -> ReportTable:
    table, references, _ = _read_values(state, (), decimals)
    values = np.vstack([table.values["forecast"], *references.values()])
    pattern = choose_number_format(values[0], decimals)
    rows: list[tuple[Cell, ...]] = list(zip(table.times, *values.tolist(), strict=True))
    totals = values.sum(axis=1) if is_summed else values.mean(axis=1)
    rows.append(("Total" if is_summed else "Average", *totals.tolist()))
    columns = [Column(name, "number", pattern) for name in ("Forecast", *references)]
    return ReportTable("Plan", (Column("Period", "name"), *columns), rows, summary_row_count=1)


def _build_level_table(
    state: State, title: str, key_names: Sequence[str], decimals: int | None, is_summed: bool
) -> ReportTable:
    table, references, pattern = _read_values(state, key_names, decimals)
    values = table.values["forecast"]
    labels = list(zip(*(table.labels[name] for name in key_names), strict=True))
    padding = ("",) * (len(key_names) - 1)
    if is_summed:
        totals = {name: sum_series(other) for name, other in references.items()}
        labels.append(("Total", *padding))
        values = np.vstack([values, sum_series(values)])
        references = {name: np.vstack([other, totals[name]]) for name, other in references.items()}
    reduce = np.sum if is_summed else np.mean
    total = reduce(values, axis=1)
    cells = [values, total]
    columns = [Column(name, "name") for name in key_names]
    headings = *table.times, "Total" if is_summed else "Average"
    columns += [Column(heading, "number", pattern) for heading in headings]
    for name, other in references.items():
        other_total = reduce(other, axis=1)
        cells += [other_total, total / np.where(other_total > 0, other_total, np.nan) - 1]
        columns.append(Column(name, "number", pattern))
        columns.append(Column(f"Against {name.lower()}", "number", "+.1%"))
    numbers = np.column_stack(cells).tolist()
    rows: list[tuple[Cell, ...]] = [(*a, *b) for a, b in zip(labels, numbers, strict=True)]
    footer: list[tuple[Cell, ...]] = [
        (name, *padding, *other[-1].tolist(), float(other[-1].sum()))
        for name, other in references.items()
        if is_summed
    ]
    return ReportTable(
        title, tuple(columns), rows + footer, summary_row_count=is_summed + len(footer)
    )
