"""The causes of a difference add up to it, and find what was planted."""

import pandas as pd
import pytest

from castclaw_gui.charts.chart import BarMark
from castclaw_gui.charts.contribution_chart import build_stacked_chart
from castclaw_gui.domain.scope import Scope
from tests.planted_drivers import compute_effect_errors, generate_driver_table
from tests.query.projects import WIND_EFFECT, get_forecast, run_query
from tests.synthetic import SIGMA, generate_series


def get_causes(table):
    return table.groupby("cause")["value"].sum()


def test_calm_monday_is_explained_by_wind_and_the_weekday(hourly_result, price_table):
    table = hourly_result.query(explain=True, compare_to="previous_period", to="2024-06-03")
    sunday = price_table.loc["2024-06-02"].mean()
    difference = get_forecast(hourly_result)[:24].mean() - sunday["price (EUR/MWh)"]
    assert table["value"].sum() == pytest.approx(difference, rel=1e-12)
    wind = table.set_index("detail").loc["wind", "value"]
    assert wind == pytest.approx(-WIND_EFFECT * sunday["wind"], rel=0.15)
    assert get_causes(table)["calendar"] == pytest.approx(10, abs=2.5)
    assert "from wind" in run_query(hourly_result, explain=True).summary


def test_gap_to_a_vendor_is_its_usual_error_at_that_hour(hourly_result):
    # Our own forecast has a usual error too, which is about the same in adjacent hours.
    before, biased = (
        get_causes(run_query(hourly_result, explain=True, compare_to="vendor", scope=scope).table)
        for scope in (Scope(hours=(17,)), Scope(hours=(18,)))
    )
    assert biased["calendar"] - before["calendar"] == pytest.approx(-8, abs=2)


@pytest.mark.parametrize("aggregate", ["sum", "mean", "max"])
@pytest.mark.parametrize("baseline", ["usual", "last_year", "previous_period"])
def test_causes_add_up_for_each_group(panel_result, aggregate, baseline):
    options = {"aggregate": aggregate, "compare_to": baseline, "group_by": "store"}
    expected = panel_result.query(**options).set_index("store")["difference"]
    sums = panel_result.query(**options, explain=True).groupby("store")["value"].sum()
    assert sums.to_dict() == pytest.approx(expected.to_dict())


def test_corrections_and_overrides_are_read_from_the_record(run_forecast):
    table = generate_series(rows=60 * 24)
    table["plan"] -= 3 * SIGMA
    options = {"prior_column": "plan", "models": "prior", "validation_windows": None, "budget": 4}
    result = run_forecast(table, target="load", horizon=24, **options)
    corrections = (get_forecast(result) - table["plan"]).mean()
    assert corrections > SIGMA
    with result.project as project:
        project.send("raise 18:00 to 20:00 by 12", yes=True)
        event_count = len(project.state.events)
        causes = get_causes(project.query(explain=True, compare_to="supplied"))
        assert len(project.state.events) == event_count
    expected = {"drivers": 0, "calendar": 0, "level": 0, "corrections": corrections, "overrides": 1}
    assert causes.to_dict() == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("steps_per_day", "day_count", "horizon"), [(24, 120, 24), (1, 730, 7)])
def test_contributions_by_step_add_up_and_recover_planted_effects(
    run_forecast, steps_per_day, day_count, horizon
):
    table, effects = generate_driver_table(0, steps_per_day, day_count, horizon)
    result = run_forecast(
        table, target="load", horizon=horizon, models="seasonal-naive", validation_windows=4
    )
    contributions = run_query(result, explain=True, compare_to="usual").contributions
    assert compute_effect_errors(contributions, effects, (7, 14, 21, 28)).max() < 0.15
    expected = result.query(compare_to="usual")["difference"].to_numpy()
    steps = pd.DataFrame(contribution.model_dump() for contribution in contributions)
    assert steps.groupby("time")["value"].sum().to_numpy() == pytest.approx(expected)
    *marks, net = build_stacked_chart(contributions, "").marks
    heights = {mark.name: mark.y - mark.base for mark in marks if isinstance(mark, BarMark)}
    assert net.y == pytest.approx(expected) and sum(heights.values()) == pytest.approx(expected)
    assert heights["wind"] == pytest.approx(steps["value"][steps["detail"] == "wind"].to_numpy())
