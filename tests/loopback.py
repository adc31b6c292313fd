"""HTTP, HTTPS and SOCKS servers on free loopback ports."""

import select
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        status, content, *headers = self.server.respond(self)
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class SocksHandler(BaseRequestHandler):
    """Relays every SOCKS5 connection to the server's `target_port` on loopback."""

    def handle(self):
        client = self.request
        client.recv(256)
        client.sendall(b"\x05\x00")
        self.server.requests.append(client.recv(256))
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as upstream:
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            while source := next(iter(select.select([client, upstream], [], [], 10)[0]), None):
                if not (chunk := source.recv(1 << 16)):
                    return
                (upstream if source is client else client).sendall(chunk)


@contextmanager
def serve_requests(respond=None, certificate=None, handler=Handler):
    """`respond` maps a request to (status, content, *headers). A `certificate` turns TLS on."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.respond, server.requests = respond, []
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def create_certificate(directory):
    """Return the path of a new self-signed certificate for 127.0.0.1."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    path = directory / "authority.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1"
    )
    outputs = "-out", path, "-keyout", path.with_suffix(".key")
    subprocess.run([*command.split(), *outputs], check=True, capture_output=True)
    return path
