"""Copies rejects to a topic. The quarantine has them too, so no failure here stops the stream."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from kafka import KafkaProducer
from kafka.errors import KafkaError

from hitparade.core.console import counted, warn
from hitparade.core.errors import HitparadeError
from hitparade.runtime.kafka import Broker
from hitparade.runtime.kafka.client import LARGEST_DEAD_LETTER
from hitparade.runtime.kafka.portable import PortableClient

_ADVICE = "Create the topic and allow this user to write to it, or set `kafka.dead_letters: off`."
_MOST_WAITING_BYTES = 32_000_000
_COLUMNS = ["_key", "_value", "_reason", "log_source", "log_offset", "_sent"]
_PRODUCER_OPTIONS = {
    "acks": -1,
    "max_request_size": LARGEST_DEAD_LETTER,
    "batch_size": 256 * 1024,
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    # The tick waits for the letters, so they give up long before Kafka's defaults would.
    "max_block_ms": 15_000,
    "request_timeout_ms": 10_000,
    "delivery_timeout_ms": 20_000,
}


@dataclass(frozen=True)
class Postbox:
    """Holds all that a task needs to send dead letters."""

    client: PortableClient
    topic: str


class DeadLetters:
    """This is the driver's part, which makes sure of the topic and gives the warnings."""

    def __init__(self, broker: Broker | None) -> None:
        """With no broker, there are no dead letters."""
        self._broker = broker
        self._topic = broker and broker.settings.dead_letters
        self.has_topic = False

    def postbox(self) -> Postbox | None:
        if not (self._broker and self._topic):
            return None
        return Postbox(PortableClient.of(self._broker, KafkaProducer, **_PRODUCER_OPTIONS), self._topic)

    def prepare(self) -> None:
        """Makes the topic at the start, so that a consumer can subscribe before the first reject."""
        if problem := self.ensure_topic():
            warn(
                f"no dead letters can go to {self._topic}: {problem} Rejects are still quarantined. {_ADVICE}"
            )

    def ensure_topic(self) -> str | None:
        """Makes the topic, or returns what prevents that. A producer would wait for it until it times out."""
        try:
            if self._broker:
                self._broker.ensure_dead_letters()
        except HitparadeError as error:
            return str(error)
        self.has_topic = True
        return None

    def report_unsent(self, count: int, problem: str) -> None:
        self.has_topic = False
        warn(
            f"up to {counted(count, 'dead letter')} did not reach {self._topic}: {problem} "
            f"The quarantine has every one. {_ADVICE}"
        )


class Letters:
    """Holds one task's dead letters until its end, so that a task which fails has seldom sent any."""

    def __init__(self, postbox: Postbox | None) -> None:
        """With no postbox, it only counts them."""
        self._postbox = postbox
        self._waiting: list[pa.Table] = []
        self.unsent = 0
        self.problem: str | None = None

    def add(self, rejects: pa.Table) -> None:
        self._waiting.append(rejects.select(_COLUMNS))
        if sum(each.nbytes for each in self._waiting) > _MOST_WAITING_BYTES:
            self.send()

    def send(self) -> None:
        rejects = [reject for each in self._waiting for reject in each.to_pylist()]
        self._waiting = []
        if rejects and self._postbox and not self.problem:
            try:
                _producers.send(self._postbox, rejects)
                return
            except (KafkaError, OSError) as error:
                self.problem = f"{str(error).rstrip('.')}."
                _producers.close()
        self.unsent += len(rejects)


class _Producers(ExitStack):
    """A worker keeps its producer from one task to the next, since connecting takes longer than a tick."""

    _kept: tuple[PortableClient, Any] | None = None

    def send(self, postbox: Postbox, rejects: list[dict[str, Any]]) -> None:
        if self._kept is None or self._kept[0] != postbox.client:
            self.close()
            self._kept = (postbox.client, self.enter_context(postbox.client.connect()))
        producer = self._kept[1]
        # One that the topic refuses for its size must not take the usual ones with it.
        by_size = sorted(rejects, key=lambda each: len(each["_value"]) > _PRODUCER_OPTIONS["batch_size"])
        sent = [
            producer.send(postbox.topic, each["_value"], each["_key"], _headers(each)) for each in by_size
        ]
        producer.flush()
        for acknowledgement in sent:
            acknowledgement.get()
        if postbox.client.files:  # A worker is ended without notice, and would leave a private key on disk.
            self.close()

    def close(self) -> None:
        self._kept = None
        super().close()


_producers = _Producers()


def _headers(reject: dict[str, Any]) -> list[tuple[str, bytes]]:
    _, topic, partition = reject["log_source"].split(":")
    values = {
        "reason": reject["_reason"],
        "topic": topic,
        "partition": partition,
        "offset": reject["log_offset"],
        "timestamp": reject["_sent"],
    }
    return [(f"hitparade.{name}", str(value).encode()) for name, value in values.items()]
