"""Serves the pages and the API's reference. They load nothing from elsewhere but the items' pictures."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from swagger_ui_bundle import swagger_ui_path

from hitparade.config.model import Deployment
from hitparade.service.access import Access
from hitparade.service.bodies import Schema
from hitparade.service.replies import Body, RefusalError

_SERVICE = Path(__file__).parent.parent
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'"
_OWN_ONLY = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
}
# Anyone may load a page, so this names no origin. The page narrows it before it shows a picture.
_WITH_PICTURES = _OWN_ONLY | {"content-security-policy": f"{_POLICY}; img-src 'self' https: http:"}
_UNFRAMED = _OWN_ONLY | {"content-security-policy": f"{_POLICY}; frame-ancestors 'none'"}
_SWAGGER = _OWN_ONLY | {
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:"
}


def site_routes(deployment: Deployment, openapi: Body[Schema], access: Access) -> list[Route]:
    """Returns the routes. The files are the same for every deployment, so only the reference is guarded."""
    files = dict(_files())
    of_boards = _WITH_PICTURES if deployment.service.pictures else _OWN_ONLY
    explorer = files.pop("explorer.html")
    control = "no-cache" if access.is_open("read") else "private, no-cache"

    def page(path: str, name: str, headers: Mapping[str, str]) -> Route:
        body = files.pop(name)

        async def show(request: Request) -> Response:
            return body.reply(request, "no-cache", headers)

        return Route(path, show)

    async def without_slash(request: Request) -> Response:
        # The address is relative, so that it holds under a proxy's prefix.
        query = request.url.query
        return RedirectResponse(f"..{request.scope['path'].rstrip('/')}{'?' * bool(query)}{query}", 308)

    async def reference(request: Request) -> Response:
        # A browser cannot send a token when it opens a page, so the refusal is the page that asks for one.
        if refusal := access.refusal("read", request):
            return Response(explorer.content, refusal.status, refusal.headers | _SWAGGER, "text/html")
        return explorer.reply(request, control, _SWAGGER)

    async def document(request: Request) -> Response:
        if refusal := access.refusal("read", request):
            return refusal.reply()
        return openapi.reply(request, control, _OWN_ONLY)

    async def static(request: Request) -> Response:
        if not (found := files.get(request.path_params["name"])):
            return RefusalError(404, "there is no such file").reply()
        return found.reply(request, "no-cache", _OWN_ONLY)

    return [
        page("/", "index.html", of_boards),
        page("/feed", "feed.html", of_boards),
        page("/status", "status.html", _UNFRAMED),
        *(Route(path, without_slash) for path in ("/docs/", "/feed/", "/status/")),
        Route("/docs", reference),
        Route("/openapi.json", document),
        Route("/static/{name}", static),
    ]


@cache
def _files() -> Mapping[str, Body[bytes]]:
    swagger = [Path(str(swagger_ui_path)) / name for name in ("swagger-ui-bundle.js", "swagger-ui.css")]
    paths = [*(_SERVICE / "page").iterdir(), *(_SERVICE / "explorer").iterdir(), *swagger]
    return {p.name: Body(p.read_bytes(), _TYPES[p.suffix]) for p in paths if p.suffix in _TYPES}
