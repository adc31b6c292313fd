"""Prunes the parts of Chronos-2 whose weights are near zero. This needs no data.

A fifth of the feed-forward units have near-zero weights, and the heads that attend across series
use few of their 64 query and key dimensions.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Floats

Tensor = npt.NDArray[np.float32]
TensorReader = Callable[[str], Tensor]
"""Reads a weight by its name in the checkpoint."""

HEAD_COUNT, HIDDEN_SIZE = 12, 768
PRUNING_THRESHOLD = 0.1
"""A unit is pruned if its weight norm is below this fraction of the 90th percentile."""
MAX_ENERGY_LOSS = 0.005
"""The share of the squared singular values that a layer's heads may lose."""


def prune_weights(read_tensor: TensorReader) -> TensorReader:
    """Return a reader of the pruned weights, under the same names."""

    @lru_cache(2)
    def prune_layer(name: str) -> dict[str, Tensor]:
        if name.endswith(".mlp"):
            return _prune_feed_forward(read_tensor, name)
        if name.endswith(".1.self_attention"):
            return _reduce_head_rank(read_tensor, name)
        return {}

    def read_pruned(key: str) -> Tensor:
        name, part = key.removesuffix(".weight").rpartition(".")[::2]
        return prune_layer(name)[part] if part in prune_layer(name) else read_tensor(key)

    return read_pruned


def get_layer_norm_gain(read_tensor: TensorReader, name: str) -> Floats:
    """Return the gain of the normalisation that precedes the layer `name`."""
    return read_tensor(f"{name.rpartition('.')[0]}.layer_norm.weight").astype(float)


def _prune_feed_forward(read_tensor: TensorReader, name: str) -> dict[str, Tensor]:
    input_weights, output_weights = (
        read_tensor(f"{name}.wi.weight"),
        read_tensor(f"{name}.wo.weight"),
    )
    norms = np.linalg.norm(
        input_weights * get_layer_norm_gain(read_tensor, name), axis=1
    ) * np.linalg.norm(output_weights, axis=0)
    # Matrix kernels work in blocks of 64 columns, so round up to a whole block at no cost.
    count = -(-np.count_nonzero(norms > PRUNING_THRESHOLD * np.quantile(norms, 0.9)) // 64) * 64
    kept_indices = np.sort(np.argsort(-norms, kind="stable")[:count])
    return {"wi": input_weights[kept_indices], "wo": output_weights[:, kept_indices]}


def _reduce_head_rank(read_tensor: TensorReader, name: str) -> dict[str, Tensor]:
    """Return query and key weights whose product is a low-rank approximation, per head."""
    q, k = (
        read_tensor(f"{name}.{part}.weight").reshape(HEAD_COUNT, -1, HIDDEN_SIZE) for part in "qk"
    )
    left, right = (np.linalg.qr((x * get_layer_norm_gain(read_tensor, name)).mT).R for x in (q, k))
    u, singular_values, vt = np.linalg.svd(left @ right.mT)
    tail = (singular_values**2).sum(axis=0)[::-1].cumsum()
    rank = -(-np.count_nonzero(tail > MAX_ENERGY_LOSS * tail[-1]) // 4) * 4
    root = np.sqrt(singular_values[:, :rank, None])
    factors = {"q": vt[:, :rank] @ right @ q / root, "k": u.mT[:, :rank] @ left @ k / root}
    # A singular vector's sign is arbitrary, and the file should be the same on every machine.
    sign = np.sign(factors["q"].sum(axis=-1, keepdims=True))
    return {
        part: (sign * x).reshape(-1, HIDDEN_SIZE).astype(np.float32) for part, x in factors.items()
    }
