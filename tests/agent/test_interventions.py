from datetime import timedelta

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.scope import Condition, Scope
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import NONNEGATIVE_CONSTRAINT
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from tests.analyst import Analyst
from tests.synthetic import SIGMA, generate_series, write_csv

EVENINGS = Scope(hours=(17, 18, 19, 20))


def test_a_correction_makes_earlier_versions_stale_and_keeps_constraints(analyst, clean):
    before = len(analyst.start_run(clean, cmd.Constraint(max=540)).versions)
    state = analyst.send_commands(cmd.TaskCommand(horizon=12))
    assert {version.status for version in state.versions[:before]} == {"stale"}
    assert len(analyst.numbers.point) == 12
    assert analyst.numbers.quantiles.max() <= 540


def test_a_supplied_forecast_is_shown_breaking_a_bound_and_then_repaired(analyst, clean):
    state = analyst.start_run(clean, cmd.Constraint(max=520))
    first, repair = state.versions[:2]
    assert first.forecast.breaks == ("at most 520",)
    assert state.load_forecast_arrays(first).point.max() > 520
    assert (repair.forecast.change, repair.forecast.verdict) == ("constraint", None)
    assert analyst.numbers.point.max() == analyst.numbers.quantiles.max() == 520
    assert analyst.numbers.unconstrained.max() > 520


def test_totals_steps_and_whole_numbers_hold_together(analyst, clean):
    limits = cmd.Constraint(total_min=11_000, total_max=11_000, max_step=6, whole=True)
    analyst.start_run(clean, limits)
    point, quantiles = analyst.numbers.point, analyst.numbers.quantiles
    assert point.sum() == 11_000
    assert np.abs(np.diff(point)).max() <= 6
    assert not (point % 1).any()
    assert not (quantiles % 1).any()
    assert np.abs(quantiles[:, 4] - point).max() < SIGMA / 2


def test_a_bound_from_a_column_binds_only_in_its_hours(analyst, clean):
    clean["Capacity"] = 400 + np.arange(len(clean)) % 24
    analyst.start_run(clean, cmd.Constraint(max_column="capacity", scope=EVENINGS))
    assert analyst.numbers.point[17:21].tolist() == [417, 418, 419, 420]
    assert analyst.numbers.point[16] > 424


def test_a_daily_total_counts_the_hours_already_observed(analyst, clean):
    clean.iloc[-36:, 0] = np.nan
    analyst.start_run(clean, cmd.Constraint(total_max=11_000, per="day"))
    observed = clean["load"].iloc[-48:-36].sum()
    assert observed + analyst.numbers.point[:12].sum() == pytest.approx(11_000, abs=0.1)


def test_conflicting_constraints_raise_a_question_whose_answer_decides(analyst, clean):
    analyst.start_run(clean, cmd.Constraint(max=520))
    analyst.send_commands(cmd.Constraint(min=530))
    assert analyst.outcome == ("escalate", "needs_expert")
    assert analyst.numbers.point.max() <= 520
    state = analyst.answer_question("instead")
    assert analyst.numbers.point.min() >= 530
    assert (analyst.outcome[0], state.questions) == ("keep", ())


def test_the_proposed_floor_can_be_removed(analyst, clean):
    assert "floor" in analyst.start_run(clean).task.proposed
    assert NONNEGATIVE_CONSTRAINT in analyst.state.active.forecast.recipe.constraints
    assert not analyst.send_commands(
        cmd.Withdraw(what=NONNEGATIVE_CONSTRAINT)
    ).active.forecast.recipe.constraints


def test_only_the_proposed_floor_keeps_a_falling_series_above_zero(analyst, clean):
    falling = clean.iloc[-124:].assign(load=np.append(np.linspace(100, 1, 100), [np.nan] * 24))
    analyst.start_run(falling[["load"]], prior_column=None, models=("arima",), budget=0)
    assert analyst.numbers.point.min() == analyst.numbers.quantiles.min() == 0
    analyst.send_commands(cmd.Withdraw(what=NONNEGATIVE_CONSTRAINT))
    assert analyst.numbers.point.min() < 0
    assert analyst.numbers.quantiles.min() < 0


def test_a_true_hypothesis_is_supported_and_reverted_when_withdrawn(analyst, evenings_low):
    hypothesis = cmd.Hypothesis(text="evenings run high", scope=EVENINGS, direction="higher")
    state = analyst.start_run(evenings_low, hypothesis, budget=0)
    assert state.find_last_event(ev.HypothesisTested).payload.outcome == "supported"
    assert analyst.outcome[0] == "revise"
    analyst.send_commands(cmd.Withdraw(what=hypothesis))
    assert analyst.numbers.point == pytest.approx(evenings_low["plan"].tail(24), abs=1e-3)


@pytest.mark.parametrize("size", [None, 5])
def test_a_hypothesis_in_the_wrong_direction_is_refuted(analyst, evenings_low, size):
    hypothesis = cmd.Hypothesis(
        text="evenings run low", scope=EVENINGS, direction="lower", percent=size
    )
    state = analyst.start_run(evenings_low, hypothesis, budget=0)
    assert state.find_last_event(ev.HypothesisTested).payload.outcome == "refuted"
    assert state.active.id == "v1"


def test_a_hypothesis_on_a_covariate_is_tested_where_it_holds(analyst, clean):
    clean["plan"] -= SIGMA * (clean["temperature"] < 9)
    cold = Scope(condition=Condition(column="temperature", side="low"))
    state = analyst.start_run(
        clean, cmd.Hypothesis(text="cold", scope=cold, direction="higher"), budget=0
    )
    assert state.find_last_event(ev.HypothesisTested).payload.outcome == "supported"


def test_an_untestable_hypothesis_is_a_scenario_until_it_is_adopted(analyst, clean):
    until = EVENINGS.model_copy(update={"end": clean.index[-1].to_pydatetime() + timedelta(days=3)})
    analyst.start_run(clean)
    plan = analyst.numbers.point
    state = analyst.send_commands(
        cmd.Hypothesis(text="a fair", scope=until, direction="higher", percent=10)
    )
    assert state.find_last_event(ev.HypothesisTested).payload.outcome == "untestable"
    assert (state.versions[-1].status, state.active.id) == ("scenario", "v1")
    state = analyst.answer_question("Adopt")
    assert (state.active.event.label, state.questions) == ("user input", ())
    assert analyst.numbers.point[17:21] == pytest.approx(plan[17:21] * 1.1)
    assert analyst.numbers.validated == pytest.approx(plan)


@pytest.mark.slow
def test_an_override_is_the_users_obeys_constraints_and_is_scored_when_it_expires(
    analyst, tmp_path
):
    table = generate_series(seed=1, rows=121 * 24)
    yesterday = table.iloc[:-24].copy()
    yesterday.iloc[-24:, 0] = np.nan
    analyst.start_run(yesterday, cmd.Constraint(min=100))
    state = analyst.send_commands(cmd.Override(scope=Scope(hours=(14,)), value=0, reason="shut"))
    assert (analyst.numbers.point[14], state.active.event.label) == (100, "user input")
    state = analyst.send_request(
        Request([Attachment(write_csv(table, tmp_path / "new.csv"), "update")])
    )
    analyses = state.list_events(ev.AnalysisCompleted, state.fresh_start_id)
    assert sum("Without your overrides" in event.payload.text for event in analyses) == 1
    assert list(state.statements) == [cmd.Constraint(min=100)]
    assert analyst.numbers.rows[0] == 121 * 24


def test_a_similar_period_is_inspected_on_request(analyst, clean):
    analyst.start_run(clean)
    state = analyst.send_commands(
        cmd.CheckCommand(check="similar", period=clean.index[240].to_pydatetime())
    )
    past_values = list(state.find_last_event(ev.AnalysisCompleted).payload.figure.series.values())[
        1
    ]
    assert past_values == pytest.approx(clean["load"].iloc[240:264], abs=1e-3)


def test_daily_totals_complete_the_day_under_way(analyst, clean):
    clean.iloc[-30:, 0] = np.nan
    state = analyst.start_run(
        clean[["load"]], granularity="day", horizon=3, prior_column=None, models=("naive",)
    )
    assert state.dataset.grid.frequency == "P1D"
    observed, last_day = clean["load"].iloc[-48:-30].sum(), clean["load"].iloc[-72:-48]
    assert analyst.numbers.point[0] - observed == pytest.approx(last_day[18:].sum(), rel=0.1)
    assert analyst.numbers.point[-1] == pytest.approx(last_day.sum(), rel=0.002)


def test_a_refused_message_leaves_the_record_as_it_was(analyst, clean):
    before = analyst.start_run(clean).events
    with pytest.raises(InvalidInputError, match="horizon"):
        analyst.send_commands(cmd.Constraint(max=3), cmd.TaskCommand(horizon=0))
    assert analyst.state.events == before


def test_questions_are_answered_from_the_record_and_start_no_run(analyst, evenings_low):
    stop = analyst.start_run(evenings_low).stop_event
    state = analyst.send_commands(cmd.QuestionCommand(text="why v2?", topic="version", version=2))
    reply = state.find_last_event(ev.ReplySent).payload
    assert state.versions[1].forecast.text in reply.text
    assert (reply.evidence, state.stop_event) == ((state.versions[1].event.id,), stop)


SCOPES = st.sampled_from([Scope(), EVENINGS, Scope(hours=(3, 4))])
LEVELS = st.sampled_from([430.0, 480.5, 520.0, 600.0])
INTERVENTIONS = st.one_of(
    st.builds(cmd.Constraint, min=LEVELS | st.just(0.0), scope=SCOPES),
    st.builds(cmd.Override, scope=SCOPES, amount=st.just(-900.0)),
    st.builds(cmd.Constraint, max=LEVELS, whole=st.booleans(), scope=SCOPES),
    st.builds(cmd.Constraint, max_step=st.just(8.0)),
    st.builds(cmd.Constraint, total_max=st.sampled_from([5_000.0, 11_500.0])),
    st.builds(cmd.TaskCommand, horizon=st.sampled_from([6, 12, 24])),
    st.builds(cmd.Override, scope=SCOPES, value=LEVELS),
    st.builds(cmd.Hypothesis, text=st.just("high"), scope=SCOPES, direction=st.just("higher")),
    st.sampled_from([cmd.Stop(), cmd.Keep(), cmd.CheckCommand(), "withdraw"]),
)


@pytest.mark.slow
@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(INTERVENTIONS, min_size=1, max_size=2), min_size=2, max_size=5))
@example([[cmd.Constraint(min=0)], [cmd.Override(scope=EVENINGS, value=-900)]])
def test_any_order_of_interventions_preserves_the_invariants(tmp_path, messages):
    table = generate_series(seed=4, rows=40 * 24)
    analyst, stated_constraints = Analyst(tmp_path), set()
    analyst.start_run(table)
    for message in messages:
        oldest = [cmd.Withdraw(what=s) for s in analyst.state.statements][:1]
        state = analyst.send_commands(
            *(c for c in message if c != "withdraw"), *oldest * ("withdraw" in message)
        )
        stated_constraints |= {c for c in message if isinstance(c, cmd.Constraint)}
        assert stated_constraints <= {
            *state.statements,
            *(w.statement for w in analyst.list_payloads(ev.StatementWithdrawn)),
        }
        if state.active is None:
            assert analyst.outcome[1] == "user"
            continue
        assert state.active.task.payload.task.has_same_forecast(state.task)
        point, hours = analyst.numbers.point, analyst.numbers.rows % 24
        for c in (s for s in state.statements if isinstance(s, cmd.Constraint)):
            if c not in state.active.forecast.recipe.constraints:
                assert (
                    "conflicts" in analyst.get_finding("constraints").text
                    or analyst.outcome[1] == "user"
                )
                assert any(isinstance(s, cmd.Constraint) and s != c for s in state.statements)
                continue
            inside = np.isin(hours, c.scope.hours or hours)
            values = np.column_stack([point, analyst.numbers.quantiles])[inside]
            assert (values >= (-np.inf if c.min is None else c.min)).all()
            assert (values <= (c.max or np.inf)).all()
            assert not (c.whole and (values % 1).any())
            assert np.abs(np.diff(point)).max() <= (c.max_step or np.inf) + 1e-4
            assert point.sum() <= (c.total_max or np.inf) + 1e-3
        first = next(v for v in state.versions if v.status != "stale")
        assert state.load_forecast_arrays(first).point == pytest.approx(
            table["plan"].iloc[-24:][: len(point)], abs=1e-3
        )
