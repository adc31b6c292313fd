"""Runs an installed checkpoint with `chronos-forecasting`, which needs the `chronos` extra."""

import logging
import threading
import warnings
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.zoo.pretrained import chronos, custom, hub_store
from castclaw_gui.forecasting.zoo.protocol import CancellationCheck, Fitted, Job, Outlook
from castclaw_gui.system.errors import InvalidInputError

_pipeline_lock = threading.Lock()
"""Serializes loading and inference: threads share a pipeline's hooks and torch's generator."""


def fit_model(job: Job) -> Fitted:
    """Return a model that runs the installed checkpoint `job.name`."""
    if job.stored:
        # The project embeds an ONNX model of the same name, which takes precedence.
        return custom.fit_model(job)
    directory = hub_store.get_directory(job.name)
    sha256 = hub_store.compute_checkpoint_hash(directory)
    with _pipeline_lock:
        pipeline = _load_cached_pipeline(directory, sha256)

    def forecast_origin(model_input: ModelInput) -> Outlook:
        length = min(
            chronos.get_context_length(model_input.grid, model_input.steps),
            model_input.lookback or len(model_input),
            len(model_input),
        )
        series = chronos.stack_series(model_input, length)
        is_intraday = model_input.grid.step_seconds < DAY_SECONDS
        quantiles = predict_quantiles(pipeline, series, length, is_intraday, job.check)
        return Outlook(chronos.compute_point(quantiles, model_input.mean), quantiles[:, 2:-2:2])

    return Fitted(forecast_origin, "pretrained", sha256=sha256)


@lru_cache(maxsize=2)
def _load_cached_pipeline(directory: Path, sha256: str) -> Any:
    return load_pipeline(directory)


def load_pipeline(directory: Path) -> Any:
    """Load the checkpoint in `directory` on the CPU, without the network, remote code or pickle."""
    pipeline_name = hub_store.read_pipeline_name(directory)
    if not hub_store.has_library():
        raise InvalidInputError(f"The model cannot run; {hub_store.EXTRA_INSTRUCTION}.")
    import chronos as library
    import torch
    from transformers.utils import logging as transformers_logging

    transformers_logging.disable_progress_bar()
    for logger_name in ("chronos", "transformers"):
        logging.getLogger(logger_name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "We recommend keeping prediction length")
    return getattr(library, pipeline_name).from_pretrained(
        str(directory.absolute()),
        local_files_only=True,
        trust_remote_code=False,
        use_safetensors=True,
        dtype=torch.float32,
    )


def predict_quantiles(
    pipeline: Any,
    series: Floats,
    context_length: int,
    is_intraday: bool,
    check_cancelled: CancellationCheck,
) -> Floats:
    """Return steps by QUANTILE_LEVELS for `series[0]`. The other rows are its covariates.

    A call holds one window. In a batch, Chronos-3 attends across the items by default, and a later
    window contains the values that an earlier one forecasts.
    """
    import torch

    pipeline_name, options = type(pipeline).__name__, {}
    context, future = np.split(series.astype(np.float32), [context_length], axis=1)
    inputs: Any = torch.tensor(context[0])
    if pipeline_name not in hub_store.UNIVARIATE_PIPELINES:
        indices = range(1, len(series))
        inputs = {
            "target": context[0],
            "past_covariates": {str(i): context[i] for i in indices},
            "future_covariates": {
                str(i): future[i] for i in indices if not np.isnan(future[i]).all()
            },
        }
    if pipeline_name == "Chronos3Pipeline":
        # Floors and rounding are the task's constraints. Differencing follows `predict_df`.
        options = {
            "clip_nonnegative": False,
            "snap_integers": False,
            "trend_differencing": not is_intraday,
        }
    with _pipeline_lock, torch.inference_mode(), ExitStack() as stack:
        if pipeline_name == "ChronosPipeline":
            # This pipeline samples paths. With a fixed seed, `verify` can repeat them.
            stack.enter_context(torch.random.fork_rng(devices=[]))
            torch.manual_seed(0)
        for module in pipeline.inner_model.modules():
            if isinstance(module, torch.nn.Linear):
                stack.enter_context(module.register_forward_pre_hook(lambda *_: check_cancelled()))
        quantiles, _ = pipeline.predict_quantiles(
            [inputs], future.shape[1], chronos.QUANTILE_LEVELS.tolist(), **options
        )
    values: Floats = quantiles[0].numpy().astype(float)
    return np.sort(values.reshape(future.shape[1], -1), axis=1)


def validate_checkpoint(directory: Path, check_cancelled: CancellationCheck) -> None:
    """Raise InvalidInputError unless the checkpoint is complete and its forecast is finite."""
    from safetensors import safe_open

    try:
        with safe_open(directory / hub_store.WEIGHTS_FILE, "numpy") as file:
            stored_names = set(file.keys())
        pipeline = load_pipeline(directory)
        # transformers fills a missing tensor with random values. Tied tensors are stored once.
        tensors = pipeline.inner_model.state_dict()
        loaded = {tensors[name].data_ptr() for name in stored_names & tensors.keys()}
        if missing := [name for name, tensor in tensors.items() if tensor.data_ptr() not in loaded]:
            raise ValueError(f"{hub_store.WEIGHTS_FILE} lacks the tensor {missing[0]}")
        wave = 10 + np.sin(np.arange(64 + 4))[None]
        if not np.isfinite(predict_quantiles(pipeline, wave, 64, True, check_cancelled)).all():
            raise ValueError("its forecast is not finite")
    except CancelledError, InvalidInputError:
        raise
    except Exception as error:  # the three libraries' errors share no narrower base class
        reason = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise InvalidInputError(f"The model does not run: {reason}.") from error
