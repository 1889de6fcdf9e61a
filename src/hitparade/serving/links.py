"""Runs a long-lived reader's plans on Redis, with or without blocking."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any, TypeVar

from redis.exceptions import TimeoutError as RedisTimeoutError

from hitparade.core.errors import UnavailableError
from hitparade.serving.connection import explained, open_async_client, open_client, remember_nodes
from hitparade.serving.plans import Command, Plan, one, round_trip, run_plan
from hitparade.serving.refusals import RefusedError
from hitparade.serving.urls import require_readable_url

__all__ = ["AsyncLink", "Link", "Plan", "one"]

_Result = TypeVar("_Result")

_REST_S = 1
_REOPEN_AFTER_S = 2


class _Link:
    def __init__(self, url: str, timeout: float, *, replicas: bool = False) -> None:
        require_readable_url(url)
        self._url = url
        self._timeout = timeout
        self._replicas = replicas
        self._client: Any = None
        self._failure = UnavailableError()
        self._resting_until = 0.0
        self._failing_since: float | None = None

    def _take_lost_client(self) -> Any:
        """Drops and returns a client that only fails. A new one starts from the URL, whose name may now
        stand for other addresses than any that the old one knows.
        """
        if self._failing_since is None or time.monotonic() - self._failing_since < _REOPEN_AFTER_S:
            return None
        client = self._client
        self._client = self._failing_since = None
        remember_nodes(self._url, client)
        return client

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        """After a slow failure, callers are turned away for a moment, so that not each waits for its own."""
        if (started := time.monotonic()) < self._resting_until:
            raise type(self._failure)(*self._failure.args)
        try:
            with explained(self._url):
                yield
            self._failing_since = None
        except UnavailableError as error:
            if not isinstance(error, RefusedError):
                self._failing_since = self._failing_since or started
            if time.monotonic() - started > self._timeout / 2:
                self._failure = error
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
                if (lost := self._take_lost_client()) is not None:
                    lost.close()
                if self._client is None:
                    self._client = open_client(self._url, self._timeout, replicas=self._replicas)
                client = self._client
            return round_trip(client, commands)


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
            async with asyncio.timeout(2 * self._timeout):  # A Cluster's client tries node after node.
                if (lost := self._take_lost_client()) is not None:
                    await lost.aclose()
                if self._client is None:
                    opened = await open_async_client(self._url, self._timeout, replicas=self._replicas)
                    self._client = self._client or opened  # Another task may have been quicker.
                return await round_trip(self._client, commands)
        except TimeoutError:
            raise RedisTimeoutError("timed out") from None
