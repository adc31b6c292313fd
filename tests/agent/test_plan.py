"""Overrides, locks and constraints among many series."""

from dataclasses import replace

import numpy as np
import pytest

from castclaw_gui.domain.commands import Constraint, Override, TaskCommand, Undo, Withdraw
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.panel.plan import storage
from castclaw_gui.project import events as ev
from castclaw_gui.project.plan_arrays import encode_plan
from castclaw_gui.project.record import Record
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.verifier import verify_project
from castclaw_gui.system.errors import InvalidInputError
from tests.planned_project import PlanAnalyst, create_scope
from tests.synthetic import generate_demand

NORTH_Q1 = create_scope(1, 3, region="North")
TEA_MARCH = create_scope(3, region="North", product="Tea")


@pytest.fixture
def panel_analyst(tmp_path, tmp_path_factory):
    analyst = PlanAnalyst(tmp_path, tmp_path_factory)
    yield analyst
    analyst.session.close()


def set_total(scope, value, reason=""):
    return Override(scope=scope, value=value, total=True, reason=reason)


def test_a_total_is_shared_in_proportion_around_locked_cells_without_a_model_run(panel_analyst):
    before, start_id = panel_analyst.results, len(panel_analyst.state.events)
    panel_analyst.send_commands(Lock(scope=TEA_MARCH, reason="signed"))
    panel_analyst.send_commands(set_total(NORTH_Q1, 12_000, "a contract"))
    after, locked = panel_analyst.results, panel_analyst.select_cells(TEA_MARCH)
    free = panel_analyst.select_cells(NORTH_Q1) & ~locked
    assert panel_analyst.get_values(NORTH_Q1).sum() == pytest.approx(12_000)
    assert np.ptp(after.final[free] / before.final[free]) < 1e-12
    assert np.array_equal(after.final[~free], before.final[~free])
    assert np.array_equal(after.quantiles[:, -1][~free], before.quantiles[:, -1][~free])
    assert np.array_equal(after.statistical, before.final)
    assert np.array_equal(after.override_ids > 0, free)
    assert np.array_equal(after.lock_ids > 0, locked)
    assert after.get_statement(after.override_ids.max()).reason == "a contract"
    assert after.get_statement(after.lock_ids.max()).reason == "signed"
    assert panel_analyst.numbers.point == pytest.approx(after.final.sum(axis=0))
    assert not panel_analyst.state.list_events_of_types((ev.ModelRun, ev.SeriesChecked), start_id)

    panel_analyst.send_commands(Override(scope=NORTH_Q1, percent=10, total=True))
    assert panel_analyst.get_values(NORTH_Q1).sum() == pytest.approx(13_200)
    assert panel_analyst.get_values(TEA_MARCH) == before.final[locked]


def test_an_unlock_moves_no_number_and_frees_only_its_selection(panel_analyst):
    panel_analyst.send_commands(Lock(scope=NORTH_Q1), set_total(create_scope(3), 9000))
    before = panel_analyst.results.final
    panel_analyst.send_commands(Lock(scope=TEA_MARCH, is_unlock=True))
    assert np.array_equal(panel_analyst.results.final, before)
    panel_analyst.send_commands(set_total(NORTH_Q1, panel_analyst.get_values(NORTH_Q1).sum() + 100))
    assert panel_analyst.results.final - before == pytest.approx(
        100 * panel_analyst.select_cells(TEA_MARCH)
    )
    panel_analyst.send_commands(Lock(scope=NORTH_Q1))
    assert np.array_equal(panel_analyst.results.lock_ids > 0, panel_analyst.select_cells(NORTH_Q1))


@pytest.mark.parametrize(
    ("statement", "override", "message"),
    [
        (Lock(scope=NORTH_Q1), set_total(TEA_MARCH, 5), "every cell that it selects is locked"),
        (Lock(scope=TEA_MARCH), set_total(NORTH_Q1, 5), "with 1 locked cell and the limits"),
        (Constraint(max=2000), set_total(NORTH_Q1, 25_000), "nearest possible value is 24,000"),
        (Constraint(max=2000), set_total(TEA_MARCH, 2001), "nearest possible value is 2,000"),
    ],
)
def test_a_total_that_is_out_of_reach_is_refused_with_its_whole_request(
    panel_analyst, statement, override, message
):
    events = panel_analyst.send_commands(statement).events
    with pytest.raises(InvalidInputError, match=message):
        panel_analyst.send_commands(set_total(create_scope(7), 7000), override)
    assert panel_analyst.state.events == events


@pytest.mark.parametrize("limit", [{"max": 1500}, {"total_max": 15_500}, {"max_step": 300}])
def test_what_a_limit_rejects_goes_to_the_other_series(panel_analyst, limit):
    tea, march = create_scope(1, 12, region="North", product="Tea"), create_scope(3, region="North")
    panel_analyst.send_commands(Constraint(scope=tea, **limit))
    before = panel_analyst.results.final
    panel_analyst.send_commands(set_total(march, 9000))
    values, outside = panel_analyst.get_values(tea), ~panel_analyst.select_cells(march)
    figures = {
        "max": values.max(),
        "total_max": values.sum(),
        "max_step": abs(np.diff(values)).max(),
    }
    assert {name: figures[name] for name in limit} == pytest.approx(limit)
    assert panel_analyst.get_values(march).sum() == pytest.approx(9000)
    assert np.array_equal(panel_analyst.results.final[outside], before[outside])


def test_a_zero_forecast_is_shared_as_it_was_before_overrides(panel_analyst):
    before = panel_analyst.get_values(NORTH_Q1)
    panel_analyst.send_commands(set_total(NORTH_Q1, 0))
    assert not panel_analyst.results.quantiles[:, -1][panel_analyst.select_cells(NORTH_Q1)].any()
    panel_analyst.send_commands(set_total(NORTH_Q1, 600))
    assert panel_analyst.get_values(NORTH_Q1) == pytest.approx(600 * before / before.sum())


def start_panel(analyst, table, *commands, **settings):
    table.to_csv(path := analyst.directory / "demand.csv", index=False)
    task = TaskCommand(target="units", horizon=3, models=("seasonal-naive",), **settings)
    file = Attachment(path, "data", ReadOptions(by=("region", "product")))
    return load_series_results(analyst.send_request(Request([file], commands=[task, *commands])))


def test_a_group_that_has_ended_is_shared_by_its_last_year_of_actuals(analyst):
    table = generate_demand().dropna().query("region == 'North'")
    table.loc[(table.category == "Food") & (table.month > "2025-03-01"), "units"] = 0
    results = start_panel(analyst, table, set_total(create_scope(2, category="Food"), 600))
    is_food = results.parts.dimensions["category"] == "Food"
    volumes = table[table.month >= "2025"].groupby("product").units.sum()
    expected = volumes[results.parts.dimensions["product"][is_food]].to_numpy()
    assert not results.statistical[is_food].any()
    assert results.final[is_food, 1] == pytest.approx(600 * expected / expected.sum())


def test_constraints_hold_in_every_window_of_a_backtest(analyst):
    limits = Constraint(whole=True), Constraint(max_column="budget")
    results = start_panel(analyst, generate_demand().dropna(), *limits, windows=3)
    budget = results.dataset.get_series_values("budget")[:, results.rows]
    assert (results.point == budget).any() and (results.quantiles <= budget[..., None]).all()
    assert (results.point <= budget).all() and not np.any(results.point % 1)
    assert analyst.state.held_out.point == pytest.approx(results.point.sum(axis=0))


def test_verification_recomputes_the_plan(panel_analyst, monkeypatch):
    def store_other_plan(plan, base):
        return encode_plan(replace(plan, point=plan.point[::-1]), base)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "encode_plan", store_other_plan)
        panel_analyst.send_commands(set_total(TEA_MARCH, 900))
    assert verify_project(panel_analyst.path).faults


def test_a_value_can_be_typed_again_and_a_paste_is_one_version_and_one_undo(panel_analyst):
    for value in (900, 1200, 900):
        panel_analyst.send_commands(set_total(TEA_MARCH, value))
        assert panel_analyst.get_values(TEA_MARCH) == value
    before, version_count = panel_analyst.results, len(panel_analyst.state.versions)
    scopes = [
        create_scope(month, region=region, product=product)
        for region, product in before.parts.keys
        for month in range(1, 13)
    ]
    panel_analyst.send_commands(*(set_total(scope, index) for index, scope in enumerate(scopes)))
    assert panel_analyst.results.final.ravel().tolist() == list(range(144))
    assert len(panel_analyst.state.versions) == version_count + 1
    panel_analyst.send_commands(Undo())
    assert np.array_equal(panel_analyst.results.quantiles, before.quantiles)
    assert np.array_equal(panel_analyst.results.final, before.final)


def test_undoing_a_withdrawal_restores_the_order_of_the_edits(panel_analyst):
    first = set_total(TEA_MARCH, 5000)
    panel_analyst.send_commands(first, set_total(NORTH_Q1, 12_000))
    before = panel_analyst.results.final
    panel_analyst.send_commands(Withdraw(what=first))
    assert not np.array_equal(panel_analyst.results.final, before)
    panel_analyst.send_commands(Undo())
    assert np.array_equal(panel_analyst.results.final, before)


@pytest.mark.slow
@pytest.mark.parametrize("is_whole", [False, True])
def test_random_edits_move_only_their_cells_and_every_version_reloads_and_verifies(
    panel_analyst, is_whole
):
    random = np.random.default_rng(3)
    if is_whole:
        total = panel_analyst.results.final.sum()
        panel_analyst.send_commands(Constraint(whole=True))
        assert abs(panel_analyst.results.final.sum() - total) <= 0.5
    finals = {}
    for _ in range(10):
        keys = {"region": ("North", "West"), "category": ("Food", "Drinks")}
        chosen = {name: str(random.choice(v)) for name, v in keys.items() if random.random() < 0.7}
        scope = create_scope(*sorted(random.integers(1, 13, 2).tolist()), **chosen)
        total = round(panel_analyst.get_values(scope).sum() * random.uniform(1, 1.5))
        statement = [
            set_total(scope, total),
            Override(scope=scope, percent=random.uniform(-30, 30)),
            Override(scope=scope, amount=random.uniform(-300, 300)),
            Lock(scope=scope.model_copy(update={"keys": (("product", ("Tea",)),)})),
        ][len(finals) % 4]
        before = panel_analyst.results
        panel_analyst.send_commands(statement)
        after, fixed = (
            panel_analyst.results,
            ~panel_analyst.select_cells(scope) | (before.lock_ids > 0),
        )
        assert np.array_equal(after.final[fixed], before.final[fixed])
        assert np.array_equal(after.quantiles[:, -1][fixed], before.quantiles[:, -1][fixed])
        assert np.diff(after.quantiles).min() >= 0 and after.quantiles.min() >= 0
        assert not is_whole or not (np.any(after.final % 1) or np.any(after.quantiles % 1))
        if len(finals) % 4 == 0:
            assert panel_analyst.get_values(scope).sum() == pytest.approx(total, abs=1e-6)
        finals[panel_analyst.state.active.id] = after.final
    panel_analyst.send_commands(Withdraw(what=statement))
    assert np.array_equal(panel_analyst.results.quantiles, before.quantiles)
    assert np.array_equal(panel_analyst.results.final, before.final)
    record = Record(panel_analyst.path)
    for version in reversed(record.state.versions):
        if version.id in finals:
            loaded = load_series_results(record.state, version)
            assert np.array_equal(loaded.final, finals[version.id])
    record.close()
    assert not verify_project(panel_analyst.path).faults


def test_a_conflicting_constraint_is_asked_about_and_applies_to_the_other_series(panel_analyst):
    panel_analyst.send_commands(Constraint(min=800, scope=Scope(keys=(("region", ("North",)),))))
    panel_analyst.send_commands(Constraint(max=500))
    assert panel_analyst.outcome == ("escalate", "needs_expert")
    assert panel_analyst.get_values(create_scope(1, 12, region="North")).min() >= 800
    assert panel_analyst.get_values(create_scope(1, 12, region="South")).max() == 500
    panel_analyst.answer_question("instead")
    assert panel_analyst.results.final.max() == 500 and panel_analyst.outcome[0] != "escalate"


def test_the_preview_of_a_pending_change_is_what_is_applied(panel_analyst):
    panel_analyst.send_commands(Constraint(whole=True), Constraint(max=1500), Lock(scope=TEA_MARCH))
    before = panel_analyst.results.final
    (change,) = panel_analyst.send_request(
        Request(message="can we raise North by 37% in March?")
    ).pending
    panel_analyst.send_request(Request(message="yes"))
    difference = panel_analyst.results.final - before
    assert change.total_change == difference.sum() > 0
    assert (change.series_count, change.step_count) == (3, 1)


@pytest.mark.slow
def test_overrides_and_locks_carry_over_an_update_until_they_expire(panel_analyst):
    january, quarter = set_total(create_scope(1), 7000), set_total(NORTH_Q1, 12_000)
    panel_analyst.send_commands(january, Lock(scope=TEA_MARCH), quarter)
    expected = panel_analyst.get_values(TEA_MARCH)
    table = send_update(panel_analyst)
    results, locked = panel_analyst.results, panel_analyst.select_cells(TEA_MARCH)
    actual = table[(table.region == "North") & (table.month == "2026-01-01")].units.sum()
    assert january not in panel_analyst.state.statements
    assert panel_analyst.get_values(NORTH_Q1).sum() + actual == pytest.approx(12_000)
    assert np.array_equal(results.lock_ids > 0, locked)
    assert results.final[locked] == expected != results.statistical[locked]
    assert not verify_project(panel_analyst.path).faults


def send_update(panel_analyst):
    """Add January, and restate Tea's last year so that its seasonal naive forecast changes."""
    table = generate_demand("2026-01")
    table.loc[(table.month >= "2025") & (table["product"] == "Tea"), "units"] += 100
    table.to_csv(path := panel_analyst.directory / "newer.csv", index=False)
    panel_analyst.send_request(Request([Attachment(path, "update")]))
    return table


@pytest.mark.slow
def test_a_lock_holds_its_values_and_an_earlier_total_until_it_is_unlocked(panel_analyst):
    march = create_scope(3, region="North")
    raised, lock = Override(scope=TEA_MARCH, percent=50), Lock(scope=TEA_MARCH)
    panel_analyst.send_commands(raised, set_total(march, 9000), lock)
    expected = panel_analyst.get_values(TEA_MARCH)

    def assert_held():
        assert panel_analyst.get_values(TEA_MARCH) == expected
        assert panel_analyst.get_values(march).sum() == pytest.approx(9000)

    send_update(panel_analyst)
    assert_held()
    for command in (TaskCommand(horizon=5), Withdraw(what=raised)):
        panel_analyst.send_commands(command)
        assert_held()
    for command in (Withdraw(what=lock), Lock(scope=TEA_MARCH, is_unlock=True)):
        panel_analyst.send_commands(command)
        shares = panel_analyst.results.statistical[panel_analyst.select_cells(march)]
        assert panel_analyst.get_values(march) == pytest.approx(9000 * shares / shares.sum())
        panel_analyst.send_commands(Undo())
        assert_held()
    assert not verify_project(panel_analyst.path).faults


@pytest.mark.slow
def test_a_lock_without_dates_covers_only_the_cells_that_it_had_and_keeps_a_limit(panel_analyst):
    tea = Scope(keys=TEA_MARCH.keys)
    limit = panel_analyst.get_values(create_scope(2, 12, region="North", product="Tea")).sum() + 10
    panel_analyst.send_commands(Lock(scope=tea))
    before = panel_analyst.results
    send_update(panel_analyst)
    after, index = panel_analyst.results, before.parts.keys.index(("North", "Tea"))
    assert np.array_equal(after.final[index, :-1], before.final[index, 1:])
    assert (after.lock_ids[index] > 0).tolist() == [True] * 11 + [False]
    assert after.final[index, -1] == after.statistical[index, -1]
    panel_analyst.send_commands(Undo())
    panel_analyst.send_commands(Withdraw(what=Lock(scope=tea)))
    since_february = tea.model_copy(update={"start": create_scope(2).start})
    panel_analyst.send_commands(Constraint(scope=since_february, total_max=limit), Lock(scope=tea))
    send_update(panel_analyst)
    assert panel_analyst.results.final[index] == pytest.approx([*before.final[index, 1:], 10])


def test_a_lock_is_refused_for_one_series(analyst, tmp_path):
    table = generate_demand().query("region == 'North' and product == 'Tea'")
    table[["month", "units"]].to_csv(tmp_path / "one.csv", index=False)
    request = Request([Attachment(tmp_path / "one.csv", "data")], commands=[Lock(scope=Scope())])
    with pytest.raises(InvalidInputError, match="needs a forecast of many series"):
        analyst.send_request(request)
