"""Validation, corrections, hypotheses and bands on the past periods like those of the horizon."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.context.holiday_flags import get_holiday_mask, list_holidays
from castclaw_gui.domain.commands import Hypothesis, Override
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.recipe import PRIOR, Recipe
from castclaw_gui.domain.scope import Scope
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluation.windows import MAX_PRECEDENT_COUNT, plan_windows
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.project import events as ev
from castclaw_gui.session.verification.verifier import list_faults

HOLIDAYS = pd.to_datetime(list(list_holidays("DE", range(2021, 2025))))
NAIVE = {"prior_column": None, "models": ("seasonal-naive",), "known": ()}
SUPPLIED = Recipe(base=((PRIOR, 1.0),))


def generate_load(day, day_count=730, holiday_factor=0.55):
    """Return daily load up to the eve of `day`, and a plan that ignores holidays."""
    time = pd.date_range(end=day, periods=day_count + 1, name="time")
    load = np.where(time.isin(HOLIDAYS), holiday_factor, 1) * 1000.0
    load += np.random.default_rng(0).normal(0, 15, len(time))
    load[-1] = np.nan
    return pd.DataFrame({"load": load, "plan": 1000.0}, time)


def create_evaluator(table, **fields):
    dataset = Dataset(
        Grid(start=table.index[0], unit="day"), {name: table[name].to_numpy() for name in table}
    )
    task = Task(**{"target": "load", "horizon": 1, "country": "DE", "precedents": True} | fields)
    return Evaluator(task, dataset, get_holiday_mask)


def get_band_width(evaluator):
    return np.ptp(evaluator.evaluate(SUPPLIED).quantiles[-1, 0])


def test_only_a_horizon_with_a_holiday_adds_windows_and_only_on_past_holidays():
    table = generate_load("2024-10-03")
    evaluator = create_evaluator(table)
    windows, recent = evaluator.windows, plan_windows(evaluator.task, evaluator.dataset)
    assert 10 <= windows.precedent_count <= MAX_PRECEDENT_COUNT
    assert table.index[windows.rows[: windows.precedent_count, 0]].isin(HOLIDAYS).all()
    assert np.array_equal(windows.rows[windows.scored], recent.rows[recent.scored])
    assert create_evaluator(generate_load("2024-10-10")).windows.precedent_count == 0
    assert create_evaluator(table, precedents=False).windows.precedent_count == 0


def test_a_model_that_is_slow_to_fit_runs_no_precedent():
    evaluator = create_evaluator(generate_load("2024-10-03"))
    quick, slow = evaluator.list_jobs(Recipe(base=(("ridge", 0.5), ("lightgbm", 0.5))))
    assert len(slow.origins) == 85 < len(quick.origins)


def test_the_band_widens_on_a_holiday_the_more_the_less_is_known_of_it():
    def get_width(day, day_count, holiday_factor):
        table = generate_load(day, day_count, holiday_factor)
        return get_band_width(create_evaluator(table, prior_column="plan"))

    ordinary = get_width("2024-10-10", 730, 1)
    assert get_width("2024-10-03", 730, 1) < 1.5 * ordinary
    assert get_width("2024-10-03", 730, 0.55) > 10 * ordinary
    assert get_width("2024-10-03", 100, 1) > 5 * ordinary


def test_the_widened_band_reads_nothing_after_its_origin():
    table = generate_load("2024-12-28")
    settings = {"prior_column": "plan", "windows": 3}
    before = create_evaluator(table, **settings).evaluate(SUPPLIED, held_out=True).quantiles
    table.loc["2024-12-25":"2024-12-27", "load"] = 5.0
    after = create_evaluator(table, **settings).evaluate(SUPPLIED, held_out=True).quantiles
    assert np.array_equal(before[-3], after[-3])
    assert not np.array_equal(before[-2], after[-2])


@pytest.mark.slow
def test_a_holiday_bias_is_corrected_on_past_holidays_and_sets_the_expected_error(analyst):
    analyst.start_run(generate_load("2024-10-03"), horizon=1, country="DE", validation_windows=400)
    first, *_ = analyst.state.versions
    assert analyst.outcome[0] == "revise"
    assert analyst.state.active.forecast.verdict.counts_periods
    assert analyst.numbers.point[0] == pytest.approx(550, rel=0.1)
    assert first.forecast.scores["mae"] < 50
    assert 350 < analyst.state.stop_event.payload.expected_error < 500
    assert not list_faults(analyst.directory / "p.castclaw")


@pytest.mark.parametrize(("settings", "outcome"), [({}, "supported"), (NAIVE, "refuted")])
def test_a_hypothesis_on_holidays_is_tested_when_recent_windows_hold_none(
    analyst, settings, outcome
):
    """The plan ignores holidays, and a model already allows for them."""
    table = generate_load("2024-09-20")
    analyst.start_run(table, horizon=1, country="DE", validation_windows=20, **settings)
    analyst.send_commands(
        Hypothesis(text="45% lower", scope=Scope(holidays=True), direction="lower", percent=45)
    )
    (tested,) = analyst.list_payloads(ev.HypothesisTested)
    assert tested.outcome == outcome
    assert analyst.state.versions[tested.version - 1].forecast.verdict.windows >= 14
    assert not list_faults(analyst.directory / "p.castclaw")


@pytest.mark.parametrize(("change", "factor"), [({"percent": 200}, 3), ({"value": 0}, 0)])
def test_an_override_scales_the_band(analyst, change, factor):
    analyst.start_run(generate_load("2024-09-20", 60), horizon=1)
    before = analyst.numbers.quantiles
    analyst.send_commands(Override(scope=Scope(), **change))
    assert analyst.numbers.quantiles == pytest.approx(factor * before)
