"""Connects to a Redis server or Cluster, and turns its failures into one message."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from typing import Any, cast

from redis import Redis, RedisCluster, RedisError, ResponseError
from redis.asyncio import Redis as AsyncRedis
from redis.asyncio import RedisCluster as AsyncCluster
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import ConstantBackoff, NoBackoff
from redis.cluster import LoadBalancingStrategy
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from hitparade.core.errors import InputError
from hitparade.serving.fitness import require_fit
from hitparade.serving.refusals import explain

_LIBRARY = files("hitparade.serving").joinpath("library.lua").read_text()

_is_cluster: dict[str, bool] = {}
"""Holds the answer for each URL, so that a server is asked once."""

_idle_clients: dict[tuple[int, str], Redis] = {}
"""Holds a client for each process and URL, since a new one costs more than most steps of a tick."""


def without_password(url: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(?<=//)([^:/@]*):.*@", r"\1:***@", url))


def named(url: str) -> str:
    return f"Redis at {without_password(url)}"


@contextmanager
def connect(url: str) -> Iterator[Redis]:
    """Lends a client, and explains its failures.

    One that fails is dropped, since its server may have moved.
    """
    with explained(url):
        client = _idle_clients.pop(name := (os.getpid(), url), None) or open_client(url, timeout=15)
        try:
            yield client
        except BaseException:
            client.close()
            raise
        if _idle_clients.setdefault(name, client) is not client:
            client.close()


def open_client(url: str, timeout: float, *, replicas: bool = False) -> Redis:
    """A Cluster's client takes the same commands as a server's, as long as each has the keys of one slot."""
    options = _options(timeout, Retry(ConstantBackoff(0.05), retries=1))
    if url not in _is_cluster:
        with closing(from_url(Redis, url, options)) as probe:
            try:
                _is_cluster[url] = _says_cluster(probe.execute_command("HELLO"))
            except ResponseError:  # A proxy may not know the command.
                _is_cluster[url] = False
    if not _is_cluster[url]:
        return cast(Redis, from_url(Redis, url, options))
    # A Cluster's retries also follow a slot that has moved.
    options["retry"] = Retry(ConstantBackoff(0.05), retries=3)
    return cast(Redis, from_url(RedisCluster, url, options | _cluster_options(replicas)))


async def open_async_client(url: str, timeout: float, *, replicas: bool = False) -> Any:
    """Returns a client that has no connection yet, so one that is not needed can be dropped unclosed."""
    options = _options(timeout, AsyncRetry(NoBackoff(), retries=1)) | {"max_connections": 10_000}
    async with from_url(AsyncRedis, url, options) as probe:
        with suppress(ResponseError):  # A proxy may not know the command.
            if _says_cluster(await probe.execute_command("HELLO")):
                return from_url(AsyncCluster, url, options | _cluster_options(replicas))
    return from_url(AsyncRedis, url, options)


def _options(timeout: float, retry: Retry | AsyncRetry) -> dict[str, Any]:
    timeouts = {"socket_connect_timeout": min(3, timeout), "socket_timeout": timeout}
    return {"decode_responses": True, "retry": retry, **timeouts}


def _cluster_options(replicas: bool) -> dict[str, Any]:
    return {"load_balancing_strategy": LoadBalancingStrategy.ROUND_ROBIN_REPLICAS} if replicas else {}


def _says_cluster(hello: Any) -> bool:
    members = hello if isinstance(hello, dict) else dict(zip(hello[::2], hello[1::2], strict=True))
    return bool(members.get("mode") == "cluster")


def from_url(kind: Any, url: str, options: dict[str, Any]) -> Any:
    try:
        return kind.from_url(url, **options)
    except ValueError:
        raise InputError(
            f"HITPARADE_REDIS_URL is '{without_password(url)}', not a URL such as redis://127.0.0.1:6379"
        ) from None


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Any failure of Redis inside becomes an UnavailableError."""
    try:
        yield
    except (RedisError, RedisClusterException) as error:
        raise explain(named(url), error) from None


def require_redis(url: str) -> None:
    """Refuses a Redis that is down or cannot hold the boards. Writers call it before they start Spark."""
    with connect(url) as client:
        client.ping()
        require_fit(client, named(url))


def load_functions(client: Any) -> None:
    client.function_load(_LIBRARY, replace=True)
