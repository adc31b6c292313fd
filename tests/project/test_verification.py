"""An unmodified project verifies anywhere. A forged one fails, even with rewritten hashes."""

import os
from contextlib import closing
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import holidays
import numpy as np
import pandas as pd
import pytest

from castclaw_gui.context import holiday_rules
from castclaw_gui.domain.arrays import pack_arrays, unpack_arrays
from castclaw_gui.domain.commands import Constraint, Override, TaskCommand
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting import environment
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.evaluator import PredictionJob
from castclaw_gui.forecasting.zoo.pretrained import chronos
from castclaw_gui.project import events as ev
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.verification.rerun_sample import RerunSample, StoredRun
from castclaw_gui.session.verification.verifier import verify_project
from castclaw_gui.system.hashing import compute_sha256
from tests.analyst import Analyst
from tests.forgery import Forgery
from tests.synthetic import generate_product_sales, generate_series

TABLE = generate_series(seed=2, frequency="D", rows=150, horizon=7)[["load"]]
OTHER_PROCESSOR = {"processor": "Linux aarch64 000000000000"}


@pytest.fixture
def create_project(tmp_path):
    def create_with_model(model, *commands, country="none"):
        analyst = Analyst(tmp_path, tmp_path / "p.castclaw")
        settings = {"prior_column": None, "horizon": 7, "budget": 0, "validation_windows": 10}
        with closing(analyst.session):
            analyst.start_run(TABLE, *commands, models=(model,), country=country, **settings)
        return tmp_path / "p.castclaw"

    return create_with_model


@pytest.fixture
def scale_outputs(monkeypatch):
    """Return a function that multiplies every model's points by `factor` at `origins`."""
    predict = Engine.predict

    def apply_factor(factor, origins=slice(None)):
        def predict_scaled(*arguments):
            prediction = predict(*arguments)
            prediction.point[origins] *= factor
            return prediction

        monkeypatch.setattr(Engine, "predict", predict_scaled if factor != 1 else predict)

    return apply_factor


@pytest.fixture
def add_holiday(monkeypatch):
    """Return a function that simulates a release of `holidays` with one more holiday."""
    populate = holidays.HolidayBase._populate

    def clear_caches():
        for function in vars(holiday_rules).values():
            getattr(function, "cache_clear", int)()

    def add_day(day):
        def populate_with_day(calendar, year):
            populate(calendar, year)
            if year == day.year:
                calendar[day] = "Decreed day"

        monkeypatch.setattr(holidays.HolidayBase, "_populate", populate_with_day)
        clear_caches()

    yield add_day
    clear_caches()


def edit_environments(path, change):
    forgery = Forgery(path)
    for event in forgery.events:
        if recorded := event["payload"].get("environment"):
            event["payload"]["environment"] = None if change is None else recorded | change
    return forgery.save(path)


def edit_array(path, kind, name, field="arrays", index=-1):
    forgery = Forgery(path)
    blob = [event["payload"][field] for event in forgery.events if event["kind"] == kind][index]
    arrays = unpack_arrays(forgery.blobs[blob])
    arrays[name].flat[-1] += 2 + 0.05 * np.abs(arrays[name]).max()
    forgery.replace_blob(blob, pack_arrays(arrays))
    return forgery.save(path)


def get_statuses(result):
    return {name: (model.status, model.reason) for name, model in result.models.items()}


def test_an_unmodified_project_reaches_the_models_level(create_project, castclaw):
    project = create_project("ridge")
    result = castclaw("verify", project, "--json").json
    assert (result["verified"], result["level"]) == (True, "sample")
    assert "left out 2 stored forecasts" in result["notes"][0]
    result = castclaw("verify", project, "--json", "--full").json
    assert (result["verified"], result["level"], result["notes"]) == (True, "models", [])
    assert result["models"] == [{"name": "ridge", "status": "reproduced", "reason": None}]


def test_a_missing_model_is_named_and_a_forged_version_is_still_detected(castclaw, copy_released):
    project = copy_released("1-chronos.castclaw")
    result = castclaw("verify", project)
    assert result.status == 0 and "Not confirmed: the outputs of chronos-2" in result.out
    result = castclaw("verify", edit_array(project, "forecast", "point"), "--json")
    assert (result.status, result.json["level"]) == (1, "hashes")


@pytest.mark.parametrize(
    ("name", "kind", "array"),
    [
        ("1-one-series", "forecast", "quantiles"),
        ("1-backtest", "score", "point"),
        ("1-pooled", "series", "point"),
    ],
)
def test_a_forged_array_is_detected_in_format_1(copy_released, name, kind, array):
    assert verify_project(edit_array(copy_released(f"{name}.castclaw"), kind, array)).faults


@pytest.mark.parametrize("array", ["point", "quantiles"])
def test_a_format_1_series_that_contradicts_its_band_is_detected(copy_released, array):
    project = copy_released("ridge-series-1.castclaw")
    assert not verify_project(project).faults
    faults = verify_project(edit_array(project, "series", array, index=0)).faults
    assert faults[0].startswith("Checked 1 of 2 series")


@pytest.mark.parametrize(
    ("kind", "change"), [("forecast", {"scores": {"mae": 1}}), ("stop", {"expected_error": 1})]
)
def test_a_forged_error_is_detected(copy_released, kind, change):
    forgery = Forgery(project := copy_released("1-chronos.castclaw"))
    forgery.get_last_payload(kind).update(change)
    assert verify_project(forgery.save(project)).faults


def test_a_version_whose_model_output_was_replaced_is_a_fault(copy_released):
    forgery = Forgery(project := copy_released("1-chronos.castclaw"))
    forgery.get_last_payload("forecast")["recipe"]["base"] = [["naive", 1]]
    assert "does not hold" in verify_project(forgery.save(project)).faults[0]


@pytest.mark.parametrize(
    ("model", "origins", "change"),
    [
        ("theta", slice(None), {}),
        ("theta", -1, OTHER_PROCESSOR),
        ("ridge", slice(None), OTHER_PROCESSOR),
        ("ridge", slice(None), None),
        ("ridge", slice(None), {"revisions": {"ridge": 99}}),
        ("ridge", slice(None), {"revisions": {"ridge": 0}, "release": "0.0.1"}),
    ],
)
def test_a_forged_output_with_matching_versions_is_detected(
    create_project, scale_outputs, model, origins, change
):
    scale_outputs(1.03, origins)
    project = edit_environments(create_project(model), change)
    scale_outputs(1)
    result = verify_project(project)
    assert result.level == "versions" and f"output of {model}" in result.faults[0]


@pytest.mark.parametrize(
    ("model", "factor", "status"),
    [("theta", 1.03, "unconfirmed"), ("ridge", 1.0005, "approximate")],
)
def test_other_arithmetic_on_another_machine_is_no_fault(
    create_project, scale_outputs, model, factor, status
):
    project = edit_environments(create_project(model), OTHER_PROCESSOR)
    scale_outputs(factor)
    result = verify_project(project)
    assert not result.faults and get_statuses(result) == {model: (status, "environment")}


def test_an_improved_forecaster_is_no_fault(create_project, scale_outputs, monkeypatch):
    project = create_project("ridge")
    monkeypatch.setitem(environment.REVISIONS, "ridge", environment.get_revision("ridge") + 1)
    scale_outputs(1.2)
    result = verify_project(project)
    assert not result.faults and get_statuses(result) == {"ridge": ("unconfirmed", "revision")}


@pytest.mark.skipif(not os.environ.get("CASTCLAW_TEST_MODELS"), reason="Chronos-2 is absent")
def test_int8_noise_is_no_fault_but_a_shifted_output_is(copy_released, scale_outputs, monkeypatch):
    monkeypatch.setenv("CASTCLAW_HOME", os.environ["CASTCLAW_TEST_MODELS"])
    project, build_feed = copy_released("1-chronos.castclaw"), chronos._build_feed
    random = np.random.default_rng(0)

    def build_noisy_feed(context, future):
        return build_feed(context * random.normal(1, 1e-5, context.shape), future)

    # The graph is built on each machine, and the project names the file that it ran.
    forgery = Forgery(project)
    file_hash = compute_sha256(
        Path(os.environ["CASTCLAW_HOME"], "models", "chronos-2.onnx").read_bytes()
    )
    for event in forgery.events:
        if event["payload"].get("model") == "chronos-2":
            event["payload"]["fits"][0]["onnx"] = file_hash
    forgery.save(project)
    monkeypatch.setattr(chronos, "_build_feed", build_noisy_feed)
    assert get_statuses(verify_project(project)) == {"chronos-2": ("approximate", "unrecorded")}
    scale_outputs(1.05)
    assert verify_project(project).faults


def test_a_stored_calendar_is_unaffected_by_a_library_upgrade(
    create_project, add_holiday, tmp_path
):
    project = create_project(
        "ridge", Override(scope=Scope(holidays=True), percent=-50), country="GB"
    )
    add_holiday(TABLE.index[-2].date())
    assert verify_project(project).level == "models"
    analyst = Analyst(tmp_path, project)
    with closing(analyst.session):
        before = analyst.numbers.point
        assert before[-2] > 400
        assert analyst.send_commands(Constraint(max=9000)).stop_event
        assert analyst.numbers.point.tolist() == before.tolist()
        assert [calendar.country for calendar in analyst.list_payloads(ev.CalendarStored)] == ["GB"]


def test_format_1_verifies_after_a_library_upgrade(copy_released, add_holiday):
    project = copy_released("1-one-series.castclaw")
    add_holiday(date(2024, 5, 8))
    result = verify_project(project)
    assert not result.faults and result.models["ridge"].reason == "calendar"
    assert [event.payload.number for event in result.unconfirmed_events] == [5, 6]
    assert verify_project(edit_array(project, "forecast", "point")).faults


def test_each_of_many_series_is_recomputed_without_its_model(tmp_path, monkeypatch):
    table = generate_product_sales(count=2, weeks=60).drop(columns="promotion")
    table["week"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index % 60, "D")
    table.rename(columns={"week": "day"}).to_csv(tmp_path / "s.csv", index=False)
    analyst = Analyst(tmp_path, project := tmp_path / "p.castclaw")
    task = TaskCommand(target="units", horizon=4, budget=0, models=("naive",))
    with closing(analyst.session):
        file = Attachment(tmp_path / "s.csv", "data", ReadOptions(by=("sku",)))
        analyst.send_request(Request([file], commands=[task]))
    assert verify_project(project).level == "models"
    monkeypatch.setattr(Engine, "predict", lambda *_: 1 / 0)
    result = verify_project(project)
    assert not result.faults and get_statuses(result) == {"naive": ("unconfirmed", "failed")}
    assert verify_project(edit_array(project, "series", "0.0.point", "outputs")).faults


@pytest.mark.parametrize("origins", [slice(-1, None), slice(None, -1)])
def test_the_sample_detects_a_forged_forecast_or_forged_validation_windows(
    create_project, scale_outputs, origins
):
    scale_outputs(1.03, origins)
    project = create_project("theta")
    scale_outputs(1)
    result = verify_project(project, is_full=False)
    assert result.level == "versions" and "output of theta" in result.faults[0]


def test_the_sample_holds_the_delivered_origin_and_varies_among_the_others():
    job = PredictionJob(None, "theta", tuple(range(100, 110)), "")
    run, selections = StoredRun(SimpleNamespace(id=1), job, True), set()
    # Some origin is never drawn with a probability below 1e-14.
    for _ in range(300):
        sample = RerunSample()
        sample.add_run(run, delivered_origin=109)
        selections.add(tuple(sample.group_by_problem()[None][run]))
    assert selections == {(index, 9) for index in range(9)}
