"""An HTTP server on loopback that records what it is sent, and answers as a test tells it."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@dataclass
class Call:
    path: str
    headers: dict
    body: bytes
    time: float
    status: int | None = None

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """`answer` takes a call and gives a status, or a status, headers and a JSON body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.answer = lambda call: 200
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def accepted(self, path=""):
        return [c for c in list(self.calls) if c.status < 300 and c.path.startswith(path)]

    def handle_error(self, request, client_address):
        """Tests kill the monitor in mid-call."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        sent = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.path, sent, body, time.monotonic())
        answer = self.server.answer(call)
        call.status, headers, reply = (answer, {}, {}) if isinstance(answer, int) else answer
        self.server.calls.append(call)
        self.send_response(call.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
        server.shutdown()
