"""Rotates Chronos-2's hidden state, so that it loses less when it is rounded to int8.

A few of the state's 768 values are far larger than the rest, and would set the rounding step for
all. A Hadamard rotation spreads them out, and the next layer's weights undo it (Ashkboos et al.,
2024, QuaRot). Normalising commutes with a rotation once its gains are moved into those weights, so
the model computes what it did before, at no extra cost.
"""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.zoo.pretrained.chronos_trim import (
    HEAD_COUNT,
    HIDDEN_SIZE,
    Tensor,
    TensorReader,
    get_layer_norm_gain,
)

ROTATION_BLOCK_SIZE = 256
"""The state is rotated in three blocks, as these matrices come in powers of two."""


def build_hadamard_matrix(size: int) -> Floats:
    """Return the normalised Hadamard matrix of `size`, which is orthogonal and symmetric."""
    index = np.arange(size)
    return np.asarray((-1.0) ** np.bitwise_count(index[:, None] & index) / np.sqrt(size))


def rotate_weights(read_tensor: TensorReader) -> TensorReader:
    """Return a reader of the rotated weights, under the same names.

    They require the encoder's blocks to normalise with unit gain, and the state to be rotated back
    after the last block.
    """

    def read_rotated(key: str) -> Tensor:
        weights = read_tensor(key).astype(float)
        name, _, part = key.rpartition(".")[0].rpartition(".")
        if part in ("q", "k", "v", "wi"):
            weights = _rotate_inputs(
                weights * get_layer_norm_gain(read_tensor, name), ROTATION_BLOCK_SIZE
            )
        elif part in ("o", "wo") or (name == "input_patch_embedding" and part != "hidden_layer"):
            weights = _rotate_outputs(weights, ROTATION_BLOCK_SIZE)
        elif part == "shared":
            weights = _rotate_inputs(weights, ROTATION_BLOCK_SIZE)
        # Attention only averages a head's values, so those can be rotated too.
        if part in ("v", "o"):
            weights = (_rotate_outputs if part == "v" else _rotate_inputs)(
                weights, HIDDEN_SIZE // HEAD_COUNT
            )
        return weights.astype(np.float32, order="C")

    return read_rotated


def _rotate_inputs(weights: Floats, size: int) -> Floats:
    return (weights.reshape(-1, size) @ build_hadamard_matrix(size)).reshape(weights.shape)


def _rotate_outputs(weights: Floats, size: int) -> Floats:
    return _rotate_inputs(weights.T, size).T
