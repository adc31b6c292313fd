"""Writes a report as an xlsx workbook: the forecast, the summary, then the other tables."""

import io
import math
import re
from datetime import datetime
from functools import cache
from itertools import chain, count
from typing import Any

import xlsxwriter

from castclaw_gui.report.document import (
    Cell,
    ChartRole,
    Column,
    KeyFigures,
    Report,
    ReportTable,
    TextBlock,
)
from castclaw_gui.report.series_section import SERIES_TITLE
from castclaw_gui.system.errors import InvalidInputError

MAX_ROW_COUNT, MAX_COLUMN_COUNT = 1_048_575, 16_384
MAX_SHEET_NAME_LENGTH = 31
MIN_DATE = datetime(1900, 3, 1)
"""Spreadsheet programs disagree on the serial numbers of earlier dates."""
COLUMN_WIDTHS = {"text": 70, "name": 20, "number": 14, "time": 20, "hash": 66, "label": 18}
HEADER_FORMAT = {"bold": True, "font_color": "#ffffff", "bg_color": "#0b4f94"}
LINE_FORMATS: dict[ChartRole, dict[str, object]] = {
    "actual": {"color": "#111827"},
    "forecast": {"color": "#0b63b6"},
    "band": {"color": "#7fb0de", "dash_type": "dash"},
}


def write_workbook(report: Report) -> bytes:
    """Return `report` as an xlsx file."""
    tables = [
        b
        for section in report.sections
        for b in section.blocks
        if isinstance(b, ReportTable) and b.has_sheet
    ]
    sheets = sorted(
        [_build_summary_table(report, tables), *tables],
        key=lambda table: (not table.is_charted, table.title != SERIES_TITLE),
    )
    return write_tables(report.title, sheets)


def write_tables(title: str, tables: list[ReportTable]) -> bytes:
    """Return an xlsx file with a sheet for each of `tables`."""
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as workbook:
        workbook.set_properties({"title": title})
        for table in tables:
            _add_sheet(workbook, table)
    return stream.getvalue()


def _build_summary_table(report: Report, tables: list[ReportTable]) -> ReportTable:
    rows: list[tuple[Cell, ...]] = [
        (report.kind, None, f"{report.title}. {report.subtitle}", "derived analysis")
    ]
    for block in report.sections[0].blocks:
        if isinstance(block, TextBlock):
            rows.append((block.title, None, block.text, block.label))
        elif isinstance(block, KeyFigures):
            rows += [
                (f.name + f" ({f.unit})" * bool(f.unit), f.value, f.detail, block.label)
                for f in block.figures
            ]
    rows += [(f"Sheet “{t.title}”", None, t.note, "derived analysis") for t in tables if t.note]
    columns = (
        Column("Item", "name"),
        Column("Value", "number"),
        Column("Text"),
        Column("Label", "label"),
    )
    return ReportTable("Summary", columns, rows)


def _choose_sheet_name(workbook: Any, title: str) -> str:
    """Return `title`, truncated to fit and numbered if `workbook` already has such a sheet."""
    title = re.sub(r"[][:*?/\\']", " ", title)
    used_names = {sheet.name.lower() for sheet in workbook.worksheets()}
    suffixes = chain([""], (f" ({number})" for number in count(2)))
    names = (title[: MAX_SHEET_NAME_LENGTH - len(suffix)] + suffix for suffix in suffixes)
    return next(name for name in names if name.lower() not in used_names)


def _add_sheet(workbook: Any, table: ReportTable) -> None:
    if len(table.rows) > MAX_ROW_COUNT or len(table.columns) > MAX_COLUMN_COUNT:
        raise InvalidInputError(
            f"{table.title} has more rows or columns than a sheet can hold; write CSV instead."
        )
    sheet = workbook.add_worksheet(_choose_sheet_name(workbook, table.title))
    columns = table.columns + (Column("Label", "label"),) * bool(table.label)
    get_format = cache(
        lambda number_format, is_bold=False: workbook.add_format(
            {"num_format": number_format, "valign": "top", "text_wrap": True, "bold": is_bold}
        )
    )
    for column_index, column in enumerate(columns):
        header_format = workbook.add_format(
            HEADER_FORMAT | {"align": "right" if column.kind == "number" else "left"}
        )
        sheet.set_column(
            column_index, column_index, max(COLUMN_WIDTHS[column.kind], len(column.name) + 4)
        )
        sheet.write_string(0, column_index, column.name, header_format)
    cell_formats = [get_format(_get_number_format(column)) for column in columns]
    for row_index, row in enumerate(table.rows, 1):
        if row_index > len(table.rows) - table.summary_row_count:
            cell_formats = [get_format(_get_number_format(column), True) for column in columns]
        for column_index, cell in enumerate((*row, table.label) if table.label else row):
            _write_cell(sheet, row_index, column_index, cell, cell_formats[column_index])
    name_count = sum(column.kind == "name" for column in columns)
    sheet.freeze_panes(1, name_count if table.summary_row_count else 0)
    sheet.repeat_rows(0)
    if table.is_charted:
        sheet.insert_chart(1, len(columns) + 1, _create_chart(workbook, sheet.name, table))


def _write_cell(
    sheet: Any, row_index: int, column_index: int, cell: Cell, cell_format: Any
) -> None:
    """Write `cell` by its type, since `sheet.write` would treat text as a formula or a link."""
    if isinstance(cell, datetime):
        local_time = cell.replace(tzinfo=None)
        if local_time >= MIN_DATE:
            sheet.write_datetime(row_index, column_index, local_time, cell_format)
        else:
            sheet.write_string(row_index, column_index, local_time.isoformat(" "), cell_format)
    elif isinstance(cell, str):
        # XlsxWriter passes a text of the form <r>…</r> through as its own markup.
        sheet.write_string(row_index, column_index, cell + " " * cell.endswith("</r>"), cell_format)
    elif cell is not None and math.isfinite(cell):
        sheet.write_number(row_index, column_index, cell, cell_format)


def _get_number_format(column: Column) -> str:
    pattern = column.pattern
    if column.kind == "time":
        return "yyyy-mm-dd" + " hh:mm" * ("%H" in pattern) + ":ss" * ("%S" in pattern)
    if pattern.endswith("f"):
        return f"#,##0.{'0' * int(pattern[:-1].rpartition('.')[2])}".rstrip(".")
    return "0.0%" if pattern.endswith("%") else "General"


def _create_chart(workbook: Any, sheet_name: str, table: ReportTable) -> Any:
    chart, last_row = workbook.add_chart({"type": "line"}), len(table.rows)
    time_index = max(
        column_index for column_index, column in enumerate(table.columns) if column.kind == "time"
    )
    for column_index, column in enumerate(table.columns):
        if column.chart_role:
            chart.add_series(
                {
                    "name": column.name,
                    "categories": [sheet_name, 1, time_index, last_row, time_index],
                    "values": [sheet_name, 1, column_index, last_row, column_index],
                    "line": LINE_FORMATS[column.chart_role] | {"width": 1.5},
                }
            )
    chart.set_x_axis({"text_axis": True})
    chart.set_legend({"position": "bottom"})
    chart.set_size({"width": 760, "height": 380})
    return chart
