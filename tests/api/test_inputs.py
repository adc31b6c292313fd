"""In-memory tables reach the dataset unchanged."""

import numpy as np
import pandas as pd
import pytest

import castclaw_gui as castclaw
from tests.synthetic import generate_series

FAST_OPTIONS = {"models": "ridge", "validation_windows": 6, "budget": 0, "llm": "off"}


@pytest.fixture
def table():
    return generate_series(rows=20 * 24).dropna()


def read_actuals(data, **options):
    """Return the target as read. The missing horizon ends the request before any model runs."""
    with pytest.raises(castclaw.AnswerRequiredError, match="horizon") as caught:
        castclaw.forecast(data, llm="off", **options)
    return caught.value.result.query(measure="actual", group_by=options.get("by"))


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.rename_axis(None),
        lambda table: table.reset_index(),
        lambda table: table.reset_index().sample(frac=1, random_state=0),
        lambda table: table.reset_index().set_index("time", drop=False),
        lambda table: table.reset_index().astype({"time": str, "load": object}),
        lambda table: table.to_period("h"),
        lambda table: table.astype("Float64"),
        lambda table: table["load"],
    ],
)
def test_every_layout_gives_exact_times_and_values(table, convert):
    data = convert(table)
    original = data.copy()
    actuals = read_actuals(data, target="load")
    assert actuals["value"].tolist() == table["load"].tolist()
    assert actuals["time"].tolist() == table.index.tolist()
    assert data.equals(original)


@pytest.mark.parametrize(("scale", "dtype"), [(1e-12, "f8"), (1e18, "f8"), (1, "f4")])
def test_floats_of_any_size_are_exact(table, scale, dtype):
    load = (table["load"] * scale).astype(dtype)
    assert read_actuals(load)["value"].tolist() == load.tolist()


@pytest.mark.parametrize("zone", ["Europe/Oslo", "UTC", "+05:30"])
def test_time_zone_is_kept_across_a_clock_change(table, zone):
    table.index = pd.date_range(end="2024-10-26 23:00", periods=len(table), freq="h", tz=zone)
    times = castclaw.forecast(table["load"], horizon=30, **FAST_OPTIONS).to_frame()["time"]
    expected = pd.date_range("2024-10-27", periods=30, freq="h", tz=zone)
    assert [time.isoformat() for time in times] == [time.isoformat() for time in expected]
    assert str(times.dt.tz) == str(expected.tz)


def test_daily_time_zone_is_kept(table):
    table.index = pd.date_range("2023-01-01", periods=len(table), tz="America/New_York")
    times = read_actuals(table["load"])["time"]
    assert (times.tolist(), str(times.dt.tz)) == (table.index.tolist(), "America/New_York")


def test_index_levels_and_categories_are_series_keys(table):
    load = pd.concat({"007": table["load"], "=1+1": 2 * table["load"]}, names=["site"])
    for data in (load, load.reset_index().astype({"site": "category"})):
        actuals = read_actuals(data, by="site")
        assert actuals["site"].tolist() == load.index.get_level_values("site").tolist()
        assert actuals["value"].tolist() == load.tolist()


def test_darts_series_serve_as_data_covariates_prior_and_updates():
    from darts import TimeSeries

    table = generate_series(rows=21 * 24)
    load, temperature, plan = (TimeSeries.from_series(table[name].dropna()) for name in table)
    options = FAST_OPTIONS | {"models": "prior", "covariates": temperature, "prior": plan}
    first = castclaw.forecast(load[:-24], horizon=24, **options)
    assert "temperature" in first.to_dict()["task"]["known"]
    assert first.to_frame()["forecast"].tolist() == pytest.approx(table["plan"][-48:-24])
    second = first.project.update(load[-24:])
    assert second.query(measure="actual")["value"].tolist() == table["load"].dropna().tolist()
    assert second.to_frame()["forecast"].tolist() == pytest.approx(table["plan"][-24:])
    unnamed = TimeSeries.from_times_and_values(load.time_index, load.values())
    assert read_actuals(unnamed)["value"].tolist() == load.values().ravel().tolist()
    with pytest.raises(castclaw.InvalidInputError, match="integer index"):
        castclaw.forecast(TimeSeries.from_values(load.values()))


def test_updates_reach_the_source_that_has_their_columns(table):
    options = FAST_OPTIONS | {"covariates": table[["temperature"]][:-24]}
    project = castclaw.forecast(table[["load"]][:-48], horizon=6, **options).project
    project.update(table[["temperature"]][-24:], table[["load"]][-48:-24])
    project.update(table[["load"]][-24:-12])
    assert project.query(measure="load")["value"].tolist() == table["load"][:-12].tolist()
    assert project.query(measure="temperature")["value"].tolist() == table["temperature"].tolist()
    with pytest.raises(castclaw.InvalidInputError, match="no source file"):
        project.update()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.arange(9), "not ndarray"),
        (pd.DataFrame(), "empty"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "several columns"),
        (pd.DataFrame({"y": [1j, 2j]}), "complex"),
        (pd.DataFrame({"y": np.linspace(0, 1, 50)}), "date"),
    ],
)
def test_unusable_table_is_rejected(data, message):
    with pytest.raises(castclaw.InvalidInputError, match=message):
        castclaw.forecast(data, horizon=1)
