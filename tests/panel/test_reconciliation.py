from itertools import product

import numpy as np
import pandas as pd
import pytest

import castclaw_gui as castclaw
from castclaw_gui.domain.dataset import PanelSeries
from castclaw_gui.panel.reconciliation import least_squares
from castclaw_gui.panel.reconciliation.aggregates import MAX_AGGREGATE_COUNT, select_aggregates
from castclaw_gui.panel.reconciliation.central_total import compute_correction_shares
from castclaw_gui.panel.reconciliation.level_losses import compute_level_losses, has_worse_level
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results
from tests.synthetic import generate_demand


def create_aggregates(store_count, sku_count):
    keys = tuple(product(map(str, range(store_count)), map(str, range(sku_count))))
    return select_aggregates(PanelSeries(("store", "sku"), keys, {}, ()))


@pytest.mark.parametrize(
    ("store_count", "sku_count", "expected"),
    [(1, 1, 0), (1, 5, 1), (2, 3, 6), (4, MAX_AGGREGATE_COUNT, 5)],
)
def test_aggregates_are_whole_levels_within_the_limit(store_count, sku_count, expected):
    assert len(create_aggregates(store_count, sku_count)) == expected


def test_history_of_an_aggregate_fills_a_gap_but_not_an_ended_series():
    demand = np.array([[np.nan, 5, np.nan, 5], [np.nan, 2, 2, np.nan], [np.nan, 1, 1, 1]])
    has_ended = np.zeros(demand.shape, bool)
    has_ended[1, 3] = True
    history = create_aggregates(1, 3).sum_histories(demand, has_ended)
    assert history[0].tolist() == pytest.approx([np.nan, 8, 8, 6], nan_ok=True)


def test_aggregate_has_a_break_while_the_start_or_end_of_a_large_series_is_recent():
    demand = np.full((3, 100), 100.0)
    demand[0, :30], demand[1, 60:] = np.nan, np.nan
    demand[2] = np.where(np.arange(100) < 85, 1, np.nan)
    has_ended = np.isnan(demand) & (np.arange(100) >= 60)
    has_break = create_aggregates(1, 3).find_breaks(demand, has_ended, [30, 35, 55, 65, 90])
    assert has_break.tolist() == [[False, True, False, True, False]]


def test_reconciliation_is_the_least_squares_solution_and_keeps_zeros():
    random, aggregates = np.random.default_rng(0), create_aggregates(3, 4)
    point = random.lognormal(3, 2, (12, 2, 3))
    aggregate_point = aggregates.sum_series(point) * random.uniform(0.7, 1.3, (8, 2, 3))
    summing = np.vstack([aggregates.matrix.toarray(), np.eye(12)])
    base = np.concatenate([aggregate_point, point])[:, 1, 2]
    scales = (summing @ point[:, 1, 2] ** least_squares.VARIANCE_POWER) ** -0.5
    solution = np.linalg.lstsq(summing * scales[:, None], base * scales)[0]
    expected = point[:, 1, 2] + least_squares.ADJUSTMENT_SHARE * (solution - point[:, 1, 2])
    reconciled = least_squares.reconcile_forecasts(aggregates, point, aggregate_point, False)
    assert reconciled[:, 1, 2] == pytest.approx(expected)

    point[:4], aggregate_point[1], aggregate_point[0] = 0, np.nan, -1e6
    reconciled = least_squares.reconcile_forecasts(aggregates, point, aggregate_point, True)
    assert not reconciled[:4].any() and (reconciled >= 0).all() and reconciled.sum() < point.sum()


def test_gain_in_the_total_does_not_excuse_worse_series():
    actual, levels = np.zeros((2, 3, 4)), create_aggregates(1, 2).levels
    cancelling = np.stack([actual[0] + 2, actual[1] - 2])
    losses = compute_level_losses(levels, actual, actual + 1, cancelling, is_squared=False)[1]
    assert losses.mean(axis=(1, 2)).tolist() == [0, 2] and has_worse_level(losses)
    assert not has_worse_level(
        compute_level_losses(levels, actual, actual + 2, cancelling, False)[1]
    )


def test_gate_reconciles_noisy_series_that_share_a_season_and_an_ended_one_stays_zero():
    random, months = np.random.default_rng(0), pd.date_range("2015-01", periods=108, freq="MS")
    table = pd.DataFrame(
        product("abcdefghij", "qrstuvwxyz", months), columns=["store", "sku", "month"]
    )
    mean = 100 + 20 * np.sin(table["month"].dt.month * np.pi / 6)
    table["units"] = np.round(mean + random.uniform(-70, 70, len(table)))
    table.loc[table.eval("store == 'a' and sku == 's' and month > '2018-06-01'"), "units"] = 0
    task = {"by": ["store", "sku"], "horizon": 6, "models": "theta", "llm": "off"}
    result = castclaw.forecast(table, target="units", **task)
    assert result.state.find_last_event(ev.EnsembleBuilt).payload.recipe.is_reconciled
    bottom_up = load_series_results(result.state).stored.arrays["unadjusted"].sum(axis=0)
    expected = 99 * mean[:6].to_numpy()
    error = np.abs(result.query()["value"] - expected).sum()
    assert error < 0.8 * np.abs(bottom_up - expected).sum()
    assert not result.query(where=["store=a", "sku=s"])[["value", "q90"]].any(axis=None)


def test_every_level_adds_up_with_a_band_and_an_error_through_an_update(tmp_path):
    table = generate_demand("2026-01").drop(columns="budget").dropna()
    task = {"by": ["region", "product"], "horizon": 3, "models": "seasonal-naive", "llm": "off"}
    result = castclaw.forecast(
        table[table["month"] < "2026"], target="units", project=tmp_path / "p.castclaw", **task
    )
    project, total = result.project, result.query()
    assert "category" not in result.to_frame()
    for dimensions in (["region"], ["category"], ["category", "region"]):
        nodes = project.query(group_by=dimensions)
        assert nodes.groupby("time")["value"].sum().tolist() == pytest.approx(
            total["value"].tolist()
        )
        assert ((nodes["q10"] < nodes["value"]) & (nodes["value"] < nodes["q90"])).all()
        assert nodes.eval("q90 - q10").sum() > total.eval("q90 - q10").sum()
        assert project.query(score="wape", group_by=dimensions)["value"].gt(0).all()

    before = project.query(group_by="category").set_index(["category", "time"])["value"]
    project.send("take Drinks down 10%, a recall", yes=True)
    after = project.query(group_by="category").set_index(["category", "time"])["value"]
    assert (after / before).sort_index().tolist() == pytest.approx([0.9] * 3 + [1] * 3)

    table[table["month"] > "2025-12-31"].drop(columns="category").to_csv(
        tmp_path / "update.csv", index=False
    )
    project.update(tmp_path / "update.csv")
    food = project.query(where="category=Food")
    assert food["time"].min() == pd.Timestamp("2026-02-01")
    products = project.query(where=["product=Bread", "product=Soup"])
    assert food[["value", "q10"]].to_numpy() == pytest.approx(products[["value", "q10"]].to_numpy())
    assert project.verify(full=True).level == "models"


def test_total_of_skewed_series_is_central_in_its_band(tmp_path):
    random, months = np.random.default_rng(0), pd.date_range("2018-01", periods=60, freq="MS")
    table = pd.DataFrame(product(map("s{}".format, range(30)), months), columns=["sku", "month"])
    table["units"] = 100 * random.lognormal(0, 0.7, len(table))
    task = {"by": "sku", "horizon": 6, "models": "pooled", "validation_windows": 6, "llm": "off"}
    result = castclaw.forecast(table, target="units", project=tmp_path / "p.castclaw", **task)
    total = result.query(per="horizon").iloc[0]
    # The sum of the medians is 18,000, or 22% less.
    assert total["value"] == pytest.approx(30 * 6 * 100 * np.exp(0.7**2 / 2), rel=0.08)
    assert total["q40"] < total["value"] < total["q60"]
    assert result.project.verify(full=True).level == "models"


@pytest.mark.parametrize(("actual", "share"), [(60, 1), (53, 0.5), (50, 0)])
def test_a_shortfall_is_corrected_only_as_far_as_earlier_actuals_confirm_it(actual, share):
    point, origins = np.full((2, 4, 1), 50.0), np.arange(10, 14)
    point[:, 3] = [[-10], [110]]
    total_point = np.array([[120.0], [120], [102], [120]])
    actuals = np.full(point.shape, actual)
    shares = compute_correction_shares(point, total_point, actuals, origins[:, None], origins)
    assert shares == pytest.approx([0, share, 0, 0])
