"""Kernel ridge regression: a forecast from the past windows that resemble this one.

The kernel is linear plus Matérn 3/2. Half of the distance is measured along the directions that a
ridge regression finds useful (after Radhakrishnan et al., 2024: recursive feature machines).
"""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.onnx.graph import GraphBuilder
from castclaw_gui.forecasting.zoo import ridge, training
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job

PROJECTION_DIMENSION = 96
LINEAR_KERNEL_WEIGHT = 0.5
BLOCK_ROW_COUNT = 16
NOISE_VARIANCE = 0.05
AGE_NOISE_FACTOR = 4
"""The oldest window's additional noise, as a multiple of the newest window's noise."""


def fit_model(job: Job) -> Fitted:
    """Fit a kernel ridge regression with one output per step."""
    return training.fit_per_origin_model(job, "kernel ridge regression", train_model)


def train_model(examples: training.TrainingExamples, job: Job) -> bytes:
    """Train on `examples`, and return the ONNX model."""
    centre, mean = examples.inputs.mean(axis=0), examples.outputs.mean(axis=0)
    x, y = (examples.inputs - centre).astype(float), examples.outputs - mean
    projection = _compute_projection(x, y)
    # The points dominate the file size, so they are stored, and fitted, at half precision.
    stored_points = (x @ projection).astype(np.float16)
    points = stored_points.astype(float)
    gram = _compute_gram_matrix(points)

    def solve_weights(noise: Floats) -> Floats:
        job.check()
        matrix = gram.copy()
        matrix[np.diag_indices_from(matrix)] += noise
        # SciPy's Cholesky solver saves less time than importing it takes.
        return np.asarray(np.linalg.solve(matrix, y))

    noise = NOISE_VARIANCE * examples.overlap * (1 + AGE_NOISE_FACTOR * examples.age)
    weights = solve_weights(noise)
    if not job.seen.mean:
        # Down-weighting large residuals moves the forecast from the mean to the median.
        residuals = np.abs(weights).mean(axis=1) * noise + 1e-9
        weights = solve_weights(noise * np.clip(residuals / np.median(residuals), 0.5, 100))

    graph = GraphBuilder()
    add_node, float32 = graph.add_node, np.float32
    point = add_node("MatMul", add_node("Sub", "features", centre), projection.astype(float32))
    training_points = add_node("Cast", stored_points, to=1)
    distance = add_node("ReduceL2", add_node("Sub", training_points, point), axes=[1])
    similarity = add_node(
        "Mul",
        add_node("Add", distance, np.ones(1, float32)),
        add_node("Exp", add_node("Neg", distance)),
    )
    linear = add_node(
        "Gemm",
        point,
        (LINEAR_KERNEL_WEIGHT * points.T @ weights).astype(float32),
        mean.astype(float32),
    )
    result = add_node("Gemm", similarity, weights.astype(float32), linear, transA=1)
    return graph.to_bytes({"features": [1, len(centre)]}, result)


def _compute_gram_matrix(points: Floats) -> Floats:
    """Return the kernel of each pair of `points`, in blocks so that the temporaries stay small."""
    gram, squares = points @ points.T, (points**2).sum(axis=1)
    for start in range(0, len(gram), BLOCK_ROW_COUNT):
        rows = slice(start, start + BLOCK_ROW_COUNT)
        distances = np.sqrt(np.maximum(squares[rows, None] + squares - 2 * gram[rows], 0))
        gram[rows] = LINEAR_KERNEL_WEIGHT * gram[rows] + (1 + distances) * np.exp(-distances)
    return np.asarray(gram)


def _compute_projection(x: Floats, y: Floats) -> Floats:
    """Return the matrix that maps inputs to the kernel's space, where norms are about 1."""
    directions, singular_values, _ = np.linalg.svd(ridge.solve_ridge(x, y)[0], full_matrices=False)
    bases = (np.eye(x.shape[1]), (directions * np.sqrt(singular_values))[:, :PROJECTION_DIMENSION])
    combined = np.hstack(
        [basis / (np.sqrt(2 * ((x @ basis) ** 2).sum() / len(x)) or 1) for basis in bases]
    )
    projected = x @ combined
    return np.asarray(
        combined @ np.linalg.eigh(projected.T @ projected)[1][:, -PROJECTION_DIMENSION:]
    )
