"""Installs models: a pretrained one from its publisher, a checkpoint, or a user's ONNX file."""

import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from castclaw_gui.forecasting.onnx import model_store, runtime, sandbox
from castclaw_gui.forecasting.onnx.hub_download import download_weights
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.forecasting.zoo.pretrained import (
    chronos,
    chronos_graph,
    custom,
    hub,
    hub_source,
    hub_store,
)
from castclaw_gui.forecasting.zoo.pretrained.chronos_trim import Tensor
from castclaw_gui.system.errors import InvalidInputError

ProgressCallback = Callable[[int, int], None]
"""Receives the downloaded and the total byte count."""

MAX_MODEL_BYTES = 900_000_000
"""The maximum size of an ONNX file, so that a project can embed it."""


def fetch_model(
    name: str, on_progress: ProgressCallback, cancel: threading.Event | None = None
) -> Path:
    """Download and verify the pinned weights, install them as ONNX, and return that path."""
    from safetensors import safe_open

    card = model_store.load_cards().get(name)
    if card is None:
        raise InvalidInputError(
            f"{name} cannot be fetched; choose from {', '.join(model_store.load_cards())}, or give"
            " a repository, such as amazon/chronos-3-small."
        )
    check_cancelled = partial(_check_cancelled, cancel)

    def report_progress(byte_count: int) -> None:
        on_progress(byte_count, card.size)
        check_cancelled()

    # The file is kept after a failure, so that the next call resumes.
    weights_path = _ensure_directory(name) / f"{name}-{card.sha256[:12]}.partial"
    download_weights(card, weights_path, report_progress)
    with safe_open(weights_path, "numpy") as file:

        def read_tensor(key: str) -> Tensor:
            check_cancelled()
            return np.asarray(file.get_tensor(key), np.float32)

        content = chronos_graph.build_graph(read_tensor)
    chronos.validate_session(runtime.open_session(content))
    check_cancelled()
    model_store.save_model(name, content)
    weights_path.unlink()
    return model_store.get_model_path(name)


def _check_cancelled(cancel: threading.Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError


def resolve_checkpoint_name(source: str, name: str | None = None) -> str:
    """Return the model name of a checkpoint: `name`, or else the last part of `source`."""
    default_name = source.rpartition("/")[2].lower()
    name = _normalize_name(name or default_name + "-torch" * (default_name == "chronos-2"))
    if name in model_store.list_model_names():
        raise _create_conflict_error(name, model_store.get_model_path(name))
    return name


def fetch_checkpoint(
    repository: str,
    on_progress: ProgressCallback,
    cancel: threading.Event | None = None,
    name: str | None = None,
    replace_existing: bool = False,
) -> str:
    """Download a `chronos-forecasting` model from the Hub, install it, and return its name."""
    if not hub_source.REPOSITORY_PATTERN.fullmatch(repository):
        raise InvalidInputError(
            f'"{repository}" is not a repository; expected OWNER/NAME, such as'
            " amazon/chronos-3-small."
        )

    def report_progress(byte_count: int, total_byte_count: int) -> None:
        on_progress(byte_count, total_byte_count)
        _check_cancelled(cancel)

    name = resolve_checkpoint_name(repository, name)
    with _stage_checkpoint(name, cancel, replace_existing) as staging_directory:
        hub_source.download_checkpoint(repository, staging_directory, report_progress)
    return name


def _add_checkpoint(directory: Path, name: str | None, cancel: threading.Event | None) -> str:
    hub_store.read_pipeline_name(directory)
    if not (directory / hub_store.WEIGHTS_FILE).is_file():
        raise InvalidInputError(
            f"{directory} has no {hub_store.WEIGHTS_FILE}; pickled or sharded weights and adapters"
            " are not loaded."
        )
    name = resolve_checkpoint_name(directory.resolve().name, name)
    with _stage_checkpoint(name, cancel, replace_existing=False) as staging_directory:
        for file_name in (hub_store.CONFIG_FILE, hub_store.WEIGHTS_FILE):
            shutil.copyfile(directory / file_name, staging_directory / file_name)
    return name


@contextmanager
def _stage_checkpoint(
    name: str, cancel: threading.Event | None, replace_existing: bool
) -> Iterator[Path]:
    """Yield a directory to fill, then validate its checkpoint and install it as `name`."""
    if not hub_store.has_library():
        raise InvalidInputError(f"{name} needs torch; {hub_store.EXTRA_INSTRUCTION}.")
    directory, staging_directory = map(hub_store.get_directory, (name, f".{name}"))
    try:
        staging_directory.mkdir(parents=True, exist_ok=True)
        yield staging_directory
        if name in hub_store.list_model_names() and not replace_existing:
            hashes = set(map(hub_store.compute_checkpoint_hash, (directory, staging_directory)))
            if len(hashes) > 1:
                raise _create_conflict_error(name, directory)
        hub.validate_checkpoint(staging_directory, partial(_check_cancelled, cancel))
        directory.mkdir(exist_ok=True)
        # The weights move last, since their presence marks a model as installed.
        for file_name in (hub_store.CONFIG_FILE, hub_store.WEIGHTS_FILE):
            (staging_directory / file_name).replace(directory / file_name)
    except OSError as error:
        raise InvalidInputError(
            f"{name} could not be installed: {str(error.strerror).lower()}."
        ) from error
    finally:
        # A partial download is kept, so that the next call resumes.
        if not any(staging_directory.glob("*.partial")):
            shutil.rmtree(staging_directory, ignore_errors=True)


def add_model(path: Path, name: str | None = None, cancel: threading.Event | None = None) -> str:
    """Validate and install the ONNX file or checkpoint directory `path`, and return its name."""
    try:
        if path.is_dir():
            return _add_checkpoint(path, name, cancel)
        if not path.is_file():
            raise InvalidInputError(f"{path} is not a file or a directory.")
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InvalidInputError(
                f"{path} is larger than {MAX_MODEL_BYTES // 10**6} MB, the limit for a model."
            )
        content = path.read_bytes()
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {str(error.strerror).lower()}.") from error
    try:
        session = runtime.open_session(content)
        if [port.name for port in session.get_inputs()] == ["context", "future"]:
            chronos.validate_session(session)
            name = "chronos-2"
        else:
            custom.validate_session(session)
            name = _resolve_name(name or path.stem, content)
    finally:
        sandbox.stop_process()
    _ensure_directory(name)
    model_store.save_model(name, content)
    return name


def _normalize_name(requested_name: str) -> str:
    name = re.sub(r"[^\w-]+", "-", requested_name.lower()).strip("-")[:60]
    if not name or name in model_registry.RESERVED_NAMES:
        raise InvalidInputError(
            f'A model cannot be called "{requested_name}"; give another name with --name.'
        )
    return name


def _create_conflict_error(name: str, path: Path) -> InvalidInputError:
    return InvalidInputError(
        f"Another model is called {name}; give another name with --name, or delete {path} first."
    )


def _resolve_name(requested_name: str, content: bytes) -> str:
    name = _normalize_name(requested_name)
    if name in hub_store.list_model_names():
        raise _create_conflict_error(name, hub_store.get_directory(name))
    if (
        name in model_store.list_model_names()
        and model_store.get_model_path(name).read_bytes() != content
    ):
        raise _create_conflict_error(name, model_store.get_model_path(name))
    return name


def _ensure_directory(name: str) -> Path:
    directory = model_store.get_model_path(name).parent
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InvalidInputError(
            f"{directory} cannot be written: {str(error.strerror).lower()}."
        ) from error
    return directory
