"""Sample paths keep each step's published quantiles, and the dependence of past errors."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui import Project
from castclaw_gui.domain.planning.hierarchy import Level
from castclaw_gui.forecasting.postprocess import marginals
from castclaw_gui.forecasting.postprocess.aggregate_bands import sum_quantiles
from castclaw_gui.query.bands.copula import draw_ranks
from tests.query.projects import DECILES, run_query

LEVELS = tuple(range(10, 100, 10))


@pytest.mark.parametrize("shared_variance", [0.05, 0.4, 0.9])
def test_band_of_a_sum_follows_the_correlation_of_errors(shared_variance):
    random, step_count = np.random.default_rng(0), 24
    errors = np.sqrt(shared_variance) * random.normal(size=(1, 120, 1))
    errors = errors + np.sqrt(1 - shared_variance) * random.normal(size=(1, 120, step_count))
    ranks = draw_ranks([errors], np.arange(120) * step_count, step_count)
    assert (np.sort(ranks, axis=1) == np.arange(marginals.PATH_COUNT)).all()
    sums = marginals.compute_normal_scores(marginals.PATH_LEVELS)[ranks].sum(axis=0)
    expected = np.sqrt(shared_variance * step_count**2 + (1 - shared_variance) * step_count)
    assert sums.std() == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("correlation", [0, 0.3, 1])
@pytest.mark.parametrize("bias", [0, 0.3])
def test_band_of_a_sum_of_series_holds_about_80_percent_from_three_windows(correlation, bias):
    random, node_count, size = np.random.default_rng(0), 300, 10
    shared = random.normal(size=(node_count, 4, 12)).repeat(size, axis=0)
    errors = np.sqrt(correlation) * shared + bias
    errors += np.sqrt(1 - correlation) * random.normal(size=shared.shape)
    quantiles = np.broadcast_to(
        10 + bias + marginals.compute_normal_scores(LEVELS), (len(errors), 12, 9)
    )
    level, point = Level((), np.arange(len(errors)) // size), np.full((len(errors), 12), 10.0)
    band = sum_quantiles(level, point, quantiles, LEVELS, errors[:, :3])
    actual = level.sum_series(point + errors[:, 3])
    assert 0.76 < np.mean((band[..., 0] <= actual) & (actual <= band[..., -1])) < 0.9
    assert (np.diff(band) >= 0).all()


def test_band_of_a_sum_needs_no_past_errors_and_closes_with_those_of_its_series():
    quantiles = np.zeros((4, 1, 9))
    quantiles[:2] = 10 + marginals.compute_normal_scores(LEVELS)
    level, point = Level((), np.array([0, 0, 1, 1])), quantiles[..., 4]
    errors = np.array([[np.nan] * 2, [np.nan] * 2, [5, 7], [4, 9]])
    for past_errors in (errors, errors[:, :0]):
        launched, ended = sum_quantiles(level, point, quantiles, LEVELS, past_errors)[:, 0]
        assert 2**0.5 < np.ptp(launched) / np.ptp(quantiles[0]) < 2 and not ended.any()


def test_band_of_a_sum_of_slow_movers_holds_although_their_deciles_are_zero():
    demand = np.random.default_rng(0).poisson(0.05, (20_000, 4, 6))
    level, point = Level((), np.arange(20_000) // 200), np.full((20_000, 6), 0.05)
    band = sum_quantiles(level, point, np.zeros((20_000, 6, 9)), LEVELS, demand[:, :3] - 0.05)
    actual = level.sum_series(1.0 * demand[:, 3])
    assert 0.72 < np.mean((band[..., 0] <= actual) & (actual <= band[..., -1])) < 0.88


def test_chance_of_one_step_inverts_its_published_quantiles(hourly_result):
    step = {"hours": 19, "to": "2024-06-03"}
    published = hourly_result.query(**step).iloc[0]
    for level in (10, 50, 80):
        chance = hourly_result.query(**step, chance="below", threshold=published[f"q{level}"])
        assert chance["value"].item() == pytest.approx(level / 100, abs=0.003)
    assert hourly_result.query(**step, quantile=90)["value"].item() == published["q90"]
    assert hourly_result.query(**step, quantile=97)["value"].item() > published["q90"]


def test_chances_of_totals_and_peaks_agree_with_their_bands(hourly_result):
    for aggregate in ("sum", "max", "min", "range"):
        q90 = hourly_result.query(aggregate=aggregate)["q90"].item()
        chance = hourly_result.query(aggregate=aggregate, chance="above", threshold=q90)[
            "value"
        ].item()
        assert chance == pytest.approx(0.1, abs=0.003)
    peak = hourly_result.query(aggregate="max")["q70"].item()
    any_step = hourly_result.query(chance="above", threshold=peak)["value"].item()
    assert any_step == pytest.approx(0.3, abs=0.003)


def test_band_of_a_total_lies_between_independence_and_added_quantiles(hourly_result):
    steps, total = hourly_result.query(), hourly_result.query(aggregate="sum").iloc[0]
    widths = steps["q90"] - steps["q10"]
    assert 1.5 * np.sqrt((widths**2).sum()) < total["q90"] - total["q10"] < 0.9 * widths.sum()
    assert total[DECILES].is_monotonic_increasing


def test_actuals_add_no_spread_and_bound_a_peak(monthly_result, revenue_table):
    whole = monthly_result.query(aggregate="sum", from_="2018", to="2018")[DECILES]
    rest = monthly_result.query(aggregate="sum", to="2018")[DECILES]
    assert (whole - rest).to_numpy() == pytest.approx(revenue_table["revenue"]["2018"].sum())
    peak = monthly_result.query(aggregate="max", from_="2017-12", to="2018-05")
    assert peak["q10"].item() == pytest.approx(revenue_table["revenue"]["2017-12-01"])


def test_chance_against_a_column_uses_its_total(monthly_result, revenue_table):
    year, budget = (
        {"aggregate": "sum", "from_": "2018", "to": "2018"},
        revenue_table["budget"]["2018"].sum(),
    )
    by_column = monthly_result.query(**year, chance="above", compare_to="budget")
    assert by_column["other"].item() == budget
    by_number = monthly_result.query(**year, chance="above", threshold=budget)
    assert 0 < by_column["value"].item() == by_number["value"].item() < 1


def test_group_has_the_same_band_alone_and_among_others(panel_result):
    for key, value in [("item", "p1"), ("store", "west")]:
        grouped = panel_result.query(per="horizon", group_by=key).set_index(key).loc[value, DECILES]
        alone = panel_result.query(per="horizon", where={key: value}).loc[0, DECILES]
        assert alone.tolist() == pytest.approx(grouped.tolist(), rel=1e-6)
    members = panel_result.query(per="horizon", group_by="store", where="item=p1")
    total = panel_result.query(per="horizon", where="item=p1").iloc[0]
    assert 0 < total["q90"] - total["q10"] < (members["q90"] - members["q10"]).sum()


def test_every_interface_gives_the_same_table(castclaw, hourly_result):
    answer = run_query(hourly_result, aggregates=("max",), per="day")
    with Project.open(hourly_result.project.path) as project:
        pd.testing.assert_frame_equal(
            project.query(aggregate="max", per="day"), answer.table, check_exact=True
        )
    arguments = "query", hourly_result.project.path, "--aggregate", "max", "--per", "day", "--json"
    assert castclaw(*arguments).json["rows"] == answer.to_rows()


def test_paths_that_rest_on_the_floor_do_not_pass_it(run_forecast):
    months = pd.date_range("2015-01-01", periods=96, freq="MS", name="month")
    demand = pd.Series(np.random.default_rng(0).poisson(0.3, 96), months, name="units")
    result = run_forecast(demand, horizon=3, models="naive", validation_windows=24)
    assert result.query(aggregate="sum")["q10"].item() == 0
    assert result.query(chance="below", threshold=0)["value"].item() == 0
