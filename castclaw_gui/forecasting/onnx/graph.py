"""Builds and serialises ONNX graphs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy.typing as npt

if TYPE_CHECKING:
    import onnx

OPSET = 17
PAIR_BOUND_KEY = "castclaw.int8_pair_bound"
"""In a model's metadata if its int8 weights of inputs 2k and 2k + 1 add up to at most ±128. Without
VNNI, x86 adds two such products with uint8 values in 16 bits, which then cannot saturate."""


class TrustedModelBytes(bytes):
    """An ONNX file that CastClaw has just built. Once stored or read again, it is plain bytes."""


class GraphBuilder:
    """An ONNX graph under construction. Values are named by strings; arrays become constants."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add_constant(self, array: npt.NDArray[Any]) -> str:
        """Add `array` as an initializer, and return its name."""
        from onnx import numpy_helper

        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def add_node(self, op_type: str, *inputs: str | npt.NDArray[Any], **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        return self.add_multi_output_node(op_type, 1, *inputs, **attributes)[0]

    def add_multi_output_node(
        self, op_type: str, output_count: int, *inputs: str | npt.NDArray[Any], **attributes: Any
    ) -> list[str]:
        """Add a node with `output_count` outputs, and return their names."""
        from onnx import helper

        names = [name if isinstance(name, str) else self.add_constant(name) for name in inputs]
        outputs = [f"v{len(self._nodes)}" + "_" * k for k in range(output_count)]
        self._nodes.append(helper.make_node(op_type, names, outputs, **attributes))
        return outputs

    def to_bytes(
        self,
        inputs: Mapping[str, Sequence[int | str]],
        result: str,
        metadata: Mapping[str, str] | None = None,
    ) -> bytes:
        """Serialise the model, with `result` as its one output, "forecast".

        `inputs` maps each input's name to its shape. Inputs and output are float32.
        """
        from onnx import TensorProto, helper

        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [result], ["forecast"])],
            "forecaster",
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
                for name, shape in inputs.items()
            ],
            [helper.make_tensor_value_info("forecast", TensorProto.FLOAT, None)],
            self._constants,
        )
        versions = {"": OPSET, "ai.onnx.ml": 3, "com.microsoft": 1}
        domains = sorted({"", *(node.domain for node in self._nodes)})
        opsets = [helper.make_opsetid(domain, versions[domain]) for domain in domains]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        helper.set_model_props(model, dict(metadata or {}))
        return TrustedModelBytes(model.SerializeToString())
