"""Creates onnxruntime sessions in the calling process, without resource limits."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from castclaw_gui.forecasting.onnx.graph import PAIR_BOUND_KEY, GraphBuilder
from castclaw_gui.system.concurrency import get_thread_count
from castclaw_gui.system.errors import InvalidInputError

MIN_MULTITHREADED_BYTES = 10_000_000
"""A smaller model runs on one thread: starting more would take longer than the run."""


def create_session(model: bytes | Path) -> Any:
    """Return an onnxruntime session for `model` in this process."""
    if get_model_size(model) < MIN_MULTITHREADED_BYTES:
        return _create_inference_session(model, 1, uses_uint8=_has_int8_saturation(False))
    session = _create_inference_session(model, get_thread_count(), uses_uint8=False)
    if not _has_int8_saturation(PAIR_BOUND_KEY in session.get_modelmeta().custom_metadata_map):
        return session
    del session
    return _create_inference_session(model, get_thread_count(), uses_uint8=True)


def get_model_size(model: bytes | Path) -> int:
    """Return the size of `model` in bytes."""
    return len(model) if isinstance(model, bytes) else model.stat().st_size


def summarize_error(error: Exception) -> str:
    """Return the message of `error` on one line of at most 500 characters."""
    return " ".join(str(error).split())[:500]


def _create_inference_session(model: bytes | Path, thread_count: int, uses_uint8: bool) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = thread_count
    # Otherwise a file could pass our checks as ONNX, and be loaded in onnxruntime's own format.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # A spinning thread would take its core from the other runs and fits.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.x64quantprecision", str(int(uses_uint8)))
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base class
        raise InvalidInputError(f"The model cannot be loaded: {summarize_error(error)}") from error


@cache
def _has_int8_saturation(is_pair_bounded: bool) -> bool:
    """Return whether signed int8 products overflow here, as on x86 without VNNI.

    Unsigned products are exact everywhere, but are slower to load and to run.
    """
    graph = GraphBuilder()
    weights, scales = np.full((64, 64), 127, np.int8), np.ones(64, np.float32)
    if is_pair_bounded:
        # Any other pairing of inputs than 2k with 2k + 1 joins two weights of 127 in some column.
        is_small = np.random.default_rng(0).random((32, 64)) < 0.5
        weights[np.stack([is_small, ~is_small], axis=1).reshape(64, 64)] = 1
    product = graph.add_node("DynamicQuantizeMatMul", "x", weights, scales, domain="com.microsoft")
    probe = _create_inference_session(
        graph.to_bytes({"x": [8, 64]}, product), thread_count=1, uses_uint8=False
    )
    outputs = probe.run(None, {"x": np.ones((8, 64), np.float32)})[0]
    return not np.allclose(outputs, weights.sum(axis=0))
