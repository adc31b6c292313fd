import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest

from castclaw_gui.cli import main
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.onnx import local_session, model_store
from castclaw_gui.forecasting.onnx.graph import PAIR_BOUND_KEY
from castclaw_gui.forecasting.transforms.registry import select_transforms
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.forecasting.zoo.pretrained.chronos import predict_quantiles
from castclaw_gui.system.errors import InvalidInputError
from tests.forecasting.series import (
    HOURS,
    MONTHS,
    make_problem,
    make_sales_problem,
    predict_model,
    use_chronos,
)
from tests.synthetic import generate_series, write_csv


@pytest.fixture(autouse=True)
def chronos(monkeypatch):
    use_chronos(monkeypatch)


@pytest.mark.extras
def test_the_onnx_graph_matches_the_reference_package():
    package, card = pytest.importorskip("chronos"), model_store.load_cards()["chronos-2"]
    pipeline = package.Chronos2Pipeline.from_pretrained(card.repository, revision=card.revision)
    problem = replace(make_sales_problem(rows=403, steps=21), holidays=None)
    sales, price, visits = (problem.dataset.columns[name] for name in ("y", "price", "visits"))
    sales[[200, 201, 399]] = np.nan
    task = {
        "target": sales[:403],
        "past_covariates": {"price": price[:403], "visits": visits[:403]},
        "future_covariates": {"price": price[403:424]},
    }
    expected = pipeline.predict([task], prediction_length=21)[0][0, 2:-2:2].numpy().T
    difference = np.abs(predict_model(problem, "chronos-2").quantiles[0] - expected)
    # Rounding and trimming move the deciles of such series by 0.01 standard deviations on average.
    # Over 16 series, one's mean reaches 0.02 and one's largest 0.06, depending on the rounding.
    assert difference.mean() < 0.03 * np.nanstd(sales)
    assert difference.max() < 0.1 * np.nanstd(sales)


def test_a_horizon_beyond_the_max_step_count_continues_the_cycle():
    values = 10 + np.sin(np.arange(1600) * np.pi / 12)
    prediction = predict_model(make_problem(values[:500], HOURS, 1100), "chronos-2")
    assert np.abs(prediction.point[0] - values[500:])[1024:].mean() < 0.2


@pytest.mark.slow
def test_a_fetched_file_can_be_added_elsewhere_or_run_from_a_project(tmp_path, monkeypatch):
    file, expected = (
        model_store.get_model_path("chronos-2"),
        predict_model(make_sales_problem(), "chronos-2"),
    )
    monkeypatch.setenv("CASTCLAW_HOME", str(tmp_path))
    with pytest.raises(InvalidInputError, match="models fetch chronos-2"):
        predict_model(make_sales_problem(), "chronos-2")

    embedded = Engine(make_sales_problem(), {expected.fits[0].key: file.read_bytes()}.get)
    assert embedded.predict("chronos-2", [400]).fits == expected.fits

    assert main(["models", "add", str(file)]) == 0
    assert "chronos-2" in model_registry.list_default_models()
    np.testing.assert_array_equal(
        predict_model(make_sales_problem(), "chronos-2").point, expected.point
    )


@pytest.mark.slow
def test_a_project_still_verifies_once_another_build_has_replaced_its_model(
    castclaw, tmp_path, monkeypatch
):
    model = onnx.load(first := model_store.get_model_path("chronos-2"))
    bias = next(t for t in reversed(model.graph.initializer) if list(t.dims) == [21 * 16])
    bias.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(bias) + 0.01, bias.name))
    onnx.save(model, tmp_path / "later.onnx")
    monkeypatch.setenv("CASTCLAW_HOME", str(tmp_path / "home"))
    file = write_csv(generate_series(rows=100, frequency="D")[["load"]], tmp_path / "load.csv")
    task = "--horizon", 7, "--models", "chronos-2", "--validation-windows", 2, "--llm", "off"

    assert castclaw("models", "add", first).status == 0
    assert castclaw("forecast", file, *task, "--project", "p.castclaw").status == 0
    assert castclaw("models", "add", "later.onnx").status == 0
    assert castclaw("verify", "p.castclaw").status == 0
    shutil.rmtree(tmp_path / "home" / "models" / "replaced")
    result = castclaw("verify", "p.castclaw", "--json")
    assert result.status == 0 and result.json["level"] == "versions"
    assert "not the file that the project names" in result.json["notes"][0]


def test_signed_int8_products_give_the_forecast_of_unsigned_ones():
    path = model_store.get_model_path("chronos-2")
    context = np.random.default_rng(0).normal(size=(2, 200)).cumsum(axis=1)
    signed, unsigned = (
        predict_quantiles(session, context, np.full((2, 12), np.nan))
        for session in (
            local_session.create_session(path),
            local_session._create_inference_session(path, 1, uses_uint8=True),
        )
    )
    np.testing.assert_allclose(signed, unsigned, atol=0.02 * context[0].std())


def test_no_pair_of_int8_weights_can_saturate():
    model = onnx.load(model_store.get_model_path("chronos-2"))
    assert PAIR_BOUND_KEY in [entry.key for entry in model.metadata_props]
    tensors = map(onnx.numpy_helper.to_array, model.graph.initializer)
    matrices = [t.astype(np.int16) for t in tensors if t.dtype == np.int8 and t.ndim == 2]
    assert len(matrices) > 100
    assert max(np.abs(m[0::2] + m[1::2]).max() for m in matrices) <= 128


def test_a_monthly_trend_is_continued_with_the_time_covariate():
    truth = 100 + 1.5 * np.arange(52)
    errors = []
    for seed in range(6):
        problem = make_problem(
            truth[:40] + np.random.default_rng(seed).normal(0, 6, 40), MONTHS, 12
        )
        errors.append(
            [
                np.abs(
                    predict_model(replace(problem, transforms=codes), "chronos-2").point
                    - truth[40:]
                )
                for codes in ((), select_transforms(problem))
            ]
        )
    plain_error, covariate_error = np.mean(errors, axis=(0, 2, 3))
    assert covariate_error < 0.9 * plain_error
