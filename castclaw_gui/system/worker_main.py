"""The child's side of a worker process, and the message format that both sides use."""

import importlib
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, Any, Literal

from castclaw_gui.system.error_reporting import format_traceback
from castclaw_gui.system.garbage_collection import reduce_garbage_collection

MessageKind = Literal["post", "call", "run", "response", "started", "request", "result", "error"]
"""The parent sends the first four, and the child the others."""
HEADER_BYTES = 8

_requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
_reply_stream: IO[bytes]


def encode_message(kind: MessageKind, value: object) -> bytes:
    """Serialise a message. It only travels through a pipe, and is never stored."""
    return pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL)


def write_message(stream: IO[bytes], message: bytes) -> None:
    """Write message with its length prefix. Ignore a closed pipe, which the reader detects."""
    with suppress(OSError, ValueError):
        stream.write(len(message).to_bytes(HEADER_BYTES))
        stream.write(message)
        stream.flush()


def start_reader(
    stream: IO[bytes], on_message: Callable[[bytes], object], on_close: Callable[[], object]
) -> None:
    """Start a thread that passes each complete message to on_message, then calls on_close."""

    def read_messages() -> None:
        with suppress(OSError), stream:
            while size := int.from_bytes(stream.read(HEADER_BYTES)):
                message = stream.read(size)
                if len(message) == size:
                    on_message(message)
                del message
        on_close()

    threading.Thread(target=read_messages, name="castclaw-worker-reader", daemon=True).start()


def request_from_parent(request: object) -> Any:
    """Pass request to the `on_request` of the current call, and return its response."""
    write_message(_reply_stream, encode_message("request", request))
    return pickle.loads(_requests.get())[1]


def serve_requests(preload_module: str) -> None:
    """Run the parent's functions. Exit as soon as the parent does, even during a call."""
    global _reply_stream
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    reduce_garbage_collection()
    # Move both pipes off the standard descriptors, so that print and input cannot corrupt them.
    # Windows also cannot load a library while a thread is blocked on standard input itself.
    _reply_stream, request_stream = os.fdopen(os.dup(1), "wb"), os.fdopen(os.dup(0), "rb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    start_reader(request_stream, _requests.put, partial(os._exit, 0))
    importlib.import_module(preload_module)
    write_message(_reply_stream, encode_message("started", os.getpid()))
    while True:
        kind, function = pickle.loads(_requests.get())
        if kind == "run":
            function()
            return
        reply = _call_function(function)
        if kind == "call":
            write_message(_reply_stream, reply)
        del function, reply


def _call_function(function: Callable[[], object]) -> bytes:
    try:
        return encode_message("result", function())
    except Exception as error:
        # A traceback does not survive pickling.
        vars(error)["worker_traceback"] = f"In the child process: {format_traceback(error)}"
        return encode_message("error", error)
    finally:
        with suppress(OSError):
            sys.stdout.flush()
