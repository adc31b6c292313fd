"""Runs read-only SQL and the user's Python code on the rows that precede the run's origin."""

import json
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from castclaw_gui.agent import analysis_script
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.project import events as ev
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.worker_process import LimitExceededError, ResourceLimits, WorkerProcess

SQL_TIMEOUT_SECONDS, MAX_SQL_ROW_COUNT = 5.0, 200_000
SCRIPT_TIMEOUT_SECONDS, MAX_SCRIPT_BYTES = 60.0, 2 * 10**9
MAX_ROW_COUNT, MAX_COLUMN_COUNT, MAX_TEXT_LENGTH = 200, 20, 4000
_READ_OPERATIONS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


def build_visible_table(evaluator: Evaluator, max_row_count: int | None = None) -> pd.DataFrame:
    """Return the history before the origin, and the known-ahead columns through the horizon.

    If `max_row_count` is set, only that many final rows are returned.
    """
    task, data, anchor = evaluator.task, evaluator.dataset, evaluator.anchor
    end = int(evaluator.cells.windows.rows.max()) + 1
    rows, known_columns = (
        np.arange(max(0, end - (max_row_count or end)), end),
        (*task.known, *task.calendar_columns, *task.supplied_columns),
    )
    columns = {
        name: np.where(
            (rows < anchor) | (name in known_columns),
            data.get_published_values(name, rows, anchor),
            np.nan,
        )
        for name in data.columns
    }
    table = pd.DataFrame(columns, data.grid.get_wall_times(rows).rename("time"))
    if task.country and "holiday" not in map(str.casefold, table):
        table["holiday"] = evaluator.cells.holidays(task.country)[rows]
    return table


def _convert_cell(value: object) -> str | float | None:
    if isinstance(value, int | float):
        return value if np.isfinite(value) else None
    return None if value is None else str(value)[:200]


def _create_payload(
    title: str,
    code: str,
    text: str,
    rows: list[list[object]],
    chart: ev.EvidenceChart | None = None,
) -> ev.AnalysisCompleted:
    """Return the payload of an analysis. The first of `rows` is the header."""
    table = tuple(
        tuple(map(_convert_cell, row[:MAX_COLUMN_COUNT])) for row in rows[: MAX_ROW_COUNT + 1]
    )
    lines = (
        " | ".join("" if c is None else c if isinstance(c, str) else format_number(c) for c in row)
        for row in table[:9]
    )
    truncation_notes = [f"Only the first {MAX_ROW_COUNT} rows are kept."] * (
        len(rows) > MAX_ROW_COUNT + 1
    ) or [f"And {len(table) - 9} more rows."] * (len(table) > 9)
    text = (
        "\n".join(filter(None, [text.strip()[:MAX_TEXT_LENGTH], *lines, *truncation_notes]))
        or "It gave nothing."
    )
    return ev.AnalysisCompleted(title=title, text=text, code=code, table=table, figure=chart)


def run_sql(
    evaluator: Evaluator, sql: str, cancel: threading.Event, title: str = "Your query"
) -> ev.AnalysisCompleted:
    """Run the read-only `sql` on the visible rows, as the table `data`, and return its result."""
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            table = build_visible_table(evaluator, MAX_SQL_ROW_COUNT)
            table.set_axis(table.index.astype(str)).to_sql("data", db)
            deadline = time.monotonic() + SQL_TIMEOUT_SECONDS
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 10**6)
            db.execute("PRAGMA temp_store = MEMORY")
            db.set_authorizer(
                lambda action, *_: (
                    sqlite3.SQLITE_OK if action in _READ_OPERATIONS else sqlite3.SQLITE_DENY
                )
            )
            db.set_progress_handler(lambda: cancel.is_set() or time.monotonic() > deadline, 1000)
            cursor = db.execute(sql)
            rows = [
                [column[0] for column in cursor.description or ()],
                *map(list, cursor.fetchmany(MAX_ROW_COUNT + 1)),
            ]
        except (sqlite3.Error, ValueError) as error:
            if cancel.is_set():
                raise CancelledError from None
            is_timeout = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT
            reason = f"it took over {SQL_TIMEOUT_SECONDS:g} seconds" if is_timeout else error
            raise InvalidInputError(
                f"The query failed: {reason}. It can only read the table “data”."
            ) from None
    return _create_payload(title, sql, "", rows)


def run_python(evaluator: Evaluator, code: str, cancel: threading.Event) -> ev.AnalysisCompleted:
    """Run Python `code` in a worker process, and return its output, table and chart.

    `code` must come from the current request, never from a stored project.
    """
    # Windows cannot delete the directory while a process that the code started is still ending.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        directory = Path(name)
        script_path, result_path = directory / "analysis.py", directory / "result.json"
        script_path.write_bytes(code.encode())
        function = partial(
            analysis_script.run_script, script_path, build_visible_table(evaluator), result_path
        )
        status = _run_with_limits(function, directory / "output.txt", cancel)
        text = (directory / "output.txt").read_text("utf-8", "replace")
        if status or not result_path.exists():
            raise InvalidInputError(
                f"Your code failed: {text.strip().rpartition(chr(10))[2][:300] or 'it ended early'}"
            )
        result = json.loads(result_path.read_text("utf-8"))
    chart = result["chart"] and ev.EvidenceChart.from_arrays(
        "Your chart",
        "line",
        result["chart"]["x"],
        {n: np.array(v, float) for n, v in result["chart"]["series"].items()},
    )
    return _create_payload("Your analysis", code, text, result["table"], chart)


def _run_with_limits(
    function: Callable[[], None], output_path: Path, cancel: threading.Event
) -> int:
    """Run function in a worker in the directory of output_path, and return its exit status."""
    # The output is read back and decoded, which takes several times its size in memory.
    limits = ResourceLimits(
        wall_seconds=SCRIPT_TIMEOUT_SECONDS,
        memory_bytes=MAX_SCRIPT_BYTES,
        output_bytes=MAX_SCRIPT_BYTES / 20,
    )
    with output_path.open("wb") as output:
        worker = WorkerProcess(
            analysis_script.__name__,
            directory=output_path.parent,
            output=output,
            track_descendants=True,
        )
        try:
            return worker.run_until_exit(function, limits, cancel)
        except LimitExceededError as error:
            excess = {
                "wall_seconds": f"ran for over {SCRIPT_TIMEOUT_SECONDS:g} seconds",
                "memory_bytes": f"took over {MAX_SCRIPT_BYTES / 1e9:g} GB",
                "output_bytes": f"printed over {limits.output_bytes / 1e6:g} MB",
            }[error.resource]
            raise InvalidInputError(f"Your code {excess}, and was ended.") from None
