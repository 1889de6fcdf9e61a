"""Connects to a Redis server, a Cluster or the primary that Sentinels name. A failure becomes one message."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, cast

from redis import Redis, RedisCluster, RedisError, ResponseError, Sentinel
from redis.asyncio import Redis as AsyncRedis
from redis.asyncio import RedisCluster as AsyncCluster
from redis.asyncio import Sentinel as AsyncSentinel
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import ConstantBackoff, NoBackoff
from redis.cluster import LoadBalancingStrategy
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from hitparade.core.errors import InputError
from hitparade.serving.fitness import require_fit
from hitparade.serving.refusals import explain
from hitparade.serving.urls import Sentinels, read_sentinels, server_urls, with_address, without_password

_FAILURES = (RedisError, RedisClusterException)

_is_cluster: dict[str, bool] = {}
"""Holds the answer for each URL, so that a server is asked once."""

_entrances: dict[str, list[str]] = {}
"""Holds for each URL those of the servers to try: its own, and the nodes that its Cluster last had."""

_idle_clients: dict[tuple[int, str], Redis] = {}
"""Holds a client for each process and URL, since a new one costs more than most steps of a tick."""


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
            remember_nodes(url, client)
            client.close()
            raise
        if _idle_clients.setdefault(name, client) is not client:
            client.close()


def open_client(url: str, timeout: float, *, replicas: bool = False) -> Redis:
    """A Cluster's client takes the same commands as a server's, as long as each has the keys of one slot."""
    options = _options(timeout, Retry(ConstantBackoff(0.05), retries=1))
    if sentinels := read_sentinels(url):
        return cast(Redis, _through(Sentinel, sentinels, options, replicas))
    for attempt in _attempts(url):
        with attempt as server:
            if url not in _is_cluster:
                with closing(Redis.from_url(server, **options)) as probe:
                    _is_cluster[url] = _greeting(probe).get("mode") == "cluster"
            if not _is_cluster[url]:
                return Redis.from_url(_only_server(url), **options)
            return cast(Redis, RedisCluster.from_url(server, **options | _cluster_options(Retry, replicas)))
    raise AssertionError("the last attempt raises")


async def open_async_client(url: str, timeout: float, *, replicas: bool = False) -> Any:
    """Returns a client that has no connection yet, so one that is not needed can be dropped unclosed."""
    options = _options(timeout, AsyncRetry(NoBackoff(), retries=1))
    pool: dict[str, Any] = {"max_connections": 10_000}
    if sentinels := read_sentinels(url):
        return _through(AsyncSentinel, sentinels, options | pool, replicas)
    for attempt in _attempts(url):
        with attempt as server:
            async with AsyncRedis.from_url(server, **options) as probe:
                with suppress(ResponseError):  # A proxy may not know the command.
                    if _members(await probe.execute_command("HELLO")).get("mode") == "cluster":  # type: ignore[no-untyped-call]
                        options |= _cluster_options(AsyncRetry, replicas)
                        return AsyncCluster.from_url(server, **options | pool)
            return AsyncRedis.from_url(_only_server(url), **options | pool)


def remember_nodes(url: str, client: Any) -> None:
    """Notes a Cluster's nodes before its client is dropped, since the URL may name only one that is dead."""
    if isinstance(client, RedisCluster | AsyncCluster):
        hosts = ((f"[{n.host}]" if ":" in n.host else n.host, n.port) for n in cast(Any, client).get_nodes())
        if nodes := [with_address(url, f"{host}:{port}") for host, port in hosts]:
            _entrances[url] = list(dict.fromkeys([*server_urls(url), *nodes]))


def _attempts(url: str) -> Iterator[Any]:
    """Yields a context for each server to try, which gives its URL. Only the last lets a failure out."""

    @contextmanager
    def attempt(server: str, *, is_last: bool) -> Iterator[str]:
        try:
            yield server
        except BaseException as error:
            # It goes to the end, or one that hangs would use up the time of every later call.
            _entrances[url] = sorted(_entrances[url], key=lambda each: each == server)
            if is_last or not isinstance(error, _FAILURES):
                raise

    servers = _entrances.setdefault(url, server_urls(url))
    return (attempt(server, is_last=server == servers[-1]) for server in servers)


def _only_server(url: str) -> str:
    if len(server_urls(url)) > 1:
        raise InputError(
            f"{named(url)} is no Cluster, so its URL takes one address. For Sentinels, use redis+sentinel://."
        )
    return url


def _through(kind: Any, sentinels: Sentinels, options: dict[str, Any], replicas: bool) -> Any:
    """The client asks the Sentinels anew for each connection that it opens."""
    timeouts = {name: min(value, 1) / 2 for name, value in options.items() if name.endswith("timeout")}
    own = options | timeouts | {"retry": type(options["retry"])(NoBackoff(), 0)} | sentinels.own_options
    watchers = kind(sentinels.addresses, sentinel_kwargs=own, **options | sentinels.server_options)
    return (watchers.slave_for if replicas else watchers.master_for)(sentinels.service)


def _options(timeout: float, retry: Retry | AsyncRetry) -> dict[str, Any]:
    timeouts = {"socket_connect_timeout": min(3, timeout), "socket_timeout": timeout}
    return {"decode_responses": True, "retry": retry, **timeouts}


def _cluster_options(retry: Any, replicas: bool) -> dict[str, Any]:
    """A Cluster's retries also follow a slot that has moved."""
    balancing = {"load_balancing_strategy": LoadBalancingStrategy.ROUND_ROBIN_REPLICAS} if replicas else {}
    return {"retry": retry(ConstantBackoff(0.05), retries=3), **balancing}


def _greeting(server: Any) -> dict[str, Any]:
    try:
        return _members(server.execute_command("HELLO"))
    except ResponseError:  # A proxy may not know the command.
        return {}


def _members(hello: Any) -> dict[str, Any]:
    return hello if isinstance(hello, dict) else dict(zip(hello[::2], hello[1::2], strict=True))


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Any failure of Redis inside becomes an UnavailableError."""
    try:
        yield
    except _FAILURES as error:
        raise explain(named(url), error) from None


def require_redis(url: str) -> None:
    """Refuses a Redis that is down or cannot hold the boards. Writers call it before they start Spark."""
    with connect(url) as client:
        client.ping()
        require_fit(client, named(url))
