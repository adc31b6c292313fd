"""A scripted Ollama server on a free loopback port, and the real one where it is running."""

import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from castclaw_gui.llm.language_model import LanguageModel


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.server.redirect:
            self.send_response(307)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
        else:
            self.send([{"models": self.server.models}])

    def do_POST(self):
        script = self.server
        script.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if script.silent:
            script.reached.set()
            self.rfile.read(1)
            script.hung_up.set()
            return
        reply = script.first.pop(0) if script.first else script.reply
        reply = reply if isinstance(reply, str) else json.dumps(reply)
        chunks = [reply[index : index + 3] for index in range(0, len(reply), 3)]
        lines = [{"message": {"role": "assistant", "content": chunk}} for chunk in chunks]
        lines.append({"message": {"role": "assistant"}, "done": True})
        self.send(script.lines or lines)

    def send(self, lines):
        self.send_response(200)
        self.end_headers()
        for line in lines:
            self.wfile.write(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n")

    def log_message(self, *_):
        pass


@contextmanager
def serve_scripted_ollama():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as script:
        script.models = [{"model": "small:latest", "digest": "abc123", "size": 10**9}]
        script.reply, script.lines, script.silent, script.redirect = "", None, False, False
        script.requests, script.paths = [], []
        script.first = []
        script.reached, script.hung_up = threading.Event(), threading.Event()
        threading.Thread(target=script.serve_forever, args=(0.01,), daemon=True).start()
        yield script
        script.shutdown()


@pytest.fixture
def server(monkeypatch):
    with serve_scripted_ollama() as script:
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{script.server_port}")
        yield script


@pytest.fixture
def model(server):
    return LanguageModel(None)


@pytest.fixture
def real_model(monkeypatch):
    if not (host := os.environ.get("CASTCLAW_TEST_OLLAMA")):
        pytest.skip("no real Ollama server; source .ci/ollama to start one")
    monkeypatch.setenv("OLLAMA_HOST", host)
    return LanguageModel(os.environ["CASTCLAW_TEST_LLM"])
