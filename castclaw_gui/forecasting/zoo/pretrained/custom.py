"""The user's own ONNX model. docs/forecasters.md states the convention for users.

Inputs, all float32: `context` [1, rows], and optionally `known` [1, covariates, rows + steps] and
`past` [1, covariates, rows]. The output `forecast` is [1, steps], or [1, steps, 9] for deciles.
"""

from typing import Any

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.model_input import ModelInput, fill_gaps
from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.onnx.sandbox import MAX_TENSOR_SIZE
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job, Outlook
from castclaw_gui.system.errors import InvalidInputError

INPUT_RANKS = {"context": 2, "known": 3, "past": 3}


def _read_input_shapes(session: Any) -> dict[str, list[int]]:
    """Validate the model's signature, and return each input's shape without the first axis."""
    inputs = session.get_inputs()
    if "context" not in [tensor.name for tensor in inputs]:
        raise InvalidInputError('The model needs an input called "context", of shape [1, rows].')
    if "forecast" not in [tensor.name for tensor in session.get_outputs()]:
        raise InvalidInputError('The model needs an output called "forecast", of shape [1, steps].')
    for tensor in inputs:
        if tensor.name not in INPUT_RANKS:
            raise InvalidInputError(
                f'The model\'s input "{tensor.name}" is not one of {", ".join(INPUT_RANKS)}.'
            )
        sizes = tensor.shape[1:]
        is_fixed = all(isinstance(size, int) and size > 0 for size in sizes)
        if (
            tensor.type != "tensor(float)"
            or len(tensor.shape) != INPUT_RANKS[tensor.name]
            or not is_fixed
        ):
            raise InvalidInputError(
                f'The model\'s input "{tensor.name}" must be float32 with'
                f" {INPUT_RANKS[tensor.name]} axes, each of a fixed size but the first."
            )
        if np.prod(sizes, dtype=float) > MAX_TENSOR_SIZE:
            raise InvalidInputError(
                f'The model\'s input "{tensor.name}" has over {MAX_TENSOR_SIZE:,} values.'
            )
    return {tensor.name: tensor.shape[1:] for tensor in inputs}


def validate_session(session: Any) -> None:
    """Raise InvalidInputError if the signature is wrong or a sine wave's forecast not finite."""
    shapes = _read_input_shapes(session)
    waves = {
        name: np.broadcast_to(10 + np.sin(np.arange(shape[-1])), shape)
        for name, shape in shapes.items()
    }
    steps, row_count = len(_run_session(session, waves)), shapes["context"][0]
    for name, length in (("known", row_count + steps), ("past", row_count)):
        if name in shapes and shapes[name][1] != length:
            raise InvalidInputError(
                f'The model\'s input "{name}" must have {length} values a covariate.'
            )


def fit_model(job: Job) -> Fitted:
    """Return a model that runs the user's embedded or installed ONNX file."""
    session, sha256 = model_store.get_session(job.name, job.stored)
    shapes = _read_input_shapes(session)
    row_count = shapes["context"][0]

    def forecast_origin(model_input: ModelInput) -> Outlook:
        if len(model_input.context) < row_count:
            raise ValueError(f"it reads {row_count} rows, and has {len(model_input.context)}")
        inputs = {"context": model_input.context[-row_count:]}
        for name, columns in (("known", model_input.known), ("past", model_input.past)):
            if name in shapes:
                inputs[name] = _prepare_covariates(
                    name, columns[:, len(model_input) - row_count :], shapes[name], model_input
                )
        result = _run_session(session, inputs)[: model_input.steps]
        if len(result) < model_input.steps:
            raise ValueError(
                f"it forecasts {len(result)} steps, and {model_input.steps} are needed"
            )
        return Outlook(result) if result.ndim == 1 else Outlook(result[:, 4], result)

    return Fitted(forecast_origin, "supplied by the user", sha256=sha256)


def _prepare_covariates(
    name: str, columns: Floats, shape: list[int], model_input: ModelInput
) -> Floats:
    if len(columns) != shape[0]:
        raise ValueError(f"it takes {shape[0]} {name} covariates, and the task has {len(columns)}")
    padded = np.pad(columns, ((0, 0), (0, shape[1])), constant_values=np.nan)[:, : shape[1]]
    return np.array([fill_gaps(column, model_input.season) for column in padded])


def _run_session(session: Any, inputs: dict[str, Floats]) -> Floats:
    feed = {name: values[None].astype(np.float32) for name, values in inputs.items()}
    result = np.asarray(session.run(["forecast"], feed)[0], dtype=float)
    if (
        result.ndim < 2
        or result.shape[0] != 1
        or result.shape[2:] not in ((), (9,))
        or not result.size
    ):
        raise InvalidInputError(
            f"The model's forecast has the shape {list(result.shape)}; it must be [1, steps] or"
            " [1, steps, 9]."
        )
    if not np.isfinite(result).all():
        raise InvalidInputError("The model's forecast has values that are not finite.")
    return np.sort(result[0], axis=1) if result.ndim == 3 else np.asarray(result[0])
