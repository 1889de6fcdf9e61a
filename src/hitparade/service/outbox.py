"""Takes admitted events to Kafka, within a deadline and a bounded buffer."""

import asyncio
from collections.abc import Sequence, Set
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple

from hitparade.config.model import Deployment
from hitparade.core.console import counted, warn
from hitparade.core.home import Home
from hitparade.runtime.kafka import Broker
from hitparade.runtime.kafka.client import log_source
from hitparade.service.admission import Admitted
from hitparade.service.buffer import Buffer, Claim
from hitparade.service.producers import Position, Producer, TooLargeError, open_producer
from hitparade.service.replies import RefusalError
from hitparade.service.troubles import report

_DEADLINE_S = 4
_RETRY_S = 0.5
_EVENTS_PER_TURN = 200
_BYTES_PER_EVENT = 200  # the producer keeps this much beside each message
_DOWN = "Kafka has not taken the events: send them again, with the same ids"


def deadline_from_now() -> float:
    return asyncio.get_running_loop().time() + _DEADLINE_S


class Acknowledgement(NamedTuple):
    too_large: Set[Admitted] = frozenset()
    """The topic has refused these events."""
    position: tuple[str, int] | None = None
    """Holds the log source and the offset of the event that Kafka took last, if that was awaited."""


class _Receipt:
    """Counts acknowledgements in the producer's thread, and wakes the request once."""

    def __init__(self, messages: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._seen = count(1)
        self._messages = messages
        self._error: Exception | None = None
        self.too_large: set[Admitted] = set()
        self.position: Position | None = None
        self.settled: asyncio.Future[Exception | None] = self._loop.create_future()

    def note(self, event: Admitted, outcome: Position | Exception) -> None:
        if isinstance(outcome, tuple):
            self.position = outcome
        elif isinstance(outcome, TooLargeError):
            self.too_large.add(event)
        else:
            self._error = outcome
        if next(self._seen) == self._messages:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._settle)

    def _settle(self) -> None:
        if not self.settled.done():
            self.settled.set_result(self._error)


class Outbox:
    def __init__(self, deployment: Deployment, home: Home) -> None:
        self._deployment = deployment
        self._home = home
        self._producer: Producer | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._first_try = asyncio.Event()
        self._long_turn = asyncio.Lock()
        self.buffer = Buffer(self._deployment.service.buffer)
        self._unawaited: dict[asyncio.Task[None], int] = {}

    def connect(self, deployment: Deployment) -> None:
        """Takes up a deployment. A producer that is open stays, unless Kafka's settings have changed."""
        has_moved = deployment.kafka != self._deployment.kafka
        self._deployment = deployment
        if self._connecting is None or (has_moved and self._producer):
            self._first_try.clear()
            self._reconnect()

    @property
    def is_connected(self) -> bool:
        return self._producer is not None

    async def deliver(
        self, events: Sequence[Admitted], claim: Claim, deadline: float, *, waits: bool = False
    ) -> Acknowledgement:
        """Waits for Kafka if told to, or unless all types are in `no_wait`."""
        claim.grow(len(events) * _BYTES_PER_EVENT)
        if waits or any(event.type not in self._deployment.service.no_wait for event in events):
            return await self._send(events, deadline)
        await self._connected()
        task = asyncio.create_task(self._send_until_taken(events, claim.hand_on()))
        self._unawaited[task] = len(events)
        task.add_done_callback(self._unawaited.pop)
        return Acknowledgement()

    async def close(self) -> None:
        if self._unawaited:
            await asyncio.wait(list(self._unawaited), timeout=2 * _DEADLINE_S)
        if lost := sum(self._unawaited.values()):
            warn(f"Kafka has not confirmed {counted(lost, 'event')} of the `no_wait` types")
        for task in filter(None, [*self._unawaited, self._connecting]):
            task.cancel()
        if self._producer:
            await asyncio.to_thread(self._producer.close)

    async def _connected(self) -> Producer:
        if self._connecting and not self._first_try.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._first_try.wait(), _DEADLINE_S)
        if self._producer is None:
            raise RefusalError(503, _DOWN)
        return self._producer

    async def _send(self, events: Sequence[Admitted], deadline: float) -> Acknowledgement:
        receipt = _Receipt(len(events))
        producer = None
        try:
            async with asyncio.timeout_at(deadline):
                producer = await self._connected()
                await self._hand_over(events, producer, receipt)
                error = await receipt.settled
        except TimeoutError:
            raise RefusalError(503, _DOWN) from None
        if error:
            report(f"Kafka did not take an event: {type(error).__name__}")
            if producer is self._producer:  # until a new one is open, callers are turned away at once
                self._reconnect()
            raise RefusalError(503, _DOWN)
        if receipt.position is None:
            return Acknowledgement(receipt.too_large)
        partition, offset = receipt.position
        return Acknowledgement(
            receipt.too_large, (log_source(self._deployment.kafka.topics[0], partition), offset)
        )

    async def _hand_over(self, events: Sequence[Admitted], producer: Producer, receipt: _Receipt) -> None:
        if len(events) <= _EVENTS_PER_TURN:
            for event in events:
                producer.send(event.item_id.encode(), event.message, partial(receipt.note, event))
            return
        # Long batches take turns, so that under too much load the first are in time and not all are late.
        async with self._long_turn:
            for start in range(0, len(events), _EVENTS_PER_TURN):
                await self._hand_over(events[start : start + _EVENTS_PER_TURN], producer, receipt)
                await asyncio.sleep(0)

    async def _send_until_taken(self, events: Sequence[Admitted], claim: Claim) -> None:
        """Retries without end. Each event has an id by now, so a second delivery counts once."""
        with claim:
            while True:
                with suppress(RefusalError):
                    if (await self._send(events, deadline_from_now())).too_large:
                        report("An event of a `no_wait` type is lost: it is larger than the topic allows")
                    return
                await asyncio.sleep(_RETRY_S)

    def _reconnect(self) -> None:
        self._connecting = asyncio.create_task(self._connect(self._producer))
        self._producer = None

    async def _connect(self, previous: Producer | None) -> None:
        if previous:
            await asyncio.to_thread(previous.close)
        while True:
            try:
                broker = Broker(self._home.kafka, self._deployment.kafka)
                producer = await asyncio.to_thread(open_producer, self._deployment.service.producer, broker)
                if broker.settings != self._deployment.kafka:  # a new deployment came meanwhile
                    await asyncio.to_thread(producer.close)
                    continue
                self._producer = producer
            except Exception as error:  # whatever it is, the reads go on
                report(f"Events are refused. {error}")
            self._first_try.set()
            if self._producer:
                return
            await asyncio.sleep(_RETRY_S)
