"""Runs plans on Redis, blocking or not."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any, TypeVar

from redis import Redis, ResponseError
from redis.asyncio import Redis as AsyncRedis
from redis.asyncio import RedisCluster as AsyncCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import TimeoutError as RedisTimeoutError

from hitparade.core.errors import UnavailableError
from hitparade.serving import connection
from hitparade.serving.plans import Command, Plan, as_pipeline, one, run_plan

__all__ = ["AsyncLink", "Command", "Link", "Plan", "one"]

_Result = TypeVar("_Result")

_REST_S = 1


class _Link:
    def __init__(self, url: str, timeout: float, *, replicas: bool = False) -> None:
        connection.from_url(Redis, url, {})  # refuses a bad URL now; it opens no connection
        self._url = url
        self._timeout = timeout
        self._replicas = replicas
        self._client: Any = None
        self._failure = ""
        self._resting_until = 0.0

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        """After a slow failure, callers are turned away for a moment, so that not each waits for its own."""
        if (started := time.monotonic()) < self._resting_until:
            raise UnavailableError(self._failure)
        try:
            with connection.explained(self._url):
                yield
        except UnavailableError as error:
            if time.monotonic() - started > self._timeout / 2:
                self._failure = str(error)
                self._resting_until = time.monotonic() + _REST_S
            raise


class Link(_Link):
    _opening = Lock()

    def run(self, plan: Plan[_Result]) -> _Result:
        return run_plan(plan, self._execute)

    def close(self) -> None:
        client = self._client
        self._client = None
        if client is not None:
            client.close()

    def _execute(self, commands: Sequence[Command]) -> Any:
        with self._attempt():
            with self._opening:
                if self._client is None:
                    self._client = connection.open_client(self._url, self._timeout, replicas=self._replicas)
            return as_pipeline(self._client, commands).execute()


class AsyncLink(_Link):
    async def run(self, plan: Plan[_Result]) -> _Result:
        replies: Any = None
        while True:
            try:
                commands = plan.send(replies)
            except StopIteration as end:
                result: _Result = end.value
                return result
            with self._attempt():
                replies = await self._execute(commands)

    async def close(self) -> None:
        client = self._client
        self._client = None
        if client is not None:
            await client.aclose()

    async def _execute(self, commands: Sequence[Command]) -> Any:
        try:
            async with asyncio.timeout(2 * self._timeout):  # a Cluster's client tries node after node
                if self._client is None:
                    opened = await self._open()
                    self._client = self._client or opened  # another task may have been quicker
                return await as_pipeline(self._client, commands).execute()
        except TimeoutError:
            raise RedisTimeoutError("timed out") from None

    async def _open(self) -> Any:
        """Returns a client that has no connection yet."""
        options = connection.client_options(self._timeout) | {"max_connections": 10_000}
        options["retry"] = Retry(NoBackoff(), retries=1)
        async with connection.from_url(AsyncRedis, self._url, options) as probe:
            with suppress(ResponseError):  # a proxy
                if connection.says_cluster(await probe.execute_command("HELLO")):
                    options |= connection.cluster_options(self._replicas)
                    return connection.from_url(AsyncCluster, self._url, options)
        return connection.from_url(AsyncRedis, self._url, options)
