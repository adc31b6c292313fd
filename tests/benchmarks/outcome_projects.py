"""The four trades' projects of the outcome benchmark, built from real data."""

from dataclasses import dataclass

import pandas as pd

import castclaw_gui as castclaw
from tests.benchmarks.runs import DATA


@dataclass(frozen=True)
class Trade:
    """A table with the column `time`, and how its project is set up."""

    table: pd.DataFrame
    target: str
    options: dict
    setup_messages: tuple[str, ...] = ()


def hide_future(table, target, origin, end):
    table = table[table.time < end].copy()
    table.loc[table.time >= origin, target] = None
    return table


def load_power_trade():
    table = pd.read_csv(DATA / "epf" / "DE.csv", parse_dates=[0])
    table.columns = ["time", "wind", "load", "price"]
    vendors = pd.read_csv(DATA / "epf_forecasts" / "DE.csv", index_col=0, parse_dates=True)
    table = table[table.time >= "2016-09-01"].join(vendors["LEAR 56"].rename("vendor"), on="time")
    options = {"horizon": 24, "known": ["wind", "load"], "prior_column": "vendor"}
    return Trade(
        hide_future(table, "price", "2017-10-18", "2017-10-19"),
        "price",
        options | {"models": ["ridge"]},
        ("peak is 08:00 to 20:00",),
    )


def load_planner_trade():
    table = pd.read_csv(DATA / "cases" / "turnover.csv", parse_dates=[0])
    options = {"horizon": 12, "by": ["State", "Product"], "models": ["theta"]}
    return Trade(table.rename(columns={"Month": "time"}), "Turnover", options)


def load_finance_trade():
    """The budget is 3% above the same month of the latest earlier year that has a value."""
    revenue = pd.read_csv(DATA / "cases" / "revenue_to_april.csv", index_col=0, parse_dates=True)
    table = revenue.reindex(pd.date_range("2014-01-01", "2019-06-01", freq="MS", name="time"))
    last_year = table.Revenue.shift(12).groupby(table.index.month).transform(lambda s: s.ffill())
    table["Budget"] = (1.03 * last_year.fillna(table.Revenue)).round(-3)
    options = {"horizon": 14, "models": ["theta"]}
    return Trade(table.reset_index(), "Revenue", options, ("our fiscal year ends in June",))


def load_rentals_trade():
    hours = pd.read_csv(DATA / "suite" / "bike.csv", index_col="time", parse_dates=True)
    table = hours.resample("D").agg({"target": "sum", "temperature": "mean"})
    # The publisher scaled temperatures from -8 to 39 degrees to the unit interval.
    table["temperature"] = (47 * table.temperature - 8).round(1)
    table = table.rename(columns={"target": "rentals"}).reset_index()
    options = {"horizon": 28, "known": ["temperature"], "models": ["ridge"]}
    return Trade(hide_future(table, "rentals", "2012-09-17", "2012-10-15"), "rentals", options)


TRADE_LOADERS = {
    "power": load_power_trade,
    "planner": load_planner_trade,
    "finance": load_finance_trade,
    "rentals": load_rentals_trade,
}


def create_project(trade, path):
    """Forecast with one quick model, since each outcome is judged by the project's own numbers."""
    source = path.with_suffix(".csv")
    trade.table.to_csv(source, index=False)
    result = castclaw.forecast(
        source, target=trade.target, project=path, llm="off", **trade.options
    )
    with result.project as project:
        for message in trade.setup_messages:
            project.send(message)


def get_frames(trade, project):
    """Return the frames `f`, `a` and `af` that the labels' expressions read."""
    keys = trade.options.get("by", [])
    table = trade.table.rename(columns={trade.target: "value"})
    forecast = project.query(group_by=keys).merge(
        table.drop(columns="value"), how="left", on=["time", *keys]
    )
    actuals = table.dropna(subset="value")
    frames = {"f": forecast, "a": actuals, "af": pd.concat([actuals, forecast])}
    return {name: add_calendar_columns(frame) for name, frame in frames.items()}


def add_calendar_columns(frame):
    frame = frame.sort_values("time", kind="stable").set_index("time").rename_axis(None)
    names = ("year", "quarter", "month", "day", "weekday", "hour")
    return frame.assign(**{name: getattr(frame.index, name) for name in names})
