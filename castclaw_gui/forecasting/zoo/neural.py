"""Neural networks from darts. Only training needs torch: they run from ONNX."""

import logging
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from castclaw_gui.forecasting.zoo import training
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job
from castclaw_gui.forecasting.zoo.samples import FeatureLayout, Float32Array, Samples
from castclaw_gui.forecasting.zoo.training import InputBuilder

MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "dlinear": ("DLinearModel", {"const_init": False}),
    "nlinear": ("NLinearModel", {"const_init": False, "normalize": False}),
    "tide": (
        "TiDEModel",
        {"hidden_size": 64, "temporal_width_past": 0, "temporal_width_future": 0},
    ),
    "darts-nbeats": ("NBEATSModel", {"num_stacks": 2, "num_layers": 2, "layer_widths": 64}),
    "darts-nhits": ("NHiTSModel", {"num_stacks": 2, "layer_widths": 64}),
    "darts-tsmixer": ("TSMixerModel", {"hidden_size": 16, "ff_size": 16, "num_blocks": 1}),
}
UPDATE_COUNT = 600
BATCH_SIZE = 64
MAX_INPUT_LENGTH = 336


def fit_model(job: Job) -> Fitted:
    """Fit the network that `job.name` names, on the target and its covariates."""
    return _fit_network(job, partial(_build_inputs, has_covariates=True))


def fit_univariate_model(job: Job) -> Fitted:
    """Fit the network that `job.name` names, on the target alone."""
    return _fit_network(job, partial(_build_inputs, has_covariates=False))


def _fit_network(job: Job, build_inputs: InputBuilder) -> Fitted:
    summary = f"{MODELS[job.name][0]} from darts"
    return training.fit_onnx_model(
        job, summary, partial(_train_model, job, build_inputs), build_inputs
    )


def _build_inputs(samples: Samples, has_covariates: bool) -> dict[str, Float32Array]:
    """Return arrays of origins by rows by columns, under darts' ONNX input names."""
    layout = samples.layout
    past_offsets = np.arange(-min(max(layout.long_cycle, 28), layout.max_lag, MAX_INPUT_LENGTH), 0)

    def build_known_columns(offsets: Any) -> Any:
        _, weekday, _, holiday = samples.get_calendar(offsets)
        return [*samples.get_known(offsets), weekday == 5, (weekday == 6) | (holiday > 0)]

    columns = {"past_target": [samples.get_target(past_offsets)]}
    if has_covariates:
        columns |= {
            "past_covariates": list(samples.get_past(past_offsets)),
            "historic_future_covariates": build_known_columns(past_offsets),
            "future_covariates": build_known_columns(np.arange(samples.model_input.steps)),
        }
    return {
        name: np.stack(part, axis=-1, dtype=np.float32) for name, part in columns.items() if part
    }


def _train_model(job: Job, build_inputs: InputBuilder, layout: FeatureLayout) -> bytes:
    import darts.models
    import torch
    from pytorch_lightning.callbacks import LambdaCallback

    # Batches this small gain nothing from threads, whose spin-waiting is slow on a busy machine.
    torch.set_num_threads(1)
    samples = training.select_training_windows(job, layout, training.MAX_ORIGIN_COUNT)
    inputs, outcome = (
        build_inputs(samples),
        samples.get_filled_outcome()[..., None].astype(np.float32),
    )

    def build_series(*parts: Float32Array) -> list[Any]:
        """Return one series per window, since each window has a separate scale."""
        return [darts.TimeSeries.from_values(window) for window in np.concatenate(parts, axis=1)]

    class_name, settings = MODELS[job.name]
    epochs = -(-UPDATE_COUNT * BATCH_SIZE // max(len(outcome), BATCH_SIZE))
    model = getattr(darts.models, class_name)(
        input_chunk_length=inputs["past_target"].shape[1],
        output_chunk_length=job.seen.steps,
        batch_size=BATCH_SIZE,
        n_epochs=epochs,
        loss_fn=torch.nn.MSELoss() if job.seen.mean else torch.nn.L1Loss(),
        optimizer_cls=torch.optim.AdamW,
        optimizer_kwargs={"lr": 1e-2, "weight_decay": 0.5},
        lr_scheduler_cls=torch.optim.lr_scheduler.CosineAnnealingLR,
        lr_scheduler_kwargs={"T_max": epochs},
        random_state=0,
        pl_trainer_kwargs={
            "accelerator": "cpu",
            "enable_progress_bar": False,
            "enable_model_summary": False,
            "callbacks": [LambdaCallback(on_train_batch_start=lambda *_: job.check())],
        },
        **settings,
    )
    for name in ("pytorch_lightning", "lightning_fabric", "torch.onnx", "darts"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as directory:
        covariates = {}
        if "past_covariates" in inputs:
            covariates["past_covariates"] = build_series(inputs["past_covariates"])
        if "future_covariates" in inputs:
            covariates["future_covariates"] = build_series(
                inputs["historic_future_covariates"], inputs["future_covariates"]
            )
        model.fit(build_series(inputs["past_target"], outcome), **covariates)
        path = Path(directory) / "model.onnx"
        model.to_onnx(str(path), verbose=False)
        return _strip_node_metadata(path.read_bytes())


def _strip_node_metadata(content: bytes) -> bytes:
    """Remove torch's node metadata, which has local source paths; a project may be shared."""
    import onnx

    model = onnx.load_model_from_string(content)
    for node in model.graph.node:
        del node.metadata_props[:]
    return bytes(model.SerializeToString())
