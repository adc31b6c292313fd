"""The status, the description of an edit and the timeline's rows."""

from datetime import datetime

import numpy as np
import pytest

from castclaw_gui.domain.commands import Constraint, Override
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.query.status.status import compute_status
from castclaw_gui.query.status.timeline import list_summary_rows
from castclaw_gui.report.comparison import list_interventions
from castclaw_gui.session.request import Request
from tests.analyst import Analyst
from tests.planning_data import generate_budgeted_sales
from tests.query.projects import get_forecast, run_query
from tests.saved_projects import analyst, vendor_table  # noqa: F401
from tests.synthetic import generate_series


def get_reply(state):
    return state.find_last_event(ev.ReplySent).payload.text


def test_a_price_is_averaged_and_scored_against_naive(hourly_result):
    status, forecast = compute_status(hourly_result.state), get_forecast(hourly_result)
    assert status.headline == (
        "Price, Mon 3 Jun 2024 to Tue 4 Jun 2024: an average of"
        f" {format_number(forecast.mean())} EUR/MWh."
    )
    assert (status.figures.peak, status.figures.comparisons) == (forecast.max(), ())
    assert status.trust.error == pytest.approx(
        run_query(hourly_result, metrics=("mae",)).table["value"][0]
    )
    assert "EUR/MWh per hour" in status.trust.text
    assert f"{status.trust.rival.gain:.0%} closer than repeating the last" in status.trust.text


def test_an_amount_is_summed_and_compared(monthly_result, run_forecast, revenue_table):
    # The last two of 14 months have no actual a year earlier.
    assert "last year" not in compute_status(monthly_result.state).headline
    result = run_forecast(revenue_table, target="revenue", horizon=12, reference="budget")
    status, total = compute_status(result.state), get_forecast(result).sum()
    expected = {
        "budget": revenue_table["budget"]["2018-05":"2019-04"].sum(),
        "last year": revenue_table["revenue"]["2017-05":"2018-04"].sum(),
    }
    assert {c.name: c.other for c in status.figures.comparisons} == pytest.approx(expected)
    assert status.figures.value == pytest.approx(total)
    assert f"{1 - total / expected['budget']:.1%} below budget" in status.headline
    assert status.figures.peak_time == "Dec 2018"


def test_the_error_is_that_of_the_revised_forecast_against_the_vendor(tmp_path):
    table = generate_series(seed=1, rows=90 * 24)
    table.loc[table.index.hour.isin([17, 18, 19, 20]), "plan"] -= 25
    state = Analyst(tmp_path).start_run(table)
    trust, (first, *_) = compute_status(state).trust, state.versions
    assert trust.error == pytest.approx(state.active.forecast.scores["mae"])
    assert (trust.rival.name, trust.rival.error) == (
        "plan",
        pytest.approx(first.forecast.scores["mae"]),
    )
    assert f"{1 - trust.error / trust.rival.error:.0%} closer than plan" in trust.text
    titles = [row.title for row in list_summary_rows(state, [])]
    assert "Accepted: Evening correction" in titles and titles[-1] == "Forecast improved"
    assert not any(title.startswith(("Check", "Ran")) for title in titles)


def test_only_a_column_that_may_be_measured_is_warned_of(tmp_path):
    table = generate_series(rows=20 * 24)
    random = np.random.default_rng(0)
    names = "budget", "wind forecast", "discount", "gas price"
    table = table.assign(**{name: random.uniform(size=len(table)) for name in names})
    table["match"] = (table.index.day == 9).astype(int)
    known = ("temperature", "match", *names)
    (need,) = compute_status(Analyst(tmp_path).start_run(table, known=known, budget=0)).needs
    assert need.text.startswith("Past values of temperature, gas price are")


def test_an_edit_is_described_by_what_moved(analyst):  # noqa: F811
    before = analyst.numbers.point
    state = analyst.send_commands(Override(scope=Scope(hours=(17, 18, 19)), amount=8))
    old, new, mean = map(
        format_number, (before[17:20].mean(), before[17:20].mean() + 8, before.mean() + 1)
    )
    assert get_reply(state) == (
        f"17:00 to 20:00 rose by 8, from {old} to {new}; the overall average is now {mean}."
    )
    state = analyst.send_commands(Override(scope=Scope(hours=(3, 22, 23)), percent=-10))
    assert get_reply(state).startswith("03:00 and 22:00 to 24:00 fell by")
    assert get_reply(analyst.send_commands(Constraint(max=1e6))).startswith("No value")


def test_a_group_edit_names_its_months_and_a_paste_is_one_row(panel_analyst):
    region = panel_analyst.state.dataset.parts.keys[0][0]
    total = compute_status(panel_analyst.state).figures.value
    state = panel_analyst.send_request(Request(message=f"raise {region} by 10% in June 2024"))
    new_total = compute_status(state).figures.value
    assert get_reply(state).startswith(
        f"{region} (3 series): Jun 2024 rose by {format_number(round(new_total - total, 1))}"[:-2]
    )
    assert get_reply(state).endswith(f"the overall total is now {format_number(new_total)}.")
    assert not any("00:00" in event.payload.text for event in state.events)
    rows = list_summary_rows(state, [event.id for event in list_interventions(state)])
    cells = [
        Override(scope=Scope(series=" / ".join(key), months=(month,)), value=100 + month)
        for key in state.dataset.parts.keys
        for month in (7, 8)
    ]
    state = panel_analyst.send_request(Request(commands=cells, source="widget"))
    *earlier_rows, row = list_summary_rows(state, [e.id for e in list_interventions(state)])
    assert earlier_rows == rows and row.outcome.startswith("All 6 series: Jul 2024 to Aug 2024")


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ((2017, 3, 1), (2017, 4, 1), "in Mar 2017"),
        ((2016, 10, 1), (2017, 1, 1), "from Oct 2016 to Dec 2016"),
        ((2017, 3, 1), (2017, 3, 2), "on 2017-03-01"),
        ((2017, 3, 6), (2017, 3, 13), "from 2017-03-06 to 2017-03-12"),
        (None, (2017, 1, 1), "before Jan 2017"),
        ((2017, 3, 6, 17), (2017, 3, 7), "from 2017-03-06 17:00 until 2017-03-07 00:00"),
    ],
)
def test_whole_days_and_months_have_no_time_of_day(start, end, expected):
    assert Scope(start=start and datetime(*start), end=datetime(*end)).describe() == expected


def test_a_budget_that_lacks_a_series_is_compared_on_the_others(run_forecast):
    table = generate_budgeted_sales()
    is_unbudgeted = (table["region"] == "North") & (table["product"] == "Bread")
    table.loc[is_unbudgeted, "budget"] = np.nan
    options = {"horizon": 6, "models": "seasonal-naive", "reference": "budget"}
    result = run_forecast(table, by=["region", "product"], **options)
    comparison = compute_status(result.state).figures.comparisons[0]
    rows = run_query(result, group_by=("series",), per="horizon", compare_to="budget").table
    rows = rows.dropna(subset="other")
    assert comparison.name == "budget (5 of 6 series)"
    assert comparison.difference == pytest.approx(rows["difference"].sum())
