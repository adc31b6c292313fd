"""Runs untrusted ONNX files in a worker process with CPU time and memory limits.

Static analysis cannot bound a graph's cost: shapes can be computed, and one operator can loop
indefinitely. onnxruntime has no limit that applies inside an operator, or while it loads a model.
"""

import itertools
import subprocess
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from castclaw_gui.forecasting.onnx import local_session
from castclaw_gui.system.concurrency import get_thread_count
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.worker_process import LimitExceededError, ResourceLimits, WorkerProcess

BASE_CPU_SECONDS, CPU_SECONDS_PER_MB = 10, 1
"""Of processor time, to load a model or to run it once."""
BASE_MEMORY_BYTES, MEMORY_BYTES_PER_MODEL_BYTE = 2 * 10**9, 4
"""Of memory, for all the models that are loaded."""
MAX_TENSOR_SIZE = 10_000_000
"""The maximum element count of an input or an output."""
WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_MMAP_THRESHOLD_": "131072"}
"""With a fixed threshold, glibc releases the copies of the weights that loading a model frees."""
FILE_ACCESS_OPERATORS = {"EPContext", "StringNormalizer"}
"""The operators that take the name of a file, or of a locale, which can be a path."""


class TensorInfo(NamedTuple):
    """The name, type and shape of a model's input or output."""

    name: str
    type: str
    shape: list[int | str | None]


class SandboxSession:
    """A proxy for an onnxruntime session in the sandbox. It survives a worker restart."""

    _ids = itertools.count()

    def __init__(self, model: bytes | Path) -> None:
        self.session_id, self.model, self.size = (
            next(self._ids),
            model,
            local_session.get_model_size(model),
        )
        weakref.finalize(self, _sandbox.released_ids.append, self.session_id)
        self._inputs, self._outputs = _sandbox.send_request(self, None)

    def get_inputs(self) -> list[TensorInfo]:
        """Return the model's inputs."""
        return list(self._inputs)

    def get_outputs(self) -> list[TensorInfo]:
        """Return the model's outputs."""
        return list(self._outputs)

    def run(self, output_names: list[str] | None, feed: dict[str, Any]) -> Any:
        """Run the model on `feed`. Return the outputs in `output_names`, or else the first."""
        return _sandbox.send_request(self, (output_names, feed))

    def run_batch(self, feeds: list[dict[str, Any]]) -> Any:
        """Return the first output for each of `feeds`, which are run separately on all cores."""
        return _sandbox.send_request(self, feeds)


class SandboxProcess:
    """The worker process that holds every untrusted model. It starts on first use."""

    def __init__(self) -> None:
        self.released_ids: list[int] = []
        self.lock = threading.Lock()
        self._worker = WorkerProcess(
            __name__, environment=WORKER_ENVIRONMENT, output=subprocess.DEVNULL
        )
        self._sizes: dict[int, int] = {}

    def send_request(self, session: SandboxSession, request: object) -> Any:
        """Execute `request` on `session`, loading its model if necessary.

        Raise InvalidInputError if the model is rejected, fails or exceeds a limit.
        """
        with self.lock:
            self.start()
            released_ids = [self.released_ids.pop() for _ in range(len(self.released_ids))]
            model = None if session.session_id in self._sizes else session.model
            self._sizes = {
                session_id: size
                for session_id, size in self._sizes.items()
                if session_id not in released_ids
            }
            self._sizes[session.session_id] = session.size
            limits = ResourceLimits(
                cpu_seconds=BASE_CPU_SECONDS + CPU_SECONDS_PER_MB * session.size // 10**6,
                memory_bytes=BASE_MEMORY_BYTES
                + MEMORY_BYTES_PER_MODEL_BYTE * sum(self._sizes.values()),
            )
            try:
                function = partial(
                    _handle_request,
                    released_ids,
                    session.session_id,
                    model,
                    request,
                )
                return self._worker.call(function, limits)
            except InvalidInputError:
                del self._sizes[session.session_id]
                raise
            except LimitExceededError as error:
                excess = (
                    f"computed for over {limits.cpu_seconds} seconds"
                    if error.resource == "cpu_seconds"
                    else f"took over {limits.memory_bytes / 1e9:.1f} GB"
                )
                raise InvalidInputError(f"The model {excess}, and was ended.") from None
            except Exception as error:  # an untrusted model can make the worker raise anything
                self.close()
                raise InvalidInputError(
                    "The process that runs the model ended unexpectedly."
                ) from error

    def start(self) -> None:
        """Start the worker unless it is started, without waiting for it. Hold `lock` to call it."""
        if not self._worker.is_started:
            self._sizes = {}
            self._worker.start()

    def close(self) -> None:
        """Terminate the worker."""
        self._worker.close()


_sandbox = SandboxProcess()
_worker_sessions: dict[int, Any] = {}


def start_process() -> None:
    """Start the worker ahead of its first use."""
    with _sandbox.lock:
        _sandbox.start()


def stop_process() -> None:
    """Terminate the worker to free its memory. The next use of a session restarts it."""
    with _sandbox.lock:
        _sandbox.close()


def _handle_request(
    released_ids: list[int],
    session_id: int,
    model: bytes | Path | None,
    request: Any,
) -> object:
    """Return the outputs of `request`, or the tensor descriptions if it is None.

    A list is a batch of feeds. Runs in the worker. The model is unloaded on error.
    """
    for released_id in released_ids:
        _worker_sessions.pop(released_id, None)
    if isinstance(model, bytes):
        _reject_file_access(model)
    session = (
        _worker_sessions.pop(session_id) if model is None else local_session.create_session(model)
    )
    if isinstance(request, list):
        with ThreadPoolExecutor(get_thread_count()) as executor:
            result = list(executor.map(lambda f: _compute_outputs(session, None, f)[0], request))
    else:
        result = _compute_outputs(session, *request) if request else _describe_tensors(session)
    _worker_sessions[session_id] = session
    return result


def _describe_tensors(session: Any) -> list[list[TensorInfo]]:
    groups = session.get_inputs(), session.get_outputs()
    return [
        [TensorInfo(tensor.name, tensor.type, tensor.shape) for tensor in group] for group in groups
    ]


def _compute_outputs(
    session: Any, output_names: list[str] | None, feed: dict[str, Any]
) -> list[Any]:
    try:
        outputs: list[Any] = session.run(output_names or [session.get_outputs()[0].name], feed)
    except Exception as error:  # onnxruntime's errors share no narrower base class
        raise InvalidInputError(
            f"The model failed to run: {local_session.summarize_error(error)}"
        ) from error
    for output in outputs:
        if not isinstance(output, np.ndarray) or output.dtype.kind not in "iuf":
            raise InvalidInputError("The model's forecast is not an array of numbers.")
        if output.size > MAX_TENSOR_SIZE:
            raise InvalidInputError(f"The model's forecast has over {MAX_TENSOR_SIZE:,} values.")
    return outputs


def _reject_file_access(content: bytes) -> None:
    import onnx
    from google.protobuf.message import DecodeError, Message

    try:
        messages: list[Message] = [onnx.load_model_from_string(content)]
    except DecodeError as error:
        raise InvalidInputError("The model is not an ONNX file.") from error
    while messages:
        message = messages.pop()
        if isinstance(message, onnx.TensorProto):
            if message.data_location == message.EXTERNAL or message.external_data:
                raise InvalidInputError(
                    "The model keeps weights in other files; export it as one file."
                )
            continue
        if isinstance(message, onnx.NodeProto) and message.op_type in FILE_ACCESS_OPERATORS:
            raise InvalidInputError(
                f"The model uses {message.op_type}, which can open other files."
            )
        for field, value in message.ListFields():
            if field.message_type:
                messages.extend([value] if isinstance(value, Message) else value)
