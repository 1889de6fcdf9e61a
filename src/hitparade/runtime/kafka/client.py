"""Gives the driver Kafka's topics, their offsets, and an idempotent producer."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from kafka import (
    IsolationLevel,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
)
from kafka.admin import OffsetSpec
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    KafkaConnectionError,
    KafkaTimeoutError,
    LeaderNotAvailableError,
    NodeNotReadyError,
    NoError,
    NotCoordinatorError,
    NotLeaderForPartitionError,
    RequestTimedOutError,
    TopicAlreadyExistsError,
)

from hitparade.config.kafka import KafkaSettings
from hitparade.core.clock import Instant, format_instant, now
from hitparade.core.console import counted
from hitparade.core.errors import InputError
from hitparade.runtime.kafka.bootstrap import reachable
from hitparade.runtime.kafka.failures import explained
from hitparade.runtime.kafka.secrets import hide_sign_in
from hitparade.runtime.kafka.security import for_confluent, for_kafka_python, for_spark
from hitparade.runtime.kafka.timestamps import sent_at

LARGEST_MESSAGE = 1_000_000
LARGEST_DEAD_LETTER = 8 << 20  # The headers must fit beside the largest message.

_Answer = TypeVar("_Answer")

_SOURCE_OPTIONS = {
    "kafka.max.poll.records": "20000",
    "kafka.max.partition.fetch.bytes": str(8 << 20),
    "kafka.isolation.level": "read_committed",
    # A consumer fetches ahead, and the next micro-batch waits until that fetch has come back empty.
    "kafka.fetch.max.wait.ms": "5",
    "kafka.receive.buffer.bytes": "-1",  # This picks the system's buffer, which grows.
    # A hung server takes one request's time, and the call must have time left for another server.
    "kafka.request.timeout.ms": "10000",
    "kafka.default.api.timeout.ms": "45000",
}
_CONNECT_TIMEOUT_MS = 5000
# Kafka lists a broker that hangs for 9 seconds more, and then moves its partitions.
_RETRY_FOR_S = 20
_RETRY_AFTER_S = 0.2
_PASSING_FAILURES = (
    KafkaConnectionError,
    KafkaTimeoutError,
    NodeNotReadyError,
    RequestTimedOutError,
    # A broker that has just gone leaves partitions and groups without a leader for some seconds.
    LeaderNotAvailableError,
    NotLeaderForPartitionError,
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    NotCoordinatorError,
)
_MOST_UNACKNOWLEDGED = 20_000  # The producer's own buffer has no bound.
_PEEK_OPTIONS = {
    "auto_offset_reset": "earliest",
    "max_partition_fetch_bytes": 1024,  # Kafka sends one batch, however large
    "fetch_max_wait_ms": 50,
}
_PRODUCER_OPTIONS = {
    "enable_idempotence": True,
    "acks": -1,
    "linger_ms": 20,
    "batch_size": 256 * 1024,
    "max_block_ms": 15_000,
    "request_timeout_ms": 15_000,
    "delivery_timeout_ms": 30_000,
    "metrics_enabled": False,
}


def log_source(topic: str, partition: int) -> str:
    """Returns the name under which the event log keeps a partition's offset."""
    return f"kafka:{topic}:{partition}"


@dataclass(frozen=True)
class Partition:
    topic: str
    number: int
    topic_id: str
    first_offset: int
    end_offset: int

    @property
    def log_source(self) -> str:
        return log_source(self.topic, self.number)

    @property
    def name(self) -> str:
        return f"{self.topic} partition {self.number}"


class FirstMessage(NamedTuple):
    offset: int
    sent: Instant | None
    """This comes from its timestamp, or else from that of a message that was fetched with it."""


def offsets_json(offsets: Mapping[Partition, int]) -> str:
    """Writes offsets as Spark's Kafka source takes them."""
    by_topic: dict[str, dict[int, int]] = {}
    for partition, offset in offsets.items():
        by_topic.setdefault(partition.topic, {})[partition.number] = offset
    return json.dumps(by_topic)


def ids_of_topics(admin: Any, topics: Iterable[str]) -> dict[str, str]:
    return {topic["name"]: str(topic.get("topic_id") or "") for topic in admin.describe_topics(list(topics))}


def _describe(admin: Any, topics: list[str]) -> list[Partition]:
    ids = {
        TopicPartition(topic["name"], partition["partition_index"]): str(topic.get("topic_id") or "")
        for topic in admin.describe_topics(topics)
        for partition in topic["partitions"]
    }
    first = admin.list_partition_offsets(dict.fromkeys(ids, OffsetSpec.EARLIEST))
    end = admin.list_partition_offsets(dict.fromkeys(ids, OffsetSpec.LATEST))
    return [Partition(p.topic, p.partition, ids[p], first[p].offset, end[p].offset) for p in sorted(ids)]


@dataclass(frozen=True)
class Broker:
    servers: str
    settings: KafkaSettings

    @property
    def source_options(self) -> dict[str, str]:
        """Returns the options for Spark's Kafka source."""
        return {**_SOURCE_OPTIONS, **for_spark(self.settings), "kafka.bootstrap.servers": self.servers}

    @property
    def isolation_level(self) -> str:
        """Returns the isolation level of Spark's source."""
        options = {name.lower(): value for name, value in self.settings.source_options.items()}
        return options.get("kafka.isolation.level", "read_committed")

    def client_options(self, kind: Any, **defaults: object) -> dict[str, Any]:
        """Returns all the keyword arguments for a class of kafka-python.

        `kafka.client` wins over `defaults`.
        """
        hide_sign_in()
        options = {"bootstrap_timeout_ms": _CONNECT_TIMEOUT_MS, **defaults}
        for name, value in for_kafka_python(self.settings).items():
            if name not in KafkaProducer.DEFAULT_CONFIG:
                raise InputError(f"kafka.client: kafka-python has no option '{name}'")
            if name in kind.DEFAULT_CONFIG:
                options[name] = value
        options["bootstrap_servers"] = self.servers.split(",")
        with explained(options):
            return reachable(options)

    def confluent_options(self) -> dict[str, Any]:
        """Returns the options with which a client of confluent-kafka reaches the brokers."""
        (server,) = self.client_options(KafkaAdminClient)["bootstrap_servers"]
        return {**for_confluent(self.settings), "bootstrap.servers": server}

    def topics(self) -> list[str]:
        """Returns all topics that Kafka has."""
        return self._ask(lambda admin: list(admin.list_topics()))

    def ensure_topics(self) -> None:
        """Creates the topics that the stream reads, where they are missing."""
        self._ensure(self.settings.topics, {})

    def ensure_dead_letters(self) -> None:
        if topic := self.settings.dead_letters:
            self._ensure([topic], {"max.message.bytes": str(LARGEST_DEAD_LETTER)})

    def partitions(self) -> list[Partition]:
        return self._ask(lambda admin: _describe(admin, list(self.settings.topics)))

    def topic_ids(self) -> dict[str, str]:
        return self._ask(lambda admin: ids_of_topics(admin, self.settings.topics))

    def existing_partitions(self) -> list[Partition]:
        def describe(admin: Any) -> list[Partition]:
            topics = [topic for topic in admin.list_topics() if topic in self.settings.topics]
            return _describe(admin, topics) if topics else []

        return self._ask(describe)

    def first_messages(
        self, spans: Mapping[Partition, range], isolation_level: str = "read_committed"
    ) -> dict[Partition, FirstMessage]:
        """Returns the first message of each span that holds more than transaction markers and aborted
        messages.
        """
        found: dict[Partition, FirstMessage] = {}
        if not (waiting := {TopicPartition(p.topic, p.number): p for p, span in spans.items() if span}):
            return found
        with self._client(KafkaConsumer, **_PEEK_OPTIONS, isolation_level=isolation_level) as consumer:
            deadline = time.monotonic() + _RETRY_FOR_S
            consumer.assign(list(waiting))
            for key, partition in waiting.items():
                consumer.seek(key, spans[partition].start)
            while waiting := {key: p for key, p in waiting.items() if consumer.position(key) < spans[p].stop}:
                if time.monotonic() > deadline:
                    raise KafkaTimeoutError("it sends no message")
                for key, records in consumer.poll(50).items():
                    times = filter(None, (sent_at(record.timestamp) for record in records))
                    found[waiting.pop(key)] = FirstMessage(records[0].offset, next(times, None))
                    consumer.pause(key)
        return found

    def start_offsets(self, partitions: Sequence[Partition]) -> dict[str, int]:
        """Returns where `kafka.start` lies now, by `log_source`. The result is empty for `earliest`."""
        start = self.settings.start
        if start == "earliest":
            return {}
        if start != "latest" and start > now():
            raise InputError(f"kafka.start: {format_instant(start)} is in the future; use `latest` for now")
        offsets = self.offsets_at(partitions, None if start == "latest" else start)
        return {partition.log_source: offset for partition, offset in offsets.items()}

    def offsets_at(self, partitions: Sequence[Partition], stamp: Instant | None) -> dict[Partition, int]:
        """Returns the offset of each partition's first message at or after `stamp`, or else of its end.

        Open transactions lie beyond.
        """
        keys = {TopicPartition(p.topic, p.number): p for p in partitions}
        # The end is asked for first, so that a message that comes between the two answers is not passed over.
        specs = [OffsetSpec.LATEST, *([] if stamp is None else [max(0, -(-stamp // 1000))])]
        offsets: dict[Partition, int] = {}
        committed = IsolationLevel.READ_COMMITTED
        answers = self._ask(
            lambda admin: [admin.list_partition_offsets(dict.fromkeys(keys, s), committed) for s in specs]
        )
        for found in answers:
            offsets |= {keys[key]: each.offset for key, each in found.items() if each.offset >= 0}
        return offsets

    def commit_position(self, offsets: Mapping[str, int]) -> None:
        """Notes the offsets, which go by `log_source`, in the consumer group. Nothing resumes from there."""
        position = {}
        for source, offset in offsets.items():
            topic, _, number = source.removeprefix("kafka:").rpartition(":")
            if source.startswith("kafka:") and topic in self.settings.topics:
                position[TopicPartition(topic, int(number))] = OffsetAndMetadata(offset, "", -1)

        def commit(admin: Any) -> None:
            for outcome in admin.alter_group_offsets(self.settings.group, position).values():
                if outcome is not NoError:
                    raise outcome()

        if position:
            self._ask(commit)

    @contextmanager
    def producer(self) -> Iterator[Callable[[Iterable[tuple[str | None, bytes]]], None]]:
        """Yields a function that sends keyed messages to the first topic, and waits until Kafka has them."""
        with self._client(KafkaProducer, **_PRODUCER_OPTIONS) as producer:

            def send(messages: Iterable[tuple[str | None, bytes]]) -> None:
                pending: deque[Any] = deque()
                for key, value in messages:
                    pending.append(producer.send(self.settings.topics[0], value, key and key[:1024].encode()))
                    if len(pending) > _MOST_UNACKNOWLEDGED:
                        pending.popleft().get()
                for acknowledgement in pending:
                    acknowledgement.get()

            yield send

    def _ensure(self, topics: Iterable[str], configs: Mapping[str, str]) -> None:
        """A topic that exists is left as it is."""
        replication = self.settings.replication
        retention = self.settings.retention
        if retention:
            configs = {**configs, "retention.ms": str(-1 if retention == "forever" else retention // 1000)}
        shape = {
            "num_partitions": self.settings.partitions,
            "replication_factor": replication or -1,  # -1 stands for the cluster's default.
            "configs": configs,
        }

        def create(admin: Any) -> None:
            if not (missing := sorted(set(topics) - set(admin.list_topics()))):
                return
            if replication and replication > (brokers := len(admin.describe_cluster()["brokers"])):
                raise InputError(
                    f"kafka.replication is {replication}, but Kafka at {self.servers} has "
                    f"{counted(brokers, 'broker')} running, so {missing[0]} cannot be created."
                )
            with suppress(TopicAlreadyExistsError):
                admin.create_topics(dict.fromkeys(missing, shape), wait_for_metadata=True)

        self._ask(create)

    def _ask(self, question: Callable[[Any], _Answer]) -> _Answer:
        """The admin client sends a request to any broker, and gives up if that one hangs or has just gone."""
        with self._client(KafkaAdminClient) as admin:
            deadline = time.monotonic() + _RETRY_FOR_S
            while True:
                try:
                    return question(admin)
                except _PASSING_FAILURES:
                    if time.monotonic() > deadline:
                        raise
                time.sleep(_RETRY_AFTER_S)

    @contextmanager
    def _client(self, kind: Any, **defaults: object) -> Iterator[Any]:
        options = self.client_options(kind, **defaults)
        with explained(options), closing(kind(**options)) as client:
            yield client
