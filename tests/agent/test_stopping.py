import re
import threading
import time
from concurrent.futures import CancelledError
from functools import partial

import numpy as np
import pytest

from castclaw_gui.domain import commands as cmd
from castclaw_gui.forecasting.executors import InProcessExecutor, SubprocessExecutor
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.session.request import Request
from tests.analyst import Analyst
from tests.forecasting.series import require_model
from tests.synthetic import SIGMA

MODELS = {"prior_column": None, "models": ("ridge",), "validation_windows": 20}


def test_a_shock_escalates_and_an_answer_resumes_after_reopening(analyst, clean, tmp_path):
    clean.iloc[-27:-24, 0] += 12 * SIGMA
    state = analyst.start_run(clean)
    assert analyst.outcome == ("escalate", "needs_expert")
    assert not np.isnan(analyst.numbers.point).any()
    pattern = r"last (\d+) hours, load averaged ([\d.]+), far above what was expected \(([\d.]+)\)"
    span, actual, expected = map(
        float, re.search(pattern, state.questions[0].payload.text).groups()
    )
    latest = clean[:-24][-int(span) :]
    assert actual == pytest.approx(latest["load"].mean(), abs=0.1)
    assert expected == pytest.approx(latest["plan"].mean(), abs=SIGMA)
    reopened = Analyst(tmp_path, analyst.session.record.path)
    state = reopened.send_request(Request(message="keep the forecast"))
    assert (reopened.outcome[0], state.questions) == ("keep", ())
    assert any("far above" in warning for warning in state.warnings)


@pytest.mark.slow
def test_a_shock_that_is_over_can_be_left_out_by_the_analyst(analyst, clean):
    clean.iloc[-27:-24, 0] += 40 * SIGMA
    analyst.start_run(clean.drop(columns="plan"), **MODELS | {"models": ("naive",)})
    assert analyst.numbers.point.min() > 800
    assert not analyst.answer_question("It is over").questions
    assert analyst.numbers.point.max() < 600


def test_a_covariate_far_outside_its_past_escalates(analyst, clean):
    clean.iloc[-5:, 1] = 90
    assert "temperature reaches 90" in analyst.start_run(clean).questions[0].payload.text
    assert analyst.answer_question("without").task.known == ()
    assert analyst.outcome[0] == "keep"


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "decision"), [(1, "keep"), (2, "escalate")])
def test_a_forecast_with_no_past_is_kept_with_no_band_and_doubted_if_far(
    analyst, clean, factor, decision
):
    clean["plan"] = clean["plan"].where(clean["load"].isna()) * factor
    state = analyst.start_run(clean, models=("ridge",), validation_windows=20)
    assert (state.active.id, analyst.outcome[0]) == ("v1", decision)
    assert np.isnan(analyst.numbers.quantiles).all()
    assert state.stop_event.payload.expected_error is None


def test_the_fallback_fills_the_end_of_a_supplied_forecast_with_a_warning(analyst, clean):
    clean.iloc[-4:, 2] = np.nan
    state = analyst.start_run(clean, models=("ridge",), validation_windows=20)
    assert analyst.numbers.point[:20] == pytest.approx(clean["plan"].iloc[-24:-4], abs=1e-3)
    assert not np.isnan(analyst.numbers.quantiles).any()
    assert any("no value for 4 steps" in warning for warning in state.warnings)


def test_a_model_failure_is_recorded_and_the_run_continues(tmp_path, clean):
    class RidgeFails(InProcessExecutor):
        def predict(self, problem, model, *rest):
            if model == "ridge":
                raise MemoryError
            return super().predict(problem, model, *rest)

    state = Analyst(tmp_path, compute=RidgeFails()).start_run(clean, **MODELS)
    assert state.active.forecast.recipe.models == ("seasonal-naive",)
    assert any("ridge failed" in warning for warning in state.warnings)


@pytest.mark.extras
def test_no_network_is_trained_unasked_even_if_the_others_fail(tmp_path, clean, monkeypatch):
    class AllButTheRulesFail(InProcessExecutor):
        def predict(self, problem, model, *rest):
            if model != "seasonal-naive":
                raise MemoryError
            return super().predict(problem, model, *rest)

    require_model("dlinear", monkeypatch)
    analyst = Analyst(tmp_path, compute=AllButTheRulesFail())
    state = analyst.start_run(clean[["load"]], prior_column=None, models=None)
    tried = {
        model_registry.get_spec(event.payload.model).family
        for event in state.list_events(ev.ModelFailed)
    }
    assert tried == {"statistical", "ml"}
    assert state.active.forecast.name == "seasonal-naive"


def test_cancelling_keeps_the_last_version_and_the_run_can_resume(analyst, evenings_low):
    for event in analyst.session.handle_request(analyst.build_request(evenings_low)):
        if isinstance(event.payload, ev.CheckCompleted):
            analyst.session.cancel.set()
    assert (analyst.outcome, analyst.state.active.id) == (("keep", "user"), "v1")
    analyst.session.cancel.clear()
    analyst.send_commands(cmd.CheckCommand())
    assert analyst.outcome[0] == "revise"


@pytest.mark.slow
def test_a_run_interrupted_after_any_event_resumes_to_the_same_forecast(tmp_path, evenings_low):
    uninterrupted = Analyst(tmp_path)
    uninterrupted.start_run(evenings_low)
    for last_event_id in range(uninterrupted.state.task_event.id, len(uninterrupted.events), 2):
        first = Analyst(tmp_path, tmp_path / f"{last_event_id}.castclaw")
        for event in first.session.handle_request(first.build_request(evenings_low)):
            if event.id == last_event_id:
                break
        first.session.close()
        second = Analyst(tmp_path, tmp_path / f"{last_event_id}.castclaw")
        assert second.state.is_unfinished
        second.send_request(Request())
        assert second.outcome == uninterrupted.outcome
        np.testing.assert_array_equal(second.numbers.point, uninterrupted.numbers.point)
        second.session.close()


@pytest.mark.slow
def test_a_child_process_gives_the_same_forecast_and_can_be_ended(tmp_path, clean):
    in_process, in_child = Analyst(tmp_path), Analyst(tmp_path, compute=SubprocessExecutor())
    try:
        stop = threading.Event()
        stop.set()
        with pytest.raises(CancelledError):
            in_child.session.compute.call(partial(time.sleep, 600), stop)
        in_process.start_run(clean, **MODELS)
        in_child.start_run(clean, **MODELS)
        np.testing.assert_allclose(
            in_child.numbers.quantiles, in_process.numbers.quantiles, rtol=1e-5
        )
    finally:
        in_child.session.close()
