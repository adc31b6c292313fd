import io

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from castclaw_gui.context.holiday_flags import get_holiday_mask
from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.commands import Constraint, Hypothesis, Override, TaskCommand
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.panel import series_run
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.report.exports import render_report
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.synthetic import generate_product_sales


def create_request(directory, table, *commands, by=("sku",), **settings):
    table.to_csv(directory / "sales.csv", index=False)
    file = Attachment(directory / "sales.csv", "data", ReadOptions(by=by))
    return Request(
        [file],
        commands=[
            TaskCommand(**{"target": "units", "horizon": 4, "budget": 0} | settings),
            *commands,
        ],
    )


def add_lifecycles(table):
    """0001 starts late, 0002 has ended, 0003 is out of stock and 0004 seldom sells."""
    week, sku = table.groupby("sku").cumcount(), table["sku"]
    table.loc[sku.isin(["0001", "0002", "0003"]), "units"] += 50
    table.loc[(sku == "0002") & (week >= 140), "units"] = 0
    table.loc[(sku == "0003") & (week >= 153), "units"] = 0
    table.loc[sku == "0004", "units"] = 3.0 * (week % 7 == 3)
    return table[(sku != "0001") | (week >= 150)]


@pytest.mark.slow
def test_every_series_is_forecast_and_its_lifecycle_is_inferred_from_zero_sales(castclaw, tmp_path):
    add_lifecycles(generate_product_sales(count=24)).to_csv("sales.csv", index=False)
    task = "--by", "sku", "--target", "units", "--horizon", 4, "--llm", "off", "--json"
    result = castclaw(
        "forecast",
        "sales.csv",
        *task,
        "--out",
        "f.csv",
        "--pdf",
        "r.pdf",
        "--project",
        "p.castclaw",
    )
    table = pd.read_csv("f.csv", dtype={"sku": str}).set_index("sku")
    assert len(table) == 24 * 4 and list(table.columns[:3]) == ["time", "forecast", "q10"]
    assert set(table["time"]) == {"2024-01-01", "2024-01-08", "2024-01-15", "2024-01-22"}
    remarks = {entry["key"]["sku"]: " ".join(entry["remarks"]) for entry in result.json["series"]}
    assert "new" in remarks["0001"] and table["forecast"]["0001"].min() > 40
    assert "ended" in remarks["0002"] and table["q90"]["0002"].max() == 0
    assert "out of stock" in remarks["0003"] and table["forecast"]["0003"].min() > 40
    assert "stock" not in remarks["0004"] and "ended" not in remarks["0004"]
    assert sum("Have they ended?" in question for question in result.json["questions"]) == 1
    assert "Exceptions, largest first" in PdfReader("r.pdf").pages[0].extract_text().replace(
        "\t", " "
    )
    with pytest.MonkeyPatch.context() as patch:
        # A later release may decide otherwise, so verifying takes the decisions as recorded.
        patch.delattr(series_run, "_run_agent")
        assert castclaw("verify", "p.castclaw").status == 0

    castclaw(
        "say",
        "p.castclaw",
        "They will come back: forecast their demand",
        "--llm",
        "off",
        "--out",
        "f.csv",
    )
    assert pd.read_csv("f.csv", dtype={"sku": str}).set_index("sku")["forecast"]["0002"].min() > 40


@pytest.mark.slow
def test_totals_are_sums_with_narrower_bands_and_an_override_is_allocated(analyst, tmp_path):
    table = generate_product_sales(count=6)
    table["store"] = np.where(table["sku"] < "0003", "007", "east")
    state = analyst.send_request(
        create_request(tmp_path, table, by=("store", "sku"), models=("pooled",))
    )
    before = load_series_results(state)
    assert analyst.numbers.point == pytest.approx(before.point[:, -1].sum(axis=0))
    widths = np.ptp(before.quantiles[:, -1], axis=-1).sum(axis=0)
    assert (np.ptp(analyst.numbers.quantiles, axis=-1) > 0).all()
    assert np.ptp(analyst.numbers.quantiles, axis=-1).sum() < widths.sum()

    state = analyst.send_commands(Override(scope=Scope(series="007"), value=1000, reason="a fair"))
    after = load_series_results(state)
    assert after.point[:3, -1].sum(axis=0) == pytest.approx([1000] * 4)
    assert after.point[:3, -1] / 1000 == pytest.approx(
        before.point[:3, -1] / before.point[:3, -1].sum(axis=0)
    )
    assert after.locations[3:] == before.locations[3:]
    after = load_series_results(
        analyst.send_request(Request(commands=[Constraint(max=5)], series="EAST / 0004"))
    )
    assert after.quantiles[4].max() <= 5 < after.point[5].max()
    assert "By store" in " ".join(
        p.extract_text().replace("\t", " ")
        for p in PdfReader(io.BytesIO(render_report("pdf", state))).pages
    )


def test_short_series_pool_their_evidence(analyst, tmp_path):
    table = generate_product_sales(count=24, weeks=110).drop(columns="promotion")
    table["units"] = np.random.default_rng(0).poisson(
        30 * np.where(table["week"].dt.month % 2, 1.25, 1)
    )
    true = Hypothesis(
        text="odd months", scope=Scope(months=(1, 3, 5, 7, 9, 11)), direction="higher", percent=12
    )
    false = Hypothesis(text="all lower", direction="lower", percent=20)
    state = analyst.send_request(
        create_request(
            tmp_path,
            table,
            true,
            false,
            horizon=1,
            gap=13,
            models=("theta",),
            validation_windows=40,
        )
    )
    assert [e.payload.outcome for e in state.list_events(ev.HypothesisTested)] == [
        "supported",
        "refuted",
    ]
    assert {outcome.decision for outcome in load_series_results(state).outcomes} <= {
        "revise",
        "escalate",
    }


def test_an_interrupted_run_resumes_without_repeating_a_member(analyst, tmp_path):
    models = "naive", "seasonal-naive"
    request = create_request(tmp_path, generate_product_sales(count=3), models=models)
    for event in analyst.session.handle_request(request):
        if isinstance(event.payload, ev.ModelRun):
            analyst.session.pause.set()
    assert analyst.state.is_unfinished and len(analyst.state.list_events(ev.ModelRun)) == 1
    assert analyst.session.estimate_remaining_seconds() > 0
    analyst.session.pause.clear()
    state = analyst.send_request(Request())
    keys = [event.payload.key for event in state.list_events(ev.ModelRun)]
    assert not state.is_unfinished and len(keys) == len(set(keys))


def test_one_failing_series_does_not_stop_the_batch(analyst, tmp_path, monkeypatch):
    state = analyst.send_request(
        create_request(tmp_path, generate_product_sales(count=2), models=("naive",))
    )
    panel = Panel(state.task, Evaluator(state.task, state.dataset, get_holiday_mask))
    create_evaluator = series_run.create_evaluator
    monkeypatch.setattr(
        series_run,
        "create_evaluator",
        lambda *a: monkeypatch.setattr(series_run, "create_evaluator", create_evaluator) or 1 / 0,
    )
    (bad, good), numbers, *_ = series_run.run_batch(
        panel.create_series_inputs(
            [ev.SeriesInstructions(series=0), ev.SeriesInstructions(series=1)],
            None,
            load_calendars(state),
        )
    )
    assert "failed" in bad.warnings[0] and good.name == "naive"
    assert (numbers["point"][0, -1] == panel.values[0, -1]).all()


def test_an_update_brings_a_new_product(analyst, tmp_path):
    table = generate_product_sales(count=4, weeks=30).drop(columns="promotion")
    late = table["week"] >= "2021-07-12"
    analyst.send_request(
        create_request(tmp_path, table[~late & (table["sku"] != "0003")], models=("naive",))
    )
    table[late].to_csv(tmp_path / "new.csv", index=False)
    state = analyst.send_request(Request([Attachment(tmp_path / "new.csv", "update")]))
    results = load_series_results(state)
    assert 'New series: "0003"' in state.data.text
    assert results.point[:, -1, 0].tolist() == table.groupby("sku")["units"].last().tolist()


@pytest.mark.slow
def test_no_backtest_window_sees_what_came_after_it(castclaw):
    table, backtests = add_lifecycles(generate_product_sales(count=22)), []
    for factor in (1, 7):
        table.assign(
            units=table["units"] * np.where(table["week"] >= "2023-12-04", factor, 1)
        ).to_csv("s.csv", index=False)
        task = "--by", "sku", "--target", "units", "--horizon", 4, "--windows", 2, "--budget", 0
        assert castclaw("backtest", "s.csv", *task, "--llm", "off", "--out", "b.csv").status == 0
        backtests.append(pd.read_csv("b.csv"))
    assert len(backtests[0]) == 22 * 8 and not backtests[0]["actual"].equals(backtests[1]["actual"])
    pd.testing.assert_frame_equal(*(backtest.drop(columns="actual") for backtest in backtests))
