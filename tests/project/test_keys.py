"""Stored keys are part of the file format. A rename or a new field must not change one."""

from contextlib import closing
from datetime import datetime

import pytest

from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.commands import Abnormal, Constraint, Hypothesis
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.recipe import Correction, Mix, Recipe
from castclaw_gui.domain.scope import Condition, Scope
from castclaw_gui.forecasting import fingerprints as reuse
from castclaw_gui.forecasting import model_keys
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.executors import InProcessExecutor
from castclaw_gui.project import events as ev
from castclaw_gui.project import format1_keys
from castclaw_gui.project.record import Record
from castclaw_gui.project.value_keys import compute_key
from tests.analyst import Analyst

START = datetime(2024, 5, 6)
SCOPE = Scope(hours=(7,), condition=Condition(column="wind", side="high"), start=START)
RECIPE = Recipe(
    without=(Abnormal(start=START, end=datetime(2024, 5, 7)),),
    base=(("ridge", 1.0),),
    adjustments=(Correction(pattern="level", scope=SCOPE), Mix(members=(("ets", 1.0),), share=0.3)),
)
HYPOTHESIS = Hypothesis(text="mornings run high", scope=SCOPE, direction="higher")


def test_job_keys_fingerprints_and_fit_keys_are_those_that_the_release_stored(copy_released):
    with closing(Record(copy_released("1-one-series.castclaw"))) as record:
        state = record.state.get_state_at(record.state.list_events(ev.RunStopped)[0].id)
        run = next(e.payload for e in state.list_events(ev.ModelRun) if e.payload.model == "ridge")
        evaluator = Evaluator(state.task, state.dataset, load_calendars(state))
        (job,) = evaluator.list_pending_jobs(Recipe(base=(("ridge", 1.0),)))
        fingerprints = reuse.compute_fingerprints(job.problem, job.origins)
        prediction = InProcessExecutor().predict(
            job.problem, "ridge", job.origins, record.find_model_file, None
        )
        assert job.key == run.key
        assert fingerprints.tolist() == record.load_arrays(run.arrays)["seen"].tolist()
        assert prediction.fits == run.fits and not prediction.files


@pytest.mark.parametrize(
    ("code", "evidence", "key", "format_1_key"),
    [
        ("revision", RECIPE, "96fe37d0808d", "18cc096b4ac1"),
        ("revision", "shares", "c52506bf70f7", "94897e15dbe1"),
        ("revision", "without_outliers", "7dd1fa5fe503", "6e22d45cd637"),
        ("model", "ets", "db2c90dd101e", "cdb8c7b67811"),
        ("challenge", None, "d192b6a57f4f", "948f448fcf7a"),
        ("reference", None, "54645f79567b", "cd226ad41c11"),
        ("context", None, "26ae39bc2a24", "4bacfd2519ff"),
        ("advice", None, "173e9f75b721", "a7d393c33d67"),
        ("similar", START, "4130be584f06", "90fed30fcc96"),
        ("hypothesis", 7, "7fdb9b7733d6", "8faa5d25d108"),
        ("abnormal", 7, "4cf4030a93a7", "618af4b8e3f0"),
        ("suggestion", HYPOTHESIS, "9bb555d1a12e", "69b5bcba58ad"),
    ],
)
def test_action_keys_are_pinned(code, evidence, key, format_1_key):
    assert compute_key(code, evidence)[:12] == key
    assert format1_keys.compute_action_key(code, evidence)[:12] == format_1_key


def test_a_renamed_value_with_a_new_field_keeps_its_key_until_the_field_is_set():
    class Renamed(Constraint):
        strict: bool = False

    class RenamedGrid(Grid):
        offset: int = 0

    assert compute_key(Renamed(max=5)) == compute_key(Constraint(max=5))
    assert compute_key(Renamed(max=5, strict=True)) != compute_key(Constraint(max=5))
    fields = {"start": START, "unit": "day"}
    assert model_keys.encode_grid(RenamedGrid(**fields)) == model_keys.encode_grid(Grid(**fields))
    assert model_keys.encode_grid(RenamedGrid(**fields, offset=1)) != model_keys.encode_grid(
        Grid(**fields)
    )


def test_a_released_project_repeats_no_action(copy_released, tmp_path):
    analyst = Analyst(tmp_path, copy_released("1-one-series.castclaw"))
    with closing(analyst.session):
        action_count = len(analyst.list_payloads(ev.ActionStarted))
        assert action_count and analyst.send_commands(Constraint(min=1)).stop_event
        assert len(analyst.list_payloads(ev.ActionStarted)) == action_count


def test_a_finding_is_recorded_again_for_new_values_and_not_for_new_wording(
    copy_released, tmp_path, monkeypatch
):
    analyst = Analyst(tmp_path, copy_released("1-supplied.castclaw"))
    with closing(analyst.session):
        analyst.send_commands(Constraint(min=1))
        monkeypatch.setattr(
            "castclaw_gui.agent.checks.data_quality.format_count", lambda *_: "reworded"
        )
        last_id = len(analyst.state.events)
        state = analyst.send_commands(Constraint(min=2))
        checks = {event.payload.check for event in state.list_events(ev.CheckCompleted, last_id)}
        assert "constraints" in checks and not checks & {"data", "profile"}
