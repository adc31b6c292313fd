"""Forecasts keep to a series' closed periods, unequal periods and natural bounds."""

import numpy as np
import pandas as pd
import pytest

import castclaw_gui
from castclaw_gui import Project
from castclaw_gui.domain.commands import Constraint, Override, TaskCommand, Withdraw
from castclaw_gui.domain.scope import Scope
from tests.analyst import Analyst

FAST_OPTIONS = {"models": "theta", "validation_windows": 4, "budget": 0, "llm": "off"}
VALUE_COLUMNS = ["forecast", *(f"q{level}0" for level in range(1, 10))]


def add_noise(values, deviation=0.03):
    return values * np.random.default_rng(0).normal(1, deviation, len(values))


def run_forecast(table, horizon, **options):
    return castclaw_gui.forecast(table, horizon=horizon, **FAST_OPTIONS | options)


def get_card_values(result):
    rows = result.state.task.list_card_rows(result.state.dataset.grid)
    return {row.field: row.value for row in rows if row.is_proposed}


def assert_matches(result, expected):
    """Assert that open steps are within 15% of `expected`, and that closed ones are all 0."""
    frame = result.to_frame()
    np.testing.assert_allclose(frame["forecast"], expected, rtol=0.15)
    assert not frame.loc[np.asarray(expected) == 0, VALUE_COLUMNS].fillna(0).to_numpy().any()


def compute_visitors(times):
    is_open = (times.hour >= 9) & (times.hour < np.where(times.weekday == 5, 13, 18))
    return np.asarray((40 + 30 * (times.hour == 12)) * (is_open & (times.weekday < 6)), float)


def compute_rentals(times):
    return np.select([times.month == 12, times.month == 1], [200 + 10.0 * times.day, 150], 0)


@pytest.fixture
def visitor_counts():
    """Five weeks of a shop's open hours, up to Saturday 12:00."""
    times = pd.date_range("2024-02-05", periods=5 * 168, freq="h")
    return pd.Series(add_noise(compute_visitors(times)), times, name="visitors").loc[
        lambda v: v > 0
    ]


@pytest.mark.slow
def test_opening_hours_are_proposed_verified_and_rejected(visitor_counts, tmp_path):
    with Project(tmp_path / "p.castclaw") as project:
        result = project.forecast(visitor_counts, horizon=72, **FAST_OPTIONS)
        times = pd.DatetimeIndex(result.to_frame()["time"])
        assert_matches(result, compute_visitors(times))
        assert get_card_values(result)["closed"].startswith("Sun; outside 09:00–18:00 Mon–Fri")
        rejected = project.send(closed=False)
        assert "closed" not in get_card_values(rejected)
        assert (rejected.to_frame()["forecast"] > 20).all()
        assert project.verify().faults == []


def test_override_opens_a_closed_day(visitor_counts, tmp_path):
    analyst = Analyst(tmp_path)
    table = visitor_counts.rename("load").rename_axis("time").reset_index()
    analyst.start_run(
        table,
        Override(scope=Scope(weekdays=(6,), hours=(10,)), value=25),
        prior_column=None,
        models=("theta",),
        validation_windows=4,
        budget=0,
    )
    assert analyst.numbers.point.tolist() == [0] * 21 + [25, 0, 0]


@pytest.mark.parametrize(
    "options", [{"granularity": "day"}, {"frequency": "day", "combine": "sum"}]
)
def test_days_of_opening_hours_are_complete(visitor_counts, options):
    request = "daily totals for 3 days" if options.pop("granularity", None) else None
    result = castclaw_gui.forecast(
        visitor_counts, request, horizon=None if request else 3, **FAST_OPTIONS | options
    )
    assert_matches(result, [0, 390, 390])


def test_price_keeps_its_value_while_the_market_is_closed(visitor_counts):
    prices = visitor_counts.rename("price")
    frame = run_forecast(prices, 72).to_frame().set_index("time")["forecast"]
    np.testing.assert_allclose(frame["2024-03-10"], prices.iloc[-1])
    assert frame["2024-03-11 17:00":"2024-03-12 08:00"].nunique() == 1


def test_omitted_weekday_is_shown_and_can_be_rejected():
    sales = pd.Series(add_noise(np.full(40, 90.0)), pd.bdate_range("2024-01-01", periods=40))
    assert get_card_values(run_forecast(sales, 2))["closed"] == "Sat, Sun"
    times = run_forecast(sales, 2, closed=False).to_frame()["time"]
    assert times.dt.weekday.tolist() == [5, 6]


@pytest.mark.parametrize("closed_value", [0, np.nan])
def test_next_season_follows_the_earlier_ones(closed_value):
    times = pd.date_range("2020-12-01", "2024-01-31")
    rentals = pd.Series(add_noise(compute_rentals(times)), times).replace(0, closed_value)
    expected = compute_rentals(pd.date_range("2024-02-01", "2024-12-31"))
    result = run_forecast(rentals, len(expected))
    assert_matches(result, expected)
    assert not result.questions


@pytest.mark.slow
def test_each_series_has_its_own_closures_and_has_not_ended():
    times = pd.date_range("2020-12-01", "2023-11-25")
    future = pd.date_range("2023-11-26", periods=14)
    shapes = {"cafe": lambda t: 80.0 * (t.weekday != 0), "skis": compute_rentals}
    table = pd.concat(
        pd.DataFrame({"date": times, "shop": name, "sales": add_noise(np.asarray(shape(times)))})
        for name, shape in shapes.items()
    )
    result = run_forecast(table, 14, by="shop")
    assert_matches(result, np.concatenate([shape(future) for shape in shapes.values()]))


def test_update_continues_weeks_from_january_through_the_short_week(tmp_path):
    years, weeks = np.repeat([2020, 2021, 2022], 53), np.tile(np.arange(1, 54), 3)
    day_counts = np.where(weeks == 53, 1 + (years == 2020), 7)
    table = pd.DataFrame({"week": [f"{y}-W{w:02}" for y, w in zip(years, weeks, strict=True)]})
    table["units"] = add_noise(100.0 * day_counts)
    with Project(tmp_path / "p.castclaw") as project:
        project.forecast(table[:-4], horizon=3, **FAST_OPTIONS)
        result = project.update(table[-4:-2])
        assert_matches(result, [700, 100, 700])
        times = result.to_frame()["time"].astype(str).tolist()
        assert times == ["2022-12-24", "2022-12-31", "2023-01-01"]
        assert project.verify().faults == []


def test_level_is_not_scaled_by_the_length_of_a_fiscal_period():
    week_counts = np.tile([4, 4, 5], 7)
    starts = pd.Timestamp("2020-02-02") + pd.to_timedelta(
        7 * (week_counts.cumsum() - week_counts), "D"
    )
    assert_matches(
        run_forecast(pd.Series(add_noise(900.0 * week_counts), starts), 3), [3600, 3600, 4500]
    )
    assert_matches(run_forecast(pd.Series(add_noise(np.full(21, 50.0)), starts), 3), [50] * 3)


def test_percent_signs_give_a_ceiling_that_outlasts_an_update_until_it_is_rejected(tmp_path):
    values = np.linspace(70, 99.5, 40) + add_noise(np.full(40, 10.0)) - 10
    table = pd.DataFrame(
        {"date": pd.date_range("2024-01-01", periods=40), "otd": [f"{v:.1f}%" for v in values]}
    )
    with Project(tmp_path / "p.castclaw") as project:
        project.forecast(table[:-1], horizon=8, **FAST_OPTIONS)
        result = project.update(table[-1:])
        assert get_card_values(result)["ceiling"] == "100"
        assert result.to_frame()[VALUE_COLUMNS].to_numpy().max() == 100
        assert project.send(ceiling=False).to_frame()["forecast"].max() > 100


@pytest.mark.parametrize(
    "command", [TaskCommand(cumulative=False), Withdraw(what=Constraint(nondecreasing=True))]
)
def test_no_quantile_of_a_running_total_falls_until_that_is_withdrawn(command, tmp_path):
    counts = np.random.default_rng(1).poisson(0.8, 60).cumsum() + 500.0
    table = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=60), "cum_users": counts})
    analyst = Analyst(tmp_path)
    settings = {"prior_column": None, "models": ("theta",), "validation_windows": 8, "budget": 0}
    analyst.start_run(table, target="cum_users", horizon=5, **settings)
    quantiles = analyst.numbers.quantiles
    assert (np.diff(quantiles, axis=0, prepend=counts[-1]) >= 0).all()
    assert analyst.numbers.point[-1] == pytest.approx(counts[-1] + 4, abs=2)
    analyst.send_commands(command)
    assert not analyst.state.task.cumulative
    assert analyst.numbers.quantiles.min() < counts[-1]
