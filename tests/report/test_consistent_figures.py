"""The error, the wording and the axis that the status, the reports and the plot share."""

from dataclasses import replace

import numpy as np
import pytest

from castclaw_gui.agent.what_if import describe_association
from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.chart import Chart, LineMark
from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.commands import Scenario, WhatIf
from castclaw_gui.domain.query import Query
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.query.change_preview import Movement, get_point_forecast
from castclaw_gui.query.explanation.additive_model import DriverBasis, fit_blocks
from castclaw_gui.query.leaderboard.forecasters import Forecaster, load_past_forecasts
from castclaw_gui.query.leaderboard.removal import iterate_removals
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.query.status.trust import compute_trust
from castclaw_gui.report.brief.passages import reword_for_reader
from castclaw_gui.report.comparison import compare_intervention
from castclaw_gui.report.document import KeyFigures
from castclaw_gui.report.scenario_table import build_scenario_table
from castclaw_gui.report.summary import build_summary_section
from tests.analyst import Analyst
from tests.vendors import generate_vendors


@pytest.fixture(scope="module")
def vendor_analyst(tmp_path_factory):
    """A price that follows `demand`, with two biased vendors, so that a revision passes."""
    table = generate_vendors(150)
    table = table.assign(
        price=table.load[:-3],
        demand=table.acme,
        supply=table.borealis,
        acme=table.acme + 9,
        cirrus=table.cirrus + 9,
    ).drop(columns=["load", "borealis"])
    analyst = Analyst(tmp_path_factory.mktemp("price"))
    analyst.start_run(
        table,
        target="price",
        horizon=3,
        prior_column="acme",
        other_priors=("cirrus",),
        known=("demand", "supply"),
        models=("prior", "ridge"),
        country="none",
    )
    return analyst


def test_each_place_leads_with_the_error_of_the_shown_forecast(vendor_analyst):
    state, trust = vendor_analyst.state, compute_trust(vendor_analyst.state)
    assert state.stop_event.payload.expected_error > 2 * trust.error
    block = next(b for b in build_summary_section(state).blocks if isinstance(b, KeyFigures))
    figure = next(figure for figure in block.figures if figure.name == "Expected error")
    assert figure.value == pytest.approx(trust.error)
    assert trust.text in [pair.after for pair in compare_intervention(state, 1).topics["Forecast"]]
    removal = answer_query(state, Query(review="removal"))
    assert removal.summary.startswith(f"The current forecast's MAE is {trust.error:.4g}.")


def test_the_removal_of_every_vendor_leaves_the_models(vendor_analyst):
    past = load_past_forecasts(vendor_analyst.state)
    vendors = [item for item in past.forecasters if item.kind == "supplied"]
    past = replace(past, forecasters=(*vendors, Forecaster("model", "model", past.actual + 20)))
    *_, last = iterate_removals(past, vendors, past.get_basis_mask("validation"), "mae", None)
    assert (last.forecaster.name, last.error) == ("any supplied forecast", pytest.approx(20))


def test_a_what_if_names_a_correlated_driver(vendor_analyst):
    state, scenario = (
        vendor_analyst.state,
        Scenario(changes=(WhatIf(column="demand", percent=-10),)),
    )
    evaluator = Evaluator(state.task, state.dataset, load_calendars(state))
    assert "supply usually moves with demand" in describe_association(evaluator, scenario)


def test_a_preview_averages_a_price(vendor_analyst):
    forecast = get_point_forecast(vendor_analyst.state)
    text = Movement(forecast, forecast.values + 8).describe()
    assert f"from {forecast.values.mean():.4g} to" in text
    assert text.endswith("(+8) on average.")


def test_an_unnamed_what_if_stays_out_of_the_brief(vendor_analyst):
    state = vendor_analyst.send_commands(Scenario(changes=(WhatIf(column="demand", percent=-10),)))
    assert build_scenario_table(state, None)
    assert build_scenario_table(state, None, is_brief=True) is None


def test_an_old_spike_does_not_stretch_the_initial_view(vendor_analyst):
    history = np.where(np.arange(200) == 190, 700, 40.0 + np.arange(200) % 24)
    marks = (
        LineMark("Actuals", "history", np.arange(200.0), history),
        LineMark("Forecast", "active", np.arange(200.0, 224), 50.0 + np.arange(24)),
    )
    chart = Chart("", TimeAxis(vendor_analyst.state.dataset.grid), marks, view=(152, 224))
    assert chart.compute_y_range(*chart.view) == pytest.approx((38, 75), abs=0.1)
    assert chart.compute_y_range(*chart.extent)[1] > 700


def test_spikes_at_a_drivers_highest_values_do_not_bend_its_curve():
    random = np.random.default_rng(0)
    driver = random.normal(size=2000)
    target = 5 * driver + random.normal(size=2000)
    target[np.argsort(driver)[-12::4]] += 600
    basis = DriverBasis.from_values(driver, 16)
    blocks = basis.build_blocks(driver, np.empty((2000, 0)), np.zeros(2000))[:2]
    effects = np.hstack(blocks) @ np.concatenate(fit_blocks(blocks, [True, False], target))
    assert np.abs(effects - 5 * driver).max() < 5


def test_the_brief_does_not_address_the_analyst():
    text = "Your forecast has no value in “your plan”, as you decided. Keep ours?"
    assert reword_for_reader(text) == (
        "The supplied forecast has no value in “your plan”, as the analyst decided."
    )
