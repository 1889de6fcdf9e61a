"""A proxy that serves the service under /store/, and like many holds each reply back until it is whole."""

from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit


class Proxy:
    def __init__(self, origin):
        self.is_down = False
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if proxy.is_down or not self.path.startswith("/store/"):
                    return
                link = HTTPConnection(urlsplit(origin).netloc)
                with suppress(OSError, HTTPException):
                    link.request(self.command, self.path.removeprefix("/store"), headers=dict(self.headers))
                    reply = link.getresponse()
                    body = reply.read()
                    self.send_response_only(reply.status)
                    for header in reply.getheaders():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(body)
                link.close()

            do_HEAD = do_GET

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/store/"

    def __enter__(self):
        Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
