"""The charts page and the API's own page. They load nothing from elsewhere."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from swagger_ui_bundle import swagger_ui_path

from hitparade.service.replies import Body, RefusalError

_SERVICE = Path(__file__).parent.parent
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_OWN_ONLY = "default-src 'self'; base-uri 'none'; form-action 'self'"
_SWAGGER = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:"


def site_routes(openapi: Body) -> list[Route]:
    swagger = [Path(str(swagger_ui_path)) / name for name in ("swagger-ui-bundle.js", "swagger-ui.css")]
    paths = [*(_SERVICE / "page").iterdir(), *(_SERVICE / "explorer").iterdir(), *swagger]
    files = {p.name: Body(p.read_bytes(), _TYPES[p.suffix]) for p in paths if p.suffix in _TYPES}

    def serving(body: Body | None, policy: str = _OWN_ONLY) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            if not (found := body or files.get(request.path_params["name"])):
                return RefusalError(404, "there is no such file").reply()
            headers = {"content-security-policy": policy, "x-content-type-options": "nosniff"}
            return found.reply(request, "no-cache", headers)

        return endpoint

    return [
        Route("/", serving(files.pop("index.html"))),
        Route("/docs", serving(files.pop("explorer.html"), _SWAGGER)),
        Route("/openapi.json", serving(openapi)),
        Route("/static/{name}", serving(None)),
    ]
