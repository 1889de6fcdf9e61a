"""Avro messages as fastavro writes them, and a schema registry on loopback."""

import io
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from fastavro import parse_schema, schemaless_writer


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def encode(schema, value, schema_id=None):
    out = io.BytesIO()
    schemaless_writer(out, parse_schema(schema), value)
    return (b"" if schema_id is None else b"\0" + schema_id.to_bytes(4)) + out.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        registry.requests.append((self.path, self.headers["Authorization"]))
        status = 404
        body = {"error_code": 404}
        if registry.status:
            status = registry.status
            body = {"message": f"no entry for {self.headers['Authorization']}"}
        elif self.path in registry.answers:
            status = 200
            body = registry.answers[self.path]
        elif self.path.startswith(("/schemas/ids/", "/subjects/")):
            body = {"error_code": 40403, "message": "Schema not found"}
        self.send_response(status)
        self.send_header("Location", f"{registry.url}/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class RegistryServer(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers = {}
        self.requests = []
        self.status = None
        """If set, the answer to every request."""

    def register(self, schema_id, schema, **more):
        self.answers[f"/schemas/ids/{schema_id}"] = {"schema": json.dumps(schema), **more}


@contextmanager
def serve_registry():
    with RegistryServer() as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
