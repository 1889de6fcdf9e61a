"""Gets boards from Redis, or from memory while it is down, and reports the reads to the stream."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from threading import Lock, Timer
from typing import Generic, TypeAlias, TypeVar

from hitparade.client.memory import Fetched, Memory
from hitparade.client.reports import REPORT_EVERY_S, Reports
from hitparade.core.errors import HitparadeError, UnavailableError
from hitparade.serving.absence import HiddenItemsLostError
from hitparade.serving.addresses import Address
from hitparade.serving.keys import Keys
from hitparade.serving.leaderboards.reads import LeaderboardFinder
from hitparade.serving.links import AsyncLink, Link
from hitparade.serving.plans import BOARDS_PER_ROUND_TRIP, Plan

_Result = TypeVar("_Result")
_Kind = TypeVar("_Kind", Link, AsyncLink)
_Fetch: TypeAlias = Callable[[], Plan[dict[Address, Fetched | HitparadeError]]]


class _Source(Generic[_Kind]):
    def __init__(
        self, kind: type[_Kind], name: str, url: str, read_url: str | None, timeout: float, memory: int
    ) -> None:
        self.keys = Keys(name)
        self.memory = Memory(self.keys, memory)
        self.leaderboards = LeaderboardFinder(name, self.memory)
        self.primary: _Kind = kind(url, timeout)
        self._replica: _Kind | None = kind(read_url, timeout, replicas=True) if read_url else None
        self._reports = Reports(self.keys, self.memory)

    def _links(self) -> list[_Kind]:
        return [self._replica, self.primary] if self._replica else [self.primary]

    def _fetching_plans(self, addresses: list[Address]) -> tuple[_Fetch, _Fetch]:
        """Returns the makers of the plan for the primary and of that for a replica."""
        return lambda: self.memory.fetch(addresses), lambda: self.memory.fetch(addresses, insists=True)


def _unwrapped(outcome: Fetched | HitparadeError) -> Fetched:
    if isinstance(outcome, HitparadeError):
        raise type(outcome)(*outcome.args)  # It raises a copy, since many callers may share the error.
    return outcome


class BoardSource(_Source[Link]):
    _timer: Timer | None = None
    _starting = Lock()

    def ask(
        self, plan: Callable[[], Plan[_Result]], on_replica: Callable[[], Plan[_Result]] | None = None
    ) -> _Result:
        """Runs a plan on the replica, if there is one, and on the primary if that fails."""
        if self._replica:
            with suppress(UnavailableError):
                return self._replica.run((on_replica or plan)())
        return self.primary.run(plan())

    def read(self, address: Address) -> Fetched:
        try:
            outcome = self.ask(*self._fetching_plans([address]))[address]
        except UnavailableError as error:
            outcome = self.memory.recall(address, error)
        self.report(address)
        return _unwrapped(outcome)

    def report(self, address: Address) -> None:
        self._reports.add(address)
        with self._starting:
            if self._timer is None:
                self._timer = Timer(REPORT_EVERY_S, self._send_reports)
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        if timer := self._timer:
            timer.cancel()
            self._send_reports()
        for link in self._links():
            link.close()

    def _send_reports(self) -> None:
        self._timer = None
        with suppress(UnavailableError):  # A user who may only read is refused too.
            self.primary.run(self._reports.send())


class AsyncSource(_Source[AsyncLink]):
    """Reads that come while a round trip is under way share the next one."""

    _waiting: dict[Address, list[asyncio.Future[Fetched | HitparadeError]]] | None = None
    _fetching: asyncio.Task[None] | None = None
    _reporting: asyncio.Task[None] | None = None

    async def ask(
        self, plan: Callable[[], Plan[_Result]], on_replica: Callable[[], Plan[_Result]] | None = None
    ) -> _Result:
        if self._replica:
            with suppress(UnavailableError):
                return await self._replica.run((on_replica or plan)())
        return await self.primary.run(plan())

    async def read(self, address: Address) -> Fetched:
        future = asyncio.get_running_loop().create_future()
        if self._waiting is None:
            self._waiting = {}
            self._fetching = asyncio.create_task(self._fetch_waiting())
        self._waiting.setdefault(address, []).append(future)
        return _unwrapped(await future)

    async def hidden(self) -> frozenset[str]:
        """Returns the hidden items. While Redis is down, they are those that it last told of."""
        try:
            await self.ask(self.memory.read_hidden)
        except HiddenItemsLostError:
            raise
        except UnavailableError:
            pass
        return self.memory.hidden

    def report(self, address: Address) -> None:
        self._reports.add(address)
        self._reporting = self._reporting or asyncio.create_task(self._send_reports(REPORT_EVERY_S))

    async def close(self) -> None:
        if self._reporting:
            self._reporting.cancel()
            await self._send_reports(0)
        for link in self._links():
            await link.close()

    async def _fetch_waiting(self) -> None:
        waiting = self._waiting
        while waiting:
            taken = {address: waiting.pop(address) for address in list(waiting)[:BOARDS_PER_ROUND_TRIP]}
            for address, outcome in (await self._fetch(list(taken))).items():
                self.report(address)
                for future in taken[address]:
                    if not future.done():
                        future.set_result(outcome)
        self._waiting = None

    async def _fetch(self, addresses: list[Address]) -> dict[Address, Fetched | HitparadeError]:
        try:
            return await self.ask(*self._fetching_plans(addresses))
        except HitparadeError as error:
            failure = error
        except Exception as error:  # If it were raised here, it would leave the readers waiting.
            failure = HitparadeError(f"Redis holds something that is not a board: {error!r}")
        return {address: self.memory.recall(address, failure) for address in addresses}

    async def _send_reports(self, delay: float) -> None:
        await asyncio.sleep(delay)
        self._reporting = None
        with suppress(UnavailableError):  # A user who may only read is refused too.
            await self.primary.run(self._reports.send())
