"""Stores the installed ONNX files, and reads the cards of the downloadable models."""

import threading
import tomllib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from castclaw_gui.forecasting.onnx import runtime, sandbox
from castclaw_gui.system import paths
from castclaw_gui.system.atomic_write import write_atomically
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.hashing import compute_file_sha256, compute_sha256
from castclaw_gui.system.paths import MODEL_CARD_DIRECTORY

DEFAULT_MODEL = "chronos-2"

_sessions: dict[str, tuple[tuple[str, bool], Any]] = {}
"""One session per model name, with its cache key. All engines of the process share it."""
_sessions_lock = threading.Lock()


@dataclass(frozen=True)
class ModelCard:
    """The source, licence and checksum of a pretrained model."""

    name: str
    title: str
    publisher: str
    licence: str
    repository: str
    revision: str
    file: str
    size: int
    sha256: str
    adds: str
    """What a user gains by fetching it."""


def load_cards() -> dict[str, ModelCard]:
    """Return the card of each downloadable model, by name."""
    texts = (
        file.read_text(encoding="utf-8") for file in sorted(MODEL_CARD_DIRECTORY.glob("*.toml"))
    )
    return {card.name: card for card in (ModelCard(**tomllib.loads(text)) for text in texts)}


def get_model_path(name: str) -> Path:
    """Return the path of the model `name`, whether or not it is installed."""
    return paths.get_home_directory() / "models" / f"{name}.onnx"


def list_model_names() -> list[str]:
    """Return the sorted names of the installed models."""
    return sorted(file.stem for file in (paths.get_home_directory() / "models").glob("*.onnx"))


def save_model(name: str, content: bytes) -> None:
    """Install `content` as `name`. Keep a replaced file under its hash, for older projects."""
    if (
        name in list_model_names()
        and (previous_content := get_model_path(name).read_bytes()) != content
    ):
        _get_replaced_directory().mkdir(exist_ok=True)
        write_atomically(
            _get_replaced_directory() / f"{compute_sha256(previous_content)}.onnx", previous_content
        )
    write_atomically(get_model_path(name), content)


def read_replaced_model(sha256: str | None) -> bytes | None:
    """Return the replaced ONNX file whose hash is `sha256`, or None."""
    files = (file for file in _get_replaced_directory().glob("*.onnx") if file.stem == sha256)
    return next((file.read_bytes() for file in files), None)


def _get_replaced_directory() -> Path:
    return paths.get_home_directory() / "models" / "replaced"


def describe_installation(name: str) -> str:
    """Return the instruction for installing the model `name`."""
    if name in load_cards():
        return f"run `castclaw models fetch {name}`"
    return "run `castclaw models add` with its ONNX file or its directory"


def _require_model_path(name: str) -> Path:
    if name not in list_model_names():
        raise InvalidInputError(
            f"The model {name} is not on this machine; {describe_installation(name)}."
        )
    return get_model_path(name)


def read_model(name: str) -> bytes:
    """Return the ONNX file of `name`. Raise InvalidInputError if it is not installed."""
    return _require_model_path(name).read_bytes()


def preload_default_model(models: Collection[str] = ()) -> None:
    """Start loading `DEFAULT_MODEL` if it is installed, unless the chosen `models` omit it."""

    def load_session() -> None:
        # The model's first use meets the same error, and reports it.
        with suppress(Exception):
            sandbox.start_process()
            get_session(DEFAULT_MODEL, None)

    is_chosen = not models or {DEFAULT_MODEL, "foundation"} & set(models)
    if is_chosen and DEFAULT_MODEL in list_model_names():
        threading.Thread(target=load_session, name="castclaw-preload", daemon=True).start()


def get_session(name: str, embedded: bytes | None) -> tuple[Any, str]:
    """Return a session and the SHA-256 of `embedded`, or else of the installed model `name`."""
    if embedded:
        sha256 = compute_sha256(embedded)
    else:
        path = _require_model_path(name)
        sha256 = compute_file_sha256(path)
    # A session on a path may reload it after the file has been replaced.
    cache_key = sha256, bool(embedded)
    with _sessions_lock:
        if name not in _sessions or _sessions[name][0] != cache_key:
            _sessions[name] = cache_key, runtime.open_session(embedded or get_model_path(name))
        return _sessions[name][1], sha256
