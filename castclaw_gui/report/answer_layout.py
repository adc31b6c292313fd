"""Lays out the table of an answer for a reader: fewer columns, or groups by period."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import nan

from castclaw_gui.domain.formatting import format_number, format_timestamp
from castclaw_gui.report.writers.shaped_writer import TableRow
from castclaw_gui.session.dialogue.answer_table import TIME_COLUMNS, AnswerTable, Cell

INNER_DECILES = {f"q{level}" for level in range(20, 90, 10)}
HEADERS = {
    "q10": "P10",
    "q90": "P90",
    "extreme_time": "at",
    "other": "against",
    "percent": "%",
    "step_count": "steps",
    "safety_stock": "safety stock",
    "is_complete": "complete",
    "new_actuals": "new actuals",
    "series_added": "added",
    "series_ended": "ended",
    "periods_added": "new periods",
    "naive_wape": "naive WAPE",
    "statistical_wape": "statistical",
    "final_wape": "final",
    "statistical_value_added": "models added",
    "override_value_added": "overrides added",
    "final_bias": "bias %",
    "actual_count": "actuals",
    "error_at_stake": "at stake",
    "abc_class": "class",
    "description": "cause",
    "is_reviewed": "reviewed",
    "margin": "± (95%)",
    "is_significant": "clear",
    "is_used": "in use",
    "window_count": "forecasts",
}
PERCENT_COLUMNS = {"percent", "naive_wape", "statistical_wape", "final_wape", "final_bias"}
MAX_PRINTED_ROW_COUNT = 60


@dataclass(frozen=True)
class AnswerLayout:
    """Headers and rows, in which a missing number is NaN."""

    headers: Sequence[str]
    rows: Sequence[TableRow]


def build_full_layout(table: AnswerTable) -> AnswerLayout:
    """Return every column of `table` under its own name, as it is copied to a spreadsheet."""
    columns = (_convert_column(table, name, {}) for name in table.columns)
    return AnswerLayout(table.columns, list(zip(*columns, strict=True)))


def build_answer_layout(table: AnswerTable) -> AnswerLayout:
    """Return `table` without empty columns, labels that all rows share, and most deciles."""
    hidden = INNER_DECILES | ({"q10", "q90"} if "other" in table.columns else set())
    hidden |= {"naive_bias", "statistical_bias", *["cause"] * ("description" in table.columns)}
    totals = ("explained", "other", "difference") if table.is_explanation else ()
    shared = {name for name in (*table.label_columns, "time", *totals) if table.is_constant(name)}
    names = [
        name
        for name in table.columns
        if name not in hidden
        and (name not in shared or (len(table.rows) == 1 and name != "time"))
        and not all(
            cell is None or (cell is True and name not in ("is_reviewed", "is_significant"))
            for cell in table.get_column(name)
        )
    ]
    periods = table.label_periods()
    columns = (_round_percentages(name, _convert_column(table, name, periods)) for name in names)
    headers = HEADERS | table.headings
    return AnswerLayout([headers.get(n, n) for n in names], list(zip(*columns, strict=True)))


def build_grid_layout(table: AnswerTable) -> AnswerLayout:
    """Return a row for each group, with a column for each period if there are several."""
    labels = table.label_columns
    has_periods = table.list_periods() and "other" not in table.columns
    if not (has_periods and table.has_unique_rows):
        return build_answer_layout(table)
    periods, groups = table.label_periods(), table.group_values("value")
    rows = [
        (*map(_convert_label, key), *(_convert_cell(values.get(time)) for time in periods))
        for key, values in groups.items()
    ]
    return AnswerLayout((*labels, *periods.values()), rows)


def format_text_table(layout: AnswerLayout) -> str:
    """Return the first rows of `layout` in aligned columns, for a terminal."""
    lines = [
        [cell if isinstance(cell, str) else format_number(cell) for cell in row]
        for row in (layout.headers, *layout.rows[:MAX_PRINTED_ROW_COUNT])
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "\n".join(
        "  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True))
        for line in lines
    )
    omitted_count = len(layout.rows) - MAX_PRINTED_ROW_COUNT
    return text + f"\n{omitted_count:,} more rows; --json gives them all." * (omitted_count > 0)


def _convert_column(table: AnswerTable, name: str, periods: Mapping[str, str]) -> list[str | float]:
    """Return the cells of the column `name`, with the names in `periods` for its times."""
    cells = table.get_column(name)
    if name in TIME_COLUMNS:
        labels = periods if name == "time" else {}
        return [labels.get(str(cell)) or format_timestamp(str(cell or "")) for cell in cells]
    return list(map(_convert_label if name in table.label_columns else _convert_cell, cells))


def _round_percentages(name: str, cells: list[str | float]) -> list[str | float]:
    """Return `cells`, rounded to one decimal if `name` is in `PERCENT_COLUMNS`."""
    if name not in PERCENT_COLUMNS:
        return cells
    # Adding 0.0 converts -0.0 to 0.0.
    return [cell if isinstance(cell, str) else round(cell, 1) + 0.0 for cell in cells]


def _convert_label(cell: Cell) -> str | float:
    return "" if cell is None else str(cell)


def _convert_cell(cell: Cell) -> str | float:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return nan if cell is None else cell
