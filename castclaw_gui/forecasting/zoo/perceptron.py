"""The mean of a few small neural networks, trained in NumPy so that they need no torch.

Each has two hidden layers beside a linear path, fitted by AdamW (Loshchilov and Hutter, 2019).
"""

import numpy as np

from castclaw_gui.forecasting.onnx.graph import GraphBuilder
from castclaw_gui.forecasting.zoo import training
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job
from castclaw_gui.forecasting.zoo.samples import Float32Array

NETWORK_COUNT = 3
HIDDEN_SIZE = 96
UPDATE_COUNT = 900
BATCH_SIZE = 192
LEARNING_RATE = 5e-3
WEIGHT_DECAY = 0.6


def fit_model(job: Job) -> Fitted:
    """Fit an ensemble of networks on the per-step features."""
    return training.fit_per_step_model(
        job, f"{NETWORK_COUNT} two-layer neural networks", train_model
    )


def train_model(examples: training.TrainingExamples, job: Job) -> bytes:
    """Train on `examples`, and return the ensemble as an ONNX model."""
    centre, spread = examples.inputs.mean(axis=0), examples.inputs.std(axis=0) + 0.1
    output_scale = np.float32(examples.outputs.std() or 1)
    x, y = (examples.inputs - centre) / spread, (examples.outputs / output_scale).astype(np.float32)
    weights1, bias1, weights2, bias2, output_weights, linear, bias = _optimize_weights(
        x, y[:, None], examples, job
    )
    graph = GraphBuilder()
    add_node = graph.add_node

    def add_dense_layer(x: str, weights: Float32Array, bias: str | Float32Array) -> str:
        return add_node("Add", add_node("MatMul", x, weights), bias)

    scaled = add_node("Div", add_node("Sub", "features", centre), spread)
    hidden = add_node(
        "Relu",
        add_dense_layer(
            add_node("Relu", add_dense_layer(scaled, weights1, bias1)), weights2, bias2
        ),
    )
    network_outputs = add_dense_layer(
        hidden,
        output_weights * output_scale,
        add_dense_layer(scaled, linear * output_scale, bias * output_scale),
    )
    result = add_node("ReduceMean", network_outputs, axes=[0], keepdims=0)
    return graph.to_bytes({"features": ["steps", len(centre)]}, result)


def _optimize_weights(
    x: Float32Array, y: Float32Array, examples: training.TrainingExamples, job: Job
) -> list[Float32Array]:
    rng, feature_count = np.random.default_rng(0), x.shape[1]
    shapes = [
        (feature_count, HIDDEN_SIZE),
        (1, HIDDEN_SIZE),
        (HIDDEN_SIZE, HIDDEN_SIZE),
        (1, HIDDEN_SIZE),
        (HIDDEN_SIZE, 1),
        (feature_count, 1),
        (1, 1),
    ]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    # The layers are views of one array, which the optimiser moves in a few operations.
    weights, momentum, variance = np.zeros((3, NETWORK_COUNT, ends[-1]), np.float32)
    layers = [
        w.reshape(-1, *s) for w, s in zip(np.split(weights, ends[:-1], axis=1), shapes, strict=True)
    ]
    weights1, bias1, weights2, bias2, output_weights, linear, bias = layers
    for layer, gain in ((weights1, 0.5), (weights2, 1), (output_weights, 0.1)):
        layer[:] = rng.normal(0, gain / np.sqrt(layer.shape[1]), layer.shape)
    sampling_weights = np.exp(-examples.age)
    decay = WEIGHT_DECAY * (examples.overlap * training.MAX_CELL_COUNT / len(x)) ** 0.5
    batches = rng.choice(
        len(x),
        (UPDATE_COUNT, NETWORK_COUNT, min(BATCH_SIZE, len(x))),
        p=sampling_weights / sampling_weights.sum(),
    )
    # Full-size operands and in-place results select NumPy's vectorised loops.
    zeros = np.zeros((*batches.shape[1:], HIDDEN_SIZE), np.float32)

    def apply_layer(inputs: Float32Array, matrix: Float32Array, bias: Float32Array) -> Float32Array:
        hidden: Float32Array = inputs @ matrix
        hidden += bias
        np.maximum(hidden, zeros, out=hidden)
        return hidden

    for update, batch in enumerate(batches):
        job.check()
        inputs = x.take(batch, axis=0)
        hidden1 = apply_layer(inputs, weights1, bias1)
        hidden2 = apply_layer(hidden1, weights2, bias2)
        error = hidden2 @ output_weights + inputs @ linear + bias - y[batch]
        if not job.seen.mean:
            error = np.clip(20 * error, -1, 1)
        gradient2 = error * output_weights.mT
        gradient2 *= hidden2 > 0
        gradient1 = gradient2 @ weights2.mT
        gradient1 *= hidden1 > 0
        gradients = (
            inputs.mT @ gradient1,
            gradient1.sum(axis=1),
            hidden1.mT @ gradient2,
            gradient2.sum(axis=1),
            hidden2.mT @ error,
            inputs.mT @ error,
            error.sum(axis=1),
        )
        gradient = (
            np.hstack([layer_gradient.reshape(NETWORK_COUNT, -1) for layer_gradient in gradients])
            / BATCH_SIZE
        )
        momentum += 0.1 * (gradient - momentum)
        variance += 0.01 * (gradient**2 - variance)
        rate = LEARNING_RATE * min(1, (update + 1) / 30) * (1 - update / UPDATE_COUNT)
        weights *= 1 - rate * decay
        weights -= rate * momentum / (np.sqrt(variance / (1 - 0.99 ** (update + 1))) + 1e-7)
    return layers
