"""Builds Chronos-2 (Ansari et al., 2025) as an int8 ONNX graph, straight from its weights.

The graph takes one group of series, the target first. `context` and `future` are series by
patches by 48: a patch's times, values and mask. It gives the target's future patches by
quantiles by 16. There is no batch, so one window can never attend to another.
"""

from typing import Any

import numpy as np
import numpy.typing as npt

from castclaw_gui.forecasting.onnx.graph import PAIR_BOUND_KEY, GraphBuilder
from castclaw_gui.forecasting.zoo.pretrained.chronos_rotation import (
    ROTATION_BLOCK_SIZE,
    build_hadamard_matrix,
    rotate_weights,
)
from castclaw_gui.forecasting.zoo.pretrained.chronos_trim import (
    HEAD_COUNT,
    HIDDEN_SIZE,
    Tensor,
    TensorReader,
    prune_weights,
)

LAYER_COUNT, PATCH_LENGTH = 12, 16
MAX_POSITION_COUNT = 8192 // PATCH_LENGTH + 1 + 64
MAX_COSINE = 0.6
"""The largest cosine between a token and a usual feed-forward unit that rounding keeps. On real
series it reaches 0.52 in the first layer, and 0.35 in the others."""
UNIT_SCALE = np.array(1, np.float32)
CONTRIB_DOMAIN: dict[str, Any] = {"domain": "com.microsoft"}


def build_graph(read_tensor: TensorReader) -> bytes:
    """Return the int8 ONNX model for the checkpoint that `read_tensor` reads."""
    return _ChronosBuilder(rotate_weights(prune_weights(read_tensor))).build_model()


def _make_int64_array(*values: int) -> npt.NDArray[np.int64]:
    return np.array(values, dtype=np.int64)


def _quantize_weights(weights: Tensor) -> tuple[npt.NDArray[np.int8], Tensor]:
    """Return `weights` as int8, inputs by outputs, and the scale of each output.

    The scale bounds the sum of each pair of inputs' weights too: see `PAIR_BOUND_KEY`.
    """
    pair_sums = weights[:, 0::2] + weights[:, 1::2]
    peaks = np.abs(np.hstack([weights, pair_sums])).max(axis=1)
    scales = np.maximum(peaks, 1e-12) / np.float32(127)
    return np.rint(weights.T / scales).astype(np.int8), scales


class _ChronosBuilder:
    """Adds Chronos-2's layers to a graph. The state is series by patches by HIDDEN_SIZE."""

    def __init__(self, read_tensor: TensorReader) -> None:
        self.read_tensor, self.graph = read_tensor, GraphBuilder()
        self.add_node = self.graph.add_node
        half = HIDDEN_SIZE // HEAD_COUNT // 2
        angles = np.outer(np.arange(MAX_POSITION_COUNT), 10_000.0 ** -(np.arange(half) / half))
        self.rotary_tables = [
            self.graph.add_constant(f(angles).astype(np.float32)) for f in (np.cos, np.sin)
        ]
        self.unit_gain = self.graph.add_constant(np.ones(HIDDEN_SIZE, np.float32))
        self.future_start = self.add_node("Neg", self.add_node("Shape", "future", start=1, end=2))

    def build_model(self) -> bytes:
        x = self.add_embedding()
        positions = self.add_position_ids(x)
        for layer in range(LAYER_COUNT):
            name, is_last = f"encoder.block.{layer}.layer", layer == LAYER_COUNT - 1
            x = self.add_time_attention(x, f"{name}.0", positions, is_last)
            x = self.add_group_attention(x, f"{name}.1")
            x = self.add_node("Add", x, self.add_feed_forward(x, f"{name}.2"))
        x = self.add_node(
            "Reshape",
            self.add_node("Gather", x, _make_int64_array(0)),
            _make_int64_array(-1, ROTATION_BLOCK_SIZE),
        )
        x = self.add_node(
            "MatMul", x, build_hadamard_matrix(ROTATION_BLOCK_SIZE).astype(np.float32)
        )
        x = self.add_node("Reshape", x, _make_int64_array(-1, HIDDEN_SIZE))
        x = self.add_layer_norm(x, self.read_tensor("encoder.final_layer_norm.weight"))
        result = self.add_node(
            "Reshape",
            self.add_residual_block(x, "output_patch_embedding", is_exact=True),
            _make_int64_array(-1, 21, PATCH_LENGTH),
        )
        shapes: dict[str, list[int | str]] = {
            name: ["series", f"{name}_patches", 3 * PATCH_LENGTH] for name in ("context", "future")
        }
        return self.graph.to_bytes(shapes, result, {PAIR_BOUND_KEY: "128"})

    def add_embedding(self) -> str:
        """Embed the context's patches, the separator, then the future's patches."""
        embeddings = self.add_residual_block(
            self.add_node("Concat", "context", "future", axis=1), "input_patch_embedding"
        )
        series = self.add_node("Shape", "context", end=1)
        shape = self.add_node("Concat", series, _make_int64_array(1, HIDDEN_SIZE), axis=0)
        separator = self.add_node("Expand", self.read_tensor("shared.weight")[1], shape)
        context = self.add_node(
            "Slice", embeddings, _make_int64_array(0), self.future_start, _make_int64_array(1)
        )
        return self.add_node("Concat", context, separator, self.slice_future(embeddings), axis=1)

    def slice_future(self, x: str, axis: int = 1) -> str:
        return self.add_node(
            "Slice",
            x,
            self.future_start,
            _make_int64_array(MAX_POSITION_COUNT),
            _make_int64_array(axis),
        )

    def add_position_ids(self, x: str) -> str:
        """Add each patch's index, as patches by series."""
        series, patches = (
            self.add_node("Shape", x, end=1),
            self.add_node("Shape", x, start=1, end=2),
        )
        indices = self.add_node(
            "Slice",
            _make_int64_array(*range(MAX_POSITION_COUNT))[:, None],
            _make_int64_array(0),
            patches,
        )
        return self.add_node("Expand", indices, series)

    def add_residual_block(self, x: str, name: str, is_exact: bool = False) -> str:
        def add_dense_layer(x: str, part: str) -> str:
            product = self.add_node("MatMul", x, self.read_tensor(f"{name}.{part}.weight").T)
            return self.add_node("Add", product, self.read_tensor(f"{name}.{part}.bias"))

        hidden = add_dense_layer(x, "hidden_layer")
        if is_exact:
            output = add_dense_layer(self.add_node("Relu", hidden), "output_layer")
        else:
            output = self.add_relu_linear(hidden, f"{name}.output_layer")
            output = self.add_node("Add", output, self.read_tensor(f"{name}.output_layer.bias"))
        return self.add_node("Add", output, add_dense_layer(x, "residual_layer"))

    def add_relu_linear(self, hidden: str, name: str) -> str:
        """Add a ReLU and a linear layer.

        Patches differ widely in magnitude, so each gets a separate scale. Quantising to uint8
        implements the ReLU.
        """
        add_node, float32 = self.add_node, np.float32
        peak = add_node("Max", add_node("ReduceMax", hidden, axes=[-1]), np.array(1e-12, float32))
        unit = add_node("Div", peak, np.array(255, float32))
        tokens = add_node("Flatten", hidden, axis=2)
        quantized = add_node(
            "QuantizeLinear", tokens, add_node("Reshape", unit, _make_int64_array(-1)), axis=0
        )
        quantized = add_node("Reshape", quantized, add_node("Shape", hidden))
        return add_node("Mul", self.add_linear(self.read_tensor(f"{name}.weight"), quantized), unit)

    def add_layer_norm(self, x: str, gain: str | Tensor) -> str:
        return self.add_node("SimplifiedLayerNormalization", x, gain, axis=-1, epsilon=1e-6)

    def add_quantization(self, x: str) -> list[str]:
        """Quantise `x` to uint8, and return the values, their scale and their zero point."""
        return self.graph.add_multi_output_node("DynamicQuantizeLinear", 3, x)

    def add_linear(
        self, weights: Tensor, x: str, scale: str | Tensor = UNIT_SCALE, zero_point: str = ""
    ) -> str:
        quantized_weights, scales = _quantize_weights(weights)
        return self.add_node(
            "MatMulIntegerToFloat",
            x,
            quantized_weights,
            scale,
            scales,
            zero_point,
            **CONTRIB_DOMAIN,
        )

    def add_feed_forward(self, x: str, name: str) -> str:
        """Add a feed-forward block.

        A normalised token bounds the hidden values, so the first product is quantised directly to
        uint8, which implements the ReLU.
        """
        input_weights, output_weights = (
            self.read_tensor(f"{name}.mlp.{part}.weight") for part in ("wi", "wo")
        )
        norms = np.linalg.norm(input_weights.astype(float), axis=1)
        # With steps in full proportion, a few huge units would set the scale of the second layer.
        step_sizes = (np.sqrt(norms * np.median(norms) * HIDDEN_SIZE) * MAX_COSINE / 255).astype(
            np.float32
        )
        quantized_weights, scales = _quantize_weights(input_weights)
        weights = quantized_weights, scales / step_sizes, np.zeros(len(step_sizes), np.int8)
        tokens = self.add_quantization(self.add_layer_norm(x, self.unit_gain))
        hidden = self.add_node(
            "QLinearMatMul", *tokens, *weights, UNIT_SCALE, np.array(0, np.uint8)
        )
        return self.add_linear(output_weights * step_sizes, hidden)

    def get_attention_weights(self, name: str, part: str) -> Tensor:
        return self.read_tensor(f"{name}.self_attention.{part}.weight")

    def add_attention(self, name: str, order: list[int], query: str, key: str, value: str) -> str:
        """Add attention along the first axis.

        `order` permutes the second axis, the heads, the first axis and a head's values into the
        state's order. The products read the heads without a transpose, which is faster than
        onnxruntime's attention operator.
        """
        add_node = self.add_node
        query, key, value = (
            add_node(
                "Reshape",
                x,
                _make_int64_array(0, -1, len(self.get_attention_weights(name, part)) // HEAD_COUNT),
            )
            for part, x in zip("qkv", (query, key, value), strict=True)
        )
        scores = add_node(
            "FusedMatMul", query, key, transBatchA=1, transBatchB=1, transB=1, **CONTRIB_DOMAIN
        )
        mixed = add_node(
            "FusedMatMul", add_node("Softmax", scores), value, transBatchB=1, **CONTRIB_DOMAIN
        )
        shape = add_node(
            "Concat", _make_int64_array(-1, HEAD_COUNT), add_node("Shape", mixed, start=1), axis=0
        )
        mixed = add_node("Transpose", add_node("Reshape", mixed, shape), perm=order)
        mixed = add_node("Reshape", mixed, _make_int64_array(0, 0, HIDDEN_SIZE))
        return add_node(
            "DynamicQuantizeMatMul",
            mixed,
            *_quantize_weights(self.get_attention_weights(name, "o")),
            **CONTRIB_DOMAIN,
        )

    def add_time_attention(self, x: str, name: str, positions: str, is_last: bool) -> str:
        tokens, *quantization = self.add_quantization(self.add_layer_norm(x, self.unit_gain))
        tokens = self.add_node("Transpose", tokens, perm=[1, 0, 2])

        def add_rotary_projection(part: str, tokens: str, positions: str) -> str:
            projected = self.add_linear(
                self.get_attention_weights(name, part), tokens, *quantization
            )
            return self.add_node(
                "RotaryEmbedding", projected, positions, *self.rotary_tables, **CONTRIB_DOMAIN
            )

        key = add_rotary_projection("k", tokens, positions)
        value = self.add_linear(self.get_attention_weights(name, "v"), tokens, *quantization)
        if is_last:
            # Nothing reads the context after this.
            x = self.slice_future(x)
            tokens, positions = self.slice_future(tokens, 0), self.slice_future(positions, 0)
        query = add_rotary_projection("q", tokens, positions)
        return self.add_node("Add", x, self.add_attention(name, [0, 2, 1, 3], query, key, value))

    def add_group_attention(self, x: str, name: str) -> str:
        tokens = self.add_quantization(self.add_layer_norm(x, self.unit_gain))
        projections = (
            self.add_linear(self.get_attention_weights(name, part), *tokens) for part in "qkv"
        )
        return self.add_node("Add", x, self.add_attention(name, [2, 0, 1, 3], *projections))
