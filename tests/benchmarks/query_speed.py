"""Times queries in an open project of a million rows, and in one of 10,000 series.

python -m tests.benchmarks.query_speed [rows] [series] [--projects DIRECTORY]

Each time includes the table and its wording. "First" is a query's first run since the project was
opened, so the first query of each table also reads the arrays from the file.
"""

import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

import castclaw_gui as castclaw
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.query_answer import answer_query
from tests.benchmarks.large_panel import SERIES_COUNT, create_large_project
from tests.benchmarks.runs import parse_options, print_results

ROW_COUNT, REPEAT_COUNT, LIMIT_MILLISECONDS = 1_000_000, 3, 200
ROW_QUERIES = {
    "The forecast": Query(),
    "Daily peak and energy": Query(aggregates=("max", "energy"), per="day"),
    "Base and peak": Query(blocks=("base", "peak")),
    "This year against the last": Query(per="year", compare_to="last_year"),
    "Chance of a peak": Query(chance="above", threshold=130),
    "Error by hour": Query(metrics=("mae",), group_by=("hour",)),
    "Explanation": Query(explain=True),
    "All actuals by month": Query(measures=("actual",), per="month"),
    "Daily peaks of all actuals": Query(measures=("actual",), aggregates=("max",), per="day"),
    "All actuals by hour": Query(measures=("actual",), group_by=("hour",)),
    "Peak hours of one year": Query(
        measures=("actual",),
        blocks=("peak",),
        scope=Scope(start=datetime(2020, 1, 1), end=datetime(2021, 1, 1)),
    ),
}
SERIES_QUERIES = {
    "The total": Query(),
    "Total by quarter": Query(per="quarter"),
    "Total by store": Query(aggregates=("sum",), group_by=("store",)),
    "Total by product": Query(aggregates=("sum",), group_by=("product",)),
    "One series": Query(scope=Scope(keys=(("store", ("S7",)), ("product", ("P7",))))),
    "Every series and step": Query(group_by=("series",)),
    "Total of every series": Query(aggregates=("sum",), group_by=("series",)),
    "Peak of every series": Query(aggregates=("max",), group_by=("series",)),
    "Fastest growth": Query(
        group_by=("series",), compare_to="last_year", rank="highest", rank_by="percent", limit=10
    ),
    "Ten worst forecasts": Query(metrics=("wape",), group_by=("series",), rank="highest", limit=10),
    "Actuals by store and month": Query(measures=("actual",), per="month", group_by=("store",)),
}


def create_row_project(path):
    times = pd.date_range("1996-01-01", periods=ROW_COUNT, freq="15min", tz="Europe/Berlin")
    noise = np.random.default_rng(0).normal(0, 3, ROW_COUNT)
    load = pd.Series(100 + 20 * np.sin(times.hour / 24 * 2 * np.pi) + noise, times, name="load")
    options = {"horizon": 7 * 96, "models": "seasonal-naive", "budget": 0, "llm": "off"}
    castclaw.forecast(load, project=path, **options).project.close()


def time_query(project, query):
    """Return the wall and CPU milliseconds of one answer."""
    start = np.array([time.perf_counter(), time.process_time()])
    answer_query(project.state, query)
    return 1000 * (np.array([time.perf_counter(), time.process_time()]) - start)


def time_queries(path, queries):
    rows = {}
    with castclaw.Project.open(path) as project:
        assert project.state.dataset
        for name, query in queries.items():
            first, *repeats = (time_query(project, query) for _ in range(1 + REPEAT_COUNT))
            wall, cpu = np.median(repeats, axis=0)
            rows[name] = {"First ms": first[0], "First CPU": first[1], "ms": wall, "CPU ms": cpu}
    return pd.DataFrame(rows).T


SECTIONS = {
    "rows": (f"{ROW_COUNT:,} rows", create_row_project, ROW_QUERIES),
    "series": (f"{SERIES_COUNT:,} series", create_large_project, SERIES_QUERIES),
}


def main():
    def add_arguments(parser):
        parser.add_argument("--projects", type=Path, help="a directory that caches the projects")

    options = parse_options(__doc__, list(SECTIONS), add_arguments, needs_chronos=False)
    with tempfile.TemporaryDirectory() as directory:
        for section in options.sections:
            title, create_project, queries = SECTIONS[section]
            path = Path(options.projects or directory) / f"query_{section}.castclaw"
            if not path.exists():
                create_project(path)
            table = time_queries(path, queries)
            target = f"each within {LIMIT_MILLISECONDS} ms", table["ms"].max() <= LIMIT_MILLISECONDS
            print_results(title, table, target)


if __name__ == "__main__":
    main()
