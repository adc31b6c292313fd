import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.domain.commands import Override, TaskCommand, Undo, Withdraw
from castclaw_gui.domain.planning.products import Launch, PhaseOut, Succession
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.report.exports import render_report
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import verify_project
from castclaw_gui.system.errors import InvalidInputError
from tests.analyst import Analyst

MONTHS = pd.date_range("2020-01-01", periods=60, freq="MS")
SEASON = 1 + 0.3 * np.sin(2 * np.pi * np.arange(60) / 12)
RAMP = np.minimum(np.arange(1, 61) / 5, 1)
ORIGIN, HORIZON = 48, 6
FUTURE = slice(ORIGIN, ORIGIN + HORIZON)
STORE_SIZES = {"east": 1, "west": 3}
MARCH = Scope(start=datetime(2024, 3, 1))


def generate_sales(row_count=ORIGIN):
    """Cola2 took over from Cola in row 45, Chips was launched in row 29, and Dips is in row 50."""
    rows, random = np.arange(60), np.random.default_rng(0)
    levels = {
        ("Cola", "Drinks"): np.where(rows < 45, 100, np.nan),
        ("Cola2", "Drinks"): np.where(rows < 45, np.nan, 100),
        ("Tea", "Drinks"): 50,
        ("Nuts", "Snacks"): 80,
        ("Chips", "Snacks"): np.where(rows < 29, np.nan, 200 * np.roll(RAMP, 29)),
        ("Dips", "Snacks"): np.where(rows < 50, np.nan, 600 * np.roll(RAMP, 50)),
    }
    return pd.concat(
        pd.DataFrame(
            {
                "month": MONTHS,
                "store": store,
                "item": item,
                "category": category,
                "units": np.round(size * level * SEASON * random.normal(1, 0.02, 60)),
            }
        )[:row_count].dropna()
        for store, size in STORE_SIZES.items()
        for (item, category), level in levels.items()
    )


def start_planner(directory, **settings):
    panel_analyst = Analyst(directory, directory / "p.castclaw")
    generate_sales().to_csv(directory / "sales.csv", index=False)
    file = Attachment(directory / "sales.csv", "data", ReadOptions(by=("store", "item")))
    task = TaskCommand(target="units", horizon=HORIZON, models=("theta",), **settings)
    panel_analyst.send_request(Request([file], commands=[task]))
    return panel_analyst


@pytest.fixture(scope="module")
def shared_planner(tmp_path_factory):
    instance = start_planner(tmp_path_factory.mktemp("products"))
    yield instance
    instance.session.close()


@pytest.fixture
def panel_analyst(shared_planner):
    yield shared_planner
    if statements := shared_planner.state.statements:
        shared_planner.send_commands(*(Withdraw(what=statement) for statement in statements))


def query_table(panel_analyst, *keys, **fields):
    keys = keys or ("item", "store")
    table = answer_query(panel_analyst.state, Query(group_by=keys, **fields)).table
    return table.set_index(list(keys)).sort_index(kind="stable")


def get_values(table, item, store="east", column="value"):
    return table.loc[(item, store), column].to_numpy()


def assert_others_are_unchanged(before, after, *items):
    pd.testing.assert_frame_equal(
        *(table.drop(list(items), level="item", errors="ignore") for table in (before, after)),
        check_exact=True,
    )


def test_a_successor_inherits_the_history_in_each_store_and_nothing_else_moves(panel_analyst):
    before, actuals = query_table(panel_analyst), query_table(panel_analyst, measures=("actual",))
    panel_analyst.send_commands(
        Succession(product="cola2", predecessor="COLA", reason="new recipe")
    )
    after = query_table(panel_analyst)
    for store, size in STORE_SIZES.items():
        expected = 100 * size * SEASON[FUTURE]
        assert get_values(after, "Cola2", store) == pytest.approx(expected, rel=0.06)
        assert get_values(before, "Cola2", store) != pytest.approx(expected, rel=0.06)
        widths = get_values(after, "Cola2", store, "q90") - get_values(after, "Cola2", store, "q10")
        assert (widths > 0.01 * expected).all() and (widths < 0.4 * expected).all()
        assert not get_values(after, "Cola", store, "q90").any()
    assert_others_are_unchanged(before, after, "Cola", "Cola2")
    pd.testing.assert_frame_equal(actuals, query_table(panel_analyst, measures=("actual",)))
    assert (
        panel_analyst.list_payloads(ev.StatementAdded)[-1].text
        == "Cola2 replaces Cola (new recipe)"
    )
    assert not any(
        isinstance(e.payload, ev.SeriesChecked | ev.ModelRun) for e in panel_analyst.events
    )
    panel_analyst.send_commands(Undo())
    pd.testing.assert_frame_equal(before, query_table(panel_analyst))


def test_a_chain_of_new_successors_takes_over_the_forecast_on_each_date(panel_analyst):
    before = query_table(panel_analyst)
    may_in_east = Scope(start=datetime(2024, 5, 1), keys=(("store", ("east",)),))
    panel_analyst.send_commands(
        Succession(product="Tea2", predecessor="Tea", scope=MARCH),
        Succession(product="Tea3", predecessor="Tea2", scope=may_in_east),
    )
    after, months = query_table(panel_analyst), np.arange(HORIZON)
    for column in ("value", "q10", "q90"):
        tea = get_values(before, "Tea", column=column)
        for index, item in enumerate(("Tea", "Tea2", "Tea3")):
            expected = tea * (months // 2 == index)
            assert get_values(after, item, column=column) == pytest.approx(expected)
    assert ("Tea3", "west") not in after.index and get_values(after, "Tea2", "west")[2:].all()
    assert_others_are_unchanged(before, after, "Tea", "Tea2", "Tea3")


@pytest.mark.parametrize(
    ("fields", "size"),
    [
        ({"like": ("chips",)}, 200),
        ({"like": ("Snacks",), "percent": 50}, 100),
        ({"scope": MARCH.model_copy(update={"keys": (("category", ("Snacks",)),)})}, 200),
        (
            {"like": ("Chips",), "total": 4000, "step_count": 4},
            1000 / (RAMP @ np.pad(SEASON[50:54], (0, 56))),
        ),
    ],
)
def test_a_launch_follows_its_donor_from_the_launch_and_in_its_own_season(
    panel_analyst, fields, size
):
    before = query_table(panel_analyst)
    panel_analyst.send_commands(Launch(**{"product": "Dips", "scope": MARCH} | fields))
    after = query_table(panel_analyst)
    for store, store_size in STORE_SIZES.items():
        expected = size * store_size * np.append([0, 0], RAMP[:4]) * SEASON[FUTURE]
        assert get_values(after, "Dips", store) == pytest.approx(expected, rel=0.1)
    for table in (after.loc["Dips"], query_table(panel_analyst, "item").loc["Dips"]):
        launched = table[table["value"] > 0]
        assert (launched["q10"] < 0.8 * launched["value"]).all() and (launched["q10"] > 0).all()
        assert (launched["q90"] > 1.2 * launched["value"]).all()
        assert not table.loc[table["value"] == 0, "q90"].any()
    snacks = query_table(panel_analyst, "category").loc["Snacks", "value"].sum()
    assert snacks == pytest.approx(after.loc[["Chips", "Dips", "Nuts"], "value"].sum())
    assert_others_are_unchanged(before, after, "Dips")


def test_a_launch_like_an_established_product_takes_its_forecast_and_can_be_overridden(
    panel_analyst,
):
    panel_analyst.send_commands(Launch(product="Juice", like=("Tea",), percent=80))
    table = query_table(panel_analyst)
    assert get_values(table, "Juice") == pytest.approx(0.8 * get_values(table, "Tea"))
    panel_analyst.send_commands(Override(scope=Scope(keys=(("item", ("Juice",)),)), percent=25))
    assert get_values(query_table(panel_analyst), "Juice") == pytest.approx(
        get_values(table, "Tea")
    )


def test_a_phase_out_ends_the_forecast_and_its_band_until_it_is_withdrawn(panel_analyst):
    before = query_table(panel_analyst)
    panel_analyst.send_commands(PhaseOut(product="Nuts", scope=MARCH))
    after = query_table(panel_analyst)
    for column in ("value", "q90"):
        expected = get_values(before, "Nuts", column=column) * (np.arange(HORIZON) < 2)
        assert get_values(after, "Nuts", column=column) == pytest.approx(expected)
    assert not query_table(panel_analyst, "item").loc["Nuts", "q90"].to_numpy()[2:].any()
    assert_others_are_unchanged(before, after, "Nuts")
    panel_analyst.send_commands(Withdraw(what=PhaseOut(product="nuts", scope=MARCH)))
    pd.testing.assert_frame_equal(before, query_table(panel_analyst))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (Succession(product="Cola2", predecessor="Kola"), 'no item "Kola"; the closest are "Cola"'),
        (Succession(product="Tea", predecessor="tea"), "cannot replace itself"),
        (Succession(product="Cola", predecessor="Cola2"), "which has replaced it"),
        (Succession(product="Tea", predecessor="Cola"), "already has a successor"),
        (PhaseOut(product="Zzz"), 'no item "Zzz"'),
        (PhaseOut(product="Tea", scope=Scope(keys=(("store", ("north",)),))), 'no store "north"'),
        (PhaseOut(product="Tea", scope=Scope(months=(3,))), "only a start date"),
        (Launch(product="Dips", like=("Crisps",)), 'no item "Crisps"'),
        (Launch(product="Tea", like=("Tea",)), "no sales that"),
        (Launch(product="Dips", percent=50, total=100), "one size"),
    ],
)
def test_an_invalid_statement_is_refused_and_changes_nothing(shared_planner, statement, message):
    event_count = len(shared_planner.state.events)
    with pytest.raises(InvalidInputError, match=message):
        shared_planner.send_commands(Succession(product="Cola2", predecessor="Cola"), statement)
    assert len(shared_planner.state.events) == event_count


@pytest.mark.slow
def test_statements_carry_over_an_update_and_a_launch_gives_way_to_its_sales(tmp_path):
    panel_analyst = start_planner(tmp_path)
    panel_analyst.send_commands(
        Launch(product="Dips", like=("Chips",), scope=MARCH, reason="range review"),
        Succession(product="Cola2", predecessor="Cola"),
        Succession(product="Tea2", predecessor="Tea", scope=MARCH),
        PhaseOut(product="Nuts", scope=MARCH),
    )
    before = query_table(panel_analyst).loc["Dips"].iloc[-1]
    generate_sales(53).to_csv(tmp_path / "update.csv", index=False)
    panel_analyst.send_request(Request([Attachment(tmp_path / "update.csv", "update")]))
    table = query_table(panel_analyst)
    # Dips sells three times as much as Chips did.
    assert get_values(table, "Dips") == pytest.approx(600 * RAMP[3:9] * SEASON[53:59], rel=0.2)
    after = table.loc["Dips"].iloc[-1]
    assert after["q90"] / after["q10"] < 0.7 * before["q90"] / before["q10"]
    assert get_values(table, "Cola2") == pytest.approx(100 * SEASON[53:59], rel=0.06)
    assert get_values(table, "Tea2") == pytest.approx(50 * SEASON[53:59], rel=0.1)
    assert not table.loc[["Cola", "Tea", "Nuts"], "value"].any()
    assert not panel_analyst.state.questions
    assert b"range review" in render_report("json", panel_analyst.state)
    panel_analyst.session.close()
    assert not verify_project(tmp_path / "p.castclaw").faults


@pytest.mark.slow
def test_a_backtest_is_scored_again_and_a_launch_reads_no_row_after_its_origin(tmp_path):
    panel_analyst = start_planner(tmp_path, windows=1)
    before = panel_analyst.state.score_event.payload.scores["mae"]
    # Cola2 first sells after the held-out origin, so its size must be the stated one.
    launch = Launch(product="Cola2", like=("Tea",), percent=1000)
    panel_analyst.send_commands(launch)
    table = query_table(panel_analyst, measures=("backtest",))
    assert get_values(table, "Cola2") == pytest.approx(10 * get_values(table, "Tea"))
    assert panel_analyst.state.score_event.payload.scores["mae"] > 2 * before
    panel_analyst.session.close()
    assert not verify_project(tmp_path / "p.castclaw").faults


def test_a_released_project_takes_a_succession_and_keeps_its_other_numbers(tmp_path):
    source = Path(__file__).parents[1] / "project" / "formats" / "1-many-series.castclaw"
    panel_analyst = Analyst(tmp_path, Path(shutil.copy(source, tmp_path)))
    parts = panel_analyst.state.dataset.parts
    key, predecessor = parts.by[-1], parts.keys[0][-1]
    before = query_table(panel_analyst, key)
    panel_analyst.send_commands(Succession(product="Successor", predecessor=predecessor))
    after = query_table(panel_analyst, key)
    expected = before["value"][predecessor].to_numpy()
    assert after["value"]["Successor"].to_numpy() == pytest.approx(expected, abs=1)
    pd.testing.assert_series_equal(
        before["value"].drop(predecessor), after["value"].drop([predecessor, "Successor"])
    )
    panel_analyst.session.close()
    assert not verify_project(tmp_path / source.name).faults


def test_a_new_name_in_a_message_is_pending_and_then_known_in_the_selected_store(panel_analyst):
    before = query_table(panel_analyst)
    panel_analyst.send_request(Request(message="Colaa replaces Tea", series="east"))
    assert 'The data has "Cola"' in panel_analyst.state.questions[-1].payload.text
    assert [
        (change.series_count, change.total_change) for change in panel_analyst.state.pending
    ] == [(2, pytest.approx(0))]
    pd.testing.assert_frame_equal(before, query_table(panel_analyst))
    panel_analyst.send_request(Request(message="yes"))
    panel_analyst.send_request(Request(message="raise Colaa 10%"))
    after = query_table(panel_analyst)
    assert get_values(after, "Colaa") == pytest.approx(1.1 * get_values(before, "Tea"))
    assert get_values(after, "Tea", "west") == pytest.approx(get_values(before, "Tea", "west"))
