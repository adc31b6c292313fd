import numpy as np
import pytest

from castclaw_gui.domain.commands import Constraint, Override, Submit, TaskCommand, WhatIf
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import list_faults
from castclaw_gui.system.errors import InvalidInputError
from tests.analyst import Analyst
from tests.synthetic import generate_series, write_csv

TABLE = generate_series(rows=110 * 24)
TABLE.iloc[500, 1] = -0.0  # As a rounded temperature is written.


def get_morning_table(day, table=TABLE):
    """Return the actuals before `day`, and the other columns for one more day."""
    known = table.iloc[: (day + 1) * 24].copy()
    known.iloc[-24:, 0] = np.nan
    return known


def refresh_source(analyst, table):
    write_csv(table, analyst.directory / "series.csv")
    return analyst.send_request(Request(is_refresh=True))


@pytest.mark.slow
def test_an_update_forecasts_one_new_origin_and_verifies(tmp_path):
    analyst = Analyst(tmp_path, tmp_path / "p.castclaw")
    analyst.start_run(
        get_morning_table(100).drop(columns="plan"),
        Constraint(max=600),
        prior_column=None,
        models=("ridge",),
    )
    state = refresh_source(analyst, get_morning_table(101).drop(columns="plan"))
    runs = [event.payload for event in state.list_events(ev.ModelRun, state.fresh_start_id)]
    assert all("from 1 origin," in run.text and not run.files for run in runs) and runs
    assert analyst.numbers.rows[0] == 101 * 24 and analyst.numbers.quantiles.max() <= 600
    revised = get_morning_table(102).drop(columns="plan")
    revised.iloc[90 * 24, 0] += 50
    state = refresh_source(analyst, revised)
    assert "revises 1 past value of load" in state.warnings[0]
    assert "from 12 origins" in state.list_events(ev.ModelRun, state.fresh_start_id)[0].payload.text
    analyst.session.close()
    assert not list_faults(tmp_path / "p.castclaw")


@pytest.mark.slow
def test_the_recipe_carries_over_and_the_track_record_credits_each_step(analyst):
    table = TABLE.copy()
    table.loc[table.index.hour.isin([17, 18, 19, 20]), "plan"] -= 30
    table.iloc[105 * 24 :, 0] += np.random.default_rng(0).normal(0, 40, len(table) - 105 * 24)
    adjustments = analyst.start_run(
        get_morning_table(100, table)
    ).active.forecast.recipe.adjustments
    for day in range(101, 110):
        analyst.send_commands(
            Override(scope=Scope(hours=(3,)), amount=100, reason="a hunch"), Submit()
        )
        state = refresh_source(analyst, get_morning_table(day, table))
        assert (
            state.active.forecast.recipe.adjustments[:1] == adjustments[:1] and not state.statements
        )
        assert any("drifted" in warning for warning in state.warnings) == (day >= 108)
    record = next(
        e.payload
        for e in state.list_events(ev.AnalysisCompleted, state.fresh_start_id)
        if e.payload.table
    )
    removed = {step: gain for step, _, gain in record.table[1:]}
    assert removed["plan"] > 0 and removed["before overrides"] > 0 > removed["as issued"]
    assert "Over 9 forecasts" in record.text and len(record.figure.x) == 24


def test_each_source_is_refreshed_and_a_stale_or_incomplete_one_is_flagged(analyst, tmp_path):
    def write_sources(day, *names):
        known = get_morning_table(day)
        parts = {
            "load": known[["load"]].dropna(),
            "weather": known[["temperature"]].resample("D").mean(),
            "vendor": known[["plan"]],
        }
        return [write_csv(parts[name], tmp_path / f"{name}.csv") for name in names]

    paths = write_sources(100, "load", "weather", "vendor")
    files = [
        Attachment(path, role)
        for path, role in zip(paths, ("data", "covariates", "prior"), strict=True)
    ]
    analyst.send_request(
        Request(files, commands=[TaskCommand(horizon=24, models=("prior",), budget=0)])
    )
    write_sources(101, "load", "vendor")
    state = analyst.send_request(Request(is_refresh=True))
    assert [w for w in state.warnings if "stale" in w] == [
        state.warnings[0]
    ] and "weather.csv" in state.warnings[0]
    assert analyst.numbers.point == pytest.approx(get_morning_table(101)["plan"][-24:], abs=1e-3)

    hindsight = get_morning_table(102)[["plan"]].assign(
        plan=get_morning_table(102)["load"].fillna(7)
    )
    state = analyst.send_request(
        Request([Attachment(write_csv(hindsight, tmp_path / "vendor2.csv"), "update")])
    )
    assert state.dataset.columns["plan"][50] == pytest.approx(TABLE["plan"].iloc[50], abs=1e-3)
    write_csv(TABLE[["load"]].iloc[: 101 * 24 + 9], paths[0])
    assert "has 9 rows" in analyst.send_request(Request([Attachment(paths[0])])).warnings[0]


@pytest.mark.slow
def test_a_what_if_is_a_scenario_that_verifies(tmp_path):
    analyst = Analyst(tmp_path, tmp_path / "p.castclaw")
    active = analyst.start_run(
        TABLE.drop(columns="plan"), prior_column=None, models=("ridge",), budget=0
    ).active
    state = analyst.send_commands(WhatIf(column="Temperature", amount=-5))
    moved = state.load_forecast_arrays(state.versions[-1]).point - analyst.numbers.point
    assert state.active == active and state.versions[-1].status == "scenario"
    assert -15 < moved.mean() < -2
    with pytest.raises(InvalidInputError, match="not known ahead"):
        analyst.send_commands(WhatIf(column="load", amount=1))
    analyst.session.close()
    assert not list_faults(tmp_path / "p.castclaw")
