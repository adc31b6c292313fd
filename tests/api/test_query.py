"""Queries agree with pandas on the exported forecast and on the input."""

import numpy as np
import pandas as pd
import pytest

import castclaw_gui
from castclaw_gui import InvalidInputError, Project
from tests.synthetic import generate_product_sales, generate_series

FAST_OPTIONS = {"models": "ridge", "validation_windows": 12, "budget": 0, "llm": "off"}
DECILES = [f"q{level}0" for level in range(1, 10)]


@pytest.fixture(scope="module", autouse=True)
def module_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CASTCLAW_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="module")
def load():
    """Hourly values that end at 09:00 on the day before the clocks go back."""
    values = generate_series(rows=40 * 24)["load"].dropna()
    times = pd.date_range(end="2024-10-26 09:00", periods=len(values), freq="h", tz="Europe/Oslo")
    return values.set_axis(times)


@pytest.fixture(scope="module")
def hourly_project(load, tmp_path_factory):
    path = tmp_path_factory.mktemp("hourly") / "p.castclaw"
    return castclaw_gui.forecast(load, horizon=48, project=path, **FAST_OPTIONS)


@pytest.fixture(scope="module")
def sales_table():
    table = generate_product_sales(count=6, weeks=90).drop(columns="promotion")
    return table.assign(store=np.where(table["sku"] < "0003", "east", "=west"))


@pytest.fixture(scope="module")
def panel_result(sales_table):
    options = FAST_OPTIONS | {"by": ["store", "sku"], "horizon": 3, "quantiles": 97.5}
    return castclaw_gui.backtest(sales_table, windows=2, **options)


@pytest.mark.parametrize("aggregate", ["sum", "mean", "min", "max"])
def test_current_period_is_actuals_plus_forecast(hourly_project, load, aggregate):
    combined = pd.concat([load, hourly_project.to_frame().set_index("time")["forecast"]])[
        "2024-10-26":
    ]
    expected = combined.resample("D").agg(aggregate)
    table = hourly_project.query(per="day", aggregate=aggregate)
    assert table["time"].tolist() == expected.index.tolist()
    assert table["value"].tolist() == pytest.approx(expected.tolist())
    assert table["is_complete"].tolist() == [True, True, False]
    assert (table["q10"] <= table["q90"]).all()


def test_time_bounds_are_inclusive_and_hours_exclude_their_end(hourly_project, load):
    point = hourly_project.to_frame().set_index("time")["forecast"]
    assert len(hourly_project.query(from_="2024-10-27", to="2024-10-27")) == 25
    assert (
        len(hourly_project.query(**{"from": "2024-10-27T02:00+01:00", "to": "2024-10-27 04:00"}))
        == 3
    )
    night = hourly_project.query(hours="22-2", to=point.index[20])
    assert night["time"].dt.hour.tolist() == [22, 23, 0, 1]
    assert night[DECILES].notna().all(axis=None)
    assert hourly_project.query(per="horizon")["value"].item() == pytest.approx(point.sum())
    total = hourly_project.query(aggregate="sum", from_="2024-10-25", to="2024-10-27", hours="8-20")
    expected = pd.concat([load, point])["2024-10-25":"2024-10-27"].between_time("8:00", "19:00")
    assert (total["value"].item(), total["is_complete"].item()) == (
        pytest.approx(expected.sum()),
        True,
    )
    assert not hourly_project.query(aggregate="sum", to="2024-10")["is_complete"].item()


def test_gap_makes_the_period_incomplete(load):
    result = castclaw_gui.forecast(load, horizon=12, gap=2, **FAST_OPTIONS)
    assert result.query(per="day")["is_complete"].tolist() == [False]


def test_command_writes_the_table_and_leaves_the_project_unchanged(castclaw, hourly_project):
    path = hourly_project.project.path
    content = path.read_bytes()
    arguments = "query", path, "--per", "day", "--aggregate", "max", "--from", "2024-10-27"
    rows = castclaw(*arguments, "--out", "q.csv", "--json").json["rows"]
    expected = hourly_project.query(per="day", aggregate="max", from_="2024-10-27")[
        "value"
    ].tolist()
    assert [row["value"] for row in rows] == expected
    assert rows[0]["time"] == "2024-10-27T00:00:00+02:00"
    assert pd.read_csv("q.csv")["value"].tolist() == pytest.approx(expected)
    assert castclaw("query", path).out.splitlines()[0] == ",".join(["time", "value", *DECILES])
    assert castclaw("query", path, "--out", path).status == 2
    assert path.read_bytes() == content


def test_frame_equals_the_exported_csv(panel_result, tmp_path):
    panel_result.export(tmp_path / "b.csv")
    expected = pd.read_csv(tmp_path / "b.csv", dtype={"sku": str}, parse_dates=["origin", "time"])
    expected["store"] = expected["store"].str.removeprefix("'")
    pd.testing.assert_frame_equal(panel_result.to_frame(), expected, check_dtype=False)


def test_every_set_of_series_has_quantiles(panel_result):
    series_table = panel_result.query(group_by=["store", "sku"])
    for where in [None, "store=EAST", {"sku": "0004"}, ["sku=0001", "sku=0004"]]:
        table = panel_result.query(where=where)
        assert (table["q97.5"] > table["q90"]).tolist() == [True] * 3
    total, summed = panel_result.query(), series_table.groupby("time")[["value", "q90"]].sum()
    assert total["value"].tolist() == pytest.approx(summed["value"].tolist())
    assert total["q90"].tolist() != pytest.approx(summed["q90"].tolist())


def test_groups_of_actuals_and_errors_match_pandas(panel_result, sales_table, tmp_path):
    table = panel_result.query(
        measure="actual", per="quarter", group_by="store", out=tmp_path / "q.csv"
    )
    expected = sales_table.groupby(["store", pd.Grouper(key="week", freq="QS")])["units"].sum()
    assert table.set_index(["store", "time"])["value"].to_dict() == expected.to_dict()
    assert set(pd.read_csv(tmp_path / "q.csv")["store"]) == {"east", "'=west"}
    frame = panel_result.to_frame()
    errors = (frame["forecast"] - frame["actual"]).groupby(frame["origin"]).sum()
    table = panel_result.query(measure="error", per="horizon")
    assert table["value"].tolist() == pytest.approx(errors.tolist())


@pytest.mark.parametrize("by", [None, ["store", "sku"]])
def test_error_uses_validation_windows_until_actuals_arrive(sales_table, by):
    data = sales_table if by else sales_table[sales_table["sku"] == "0001"][["week", "units"]]
    is_new = data["week"] >= data["week"].unique()[-2]
    project = Project()
    first = project.forecast(data[~is_new], by=by, horizon=3, **FAST_OPTIONS)
    numbers = first.state.load_forecast_arrays(first.state.active)
    actual = first.state.dataset.get_values("units", numbers.past_rows)
    assert project.query(measure="error")["value"].tolist() == pytest.approx(
        (numbers.past_point - actual).ravel().tolist()
    )
    project.update(data[is_new])
    version = first.state.active.id
    pd.testing.assert_frame_equal(
        project.query(version=version, group_by=by), first.query(group_by=by)
    )
    expected = first.query()["value"][:2] - data[is_new].groupby("week")["units"].sum().to_numpy()
    errors = project.query(measure="error", version=version)["value"]
    assert errors.tolist() == pytest.approx([*expected, np.nan], nan_ok=True)


def test_overlapping_windows_are_not_summed_together(load):
    result = castclaw_gui.backtest(load, horizon=6, windows=3, stride=2, **FAST_OPTIONS)
    expected = result.to_frame().groupby("origin")["actual"].sum()
    table = result.query(measure="backtest", per="month")
    assert table.set_index("origin")["actual"].to_dict() == pytest.approx(expected.to_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "price"}, '"units"'),
        ({"per": "fortnight"}, "'quarter'"),
        ({"per": "day"}, "shorter than one step"),
        ({"hours": "8-20"}, "one step of the data"),
        ({"hours": "8-25"}, "0 to 24"),
        ({"from_": "01/02/2022"}, "expected a time"),
        ({"from_": "2999"}, "No step is selected"),
        ({"where": "store"}, "KEY=VALUE"),
        ({"where": "store=north"}, '"east"'),
        ({"where": ["store=east", "sku=0005"]}, "no series"),
        ({"group_by": "region"}, '"store"'),
        ({"version": 99}, "no version v99"),
    ],
)
def test_invalid_query_is_rejected_with_its_cause(panel_result, options, message):
    with pytest.raises(InvalidInputError, match=message):
        panel_result.query(**options)
