"""Measures the CPU time and the file growth of edits among many weekly series.

python -m tests.benchmarks.edit_speed PROJECT [SERIES_COUNT]

PROJECT is created if it is missing, and a copy of it is edited.
"""

import shutil
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from castclaw_gui.domain.commands import Constraint, Override, TaskCommand, Undo, Withdraw
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.sources.version_arrays import load_version_arrays
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.analyst import Analyst
from tests.synthetic import generate_product_sales

STORE_COUNT, FIRST_WEEK = 50, datetime(2024, 1, 1)


def create_project(path, series_count):
    table = generate_product_sales(count=series_count).drop(columns="promotion")
    products, stores = divmod(table["sku"].astype(int), STORE_COUNT)
    table.assign(store=stores, sku=products).to_parquet(source := path.with_suffix(".parquet"))
    file = Attachment(source, "data", ReadOptions(by=("store", "sku")))
    task = TaskCommand(target="units", horizon=13, models=("seasonal-naive",))
    analyst = Analyst(path.parent, path)
    analyst.send_request(Request([file], commands=[task]))
    analyst.session.close()


def create_scope(week, week_count=1, **keys):
    start = FIRST_WEEK + timedelta(weeks=week)
    keys = tuple((name, (str(value),)) for name, value in keys.items())
    return Scope(keys=keys, start=start, end=start + timedelta(weeks=week_count))


def list_edits():
    def set_total(value, *period, **keys):
        return Override(scope=create_scope(*period, **keys), value=value, total=True)

    paste = [set_total(50 + w, w, store=3, sku=sku) for sku in range(25) for w in range(12)]
    return {
        "first edit after opening": [set_total(70, 0, store=1, sku=1)],
        "one cell": [set_total(80, 1, store=1, sku=1)],
        "a store's month": [set_total(60_000, 0, 4, store=2)],
        "a lock": [Lock(scope=create_scope(0, 13, sku=30))],
        "the total of the horizon": [set_total(12_000_000, 0, 13)],
        "300 pasted cells": paste,
        "one cell after those": [set_total(90, 2, store=1, sku=1)],
        "undo": [Undo()],
        "withdrawing the 300": [Withdraw(what=override) for override in paste],
        "whole numbers": [Constraint(whole=True)],
    }


def main(project, series_count="10000"):
    if not (project := Path(project)).exists():
        create_project(project, int(series_count))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(shutil.copy(project, directory))
        analyst = Analyst(path.parent, path)
        print(f"The project has {path.stat().st_size / 1e6:.0f} MB.")
        for name, commands in list_edits().items():
            size, start = path.stat().st_size, time.process_time()
            state = analyst.send_commands(*commands)
            load_version_arrays(state, state.active)
            seconds, growth = time.process_time() - start, path.stat().st_size - size
            print(f"{name:28} {seconds:6.2f} s {growth / 1e3:8,.0f} kB")
        analyst.session.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
