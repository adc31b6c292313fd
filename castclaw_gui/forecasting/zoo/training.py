"""Selects the training windows of the trained models, and runs their ONNX files."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.onnx import runtime
from castclaw_gui.forecasting.zoo import features
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job, Outlook
from castclaw_gui.forecasting.zoo.samples import FeatureLayout, Float32Array, Samples, Scaling

MAX_ORIGIN_COUNT = 1456
"""Four years of daily forecasts."""
MAX_CELL_COUNT = 35_000


@dataclass(frozen=True, eq=False)
class TrainingExamples:
    """Training inputs and outputs, oldest first."""

    inputs: Float32Array
    outputs: Floats
    age: Floats
    """From 1 for the oldest to 0 for the newest."""
    overlap: float
    """How many windows share each value, from 1 to 8. Repeats call for stronger regularisation."""


InputBuilder = Callable[[Samples], dict[str, Float32Array]]
"""Returns the inputs of an ONNX graph, by name."""
Trainer = Callable[[TrainingExamples, Job], bytes]
"""Returns an ONNX graph from "features" to the scaled forecast."""


def fit_onnx_model(
    job: Job,
    summary: str,
    train_model: Callable[[FeatureLayout], bytes],
    build_inputs: InputBuilder,
    scaling: Scaling = "week",
) -> Fitted:
    """Return a model that runs `job.stored`, or else the ONNX file from `train_model`."""
    layout = FeatureLayout.from_input(job.seen, scaling)
    content = job.stored or train_model(layout)
    session = runtime.open_session(content)

    def forecast_origin(model_input: ModelInput) -> Outlook:
        samples = Samples(model_input, layout, np.array([len(model_input)]))
        scaled = session.run(None, build_inputs(samples))[0].reshape(1, model_input.steps)
        return Outlook(samples.invert_scaling(scaled.astype(float))[0])

    return Fitted(forecast_origin, summary, content)


def fit_per_origin_model(
    job: Job,
    summary: str,
    trainer: Trainer,
    build_features: Callable[[Samples], Float32Array] = features.build_origin_features,
    scaling: Scaling = "week",
    max_origin_count: int = MAX_ORIGIN_COUNT,
) -> Fitted:
    """Fit a model with one example per origin, and one output per step."""

    def train_model(layout: FeatureLayout) -> bytes:
        samples = select_training_windows(job, layout, max_origin_count)
        inputs, age = build_features(samples), np.linspace(1, 0, len(samples.origins))
        return trainer(
            TrainingExamples(inputs, samples.get_filled_outcome(), age, _compute_overlap(samples)),
            job,
        )

    return fit_onnx_model(
        job, summary, train_model, lambda samples: {"features": build_features(samples)}, scaling
    )


def fit_per_step_model(
    job: Job,
    summary: str,
    trainer: Trainer,
    build_features: Callable[[Samples, Rows], Float32Array] = features.build_step_features,
    scaling: Scaling = "day",
) -> Fitted:
    """Fit one single-output model for all steps, with the step among its features."""
    steps = job.seen.steps

    def train_model(layout: FeatureLayout) -> bytes:
        samples = select_training_windows(
            job, layout, MAX_ORIGIN_COUNT if job.stride > 1 else 4 * MAX_ORIGIN_COUNT
        )
        origin_count = len(samples.origins)
        # Subsample steps, not origins: the steps of one window are highly correlated.
        sampled_step_count = min(steps, MAX_CELL_COUNT // origin_count)
        shifts = np.random.default_rng(0).integers(steps, size=(origin_count, 1))
        step_offsets = (
            np.arange(sampled_step_count) * steps // sampled_step_count + shifts
        ) % steps
        outputs = samples.get_outcome(step_offsets)
        is_observed = ~np.isnan(outputs)
        age = np.broadcast_to(np.linspace(1, 0, origin_count)[:, None], is_observed.shape)
        inputs = build_features(samples, step_offsets)[is_observed]
        return trainer(
            TrainingExamples(
                inputs, outputs[is_observed], age[is_observed], _compute_overlap(samples)
            ),
            job,
        )

    def build_inputs(samples: Samples) -> dict[str, Float32Array]:
        return {"features": build_features(samples, np.arange(steps))[0]}

    return fit_onnx_model(job, summary, train_model, build_inputs, scaling)


def select_training_windows(job: Job, layout: FeatureLayout, max_origin_count: int) -> Samples:
    """Return the latest windows that end before the cutoff and are at least half observed."""
    model_input = job.seen
    earliest = max(1, min(layout.long_cycle, layout.max_lag, len(model_input) // 4))
    origins: Rows = np.arange(
        len(model_input), earliest - 1, -_select_origin_stride(job, layout, max_origin_count)
    )[::-1]
    origins = origins[origins + model_input.steps <= len(model_input)]
    observed_counts = np.concatenate([[0], np.cumsum(~np.isnan(model_input.target))])
    origins = origins[
        2 * (observed_counts[origins + model_input.steps] - observed_counts[origins])
        >= model_input.steps
    ]
    if len(origins) < 8:
        raise ValueError("there are too few complete windows to train on")
    return Samples(model_input, layout, origins[-max_origin_count:])


def _select_origin_stride(job: Job, layout: FeatureLayout, max_origin_count: int) -> int:
    """Return a stride that spreads origins over up to 50 weeks and covers every time of day."""
    if job.stride > 1 or layout.long_cycle == layout.short_cycle:
        return job.stride
    stride = max(1, min(len(job.seen), 50 * layout.long_cycle) // max_origin_count)
    while math.gcd(stride, layout.long_cycle) > 1:
        stride += 1
    return stride


def _compute_overlap(samples: Samples) -> float:
    return float(np.clip(samples.model_input.steps / np.median(np.diff(samples.origins)), 1, 8))
