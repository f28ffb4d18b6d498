"""A schema registry on loopback, with as much of Confluent's API as its serializers need."""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas, self.subjects, self.asked = [], {}, []
        self.authorization = None  # the header that a request must carry
        self.lookups = "ids|guids"
        self.outage = None  # the status of every answer

    def register(self, subject, schema):
        content = {
            key: schema[key] for key in ("schema", "schemaType", "references") if key in schema
        }
        if content not in self.schemas:
            self.schemas.append(content)
        number = self.schemas.index(content) + 1
        versions = self.subjects.setdefault(subject, [])
        if number not in versions:
            versions.append(number)
        return self.described(number) | {"subject": subject, "version": versions.index(number) + 1}

    def described(self, number):
        return self.schemas[number - 1] | {"id": number, "guid": str(uuid.UUID(int=number))}

    def find(self, path):
        if match := re.fullmatch(rf"/schemas/({self.lookups})/([-\w]+)", path):
            number = int(match[2]) if match[1] == "ids" else uuid.UUID(match[2]).int
            if 1 <= number <= len(self.schemas):
                return 200, self.described(number)
            return 404, {"error_code": 40403, "message": "Schema not found"}
        if match := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", path):
            return 200, self.described(self.subjects[unquote(match[1])][int(match[2]) - 1])
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.server.outage:
            self.answer(self.server.outage, {})
        elif self.headers["Authorization"] != self.server.authorization:
            self.answer(401, {"error_code": 401, "message": "Unauthorized"})
        else:
            self.answer(*self.server.find(urlsplit(self.path).path))

    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        self.answer(200, self.server.register(subject, schema))

    def answer(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
