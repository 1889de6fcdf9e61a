"""Connects to Redis, and turns its failures into one message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis, RedisError, ResponseError
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from hitparade.errors import InputError, UnavailableError


def without_password(url: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(?<=//)([^:/@]*):.*@", r"\1:***@", url))


@contextmanager
def connect(url: str) -> Iterator[Redis]:
    try:
        client = Redis.from_url(
            url,
            decode_responses=True,
            socket_connect_timeout=3,
            socket_timeout=15,
            retry=Retry(ConstantBackoff(0.05), retries=1),
        )
    except ValueError:
        raise InputError(
            f"HITPARADE_REDIS_URL is '{without_password(url)}', not a URL such as redis://127.0.0.1:6379"
        ) from None
    try:
        yield client
    except ResponseError as error:
        cause = str(error).split("caused error: ")[-1][:200]
        raise UnavailableError(
            f"Redis at {without_password(url)} refused a command: {cause} (7.2 or later is needed)"
        ) from None
    except RedisError as error:
        raise UnavailableError(
            f"Redis at {without_password(url)} does not answer: {str(error).rstrip('.')}. "
            "Run `hitparade up`, or check HITPARADE_REDIS_URL."
        ) from None
    finally:
        client.close()


def require_redis(url: str) -> None:
    with connect(url) as client:
        client.ping()
