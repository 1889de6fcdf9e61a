"""JSON replies: refusals, and bodies that can be cached, compressed and validated."""

import gzip
import hashlib
from collections.abc import Mapping
from decimal import Decimal

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from hitparade.core.formatting import digits

JSON = "application/json"

_WORTH_COMPRESSING = 500
_UNCACHED = {"cache-control": "no-store"}


class RefusalError(Exception):
    """Its message goes to the caller, so it names no server and no path."""

    def __init__(self, status: int, message: str, **details: object) -> None:
        super().__init__(message)
        self.status = status
        self.details = details

    @property
    def headers(self) -> dict[str, str]:
        own = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "2"}}.get(self.status, {})
        return _UNCACHED | own

    def reply(self) -> Response:
        return reply({"error": str(self), "field": None} | self.details, self.status, self.headers)


def number(value: str | Decimal | None) -> msgspec.Raw | None:
    """A JSON number with every digit."""
    return None if value is None else msgspec.Raw(value if isinstance(value, str) else digits(value))


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, _UNCACHED | dict(headers or {}), JSON)


class Body:
    """Compressed at most once, however often it is sent."""

    def __init__(self, content: bytes, media_type: str = JSON) -> None:
        self.content = content
        self._media_type = media_type
        self._tag = f'"{hashlib.sha256(content).hexdigest()[:24]}"'
        self._compressed: bytes | None = None

    @classmethod
    def of(cls, content: object) -> "Body":
        return cls(msgspec.json.encode(content))

    def reply(self, request: Request, cache_control: str, extra: Mapping[str, str] | None = None) -> Response:
        # A browser must not answer a request that lacks the token from what it got with it.
        vary = "Accept-Encoding, Authorization" if cache_control.startswith("private") else "Accept-Encoding"
        # Weak, since it stands for both encodings.
        headers = {"etag": f"W/{self._tag}", "cache-control": cache_control, "vary": vary}
        headers.update(extra or {})
        known = request.headers.get("if-none-match", "")
        if self._tag in known or known == "*":
            return Response(None, 304, headers)
        if len(self.content) < _WORTH_COMPRESSING or not _takes_gzip(request.headers.get("accept-encoding")):
            return Response(self.content, 200, headers, self._media_type)
        self._compressed = self._compressed or gzip.compress(self.content, 5, mtime=0)
        return Response(self._compressed, 200, headers | {"content-encoding": "gzip"}, self._media_type)


def _takes_gzip(accepted: str | None) -> bool:
    for coding in (accepted or "").lower().replace(" ", "").split(","):
        name, _, weight = coding.partition(";q=")
        if name == "gzip":
            return not weight or bool(weight.strip("0."))
    return False
