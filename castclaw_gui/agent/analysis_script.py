"""The part of a Python analysis that runs in the worker process."""

import json
import runpy
from pathlib import Path

import pandas as pd

MAX_ROW_COUNT, MAX_POINT_COUNT, MAX_LINE_COUNT = 201, 2000, 5


def run_script(script_path: Path, data: pd.DataFrame, result_path: Path) -> None:
    """Run the script with data as a global, and write its `table` and `chart` as JSON."""
    names = runpy.run_path(str(script_path), {"data": data}, "__main__")
    result: dict[str, object] = {"table": [], "chart": None}
    if names.get("table") is not None:
        table = pd.DataFrame(names["table"]).head(MAX_ROW_COUNT)
        table = (
            table
            if isinstance(table.index, pd.RangeIndex)
            else table.reset_index(allow_duplicates=True)
        )
        result["table"] = [list(map(str, table.columns)), *table.astype(object).to_numpy().tolist()]
    if names.get("chart") is not None:
        chart = pd.DataFrame(names["chart"]).iloc[-MAX_POINT_COUNT:, :MAX_LINE_COUNT].astype(float)
        series = {str(name): values.tolist() for name, values in chart.items()}
        result["chart"] = {"x": list(map(str, chart.index)), "series": series}
    result_path.write_text(json.dumps(result, default=str), encoding="utf-8")
