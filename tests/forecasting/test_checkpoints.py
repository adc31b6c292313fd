"""Checkpoints that `chronos-forecasting` runs. The tests build tiny ones with random weights."""

import hashlib
import json
import shutil
import threading
from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import castclaw_gui
from castclaw_gui.api.project import Project
from castclaw_gui.cli import main
from castclaw_gui.forecasting import model_installer
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.forecasting.zoo.pretrained import hub, hub_store
from castclaw_gui.forecasting.zoo.protocol import Fitted, Outlook
from castclaw_gui.system.errors import InvalidInputError
from tests.forecasting.series import make_sales_problem, predict_model
from tests.loopback import Handler, serve_requests

CONFIG = {"chronos_config": {}, "chronos_pipeline_class": "Chronos3Pipeline"}
COMMIT = "a" * 40


def write_checkpoint(directory, config=CONFIG, weights_name="model.safetensors"):
    directory.mkdir(parents=True)
    (directory / "config.json").write_text(json.dumps(config))
    (directory / weights_name).write_bytes(b"invalid")
    return directory


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ([], "not a Chronos model"),
        (CONFIG | {"chronos_pipeline_class": "utils"}, "names the pipeline"),
        (CONFIG | {"auto_map": {"AutoConfig": "code.Config"}}, "auto_map"),
        (CONFIG | {"transformers_weights": "adapter_model.bin"}, "transformers_weights"),
        (CONFIG | {"_attn_implementation": "owner/kernel"}, "attn_implementation"),
    ],
)
def test_a_configuration_that_names_other_code_or_files_is_refused(tmp_path, config, message):
    with pytest.raises(InvalidInputError, match=message):
        model_installer.add_model(write_checkpoint(tmp_path / "model", config))


def test_pickled_weights_are_refused(tmp_path):
    directory = write_checkpoint(tmp_path / "model", weights_name="pytorch_model.bin")
    with pytest.raises(InvalidInputError, match="pickled"):
        model_installer.add_model(directory)


def test_without_the_extra_nothing_is_downloaded_or_run(monkeypatch):
    monkeypatch.setattr(hub_store, "has_library", lambda: False)
    with serve_requests(lambda _: (404, b"")) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        with pytest.raises(InvalidInputError, match='"chronos" extra'):
            model_installer.fetch_checkpoint("owner/tiny", print)
    assert not server.requests
    write_checkpoint(hub_store.get_directory("tiny"))
    assert "tiny" not in model_registry.list_default_models()
    with pytest.raises(InvalidInputError, match='"chronos" extra'):
        model_registry.resolve_model_names(["tiny"])


def test_a_model_name_is_never_a_path_or_a_repository(tmp_path):
    write_checkpoint(hub_store.get_directory("tiny"))
    directory = write_checkpoint(tmp_path / "model")
    assert model_registry.get_spec("tiny").is_checkpoint
    for name in (str(directory), "../checkpoints/tiny", "owner/tiny"):
        with pytest.raises(InvalidInputError, match="not on this machine"):
            predict_model(make_sales_problem(), name)


@pytest.mark.slow
def test_an_accurate_checkpoint_gains_a_share_and_keeps_it_after_an_update(monkeypatch, tmp_path):
    signal = 100 + np.random.default_rng(0).normal(0, 5, 140)

    def forecast_origin(model_input):
        return Outlook(signal[len(model_input) :][: model_input.steps])

    specs = [s for s in model_registry.BUILT_IN_SPECS if s.name in ("seasonal-naive", "theta")]
    monkeypatch.setattr(model_registry, "BUILT_IN_SPECS", specs)
    monkeypatch.setattr(hub_store, "has_library", lambda: True)
    monkeypatch.setattr(hub, "fit_model", lambda _: Fitted(forecast_origin, "", sha256="0" * 64))
    write_checkpoint(hub_store.get_directory("oracle"))
    table = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=122), "y": signal[:122]})
    project = castclaw_gui.forecast(
        table[:-2], horizon=1, llm="off", country="none", project=tmp_path / "y.castclaw"
    ).project
    assert "oracle" in project.state.active.forecast.recipe.models
    project.update(table)
    assert "oracle" in project.state.active.forecast.recipe.models
    assert not project.verify().faults


@pytest.fixture(scope="module")
def checkpoint_directory(tmp_path_factory):
    """Return a directory with one random checkpoint for each pipeline class."""
    chronos = pytest.importorskip("chronos")
    import torch
    from chronos.chronos2.config import Chronos2CoreConfig
    from chronos.chronos_bolt import ChronosBoltModelForForecasting
    from transformers import T5Config, T5ForConditionalGeneration

    torch.manual_seed(0)
    torch.set_num_threads(1)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    t5_sizes = sizes | {"decoder_start_token_id": 0, "vocab_size": 32}
    patches = {
        "context_length": 512,
        "input_patch_size": 16,
        "input_patch_stride": 16,
        "quantiles": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9],
    }
    tokens = {
        "tokenizer_class": "MeanScaleUniformBins",
        "tokenizer_kwargs": {"low_limit": -3, "high_limit": 3},
        "context_length": 32,
        "prediction_length": 8,
        "n_tokens": 32,
        "n_special_tokens": 2,
        "pad_token_id": 0,
        "eos_token_id": 1,
        "use_eos_token": True,
        "model_type": "seq2seq",
        "num_samples": 5,
        "temperature": 1.0,
        "top_k": 10,
        "top_p": 1.0,
    }
    output_patches = patches | {"output_patch_size": 16, "use_reg_token": True}
    models = {
        "t5": T5ForConditionalGeneration(T5Config(**t5_sizes, chronos_config=tokens)),
        "bolt": ChronosBoltModelForForecasting(
            T5Config(
                **t5_sizes,
                chronos_config=patches | {"prediction_length": 16},
                chronos_pipeline_class="ChronosBoltPipeline",
            )
        ),
        "two": chronos.Chronos2Model(
            Chronos2CoreConfig(
                **sizes, chronos_config=output_patches, chronos_pipeline_class="Chronos2Pipeline"
            )
        ),
        "three": chronos.Chronos3Model(
            chronos.Chronos3Config(**sizes, chronos_config=output_patches)
        ),
    }
    directory = tmp_path_factory.mktemp("checkpoints")
    for name, model in models.items():
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter, std=0.2)
        model.save_pretrained(directory / name)
    return directory


def shift_column(problem, name, rows):
    values = problem.dataset.columns[name].copy()
    values[rows] += 30
    dataset = replace(problem.dataset, columns=problem.dataset.columns | {name: values})
    return replace(problem, dataset=dataset)


@pytest.mark.extras
@pytest.mark.parametrize("name", ["t5", "bolt", "two", "three"])
def test_a_window_sees_its_covariates_and_no_later_window(checkpoint_directory, name):
    assert model_installer.add_model(checkpoint_directory / name) == name
    problem = make_sales_problem()
    origin = problem.anchor - 14
    alone = predict_model(problem, name, [origin])
    assert alone.quantiles.shape == (1, 7, 9)
    assert (np.diff(alone.quantiles) >= 0).all()
    assert alone.fits[0].onnx == hub_store.compute_checkpoint_hash(checkpoint_directory / name)
    changed = problem
    for column in (problem.target, *problem.past):
        changed = shift_column(changed, column, slice(origin, None))
    together = predict_model(changed, name, [problem.anchor, origin])
    np.testing.assert_array_equal(together.point[1], alone.point[0])
    for column, rows in (
        (problem.known[0], slice(origin, None)),
        (problem.past[0], slice(origin - 5, origin)),
    ):
        point = predict_model(shift_column(problem, column, rows), name, [origin]).point
        assert (point != alone.point).any() == (name in ("two", "three"))
    assert model_registry.get_spec(name).supports_covariates == (name in ("two", "three"))


@pytest.mark.extras
def test_stop_interrupts_a_forward_pass(checkpoint_directory):
    pipeline, series, calls = (
        hub.load_pipeline(checkpoint_directory / "three"),
        np.arange(40.0)[None],
        [],
    )

    def cancel_on_third_call():
        calls.append(None)
        if len(calls) == 3:
            raise CancelledError

    with pytest.raises(CancelledError):
        hub.predict_quantiles(pipeline, series, 32, True, cancel_on_third_call)
    assert hub.predict_quantiles(pipeline, series, 32, True, lambda: None).shape == (8, 21)
    assert len(calls) == 3


@pytest.mark.extras
def test_an_invalid_or_conflicting_checkpoint_installs_nothing(checkpoint_directory, tmp_path):
    model_installer.add_model(checkpoint_directory / "three")
    with pytest.raises(InvalidInputError, match="Another model is called three"):
        model_installer.add_model(checkpoint_directory / "two", "three")
    with pytest.raises(InvalidInputError, match="does not run"):
        model_installer.add_model(write_checkpoint(tmp_path / "invalid"))
    deeper = shutil.copytree(checkpoint_directory / "three", tmp_path / "deeper")
    config = json.loads((deeper / "config.json").read_text()) | {"num_layers": 2}
    (deeper / "config.json").write_text(json.dumps(config))
    with pytest.raises(InvalidInputError, match="lacks the tensor"):
        model_installer.add_model(deeper)
    assert [path.name for path in hub_store.get_directory("").iterdir()] == ["three"]


class HubHandler(Handler):
    do_HEAD = Handler.do_GET


@pytest.fixture
def hub_server(checkpoint_directory, monkeypatch):
    """Serve the Chronos-3 checkpoint as the repository owner/tiny."""

    def send_file(request):
        if not request.path.startswith("/owner/tiny/"):
            return 403, b"", ("Content-Length", 0)
        content = (checkpoint_directory / "three" / request.path.rpartition("/")[2]).read_bytes()
        return (
            200,
            b"" if request.command == "HEAD" else content,
            ("Content-Length", len(content)),
            ("ETag", hashlib.sha256(content).hexdigest()),
            ("X-Repo-Commit", COMMIT),
        )

    with serve_requests(send_file, handler=HubHandler) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.mark.extras
def test_a_refused_or_cancelled_download_installs_nothing(hub_server):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(InvalidInputError, match="status 403"):
        model_installer.fetch_checkpoint("owner/gated", print)
    with pytest.raises(CancelledError):
        model_installer.fetch_checkpoint("owner/tiny", print, cancel)
    assert not hub_store.list_model_names()
    assert model_installer.fetch_checkpoint("owner/tiny", print) == "tiny"


@pytest.mark.extras
def test_a_default_run_tests_a_fetched_model_and_verify_names_it(
    hub_server, checkpoint_directory, tmp_path, capsys, monkeypatch
):
    specs = [s for s in model_registry.BUILT_IN_SPECS if s.name in ("seasonal-naive", "theta")]
    monkeypatch.setattr(model_registry, "BUILT_IN_SPECS", specs)

    def run_command(*arguments):
        main(list(map(str, arguments)))
        return "".join(capsys.readouterr())

    assert "tiny is ready" in run_command("models", "fetch", "owner/tiny")
    assert [
        request.path.removeprefix("/owner/tiny/resolve/") for request in hub_server.requests
    ] == [
        "main/model.safetensors",
        f"{COMMIT}/config.json",
        f"{COMMIT}/model.safetensors",
    ]
    assert not any("torch" in request.headers["User-Agent"] for request in hub_server.requests)
    noise = np.random.default_rng(0).normal(size=56)
    data, project = tmp_path / "sales.csv", tmp_path / "sales.castclaw"
    pd.DataFrame(
        {"date": pd.date_range("2024-01-01", periods=56), "y": 90 + 9 * (np.arange(56) % 7) + noise}
    ).to_csv(data, index=False)
    run_command("forecast", data, "--horizon", 1, "--llm", "off", "--project", project)
    with Project.open(project) as opened:
        forecasts = [(v.status, v.forecast) for v in opened.state.versions]
    assert [status for status, f in forecasts if "tiny" in f.recipe.models] == ["rejected"]
    assert json.loads(run_command("verify", project, "--json"))["level"] == "sample"
    assert "cannot hold tiny" in run_command("models", "embed", project)
    shutil.rmtree(hub_store.get_directory("tiny"))
    result = json.loads(run_command("verify", project, "--json"))
    assert result["level"] == "versions"
    assert {"name": "tiny", "status": "unconfirmed", "reason": "not_installed"} in result["models"]
    run_command("models", "add", checkpoint_directory / "two", "--name", "tiny")
    assert "not the file that the project names" in run_command("verify", project)
    assert len(hub_server.requests) == 3
