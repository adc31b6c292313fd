import hashlib
import os
import random
from concurrent.futures import CancelledError
from dataclasses import replace
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download

from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.onnx.hub_download import CHUNK_BYTES, download_weights
from castclaw_gui.system.errors import InvalidInputError
from tests.loopback import SocksHandler, create_certificate, serve_requests

CONTENT = random.Random(0).randbytes(3 * CHUNK_BYTES)
CARD = replace(
    model_store.load_cards()["chronos-2"],
    size=len(CONTENT),
    sha256=hashlib.sha256(CONTENT).hexdigest(),
)


def send_range(request):
    start = int(request.headers.get("Range", "bytes=0-")[6:-1])
    return 206 if start else 200, CONTENT[start:], ("Content-Length", len(CONTENT) - start)


@pytest.fixture
def fetch_weights(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_TOKEN", "test-token")
    monkeypatch.setattr(file_download, "time", SimpleNamespace(sleep=lambda _: None))

    def download_from(url, on_progress=lambda _: None):
        monkeypatch.setenv("HF_ENDPOINT", url)
        download_weights(CARD, tmp_path / "weights", on_progress)
        return (tmp_path / "weights").read_bytes()

    return download_from


def raise_cancelled(_):
    raise CancelledError


@pytest.mark.parametrize("respond", [send_range, lambda _: (200, CONTENT)])
def test_a_cancelled_download_resumes_even_if_the_range_is_ignored(fetch_weights, respond):
    with serve_requests(respond) as hub:
        with pytest.raises(CancelledError):
            fetch_weights(hub.url, raise_cancelled)
        assert fetch_weights(hub.url) == fetch_weights(hub.url) == CONTENT
    assert [r.headers["Range"] for r in hub.requests] == [None, f"bytes={CHUNK_BYTES}-"]


def test_a_dropped_connection_resumes(fetch_weights):
    def drop_after_one_chunk(request):
        status, content, length = send_range(request)
        return status, content[:CHUNK_BYTES], length

    byte_counts = []
    with serve_requests(drop_after_one_chunk) as hub:
        assert fetch_weights(hub.url, byte_counts.append) == CONTENT
    assert len(hub.requests) == 3
    assert byte_counts == [CHUNK_BYTES, 2 * CHUNK_BYTES, 3 * CHUNK_BYTES]


def test_a_request_has_the_token_no_telemetry_and_a_usable_timeout(fetch_weights, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        monkeypatch.setattr(constants, name, 10**12)
    with serve_requests(send_range) as hub:
        assert fetch_weights(hub.url) == CONTENT
    (request,) = hub.requests
    assert request.path == f"/amazon/chronos-2/resolve/{CARD.revision}/model.safetensors"
    assert request.headers["Authorization"] == "Bearer test-token"
    products = {part.split("/")[0] for part in request.headers["User-Agent"].split("; ")}
    assert products == {"unknown", "hf_hub", "python"}


@pytest.mark.parametrize("content", [CONTENT[::-1], CONTENT * 2, b"<html>"], ids=len)
def test_wrong_content_is_discarded(fetch_weights, tmp_path, content):
    with (
        serve_requests(lambda _: (200, content)) as hub,
        pytest.raises(InvalidInputError, match="hash"),
    ):
        fetch_weights(hub.url)
    assert not (tmp_path / "weights").exists()


def test_an_http_error_reports_its_status(fetch_weights):
    with (
        serve_requests(lambda _: (403, b"")) as hub,
        pytest.raises(InvalidInputError, match="status 403"),
    ):
        fetch_weights(hub.url)


def test_a_private_certificate_authority_is_trusted_through_ssl_cert_file(
    fetch_weights, monkeypatch, tmp_path
):
    certificate = create_certificate(tmp_path)
    with serve_requests(send_range, certificate) as hub:
        with pytest.raises(InvalidInputError, match="CERTIFICATE_VERIFY_FAILED"):
            fetch_weights(hub.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert fetch_weights(hub.url) == CONTENT


def test_a_download_goes_through_a_socks_proxy(fetch_weights, monkeypatch):
    with serve_requests(send_range) as hub, serve_requests(handler=SocksHandler) as proxy:
        proxy.target_port = hub.server_port
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_port}")
        assert fetch_weights(hub.url) == CONTENT
    assert len(proxy.requests) == 1
