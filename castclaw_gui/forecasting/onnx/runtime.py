"""Selects where an ONNX model runs: in this process if trusted, otherwise in the sandbox."""

from pathlib import Path
from typing import Any

from castclaw_gui.forecasting.onnx import local_session, sandbox
from castclaw_gui.forecasting.onnx.graph import TrustedModelBytes


def open_session(model: bytes | Path) -> Any:
    """Return a CPU session. A path is an installed model, whose operators were validated then."""
    if isinstance(model, TrustedModelBytes):
        return local_session.create_session(model)
    return sandbox.SandboxSession(model)
