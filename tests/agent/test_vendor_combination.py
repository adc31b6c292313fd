"""Runs with several supplied forecasts."""

import numpy as np
import pytest

from castclaw_gui.domain.commands import Adopt
from castclaw_gui.domain.operations import Blend
from castclaw_gui.project import events as ev
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import list_faults
from tests.synthetic import SIGMA, generate_series, write_csv

VENDORS = {
    "prior_column": "noise",
    "other_priors": ("acme", "borealis"),
    "models": ("seasonal-naive",),
}


@pytest.fixture
def vendor_table():
    """40 days, and the next one's forecasts, of which `noise` is useless."""
    vendor_table, random = generate_series(seed=3, rows=40 * 24), np.random.default_rng(0)
    plan = vendor_table.pop("plan")
    return vendor_table[["load"]].assign(
        noise=random.normal(500, 15 * SIGMA, len(plan)),
        acme=plan + random.normal(0, SIGMA / 2, len(plan)),
        borealis=plan + random.normal(0, SIGMA, len(plan)),
    )


def start_a_day_earlier(analyst, vendor_table, **settings):
    earlier = vendor_table.iloc[:-24].copy()
    earlier.loc[earlier.index[-24:], "load"] = np.nan
    return analyst.start_run(earlier, **VENDORS | settings)


def send_update(analyst, vendor_table):
    file = write_csv(vendor_table.iloc[-48:], analyst.directory / "update.csv")
    return analyst.send_request(Request([Attachment(file, "update")]))


@pytest.mark.parametrize("history_day_count", [0, 2, 40])
def test_noise_named_first_is_not_the_forecast(analyst, vendor_table, history_day_count):
    vendor_table.iloc[: -24 * (history_day_count + 1), 1:] = np.nan
    analyst.start_run(vendor_table, **VENDORS)
    assert np.abs(analyst.numbers.point - vendor_table["acme"].iloc[-24:]).mean() < SIGMA


def test_the_order_of_the_names_changes_no_value(analyst, vendor_table):
    analyst.start_run(vendor_table, **VENDORS)
    expected = analyst.numbers.point
    analyst.start_run(
        vendor_table, **VENDORS | {"prior_column": "borealis", "other_priors": ("noise", "acme")}
    )
    assert analyst.state.task.prior_column == "borealis"
    assert np.array_equal(analyst.numbers.point, expected)


def test_a_late_first_vendor_is_left_out_of_an_update_and_named(analyst, vendor_table):
    start_a_day_earlier(
        analyst, vendor_table, prior_column="acme", other_priors=("noise", "borealis")
    )
    assert "past errors: acme" in analyst.get_finding("disagreement").text
    vendor_table.loc[vendor_table.index[-6:], "acme"] = np.nan
    state = send_update(analyst, vendor_table)
    assert np.abs(analyst.numbers.point - vendor_table["borealis"].iloc[-24:])[-6:].max() < 1
    assert analyst.get_finding("disagreement").severity == "warning"
    assert "acme has no value for 6 of the 24 steps" in analyst.get_finding("disagreement").text
    assert "acme has no value" in state.stop_event.payload.summary
    assert not list_faults(analyst.directory / "p.castclaw")


def test_a_backtest_drops_a_vendor_that_fails_and_names_one_that_is_missing(analyst, vendor_table):
    vendor_table.loc[vendor_table.index[: -24 * 6], "noise"] = vendor_table["acme"]
    vendor_table.loc[vendor_table.index[-72:-48], "borealis"] = np.nan
    state = analyst.start_run(vendor_table, windows=10, **VENDORS)
    acme_error = (vendor_table["acme"] - vendor_table["load"]).dropna().iloc[-240:].abs().mean()
    assert state.score_event.payload.scores["mae"] < 1.05 * acme_error
    assert "borealis has no value for 24 of the 240" in state.stop_event.payload.warnings[0]


def test_own_weights_that_lose_are_scored_and_last_once_adopted(analyst, vendor_table):
    active_id = start_a_day_earlier(analyst, vendor_table).active.id
    state = analyst.send_commands(Blend(members=("noise", "acme"), weights=(25, 75)))
    assert state.active.id == active_id
    assert state.versions[-1].forecast.verdict.outcome == "worse"
    assert any("% higher" in reply.text for reply in analyst.list_payloads(ev.ReplySent))
    analyst.send_commands(Adopt())
    vendor_table.loc[vendor_table.index[-12:], "noise"] = np.nan
    vendor_table.loc[vendor_table.index[-1], ["acme", "borealis"]] = np.nan
    send_update(analyst, vendor_table)
    expected = (
        (0.25 * vendor_table["noise"] + 0.75 * vendor_table["acme"])
        .fillna(vendor_table["acme"])
        .iloc[-24:-1]
    )
    assert np.allclose(analyst.numbers.point[:-1], expected, atol=1e-2)
    assert np.isfinite(analyst.numbers.point[-1])
    assert not list_faults(analyst.directory / "p.castclaw")


def test_own_weights_that_pass_the_gate_become_the_forecast(analyst, vendor_table):
    """The large errors of `acme` and `borealis` cancel, which takes the learner days to trust."""
    swing = np.random.default_rng(1).normal(0, 10 * SIGMA, len(vendor_table))
    plan = vendor_table["acme"]
    vendor_table = vendor_table.assign(
        noise=plan + 3 * swing, acme=plan + 2 * swing, borealis=plan - 2 * swing
    )
    analyst.start_run(vendor_table, **VENDORS)
    state = analyst.send_commands(Blend(members=("acme", "borealis")))
    assert state.active.forecast.verdict.outcome == "better"
    assert np.allclose(analyst.numbers.point, plan.iloc[-24:], atol=1e-2)
