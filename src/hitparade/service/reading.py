"""Reads a request's body, within a size and a time."""

import asyncio
from collections.abc import Callable

from starlette.requests import Request

from hitparade.service.replies import RefusalError

_BODY_WITHIN_S = 30


async def read_body(
    request: Request, largest: int, on_bytes: Callable[[int], None] = lambda _: None
) -> bytes:
    too_large = f"the body is larger than {largest:,} bytes"
    if request.headers.get("content-encoding", "identity") != "identity":
        raise RefusalError(415, "send the body uncompressed")
    if int(request.headers.get("content-length", 0)) > largest:
        raise RefusalError(413, too_large)
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_WITHIN_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > largest:
                    raise RefusalError(413, too_large)
                on_bytes(len(chunk))
    except TimeoutError:
        raise RefusalError(408, f"the body took more than {_BODY_WITHIN_S} s to arrive") from None
    return bytes(body)
