"""A check, an action or a correction needs only its module and its registry entry."""

from dataclasses import dataclass

import numpy as np
import pytest

from castclaw_gui.agent.actions import registry as action_registry
from castclaw_gui.agent.actions.challenge import ChallengeAction
from castclaw_gui.agent.checks import registry as check_registry
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.forecasting.postprocess.corrections import registry as pattern_registry
from castclaw_gui.forecasting.postprocess.corrections.pattern import Pattern
from castclaw_gui.project.record import Record
from castclaw_gui.system.errors import InvalidInputError
from tests.synthetic import SIGMA


def test_each_registered_module_has_a_unique_code():
    assert len(action_registry.ACTIONS) == len(action_registry.MODULE_NAMES)
    assert len(check_registry.CHECKS) == len(check_registry.MODULE_NAMES)
    assert len(pattern_registry.PATTERNS) == len(pattern_registry.MODULE_NAMES)


def test_stored_action_codes_are_unchanged():
    codes = {action.__name__: code for code, action in action_registry.ACTIONS.items()}
    expected = {
        "RevisionAction": "revision",
        "ModelTrialAction": "model",
        "ChallengeAction": "challenge",
        "ReferenceAction": "reference",
        "ContextRetrievalAction": "context",
        "AdviceAction": "advice",
        "SimilarPeriodAction": "similar",
        "HypothesisAction": "hypothesis",
        "AbnormalPeriodAction": "abnormal",
        "SuggestionAction": "suggestion",
    }
    assert codes.items() >= expected.items()


def test_a_registered_check_is_run_and_recorded(analyst, clean, monkeypatch):
    def check_peak(context):
        peak = float(context.evaluation.point[-1].max())
        return Finding("The peak is high.", "warning", facts={"peak": peak})

    monkeypatch.setitem(check_registry.CHECKS, "peak", Check("peak", "peak load", check_peak))
    state = analyst.start_run(clean, budget=0)
    assert analyst.get_finding("peak").title == "Check: peak load"
    assert analyst.get_finding("peak").facts["peak"] == pytest.approx(analyst.numbers.point.max())
    assert "The peak is high." in state.warnings


def test_an_unregistered_action_is_refused(analyst, clean, monkeypatch):
    @dataclass(frozen=True)
    class UnregisteredAction(ChallengeAction):
        pass

    check = Check("other", "other", lambda _: Finding("", actions=(UnregisteredAction(),)))
    monkeypatch.setitem(check_registry.CHECKS, check.code, check)
    with pytest.raises(LookupError, match="UnregisteredAction is not registered"):
        analyst.start_run(clean)


def test_a_registered_correction_is_proposed_and_an_unknown_one_is_refused(
    analyst, clean, monkeypatch
):
    def build_regressors(inputs, _):
        return [np.where(inputs.cells.hours % 2 == 0, 1.0, -1.0)]

    pattern = Pattern("alternating", "correction of alternate hours", build_regressors)
    expected = clean["plan"].tail(24).to_numpy()
    table = clean.assign(plan=clean["plan"] + SIGMA * (-1) ** clean.index.hour.to_numpy())
    with monkeypatch.context() as patch:
        patch.setitem(pattern_registry.PATTERNS, pattern.code, pattern)
        assert pattern.name in analyst.start_run(table).active.forecast.name
        assert analyst.numbers.point == pytest.approx(expected, abs=1.5)
    with pytest.raises(InvalidInputError, match="unknown correction 'alternating'"):
        Record(analyst.session.record.path)
