"""Connects to a Redis server or Cluster, and turns its failures into one message."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from typing import Any, cast

from redis import Redis, RedisCluster, RedisError, ResponseError
from redis.backoff import ConstantBackoff
from redis.cluster import LoadBalancingStrategy
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from hitparade.core.errors import InputError
from hitparade.serving.fitness import require_fit
from hitparade.serving.refusals import explain

_LIBRARY = files("hitparade.serving").joinpath("library.lua").read_text()

_is_cluster: dict[str, bool] = {}
"""By URL. The server is asked once."""

_idle_clients: dict[tuple[int, str], Redis] = {}
"""By process and URL. A tick takes dozens of short steps, and a new client costs more than most of them."""


def without_password(url: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(?<=//)([^:/@]*):.*@", r"\1:***@", url))


def named(url: str) -> str:
    return f"Redis at {without_password(url)}"


@contextmanager
def connect(url: str) -> Iterator[Redis]:
    """A client that has failed is not used again, since its server may have moved."""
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
    """A Cluster's client takes the same commands as long as each has the keys of one slot."""
    options = client_options(timeout) | {"retry": Retry(ConstantBackoff(0.05), retries=1)}
    single = from_url(Redis, url, options)
    if url not in _is_cluster:
        with closing(single):
            try:
                _is_cluster[url] = says_cluster(single.execute_command("HELLO"))
            except ResponseError:  # a proxy
                _is_cluster[url] = False
    if not _is_cluster[url]:
        return cast(Redis, single)
    # A Cluster's retries also follow a slot that has moved.
    options["retry"] = Retry(ConstantBackoff(0.05), retries=3)
    return cast(Redis, from_url(RedisCluster, url, options | cluster_options(replicas)))


def client_options(timeout: float) -> dict[str, Any]:
    return {"decode_responses": True, "socket_connect_timeout": min(3, timeout), "socket_timeout": timeout}


def cluster_options(replicas: bool) -> dict[str, Any]:
    return {"load_balancing_strategy": LoadBalancingStrategy.ROUND_ROBIN_REPLICAS} if replicas else {}


def says_cluster(hello: Any) -> bool:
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
    """Writers call it before they start Spark."""
    with connect(url) as client:
        client.ping()
        require_fit(client, named(url))


def load_functions(client: Any) -> None:
    client.function_load(_LIBRARY, replace=True)
