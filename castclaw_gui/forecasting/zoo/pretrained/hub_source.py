"""Downloads a checkpoint's two files from one commit of a Hugging Face Hub repository."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from castclaw_gui.forecasting.onnx.hub_download import MAX_TIMEOUT_SECONDS, download_weights
from castclaw_gui.forecasting.onnx.model_store import ModelCard
from castclaw_gui.forecasting.zoo.pretrained import hub_store
from castclaw_gui.forecasting.zoo.pretrained.hub_store import CONFIG_FILE, WEIGHTS_FILE
from castclaw_gui.system.errors import InvalidInputError

REPOSITORY_PATTERN = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def download_checkpoint(
    repository: str, directory: Path, on_progress: Callable[[int, int], None]
) -> None:
    """Download the main branch of `repository` to `directory`, resuming any partial weights there.

    `on_progress` receives the downloaded and the total byte count, and may raise to cancel.
    """
    card = _download_config(repository, directory / CONFIG_FILE)
    hub_store.read_pipeline_name(directory)
    partial_path = directory / f"{card.sha256[:12]}.partial"
    download_weights(card, partial_path, lambda byte_count: on_progress(byte_count, card.size))
    partial_path.replace(directory / WEIGHTS_FILE)
    for stale_path in directory.glob("*.partial"):
        stale_path.unlink()


def _download_config(repository: str, path: Path) -> ModelCard:
    """Save the configuration to `path`, and return a card that pins the same commit's weights."""
    import httpx2
    from huggingface_hub import close_session, constants, errors, get_session, hf_hub_url
    from huggingface_hub.file_download import get_hf_file_metadata
    from huggingface_hub.utils import (  # type: ignore[attr-defined]
        build_hf_headers,
        hf_raise_for_status,
    )

    constants.HF_HUB_DISABLE_TELEMETRY = True
    endpoint = (os.environ.get("HF_ENDPOINT") or constants.ENDPOINT).rstrip("/")
    timeout = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    try:
        url = hf_hub_url(repository, WEIGHTS_FILE, endpoint=endpoint)
        metadata = get_hf_file_metadata(url, timeout=timeout, endpoint=endpoint)
        revision, sha256 = metadata.commit_hash, metadata.etag or ""
        if not (revision and metadata.size and re.fullmatch(r"[0-9a-f]{64}", sha256)):
            raise ValueError("the response lacks the commit, the size or the SHA-256")
        url = hf_hub_url(repository, CONFIG_FILE, revision=revision, endpoint=endpoint)
        with get_session().stream(
            "GET", url, headers=build_hf_headers(), timeout=timeout, follow_redirects=True
        ) as response:
            hf_raise_for_status(response)
            content = next(response.iter_bytes(hub_store.MAX_CONFIG_BYTES), b"")
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        reason = str(error)
        if isinstance(error, errors.HfHubHTTPError):
            reason = f"status {error.response.status_code}"
        raise InvalidInputError(
            f"{repository} could not be downloaded from {endpoint} ({reason}). It needs"
            f" {CONFIG_FILE} and {WEIGHTS_FILE}, and HF_TOKEN if it is gated. With no network,"
            " bring its directory and run `castclaw models add` on it."
        ) from error
    finally:
        close_session()
    path.write_bytes(content)
    return ModelCard(
        name=repository,
        title=repository,
        publisher=repository.partition("/")[0],
        licence="",
        repository=repository,
        revision=revision,
        file=WEIGHTS_FILE,
        size=metadata.size,
        sha256=sha256,
        adds="",
    )
