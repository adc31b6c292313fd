"""Installing models: a user's ONNX file, and a download."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import pytest

from castclaw_gui.cli import main
from castclaw_gui.forecasting import model_installer
from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.onnx.graph import GraphBuilder
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.system import paths
from castclaw_gui.system.errors import InvalidInputError
from tests.forecasting.series import make_sales_problem, predict_model
from tests.synthetic import generate_series, write_csv


def build_weekly_model(inputs=None, factor=1.0):
    """Return an ONNX model that repeats the second of two weeks, times `factor`."""
    graph, inputs = GraphBuilder(), inputs or {"context": [1, 14]}
    weights = factor * np.eye(14, 7, -7, dtype=np.float32)
    return graph.to_bytes(inputs, graph.add_node("MatMul", next(iter(inputs)), weights))


def build_external_data_model():
    model = onnx.load_model_from_string(build_weekly_model())
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights.bin")
    model.graph.initializer[0].ClearField("raw_data")
    return model.SerializeToString()


def add_model(tmp_path, content, *options):
    (tmp_path / "My Model.onnx").write_bytes(content)
    return main(["models", "add", str(tmp_path / "My Model.onnx"), *options])


@pytest.mark.slow
def test_an_added_model_is_listed_and_forecasts(tmp_path, capsys):
    assert add_model(tmp_path, build_weekly_model()) == main(["models", "list"]) == 0
    listed = capsys.readouterr().out
    assert ["my-model", "custom"] in [line.split()[:2] for line in listed.splitlines()]
    assert "castclaw models fetch chronos-2" in listed
    assert model_registry.resolve_model_names(["custom"]) == ("my-model",)
    expected = make_sales_problem().dataset.columns["y"][393:400]
    np.testing.assert_allclose(
        predict_model(make_sales_problem(), "my-model").point[0], expected, rtol=1e-6
    )
    with pytest.raises(ValueError, match="forecasts 7 steps, and 8 are needed"):
        predict_model(make_sales_problem(steps=8), "my-model")


def test_an_added_model_gets_known_covariates_and_may_give_deciles(tmp_path):
    graph = GraphBuilder()
    ahead = graph.add_node("Gather", "known", np.arange(14, 21), axis=2)
    spread = np.arange(9, dtype=np.float32) + 96
    result = graph.add_node("Add", graph.add_node("Transpose", ahead, perm=[0, 2, 1]), spread)
    assert (
        add_model(tmp_path, graph.to_bytes({"context": [1, 14], "known": [1, 1, 21]}, result)) == 0
    )
    prediction, price = (
        predict_model(make_sales_problem(), "my-model"),
        make_sales_problem().dataset.columns["price"][400:407],
    )
    np.testing.assert_allclose(prediction.point[0], price + 100, rtol=1e-6)
    np.testing.assert_allclose(prediction.quantiles[0, :, 0], price + 96, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"time,load\n2024-01-01,3\n", "not an ONNX file"),
        (b"", "cannot be loaded"),
        (build_external_data_model(), "other files"),
        (build_weekly_model({"x": [1, 14]}), 'input called "context"'),
        (build_weekly_model({"context": [1, "rows"]}), "fixed size"),
        (build_weekly_model({"context": [1, 14], "known": [1, 2, 7]}), "must have 21 values"),
        (build_weekly_model(factor=np.nan), "not finite"),
        (build_weekly_model({"context": [1, 14], "future": [1, 14]}), "as Chronos-2 should"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_breaks_the_convention_is_refused_with_the_cause(
    content, cause, tmp_path, capsys
):
    assert add_model(tmp_path, content) == 2
    assert cause in capsys.readouterr().err
    assert not model_store.list_model_names()


@pytest.mark.slow
def test_an_added_model_never_replaces_another(tmp_path):
    assert (
        add_model(tmp_path, build_weekly_model()) == add_model(tmp_path, build_weekly_model()) == 0
    )
    assert (
        add_model(tmp_path, build_weekly_model(factor=2.0))
        == add_model(tmp_path, build_weekly_model(), "--name", "ridge")
        == 2
    )
    assert model_store.get_model_path("my-model").read_bytes() == build_weekly_model()


def test_a_project_names_a_model_by_hash_and_once_embedded_runs_it_anywhere(castclaw, tmp_path):
    table = generate_series(frequency="D", rows=60, horizon=7)[["load"]]
    task = ["--horizon", 7, "--models", "my-model", "--llm", "off", "--project", "p.castclaw"]
    assert add_model(tmp_path, build_weekly_model()) == 0
    assert castclaw("forecast", write_csv(table, tmp_path / "sales.csv"), *task).status == 0

    model_store.get_model_path("my-model").write_bytes(build_weekly_model(factor=2.0))
    assert "not the file that the project names" in castclaw("verify", "p.castclaw").out
    assert "not the file that the project ran" in castclaw("models", "embed", "p.castclaw").err

    model_store.get_model_path("my-model").write_bytes(build_weekly_model())
    assert "now holds my-model" in castclaw("models", "embed", "p.castclaw").out
    model_store.get_model_path("my-model").unlink()
    assert "already holds" in castclaw("models", "embed", "p.castclaw").out
    result = castclaw("say", "p.castclaw", "make it 3 days", "--llm", "off", "--json")
    active = next(v for v in result.json["versions"] if v["status"] == "active")
    assert (result.json["task"]["horizon"], active["name"][:8]) == (3, "my-model")
    assert castclaw("verify", "p.castclaw").status == 0


@pytest.fixture
def hub(monkeypatch):
    """A loopback server that answers every request with 3 MB of zeros."""
    request_paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            request_paths.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(bytes(3 << 20))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield request_paths
        server.shutdown()


def test_a_download_with_the_wrong_hash_is_discarded(hub):
    card, steps = model_store.load_cards()["chronos-2"], []
    with pytest.raises(InvalidInputError, match="wrong hash"):
        model_installer.fetch_model("chronos-2", lambda *step: steps.append(step))
    assert hub == [f"/amazon/chronos-2/resolve/{card.revision}/model.safetensors"]
    assert steps == [(megabytes << 20, card.size) for megabytes in (1, 2, 3)]
    assert not list((paths.get_home_directory() / "models").iterdir())


def test_fetching_without_a_connection_suggests_models_add(closed_port, monkeypatch, capsys):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert main(["models", "fetch", "chronos-2"]) == 2
    assert "castclaw models add" in capsys.readouterr().err
