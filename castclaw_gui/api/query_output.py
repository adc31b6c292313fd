"""Serializes the result of a query."""

import pandas as pd

from castclaw_gui.query.query_result import build_query_rows, format_times
from castclaw_gui.report.writers.csv_writer import escape_formula

__all__ = ["build_query_rows", "format_query_csv"]


def format_query_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV, with ISO 8601 times and with formulas in keys escaped."""
    escaped = format_times(table)
    for name in table.select_dtypes(["object", "string"]):
        escaped[name] = table[name].map(escape_formula)
    escaped = escaped.rename(columns=escape_formula)
    return str(escaped.to_csv(index=False, lineterminator="\n", float_format="%.15g"))
