"""Each reported figure is credited to the right step, and names its level and direction."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.agent.what_if import describe_change
from castclaw_gui.domain.commands import WhatIf
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project import events as ev
from castclaw_gui.session.verification.verifier import list_faults
from tests.synthetic import generate_product_sales, generate_series

SALES = generate_product_sales(seed=4, count=3, weeks=64).drop(columns="promotion")
TASK = "--by", "sku", "--target", "units", "--horizon", 4, "--models", "naive", "--budget", 0
OFF = "--llm", "off"


@pytest.mark.slow
def test_the_gain_of_an_override_on_many_series_is_the_analysts(castclaw):
    is_new = SALES.groupby("sku").cumcount() >= 60
    SALES[~is_new].to_csv("sales.csv", index=False)
    newer = SALES[is_new].assign(units=SALES.units * 1.3)
    newer.to_csv("sales-2.csv", index=False)
    castclaw("forecast", "sales.csv", *TASK, *OFF, "--project", "p.castclaw", "--out", "models.csv")
    message = "raise the forecast by 30%"
    assert castclaw("say", "p.castclaw", message, *OFF, "--out", "analyst.csv").status == 0
    analyses = castclaw("update", "p.castclaw", "sales-2.csv", *OFF, "--json").json["analyses"]

    actual = newer.groupby("week").units.sum().to_numpy()
    expected = {
        step: np.abs(pd.read_csv(f"{step}.csv").groupby("time").forecast.sum() - actual).mean()
        for step in ("models", "analyst")
    }
    errors = {row[0]: row[1] for analysis in analyses for row in analysis["table"][1:]}
    assert expected["models"] != pytest.approx(expected["analyst"])
    assert [
        errors[label] for label in ("our models alone", "before overrides", "as issued")
    ] == pytest.approx([expected[step] for step in ("models", "models", "analyst")])


def test_the_error_of_the_total_is_labelled_and_given_per_series_too(castclaw, tmp_path):
    SALES.to_csv("sales.csv", index=False)
    options = "--windows", 2, "--metric", "wape", "--out", "b.csv", "--report-json", "r.json"
    result = castclaw("backtest", "sales.csv", *TASK, *OFF, *options, "--json").json
    cells = pd.read_csv("b.csv")
    total, per_series = (
        100 * (table.forecast - table.actual).abs().sum() / table.actual.sum()
        for table in (cells.groupby("time")[["forecast", "actual"]].sum(), cells)
    )
    assert result["error_level"] == "total" and total < per_series
    assert result["expected_error"] == pytest.approx(total)
    assert result["series_expected_error"] == pytest.approx(per_series)
    assert f"total of all series and {format_number(per_series)}% per series" in result["summary"]
    assert "Error per series" in (tmp_path / "r.json").read_text()


@pytest.mark.slow
def test_a_what_if_moves_all_of_a_mix_with_a_supplied_forecast(analyst, tmp_path):
    table = generate_series(seed=5, frequency="D", rows=500, horizon=7)
    table["plan"] += np.random.default_rng(0).normal(0, 12, len(table))
    analyst.start_run(table, horizon=7, models=("prior", "ridge"), country="none")
    (mix,) = analyst.state.active.forecast.recipe.adjustments
    state = analyst.send_commands(WhatIf(column="temperature", amount=-5))
    change = state.load_forecast_arrays(state.versions[-1]).point - analyst.numbers.point
    before, after = (
        state.blobs.load_arrays(run.arrays)["point"][-1]
        for run in analyst.list_payloads(ev.ModelRun)
        if run.model == "ridge"
    )
    assert mix.share == 0.5 and change == pytest.approx(after - before)
    assert (
        f"falls by {format_number(-change.mean())} on average"
        in analyst.list_payloads(ev.ReplySent)[-1].text
    )
    assert not list_faults(tmp_path / "p.castclaw")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ([1, 3], "it rises by 2 on average, and by 3 at most"),
        ([1, -3], "it falls by 1 on average; steps rise by up to 1 and fall by up to 3"),
    ],
)
def test_a_change_is_described_with_its_direction(change, expected):
    assert describe_change(np.array(change, float)) == expected
    assert " MW on average" in describe_change(np.array(change, float), "MW")
