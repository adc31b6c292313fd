"""Downloads a pretrained model's weights with the Hugging Face Hub's client."""

import hashlib
import io
import os
from collections.abc import Buffer, Callable
from pathlib import Path

from castclaw_gui.forecasting.onnx.model_store import ModelCard
from castclaw_gui.system.errors import InvalidInputError

MAX_TIMEOUT_SECONDS = 600
"""The client overflows on timeouts of over 24 days, which some machines set to mean "none"."""
CHUNK_BYTES = 1 << 20
"""Progress is reported, and cancellation is checked, after each chunk."""


class _ProgressFile(io.BufferedWriter):
    """A file opened for appending that passes its size to `on_write` after each write."""

    def __init__(self, path: Path, on_write: Callable[[int], None]) -> None:
        super().__init__(io.FileIO(path, "a"))
        self._on_write = on_write

    def write(self, buffer: Buffer, /) -> int:
        byte_count = super().write(buffer)
        self._on_write(self.tell())
        return byte_count


def download_weights(card: ModelCard, path: Path, on_progress: Callable[[int], None]) -> None:
    """Download the file of `card` to `path`, resuming after the bytes that `path` already holds.

    `on_progress` receives the byte count, and may raise to cancel. An interrupted download stays
    at `path`; one whose hash differs from `card.sha256` is deleted. Raises `InvalidInputError`.
    """
    try:
        if not path.exists() or path.stat().st_size < card.size:
            _append_remaining_bytes(card, path, on_progress)
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InvalidInputError(
            f"{card.title} could not be saved: {str(error.strerror).lower()}."
        ) from error
    except _OversizeError:
        sha256 = None
    if sha256 != card.sha256:
        path.unlink()
        raise InvalidInputError(
            f"The download of {card.title} has the wrong hash and was discarded; try again."
        )


class _OversizeError(Exception):
    """The server sent more than `card.size` bytes."""


def _append_remaining_bytes(
    card: ModelCard, path: Path, on_progress: Callable[[int], None]
) -> None:
    import httpx2
    from huggingface_hub import close_session, constants, errors, file_download, hf_hub_url
    from huggingface_hub.utils import (  # type: ignore[attr-defined]
        build_hf_headers,
        disable_progress_bars,
    )

    # The client reads its environment variables once, on import, into `constants`.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_SECONDS)
    constants.DOWNLOAD_CHUNK_SIZE = CHUNK_BYTES
    endpoint = (os.environ.get("HF_ENDPOINT") or constants.ENDPOINT).rstrip("/")

    def report_progress(byte_count: int) -> None:
        if byte_count > card.size:
            raise _OversizeError
        on_progress(byte_count)

    try:
        with _ProgressFile(path, report_progress) as file, disable_progress_bars():
            # `hf_hub_download` deletes a partial file when it stops, so it cannot resume later.
            # It also sends a HEAD request with HF_HUB_ETAG_TIMEOUT; the card makes that needless.
            file_download.http_get(
                hf_hub_url(card.repository, card.file, revision=card.revision, endpoint=endpoint),
                file,
                resume_size=file.tell(),
                # The response to a range request gives the length of the range only.
                expected_size=card.size if file.tell() else None,
                headers=build_hf_headers(),
            )
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        # The client's own errors are OSErrors without an errno.
        if isinstance(error, OSError) and error.errno and type(error).__module__ == "builtins":
            raise
        reason = str(error)
        if isinstance(error, errors.HfHubHTTPError):
            reason = f"status {error.response.status_code}"
        raise InvalidInputError(
            f"{card.title} could not be downloaded from {endpoint} ({reason}); try again to resume,"
            " or fetch it on another machine and bring the file with `castclaw models add`."
        ) from error
    finally:
        # The next download reads the proxy and certificate variables again.
        close_session()
