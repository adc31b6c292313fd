import json

import pytest

from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.llm.ollama_server import normalize_host
from tests.loopback import create_certificate, serve_requests

THINKING = {"thinker:4b": ["completion", "thinking"]}


def simulate_ollama(version, capabilities, thinking_tokens=1000, can_disable_thinking=True):
    """Return a responder that behaves as Ollama `version` does with a thinking model."""

    def build_reply(path, body):
        if path == "/api/version":
            return {"version": ".".join(map(str, version))}
        if path == "/api/show":
            return {"capabilities": capabilities[body["model"]]}
        if path == "/api/tags":
            models = [
                {"model": name, "digest": name} | ({"capabilities": c} if version > (0, 30) else {})
                for name, c in capabilities.items()
            ]
            return {"models": models}
        is_off = body.get("think") is False and can_disable_thinking
        if not is_off and body["options"]["num_predict"] < thinking_tokens:
            message = {"role": "assistant", "content": "", "thinking": "Let me see"}
            return {"message": message, "done": True, "done_reason": "length"}
        content = "It is 1." if is_off and version < (0, 31, 2) else '{"a": 1}'
        return {"message": {"role": "assistant", "content": content}, "done": True}

    return lambda r: (200, json.dumps(build_reply(r.path, json.loads(r.body or "{}"))).encode())


def ask_model(model):
    return model.request_json("Hello", {"type": "object"}, lambda reply: reply["a"], None)[0]


def list_chats(server):
    return [json.loads(r.body) for r in server.requests if r.path == "/api/chat"]


@pytest.mark.parametrize(
    ("version", "can_disable_thinking", "expected"),
    [
        ((0, 40, 0), True, [False, False]),
        ((0, 31, 2), True, [False, False]),
        ((0, 31, 1), True, [None, None]),
        ((0, 24, 0), True, [None, None]),
        ((0, 40, 0), False, [False, False, False]),
    ],
)
def test_a_thinking_model_answers(monkeypatch, version, can_disable_thinking, expected):
    with serve_requests(simulate_ollama(version, THINKING, 1000, can_disable_thinking)) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        model = LanguageModel(None)
        assert (ask_model(model), ask_model(model), model.take_notices()) == (1, 1, ())
    assert [chat.get("think") for chat in list_chats(server)] == expected


def test_a_model_that_never_stops_thinking_is_reported(monkeypatch):
    with serve_requests(simulate_ollama((0, 40, 0), THINKING, 10**6, False)) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        model = LanguageModel(None)
        assert ask_model(model) is ask_model(model) is None
    (notice,) = model.take_notices()
    assert "all its tokens on thinking" in notice and len(list_chats(server)) == 2


@pytest.mark.parametrize("version", [(0, 24, 0), (0, 40, 0)])
def test_only_models_that_can_chat_are_offered(monkeypatch, version):
    capabilities = {
        "vectors:1b": ["embedding"],
        "painter:2b": ["image"],
        "embedded:1b": ["completion"],
    }
    with serve_requests(simulate_ollama(version, capabilities)) as server:
        monkeypatch.setenv("OLLAMA_HOST", f"'{server.url}'")
        assert LanguageModel(None).list_installed_models() == ("embedded:1b",)
        assert "no local chat model vectors:1b" in LanguageModel("vectors:1b").get_status().text


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("", "127.0.0.1"),
        (' "0.0.0.0:8080" ', "127.0.0.1:8080"),
        ("'http://localhost:1'", "http://localhost:1"),
        ("::", "127.0.0.1"),
        ("[::]:8080", "127.0.0.1:8080"),
        (":8080", "127.0.0.1:8080"),
        ("::1", "[::1]"),
        ("https://::1", "https://[::1]"),
        ("0.0.0.0.example.invalid", "0.0.0.0.example.invalid"),
    ],
)
def test_the_servers_spellings_of_a_host_are_normalized(host, expected):
    assert normalize_host(host) == expected


def test_private_ca_is_trusted_through_ssl_cert_file(monkeypatch, tmp_path):
    certificate = create_certificate(tmp_path)
    with serve_requests(simulate_ollama((0, 40, 0), THINKING), certificate) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        assert "is not trusted" in LanguageModel(None).get_status().text
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
        assert "cannot be loaded" in LanguageModel(None).get_status().text
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert ask_model(LanguageModel(None)) == 1
