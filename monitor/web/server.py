"""The HTTP server. It reads the loop's last `Status`, and never the streams themselves."""

import logging
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from monitor.config.http import HttpSettings
from monitor.errors import UserError
from monitor.web.commands import Commands
from monitor.web.routes import Request, Response, Routes, refusal
from monitor.web.status import Status

log = logging.getLogger(__name__)

LARGEST_BODY = 4096  # bytes
PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP", "Via")
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, settings: HttpSettings, routes: Routes) -> None:
        ipv6 = ":" in settings.host
        self.address_family = socket.AF_INET6 if ipv6 else socket.AF_INET
        super().__init__((settings.host, settings.port), Handler)
        self.routes = routes
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        self.url = f"http://{f'[{host}]' if ipv6 else host}:{self.server_address[1]}"

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is no news
            log.exception("an HTTP request failed")

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10  # seconds that a client may dawdle

    def do_GET(self) -> None:
        response = self._response()
        self.send_response(response.status)
        length = {"Content-Type": response.type, "Content-Length": str(len(response.body))}
        for name, value in {**HEADERS, **length, **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_HEAD = do_POST = do_GET

    def _response(self) -> Response:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or float(length) > LARGEST_BODY:
            return refusal(413, f"a request's body may have {LARGEST_BODY} bytes at most")
        proxied = any(name in self.headers for name in PROXY_HEADERS)
        request = Request(
            method="POST" if self.command == "POST" else "GET",
            path=urlsplit(self.path).path,
            host="" if proxied else self.headers.get("Host", ""),
            authorization=self.headers.get("Authorization", ""),
            body=self.rfile.read(int(length)),
        )
        try:
            return self.server.routes.answer(request)
        except Exception:
            log.exception("the answer to %r failed", request.path)
            return refusal(500, "the monitor could not answer; its log says why")

    def version_string(self) -> str:
        return "drift-monitor"

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve(settings: HttpSettings, status: Callable[[], Status], commands: Commands) -> Server:
    try:
        server = Server(settings, Routes(settings, status, commands))
    except OSError as error:
        where, hint = f"{settings.host}:{settings.port}", "set http.host or http.port"
        raise UserError(f"cannot listen on {where}: {error.strerror}; {hint}") from None
    threading.Thread(target=server.serve_forever, args=[0.25], name="http", daemon=True).start()
    return server
