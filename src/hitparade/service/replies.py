"""Writes JSON replies: refusals, and bodies that can be cached, compressed and validated."""

import gzip
import hashlib
from collections.abc import Mapping
from typing import Generic, TypeVar, Unpack

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from hitparade.client.records import lookup_fields
from hitparade.core.formatting import digits
from hitparade.service.bodies import DetailMembers, Digits, ErrorBody

JSON = "application/json"
EVENT_STREAM = "text/event-stream"

_Content = TypeVar("_Content")
_Sent_co = TypeVar("_Sent_co", covariant=True)

_WORTH_COMPRESSING = 500
_UNCACHED = {"cache-control": "no-store"}
# msgspec's own "number" format would keep a Decimal's exponent and the zeros at its end.
encode = msgspec.json.Encoder(decimal_format=lambda value: msgspec.Raw(digits(value))).encode


class Reply(Response, Generic[_Sent_co]):
    """Names the type of a response's JSON body, for mypy and for the OpenAPI document."""


class EventStream(StreamingResponse, Generic[_Content]):
    """Sends server-sent events, and names the type of their data."""

    media_type = EVENT_STREAM


class RefusalError(Exception):
    """Ends a request with an error. Its message goes to the caller, so it names no server and no path."""

    def __init__(
        self, status: int, message: str, field: str | None = None, **details: Unpack[DetailMembers]
    ) -> None:
        super().__init__(message)
        self.status = status
        self.content: ErrorBody = {"error": message, "field": field, **details}

    @property
    def headers(self) -> dict[str, str]:
        own = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "2"}}.get(self.status, {})
        return _UNCACHED | own

    def reply(self) -> Reply[ErrorBody]:
        return reply(self.content, self.status, self.headers)


def digits_or_null(text: str | None) -> Digits | None:
    return None if text is None else msgspec.Raw(text)


def reply(content: _Content, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply[_Content]:
    return Reply(encode(content), status, _UNCACHED | dict(headers or {}), JSON)


class Body(Generic[_Content]):
    """Holds an encoded body and its ETag. It is compressed at most once, however often it is sent."""

    def __init__(self, content: bytes, media_type: str = JSON) -> None:
        self.content = content
        self._media_type = media_type
        self._tag = f'"{hashlib.sha256(content).hexdigest()[:24]}"'
        self._compressed: bytes | None = None

    @classmethod
    def of(cls, content: _Content) -> "Body[_Content]":
        return cls(encode(content))

    @classmethod
    def of_lookup(cls, result: _Content, item_name: str = "item_id") -> "Body[_Content]":
        """Encodes one of the client's results with the members that the commands print for it."""
        return cls(encode(lookup_fields(result, item_name)))

    def reply(
        self, request: Request, cache_control: str, extra: Mapping[str, str] | None = None
    ) -> Reply[_Content]:
        # A browser must not answer a request that lacks the token from what it got with it.
        vary = "Accept-Encoding, Authorization" if cache_control.startswith("private") else "Accept-Encoding"
        # The tag is weak, since it stands for both encodings.
        headers = {"etag": f"W/{self._tag}", "cache-control": cache_control, "vary": vary}
        headers.update(extra or {})
        known = request.headers.get("if-none-match", "")
        if self._tag in known or known == "*":
            return Reply(None, 304, headers)
        if len(self.content) < _WORTH_COMPRESSING or not _takes_gzip(request.headers.get("accept-encoding")):
            return Reply(self.content, 200, headers, self._media_type)
        self._compressed = self._compressed or gzip.compress(self.content, 5, mtime=0)
        return Reply(self._compressed, 200, headers | {"content-encoding": "gzip"}, self._media_type)


def _takes_gzip(accepted: str | None) -> bool:
    for coding in (accepted or "").lower().replace(" ", "").split(","):
        name, _, weight = coding.partition(";q=")
        if name == "gzip":
            return not weight or bool(weight.strip("0."))
    return False
