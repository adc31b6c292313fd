"""Slow movers, service levels, successions and launches on real series, with default settings.

python -m tests.benchmarks.products [ended] [service] [succession] [launch]

The settings for car parts were chosen on the parts at even indices. The others are scored here.
"""

import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

import castclaw_gui as castclaw
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.planning.products import Launch, Succession
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.lifecycle import detect_lifecycles
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.analyst import Analyst
from tests.benchmarks.runs import DATA, parse_options


def read_panel(name, keys="series"):
    """Return the values as times by series."""
    table = pd.read_csv(DATA / "panels" / f"{name}.csv.gz", parse_dates=["time"])
    return table.pivot(index="time", columns=keys, values="value")


def to_long(table):
    return table.melt(ignore_index=False).reset_index()


def measure_ended():
    """Count the series declared ended at any origin that has a year after it."""
    cases = (
        ("car parts", read_panel("carparts").iloc[:, 1::2], "month", 12),
        ("pasta", read_panel("pasta_items", "item"), "day", 365),
    )
    for name, table, unit, year in cases:
        values, grid = table.to_numpy().T, Grid(start=datetime(2000, 1, 1), unit=unit, step=1)
        has_later_sale = np.logical_or.accumulate(values[:, ::-1] > 0, axis=1)[:, ::-1]
        for allows_usual_gaps in (False, True):
            has_ended = detect_lifecycles(values, grid, True, allows_usual_gaps).has_ended[
                :, :-year
            ]
            yield {
                "data": name,
                "series": len(values),
                "usual gaps": allows_usual_gaps,
                "ended": has_ended.any(axis=1).sum(),
                "sold again": (has_ended & has_later_sale[:, 1 : 1 - year]).any(axis=1).sum(),
            }


def measure_service(first_index=1):
    """Hold out the last year, and count the parts whose demand in the lead time was covered."""
    table = read_panel("carparts").iloc[:, first_index::2].dropna(axis=1)
    result = castclaw.forecast(to_long(table[:-12]), by="series", horizon=12, llm="off")
    for lead_time in (1, 3, 6, 12):
        actual = table[-12:][:lead_time].sum()
        row = {"lead time": lead_time, "parts": len(actual)}
        for level in (90, 95):
            units = result.query(service_level=level, lead_time=lead_time).set_index("series")
            row[f"asked {level}%"] = 100 * (actual <= units["value"][actual.index]).mean()
        yield row | {"forecast / actual": units["forecast"].sum() / actual.sum()}


def run_statements(history, horizon, statements):
    """Return the forecasts of each series before and after `statements`."""
    keys, tables = tuple(history.columns.names), []
    with tempfile.TemporaryDirectory() as directory:
        analyst, path = Analyst(Path(directory)), Path(directory, "sales.csv")
        to_long(history).dropna().to_csv(path, index=False)
        task = TaskCommand(target="value", horizon=horizon)
        first_request = Request([Attachment(path, "data", ReadOptions(by=keys))], commands=[task])
        for request in (first_request, Request(commands=statements))[: 1 + bool(statements)]:
            state = analyst.send_request(request)
            tables.append(answer_query(state, Query(group_by=keys[-1:])).table)
        analyst.session.close()
    return [table.pivot(index="time", columns=keys[-1]) for table in tables]


def score_forecast(forecast, actual):
    point, low, high = (
        forecast[name].reindex(columns=actual.columns).fillna(0) for name in ("value", "q10", "q90")
    )
    return {
        "mean WAPE": 100 * ((point - actual).abs().sum() / actual.sum()).mean(),
        "80% band held": 100 * ((low <= actual) & (actual <= high)).mean(axis=None),
    }


def measure_succession():
    """Rename 60 monthly tourism series four months before the origin."""
    table = read_panel("tourism_monthly").iloc[:, ::3]
    recent = {name: values.dropna().to_numpy()[-84:] for name, values in table.items()}
    table = pd.DataFrame(recent, pd.date_range("2010-01-01", periods=84, freq="MS", name="time"))
    history, actual = (
        table.rename_axis(columns="series")[:-12],
        table[-12:].iloc[:, ::2].iloc[:, :60],
    )
    yield {"forecast": "never renamed"} | score_forecast(run_statements(history, 12, [])[0], actual)
    for name in actual:
        history[f"old {name}"] = history[name][:-4]
        history.loc[history.index[:-4], name] = np.nan
    statements = [Succession(product=name, predecessor=f"old {name}") for name in actual]
    forecasts = run_statements(history, 12, statements)
    for label, forecast in zip(("own rows", "succession"), forecasts, strict=True):
        yield {"forecast": label} | score_forecast(forecast, actual)


def measure_launch():
    """Hide all but the last weeks of half the pasta items, and launch them like their brand."""
    table = read_panel("pasta_items", ["brand", "item"]).resample("W").sum()[-170:-1]
    history, actual = table[:-13].copy(), table[-13:].droplevel("brand", axis=1)
    groups = {count: table.columns[2 * index :: 6] for index, count in enumerate((0, 4, 13))}
    statements = []
    for week_count, columns in groups.items():
        history.loc[history.index[: len(history) - week_count], columns] = np.nan
        statements += [
            Launch(product=item, key="item", scope=Scope(keys=(("brand", (brand,)),)))
            for brand, item in columns
        ]
    forecasts = run_statements(history, 13, statements)
    for week_count, columns in groups.items():
        for label, forecast in zip(("own rows", "launch"), forecasts, strict=True):
            scores = score_forecast(forecast, actual[columns.get_level_values("item")])
            yield {"weeks sold": week_count, "items": len(columns), "forecast": label} | scores


MEASUREMENTS = {
    "ended": measure_ended,
    "service": measure_service,
    "succession": measure_succession,
    "launch": measure_launch,
}

if __name__ == "__main__":
    for measurement in parse_options(__doc__, MEASUREMENTS).sections:
        print(pd.DataFrame(MEASUREMENTS[measurement]()).round(2).to_string(index=False), end="\n\n")
