import json

import pytest

from castclaw_gui.context import web_search
from castclaw_gui.system.errors import InvalidInputError
from tests.loopback import create_certificate, serve_requests


def apply_limiter(request):
    if not request.headers["Accept-Language"] or len(request.server.requests) > 4:
        return 429, b"Too Many Requests"
    return 200, json.dumps({"results": [{"url": "https://a.example", "title": "Fair"}]}).encode()


def test_searches_pass_the_limiter_until_its_quota_is_used():
    with serve_requests(apply_limiter) as server:
        assert [web_search.search_web(server.url, "load", 1)[0].text for _ in range(4)] == [
            "Fair."
        ] * 4
        with pytest.raises(InvalidInputError, match="four JSON searches an hour"):
            web_search.search_web(server.url, "load", 1)
    assert len(server.requests) == 5


def test_private_ca_is_trusted_through_ssl_cert_file(monkeypatch, tmp_path):
    certificate = create_certificate(tmp_path)
    with serve_requests(apply_limiter, certificate) as server:
        with pytest.raises(InvalidInputError, match="CERTIFICATE_VERIFY_FAILED"):
            web_search.search_web(server.url, "load", 1)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert web_search.search_web(server.url, "load", 1)[0].source == "https://a.example"
