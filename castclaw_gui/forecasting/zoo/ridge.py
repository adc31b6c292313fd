"""Ridge autoregressions over several lengths of history, averaged (after Lago et al., 2021)."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.onnx.graph import GraphBuilder
from castclaw_gui.forecasting.zoo import training
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job

TRAINING_LENGTHS = (364, 728, training.MAX_ORIGIN_COUNT)
"""In origins. Shorter ones have too few rows for a few hundred inputs."""
PENALTIES = np.logspace(-0.5, 3, 8)


def fit_model(job: Job) -> Fitted:
    """Fit ridge autoregressions with one output per step."""
    return training.fit_per_origin_model(job, "ridge autoregression", _train_model)


def _train_model(examples: training.TrainingExamples, job: Job) -> bytes:
    inputs, outputs = examples.inputs.astype(float), examples.outputs
    lengths = {min(length, len(inputs)) for length in TRAINING_LENGTHS}
    fits = [solve_ridge(inputs[-length:], outputs[-length:]) for length in sorted(lengths)]
    weights, bias = (
        np.array(sum(part) / len(part), np.float32) for part in zip(*fits, strict=True)
    )
    graph = GraphBuilder()
    result = graph.add_node("Gemm", "features", weights, bias)
    return graph.to_bytes({"features": ["origins", len(weights)]}, result)


def solve_ridge(inputs: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    """Return the weights and bias at the penalty with the lowest leave-one-out error."""
    x, y = inputs - inputs.mean(axis=0), outputs - outputs.mean(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(x.T @ x)
    rotated = x @ eigenvectors
    moments = rotated.T @ y

    def compute_leave_one_out_error(penalty: float) -> float:
        shrunk = rotated / (eigenvalues + penalty)
        leverage = (shrunk * rotated).sum(axis=1, keepdims=True) + 1 / len(x)
        return float(np.abs((y - shrunk @ moments) / (1 - leverage)).mean())

    weights = (
        eigenvectors / (eigenvalues + min(PENALTIES, key=compute_leave_one_out_error)) @ moments
    )
    return weights, outputs.mean(axis=0) - inputs.mean(axis=0) @ weights
