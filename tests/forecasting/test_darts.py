"""darts' forecasters run on request, and only then."""

import subprocess
import sys
from dataclasses import replace
from importlib.metadata import EntryPoint

import numpy as np
import pytest

from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.session.request import Request
from tests.analyst import Analyst
from tests.forecasting.series import (
    DARTS_MODELS,
    DAYS,
    make_problem,
    make_sales_problem,
    predict_model,
)
from tests.synthetic import generate_series, write_csv

RUN_AND_REPORT_IMPORT = """
import sys
from castclaw_gui.cli import main
main(["models", "list"])
assert main(["forecast", sys.argv[1], "--horizon", "7", "--llm", "off"]) == 0
print("darts" in sys.modules)
"""


@pytest.fixture
def daily_load():
    return generate_series(rows=120, frequency="D", horizon=7)[["load"]]


@pytest.mark.slow
def test_30_models_need_no_extra_and_a_default_run_does_not_import_darts(daily_load, tmp_path):
    path = write_csv(daily_load, tmp_path / "load.csv")
    command = [sys.executable, "-c", RUN_AND_REPORT_IMPORT, path]
    lines = subprocess.check_output(command, text=True, cwd=tmp_path).splitlines()
    listed = [
        line for line in lines[: len(model_registry.BUILT_IN_SPECS)] if "not installed" not in line
    ]
    assert (
        len([line for line in listed if not model_registry.get_spec(line.split()[0]).needs_torch])
        >= 30
    )
    assert lines[-1] == "False"


def test_the_defaults_and_the_other_families_exclude_darts_models():
    assert not {
        *model_registry.list_default_models(),
        *model_registry.resolve_model_names(["statistical", "ml"]),
    } & set(DARTS_MODELS)
    assert model_registry.resolve_model_names(["darts"]) == tuple(DARTS_MODELS)


@pytest.mark.parametrize("name", ["darts", "darts-theta"])
def test_a_plugin_keeps_a_name_that_a_darts_model_or_family_has(name, monkeypatch, request):
    point = EntryPoint(name, "my_models:fit", "castclaw.forecasters")
    monkeypatch.setattr(model_registry, "entry_points", lambda group: [point])
    model_registry.discover_plugins.cache_clear()
    request.addfinalizer(model_registry.discover_plugins.cache_clear)
    assert model_registry.resolve_model_names([name]) == (name,)
    assert model_registry.get_spec(name).entry == "my_models:fit"


def test_an_installed_model_keeps_a_name_that_a_darts_model_has():
    model_store.get_model_path("darts-theta").parent.mkdir(exist_ok=True)
    model_store.get_model_path("darts-theta").touch()
    assert (
        model_registry.get_available_specs()["darts-theta"].family
        == model_registry.get_spec("darts-theta").family
        == "custom"
    )


@pytest.mark.slow
@pytest.mark.parametrize("model", DARTS_MODELS)
def test_a_model_stays_in_range_on_sparse_counts_and_short_histories(model):
    counts = np.random.default_rng(0).poisson(0.2, 200)
    problem = make_problem(counts, DAYS, 7, windows=4)
    assert np.abs(predict_model(problem, model, [1, 5, 172, 193]).point).max() < 5


@pytest.mark.parametrize("model", ["darts-bayesian-ridge", "darts-theta"])
def test_a_forecast_scales_with_the_unit(model):
    problem = make_sales_problem(rows=150)
    columns = {name: values * 1e-11 for name, values in problem.dataset.columns.items()}
    scaled = replace(problem, dataset=replace(problem.dataset, columns=columns))
    expected = predict_model(problem, model).point
    np.testing.assert_allclose(predict_model(scaled, model).point * 1e11, expected, rtol=1e-3)


@pytest.mark.slow
def test_try_another_model_reaches_darts_after_the_default_models(daily_load, tmp_path):
    analyst = Analyst(tmp_path)
    analyst.start_run(daily_load, horizon=7, prior_column=None, models=None, validation_windows=6)
    for _ in model_registry.list_default_models():
        state = analyst.send_request(Request(message="try another model"))
        models = [event.payload.model for event in state.list_events(ev.ModelRun)]
        if set(models) & set(DARTS_MODELS):
            break
    assert models[-1] == DARTS_MODELS[0]
    assert {"ets", "theta", "arima", "mstl"} < set(models)


def test_try_another_model_keeps_to_the_models_that_the_task_names(daily_load, tmp_path):
    analyst = Analyst(tmp_path)
    analyst.start_run(
        daily_load, horizon=7, prior_column=None, models=("theta",), validation_windows=6
    )
    state = analyst.send_request(Request(message="try another model"))
    assert not {event.payload.model for event in state.list_events(ev.ModelRun)} & set(DARTS_MODELS)
    state = analyst.send_request(Request(message="try darts-fourtheta"))
    assert "darts-fourtheta" in {event.payload.model for event in state.list_events(ev.ModelRun)}
