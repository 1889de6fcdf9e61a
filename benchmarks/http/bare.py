"""The peer: the same framework and server, with one route that returns a file's bytes."""

import socket
import sys
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hitparade.service.server import run_server


def main(body: bytes) -> None:
    async def route(request: Request) -> Response:
        return Response(body, media_type="application/json")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
        run_server(lambda: Starlette(routes=[Route("/", route)]), listener, workers=1)


if __name__ == "__main__":
    main(Path(sys.argv[1]).read_bytes())
